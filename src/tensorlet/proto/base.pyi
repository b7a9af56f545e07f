# Written by scripts/build_protos.py. Do not edit.
# ruff: noqa
# fmt: off
import builtins as _b
import typing as _t

from google.protobuf import any_pb2 as _any, wrappers_pb2 as _wrappers
from google.protobuf.internal import containers as _c
from google.protobuf.message import Message as _Message

from tensorlet.proto import base as _base

DataType: _t.Any
DT_INVALID: _b.int
DT_FLOAT: _b.int
DT_DOUBLE: _b.int
DT_INT32: _b.int
DT_UINT8: _b.int
DT_INT16: _b.int
DT_INT8: _b.int
DT_STRING: _b.int
DT_COMPLEX64: _b.int
DT_INT64: _b.int
DT_BOOL: _b.int
DT_QINT8: _b.int
DT_QUINT8: _b.int
DT_QINT32: _b.int
DT_BFLOAT16: _b.int
DT_QINT16: _b.int
DT_QUINT16: _b.int
DT_UINT16: _b.int
DT_COMPLEX128: _b.int
DT_HALF: _b.int
DT_RESOURCE: _b.int
DT_VARIANT: _b.int
DT_UINT32: _b.int
DT_UINT64: _b.int
DT_FLOAT8_E5M2: _b.int
DT_FLOAT8_E4M3FN: _b.int
DT_FLOAT8_E4M3FNUZ: _b.int
DT_FLOAT8_E4M3B11FNUZ: _b.int
DT_FLOAT8_E5M2FNUZ: _b.int
DT_INT4: _b.int
DT_UINT4: _b.int
DT_INT2: _b.int
DT_UINT2: _b.int
DT_FLOAT4_E2M1FN: _b.int
DT_FLOAT_REF: _b.int
DT_DOUBLE_REF: _b.int
DT_INT32_REF: _b.int
DT_UINT8_REF: _b.int
DT_INT16_REF: _b.int
DT_INT8_REF: _b.int
DT_STRING_REF: _b.int
DT_COMPLEX64_REF: _b.int
DT_INT64_REF: _b.int
DT_BOOL_REF: _b.int
DT_QINT8_REF: _b.int
DT_QUINT8_REF: _b.int
DT_QINT32_REF: _b.int
DT_BFLOAT16_REF: _b.int
DT_QINT16_REF: _b.int
DT_QUINT16_REF: _b.int
DT_UINT16_REF: _b.int
DT_COMPLEX128_REF: _b.int
DT_HALF_REF: _b.int
DT_RESOURCE_REF: _b.int
DT_VARIANT_REF: _b.int
DT_UINT32_REF: _b.int
DT_UINT64_REF: _b.int
DT_FLOAT8_E5M2_REF: _b.int
DT_FLOAT8_E4M3FN_REF: _b.int
DT_FLOAT8_E4M3FNUZ_REF: _b.int
DT_FLOAT8_E4M3B11FNUZ_REF: _b.int
DT_FLOAT8_E5M2FNUZ_REF: _b.int
DT_INT4_REF: _b.int
DT_UINT4_REF: _b.int
DT_INT2_REF: _b.int
DT_UINT2_REF: _b.int
DT_FLOAT4_E2M1FN_REF: _b.int

class SerializedDType(_Message):
    datatype: _b.int
    def __init__(self, *, datatype: _b.int | None = ...) -> None: ...

class TensorShapeProto(_Message):
    class Dim(_Message):
        size: _b.int
        name: _b.str
        def __init__(self, *, size: _b.int | None = ..., name: _b.str | None = ...) -> None: ...
    dim: _c.RepeatedCompositeFieldContainer[_base.TensorShapeProto.Dim]
    unknown_rank: _b.bool
    def __init__(self, *, dim: _t.Iterable[_base.TensorShapeProto.Dim] | None = ..., unknown_rank: _b.bool | None = ...) -> None: ...

class ResourceHandleProto(_Message):
    class DtypeAndShape(_Message):
        dtype: _b.int
        shape: _base.TensorShapeProto
        def __init__(self, *, dtype: _b.int | None = ..., shape: _base.TensorShapeProto | None = ...) -> None: ...
    device: _b.str
    container: _b.str
    name: _b.str
    hash_code: _b.int
    maybe_type_name: _b.str
    dtypes_and_shapes: _c.RepeatedCompositeFieldContainer[_base.ResourceHandleProto.DtypeAndShape]
    def __init__(self, *, device: _b.str | None = ..., container: _b.str | None = ..., name: _b.str | None = ..., hash_code: _b.int | None = ..., maybe_type_name: _b.str | None = ..., dtypes_and_shapes: _t.Iterable[_base.ResourceHandleProto.DtypeAndShape] | None = ...) -> None: ...

class TensorProto(_Message):
    dtype: _b.int
    tensor_shape: _base.TensorShapeProto
    version_number: _b.int
    tensor_content: _b.bytes
    half_val: _c.RepeatedScalarFieldContainer[_b.int]
    float_val: _c.RepeatedScalarFieldContainer[_b.float]
    double_val: _c.RepeatedScalarFieldContainer[_b.float]
    int_val: _c.RepeatedScalarFieldContainer[_b.int]
    string_val: _c.RepeatedScalarFieldContainer[_b.bytes]
    scomplex_val: _c.RepeatedScalarFieldContainer[_b.float]
    int64_val: _c.RepeatedScalarFieldContainer[_b.int]
    bool_val: _c.RepeatedScalarFieldContainer[_b.bool]
    dcomplex_val: _c.RepeatedScalarFieldContainer[_b.float]
    resource_handle_val: _c.RepeatedCompositeFieldContainer[_base.ResourceHandleProto]
    variant_val: _c.RepeatedCompositeFieldContainer[_base.VariantTensorDataProto]
    uint32_val: _c.RepeatedScalarFieldContainer[_b.int]
    uint64_val: _c.RepeatedScalarFieldContainer[_b.int]
    float8_val: _b.bytes
    def __init__(self, *, dtype: _b.int | None = ..., tensor_shape: _base.TensorShapeProto | None = ..., version_number: _b.int | None = ..., tensor_content: _b.bytes | None = ..., half_val: _t.Iterable[_b.int] | None = ..., float_val: _t.Iterable[_b.float] | None = ..., double_val: _t.Iterable[_b.float] | None = ..., int_val: _t.Iterable[_b.int] | None = ..., string_val: _t.Iterable[_b.bytes] | None = ..., scomplex_val: _t.Iterable[_b.float] | None = ..., int64_val: _t.Iterable[_b.int] | None = ..., bool_val: _t.Iterable[_b.bool] | None = ..., dcomplex_val: _t.Iterable[_b.float] | None = ..., resource_handle_val: _t.Iterable[_base.ResourceHandleProto] | None = ..., variant_val: _t.Iterable[_base.VariantTensorDataProto] | None = ..., uint32_val: _t.Iterable[_b.int] | None = ..., uint64_val: _t.Iterable[_b.int] | None = ..., float8_val: _b.bytes | None = ...) -> None: ...

