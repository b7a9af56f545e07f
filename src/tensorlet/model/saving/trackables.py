"""The objects that an object-based checkpoint follows, and the names by which it reaches their parts."""

from collections.abc import Callable, Mapping
from typing import Any

from tensorlet.core import errors
from tensorlet.model.restored import RestoredObject, saved_child, saved_kinds
from tensorlet.runtime.variable import Variable, unwrap

_CONTAINERS = (list, tuple, Mapping)
_OWN_PACKAGE = "tensorlet.api."
# Keras 2 and Keras 3 order these lists differently, and all that is in them has a name too.
_UNRELIABLE_LISTS = ("_variables", "variables", "trainable_variables", "non_trainable_variables", "keras_api")


class Trackable:
    """An object whose attributes a checkpoint follows."""

    def tracked_members(self) -> dict[str, Any]:
        return vars(self)


class MutableTable:
    """A table whose entries a checkpoint holds."""

    export: Callable[..., tuple[Any, Any]]
    restore: Callable[[Any, Any], Any]


def is_keras_object(value: Any) -> bool:
    return any(base.__name__ == "KerasSaveable" for base in type(value).__mro__)


def _is_followed(value: Any) -> bool:
    """Our own objects with state, such as optimisers and random generators, keep it in variables."""
    if isinstance(value, (Variable, Trackable, RestoredObject, *_CONTAINERS)) or is_keras_object(value):
        return True
    return hasattr(value, "__dict__") and type(value).__module__.startswith(_OWN_PACKAGE)


def members(value: Any) -> dict[str, Any]:
    """The parts of an object by name."""
    found: Mapping[str, Any]
    if isinstance(value, Variable):
        return {}
    if isinstance(value, RestoredObject):
        kinds = saved_kinds(value).items()
        found = {name: saved_child(value, name) for name, kind in kinds if kind in ("variable", "user_object")}
    elif isinstance(value, Trackable):
        found = value.tracked_members()
    elif isinstance(value, Mapping):
        found = {str(key): item for key, item in value.items()}
    elif isinstance(value, list | tuple):
        found = dict(zip(getattr(value, "_fields", None) or map(str, range(len(value))), value, strict=True))
    else:
        found = {**_keras_2_names(value), **vars(value)} if is_keras_object(value) else vars(value)
    return {name: part for name, item in list(found.items()) if _is_followed(part := unwrap(item))}


def saved_members(value: Any) -> dict[str, Any]:
    """As `members`, but it refuses an iterator, whose position would be lost."""
    if type(value).__module__.startswith(_OWN_PACKAGE) and hasattr(type(value), "get_next"):
        raise errors.UnimplementedError(f"a checkpoint cannot hold the state of a {type(value).__name__}")
    return members(value)


def _keras_2_names(layer: Any) -> dict[str, Any]:
    """Keras 2 tracks a weight under its name, and the layers of a Sequential or a functional model by number."""
    own = [*getattr(layer, "_trainable_variables", ()), *getattr(layer, "_non_trainable_variables", ())]
    names = {weight.name: weight for weight in own} if hasattr(layer, "weights") else {}
    if hasattr(layer, "iterations"):
        names.update(iter=layer.iterations)
    if any(base.__name__ in ("Functional", "Sequential") for base in type(layer).__mro__):
        with_weights = [inner for inner in layer.layers if inner.weights or not inner.built]
        if all(inner.built for inner in with_weights):
            names.update((f"layer_with_weights-{number}", inner) for number, inner in enumerate(with_weights))
    return names


def restorable_members(value: Any) -> dict[str, Any]:
    found = members(value)
    return {n: part for n, part in found.items() if n not in _UNRELIABLE_LISTS} if is_keras_object(value) else found
