import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorlet as tl
from tensorlet.scoring import cells
from tensorlet.scoring.records import BadCellsError, Notation


def convert(values, dtype, decimal="."):
    return cells.convert(pa.array(values), dtype, Notation(decimal), takes_lists=True).flat.tolist()


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        (["1", " +2 ", "3.0", "1e3", "1,000"], tl.int32, [1, 2, 3, 1000, 1000]),
        (["18446744073709551615"], tl.uint64, [2**64 - 1]),
        (["9007199254740993.0"], tl.int64, [2**53 + 1]),
        (["TRUE", "false", "yes", "N", "1", "0"], tl.bool, [True, False] * 3),
        (["TRUE", "-Infinity", ".5"], tl.float32, [1, -np.inf, 0.5]),
        (["[1, 2]", "[3. 4.]"], tl.float32, [1, 2, 3, 4]),
        ([2.0, -0.0], tl.uint8, [2, 0]),
    ],
)
def test_a_number_is_read_in_its_usual_spellings(values, dtype, expected):
    assert convert(values, dtype) == expected


@pytest.mark.parametrize(
    ("good", "bad", "dtype"),
    [
        ("1", "256", tl.uint8),
        ("1", "-1", tl.uint64),
        ("1", "1.5", tl.int64),
        ("1", "1e999999999", tl.int64),
        ("1", "0x10", tl.int64),
        ("1", "1e39", tl.float32),
        ("1", "1,23", tl.float32),
        ("1", "1 2", tl.float32),
        ("1", "2", tl.bool),
        (1, -1, tl.uint64),
        (1, 2**31, tl.int32),
        (1.0, 2.0**63, tl.int64),
        (1.0, np.nan, tl.int32),
    ],
)
def test_no_value_changes_to_fit(good, bad, dtype):
    with pytest.raises(BadCellsError) as caught:
        convert([good, bad, good], dtype)
    assert caught.value.rows.tolist() == [1]


@given(st.lists(st.decimals(-(10**9), 10**9, places=2), min_size=1), st.sampled_from([".,", ",.", ", ", ".'"]))
def test_grouped_digits_are_the_same_number(numbers, marks):
    spelled = [f"{number:,}".translate(str.maketrans(".,", marks)) for number in numbers]
    assert convert(spelled, tl.float64, marks[0]) == list(map(float, numbers))
