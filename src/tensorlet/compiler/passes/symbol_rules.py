"""How symbolic sizes pass through ops. A rule may assume that its op succeeds, and says only what it is sure of."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from tensorlet.compiler.passes.symbols import OpenSize, Size, Sizes, Symbolic, SymbolTable, product, quotient
from tensorlet.core import errors, shapes
from tensorlet.core.registry import Op, Tag
from tensorlet.core.signature import Attrs
from tensorlet.ops.arrays.slicing import masks_of, spell_out, strided_slice_index
from tensorlet.ops.nn.windows import sliding_from

Rule: TypeAlias = Callable[..., Any]
"""Takes the table, the attributes and each flat input's `Symbolic`. Gives a shape, a `Symbolic`, or a list of those."""

_RULES: dict[str, Rule] = {}


class _UnknownError(Exception):
    """A rule needs a rank or a constant that is not known."""


def derive(table: SymbolTable, op: Op, inputs: Sequence[Symbolic], attrs: Attrs) -> list[Symbolic]:
    """What follows of the op's first outputs."""
    rule = _RULES.get(op.name, _broadcast if Tag.POINTWISE in op.tags else None)
    try:
        found = rule(table, attrs, *inputs) if rule else []
    except (_UnknownError, errors.OpError):
        return []
    return [x if isinstance(x, Symbolic) else Symbolic(x) for x in (found if isinstance(found, list) else [found])]


def _rule(ops: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(ops.split(), rule))
        return rule

    return register


def _need(sizes: Sizes | None, least: int = 0) -> Sizes:
    if sizes is None or len(sizes) < least:
        raise _UnknownError
    return sizes


def _constants(x: Symbolic) -> tuple[int, ...]:
    numbers = tuple(value for value in _need(x.values) if isinstance(value, int))
    if len(numbers) != len(_need(x.values)):
        raise _UnknownError
    return numbers


def _axis(x: Symbolic, rank: int) -> int:
    return shapes.axis(_need(_constants(x), 1)[0], rank)  # type: ignore[arg-type]


def _scalar(x: Symbolic) -> Size:
    return x.values[0] if x.values and len(x.values) == 1 else None


def _aligned(table: SymbolTable, *operands: Sizes) -> Sizes:
    rank = max(map(len, operands))
    return tuple(map(table.broadcast, zip(*((1,) * (rank - len(x)) + x for x in operands), strict=True)))


def _broadcast(table: SymbolTable, attrs: Attrs, *inputs: Symbolic) -> Sizes | None:
    if attrs.get("incompatible_shape_error") is False:
        return None
    return _aligned(table, *(_need(x.shape) for x in inputs))


@_rule(
    "Softmax LogSoftmax Cumsum Cumprod ReverseV2 ReverseSequence BiasAdd BiasAddV1 LRN _TlLayerNorm TensorScatterAdd "
    "TensorScatterUpdate CheckNumerics _TlHasRows ReluGrad Relu6Grad LeakyReluGrad EluGrad SeluGrad SoftplusGrad "
    "SoftsignGrad MaxPoolGrad"
)
def _like_first(table: SymbolTable, attrs: Attrs, x: Symbolic, *others: Symbolic) -> Sizes | None:
    return x.shape


_rule("EnsureShape")(lambda table, attrs, x: x)
_rule("Shape")(lambda table, attrs, x: Symbolic(values=x.shape))
_rule("BroadcastTo")(lambda table, attrs, x, sizes: sizes.values)
_rule("Fill RandomUniform RandomStandardNormal StridedSliceGrad")(lambda table, attrs, sizes, *others: sizes.values)
_rule("Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput")(_RULES["Fill"])
_rule("AvgPoolGrad")(_RULES["Fill"])
_rule("Conv2DBackpropInput")(lambda table, attrs, sizes, *others: _need(sizes.values, 4))


