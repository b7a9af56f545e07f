"""Holds a function of large inputs, on the native engine alone, to NumPy's kernels."""

import warnings

import numpy as np

from tensorlet.compiler.backends.native import BACKEND
from tensorlet.compiler.backends.native.assembler import Assembler, Value
from tensorlet.compiler.backends.native.fusion import fuse
from tensorlet.compiler.partition import Region
from tensorlet.compiler.plan import EngineWarning
from tensorlet.core import dtypes
from tensorlet.core.apply import convert
from tensorlet.core.facts import Fact
from tests.support.engines import compiled


def numbers(shape, dtype=np.float32, *, seed=0, awkward=False):
    """With `awkward`, they hold ties, and floats hold NaN and infinities too."""
    rng = np.random.default_rng([seed, *shape])
    if np.dtype(dtype).kind != "f":
        return rng.integers(-50, 50, shape).astype(dtype)
    x = rng.standard_normal(shape).astype(dtype)
    if awkward:
        x = np.round(x * 2)
        for special in (np.nan, np.inf, -np.inf):
            x[rng.random(shape) < 0.02] = special
    return x


def open_facts(arrays):
    return [Fact(dtypes.from_numpy(x.dtype), (None,) * x.ndim) for x in arrays]


def run_natively(python, *arrays, threads=3, facts=open_facts):
    """Fails if any of the work is left to NumPy."""
    plan = compiled(python, "native", *facts(arrays), threads=threads)
    (region,) = plan.steps
    assert isinstance(region, Region), region.op
    given = [x.copy() for x in arrays]
    call = plan.calls[0].__self__
    with warnings.catch_warnings():
        warnings.simplefilter("error", EngineWarning)
        results = plan.run(*given)
    assert "_reference" not in vars(call), "the engine declined"
    for before, after in zip(arrays, given, strict=True):
        np.testing.assert_array_equal(after, before)
    return results


def assert_matches_numpy(python, *arrays, tolerance=0):
    """The tolerance is relative to the largest finite result. The number of threads must not change a bit."""
    expected = compiled(python, "numpy", *open_facts(arrays)).run(*arrays)
    got, alone = run_natively(python, *arrays), run_natively(python, *arrays, threads=1)
    for x, same, y in zip(got, alone, expected, strict=True):
        np.testing.assert_array_equal(x, same, strict=True)
        if tolerance and y.dtype.kind in "fc":
            scale = np.abs(y[np.isfinite(y)]).max(initial=0)
            np.testing.assert_allclose(x, y, rtol=0, atol=tolerance * scale, strict=True)
        else:
            np.testing.assert_array_equal(x, y, strict=True)


def _known_channels(arrays):
    return [Fact(dtypes.from_numpy(x.dtype), (*[None] * (x.ndim - 1), x.shape[-1])) for x in arrays]


def check_against_float64(python, arrays, constants=()):
    """Holds it to NumPy in double precision. The arrays at the positions in `constants` are compiled in."""

    def closed_over(values):
        def closed(*params):
            given = iter(params)
            return python(*(convert(x) if index in constants else next(given) for index, x in enumerate(values)))

        return closed, *(x for index, x in enumerate(values) if index not in constants)

    exact, *wide = closed_over([x.astype(np.float64) for x in arrays])
    expected = compiled(exact, "numpy", *open_facts(wide)).run(*wide)
    tolerance = 100 * np.finfo(arrays[0].dtype).eps
    for x, y in zip(run_natively(*closed_over(arrays), facts=_known_channels), expected, strict=True):
        assert (x.dtype, x.shape) == (arrays[0].dtype, y.shape)
        np.testing.assert_allclose(x, y, rtol=tolerance, atol=tolerance * max(1, np.abs(y).max(initial=0)))


def kernels_of(python, *arrays):
    return [instruction.kernel for instruction in instructions_of(python, *arrays)]


def instructions_of(python, *arrays):
    """Those of its program, for exactly these shapes."""
    (region,) = compiled(python, "native", *arrays).steps
    code = Assembler(BACKEND.lower)
    results = code.inline(region.function, [Value(param.fact) for param in region.function.params])
    return fuse(code.instructions, results)
