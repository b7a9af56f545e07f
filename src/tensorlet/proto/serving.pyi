# Written by scripts/build_protos.py. Do not edit.
# ruff: noqa
# fmt: off
import builtins as _b
import typing as _t

from google.protobuf import any_pb2 as _any, wrappers_pb2 as _wrappers
from google.protobuf.internal import containers as _c
from google.protobuf.message import Message as _Message

from tensorlet.proto import base as _base, serving as _serving

ModelType: _t.Any
MODEL_TYPE_UNSPECIFIED: _b.int
TENSORFLOW: _b.int
OTHER: _b.int

class ServableVersionPolicy(_Message):
    class Latest(_Message):
        num_versions: _b.int
        def __init__(self, *, num_versions: _b.int | None = ...) -> None: ...
    class All(_Message):
        def __init__(self) -> None: ...
    class Specific(_Message):
        versions: _c.RepeatedScalarFieldContainer[_b.int]
        def __init__(self, *, versions: _t.Iterable[_b.int] | None = ...) -> None: ...
    latest: _serving.ServableVersionPolicy.Latest
    all: _serving.ServableVersionPolicy.All
    specific: _serving.ServableVersionPolicy.Specific
    def __init__(self, *, latest: _serving.ServableVersionPolicy.Latest | None = ..., all: _serving.ServableVersionPolicy.All | None = ..., specific: _serving.ServableVersionPolicy.Specific | None = ...) -> None: ...

class LogCollectorConfig(_Message):
    type: _b.str
    filename_prefix: _b.str
    def __init__(self, *, type: _b.str | None = ..., filename_prefix: _b.str | None = ...) -> None: ...

class SamplingConfig(_Message):
    sampling_rate: _b.float
    attributes: _b.int
    def __init__(self, *, sampling_rate: _b.float | None = ..., attributes: _b.int | None = ...) -> None: ...

class LoggingConfig(_Message):
    log_collector_config: _serving.LogCollectorConfig
    sampling_config: _serving.SamplingConfig
    def __init__(self, *, log_collector_config: _serving.LogCollectorConfig | None = ..., sampling_config: _serving.SamplingConfig | None = ...) -> None: ...

class ModelConfig(_Message):
    name: _b.str
    base_path: _b.str
    model_type: _b.int
    model_platform: _b.str
    logging_config: _serving.LoggingConfig
    model_version_policy: _serving.ServableVersionPolicy
    version_labels: _c.ScalarMap[_b.str, _b.int]
    def __init__(self, *, name: _b.str | None = ..., base_path: _b.str | None = ..., model_type: _b.int | None = ..., model_platform: _b.str | None = ..., logging_config: _serving.LoggingConfig | None = ..., model_version_policy: _serving.ServableVersionPolicy | None = ..., version_labels: _t.Mapping[_b.str, _b.int] | None = ...) -> None: ...

class ModelConfigList(_Message):
    config: _c.RepeatedCompositeFieldContainer[_serving.ModelConfig]
    def __init__(self, *, config: _t.Iterable[_serving.ModelConfig] | None = ...) -> None: ...

class ModelServerConfig(_Message):
    model_config_list: _serving.ModelConfigList
    def __init__(self, *, model_config_list: _serving.ModelConfigList | None = ...) -> None: ...

class BatchingParameters(_Message):
    max_batch_size: _wrappers.Int64Value
    batch_timeout_micros: _wrappers.Int64Value
    max_enqueued_batches: _wrappers.Int64Value
    num_batch_threads: _wrappers.Int64Value
    thread_pool_name: _wrappers.StringValue
    allowed_batch_sizes: _c.RepeatedScalarFieldContainer[_b.int]
    pad_variable_length_inputs: _b.bool
    enable_large_batch_splitting: _wrappers.BoolValue
    max_execution_batch_size: _wrappers.Int64Value
    def __init__(self, *, max_batch_size: _wrappers.Int64Value | None = ..., batch_timeout_micros: _wrappers.Int64Value | None = ..., max_enqueued_batches: _wrappers.Int64Value | None = ..., num_batch_threads: _wrappers.Int64Value | None = ..., thread_pool_name: _wrappers.StringValue | None = ..., allowed_batch_sizes: _t.Iterable[_b.int] | None = ..., pad_variable_length_inputs: _b.bool | None = ..., enable_large_batch_splitting: _wrappers.BoolValue | None = ..., max_execution_batch_size: _wrappers.Int64Value | None = ...) -> None: ...

