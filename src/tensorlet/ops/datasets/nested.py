"""Datasets that are made of, or taken apart into, smaller datasets."""

import collections
import functools
from collections.abc import Callable

import numpy as np

from tensorlet.core import dtypes, errors
from tensorlet.core.dtypes import Array, box
from tensorlet.core.environment import KernelContext
from tensorlet.core.ir import Function
from tensorlet.ops.datasets.background import cores
from tensorlet.ops.datasets.dataset import (
    AUTOTUNE,
    CAPTURES,
    DETERMINISTIC,
    ELEMENTS,
    INFINITE,
    METADATA,
    PLAIN,
    UNKNOWN,
    Dataset,
    Element,
    Pull,
    Scope,
    Shapes,
    Types,
    check_types,
    dataset_of,
    dataset_op,
    ended,
    flattened,
    listed,
    runner,
    scalar,
)

_FUNCTION = f"f: func; {CAPTURES}; {PLAIN}"
_INPUTS = "input_dataset: variant, other_arguments: Targuments"
_CYCLE = f"{_INPUTS}, cycle_length: int64, block_length: int64"
_BUFFERS = "buffer_output_elements: int64, prefetch_input_elements: int64"
_CALLS = "num_parallel_calls: int64"
_ORDERED = f"{_FUNCTION}; {DETERMINISTIC}"
_THREADS_PER_INPUT = 3  # In TensorFlow, whose autotuned cycle is as long as the cores allow at this rate.


def _opener(
    function: Function, takes: Types, captured: list[Array], gives: Types, ctx: KernelContext
) -> Callable[[Scope, Element], Pull]:
    """From an element to a pass over the dataset that the function makes of it."""
    bound = runner(function, takes, captured, (dtypes.variant,), ctx)

    def open(scope: Scope, element: Element) -> Pull:
        inner = dataset_of(bound(scope)(*element)[0])
        check_types(f"the elements of the dataset from {function.name!r}", inner.types, gives)
        return inner.open(scope)

    return open


@dataset_op(f"FlatMapDataset({_INPUTS})", _FUNCTION)
def flat_map_dataset(
    input_dataset: Array,
    captured: list[Array],
    *,
    f: Function,
    output_types: Types,
    output_shapes: Shapes,
    ctx: KernelContext,
) -> Dataset:
    source = dataset_of(input_dataset)
    open_inner = _opener(f, source.types, captured, output_types, ctx)

    def open(scope: Scope) -> Pull:
        upstream = source.open(scope)
        return flattened(lambda: None if (element := upstream()) is None else open_inner(scope, element))

    return Dataset(open, output_types, output_shapes)


@dataset_op(f"InterleaveDataset({_CYCLE})", _FUNCTION)
@dataset_op(f"ParallelInterleaveDataset({_CYCLE}, sloppy: bool, {_BUFFERS})", _FUNCTION)
@dataset_op(
    f"ExperimentalParallelInterleaveDataset({_CYCLE}, sloppy: bool, {_BUFFERS})", f"f: func; {CAPTURES}; {ELEMENTS}"
)
@dataset_op(f"LegacyParallelInterleaveDatasetV2({_CYCLE}, {_BUFFERS})", _ORDERED, ignores="deterministic")
def interleave_dataset(
    input_dataset: Array,
    captured: list[Array],
    cycle_length: Array,
    block_length: Array,
    *_: Array,
    f: Function,
    output_types: Types,
    output_shapes: Shapes,
    ctx: KernelContext,
) -> Dataset:
    source, block = dataset_of(input_dataset), scalar(block_length, "block_length", 1)
    cycle = cores() if scalar(cycle_length, "cycle_length") == AUTOTUNE else scalar(cycle_length, "cycle_length", 1)
    open_inner = _opener(f, source.types, captured, output_types, ctx)

    def open(scope: Scope) -> Pull:
        return _interleaved(source.open(scope), functools.partial(open_inner, scope), cycle, block)

    return Dataset(open, output_types, output_shapes)


