"""Serialises tf.Examples a column at a time.

A message is its fields end to end, so a record is the join of each feature's header and values. A varint may have
more bytes than it needs, so all those of a column get one width, which makes them rows of a matrix.
"""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensorlet.core.dtypes import Array
from tensorlet.scoring.cells import Values

# The tags of the fields 1, 2 and 3, each with a length.
_FIRST, _SECOND, _THIRD = b"\x0a", b"\x12", b"\x1a"


def serialize(features: Mapping[str, Values], count: int, constants: bytes = b"") -> Array:
    """One tf.Example for each row, without the features that are missing in it. `constants` is a `Features` message."""
    pieces: list[Any] = [_repeated(constants, count)]
    total = np.full(count, len(constants))
    for name, values in features.items():
        kind, data, offsets = _list_of(values)
        sizes = np.diff(offsets)
        is_even = count > 0 and not values.is_missing.any() and sizes.min() == sizes.max()
        header = _entry_header(name, kind, sizes[:1] if is_even else sizes)
        total += (sizes + header.shape[1]) * ~values.is_missing
        if is_even:
            pieces += [
                _repeated(header.tobytes(), count),
                np.frombuffer(data, np.uint8, offsets[-1]).reshape(count, -1),
            ]
        else:
            pieces += [_rows(header, ~values.is_missing), _cut(data, offsets)]
    total = total[:1] if (total == total[:1]).all() else total
    header = _prefixed(_FIRST, np.zeros((len(total), 0), np.uint8), total)
    pieces.insert(0, np.broadcast_to(header, (count, header.shape[1])))
    columns = []  # NumPy joins neighbouring matrices at once, where Arrow would go row by row.
    for is_matrix, run in itertools.groupby(pieces, lambda piece: isinstance(piece, np.ndarray)):
        held = list(run)
        columns += [_rows(np.hstack(held))] if is_matrix else held
    serialized: Array = (_join(*columns) if len(columns) > 1 else columns[0]).to_numpy(zero_copy_only=False)
    return serialized


def _list_of(values: Values) -> tuple[bytes, Any, Array]:
    """The tag of a feature's kind, the bytes of all its values, and the offset in those of each row's."""
    flat, ends = values.flat, np.concatenate([[0], np.cumsum(values.counts)])
    if isinstance(flat, pa.Array):
        sizes = pc.binary_length(flat).to_numpy()
        header = _prefixed(_FIRST, np.zeros((len(flat), 0), np.uint8), sizes)
        starts = np.concatenate([[0], np.cumsum(sizes + header.shape[1])])
        return _FIRST, _join(_rows(header), flat).buffers()[2] or b"", starts[ends]
    if flat.dtype.kind == "f":
        return _SECOND, flat.astype("<f4").tobytes(), ends * 4
    varints = _varints(flat)
    return _THIRD, varints.tobytes(), ends * varints.shape[1]


def _entry_header(name: str, kind: bytes, sizes: Array) -> Array:
    """What precedes the values in an entry of the map of features, built from the inside out."""
    header = np.zeros((len(sizes), 0), np.uint8)
    if kind != _FIRST:  # Numbers are packed into one field.
        header = _prefixed(_FIRST, header, sizes)
    key = name.encode(errors="surrogateescape")
    key_field = _FIRST + _varints(np.array([len(key)])).tobytes() + key
    for prefix in (kind, key_field + _SECOND, _FIRST):
        header = _prefixed(prefix, header, sizes)
    return header


def _prefixed(prefix: bytes, header: Array, sizes: Array) -> Array:
    """Puts a prefix and a length before the header of values that have these sizes."""
    return np.hstack([_repeated(prefix, len(sizes)), _varints(sizes + header.shape[1]), header])


def _repeated(data: bytes, count: int) -> Array:
    return np.broadcast_to(np.frombuffer(data, np.uint8), (count, len(data)))


def _varints(numbers: Array) -> Array:
    unsigned = numbers.astype(np.int64, copy=False).view(np.uint64)
    width = max(-(-int(unsigned.max(initial=0)).bit_length() // 7), 1)
    digits: Array = (unsigned[:, None] >> np.arange(0, 7 * width, 7, dtype=np.uint64)).astype(np.uint8) | 0x80
    digits[:, -1] &= 0x7F
    return digits


def _rows(matrix: Array, is_present: Array | None = None) -> pa.Array:
    """Each row as one string, which is empty where the row is not present."""
    if is_present is None:
        return _cut(matrix.ravel(), np.arange(len(matrix) + 1) * matrix.shape[1])
    return _cut(matrix[is_present].tobytes(), np.concatenate([[0], np.cumsum(is_present)]) * matrix.shape[1])


def _cut(data: Any, offsets: Array) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets.astype(np.int64, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def _join(*pieces: Any) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, pa.scalar(b"", pa.large_binary()))
