"""Symbolic sizes claim only what is true, and let a plan for all sizes lose the work that known sizes would."""

import math
import random

import numpy as np
import pytest

from tensorlet.compiler.partition import Region
from tensorlet.compiler.passes.symbol_rules import derive
from tensorlet.compiler.passes.symbols import OpenSize, Symbolic, SymbolTable, with_fact
from tensorlet.core import dtypes, errors, registry
from tensorlet.core.apply import bind, emit, raw
from tensorlet.core.facts import Fact
from tests.ops.samples import ENTRIES, Case, cases
from tests.support import outcomes
from tests.support.engines import compiled, floats


class Assignment:
    """Symbols for some sizes of a sample, with the numbers that they stand for."""

    def __init__(self, chance):
        self.table, self.numbers, self._chance = SymbolTable(), {}, chance

    def blurred(self, numbers):
        """A symbol stands for a size, which fits in 32 bits."""
        return numbers and tuple(
            self._symbol(n) if 0 < n < 2**31 and self._chance.random() < 0.5 else n for n in numbers
        )

    def _symbol(self, number):
        equal = [symbol for symbol, value in self.numbers.items() if value == number]
        symbol = equal[0] if equal and self._chance.random() < 0.7 else self.table.new_size().symbols[0]
        self.numbers[symbol] = number
        return OpenSize((symbol,))

    def agrees(self, claimed, actual):
        if claimed is None or actual is None:
            return True
        return len(claimed) == len(actual) and all(map(self._agrees, claimed, actual))

    def _agrees(self, size, number):
        if not isinstance(size, OpenSize):
            return size in (None, number)
        if not set(size.symbols) <= set(self.numbers):
            return self.numbers.setdefault(size.symbols[0], number) == number >= 0
        return size.factor * math.prod(self.numbers[symbol] for symbol in size.symbols) == number


def test_what_is_derived_for_each_op_holds_on_its_samples():
    claims = 0
    for name in sorted(ENTRIES):
        op = registry.lookup(name)
        for seed in (None, 1, 2) if not op.stateful and not op.function_attrs else ():
            for case in (case for case in cases(name, seed) if isinstance(case, Case)):
                try:
                    with outcomes.numpy_mode():
                        inputs, attrs = bind(op, outcomes.map_inputs(outcomes.host_tensor, case.inputs), case.attrs)
                        assignment = Assignment(random.Random(claims))
                        exact = [with_fact(Symbolic(), x.fact) for x in inputs]
                        blurred = [
                            Symbolic(*(assignment.blurred(part) if part and None not in part else part for part in x))
                            for x in exact
                        ]
                        derived = derive(assignment.table, op, blurred, attrs)
                        outputs = emit(op, inputs, attrs) if derived else []
                except errors.OpError:
                    continue
                for claimed, output in zip(derived, outputs, strict=False):
                    assert all(map(assignment.agrees, claimed, with_fact(Symbolic(), output.fact))), (
                        name,
                        case,
                        claimed,
                    )
                    claims += 1
    assert claims > 2000


def ops_for_open_sizes(python, *shapes):
    plan = compiled(python, "native", *(Fact(dtypes.float32, shape) for shape in shapes))
    assert all(isinstance(step, Region) for step in plan.steps)
    return plan, [node.op for node in plan.program.body.nodes if node.op != "Const"]


def test_a_dense_layer_on_a_sequence_loses_its_reshapes():
    weights = floats(4, 6)

    def tensordot(x):
        leading = raw.GatherV2(raw.Shape(x), [0, 1], 0)
        flat = raw.Reshape(x, raw.Pack([raw.Prod(leading, 0), 4])) @ weights
        return raw.Reshape(flat, raw.ConcatV2([leading, [6]], 0))

    plan, ops = ops_for_open_sizes(tensordot, (None, None, 4))
    assert ops == ["BatchMatMulV2"]
    np.testing.assert_allclose(plan.run(floats(2, 3, 4))[0], floats(2, 3, 4) @ weights, atol=1e-5)


def test_a_check_of_sizes_goes_only_where_it_is_sure_to_pass():
    assert "_TlSameSizes" not in ops_for_open_sizes(lambda x: raw.Select(x > 0, x, -x), (None, None))[1]
    plan, _ = ops_for_open_sizes(lambda x, y: raw.Select(x > 0, x, y), (None,), (None,))
    with pytest.raises(errors.InvalidArgumentError):
        plan.run(floats(3), floats(1))


def test_a_reshape_to_another_tensors_size_is_still_checked():
    plan, _ = ops_for_open_sizes(lambda x, y: raw.Reshape(x, raw.Pack([raw.Shape(y)[0], 2])), (None, 2), (None,))
    assert plan.run(floats(3, 2), floats(3))[0].shape == (3, 2)
    with pytest.raises(errors.InvalidArgumentError):
        plan.run(floats(3, 2), floats(4))


def rows(x, dtype=dtypes.int32):
    return raw.Cast(raw.Shape(x)[0], DstT=dtype)


@pytest.mark.parametrize(
    "python",
    [
        lambda x: [raw.Cast(rows(x) * rows(x), DstT=dtypes.int64), rows(x, dtypes.int64) * rows(x, dtypes.int64)],
        lambda x: [rows(x), rows(x) * 65536 // 65536],
        lambda x: raw.Maximum(rows(x) * 40000, 0),
        lambda x: raw.Pack([rows(x), 100_000]) * 100_000,
        lambda x: raw.Cast(
            raw.Cast(raw.Maximum(rows(x, dtypes.int64) + 2**32, 0), DstT=dtypes.int32), DstT=dtypes.int64
        ),
    ],
)
def test_arithmetic_on_sizes_wraps_around(python):
    x = np.zeros(70_000, np.float32)
    got, expected = ops_for_open_sizes(python, (None,))[0].run(x), compiled(python, "numpy", x).run(x)
    np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize(
    "python",
    [
        lambda x: raw.Slice(x, [0, 1], raw.Shape(x)),
        lambda x: x[raw.Shape(x)[1], None],
        lambda x: raw.DepthToSpace(raw.Reshape(x, raw.Pack([1, 1, 1, raw.Shape(x)[1]])), block_size=2**32),
    ],
)
def test_what_cannot_fit_is_refused_although_sizes_are_open(python):
    with pytest.raises(errors.InvalidArgumentError):
        ops_for_open_sizes(python, (1, None))[0].run(floats(1, 4))
