"""Opening a file with the one Pillow reader that its format calls for, within the limits."""

import contextlib
import importlib
import io
import struct
from collections.abc import Iterator
from typing import Any

from tensorlet.core import errors, limits

# TensorFlow refuses images from this size on.
_TOO_MANY_PIXELS = 1 << 29


def check_size(height: int, width: int, frames: int = 1) -> None:
    if not 0 < height * width < _TOO_MANY_PIXELS:
        raise errors.InvalidArgumentError(f"an image cannot have {height} by {width} pixels")
    limits.check_tensor((frames, height, width, 4), 1)


@contextlib.contextmanager
def opened(data: bytes, reader: str) -> Iterator[Any]:
    """The image with only its header read. Damage that is found inside the block becomes INVALID_ARGUMENT."""
    from PIL import Image

    image_class = getattr(importlib.import_module(f"PIL.{reader}ImagePlugin"), f"{reader}ImageFile")
    try:
        with image_class(io.BytesIO(data)) as image:
            check_size(image.height, image.width)
            yield image
    except (
        OSError,
        SyntaxError,
        ValueError,
        EOFError,
        IndexError,
        struct.error,
        Image.DecompressionBombError,
    ) as error:
        raise errors.InvalidArgumentError(f"invalid {reader.upper()} data: {error}") from None
