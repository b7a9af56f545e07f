import sys

import pytest

from tensorlet.compiler import cache_folder


def test_the_variable_names_the_folder_or_turns_caching_off(monkeypatch, tmp_path):
    monkeypatch.setenv("TENSORLET_CACHE_DIR", str(tmp_path))
    assert cache_folder.folder("plans") == tmp_path / "plans"
    monkeypatch.setenv("TENSORLET_CACHE_DIR", "")
    assert cache_folder.folder("plans") is None


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has its own convention")
def test_the_default_lies_in_the_users_cache(monkeypatch, tmp_path):
    monkeypatch.delenv("TENSORLET_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache_folder.folder("plans") == tmp_path / "tensorlet" / "plans"


def test_a_write_replaces_the_file_whole_or_not_at_all(tmp_path):
    def failing():
        yield b"half"
        raise OSError("the disk is full")

    path = tmp_path / "new" / "entry"
    assert cache_folder.write(path, [b"one ", b"two"])
    assert not cache_folder.write(path, failing())
    assert not cache_folder.write(path / "below a file", [b""])
    assert [entry.read_bytes() for entry in path.parent.iterdir()] == [b"one two"]
