import numpy as np

from tests.ops.samples import Case, samples
from tests.ops.samples.elementwise import COMPLEX, HALVES, INDICES, INTS, REALS, WIDE, kinds


def some_axes(draw, rank):
    axes = [axis - rank * draw.bool() for axis in draw.random.sample(range(rank), draw.int(0, rank))]
    return np.array(axes[0] if len(axes) == 1 and draw.bool() else axes, draw.pick(*INDICES))


def with_ties(draw, shape, dtype=np.float32):
    return draw.ints(shape, low=0, high=3).astype(dtype)


@samples("Sum", "Prod", "Mean", "EuclideanNorm", "Max", "Min", "All", "Any")
def _(draw):
    ordered, logical = draw.op in ("Max", "Min"), draw.op in ("All", "Any")
    types = (bool,) if logical else REALS if ordered else WIDE + COMPLEX + INDICES
    for dtype in kinds(draw, types) * (1 + 2 * logical):
        # TensorFlow divides by zero for the mean of no integers.
        shape = draw.shape(least=int(dtype in INTS and draw.op == "Mean"))
        x = draw.floats(shape, dtype, 0.5, 1.2) if draw.op == "Prod" and dtype not in INTS else draw.array(shape, dtype)
        yield Case(x, some_axes(draw, len(shape)), keep_dims=draw.bool())
    if not logical:
        yield Case(with_ties(draw, (3, 2, 4)), (0, -1), smooth=False)
        yield Case(draw.floats((3, 2), draw.pick(*HALVES), 0.5, 1), 1)
        yield Case(np.zeros((2, 2), np.float32), 0, smooth=False)
        yield Case(draw.awkward((9, 2)), 1, smooth=False)
        yield Case(draw.floats((2, 0)), 1, smooth=False)
    if draw.op in ("Sum", "Mean"):
        yield Case(draw.awkward((4, 3), draw.pick(np.int8, np.uint8, np.int32)), 0)
    yield Case(draw.array((2, 3), types[0]), draw.pick(2, -3, (0, -2)))
    yield Case(draw.array((), types[0]), 0)
    yield Case(draw.array((), bool if logical else np.float32), np.zeros(0, np.int32))


@samples("Cumsum", "Cumprod", "CumulativeLogsumexp")
def _(draw):
    for dtype in kinds(draw, WIDE if draw.op == "CumulativeLogsumexp" else WIDE + COMPLEX + INTS) * 2:
        shape = draw.shape(draw.int(1, 3))
        x = draw.ints(shape, dtype) if dtype in INTS else draw.floats(shape, dtype, 0.3, 1.3)
        exclusive = draw.bool()
        smooth = not (exclusive and draw.op == "CumulativeLogsumexp")
        yield Case(x, draw.axis(len(shape)), exclusive=exclusive, reverse=draw.bool(), smooth=smooth)
    yield Case(draw.floats((3,), draw.pick(*HALVES), 0.5, 1), 0)
    if draw.op == "Cumsum":  # Each step rounds, so a long sum in half precision stalls.
        yield Case(np.ones(2500, draw.pick(*HALVES)), 0, exclusive=draw.bool())
    if draw.op == "Cumprod":
        yield Case(with_ties(draw, (5, 5)), 1, exclusive=draw.bool(), reverse=draw.bool())
    yield Case(draw.floats((2,)), draw.pick(1, (0,)))


@samples("SegmentSum", "SegmentProd", "SegmentMean", "SegmentMax", "SegmentMin")
def _(draw):
    for dtype in kinds(draw, WIDE + INDICES):
        shape = draw.shape(draw.int(1, 3))
        yield Case(draw.array(shape, dtype), np.sort(draw.ints(shape[:1], draw.pick(*INDICES), 0, 4)))
    yield Case(with_ties(draw, (6, 3), draw.pick(np.float32, *HALVES)), (0, 0, 0, 2, 2, 3), smooth=False)
    yield Case(draw.floats((3,)), draw.pick((1, 0, 2), (-1, 0, 0), (0, 1)))


@samples("UnsortedSegmentSum", "UnsortedSegmentProd", "UnsortedSegmentMax", "UnsortedSegmentMin")
def _(draw):
    for dtype in kinds(draw, WIDE + INTS):
        shape = draw.shape(draw.int(1, 3))
        ids = draw.ints(shape[: draw.int(0, len(shape))], draw.pick(*INDICES), -1, 3)
        yield Case(
            draw.floats(shape, dtype, 0.5, 1.2) if dtype in WIDE else draw.ints(shape, dtype), ids, 5, smooth=False
        )
    yield Case(draw.floats((4, 2)), (1, 0, -1, 1), 2)
    yield Case(np.ones(2500, draw.pick(*HALVES)), np.zeros(2500, np.int32), 2)
    yield Case(with_ties(draw, (6, 3), draw.pick(np.float32, *HALVES)), (2, 0, 0, 2, 2, 0), 3, smooth=False)
    yield Case(draw.floats((2,)), *draw.pick(((0, 2), 2), ((0,), 2), ((0, 0), -1)))


@samples("ArgMax", "ArgMin")
def _(draw):
    for dtype in kinds(draw, (*REALS, bool)):
        shape = draw.shape(draw.int(1, 4))
        yield Case(with_ties(draw, shape, dtype), draw.axis(len(shape)), output_type=draw.pick("int32", "int64"))
    yield Case(draw.awkward((30, 3)), 1)
    yield Case(draw.floats((2,)), 1)