class VariantTensorDataProto(_Message):
    type_name: _b.str
    metadata: _b.bytes
    tensors: _c.RepeatedCompositeFieldContainer[_base.TensorProto]
    def __init__(self, *, type_name: _b.str | None = ..., metadata: _b.bytes | None = ..., tensors: _t.Iterable[_base.TensorProto] | None = ...) -> None: ...

class TensorSliceProto(_Message):
    class Extent(_Message):
        start: _b.int
        length: _b.int
        def __init__(self, *, start: _b.int | None = ..., length: _b.int | None = ...) -> None: ...
    extent: _c.RepeatedCompositeFieldContainer[_base.TensorSliceProto.Extent]
    def __init__(self, *, extent: _t.Iterable[_base.TensorSliceProto.Extent] | None = ...) -> None: ...

FullTypeId: _t.Any
TFT_UNSET: _b.int
TFT_VAR: _b.int
TFT_ANY: _b.int
TFT_PRODUCT: _b.int
TFT_NAMED: _b.int
TFT_FOR_EACH: _b.int
TFT_CALLABLE: _b.int
TFT_TENSOR: _b.int
TFT_ARRAY: _b.int
TFT_OPTIONAL: _b.int
TFT_LITERAL: _b.int
TFT_ENCODED: _b.int
TFT_SHAPE_TENSOR: _b.int
TFT_BOOL: _b.int
TFT_UINT8: _b.int
TFT_UINT16: _b.int
TFT_UINT32: _b.int
TFT_UINT64: _b.int
TFT_INT8: _b.int
TFT_INT16: _b.int
TFT_INT32: _b.int
TFT_INT64: _b.int
TFT_HALF: _b.int
TFT_FLOAT: _b.int
TFT_DOUBLE: _b.int
TFT_BFLOAT16: _b.int
TFT_COMPLEX64: _b.int
TFT_COMPLEX128: _b.int
TFT_STRING: _b.int
TFT_DATASET: _b.int
TFT_RAGGED: _b.int
TFT_ITERATOR: _b.int
TFT_MUTEX_LOCK: _b.int
TFT_LEGACY_VARIANT: _b.int

class AttrValue(_Message):
    class ListValue(_Message):
        s: _c.RepeatedScalarFieldContainer[_b.bytes]
        i: _c.RepeatedScalarFieldContainer[_b.int]
        f: _c.RepeatedScalarFieldContainer[_b.float]
        b: _c.RepeatedScalarFieldContainer[_b.bool]
        type: _c.RepeatedScalarFieldContainer[_b.int]
        shape: _c.RepeatedCompositeFieldContainer[_base.TensorShapeProto]
        tensor: _c.RepeatedCompositeFieldContainer[_base.TensorProto]
        func: _c.RepeatedCompositeFieldContainer[_base.NameAttrList]
        def __init__(self, *, s: _t.Iterable[_b.bytes] | None = ..., i: _t.Iterable[_b.int] | None = ..., f: _t.Iterable[_b.float] | None = ..., b: _t.Iterable[_b.bool] | None = ..., type: _t.Iterable[_b.int] | None = ..., shape: _t.Iterable[_base.TensorShapeProto] | None = ..., tensor: _t.Iterable[_base.TensorProto] | None = ..., func: _t.Iterable[_base.NameAttrList] | None = ...) -> None: ...
    s: _b.bytes
    i: _b.int
    f: _b.float
    b: _b.bool
    type: _b.int
    shape: _base.TensorShapeProto
    tensor: _base.TensorProto
    list: _base.AttrValue.ListValue
    func: _base.NameAttrList
    placeholder: _b.str
    def __init__(self, *, s: _b.bytes | None = ..., i: _b.int | None = ..., f: _b.float | None = ..., b: _b.bool | None = ..., type: _b.int | None = ..., shape: _base.TensorShapeProto | None = ..., tensor: _base.TensorProto | None = ..., list: _base.AttrValue.ListValue | None = ..., func: _base.NameAttrList | None = ..., placeholder: _b.str | None = ...) -> None: ...

class NameAttrList(_Message):
    name: _b.str
    attr: _c.MessageMap[_b.str, _base.AttrValue]
    def __init__(self, *, name: _b.str | None = ..., attr: _t.Mapping[_b.str, _base.AttrValue] | None = ...) -> None: ...

class FullTypeDef(_Message):
    type_id: _b.int
    args: _c.RepeatedCompositeFieldContainer[_base.FullTypeDef]
    s: _b.str
    i: _b.int
    def __init__(self, *, type_id: _b.int | None = ..., args: _t.Iterable[_base.FullTypeDef] | None = ..., s: _b.str | None = ..., i: _b.int | None = ...) -> None: ...

class NodeDef(_Message):
    class ExperimentalDebugInfo(_Message):
        original_node_names: _c.RepeatedScalarFieldContainer[_b.str]
        original_func_names: _c.RepeatedScalarFieldContainer[_b.str]
        def __init__(self, *, original_node_names: _t.Iterable[_b.str] | None = ..., original_func_names: _t.Iterable[_b.str] | None = ...) -> None: ...
    name: _b.str
    op: _b.str
    input: _c.RepeatedScalarFieldContainer[_b.str]
    device: _b.str
    attr: _c.MessageMap[_b.str, _base.AttrValue]
    experimental_debug_info: _base.NodeDef.ExperimentalDebugInfo
    experimental_type: _base.FullTypeDef
    def __init__(self, *, name: _b.str | None = ..., op: _b.str | None = ..., input: _t.Iterable[_b.str] | None = ..., device: _b.str | None = ..., attr: _t.Mapping[_b.str, _base.AttrValue] | None = ..., experimental_debug_info: _base.NodeDef.ExperimentalDebugInfo | None = ..., experimental_type: _base.FullTypeDef | None = ...) -> None: ...

