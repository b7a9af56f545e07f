import ml_dtypes
import numpy as np

from tests.ops.samples import Case, samples

NUMBERS = (np.float32, np.float64, np.int32, np.int64, np.float16, np.complex64, np.uint8, ml_dtypes.bfloat16)
MASKS = ("begin_mask", "end_mask", "new_axis_mask", "shrink_axis_mask")


def ints(values, dtype=np.int32):
    return np.array(values, dtype)


def index_type(draw):
    return draw.pick(np.int32, np.int64)


def kinds(draw, strings=True):
    """Float32, which the gradient tests need, and one other type."""
    return np.float32, draw.pick(*NUMBERS, *([bool, object, object] if strings else []))


def tensors(draw, least_rank=0, least=0, strings=True):
    for dtype in kinds(draw, strings):
        yield draw.array(draw.shape(draw.int(least_rank, 4), least), dtype)


def with_size(shape, axis, size):
    sizes = list(shape)
    sizes[axis] = size
    return tuple(sizes)


@samples("Shape", "Size")
def _(draw):
    for x in tensors(draw):
        yield Case(x, out_type=draw.pick("int32", "int64"))


@samples("Rank", "ZerosLike")
def _(draw):
    yield from map(Case, tensors(draw))


@samples("OnesLike")
def _(draw):
    yield from map(Case, tensors(draw, strings=False))
    yield Case(draw.bools())


@samples("ShapeN")
def _(draw):
    yield Case([draw.floats(), draw.floats()], out_type=draw.pick("int32", "int64"))


@samples("BroadcastArgs", "BroadcastGradientArgs")
def _(draw):
    for _ in range(3):
        dtype = index_type(draw)
        yield Case(*(ints(shape, dtype) for shape in draw.broadcastable()))
    yield Case((1, 1), (1,))
    yield Case((1, 3), (1, 3))
    yield Case((2, 3), (2,))


@samples("Reshape")
def _(draw):
    for x in tensors(draw):
        sizes = draw.random.sample([*x.shape, 1], x.ndim + 1)
        yield Case(x, ints(sizes, index_type(draw)))
        yield Case(x, with_size(sizes, draw.axis(len(sizes)), -1))
    yield Case(draw.ints((1,)), ())
    for sizes in ((4, -1), (-1, -1), (-2, 3), (5,), (0, -1), 6):
        yield Case(draw.floats((2, 3)), sizes)


@samples("ExpandDims")
def _(draw):
    for x in tensors(draw):
        yield Case(x, ints(draw.axis(x.ndim + 1), index_type(draw)))
    yield Case(7, (0,))
    yield Case(draw.floats((2,)), 2)


@samples("Squeeze")
def _(draw):
    for x in tensors(draw, 1):
        yield Case(x)
        yield Case(x, squeeze_dims=[draw.axis(x.ndim)])
    yield Case(draw.floats((1, 2, 1)), squeeze_dims=[-1, 2])
    yield Case((5,), squeeze_dims=[0])


@samples("Transpose", "ConjugateTranspose")
def _(draw):
    # TensorFlow crashes on the conjugate transpose of some tensors of lower rank.
    for x in (*tensors(draw, 2 * (draw.op != "Transpose")), draw.floats((2, 3), np.complex64)):
        yield Case(x, draw.rng.permutation(x.ndim).astype(index_type(draw)))
    for perm in ((0, 0), (1,), (-1, 0), (2, 0)):
        yield Case(draw.floats((2, 3)), perm)


@samples("InvertPermutation")
def _(draw):
    yield Case(draw.rng.permutation(draw.int(0, 6)).astype(index_type(draw)))
    yield from map(Case, ((0, 0), (-1, 0), (1, 2), 0))


@samples("Bitcast")
def _(draw):
    yield Case(draw.floats(), type=draw.pick("int32", "uint8", "int16"))
    yield Case(draw.ints((*draw.shape(), 4), np.uint8), type="int32")
    yield Case(draw.ints((3,), np.uint8), type="int32")


