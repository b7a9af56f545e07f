"""StringFormat, which writes tensors as `tf.print` shows them."""

import math
import re
from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.registry import op
from tensorlet.ops.strings.common import scalar_shape

_ESCAPES = {b"\n": rb"\n", b"\r": rb"\r", b"\t": rb"\t", b'"': rb"\"", b"'": rb"\'", b"\\": rb"\\"}


def _element(value: Any, dtype: DType) -> bytes:
    if dtype is dtypes.string:
        escaped = re.sub(rb"""[\0-\x1f\x7f"'\\]""", lambda m: _ESCAPES.get(m[0], b"\\%03o" % m[0][0]), value)
        return b'"%s"' % escaped
    if not dtype.is_floating:
        return b"%d" % value
    if math.isnan(value):
        return b"nan"
    kind, few, all_digits = (np.float64, 15, 17) if dtype is dtypes.float64 else (np.float32, 6, 9)
    short = b"%.*g" % (few, value)
    return short if kind(float(short)) == value else b"%.*g" % (all_digits, value)


def summarize_tensor(array: Array, dtype: DType, edge: int, depth: int = 0) -> bytes:
    """Shows `edge` entries at both ends of each axis, or with -1 all of them."""
    if dtype.is_complex or dtype in (dtypes.resource, dtypes.variant):
        raise errors.UnimplementedError(f"a {dtype} tensor cannot be formatted")
    if dtype.is_bool and not (edge and array.size):
        return b""
    if array.ndim == 0:
        return _element(array.item(), dtype) if edge else b"..."
    count, edge = len(array), edge if array.size else 0
    shown = range(count) if edge < 0 or count <= 2 * edge else [*range(edge), None, *range(count - edge, count)]
    parts = [b"..." if i is None else summarize_tensor(array[i, ...], dtype, edge, depth + 1) for i in shown]
    gap = b" " if array.ndim == 1 else b"\n" * (array.ndim - 1) + b" " * (depth + 1)
    return b"[%s%s]" % (gap if count and not edge else b"", gap.join(parts))


@op(
    "StringFormat(inputs: T) -> (output: string)",
    "T: list(type) >= 0; template: bytes = '%s'; placeholder: bytes = '%s'; summarize: int = 3",
    shape=scalar_shape,
)
def string_format(
    inputs: list[Array], *, T: tuple[DType, ...], template: bytes, placeholder: bytes, summarize: int
) -> bytes:
    first, *texts = template.split(placeholder)
    if len(texts) != len(inputs):
        raise errors.InvalidArgumentError(f"the template has {len(texts)} placeholders for {len(inputs)} inputs")
    filled = zip(inputs, T, texts, strict=True)
    return first + b"".join(summarize_tensor(array, dtype, summarize) + text for array, dtype, text in filled)
