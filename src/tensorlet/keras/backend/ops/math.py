"""Segments, rankings, special functions and Fourier transforms."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlet.api import math as api_math
from tensorlet.core import dtypes
from tensorlet.core.tensor import Tensor
from tensorlet.keras.backend import tensors
from tensorlet.keras.backend.ops import creation, elementwise, indexing, reductions, shaping
from tensorlet.keras.backend.tensors import as_float, cast, convert_to_tensor, integers, op, rank

_Pair = tuple[Tensor, Tensor]
_COSINE_WINDOWS = {"hann": 0.5, "hamming": 0.54}


def _segments(kind: str) -> Callable[..., Tensor]:
    def reduce(data: Any, segment_ids: Any, num_segments: Any = None, sorted: bool = False) -> Tensor:
        data, ids = convert_to_tensor(data), indexing.as_indices(segment_ids)
        if sorted and num_segments is None:
            return op(f"Segment{kind}", data, ids)
        count = reductions.max(ids, initial=-1) + 1 if num_segments is None else num_segments
        return op(f"UnsortedSegment{kind}", data, ids, count)

    return reduce


segment_sum, segment_max, segment_min, segment_prod = map(_segments, ("Sum", "Max", "Min", "Prod"))


def top_k(x: Any, k: Any, sorted: bool = True, is_stable: bool = True) -> Any:
    return api_math.top_k(convert_to_tensor(x), k, sorted=sorted)


def in_top_k(targets: Any, predictions: Any, k: Any) -> Tensor:
    targets, scores = indexing.as_indices(targets), cast(predictions, dtypes.float32)
    rows = shaping.reshape(scores, [-1, tensors.shape(scores)[-1]])
    return shaping.reshape(op("InTopKV2", rows, shaping.ravel(targets), k), tensors.shape(targets))


def logsumexp(x: Any, axis: Any = None, keepdims: bool = False) -> Tensor:
    return api_math.reduce_logsumexp(as_float(x), axis, keepdims)


def _special(name: str) -> Callable[..., Tensor]:
    def function(*operands: Any) -> Tensor:
        floats = tensors.promote(*operands, to_float=True)
        return cast(op(name, *map(tensors.widened, floats)), floats[0].dtype)

    return function


rsqrt, erf, erfc, erfinv, lgamma, gammainc = map(_special, ("Rsqrt", "Erf", "Erfc", "Erfinv", "Lgamma", "Igamma"))


def cdist(x: Any, y: Any) -> Tensor:
    x, y = tensors.promote(x, y, to_float=True)
    if min(rank(x), rank(y)) < 2 or tensors.static_shape(x)[-1] != tensors.static_shape(y)[-1]:
        raise ValueError(f"`cdist` takes rows of one length, not the shapes {x.shape} and {y.shape}")
    return op("Sqrt", reductions.sum(op("SquaredDifference", x[..., None, :], y[..., None, :, :]), -1))


def logdet(x: Any) -> Tensor:
    factor = op("Cholesky", convert_to_tensor(x))
    return 2 * reductions.sum(op("Log", elementwise.real(op("MatrixDiagPart", factor))), -1)


def _joined(pair: Any) -> Tensor:
    if not isinstance(pair, list | tuple) or len(pair) != 2:
        raise ValueError(f"a complex tensor is given as a pair of its real and imaginary parts, not as {pair!r:.80}")
    real, imag = map(convert_to_tensor, pair)
    if real.shape != imag.shape or not (real.dtype.is_floating and imag.dtype.is_floating):
        raise ValueError(f"the parts of a complex tensor must be floats of one shape, not {real.fact} and {imag.fact}")
    return op("Complex", real, imag, Tout=_complex_type(real))


_get_complex_tensor_from_tuple = _joined  # `keras.ops.polar` calls it by this name.


def _complex_type(real: Tensor) -> dtypes.DType:
    return dtypes.complex128 if real.dtype is dtypes.float64 else dtypes.complex64


def _parts(z: Tensor) -> _Pair:
    return elementwise.real(z), elementwise.imag(z)


def fft(x: Any) -> _Pair:
    return _parts(op("FFT", _joined(x)))


def fft2(x: Any) -> _Pair:
    return _parts(op("FFT2D", _joined(x)))


def ifft2(x: Any) -> _Pair:
    return _parts(op("IFFT2D", _joined(x)))


def _fitted(x: Tensor, length: Any) -> Tensor:
    """The last axis, cut or padded with zeros."""
    if isinstance(length, int) and length == tensors.static_shape(x)[-1]:
        return x
    return shaping.pad(x, [*[(0, 0)] * (rank(x) - 1), (0, length)])[..., :length]


def rfft(x: Any, fft_length: Any = None) -> _Pair:
    x = as_float(x)
    length = tensors.shape(x)[-1] if fft_length is None else fft_length
    return _parts(op("RFFT", _fitted(x, length), integers([length]), Tcomplex=_complex_type(x)))


def irfft(x: Any, fft_length: Any = None) -> Tensor:
    z = _joined(x)
    length = 2 * (tensors.shape(z)[-1] - 1) if fft_length is None else fft_length
    return op("IRFFT", _fitted(z, length // 2 + 1), integers([length]), Treal=z.dtype.real_dtype)


def _frame_places(count: tensors.Size, length: Any, stride: Any) -> Tensor:
    return creation.arange(count, dtype="int32")[:, None] * stride + creation.arange(length, dtype="int32")


def extract_sequences(x: Any, sequence_length: Any, sequence_stride: Any) -> Tensor:
    x = convert_to_tensor(x)
    count = (tensors.shape(x)[-1] - sequence_length) // sequence_stride + 1
    count = max(count, 0) if isinstance(count, int) else op("Maximum", count, 0)
    return op("GatherV2", x, _frame_places(count, sequence_length, sequence_stride), rank(x) - 1)


def _window(window: Any, length: int, fft_length: int, dtype: dtypes.DType) -> Tensor:
    """The window, in the middle of a frame."""
    if isinstance(window, str):
        tensors.one_of("window", window, _COSINE_WINDOWS)
        # As in TensorFlow, a window of odd length is symmetric and not periodic.
        period, level = max(length - length % 2, 1), _COSINE_WINDOWS[window]
        window = level - (1 - level) * np.cos(2 * np.pi * np.arange(length) / period) if length > 1 else [1.0]
    window = cast(window, dtype)
    if window.shape != (length,):
        raise ValueError(f"the window must have the shape ({length},), not {window.shape}")
    before = (fft_length - length) // 2
    return shaping.pad(window, [(before, fft_length - length - before)])


def stft(
    x: Any, sequence_length: int, sequence_stride: int, fft_length: int, window: Any = "hann", center: bool = True
) -> _Pair:
    x = convert_to_tensor(x)
    if x.dtype not in (dtypes.float32, dtypes.float64):
        raise TypeError(f"`stft` takes float32 or float64, not {x.dtype}")
    if fft_length < sequence_length:
        raise ValueError(f"`fft_length` is {fft_length}, which is less than the `sequence_length` {sequence_length}")
    if center:
        x = shaping.pad(x, [*[(0, 0)] * (rank(x) - 1), (fft_length // 2,) * 2], "reflect")
    frames = extract_sequences(x, fft_length, sequence_stride)
    return rfft(frames if window is None else frames * _window(window, sequence_length, fft_length, x.dtype))


def istft(
    x: Any,
    sequence_length: int,
    sequence_stride: int,
    fft_length: int,
    length: int | None = None,
    window: Any = "hann",
    center: bool = True,
) -> Tensor:
    frames = irfft(x, fft_length)
    if window is not None:
        weights = _window(window, sequence_length, fft_length, frames.dtype)
        phases = np.arange(fft_length) % sequence_stride
        overlap = op("UnsortedSegmentSum", weights * weights, phases, sequence_stride)
        frames *= weights / op("GatherV2", overlap, phases, 0)
    count = tensors.shape(frames)[-2]
    total = fft_length + sequence_stride * (count - 1)
    places = _frame_places(count, fft_length, sequence_stride)
    signal = shaping.moveaxis(
        op("UnsortedSegmentSum", shaping.moveaxis(frames, (-2, -1), (0, 1)), places, total), 0, -1
    )
    start = fft_length // 2 if center else 0
    return signal[..., start : total - start if length is None else start + length]
