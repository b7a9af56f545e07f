"""Moves biases, scales and activations into the operators before them, which saves a pass over each tensor."""

import collections
import itertools
from collections.abc import Sequence

import numpy as np

from tensorlet.compiler.backends.xnnpack import schema
from tensorlet.compiler.backends.xnnpack.graph import Value, constant, in_order
from tensorlet.core.dtypes import Array


def fuse(outputs: Sequence[Value]) -> None:
    values = in_order(outputs)
    readers = collections.Counter([*outputs, *(x for value in values for x in value.inputs)])
    private = {value for value, count in readers.items() if count == 1}
    for value in values:
        for x, other in _operands(value):
            if x in private and _absorbs(x, value, other, private):
                value.become(x)
                break


def _operands(value: Value) -> list[tuple[Value, Value | None]]:
    if value.kind in schema.ACTIVATIONS:
        return [(value.inputs[0], None)]
    pairs = [value.inputs, value.inputs[::-1]] if value.kind in ("ADD", "MUL") else []
    return [(x, other) for x, other in pairs if other.data is not None and x.shape == value.shape]


def _absorbs(x: Value, reader: Value, other: Value | None, private: set[Value]) -> bool:
    """Changes how x is made, if that can give its only reader's result."""
    if other is None:
        return _activate(x, reader.kind, private)
    if reader.kind == "ADD":
        sizes = tuple(itertools.dropwhile(lambda size: size == 1, other.shape))
        return sizes == x.shape[x.rank - len(sizes) :] and _shift(x, other.array.reshape(-1), private)
    return other.size == 1 and _scale(x, other.array.item(), private)


def _activate(x: Value, kind: str, private: set[Value]) -> bool:
    if x not in private or schema.ACTIVATION in x.options:
        return False
    if x.kind in (*schema.WEIGHTED, "ADD", "SUB", "MUL", "DIV"):
        x.options[schema.ACTIVATION] = schema.ACTIVATIONS[kind]
        return True
    return x.kind == "RESHAPE" and _activate(x.inputs[0], kind, private)


def _shift(x: Value, bias: Array, private: set[Value]) -> bool:
    if x not in private or schema.ACTIVATION in x.options:
        return False
    if x.kind in schema.WEIGHTED and len(bias) in (1, x.shape[-1]):
        x.inputs[-1] = constant(x.inputs[-1].array + bias)
        return True
    return x.kind == "RESHAPE" and _shift(x.inputs[0], bias, private)


def _scale(x: Value, factor: float, private: set[Value]) -> bool:
    """Looks through products too, which takes the scale of attention scores to the weights of the queries."""
    if x not in private or schema.ACTIVATION in x.options or not 1e-4 < abs(factor) < 1e4:
        return False
    if x.kind in schema.WEIGHTED:
        for index in (1, -1):
            x.inputs[index] = constant(x.inputs[index].array * np.float32(factor))
        return True
    return x.kind in ("RESHAPE", "TRANSPOSE", "BATCH_MATMUL") and _scale(x.inputs[0], factor, private)
