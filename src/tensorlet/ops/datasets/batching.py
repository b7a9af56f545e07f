"""Datasets that join elements into batches, or take batches apart."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from tensorlet.core import dtypes, errors, limits, shapes
from tensorlet.core.dtypes import Array
from tensorlet.ops.datasets.dataset import (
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
    check_shapes,
    check_types,
    dataset_of,
    dataset_op,
    flattened,
    pulling,
    scalar,
)
from tensorlet.ops.datasets.sources import COMPONENTS, row_count, rows

_SIZED = "input_dataset: variant, batch_size: int64"
_PADDED = f"{_SIZED}, padded_shapes: N * int64, padding_values: Toutput_types"
_COPY = "parallel_copy: bool = False"
# A batch is held to the tensor limit each time that this many more of its elements have been gathered.
_ELEMENTS_BETWEEN_CHECKS = 1 << 12

Join = Callable[[int, Sequence[Array]], Array]
"""Makes one component of a batch, from its position and its value in each element."""


def stack(index: int, parts: Sequence[Array]) -> Array:
    first = parts[0]
    limits.check_tensor((len(parts), *first.shape), first.itemsize)
    try:
        if not first.dtype.hasobject:
            return np.array(parts, first.dtype)  # Several times as quick as `np.stack`.
        if any(part.ndim for part in parts):
            return np.stack(parts)
        return np.fromiter(map(np.ndarray.item, parts), object, len(parts))
    except ValueError:
        other = next(part for part in parts if part.shape != first.shape)
        raise errors.InvalidArgumentError(
            f"cannot batch the shapes {shapes.show(first.shape)} and {shapes.show(other.shape)} in component {index}; "
            "padded_batch and ragged_batch can"
        ) from None


def batched(source: Dataset, batch_size: Array, drop: Array | None, sizes: Shapes, join: Join = stack) -> Dataset:
    size, drops = scalar(batch_size, "batch_size", 1), drop is not None and scalar(drop, "drop_remainder")

    def open(scope: Scope) -> Pull:
        upstream = source.open(scope)

        def pull() -> Element | None:
            members: list[Element] = []
            elements = iter(upstream, None)
            while wanted := min(size - len(members), _ELEMENTS_BETWEEN_CHECKS):
                for component in members[0] if members else ():
                    limits.check_tensor((len(members), *component.shape), component.itemsize)
                members += (more := list(itertools.islice(elements, wanted)))
                if len(more) < wanted:
                    break
            if not members or (drops and len(members) < size):
                return None
            return [join(index, parts) for index, parts in enumerate(zip(*members, strict=True))]

        return pull

    count = source.cardinality
    return Dataset(open, source.types, sizes, count if count < 0 else count // size if drops else -(-count // size))


@dataset_op(f"BatchDataset({_SIZED})")
@dataset_op(f"BatchDatasetV2({_SIZED}, drop_remainder: bool)", f"{_COPY}; {PLAIN}", ignores="parallel_copy")
def batch_dataset(
    input_dataset: Array, batch_size: Array, drop_remainder: Array | None = None, *, output_shapes: Shapes
) -> Dataset:
    return batched(dataset_of(input_dataset), batch_size, drop_remainder, output_shapes)


@dataset_op(
    f"ParallelBatchDataset({_SIZED}, num_parallel_calls: int64, drop_remainder: bool)",
    f"{_COPY}; {PLAIN}; {DETERMINISTIC}",
    ignores="parallel_copy deterministic",
)
def parallel_batch_dataset(
    input_dataset: Array, batch_size: Array, num_parallel_calls: Array, drop_remainder: Array, *, output_shapes: Shapes
) -> Dataset:
    return batched(dataset_of(input_dataset), batch_size, drop_remainder, output_shapes)


def pad(parts: Sequence[Array], wanted: Sequence[int | None], filler: Array) -> Array:
    """Stacks arrays, each filled up to the wanted shape. Where that leaves a size open, the largest counts."""
    if odd := [part.shape for part in parts if part.ndim != len(wanted)]:
        raise errors.InvalidArgumentError(f"cannot pad the shape {shapes.show(odd[0])} to {shapes.show(tuple(wanted))}")
    largest = tuple(map(max, zip(*(part.shape for part in parts), strict=True)))
    sizes = tuple(most if size is None else size for size, most in zip(wanted, largest, strict=True))
    if any(most > size for most, size in zip(largest, sizes, strict=True)):
        raise errors.DataLossError(f"cannot pad the shape {shapes.show(largest)} to the smaller {shapes.show(sizes)}")
    if not sizes:
        return stack(0, parts)
    limits.check_tensor((len(parts), *sizes), filler.itemsize)
    batch = np.empty((len(parts), *sizes), filler.dtype)
    batch[...] = filler
    for row, part in zip(batch, parts, strict=True):
        row[tuple(map(slice, part.shape))] = part
    return batch


@dataset_op(f"PaddedBatchDataset({_PADDED})", f"{COMPONENTS}; N: int >= 1")
@dataset_op(
    f"PaddedBatchDatasetV2({_PADDED}, drop_remainder: bool)",
    f"{_COPY}; {COMPONENTS}; N: int >= 1",
    ignores="parallel_copy",
)
def padded_batch_dataset(
    input_dataset: Array,
    batch_size: Array,
    padded_shapes: list[Array],
    padding_values: list[Array],
    drop_remainder: Array | None = None,
    *,
    Toutput_types: Types,
    output_shapes: Shapes,
) -> Dataset:
    source = dataset_of(input_dataset)
    check_types("the padding values", Toutput_types, source.types)
    if len(padded_shapes) != len(source.types) or any(shape.ndim != 1 for shape in padded_shapes):
        raise errors.InvalidArgumentError("padded_shapes must hold one vector for each component")
    for value in padding_values:
        scalar(value, "a padding value")
    wanted = [shapes.as_shape(shape.tolist()) or () for shape in padded_shapes]
    return batched(
        source, batch_size, drop_remainder, output_shapes, lambda i, parts: pad(parts, wanted[i], padding_values[i])
    )


@dataset_op(f"DenseToSparseBatchDataset({_SIZED}, row_shape: int64)", ELEMENTS)
@dataset_op(f"ExperimentalDenseToSparseBatchDataset({_SIZED}, row_shape: int64)", ELEMENTS)
def sparse_batch_dataset(input_dataset: Array, batch_size: Array, row_shape: Array) -> Dataset:
    source = dataset_of(input_dataset)
    if len(source.types) != 1 or row_shape.ndim != 1:
        raise errors.InvalidArgumentError("a sparse batch needs elements of one tensor, and a vector for row_shape")

    def join(_: int, parts: Sequence[Array]) -> Array:
        for part in parts:
            if part.ndim != row_shape.size or ((row_shape >= 0) & (row_shape < part.shape)).any():
                kind = errors.DataLossError if part.ndim == row_shape.size else errors.InvalidArgumentError
                raise kind(f"the shape {shapes.show(part.shape)} does not fit in row_shape {row_shape.tolist()}")
        places = [np.insert(np.argwhere(np.ones(part.shape, bool)), 0, row, 1) for row, part in enumerate(parts)]
        sizes = np.array([len(parts), *np.maximum(row_shape, np.max([part.shape for part in parts], 0))], np.int64)
        return np.fromiter([np.concatenate(places), np.concatenate(parts, axis=None), sizes], object, 3)

    return dataclasses.replace(batched(source, batch_size, None, (None,), join), types=(dtypes.variant,))


def _total_rows(source: Dataset) -> int:
    size = next((shape[0] for shape in source.shapes if shape and shape[0]), None)
    return source.cardinality if source.cardinality < 0 else source.cardinality * size if size else UNKNOWN


@dataset_op("UnbatchDataset(input_dataset: variant)")
@dataset_op("ExperimentalUnbatchDataset(input_dataset: variant)", ELEMENTS)
def unbatch_dataset(input_dataset: Array, *, output_shapes: Shapes) -> Dataset:
    source = dataset_of(input_dataset)

    def open(scope: Scope) -> Pull:
        upstream = source.open(scope)

        def next_batch() -> Pull | None:
            if (batch := upstream()) is None:
                return None
            row_count(batch)
            return pulling(rows(batch))

        return flattened(next_batch)

    return Dataset(open, source.types, output_shapes, _total_rows(source))


@dataset_op("RebatchDatasetV2(input_dataset: variant, batch_sizes: int64, drop_remainder: bool)", ELEMENTS)
def rebatch_dataset(
    input_dataset: Array, batch_sizes: Array, drop_remainder: Array, *, output_shapes: Shapes
) -> Dataset:
    source, drops = dataset_of(input_dataset), scalar(drop_remainder, "drop_remainder")
    if batch_sizes.ndim > 1 or (batch_sizes < 0).any() or not batch_sizes.any():
        raise errors.InvalidArgumentError("batch_sizes must be a size or a vector of sizes, not all of them zero")

    def open(scope: Scope) -> Pull:
        upstream, sizes = source.open(scope), itertools.cycle(batch_sizes.reshape(-1).tolist())
        held: list[Element] = []

        def pull() -> Element | None:
            size, count = next(sizes), sum(len(batch[0]) for batch in held)
            while count < max(size, 1) and (batch := upstream()) is not None:
                count += row_count(batch)
                check_shapes(batch, tuple((None, *part.shape[1:]) for part in (held[0] if held else batch)))
                held.append(batch)
            if not count or (drops and count < size):
                return None
            whole = held[0] if len(held) == 1 else list(map(np.concatenate, zip(*held, strict=True)))
            held[:] = [[part[size:] for part in whole]] if count > size else []
            return [part[:size] for part in whole]

        return pull

    return Dataset(open, source.types, output_shapes)