class OpDef(_Message):
    class ArgDef(_Message):
        name: _b.str
        description: _b.str
        type: _b.int
        type_attr: _b.str
        number_attr: _b.str
        type_list_attr: _b.str
        handle_data: _c.RepeatedCompositeFieldContainer[_base.ResourceHandleProto.DtypeAndShape]
        is_ref: _b.bool
        experimental_full_type: _base.FullTypeDef
        def __init__(self, *, name: _b.str | None = ..., description: _b.str | None = ..., type: _b.int | None = ..., type_attr: _b.str | None = ..., number_attr: _b.str | None = ..., type_list_attr: _b.str | None = ..., handle_data: _t.Iterable[_base.ResourceHandleProto.DtypeAndShape] | None = ..., is_ref: _b.bool | None = ..., experimental_full_type: _base.FullTypeDef | None = ...) -> None: ...
    class AttrDef(_Message):
        name: _b.str
        type: _b.str
        default_value: _base.AttrValue
        description: _b.str
        has_minimum: _b.bool
        minimum: _b.int
        allowed_values: _base.AttrValue
        def __init__(self, *, name: _b.str | None = ..., type: _b.str | None = ..., default_value: _base.AttrValue | None = ..., description: _b.str | None = ..., has_minimum: _b.bool | None = ..., minimum: _b.int | None = ..., allowed_values: _base.AttrValue | None = ...) -> None: ...
    name: _b.str
    input_arg: _c.RepeatedCompositeFieldContainer[_base.OpDef.ArgDef]
    output_arg: _c.RepeatedCompositeFieldContainer[_base.OpDef.ArgDef]
    control_output: _c.RepeatedScalarFieldContainer[_b.str]
    attr: _c.RepeatedCompositeFieldContainer[_base.OpDef.AttrDef]
    deprecation: _base.OpDeprecation
    summary: _b.str
    description: _b.str
    is_commutative: _b.bool
    is_aggregate: _b.bool
    is_stateful: _b.bool
    allows_uninitialized_input: _b.bool
    is_distributed_communication: _b.bool
    def __init__(self, *, name: _b.str | None = ..., input_arg: _t.Iterable[_base.OpDef.ArgDef] | None = ..., output_arg: _t.Iterable[_base.OpDef.ArgDef] | None = ..., control_output: _t.Iterable[_b.str] | None = ..., attr: _t.Iterable[_base.OpDef.AttrDef] | None = ..., deprecation: _base.OpDeprecation | None = ..., summary: _b.str | None = ..., description: _b.str | None = ..., is_commutative: _b.bool | None = ..., is_aggregate: _b.bool | None = ..., is_stateful: _b.bool | None = ..., allows_uninitialized_input: _b.bool | None = ..., is_distributed_communication: _b.bool | None = ...) -> None: ...

class OpDeprecation(_Message):
    version: _b.int
    explanation: _b.str
    def __init__(self, *, version: _b.int | None = ..., explanation: _b.str | None = ...) -> None: ...

class OpList(_Message):
    op: _c.RepeatedCompositeFieldContainer[_base.OpDef]
    def __init__(self, *, op: _t.Iterable[_base.OpDef] | None = ...) -> None: ...

class FunctionDef(_Message):
    class ArgAttrs(_Message):
        attr: _c.MessageMap[_b.str, _base.AttrValue]
        def __init__(self, *, attr: _t.Mapping[_b.str, _base.AttrValue] | None = ...) -> None: ...
    signature: _base.OpDef
    attr: _c.MessageMap[_b.str, _base.AttrValue]
    arg_attr: _c.MessageMap[_b.int, _base.FunctionDef.ArgAttrs]
    resource_arg_unique_id: _c.ScalarMap[_b.int, _b.int]
    node_def: _c.RepeatedCompositeFieldContainer[_base.NodeDef]
    ret: _c.ScalarMap[_b.str, _b.str]
    control_ret: _c.ScalarMap[_b.str, _b.str]
    def __init__(self, *, signature: _base.OpDef | None = ..., attr: _t.Mapping[_b.str, _base.AttrValue] | None = ..., arg_attr: _t.Mapping[_b.int, _base.FunctionDef.ArgAttrs] | None = ..., resource_arg_unique_id: _t.Mapping[_b.int, _b.int] | None = ..., node_def: _t.Iterable[_base.NodeDef] | None = ..., ret: _t.Mapping[_b.str, _b.str] | None = ..., control_ret: _t.Mapping[_b.str, _b.str] | None = ...) -> None: ...

class GradientDef(_Message):
    function_name: _b.str
    gradient_func: _b.str
    def __init__(self, *, function_name: _b.str | None = ..., gradient_func: _b.str | None = ...) -> None: ...

class RegisteredGradient(_Message):
    gradient_func: _b.str
    registered_op_type: _b.str
    def __init__(self, *, gradient_func: _b.str | None = ..., registered_op_type: _b.str | None = ...) -> None: ...

class FunctionDefLibrary(_Message):
    function: _c.RepeatedCompositeFieldContainer[_base.FunctionDef]
    gradient: _c.RepeatedCompositeFieldContainer[_base.GradientDef]
    registered_gradients: _c.RepeatedCompositeFieldContainer[_base.RegisteredGradient]
    def __init__(self, *, function: _t.Iterable[_base.FunctionDef] | None = ..., gradient: _t.Iterable[_base.GradientDef] | None = ..., registered_gradients: _t.Iterable[_base.RegisteredGradient] | None = ...) -> None: ...

class VersionDef(_Message):
    producer: _b.int
    min_consumer: _b.int
    bad_consumers: _c.RepeatedScalarFieldContainer[_b.int]
    def __init__(self, *, producer: _b.int | None = ..., min_consumer: _b.int | None = ..., bad_consumers: _t.Iterable[_b.int] | None = ...) -> None: ...

class GraphDef(_Message):
    node: _c.RepeatedCompositeFieldContainer[_base.NodeDef]
    versions: _base.VersionDef
    version: _b.int
    library: _base.FunctionDefLibrary
    def __init__(self, *, node: _t.Iterable[_base.NodeDef] | None = ..., versions: _base.VersionDef | None = ..., version: _b.int | None = ..., library: _base.FunctionDefLibrary | None = ...) -> None: ...

