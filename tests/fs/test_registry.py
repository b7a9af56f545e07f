import sys

import pytest

from tensorlet import errors, fs, gfile
from tensorlet.fs import registry


@pytest.fixture(autouse=True)
def fresh_registry(monkeypatch):
    monkeypatch.setattr(registry, "_systems", {scheme: registry._systems[scheme] for scheme in ("", "file")})


def test_fil_1_the_scheme_picks_the_file_system(tmp_path):
    fs.write_bytes(f"file://{tmp_path}/f", b"x")
    assert fs.read_bytes(tmp_path / "f") == b"x"
    with pytest.raises(errors.UnimplementedError, match="nonesuch"):
        fs.exists("nonesuch://x")
    with pytest.raises(errors.AlreadyExistsError):
        fs.register("file", fs.FileSystem())


def test_fil_3_an_entry_point_adds_a_scheme_whose_missing_operations_are_unimplemented(tmp_path, monkeypatch):
    (tmp_path / "plug-1.dist-info").mkdir()
    (tmp_path / "plug-1.dist-info/METADATA").write_text("Name: plug\nVersion: 1\n")
    points = "[tensorlet.file_systems]\nbare = tensorlet.fs:FileSystem\nbroken = tensorlet.fs:Nothing\n"
    (tmp_path / "plug-1.dist-info/entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(tmp_path)
    assert "bare" in gfile.get_registered_schemes()
    registry.file_system("bare://x").flush_caches()
    for operation in (fs.read_bytes, fs.open_writer, fs.exists, fs.list_dir, fs.remove):
        with pytest.raises(errors.UnimplementedError, match="FileSystem cannot"):
            operation("bare:///x")
    with pytest.raises(errors.FailedPreconditionError, match="Nothing"):
        fs.exists("broken:///x")


@pytest.mark.parametrize(
    ("module", "path", "advice"),
    [("tensorlet.fs.gcs.system", "gs://bucket/x", r"tensorlet\[gcs\]"), ("fsspec", "memory://x", "install fsspec")],
)
def test_a_missing_package_is_named(monkeypatch, module, path, advice):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(errors.UnimplementedError, match=advice):
        registry.file_system(path)
