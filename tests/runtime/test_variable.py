import copy
import pickle

import numpy as np
import pytest

import tensorlet as tl
from tensorlet import errors


def test_a_variable_acts_as_its_present_value(context):
    variable = tl.Variable([1, 2], name="pair", dtype=tl.float64, trainable=False)
    assert (variable.name, variable.trainable, variable.shape, variable.dtype) == ("pair:0", False, (2,), tl.float64)
    variable.assign([4, 6]).assign_add([1, 1]).assign_sub([2, 3])
    assert np.asarray(variable).tolist() == (1 * variable).numpy().tolist() == list(map(float, variable)) == [3, 4]


def test_variables_of_one_name_are_separate():
    assert [int(variable) for variable in [tl.Variable(value, name="same") for value in (1, 2)]] == [1, 2]


@pytest.mark.parametrize("value", [[1.0], tl.constant([1, 2]), ["a", "b"]])
def test_an_assignment_keeps_the_shape_and_dtype(value):
    variable = tl.Variable([5.0, 6.0])
    with pytest.raises(errors.InvalidArgumentError):
        variable.assign(value)
    assert variable.numpy().tolist() == [5, 6]


def test_a_traced_assignment_of_an_open_size_keeps_the_shape_too():
    variable = tl.Variable([5.0, 6.0])
    with pytest.raises(errors.InvalidArgumentError):
        tl.function(variable.assign, [tl.TensorSpec([None])])([1.0])
    assert variable.numpy().tolist() == [5, 6]


def test_an_open_shape_takes_other_sizes():
    variable = tl.Variable(lambda: [1], shape=[None])
    total = tl.function(lambda: tl.reduce_sum(variable))
    assert int(total()) == 1
    variable.assign([1, 2, 3])
    assert int(total()) == 6


def test_an_augmented_assignment_is_refused_rather_than_losing_the_variable():
    variable = tl.Variable(1.0)
    with pytest.raises(errors.InvalidArgumentError, match="assign_add"):
        variable += 1


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda variable: pickle.loads(pickle.dumps(variable))])
def test_a_copy_has_its_own_value(duplicate):
    variable = tl.Variable([1.0, 2.0], False, name="pair", shape=[None])
    other = duplicate(variable).assign_add([1, 1])
    assert (variable.numpy().tolist(), other.numpy().tolist()) == ([1, 2], [2, 3])
    assert (other.name, other.trainable, other.shape) == ("pair:0", False, (None,))


def test_scatters_change_only_their_rows():
    variable = tl.Variable([1.0, 2.0, 3.0, 4.0])
    variable.scatter_add(tl.IndexedSlices([1.0, 1.0], [0, 0])).scatter_sub(tl.IndexedSlices([1.0], [1]))
    assert variable.scatter_update(tl.IndexedSlices([9.0], [3])).numpy().tolist() == [3, 1, 3, 9]
    with pytest.raises(errors.InvalidArgumentError, match="IndexedSlices"):
        variable.scatter_add([1.0])
