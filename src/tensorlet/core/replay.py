"""Replaying a function through `apply`. Depending on the mode, that runs it, inlines it or differentiates it."""

import contextlib
import threading
from collections.abc import Sequence

from tensorlet.core import errors, limits, registry
from tensorlet.core.apply import device, emit
from tensorlet.core.ir import Function
from tensorlet.core.tensor import Tensor


class _Depth(threading.local):
    """Counts nested calls, so that a function that calls itself for ever is refused."""

    calls = 0

    def __enter__(self) -> None:
        limits.CALL_DEPTH.check(self.calls + 1, "the depth of function calls")
        self.calls += 1

    def __exit__(self, *exception: object) -> None:
        self.calls -= 1


nested_call = _Depth()
_ANYWHERE = contextlib.nullcontext()


def check_arguments(function: Function, inputs: Sequence[Tensor]) -> None:
    if len(inputs) != len(function.params):
        raise errors.InvalidArgumentError(
            f"function {function.name!r} takes {len(function.params)} arguments, got {len(inputs)}"
        )
    for param, tensor in zip(function.params, inputs, strict=True):
        if tensor.dtype is not param.fact.dtype:
            raise errors.InvalidArgumentError(
                f"argument {param.name!r} of function {function.name!r} must be {param.fact.dtype}, not {tensor.dtype}"
            )


def replay(function: Function, inputs: Sequence[Tensor]) -> list[Tensor]:
    """Applies each node in order. The function must have no v1 control flow and no implicit reads of references."""
    check_arguments(function, inputs)
    values = {param.name: [tensor] for param, tensor in zip(function.params, inputs, strict=True)}
    with nested_call:
        for node in function.body.nodes:
            arguments = [values[name][index] for name, index in node.inputs]
            with device(node.device) if node.device else _ANYWHERE:
                values[node.name] = emit(registry.lookup(node.op), arguments, node.attrs, node.origin or node)
    return [values[name][index] for name, index in function.body.results]
