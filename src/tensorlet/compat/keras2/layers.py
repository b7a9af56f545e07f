"""Keras 2's arguments for making, building and calling layers."""

import functools
import inspect
from typing import Any

import keras
from keras.src.layers.pooling.base_pooling import BasePooling
from keras.src.utils import tracking

from tensorlet.compat.keras2.control_flow import converted_in_traces
from tensorlet.compat.keras2.wrapping import Method, wraps_method
from tensorlet.core import errors
from tensorlet.core.dtypes import DType
from tensorlet.core.shapes import TensorShape
from tensorlet.keras.backend.tensors import outside_graphs
from tensorlet.keras.legacy.topology import valid_name
from tensorlet.runtime.variable import outermost_mode

_ADD_WEIGHT = ("name", "shape", "dtype", "initializer", "regularizer", "trainable", "constraint")


def _refuse_unless_default(keywords: dict[str, Any], name: str, advice: str) -> None:
    if keywords.pop(name, None):
        raise errors.UnimplementedError(f"Keras 3 has no `{name}`; {advice}")


@wraps_method(keras.Layer, "__init__")
def _new_layer(original: Method, layer: Any, /, *args: Any, **keywords: Any) -> None:
    # A layer's first three arguments by position were these, and a subclass passes on those that it does not know.
    keywords |= dict(zip(("trainable", "name", "dtype"), args, strict=False))
    _refuse_unless_default(keywords, "time_major", "transpose the input and the output")
    for name in ("dynamic", "implementation", "fused", "input_length"):
        keywords.pop(name, None)
    if keywords.get("name"):
        keywords["name"] = valid_name(keywords["name"])
    if isinstance(keywords.get("dtype"), DType):
        keywords["dtype"] = keywords["dtype"].name
    if "trainable" in keywords:
        keywords["trainable"] = bool(keywords["trainable"])
    shape, dim = keywords.pop("input_shape", None), keywords.pop("input_dim", None)
    shape = (keywords.pop("batch_size", None), *(shape or [dim])) if shape is not None or dim else None
    batch_shape, weights = keywords.pop("batch_input_shape", shape), keywords.pop("weights", None)
    original(layer, **keywords)
    with tracking.DotNotTrackScope():
        layer.batch_input_shape = batch_shape
    if not type(layer).__module__.startswith("keras.src.") or weights is not None:
        layer.build = _as_keras_2_builds(layer.build, layer, weights)
    if not outermost_mode().is_eager:
        layer.build = outside_graphs()(layer.build)  # What it computes there must serve `predict` too.
    if not type(layer).call.__module__.startswith("keras.src."):
        layer.call = _as_keras_2_calls(layer.call)


def _as_keras_2_calls(call: Method) -> Method:
    """A program's own `call` may branch and loop on tensors. If no input has a mask, it gets None and not Nones."""
    converted = converted_in_traces(call)

    @functools.wraps(call)
    def wrapper(*args: Any, **keywords: Any) -> Any:
        if "mask" in keywords and all(mask is None for mask in keras.tree.flatten(keywords["mask"])):
            keywords["mask"] = None
        return converted(*args, **keywords)

    return wrapper


def _as_keras_2_builds(build: Method, layer: Any, weights: Any) -> Method:
    """A program's own `build` gets TensorShapes, and the weights given to the constructor are set after it."""
    is_own = not type(layer).build.__module__.startswith("keras.src.")

    def converted(shapes: Any) -> Any:
        return keras.tree.map_shape_structure(TensorShape, shapes) if is_own and shapes is not None else shapes

    @functools.wraps(build)
    def wrapper(*args: Any, **keywords: Any) -> None:
        build(*map(converted, args), **{name: converted(value) for name, value in keywords.items()})
        if weights is not None:
            layer.set_weights(weights)

    return wrapper


@wraps_method(keras.Layer, "__call__")
def _call_layer(original: Method, layer: Any, /, *args: Any, **keywords: Any) -> Any:
    """Flags such as `training` could be given by position."""
    if any(isinstance(value, int | float | str) for value in args[1:]):
        parameters = list(inspect.signature(layer.call).parameters.values())[1 : len(args)]
        if len(parameters) == len(args) - 1 and all(each.kind is each.POSITIONAL_OR_KEYWORD for each in parameters):
            keywords |= {each.name: value for each, value in zip(parameters, args[1:], strict=True)}
            args = args[:1]
    return original(layer, *args, **keywords)


