"""What rewritten code calls. Each function does what Python would, unless a tensor that is being traced decides."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from tensorlet.core import dtypes, errors, nest
from tensorlet.core.apply import convert, current_mode, raw
from tensorlet.core.composites import RaggedTensor
from tensorlet.core.tensor import HostTensor, Operand, Tensor
from tensorlet.functions import control_flow
from tensorlet.functions.autograph.state import (
    UNSET,
    MismatchError,
    State,
    are_same,
    can_be_tensor,
    filler,
    leaves_of_both,
    typed_alike,
)

Block = Callable[[], Any]


def is_symbolic(value: Any) -> bool:
    return isinstance(value, Operand) and type(value) is not HostTensor and not current_mode().is_eager


def _truth(value: Any) -> Any:
    if not is_symbolic(value):
        return bool(value)
    tensor = convert(value)
    if tensor.dtype.is_bool:
        return control_flow.scalar(tensor)
    return control_flow.scalar(raw.NotEqual(tensor, b"" if tensor.dtype is dtypes.string else 0))


def not_(value: Any) -> Any:
    return raw.LogicalNot(_truth(value)) if is_symbolic(value) else not value


def and_(first: Any, rest: Block) -> Any:
    return choose(first, rest, lambda: first)


def or_(first: Any, rest: Block) -> Any:
    return choose(first, lambda: first, rest)


class _Merge:
    """The leaves in which the values of two branches differ, and a way to put their merged tensors back."""

    def __init__(self) -> None:
        self.pairs: list[tuple[Any, Any]] = []

    def add(self, a: Any, b: Any) -> Callable[[Sequence[Any]], Any]:
        if are_same(a, b):
            return lambda merged: a
        leaves = leaves_of_both(a, b)
        differing = {n: typed_alike(*pair) for n, pair in enumerate(leaves) if not are_same(*pair)}
        positions = {n: position for position, n in enumerate(differing, len(self.pairs))}
        self.pairs += differing.values()
        return lambda merged: nest.pack_sequence_as(
            a, [merged[positions[n]] if n in positions else leaf for n, (leaf, _) in enumerate(leaves)]
        )

    def results(self) -> tuple[list[Any], list[Any]]:
        return [a for a, _ in self.pairs], [b for _, b in self.pairs]


def choose(test: Any, yes: Block, no: Block) -> Any:
    """`yes() if test else no()`."""
    if not is_symbolic(test):
        return yes() if test else no()
    merge, condition = _Merge(), _truth(test)
    branches = control_flow.Branches({"cond_true": yes, "cond_false": no})
    try:
        rebuild = merge.add(*branches.results)
    except MismatchError as mismatch:
        raise errors.OperatorNotAllowedInGraphError(f"an expression {mismatch}, depending on a tensor") from None
    return rebuild(branches.apply_if(condition, merge.results()))


def if_(test: Any, yes: Block, no: Block, make_state: Callable[[], State]) -> None:
    if not is_symbolic(test):
        (yes if test else no)()
        return
    state = make_state()
    before = state.get()

    def traced(block: Block) -> list[Any]:
        try:
            block()
            return state.get()
        finally:
            state.set(before)

    merge, rebuilders, condition = _Merge(), [], _truth(test)
    branches = control_flow.Branches({"cond_true": lambda: traced(yes), "cond_false": lambda: traced(no)})
    for slot, a, b in zip(state.slots, *branches.results, strict=True):
        try:
            if state.jumps and not slot.was_lost:  # The branch that left it unset is the one that jumped.
                a, b = filler(b) if a is UNSET else a, filler(a) if b is UNSET else b
            rebuilders.append(merge.add(a, b))
        except MismatchError as mismatch:
            slot.give_up(f"{mismatch} in one branch of an `if` on a tensor")
            rebuilders.append(lambda merged: UNSET)
    merged = branches.apply_if(condition, merge.results())
    state.set([rebuild(merged) for rebuild in rebuilders])


def while_(test: Block, body: Block, stop: Block, make_state: Callable[[], State], limit: Block) -> None:
    def holds() -> Any:
        return and_(not_(stop()), lambda: _truth(test()))

    def iteration(_: Any) -> Any:
        body()
        return holds()

    while not is_symbolic(going := holds()):
        if not going:
            return
        body()
    _Loop(make_state(), lambda going: going, iteration).run(going, limit())


def for_(items: Any, body: Callable[[Any], None], stop: Block, make_state: Callable[[], State], limit: Block) -> None:
    if current_mode().is_eager or not (isinstance(items, Operand | RaggedTensor) or is_dataset(items)):
        for item in items:
            if_(not_(stop()), lambda item=item: body(item), lambda: None, make_state)  # type: ignore[misc]
            if not is_symbolic(stop()) and stop():
                break
    elif isinstance(items, Operand | RaggedTensor):
        _for_each_row(items, body, stop, make_state(), limit())
    else:
        _for_each_element(iter(items), body, stop, make_state(), limit())


def is_dataset(items: Any) -> bool:
    """Whether it is a dataset or a dataset's iterator. Their classes are in a higher layer."""
    return hasattr(type(items), "as_numpy_iterator") or hasattr(type(items), "get_next_as_optional")


