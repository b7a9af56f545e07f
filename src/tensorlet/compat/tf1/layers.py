"""`tf.compat.v1.layers`: functions that make their variables with `get_variable`, under TensorFlow 1's names."""

import contextlib
import functools
import inspect
import math
from collections.abc import Callable, Iterator
from typing import Any

from tensorlet.compat.missing import refuse
from tensorlet.compat.namespaces import tf, v1
from tensorlet.compat.tf1.variable_scopes import Template, get_variable, variable_scope
from tensorlet.core import errors, shapes
from tensorlet.core.apply import convert

_OWN_SCOPE: Any = object()
"""As a layer's name, it says that its scope has been entered already."""


@contextlib.contextmanager
def _scope(name: Any, default_name: str, reuse: Any) -> Iterator[None]:
    if name is _OWN_SCOPE:
        yield
        return
    with variable_scope(name or (default_name if reuse else None), default_name, reuse=reuse):
        yield


class _Weights:
    """A layer's keyword arguments on its weights, such as `kernel_initializer`, and what they make."""

    def __init__(self, options: dict[str, Any], *kinds: str) -> None:
        self._made = options.pop("made", {})
        known = {f"{kind}_{what}" for kind in kinds for what in ("initializer", "regularizer", "constraint")}
        if unknown := options.keys() - known - {"activity_regularizer", "trainable"}:
            raise errors.BadTypeError(f"this layer has no argument {errors.choices(sorted(unknown))}")
        self._options = options

    def make(
        self, kind: str, shape: Any, dtype: Any, default: Any = None, name: str = "", is_trained: bool = True
    ) -> Any:
        given: dict[str, Any] = {
            what: self._options.get(f"{kind}_{what}") for what in ("initializer", "regularizer", "constraint")
        }
        given["initializer"] = default if given["initializer"] is None else given["initializer"]
        if isinstance(given["initializer"], str):
            given["initializer"] = tf.keras.initializers.get(given["initializer"])
        trainable = is_trained and self._options.get("trainable", True)
        made = self._made[name or kind] = get_variable(name or kind, shape, dtype, trainable=trainable, **given)
        return made

    def finish(self, y: Any, use_bias: bool, activation: Any, data_format: str | None = None) -> Any:
        if use_bias:
            channels = y.shape[1 if data_format == "channels_first" else -1]
            bias = self.make("bias", [channels], y.dtype, v1.zeros_initializer)
            y = tf.nn.bias_add(y, bias, "NCHW" if data_format == "channels_first" else None, "BiasAdd")
        if activation is not None:
            y = (tf.keras.activations.get(activation) if isinstance(activation, str) else activation)(y)
        if (regularizer := self._options.get("activity_regularizer")) is not None:
            v1.add_to_collection(v1.GraphKeys.REGULARIZATION_LOSSES, regularizer(y) / tf.cast(tf.shape(y)[0], y.dtype))
        return y


def _channels(x: Any, axis: int) -> int:
    if not x.shape or x.shape[axis] is None:
        raise errors.BadValueError(f"a layer must know the size of axis {axis} of its input, of shape {x.shape}")
    return int(x.shape[axis])


def dense(
    inputs: Any,
    units: int,
    activation: Any = None,
    use_bias: bool = True,
    kernel_initializer: Any = None,
    *,
    name: Any = None,
    reuse: Any = None,
    **options: Any,
) -> Any:
    weights = _Weights({"kernel_initializer": kernel_initializer, **options}, "kernel", "bias")
    with _scope(name, "dense", reuse):
        x = convert(inputs)
        kernel = weights.make("kernel", [_channels(x, -1), units], x.dtype)
        return weights.finish(tf.matmul(x, kernel) if x.ndim == 2 else tf.tensordot(x, kernel, 1), use_bias, activation)


def _per_axis(value: Any, rank: int) -> list[int]:
    sizes = list(value) if isinstance(value, list | tuple) else [value] * rank
    if len(sizes) != rank:
        raise errors.BadValueError(f"expected one integer or {rank}, got {value!r}")
    return list(map(int, sizes))


def _layout(data_format: str, rank: int) -> tuple[str, int]:
    """The ops' name for it, and the axis of the channels."""
    if data_format not in ("channels_first", "channels_last"):
        raise errors.BadValueError(f"data_format must be 'channels_first' or 'channels_last', not {data_format!r}")
    return (f"NC{'DHW'[-rank:]}", 1) if data_format == "channels_first" else (f"N{'DHW'[-rank:]}C", -1)


