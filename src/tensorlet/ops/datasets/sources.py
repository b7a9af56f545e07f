"""Datasets of tensors, of numbers and of what Python yields."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.dtypes import Array, DType
from tensorlet.ops.datasets.dataset import (
    ELEMENTS,
    INFINITE,
    METADATA,
    PLAIN,
    Dataset,
    Element,
    Shapes,
    Types,
    check_types,
    dataset_op,
    listed,
    pulling,
    scalar,
)
from tensorlet.ops.sparse.common import check_sparse

COMPONENTS = f"Toutput_types: list(type) >= 1; output_shapes: list(shape) >= 1; {METADATA}"
_SPLITTING = "replicate_on_split: bool = False"


@dataset_op("TensorDataset(components: Toutput_types)", COMPONENTS)
def tensor_dataset(components: list[Array], *, Toutput_types: Types) -> Dataset:
    return listed([components], Toutput_types, tuple(component.shape for component in components))


@dataset_op("ListDataset(tensors: Tinput_types)", f"Tinput_types: list(type) >= 1; {PLAIN}")
def list_dataset(tensors: list[Array], *, Tinput_types: Types, output_types: Types, output_shapes: Shapes) -> Dataset:
    width = len(output_types)
    check_types("the tensors", Tinput_types, output_types * (len(tensors) // width))
    return listed([tensors[at : at + width] for at in range(0, len(tensors), width)], output_types, output_shapes)


def row_count(components: Element) -> int:
    if len({component.shape[:1] for component in components}) > 1 or not components[0].ndim:
        shown = ", ".join(shapes.show(component.shape) for component in components)
        raise errors.InvalidArgumentError(f"the components must have first axes of one size, but are of {shown}")
    return len(components[0])


def rows(components: Element) -> Iterator[Element]:
    """The slices along the first axis, as views."""
    return zip(*(iter(whole) if whole.ndim > 1 else _scalars(whole) for whole in components), strict=True)


def _scalars(vector: Array) -> Iterator[Array]:
    return map(vector.__getitem__, zip(range(len(vector)), itertools.repeat(...)))


@dataset_op(
    "TensorSliceDataset(components: Toutput_types)",
    f"{COMPONENTS}; is_files: bool = False; {_SPLITTING}",
    ignores="is_files replicate_on_split",
)
def tensor_slice_dataset(components: list[Array], *, Toutput_types: Types) -> Dataset:
    count, sizes = row_count(components), tuple(component.shape[1:] for component in components)
    return Dataset(lambda _: pulling(rows(components)), Toutput_types, sizes, count)


@dataset_op("SparseTensorSliceDataset(indices: int64, values: Tvalues, dense_shape: int64)", "Tvalues: type")
def sparse_tensor_slice_dataset(indices: Array, values: Array, dense_shape: Array, *, Tvalues: DType) -> Dataset:
    check_sparse(indices, values, dense_shape)
    count, owners = max(0, dense_shape.item(0)), indices[:, 0]
    if (owners[1:] < owners[:-1]).any():
        raise errors.UnimplementedError("the rows of the sparse tensor must be in order")

    def row(index: int) -> Element:
        own = slice(*np.searchsorted(owners, [index, index + 1]))
        return indices[own, 1:], values[own], dense_shape[1:]

    types, sizes = (dtypes.int64, Tvalues, dtypes.int64), ((None, None), (None,), (None,))
    return Dataset(lambda _: pulling(map(row, range(count))), types, sizes, count)


@dataset_op(
    "RangeDataset(start: int64, stop: int64, step: int64)", f"{PLAIN}; {_SPLITTING}", ignores="replicate_on_split"
)
def range_dataset(start: Array, stop: Array, step: Array, *, output_types: Types) -> Dataset:
    if not scalar(step, "step"):
        raise errors.InvalidArgumentError("step must not be zero")
    numbers, dtype = range(scalar(start, "start"), scalar(stop, "stop"), step.item()), output_types[0]
    if not (dtype.is_integer or dtype.is_floating):
        raise errors.InvalidArgumentError(f"a range cannot be of {dtype}")

    def elements() -> Iterator[Element]:
        first = 0
        while chunk := numbers[first : (first := first + 1024)]:
            yield from rows([np.array(chunk, np.int64).astype(dtype.numpy)])

    count = max(0, -((numbers.start - numbers.stop) // numbers.step))
    # As in TensorFlow, a range up to the largest integer is how a counter is spelled.
    is_endless = abs(numbers.stop) >= dtypes.int64.max and count
    return Dataset(
        lambda _: pulling(elements()), (dtype,), ((),), INFINITE if is_endless else min(count, dtypes.int64.max)
    )


@dataclasses.dataclass(frozen=True, slots=True, eq=False)
class PythonSource:
    """A program's own generator of checked elements. No file can hold one, so no model can run code by it."""

    elements: Callable[..., Iterator[Element]]


@dataset_op("_TlGeneratorDataset(source: variant, args: Targs)", f"Targs: list(type) >= 0; {ELEMENTS}")
def generator_dataset(source: Array, args: list[Array], *, output_types: Types, output_shapes: Shapes) -> Dataset:
    if not isinstance(held := scalar(source, "source"), PythonSource):
        raise errors.InvalidArgumentError("the variant does not hold a generator")
    return Dataset(lambda _: pulling(held.elements(*args)), output_types, output_shapes)