def length(items: Any) -> int | Tensor:
    """The number of rows, as a tensor unless it is known."""
    if isinstance(items, RaggedTensor):
        return length(items.row_splits) - 1
    rows = convert(items)
    return len(rows) if rows.shape == () or (rows.shape and rows.shape[0] is not None) else raw.Shape(rows)[0]


def _for_each_row(items: Any, body: Callable[[Any], None], stop: Block, state: State, limit: Any) -> None:
    rows = items if isinstance(items, RaggedTensor) else convert(items)
    count = length(rows)

    def holds(index: Tensor) -> Any:
        return raw.LogicalAnd(index < count, not_(stop())) if is_symbolic(stop()) else index < count

    def iteration(index: Tensor) -> Tensor:
        body(rows[index])
        return index + 1

    _Loop(state, holds, iteration).run(0, limit)


def _for_each_element(iterator: Any, body: Callable[[Any], None], stop: Block, state: State, limit: Any) -> None:
    state.jumps = True  # The iteration that finds the end skips the body.

    def iteration(_: Any) -> Any:
        element = iterator.get_next_as_optional()
        if_(found := element.has_value(), lambda: body(element.get_value()), lambda: None, lambda: state)
        return raw.LogicalAnd(found, not_(stop()))

    _Loop(state, lambda going: going, iteration).run(True, limit)


class _StartChangedError(Exception):
    """The body has shown that the loop must start with other values."""


class _Loop:
    """A traced loop. Beside the state it carries one value of its own, which `holds` tests and `iteration` updates."""

    def __init__(self, state: State, holds: Callable[[Any], Any], iteration: Callable[[Any], Any]) -> None:
        self._state, self._holds, self._iteration = state, holds, iteration
        self._start = state.get()

    def run(self, own: Any, limit: Any) -> None:
        if limit is not None:
            holds, iteration, limit = self._holds, self._iteration, convert(limit)
            self._holds = lambda pair: (pair[1] < limit) & holds(pair[0])
            self._iteration = lambda pair: (iteration(pair[0]), pair[1] + 1)
            own = own, convert(0, limit.dtype)
        before = list(self._start)
        try:
            while True:
                with contextlib.suppress(_StartChangedError):
                    start = own, self._carried(self._start)
                    before = self._with(control_flow.loop(self._test, self._step, start, None)[1])
                    return
        finally:
            self._state.set(before)

    def _carried(self, values: Sequence[Any]) -> list[Any]:
        """The leaves that are tensors in the loop. Any other must stay as it is."""
        pairs = (
            pair for a, b in zip(self._start, values, strict=True) if a is not UNSET for pair in leaves_of_both(a, b)
        )
        return [leaf for first, leaf in pairs if can_be_tensor(first)]

    def _with(self, carried: Sequence[Any]) -> list[Any]:
        remaining = iter(carried)
        return [
            nest.map_structure(lambda leaf: next(remaining) if can_be_tensor(leaf) else leaf, value)
            if any(map(can_be_tensor, nest.flatten(value)))
            else value
            for value in self._start
        ]

    def _test(self, values: Any) -> Any:
        self._state.set(self._with(values[1]))
        return self._holds(values[0])

    def _step(self, values: Any) -> Any:
        self._state.set(entering := self._with(values[1]))
        own = self._iteration(values[0])
        leaving = self._state.get()
        if [
            position
            for position, pair in enumerate(zip(entering, leaving, strict=True))
            if self._amend(position, *pair)
        ]:
            raise _StartChangedError
        return own, self._carried(leaving)

    def _amend(self, position: int, entering: Any, leaving: Any) -> bool:
        """Changes a slot's first value if the loop cannot carry that one, and gives whether it did."""
        slot, first = self._state.slots[position], self._start[position]
        try:
            if first is not UNSET:
                for a, b in leaves_of_both(entering, leaving):
                    if can_be_tensor(a) or a is not b:
                        typed_alike(a, b)
                return False
            is_wanted = slot.name in self._state.read_elsewhere or not slot.is_variable
            if leaving is UNSET or not is_wanted or slot.was_lost:
                return False
            self._start[position] = filler(leaving)
        except MismatchError as mismatch:
            self._start[position] = _retyped(first, leaving)
            if self._start[position] is UNSET:
                slot.give_up(f"{mismatch} after an iteration of a loop on a tensor")
        return True


def _retyped(first: Any, leaving: Any) -> Any:
    """A Python number, such as the 0 that starts a search, in the dtype that the body gives it."""
    if type(first) in (int, float):
        with contextlib.suppress(MismatchError):
            return typed_alike(first, leaving)[0]
    return UNSET
