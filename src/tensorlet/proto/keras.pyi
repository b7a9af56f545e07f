# Written by scripts/build_protos.py. Do not edit.
# ruff: noqa
# fmt: off
import builtins as _b
import typing as _t

from google.protobuf import any_pb2 as _any, wrappers_pb2 as _wrappers
from google.protobuf.internal import containers as _c
from google.protobuf.message import Message as _Message

from tensorlet.proto import base as _base, keras as _keras

class SavedMetadata(_Message):
    class Node(_Message):
        node_id: _b.int
        metadata: _b.str
        def __init__(self, *, node_id: _b.int | None = ..., metadata: _b.str | None = ...) -> None: ...
    nodes: _c.RepeatedCompositeFieldContainer[_keras.SavedMetadata.Node]
    def __init__(self, *, nodes: _t.Iterable[_keras.SavedMetadata.Node] | None = ...) -> None: ...