@samples("Fill")
def _(draw):
    for dtype in kinds(draw):
        yield Case(ints(draw.shape(), index_type(draw)), draw.array((), dtype))
    yield Case((2, -1), 1.0)
    yield Case((2,), (1.0, 2.0))


@samples("Empty")
def _(draw):
    yield Case(draw.shape(), dtype=draw.pick("float32", "string", "int64"), init=True)


@samples("BroadcastTo")
def _(draw):
    for dtype in kinds(draw):
        small, other = draw.broadcastable()
        yield Case(draw.array(small, dtype), ints(np.broadcast_shapes(small, other), index_type(draw)))
    for shape in ((3,), (1, 2), (2, 1), (-1, 3)):
        yield Case(draw.floats((1, 3)), shape)


@samples("Tile")
def _(draw):
    for x in tensors(draw):
        yield Case(x, draw.ints((x.ndim,), index_type(draw), 0, 3))
    yield Case((1, 2), (2, 2))
    yield Case((1, 2), (-1,))


@samples("OneHot")
def _(draw):
    for dtype in kinds(draw):
        indices = draw.ints(dtype=draw.pick(np.int32, np.int64, np.uint8), low=-1, high=4)
        on, off = draw.array((), dtype), draw.array((), dtype)
        yield Case(indices, draw.int(0, 4), on, off, axis=draw.int(-1, indices.ndim))
    yield Case(ints([200, 3], np.uint8), 300, 1.0, 0.0)
    yield Case((1,), -1, 1.0, 0.0)
    yield Case((1,), 2, 1.0, 0.0, axis=-2)


@samples("Range")
def _(draw):
    for dtype in (np.int32, np.int64, np.float32, np.float64):
        start, limit = draw.array((), dtype), draw.array((), dtype)
        step = draw.pick(1, 2, 3) if np.dtype(dtype).kind == "i" else draw.pick(0.1, 0.3, 1)
        yield Case(start, limit, np.array(step if start <= limit else -step, dtype))
    for bounds in ((0, 5, 0), (5, 0, 1), (0.0, 1.0, 0.1), (0.0, 0.3, 0.1), (-(2**31), 2**31 - 1, 2**30)):
        yield Case(*bounds)


@samples("LinSpace")
def _(draw):
    dtype = draw.pick(np.float32, np.float64)
    yield Case(draw.floats((), dtype), draw.floats((), dtype), draw.int(1, 9))
    yield Case(0.0, 1.0, 0)


@samples("Pack")
def _(draw):
    for x in tensors(draw):
        yield Case([x, *(draw.array(x.shape, x.dtype) for _ in range(draw.int(0, 2)))], axis=draw.axis(x.ndim + 1))
    yield Case([1, 2, 3])
    yield Case([b"a", b""])
    yield Case([(1, 2), (3,)])


@samples("Unpack")
def _(draw):
    for x in tensors(draw, 1, least=1):
        axis = draw.axis(x.ndim)
        yield Case(x, num=x.shape[axis], axis=axis)
    yield Case((4, 5), num=2)
    yield Case((4, 5), num=3)


@samples("ConcatV2", "Concat")
def _(draw):
    def case(values, axis):
        return Case(values, axis) if draw.op == "ConcatV2" else Case(axis, values)

    for x in tensors(draw, 1):
        axis = draw.axis(x.ndim)
        others = [draw.array(with_size(x.shape, axis, draw.int(0, 3)), x.dtype) for _ in range(draw.int(1, 2))]
        yield case([x, *others], axis)
    yield case([(1, 2), (3,)], 0)
    yield case([(1, 2), (3,)], 1)
    yield case([draw.floats((2, 3)), draw.floats((2, 2))], 0)
    yield case([(1.0, 2.0), (3.0,)], np.zeros(0, np.int32))


