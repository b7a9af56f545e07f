"""The parts of `tf.io.gfile` whose results differ from those of `tl.gfile`."""

import os
from typing import Any

from tensorlet import fs, gfile
from tensorlet.fs.paths import as_text
from tensorlet.fs.patterns import tensorflow_prefix


def glob(pattern: Any) -> list[str]:
    """The paths that match a pattern, or each of several. Those in the present folder may start with "./"."""
    patterns = map(as_text, [pattern] if isinstance(pattern, str | bytes | os.PathLike) else pattern)
    return [tensorflow_prefix(each) + path for each in patterns for path in fs.glob(each)]


class GFile(gfile.GFile):
    def seek(self, offset: int | None = None, whence: int = os.SEEK_SET, position: int | None = None) -> None:  # type: ignore[override]
        """It gives nothing."""
        super().seek(offset, whence, position)