def _is_exact(size: Size) -> bool:
    """Whether it is the same in any integer type that holds sizes. A product may have wrapped around."""
    return size == OpenSize(size.symbols[:1]) if isinstance(size, OpenSize) else size is not None and _fits(size)


def _fits(size: Size) -> bool:
    return abs(size.factor if isinstance(size, OpenSize) else size or 0) < 2**31


@_rule("Cast")
def _cast(table: SymbolTable, attrs: Attrs, x: Symbolic) -> Symbolic:
    return Symbolic(x.shape, x.values and tuple(size if _is_exact(size) else None for size in x.values))


def _multiplied(sizes: Sizes) -> Size:
    return size if _fits(size := product(sizes)) else None


@_rule("_TlSameSizes")
def _same_sizes(table: SymbolTable, attrs: Attrs, x: Symbolic, other: Symbolic) -> Sizes:
    shape, size = list(_need(x.shape)), _need(other.shape)[attrs["other_axis"]]
    shape[attrs["axis"]] = size if isinstance(size, OpenSize) else shape[attrs["axis"]]
    return tuple(shape)


def _elementwise(combine: Callable[[SymbolTable, Size, Size], Size]) -> Rule:
    def rule(table: SymbolTable, attrs: Attrs, x: Symbolic, y: Symbolic) -> Symbolic:
        shape = _broadcast(table, attrs, x, y)
        if not x.values or not y.values or len(_need(shape)) > 1 or len({len(x.values), len(y.values)} - {1}) > 1:
            return Symbolic(shape)
        count = len(y.values) if len(x.values) == 1 else len(x.values)
        pairs = ((x.values[i % len(x.values)], y.values[i % len(y.values)]) for i in range(count))
        return Symbolic(shape, tuple(combine(table, *pair) for pair in pairs))

    return rule


def _larger(table: SymbolTable, a: Size, b: Size) -> Size:
    """What has been clamped at zero is as good as a size, such as the count of a loop."""
    if a == b or 0 not in (a, b):
        return a if a == b else None
    other = b if a == 0 else a
    return max(other, 0) if isinstance(other, int) else other if _is_exact(other) else table.new_size()


@_rule("Maximum")
def _maximum(table: SymbolTable, attrs: Attrs, x: Symbolic, y: Symbolic) -> Any:
    """Symbols fit in 32 bits."""
    return (_elementwise(_larger) if attrs["T"].size == 4 else _broadcast)(table, attrs, x, y)


_rule("Mul")(_elementwise(lambda table, a, b: _multiplied((a, b))))
_rule("Minimum")(_elementwise(lambda table, a, b: a if a == b else None))


@_rule("Reshape")
def _reshape(table: SymbolTable, attrs: Attrs, x: Symbolic, sizes: Symbolic) -> Symbolic:
    target = _need(sizes.values)
    rest = quotient(product(x.shape or [None]), product(size for size in target if size != -1))
    return Symbolic(tuple(rest if size == -1 else size for size in target), x.values)


@_rule("ExpandDims")
def _expand_dims(table: SymbolTable, attrs: Attrs, x: Symbolic, axis: Symbolic) -> Symbolic:
    shape = _need(x.shape)
    index = _axis(axis, len(shape) + 1)
    return Symbolic((*shape[:index], 1, *shape[index:]), x.values)


@_rule("Squeeze")
def _squeeze(table: SymbolTable, attrs: Attrs, x: Symbolic) -> Symbolic:
    shape = _need(x.shape)
    axes = {shapes.axis(axis, len(shape)) for axis in _need(attrs["squeeze_dims"], 1)}  # type: ignore[arg-type]
    return Symbolic(tuple(size for axis, size in enumerate(shape) if axis not in axes), x.values)


@_rule("Transpose")
def _transpose(table: SymbolTable, attrs: Attrs, x: Symbolic, order: Symbolic) -> Sizes:
    shape = _need(x.shape)
    return tuple(shape[shapes.axis(axis, len(shape))] for axis in _constants(order))


