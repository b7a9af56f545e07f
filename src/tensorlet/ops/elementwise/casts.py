"""Changes of dtype, and the parts of complex numbers."""

from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors
from tensorlet.core.apply import raw
from tensorlet.core.dtypes import Array, DType, type_info
from tensorlet.core.facts import Fact
from tensorlet.core.gradients import Call, unbroadcast
from tensorlet.core.registry import Rule, Tag, gradient, op
from tensorlet.core.shapes import Shape
from tensorlet.core.tensor import Tensor
from tensorlet.ops.elementwise.define import pointwise

_SHAPE_TYPES = (dtypes.int32, dtypes.int64)


def _cast_fact(x: Fact, *, DstT: DType) -> Fact | Shape:
    if x.dtype is DstT:
        return x
    if x.partial is None or DstT not in _SHAPE_TYPES:
        return x.shape
    return Fact(DstT, x.shape, partial=tuple(n if n is not None and abs(n) < 2**31 else None for n in x.partial))


@op(
    "Cast(x: SrcT) -> (y: DstT)",
    "SrcT: type; DstT: type; Truncate: bool = False",
    shape=_cast_fact,
    tags=Tag.POINTWISE,
)
def cast(x: Array, *, SrcT: DType, DstT: DType, Truncate: bool) -> Array:
    if SrcT is DstT:
        return x
    if x.dtype.hasobject or DstT.numpy.hasobject:
        raise errors.UnimplementedError(f"a cast from {SrcT} to {DstT} is not supported")
    if x.dtype.kind == "c" and not DstT.is_complex:
        x = x.real
    if Truncate and _is_inexact(SrcT) and _is_inexact(DstT):
        x = _truncated(x, DstT)
    if SrcT is dtypes.bfloat16 and DstT.is_integer:
        x = x.astype(np.float32)  # Its own conversions treat NaN and large values in another way.
    if saturates(SrcT, DstT):
        x = x.astype(np.int32).clip(DstT.min, DstT.max)
    return x.astype(DstT.numpy)


def saturates(source: DType, target: DType) -> bool:
    """Whether a cast goes through int32, and then clamps to the target's range.

    TensorFlow's vector loops do so. Only the few elements that they leave over at a tensor's end wrap around there.
    """
    return source.is_floating and target.is_integer and target.size < dtypes.int32.size


def _is_inexact(dtype: DType) -> bool:
    return dtype.is_floating or dtype.is_complex


def _truncated(x: Array, target: DType) -> Array:
    """Clears the bits of the mantissa that the target lacks, so that nothing is left to round."""
    source = type_info(x.dtype)
    dropped = max(source.nmant - type_info(target.numpy).nmant, 0)
    bits = x.ravel().view(f"u{source.bits // 8}")
    return np.where(np.isnan(x), x, (bits >> dropped << dropped).view(x.dtype).reshape(x.shape))


@gradient("Cast")
def _cast_gradient(call: Call, grad: Tensor) -> Any:
    source = call.inputs[0].dtype
    return raw.Cast(grad, DstT=source) if _is_inexact(source) and _is_inexact(grad.dtype) else None


def _check_precision(whole: DType, part: DType) -> None:
    if whole.real_dtype is not part:
        raise errors.InvalidArgumentError(f"the parts of {whole} are {whole.real_dtype}, not {part}")


@pointwise("Complex(real: T, imag: T) -> (out: Tout)", "T: float32|float64 = float32; Tout: complex = complex64")
def make_complex(real: Array, imag: Array, *, T: DType, Tout: DType) -> Array:
    _check_precision(Tout, T)
    result = np.empty(np.broadcast_shapes(real.shape, imag.shape), Tout.numpy)
    result.real, result.imag = real, imag
    return result


def _define_part(header: str, part: Rule) -> None:
    @pointwise(header, "T: complex = complex64; Tout: float32|float64 = float32")
    def _(x: Array, *, T: DType, Tout: DType) -> Any:
        _check_precision(T, Tout)
        return part(x)


_define_part("Real(input: T) -> (output: Tout)", np.real)
_define_part("Imag(input: T) -> (output: Tout)", np.imag)
_define_part("Angle(input: T) -> (output: Tout)", np.angle)
_define_part("ComplexAbs(x: T) -> (y: Tout)", np.absolute)
pointwise("Conj(input: T) -> (output: T)", "T: complex|variant = complex64")(np.conjugate)


@gradient("Complex")
def _complex_gradient(call: Call, grad: Tensor) -> list[Tensor]:
    real, imag = call.inputs
    return [unbroadcast(raw.Real(grad, Tout=real.dtype), real), unbroadcast(raw.Imag(grad, Tout=real.dtype), imag)]


def _as_real(call: Call, x: Tensor) -> Any:
    return raw.Complex(x, 0, Tout=call.attrs["T"])


def _as_imaginary(call: Call, x: Tensor) -> Any:
    return raw.Complex(0, x, Tout=call.attrs["T"])


gradient("Real")(_as_real)
gradient("Imag")(_as_imaginary)
gradient("Angle")(lambda call, g: _as_imaginary(call, g) / raw.Conj(call.inputs[0]))
gradient("ComplexAbs")(lambda call, g: raw.DivNoNan(_as_real(call, g) * call.inputs[0], _as_real(call, call.output)))
gradient("Conj")(lambda call, g: raw.Conj(g))
