import sys

import pytest

from tests.serving.soak import MAX_GROWTH, soak


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_srv_35_versions_change_under_load_with_no_failed_request_and_no_growth(tmp_path):
    """Ten versions that stayed in memory would double it."""
    _, before, after = soak(tmp_path, clients=32, changes=15, flags=["--enable_batching"])
    assert after / before - 1 <= MAX_GROWTH