@samples("TopKV2")
def _(draw):
    for dtype in kinds(draw, REALS):
        shape = draw.shape(draw.int(1, 3))
        yield Case(with_ties(draw, shape, dtype), draw.int(0, shape[-1]), smooth=False)
    yield Case(draw.floats((2, 5)), 3)
    yield Case(draw.awkward((2, 6), draw.pick(*INTS)), 4)
    yield Case(draw.ints((3, 200), low=0, high=draw.pick(30, 10**6)).astype(np.float32), draw.int(1, 20), smooth=False)
    yield Case(draw.floats((2,)), 3)


@samples("NthElement")
def _(draw):
    for dtype in kinds(draw, REALS):
        shape = draw.shape(draw.int(1, 3), least=1)
        yield Case(draw.array(shape, dtype), draw.int(0, shape[-1] - 1), reverse=draw.bool())
    yield Case(draw.floats((2,)), draw.pick(2, -1))


@samples("InTopK", "InTopKV2")
def _(draw):
    for predictions in (with_ties(draw, (9, 4)), draw.awkward((9, 4)), draw.floats((9, 0)), draw.floats((9,))):
        targets, k = draw.ints((9,), low=-1, high=4), draw.int(0, 4)
        yield Case(predictions, targets, k=k) if draw.op == "InTopK" else Case(predictions, targets, k)


@samples("LowerBound", "UpperBound")
def _(draw):
    for dtype in kinds(draw, REALS):
        rows, length, sought = draw.shape(3)
        ordered = np.sort(draw.ints((rows, length), low=0, high=3)).astype(dtype)
        yield Case(ordered, with_ties(draw, (rows, sought), dtype), out_type=draw.pick("int32", "int64"))
    yield Case(((-1.0, 0.0, 1.0),), draw.awkward((1, 20)))
    yield Case(draw.floats((2, 1)), draw.floats((3, 1)))


@samples("Unique", "UniqueWithCounts")
def _(draw):
    for dtype in kinds(draw, (*REALS, bool)):
        yield Case(with_ties(draw, draw.shape(1), dtype), out_idx=draw.pick("int32", "int64"), smooth=False)
    yield Case(draw.strings((12,), b"a\0", 2))
    yield Case(draw.awkward((30,)), smooth=False)
    yield Case(draw.ints((2, 2)))


@samples("UniqueV2", "UniqueWithCountsV2")
def _(draw):
    shape = draw.shape(draw.int(1, 3), least=1)
    yield Case(draw.ints(shape, low=0, high=1), (draw.axis(len(shape)),))
    yield Case(draw.strings((6, 2), b"a", 1), (0,))
    yield Case(draw.ints((9,)), ())
    yield Case(draw.ints((2, 2)), draw.pick((), (0, 1), (2,)))


@samples("ListDiff")
def _(draw):
    for dtype in kinds(draw, REALS):
        yield Case(with_ties(draw, draw.shape(1), dtype), with_ties(draw, (2,), dtype), smooth=False)
    yield Case(draw.strings((9,), b"ab", 2), draw.strings((3,), b"ab", 2), out_idx="int64")
    yield Case(draw.ints((2, 2)), (1,))


@samples("Where")
def _(draw):
    for dtype in kinds(draw, (*WIDE, *INTS, *COMPLEX, bool)):
        yield Case(with_ties(draw, draw.shape(draw.int(1, 4)), dtype))
    yield Case(draw.awkward((9,)))
    yield Case(draw.bools(()))


@samples("Bincount", "DenseBincount")
def _(draw):
    for dtype in (*WIDE, *INDICES):
        shape = draw.shape(draw.int(1, 2))
        weights = draw.array(draw.pick(shape, (0,)), dtype)
        options = {"binary_output": draw.bool()} if draw.op == "DenseBincount" else {}
        yield Case(draw.ints(shape, low=0, high=6), draw.int(1, 6), weights, smooth=False, **options)
    yield Case((1, -1), 3, draw.floats((0,)))
    yield Case((1, 2), -1, draw.floats((0,)))
    yield Case((1, 2), 3, draw.floats((3,)))


@samples("HistogramFixedWidth")
def _(draw):
    for dtype in (*WIDE, *INDICES):
        yield Case(draw.array(None, dtype), np.array((-2, 3), dtype), draw.int(1, 7), dtype=draw.pick("int32", "int64"))
    yield Case(np.arange(11, dtype=np.float32) / 10, (0.0, 1.0), 10)
    yield Case(np.float32([np.inf, -np.inf, draw.pick(0, np.nan)]), (0.0, 1.0), 3)
    yield Case((1.0,), *draw.pick(((1.0, 1.0), 2), ((0.0, 1.0), 0)))


@samples("ApproxTopK")
def _(draw):
    yield Case(draw.floats((*draw.shape(draw.int(0, 2), least=1), 6)), k=draw.int(1, 6))


@samples("IsotonicRegression")
def _(draw):
    yield Case(draw.floats((3, 7)))
    yield Case(draw.floats((2, 5), np.float64), output_dtype="float64")
    yield Case(draw.ints((2, 2, 5), np.int8))
    yield Case(draw.ints((3, 9), np.int16, 0, 3))
