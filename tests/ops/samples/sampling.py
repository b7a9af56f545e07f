import itertools

import numpy as np

from tests.ops.samples import Case, Scenario, samples
from tests.ops.samples.random_numbers import on_generator, some_seed

FLOATS = (np.float32, np.float64, np.float16)


def seeds(draw):
    return {"seed": draw.int(-(2**62), 2**62), "seed2": draw.int(-(2**62), 2**62)}


def seeded(draw, inputs, **attrs):
    """The op once, and twice on another stream, to see how far it moves it."""
    keywords = {**inputs, **attrs, **seeds(draw)}
    yield Case(*inputs.values(), **attrs, **seeds(draw), smooth=False)
    yield Scenario(lambda ops: [getattr(ops, draw.op)(**keywords) for _ in range(2)])


def alphas(draw, dtype):
    return np.array([[0.3, 1, draw.floats((), low=1, high=2)], [0.9, 7, 150]], dtype)


@samples("RandomGamma")
def _(draw):
    for dtype in FLOATS:
        once, twice = seeded(draw, {"shape": np.int32([draw.int(0, 30)]), "alpha": alphas(draw, dtype)})
        yield twice
    yield once  # Only in half precision, which the tests of gradients leave out: they would draw again.
    yield Case((-1,), 1.0)


@samples("StatelessRandomGammaV2", "StatelessRandomGammaV3")
def _(draw):
    key = [draw.awkward((1,), np.uint64), draw.awkward((2,), np.uint64), 1]
    source = key if draw.op.endswith("V3") else [some_seed(draw)]
    for dtype in FLOATS:
        yield Case((draw.int(1, 30), 2, 3), *source, alphas(draw, dtype), smooth=False)
    yield Case((), *source, 2.0, smooth=False)
    yield Case((3, 2), *source, alphas(draw, np.float32))


@samples("RandomGammaGrad")
def _(draw):
    for dtype in FLOATS[:2]:
        yield Case(draw.floats((3, 1), dtype, 0.1, 20), draw.floats((4,), dtype, 0.01, 30))


def rates(draw, dtype):
    return np.array([0, 0.5, draw.floats((), low=1, high=10), 10, 33, 2000]).astype(dtype)


@samples("RandomPoissonV2")
def _(draw):
    for dtype in FLOATS:
        attrs = {"dtype": draw.pick("int32", "int64", "float16", "float32")}
        yield from seeded(draw, {"shape": np.int64([draw.int(0, 9), 4]), "rate": rates(draw, dtype)}, **attrs)


@samples("StatelessRandomPoisson")
def _(draw):
    for dtype in (np.float32, np.int32):
        yield Case((50, 6), some_seed(draw), rates(draw, dtype), dtype=draw.pick("int32", "float64"), smooth=False)
    yield Case((5,), some_seed(draw), rates(draw, np.float32), dtype="int32")


def trials(draw, dtype):
    counts, probs = np.array([[0], [3], [25], [1000]], dtype), np.array([0, 0.01, 0.4, 0.5, 0.6, 0.995, 1], dtype)
    return {"shape": np.int32([draw.int(1, 9), 4, 7]), "counts": counts, "probs": probs}


@samples("StatelessRandomBinomial")
def _(draw):
    shape, counts, probs = trials(draw, draw.pick(*FLOATS)).values()
    for dtype in ("int64", "float32"):
        yield Case(shape, some_seed(draw), counts, probs, dtype=dtype, smooth=False)
    yield Case((4,), some_seed(draw), counts, probs)


@samples("StatefulRandomBinomial")
def _(draw):
    yield on_generator(draw, algorithm=1, **trials(draw, np.float64))


# These cases are so small that TensorFlow runs them on one thread. Each reaches one of its three methods.
BOUNDS = [(-2, 2), (-np.inf, 0.3), (-0.5, 0.7), (1, 1.2), (2, np.inf), (-9, -3)]


@samples("ParameterizedTruncatedNormal")
def _(draw):
    for least, most in BOUNDS:
        dtype = draw.pick(*FLOATS[:2])
        for means in (dtype(0.1), draw.floats((2,), dtype, -0.1, 0.1)):
            given = {"means": means, "stdevs": dtype(1.1), "minvals": dtype(least), "maxvals": dtype(most)}
            yield from seeded(draw, {"shape": np.int32([2, 3]), **given})
    yield Case((2,), 0.0, 1.0, 1.0, 1.0)
    yield Case((2,), (0.0, 1.0, 2.0), 1.0, -1.0, 1.0)


@samples("StatelessParameterizedTruncatedNormal")
def _(draw):
    for least, most in BOUNDS:
        dtype = draw.pick(*FLOATS[:2])
        means, stddevs = draw.floats((2,), dtype, -0.1, 0.1), draw.floats((2, 1), dtype, 1, 1.2)
        given = means, stddevs, dtype(least), dtype(most)
        yield Case((3, 2, 2), some_seed(draw), *given, smooth=False, tolerance=1e-4 * (dtype is np.float32))
    yield Case((2,), some_seed(draw), 0.0, -1.0, -1.0, 1.0)


