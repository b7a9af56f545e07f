"""Short-time transforms, and the mel scale."""

import math
from collections.abc import Callable
from typing import Any

from tensorlet.api.factories import one
from tensorlet.api.signal.fourier import dct, fit, irfft, rfft
from tensorlet.api.signal.framing import frame, overlap_and_add
from tensorlet.api.signal.windows import hann_window, vorbis_window
from tensorlet.core import dtypes, sizes
from tensorlet.core.apply import convert, raw
from tensorlet.core.tensor import Tensor

__all__ = [
    "inverse_mdct",
    "inverse_stft",
    "inverse_stft_window_fn",
    "linear_to_mel_weight_matrix",
    "mdct",
    "mfccs_from_log_mel_spectrograms",
    "stft",
]

_Window = Callable[..., Any]


def _length(value: Any, what: str) -> Any:
    length = sizes.scalar(value, what)
    sizes.require(length > 0, f"{what} must be positive")
    return length


def _fft_length(given: Any, frame_length: Any) -> Any:
    """By default, the least power of two that holds a frame."""
    if given is not None:
        return _length(given, "fft_length")
    powers = convert([1 << bits for bits in range(31)])
    return sizes.settled(raw.Min(raw.SelectV2(powers >= frame_length, powers, dtypes.int32.max), 0))


def _windowed(frames: Tensor, length: Any, window_fn: _Window | None) -> Tensor:
    return frames if window_fn is None else frames * window_fn(convert(length), dtype=frames.dtype)


def stft(
    signals: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: _Window | None = hann_window,
    pad_end: bool = False,
    name: str | None = None,
) -> Tensor:
    """The short-time Fourier transform: [..., samples] gives [..., frames, fft_length // 2 + 1]."""
    length = _length(frame_length, "frame_length")
    frames = _windowed(frame(signals, length, frame_step, pad_end), length, window_fn)
    return rfft(frames, [_fft_length(fft_length, length)], name)


def inverse_stft(
    stfts: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: _Window | None = hann_window,
    name: str | None = None,
) -> Tensor:
    """The signal of a short-time transform. It is the original one with a window from `inverse_stft_window_fn`."""
    length = _length(frame_length, "frame_length")
    frames = irfft(sizes.check_rank(convert(stfts), "stfts", 2), [_fft_length(fft_length, length)])
    return overlap_and_add(_windowed(fit(frames, -1, length), length, window_fn), frame_step, name)


def inverse_stft_window_fn(
    frame_step: Any, forward_window_fn: _Window = hann_window, name: str | None = None
) -> _Window:
    """The window function with which `inverse_stft` undoes `stft`."""

    def window_fn(frame_length: Any, dtype: Any) -> Tensor:
        length, step = sizes.scalar(frame_length, "frame_length"), sizes.scalar(frame_step, "frame_step")
        forward = convert(forward_window_fn(convert(length), dtype=dtype))
        phases = raw.Range(0, length, 1) % step
        power = raw.GatherV2(raw.UnsortedSegmentSum(raw.Square(forward), phases, step), phases, 0)
        return one(name, "DivNoNan", forward, power)

    return window_fn


def _lapped(frames: Tensor, length: Any, window_fn: _Window | None) -> Tensor:
    return frames * math.sqrt(0.5) if window_fn is None else _windowed(frames, length, window_fn)


def mdct(
    signals: Any,
    frame_length: Any,
    window_fn: _Window | None = vorbis_window,
    pad_end: bool = False,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The modified cosine transform of frames that overlap by half: [..., frames, frame_length // 2]."""
    length = _length(frame_length, "frame_length")
    sizes.require(length % 4 == 0, "frame_length must be a multiple of 4")
    a, b, c, d = raw.Split(-1, _lapped(frame(signals, length, length // 2, pad_end), length, window_fn), num_split=4)
    return dct(raw.ConcatV2([-c[..., ::-1] - d, a - b[..., ::-1]], -1), 4, norm=norm, name=name)


def inverse_mdct(
    mdcts: Any, window_fn: _Window | None = vorbis_window, norm: str | None = None, name: str | None = None
) -> Tensor:
    x = sizes.check_rank(convert(mdcts), "mdcts", 2)
    step, folded = sizes.along(x, -1), dct(x, 4, norm=norm)
    a, b = raw.Split(-1, folded if norm else folded * (0.5 / sizes.cast(step, x.dtype)), num_split=2)
    frames = raw.ConcatV2([b, -b[..., ::-1], -a[..., ::-1], -a], -1)
    return overlap_and_add(_lapped(frames, 2 * step, window_fn), step, name)


def _evenly(start: Tensor, stop: Tensor, count: Any) -> Tensor:
    steps = sizes.cast(raw.Range(0, count - 1, 1), start.dtype)
    return one(None, "ConcatV2", [start + (stop - start) / sizes.cast(count - 1, start.dtype) * steps, stop[None]], 0)


def _mel(hertz: Tensor) -> Tensor:
    return one(None, "Log", 1 + hertz / 700) * 1127


def linear_to_mel_weight_matrix(
    num_mel_bins: Any = 20,
    num_spectrogram_bins: Any = 129,
    sample_rate: Any = 8000,
    lower_edge_hertz: Any = 125.0,
    upper_edge_hertz: Any = 3800.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """The triangular filters, [spectrogram bins, mel bins], that take a spectrogram to HTK's mel scale."""
    dtype, bands = dtypes.as_dtype(dtype), _length(num_mel_bins, "num_mel_bins")
    sizes.require(dtype.is_floating, f"the weights must have a float type, not {dtype}")
    low, high = sizes.settled(lower_edge_hertz), sizes.settled(upper_edge_hertz)
    sizes.require((low >= 0) & (low < high), "lower_edge_hertz must be at least 0 and less than upper_edge_hertz")
    if (rate := sizes.known(sample_rate)) is not None:
        sizes.require(high <= rate / 2, "upper_edge_hertz must not exceed half the sample rate")
    count = sizes.scalar(num_spectrogram_bins, "num_spectrogram_bins")
    bins = _mel(_evenly(convert(0, dtype), sizes.cast(sample_rate, dtype) / 2, count))[1:, None]
    edges = _evenly(_mel(sizes.cast(low, dtype)), _mel(sizes.cast(high, dtype)), bands + 2)
    left, centre, right = edges[:-2], edges[1:-1], edges[2:]
    weights = raw.Relu(raw.Minimum((bins - left) / (centre - left), (right - bins) / (right - centre)))
    return one(name, "Pad", weights, [[1, 0], [0, 0]])


def mfccs_from_log_mel_spectrograms(log_mel_spectrograms: Any, name: str | None = None) -> Tensor:
    """All the cepstral coefficients, scaled as in HTK."""
    x = sizes.check_rank(convert(log_mel_spectrograms), "log_mel_spectrograms", 1)
    bands = _length(sizes.along(x, -1), "the number of mel bins")
    return one(name, "Mul", dct(x), raw.Rsqrt(sizes.cast(2 * bands, x.dtype)))
