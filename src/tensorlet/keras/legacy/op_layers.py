"""The layers that Keras 2 made of TensorFlow's functions and ops, where a program applied them to symbolic tensors.

A file names the function, so only those that compute are looked up: none that reaches files or runs Python.
"""

import functools
import importlib
import operator
import types
from collections.abc import Callable, Sequence
from typing import Any

import keras
from google.protobuf import json_format

from tensorlet import proto
from tensorlet.core import errors, nest, registry
from tensorlet.core.apply import apply, convert
from tensorlet.core.dtypes import DType
from tensorlet.core.registry import STATEFUL, Tag
from tensorlet.formats.graph.attrs import decode_attr
from tensorlet.formats.graph.nodes import require_ops
from tensorlet.keras.legacy.configs import Config
from tensorlet.keras.legacy.layers import registered
from tensorlet.keras.legacy.topology import TENSOR

_TOP_LEVEL = ("arrays", "clipping", "dtypes", "math", "products")
_MODULES = ("bitwise", "image", "linalg", "math", "nn", "ragged", "random", "signal", "sparse", "strings")
# Keras stored these under the name of their first version, which means the same.
_SAME_IN_V1 = (
    "boolean_mask",
    "floor_div",
    "gather",
    "gather_nd",
    "norm",
    "pad",
    "shape",
    "size",
    "squeeze",
    "transpose",
)
_ELLIPSIS = {"class_name": "__ellipsis__"}
_MEMBERS = ("values", "row_splits", "flat_values", "indices", "dense_shape", "to_tensor", "to_sparse", "row_lengths")


def _getitem(tensor: Any, slice_spec: Any, var: None = None) -> Any:
    def index(item: Any) -> Any:
        if isinstance(item, dict):
            return ... if item.get("class_name") == "__ellipsis__" else slice(item["start"], item["stop"], item["step"])
        return item

    return convert(tensor)[tuple(map(index, slice_spec if isinstance(slice_spec, list | tuple) else [slice_spec]))]


def _binary(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def call(x: Any, y: Any = None, other: Any = None, name: str | None = None) -> Any:
        return function(x, other if y is None else y)

    return call


_OPERATORS = {
    "__operators__.getitem": _getitem,
    "__operators__.add": _binary(operator.add),
    "__operators__.eq": _binary(operator.eq),
    "__operators__.ne": _binary(operator.ne),
    "floor_div": _binary(operator.floordiv),
}


def _function(symbol: str) -> Callable[..., Any]:
    short = symbol.removeprefix("compat.v1.")
    module, _, name = (short if short in _SAME_IN_V1 else symbol).rpartition(".")
    if found := _OPERATORS.get(symbol) or _OPERATORS.get(short):
        return found
    for part in _TOP_LEVEL if not module else [module] if module in _MODULES else []:
        if name in (source := importlib.import_module(f"tensorlet.api.{part}")).__all__:
            return getattr(source, name)
    raise errors.UnimplementedError(f"the model has a layer that calls tf.{symbol:.80}, which is not supported there")


def _symbol(function: Callable[..., Any]) -> str:
    """The name under which `_function` finds one again."""
    part = function.__module__.removeprefix("tensorlet.api.").partition(".")[0]
    return function.__name__ if part not in _MODULES else f"{part}.{function.__name__}"


def _member(name: str, tensor: Any, args: Sequence[Any] | None = None, kwargs: Config | None = None) -> Any:
    if name not in _MEMBERS:
        raise errors.UnimplementedError(f"the model has a layer that takes a tensor's {name!r}, which is not supported")
    member = getattr(tensor, name)
    return member if args is None else member(*args, **(kwargs or {}))


def _op(definition: Config) -> Callable[..., Any]:
    node = json_format.ParseDict(definition, proto.NodeDef(), ignore_unknown_fields=True)
    require_ops([node.op])
    op = registry.lookup(node.op)
    if op.tags & STATEFUL & ~Tag.RANDOM or op.function_attrs:
        raise errors.UnimplementedError(
            f"the model has a layer that runs the op {node.op!r}, which does more than compute"
        )
    declared = op.signature.attrs
    attrs = {
        key: decode_attr(declared[key], value, _no_function) for key, value in node.attr.items() if key in declared
    }

    def run(*inputs: Any) -> Any:
        left = iter(inputs)
        groups = [[convert(next(left), dtype) for dtype in arg.declared_dtypes(attrs)] for arg in op.signature.inputs]
        grouped = [group if arg.is_list else group[0] for arg, group in zip(op.signature.inputs, groups, strict=True)]
        return apply(node.op, *grouped, **attrs)

    return run


def _no_function(reference: proto.NameAttrList) -> Any:
    raise errors.InvalidArgumentError(f"a layer's op cannot call the function {reference.name!r}")


@registered
class OpLayer(keras.Layer):
    """Applies a function of TensorFlow's, a member of a tensor, or the op of a node, to its list of inputs."""

    def __init__(
        self,
        args: Sequence[Any],
        keywords: Config | None = None,
        *,
        function: str | Callable[..., Any] | None = None,
        member: str | None = None,
        node: Config | None = None,
        **others: Any,
    ) -> None:
        super().__init__(autocast=False, **others)
        stored = {"args": args, "keywords": keywords, "function": function, "member": member, "node": node}
        self._stored = types.MappingProxyType(stored)  # Keras would wrap a dict, and the lists in it.
        if node:
            self._function = _op(node)
        elif member:
            self._function = functools.partial(_member, member)
        elif callable(function):
            self._function, stored["function"] = function, _symbol(function)
        else:
            self._function = _function(function or "")

    def call(self, inputs: Any) -> Any:
        tensors = inputs if isinstance(inputs, list | tuple) else [inputs]

        def fill(value: Any) -> Any:
            if isinstance(value, dict):
                return tensors[value[TENSOR]] if TENSOR in value else {key: fill(item) for key, item in value.items()}
            return list(map(fill, value)) if isinstance(value, list | tuple) else value

        return self._function(*fill(self._stored["args"]), **fill(self._stored["keywords"] or {}))

    def compute_mask(self, inputs: Any, previous_mask: Any) -> None:
        """A mask ends here, and with no warning."""

    def get_config(self) -> Config:
        return {"name": self.name, **self._stored}


def apply_symbolically(function: str | Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    """A function's result for Keras's symbolic tensors: that of a new layer, which applies it."""
    tensors: list[Any] = []

    def numbered(value: Any) -> Any:
        if isinstance(value, keras.KerasTensor):
            tensors.append(value)
            return {TENSOR: len(tensors) - 1}
        return value.name if isinstance(value, DType) else value

    args, keywords = nest.map_structure(numbered, (args, keywords))
    return OpLayer(args, keywords, function=function)(tensors)


def slice_symbolically(tensor: Any, key: Any) -> Any:
    """`tensor[key]`, whose bounds may be symbolic too."""
    items = key if isinstance(key, tuple) else (key,)
    if not any(isinstance(item, slice) and _is_symbolic((item.start, item.stop, item.step)) for item in items):
        return keras.ops.get_item(tensor, key)
    stored = [
        {"start": item.start, "stop": item.stop, "step": item.step} if isinstance(item, slice) else item
        for item in items
    ]
    return apply_symbolically("__operators__.getitem", tensor, [_ELLIPSIS if item is ... else item for item in stored])


def _is_symbolic(values: Sequence[Any]) -> bool:
    return any(isinstance(value, keras.KerasTensor) for value in values)
