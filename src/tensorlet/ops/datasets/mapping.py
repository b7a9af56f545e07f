"""Datasets that call a function on each element of another."""

import time

from tensorlet.core import dtypes, errors
from tensorlet.core.dtypes import Array
from tensorlet.core.environment import KernelContext, Runner
from tensorlet.core.ir import Function
from tensorlet.ops.datasets.background import Work, ahead, cores
from tensorlet.ops.datasets.batching import batched
from tensorlet.ops.datasets.dataset import (
    AUTOTUNE,
    CAPTURES,
    DETERMINISTIC,
    ELEMENTS,
    PLAIN,
    UNKNOWN,
    Dataset,
    Element,
    Pull,
    Scope,
    Shapes,
    Types,
    dataset_of,
    dataset_op,
    ended,
    is_seeded,
    may_write,
    runner,
    scalar,
)

_INPUTS = "input_dataset: variant, other_arguments: Targuments"
_PRESERVE = "preserve_cardinality: bool = False"
_MAP = f"f: func; {CAPTURES}; {PLAIN}; use_inter_op_parallelism: bool = True; {_PRESERVE}"
_PREDICATE = f"predicate: func; {CAPTURES}; {PLAIN}"
_SCAN = f"f: func; Tstate: list(type) >= 1; {CAPTURES}; {_PRESERVE}"
_SCAN_INPUTS = "input_dataset: variant, initial_state: Tstate, other_arguments: Targuments"

# A parallel map gets its threads once this many calls in a row have each been worth handing over.
_SLOW_CALLS = 4
_SLOW_CALL_SECONDS = 300e-6
_MAX_THREADS = 64


def _working(run: Runner, preserve_cardinality: bool) -> Work:
    """In old graphs a function ends its dataset by raising OUT_OF_RANGE."""

    def work(element: Element) -> Element | None:
        try:
            return run(*element)
        except errors.OutOfRangeError as error:
            if preserve_cardinality:
                raise errors.InvalidArgumentError(f"a dataset's function ran out of range: {error.message}") from None
            return None

    return work


def _mapped(pull: Pull, work: Work) -> Pull:
    return lambda: None if (element := pull()) is None else work(element)


def _mapped_in_parallel(source: Pull, work: Work, threads: int) -> Pull:
    slow_calls = 0
    parallel: Pull | None = None

    def pull() -> Element | None:
        nonlocal slow_calls, parallel
        if parallel:
            return parallel()
        if (element := source()) is None:
            return None
        start = time.perf_counter()
        result = work(element)
        slow_calls = slow_calls + 1 if time.perf_counter() - start > _SLOW_CALL_SECONDS else 0
        if slow_calls == _SLOW_CALLS:
            parallel = ahead(source, 4 * threads, work, threads)
        return result

    return pull


def _thread_count(num_parallel_calls: Array, function: Function) -> int:
    """One for a function that draws seeded numbers or changes state, whose results depend on the order of its calls."""
    count = scalar(num_parallel_calls, "num_parallel_calls")
    if count < 1 and count != AUTOTUNE:
        raise errors.InvalidArgumentError(f"num_parallel_calls must be positive or AUTOTUNE, not {count}")
    if may_write(function) or is_seeded(function):
        return 1
    return min(cores() if count == AUTOTUNE else count, _MAX_THREADS)


@dataset_op(
    f"MapDataset({_INPUTS})",
    f"{_MAP}; force_synchronous: bool = False",
    ignores="use_inter_op_parallelism force_synchronous",
)
@dataset_op(
    f"ParallelMapDataset({_INPUTS}, num_parallel_calls: int32)",
    f"{_MAP}; sloppy: bool = False",
    ignores="use_inter_op_parallelism sloppy",
)
@dataset_op(
    f"ParallelMapDatasetV2({_INPUTS}, num_parallel_calls: int64)",
    f"{_MAP}; {DETERMINISTIC}; use_unbounded_threadpool: bool = False",
    ignores="use_inter_op_parallelism deterministic use_unbounded_threadpool",
)
def map_dataset(
    input_dataset: Array,
    captured: list[Array],
    num_parallel_calls: Array | None = None,
    *,
    f: Function,
    output_types: Types,
    output_shapes: Shapes,
    preserve_cardinality: bool,
    ctx: KernelContext,
) -> Dataset:
    source = dataset_of(input_dataset)
    function = runner(f, source.types, captured, output_types, ctx)
    threads = 1 if num_parallel_calls is None else _thread_count(num_parallel_calls, f)

    def open(scope: Scope) -> Pull:
        upstream, work = source.open(scope), _working(function(scope), preserve_cardinality)
        return _mapped(upstream, work) if threads == 1 else _mapped_in_parallel(upstream, work, threads)

    return Dataset(open, output_types, output_shapes, source.cardinality if preserve_cardinality else UNKNOWN)


