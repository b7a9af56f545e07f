"""Ops that look at the characters of each string: length, case and white space."""

import functools
from collections.abc import Callable

import numpy as np

from tensorlet.core import errors
from tensorlet.core.dtypes import Array
from tensorlet.core.registry import op
from tensorlet.ops.strings.common import each, same_shape

_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


@op("StringLength(input: string) -> (output: int32)", "unit: 'BYTE'|'UTF8_CHAR' = 'BYTE'", shape=same_shape)
def string_length(strings: Array, *, unit: str) -> Array:
    if unit == "BYTE":
        return each(len, strings, np.int32)
    return each(lambda text: len(text.translate(None, _CONTINUATION_BYTES)), strings, np.int32)


@op("StringStrip(input: string) -> (output: string)", shape=same_shape)
def string_strip(strings: Array) -> Array:
    return each(bytes.strip, strings)


def _change_case(
    in_ascii: Callable[[bytes], bytes], in_unicode: Callable[[str], str], strings: Array, *, encoding: str
) -> Array:
    if not encoding:
        return each(in_ascii, strings)
    if encoding != "utf-8":
        raise errors.InvalidArgumentError(f"the encoding must be 'utf-8', or '' for ASCII, not {encoding!r}")
    # TensorFlow hands these to ICU as C strings, which end at the first zero.
    return each(lambda text: in_unicode(text.partition(b"\0")[0].decode(errors="replace")).encode(), strings)


for _name, _ascii, _unicode in (("StringLower", bytes.lower, str.lower), ("StringUpper", bytes.upper, str.upper)):
    op(f"{_name}(input: string) -> (output: string)", "encoding: string = ''", shape=same_shape)(
        functools.partial(_change_case, _ascii, _unicode)
    )
