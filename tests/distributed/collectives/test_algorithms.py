"""The algorithms, on threads."""

from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorlet as tl
from tensorlet import errors
from tensorlet.distributed.collectives import algorithms
from tensorlet.distributed.collectives.mailboxes import LocalTransport, Mailboxes
from tensorlet.distributed.collectives.transport import neighbours
from tensorlet.ops.collectives import Group

MERGES = {"Add": np.sum, "Mul": np.prod, "Min": np.min, "Max": np.max}


class Counting(LocalTransport):
    sent = rounds = 0
    fails_in_round = None

    def exchange(self, target, messages, source, receivers):
        assert {target, source} <= neighbours(self.rank, self.size)
        if self.rounds == self.fails_in_round:
            raise errors.ResourceExhaustedError("no memory")
        self.sent += sum(message.nbytes for message in messages)
        self.rounds += 1
        super().exchange(target, messages, source, receivers)


def members(size):
    mailboxes = Mailboxes()
    return [Counting(mailboxes, Group(size, 1, 1), 0, rank) for rank in range(size)]


def perform(transports, actions, parts):
    parts.flags.writeable = False
    with ThreadPoolExecutor(len(parts)) as pool:
        calls = zip(transports, actions, map(np.asarray, parts), strict=True)
        return [pool.submit(algorithms.perform, transport, transport._group, *call) for transport, *call in calls]


@settings(max_examples=150)
@given(
    size=st.integers(2, 11),
    shape=st.lists(st.integers(0, 9), min_size=1, max_size=2),
    dtype=st.sampled_from(["float32", "float64", "float16", "bfloat16", "int32", "int64"]),
    action=st.sampled_from([*MERGES, "gather", "send"]),
    small_bytes=st.sampled_from([0, 1 << 16]),
    seed=st.integers(0, 1000),
)
def test_any_group_gets_numpys_result(size, shape, dtype, action, small_bytes, seed):
    parts = np.random.default_rng(seed).integers(-2, 3, (size, *shape)).astype(tl.as_dtype(dtype).numpy)
    actions, root = [action] * size, seed % size
    if action == "send":
        actions = ["send" if rank == root else "receive" for rank in range(size)]
        parts[np.arange(size) != root] = 0
    transports = members(size)
    with mock.patch.multiple(algorithms, SMALL_BYTES=small_bytes, PIECE_BYTES=24):
        results = [future.result() for future in perform(transports, actions, parts)]
    others = {"gather": lambda parts, _: np.concatenate(parts), "send": lambda parts, _: parts[root]}
    expected = (MERGES | others)[action](parts, 0).astype(parts.dtype)
    np.testing.assert_array_equal(results[0], expected, strict=True)
    assert len({result.tobytes() for result in results}) == 1
    assert not transports[0]._mailboxes._queues


@pytest.mark.parametrize("count", [1, 100, 50_000])
@pytest.mark.parametrize("action", list(MERGES))
def test_rounding_zeros_and_nans_give_the_same_bits_everywhere(action, count):
    pool = np.array([0.0, -0.0, np.nan, -np.nan, 1e8, -1e8, *np.random.default_rng(0).normal(size=30)], np.float32)
    parts = np.random.default_rng(1).choice(pool, (7, count))
    with np.errstate(all="ignore"), mock.patch("warnings.warn"):
        assert len({future.result().tobytes() for future in perform(members(7), [action] * 7, parts)}) == 1


@pytest.mark.parametrize("size", [2, 3, 8, 21, 64])
def test_traffic_stays_under_twice_the_value_in_logarithmic_rounds(size):
    transports, parts = members(size), np.ones((size, 100_000), np.float32)
    assert all((future.result() == size).all() for future in perform(transports, ["Add"] * size, parts))
    assert max(transport.sent for transport in transports) < 2 * parts[0].nbytes
    assert {transport.rounds for transport in transports} == {3 * (size - 1).bit_length()}


@pytest.mark.parametrize("fails_in_round", range(6))
def test_a_member_that_fails_at_any_point_releases_the_others(fails_in_round):
    transports = members(5)
    transports[3].fails_in_round = fails_in_round
    futures = perform(transports, ["Add"] * 5, np.ones((5, 50_000)))
    assert all(isinstance(future.exception(), errors.ResourceExhaustedError) for future in futures)
    assert not transports[0]._mailboxes._queues
