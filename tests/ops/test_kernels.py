"""Every op's kernel, shape rule and decomposition, against TensorFlow and each other."""

import os
import random

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from tensorlet.core import registry, shapes, signature
from tensorlet.core.apply import bind
from tensorlet.core.facts import Fact
from tensorlet.core.inference import infer
from tests.ops.samples import ENTRIES, Case, cases
from tests.support import oracle

ROUNDS = int(os.environ.get("OP_TEST_ROUNDS", "2"))


def seeded(test):
    seeds = given(seed=st.integers(0, 2**32 - 1))(example(seed=None)(test))
    return settings(max_examples=ROUNDS, phases=[Phase.explicit, Phase.generate])(seeds)


def accepted(name, seed):
    """The plain cases that run, with their flat inputs, complete attributes and outputs."""
    for case in cases(name, seed):
        if isinstance(case, Case) and not isinstance(outputs := oracle.ours(name, case), oracle.Refusal):
            with oracle.numpy_mode():
                inputs, attrs = bind(
                    registry.lookup(name), oracle.map_inputs(oracle.host_tensor, case.inputs), case.attrs
                )
            yield case, inputs, attrs, outputs


@pytest.mark.parametrize("name", sorted(ENTRIES))
@seeded
def test_gives_tensorflows_result_or_error_code(name, seed):
    outcomes = [(case, oracle.theirs(name, case)) for case in cases(name, seed)]
    for case, expected in outcomes:
        oracle.assert_same_outcome(oracle.ours(name, case), expected, case)
    if seed is None:
        assert any(not isinstance(expected, oracle.Refusal) for _, expected in outcomes), "no sample runs"


def blurred(fact, chance):
    """The fact with some of its knowledge taken away."""
    if chance.random() < 0.3:
        return fact
    return Fact(fact.dtype, None if chance.random() < 0.2 else tuple(chance.choice((n, None)) for n in fact.shape))


@pytest.mark.parametrize("name", sorted(ENTRIES))
@seeded
def test_shape_rule_agrees_with_the_kernel_on_any_partial_knowledge(name, seed):
    op, chance = registry.lookup(name), random.Random(seed or 0)
    for case, inputs, attrs, outputs in accepted(name, seed):
        exact = [tensor.fact for tensor in inputs]
        views = [exact, [fact.without_value() for fact in exact]]
        for facts in views + [[blurred(fact, chance) for fact in exact] for _ in range(3)]:
            for fact, output in zip(infer(op, facts, attrs), outputs, strict=True):
                assert shapes.compatible(fact.shape, output.shape), f"{facts} gave {fact}\n{case}"
                if fact.value is not None:
                    oracle.assert_same_array(fact.value, output)
                for known, actual in zip(fact.partial or (), output.reshape(-1), strict=False):
                    assert known in (None, actual), case


@pytest.mark.parametrize("name", [n for n in sorted(ENTRIES) if (op := registry.lookup(n)).decomposition and op.kernel])
@seeded
def test_decomposition_agrees_with_the_kernel(name, seed):
    op = registry.lookup(name)
    for case, inputs, attrs, outputs in accepted(name, seed):
        with oracle.numpy_mode():
            result = op.call(op.decomposition, inputs, attrs)
        if result is not NotImplemented:
            got = [tensor.numpy() for tensor in signature.flatten(op.signature.outputs, result)]
            oracle.assert_same_outcome(got, outputs, case)
