"""The Python objects and functions of a TF2 SavedModel, each restored when it is first reached."""

import functools
import os
import weakref
from collections.abc import Sequence
from typing import Any

from tensorlet.core import dtypes, errors, limits
from tensorlet.core.composites import flat_specs
from tensorlet.core.signature import as_bytes
from tensorlet.core.tensor import AssetPath, HostTensor, Operand, Tensor
from tensorlet.functions.arguments import Parameters
from tensorlet.functions.concrete import ConcreteFunction
from tensorlet.functions.polymorphic import RestoredFunction
from tensorlet.model import structures
from tensorlet.model.calls import ModelCall
from tensorlet.model.closure import Closure
from tensorlet.model.placement import ResourcePlacement


class MissingAttributeError(errors.NotFoundError, AttributeError):
    """NOT_FOUND, and also what `hasattr` expects."""


class RestoredObject:
    """A saved module, layer or other object. It has the attributes that were saved, and is callable if it was."""

    def __init__(self, restorer: "Restorer", children: dict[str, int]) -> None:
        self._restorer = restorer
        self._children = children

    def __getattr__(self, name: str) -> Any:
        if name not in self.__dict__.get("_children", ()):
            public = [child for child in self.__dict__.get("_children", ()) if not child.startswith("_")]
            raise MissingAttributeError(f"no attribute {name!r} was saved; there are {errors.choices(public)}")
        child = saved_child(self, name)
        if name == "trainable_variables" and isinstance(child, list):
            return [
                variable for variable in child if getattr(variable, "trainable", True)
            ]  # Some may be frozen by now.
        return self.__dict__.setdefault(name, child)

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        if "__call__" not in self._children:
            functions = [name for name, kind in saved_kinds(self).items() if kind.endswith("function")]
            raise errors.NotFoundError(
                f"{self!r} was saved without __call__; its functions are {errors.choices(functions)}"
            )
        return saved_child(self, "__call__")(*args, **keywords)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self._children})

    def __repr__(self) -> str:
        return f"<restored object with {errors.choices(name for name in self._children if not name.startswith('_'))}>"


def saved_kinds(parent: RestoredObject) -> dict[str, str]:
    """The kind of each saved attribute, such as "variable". Not a method, as that would hide one of its name."""
    return {name: parent._restorer.placement.objects.kind(child) for name, child in parent._children.items()}


def saved_child(parent: RestoredObject, name: str) -> Any:
    """A saved attribute, which its parent keeps alive from now on."""
    held: dict[str, Any] = vars(parent).setdefault("_restored", {})
    if name not in held:
        held.setdefault(name, parent._restorer.restore(parent._children[name], name, {}))
    return held[name]


class Asset(Operand):
    """A file that is saved with a model. Ops take it for its path."""

    dtype = dtypes.string

    def __init__(self, path: Any) -> None:
        is_text = isinstance(path, str | bytes | os.PathLike)
        self.asset_path = AssetPath(dtypes.box(as_bytes(path)), dtypes.string) if is_text else path

    def as_tensor(self, dtype: dtypes.DType | None = None) -> Tensor:
        return self.asset_path

    def __repr__(self) -> str:
        return f"<asset {self.asset_path.numpy().item()!r}>"


class Restorer:
    """The maker of a model's restored objects. They refer to it, so it holds them weakly."""

    def __init__(self, placement: ResourcePlacement) -> None:
        self.placement = placement
        self._restored = weakref.WeakValueDictionary[int, Any]()

    def restore(self, object_id: int, name: str, containers: dict[int, Any], depth: int = 0) -> Any:
        """Lists and dicts are restored with their items, each once and noted in `containers`, and all else lazily."""
        limits.CALL_DEPTH.check(depth, "the nesting of saved lists and dicts")
        with self.placement.lock:
            value = containers.get(object_id, self._restored.get(object_id))
            if value is None:
                value = self._create(object_id, name, containers, depth)
                (containers if isinstance(value, list | tuple | dict) else self._restored)[object_id] = value
            return value

    def _create(self, object_id: int, name: str, containers: dict[int, Any], depth: int) -> Any:
        placement, objects = self.placement, self.placement.objects
        node, children = objects.node(object_id), objects.children(object_id)
        match objects.kind(object_id):
            case "variable":
                return placement.variables[objects.value(object_id).item()]
            case "constant":
                return HostTensor(value := objects.value(object_id), dtypes.from_numpy(value.dtype))
            case "asset":
                return Asset(HostTensor(objects.value(object_id), dtypes.string))
            case "function":
                parameters = structures.decode_parameters(node.function.function_spec)
                names = list(node.function.concrete_functions)
                return RestoredFunction(name, parameters, lambda: [_concrete(placement, n, parameters) for n in names])
            case "bare_concrete_function":
                bare = node.bare_concrete_function
                parameters = structures.decode_parameters(bare.function_spec)
                return _concrete(placement, bare.concrete_function_name, parameters, list(bare.argument_keywords))
            case "resource":
                resource = RestoredObject(self, children)
                vars(resource)["resource_handle"] = placement.place(objects.value(object_id))
                return resource
        identifier, restore = node.user_object.identifier, self.restore
        if identifier in ("trackable_dict_wrapper", "signature_map"):
            return {key: restore(child, key, containers, depth + 1) for key, child in children.items()}
        is_sequence = identifier in ("trackable_list_wrapper", "trackable_tuple_wrapper")
        if is_sequence and all(key.isdecimal() and len(key) < 8 for key in children):
            # Items that hold no state were not saved.
            items = {int(key): restore(child, key, containers, depth + 1) for key, child in children.items()}
            listed = [items.get(index) for index in range(max(items, default=-1) + 1)]
            return tuple(listed) if identifier == "trackable_tuple_wrapper" else listed
        return RestoredObject(self, children)


def _concrete(
    placement: ResourcePlacement, name: str, parameters: Parameters, flat_names: Sequence[str] | None = None
) -> ConcreteFunction:
    saved = placement.objects.concrete(name)
    match structures.decode(saved.canonicalized_input_signature):
        case (tuple() | list() as args, dict() as keywords):
            inputs = tuple(args), keywords
        case _:  # Functions made from TF1 graphs have only flat arguments.
            inputs = (), {}
    outputs = structures.decode(saved.output_signature)
    return ConcreteFunction(
        parameters, inputs, outputs, functools.partial(_bind, placement, name, inputs, outputs), flat_names
    )


def _bind(placement: ResourcePlacement, name: str, inputs: Any, outputs: Any) -> ModelCall:
    closure = placement.objects.closure(name)
    function, (takes, gives) = closure.function, ([spec.dtype for spec in flat_specs(s)] for s in (inputs, outputs))
    if takes and takes != [param.fact.dtype for param in function.params[: closure.arity]]:
        raise errors.InvalidArgumentError(f"{function!r} does not take what the model says")
    if gives != list(function.result_dtypes[: len(gives)]):
        raise errors.InvalidArgumentError(f"{function!r} does not return what the model says")
    # Calls are checked against the specs, so the compiler may rely on their sizes.
    declared = function.with_shapes([spec.fact.shape for spec in flat_specs(inputs)])
    return ModelCall(Closure(declared, closure.captures), placement, name)