@samples("RandomIndexShuffle")
def _(draw):
    dtype = draw.pick(np.int32, np.int64, np.uint32, np.uint64)
    most = np.array([3000, 65_536, 70_000, np.iinfo(dtype).max], dtype)
    yield Case(draw.ints((4,), dtype, 0, 3000), draw.awkward((4, 3), np.int64), most, rounds=draw.pick(4, 6, 20))
    yield Case(np.arange(5, dtype=dtype), draw.ints((3,)), most[0])
    yield Case(dtype(7), draw.ints((3,), np.uint32), most[1])
    yield Case(5, (1, 2, 3), 4)
    yield Case(1, (1, 2), 4)


@samples("UniformCandidateSampler", "LogUniformCandidateSampler", "AllCandidateSampler")
def _(draw):
    classes = {"true_classes": draw.ints((3, 2), np.int64, 0, 5)}
    limit = {} if draw.op.startswith("All") else {"range_max": draw.pick(8, 11, 10**10)}
    for unique in (False, True):
        yield from seeded(draw, classes, num_true=2, num_sampled=7, unique=unique, **limit)
    yield Case(np.int64([[-1]]), num_true=1, num_sampled=2, unique=False, **limit)


@samples("LearnedUnigramCandidateSampler", "FixedUnigramCandidateSampler")
def _(draw):
    classes, limit = {"true_classes": draw.ints((3, 2), np.int64, 0, 5)}, {"range_max": 9}
    if draw.op.startswith("Fixed"):
        weights = draw.floats((16,), low=0.1, high=9).tolist()
        sharded = {"unigrams": weights, "num_reserved_ids": 2, "num_shards": 2, "shard": 1, "distortion": 0.75}
        limit |= draw.pick({"unigrams": weights[:9]}, sharded)
    for unique in (False, True):
        yield from seeded(draw, classes, num_true=2, num_sampled=7, unique=unique, **limit)
    yield Case(np.int64([[9]]), num_true=1, num_sampled=2, unique=False, **limit)


@samples("ComputeAccidentalHits")
def _(draw):
    yield Case(draw.ints((4, 2), np.int64, 0), draw.ints((draw.int(0, 8),), np.int64, 0), num_true=2)
    yield Case(draw.ints((4, 2), np.int64), np.int64([1]), num_true=1)


@samples("SampleDistortedBoundingBox", "SampleDistortedBoundingBoxV2", "StatelessSampleDistortedBoundingBox")
def _(draw):
    for count in (2, 1, 0, 0):
        corners = np.sort(draw.floats((1, count, 2, 2), low=0, high=1), axis=2).reshape(1, count, 4)
        inputs = {
            "image_size": np.array([draw.int(1, 300), draw.int(1, 300), 3], draw.pick(np.int32, np.int64)),
            "bounding_boxes": corners,
        }
        attrs = {
            "area_range": draw.pick([0.05, 1], [0.3, 0.35]),
            "aspect_ratio_range": draw.pick([0.75, 1.33], [0.2, 5]),
            "max_attempts": draw.pick(3, 100),
            "use_image_if_no_bounding_boxes": draw.bool(),
        }
        share = draw.pick(0.1, 0.9)
        if draw.op.startswith("Stateless"):
            yield Case(*inputs.values(), share, some_seed(draw), **attrs, smooth=False)
        elif draw.op.endswith("V2"):
            yield from seeded(draw, {**inputs, "min_object_covered": np.float32(share)}, **attrs)
        else:
            yield from seeded(draw, inputs, min_object_covered=share, **attrs)


@samples("FractionalMaxPool", "FractionalAvgPool")
def _(draw):
    for dtype in (np.float32, np.float64, np.int32):
        x = draw.array((2, draw.int(3, 12), draw.int(3, 12), 2), dtype)
        attrs = {"pseudo_random": draw.bool(), "overlapping": draw.bool(), "deterministic": True, **seeds(draw)}
        yield Case(x, pooling_ratio=[1, draw.pick(1, 1.44, 2), draw.pick(1.73, 2.6), 1], smooth=False, **attrs)
    yield Case(x, pooling_ratio=[1, 20, 1, 1])
    yield Case(x, pooling_ratio=[2, 1, 1, 1])
    yield Case(x, pooling_ratio=[1, 2, 2, 1], seed=1)


EDGES = np.int64([0, 2, 3, 5]), np.int64([0, 1, 4])


@samples("FractionalMaxPoolGrad")
def _(draw):
    x = draw.ints((2, 5, 4, 3), low=0, high=3).astype(np.float32)
    for overlapping in (False, True):
        cuts = [[slice(a, b + overlapping) for a, b in itertools.pairwise(edges)] for edges in EDGES]
        y = np.array([[x[:, rows, columns].max((1, 2)) for columns in cuts[1]] for rows in cuts[0]])
        yield Case(x, y.transpose(2, 0, 1, 3), draw.floats((2, 3, 2, 3)), *EDGES, overlapping=overlapping, smooth=False)


@samples("FractionalAvgPoolGrad")
def _(draw):
    yield Case(np.int64([2, 5, 4, 3]), draw.floats((2, 3, 2, 3)), *EDGES, overlapping=draw.bool())
