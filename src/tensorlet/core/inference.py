"""Shape inference: the facts of an op's outputs from those of its inputs.

A shape rule returns, for an op with one output, a shape or a `Fact`; for any other, a flat list of them, or None when
it knows nothing. It raises INVALID_ARGUMENT for inputs that can never be right.
"""

from collections.abc import Sequence

import numpy as np

from tensorlet.core import errors, shapes, signature
from tensorlet.core.apply import Mode, using
from tensorlet.core.arithmetic import kernel_arithmetic
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import MAX_TRACKED_INTS, Fact
from tensorlet.core.ir import Node
from tensorlet.core.kernels import KERNEL_ERRORS, bind_kernel, explain, interpreting_environment
from tensorlet.core.registry import Op
from tensorlet.core.signature import Attrs
from tensorlet.core.tensor import Tensor

_NO_STATE = interpreting_environment()


def infer(op: Op, inputs: Sequence[Fact], attrs: Attrs) -> list[Fact]:
    """The facts that the op's shape rule gives."""
    output_dtypes = op.signature.output_dtypes(attrs)
    try:
        if op.shape_rule is not None:
            results = op.call(op.shape_rule, inputs, attrs)
            results = [results] if op.has_one_output else results
        elif op.kernel is None and op.decomposition is not None:
            with using(_FactMode()):
                outputs = op.call(op.decomposition, [_Symbol(fact) for fact in inputs], attrs)
            results = [tensor.fact for tensor in signature.flatten(op.signature.outputs, outputs)]
        else:
            results = None
    except KERNEL_ERRORS as error:
        failure = explain(error, op)
        if isinstance(failure, errors.InvalidArgumentError):  # TensorFlow's shape functions raise ValueError.
            failure = errors.BadValueError(failure.message)
        raise failure from None
    if results is None:
        return [Fact(dtype) for dtype in output_dtypes]
    return [
        _completed(result) if isinstance(result, Fact) else Fact(dtype, None if result is None else _dims(result))
        for result, dtype in zip(results, output_dtypes, strict=True)
    ]


def _dims(sizes: Sequence[int | None]) -> shapes.Dims:
    dims = tuple(None if size is None else int(size) for size in sizes)
    if any(size is not None and size < 0 for size in dims):
        raise errors.InvalidArgumentError(f"a result would have the shape {shapes.show(dims)}")
    return dims


def _completed(fact: Fact) -> Fact:
    """Turns a partial value that has no gaps left into a value."""
    if fact.value is None and fact.shape is not None and (values := shapes.known(fact.partial)) is not None:
        return Fact.of(np.array(values, fact.dtype.numpy).reshape(-1 if fact.shape else ()), fact.dtype)
    return fact


def infer_with_values(op: Op, inputs: Sequence[Fact], attrs: Attrs) -> list[Fact]:
    """As `infer`, but also computes small results of known inputs, so that shape arithmetic is followed."""
    facts = infer(op, inputs, attrs)
    values = [fact.value for fact in inputs if fact.value is not None and fact.value.size <= MAX_TRACKED_INTS]
    sizes = [shapes.size(fact.shape) for fact in facts]
    small = all(size is not None and size <= MAX_TRACKED_INTS for size in sizes)
    if op.stateful or op.function_attrs or not inputs or len(values) < len(inputs) or not small:
        return facts
    results = evaluate(op, values, attrs)
    return (
        facts if results is None else [Fact.of(value, fact.dtype) for value, fact in zip(results, facts, strict=True)]
    )


def evaluate(op: Op, values: Sequence[Array], attrs: Attrs) -> list[Array] | None:
    """Runs a pure op ahead of time. None if it fails: that error belongs to the run that needs the result."""
    try:
        with kernel_arithmetic():
            return bind_kernel(op, attrs, _NO_STATE)(*values)
    except KERNEL_ERRORS:
        return None


class _Symbol(Tensor):
    __slots__ = ("_known", "dtype")

    def __init__(self, fact: Fact) -> None:
        self._known = fact
        self.dtype = fact.dtype

    @property
    def fact(self) -> Fact:
        return self._known


class _FactMode(Mode):
    def dispatch(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs, origin: Node | None) -> list[Tensor]:
        return [_Symbol(fact) for fact in infer_with_values(op, [tensor.fact for tensor in inputs], attrs)]
