# Written by scripts/build_protos.py. Do not edit.
# ruff: noqa
# fmt: off
import builtins as _b
import typing as _t

from google.protobuf import any_pb2 as _any, wrappers_pb2 as _wrappers
from google.protobuf.internal import containers as _c
from google.protobuf.message import Message as _Message

from tensorlet.proto import base as _base, onnx as _onnx

class ModelProto(_Message):
    ir_version: _b.int
    producer_name: _b.str
    producer_version: _b.str
    graph: _onnx.GraphProto
    opset_import: _c.RepeatedCompositeFieldContainer[_onnx.OperatorSetIdProto]
    metadata_props: _c.RepeatedCompositeFieldContainer[_onnx.StringStringEntryProto]
    def __init__(self, *, ir_version: _b.int | None = ..., producer_name: _b.str | None = ..., producer_version: _b.str | None = ..., graph: _onnx.GraphProto | None = ..., opset_import: _t.Iterable[_onnx.OperatorSetIdProto] | None = ..., metadata_props: _t.Iterable[_onnx.StringStringEntryProto] | None = ...) -> None: ...

class OperatorSetIdProto(_Message):
    domain: _b.str
    version: _b.int
    def __init__(self, *, domain: _b.str | None = ..., version: _b.int | None = ...) -> None: ...

class StringStringEntryProto(_Message):
    key: _b.str
    value: _b.str
    def __init__(self, *, key: _b.str | None = ..., value: _b.str | None = ...) -> None: ...

class GraphProto(_Message):
    node: _c.RepeatedCompositeFieldContainer[_onnx.NodeProto]
    name: _b.str
    initializer: _c.RepeatedCompositeFieldContainer[_onnx.TensorProto]
    input: _c.RepeatedCompositeFieldContainer[_onnx.ValueInfoProto]
    output: _c.RepeatedCompositeFieldContainer[_onnx.ValueInfoProto]
    value_info: _c.RepeatedCompositeFieldContainer[_onnx.ValueInfoProto]
    def __init__(self, *, node: _t.Iterable[_onnx.NodeProto] | None = ..., name: _b.str | None = ..., initializer: _t.Iterable[_onnx.TensorProto] | None = ..., input: _t.Iterable[_onnx.ValueInfoProto] | None = ..., output: _t.Iterable[_onnx.ValueInfoProto] | None = ..., value_info: _t.Iterable[_onnx.ValueInfoProto] | None = ...) -> None: ...

class NodeProto(_Message):
    input: _c.RepeatedScalarFieldContainer[_b.str]
    output: _c.RepeatedScalarFieldContainer[_b.str]
    name: _b.str
    op_type: _b.str
    attribute: _c.RepeatedCompositeFieldContainer[_onnx.AttributeProto]
    domain: _b.str
    def __init__(self, *, input: _t.Iterable[_b.str] | None = ..., output: _t.Iterable[_b.str] | None = ..., name: _b.str | None = ..., op_type: _b.str | None = ..., attribute: _t.Iterable[_onnx.AttributeProto] | None = ..., domain: _b.str | None = ...) -> None: ...

class AttributeProto(_Message):
    AttributeType: _t.Any
    UNDEFINED: _b.int
    FLOAT: _b.int
    INT: _b.int
    STRING: _b.int
    TENSOR: _b.int
    GRAPH: _b.int
    FLOATS: _b.int
    INTS: _b.int
    STRINGS: _b.int
    TENSORS: _b.int
    GRAPHS: _b.int
    TYPE_PROTO: _b.int
    name: _b.str
    f: _b.float
    i: _b.int
    s: _b.bytes
    t: _onnx.TensorProto
    g: _onnx.GraphProto
    floats: _c.RepeatedScalarFieldContainer[_b.float]
    ints: _c.RepeatedScalarFieldContainer[_b.int]
    strings: _c.RepeatedScalarFieldContainer[_b.bytes]
    tensors: _c.RepeatedCompositeFieldContainer[_onnx.TensorProto]
    graphs: _c.RepeatedCompositeFieldContainer[_onnx.GraphProto]
    tp: _onnx.TypeProto
    type: _b.int
    def __init__(self, *, name: _b.str | None = ..., f: _b.float | None = ..., i: _b.int | None = ..., s: _b.bytes | None = ..., t: _onnx.TensorProto | None = ..., g: _onnx.GraphProto | None = ..., floats: _t.Iterable[_b.float] | None = ..., ints: _t.Iterable[_b.int] | None = ..., strings: _t.Iterable[_b.bytes] | None = ..., tensors: _t.Iterable[_onnx.TensorProto] | None = ..., graphs: _t.Iterable[_onnx.GraphProto] | None = ..., tp: _onnx.TypeProto | None = ..., type: _b.int | None = ...) -> None: ...

