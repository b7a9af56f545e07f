"""The one function of `tf.io.gfile` whose results differ from those of `tl.gfile`."""

from typing import Any

from tensorlet import fs
from tensorlet.fs.paths import as_text
from tensorlet.fs.patterns import tensorflow_prefix


def glob(pattern: Any) -> list[str]:
    """The paths that match a pattern, or each of several. Those in the present folder may start with "./"."""
    patterns = map(as_text, pattern if isinstance(pattern, list | tuple) else [pattern])
    return [tensorflow_prefix(each) + path for each in patterns for path in fs.glob(each)]