@wraps_method([keras.layers.DepthwiseConv1D, keras.layers.DepthwiseConv2D], "__init__")
@wraps_method([keras.layers.SeparableConv1D, keras.layers.SeparableConv2D], "__init__")
@wraps_method([keras.layers.Conv1DTranspose, keras.layers.Conv2DTranspose, keras.layers.Conv3DTranspose], "__init__")
def _new_convolution(original: Method, layer: Any, /, *args: Any, **keywords: Any) -> None:
    """These took all the arguments of a plain convolution, and made no use of some."""
    unused = {"groups", "kernel_initializer", "kernel_regularizer", "kernel_constraint"}
    unused -= inspect.signature(original).parameters.keys() | ({"groups"} if keywords.get("groups", 1) != 1 else set())
    original(layer, *args, **{name: value for name, value in keywords.items() if name not in unused})


@wraps_method([keras.layers.Dense, keras.layers.Conv1D, keras.layers.Conv2D, keras.layers.Conv3D], "__init__")
def _new_with_width(original: Method, layer: Any, /, *args: Any, **keywords: Any) -> None:
    """A width could be a float, as `64 * alpha` is."""
    keywords |= {name: int(keywords[name]) for name in ("units", "filters") if isinstance(keywords.get(name), float)}
    original(layer, *(int(width) if isinstance(width, float) else width for width in args[:1]), *args[1:], **keywords)


@wraps_method(BasePooling, "__init__")
def _new_pooling(original: Method, layer: Any, /, *args: Any, **keywords: Any) -> None:
    original(layer, *args, **keywords)
    layer.padding = layer.padding.lower()


@wraps_method(keras.layers.BatchNormalization, "__init__")
def _new_normalization(original: Method, layer: Any, /, axis: Any = -1, *args: Any, **keywords: Any) -> None:
    original(layer, axis[0] if isinstance(axis, list | tuple) and len(axis) == 1 else axis, *args, **keywords)


@wraps_method([keras.regularizers.L1, keras.regularizers.L2], "__init__")
def _new_regularizer(original: Method, regularizer: Any, /, *args: Any, **keywords: Any) -> None:
    factor = [keywords.pop("l")] if "l" in keywords else []
    original(regularizer, *args, *factor, **keywords)


@wraps_method(keras.Sequential, "add")
def _add_layer(original: Method, model: Any, /, layer: Any, rebuild: bool = True) -> None:
    shape = getattr(layer, "batch_input_shape", None)
    if shape is not None and not model._layers:  # Private: `layers` leaves out the input layer.
        original(model, keras.layers.InputLayer(batch_shape=tuple(shape), name=f"{layer.name}_input"), False)
    original(model, layer, rebuild)


@wraps_method(keras.layers.Embedding, "__init__")
def _new_embedding(original: Method, layer: Any, /, *args: Any, input_length: Any = None, **keywords: Any) -> None:
    if not keywords.keys() & {"input_shape", "batch_input_shape"}:
        keywords["input_shape"] = (input_length,)
    original(layer, *args, **keywords)


@wraps_method([keras.layers.RNN, keras.layers.Bidirectional], "__init__")
def _new_recurrent(original: Method, layer: Any, /, *args: Any, **keywords: Any) -> None:
    original(layer, *args, **keywords)
    layer.supports_masking = True  # As in every release before 3.16.


@wraps_method(keras.layers.InputLayer, "__init__")
def _new_input(original: Method, layer: Any, /, shape: Any = None, *args: Any, **keywords: Any) -> None:
    if "batch_input_shape" in keywords:
        keywords["batch_shape"] = keywords.pop("batch_input_shape")
    if keywords.get("name"):
        keywords["name"] = valid_name(keywords["name"])
    shape = keywords.pop("input_shape", shape)
    original(layer, (shape,) if isinstance(shape, int) else shape, *args, **keywords)


@wraps_method(keras.Layer, "add_weight", "add_variable")
def _add_weight(original: Method, layer: Any, /, *args: Any, **keywords: Any) -> Any:
    if args and isinstance(args[0], str):
        keywords, args = keywords | dict(zip(_ADD_WEIGHT, args, strict=False)), ()
    if keywords.get("name"):
        keywords["name"] = valid_name(keywords["name"])
    if isinstance(keywords.get("shape"), int):
        keywords["shape"] = (keywords["shape"],)
    if keywords.get("trainable", True) is None:
        del keywords["trainable"]
    return original(layer, *args, **keywords)
