"""Making sparse tensors, and moving their values about."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorlet.api.factories import one
from tensorlet.core import dtypes, nest, shapes, sizes
from tensorlet.core.apply import apply_named, convert, raw
from tensorlet.core.composites import SparseTensor, components
from tensorlet.core.composites.partitions import count_up
from tensorlet.core.gradients import IndexedSlices
from tensorlet.core.shapes import Shape
from tensorlet.core.tensor import Tensor

__all__ = [
    "concat",
    "expand_dims",
    "eye",
    "fill_empty_rows",
    "from_dense",
    "map_values",
    "mask",
    "reorder",
    "reset_shape",
    "reshape",
    "retain",
    "slice",
    "split",
    "to_dense",
    "to_indicator",
    "transpose",
]

as_sparse = SparseTensor.from_value


def shaped(indices: Tensor, values: Tensor, dense_shape: Tensor, shape: Shape) -> SparseTensor:
    """A sparse tensor of which so much of the shape is known."""
    known = shapes.known(shape)
    sparse = SparseTensor(indices, values, dense_shape if known is None else known)
    sparse.set_shape(shape)
    return sparse


def _int64(value: Any) -> Tensor:
    if isinstance(value, list | tuple):
        return sizes.vector(value, dtypes.int64)
    return sizes.cast(value, dtypes.int64)


def from_dense(tensor: Any, name: str | None = None) -> SparseTensor:
    """The elements that are not zero, false or empty."""
    x = convert(tensor)
    indices = raw.Where(raw.NotEqual(x, raw.ZerosLike(x)))
    return SparseTensor(indices, one(name, "GatherNd", x, indices), raw.Shape(x, out_type=dtypes.int64))


def to_dense(
    sp_input: Any, default_value: Any = None, validate_indices: bool = True, name: str | None = None
) -> Tensor:
    """The plain tensor. `validate_indices` demands that the indices be sorted and distinct."""
    x = as_sparse(sp_input)
    if default_value is None:
        default_value = b"" if x.dtype is dtypes.string else np.zeros((), x.dtype.numpy)
    dense = one(
        name, "SparseToDense", x.indices, x.dense_shape, x.values, default_value, validate_indices=validate_indices
    )
    dense.set_shape(x.shape)
    return dense


def eye(num_rows: Any, num_columns: Any = None, dtype: Any = dtypes.float32, name: str | None = None) -> SparseTensor:
    rows, columns = _int64(num_rows), _int64(num_rows if num_columns is None else num_columns)
    diagonal = count_up(raw.Minimum(rows, columns), dtypes.int64)
    ones = sizes.cast(raw.OnesLike(diagonal), dtypes.as_dtype(dtype))
    return SparseTensor(one(name, "Pack", [diagonal, diagonal], axis=1), ones, [rows, columns])


def merge(ids: Sequence[SparseTensor], values: SparseTensor, size: Sequence[Any], already_sorted: bool) -> SparseTensor:
    """Puts each value in the place along new last axes, instead of its present one, that the matching ids name."""
    sizes.require(len(ids) == len(size), "there must be one size for each tensor of ids")
    indices = raw.ConcatV2([ids[0].indices[:, :-1], *(_int64(x.values)[:, None] for x in ids)], 1)
    merged = SparseTensor(indices, values.values, sizes.vector([ids[0].dense_shape[:-1], *size], dtypes.int64))
    return merged if already_sorted else reorder(merged)


def to_indicator(sp_input: Any, vocab_size: Any, name: str | None = None) -> Tensor:
    """Whether each id below `vocab_size` occurs along the last axis."""
    x = as_sparse(sp_input)
    present = merge([x], x.with_values(raw.Fill(raw.Shape(x.values), True)), [vocab_size], already_sorted=True)
    return to_dense(present, validate_indices=False, name=name)


def reorder(sp_input: Any, name: str | None = None) -> SparseTensor:
    """Sorts the entries by their indices, as most functions need them."""
    x = as_sparse(sp_input)
    indices, values = apply_named(name, "SparseReorder", *components(x))
    return shaped(indices, values, x.dense_shape, x.shape)


def retain(sp_input: Any, to_retain: Any) -> SparseTensor:
    """Keeps the entries for which a vector is true."""
    x, flags = as_sparse(sp_input), convert(to_retain)
    shapes.merge(x.values.shape, flags.shape)
    kept = raw.Where(flags)[:, 0]
    return shaped(raw.GatherV2(x.indices, kept, 0), raw.GatherV2(x.values, kept, 0), x.dense_shape, x.shape)


def fill_empty_rows(sp_input: Any, default_value: Any, name: str | None = None) -> tuple[SparseTensor, Tensor]:
    """Puts a value in the first column of each empty row. It also gives which rows were empty."""
    x = as_sparse(sp_input)
    indices, values, was_empty, _ = apply_named(name, "SparseFillEmptyRows", *components(x), default_value)
    return shaped(indices, values, x.dense_shape, x.shape), was_empty


def reset_shape(sp_input: Any, new_shape: Any = None) -> SparseTensor:
    """The same entries in a larger shape, or by default in the least that holds them."""
    x = as_sparse(sp_input)
    if new_shape is None:
        return SparseTensor(x.indices, x.values, raw.Maximum(raw.Max(x.indices, 0) + 1, 0))
    result = SparseTensor(x.indices, x.values, _int64(new_shape))
    holds = sizes.settled(raw.All(result.dense_shape >= x.dense_shape, 0))
    sizes.require(holds, "the new shape of a sparse tensor must not be smaller than the old one")
    return result


def reshape(sp_input: Any, shape: Any, name: str | None = None) -> SparseTensor:
    """The same entries in another shape, in which one size may be -1."""
    x, wanted = as_sparse(sp_input), _int64(shape)
    known, total = wanted.fact.ints(), shapes.size(x.shape)
    if known is not None and None not in known and total is not None:
        rest = shapes.size(tuple(size for size in known if size != -1))
        sizes.require(known.count(-1) <= 1, "only one size can be -1")
        known = tuple(total // rest if size == -1 and rest else size for size in known)
        sizes.require(-1 in known or shapes.size(known) == total, f"{total} elements do not fill {shapes.show(known)}")
    indices, dense_shape = apply_named(name, "SparseReshape", x.indices, x.dense_shape, wanted)
    return shaped(indices, x.values, dense_shape, shapes.as_shape(known))


def expand_dims(sp_input: Any, axis: Any = None, name: str | None = None) -> SparseTensor:
    """Adds an axis of size 1, by default the last."""
    x = as_sparse(sp_input)
    rank, index = sizes.along(x.dense_shape, 0), sizes.scalar(-1 if axis is None else axis, "axis")
    sizes.require((index >= -rank - 1) & (index <= rank), "the axis lies outside the sparse tensor")
    at = index % (rank + 1)
    indices = one(name, "ConcatV2", [sizes.pad(x.indices[:, :at], 1, 0, 1), x.indices[:, at:]], 1)
    return SparseTensor(indices, x.values, raw.ConcatV2([x.dense_shape[:at], [1], x.dense_shape[at:]], 0))


def transpose(sp_input: Any, perm: Any = None, name: str | None = None) -> SparseTensor:
    x = as_sparse(sp_input)
    order = count_up(sizes.along(x.dense_shape, 0), dtypes.int32)[::-1] if perm is None else convert(perm)
    known = order.fact.known_ints()
    shape = None if known is None or x.shape is None else tuple(x.shape[axis] for axis in known)
    return reorder(
        shaped(raw.GatherV2(x.indices, order, 1), x.values, raw.GatherV2(x.dense_shape, order, 0), shape), name
    )


def concat(
    axis: int, sp_inputs: Sequence[Any], expand_nonconcat_dims: bool = False, name: str | None = None
) -> SparseTensor:
    """Joins along an axis. With `expand_nonconcat_dims`, each other axis takes its largest size."""
    inputs = [as_sparse(x) for x in ([sp_inputs] if isinstance(sp_inputs, SparseTensor) else sp_inputs)]
    if len(inputs) == 1:
        return inputs[0]
    indices, values, extents = (list(parts) for parts in zip(*map(components, inputs), strict=True))
    if expand_nonconcat_dims:
        largest, rank = raw.Max(raw.Pack(extents), 0), sizes.along(extents[0], 0)
        extents = [raw.SelectV2(count_up(rank, dtypes.int32) == axis % rank, own, largest) for own in extents]
    outputs = apply_named(name, "SparseConcat", indices, values, extents, concat_dim=axis)
    known = [x.shape for x in inputs if x.shape is not None]
    if len(known) < len(inputs):
        return SparseTensor(*outputs)
    joined = shapes.axis(axis, len(known[0]))
    shape = [
        None if None in column else (sum if index == joined else max)(column)
        for index, column in enumerate(zip(*known, strict=True))
    ]
    if not expand_nonconcat_dims:
        shape = [own if index != joined and own is not None else shape[index] for index, own in enumerate(known[0])]
    return shaped(outputs[0], outputs[1], outputs[2], tuple(shape))


def split(
    sp_input: Any = None, num_split: int | None = None, axis: Any = None, name: str | None = None
) -> list[SparseTensor]:
    """Cuts an axis into parts that differ in size by at most 1."""
    sizes.require(
        not (sp_input is None or num_split is None or axis is None), "sp_input, num_split and axis are needed"
    )
    parts = apply_named(name, "SparseSplit", _int64(axis), *components(as_sparse(sp_input)), num_split=num_split)
    return list(map(SparseTensor, *parts))


def slice(sp_input: Any, start: Any, size: Any, name: str | None = None) -> SparseTensor:
    return SparseTensor(
        *apply_named(name, "SparseSlice", *components(as_sparse(sp_input)), _int64(start), _int64(size))
    )


def map_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> SparseTensor:
    """Calls `op` with the values of the sparse tensors among its arguments, which must have the same indices."""
    found = [leaf for leaf in nest.flatten((args, kwargs)) if isinstance(leaf, SparseTensor)]
    sizes.require(bool(found), "map_values needs a sparse tensor among the arguments")
    for other in found[1:]:
        sizes.require(other.dense_shape == found[0].dense_shape, "the sparse tensors have different shapes")
        sizes.require(
            raw.Shape(other.indices) == raw.Shape(found[0].indices), "the sparse tensors have different indices"
        )
        sizes.require(other.indices == found[0].indices, "the sparse tensors have different indices")
    args, kwargs = nest.map_structure(lambda x: x.values if isinstance(x, SparseTensor) else x, (args, kwargs))
    return found[0].with_values(op(*args, **kwargs))


def mask(a: IndexedSlices, mask_indices: Any, name: str | None = None) -> IndexedSlices:
    """The slices without those at these indices."""
    indices, kept = raw.ListDiff(a.indices, mask_indices)
    return IndexedSlices(one(name, "GatherV2", a.values, kept, 0), indices, a.dense_shape)
