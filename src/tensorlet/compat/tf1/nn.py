"""The functions of `tf.nn` whose arguments or meaning differ in TensorFlow 1."""

from typing import Any

from tensorlet.compat.missing import refuse
from tensorlet.compat.namespaces import tf
from tensorlet.compat.tf1.adapting import adapted
from tensorlet.core import errors
from tensorlet.core.apply import convert

avg_pool = adapted("nn.avg_pool2d", "value>input ksize strides padding data_format name input")
max_pool = adapted("nn.max_pool2d", "value>input ksize strides padding data_format name input")
max_pool_with_argmax = adapted(
    "nn.max_pool_with_argmax",
    "input ksize strides padding data_format Targmax>output_dtype name output_dtype include_batch_in_index",
)
pool = adapted(
    "nn.pool", "input window_shape pooling_type padding dilation_rate>dilations strides name data_format dilations"
)
conv1d = adapted("nn.conv1d", "value>input filters stride padding use_cudnn_on_gpu> data_format name input dilations")
conv2d = adapted(
    "nn.conv2d", "input filter>filters strides padding use_cudnn_on_gpu> data_format dilations name filters"
)
conv3d = adapted("nn.conv3d", "input filter>filters strides padding data_format dilations name filters")
_TRANSPOSED = "value>input filter>filters output_shape strides padding data_format name input filters dilations"
conv2d_transpose = adapted("nn.conv2d_transpose", _TRANSPOSED)
conv3d_transpose = adapted("nn.conv3d_transpose", _TRANSPOSED)
convolution = adapted(
    "nn.convolution", "input filter>filters padding strides dilation_rate>dilations name data_format filters dilations"
)
_BACKWARD = "out_backprop strides padding use_cudnn_on_gpu data_format dilations name"
conv2d_backprop_input = adapted("raw_ops.Conv2DBackpropInput", f"input_sizes filter {_BACKWARD} filters>filter")
conv2d_backprop_filter = adapted("raw_ops.Conv2DBackpropFilter", f"input filter_sizes {_BACKWARD}")
_DILATED = "strides padding rate>dilations name data_format dilations"
depthwise_conv2d = adapted("nn.depthwise_conv2d", f"input filter {_DILATED}")
separable_conv2d = adapted("nn.separable_conv2d", f"input depthwise_filter pointwise_filter {_DILATED}")
depthwise_conv2d_native = adapted(
    "raw_ops.DepthwiseConv2dNative", "input filter strides padding data_format dilations name"
)
dilation2d = adapted(
    "nn.dilation2d", "input filter>filters strides rates>dilations padding name filters dilations", data_format="NHWC"
)
erosion2d = adapted("nn.erosion2d", "value kernel>filters strides rates>dilations padding name", data_format="NHWC")

softmax = adapted("nn.softmax", "logits axis name dim>axis", name="Softmax")
log_softmax = adapted("nn.log_softmax", "logits axis name dim>axis")
crelu = adapted("nn.crelu", "features name axis")
in_top_k = adapted("math.in_top_k", "predictions targets k name")
moments = adapted("nn.moments", "x axes shift name keep_dims>keepdims keepdims")
weighted_moments = adapted("nn.weighted_moments", "x axes frequency_weights name keep_dims>keepdims keepdims")
sufficient_statistics = adapted("nn.sufficient_statistics", "x axes shift keep_dims>keepdims name keepdims")
batch_norm_with_global_normalization = adapted(
    "nn.batch_norm_with_global_normalization",
    "t>input m>mean v>variance beta gamma variance_epsilon scale_after_normalization name input mean variance",
)
sigmoid_cross_entropy_with_logits = adapted("nn.sigmoid_cross_entropy_with_logits", "labels logits name")
sparse_softmax_cross_entropy_with_logits = adapted("nn.sparse_softmax_cross_entropy_with_logits", "labels logits name")
softmax_cross_entropy_with_logits_v2 = adapted(
    "nn.softmax_cross_entropy_with_logits", "labels logits axis name dim>axis"
)
weighted_cross_entropy_with_logits = adapted(
    "nn.weighted_cross_entropy_with_logits", "labels logits pos_weight name targets>labels"
)


def softmax_cross_entropy_with_logits(
    labels: Any = None, logits: Any = None, dim: int = -1, name: str | None = None, axis: int | None = None
) -> Any:
    """No gradient reaches the labels."""
    return tf.nn.softmax_cross_entropy_with_logits(
        tf.stop_gradient(labels), logits, dim if axis is None else axis, name
    )


