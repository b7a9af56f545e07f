"""Running sums and products along an axis."""

from typing import Any

import numpy as np

from tensorlet.core import shapes
from tensorlet.core.apply import raw
from tensorlet.core.dtypes import Array
from tensorlet.core.gradients import Call
from tensorlet.core.registry import gradient, op
from tensorlet.core.tensor import Tensor
from tensorlet.ops.elementwise.define import HALF_PRECISION
from tensorlet.ops.reductions.define import finite_range, scalar


def _define(name: str, types: str, combine: np.ufunc) -> None:
    @op(
        f"{name}(x: T, axis: Tidx) -> (out: T)",
        f"exclusive: bool = False; reverse: bool = False; T: {types}; Tidx: indices = int32",
        shape=lambda x, axis: x.shape,
    )
    def _(x: Array, axis: Array, *, exclusive: bool, reverse: bool) -> Array:
        along = shapes.axis(scalar(axis, "the axis"), x.ndim)
        result = np.empty(x.shape, np.float32 if x.dtype in HALF_PRECISION else x.dtype)
        source, target = (array.swapaxes(0, along)[:: -1 if reverse else 1] for array in (x, result))
        if exclusive:
            target[:1] = combine.identity
            source, target = source[:-1], target[1:]
        combine.accumulate(source, 0, result.dtype, target)
        return result.astype(x.dtype, copy=False)


_define("Cumsum", "numbers|quantized", np.add)
_define("Cumprod", "numbers|quantized", np.multiply)
_define("CumulativeLogsumexp", "floats", np.logaddexp)


def _backwards(call: Call) -> dict[str, Any]:
    return {"axis": call.inputs[1], "exclusive": call.attrs["exclusive"], "reverse": not call.attrs["reverse"]}


gradient("Cumsum")(lambda call, grad: raw.Cumsum(grad, **_backwards(call)))
gradient("Cumprod")(lambda call, grad: raw.DivNoNan(raw.Cumsum(call.output * grad, **_backwards(call)), call.inputs[0]))


@gradient("CumulativeLogsumexp")
def _logsumexp_gradient(call: Call, grad: Tensor) -> Any:
    """Stays in log space, which takes the positive and the negative part of the gradient one at a time."""

    def spread(part: Tensor) -> Any:
        logs = raw.SelectV2(part > 0, raw.Log(part), float(finite_range(grad.dtype.numpy).min))
        return raw.Exp(raw.CumulativeLogsumexp(logs - call.output, **_backwards(call)) + call.inputs[0])

    return spread(grad) - spread(-grad)
