import pytest

from tensorlet.fs.environment import Thread
from tensorlet.fs.expiring_cache import ExpiringCache


def test_fil_48_only_inserting_renews_the_age():
    now = 0
    cache = ExpiringCache(2, 0, lambda: now)
    cache.insert("a", 1)
    cache.insert("b", 2)
    now = 2
    assert cache.look_up("a") == 1
    cache.insert("b", 3)
    now = 3
    assert (cache.look_up("a"), cache.look_up("b"), cache.delete("b"), cache.delete("b")) == (None, 3, True, False)
    off = ExpiringCache(0, 0, lambda: now)
    off.insert("a", 1)
    assert off.look_up("a") is None


def test_fil_48_the_least_recently_used_entry_goes():
    cache = ExpiringCache(999, 2)
    cache.insert("a", 1)
    cache.insert("b", 2)
    cache.look_up("a")
    cache.insert("c", 3)
    assert [cache.look_up(key) for key in "abc"] == [1, None, 3]


def test_fil_49_only_misses_are_computed_and_they_do_not_hold_up_other_keys():
    cache = ExpiringCache(999, 0)
    with pytest.raises(ZeroDivisionError):
        cache.look_up_or_compute("a", lambda: 1 // 0)
    assert cache.look_up_or_compute("a", lambda: 1) == cache.look_up_or_compute("a", lambda: 2) == 1
    assert cache.look_up_or_compute("b", lambda: Thread("other", cache.look_up, "a").join(60)) == 1


def test_a_value_computed_across_a_deletion_is_not_kept():
    cache = ExpiringCache(999, 0)
    assert cache.look_up_or_compute("a", lambda: cache.delete("a") or "old") == "old"
    assert cache.look_up("a") is None
