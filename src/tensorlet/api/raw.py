"""Python functions for ops, as `tl.raw_ops` offers them."""

import collections
import functools
import inspect
import keyword
from collections.abc import Callable
from typing import Any

from tensorlet.core import dtypes, errors
from tensorlet.core.apply import apply_named, convert
from tensorlet.core.registry import Op
from tensorlet.core.signature import REQUIRED, Arg, Attr
from tensorlet.core.tensor import Tensor, to_array

# Where TensorFlow's Python functions name an argument differently from its op definitions.
_REDUCTIONS = ("All", "Any", "EuclideanNorm", "Max", "Mean", "Min", "Prod", "Sum")
_RENAMED = {
    **{(op, "reduction_indices"): "axis" for op in _REDUCTIONS},
    ("ExpandDims", "dim"): "axis",
    ("Select", "t"): "x",
    ("Select", "e"): "y",
    ("Split", "split_dim"): "axis",
    ("SplitV", "split_dim"): "axis",
    ("Squeeze", "squeeze_dims"): "axis",
    ("Where", "input"): "condition",
}


def python_name(op: Op, name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) else _RENAMED.get((op.name, name), name)


def given_attrs(op: Op) -> list[Attr]:
    """The attributes that the inputs do not settle, with the required ones first."""
    inferred = {name for arg in op.signature.inputs for name in (arg.type_attr, arg.count_attr, arg.types_attr)}
    attrs = [attr for attr in op.signature.attrs.values() if attr.name not in inferred]
    return sorted(attrs, key=lambda attr: attr.default is not REQUIRED)


def python_signature(op: Op) -> inspect.Signature:
    make = inspect.Parameter
    parameters = [make(python_name(op, arg.name), make.POSITIONAL_OR_KEYWORD) for arg in op.signature.inputs]
    for attr in given_attrs(op):
        default = make.empty if attr.default is REQUIRED else attr.default
        parameters.append(make(python_name(op, attr.name), make.KEYWORD_ONLY, default=default))
    if all(parameter.name != "name" for parameter in parameters):
        parameters.append(make("name", make.KEYWORD_ONLY, default=None))
    return inspect.Signature(parameters)


def summary(op: Op) -> str:
    def show(args: tuple[Arg, ...]) -> str:
        kinds = [arg.types_attr or arg.type_attr or arg.dtype for arg in args]
        return ", ".join(f"{a.name}: {f'list of {k}' if a.is_list else k}" for a, k in zip(args, kinds, strict=True))

    return f"{op.name}({show(op.signature.inputs)}) -> ({show(op.signature.outputs)})"


@functools.cache
def outputs_type(op: Op) -> Callable[..., Any]:
    """The named tuple of an op that has several outputs."""
    name = op.name.rpartition(">")[2].lstrip("_")  # Without a namespace, such as `TFText>`.
    return collections.namedtuple(name, [arg.name for arg in op.signature.outputs], rename=True)


def make_function(op: Op) -> Callable[..., Any]:
    names = [*(arg.name for arg in op.signature.inputs), *op.signature.attrs]
    renamed = {python_name(op, name): name for name in names}
    input_names = [python_name(op, arg.name) for arg in op.signature.inputs]
    result_type = outputs_type(op) if len(op.signature.outputs) > 1 else None
    special = [attr for attr in op.signature.attrs.values() if attr.kind in ("func", "tensor")]

    def function(*inputs: Any, **keywords: Any) -> Any:
        label = None if "name" in names else keywords.pop("name", None)
        if keywords:
            if not inputs and keywords.keys() >= set(input_names):
                inputs = tuple(map(keywords.pop, input_names))
            keywords = {
                renamed.get(key, key): value
                for key, value in keywords.items()
                if value is not None or _takes_none(op, renamed.get(key, key))
            }
            for attr in special:
                if attr.name in keywords:
                    keywords[attr.name] = _attr_value(attr, keywords[attr.name], keywords.get("dtype"))
        result = apply_named(label, op.name, *inputs, **keywords)
        return result if result_type is None else result_type(*result)

    function.__name__ = function.__qualname__ = op.name
    function.__module__ = "tensorlet.raw_ops"
    function.__doc__ = summary(op)
    function.__signature__ = python_signature(op)  # type: ignore[attr-defined]
    return function


def _takes_none(op: Op, key: str) -> bool:
    """For a required shape None means unknown. For any other attribute it asks for the default."""
    attr = op.signature.attrs.get(key)
    return attr is None or (attr.kind == "shape" and attr.default is REQUIRED)


def _attr_value(attr: Attr, value: Any, dtype: Any) -> Any:
    if attr.kind == "tensor":
        wanted = None if dtype is None else dtypes.as_dtype(dtype)
        return convert(value).host_array() if isinstance(value, Tensor) else to_array(value, wanted)[0]
    try:
        return [_function_of(item) for item in value] if attr.is_list else _function_of(value)
    except TypeError:
        raise errors.InvalidArgumentError(f"attribute {attr.name!r} must be a list of functions") from None


def _function_of(value: Any) -> Any:
    return getattr(value, "ir_function", value)
