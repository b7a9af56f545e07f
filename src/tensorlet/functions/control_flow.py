"""Branches and loops that tensors decide. Eagerly they are Python's own; in a trace they become If and While."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from tensorlet.core import composites, dtypes, errors, nest
from tensorlet.core.apply import apply_named, convert, current_mode, raw
from tensorlet.core.cancellation import current_step
from tensorlet.core.composites import Composite
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Body, Function, Param
from tensorlet.core.tensor import Tensor
from tensorlet.functions.tensor_array import TensorArray
from tensorlet.functions.tracing import PythonTrace


def _tensors(structure: Any, expected: Sequence[Fact] = ()) -> list[Tensor]:
    """The tensors in a structure. Python values take the expected dtypes."""
    leaves = [leaf.flow if isinstance(leaf, TensorArray) else leaf for leaf in nest.flatten(structure)]
    leaves = [part for leaf in leaves if leaf is not None for part in composites.components(leaf)]
    return list(map(convert, leaves, [fact.dtype for fact in expected] + [None] * len(leaves)))


def _refill(structure: Any, tensors: Sequence[Tensor]) -> Any:
    """The inverse of `_tensors`."""
    remaining = iter(tensors)

    def refill(leaf: Any) -> Any:
        if leaf is None:
            return None
        if isinstance(leaf, Composite):
            spec: Any = composites.spec_of(leaf)
            # In a trace, its shape may be another in the other branch, or in the next iteration.
            return composites.fill(
                spec if current_mode().is_eager else dataclasses.replace(spec, shape=None), remaining
            )
        return leaf.with_flow(next(remaining)) if isinstance(leaf, TensorArray) else next(remaining)

    return nest.map_structure(refill, structure)


class _Part:
    """A traced branch, loop condition or loop body."""

    def __init__(self, name: str, python: Callable[[list[Tensor]], Any], facts: Sequence[Fact] = ()) -> None:
        self.trace = PythonTrace(name)
        with self.trace.recording():
            self.result = python([self.trace.parameter(fact) for fact in facts])

    def finish(self, result: Any, gives: Sequence[Fact] = ()) -> None:
        with self.trace.recording():
            self.outputs = _tensors(result, gives)
            self._function = self.trace.finish(self.outputs)
        for variable in self.trace.variables.values():
            variable.note_use()

    def taking(self, captures: Sequence[Tensor], *, returns_them: bool = False) -> Function:
        """Its function, with a parameter for each capture, whether this part uses it or the other one does."""
        trace, function = self.trace, self._function
        own = dict(zip(map(id, trace.captures), trace.captured_params, strict=True))
        shared = [own.get(id(t)) or Param(f"unused_{i}", t.fact.without_value()) for i, t in enumerate(captures)]
        passed = shared if returns_them else []
        body = Body(function.body.nodes, [*function.body.results, *((param.name, 0) for param in passed)])
        result_dtypes = [*function.result_dtypes, *(param.fact.dtype for param in passed)]
        return Function(function.name, [*trace.params, *shared], result_dtypes, body, options=function.options)


def _captures(*parts: _Part) -> list[Tensor]:
    return list({id(tensor): tensor for part in parts for tensor in part.trace.captures}.values())


def _check_alike(what: str, first: Sequence[Tensor], second: Sequence[Tensor]) -> None:
    found = [[tensor.dtype for tensor in tensors] for tensors in (first, second)]
    if found[0] != found[1]:
        raise errors.BadTypeError(f"{what} must have the same dtypes, but have {found[0]} and {found[1]}")


class Branches:
    """Traced branches, whose results are yet to be chosen."""

    def __init__(self, named: dict[str, Callable[[], Any]]) -> None:
        self._parts = [_Part(name, lambda _, f=f: f()) for name, f in named.items()]  # type: ignore[misc]
        self.results = [part.result for part in self._parts]

    def _finish(self, results: Sequence[Any]) -> tuple[list[Tensor], list[Function], list[dtypes.DType]]:
        """What any of them captures, their functions, and the dtypes that those give."""
        if len(set(map(nest.outline, results))) > 1:
            raise errors.BadTypeError("the branches must return the same structure")
        for part, result in zip(self._parts, results, strict=True):
            part.finish(result)
            _check_alike("the results of the branches", self._parts[0].outputs, part.outputs)
        captures = _captures(*self._parts)
        return captures, [part.taking(captures) for part in self._parts], [t.dtype for t in self._parts[0].outputs]

    def apply_if(self, condition: Tensor, results: Sequence[Any], name: str | None = None) -> Any:
        captures, (yes, no), types = self._finish(results)
        return _refill(
            results[0], apply_named(name, "If", condition, captures, Tout=types, then_branch=yes, else_branch=no)
        )

    def apply_case(self, index: Tensor, name: str | None) -> Any:
        captures, functions, types = self._finish(self.results)
        return _refill(self.results[0], apply_named(name, "Case", index, captures, Tout=types, branches=functions))


def cond(
    pred: Any,
    true_fn: Callable[[], Any] | None = None,
    false_fn: Callable[[], Any] | None = None,
    name: str | None = None,
) -> Any:
    """Runs one of two functions, which must return the same structure and dtypes."""
    if not (callable(true_fn) and callable(false_fn)):
        raise errors.BadTypeError("true_fn and false_fn must both be callable")
    if current_mode().is_eager or isinstance(pred, bool):
        return true_fn() if pred else false_fn()
    condition = scalar(pred)
    branches = Branches({"cond_true": true_fn, "cond_false": false_fn})
    return branches.apply_if(condition, branches.results, name)


def switch(index: Tensor, branches: Sequence[Callable[[], Any]], name: str | None = None) -> Any:
    """Runs the function that an int32 numbers, or the last one if there is no such."""
    if current_mode().is_eager:
        return branches[int(index) if 0 <= int(index) < len(branches) else -1]()
    return Branches({f"case_{number}": branch for number, branch in enumerate(branches)}).apply_case(index, name)


def scalar(pred: Any) -> Tensor:
    """To If and While, any non-empty vector is true. Here one element decides, as it does eagerly."""
    tensor = convert(pred)
    return tensor if tensor.ndim == 0 else raw.Reshape(tensor, convert([], dtypes.int32))


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: Any = None,
    name: str | None = None,
) -> Any:
    """Repeats `loop_vars = body(*loop_vars)` while `cond(*loop_vars)` holds, and returns the last values.

    The shapes that change between iterations are found by tracing, so `shape_invariants` is not needed and not read.
    """
    if not isinstance(loop_vars, list | tuple) or not loop_vars:
        raise errors.BadValueError("loop_vars must be a list or a tuple, and not empty")

    def iteration(values: Sequence[Any]) -> Any:
        result = nest.flatten(body(*values))
        if len(result) != (count := len(nest.flatten(loop_vars))):
            raise errors.BadValueError(f"the loop has {count} values, but its body returns {len(result)}")
        return nest.pack_sequence_as(loop_vars, result)

    if maximum_iterations is None:
        last = loop(lambda values: cond(*values), iteration, loop_vars, name)
    else:
        limit = convert(maximum_iterations)
        last = loop(
            lambda pair: (pair[0] < limit) & scalar(cond(*pair[1])),
            lambda pair: (pair[0] + 1, iteration(pair[1])),
            (convert(0, limit.dtype), loop_vars),
            name,
        )[1]
    return last if back_prop or current_mode().is_eager else _refill(last, list(map(raw.StopGradient, _tensors(last))))


def loop(holds: Callable[[Any], Any], iteration: Callable[[Any], Any], start: Any, name: str | None) -> Any:
    """Repeats `values = iteration(values)` while `holds(values)`."""
    initial = _tensors(start)
    if current_mode().is_eager:
        values, expected = _refill(start, initial), [Fact(tensor.dtype) for tensor in initial]
        while holds(values):
            current_step().check()
            values = iteration(values)
            values = _refill(values, _tensors(values, expected))
        return values
    facts = [tensor.fact.without_value() for tensor in initial]
    while True:
        body = _Part("while_body", lambda tensors: iteration(_refill(start, tensors)), facts)
        body.finish(body.result, facts)
        _check_alike("a loop's values before and after its body", initial, body.outputs)
        relaxed = [fact.relax(output.fact) for fact, output in zip(facts, body.outputs, strict=True)]
        if list(map(Fact.key, relaxed)) == list(map(Fact.key, facts)):
            break
        facts = relaxed
    test = _Part("while_cond", lambda tensors: scalar(holds(_refill(start, tensors))), facts)
    test.finish(test.result)
    captures = _captures(test, body)
    functions = {"cond": test.taking(captures), "body": body.taking(captures, returns_them=True)}
    return _refill(body.result, apply_named(name, "While", [*initial, *captures], **functions))