class BundleHeaderProto(_Message):
    Endianness: _t.Any
    LITTLE: _b.int
    BIG: _b.int
    num_shards: _b.int
    endianness: _b.int
    version: _base.VersionDef
    def __init__(self, *, num_shards: _b.int | None = ..., endianness: _b.int | None = ..., version: _base.VersionDef | None = ...) -> None: ...

class BundleEntryProto(_Message):
    dtype: _b.int
    shape: _base.TensorShapeProto
    shard_id: _b.int
    offset: _b.int
    size: _b.int
    crc32c: _b.int
    slices: _c.RepeatedCompositeFieldContainer[_base.TensorSliceProto]
    def __init__(self, *, dtype: _b.int | None = ..., shape: _base.TensorShapeProto | None = ..., shard_id: _b.int | None = ..., offset: _b.int | None = ..., size: _b.int | None = ..., crc32c: _b.int | None = ..., slices: _t.Iterable[_base.TensorSliceProto] | None = ...) -> None: ...

class SavedSliceMeta(_Message):
    name: _b.str
    shape: _base.TensorShapeProto
    type: _b.int
    slice: _c.RepeatedCompositeFieldContainer[_base.TensorSliceProto]
    def __init__(self, *, name: _b.str | None = ..., shape: _base.TensorShapeProto | None = ..., type: _b.int | None = ..., slice: _t.Iterable[_base.TensorSliceProto] | None = ...) -> None: ...

class SavedTensorSliceMeta(_Message):
    tensor: _c.RepeatedCompositeFieldContainer[_base.SavedSliceMeta]
    versions: _base.VersionDef
    def __init__(self, *, tensor: _t.Iterable[_base.SavedSliceMeta] | None = ..., versions: _base.VersionDef | None = ...) -> None: ...

class SavedSlice(_Message):
    name: _b.str
    slice: _base.TensorSliceProto
    data: _base.TensorProto
    def __init__(self, *, name: _b.str | None = ..., slice: _base.TensorSliceProto | None = ..., data: _base.TensorProto | None = ...) -> None: ...

class SavedTensorSlices(_Message):
    meta: _base.SavedTensorSliceMeta
    data: _base.SavedSlice
    def __init__(self, *, meta: _base.SavedTensorSliceMeta | None = ..., data: _base.SavedSlice | None = ...) -> None: ...

class CheckpointState(_Message):
    model_checkpoint_path: _b.str
    all_model_checkpoint_paths: _c.RepeatedScalarFieldContainer[_b.str]
    all_model_checkpoint_timestamps: _c.RepeatedScalarFieldContainer[_b.float]
    last_preserved_timestamp: _b.float
    def __init__(self, *, model_checkpoint_path: _b.str | None = ..., all_model_checkpoint_paths: _t.Iterable[_b.str] | None = ..., all_model_checkpoint_timestamps: _t.Iterable[_b.float] | None = ..., last_preserved_timestamp: _b.float | None = ...) -> None: ...

class TrackableObjectGraph(_Message):
    class TrackableObject(_Message):
        class ObjectReference(_Message):
            node_id: _b.int
            local_name: _b.str
            def __init__(self, *, node_id: _b.int | None = ..., local_name: _b.str | None = ...) -> None: ...
        class SerializedTensor(_Message):
            name: _b.str
            full_name: _b.str
            checkpoint_key: _b.str
            def __init__(self, *, name: _b.str | None = ..., full_name: _b.str | None = ..., checkpoint_key: _b.str | None = ...) -> None: ...
        class SlotVariableReference(_Message):
            original_variable_node_id: _b.int
            slot_name: _b.str
            slot_variable_node_id: _b.int
            def __init__(self, *, original_variable_node_id: _b.int | None = ..., slot_name: _b.str | None = ..., slot_variable_node_id: _b.int | None = ...) -> None: ...
        children: _c.RepeatedCompositeFieldContainer[_base.TrackableObjectGraph.TrackableObject.ObjectReference]
        attributes: _c.RepeatedCompositeFieldContainer[_base.TrackableObjectGraph.TrackableObject.SerializedTensor]
        slot_variables: _c.RepeatedCompositeFieldContainer[_base.TrackableObjectGraph.TrackableObject.SlotVariableReference]
        registered_saver: _base.RegisteredSaver
        has_checkpoint_values: _wrappers.BoolValue
        def __init__(self, *, children: _t.Iterable[_base.TrackableObjectGraph.TrackableObject.ObjectReference] | None = ..., attributes: _t.Iterable[_base.TrackableObjectGraph.TrackableObject.SerializedTensor] | None = ..., slot_variables: _t.Iterable[_base.TrackableObjectGraph.TrackableObject.SlotVariableReference] | None = ..., registered_saver: _base.RegisteredSaver | None = ..., has_checkpoint_values: _wrappers.BoolValue | None = ...) -> None: ...
    nodes: _c.RepeatedCompositeFieldContainer[_base.TrackableObjectGraph.TrackableObject]
    def __init__(self, *, nodes: _t.Iterable[_base.TrackableObjectGraph.TrackableObject] | None = ...) -> None: ...

class RegisteredSaver(_Message):
    name: _b.str
    object_name: _b.str
    def __init__(self, *, name: _b.str | None = ..., object_name: _b.str | None = ...) -> None: ...

class JobDef(_Message):
    name: _b.str
    tasks: _c.ScalarMap[_b.int, _b.str]
    def __init__(self, *, name: _b.str | None = ..., tasks: _t.Mapping[_b.int, _b.str] | None = ...) -> None: ...

class ClusterDef(_Message):
    job: _c.RepeatedCompositeFieldContainer[_base.JobDef]
    def __init__(self, *, job: _t.Iterable[_base.JobDef] | None = ...) -> None: ...

class GPUOptions(_Message):
    per_process_gpu_memory_fraction: _b.float
    allocator_type: _b.str
    deferred_deletion_bytes: _b.int
    allow_growth: _b.bool
    visible_device_list: _b.str
    polling_active_delay_usecs: _b.int
    polling_inactive_delay_msecs: _b.int
    force_gpu_compatible: _b.bool
    def __init__(self, *, per_process_gpu_memory_fraction: _b.float | None = ..., allocator_type: _b.str | None = ..., deferred_deletion_bytes: _b.int | None = ..., allow_growth: _b.bool | None = ..., visible_device_list: _b.str | None = ..., polling_active_delay_usecs: _b.int | None = ..., polling_inactive_delay_msecs: _b.int | None = ..., force_gpu_compatible: _b.bool | None = ...) -> None: ...

