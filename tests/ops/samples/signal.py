import io
import struct
import wave

import numpy as np

from tests.ops.samples import Case, samples


def rank_of(draw):
    return {"2D": 2, "3D": 3}.get(draw.op[-2:], 1)


@samples("FFT", "FFT2D", "FFT3D", "IFFT", "IFFT2D", "IFFT3D")
def _(draw):
    yield Case(draw.floats(draw.shape(rank_of(draw) + draw.int(0, 1), least=1), np.complex64))
    yield Case(draw.floats(draw.shape(rank_of(draw) + 1), np.complex128))
    yield Case(draw.floats(draw.shape(rank_of(draw) - 1), np.complex64))


@samples("RFFT", "RFFT2D", "RFFT3D")
def _(draw):
    # At length 1, TensorFlow's gradient reaches samples that were cropped away, so it is no oracle there.
    lengths = draw.shape(rank_of(draw), least=2)
    yield Case(draw.floats((2, *lengths)), lengths)
    yield Case(draw.floats([n + draw.int(0, 2) for n in lengths], np.float64), lengths, Tcomplex="complex128")
    yield Case(draw.floats((0, *lengths)), lengths)
    yield Case(draw.floats(lengths), tuple(n + 1 for n in lengths))
    yield Case(draw.floats(lengths), (*lengths, 1))


@samples("IRFFT", "IRFFT2D", "IRFFT3D")
def _(draw):
    lengths = draw.shape(rank_of(draw), least=2)
    bins = (*lengths[:-1], lengths[-1] // 2 + 1)
    yield Case(draw.floats((2, *bins), np.complex64), lengths)
    yield Case(draw.floats(bins, np.complex128), lengths, Treal="float64")
    yield Case(draw.floats((0, *bins), np.complex64), lengths)
    yield Case(draw.floats(bins, np.complex64), tuple(n + 2 for n in lengths))


@samples("AudioSpectrogram")
def _(draw):
    for length in (draw.int(40, 90), draw.int(0, 8)):
        audio = draw.floats((length, draw.int(1, 3)))
        yield Case(audio, window_size=draw.int(2, 33), stride=draw.int(1, 40), magnitude_squared=draw.bool())
    yield Case(draw.floats((9,)), window_size=4, stride=2)
    yield Case(draw.floats((9, 1)), window_size=1, stride=2)


@samples("Mfcc")
def _(draw):
    power = draw.floats((draw.int(1, 2), 3, draw.pick(257, 513)), low=0, high=50)
    yield Case(power, 16000)
    yield Case(np.zeros_like(power), 8000)
    yield Case(
        power,
        draw.pick(16000, 22050),
        lower_frequency_limit=draw.pick(0.0, 125.0),
        upper_frequency_limit=7600.0,
        filterbank_channel_count=draw.int(10, 20),
        dct_coefficient_count=draw.int(1, 10),
    )
    yield Case(power, 4000)
    yield Case(power[0], 16000)


def wav_file(pcm, width=2):
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((pcm.shape[1], width, 8000, 0, "NONE", ""))
        file.writeframes(pcm.tobytes())
    return buffer.getvalue()


@samples("DecodeWav")
def _(draw):
    pcm = draw.ints((draw.int(1, 9), draw.int(1, 3)), np.int16, -32768, 32767)
    data = wav_file(pcm)
    yield Case(data)
    yield Case(data, desired_channels=draw.int(1, 4), desired_samples=draw.int(0, 12))
    for name in (b"JUNK", b"LIST"):
        for at in (12, 36, len(data)):
            yield Case(data[:at] + struct.pack("<4sI4x", name, 4) + data[at:])
    for damaged in (data[: draw.int(0, len(data) - 1)], data + data[36:], data + b"x", wav_file(pcm, 1)):
        yield Case(damaged)


@samples("EncodeWav")
def _(draw):
    yield Case(draw.floats((draw.int(0, 9), draw.int(1, 3)), low=-1.2, high=1.2), 16000)
    yield Case(np.float32([[0.5, -0.5, 2.5]]) / 32768, 44100)
    yield Case(draw.floats((3, 1)), 0)