@samples("ConcatOffset")
def _(draw):
    shape, axis = draw.shape(3), draw.axis(3)
    yield Case(axis, [shape, with_size(shape, axis, 2), shape])
    yield Case(0, [(1, 2), (1, 3)])


@samples("Split")
def _(draw):
    for x in tensors(draw, 1):
        axis, count = draw.axis(x.ndim), draw.int(1, 3)
        yield Case(axis, x.repeat(count, axis), num_split=count)
    yield Case(0, (1, 2, 3), num_split=2)


@samples("SplitV")
def _(draw):
    for x in tensors(draw, 1):
        axis = draw.axis(x.ndim)
        first = draw.int(0, x.shape[axis])
        sizes = ints([first, 0, draw.pick(-1, x.shape[axis] - first)], index_type(draw))
        yield Case(x, sizes, axis, num_split=3)
    yield Case(draw.floats((2, 6, 3)), (1, -1, 2), draw.pick(1, -2), num_split=3)
    for sizes in ((1, 1), (-1, -1), (4, -1), (5, -2), (3,)):
        yield Case((1, 2, 3), sizes, 0, num_split=2)


@samples("Slice")
def _(draw):
    for x in (*tensors(draw), draw.ints((5,))):
        begin, dtype = [draw.int(0, size) for size in x.shape], index_type(draw)
        sizes = [draw.pick(-1, draw.int(0, size - start)) for size, start in zip(x.shape, begin, strict=True)]
        yield Case(x, ints(begin, dtype), ints(sizes, dtype))
    for begin, size in ((-1, 1), (2, 2), (0, -2)):
        yield Case((1, 2, 3), (begin,), (size,))


@samples("XlaDynamicSlice", "XlaDynamicUpdateSlice")
def _(draw):
    def case(x, starts, sizes):
        dtype = index_type(draw)
        if "Update" in draw.op:
            return Case(x, draw.array(sizes, x.dtype), ints(starts, dtype))
        return Case(x, ints(starts, dtype), ints(sizes, dtype))

    for x in tensors(draw, 1, strings=False):
        yield case(x, [draw.int(-2, size + 2) for size in x.shape], [draw.int(0, size) for size in x.shape])
    for start in (-1, 2, 4):
        yield case(draw.floats((2, 5, 3)), (1, start, -1), (2, draw.int(1, 3), 3))
    yield case(draw.floats((2, 3)), (1, 1), (2, 3))
    yield case(draw.floats((2, 3)), (0, 0), (2, 4))


def slice_arguments(draw, rank):
    count, dtype = draw.int(1, rank + 1), index_type(draw)
    masks = {name: draw.int(0, 2**count - 1) & draw.pick(0, -1, draw.int(0, 31)) for name in MASKS}
    masks["ellipsis_mask"] = draw.pick(0, 1 << draw.int(0, count - 1))
    strides = ints([draw.pick(1, 1, 1, 2, 3, -1, -2) for _ in range(count)], dtype)
    return (draw.ints((count,), dtype, -2, 2), draw.ints((count,), dtype, -4, 7), strides), masks


@samples("StridedSlice")
def _(draw):
    for x in (*tensors(draw), *tensors(draw, 2, least=2), draw.ints((5,))):
        bounds, masks = slice_arguments(draw, x.ndim)
        yield Case(x, *bounds, **masks)
    yield Case((b"a", b"b"), (-1,), (0,), (1,), shrink_axis_mask=1)
    yield Case((4, 5), (2,), (3,), (1,), shrink_axis_mask=1)
    yield Case((4, 5), (0,), (1,), (0,))
    yield Case((4, 5), (0, 0), (1, 1), (1, 1), ellipsis_mask=3)