class OptimizerOptions(_Message):
    Level: _t.Any
    L1: _b.int
    L0: _b.int
    GlobalJitLevel: _t.Any
    DEFAULT: _b.int
    OFF: _b.int
    ON_1: _b.int
    ON_2: _b.int
    do_common_subexpression_elimination: _b.bool
    do_constant_folding: _b.bool
    opt_level: _b.int
    do_function_inlining: _b.bool
    global_jit_level: _b.int
    max_folded_constant_in_bytes: _b.int
    cpu_global_jit: _b.bool
    def __init__(self, *, do_common_subexpression_elimination: _b.bool | None = ..., do_constant_folding: _b.bool | None = ..., opt_level: _b.int | None = ..., do_function_inlining: _b.bool | None = ..., global_jit_level: _b.int | None = ..., max_folded_constant_in_bytes: _b.int | None = ..., cpu_global_jit: _b.bool | None = ...) -> None: ...

class RewriterConfig(_Message):
    Toggle: _t.Any
    DEFAULT: _b.int
    ON: _b.int
    OFF: _b.int
    AGGRESSIVE: _b.int
    layout_optimizer: _b.int
    disable_model_pruning: _b.bool
    constant_folding: _b.int
    arithmetic_optimization: _b.int
    dependency_optimization: _b.int
    loop_optimization: _b.int
    function_optimization: _b.int
    shape_optimization: _b.int
    remapping: _b.int
    min_graph_nodes: _b.int
    disable_meta_optimizer: _b.bool
    def __init__(self, *, layout_optimizer: _b.int | None = ..., disable_model_pruning: _b.bool | None = ..., constant_folding: _b.int | None = ..., arithmetic_optimization: _b.int | None = ..., dependency_optimization: _b.int | None = ..., loop_optimization: _b.int | None = ..., function_optimization: _b.int | None = ..., shape_optimization: _b.int | None = ..., remapping: _b.int | None = ..., min_graph_nodes: _b.int | None = ..., disable_meta_optimizer: _b.bool | None = ...) -> None: ...

class GraphOptions(_Message):
    enable_recv_scheduling: _b.bool
    optimizer_options: _base.OptimizerOptions
    build_cost_model: _b.int
    infer_shapes: _b.bool
    place_pruned_graph: _b.bool
    rewrite_options: _base.RewriterConfig
    def __init__(self, *, enable_recv_scheduling: _b.bool | None = ..., optimizer_options: _base.OptimizerOptions | None = ..., build_cost_model: _b.int | None = ..., infer_shapes: _b.bool | None = ..., place_pruned_graph: _b.bool | None = ..., rewrite_options: _base.RewriterConfig | None = ...) -> None: ...

class ConfigProto(_Message):
    device_count: _c.ScalarMap[_b.str, _b.int]
    intra_op_parallelism_threads: _b.int
    inter_op_parallelism_threads: _b.int
    use_per_session_threads: _b.bool
    placement_period: _b.int
    device_filters: _c.RepeatedScalarFieldContainer[_b.str]
    gpu_options: _base.GPUOptions
    graph_options: _base.GraphOptions
    allow_soft_placement: _b.bool
    log_device_placement: _b.bool
    operation_timeout_in_ms: _b.int
    cluster_def: _base.ClusterDef
    isolate_session_state: _b.bool
    share_cluster_devices_in_session: _b.bool
    def __init__(self, *, device_count: _t.Mapping[_b.str, _b.int] | None = ..., intra_op_parallelism_threads: _b.int | None = ..., inter_op_parallelism_threads: _b.int | None = ..., use_per_session_threads: _b.bool | None = ..., placement_period: _b.int | None = ..., device_filters: _t.Iterable[_b.str] | None = ..., gpu_options: _base.GPUOptions | None = ..., graph_options: _base.GraphOptions | None = ..., allow_soft_placement: _b.bool | None = ..., log_device_placement: _b.bool | None = ..., operation_timeout_in_ms: _b.int | None = ..., cluster_def: _base.ClusterDef | None = ..., isolate_session_state: _b.bool | None = ..., share_cluster_devices_in_session: _b.bool | None = ...) -> None: ...

class BytesList(_Message):
    value: _c.RepeatedScalarFieldContainer[_b.bytes]
    def __init__(self, *, value: _t.Iterable[_b.bytes] | None = ...) -> None: ...

class FloatList(_Message):
    value: _c.RepeatedScalarFieldContainer[_b.float]
    def __init__(self, *, value: _t.Iterable[_b.float] | None = ...) -> None: ...

class Int64List(_Message):
    value: _c.RepeatedScalarFieldContainer[_b.int]
    def __init__(self, *, value: _t.Iterable[_b.int] | None = ...) -> None: ...

class Feature(_Message):
    bytes_list: _base.BytesList
    float_list: _base.FloatList
    int64_list: _base.Int64List
    def __init__(self, *, bytes_list: _base.BytesList | None = ..., float_list: _base.FloatList | None = ..., int64_list: _base.Int64List | None = ...) -> None: ...

class Features(_Message):
    feature: _c.MessageMap[_b.str, _base.Feature]
    def __init__(self, *, feature: _t.Mapping[_b.str, _base.Feature] | None = ...) -> None: ...

class FeatureList(_Message):
    feature: _c.RepeatedCompositeFieldContainer[_base.Feature]
    def __init__(self, *, feature: _t.Iterable[_base.Feature] | None = ...) -> None: ...

class FeatureLists(_Message):
    feature_list: _c.MessageMap[_b.str, _base.FeatureList]
    def __init__(self, *, feature_list: _t.Mapping[_b.str, _base.FeatureList] | None = ...) -> None: ...

class Example(_Message):
    features: _base.Features
    def __init__(self, *, features: _base.Features | None = ...) -> None: ...

class SequenceExample(_Message):
    context: _base.Features
    feature_lists: _base.FeatureLists
    def __init__(self, *, context: _base.Features | None = ..., feature_lists: _base.FeatureLists | None = ...) -> None: ...

