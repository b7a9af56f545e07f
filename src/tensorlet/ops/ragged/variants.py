"""Ragged tensors held in variants, which is how they travel through lists and loops."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.apply import raw
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.facts import Fact
from tensorlet.core.gradients import Call, shape_of
from tensorlet.core.registry import gradient, op
from tensorlet.core.shapes import Shape
from tensorlet.core.tensor import Tensor
from tensorlet.ops.arrays.common import size_along, total, vector, zeros
from tensorlet.ops.ragged.partitions import check_splits, splits_of
from tensorlet.ops.sparse.common import length


@dataclass(frozen=True, slots=True, eq=False)
class Ragged:
    nested: list[Array]
    values: Array

    def __len__(self) -> int:
        return len(self.nested[0]) - 1 if self.nested else len(self.values)

    def row(self, index: int) -> "Ragged":
        start, stop = self.nested[0][index : index + 2]
        nested = []
        for splits in self.nested[1:]:
            nested.append(splits[start : stop + 1] - splits[start])
            start, stop = splits[start], splits[stop]
        return Ragged(nested, self.values[start:stop])

    def zeros_like(self) -> "Ragged":
        return Ragged(self.nested, zeros(self.values.shape, self.values.dtype))

    def __add__(self, other: "Ragged") -> "Ragged":
        return Ragged(self.nested, self.values + other.values)


def _encoded_shape(nested: list[Fact], values: Fact, *, batched_input: bool) -> Shape:
    if not batched_input:
        return ()
    return (total([length(nested[0]), -1]) if nested else values.shape[0] if values.shape else None,)


@op(
    "RaggedTensorToVariant(rt_nested_splits: RAGGED_RANK * Tsplits, rt_dense_values: Tvalues)"
    " -> (encoded_ragged: variant)",
    "RAGGED_RANK: int >= 0; Tvalues: type; Tsplits: indices = int64; batched_input: bool",
    shape=_encoded_shape,
)
def ragged_tensor_to_variant(nested: list[Array], values: Array, *, batched_input: bool) -> Array:
    whole = Ragged(nested, values)
    if not batched_input:
        return dtypes.box(whole)
    check_splits(nested, len(values))
    rows = (whole.row(index) if nested else Ragged([], values[index, ...]) for index in range(len(whole)))
    return np.fromiter(rows, object, len(whole))


def _decoded(encoded: Array) -> list[Ragged]:
    parts: list[Ragged] = encoded.reshape(-1).tolist()
    if not all(isinstance(part, Ragged) for part in parts):
        raise errors.InvalidArgumentError("the variant does not hold a ragged tensor")
    return parts


@op(
    "RaggedTensorFromVariant(encoded_ragged: variant)"
    " -> (output_nested_splits: output_ragged_rank * Tsplits, output_dense_values: Tvalues)",
    "input_ragged_rank: int >= -1; output_ragged_rank: int >= 0; Tvalues: type; Tsplits: indices = int64",
    shape=lambda encoded, *, output_ragged_rank: [(None,)] * output_ragged_rank + [None],
)
def ragged_tensor_from_variant(
    encoded: Array, *, input_ragged_rank: int, output_ragged_rank: int, Tvalues: DType, Tsplits: DType
) -> tuple[list[Array], Array]:
    parts = _decoded(encoded)
    stacks_dense = output_ragged_rank == 0 and input_ragged_rank <= 0 and encoded.ndim == 1
    rank = 0 if stacks_dense else output_ragged_rank - encoded.ndim
    if rank < 0 or input_ragged_rank not in (-1, rank):
        raise errors.InvalidArgumentError("output_ragged_rank must be input_ragged_rank plus the rank of the variants")
    if any(len(part.nested) != rank or part.values.dtype != Tvalues.numpy for part in parts):
        raise errors.InvalidArgumentError(f"each variant must hold {Tvalues} values and have ragged rank {rank}")
    if not encoded.ndim:
        nested, values = parts[0].nested, parts[0].values
    else:
        counts = itertools.accumulate(encoded.shape, int.__mul__)
        nested = [np.arange(count + 1) * size for count, size in zip(counts, encoded.shape[1:], strict=False)]
        if not stacks_dense:
            nested.append(splits_of(np.array([len(part) for part in parts], np.int64)))
        for level in range(rank):
            lengths = [np.diff(part.nested[level]) for part in parts]
            nested.append(splits_of(np.concatenate([np.zeros(0, np.int64), *lengths])))
        join = np.stack if stacks_dense else np.concatenate
        values = join([part.values for part in parts]) if parts else np.empty(0, Tvalues.numpy)
    return [splits.astype(Tsplits.numpy) for splits in nested], values


@op(
    "RaggedTensorToVariantGradient(encoded_ragged_grad: variant, row_splits: Tsplits, dense_values_shape: int32)"
    " -> (dense_values_grad: Tvalues)",
    "Tvalues: type; Tsplits: indices = int64",
    shape=lambda encoded, splits, shape: shape.ints(),
)
def ragged_tensor_to_variant_gradient(encoded: Array, row_splits: Array, shape: Array, *, Tvalues: DType) -> Array:
    """A variant that holds nothing is a row whose gradient is zero."""
    result = zeros(vector(shape, "dense_values_shape"), Tvalues.numpy)
    if not encoded.ndim:
        grad = encoded.item()
        return grad.values.reshape(result.shape) if isinstance(grad, Ragged) else result
    shapes.merge(row_splits.shape, (encoded.size + 1,))
    for grad, (start, stop) in zip(encoded.tolist(), itertools.pairwise(row_splits.tolist()), strict=True):
        if isinstance(grad, Ragged):
            result[start:stop] = grad.values
    return result


@gradient("RaggedTensorToVariant")
def _to_variant_gradient(call: Call, grad: Tensor) -> list[Any]:
    *nested, values = call.inputs
    splits = nested[0] if nested else raw.Range(0, size_along(values, 0) + 1 if call.attrs["batched_input"] else 0, 1)
    for inner in nested[1:]:
        splits = raw.GatherV2(inner, splits, 0)
    return [
        *[None] * len(nested),
        raw.RaggedTensorToVariantGradient(grad, splits, shape_of(values), Tvalues=values.dtype),
    ]


@gradient("RaggedTensorFromVariant")
def _from_variant_gradient(call: Call, *grads: Tensor) -> Any:
    rank = call.inputs[0].ndim
    if rank not in (0, 1):
        raise errors.UnimplementedError("this gradient needs variants that are known to be a scalar or a vector")
    return raw.RaggedTensorToVariant(list(call.outputs[:-1]), grads[-1], batched_input=rank == 1)
