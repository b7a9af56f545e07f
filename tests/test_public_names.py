"""A public name stays for ever. One that TensorFlow lacks has to be listed here, and none that is listed may go."""

import pytest
import tensorflow as tf

import tensorlet as tl
from scripts.build_reference import is_public, is_tensorflows, public_modules
from tensorlet.graphs.operation import GraphTensor

NAMES = {
    tl: """
        CancellationManager Context Credentials CustomDevice DType EagerOp Executor GradientTape Graph GraphFunction
        IndexedSlices Operation ParallelDevice RaggedTensor RaggedTensorSpec Server Session SparseTensor
        SparseTensorSpec Tensor TensorArray TensorSpec
        UnconnectedGradients Variable abs add add_n argmax argmin as_dtype bfloat16 bool broadcast_to cast
        check_gradient clip_by_value complex128 complex64 concat cond constant control_dependencies convert_to_tensor
        cos cumsum current_context custom_gradient device divide einsum equal errors exp expand_dims eye fill float16
        float32 float64 floor from_dlpack function gather gather_nd gfile global_variables_initializer gradients
        greater greater_equal identity import_graph_def int16 int32 int64 int8 less less_equal load load_session
        logical_and logical_not logical_or math matmul maximum minimum multiply name_scope negative nn not_equal
        one_hot ones ones_like optimizers pad placeholder pow qint16 qint32 qint8 quint16 quint8 random range rank
        raw_ops read_checkpoint reduce_all reduce_any reduce_logsumexp reduce_max reduce_mean reduce_min reduce_prod
        reduce_sum reshape resource reverse round save shape sigmoid sign sin size split sqrt square squeeze stack
        stop_gradient string subtract tanh tile transpose uint16 uint32 uint64 uint8 unstack variant where while_loop
        write_checkpoint zeros zeros_like
    """,
    tl.data: """
        AUTOTUNE Dataset DatasetSpec FixedLengthRecordDataset INFINITE_CARDINALITY Iterator IteratorSpec NumpyIterator
        Options TFRecordDataset TextLineDataset ThreadingOptions UNKNOWN_CARDINALITY experimental
    """,
    tl.errors: """
        AbortedError AlreadyExistsError CancelledError Code DataLossError DeadlineExceededError FailedPreconditionError
        InternalError InvalidArgumentError NotFoundError OpError OutOfRangeError PermissionDeniedError
        ResourceExhaustedError UnauthenticatedError UnavailableError UnimplementedError UnknownError
    """,
    tl.gfile: """
        GFile copy exists get_registered_schemes glob isdir join listdir makedirs mkdir remove rename rmtree stat walk
    """,
    tl.math: """
        abs add add_n argmax argmin ceil clip_by_value cos cumsum divide divide_no_nan einsum equal erf exp expm1
        floor floordiv floormod greater greater_equal is_finite is_inf is_nan less less_equal log log1p logical_and
        logical_not logical_or matmul maximum minimum multiply negative not_equal pow reciprocal reduce_all reduce_any
        reduce_logsumexp reduce_max reduce_mean reduce_min reduce_prod reduce_std reduce_sum reduce_variance round
        rsqrt sigmoid sign sin softplus sqrt square squared_difference subtract tan tanh top_k
    """,
    tl.nn: """
        avg_pool2d bias_add conv2d dropout elu embedding_lookup gelu l2_loss leaky_relu log_softmax max_pool2d relu
        relu6 sigmoid sigmoid_cross_entropy_with_logits silu softmax softmax_cross_entropy_with_logits softplus
        sparse_softmax_cross_entropy_with_logits tanh top_k
    """,
    tl.optimizers: """
        Adam AdamW Optimizer SGD
    """,
    tl.random: """
        categorical normal set_seed shuffle truncated_normal uniform
    """,
}
MEMBERS = {
    tl.CancellationManager: """
        cancel deregister get_cancelable_function register
    """,
    tl.Context: """
        as_default clear_caches close connect copy copy_policy devices executor is_alive pack register_device run update
        use_copy_policy use_executor wait
    """,
    tl.Credentials: """
        authority certificate key mutual token
    """,
    tl.CustomDevice: """
        constant copy_in copy_out delete execute holds name pack shape_of summarize unwrap wrap
    """,
    tl.DType: """
        as_datatype_enum as_numpy_dtype is_bool is_complex is_floating is_integer is_quantized is_unsigned max min name
        numpy real_dtype size
    """,
    tl.EagerOp: """
        device inputs replace run with_attrs_of
    """,
    tl.Executor: """
        clear_error close wait
    """,
    tl.GradientTape: """
        gradient jacobian reset stop_recording watch watched_variables
    """,
    tl.Graph: """
        add_function as_default as_graph_def colocate_with control_dependencies create_op device functions get
        get_op_def get_operation_by_name get_operations get_tensor_by_name merge name_scope to_function
    """,
    tl.GraphFunction: """
        function_def get_attr stack_traces
    """,
    tl.IndexedSlices: """
        dense_shape dtype experimental_ref ref shape
    """,
    tl.Operation: """
        add_control_input argument_length attr_metadata control_inputs control_outputs device get_attr inputs name
        node_def op_def outputs run set_attr set_device traceback update_input
    """,
    tl.ParallelDevice: """
        all_gather all_reduce broadcast components constant copy_in copy_out delete device_ids execute holds name pack
        shape_of start summarize unpack unwrap wait wrap
    """,
    tl.RaggedTensor: """
        dtype flat_values from_row_splits nested_row_splits shape to_list
    """,
    tl.RaggedTensorSpec: """
        dtype ragged_rank row_splits_dtype shape
    """,
    tl.Server: """
        join start stop target
    """,
    tl.Session: """
        close extend list_devices meta_graph partial_run partial_run_setup run
    """,
    tl.SparseTensorSpec: """
        dtype shape
    """,
    tl.SparseTensor: """
        dtype shape
    """,
    tl.Tensor: """
        assign backing_device device from_buffer get_shape ndim numpy set_shape shape
    """,
    tl.TensorArray: """
        concat gather mark_used read size stack unstack write
    """,
    tl.TensorSpec: """
        dtype from_tensor is_compatible_with name shape
    """,
    tl.UnconnectedGradients: """
        NONE ZERO
    """,
    tl.Variable: """
        assign assign_add assign_sub device is_initialized ndim numpy read_value scatter_add scatter_nd_max
        scatter_nd_min scatter_sub scatter_update sparse_read value
    """,
}


