import numpy as np

from tests.ops.samples import Case, samples


@samples("Identity", "Snapshot", "StopGradient")
def _(draw):
    yield Case(draw.floats())
    yield Case(draw.array(dtype=draw.pick(np.int64, np.float16, bool)))


@samples("PreventGradient")
def _(draw):
    yield Case(draw.floats(), message="no")


@samples("IdentityN")
def _(draw):
    yield Case([draw.floats(), draw.strings(), draw.ints()])


@samples("PlaceholderWithDefault")
def _(draw):
    value = draw.floats()
    yield Case(value, shape=list(value.shape))
