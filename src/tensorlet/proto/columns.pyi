# Written by scripts/build_protos.py. Do not edit.
# ruff: noqa
# fmt: off
import builtins as _b
import typing as _t

from google.protobuf import any_pb2 as _any, wrappers_pb2 as _wrappers
from google.protobuf.internal import containers as _c
from google.protobuf.message import Message as _Message

from tensorlet.proto import base as _base, columns as _columns

class Pieces(_Message):
    piece: _c.RepeatedScalarFieldContainer[_b.bytes]
    id: _c.RepeatedScalarFieldContainer[_b.int]
    begin: _c.RepeatedScalarFieldContainer[_b.int]
    end: _c.RepeatedScalarFieldContainer[_b.int]
    def __init__(self, *, piece: _t.Iterable[_b.bytes] | None = ..., id: _t.Iterable[_b.int] | None = ..., begin: _t.Iterable[_b.int] | None = ..., end: _t.Iterable[_b.int] | None = ...) -> None: ...

class Segmentation(_Message):
    pieces: _columns.Pieces
    def __init__(self, *, pieces: _columns.Pieces | None = ...) -> None: ...

class Segmentations(_Message):
    nbests: _c.RepeatedScalarFieldContainer[_b.bytes]
    def __init__(self, *, nbests: _t.Iterable[_b.bytes] | None = ...) -> None: ...

class Entries(_Message):
    key: _c.RepeatedScalarFieldContainer[_b.bytes]
    value: _c.RepeatedScalarFieldContainer[_b.bytes]
    def __init__(self, *, key: _t.Iterable[_b.bytes] | None = ..., value: _t.Iterable[_b.bytes] | None = ...) -> None: ...

class Map(_Message):
    entries: _columns.Entries
    def __init__(self, *, entries: _columns.Entries | None = ...) -> None: ...

class Record(_Message):
    features: _columns.Map
    feature_lists: _columns.Map
    def __init__(self, *, features: _columns.Map | None = ..., feature_lists: _columns.Map | None = ...) -> None: ...

class Strings(_Message):
    value: _c.RepeatedScalarFieldContainer[_b.bytes]
    def __init__(self, *, value: _t.Iterable[_b.bytes] | None = ...) -> None: ...

class Floats(_Message):
    value: _c.RepeatedScalarFieldContainer[_b.float]
    def __init__(self, *, value: _t.Iterable[_b.float] | None = ...) -> None: ...

class Ints(_Message):
    value: _c.RepeatedScalarFieldContainer[_b.int]
    def __init__(self, *, value: _t.Iterable[_b.int] | None = ...) -> None: ...

class Column(_Message):
    bytes_list: _columns.Strings
    float_list: _columns.Floats
    int64_list: _columns.Ints
    def __init__(self, *, bytes_list: _columns.Strings | None = ..., float_list: _columns.Floats | None = ..., int64_list: _columns.Ints | None = ...) -> None: ...