@_rule("ConcatV2")
def _concat(table: SymbolTable, attrs: Attrs, *inputs: Symbolic) -> Symbolic:
    *parts, axis = inputs
    shape = list(_need(parts[0].shape))
    shape[_axis(axis, len(shape))] = None
    is_tracked = len(shape) == 1 and all(part.values is not None for part in parts)
    return Symbolic(tuple(shape), tuple(x for part in parts for x in part.values or ()) if is_tracked else None)


@_rule("SplitV")
def _split(table: SymbolTable, attrs: Attrs, x: Symbolic, sizes: Symbolic, axis: Symbolic) -> list[Symbolic]:
    shape = _need(x.shape)
    index, parts, start = _axis(axis, len(shape)), [], 0
    for size in sizes.values or (None,) * attrs["num_split"]:
        is_cut = x.values is not None and len(shape) == 1 and start >= 0 and isinstance(size, int) and size >= 0
        values = x.values[start : start + size] if is_cut else None  # type: ignore[index, operator]
        parts.append(Symbolic((*shape[:index], None if size == -1 else size, *shape[index + 1 :]), values))
        start = start + len(values) if values is not None else -1
    return parts


@_rule("StridedSlice")
def _strided_slice(table: SymbolTable, attrs: Attrs, x: Symbolic, *bounds: Symbolic) -> Symbolic:
    # No whole slice has a bound of -1, so that can stand for an unknown one.
    numbers = [[value if isinstance(value, int) else -1 for value in _need(bound.values)] for bound in bounds[:2]]
    index = spell_out(
        strided_slice_index(numbers[0], numbers[1], _constants(bounds[2]), *masks_of(attrs)), len(_need(x.shape))
    )
    sizes, shape = iter(_need(x.shape)), list[Size]()
    for item in index:
        size = 1 if item is None else next(sizes)
        if not isinstance(item, int):
            is_whole = item is None or (item.start in (None, 0) and item.stop is None and item.step == 1)
            shape.append(size if is_whole else None)
    is_constant = all(tuple(given) == bound.values for given, bound in zip(numbers, bounds, strict=False))
    if x.values is None or len(_need(x.shape)) != 1 or len(index) != 1 or not is_constant:
        return Symbolic(tuple(shape))
    return Symbolic(tuple(shape), x.values[index[0]] if shape else x.values[index[0] :][:1])


@_rule("Slice")
def _slice(table: SymbolTable, attrs: Attrs, x: Symbolic, begin: Symbolic, sizes: Symbolic) -> Symbolic:
    axes = zip(_need(x.shape), _need(begin.values), _need(sizes.values), strict=False)
    shape = tuple(size if size != -1 else whole if start == 0 else None for whole, start, size in axes)
    if x.values is None or len(shape) != 1:
        return Symbolic(shape)
    (start,), (count,) = _constants(begin), _constants(sizes)
    return Symbolic(shape, x.values[start:] if count == -1 else x.values[start : start + count])


@_rule("GatherV2")
def _gather(table: SymbolTable, attrs: Attrs, x: Symbolic, indices: Symbolic, axis: Symbolic) -> Symbolic:
    shape, picked = _need(x.shape), _need(indices.shape)
    index, rows = _axis(axis, len(shape)), dict(enumerate(x.values or () if len(shape) == 1 else ()))
    values = indices.values and tuple(rows.get(i) if isinstance(i, int) else None for i in indices.values)
    shape = *shape[:index], *picked[attrs["batch_dims"] :], *shape[index + 1 :]
    return Symbolic(shape, values if rows else None)


@_rule("Sum Mean Max Min All Any ArgMax ArgMin")
def _reduce(table: SymbolTable, attrs: Attrs, x: Symbolic, axes: Symbolic) -> Sizes:
    shape = _need(x.shape)
    reduced = {shapes.axis(axis, len(shape)) for axis in _constants(axes)}
    return tuple(1 if i in reduced else n for i, n in enumerate(shape) if attrs.get("keep_dims") or i not in reduced)


