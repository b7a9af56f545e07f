import numpy as np

from tests.ops.samples import Case, Scenario, samples


@samples("ScalarSummary")
def _(draw):
    yield Case(b"loss", draw.floats(()))
    yield Case((b"a", b""), draw.ints((2,), np.int64))
    yield Case((b"a", b"b"), 1.0)


@samples("HistogramSummary")
def _(draw):
    yield Case(b"weights", draw.floats())
    yield Case(b"counts", draw.ints((50,), low=-2, high=2))
    yield Case((b"a",), 1.0)


@samples("AudioSummaryV2")
def _(draw):
    for shape in ((2, 9), (3, 9, 2)):
        yield Case(b"x", draw.floats(shape), 8000.0, max_outputs=draw.int(1, 3))
    yield Case(b"x", draw.floats(shape), 0.0)


@samples("TensorSummaryV2")
def _(draw):
    yield Case(b"x", draw.floats((2, 3)), b"\n\x03\n\x01a")
    yield Case(b"x", draw.strings((2,)), b"")


@samples("MergeSummary")
def _(draw):
    def merged(ops, tags):
        parts = [ops.ScalarSummary(tags=tags[:2], values=[1.0, 2.0]), ops.HistogramSummary(tag=tags[2], values=[3.0])]
        return ops.MergeSummary(inputs=parts)

    yield Scenario(lambda ops: merged(ops, ["a", "b", "c"]))
    yield Scenario(lambda ops: merged(ops, ["a", "b", "a"]))
    yield Case([np.array(b"\xff", object)])
