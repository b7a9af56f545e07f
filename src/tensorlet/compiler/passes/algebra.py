"""Local identities that remove work, or put it in the one form that later rules and the engines expect."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorlet.compiler.passes.builder import Builder, Site, Stage, constant, made_by, rule
from tensorlet.compiler.passes.symbols import are_equal, product
from tensorlet.core import dtypes, inference, registry
from tensorlet.core.apply import raw
from tensorlet.core.tensor import Tensor

RESHAPES = ("Reshape", "ExpandDims", "Squeeze")


def _has_results_shape(builder: Builder, tensor: Tensor, site: Site) -> bool:
    return tensor.shape == site.facts[0].shape and are_equal(
        builder.symbols.shape(tensor), builder.result_of(site).shape
    )


def _is_all(tensor: Tensor, number: int) -> bool:
    value = constant(tensor)
    return value is not None and value.size > 0 and value.flat[0] == number and bool((value == number).all())


@rule("AddV2", "Sub", "Mul", "RealDiv")
def _drop_neutral_operand(builder: Builder, site: Site) -> Tensor | None:
    neutral = 0 if site.op in ("AddV2", "Sub") else 1
    orders = [site.inputs, site.inputs[::-1]] if site.op in ("AddV2", "Mul") else [site.inputs]
    for kept, other in orders:
        if _is_all(other, neutral) and (other.shape == () or _has_results_shape(builder, kept, site)):
            return kept
    return None


@rule("Cast")
def _drop_idle_cast(builder: Builder, site: Site) -> Tensor | None:
    return site.inputs[0] if site.attrs["SrcT"] is site.attrs["DstT"] else None


@rule("Shape")
def _measure_before_cast(builder: Builder, site: Site) -> Any:
    """ONNX Runtime does the same, but breaks the graph when it meets two casts in a row."""
    cast = made_by(site.inputs[0], "Cast", "_TlRound")
    return raw.Shape(cast.inputs[0], out_type=site.attrs["out_type"]) if cast else None


@rule("BroadcastTo", "Tile", "Slice")
def _drop_copy(builder: Builder, site: Site) -> Tensor | None:
    if site.op == "Slice" and not _is_all(site.inputs[1], 0):
        return None  # From anywhere else, a slice of the whole size is refused.
    is_single_tile = site.op == "Tile" and site.inputs[0].shape is not None and _is_all(site.inputs[1], 1)
    return site.inputs[0] if is_single_tile or _has_results_shape(builder, site.inputs[0], site) else None


@rule("Sum")
def _drop_sum_over_no_axes(builder: Builder, site: Site) -> Tensor | None:
    return site.inputs[0] if site.inputs[1].shape == (0,) else None


@rule("Minimum", "Maximum")
def _drop_choice_of_equals(builder: Builder, site: Site) -> Tensor | None:
    return site.inputs[0] if site.inputs[0] is site.inputs[1] else None


@rule("EnsureShape")
def _drop_met_shape_check(builder: Builder, site: Site) -> Tensor | None:
    return site.inputs[0] if site.inputs[0].shape == site.facts[0].shape else None


@rule("PadV2")
def _drop_empty_padding(builder: Builder, site: Site) -> Tensor | None:
    return site.inputs[0] if _is_all(site.inputs[1], 0) else None


@rule("SelectV2")
def _drop_settled_choice(builder: Builder, site: Site) -> Tensor | None:
    condition, yes, no = site.inputs
    chosen = yes if _is_all(condition, 1) else no if _is_all(condition, 0) else None
    return chosen if chosen is not None and _has_results_shape(builder, chosen, site) else None


@rule("SelectV2")
def _let_choice_broadcast(builder: Builder, site: Site) -> Any:
    """An operand need not be spread out to a shape that another operand has anyway."""
    for position, operand in enumerate(site.inputs):
        others = [*site.inputs[:position], *site.inputs[position + 1 :]]
        if (source := _before_spreading(builder, operand, others)) is not None:
            return raw.SelectV2(*others[:position], source, *others[position:])
    return None


def _before_spreading(builder: Builder, tensor: Tensor, others: Sequence[Tensor]) -> Tensor | None:
    if both := made_by(tensor, "LogicalAnd"):  # Keras joins an attention's masks to one that is all true.
        scalar = _spread_scalar(builder, both.inputs[0], others)
        return both.inputs[1] if scalar is not None and _is_all(scalar, 1) else None
    if (scalar := _spread_scalar(builder, tensor, others)) is not None:
        return scalar
    tiled = made_by(tensor, "Tile")
    if tiled is None or (sizes := tiled.inputs[0].shape) is None or not (times := tiled.inputs[1].fact.known_ints()):
        return None
    full = [other.shape for other in others if other.shape is not None and len(other.shape) == len(times)]
    implied = (n == 1 or (sizes[axis] == 1 and any(s[axis] == n for s in full)) for axis, n in enumerate(times))
    return tiled.inputs[0] if len(sizes) == len(times) and all(implied) else None


def _spread_scalar(builder: Builder, tensor: Tensor, others: Sequence[Tensor]) -> Tensor | None:
    spread = made_by(tensor, "BroadcastTo")
    if spread is None or spread.inputs[0].shape != ():
        return None
    sizes = builder.symbols.shape(tensor)
    return spread.inputs[0] if any(are_equal(sizes, builder.symbols.shape(other)) for other in others) else None


@rule("SparseReshape")
def _drop_idle_sparse_reshape(builder: Builder, site: Site) -> list[Tensor] | None:
    indices, old, new = site.inputs
    before, after = constant(old), constant(new)
    if before is None or after is None or before.ndim != 1 or (indices.shape or ())[1:] != before.shape:
        return None
    tried = inference.evaluate(registry.lookup(site.op), [np.empty((0, len(before)), np.int64), before, after], {})
    return [indices, old] if tried is not None and np.array_equal(tried[1], before) else None


@rule("StridedSlice")
def _drop_whole_slice(builder: Builder, site: Site) -> Tensor | None:
    """With strides of one, a slice of the input's own sizes is all of it, unless an index in it is out of range."""
    if site.attrs["shrink_axis_mask"]:
        return None
    return site.inputs[0] if _has_results_shape(builder, site.inputs[0], site) and _is_all(site.inputs[3], 1) else None