class PrometheusConfig(_Message):
    enable: _b.bool
    path: _b.str
    def __init__(self, *, enable: _b.bool | None = ..., path: _b.str | None = ...) -> None: ...

class MonitoringConfig(_Message):
    prometheus_config: _serving.PrometheusConfig
    def __init__(self, *, prometheus_config: _serving.PrometheusConfig | None = ...) -> None: ...

class SSLConfig(_Message):
    server_key: _b.str
    server_cert: _b.str
    custom_ca: _b.str
    client_verify: _b.bool
    def __init__(self, *, server_key: _b.str | None = ..., server_cert: _b.str | None = ..., custom_ca: _b.str | None = ..., client_verify: _b.bool | None = ...) -> None: ...

class ModelSpec(_Message):
    name: _b.str
    version: _wrappers.Int64Value
    version_label: _b.str
    signature_name: _b.str
    def __init__(self, *, name: _b.str | None = ..., version: _wrappers.Int64Value | None = ..., version_label: _b.str | None = ..., signature_name: _b.str | None = ...) -> None: ...

class StatusProto(_Message):
    error_code: _b.int
    error_message: _b.str
    def __init__(self, *, error_code: _b.int | None = ..., error_message: _b.str | None = ...) -> None: ...

class ModelVersionStatus(_Message):
    State: _t.Any
    UNKNOWN: _b.int
    START: _b.int
    LOADING: _b.int
    AVAILABLE: _b.int
    UNLOADING: _b.int
    END: _b.int
    version: _b.int
    state: _b.int
    status: _serving.StatusProto
    def __init__(self, *, version: _b.int | None = ..., state: _b.int | None = ..., status: _serving.StatusProto | None = ...) -> None: ...

class GetModelStatusRequest(_Message):
    model_spec: _serving.ModelSpec
    def __init__(self, *, model_spec: _serving.ModelSpec | None = ...) -> None: ...

class GetModelStatusResponse(_Message):
    model_version_status: _c.RepeatedCompositeFieldContainer[_serving.ModelVersionStatus]
    def __init__(self, *, model_version_status: _t.Iterable[_serving.ModelVersionStatus] | None = ...) -> None: ...

class SignatureDefMap(_Message):
    signature_def: _c.MessageMap[_b.str, _base.SignatureDef]
    def __init__(self, *, signature_def: _t.Mapping[_b.str, _base.SignatureDef] | None = ...) -> None: ...

class GetModelMetadataRequest(_Message):
    model_spec: _serving.ModelSpec
    metadata_field: _c.RepeatedScalarFieldContainer[_b.str]
    def __init__(self, *, model_spec: _serving.ModelSpec | None = ..., metadata_field: _t.Iterable[_b.str] | None = ...) -> None: ...

class GetModelMetadataResponse(_Message):
    model_spec: _serving.ModelSpec
    metadata: _c.MessageMap[_b.str, _any.Any]
    def __init__(self, *, model_spec: _serving.ModelSpec | None = ..., metadata: _t.Mapping[_b.str, _any.Any] | None = ...) -> None: ...

class ReloadConfigRequest(_Message):
    config: _serving.ModelServerConfig
    def __init__(self, *, config: _serving.ModelServerConfig | None = ...) -> None: ...

class ReloadConfigResponse(_Message):
    status: _serving.StatusProto
    def __init__(self, *, status: _serving.StatusProto | None = ...) -> None: ...

class PredictRequest(_Message):
    model_spec: _serving.ModelSpec
    inputs: _c.MessageMap[_b.str, _base.TensorProto]
    output_filter: _c.RepeatedScalarFieldContainer[_b.str]
    def __init__(self, *, model_spec: _serving.ModelSpec | None = ..., inputs: _t.Mapping[_b.str, _base.TensorProto] | None = ..., output_filter: _t.Iterable[_b.str] | None = ...) -> None: ...

class PredictResponse(_Message):
    outputs: _c.MessageMap[_b.str, _base.TensorProto]
    model_spec: _serving.ModelSpec
    def __init__(self, *, outputs: _t.Mapping[_b.str, _base.TensorProto] | None = ..., model_spec: _serving.ModelSpec | None = ...) -> None: ...

class ExampleList(_Message):
    examples: _c.RepeatedScalarFieldContainer[_b.bytes]
    def __init__(self, *, examples: _t.Iterable[_b.bytes] | None = ...) -> None: ...

class ExampleListWithContext(_Message):
    examples: _c.RepeatedScalarFieldContainer[_b.bytes]
    context: _b.bytes
    def __init__(self, *, examples: _t.Iterable[_b.bytes] | None = ..., context: _b.bytes | None = ...) -> None: ...

