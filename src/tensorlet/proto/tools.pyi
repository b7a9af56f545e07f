# Written by scripts/build_protos.py. Do not edit.
# ruff: noqa
# fmt: off
import builtins as _b
import typing as _t

from google.protobuf import any_pb2 as _any, wrappers_pb2 as _wrappers
from google.protobuf.internal import containers as _c
from google.protobuf.message import Message as _Message

from tensorlet.proto import base as _base, tools as _tools

DataClass: _t.Any
DATA_CLASS_UNKNOWN: _b.int
DATA_CLASS_SCALAR: _b.int
DATA_CLASS_TENSOR: _b.int
DATA_CLASS_BLOB_SEQUENCE: _b.int

class HistogramProto(_Message):
    min: _b.float
    max: _b.float
    num: _b.float
    sum: _b.float
    sum_squares: _b.float
    bucket_limit: _c.RepeatedScalarFieldContainer[_b.float]
    bucket: _c.RepeatedScalarFieldContainer[_b.float]
    def __init__(self, *, min: _b.float | None = ..., max: _b.float | None = ..., num: _b.float | None = ..., sum: _b.float | None = ..., sum_squares: _b.float | None = ..., bucket_limit: _t.Iterable[_b.float] | None = ..., bucket: _t.Iterable[_b.float] | None = ...) -> None: ...

class SummaryMetadata(_Message):
    class PluginData(_Message):
        plugin_name: _b.str
        content: _b.bytes
        def __init__(self, *, plugin_name: _b.str | None = ..., content: _b.bytes | None = ...) -> None: ...
    plugin_data: _tools.SummaryMetadata.PluginData
    display_name: _b.str
    summary_description: _b.str
    data_class: _b.int
    def __init__(self, *, plugin_data: _tools.SummaryMetadata.PluginData | None = ..., display_name: _b.str | None = ..., summary_description: _b.str | None = ..., data_class: _b.int | None = ...) -> None: ...

class Summary(_Message):
    class Image(_Message):
        height: _b.int
        width: _b.int
        colorspace: _b.int
        encoded_image_string: _b.bytes
        def __init__(self, *, height: _b.int | None = ..., width: _b.int | None = ..., colorspace: _b.int | None = ..., encoded_image_string: _b.bytes | None = ...) -> None: ...
    class Audio(_Message):
        sample_rate: _b.float
        num_channels: _b.int
        length_frames: _b.int
        encoded_audio_string: _b.bytes
        content_type: _b.str
        def __init__(self, *, sample_rate: _b.float | None = ..., num_channels: _b.int | None = ..., length_frames: _b.int | None = ..., encoded_audio_string: _b.bytes | None = ..., content_type: _b.str | None = ...) -> None: ...
    class Value(_Message):
        tag: _b.str
        node_name: _b.str
        metadata: _tools.SummaryMetadata
        simple_value: _b.float
        image: _tools.Summary.Image
        histo: _tools.HistogramProto
        audio: _tools.Summary.Audio
        tensor: _base.TensorProto
        def __init__(self, *, tag: _b.str | None = ..., node_name: _b.str | None = ..., metadata: _tools.SummaryMetadata | None = ..., simple_value: _b.float | None = ..., image: _tools.Summary.Image | None = ..., histo: _tools.HistogramProto | None = ..., audio: _tools.Summary.Audio | None = ..., tensor: _base.TensorProto | None = ...) -> None: ...
    value: _c.RepeatedCompositeFieldContainer[_tools.Summary.Value]
    def __init__(self, *, value: _t.Iterable[_tools.Summary.Value] | None = ...) -> None: ...

class SessionLog(_Message):
    SessionStatus: _t.Any
    STATUS_UNSPECIFIED: _b.int
    START: _b.int
    STOP: _b.int
    CHECKPOINT: _b.int
    status: _b.int
    checkpoint_path: _b.str
    msg: _b.str
    def __init__(self, *, status: _b.int | None = ..., checkpoint_path: _b.str | None = ..., msg: _b.str | None = ...) -> None: ...

class TaggedRunMetadata(_Message):
    tag: _b.str
    run_metadata: _b.bytes
    def __init__(self, *, tag: _b.str | None = ..., run_metadata: _b.bytes | None = ...) -> None: ...

class Event(_Message):
    wall_time: _b.float
    step: _b.int
    file_version: _b.str
    graph_def: _b.bytes
    summary: _tools.Summary
    session_log: _tools.SessionLog
    tagged_run_metadata: _tools.TaggedRunMetadata
    meta_graph_def: _b.bytes
    def __init__(self, *, wall_time: _b.float | None = ..., step: _b.int | None = ..., file_version: _b.str | None = ..., graph_def: _b.bytes | None = ..., summary: _tools.Summary | None = ..., session_log: _tools.SessionLog | None = ..., tagged_run_metadata: _tools.TaggedRunMetadata | None = ..., meta_graph_def: _b.bytes | None = ...) -> None: ...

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
