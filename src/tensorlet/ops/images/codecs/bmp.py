"""BMP files. TensorFlow takes the stored bytes as they are, with no palette, masks or compression."""

import struct

import numpy as np

from tensorlet.core import errors
from tensorlet.core.dtypes import Array

_HEADER = struct.Struct("<10xi4xii2xh2x")


def decode(data: bytes, channels: int) -> Array:
    if channels == 1:
        raise errors.InvalidArgumentError("a BMP gives 0, 3 or 4 channels, not 1")
    if len(data) < _HEADER.size:
        raise errors.InvalidArgumentError("the BMP data ends inside its header")
    start, width, height, bits = _HEADER.unpack_from(data)
    stored = bits // 8
    if stored not in (1, 3, 4) or width <= 0 or not height or start < 0:
        raise errors.InvalidArgumentError(f"cannot read a BMP of {height} by {width} pixels of {bits} bits")
    row_bytes = (stored * width + 3) // 4 * 4
    if len(data) != (expected := start + row_bytes * abs(height)):
        raise errors.InvalidArgumentError(f"the BMP header calls for {expected} bytes, but there are {len(data)}")
    rows = np.frombuffer(data, np.uint8, offset=start).reshape(-1, row_bytes)[:: -1 if height > 0 else 1]
    pixels = rows[:, : stored * width].reshape(-1, width, stored)
    result = np.full((abs(height), width, channels or stored), 255, np.uint8)
    result[..., :3] = pixels[..., 2::-1]
    if result.shape[2] == stored == 4:
        result[..., 3] = pixels[..., 3]
    return result