class Input(_Message):
    example_list: _serving.ExampleList
    example_list_with_context: _serving.ExampleListWithContext
    def __init__(self, *, example_list: _serving.ExampleList | None = ..., example_list_with_context: _serving.ExampleListWithContext | None = ...) -> None: ...

class Class(_Message):
    label: _b.bytes
    score: _b.float
    def __init__(self, *, label: _b.bytes | None = ..., score: _b.float | None = ...) -> None: ...

class Classifications(_Message):
    classes: _c.RepeatedCompositeFieldContainer[_serving.Class]
    def __init__(self, *, classes: _t.Iterable[_serving.Class] | None = ...) -> None: ...

class ClassificationResult(_Message):
    classifications: _c.RepeatedCompositeFieldContainer[_serving.Classifications]
    def __init__(self, *, classifications: _t.Iterable[_serving.Classifications] | None = ...) -> None: ...

class ClassificationRequest(_Message):
    model_spec: _serving.ModelSpec
    input: _serving.Input
    def __init__(self, *, model_spec: _serving.ModelSpec | None = ..., input: _serving.Input | None = ...) -> None: ...

class ClassificationResponse(_Message):
    result: _serving.ClassificationResult
    model_spec: _serving.ModelSpec
    def __init__(self, *, result: _serving.ClassificationResult | None = ..., model_spec: _serving.ModelSpec | None = ...) -> None: ...

class Regression(_Message):
    value: _b.float
    def __init__(self, *, value: _b.float | None = ...) -> None: ...

class RegressionResult(_Message):
    regressions: _c.RepeatedCompositeFieldContainer[_serving.Regression]
    def __init__(self, *, regressions: _t.Iterable[_serving.Regression] | None = ...) -> None: ...

class RegressionRequest(_Message):
    model_spec: _serving.ModelSpec
    input: _serving.Input
    def __init__(self, *, model_spec: _serving.ModelSpec | None = ..., input: _serving.Input | None = ...) -> None: ...

class RegressionResponse(_Message):
    result: _serving.RegressionResult
    model_spec: _serving.ModelSpec
    def __init__(self, *, result: _serving.RegressionResult | None = ..., model_spec: _serving.ModelSpec | None = ...) -> None: ...

class InferenceTask(_Message):
    model_spec: _serving.ModelSpec
    method_name: _b.str
    def __init__(self, *, model_spec: _serving.ModelSpec | None = ..., method_name: _b.str | None = ...) -> None: ...

class InferenceResult(_Message):
    model_spec: _serving.ModelSpec
    classification_result: _serving.ClassificationResult
    regression_result: _serving.RegressionResult
    def __init__(self, *, model_spec: _serving.ModelSpec | None = ..., classification_result: _serving.ClassificationResult | None = ..., regression_result: _serving.RegressionResult | None = ...) -> None: ...

class MultiInferenceRequest(_Message):
    tasks: _c.RepeatedCompositeFieldContainer[_serving.InferenceTask]
    input: _serving.Input
    def __init__(self, *, tasks: _t.Iterable[_serving.InferenceTask] | None = ..., input: _serving.Input | None = ...) -> None: ...

class MultiInferenceResponse(_Message):
    results: _c.RepeatedCompositeFieldContainer[_serving.InferenceResult]
    def __init__(self, *, results: _t.Iterable[_serving.InferenceResult] | None = ...) -> None: ...

class ClassifyLog(_Message):
    request: _serving.ClassificationRequest
    def __init__(self, *, request: _serving.ClassificationRequest | None = ...) -> None: ...

class RegressLog(_Message):
    request: _serving.RegressionRequest
    def __init__(self, *, request: _serving.RegressionRequest | None = ...) -> None: ...

class MultiInferenceLog(_Message):
    request: _serving.MultiInferenceRequest
    def __init__(self, *, request: _serving.MultiInferenceRequest | None = ...) -> None: ...

class PredictLog(_Message):
    request: _serving.PredictRequest
    def __init__(self, *, request: _serving.PredictRequest | None = ...) -> None: ...

class PredictionLog(_Message):
    classify_log: _serving.ClassifyLog
    regress_log: _serving.RegressLog
    multi_inference_log: _serving.MultiInferenceLog
    predict_log: _serving.PredictLog
    def __init__(self, *, classify_log: _serving.ClassifyLog | None = ..., regress_log: _serving.RegressLog | None = ..., multi_inference_log: _serving.MultiInferenceLog | None = ..., predict_log: _serving.PredictLog | None = ...) -> None: ...
