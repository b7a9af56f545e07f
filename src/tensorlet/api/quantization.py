"""Turning floats into small integers and back, for real or only in effect."""

from collections.abc import Callable
from typing import Any

from tensorlet.api.arguments import known_rank
from tensorlet.api.factories import described, name_functions, one, several
from tensorlet.core import dtypes, shapes
from tensorlet.core.apply import convert
from tensorlet.core.tensor import Tensor

__all__ = [
    "dequantize",
    "fake_quant_with_min_max_args",
    "fake_quant_with_min_max_args_gradient",
    "fake_quant_with_min_max_vars",
    "fake_quant_with_min_max_vars_gradient",
    "fake_quant_with_min_max_vars_per_channel",
    "fake_quant_with_min_max_vars_per_channel_gradient",
    "quantize",
    "quantize_and_dequantize",
    "quantize_and_dequantize_v2",
    "quantized_concat",
]


def _axis(axis: int | None, x: Tensor) -> int:
    """To the ops, -1 means no axis."""
    return -1 if axis is None else axis if axis >= 0 else shapes.axis(axis, known_rank(x, "the input"))


def quantize(
    input: Any,
    min_range: Any,
    max_range: Any,
    T: Any,
    mode: str = "MIN_COMBINED",
    round_mode: str = "HALF_AWAY_FROM_ZERO",
    name: str | None = None,
    narrow_range: bool = False,
    axis: int | None = None,
    ensure_minimum_range: float = 0.01,
) -> Any:
    x = convert(input, dtypes.float32)
    attrs = {"T": T, "mode": mode, "round_mode": round_mode, "narrow_range": narrow_range, "axis": _axis(axis, x)}
    return several(name, "QuantizeV2", x, min_range, max_range, ensure_minimum_range=ensure_minimum_range, **attrs)


def dequantize(
    input: Any,
    min_range: Any,
    max_range: Any,
    mode: str = "MIN_COMBINED",
    name: str | None = None,
    axis: int | None = None,
    narrow_range: bool = False,
    dtype: Any = dtypes.float32,
) -> Tensor:
    attrs = {"mode": mode, "narrow_range": narrow_range, "axis": _axis(axis, x := convert(input)), "dtype": dtype}
    return one(name, "Dequantize", x, min_range, max_range, **attrs)


def quantized_concat(concat_dim: Any, values: Any, input_mins: Any, input_maxes: Any, name: str | None = None) -> Any:
    return several(name, "QuantizedConcat", concat_dim, values, input_mins, input_maxes)


def _round_trip(op: str) -> Callable[..., Tensor]:
    def rounded(
        input: Any,
        input_min: Any,
        input_max: Any,
        signed_input: bool = True,
        num_bits: int = 8,
        range_given: bool = False,
        round_mode: str = "HALF_TO_EVEN",
        name: str | None = None,
        narrow_range: bool = False,
        axis: int | None = None,
    ) -> Tensor:
        attrs = {"signed_input": signed_input, "num_bits": num_bits, "range_given": range_given}
        x = convert(input)
        return one(
            name,
            op,
            x,
            input_min,
            input_max,
            round_mode=round_mode,
            narrow_range=narrow_range,
            axis=_axis(axis, x),
            **attrs,
        )

    return described(rounded, op)


def _fake(op: str) -> Callable[..., Tensor]:
    def fake(
        inputs: Any, min: Any, max: Any, num_bits: int = 8, narrow_range: bool = False, name: str | None = None
    ) -> Tensor:
        return one(name, op, inputs, min, max, num_bits=num_bits, narrow_range=narrow_range)

    return described(fake, op)


def _fake_gradient(op: str) -> Callable[..., Any]:
    def gradient(
        gradients: Any,
        inputs: Any,
        min: Any,
        max: Any,
        num_bits: int = 8,
        narrow_range: bool = False,
        name: str | None = None,
    ) -> Any:
        return several(name, op, gradients, inputs, min, max, num_bits=num_bits, narrow_range=narrow_range)

    return described(gradient, op)


quantize_and_dequantize = _round_trip("QuantizeAndDequantizeV2")
quantize_and_dequantize_v2 = _round_trip("QuantizeAndDequantizeV4")
fake_quant_with_min_max_vars = _fake("FakeQuantWithMinMaxVars")
fake_quant_with_min_max_vars_per_channel = _fake("FakeQuantWithMinMaxVarsPerChannel")
fake_quant_with_min_max_vars_gradient = _fake_gradient("FakeQuantWithMinMaxVarsGradient")
fake_quant_with_min_max_vars_per_channel_gradient = _fake_gradient("FakeQuantWithMinMaxVarsPerChannelGradient")
name_functions(globals())


def fake_quant_with_min_max_args(
    inputs: Any, min: float = -6, max: float = 6, num_bits: int = 8, narrow_range: bool = False, name: str | None = None
) -> Tensor:
    return one(name, "FakeQuantWithMinMaxArgs", inputs, min=min, max=max, num_bits=num_bits, narrow_range=narrow_range)


def fake_quant_with_min_max_args_gradient(
    gradients: Any,
    inputs: Any,
    min: float = -6,
    max: float = 6,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    attrs = {"min": min, "max": max, "num_bits": num_bits, "narrow_range": narrow_range}
    return one(name, "FakeQuantWithMinMaxArgsGradient", gradients, inputs, **attrs)
