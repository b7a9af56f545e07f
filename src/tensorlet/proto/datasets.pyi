# Written by scripts/build_protos.py. Do not edit.
# ruff: noqa
# fmt: off
import builtins as _b
import typing as _t

from google.protobuf import any_pb2 as _any, wrappers_pb2 as _wrappers
from google.protobuf.internal import containers as _c
from google.protobuf.message import Message as _Message

from tensorlet.proto import base as _base, datasets as _datasets

class OptimizationOptions(_Message):
    apply_default_optimizations: _b.bool
    shuffle_and_repeat_fusion: _b.bool
    def __init__(self, *, apply_default_optimizations: _b.bool | None = ..., shuffle_and_repeat_fusion: _b.bool | None = ...) -> None: ...

class Options(_Message):
    optimization_options: _datasets.OptimizationOptions
    def __init__(self, *, optimization_options: _datasets.OptimizationOptions | None = ...) -> None: ...

class SnapshotMetadata(_Message):
    graph_hash: _b.str
    run_id: _b.str
    creation_timestamp: _b.int
    version: _b.int
    dtype: _c.RepeatedScalarFieldContainer[_b.int]
    num_elements: _b.int
    finalized: _b.bool
    def __init__(self, *, graph_hash: _b.str | None = ..., run_id: _b.str | None = ..., creation_timestamp: _b.int | None = ..., version: _b.int | None = ..., dtype: _t.Iterable[_b.int] | None = ..., num_elements: _b.int | None = ..., finalized: _b.bool | None = ...) -> None: ...
