# Written by scripts/build_protos.py. Do not edit.
# ruff: noqa
# fmt: off
import builtins as _b
import typing as _t

from google.protobuf import any_pb2 as _any, wrappers_pb2 as _wrappers
from google.protobuf.internal import containers as _c
from google.protobuf.message import Message as _Message

from tensorlet.proto import base as _base, tools as _tools

class RunOptions(_Message):
    TraceLevel: _t.Any
    NO_TRACE: _b.int
    SOFTWARE_TRACE: _b.int
    HARDWARE_TRACE: _b.int
    FULL_TRACE: _b.int
    trace_level: _b.int
    timeout_in_ms: _b.int
    inter_op_thread_pool: _b.int
    output_partition_graphs: _b.bool
    report_tensor_allocations_upon_oom: _b.bool
    def __init__(self, *, trace_level: _b.int | None = ..., timeout_in_ms: _b.int | None = ..., inter_op_thread_pool: _b.int | None = ..., output_partition_graphs: _b.bool | None = ..., report_tensor_allocations_upon_oom: _b.bool | None = ...) -> None: ...

class RunMetadata(_Message):
    class FunctionGraphs(_Message):
        pre_optimization_graph: _base.GraphDef
        def __init__(self, *, pre_optimization_graph: _base.GraphDef | None = ...) -> None: ...
    partition_graphs: _c.RepeatedCompositeFieldContainer[_base.GraphDef]
    function_graphs: _c.RepeatedCompositeFieldContainer[_tools.RunMetadata.FunctionGraphs]
    def __init__(self, *, partition_graphs: _t.Iterable[_base.GraphDef] | None = ..., function_graphs: _t.Iterable[_tools.RunMetadata.FunctionGraphs] | None = ...) -> None: ...

class HistogramProto(_Message):
    min: _b.float
    max: _b.float
    num: _b.float
    sum: _b.float
    sum_squares: _b.float
    bucket_limit: _c.RepeatedScalarFieldContainer[_b.float]
    bucket: _c.RepeatedScalarFieldContainer[_b.float]
    def __init__(self, *, min: _b.float | None = ..., max: _b.float | None = ..., num: _b.float | None = ..., sum: _b.float | None = ..., sum_squares: _b.float | None = ..., bucket_limit: _t.Iterable[_b.float] | None = ..., bucket: _t.Iterable[_b.float] | None = ...) -> None: ...

class Summary(_Message):
    class Image(_Message):
        height: _b.int
        width: _b.int
        colorspace: _b.int
        encoded_image_string: _b.bytes
        def __init__(self, *, height: _b.int | None = ..., width: _b.int | None = ..., colorspace: _b.int | None = ..., encoded_image_string: _b.bytes | None = ...) -> None: ...
    class Value(_Message):
        tag: _b.str
        node_name: _b.str
        simple_value: _b.float
        image: _tools.Summary.Image
        histo: _tools.HistogramProto
        tensor: _base.TensorProto
        def __init__(self, *, tag: _b.str | None = ..., node_name: _b.str | None = ..., simple_value: _b.float | None = ..., image: _tools.Summary.Image | None = ..., histo: _tools.HistogramProto | None = ..., tensor: _base.TensorProto | None = ...) -> None: ...
    value: _c.RepeatedCompositeFieldContainer[_tools.Summary.Value]
    def __init__(self, *, value: _t.Iterable[_tools.Summary.Value] | None = ...) -> None: ...
