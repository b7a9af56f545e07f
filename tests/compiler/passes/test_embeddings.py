import numpy as np
import pytest

import tensorlet as tl
from tensorlet import raw_ops as raw
from tests.support.plans import Compiled, random_floats

TABLE = random_floats(7, 3)
IDS = np.array([[3, -1, 9], [-2, 3, 0]])


@pytest.mark.parametrize("reduce", [raw.SparseSegmentSum, raw.SparseSegmentMean, raw.SparseSegmentSqrtN])
def test_a_lookup_reads_the_table_without_finding_the_distinct_ids(reduce):
    def lookup(ids):
        distinct, numbers = raw.Unique(ids)
        return reduce(tl.gather(TABLE, distinct), numbers, [0, 0, 2, 2])

    compiled = Compiled(lookup, np.array([5, 1, 5, 6])).check()
    assert "Unique" not in compiled.ops
    with pytest.raises(tl.errors.InvalidArgumentError):
        compiled.plan.run(np.array([5, 1, 7, 6]))


def test_the_outputs_of_unique_in_other_roles_are_left_alone():
    def lookup(ids):
        distinct, numbers = raw.Unique(ids)
        return raw.SparseSegmentSum(tl.gather(TABLE, numbers), distinct, [0, 0, 1])

    assert Compiled(lookup, np.array([2, 0, 2, 1], np.int32)).check().ops["Unique"] == 1


def valid(rows, ids):
    return tl.gather(rows, tl.reshape(raw.Where(ids >= 0), [-1]))


@pytest.mark.parametrize(("default", "filters"), [(0, 0), (-1, 1)])
def test_ids_are_filtered_only_if_one_can_be_negative(default, filters):
    def lookup(dense):
        places = raw.Where(tl.not_equal(dense, -1))
        ids = tl.gather_nd(dense, places)
        ids = tl.where((ids < 0) | (ids >= 7), tl.constant(default, tl.int64), ids)
        return valid(places, ids), valid(ids, ids)

    assert Compiled(lookup, IDS).check().ops["Where"] == 1 + filters


def test_rows_of_another_length_are_still_filtered():
    def lookup(words, rows):
        return valid(rows, raw.StringToHashBucketFast(words, num_buckets=7))

    arrays = np.array([b"a", b"b"], object), TABLE
    assert Compiled(lookup, *arrays, shapes=[(None,), (None, 3)]).check().ops["Where"] == 1
