"""Runs an op's samples through the compiler, on a chosen back end."""

import random
import warnings

import numpy as np

from tensorlet.compiler import Options, compiling_environment
from tensorlet.compiler.partition import Region
from tensorlet.compiler.plan import EngineWarning
from tensorlet.core import dtypes, errors, registry
from tensorlet.core.apply import bind, emit
from tensorlet.core.facts import Fact
from tensorlet.core.kernels import wrap
from tensorlet.core.tracing import trace
from tests.ops.samples import Case, cases
from tests.support import outcomes

# The engines that the generic tests of hard inputs and programs cover.
BACKENDS = ["native", "onnxruntime", "xnnpack", "xla"]


def floats(*shape):
    """The same numbers for the same shape."""
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def compiled(python, backend, *arguments, **options):
    """The plan of a Python function of tensors, for arguments given as arrays or as facts."""
    facts = [x if isinstance(x, Fact) else Fact(dtypes.from_numpy(x.dtype), x.shape) for x in arguments]
    env = compiling_environment(Options(backend, keep_small_regions=True, **options))
    return env.prepare(trace(lambda *params: outcomes.flat(python(*params)), facts)[0]).compile(facts)


def variants(inputs, chance):
    """Ways a model may hold the inputs: for each, a fact if it is an argument and None if it is a constant."""

    data = next((tensor for tensor in inputs if not tensor.dtype.is_integer), inputs[0] if inputs else None)

    def is_parameter(tensor):
        return tensor.dtype.is_integer and tensor.host_array().size <= 8 and tensor is not data

    exact = [tensor.fact.without_value() for tensor in inputs]
    yield [None if is_parameter(tensor) else fact for tensor, fact in zip(inputs, exact, strict=True)]
    blurred = [Fact(fact.dtype, tuple(chance.choice((n, None)) for n in fact.shape)) for fact in exact]
    yield [fact if x is data or chance.random() < 0.4 else None for x, fact in zip(inputs, blurred, strict=True)]


def run_compiled(op, inputs, attrs, facts, backend):
    """The outcome, and whether the engine had a part in it."""

    def python(*params):
        given = iter(params)
        return emit(op, [next(given) if fact else x for x, fact in zip(inputs, facts, strict=True)], attrs)

    env = compiling_environment(Options(backend, keep_small_regions=True))
    arrays = [tensor.host_array() for tensor, fact in zip(inputs, facts, strict=True) if fact]
    plans = []

    def run():
        function, _, _ = trace(python, [Fact(fact.dtype) for fact in facts if fact])
        plans.append(env.prepare(function).compile([fact for fact in facts if fact]))
        return wrap(plans[0].run(*arrays), function.result_dtypes)

    with warnings.catch_warnings():
        warnings.simplefilter("error", EngineWarning)
        return outcomes.outcome(run), any(isinstance(step, Region) for plan in plans for step in plan.steps)


def check_samples(name, seed, backend, variants=variants):
    """Holds a back end to NumPy's results and error codes. Returns how many runs used the engine."""
    op, chance, used = registry.lookup(name), random.Random(seed or 0), 0
    for case in cases(name, seed):
        if not isinstance(case, Case) or op.stateful:
            continue
        expected = outcomes.ours(name, case)
        try:
            with outcomes.numpy_mode():
                inputs, attrs = bind(op, outcomes.map_inputs(outcomes.host_tensor, case.inputs), case.attrs)
        except errors.InvalidArgumentError:
            continue
        for facts in variants(inputs, chance):
            got, on_engine = run_compiled(op, inputs, attrs, facts, backend)
            outcomes.assert_same_outcome(got, expected, Described(case, facts))
            used += on_engine
    return used


class Described:
    def __init__(self, case, facts):
        self.tolerance, self.canonical = case.tolerance, case.canonical
        self._case, self._facts = case, facts

    def __repr__(self):
        return f"arguments {self._facts} of {self._case}"