def dropout(
    x: Any, keep_prob: Any = None, noise_shape: Any = None, seed: Any = None, name: str | None = None, rate: Any = None
) -> Any:
    if (keep_prob is None) == (rate is None):
        raise errors.BadValueError("give either keep_prob or rate")
    return tf.nn.dropout(x, 1 - keep_prob if rate is None else rate, noise_shape, seed, name)


def xw_plus_b(x: Any, weights: Any, biases: Any, name: str | None = None) -> Any:
    return tf.nn.bias_add(tf.matmul(x, weights), biases, name=name or "xw_plus_b")


def relu_layer(x: Any, weights: Any, biases: Any, name: str | None = None) -> Any:
    return tf.nn.relu(xw_plus_b(x, weights, biases), name or "relu_layer")


def fused_batch_norm(
    x: Any,
    scale: Any,
    offset: Any,
    mean: Any = None,
    variance: Any = None,
    epsilon: float = 0.001,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
    exponential_avg_factor: float = 1.0,
) -> Any:
    mean, variance = (convert([], tf.float32) if given is None else given for given in (mean, variance))
    options = {"data_format": data_format, "is_training": is_training, "exponential_avg_factor": exponential_avg_factor}
    inputs = {"x": x, "scale": scale, "offset": offset, "mean": mean, "variance": variance}
    return tuple(tf.raw_ops.FusedBatchNormV3(**inputs, epsilon=max(epsilon, 1.001e-5), name=name, **options)[:3])


def _whole(params: Any, partition_strategy: str) -> Any:
    """TensorFlow 2 reads a list of shards as "div" does."""
    if isinstance(params, list | tuple) and len(params) > 1 and partition_strategy != "div":
        refuse(f"partition_strategy={partition_strategy!r} with several shards")
    return params


def embedding_lookup(
    params: Any,
    ids: Any,
    partition_strategy: str = "mod",
    name: str | None = None,
    validate_indices: bool = True,
    max_norm: Any = None,
) -> Any:
    return tf.nn.embedding_lookup(_whole(params, partition_strategy), ids, max_norm, name)


def embedding_lookup_sparse(
    params: Any,
    sp_ids: Any,
    sp_weights: Any,
    partition_strategy: str = "mod",
    name: str | None = None,
    combiner: str | None = None,
    max_norm: Any = None,
    allow_fast_lookup: bool = False,
) -> Any:
    return tf.nn.embedding_lookup_sparse(
        _whole(params, partition_strategy), sp_ids, sp_weights, combiner, max_norm, name
    )


_SAMPLED = "weights biases labels inputs num_sampled num_classes num_true sampled_values remove_accidental_hits"


def _sampled(path: str, parameters: str) -> Any:
    loss = adapted(path, f"{_SAMPLED} partition_strategy> {parameters}")

    def function(weights: Any, *args: Any, **kwargs: Any) -> Any:
        return loss(
            _whole(weights, args[8] if len(args) > 8 else kwargs.get("partition_strategy", "mod")), *args, **kwargs
        )

    return function


nce_loss, sampled_softmax_loss = _sampled("nn.nce_loss", "name"), _sampled("nn.sampled_softmax_loss", "name seed")


def ctc_beam_search_decoder(
    inputs: Any, sequence_length: Any, beam_width: int = 100, top_paths: int = 1, merge_repeated: bool = True
) -> Any:
    options = {"beam_width": beam_width, "top_paths": top_paths, "merge_repeated": merge_repeated}
    *parts, scores = tf.raw_ops.CTCBeamSearchDecoder(inputs=inputs, sequence_length=sequence_length, **options)
    return list(map(tf.SparseTensor, *parts)), scores


def ctc_loss(
    labels: Any,
    inputs: Any = None,
    sequence_length: Any = None,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
    time_major: bool = True,
    logits: Any = None,
) -> Any:
    inputs = logits if inputs is None else inputs
    return tf.raw_ops.CTCLoss(
        inputs=inputs if time_major else tf.transpose(inputs, [1, 0, 2]),
        labels_indices=labels.indices,
        labels_values=labels.values,
        sequence_length=sequence_length,
        preprocess_collapse_repeated=preprocess_collapse_repeated,
        ctc_merge_repeated=ctc_merge_repeated,
        ignore_longer_outputs_than_inputs=ignore_longer_outputs_than_inputs,
    )[0]
