"""Finds signatures that differ only in their names.

Keras exports each model under two, and a plan for each would double the memory that its packed weights take.
"""

from typing import Any

import numpy as np

from tensorlet.core import dtypes
from tensorlet.core.ir import Function
from tensorlet.core.tensor import Tensor
from tensorlet.model.signatures import Signature

# Aliases are thin wrappers of one function, and a function may call itself.
_MAX_DEPTH = 4


def are_aliases(a: Signature, b: Signature) -> bool:
    takes, gives = a.structured_input_signature[1], a.structured_outputs
    if (takes, gives) != (b.structured_input_signature[1], b.structured_outputs):
        return False
    first, second = a.bound_call, b.bound_call
    return (
        len(first.function.params) - len(first.captures) == len(takes)  # No two inputs feed one tensor.
        and list(map(_identity, first.captures)) == list(map(_identity, second.captures))
        and _is_same(first.function, second.function, _MAX_DEPTH)
    )


def _identity(capture: Tensor) -> int:
    array = capture.host_array()
    return id(array.item() if capture.dtype is dtypes.resource else array)


def _is_same(a: Any, b: Any, depth: int) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, Function):
        return depth > 0 and _is_same(_outline(a), _outline(b), depth - 1)
    if isinstance(a, tuple):
        return len(a) == len(b) and all(_is_same(x, y, depth) for x, y in zip(a, b, strict=True))
    if isinstance(a, np.ndarray):
        return (a.dtype, a.shape) == (b.dtype, b.shape) and a.tobytes() == b.tobytes()
    return bool(a == b)


def _outline(function: Function) -> tuple[Any, ...]:
    """The function with positions in place of names."""
    body = function.body
    names = [*(param.name for param in function.params), *(node.name for node in body.nodes)]
    places = {name: place for place, name in enumerate(names)}
    nodes = [
        (
            node.op,
            [(places[name], index) for name, index in node.inputs],
            [places[name] for name in node.controls],
            tuple(sorted(node.attrs.items())),
        )
        for node in body.nodes
    ]
    results = [(places[name], index) for name, index in body.results]
    return [param.fact.key() for param in function.params], results, tuple(nodes)
