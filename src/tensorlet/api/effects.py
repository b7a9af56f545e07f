"""Ops that are run for their effect, and the order in which they run."""

import pprint
import sys
from typing import Any

from tensorlet.api import arrays, nest
from tensorlet.api.factories import one
from tensorlet.core import composites, dtypes, errors
from tensorlet.core.apply import apply, convert, current_mode
from tensorlet.core.composites import Composite, RaggedTensor
from tensorlet.core.tensor import Operand, Tensor
from tensorlet.graphs import Graph, Operation, control_dependencies

__all__ = ["group", "no_op", "print", "timestamp", "tuple"]

_PLACE = "\0\1"  # No repr has it.


def effect(name: str | None, op: str, /, *inputs: Any, **attrs: Any) -> Operation | None:
    """Applies an op that has no outputs. Only a graph has something to stand for it."""
    if isinstance(graph := current_mode(), Graph):
        return graph.create_op(op, inputs, name=name, attrs=attrs)
    apply(op, *inputs, **attrs)
    return None


def no_op(name: str | None = None) -> Operation | None:
    return effect(name, "NoOp")


def group(*inputs: Any, name: str | None = None) -> Operation | None:
    """In a graph, an operation that runs all these. Elsewhere they run in program order anyway."""
    with control_dependencies([x for x in nest.flatten(inputs, expand_composites=True) if x is not None]):
        return no_op(name or "group_deps")


def tuple(tensors: Any, control_inputs: Any = None, name: str | None = None) -> Any:
    """The tensors, each of which a graph gives only once it has computed them all and run `control_inputs`."""
    if current_mode().is_eager:
        return tensors
    tensors = [x if x is None or isinstance(x, Operation) else convert(x) for x in tensors]
    with control_dependencies([group(tensors, control_inputs)]):
        return [x if x is None else group(x) if isinstance(x, Operation) else arrays.identity(x, name) for x in tensors]


def timestamp(name: str | None = None) -> Tensor:
    return one(name, "Timestamp")


class _Place:
    def __repr__(self) -> str:
        return _PLACE


def _template(value: Any, tensors: list[Tensor]) -> str:
    """The text of a value, with a place for each tensor in it, which joins `tensors`."""
    if isinstance(value, RaggedTensor) and current_mode().is_eager:
        return str(value.to_list())
    if isinstance(value, Composite):
        parts = composites.components(value)
        tensors += parts
        return f"{type(value).__name__}({', '.join([_PLACE] * len(parts))})"
    if not nest.is_nested(value) and not isinstance(value, Operand):
        return value if isinstance(value, str) else pprint.pformat(value)
    leaves = nest.flatten(value)
    tensors += [convert(leaf) for leaf in leaves if isinstance(leaf, Operand)]
    if not any(isinstance(leaf, Operand) for leaf in leaves):
        return pprint.pformat(value)
    return pprint.pformat(nest.pack_sequence_as(value, [_Place() if isinstance(x, Operand) else x for x in leaves]))


def print(
    *inputs: Any,
    output_stream: Any = None,
    summarize: int = 3,
    sep: str = " ",
    end: str = "\n",
    name: str | None = None,
) -> Operation | None:
    """Prints each time it runs: to `sys.stderr`, or to `sys.stdout` or "file://PATH". -1 summarises nothing."""
    streams = {id(None): "stderr", id(sys.stderr): "stderr", id(sys.stdout): "stdout"}
    if (stream := streams.get(id(output_stream), output_stream)) not in streams.values() and not str(stream).startswith(
        "file://"
    ):
        raise errors.BadValueError(f"output_stream must be sys.stdout, sys.stderr or 'file://PATH', not {stream!r}")
    tensors: list[Tensor] = []
    template = sep.join(_template(value, tensors) for value in inputs)
    if template == _PLACE and tensors[0].dtype is dtypes.string and tensors[0].ndim == 0:
        text = tensors[0]  # A lone string has no quotes.
    else:
        text = one(None, "StringFormat", tensors, template=template, placeholder=_PLACE, summarize=summarize)
    return effect(name, "PrintV2", text, output_stream=stream, end=end)