@_rule("Prod")
def _product(table: SymbolTable, attrs: Attrs, x: Symbolic, axes: Symbolic) -> Symbolic:
    is_whole = x.values is not None and len(_constants(axes)) == len(_need(x.shape))
    return Symbolic(_reduce(table, attrs, x, axes), (_multiplied(x.values or ()),) if is_whole else None)


@_rule("Tile")
def _tile(table: SymbolTable, attrs: Attrs, x: Symbolic, times: Symbolic) -> Sizes:
    return tuple(map(product, zip(_need(x.shape), _need(times.values), strict=False)))


@_rule("Range")
def _range(table: SymbolTable, attrs: Attrs, start: Symbolic, limit: Symbolic, step: Symbolic) -> Sizes:
    counts = start.values == (0,) and step.values == (1,) and isinstance(_scalar(limit), OpenSize)
    return (_scalar(limit) if counts else None,)


@_rule("BatchMatMulV2")
def _matmul(table: SymbolTable, attrs: Attrs, x: Symbolic, y: Symbolic) -> Sizes:
    left, right = _need(x.shape, 2), _need(y.shape, 2)
    return *_aligned(table, left[:-2], right[:-2]), left[-2 + attrs["adj_x"]], right[-1 - attrs["adj_y"]]


@_rule("Conv2D Conv3D DepthwiseConv2dNative MaxPool MaxPool3D AvgPool AvgPool3D")
def _windows(table: SymbolTable, attrs: Attrs, x: Symbolic, *weights: Symbolic) -> Sizes:
    sliding = sliding_from(attrs)
    shape = _need(x.shape, sliding.rank)
    kernel = _need(weights[0].shape) if weights else sliding.ksize
    axes = zip(
        shape[2:] if sliding.channels_first else shape[1:], kernel, sliding.strides, sliding.explicit, strict=False
    )
    keeps = (
        (n, stride == 1 and (sliding.padding == "SAME" or (k, pads) == (1, (0, 0)))) for n, k, stride, pads in axes
    )
    return sliding.join(shape[0], [size if is_kept else None for size, is_kept in keeps], None)


@_rule("PadV2 MirrorPad")
def _pad(table: SymbolTable, attrs: Attrs, x: Symbolic, amounts: Symbolic, *value: Symbolic) -> Sizes:
    numbers = _need(amounts.values)
    return tuple(n if numbers[2 * i : 2 * i + 2] == (0, 0) else None for i, n in enumerate(_need(x.shape)))


_rule("ResizeBilinear ResizeNearestNeighbor")(
    lambda table, attrs, x, size: (_need(x.shape, 1)[0], *_need(size.values), None)
)
_rule("UnsortedSegmentSum")(
    lambda table, attrs, x, ids, count: (_scalar(count), *_need(x.shape)[len(_need(ids.shape)) :])
)


@_rule("_TlLstm _TlGru")
def _recurrent(table: SymbolTable, attrs: Attrs, x: Symbolic, lengths: Symbolic, h: Symbolic, *rest: Symbolic) -> Any:
    steps, rows = _need(x.shape, 2)[:2]
    states = [h] if "reset_after" in attrs else [h, rest[0]]
    shape = _aligned(table, (rows, 1), *(_need(state.shape) for state in states))
    return [(steps, *shape), *(shape if state.shape == shape else None for state in states)]


_rule("TensorListReserve")(lambda table, attrs, shape, count: Symbolic(values=(_scalar(count),)))
_rule("TensorListFromTensor")(lambda table, attrs, rows, shape: Symbolic(values=_need(rows.shape, 1)[:1]))
_rule("TensorListLength")(lambda table, attrs, items: Symbolic(values=items.values))
_rule("TensorListSetItem")(
    lambda table, attrs, items, *others: None if attrs["resize_if_index_out_of_bounds"] else items
)
