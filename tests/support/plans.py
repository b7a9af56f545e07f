"""Compiles Python written with ops, and compares its plan with running it op by op."""

import collections
import warnings

import numpy as np

from tensorlet.compiler import Options, compiling_environment
from tensorlet.compiler.partition import Region
from tensorlet.compiler.plan import EngineWarning
from tensorlet.core import dtypes
from tensorlet.core.facts import Fact
from tensorlet.core.kernels import interpreting_environment
from tensorlet.core.tracing import trace
from tests.support import oracle


def random_floats(*shape, seed=0, scale=1.0):
    return (np.random.default_rng([seed, *shape]).normal(size=shape) * scale).astype(np.float32)


class Compiled:
    """`shapes` are what the plan knows of the arguments; by default, their exact shapes."""

    def __init__(self, python, *arrays, shapes=None, backend="onnxruntime"):
        self.arrays = arrays
        facts = [
            Fact(dtypes.from_numpy(array.dtype), shape)
            for array, shape in zip(arrays, shapes or [array.shape for array in arrays], strict=True)
        ]
        self.function, _, _ = trace(lambda *xs: oracle.flat(python(*xs)), facts)
        with warnings.catch_warnings():
            warnings.simplefilter("error", EngineWarning)
            self.plan = (
                compiling_environment(Options(backend, keep_small_regions=True)).prepare(self.function).compile(facts)
            )

    @property
    def ops(self):
        """How often each op type is left at the top level."""
        return collections.Counter(node.op for node in self.plan.program.body.nodes if node.op != "Const")

    @property
    def is_one_region(self):
        return [type(step) for step in self.plan.steps] == [Region]

    def check(self, *arrays, tolerance=1e-4):
        arrays = arrays or self.arrays
        expected = interpreting_environment().prepare(self.function)(*arrays)
        with warnings.catch_warnings():
            warnings.simplefilter("error", EngineWarning)
            for got, wanted in zip(self.plan.run(*arrays), expected, strict=True):
                oracle.assert_same_array(got, wanted, tolerance)
        return self