class StructuredValue(_Message):
    none_value: _base.NoneValue
    float64_value: _b.float
    int64_value: _b.int
    string_value: _b.str
    bool_value: _b.bool
    tensor_shape_value: _base.TensorShapeProto
    tensor_dtype_value: _b.int
    tensor_spec_value: _base.TensorSpecProto
    type_spec_value: _base.TypeSpecProto
    bounded_tensor_spec_value: _base.BoundedTensorSpecProto
    list_value: _base.ListValue
    tuple_value: _base.TupleValue
    dict_value: _base.DictValue
    named_tuple_value: _base.NamedTupleValue
    tensor_value: _base.TensorProto
    numpy_value: _base.TensorProto
    def __init__(self, *, none_value: _base.NoneValue | None = ..., float64_value: _b.float | None = ..., int64_value: _b.int | None = ..., string_value: _b.str | None = ..., bool_value: _b.bool | None = ..., tensor_shape_value: _base.TensorShapeProto | None = ..., tensor_dtype_value: _b.int | None = ..., tensor_spec_value: _base.TensorSpecProto | None = ..., type_spec_value: _base.TypeSpecProto | None = ..., bounded_tensor_spec_value: _base.BoundedTensorSpecProto | None = ..., list_value: _base.ListValue | None = ..., tuple_value: _base.TupleValue | None = ..., dict_value: _base.DictValue | None = ..., named_tuple_value: _base.NamedTupleValue | None = ..., tensor_value: _base.TensorProto | None = ..., numpy_value: _base.TensorProto | None = ...) -> None: ...

class NoneValue(_Message):
    def __init__(self) -> None: ...

class ListValue(_Message):
    values: _c.RepeatedCompositeFieldContainer[_base.StructuredValue]
    def __init__(self, *, values: _t.Iterable[_base.StructuredValue] | None = ...) -> None: ...

class TupleValue(_Message):
    values: _c.RepeatedCompositeFieldContainer[_base.StructuredValue]
    def __init__(self, *, values: _t.Iterable[_base.StructuredValue] | None = ...) -> None: ...

class DictValue(_Message):
    fields: _c.MessageMap[_b.str, _base.StructuredValue]
    def __init__(self, *, fields: _t.Mapping[_b.str, _base.StructuredValue] | None = ...) -> None: ...

class PairValue(_Message):
    key: _b.str
    value: _base.StructuredValue
    def __init__(self, *, key: _b.str | None = ..., value: _base.StructuredValue | None = ...) -> None: ...

class NamedTupleValue(_Message):
    name: _b.str
    values: _c.RepeatedCompositeFieldContainer[_base.PairValue]
    def __init__(self, *, name: _b.str | None = ..., values: _t.Iterable[_base.PairValue] | None = ...) -> None: ...

class TensorSpecProto(_Message):
    name: _b.str
    shape: _base.TensorShapeProto
    dtype: _b.int
    def __init__(self, *, name: _b.str | None = ..., shape: _base.TensorShapeProto | None = ..., dtype: _b.int | None = ...) -> None: ...

class BoundedTensorSpecProto(_Message):
    name: _b.str
    shape: _base.TensorShapeProto
    dtype: _b.int
    minimum: _base.TensorProto
    maximum: _base.TensorProto
    def __init__(self, *, name: _b.str | None = ..., shape: _base.TensorShapeProto | None = ..., dtype: _b.int | None = ..., minimum: _base.TensorProto | None = ..., maximum: _base.TensorProto | None = ...) -> None: ...

class TypeSpecProto(_Message):
    TypeSpecClass: _t.Any
    UNKNOWN: _b.int
    SPARSE_TENSOR_SPEC: _b.int
    INDEXED_SLICES_SPEC: _b.int
    RAGGED_TENSOR_SPEC: _b.int
    TENSOR_ARRAY_SPEC: _b.int
    DATA_DATASET_SPEC: _b.int
    DATA_ITERATOR_SPEC: _b.int
    OPTIONAL_SPEC: _b.int
    PER_REPLICA_SPEC: _b.int
    VARIABLE_SPEC: _b.int
    ROW_PARTITION_SPEC: _b.int
    REGISTERED_TYPE_SPEC: _b.int
    EXTENSION_TYPE_SPEC: _b.int
    type_spec_class: _b.int
    type_state: _base.StructuredValue
    type_spec_class_name: _b.str
    num_flat_components: _b.int
    def __init__(self, *, type_spec_class: _b.int | None = ..., type_state: _base.StructuredValue | None = ..., type_spec_class_name: _b.str | None = ..., num_flat_components: _b.int | None = ...) -> None: ...

VariableSynchronization: _t.Any
VARIABLE_SYNCHRONIZATION_AUTO: _b.int
VARIABLE_SYNCHRONIZATION_NONE: _b.int
VARIABLE_SYNCHRONIZATION_ON_WRITE: _b.int
VARIABLE_SYNCHRONIZATION_ON_READ: _b.int

VariableAggregation: _t.Any
VARIABLE_AGGREGATION_NONE: _b.int
VARIABLE_AGGREGATION_SUM: _b.int
VARIABLE_AGGREGATION_MEAN: _b.int
VARIABLE_AGGREGATION_ONLY_FIRST_REPLICA: _b.int

class VariableDef(_Message):
    variable_name: _b.str
    initial_value_name: _b.str
    initializer_name: _b.str
    snapshot_name: _b.str
    save_slice_info_def: _base.SaveSliceInfoDef
    is_resource: _b.bool
    trainable: _b.bool
    synchronization: _b.int
    aggregation: _b.int
    def __init__(self, *, variable_name: _b.str | None = ..., initial_value_name: _b.str | None = ..., initializer_name: _b.str | None = ..., snapshot_name: _b.str | None = ..., save_slice_info_def: _base.SaveSliceInfoDef | None = ..., is_resource: _b.bool | None = ..., trainable: _b.bool | None = ..., synchronization: _b.int | None = ..., aggregation: _b.int | None = ...) -> None: ...

class SaveSliceInfoDef(_Message):
    full_name: _b.str
    full_shape: _c.RepeatedScalarFieldContainer[_b.int]
    var_offset: _c.RepeatedScalarFieldContainer[_b.int]
    var_shape: _c.RepeatedScalarFieldContainer[_b.int]
    def __init__(self, *, full_name: _b.str | None = ..., full_shape: _t.Iterable[_b.int] | None = ..., var_offset: _t.Iterable[_b.int] | None = ..., var_shape: _t.Iterable[_b.int] | None = ...) -> None: ...

