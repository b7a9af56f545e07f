"""Datasets that choose, repeat and combine the elements of others, and leave each as it is."""

import dataclasses
import functools

from tensorlet.core import dtypes, errors, logs
from tensorlet.core.cancellation import current_step
from tensorlet.core.dtypes import Array
from tensorlet.core.kernels import KERNEL_ERRORS
from tensorlet.ops.datasets.dataset import (
    ELEMENTS,
    INFINITE,
    PLAIN,
    UNKNOWN,
    Dataset,
    Element,
    Opener,
    Pull,
    Scope,
    Shapes,
    check_types,
    dataset_of,
    dataset_op,
    ended,
    flattened,
    scalar,
)

_COUNTED = "(input_dataset: variant, count: int64)"


@dataset_op(f"TakeDataset{_COUNTED}")
def take_dataset(input_dataset: Array, count: Array) -> Dataset:
    source, limit = dataset_of(input_dataset), scalar(count, "count")
    if limit < 0:
        return source

    def open(scope: Scope) -> Pull:
        upstream, left = source.open(scope) if limit else ended, limit

        def pull() -> Element | None:
            nonlocal upstream, left
            element = upstream()
            if not (left := left - 1):
                upstream = ended
            return element

        return pull

    known = source.cardinality
    return source.like(open, limit if known == INFINITE else min(known, limit))


def _every(upstream: Pull, first: int, step: int) -> Pull:
    owed = first

    def pull() -> Element | None:
        nonlocal owed
        while owed:
            if upstream() is None:
                return None
            owed -= 1
        owed = step - 1
        return upstream()

    return pull


@dataset_op(f"SkipDataset{_COUNTED}")
def skip_dataset(input_dataset: Array, count: Array) -> Dataset:
    source, skipped = dataset_of(input_dataset), scalar(count, "count")
    known = source.cardinality
    left = known if known < 0 else 0 if skipped < 0 else max(0, known - skipped)
    return source.like(lambda scope: ended if skipped < 0 else _every(source.open(scope), skipped, 1), left)