def _convolution(rank: int) -> Callable[..., Any]:
    def convolution(
        inputs: Any,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Any = 1,
        activation: Any = None,
        use_bias: bool = True,
        *,
        name: Any = None,
        reuse: Any = None,
        **options: Any,
    ) -> Any:
        weights, (layout, axis) = _Weights(options, "kernel", "bias"), _layout(data_format, rank)
        window, steps, rates = (_per_axis(value, rank) for value in (kernel_size, strides, dilation_rate))
        with _scope(name, f"conv{rank}d", reuse):
            x, padding = convert(inputs), padding.upper()
            kernel = weights.make("kernel", [*window, _channels(x, axis), filters], x.dtype)
            if padding == "CAUSAL" and rank == 1:
                amounts = [[0, 0], [0, 0]]
                amounts.insert(2 if axis == 1 else 1, [rates[0] * (window[0] - 1), 0])
                x, padding = tf.pad(x, amounts), "VALID"
            y = tf.nn.convolution(x, kernel, steps, padding, layout, rates)
            return weights.finish(y, use_bias, activation, data_format)

    return convolution


def _transposed_convolution(rank: int) -> Callable[..., Any]:
    def convolution(
        inputs: Any,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        activation: Any = None,
        use_bias: bool = True,
        *,
        name: Any = None,
        reuse: Any = None,
        **options: Any,
    ) -> Any:
        weights, (layout, axis) = _Weights(options, "kernel", "bias"), _layout(data_format, rank)
        window, steps, padding = _per_axis(kernel_size, rank), _per_axis(strides, rank), padding.upper()
        with _scope(name, f"conv{rank}d_transpose", reuse):
            x = convert(inputs)
            kernel = weights.make("kernel", [*window, filters, _channels(x, axis)], x.dtype)
            batch, *sizes = tf.unstack(tf.shape(x))
            spatial = zip(sizes[1:] if axis == 1 else sizes[:-1], window, steps, strict=True)
            grown = [size * step + (padding == "VALID") * max(width - step, 0) for size, width, step in spatial]
            shape = tf.stack([batch, filters, *grown] if axis == 1 else [batch, *grown, filters])
            y = tf.nn.conv_transpose(x, kernel, shape, steps, padding, layout)
            return weights.finish(y, use_bias, activation, data_format)

    return convolution


def separable_conv2d(
    inputs: Any,
    filters: int,
    kernel_size: Any,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str = "channels_last",
    dilation_rate: Any = 1,
    depth_multiplier: int = 1,
    activation: Any = None,
    use_bias: bool = True,
    *,
    name: Any = None,
    reuse: Any = None,
    **options: Any,
) -> Any:
    weights, (layout, axis) = _Weights(options, "depthwise", "pointwise", "bias"), _layout(data_format, 2)
    window, steps, rates = (_per_axis(value, 2) for value in (kernel_size, strides, dilation_rate))
    with _scope(name, "separable_conv2d", reuse):
        x = convert(inputs)
        channels, steps = _channels(x, axis), [1, 1, *steps] if axis == 1 else [1, *steps, 1]
        depthwise = weights.make("depthwise", [*window, channels, depth_multiplier], x.dtype, name="depthwise_kernel")
        pointwise = weights.make(
            "pointwise", [1, 1, channels * depth_multiplier, filters], x.dtype, name="pointwise_kernel"
        )
        y = tf.nn.separable_conv2d(x, depthwise, pointwise, steps, padding.upper(), layout, rates)
        return weights.finish(y, use_bias, activation, data_format)


def _pooling(kind: str, rank: int) -> Callable[..., Any]:
    def pooling(
        inputs: Any,
        pool_size: Any,
        strides: Any,
        padding: str = "valid",
        data_format: str = "channels_last",
        name: Any = None,
    ) -> Any:
        window, steps = _per_axis(pool_size, rank), _per_axis(pool_size if strides is None else strides, rank)
        with _scope(name, f"{kind}_pooling{rank}d", None):
            pool = tf.nn.max_pool if kind == "max" else tf.nn.avg_pool
            return pool(inputs, window, steps, padding.upper(), _layout(data_format, rank)[0])

    return pooling


def flatten(inputs: Any, name: Any = None, data_format: str = "channels_last") -> Any:
    x: Any = convert(inputs)
    if data_format == "channels_first" and (x.ndim or 0) > 2:
        x = tf.transpose(x, [0, *range(2, x.ndim), 1])
    known = shapes.known(x.shape[1:]) if x.shape else None
    with _scope(name, "flatten", None):
        return tf.reshape(x, [tf.shape(x)[0], -1] if known is None else [-1, math.prod(known)], "Reshape")


def _may_hold(training: Any) -> bool:
    return bool(tf.is_tensor(training) or training)


def _either(training: Any, then: Any, otherwise: Any) -> Any:
    """Both are computed where a tensor decides, since a branch that draws random numbers has no gradient in a graph."""
    if not tf.is_tensor(training):
        return then
    return tf.where(tf.reshape(tf.cast(training, tf.bool), []), then, otherwise)  # A placeholder often has no shape.


def dropout(
    inputs: Any, rate: Any = 0.5, noise_shape: Any = None, seed: Any = None, training: Any = False, name: Any = None
) -> Any:
    with _scope(name, "dropout", None):
        x = convert(inputs)
        if noise_shape is not None and not tf.is_tensor(noise_shape):
            noise_shape = [tf.shape(x)[axis] if size is None else size for axis, size in enumerate(noise_shape)]
        return _either(training, tf.nn.dropout(x, rate, noise_shape, seed), x) if _may_hold(training) else x


