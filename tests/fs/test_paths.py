import fnmatch

from hypothesis import given, settings
from hypothesis import strategies as st

from tensorlet import fs
from tensorlet.fs import patterns


def test_fil_2_paths_lose_their_scheme_and_are_tidied():
    expected = {"a/b/../c/.//d": "a/c/d", "a/..": ".", "//": "/", "x://": "/", "": "", "file:///a/../b/": "/b"}
    assert {path: fs.FileSystem().translate(path) for path in expected} == expected


def test_a_bucket_is_a_root():
    assert fs.join("gs://b", "d", "/x") == "gs://b/d/x"
    assert [fs.dirname(path) for path in ("gs://b/d/x", "gs://b/x", "gs://b")] == ["gs://b/d", "gs://b", "gs://b"]
    assert [fs.basename(path) for path in ("gs://b/x", "gs://b")] == ["x", ""]
    assert [fs.local_path(path) for path in ("gs://b/x", "file:///x", b"x")] == [None, "/x", "x"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(["a", "b", ".", "*", "?", "[ab]", "[!a]", "[a-c]"])).map("".join), st.text("ab."))
def test_fil_26_patterns_agree_with_fnmatch(pattern, name):
    assert bool(patterns.matcher(pattern)(name)) == fnmatch.fnmatchcase(name, pattern)


def test_many_stars_do_not_backtrack():
    assert not patterns.matcher("*a" * 50 + "b")("a" * 200)
