"""Fourier and cosine transforms, by default of the last axes."""

import math
from typing import Any

from tensorlet.api.factories import named, one
from tensorlet.core import dtypes, errors, shapes, sizes
from tensorlet.core.apply import convert, raw
from tensorlet.core.dtypes import DType
from tensorlet.core.tensor import Tensor
from tensorlet.runtime.constants import convert_to_tensor

__all__ = [
    "dct",
    "fft",
    "fft2d",
    "fft3d",
    "fftnd",
    "fftshift",
    "idct",
    "ifft",
    "ifft2d",
    "ifft3d",
    "ifftnd",
    "ifftshift",
    "irfft",
    "irfft2d",
    "irfft3d",
    "irfftnd",
    "rfft",
    "rfft2d",
    "rfft3d",
    "rfftnd",
]

_COMPLEX = {dtypes.float32: dtypes.complex64, dtypes.float64: dtypes.complex128}
_SUFFIXES = {1: "", 2: "2D", 3: "3D"}


def fft(input: Any, name: str | None = None) -> Tensor:
    return one(name, "FFT", input)


def fft2d(input: Any, name: str | None = None) -> Tensor:
    return one(name, "FFT2D", input)


def fft3d(input: Any, name: str | None = None) -> Tensor:
    return one(name, "FFT3D", input)


def ifft(input: Any, name: str | None = None) -> Tensor:
    return one(name, "IFFT", input)


def ifft2d(input: Any, name: str | None = None) -> Tensor:
    return one(name, "IFFT2D", input)


def ifft3d(input: Any, name: str | None = None) -> Tensor:
    return one(name, "IFFT3D", input)


def _operand(value: Any, default: DType, rank: int) -> Tensor:
    """A real or a complex operand, as `default` is."""
    x = convert_to_tensor(value, dtype_hint=default)
    allowed = list(_COMPLEX.values() if default.is_complex else _COMPLEX)
    sizes.require(x.dtype in allowed, f"this transform takes {allowed[0]} or {allowed[1]}, not {x.dtype}")
    return sizes.check_rank(x, "the input of the transform", rank)


def _lengths(fft_length: Any, rank: int) -> list[Any]:
    lengths = convert(fft_length, dtypes.int32)
    sizes.require(shapes.compatible(lengths.fact.shape, (rank,)), f"fft_length must be a vector of {rank} sizes")
    return [sizes.settled(lengths[index]) for index in range(rank)]


def fit(x: Tensor, axis: int, length: Any) -> Tensor:
    """Cuts a negative axis to this length, or pads it with zeros."""
    size = sizes.along(x, axis)
    if isinstance(size, int) and isinstance(length, int) and size <= length:
        return sizes.pad(x, axis, 0, length - size)
    padded = sizes.pad(x, axis, 0, sizes.larger(length - size, 0))
    fitted = padded[..., :length, *[slice(None)] * (-1 - axis)]
    if x.fact.shape is not None:
        fitted.set_shape([*x.fact.shape[:axis], sizes.known(length), *x.fact.shape[axis:][1:]])
    return fitted


def _fit_last(x: Tensor, lengths: list[Any]) -> Tensor:
    if shapes.size(x.fact.shape) != 0:
        for axis, length in enumerate(lengths, -len(lengths)):
            x = fit(x, axis, length)
    return x


def _forward(value: Any, fft_length: Any, rank: int, name: str | None) -> Tensor:
    x = _operand(value, dtypes.float32, rank)
    lengths = [sizes.along(x, axis) for axis in range(-rank, 0)] if fft_length is None else _lengths(fft_length, rank)
    x = x if fft_length is None else _fit_last(x, lengths)
    return one(name, f"RFFT{_SUFFIXES[rank]}", x, sizes.vector(lengths), Tcomplex=_COMPLEX[x.dtype])


