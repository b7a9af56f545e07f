"""WAV files of 16-bit samples, as floats in [-1, 1]."""

from typing import Any

from tensorlet.api.factories import one, several
from tensorlet.core.tensor import Tensor

__all__ = ["decode_wav", "encode_wav"]


def decode_wav(contents: Any, desired_channels: int = -1, desired_samples: int = -1, name: str | None = None) -> Any:
    """The `audio`, of [samples, channels], and its `sample_rate`."""
    return several(name, "DecodeWav", contents, desired_channels=desired_channels, desired_samples=desired_samples)


def encode_wav(audio: Any, sample_rate: Any, name: str | None = None) -> Tensor:
    return one(name, "EncodeWav", audio, sample_rate)
