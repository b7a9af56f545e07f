"""Arithmetic on an operand that was spread out."""

import pytest

import tensorlet as tl
from tensorlet.core.apply import raw
from tests.support.plans import Compiled, random_floats

ARRAYS = random_floats(3, 4), random_floats(4), random_floats(3, 1)


def compiled(python, shapes=None):
    def spread(x, row, column):
        return python(x, raw.BroadcastTo(row, raw.Shape(x)), column)

    return Compiled(spread, *ARRAYS, shapes=shapes, backend="native")


@pytest.mark.parametrize("rows", [3, None])
@pytest.mark.parametrize(
    ("python", "copies"),
    [
        (lambda x, row, column: x - row, 0),
        (lambda x, row, column: -(2 * row) / x, 0),
        (lambda x, row, column: raw.AddN([row, row, x]), 0),
        (lambda x, row, column: row * 2, 1),
        (lambda x, row, column: row * x[None], 1),
    ],
)
def test_it_is_spread_out_only_if_no_other_operand_has_the_shape(python, copies, rows):
    assert compiled(python, [(rows, 4), (4,), (3, 1)]).check().ops["BroadcastTo"] == copies


def test_an_open_size_that_may_be_one_still_takes_the_others():
    plan = compiled(lambda x, row, column: row * column, [(None, 4), (4,), (None, 1)])
    plan.check().check(random_floats(1, 4), *ARRAYS[1:]).check(*ARRAYS[:2], random_floats(1, 1))


def test_sizes_that_do_not_broadcast_are_still_refused():
    plan = compiled(lambda x, row, column: row * x, [(3, None), (None,), (3, 1)]).plan
    with pytest.raises(tl.errors.InvalidArgumentError):
        plan.run(random_floats(3, 1), *ARRAYS[1:])
