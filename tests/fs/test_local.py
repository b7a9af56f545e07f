import errno
import os

import pytest

from tensorlet import errors, fs
from tensorlet.fs.local import LocalFileSystem
from tensorlet.fs.status import from_os_error


def test_fil_6_an_empty_file_cannot_be_mapped(tmp_path):
    (tmp_path / "f").touch()
    with pytest.raises(errors.InvalidArgumentError):
        LocalFileSystem().map_file(f"{tmp_path}/f")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_fil_19_a_full_disk_is_resource_exhausted():
    with pytest.raises(errors.ResourceExhaustedError), fs.open_writer("/dev/full") as writer:
        writer.write(b"x")


def test_fil_20_sync_reaches_the_disk(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_size))
    with fs.open_writer(tmp_path / "f") as writer:
        writer.write(b"abc")
        writer.sync()
    assert synced == [3]


def test_fil_23_links_are_removed_and_not_followed(tmp_path):
    for name in ("kept", "tree"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "f").touch()
    for link, target in [("tree/link", "kept"), ("tree/dangling", "nothing"), ("link", "kept")]:
        (tmp_path / link).symlink_to(tmp_path / target)
    fs.remove_tree(tmp_path / "tree")
    fs.remove_tree(tmp_path / "link")
    assert (os.listdir(tmp_path), os.listdir(tmp_path / "kept")) == (["kept"], ["f"])


def test_fil_24_the_time_keeps_its_fraction(tmp_path):
    os.utime(tmp_path, ns=(0, 1_700_000_000_250_000_000))
    assert fs.stat(tmp_path).mtime_nsec == 1_700_000_000_250_000_000


def test_replacing_a_file_keeps_its_mode_its_links_and_its_old_map(tmp_path):
    (tmp_path / "f").write_bytes(b"old")
    (tmp_path / "f").chmod(0o600)
    (tmp_path / "link").symlink_to("f")
    mapped = fs.map_file(tmp_path / "f")
    fs.write_bytes(tmp_path / "link", b"n")
    assert (mapped, (tmp_path / "f").read_bytes(), (tmp_path / "f").stat().st_mode & 0o777) == (b"old", b"n", 0o600)
    assert fs.list_dir(tmp_path) == ["f", "link"]


def test_fil_27_os_errors_have_codes():
    for code, names in {
        "NOT_FOUND": "ENOENT",
        "ALREADY_EXISTS": "EEXIST",
        "PERMISSION_DENIED": "EACCES EPERM EROFS",
        "FAILED_PRECONDITION": "ENOTDIR EISDIR ENOTEMPTY EBADF",
        "RESOURCE_EXHAUSTED": "ENOSPC EDQUOT EMFILE ENOMEM",
        "INVALID_ARGUMENT": "EINVAL ENAMETOOLONG",
        "OUT_OF_RANGE": "EFBIG",
        "UNIMPLEMENTED": "EXDEV ENOSYS",
        "DEADLINE_EXCEEDED": "ETIMEDOUT",
        "UNAVAILABLE": "EAGAIN ECONNREFUSED",
        "UNKNOWN": "EIO ELOOP",
    }.items():
        for name in names.split():
            assert from_os_error(OSError(getattr(errno, name), name), "act").error_code.name == code