@samples("StridedSliceGrad", "TensorStridedSliceUpdate")
def _(draw):
    x, dtype = draw.floats((5, 4, 3)), index_type(draw)
    start, step = draw.int(-3, 3), draw.pick(1, 2, 3, -1, -2)
    bounds = [ints(row, dtype) for row in ((start, 0, -1, 0), (0, 0, 0, 0), (step, 1, 1, -2))]
    masks = {"begin_mask": 8, "end_mask": 9, "new_axis_mask": 2, "shrink_axis_mask": 4}
    part = x[start::step, None, -1, ::-2]
    for value in (draw.floats(part.shape), draw.floats((2,)), draw.floats((7,))):
        yield Case(ints(x.shape, dtype) if draw.op == "StridedSliceGrad" else x, *bounds, value, **masks)


@samples("GatherV2")
def _(draw):
    for x in tensors(draw, 1, least=1):
        axis = draw.axis(x.ndim)
        batch = draw.int(0, axis % x.ndim)
        indices = draw.ints(x.shape[:batch] + draw.shape(draw.int(0, 2)), index_type(draw), 0, x.shape[axis] - 1)
        yield Case(x, indices, axis, batch_dims=draw.pick(batch, batch - indices.ndim or batch))
    yield Case((4, 5, 6), (2, 0), 0)
    yield Case((b"a", b"b"), 1, 0)
    yield Case(draw.floats((0, 2)), (), 0)
    yield Case(draw.floats((2, 0)), (1,), 0)
    for index, axis in ((-1, 0), (3, 0), (0, 1), (0, (0,)), (0, np.zeros(0, np.int32))):
        yield Case((4.0, 5.0, 6.0), (index,), axis)


@samples("Gather")
def _(draw):
    for x in tensors(draw, 1, least=1):
        yield Case(x, draw.ints(draw.shape(draw.int(0, 2)), index_type(draw), 0, len(x) - 1))
    yield Case((1, 2), (2,), validate_indices=False)


def coordinates(draw, shape, least_rank=0):
    outer, depth = draw.shape(draw.int(least_rank, 2)), draw.int(1, len(shape))
    return np.stack([draw.ints(outer, np.int64, 0, size - 1) for size in shape[:depth]], -1).astype(index_type(draw))


@samples("GatherNd")
def _(draw):
    for x in tensors(draw, 1, least=1):
        yield Case(x, coordinates(draw, x.shape))
    yield Case(draw.ints((2, 3)), np.zeros((2, 0), np.int32))
    for policy in ("", "ERROR", "IGNORE"):
        yield Case(draw.ints((2, 3)), ((1, 2), (0, -1), (2, 0)), bad_indices_policy=policy)
    yield Case((1, 2), ((0, 0),))


@samples("UnravelIndex")
def _(draw):
    yield Case(draw.ints(draw.pick((), (3,)), low=0, high=23), (2, 3, 4))
    yield Case((6,), (2, 3))
    yield Case((0,), (2, 0))


@samples("ScatterNd", *(f"TensorScatter{kind}" for kind in ("Update", "Add", "Sub", "Max", "Min")))
def _(draw):
    def case(x, indices, updates, **attrs):
        if draw.op == "ScatterNd":
            return Case(indices, updates, ints(x.shape, indices.dtype), **attrs)
        return Case(x, indices, updates, **attrs)

    for dtype in (np.float32, draw.pick(np.int32, np.int64, np.float64)):
        x = draw.array(draw.shape(draw.int(1, 3), least=1), dtype)
        indices = coordinates(draw, x.shape, 1)
        yield case(x, indices, draw.array(indices.shape[:-1] + x.shape[indices.shape[-1] :], dtype))
    for policy in ("", "IGNORE"):
        yield case(ints([1, 2, 3]), ints([[1], [3], [-1]]), (7, 8, 9), bad_indices_policy=policy)
    yield case(ints([1, 2, 3]), ints([[1]]), (7, 8))
    yield case(ints([1, 2, 3]), ints([1]), (7,))
    if draw.op in ("ScatterNd", "TensorScatterUpdate"):
        yield case(draw.bools((3,)), ints([[1], [1]]), (True, False))
        yield case(draw.strings((3,)), ints([[1], [2]]), (b"x", b"y"))


