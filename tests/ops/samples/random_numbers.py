import numpy as np

from tests.ops.samples import Case, Scenario, samples

FLOATS = ("float32", "float64", "float16", "bfloat16")
WORDS = ("int32", "int64", "uint32", "uint64")


def some_shape(draw):
    return np.array(draw.pick(draw.shape(), (41,)), draw.pick(np.int32, np.int64))


def bounds(draw, dtype):
    return draw.pick(np.array([-3, 10], dtype), np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype))


def logits(draw):
    values = draw.floats((3, 5), draw.pick(np.float32, np.float64, np.float16))
    values[0, 1], values[1, 2] = -np.inf, np.nan
    return values


def requests(draw, name):
    """The inputs and attributes, apart from the source of randomness, that suit the op."""
    if "Multinomial" in name:
        yield {"logits": logits(draw), "num_samples": np.int32(draw.int(0, 6))}, {"output_dtype": draw.pick(*WORDS[:2])}
        yield {"logits": draw.floats((2, 0)), "num_samples": np.int32(1)}, {}
    elif "Shuffle" in name:
        for value in (draw.floats(), draw.strings((9,)), draw.ints((20, 2))):
            yield {"value": value}, {}
    elif "UniformInt" in name:
        for dtype in WORDS[:2]:
            yield dict(zip(("shape", "minval", "maxval"), (some_shape(draw), *bounds(draw, dtype)), strict=True)), {}
        yield {"shape": np.int32([2]), "minval": np.int32(1), "maxval": np.int32(1)}, {}
    else:
        for dtype in WORDS if "FullInt" in name else FLOATS:
            yield {"shape": some_shape(draw)}, {"dtype": dtype}
        yield {"shape": np.int32([-1])}, {"dtype": dtype}


@samples("RandomUniform", "RandomStandardNormal", "TruncatedNormal", "RandomUniformInt", "RandomShuffle", "Multinomial")
def _(draw):
    for inputs, attrs in requests(draw, draw.op):
        # TensorFlow keeps a stream for as long as the process lives, so no two cases share a seed.
        seeds = {"seed": draw.int(-(2**62), 2**62), "seed2": draw.int(-(2**62), 2**62)}
        yield Case(*inputs.values(), **attrs, **seeds, smooth=False)
        keywords = {**inputs, **attrs, **seeds, "seed2": 0}

        def twice(ops, keywords=keywords):
            return [getattr(ops, draw.op)(**keywords) for _ in range(2)]

        yield Scenario(twice)


STATELESS = [
    f"Stateless{name}"
    for name in ("RandomUniform", "RandomNormal", "TruncatedNormal", "RandomUniformInt", "RandomUniformFullInt")
]


def some_seed(draw):
    return draw.awkward((2,), draw.pick(np.int32, np.int64))


@samples(*STATELESS, "StatelessMultinomial")
def _(draw):
    for inputs, attrs in requests(draw, draw.op):
        values = list(inputs.values())
        values.insert(2 if "logits" in inputs else 1, some_seed(draw))
        yield Case(*values, **attrs)


@samples(*(f"{name}V2" for name in STATELESS), "StatelessShuffle")
def _(draw):
    for inputs, attrs in requests(draw, draw.op):
        first, *rest = inputs.values()
        key, counter = draw.awkward((1,), np.uint64), draw.awkward((2,), np.uint64)
        yield Case(first, key, counter, draw.pick(1, 3), *rest, **attrs, smooth=False)
    if draw.op == "StatelessRandomUniformV2":
        yield Case((40_000,), key, counter, 1)
        yield Case((2,), key, counter, draw.pick(2, 7))
        yield Case((2,), counter, key, 1)


@samples("StatelessRandomGetKeyCounter", "StatelessRandomGetKeyCounterAlg")
def _(draw):
    yield Case(some_seed(draw))
    yield Case((1, 2, 3))


@samples("StatelessRandomGetAlg")
def _(draw):
    yield Case()


def on_generator(draw, **keywords):
    state, name = draw.awkward((3,), np.int64), f"generator{draw.int(0, 2**62)}"

    def twice_then_read(ops):
        handle = ops.VarHandleOp(dtype="int64", shape=[3], shared_name=name)
        ops.AssignVariableOp(resource=handle, value=state)
        # This gives it memory of its own. TensorFlow's binomial op fails to advance a state that shares NumPy's.
        ops.AssignAddVariableOp(resource=handle, value=np.zeros(3, np.int64))
        # As tensors, or TensorFlow's Python would widen the bounds to the op's default type.
        bounds = {key: ops.Identity(input=keywords[key]) for key in ("minval", "maxval") if key in keywords}
        drawn = [getattr(ops, draw.op)(resource=handle, **keywords | bounds) for _ in range(2)]
        return [drawn, ops.ReadVariableOp(resource=handle, dtype="int64")]

    return Scenario(twice_then_read)


@samples(
    "StatefulUniform",
    "StatefulStandardNormalV2",
    "StatefulTruncatedNormal",
    "StatefulUniformInt",
    "StatefulUniformFullInt",
)
def _(draw):
    for inputs, attrs in requests(draw, draw.op):
        if "minval" not in inputs or inputs["minval"] < inputs["maxval"]:
            yield on_generator(draw, algorithm=1, **inputs, **attrs)


@samples("RngReadAndSkip")
def _(draw):
    # TensorFlow drops a carry when it skips nearly 2**64 blocks at once, which no run can draw.
    yield on_generator(draw, alg=1, delta=np.uint64(draw.pick(0, 1, draw.int(0, 2**55))))


@samples("RngSkip")
def _(draw):
    yield on_generator(draw, algorithm=1, delta=draw.int(0, 99))
