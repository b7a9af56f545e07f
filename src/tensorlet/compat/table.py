"""Where each of TensorFlow's names comes from. A path is a dotted name without "tensorflow.".

The first of these that applies decides:

1. `ALIASES` turns the path, or its start, into another.
2. `HOOKS` hands it to a function.
3. `DIFFERENCES` names a module that has it.
4. `tensorlet` has the same path.
5. TensorFlow has it (`names/`). A constant has its value, and anything else refuses when it is used.

In 3 and 4 any of the object's paths in TensorFlow will do, so `tf.compat.v1.log` is found as `tensorlet.math.log`. But
a function of `tf.compat.v1` that differs from its namesake is another object, and never falls back to that.
"""

ALIASES = {
    "compat.v2": "",
    "compat.v1.app.flags": "compat.v1.flags",
    "compat.v1.compat": "compat",
    "compat.v1.contrib": "contrib",
    "compat.v1.estimator": "estimator",
    "compat.v1.keras": "keras",
    "compat.v1.autograph.to_graph": "autograph.to_graph",
    "compat.v1.raw_ops": "raw_ops",
    "compat.v1.__version__": "__version__",
    "contrib.layers.xavier_initializer_conv2d": "contrib.layers.xavier_initializer",
    "contrib.rnn": "compat.v1.nn.rnn_cell",
    "lite.python.interpreter.Interpreter": "lite.Interpreter",
    "lite.python.interpreter.OpResolverType": "lite.experimental.OpResolverType",
    "lite.python.interpreter.load_delegate": "lite.experimental.load_delegate",
    "experimental.numpy.random.seed": "random.set_seed",
    "python.layers.convolutional.Convolution1D": "compat.v1.layers.Conv1D",
    "python.layers.convolutional.Convolution2D": "compat.v1.layers.Conv2D",
    "python.layers.convolutional.Convolution2DTranspose": "compat.v1.layers.Conv2DTranspose",
    "python.layers.convolutional.Convolution3D": "compat.v1.layers.Conv3D",
    "python.layers.convolutional.SeparableConvolution2D": "compat.v1.layers.SeparableConv2D",
    "python.platform.flags": "compat.v1.flags",
    "python.platform.gfile": "compat.v1.gfile",
    "python.platform.tf_logging": "compat.v1.logging",
    "initializers": "keras.initializers",
    "losses": "keras.losses",
    "metrics": "keras.metrics",
    "optimizers": "keras.optimizers",
}

HOOKS = {
    "tensorflow.keras": "keras2.paths:find_module",
    "tensorflow.python.keras": "keras2.paths:find_module",
    "tf_keras": "keras2.paths:find_module",
    "keras": "keras2.paths:find_module",
}
"""For a module and all under it, by full name: a function from such a name to the module, or to None if there is none.

Inside the function, importing the name that it was given imports the real module of that name.
"""

OTHER_PACKAGES = ("keras", "tf_keras")

ON_SYMBOLIC_TENSORS = tuple(
    f"tensorlet.api.{part}" for part in ("arrays", "clipping", "image", "linalg", "math", "nn", "products", "signal")
)
"""Where the functions are that also take Keras's symbolic tensors, and then become a layer, as in Keras 2."""

OPEN: tuple[str, ...] = (
    "python",
    "core",
    "compiler",
    "tools",
    "lite.python",
    "estimator",
    "__internal__",
    "__operators__",
)
OPEN += ("contrib", "compat.v1.contrib", "compat.v1.layers", "compat.v1.nn.rnn_cell")
"""Private or withdrawn packages, whose contents vary between releases. Any name in them can be imported."""