def _is_sure_to_fit(builder: Builder, site: Site) -> bool:
    """Whether a change of shape cannot fail. A size that was only inferred has yet to be checked by the run."""
    if site.op == "Reshape" and ((sizes := builder.symbols.values(site.inputs[1])) is None or None in sizes):
        return False
    before, after = builder.symbols.shape(site.inputs[0]), builder.result_of(site).shape
    return before is not None and after is not None and are_equal((product(before),), (product(after),))


@rule(*RESHAPES)
def _merge_reshapes(builder: Builder, site: Site) -> Any:
    """A run of reshapes is one or none. With at most one open size its target is a constant, with -1 for that size."""
    source, target = site.inputs[0], site.facts[0].shape
    if target is None or not _is_sure_to_fit(builder, site):
        return None
    is_constant = target.count(None) + (0 in target) < 2
    earlier = made_by(source, *RESHAPES)
    if earlier and _is_sure_to_fit(builder, earlier):
        if _has_results_shape(builder, earlier.inputs[0], site):
            return earlier.inputs[0]
        source = earlier.inputs[0] if is_constant else source
    if _has_results_shape(builder, source, site):
        return source
    is_plain = site.op == "Reshape" and constant(site.inputs[1]) is not None
    if not is_constant or (is_plain and source is site.inputs[0]):
        return None
    return raw.Reshape(source, np.array([-1 if size is None else size for size in target], np.int64))


@rule("BatchMatMulV2")
def _drop_batch_axes_of_weights(builder: Builder, site: Site) -> Any:
    """ONNX Runtime packs weights ahead of time only if they are a plain matrix."""
    x, weights = site.inputs[0], constant(site.inputs[1])
    if weights is None or not 2 < weights.ndim <= (x.ndim or 0) or set(weights.shape[:-2]) != {1}:
        return None
    matrix = raw.Reshape(site.inputs[1], weights.shape[-2:])
    return raw.BatchMatMulV2(x, matrix, adj_x=site.attrs["adj_x"], adj_y=site.attrs["adj_y"])


