"""The wiring of a functional model, from the way Keras 2 stores it to that of Keras 3.

Keras 2 stores a call as its first argument, in which a tensor is `[layer, call, output, other arguments]`.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

Config: TypeAlias = dict[str, Any]

TENSOR = "__input__"
"""In the stored arguments of an op layer, the key of a dict that stands for the layer's input of that number."""

_CONSTANT = "_CONSTANT_VALUE"


def valid_name(name: str) -> str:
    """Keras 3 keeps the slash for paths."""
    return name.replace("/", "_")


def upgrade(old: Config, layers: list[Config]) -> Config:
    """The keys `layers`, `input_layers` and `output_layers`, given a model's old config and its upgraded layers."""
    names = {entry["name"] for entry in old["layers"]}
    kinds = {entry["name"]: layer["class_name"] for entry, layer in zip(old["layers"], layers, strict=True)}
    # Keras 2 counts the building of an inner model as its first call, unless that was put off.
    used = [*_references([old["output_layers"], [entry["inbound_nodes"] for entry in old["layers"]]], names)]
    models = {name for name, kind in kinds.items() if kind in ("Functional", "Sequential")}
    counted_from_one = models - {name for name, call, *_ in used if call == 0}

    def history(reference: list[Any]) -> list[Any]:
        name, call, output = reference[:3]
        return [valid_name(name), call - (name in counted_from_one), output]

    def tensor(reference: list[Any]) -> Any:
        if reference[0] == _CONSTANT:
            return reference[2]
        spec = {"shape": [], "dtype": "float32", "keras_history": history(reference)}
        return {"class_name": "__keras_tensor__", "config": spec}

    def output(reference: list[Any]) -> list[Any]:
        name, call, index = history(reference)
        return [name, call + (kinds[reference[0]] == "Functional"), index]  # Here alone Keras 3 counts as Keras 2 did.

    for layer, entry in zip(layers, old["layers"], strict=True):
        calls = []
        keywords: Config
        for call in entry["inbound_nodes"]:
            if layer["class_name"] == "OpLayer":
                first, keywords = bind_op(layer, entry, call, names), {}
            else:
                first, keywords = _call_arguments(entry, call, names)
            calls.append({"args": [_map(tensor, first, names)], "kwargs": _map(tensor, keywords, names)})
        layer |= {"name": valid_name(entry["name"]), "inbound_nodes": calls}
    return {
        "layers": layers,
        "input_layers": _map(history, _sole(old["input_layers"], names), names),
        "output_layers": _map(output, _sole(old["output_layers"], names), names),
    }


def bind_op(layer: Config, old: Config, call: Any, names: set[str] | None = None) -> list[Any]:
    """Puts all that is constant in an op layer's call into its config, and gives the tensors that are left."""
    names = {call[0]} if names is None else names
    tensors: list[Any] = []

    def numbered(reference: list[Any]) -> Any:
        if reference[0] == _CONSTANT:
            return reference[2]
        tensors.append(reference[:3])
        return {TENSOR: len(tensors) - 1}

    first, keywords = _map(numbered, [call, _keywords(call, names)], names)
    arguments = old["config"]
    if "node_def" in arguments:
        inputs = first if isinstance(first, list) else [first]
        for position, value in sorted((int(key), value) for key, value in arguments["constants"].items()):
            inputs.insert(position, value)
        layer["config"] |= {"node": arguments["node_def"], "args": inputs}
    elif "attr_name" in arguments:
        layer["config"] |= {"member": arguments["attr_name"], "args": [first], "keywords": keywords}
    else:
        layer["config"] |= {"function": arguments["function"], "args": [first], "keywords": keywords}
    return tensors


def _call_arguments(old: Config, call: Any, names: set[str]) -> tuple[Any, Config]:
    """The first argument of a layer's call, and the others."""
    first = _sole(call, names)
    keywords = {key: value for key, value in _keywords(call, names).items() if value is not None}
    arguments = old["config"] if isinstance(old["config"], dict) else {}
    if old["class_name"] in ("Attention", "AdditiveAttention") and arguments.get("causal"):
        keywords["use_causal_mask"] = True
    inner = arguments["layer"]["config"] if old["class_name"] == "Bidirectional" else arguments
    if "go_backwards" in inner and isinstance(first, list) and not _is_reference(first, names):
        return first[0], keywords | {"initial_state": first[1:]}  # A recurrent layer got its state as more inputs.
    return first, keywords


def _keywords(call: Any, names: set[str]) -> Config:
    first = next(_references(call, names), [])
    return dict(first[3] or {}) if len(first) == 4 else {}


def _sole(value: Any, names: set[str]) -> Any:
    return value[0] if isinstance(value, list) and len(value) == 1 and _is_reference(value[0], names) else value


def _is_reference(value: Any, names: set[str]) -> bool:
    if not (isinstance(value, list) and len(value) in (3, 4) and isinstance(value[0], str)):
        return False
    return value[0] == _CONSTANT or (value[0] in names and isinstance(value[1], int))


def _references(value: Any, names: set[str]) -> Iterator[list[Any]]:
    if _is_reference(value, names):
        yield value
        value = value[3:]
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _references(item, names)


def _map(replace: Callable[[list[Any]], Any], value: Any, names: set[str]) -> Any:
    if _is_reference(value, names):
        return replace(value)
    if isinstance(value, dict):
        return {key: _map(replace, item, names) for key, item in value.items()}
    return [_map(replace, item, names) for item in value] if isinstance(value, list | tuple) else value