_MAP_AND_BATCH = f"MapAndBatchDataset({_INPUTS}, batch_size: int64, num_parallel_calls: int64, drop_remainder: bool)"


@dataset_op(_MAP_AND_BATCH, f"f: func; {CAPTURES}; {PLAIN}; {_PRESERVE}")
@dataset_op(f"Experimental{_MAP_AND_BATCH}", f"f: func; {CAPTURES}; {ELEMENTS}; {_PRESERVE}")
def map_and_batch_dataset(
    input_dataset: Array,
    captured: list[Array],
    batch_size: Array,
    num_parallel_calls: Array,
    drop_remainder: Array,
    *,
    f: Function,
    output_types: Types,
    output_shapes: Shapes,
    preserve_cardinality: bool,
    ctx: KernelContext,
) -> Dataset:
    mapped = map_dataset(
        input_dataset,
        captured,
        num_parallel_calls,
        f=f,
        output_types=output_types,
        output_shapes=(None,) * len(output_types),
        preserve_cardinality=preserve_cardinality,
        ctx=ctx,
    )
    return batched(mapped, batch_size, drop_remainder, output_shapes)


@dataset_op(f"FilterDataset({_INPUTS})", _PREDICATE)
@dataset_op(
    f"ParallelFilterDataset({_INPUTS}, num_parallel_calls: int64)",
    f"{_PREDICATE}; {DETERMINISTIC}",
    ignores="deterministic",
)
def filter_dataset(
    input_dataset: Array, captured: list[Array], *_: Array, predicate: Function, ctx: KernelContext
) -> Dataset:
    source = dataset_of(input_dataset)
    function = runner(predicate, source.types, captured, (dtypes.bool_,), ctx)

    def open(scope: Scope) -> Pull:
        upstream, test = source.open(scope), function(scope)

        def pull() -> Element | None:
            while (element := upstream()) is not None and not scalar(test(*element)[0], "the predicate's result"):
                pass
            return element

        return pull

    return source.like(open)


@dataset_op(f"TakeWhileDataset({_INPUTS})", _PREDICATE)
@dataset_op(f"ExperimentalTakeWhileDataset({_INPUTS})", f"predicate: func; {CAPTURES}; {ELEMENTS}")
def take_while_dataset(
    input_dataset: Array, captured: list[Array], *, predicate: Function, ctx: KernelContext
) -> Dataset:
    source = dataset_of(input_dataset)
    function = runner(predicate, source.types, captured, (dtypes.bool_,), ctx)

    def open(scope: Scope) -> Pull:
        upstream, test = source.open(scope), function(scope)

        def pull() -> Element | None:
            nonlocal upstream
            if (element := upstream()) is not None and scalar(test(*element)[0], "the predicate's result"):
                return element
            upstream = ended
            return None

        return pull

    return source.like(open)


@dataset_op(
    f"ScanDataset({_SCAN_INPUTS})", f"{_SCAN}; {PLAIN}; use_default_device: bool = True", ignores="use_default_device"
)
@dataset_op(f"ExperimentalScanDataset({_SCAN_INPUTS})", f"{_SCAN}; {ELEMENTS}")
def scan_dataset(
    input_dataset: Array,
    initial_state: list[Array],
    captured: list[Array],
    *,
    f: Function,
    Tstate: Types,
    output_types: Types,
    output_shapes: Shapes,
    preserve_cardinality: bool,
    ctx: KernelContext,
) -> Dataset:
    source = dataset_of(input_dataset)
    function = runner(f, Tstate + source.types, captured, Tstate + output_types, ctx)

    def open(scope: Scope) -> Pull:
        state, run = initial_state, function(scope)

        def advance(*element: Array) -> list[Array]:
            nonlocal state
            results = run(*state, *element)
            state = results[: len(Tstate)]
            return results[len(Tstate) :]

        return _mapped(source.open(scope), _working(advance, preserve_cardinality))

    return Dataset(open, output_types, output_shapes, source.cardinality if preserve_cardinality else UNKNOWN)
