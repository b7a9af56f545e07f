"""The arguments of Keras 2 that Keras 3 refuses. Each function here maps those of one method to today's."""

import contextlib
import functools
import inspect
import os
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import h5py
import keras
import numpy as np
from keras.src.backend.common import global_state
from keras.src.layers.pooling.base_pooling import BasePooling
from keras.src.legacy.saving.legacy_h5_format import save_weights_to_hdf5_group
from keras.src.models import Functional
from keras.src.ops.function import map_graph
from keras.src.trainers.trainer import BaseTrainer
from keras.src.utils import tracking

from tensorlet.compat.missing import refuse
from tensorlet.compat.namespaces import tf
from tensorlet.core import errors
from tensorlet.core.apply import current_mode
from tensorlet.core.dtypes import DType
from tensorlet.core.shapes import TensorShape
from tensorlet.functions import autograph
from tensorlet.keras.legacy import saved_models
from tensorlet.keras.legacy.topology import valid_name
from tensorlet.keras.legacy.training import with_learning_rate
from tensorlet.runtime.variable import Variable

Method: TypeAlias = Callable[..., Any]

_SPEED_ONLY = ("workers", "use_multiprocessing", "max_queue_size")
_GRAPH_MEMBERS = ("_nodes", "_nodes_by_depth", "_operations", "_operations_by_depth")
"""Private to a functional model, which has no other way to take a further node."""
_ADD_WEIGHT = ("name", "shape", "dtype", "initializer", "regularizer", "trainable", "constraint")
_FOLDER_OPTIONS = {"save_format": (None, "tf"), "overwrite": (True,), "include_optimizer": (True, False)}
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
    if not type(layer).call.__module__.startswith("keras.src."):
        layer.call = _as_keras_2_calls(layer.call)


def _as_keras_2_calls(call: Method) -> Method:
    """A program's own `call` may branch and loop on tensors. If no input has a mask, it gets None and not Nones."""

    @functools.wraps(call)
    def wrapper(*args: Any, **keywords: Any) -> Any:
        if "mask" in keywords and all(mask is None for mask in keras.tree.flatten(keywords["mask"])):
            keywords["mask"] = None
        return (call if current_mode().is_eager else autograph.convert(call))(*args, **keywords)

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


@_wraps(keras.Layer, "__call__")
def _call_layer(original: Method, layer: Any, /, *args: Any, **keywords: Any) -> Any:
    """Flags such as `training` could be given by position."""
    if any(isinstance(value, int | float | str) for value in args[1:]):
        parameters = list(inspect.signature(layer.call).parameters.values())[1 : len(args)]
        if len(parameters) == len(args) - 1 and all(each.kind is each.POSITIONAL_OR_KEYWORD for each in parameters):
            keywords |= {each.name: value for each, value in zip(parameters, args[1:], strict=True)}
            args = args[:1]
    return original(layer, *args, **keywords)


@_wraps(keras.Layer, "__setattr__")
def _set_attribute(original: Method, layer: Any, /, name: str, value: Any) -> None:
    """A `tf.Variable` that a layer holds is one of its weights."""
    original(layer, name, value)
    for held in value if type(value) in (list, tuple) else [value]:
        is_own = isinstance(held, Variable) and not type(layer).__module__.startswith("keras.src.")
        if is_own and hasattr(layer, "_trainable") and all(weight.wrapped is not held for weight in layer.weights):
            _adopt(layer, held)


@contextlib.contextmanager
def _unlocked(layer: Any) -> Iterator[None]:
    tracker = layer._tracker  # Private: Keras 3 takes no new state once a layer is built.
    was_locked, tracker.locked = tracker.locked, False
    try:
        yield
    finally:
        tracker.locked = was_locked


def _adopt(layer: Any, variable: Variable) -> None:
    scope = global_state.get_global_attribute("stateless_scope")
    global_state.set_global_attribute("stateless_scope", None)  # It has its value, and need not wait for the scope.
    try:
        weight = keras.Variable(variable, trainable=variable.trainable, name=variable.name[:-2].rpartition("/")[2])
    finally:
        global_state.set_global_attribute("stateless_scope", scope)
    with _unlocked(layer):
        layer._track_variable(weight)  # Private: `add_weight` would make another variable.


