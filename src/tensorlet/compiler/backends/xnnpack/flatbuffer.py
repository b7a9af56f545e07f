"""Writes a graph in LiteRT's file format. Constants follow the flatbuffer, so its limit of 2 GB spares them."""

import io
from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np

from tensorlet.compiler.backends.xnnpack import schema
from tensorlet.compiler.backends.xnnpack.graph import Value
from tensorlet.core.dtypes import Array

# XNNPACK may read a little beyond a tensor, so as much is also left free at the end.
_ALIGNMENT = 64
# More than a value's tensor, buffer and operator take, apart from the list of its inputs.
_MOST_BYTES_PER_VALUE = 320
_FORMAT_VERSION = 3
_LAST_SHORT_CODE = 127
_ROWS_PER_COPY = 32


def write(values: Sequence[Value], inputs: Sequence[int], outputs: Sequence[int]) -> bytes:
    """The values come in the order of execution, and a value's position is the index of its tensor."""
    start = end = _aligned(1024 + sum(_MOST_BYTES_PER_VALUE + 4 * len(value.inputs) for value in values))
    places = {}
    for value in values:
        if value.data is not None:
            places[value], end = (end, value.data), _aligned(end + value.data.nbytes)
    header = _describe(values, inputs, outputs, places)
    assert len(header) <= start
    # The interpreter takes only `bytes`. A stream lends its buffer to be filled, then gives it up without a copy.
    stream = io.BytesIO(bytes(end + _ALIGNMENT))
    stream.write(header)
    with stream.getbuffer() as memory:
        for offset, data in places.values():
            _copy(data, np.frombuffer(memory, data.dtype, data.size, offset).reshape(data.shape))
    return stream.getvalue()


def _aligned(offset: int) -> int:
    return -(-offset // _ALIGNMENT) * _ALIGNMENT


def _copy(source: Array, target: Array) -> None:
    if source.ndim < 2 or source.strides[0] != source.itemsize:
        target[...] = source
        return
    # Weights with their last axis moved first. In narrow bands, what is being read stays in the cache.
    source, target = source.reshape(len(source), -1), target.reshape(len(source), -1)
    for start in range(0, source.shape[1], _ROWS_PER_COPY):
        target[:, start : start + _ROWS_PER_COPY] = source[:, start : start + _ROWS_PER_COPY]


def _describe(
    values: Sequence[Value], inputs: Sequence[int], outputs: Sequence[int], places: dict[Value, tuple[int, Array]]
) -> bytearray:
    w = _Writer()
    index = {value: position for position, value in enumerate(values)}
    buffer_of = {value: position for position, value in enumerate(places, 1)}
    kinds = list(dict.fromkeys(value.kind for value in values if value.kind))

    def tensor(value: Value) -> int:
        element_type = schema.TENSOR_TYPES[value.dtype]
        return w.table("tbI", w.ints(value.shape), element_type, buffer_of.get(value))

    def operator(value: Value) -> int:
        code, fields = schema.OPTIONS.get(schema.OPERATORS[value.kind][1] or "", (None, {}))
        options = code and w.table("".join(fields.values()), *map(value.options.get, fields))
        reads, writes = w.ints([index[x] for x in value.inputs]), w.ints([index[value]])
        return w.table("IttBt", kinds.index(value.kind), reads, writes, code, options)

    numbers = [schema.OPERATORS[kind][0] for kind in kinds]
    codes = w.tables([w.table("btii", min(number, _LAST_SHORT_CODE), None, None, number) for number in numbers])
    buffers = w.tables([w.table(""), *(w.table("tQQ", None, offset, data.nbytes) for offset, data in places.values())])
    tensors, operators = w.tables(list(map(tensor, values))), w.tables([operator(v) for v in values if v.kind])
    subgraphs = w.tables([w.table("tttt", tensors, w.ints(inputs), w.ints(outputs), operators)])
    return w.finish(w.table("Itttt", _FORMAT_VERSION, codes, subgraphs, None, buffers))


class _Writer:
    def __init__(self) -> None:
        self._builder = builder = flatbuffers.Builder()
        self._vectors: dict[tuple[int, ...], int] = {}
        self._slots = {
            "?": builder.PrependBoolSlot,
            "b": builder.PrependInt8Slot,
            "B": builder.PrependUint8Slot,
            "i": builder.PrependInt32Slot,
            "I": builder.PrependUint32Slot,
            "Q": builder.PrependUint64Slot,
            "f": builder.PrependFloat32Slot,
            "t": builder.PrependUOffsetTRelativeSlot,
        }

    def table(self, types: str, *fields: Any) -> int:
        """A type is a letter of `struct`, or `t` for a table or a vector. None leaves a field at its default."""
        self._builder.StartObject(len(fields))
        for slot, (letter, value) in enumerate(zip(types, fields, strict=True)):
            if value is not None:
                self._slots[letter](slot, value, None)
        return int(self._builder.EndObject())

    def tables(self, offsets: Sequence[int]) -> int:
        self._builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self._builder.PrependUOffsetTRelative(offset)
        return int(self._builder.EndVector())

    def ints(self, values: Sequence[int]) -> int:
        key = tuple(values)
        if key not in self._vectors:
            self._vectors[key] = self._builder.CreateNumpyVector(np.array(key, np.int32))
        return self._vectors[key]

    def finish(self, root: int) -> bytearray:
        self._builder.Finish(root, b"TFL3")
        return self._builder.Output()  # type: ignore[no-any-return]
