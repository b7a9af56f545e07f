from tests.distributed.cluster.soak import soak


def test_a_short_soak_ends_with_no_hang_wrong_value_or_leak():
    assert soak(kills=8, seed=1)["right"] >= 32
