"""No rewrite takes a graph that only resembles its pattern, and no engine's own habits show through."""

import pytest

from tests.exported import harness, near_misses


@pytest.mark.parametrize("group", near_misses.GROUPS, ids=lambda group: group.__name__)
def test_near_misses_give_tensorflows_results(group, tmp_path):
    harness.assert_matches_tensorflow(group, tmp_path, thorough=True)
