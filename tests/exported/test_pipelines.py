"""Functions from TensorFlow's libraries, and the graphs that trip other converters."""

import pytest

from tests.exported import harness, pipelines


@pytest.mark.parametrize("group", pipelines.GROUPS, ids=lambda group: group.__name__)
def test_pipelines_give_tensorflows_results(group, tmp_path):
    harness.assert_matches_tensorflow(group, tmp_path)
