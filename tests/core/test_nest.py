import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensorlet import errors
from tensorlet.core import nest

structures = st.recursive(
    st.integers() | st.none() | st.text(max_size=2),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=10,
)


@given(structures)
def test_packing_undoes_flattening(structure):
    assert repr(nest.pack_sequence_as(structure, nest.flatten(structure))) == repr(structure)


def test_mappings_go_in_sorted_key_order():
    assert nest.flatten({"b": [1, 2], "a": 3}) == [3, 1, 2]
    assert nest.map_structure(max, {"b": 1, "a": 4}, {"a": 2, "b": 3}) == {"a": 4, "b": 3}


def test_structures_that_differ_are_refused():
    with pytest.raises(errors.InvalidArgumentError):
        nest.map_structure(max, [1, [2]], [[1], 2])
    with pytest.raises(errors.InvalidArgumentError):
        nest.pack_sequence_as([1, 2], [1])