@_wraps([keras.layers.DepthwiseConv1D, keras.layers.DepthwiseConv2D], "__init__")
@_wraps([keras.layers.SeparableConv1D, keras.layers.SeparableConv2D], "__init__")
@_wraps([keras.layers.Conv1DTranspose, keras.layers.Conv2DTranspose, keras.layers.Conv3DTranspose], "__init__")
def _new_convolution(original: Method, layer: Any, /, *args: Any, **keywords: Any) -> None:
    """These took all the arguments of a plain convolution, and made no use of some."""
    unused = {"groups", "kernel_initializer", "kernel_regularizer", "kernel_constraint"}
    unused -= inspect.signature(original).parameters.keys() | ({"groups"} if keywords.get("groups", 1) != 1 else set())
    original(layer, *args, **{name: value for name, value in keywords.items() if name not in unused})


@_wraps([keras.layers.Dense, keras.layers.Conv1D, keras.layers.Conv2D, keras.layers.Conv3D], "__init__")
def _new_with_width(original: Method, layer: Any, /, *args: Any, **keywords: Any) -> None:
    """A width could be a float, as `64 * alpha` is."""
    keywords |= {name: int(keywords[name]) for name in ("units", "filters") if isinstance(keywords.get(name), float)}
    original(layer, *(int(width) if isinstance(width, float) else width for width in args[:1]), *args[1:], **keywords)


@_wraps(BasePooling, "__init__")
def _new_pooling(original: Method, layer: Any, /, *args: Any, **keywords: Any) -> None:
    original(layer, *args, **keywords)
    layer.padding = layer.padding.lower()


@_wraps(keras.layers.BatchNormalization, "__init__")
def _new_normalization(original: Method, layer: Any, /, axis: Any = -1, *args: Any, **keywords: Any) -> None:
    original(layer, axis[0] if isinstance(axis, list | tuple) and len(axis) == 1 else axis, *args, **keywords)


@_wraps([keras.regularizers.L1, keras.regularizers.L2], "__init__")
def _new_regularizer(original: Method, regularizer: Any, /, *args: Any, **keywords: Any) -> None:
    factor = [keywords.pop("l")] if "l" in keywords else []
    original(regularizer, *args, *factor, **keywords)


@_wraps(keras.Loss, "__init__")
def _new_loss(original: Method, loss: Any, /, *args: Any, **keywords: Any) -> None:
    if keywords.get("reduction") == "auto":
        del keywords["reduction"]
    original(loss, *args, **keywords)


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


@_wraps(keras.Layer, "add_weight", "add_variable")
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


@keras.saving.register_keras_serializable("tensorlet")
class AddLoss(keras.Layer):  # type: ignore[misc]
    def call(self, loss: Any) -> Any:
        # Keras 2 showed the mean of a loss that is no scalar, and followed the gradient of its sum.
        total, fixed = keras.ops.sum(loss), keras.ops.stop_gradient
        self.add_loss(fixed(keras.ops.mean(loss)) + (total - fixed(total)))
        return loss


@_wraps(Functional, "add_loss")
def _add_loss(original: Method, model: Any, /, loss: Any) -> None:
    """A symbolic loss becomes a layer beside the outputs, so that it sees the same random numbers as they do."""
    if not isinstance(loss, keras.KerasTensor):
        refuse("add_loss on a functional model for what is not a symbolic tensor", "call it in a layer")
    ends = [*model.outputs, *(layer.output for layer in model.layers if isinstance(layer, AddLoss)), AddLoss()(loss)]
    with _unlocked(model):
        for name, value in zip(_GRAPH_MEMBERS, map_graph(model.inputs, ends), strict=True):
            setattr(model, name, value)


@_wraps(BaseTrainer, "compile")  # Keras loads a model uncompiled if its class has a `compile` of its own.
def _compile(original: Method, model: Any, /, *args: Any, **keywords: Any) -> None:
    # Weights for each step of a sequence are now told by their shape.
    for name in ("sample_weight_mode", "experimental_run_tf_function"):
        keywords.pop(name, None)
    if args[2:] and any(isinstance(leaf, str) or callable(leaf) for leaf in keras.tree.flatten(args[2])):
        keywords |= dict(zip(("metrics", "loss_weights"), args[2:], strict=False))  # They have changed places.
        args = args[:2]
    original(model, *args, **keywords)