class TensorProto(_Message):
    DataType: _t.Any
    UNDEFINED: _b.int
    FLOAT: _b.int
    UINT8: _b.int
    INT8: _b.int
    UINT16: _b.int
    INT16: _b.int
    INT32: _b.int
    INT64: _b.int
    STRING: _b.int
    BOOL: _b.int
    FLOAT16: _b.int
    DOUBLE: _b.int
    UINT32: _b.int
    UINT64: _b.int
    COMPLEX64: _b.int
    COMPLEX128: _b.int
    BFLOAT16: _b.int
    DataLocation: _t.Any
    DEFAULT: _b.int
    EXTERNAL: _b.int
    dims: _c.RepeatedScalarFieldContainer[_b.int]
    data_type: _b.int
    float_data: _c.RepeatedScalarFieldContainer[_b.float]
    int32_data: _c.RepeatedScalarFieldContainer[_b.int]
    string_data: _c.RepeatedScalarFieldContainer[_b.bytes]
    int64_data: _c.RepeatedScalarFieldContainer[_b.int]
    name: _b.str
    raw_data: _b.bytes
    double_data: _c.RepeatedScalarFieldContainer[_b.float]
    uint64_data: _c.RepeatedScalarFieldContainer[_b.int]
    external_data: _c.RepeatedCompositeFieldContainer[_onnx.StringStringEntryProto]
    data_location: _b.int
    def __init__(self, *, dims: _t.Iterable[_b.int] | None = ..., data_type: _b.int | None = ..., float_data: _t.Iterable[_b.float] | None = ..., int32_data: _t.Iterable[_b.int] | None = ..., string_data: _t.Iterable[_b.bytes] | None = ..., int64_data: _t.Iterable[_b.int] | None = ..., name: _b.str | None = ..., raw_data: _b.bytes | None = ..., double_data: _t.Iterable[_b.float] | None = ..., uint64_data: _t.Iterable[_b.int] | None = ..., external_data: _t.Iterable[_onnx.StringStringEntryProto] | None = ..., data_location: _b.int | None = ...) -> None: ...

class ValueInfoProto(_Message):
    name: _b.str
    type: _onnx.TypeProto
    def __init__(self, *, name: _b.str | None = ..., type: _onnx.TypeProto | None = ...) -> None: ...

class TensorShapeProto(_Message):
    class Dimension(_Message):
        dim_value: _b.int
        dim_param: _b.str
        def __init__(self, *, dim_value: _b.int | None = ..., dim_param: _b.str | None = ...) -> None: ...
    dim: _c.RepeatedCompositeFieldContainer[_onnx.TensorShapeProto.Dimension]
    def __init__(self, *, dim: _t.Iterable[_onnx.TensorShapeProto.Dimension] | None = ...) -> None: ...

class TypeProto(_Message):
    class Tensor(_Message):
        elem_type: _b.int
        shape: _onnx.TensorShapeProto
        def __init__(self, *, elem_type: _b.int | None = ..., shape: _onnx.TensorShapeProto | None = ...) -> None: ...
    class Sequence(_Message):
        elem_type: _onnx.TypeProto
        def __init__(self, *, elem_type: _onnx.TypeProto | None = ...) -> None: ...
    class Optional(_Message):
        elem_type: _onnx.TypeProto
        def __init__(self, *, elem_type: _onnx.TypeProto | None = ...) -> None: ...
    tensor_type: _onnx.TypeProto.Tensor
    sequence_type: _onnx.TypeProto.Sequence
    optional_type: _onnx.TypeProto.Optional
    def __init__(self, *, tensor_type: _onnx.TypeProto.Tensor | None = ..., sequence_type: _onnx.TypeProto.Sequence | None = ..., optional_type: _onnx.TypeProto.Optional | None = ...) -> None: ...