@dataset_op(f"ParallelInterleaveDatasetV2({_CYCLE}, {_CALLS})", f"{_FUNCTION}; sloppy: bool = False", ignores="sloppy")
@dataset_op(f"ParallelInterleaveDatasetV3({_CYCLE}, {_CALLS})", _ORDERED, ignores="deterministic")
@dataset_op(f"ParallelInterleaveDatasetV4({_CYCLE}, {_BUFFERS}, {_CALLS})", _ORDERED, ignores="deterministic")
def parallel_interleave_dataset(
    input_dataset: Array,
    captured: list[Array],
    cycle_length: Array,
    block_length: Array,
    *tuning: Array,
    f: Function,
    output_types: Types,
    output_shapes: Shapes,
    ctx: KernelContext,
) -> Dataset:
    """The number of calls changes the order of elements where it decides the length of the cycle."""
    if scalar(cycle_length, "cycle_length") == AUTOTUNE:
        calls = scalar(tuning[-1], "num_parallel_calls")
        cycle_length = np.array(-(-cores() // _THREADS_PER_INPUT) if calls == AUTOTUNE else min(calls, cores()))
    inputs = input_dataset, captured, cycle_length, block_length
    return interleave_dataset(*inputs, f=f, output_types=output_types, output_shapes=output_shapes, ctx=ctx)


def _interleaved(upstream: Pull, open_inner: Callable[[Element], Pull], cycle: int, block: int) -> Pull:
    turns: collections.deque[Pull | None] = collections.deque()
    """The places of the cycle that have had a turn, the next one first. None marks one whose dataset has ended."""
    current: Pull | None = None
    taken = 0

    def pass_turn(successor: Pull | None) -> None:
        nonlocal current, taken
        turns.append(successor)
        current, taken = turns.popleft() if len(turns) >= cycle else None, 0

    def pull() -> Element | None:
        nonlocal current, taken, cycle
        while True:
            if current is None:
                if (argument := upstream()) is not None:
                    current = open_inner(argument)
                elif turns:  # Nothing is left to fill this place, so the cycle shrinks.
                    cycle, current = len(turns), turns.popleft()
                else:
                    return None
            elif (element := current()) is None:
                pass_turn(None)
            else:
                if (taken := taken + 1) == block:
                    pass_turn(current)
                return element

    return pull


@dataset_op("WindowDataset(input_dataset: variant, size: int64, shift: int64, stride: int64, drop_remainder: bool)")
def window_dataset(input_dataset: Array, size: Array, shift: Array, stride: Array, drop_remainder: Array) -> Dataset:
    source, drops = dataset_of(input_dataset), scalar(drop_remainder, "drop_remainder")
    hop, spacing = scalar(shift, "shift", 1), scalar(stride, "stride", 1)
    span = (scalar(size, "size", 1) - 1) * spacing + 1

    def open(scope: Scope) -> Pull:
        upstream, held, owed = source.open(scope), list[Element](), 0

        def pull() -> Element | None:
            nonlocal owed
            while owed and upstream() is not None:
                owed -= 1
            while len(held) < span and (element := upstream()) is not None:
                held.append(element)
            if not held or (drops and len(held) < span):
                return None
            columns = zip(zip(*held[::spacing], strict=True), source.types, source.shapes, strict=True)
            windows = [box(listed(list(zip(column)), (dtype,), (shape,))) for column, dtype, shape in columns]
            owed = max(0, hop - len(held))
            del held[:hop]
            return windows

        return pull

    count, width = source.cardinality, len(source.types)
    count = count if count < 0 else max(0, (count - span) // hop + 1) if drops else -(-count // hop)
    return Dataset(open, (dtypes.variant,) * width, ((),) * width, count)


def _with_functions(*names: str) -> tuple[str, str]:
    """The inputs and the attributes of an op that calls these functions."""
    inputs = ["input_dataset: variant", *(f"{f}_other_arguments: T{f}_other_arguments" for f in names)]
    attrs = [ELEMENTS, *(f"{f}: func; T{f}_other_arguments: list(type) >= 0" for f in names)]
    return ", ".join(inputs), "; ".join(attrs)


_GROUP_INPUTS, _GROUP_ATTRS = _with_functions("key_func", "reduce_func", "window_size_func")


@dataset_op(f"GroupByWindowDataset({_GROUP_INPUTS})", f"{_GROUP_ATTRS}; {METADATA}")
@dataset_op(f"ExperimentalGroupByWindowDataset({_GROUP_INPUTS})", _GROUP_ATTRS)
def group_by_window_dataset(
    input_dataset: Array,
    key_captured: list[Array],
    reduce_captured: list[Array],
    size_captured: list[Array],
    *,
    key_func: Function,
    reduce_func: Function,
    window_size_func: Function,
    output_types: Types,
    output_shapes: Shapes,
    ctx: KernelContext,
) -> Dataset:
    source, number = dataset_of(input_dataset), (dtypes.int64,)
    key_function = runner(key_func, source.types, key_captured, number, ctx)
    size_function = runner(window_size_func, number, size_captured, number, ctx)
    open_reduced = _opener(reduce_func, (dtypes.int64, dtypes.variant), reduce_captured, output_types, ctx)

    def open(scope: Scope) -> Pull:
        upstream, key_of, size_of = source.open(scope), key_function(scope), size_function(scope)
        groups: dict[int, tuple[Array, int, list[Element]]] = {}
        left_over: list[int] = []

        def flush(name: int) -> Pull:
            key, _, members = groups.pop(name)
            return open_reduced(scope, [key, box(listed(members, source.types, source.shapes))])

        def next_window() -> Pull | None:
            while (element := upstream()) is not None:
                [key] = key_of(*element)
                if (name := scalar(key, "the key")) not in groups:
                    groups[name] = key, scalar(size_of(key)[0], "the window size", 1), []
                _, size, members = groups[name]
                members.append(element)
                if len(members) == size:
                    return flush(name)
            if not left_over:
                left_over.extend(sorted(groups, reverse=True))
            return flush(left_over.pop()) if left_over else None

        return flattened(next_window)

    return Dataset(open, output_types, output_shapes, INFINITE if source.cardinality == INFINITE else UNKNOWN)


_REDUCER_INPUTS, _REDUCER_ATTRS = _with_functions("key_func", "init_func", "reduce_func", "finalize_func")


@dataset_op(f"GroupByReducerDataset({_REDUCER_INPUTS})", _REDUCER_ATTRS)
@dataset_op(f"ExperimentalGroupByReducerDataset({_REDUCER_INPUTS})", _REDUCER_ATTRS)
def group_by_reducer_dataset(
    input_dataset: Array,
    key_captured: list[Array],
    init_captured: list[Array],
    reduce_captured: list[Array],
    finalize_captured: list[Array],
    *,
    key_func: Function,
    init_func: Function,
    reduce_func: Function,
    finalize_func: Function,
    output_types: Types,
    output_shapes: Shapes,
    ctx: KernelContext,
) -> Dataset:
    source, number, state = dataset_of(input_dataset), (dtypes.int64,), tuple(init_func.result_dtypes)
    functions = (
        runner(key_func, source.types, key_captured, number, ctx),
        runner(init_func, number, init_captured, state, ctx),
        runner(reduce_func, state + source.types, reduce_captured, state, ctx),
        runner(finalize_func, state, finalize_captured, output_types, ctx),
    )

    def open(scope: Scope) -> Pull:
        upstream, states, keys = source.open(scope), dict[int, list[Array]](), list[int]()
        key_of, start, reduce, finalize = (function(scope) for function in functions)

        def pull() -> Element | None:
            nonlocal upstream
            if upstream is not ended:
                for element in iter(upstream, None):
                    name = scalar(key := key_of(*element)[0], "the key")
                    states[name] = reduce(*(states[name] if name in states else start(key)), *element)
                upstream, keys[:] = ended, sorted(states, reverse=True)
            return finalize(*states.pop(keys.pop())) if keys else None

        return pull

    return Dataset(open, output_types, output_shapes)


_DIRECTED = "DirectedInterleaveDataset(selector_input_dataset: variant, data_input_datasets: N * variant)"


@dataset_op(_DIRECTED, f"{ELEMENTS}; N: int >= 1; stop_on_empty_dataset: bool = False")
@dataset_op(f"Experimental{_DIRECTED}", f"{ELEMENTS}; N: int >= 1")
def directed_interleave_dataset(
    selector: Array,
    datasets: list[Array],
    *,
    output_types: Types,
    output_shapes: Shapes,
    stop_on_empty_dataset: bool = False,
) -> Dataset:
    choices, sources = dataset_of(selector), list(map(dataset_of, datasets))
    check_types("the choices", choices.types, [dtypes.int64])
    for source in sources:
        check_types("the elements of one of the datasets", source.types, output_types)

    def open(scope: Scope) -> Pull:
        next_choice = choices.open(scope)
        live = {index: source.open(scope.part(index)) for index, source in enumerate(sources)}

        def pull() -> Element | None:
            while live and (choice := next_choice()) is not None:
                if (index := scalar(choice[0], "a choice", 0)) >= len(sources):
                    raise errors.InvalidArgumentError(f"there are {len(sources)} datasets, so {index} is no choice")
                if index in live:
                    if (element := live[index]()) is not None:
                        return element
                    del live[index]
                    if stop_on_empty_dataset:
                        live.clear()
            return None

        return pull

    is_endless = all(dataset.cardinality == INFINITE for dataset in (choices, *sources))
    return Dataset(open, output_types, output_shapes, INFINITE if is_endless else UNKNOWN)