def _backward(value: Any, fft_length: Any, rank: int, name: str | None) -> Tensor:
    x = _operand(value, dtypes.complex64, rank)
    if fft_length is None:
        lengths = [*(sizes.along(x, axis) for axis in range(-rank, -1)), sizes.larger(2 * sizes.along(x, -1) - 2, 0)]
    else:
        lengths = _lengths(fft_length, rank)
        x = _fit_last(x, [*lengths[:-1], lengths[-1] // 2 + 1])
    if isinstance(lengths[-1], int) and shapes.size(x.fact.shape) != 0:
        sizes.require(lengths[-1] > 0, "the last fft_length must be positive")
    return one(name, f"IRFFT{_SUFFIXES[rank]}", x, sizes.vector(lengths), Treal=x.dtype.real_dtype)


def rfft(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
    """The non-negative frequencies of real values, which are cut or padded to `fft_length` first."""
    return _forward(input_tensor, fft_length, 1, name)


def rfft2d(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
    return _forward(input_tensor, fft_length, 2, name)


def rfft3d(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
    return _forward(input_tensor, fft_length, 3, name)


def irfft(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
    """The inverse of `rfft`. Without `fft_length` the result has an even length."""
    return _backward(input_tensor, fft_length, 1, name)


def irfft2d(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
    return _backward(input_tensor, fft_length, 2, name)


def irfft3d(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
    return _backward(input_tensor, fft_length, 3, name)


def _over_axes(x: Tensor, fft_length: Any, axes: Any, norm: str | None, inverse: bool, is_real: bool) -> Tensor:
    """A transform of any axes, as one of each in turn. The last of them is the one that a real transform halves."""
    sizes.require(norm in (None, "backward", "ortho", "forward"), f"{norm!r} is not a norm")
    rank = sizes.rank_of(x, "the input of the transform")
    chosen = range(rank) if axes is None else sizes.known(axes)
    if chosen is None:
        raise errors.UnimplementedError("the axes of a transform must be constant")
    lengths = [None] * len(chosen) if fft_length is None else _lengths(fft_length, len(chosen))
    steps = list(enumerate(zip(chosen, lengths, strict=True), 1 - len(chosen)))
    for to_last, (axis, length) in steps if inverse else reversed(steps):
        swap = list(range(rank))
        swap[axis], swap[-1] = swap[-1], swap[axis]
        before = raw.Transpose(x, swap)
        if is_real and not to_last:
            after = (irfft if inverse else rfft)(before, None if length is None else [length])
        else:
            after = (ifft if inverse else fft)(before if length is None else fit(before, -1, length))
        if norm in ("ortho", "forward"):
            size = sizes.along(after if inverse else before, -1) if length is None else length
            scale = sizes.cast(size, x.dtype.real_dtype) ** ((0.5 if norm == "ortho" else 1.0) * (1 if inverse else -1))
            after *= sizes.cast(scale, after.dtype)
        x = raw.Transpose(after, swap)
    return x


def fftnd(
    input_tensor: Any, fft_length: Any = None, axes: Any = None, norm: str | None = None, name: str | None = None
) -> Tensor:
    """The transform of `axes`, by default all."""
    x = _operand(input_tensor, dtypes.complex64, 1)
    return named(_over_axes(x, fft_length, axes, norm, inverse=False, is_real=False), name)


def ifftnd(
    input_tensor: Any, fft_length: Any = None, axes: Any = None, norm: str | None = None, name: str | None = None
) -> Tensor:
    x = _operand(input_tensor, dtypes.complex64, 1)
    return named(_over_axes(x, fft_length, axes, norm, inverse=True, is_real=False), name)


def rfftnd(
    input_tensor: Any, fft_length: Any = None, axes: Any = None, norm: str | None = None, name: str | None = None
) -> Tensor:
    x = _operand(input_tensor, dtypes.float32, 1)
    return named(_over_axes(x, fft_length, axes, norm, inverse=False, is_real=True), name)


def irfftnd(
    input_tensor: Any, fft_length: Any = None, axes: Any = None, norm: str | None = None, name: str | None = None
) -> Tensor:
    x = _operand(input_tensor, dtypes.complex64, 1)
    return named(_over_axes(x, fft_length, axes, norm, inverse=True, is_real=True), name)


def _shifted(value: Any, axes: Any, direction: int, name: str | None) -> Tensor:
    x = convert(value)
    rank = raw.Rank(x)
    chosen = raw.Range(0, rank, 1) if axes is None else convert(axes, dtypes.int32) % rank
    return one(name, "Roll", x, raw.GatherV2(raw.Shape(x), chosen, 0) // 2 * direction, chosen)


def fftshift(x: Any, axes: Any = None, name: str | None = None) -> Tensor:
    """Moves the zero frequency to the middle of `axes`, by default all."""
    return _shifted(x, axes, 1, name)


def ifftshift(x: Any, axes: Any = None, name: str | None = None) -> Tensor:
    return _shifted(x, axes, -1, name)


def _real(z: Tensor) -> Tensor:
    return one(None, "Real", z, Tout=z.dtype.real_dtype)


def _cosine_transform(x: Tensor, kind: int, is_orthonormal: bool) -> Tensor:
    if kind == 1:
        return _real(rfft(raw.ConcatV2([x, x[..., -2:0:-1]], -1)))
    size = sizes.along(x, -1)
    length = sizes.cast(size, x.dtype)
    if kind == 4:
        odd = _cosine_transform(fit(x, -1, 2 * size), 2, is_orthonormal=False)[..., 1::2]
        return odd * raw.Rsqrt(2 * length) if is_orthonormal else odd
    k = sizes.cast(raw.Range(0, size, 1), x.dtype)
    angles = k * math.pi * (-0.5 if kind == 2 else 0.5) / length
    turns = raw.Complex(2 * raw.Cos(angles), 2 * raw.Sin(angles), Tout=_COMPLEX[x.dtype])
    first_halved = raw.SelectV2(raw.Equal(k, 0), convert(0.5, x.dtype), 1)
    if kind == 2:
        result = _real(rfft(x, [2 * size])[..., :size] * turns)
        return result * raw.Sqrt(first_halved / (2 * length)) if is_orthonormal else result
    scaled = x * (raw.Sqrt(length / (2 * first_halved)) if is_orthonormal else length)
    return irfft(sizes.cast(scaled, turns.dtype) * turns, [2 * size])[..., :size]


def dct(
    input: Any, type: int = 2, n: Any = None, axis: int = -1, norm: str | None = None, name: str | None = None
) -> Tensor:
    """The cosine transform of type 1 to 4 of the last axis, which is cut or padded to `n` first."""
    x = sizes.check_rank(convert(input), "the input of the transform", 1)
    if axis != -1:
        raise NotImplementedError("a cosine transform works along the last axis only")
    sizes.require(x.dtype in _COMPLEX, f"a cosine transform takes float32 or float64, not {x.dtype}")
    if type not in (1, 2, 3, 4) or norm not in (None, "ortho") or (type, norm) == (1, "ortho"):
        raise errors.BadValueError(f"there is no cosine transform of type {type} with norm={norm!r}")
    if n is not None:
        sizes.require(n >= 1, "n must be positive")
        x = fit(x, -1, sizes.scalar(n, "n"))
    sizes.require(type != 1 or (x.fact.shape or [None])[-1] not in (0, 1), "type 1 needs at least two values")
    return named(_cosine_transform(x, type, norm == "ortho"), name)


def idct(
    input: Any, type: int = 2, n: Any = None, axis: int = -1, norm: str | None = None, name: str | None = None
) -> Tensor:
    """The inverse of `dct`, up to a factor unless `norm` is "ortho"."""
    return dct(input, {2: 3, 3: 2}.get(type, type), n, axis, norm, name)