@dataset_op(
    "ShardDataset(input_dataset: variant, num_shards: int64, index: int64)", f"require_non_empty: bool = False; {PLAIN}"
)
def shard_dataset(input_dataset: Array, num_shards: Array, index: Array, *, require_non_empty: bool) -> Dataset:
    source, shards = dataset_of(input_dataset), scalar(num_shards, "num_shards", 1)
    if (own := scalar(index, "index", 0)) >= shards:
        raise errors.InvalidArgumentError(f"index must be below num_shards, which is {shards}, not {own}")

    def open(scope: Scope) -> Pull:
        if require_non_empty and _every(source.open(Scope()), shards - 1, 1)() is None:
            raise errors.InvalidArgumentError(f"the dataset has too few elements for {shards} shards")
        return _every(source.open(scope), own, shards)

    known = source.cardinality
    return source.like(open, known if known < 0 else (known - own + shards - 1) // shards)


def repeated(source: Dataset, count: int, is_fused: bool = False) -> Dataset:
    """A negative count repeats for ever, or until a pass is empty."""

    def open(scope: Scope) -> Pull:
        upstream, left, is_empty = source.open(scope) if count else ended, count, True

        def pull() -> Element | None:
            nonlocal upstream, left, is_empty
            while (element := upstream()) is None:
                if left == 1 and not (is_fused or (source.is_shuffle and scope.fuses_shuffles)):
                    # TensorFlow opens one pass too many, unless it has fused the two. That uses up a shuffle's seeds.
                    source.open(scope)
                upstream, left = ended, 0 if is_empty and count < 0 else left and left - 1
                if not left:
                    return None
                is_empty = True
                current_step().check()
                upstream = source.open(scope)
            is_empty = False
            return element

        return pull

    known = source.cardinality
    total = 0 if not (count and known) else INFINITE if count < 0 else known if known < 0 else known * count
    return source.like(open, total if total <= dtypes.int64.max else UNKNOWN)


@dataset_op(f"RepeatDataset{_COUNTED}")
def repeat_dataset(input_dataset: Array, count: Array) -> Dataset:
    return repeated(dataset_of(input_dataset), scalar(count, "count"))


@dataset_op("ZipDataset(input_datasets: N * variant)", f"{PLAIN}; N: int >= 1")
def zip_dataset(input_datasets: list[Array]) -> Dataset:
    sources = list(map(dataset_of, input_datasets))

    def open(scope: Scope) -> Pull:
        pulls = [source.open(scope.part(index)) for index, source in enumerate(sources)]

        def pull() -> Element | None:
            joined: list[Array] = []
            failures = []
            for upstream in pulls:  # All move on even if one fails, so that they stay in step.
                try:
                    if (element := upstream()) is None:
                        pulls[:] = [ended]
                        break
                    joined += element
                except KERNEL_ERRORS as error:
                    failures.append(error)
            if failures:
                del failures[1:]
                raise failures.pop()
            return None if element is None else joined

        return pull

    counts = [source.cardinality for source in sources if source.cardinality != INFINITE]
    types, sizes = sum((source.types for source in sources), ()), sum((source.shapes for source in sources), ())
    return Dataset(open, types, sizes, min(counts, default=INFINITE))


@dataclasses.dataclass(frozen=True)
class _Chain:
    """Opens datasets one after another. Chains are joined flat, since programs concatenate thousands in a loop."""

    openers: tuple[Opener, ...]

    def __call__(self, scope: Scope) -> Pull:
        passes = (open(scope.part(index)) for index, open in enumerate(self.openers))
        return flattened(functools.partial(next, passes, None))


@dataset_op("ConcatenateDataset(input_dataset: variant, another_dataset: variant)")
def concatenate_dataset(input_dataset: Array, another_dataset: Array, *, output_shapes: Shapes) -> Dataset:
    first, second = parts = dataset_of(input_dataset), dataset_of(another_dataset)
    check_types("the elements of the second dataset", second.types, first.types)
    openers = [part.open.openers if isinstance(part.open, _Chain) else (part.open,) for part in parts]
    counts = first.cardinality, second.cardinality
    total = INFINITE if INFINITE in counts else UNKNOWN if UNKNOWN in counts else sum(counts)
    return Dataset(_Chain(openers[0] + openers[1]), first.types, output_shapes, total)


@dataset_op("UniqueDataset(input_dataset: variant)")
@dataset_op("ExperimentalUniqueDataset(input_dataset: variant)", ELEMENTS)
def unique_dataset(input_dataset: Array) -> Dataset:
    source = dataset_of(input_dataset)
    if source.types not in ((dtypes.int32,), (dtypes.int64,), (dtypes.string,)):
        raise errors.InvalidArgumentError("only elements of one tensor of int32, int64 or string can be made unique")

    def open(scope: Scope) -> Pull:
        upstream, seen = source.open(scope), set[object]()

        def pull() -> Element | None:
            while (element := upstream()) is not None:
                if (key := (element[0].shape, *element[0].reshape(-1).tolist())) not in seen:
                    seen.add(key)
                    break
            return element

        return pull

    return source.like(open)


@dataset_op("IgnoreErrorsDataset(input_dataset: variant)", f"{ELEMENTS}; log_warning: bool = False")
@dataset_op("ExperimentalIgnoreErrorsDataset(input_dataset: variant)", f"{ELEMENTS}; log_warning: bool = False")
def ignore_errors_dataset(input_dataset: Array, *, log_warning: bool) -> Dataset:
    source = dataset_of(input_dataset)

    def open(scope: Scope) -> Pull:
        upstream = source.open(scope)

        def pull() -> Element | None:
            while True:
                try:
                    return upstream()
                except (errors.PermissionDeniedError, errors.UnimplementedError):
                    raise  # TensorFlow would have given the element, so leaving it out would be a wrong result.
                except KERNEL_ERRORS as error:
                    current_step().check()
                    if log_warning:
                        logs.get_logger(__name__).warning("A dataset's element is left out: %s", error)

        return pull

    return source.like(open)


@dataset_op("AssertCardinalityDataset(input_dataset: variant, cardinality: int64)", ELEMENTS)
def assert_cardinality_dataset(input_dataset: Array, cardinality: Array) -> Dataset:
    source, expected = dataset_of(input_dataset), scalar(cardinality, "cardinality")

    def open(scope: Scope) -> Pull:
        upstream, count = source.open(scope), 0

        def pull() -> Element | None:
            nonlocal count
            element = upstream()
            count += element is not None
            if count != expected if element is None else 0 <= expected < count:
                said = "endless" if expected == INFINITE else f"of {expected} elements"
                found = count if element is None else "more"
                raise errors.FailedPreconditionError(f"the dataset was said to be {said}, but has {found}")
            return element

        return pull

    return source.like(open, expected)


@dataset_op("OptionsDataset(input_dataset: variant)", f"serialized_options: bytes; {PLAIN}")
def options_dataset(input_dataset: Array, *, serialized_options: bytes) -> Dataset:
    """Of all the options, only that for one fusion changes elements."""
    from google.protobuf.message import DecodeError

    from tensorlet.proto.datasets import Options

    try:
        source, given = dataset_of(input_dataset), Options.FromString(serialized_options).optimization_options
    except DecodeError:
        raise errors.InvalidArgumentError("serialized_options is damaged") from None
    names = "shuffle_and_repeat_fusion", "apply_default_optimizations"
    if next((getattr(given, name) for name in names if given.HasField(name)), True):
        return source
    return source.like(lambda scope: source.open(Scope(scope.streams, fuses_shuffles=False)), source.cardinality)


# These tune TensorFlow's own runtime, and change no element.
for _header, _attrs, _ignores in (
    ("FinalizeDataset({})", f"has_captured_ref: bool = False; {ELEMENTS}", "has_captured_ref"),
    (
        "ModelDataset({})",
        f"algorithm: int = 0; cpu_budget: int = 0; ram_budget: int = 0; {ELEMENTS}",
        "algorithm cpu_budget ram_budget",
    ),
    (
        "OptimizeDataset({}, optimizations: string)",
        f"{ELEMENTS}; optimization_configs: list(string) = []",
        "optimization_configs",
    ),
    (
        "OptimizeDatasetV2({}, optimizations_enabled: string, optimizations_disabled: string, "
        "optimizations_default: string)",
        f"{ELEMENTS}; optimization_configs: list(string) = []",
        "optimization_configs",
    ),
    ("RewriteDataset({}, rewrite_name: string)", ELEMENTS, ""),
    ("MaxIntraOpParallelismDataset({}, max_intra_op_parallelism: int64)", ELEMENTS, ""),
    ("ExperimentalMaxIntraOpParallelismDataset({}, max_intra_op_parallelism: int64)", ELEMENTS, ""),
    ("PrivateThreadPoolDataset({}, num_threads: int64)", ELEMENTS, ""),
    ("ExperimentalPrivateThreadPoolDataset({}, num_threads: int64)", ELEMENTS, ""),
):
    dataset_op(_header.format("input_dataset: variant"), _attrs, ignores=_ignores)(lambda x, *_: dataset_of(x))
