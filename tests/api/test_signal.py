"""`tl.signal`, against TensorFlow and, for transforms that it cannot run on a CPU, NumPy."""

import numpy as np
import pytest

import tensorlet as tl
from tests.support.expressions import check, lines

rng = np.random.default_rng(0)
INPUTS = {
    "x": rng.normal(size=(2, 45)).astype(np.float32),
    "wide": rng.normal(size=(3, 4, 6)),
    "z": rng.normal(size=(3, 4, 10)).astype(np.float32).view(np.complex64),
    "eight": np.int32(8),
    "one": np.int32(1),
    "rate": np.float32(16000),
}


@lines("""
    [getattr(tf.signal, n)(z) for n in ('fft', 'fft2d', 'fft3d', 'ifft', 'ifft2d', 'ifft3d')]
    tf.signal.irfft(z), tf.signal.irfft2d(z), tf.signal.irfft3d(z)
    tf.signal.rfft(x), tf.signal.rfft2d(wide), tf.signal.rfft(x, [64]), tf.signal.rfft([1, 2, 3])
    flat: tf.signal.rfft(x, [eight]), tf.signal.rfft2d(wide, [5, 3]), tf.signal.rfft3d(wide, [2, eight, 7])
    tf.signal.irfft(z, [15]), tf.signal.irfft2d(z, [eight, 4]), tf.signal.irfft3d(z, [2, 5, 9])
    tf.signal.fftshift(wide), tf.signal.ifftshift(wide, 0), tf.signal.fftshift(x, [-1]), tf.signal.ifftshift(x)
    [tf.signal.dct(x, t) for t in (1, 2, 3, 4)], [tf.signal.idct(wide, t, norm='ortho') for t in (2, 3, 4)]
    tf.signal.dct(x, n=7), tf.signal.idct(wide, 4, n=9)
    [f(n, p) for f in (tf.signal.hann_window, tf.signal.hamming_window) for n in (1, 5, 6) for p in (True, False)]
    tf.signal.hann_window(eight, dtype=tf.float64), tf.signal.hamming_window(one), tf.signal.vorbis_window(eight)
    tf.signal.kaiser_window(eight, 3.0), tf.signal.kaiser_window(1), tf.signal.kaiser_bessel_derived_window(10, 4.0)
    tf.signal.frame(x, 8, 6), tf.signal.frame(x, eight, 5, True, 2.0), tf.signal.frame(x, 50, 1)
    tf.signal.frame(wide, 2, 2, axis=0), tf.signal.frame(wide, 3, 3, pad_end=True, axis=-2)
    [tf.signal.overlap_and_add(wide, step) for step in (1, 4, 6, eight)], tf.signal.overlap_and_add(x, 7)
    tf.signal.stft(x, 12, 5), tf.signal.stft(x, eight, 3, 10, tf.signal.hamming_window, True)
    tf.signal.inverse_stft(z, 7, 3), tf.signal.inverse_stft(z, 12, eight, 8, None)
    tf.signal.inverse_stft(tf.signal.stft(x, 16, 6), 16, 6, window_fn=tf.signal.inverse_stft_window_fn(6))
    tf.signal.mdct(x, 8), tf.signal.mdct(x, 12, None, True, 'ortho')
    known: tf.signal.inverse_mdct(wide), tf.signal.inverse_mdct(wide, None, 'ortho')
    tf.signal.linear_to_mel_weight_matrix(), tf.signal.linear_to_mel_weight_matrix(5, eight, 4000, 0, 2000, tf.float64)
    flat: tf.signal.linear_to_mel_weight_matrix(40, 257, rate, 80.0, 7600.0)
    tf.signal.mfccs_from_log_mel_spectrograms(x)
    !tf.signal.rfft(z)
    !tf.signal.irfft(x)
    !tf.signal.rfft2d(x[0])
    !tf.signal.dct(x, 1, norm='ortho')
    !tf.signal.dct(x, axis=0)
    !tf.signal.hann_window(4, dtype=tf.int32)
    !tf.signal.mdct(x, 6)
    !tf.signal.stft(x, 0, 1)
    !tf.signal.overlap_and_add(x[0], 1)
    !tf.signal.linear_to_mel_weight_matrix(upper_edge_hertz=5000.0)
""")
def test_signals(line):
    check(line, INPUTS, tolerance=4e-5)


@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn"])
@pytest.mark.parametrize(
    ("lengths", "axes", "norm"), [(None, None, None), ([5, 4], [2, 0], "ortho"), (None, [-2], "forward")]
)
def test_transforms_of_any_axes(name, lengths, axes, norm):
    x = INPUTS["wide"] if name == "rfftn" else INPUTS["z"]
    result = getattr(tl.signal, f"{name}d")(x, lengths, axes, norm)
    np.testing.assert_allclose(result, getattr(np.fft, name)(x, lengths, axes, norm), atol=1e-5)
