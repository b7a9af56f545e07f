"""The arguments of Keras 2 that Keras 3 refuses. Each function here maps those of one method to today's."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

import h5py
import keras
from keras.src.legacy.saving.legacy_h5_format import save_weights_to_hdf5_group
from keras.src.utils import tracking

from tensorlet.core import errors
from tensorlet.core.dtypes import DType
from tensorlet.core.shapes import TensorShape
from tensorlet.keras.legacy.topology import valid_name
from tensorlet.keras.legacy.training import with_learning_rate

Method: TypeAlias = Callable[..., Any]

_SPEED_ONLY = ("workers", "use_multiprocessing", "max_queue_size")
_ADD_WEIGHT = ("name", "shape", "dtype", "initializer", "regularizer", "trainable", "constraint")
_wrappers: list[tuple[Any, str, Method]] = []


def _wraps(owners: Any, *names: str) -> Callable[[Method], Method]:
    """Marks a function that takes the original method, and then the arguments."""

    def mark(function: Method) -> Method:
        _wrappers.extend((owner, name, function) for owner in keras.tree.flatten(owners) for name in names)
        return function

    return mark


def accept_old_arguments() -> None:
    def wrap(original: Method, function: Method) -> Method:
        wrapper: Any = functools.wraps(original)(lambda *args, **keywords: function(original, *args, **keywords))
        wrapper.__signature__ = inspect.signature(original)  # Keras reads it in a way that ignores `wraps`.
        return wrapper  # type: ignore[no-any-return]

    for owner, name, function in _wrappers:
        setattr(owner, name, wrap(getattr(owner, name), function))


def _refuse_unless_default(keywords: dict[str, Any], name: str, advice: str) -> None:
    if keywords.pop(name, None):
        raise errors.UnimplementedError(f"Keras 3 has no `{name}`; {advice}")


@_wraps(keras.Layer, "__init__")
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


@_wraps(keras.Sequential, "add")
def _add_layer(original: Method, model: Any, /, layer: Any, rebuild: bool = True) -> None:
    shape = getattr(layer, "batch_input_shape", None)
    if shape is not None and not model._layers:  # Private: `layers` leaves out the input layer.
        original(model, keras.layers.InputLayer(batch_shape=tuple(shape), name=f"{layer.name}_input"), False)
    original(model, layer, rebuild)


@_wraps(keras.layers.Embedding, "__init__")
def _new_embedding(original: Method, layer: Any, /, *args: Any, input_length: Any = None, **keywords: Any) -> None:
    if not keywords.keys() & {"input_shape", "batch_input_shape"}:
        keywords["input_shape"] = (input_length,)
    original(layer, *args, **keywords)


@_wraps([keras.layers.RNN, keras.layers.Bidirectional], "__init__")
def _new_recurrent(original: Method, layer: Any, /, *args: Any, **keywords: Any) -> None:
    original(layer, *args, **keywords)
    layer.supports_masking = True  # As in every release before 3.16.


@_wraps(keras.layers.InputLayer, "__init__")
def _new_input(original: Method, layer: Any, /, shape: Any = None, *args: Any, **keywords: Any) -> None:
    if "batch_input_shape" in keywords:
        keywords["batch_shape"] = keywords.pop("batch_input_shape")
    if keywords.get("name"):
        keywords["name"] = valid_name(keywords["name"])
    shape = keywords.pop("input_shape", shape)
    original(layer, (shape,) if isinstance(shape, int) else shape, *args, **keywords)


@_wraps(keras.Layer, "add_weight")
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


_OPTIMIZERS = [
    kind
    for kind in vars(keras.optimizers).values()
    if isinstance(kind, type)
    and issubclass(kind, keras.Optimizer)
    and "learning_rate" in inspect.signature(kind).parameters
]


@_wraps(list(dict.fromkeys(_OPTIMIZERS)), "__init__")
def _new_optimizer(original: Method, optimizer: Any, /, *args: Any, **keywords: Any) -> None:
    if args and keywords.get("decay"):
        keywords["learning_rate"], args = args[0], args[1:]
    if keywords.get("decay") and not keywords.keys() & {"lr", "learning_rate"}:
        keywords["learning_rate"] = inspect.signature(original).parameters["learning_rate"].default
    keywords = with_learning_rate(keywords)
    if isinstance(keywords.get("learning_rate"), dict):
        keywords["learning_rate"] = keras.saving.deserialize_keras_object(keywords["learning_rate"])
    if keywords.get("epsilon", 0) is None:
        del keywords["epsilon"]
    original(optimizer, *args, **keywords)


@_wraps(keras.Model, "compile")
def _compile(original: Method, model: Any, /, *args: Any, **keywords: Any) -> None:
    # Weights for each step of a sequence are now told by their shape.
    for name in ("sample_weight_mode", "experimental_run_tf_function"):
        keywords.pop(name, None)
    original(model, *args, **keywords)


@_wraps(keras.Model, "fit", "evaluate", "predict")
def _run(original: Method, model: Any, /, *args: Any, **keywords: Any) -> Any:
    return original(model, *args, **{name: value for name, value in keywords.items() if name not in _SPEED_ONLY})


@_wraps(keras.Model, "save_weights")
def _save_weights(original: Method, model: Any, /, filepath: Any, *args: Any, **keywords: Any) -> None:
    path = str(filepath)
    is_hdf5 = keywords.pop("save_format", None) in ("h5", "hdf5") or path.endswith((".h5", ".hdf5"))
    if not is_hdf5 or path.endswith(".weights.h5") or args or not keywords.get("overwrite", True):
        return original(model, filepath, *args, **keywords)  # type: ignore[no-any-return]
    with h5py.File(filepath, "w") as file:
        return save_weights_to_hdf5_group(file, model)  # type: ignore[no-any-return]


@_wraps(keras.callbacks.ModelCheckpoint, "__init__")
def _new_checkpoint(original: Method, callback: Any, /, filepath: Any, *args: Any, **keywords: Any) -> None:
    if keywords.pop("period", 1) != 1:
        raise errors.UnimplementedError("Keras 3 has no `period`; give `save_freq` in batches")
    is_hdf5 = str(filepath).endswith((".h5", ".hdf5"))
    # Keras checks the name here, and `save_weights` now takes these too.
    original(callback, f"{filepath}.weights.h5" if is_hdf5 else filepath, *args, **keywords)
    callback.filepath = str(filepath)
