"""The file of one entry: a checksum, a JSON description of the program, then the arrays that the passes made."""

import functools
import json
import struct
from pathlib import Path
from typing import Any

import numpy as np

from tensorlet import fs
from tensorlet.compiler.passes.variables import Assumptions
from tensorlet.compiler.plan_cache.sources import Sources, UncacheableError
from tensorlet.core import dtypes, errors
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Body, Function, Node, Param
from tensorlet.formats.checkpoint.wire import crc
from tensorlet.ops.lists.trie import Trie
from tensorlet.ops.lists.values import Element, TensorList

_CHECKSUM = struct.Struct("<I")  # Of the key, so that no entry passes for another, and of all that follows it.
_HEADER = struct.Struct("<IQ")  # The checksum, and the description's length.
_ALIGNMENT = 64
_MOST_LIST_ITEMS = 10_000


class _Writer:
    """Gives JSON in which every list starts with the name of its kind."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._given = {id(array): position for position, array in enumerate(sources.arrays)}
        self._written: dict[int, list[Any]] = {}
        self.blobs: list[memoryview] = []
        self._size = 0

    def __call__(self, value: Any) -> Any:
        match value:
            case None | bool() | int() | float() | str():
                return value
            case bytes():
                return ["bytes", value.decode("latin-1")]
            case tuple() | list():
                return ["tuple", *map(self, value)]
            case DType():
                return ["dtype", value.name]
            case np.ndarray():
                return self._written.get(id(value)) or self._written.setdefault(id(value), self._array(value))
            case Fact() if type(value) is Fact:
                return [
                    "fact",
                    *map(self, (value.dtype, value.shape, value.value, value.partial, value.element, value.length)),
                ]
            case Element():
                return ["element", *map(self, (value.dtype, value.shape, value.declared, value.written))]
            case TensorList() if value.length <= _MOST_LIST_ITEMS:
                return ["list", *map(self, (value.element, value.items(), value.capacity))]
            case Param():
                return ["param", value.name, self(value.fact)]
            case Node() if value.facts is not None:
                origin = value.origin and (value.origin.name, value.origin.op, value.origin.scope)
                return [
                    "node",
                    *map(self, (value.name, value.op, value.inputs, tuple(value.attrs.items()), origin, value.facts)),
                ]
            case Function():
                return [
                    "function",
                    *map(self, (value.name, value.params, value.result_dtypes, value.body.nodes, value.body.results)),
                ]
        return ["resource", self._sources.position_of(value)]

    def _array(self, array: Array) -> list[Any]:
        if id(array) in self._given:
            return ["given", self._given[id(array)]]
        if array.dtype.hasobject:
            return ["objects", self(array.shape), *map(self, array.flat)]
        # The order in memory is kept: it is the one that the engines want.
        order = sorted(range(array.ndim), key=lambda axis: -array.strides[axis])
        stored = array.transpose(order)
        data = np.ascontiguousarray(stored).reshape(-1).view(np.uint8).data
        offset, padding = self._size, bytes(-data.nbytes % _ALIGNMENT)
        self.blobs += [data, memoryview(padding)]
        self._size += data.nbytes + len(padding)
        return [
            "array",
            dtypes.from_numpy(array.dtype).name,
            offset,
            self(stored.shape),
            self(np.argsort(order).tolist()),
        ]


def encode(program: Function, assumptions: Assumptions, sources: Sources) -> list[memoryview]:
    if assumptions.unfolded:
        raise UncacheableError
    writer = _Writer(sources)
    text = json.dumps(writer((program, tuple(assumptions.watched.items()))), separators=(",", ":")).encode()
    text += b" " * (-(_HEADER.size + len(text)) % _ALIGNMENT)
    pieces = [memoryview(_HEADER.pack(0, len(text))[_CHECKSUM.size :] + text), *writer.blobs]
    checksum = functools.reduce(lambda start, piece: crc(piece, start), pieces, crc(sources.key.encode()))
    return [memoryview(_CHECKSUM.pack(checksum)), *pieces]


def read(path: Path, sources: Sources) -> tuple[Function, Assumptions] | None:
    """None if the entry is missing or damaged."""
    try:
        data = fs.map_file(path)
        expected, length = _HEADER.unpack_from(data)
    except (errors.OpError, struct.error):
        return None
    text, blobs = data[_HEADER.size :][:length], data[_HEADER.size + length :]
    if crc(data[_CHECKSUM.size :], crc(sources.key.encode())) != expected:
        return None
    program, watched = _decode(json.loads(bytes(text)), blobs, sources)
    assumptions = Assumptions()
    for var, on_value in watched:
        assumptions.watch(var, on_value=on_value)
    return program, assumptions


def _decode(item: Any, blobs: memoryview, sources: Sources) -> Any:
    if type(item) is not list:
        return item
    kind, *fields = (_decode(field, blobs, sources) for field in item)
    match kind:
        case "tuple":
            return tuple(fields)
        case "dtype":
            return dtypes.as_dtype(*fields)
        case "fact":
            return Fact(*fields)
        case "node":
            name, op, inputs, attrs, origin, facts = fields
            return Node(
                name,
                op,
                inputs,
                dict(attrs),
                origin=origin and Node(origin[0], origin[1], scope=origin[2]),
                facts=facts,
            )
        case "array":
            dtype, offset, shape, order = fields
            return np.ndarray(shape, dtypes.as_dtype(dtype).numpy, blobs, offset).transpose(order)
        case "objects":
            return np.fromiter(fields[1:], object, len(fields) - 1).reshape(fields[0])
        case "given" | "resource":
            return (sources.arrays if kind == "given" else sources.resources)[fields[0]]
        case "bytes":
            return fields[0].encode("latin-1")
        case "element":
            return Element(fields[0], fields[1], declared=fields[2], written=fields[3])
        case "list":
            element, items, capacity = fields
            return TensorList(element, len(items), Trie.of(items), capacity)
        case "param":
            return Param(*fields)
    return Function(fields[0], fields[1], fields[2], Body(*fields[3:]))