@_wraps(keras.Model, "fit", "evaluate", "predict")
def _run(original: Method, model: Any, /, *args: Any, **keywords: Any) -> Any:
    keywords |= {name: _as_array_if_plain(keywords[name]) for name in ("x", "y") if name in keywords}
    args = *map(_as_array_if_plain, args[:2]), *args[2:]
    return original(model, *args, **{name: value for name, value in keywords.items() if name not in _SPEED_ONLY})


def _as_array_if_plain(data: Any) -> Any:
    """Lists of numbers or strings were one input, where lists of arrays are several."""
    leaf = data
    while isinstance(leaf, list | tuple) and leaf:
        leaf = leaf[0]
    return np.asarray(data) if isinstance(data, list) and isinstance(leaf, int | float | str | bytes) else data


@_wraps(keras.Model, "save")
@_wraps([keras.models, keras.saving], "save_model")
def _save(original: Method, model: Any, /, filepath: Any, *args: Any, **keywords: Any) -> None:
    """Any other name than those of Keras's own files is that of a SavedModel."""
    path = str(filepath)
    is_own = path.endswith((".keras", ".h5", ".hdf5")) or path.startswith("hf://") or keywords.get("zipped") is False
    is_plain = all(value in _FOLDER_OPTIONS.get(name, ()) for name, value in keywords.items())
    if is_own or args or not is_plain or not isinstance(filepath, str | os.PathLike):
        return original(model, filepath, *args, **keywords)  # type: ignore[no-any-return]
    return saved_models.save(model, path)


@_wraps(keras.Model, "save_weights")
def _save_weights(original: Method, model: Any, /, filepath: Any, *args: Any, **keywords: Any) -> None:
    path = str(filepath)
    is_hdf5 = keywords.pop("save_format", None) in ("h5", "hdf5") or path.endswith((".h5", ".hdf5"))
    if not is_hdf5 and not path.endswith((".json", ".keras")) and not args and keywords.get("overwrite", True):
        tf.train.Checkpoint(model).write(path)
        return tf.compat.v1.train.update_checkpoint_state(os.path.dirname(path), path)  # type: ignore[no-any-return]
    if not is_hdf5 or path.endswith(".weights.h5") or args or not keywords.get("overwrite", True):
        return original(model, filepath, *args, **keywords)  # type: ignore[no-any-return]
    with h5py.File(filepath, "w") as file:
        return save_weights_to_hdf5_group(file, model)  # type: ignore[no-any-return]


class _Loaded:
    """The status of a load that has given every weight its value, and would have raised an error otherwise."""

    def expect_partial(self) -> "_Loaded":
        return self

    assert_consumed = assert_existing_objects_matched = assert_nontrivial_match = expect_partial


@_wraps(keras.Model, "load_weights")
def _load_weights(original: Method, model: Any, /, filepath: Any, *args: Any, **keywords: Any) -> Any:
    """A TensorFlow checkpoint gives a status, and may be loaded before the model is built."""
    is_checkpoint = any(tf.io.gfile.exists(f"{filepath}{end}") for end in (".index", "/variables/variables.index"))
    if is_checkpoint and not model.built:
        return tf.train.Checkpoint(model).read(filepath)
    original(model, filepath, *args, **keywords)
    return _Loaded() if is_checkpoint else None


@_wraps(keras.callbacks.TensorBoard, "__init__")
def _new_tensorboard(original: Method, callback: Any, /, *args: Any, **keywords: Any) -> None:
    for name in ("profile_batch", "write_grads", "batch_size", "embeddings_freq"):  # Nothing is written anyway.
        keywords.pop(name, None)
    original(callback, *args, **keywords)


@_wraps(keras.callbacks.ModelCheckpoint, "__init__")
def _new_checkpoint(original: Method, callback: Any, /, filepath: Any, *args: Any, **keywords: Any) -> None:
    if keywords.pop("period", 1) != 1:
        raise errors.UnimplementedError("Keras 3 has no `period`; give `save_freq` in batches")
    # Keras checks the name here, and `save` and `save_weights` now take any.
    original(callback, f"{filepath}.weights.h5", *args, **keywords)
    callback.filepath = str(filepath)