@pytest.mark.parametrize(("title", "module"), public_modules(), ids=lambda value: getattr(value, "__name__", ""))
def test_a_module_exports_these_names_and_otherwise_only_tensorflows(title, module):
    values = {name: getattr(module, name) for name in module.__all__}
    own = {name for name, value in values.items() if not (is_tensorflows(f"{title}.{name}") or type(value) is type(tl))}
    assert own <= set(NAMES.get(module, "").split()) <= values.keys()


def test_all_that_the_package_imports_is_exported():
    found = {name for name, value in vars(tl).items() if not name.startswith("_") and type(value) is not type(tl)}
    assert found <= set(tl.__all__) <= set(dir(tl))


def public(thing):
    return [name for name in dir(thing) if is_public(thing if isinstance(thing, type) else type(thing), name)]


@pytest.mark.parametrize(
    "kind", [kind for name in tl.__all__ if isinstance(kind := getattr(tl, name), type)], ids=lambda kind: kind.__name__
)
def test_a_class_has_these_public_members_and_otherwise_only_tensorflows(kind):
    own = set(public(kind)) - set(dir(getattr(tf, kind.__name__, None)))
    assert own <= set(MEMBERS.get(kind, "").split()) <= set(public(kind))


def test_a_graphs_tensor_adds_these_public_members_and_no_others():
    extras = set(public(GraphTensor)) - {"dtype", *public(tl.Tensor)}
    assert extras == {"consumers", "eval", "graph", "name", "op", "value_index"}


def test_the_handle_of_a_partial_run_is_opaque():
    with tl.Graph().as_default() as graph, tl.Session(graph=graph) as session:
        assert public(session.partial_run_setup(tl.constant(1))) == []
