"""A public name stays for ever, so adding one means adding it here."""

import pytest

import tensorlet as tl

NAMES = {
    tl: """
        CancellationManager Context Credentials CustomDevice DType EagerOp Executor GradientTape Graph GraphFunction
        IndexedSlices Operation ParallelDevice RaggedTensor Server Session SparseTensor Tensor TensorArray TensorSpec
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
    tl.Context: """
        as_default clear_caches close connect copy copy_policy devices executor is_alive pack register_device run update
        use_copy_policy use_executor wait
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
    tl.Operation: """
        add_control_input argument_length attr_metadata control_inputs control_outputs device get_attr inputs name
        node_def op_def outputs run set_device traceback update_input
    """,
    tl.Session: """
        close list_devices meta_graph partial_run partial_run_setup run
    """,
    tl.Tensor: """
        backing_device device from_buffer get_shape ndim numpy set_shape shape
    """,
    tl.Variable: """
        assign assign_add assign_sub device ndim numpy read_value scatter_add scatter_sub scatter_update sparse_read
        value
    """,
}


@pytest.mark.parametrize("module", NAMES, ids=lambda module: module.__name__)
def test_a_module_exports_these_names_and_no_others(module):
    assert sorted(module.__all__) == NAMES[module].split()
    assert all(hasattr(module, name) for name in module.__all__)


def test_all_that_the_package_imports_is_exported():
    found = {name for name, value in vars(tl).items() if not name.startswith("_") and type(value) is not type(tl)}
    assert found <= set(tl.__all__)


@pytest.mark.parametrize("kind", MEMBERS, ids=lambda kind: kind.__name__)
def test_a_class_has_these_public_members_and_no_others(kind):
    assert [name for name in dir(kind) if not name.startswith("_")] == MEMBERS[kind].split()
