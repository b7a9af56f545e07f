"""Maxima and means over windows."""

from collections.abc import Callable
from typing import Any

from tensorlet.api.arguments import choice, known_rank
from tensorlet.api.factories import name_functions, one, several
from tensorlet.api.nn.convolutions import with_space_to_batch
from tensorlet.api.nn.windows import Layout
from tensorlet.api.random.seeds import get_seed
from tensorlet.core import dtypes, errors
from tensorlet.core.apply import convert
from tensorlet.core.tensor import Tensor

__all__ = [
    "avg_pool",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "fractional_avg_pool",
    "fractional_max_pool",
    "max_pool",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "max_pool_with_argmax",
    "pool",
]


def _pool(op: str, count: int | None, default_format: str | None) -> Callable[..., Tensor]:
    def pooled(
        input: Any,
        ksize: Any,
        strides: Any,
        padding: Any,
        data_format: str | None = default_format,
        name: str | None = None,
    ) -> Tensor:
        x = convert(input)
        rank = len(data_format) if x.ndim is None and data_format else x.ndim
        layout = Layout.of(count or (rank or known_rank(x, "the input")) - 2, data_format)
        if not isinstance(padding, str) and (op == "AvgPool" or layout.count == 3):
            raise errors.BadValueError("only max pools over one or two axes take explicit padding")
        attrs = {"ksize": layout.for_op(ksize, "ksize"), "strides": layout.for_op(strides, "strides")}
        attrs |= layout.padding(padding)
        sized = op + "3D" * (layout.count == 3)
        return layout.run(lambda batch: one(name, sized, batch, data_format=layout.op_format, **attrs), x)

    return pooled


max_pool = _pool("MaxPool", None, None)
max_pool1d = _pool("MaxPool", 1, "NWC")
max_pool2d = _pool("MaxPool", 2, "NHWC")
max_pool3d = _pool("MaxPool", 3, "NDHWC")
avg_pool = _pool("AvgPool", None, None)
avg_pool1d = _pool("AvgPool", 1, "NWC")
avg_pool2d = _pool("AvgPool", 2, "NHWC")
avg_pool3d = _pool("AvgPool", 3, "NDHWC")


def pool(
    input: Any,
    window_shape: Any,
    pooling_type: str,
    strides: Any = None,
    padding: str = "VALID",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """A pool of the type "MAX" or "AVG", whose windows may be dilated."""
    choice("pooling_type", pooling_type, ("MAX", "AVG"))
    layout = Layout.of(len(window_shape), data_format)
    steps, rates = layout.spatial(strides, "strides"), layout.spatial(dilations, "dilations")
    if max(rates) > 1 and (padding == "SAME" or max(steps) > 1):
        raise errors.BadValueError("a dilated pool needs VALID padding and strides of 1")
    if any(step > size for step, size in zip(steps, window_shape, strict=True)):
        raise errors.BadValueError(f"the strides {steps} cannot be larger than the window {window_shape}")
    pooled = _pool("MaxPool" if pooling_type == "MAX" else "AvgPool", layout.count, data_format)
    return with_space_to_batch(
        input,
        rates,
        padding,
        lambda x, _, inner: pooled(x, window_shape, steps, inner, name=name),
        data_format=data_format,
    )


def max_pool_with_argmax(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str = "NHWC",
    output_dtype: Any = dtypes.int64,
    include_batch_in_index: bool = False,
    name: str | None = None,
) -> Any:
    choice("data_format", data_format, ("NHWC",))
    layout = Layout.of(2, data_format)
    attrs = {"ksize": layout.for_op(ksize, "ksize"), "strides": layout.for_op(strides, "strides"), "padding": padding}
    return several(
        name, "MaxPoolWithArgmax", input, Targmax=output_dtype, include_batch_in_index=include_batch_in_index, **attrs
    )


def _fractional(op: str) -> Callable[..., Any]:
    def pooled(
        value: Any,
        pooling_ratio: Any,
        pseudo_random: bool = False,
        overlapping: bool = False,
        seed: int = 0,
        name: str | None = None,
    ) -> Any:
        ratios = list(pooling_ratio) if isinstance(pooling_ratio, list | tuple) else [pooling_ratio]
        ratios = ratios if len(ratios) == 4 else [1, *(ratios * 2)[:2], 1]
        if ratios[0] != 1 or ratios[-1] != 1:
            raise errors.BadValueError(f"the first and last pooling ratios must be 1, not {pooling_ratio}")
        attrs = {"pseudo_random": pseudo_random, "overlapping": overlapping, "deterministic": seed != 0}
        seeds = dict(zip(("seed", "seed2"), get_seed(seed), strict=True)) if seed else {}
        return several(name, op, value, pooling_ratio=[float(ratio) for ratio in ratios], **attrs, **seeds)

    return pooled


fractional_max_pool = _fractional("FractionalMaxPool")
fractional_avg_pool = _fractional("FractionalAvgPool")
name_functions(globals())
