"""Approximate top k, which is exact here, and isotonic regression."""

from typing import Any

import numpy as np

from tensorlet.core import errors, shapes
from tensorlet.core.apply import raw
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.gradients import Call, shape_of
from tensorlet.core.registry import composite, gradient, op
from tensorlet.core.tensor import Tensor
from tensorlet.ops.nn.precision import cast


@composite(
    "ApproxTopK(input: T) -> (values: T, indices: int32)",
    "k: int >= 0; reduction_dimension: int = -1; recall_target: float = 0.95; is_max_k: bool = True; "
    "reduction_input_size_override: int = -1; aggregate_to_topk: bool = True; T: float32|bfloat16|float16",
    ignores="recall_target reduction_input_size_override aggregate_to_topk",
)
def _approximate_top(x: Tensor, *, k: int, reduction_dimension: int, is_max_k: bool) -> Any:
    def swapped(tensor: Tensor) -> Any:
        if reduction_dimension == -1:
            return tensor
        if x.ndim is not None:
            shapes.axis(reduction_dimension, x.ndim)
        axes = raw.Range(0, raw.Rank(x), 1)
        chosen, last = axes[reduction_dimension], axes[-1]
        return raw.Transpose(tensor, raw.SelectV2(axes == chosen, last, raw.SelectV2(axes == last, chosen, axes)))

    values, indices = raw.TopKV2(swapped(x if is_max_k else -x), k)
    return swapped(values if is_max_k else -values), swapped(indices)


def _pool_violators(row: list[float]) -> tuple[list[float], list[int]]:
    """The means and the lengths of the runs of the nearest sequence that never rises."""
    totals: list[float] = []
    lengths: list[int] = []
    for total in row:
        length = 1
        while totals and total / length > totals[-1] / lengths[-1]:
            total, length = total + totals.pop(), length + lengths.pop()
        totals.append(total)
        lengths.append(length)
    return [total / length for total, length in zip(totals, lengths, strict=True)], lengths


@op(
    "IsotonicRegression(input: T) -> (output: output_dtype, segments: int32)",
    "T: reals; output_dtype: floats = float32",
    shape=lambda x: [x.shape] * 2,
)
def isotonic_regression(x: Array, *, output_dtype: DType) -> tuple[Array, Array]:
    if not x.ndim:
        raise errors.InvalidArgumentError("the input must have an axis to fit along")
    fitted, segments = np.empty(x.shape, output_dtype.numpy), np.empty(x.shape, np.int32)
    for index in np.ndindex(x.shape[:-1]):
        means, lengths = _pool_violators(x[index].astype(np.float64).tolist())
        fitted[index], segments[index] = np.repeat(means, lengths), np.arange(len(means)).repeat(lengths)
    return fitted, segments


@gradient("IsotonicRegression")
def _isotonic_gradient(call: Call, grad: Tensor, _: Any) -> Any:
    """The mean of the gradient over each run."""
    segments, size = call.outputs[1], raw.Size(grad)
    places = raw.Reshape(raw.Range(0, size, 1), shape_of(grad))
    runs = segments + places[..., :1]
    totals, lengths = (raw.UnsortedSegmentSum(values, runs, size) for values in (grad, raw.OnesLike(grad)))
    return cast(raw.GatherV2(raw.DivNoNan(totals, lengths), runs, 0), call.inputs[0].dtype)