DIFFERENCES = {
    "compat.tf1.graphs": "compat.v1.* compat.v1.experimental.output_all_intermediates import_graph_def",
    "compat.tf1.sessions": "compat.v1.* compat.v1.ragged.RaggedTensorValue",
    "compat.tf1.arrays": "compat.v1.* compat.v1.random.stateless_multinomial",
    "compat.tf1.variables": "compat.v1.* compat.v1.train.*",
    "compat.tf1.variable_scopes": "compat.v1.*",
    "compat.tf1.initializers": "compat.v1.* compat.v1.initializers.*",
    "compat.tf1.assertions": "compat.v1.* compat.v1.debugging.assert_shapes",
    "compat.tf1.records": """
        compat.v1.* compat.v1.strings.{length split substr} compat.v1.io.{TFRecordCompressionType tf_record_iterator}
    """,
    "compat.tf1.contrib": """
        contrib.crf.viterbi_decode contrib.layers.{flatten l1_regularizer l2_regularizer xavier_initializer}
    """,
    "compat.tf1.flags": "compat.v1.app.run compat.v1.flags.*",
    "compat.tf1.graph_util": "compat.v1.graph_util.*",
    "compat.tf1.images": "compat.v1.image.*",
    "compat.tf1.layers": """
        compat.v1.layers.{batch_normalization dense dropout flatten separable_conv2d}
        compat.v1.layers.{conv1d conv2d conv3d conv2d_transpose conv3d_transpose}
        compat.v1.layers.{average_pooling1d average_pooling2d average_pooling3d}
        compat.v1.layers.{max_pooling1d max_pooling2d max_pooling3d}
        compat.v1.layers.{BatchNormalization Conv1D Conv2D Conv3D Conv2DTranspose Dense Dropout Flatten}
        compat.v1.layers.{AveragePooling1D AveragePooling2D MaxPooling1D MaxPooling2D SeparableConv2D}
    """,
    "compat.tf1.losses": "compat.v1.losses.*",
    "compat.tf1.metrics": "compat.v1.metrics.*",
    "api.lookup.tables": "compat.v1.lookup.{StaticHashTable StaticVocabularyTable}",
    "compat.tf1.composites": "compat.v1.ragged.{constant_value placeholder} compat.v1.sparse.merge",
    "compat.tf1.nn": "compat.v1.nn.*",
    "compat.tf1.optimizers": "compat.v1.train.*",
    "compat.tf1.platform": """
        compat.v1.gfile.* compat.v1.logging.* compat.v1.errors.*
        python.lib.io.file_io.{FileIO atomic_write_string_to_file read_file_to_string write_string_to_file}
    """,
    "compat.tf1.rnn": "compat.v1.nn.*",
    "compat.tf1.rnn_cells": """
        compat.v1.nn.rnn_cell.{BasicLSTMCell BasicRNNCell GRUCell LSTMCell LSTMStateTuple MultiRNNCell RNNCell}
        compat.v1.nn.rnn_cell.{DropoutWrapper ResidualWrapper}
    """,
    "compat.tf1.saved_models": "compat.v1.saved_model.* compat.v1.saved_model.main_op.main_op",
    "compat.tf1.savers": "compat.v1.train.*",
    "compat.tf1.summaries": "compat.v1.summary.* compat.v1.train.summary_iterator",
    "compat.tf1.training": "compat.v1.train.* train.{Coordinator ExponentialMovingAverage}",
    "compat.tf1.wrapping": """
        compat.v1.wrap_function python.framework.convert_to_constants.convert_variables_to_constants_v2
    """,
    "compat.tf1.data": "compat.v1.data.*",
    "api.data.iterators": "OptionalSpec",
    "core.dimensions": "compat.v1.Dimension",
    "core.errors": "errors.OperatorNotAllowedInGraphError",
    "core.shapes": "TensorShape",
    "core.tensor": "python.framework.ops.SymbolicTensor __internal__.SymbolicTensor",
    "functions.concrete": "types.experimental.ConcreteFunction python.eager.function.ConcreteFunction",
    "model.restored": "saved_model.Asset",
    "runtime.constants": "experimental.dlpack.from_dlpack",
    "runtime.variable": "VariableAggregation VariableSynchronization compat.v1.VariableAggregation",
    "compat.tf2.checkpoint_files": """
        train.{CheckpointManager get_checkpoint_state latest_checkpoint list_variables load_checkpoint load_variable}
        compat.v1.train.{NewCheckpointReader checkpoint_exists remove_checkpoint update_checkpoint_state}
        python.pywrap_tensorflow.NewCheckpointReader
    """,
    "compat.tf2.checkpoints": "train.{Checkpoint CheckpointOptions} compat.v1.train.Checkpoint",
    "compat.tf2.config": """
        config.* config.experimental.* config.optimizer.* config.threading.* sysconfig.get_build_info
        debugging.{get_log_device_placement set_log_device_placement} experimental.{async_clear_error async_scope}
        test.{gpu_device_name is_built_with_cuda is_built_with_gpu_support is_built_with_rocm is_built_with_xla}
        test.is_gpu_available python.client.device_lib.list_local_devices
    """,
    "compat.tf2.distribute": "distribute.*",
    "api.ragged.shaping": "experimental.DynamicRaggedShape",
    "core.composites.partitions": "experimental.RowPartition",
    "compat.tf2.files": "io.gfile.{GFile glob}",
    "compat.tf2.decorators": """
        __internal__.decorator.{make_decorator unwrap} python.util.tf_decorator.{make_decorator unwrap}
        python.util.{deprecation.silence tf_contextlib.contextmanager}
    """,
    "compat.tf2.forward_mode": "autodiff.ForwardAccumulator",
    "compat.tf2.functions": """
        function autograph.{set_verbosity to_graph trace} autograph.experimental.*
        config.{experimental_functions_run_eagerly experimental_run_functions_eagerly}
        config.{functions_run_eagerly run_functions_eagerly}
    """,
    "compat.tf2.internals": """
        register_tensor_conversion_function
        TypeSpec types.experimental.{Callable GenericFunction} __operators__.{add eq getitem ne}
        __internal__.{EagerTensor function.Function tracking.Trackable} python.types.core.{Symbol Value}
        python.eager.def_function.Function python.framework.ops.EagerTensor python.types.internal.NativeObject
        python.ops.resource_variable_ops.{BaseResourceVariable ResourceVariable}
        __internal__.CompositeTensor python.framework.type_spec.BatchableTypeSpec
        python.framework.{composite_tensor.CompositeTensor type_spec_registry._NAME_TO_TYPE_SPEC}
        python.trackable.base.Trackable python.training.tracking.base.Trackable
    """,
    "compat.tf2.lite": "lite.{Interpreter experimental.OpResolverType experimental.load_delegate}",
    "compat.tf2.messages": """
        train.{BytesList ClusterDef Example Feature FeatureList FeatureLists Features FloatList Int64List JobDef}
        train.SequenceExample compat.v1.train.SaverDef
        compat.v1.{AttrValue ConfigProto GPUOptions GraphDef GraphOptions HistogramProto MetaGraphDef NameAttrList}
        compat.v1.{NodeDef OptimizerOptions RunMetadata RunOptions TensorInfo}
        compat.v1.{Event SessionLog Summary SummaryMetadata summary.TaggedRunMetadata}
    """,
    "compat.tf2.privates": """
        compat.v1.resource_loader.{get_data_files_path get_path_to_datafile} python.eager.context.eager_mode
        python.framework.{smart_cond.smart_cond smart_cond.smart_constant_value tensor_shape.as_shape}
        python.ops.{control_flow_ops.with_dependencies control_flow_util.GraphOrParentsInXlaContext}
        python.ops.weights_broadcast_ops.broadcast_weights python.saved_model.loader_impl.parse_saved_model
        python.tools.saved_model_utils.{get_meta_graph_def read_saved_model}
        python.training.moving_averages.assign_moving_average
    """,
    "compat.tf2.profiler": "profiler.experimental.* summary.{trace_export trace_off trace_on}",
    "compat.tf2.queues": "queue.*",
    "compat.tf2.saved_models": """
        saved_model.{LoadOptions SaveOptions contains_saved_model load save} compat.v1.saved_model.contains_saved_model
    """,
    "compat.tf2.scopes": """
        DeviceSpec device executing_eagerly get_current_name_scope init_scope inside_function name_scope
        compat.v1.{DeviceSpec device executing_eagerly executing_eagerly_outside_functions}
    """,
    "compat.tf2.summaries": "summary.* summary.experimental.*",
    "compat.tf2.summary_kinds": "summary.{audio histogram image scalar text}",
    "compat.tf2.testing": "test.{TestCase main}",
    "compat.tf2.tracking": """
        Module __internal__.tracking.AutoTrackable python.trackable.autotrackable.AutoTrackable
        python.training.tracking.{autotrackable.AutoTrackable tracking.AutoTrackable}
    """,
    "compat.tf2.utilities": """
        compat.* RegisterGradient get_logger is_symbolic_tensor types.experimental.TensorLike
        debugging.{disable_traceback_filtering enable_traceback_filtering is_traceback_filtering_enabled}
        experimental.dlpack.to_dlpack __internal__.tf2.enabled python.tf2.enabled
        python.util.dispatch.add_dispatch_support
        python.util.deprecation.{deprecated deprecated_arg_values deprecated_args deprecated_argument_lookup}
        python.util.deprecation.{deprecated_alias deprecated_endpoints} python.util.tf_export.{keras_export tf_export}
        python.util.all_util.remove_undocumented python.framework.{type_spec.register type_spec_registry.register}
        tools.docs.doc_controls.{do_not_doc_inheritable do_not_generate_docs for_subclass_implementers}
    """,
    "compat.tf2.views": "train.{CheckpointView TrackableView}",
    "compat.tf2.version": "__version__ __git_version__ version.* compat.v1.VERSION compat.v1.version.*",
}
"""From a module under `tensorlet` to the paths that it serves, each by its last name.

"m.{a b}" is "m.a m.b". "m.*" is each name in the module's `__all__` or, if it has none, each that TensorFlow's `m` has.
"""

FAMILIES = {
    "*_pb2": "compat.tf2.messages",
    "python.ops.gen_*_ops": "compat.tf2.generated",
    "python.util.tf_inspect": "compat.tf2.decorators",
    "python.util.nest": "compat.tf2.structures",
    "__internal__.nest": "compat.tf2.structures",
}
"""Private modules that one of ours stands for, whichever of them a name is taken from."""

FORMER_HOMES = {
    "python.framework.graph_util": "compat.v1.graph_util",
    "python.framework.{ops tensor_spec}": "compat.v1",
    "python.ops.{array_ops control_flow_ops math_ops state_ops}": "compat.v1",
    "python.layers.{convolutional core layers normalization pooling}": "compat.v1.layers",
    "python.ops.metrics": "compat.v1.metrics",
    "python.ops.rnn_cell python.ops.rnn_cell_impl": "compat.v1.nn.rnn_cell",
    "python.saved_model.{constants signature_constants tag_constants}": "compat.v1.saved_model",
    "python.training.checkpoint_management": "compat.v1.train",
}
"""Private modules in which earlier releases had public names, or which hold constants, and where those are public."""
