# Written by scripts/build_protos.py. Do not edit.
# ruff: noqa
# fmt: off
import builtins as _b
import typing as _t

from google.protobuf import any_pb2 as _any, wrappers_pb2 as _wrappers
from google.protobuf.internal import containers as _c
from google.protobuf.message import Message as _Message

from tensorlet.proto import base as _base, capi as _capi

class HandleData(_Message):
    class Held(_Message):
        shape: _base.TensorShapeProto
        dtype: _b.int
        def __init__(self, *, shape: _base.TensorShapeProto | None = ..., dtype: _b.int | None = ...) -> None: ...
    is_set: _b.bool
    shape_and_type: _c.RepeatedCompositeFieldContainer[_capi.HandleData.Held]
    def __init__(self, *, is_set: _b.bool | None = ..., shape_and_type: _t.Iterable[_capi.HandleData.Held] | None = ...) -> None: ...

class KernelDef(_Message):
    class AttrConstraint(_Message):
        name: _b.str
        allowed_values: _base.AttrValue
        def __init__(self, *, name: _b.str | None = ..., allowed_values: _base.AttrValue | None = ...) -> None: ...
    op: _b.str
    device_type: _b.str
    constraint: _c.RepeatedCompositeFieldContainer[_capi.KernelDef.AttrConstraint]
    def __init__(self, *, op: _b.str | None = ..., device_type: _b.str | None = ..., constraint: _t.Iterable[_capi.KernelDef.AttrConstraint] | None = ...) -> None: ...

class KernelList(_Message):
    kernel: _c.RepeatedCompositeFieldContainer[_capi.KernelDef]
    def __init__(self, *, kernel: _t.Iterable[_capi.KernelDef] | None = ...) -> None: ...

class ApiDef(_Message):
    Visibility: _t.Any
    DEFAULT_VISIBILITY: _b.int
    VISIBLE: _b.int
    SKIP: _b.int
    HIDDEN: _b.int
    class Endpoint(_Message):
        name: _b.str
        deprecated: _b.bool
        deprecation_version: _b.int
        def __init__(self, *, name: _b.str | None = ..., deprecated: _b.bool | None = ..., deprecation_version: _b.int | None = ...) -> None: ...
    class Arg(_Message):
        name: _b.str
        rename_to: _b.str
        description: _b.str
        def __init__(self, *, name: _b.str | None = ..., rename_to: _b.str | None = ..., description: _b.str | None = ...) -> None: ...
    class Attr(_Message):
        name: _b.str
        rename_to: _b.str
        default_value: _base.AttrValue
        description: _b.str
        def __init__(self, *, name: _b.str | None = ..., rename_to: _b.str | None = ..., default_value: _base.AttrValue | None = ..., description: _b.str | None = ...) -> None: ...
    graph_op_name: _b.str
    visibility: _b.int
    endpoint: _c.RepeatedCompositeFieldContainer[_capi.ApiDef.Endpoint]
    in_arg: _c.RepeatedCompositeFieldContainer[_capi.ApiDef.Arg]
    out_arg: _c.RepeatedCompositeFieldContainer[_capi.ApiDef.Arg]
    attr: _c.RepeatedCompositeFieldContainer[_capi.ApiDef.Attr]
    summary: _b.str
    description: _b.str
    description_prefix: _b.str
    description_suffix: _b.str
    arg_order: _c.RepeatedScalarFieldContainer[_b.str]
    deprecation_message: _b.str
    deprecation_version: _b.int
    def __init__(self, *, graph_op_name: _b.str | None = ..., visibility: _b.int | None = ..., endpoint: _t.Iterable[_capi.ApiDef.Endpoint] | None = ..., in_arg: _t.Iterable[_capi.ApiDef.Arg] | None = ..., out_arg: _t.Iterable[_capi.ApiDef.Arg] | None = ..., attr: _t.Iterable[_capi.ApiDef.Attr] | None = ..., summary: _b.str | None = ..., description: _b.str | None = ..., description_prefix: _b.str | None = ..., description_suffix: _b.str | None = ..., arg_order: _t.Iterable[_b.str] | None = ..., deprecation_message: _b.str | None = ..., deprecation_version: _b.int | None = ...) -> None: ...

class ApiDefs(_Message):
    op: _c.RepeatedCompositeFieldContainer[_capi.ApiDef]
    def __init__(self, *, op: _t.Iterable[_capi.ApiDef] | None = ...) -> None: ...