@rule("BatchMatMulV2")
def _multiply_unflattened(builder: Builder, site: Site) -> Any:
    """Tensordot flattens the leading axes for a product. The reshapes would part it from its bias and activation."""
    flattened, weights = made_by(site.inputs[0], "Reshape"), site.inputs[1]
    sizes, columns = flattened.inputs[0].shape if flattened else None, (site.facts[0].shape or (None,))[-1]
    if not flattened or not sizes or len(sizes) < 3 or constant(weights) is None or site.attrs["adj_x"]:
        return None
    if (site.inputs[0].shape or ())[1:] != sizes[-1:] or not (sizes[-1] and columns and weights.ndim == 2):
        return None
    if not _is_sure_to_fit(builder, flattened):
        return None
    return raw.Reshape(raw.BatchMatMulV2(flattened.inputs[0], weights, adj_y=site.attrs["adj_y"]), [-1, columns])


@rule("AddV2", stage=Stage.FUSE)
def _add_bias_before_reshape(builder: Builder, site: Site) -> Any:
    """A bias for each head of an attention layer belongs to the product whose columns were cut into those heads."""
    reshape, bias = made_by(site.inputs[0], "Reshape"), constant(site.inputs[1])
    if reshape is None or bias is None or bias.ndim < 2 or not builder.used_once(site.inputs[0]):
        return None
    source, target = reshape.inputs
    is_row = (source.shape or ())[-1:] == (bias.size,) and (site.inputs[0].shape or ())[-bias.ndim :] == bias.shape
    return raw.Reshape(source + bias.reshape(-1), target) if is_row and made_by(source, "BatchMatMulV2") else None


@rule("Transpose")
def _merge_transposes(builder: Builder, site: Site) -> Any:
    source, order = site.inputs[0], site.inputs[1].fact.known_ints()
    if order is None or min(order, default=0) < 0:
        return None
    if (earlier := made_by(source, "Transpose")) and (first := earlier.inputs[1].fact.known_ints()):
        is_valid = sorted(order) == list(range(len(first)))
        return raw.Transpose(earlier.inputs[0], [first[axis] for axis in order]) if is_valid else None
    if list(order) == sorted(order) and source.shape is not None:
        return source
    sizes = source.shape or ()
    moved = [axis for axis in order if sizes and sizes[axis] != 1]
    if not sizes or moved != sorted(moved) or sizes.count(None) + (0 in sizes) > 1:
        return None
    return raw.Reshape(source, [-1 if sizes[axis] is None else sizes[axis] for axis in order])


@rule("ConcatV2")
def _drop_empty_parts(builder: Builder, site: Site) -> Any:
    *parts, axis = site.inputs
    index = axis.fact.scalar()
    if index is None or not all(part.ndim and part.ndim == site.facts[0].rank for part in parts):
        return None
    dims = [part.fact.shape or () for part in parts]
    if any(None in sizes[:index] + sizes[index:][1:] for sizes in dims):
        return None  # TensorFlow compares the other sizes of an empty part too.
    kept = [part for part, sizes in zip(parts, dims, strict=True) if sizes[index] != 0]
    return None if len(kept) in (0, len(parts)) else kept[0] if len(kept) == 1 else raw.ConcatV2(kept, axis)


@rule("Pow")
def _multiply_small_power(builder: Builder, site: Site) -> Any:
    x, power = site.inputs
    if power.shape != () or x.dtype is not dtypes.float32:
        return None
    return x * x if _is_all(power, 2) else x * x * x if _is_all(power, 3) else None


@rule("Assert", engines_only=False)
def _drop_met_assertion(builder: Builder, site: Site) -> list[Tensor] | None:
    return [] if site.inputs[0].shape == () and _is_all(site.inputs[0], 1) else None