def batch_normalization(
    inputs: Any,
    axis: Any = -1,
    momentum: Any = 0.99,
    epsilon: float = 1e-3,
    center: bool = True,
    scale: bool = True,
    *,
    training: Any = False,
    name: Any = None,
    reuse: Any = None,
    fused: bool | None = None,
    **options: Any,
) -> Any:
    """Its moving statistics change only when the ops in the collection UPDATE_OPS are run."""
    for key in ("renorm_clipping", "renorm_momentum"):  # They matter only with `renorm`.
        options.pop(key, None)
    for key in ("renorm", "virtual_batch_size", "adjustment"):
        if options.pop(key, None):
            refuse(f"batch_normalization({key}=...)")
    weights = _Weights(options, "beta", "gamma", "moving_mean", "moving_variance")
    with _scope(name, "batch_normalization", reuse):
        x: Any = convert(inputs)
        kept = sorted(shapes.axis(one, len(x.shape)) for one in (axis if isinstance(axis, list | tuple) else [axis]))
        spread = [_channels(x, one) if one in kept else 1 for one in range(x.ndim)]
        make = functools.partial(weights.make, shape=[spread[kept[0]]] if len(kept) == 1 else spread, dtype=x.dtype)
        gamma = tf.reshape(make("gamma", default=v1.ones_initializer), spread) if scale else None
        beta = tf.reshape(make("beta", default=v1.zeros_initializer), spread) if center else None
        moving = [
            make("moving_mean", default=v1.zeros_initializer, is_trained=False),
            make("moving_variance", default=v1.ones_initializer, is_trained=False),
        ]
        statistics = [tf.reshape(variable, spread) for variable in moving]
        # TensorFlow's fused kernel, which it takes where it can, has a least epsilon and keeps the unbiased variance.
        is_fused = fused is not False and x.ndim in (4, 5) and kept in ([1], [x.ndim - 1])
        if _may_hold(training):
            observed = tf.nn.moments(x, [one for one in range(x.ndim) if one not in kept], keepdims=True)
            count = tf.cast(tf.size(x) // math.prod(spread), x.dtype)
            targets = observed[0], observed[1] * (count / tf.maximum(count - 1, 1) if is_fused else 1)
            for variable, target in zip(moving, targets, strict=True) if options.get("trainable", True) else ():
                step = (variable - tf.reshape(target, variable.shape)) * (1 - momentum)
                update = variable.assign_sub(_either(training, step, tf.zeros_like(step)), read_value=False)
                if update is not None:
                    v1.add_to_collection(v1.GraphKeys.UPDATE_OPS, update)
            statistics = [_either(training, *pair) for pair in zip(observed, statistics, strict=True)]
        return tf.nn.batch_normalization(x, *statistics, beta, gamma, max(epsilon, 1.001e-5) if is_fused else epsilon)


conv1d, conv2d, conv3d = map(_convolution, (1, 2, 3))
conv2d_transpose, conv3d_transpose = map(_transposed_convolution, (2, 3))
max_pooling1d, max_pooling2d, max_pooling3d = (_pooling("max", rank) for rank in (1, 2, 3))
average_pooling1d, average_pooling2d, average_pooling3d = (_pooling("average", rank) for rank in (1, 2, 3))


def _as_class(function: Callable[..., Any], default_name: str) -> Any:
    class Layer(Template):
        """The function as an object, whose calls share its variables."""

        def __init__(self, *args: Any, name: str | None = None, dtype: Any = None, **options: Any) -> None:
            reuse, scope = options.pop("_reuse", None), options.pop("_scope", None)
            self.use_bias, self.bias, self.beta, self.gamma = options.get("use_bias", True), None, None, None
            if "options" in inspect.signature(function).parameters:
                options["made"] = vars(self)  # Its weights become its attributes.

            def call(inputs: Any, **more: Any) -> Any:
                return function(
                    inputs if dtype is None else tf.cast(inputs, dtype), *args, name=_OWN_SCOPE, **options, **more
                )

            super().__init__(name if reuse else None, call, name or default_name, reuse=reuse)
            self.variable_scope = scope

        apply = Template.__call__

    return Layer


Dense, Flatten, Dropout = _as_class(dense, "dense"), _as_class(flatten, "flatten"), _as_class(dropout, "dropout")
Conv1D, Conv2D, Conv3D = _as_class(conv1d, "conv1d"), _as_class(conv2d, "conv2d"), _as_class(conv3d, "conv3d")
Conv2DTranspose = _as_class(conv2d_transpose, "conv2d_transpose")
SeparableConv2D = _as_class(separable_conv2d, "separable_conv2d")
MaxPooling1D, MaxPooling2D = _as_class(max_pooling1d, "max_pooling1d"), _as_class(max_pooling2d, "max_pooling2d")
AveragePooling1D = _as_class(average_pooling1d, "average_pooling1d")
AveragePooling2D = _as_class(average_pooling2d, "average_pooling2d")
BatchNormalization = _as_class(batch_normalization, "batch_normalization")
