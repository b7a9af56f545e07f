import collections
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tensorlet import errors
from tensorlet.fs.block_cache import BlockCache

DATA = random.Random(0).randbytes(1000)


class Source:
    def __init__(self, data=DATA):
        self.data, self.fetches, self.before = data, [], lambda: None

    def __call__(self, file, offset, count):
        self.fetches.append((file, offset, count))
        self.before()
        return self.data[offset : offset + count]


@pytest.mark.parametrize(("block_size", "capacity"), [(0, 64), (16, 0), (16, 32)])
def test_fil_42_some_reads_go_to_the_fetcher_unchanged(block_size, capacity):
    cache = BlockCache(block_size, capacity, 0, source := Source())
    assert (cache.read("f", 3, 33), cache.read("f", 3, 0)) == (DATA[3:36], b"")
    assert source.fetches == [("f", 3, 33)]


def test_fil_43_whole_blocks_are_fetched_and_the_least_recently_used_goes():
    cache = BlockCache(16, 32, 0, source := Source())
    for offset in (1, 17, 2, 33, 3, 18):
        assert cache.read("f", offset, 4) == DATA[offset : offset + 4]
    assert source.fetches == [("f", offset, 16) for offset in (0, 16, 32, 16)]
    cache.read("f", 995, 4)
    assert cache.size == 16 + 8


def test_fil_44_a_short_block_marks_the_end():
    cache = BlockCache(16, 64, 0, source := Source(DATA[:24]))
    for offset in (32, 24, 30):
        with pytest.raises(errors.OutOfRangeError):
            cache.read("f", offset, 4)
    assert cache.read("f", 16, 16) == DATA[16:24]
    source.data = DATA
    cache.read("f", 32, 4)
    with pytest.raises(errors.InternalError):
        cache.read("f", 16, 16)


def test_fil_45_a_stale_block_takes_its_file_with_it_and_hits_do_not_renew_it():
    now = 0
    cache = BlockCache(16, 64, 2, source := Source(), lambda: now)
    cache.read("f", 0, 1)
    now = 2
    cache.read("f", 0, 32)
    assert len(source.fetches) == 2
    now = 3
    cache.read("f", 0, 1)
    assert (len(source.fetches), cache.size) == (3, 16)
    cache.flush()


def test_fil_45_stale_files_go_without_being_read(monkeypatch):
    monkeypatch.setattr("tensorlet.fs.block_cache._PRUNE_SECONDS", 0.001)
    now, looked = 0, threading.Event()

    def clock():
        if moment := now:
            looked.set()
        return moment

    cache = BlockCache(16, 64, 2, Source(), clock)
    cache.read("f", 0, 1)
    now = 3
    looked.wait()
    assert cache.size == 0


def test_fil_46_a_new_signature_or_a_removal_drops_one_file():
    cache = BlockCache(16, 64, 0, Source())
    for file in "abc":
        cache.read(file, 0, 1)
    assert (cache.check_signature("a", 1), cache.check_signature("a", 1), cache.size) == (True, True, 48)
    assert (cache.check_signature("a", 2), cache.size) == (False, 32)
    cache.remove_file("b")
    assert cache.size == 16
    cache.flush()
    assert cache.size == 0


def test_a_block_dropped_during_its_fetch_is_not_kept():
    cache = BlockCache(16, 64, 0, source := Source())
    source.before = lambda: cache.remove_file("f")
    assert (cache.read("f", 0, 4), cache.size) == (DATA[:4], 0)


def test_fil_47_different_blocks_are_fetched_in_parallel():
    cache = BlockCache(16, 64, 0, source := Source())
    source.before = threading.Barrier(4, timeout=60).wait
    with ThreadPoolExecutor(4) as pool:
        assert b"".join(pool.map(lambda offset: cache.read("f", offset, 16), range(0, 64, 16))) == DATA[:64]


def test_fil_43_fil_47_a_reader_that_waited_for_a_failed_fetch_tries_for_itself():
    looked, waiter = threading.Event(), []

    def note_the_second_reader(block):
        looked.set()
        return False

    def fail_once_someone_waits():
        source.before = lambda: None
        waiter.append(pool.submit(cache.read, "f", 0, 4))
        looked.wait()
        raise errors.UnavailableError("down")

    cache = BlockCache(16, 64, 0, source := Source())
    cache._is_stale, source.before = note_the_second_reader, fail_once_someone_waits
    with ThreadPoolExecutor(1) as pool, pytest.raises(errors.UnavailableError):
        cache.read("f", 0, 4)
    assert (waiter[0].result(), len(source.fetches)) == (DATA[:4], 2)


@pytest.mark.parametrize("capacity", [2000, 100])
def test_fil_47_many_threads_get_the_right_bytes_within_the_capacity(capacity):
    cache = BlockCache(16, capacity, 0, source := Source())
    source.before = lambda: threading.Event().wait(0.0001)  # Lets other threads in during a fetch.

    def read_at_random(seed):
        generator = random.Random(seed)
        for _ in range(100):
            file, offset, count = generator.choice("ab"), generator.randrange(1000), generator.randint(1, 50)
            assert cache.read(file, offset, count) == DATA[offset : offset + count]
            assert cache.size <= capacity

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(read_at_random, range(16)))
    most_fetches = max(collections.Counter(source.fetches).values())
    assert (most_fetches == 1) == (capacity >= 2 * len(DATA))