@samples("DynamicPartition")
def _(draw):
    for x in tensors(draw):
        yield Case(x, draw.ints(x.shape[: draw.int(0, x.ndim)], low=0, high=2), num_partitions=3)
    yield Case((1, 2), (0, 2), num_partitions=2)
    yield Case((1, 2), (0,), num_partitions=2)


@samples("DynamicStitch", "ParallelDynamicStitch")
def _(draw):
    for dtype in kinds(draw):
        order, inner = draw.rng.permutation(7).astype(np.int32), draw.shape(draw.int(0, 2), least=1)
        indices = [order[0], order[1:3], order[3:].reshape(2, 2), order[:0]]
        yield Case(indices, [draw.array(places.shape + inner, dtype) for places in indices])
    yield Case([(0, 1), (1,)], [(4, 5), (6,)])
    yield Case([(-1, 1)], [(4, 5)])
    yield Case([(0, 1)], [(4,)])


@samples("Pad", "PadV2")
def _(draw):
    def case(x, paddings):
        return Case(x, paddings, *([draw.array((), x.dtype)] if draw.op == "PadV2" else []))

    for x in tensors(draw):
        yield case(x, draw.ints((x.ndim, 2), index_type(draw), 0, 2))
    yield case(draw.floats((2,)), ((-1, 0),))
    yield case(draw.floats((2,)), (1, 1))


@samples("MirrorPad", "MirrorPadGrad")
def _(draw):
    for x in tensors(draw, 1, least=1, strings=False):
        mode = draw.pick("REFLECT", "SYMMETRIC")
        pairs = [[draw.int(0, min(2, size - (mode == "REFLECT"))) for _ in "ab"] for size in x.shape]
        if draw.op == "MirrorPadGrad":
            x = draw.array(np.pad(x, pairs).shape, x.dtype)
        yield Case(x, ints(pairs, index_type(draw)), mode=mode)
    yield Case((1.0, 2.0), ((2, 0),), mode="REFLECT")


@samples("ReverseV2")
def _(draw):
    for x in tensors(draw):
        axes = draw.random.sample(range(x.ndim), draw.int(0, x.ndim))
        yield Case(x, ints([draw.pick(axis, axis - x.ndim) for axis in axes], index_type(draw)))
    yield Case((1, 2), (0, -1))
    yield Case((1, 2), (1,))


@samples("Reverse")
def _(draw):
    for x in tensors(draw, least=1):
        yield Case(x, draw.bools((x.ndim,)))
    yield Case((1, 2), (True, False))


@samples("ReverseSequence")
def _(draw):
    for x in tensors(draw, 2, strings=False):
        batch, steps = draw.random.sample(range(x.ndim), 2)
        yield Case(x, draw.ints((x.shape[batch],), index_type(draw), 0, x.shape[steps]), seq_dim=steps, batch_dim=batch)
    for lengths in ((4, 1), (-1, 1), (1,)):
        yield Case(draw.floats((2, 3)), lengths, seq_dim=1)


@samples("Roll")
def _(draw):
    for x in tensors(draw, 1, least=1):
        shape = draw.pick((), (1,), (3,))
        yield Case(x, draw.ints(shape, index_type(draw)), draw.ints(shape, np.int32, -x.ndim, x.ndim - 1))
    yield Case((1, 2), 1, 1)
    yield Case((1, 2), (1, 1), (0,))


@samples("SpaceToBatchND", "BatchToSpaceND", "SpaceToBatch", "BatchToSpace")
def _(draw):
    general = draw.op.endswith("ND")
    blocks = [draw.int(1, 3) for _ in range(draw.int(1, 3))] if general else [draw.int(2, 3)] * 2
    counts, rest = [draw.int(2, 3) for _ in blocks], draw.shape(draw.int(0, 2) if general else 1, least=1)
    pairs = draw.ints((len(blocks), 2), index_type(draw), 0, 1)
    if draw.op.startswith("Space"):
        shape = (2, *(np.multiply(blocks, counts) - pairs.sum(1)), *rest)
    else:
        shape = (2 * np.prod(blocks), *counts, *rest)
    for x, amounts in (
        (draw.floats(shape), pairs),
        (draw.ints(np.add(shape, 1)), pairs),
        (draw.ints(shape), pairs - 2),
    ):
        yield Case(x, ints(blocks), amounts) if general else Case(x, amounts, block_size=blocks[0])