class SavedObjectGraph(_Message):
    nodes: _c.RepeatedCompositeFieldContainer[_base.SavedObject]
    concrete_functions: _c.MessageMap[_b.str, _base.SavedConcreteFunction]
    def __init__(self, *, nodes: _t.Iterable[_base.SavedObject] | None = ..., concrete_functions: _t.Mapping[_b.str, _base.SavedConcreteFunction] | None = ...) -> None: ...

class SavedObject(_Message):
    children: _c.RepeatedCompositeFieldContainer[_base.TrackableObjectGraph.TrackableObject.ObjectReference]
    dependencies: _c.RepeatedCompositeFieldContainer[_base.TrackableObjectGraph.TrackableObject.ObjectReference]
    slot_variables: _c.RepeatedCompositeFieldContainer[_base.TrackableObjectGraph.TrackableObject.SlotVariableReference]
    user_object: _base.SavedUserObject
    asset: _base.SavedAsset
    function: _base.SavedFunction
    variable: _base.SavedVariable
    bare_concrete_function: _base.SavedBareConcreteFunction
    constant: _base.SavedConstant
    resource: _base.SavedResource
    captured_tensor: _base.CapturedTensor
    saveable_objects: _c.MessageMap[_b.str, _base.SaveableObject]
    registered_name: _b.str
    serialized_user_proto: _any.Any
    registered_saver: _b.str
    def __init__(self, *, children: _t.Iterable[_base.TrackableObjectGraph.TrackableObject.ObjectReference] | None = ..., dependencies: _t.Iterable[_base.TrackableObjectGraph.TrackableObject.ObjectReference] | None = ..., slot_variables: _t.Iterable[_base.TrackableObjectGraph.TrackableObject.SlotVariableReference] | None = ..., user_object: _base.SavedUserObject | None = ..., asset: _base.SavedAsset | None = ..., function: _base.SavedFunction | None = ..., variable: _base.SavedVariable | None = ..., bare_concrete_function: _base.SavedBareConcreteFunction | None = ..., constant: _base.SavedConstant | None = ..., resource: _base.SavedResource | None = ..., captured_tensor: _base.CapturedTensor | None = ..., saveable_objects: _t.Mapping[_b.str, _base.SaveableObject] | None = ..., registered_name: _b.str | None = ..., serialized_user_proto: _any.Any | None = ..., registered_saver: _b.str | None = ...) -> None: ...

class SavedUserObject(_Message):
    identifier: _b.str
    version: _base.VersionDef
    metadata: _b.str
    def __init__(self, *, identifier: _b.str | None = ..., version: _base.VersionDef | None = ..., metadata: _b.str | None = ...) -> None: ...

class SavedAsset(_Message):
    asset_file_def_index: _b.int
    def __init__(self, *, asset_file_def_index: _b.int | None = ...) -> None: ...

class SavedFunction(_Message):
    concrete_functions: _c.RepeatedScalarFieldContainer[_b.str]
    function_spec: _base.FunctionSpec
    def __init__(self, *, concrete_functions: _t.Iterable[_b.str] | None = ..., function_spec: _base.FunctionSpec | None = ...) -> None: ...

class CapturedTensor(_Message):
    name: _b.str
    concrete_function: _b.str
    def __init__(self, *, name: _b.str | None = ..., concrete_function: _b.str | None = ...) -> None: ...

class SavedConcreteFunction(_Message):
    bound_inputs: _c.RepeatedScalarFieldContainer[_b.int]
    canonicalized_input_signature: _base.StructuredValue
    output_signature: _base.StructuredValue
    def __init__(self, *, bound_inputs: _t.Iterable[_b.int] | None = ..., canonicalized_input_signature: _base.StructuredValue | None = ..., output_signature: _base.StructuredValue | None = ...) -> None: ...

class SavedBareConcreteFunction(_Message):
    concrete_function_name: _b.str
    argument_keywords: _c.RepeatedScalarFieldContainer[_b.str]
    allowed_positional_arguments: _b.int
    function_spec: _base.FunctionSpec
    def __init__(self, *, concrete_function_name: _b.str | None = ..., argument_keywords: _t.Iterable[_b.str] | None = ..., allowed_positional_arguments: _b.int | None = ..., function_spec: _base.FunctionSpec | None = ...) -> None: ...

class SavedConstant(_Message):
    operation: _b.str
    def __init__(self, *, operation: _b.str | None = ...) -> None: ...

class SavedVariable(_Message):
    dtype: _b.int
    shape: _base.TensorShapeProto
    trainable: _b.bool
    synchronization: _b.int
    aggregation: _b.int
    name: _b.str
    device: _b.str
    experimental_distributed_variable_components: _c.RepeatedCompositeFieldContainer[_base.SavedVariable]
    def __init__(self, *, dtype: _b.int | None = ..., shape: _base.TensorShapeProto | None = ..., trainable: _b.bool | None = ..., synchronization: _b.int | None = ..., aggregation: _b.int | None = ..., name: _b.str | None = ..., device: _b.str | None = ..., experimental_distributed_variable_components: _t.Iterable[_base.SavedVariable] | None = ...) -> None: ...

class FunctionSpec(_Message):
    JitCompile: _t.Any
    DEFAULT: _b.int
    ON: _b.int
    OFF: _b.int
    fullargspec: _base.StructuredValue
    is_method: _b.bool
    input_signature: _base.StructuredValue
    jit_compile: _b.int
    def __init__(self, *, fullargspec: _base.StructuredValue | None = ..., is_method: _b.bool | None = ..., input_signature: _base.StructuredValue | None = ..., jit_compile: _b.int | None = ...) -> None: ...

class SavedResource(_Message):
    device: _b.str
    def __init__(self, *, device: _b.str | None = ...) -> None: ...

class SaveableObject(_Message):
    save_function: _b.int
    restore_function: _b.int
    def __init__(self, *, save_function: _b.int | None = ..., restore_function: _b.int | None = ...) -> None: ...

class SavedModel(_Message):
    saved_model_schema_version: _b.int
    meta_graphs: _c.RepeatedCompositeFieldContainer[_base.MetaGraphDef]
    def __init__(self, *, saved_model_schema_version: _b.int | None = ..., meta_graphs: _t.Iterable[_base.MetaGraphDef] | None = ...) -> None: ...

