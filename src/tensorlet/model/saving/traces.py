"""The functions of an exported model: their traces, and the messages that describe their arguments."""

import collections
import itertools
import keyword
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from tensorlet import proto
from tensorlet.core import dtypes, errors, logs, nest
from tensorlet.core.apply import convert
from tensorlet.core.composites import CompositeSpec, RaggedTensorSpec, SparseTensorSpec, flat_specs
from tensorlet.core.specs import TensorSpec
from tensorlet.core.tensor import Tensor
from tensorlet.core.tensor_proto import encode_shape, encode_tensor
from tensorlet.functions.concrete import ConcreteFunction, trace
from tensorlet.functions.polymorphic import PolymorphicFunction
from tensorlet.model.calls import ModelCall

FUNCTIONS = (PolymorphicFunction, ConcreteFunction)

_FullArgSpec = collections.namedtuple(  # type: ignore[name-match]
    "FullArgSpec", "args varargs varkw defaults kwonlyargs kwonlydefaults annotations"
)


def encode(value: Any) -> proto.StructuredValue:
    fields: dict[str, Any]
    match value:
        case None:
            fields = {"none_value": {}}
        case bool():
            fields = {"bool_value": value}
        case int():
            fields = {"int64_value": value}
        case float():
            fields = {"float64_value": value}
        case str():
            fields = {"string_value": value}
        case dtypes.DType():
            fields = {"tensor_dtype_value": value.as_datatype_enum}
        case np.ndarray() | Tensor():  # The default value of an argument.
            tensor = convert(value)
            fields = {"tensor_value": encode_tensor(tensor.host_array(), tensor.dtype)}
        case TensorSpec():
            spec = {"name": value.name, "shape": encode_shape(value.shape), "dtype": value.dtype.as_datatype_enum}
            fields = {"tensor_spec_value": spec}
        case SparseTensorSpec():
            fields = _type_spec(value, proto.TypeSpecProto.SPARSE_TENSOR_SPEC)
        case RaggedTensorSpec():
            fields = _type_spec(
                value, proto.TypeSpecProto.RAGGED_TENSOR_SPEC, value.ragged_rank, value.row_splits_dtype
            )
        case tuple() if hasattr(value, "_fields"):
            pairs = [{"key": key, "value": encode(item)} for key, item in zip(value._fields, value, strict=True)]
            fields = {"named_tuple_value": {"name": type(value).__name__, "values": pairs}}
        case tuple() | list():
            fields = {"list_value" if isinstance(value, list) else "tuple_value": {"values": list(map(encode, value))}}
        case Mapping() if all(isinstance(key, str) for key in value):
            fields = {"dict_value": {"fields": {key: encode(item) for key, item in value.items()}}}
        case _:
            raise errors.BadValueError(
                f"a saved function cannot take or return {value!r:.80}; only tensors, numbers, strings, dtypes and "
                "None can be saved, alone or in lists, tuples and dicts with string keys"
            )
    return proto.StructuredValue(**fields)


def _type_spec(spec: CompositeSpec, kind: int, *more: Any) -> dict[str, Any]:
    state = [{"tensor_shape_value": encode_shape(spec.shape)}, *map(encode, (spec.dtype, *more))]
    fields = {"type_spec_class_name": type(spec).__name__, "num_flat_components": len(spec.components)}
    return {"type_spec_value": {"type_spec_class": kind, "type_state": {"tuple_value": {"values": state}}, **fields}}


def traces_of(function: PolymorphicFunction | ConcreteFunction) -> list[ConcreteFunction]:
    """A loaded function is traced anew, around its graph: the same graph in two models captures different objects."""
    return [
        trace(own, *own.structured_input_signature, own.parameters)[0] if isinstance(own.bound_call, ModelCall) else own
        for own in ([function] if isinstance(function, ConcreteFunction) else function.concrete_functions)
    ]


def function_spec(function: PolymorphicFunction | ConcreteFunction) -> proto.FunctionSpec:
    """The Python signature, by which a loader binds arguments and fills in defaults."""
    given = function.parameters if isinstance(function, PolymorphicFunction) else function.optional_parameters
    # Python allows a default only where all later parameters have one.
    optional = list(itertools.takewhile(given.defaults.__contains__, reversed(given.positional)))
    defaults = tuple(given.defaults[name] for name in reversed(optional))
    named = {name: given.defaults[name] for name in given.keyword_only if name in given.defaults}
    names = list(given.positional), given.varargs, given.varkw
    spec = _FullArgSpec(*names, defaults or None, list(given.keyword_only), named or None, {})
    return proto.FunctionSpec(fullargspec=encode(spec), input_signature=encode(None))


def as_signature(key: str, function: Any) -> ConcreteFunction:
    """A trace that takes each tensor by keyword, and returns a flat dict."""
    found = traces_of(function) if isinstance(function, FUNCTIONS) else []
    if len(found) != 1:
        raise errors.BadValueError(
            f"signature {key!r} needs a concrete function or a tl.function with input_signature, not {function!r:.80}"
        )
    [concrete] = found
    specs = _named_inputs(key, concrete)

    def signature(**tensors: Any) -> dict[str, Any]:
        result = concrete.call_flat([tensors[name] for name in specs])
        if not isinstance(result, Mapping):
            listed = result if isinstance(result, list | tuple) else [] if result is None else [result]
            result = {f"output_{index}": item for index, item in enumerate(listed)}
        if nested := [name for name, item in result.items() if item is None or nest.is_nested(item)]:
            raise errors.BadValueError(f"output {nested[0]!r} of signature {key!r} must be one tensor")
        return dict(result)

    return trace(signature, (), specs)[0]


def _named_inputs(key: str, concrete: ConcreteFunction) -> dict[str, TensorSpec]:
    """In the order of the flat arguments. A tensor is named by its spec, its key in a dict, or its parameter.

    As in TensorFlow, the components of a sparse or ragged `x` are `x`, `x_1` and so on.
    """
    args, keywords = concrete.structured_input_signature
    names = concrete.parameters.positional
    specs: dict[str, TensorSpec] = {}

    def add(stem: str, value: Any) -> None:
        if isinstance(value, Mapping):
            for name in sorted(value):
                add(str(name), value[name])
        elif nest.is_nested(value):
            for index, item in enumerate(value):
                add(f"{stem}_{index}" if index else stem, item)
        elif isinstance(value, CompositeSpec):
            add(stem, flat_specs(value))
        elif isinstance(value, TensorSpec):
            name = re.sub(r"\W", "_", value.name or stem)
            name = name if name.isidentifier() and not keyword.iskeyword(name) else f"arg_{name}"
            if name in specs:
                raise errors.BadValueError(f"signature {key!r} has two inputs named {name!r}; name their specs")
            specs[name] = TensorSpec(value.shape, value.dtype, name)

    for index, value in enumerate(args):
        add(names[index] if index < len(names) else f"args_{index}", value)
    add("", keywords)
    return specs


def warn_untraced(name: str) -> None:
    logs.get_logger(__name__).warning("%r has no input_signature and was never called, so it is saved empty", name)
