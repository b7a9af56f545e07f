"""Finding the variables and functions that an object holds."""

import dataclasses
import inspect
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from tensorlet.core import errors, logs
from tensorlet.core.tensor import AssetPath
from tensorlet.functions.concrete import ConcreteFunction
from tensorlet.functions.polymorphic import PolymorphicFunction
from tensorlet.model.loading import Model
from tensorlet.model.restored import Asset, RestoredObject, saved_child, saved_kinds
from tensorlet.model.saving import traces, trackables
from tensorlet.runtime.variable import Variable, unwrap


@dataclasses.dataclass(eq=False)
class Item:
    value: Any
    path: tuple[str, ...]
    """The shortest way to it from the root."""
    children: dict[str, "Item"] = dataclasses.field(default_factory=dict)
    traces: list[ConcreteFunction] = dataclasses.field(default_factory=list)


def walk(root: Any, members: Callable[[Any], dict[str, Any]] | None = None) -> list[Item]:
    """The root, and every object below it that leads to a variable, a function or, for a checkpoint, a table."""
    items = {id(root): Item(root, ())}
    queue, parents = list(items.values()), defaultdict[Item, list[Item]](list)
    for item in queue:
        for name, value in (members or _members)(item.value).items():
            if id(value) not in items:
                queue.append(items.setdefault(id(value), Item(value, (*item.path, name))))
            item.children[name] = items[id(value)]
            parents[items[id(value)]].append(item)
    leading = [item for item in queue if isinstance(item.value, (Variable, AssetPath, *traces.FUNCTIONS))]
    leading += [item for item in queue if members and isinstance(item.value, trackables.MutableTable)]
    kept = {queue[0], *leading}
    for item in leading:
        leading += [parent for parent in dict.fromkeys(parents[item]) if parent not in kept]
        kept.update(parents[item])
    for item in kept:
        item.children = {name: child for name, child in item.children.items() if child in kept}
    return [item for item in queue if item in kept]


def _members(value: Any) -> dict[str, Any]:
    if isinstance(value, (Variable, AssetPath, *traces.FUNCTIONS)) or inspect.ismodule(value) or inspect.isclass(value):
        return {}
    if isinstance(value, RestoredObject):
        return _restored_members(value)
    if isinstance(value, Mapping):
        members = {str(key): item for key, item in value.items()}
    elif isinstance(value, list | tuple):
        members = {str(index): item for index, item in enumerate(value)}
    else:
        members = {}
        for name in dir(type(value)) if hasattr(value, "__dict__") or hasattr(value, "__slots__") else ():
            declared = inspect.getattr_static(type(value), name, None)
            is_slot = inspect.ismemberdescriptor(declared) and not name.startswith("__")
            if is_slot or isinstance(declared, PolymorphicFunction):
                members[name] = getattr(value, name, None)
        members.update(getattr(value, "__dict__", {}))
    members = {name: item.asset_path if isinstance(item, Asset) else item for name, item in members.items()}
    return {n: unwrap(item) for n, item in members.items() if not isinstance(item, int | float | str | bytes | None)}


def _restored_members(restored: RestoredObject) -> dict[str, Any]:
    """A loaded model keeps its own functions. Those of its layers, which it does not call, would only add bulk."""
    is_model = isinstance(restored, Model)
    members = {}
    for name, kind in saved_kinds(restored).items():
        if kind in ("variable", "user_object") and name not in ("signatures", "keras_api"):
            members[name] = saved_child(restored, name)
        elif is_model and kind.endswith("function") and not name.startswith(("_default", "call_and_return")):
            try:
                traces.traces_of(function := saved_child(restored, name))
                members[name] = function
            except errors.OpError as error:
                logs.get_logger(__name__).warning("The loaded function %r is left out: %s", name, error.message)
    if isinstance(restored, Model):
        members.setdefault("variables", restored.variables)
    return members