class MetaGraphDef(_Message):
    class MetaInfoDef(_Message):
        meta_graph_version: _b.str
        stripped_op_list: _base.OpList
        any_info: _any.Any
        tags: _c.RepeatedScalarFieldContainer[_b.str]
        tensorflow_version: _b.str
        tensorflow_git_version: _b.str
        stripped_default_attrs: _b.bool
        function_aliases: _c.ScalarMap[_b.str, _b.str]
        def __init__(self, *, meta_graph_version: _b.str | None = ..., stripped_op_list: _base.OpList | None = ..., any_info: _any.Any | None = ..., tags: _t.Iterable[_b.str] | None = ..., tensorflow_version: _b.str | None = ..., tensorflow_git_version: _b.str | None = ..., stripped_default_attrs: _b.bool | None = ..., function_aliases: _t.Mapping[_b.str, _b.str] | None = ...) -> None: ...
    meta_info_def: _base.MetaGraphDef.MetaInfoDef
    graph_def: _base.GraphDef
    saver_def: _base.SaverDef
    collection_def: _c.MessageMap[_b.str, _base.CollectionDef]
    signature_def: _c.MessageMap[_b.str, _base.SignatureDef]
    asset_file_def: _c.RepeatedCompositeFieldContainer[_base.AssetFileDef]
    object_graph_def: _base.SavedObjectGraph
    def __init__(self, *, meta_info_def: _base.MetaGraphDef.MetaInfoDef | None = ..., graph_def: _base.GraphDef | None = ..., saver_def: _base.SaverDef | None = ..., collection_def: _t.Mapping[_b.str, _base.CollectionDef] | None = ..., signature_def: _t.Mapping[_b.str, _base.SignatureDef] | None = ..., asset_file_def: _t.Iterable[_base.AssetFileDef] | None = ..., object_graph_def: _base.SavedObjectGraph | None = ...) -> None: ...

class CollectionDef(_Message):
    class NodeList(_Message):
        value: _c.RepeatedScalarFieldContainer[_b.str]
        def __init__(self, *, value: _t.Iterable[_b.str] | None = ...) -> None: ...
    class BytesList(_Message):
        value: _c.RepeatedScalarFieldContainer[_b.bytes]
        def __init__(self, *, value: _t.Iterable[_b.bytes] | None = ...) -> None: ...
    class Int64List(_Message):
        value: _c.RepeatedScalarFieldContainer[_b.int]
        def __init__(self, *, value: _t.Iterable[_b.int] | None = ...) -> None: ...
    class FloatList(_Message):
        value: _c.RepeatedScalarFieldContainer[_b.float]
        def __init__(self, *, value: _t.Iterable[_b.float] | None = ...) -> None: ...
    class AnyList(_Message):
        value: _c.RepeatedCompositeFieldContainer[_any.Any]
        def __init__(self, *, value: _t.Iterable[_any.Any] | None = ...) -> None: ...
    node_list: _base.CollectionDef.NodeList
    bytes_list: _base.CollectionDef.BytesList
    int64_list: _base.CollectionDef.Int64List
    float_list: _base.CollectionDef.FloatList
    any_list: _base.CollectionDef.AnyList
    def __init__(self, *, node_list: _base.CollectionDef.NodeList | None = ..., bytes_list: _base.CollectionDef.BytesList | None = ..., int64_list: _base.CollectionDef.Int64List | None = ..., float_list: _base.CollectionDef.FloatList | None = ..., any_list: _base.CollectionDef.AnyList | None = ...) -> None: ...

class TensorInfo(_Message):
    class CooSparse(_Message):
        values_tensor_name: _b.str
        indices_tensor_name: _b.str
        dense_shape_tensor_name: _b.str
        def __init__(self, *, values_tensor_name: _b.str | None = ..., indices_tensor_name: _b.str | None = ..., dense_shape_tensor_name: _b.str | None = ...) -> None: ...
    class CompositeTensor(_Message):
        type_spec: _base.TypeSpecProto
        components: _c.RepeatedCompositeFieldContainer[_base.TensorInfo]
        def __init__(self, *, type_spec: _base.TypeSpecProto | None = ..., components: _t.Iterable[_base.TensorInfo] | None = ...) -> None: ...
    name: _b.str
    coo_sparse: _base.TensorInfo.CooSparse
    composite_tensor: _base.TensorInfo.CompositeTensor
    dtype: _b.int
    tensor_shape: _base.TensorShapeProto
    def __init__(self, *, name: _b.str | None = ..., coo_sparse: _base.TensorInfo.CooSparse | None = ..., composite_tensor: _base.TensorInfo.CompositeTensor | None = ..., dtype: _b.int | None = ..., tensor_shape: _base.TensorShapeProto | None = ...) -> None: ...

class SignatureDef(_Message):
    inputs: _c.MessageMap[_b.str, _base.TensorInfo]
    outputs: _c.MessageMap[_b.str, _base.TensorInfo]
    method_name: _b.str
    defaults: _c.MessageMap[_b.str, _base.TensorProto]
    def __init__(self, *, inputs: _t.Mapping[_b.str, _base.TensorInfo] | None = ..., outputs: _t.Mapping[_b.str, _base.TensorInfo] | None = ..., method_name: _b.str | None = ..., defaults: _t.Mapping[_b.str, _base.TensorProto] | None = ...) -> None: ...

class AssetFileDef(_Message):
    tensor_info: _base.TensorInfo
    filename: _b.str
    def __init__(self, *, tensor_info: _base.TensorInfo | None = ..., filename: _b.str | None = ...) -> None: ...

class SaverDef(_Message):
    CheckpointFormatVersion: _t.Any
    LEGACY: _b.int
    V1: _b.int
    V2: _b.int
    filename_tensor_name: _b.str
    save_tensor_name: _b.str
    restore_op_name: _b.str
    max_to_keep: _b.int
    sharded: _b.bool
    keep_checkpoint_every_n_hours: _b.float
    version: _b.int
    def __init__(self, *, filename_tensor_name: _b.str | None = ..., save_tensor_name: _b.str | None = ..., restore_op_name: _b.str | None = ..., max_to_keep: _b.int | None = ..., sharded: _b.bool | None = ..., keep_checkpoint_every_n_hours: _b.float | None = ..., version: _b.int | None = ...) -> None: ...

class FingerprintDef(_Message):
    checkpoint_hash: _b.int
    def __init__(self, *, checkpoint_hash: _b.int | None = ...) -> None: ...