@samples("SpaceToDepth", "DepthToSpace")
def _(draw):
    for dtype in kinds(draw):
        block = draw.int(2, 3)
        scale = (1, block, block, 1) if draw.op == "SpaceToDepth" else (1, 1, 1, block**2)
        yield Case(draw.array(tuple(draw.ints((4,), low=1, high=3) * scale), dtype), block_size=block)
    yield Case(draw.floats((1, 3, 2, 3)), block_size=2)
    yield Case(draw.floats((2, 2, 4)), block_size=2)


@samples("EnsureShape")
def _(draw):
    for x in tensors(draw):
        yield Case(x, shape=draw.pick(None, [draw.pick(size, None) for size in x.shape]))
    yield Case((1, 2), shape=[3])


@samples("CheckNumerics", "CheckNumericsV2")
def _(draw):
    yield Case(draw.floats(), message="fine")
    yield Case(draw.awkward(dtype=draw.pick(np.float32, np.float16, np.float64)), message="look")


@samples("Diag")
def _(draw):
    yield Case(draw.floats(draw.shape(draw.int(1, 2))))
    yield Case(1)


@samples("DiagPart")
def _(draw):
    yield Case(draw.floats(draw.shape(draw.int(1, 2)) * 2))
    yield Case(draw.ints((2, 3)))
    yield Case(draw.ints((2,)))


@samples("MatrixDiag", "MatrixDiagPart")
def _(draw):
    yield from map(Case, tensors(draw, 2, strings=False))
    yield Case(1)


@samples("MatrixSetDiag")
def _(draw):
    for x in tensors(draw, 2, strings=False):
        yield Case(x, draw.array((*x.shape[:-2], min(x.shape[-2:])), x.dtype))
    yield Case(draw.ints((2, 2)), (1, 2, 3))


@samples(*(f"Matrix{kind}V{version}" for kind in ("Diag", "DiagPart", "SetDiag") for version in (2, 3)))
def _(draw):
    for x in (*tensors(draw, 2, least=1, strings=False), draw.floats((3, 4))):
        *batch, rows, columns = x.shape
        low, high = sorted(draw.int(1 - rows, columns - 1) for _ in "ab")
        if low < high and "2" in draw.op:
            # TensorFlow's own gradient of these bands assumes the wrong alignment; test_arrays.py checks ours.
            x = draw.ints(x.shape)
        length = min(rows + min(high, 0), columns - max(low, 0))
        band = draw.array((*batch, *[high - low + 1] * (low < high), length), x.dtype)
        k, padding = draw.pick(low, (low,), (low, low)) if low == high else (low, high), draw.array((), x.dtype)
        attrs = {"align": f"{draw.pick('LEFT', 'RIGHT')}_{draw.pick('LEFT', 'RIGHT')}"} if "3" in draw.op else {}
        if "Part" in draw.op:
            yield from (Case(x, bounds, padding, **attrs) for bounds in (k, (1, 0), columns))
        elif "Set" in draw.op:
            yield from (Case(x, band, bounds, **attrs) for bounds in (k, (1, 0), columns))
        else:
            for sizes in ((rows, columns), (draw.pick(rows, -1), -1), (rows + 1, columns + 1)):
                yield Case(band, k, *sizes, padding, **attrs)


@samples("MatrixBandPart")
def _(draw):
    for x in tensors(draw, 2, strings=False):
        yield Case(x, draw.int(-1, x.shape[-2]), draw.int(-1, x.shape[-1]))
    yield Case(draw.floats((2, 2)), 3, 0)
    yield Case((1, 2), 0, 0)
