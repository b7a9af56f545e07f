import os
import zipfile

import numpy as np
import pytest

from tensorlet import errors, gfile


def read_in_steps(module):
    with module.GFile("text") as file:
        steps = [file.read(2), file.tell(), file.readline(), file.size(), file.readlines(), file.read()]
        file.seek(-3, 2)
        return [*steps, file.read(99)]


def write_then_append(module):
    for mode in ("w", "ab"):
        with module.GFile("new", mode) as file:
            file.write("é")
            file.write(b"x")
            file.flush()
    return module.GFile("new", "rb").read()


CALLS = [
    read_in_steps,
    write_then_append,
    lambda m: m.GFile("missing").read(),
    lambda m: m.GFile("text", "x"),
    lambda m: m.GFile("text").write("x"),
    lambda m: m.GFile("text", "a").read(),
    lambda m: m.GFile("unwritten", "w").close(),
    lambda m: [(m.exists(path), m.isdir(path)) for path in ("text", "d", "missing", "text/x", b"d", "")],
    lambda m: m.listdir("text"),
    lambda m: m.listdir("missing"),
    lambda m: m.mkdir("d"),
    lambda m: m.mkdir("missing/x"),
    lambda m: m.makedirs("d/e/f"),
    lambda m: m.copy("text", "new"),
    lambda m: m.copy("text", "new", overwrite=True),
    lambda m: m.rename("new", "text"),
    lambda m: m.rename("new", "d/e/moved"),
    lambda m: m.rename("d", "tree"),
    lambda m: list(m.walk("tree", topdown=False)),
    lambda m: list(m.walk("missing")),
    lambda m: m.glob(["tree/*/m*", "tree/e/[e-g]", "missing/*"]),
    lambda m: (m.stat("text").length, m.stat("tree").is_directory, m.join("a", "b", "c")),
    lambda m: m.remove("missing"),
    lambda m: m.rmtree("tree"),
    lambda m: m.rmtree("tree"),
    lambda m: sorted(m.listdir(".")),
]


def test_a_run_of_calls_goes_as_in_tensorflow(tmp_path, monkeypatch):
    import tensorflow as tf

    def outcomes(module, directory):
        os.makedirs(directory / "d")
        monkeypatch.chdir(directory)
        (directory / "text").write_bytes(b"one\r\n\ntw\xc3\xa9\nlast")
        for call in CALLS:
            try:
                yield call(module)
            except (errors.OpError, tf.errors.OpError) as error:
                yield type(error).__name__

    assert list(outcomes(gfile, tmp_path / "ours")) == list(outcomes(tf.io.gfile, tmp_path / "theirs"))
    assert set(gfile.__all__) == {name for name in dir(tf.io.gfile) if not name.startswith("_")}


def test_text_is_never_cut_inside_a_character(tmp_path):
    (tmp_path / "f").write_text("é€x", encoding="utf-8")
    file = gfile.GFile(tmp_path / "f")
    assert [file.read(1) for _ in range(4)] == ["é", "€", "x", ""]


def test_a_file_that_is_dropped_unclosed_keeps_its_data(fake_gcs):
    gfile.GFile("gs://bucket/f", "w").write("data")
    assert fake_gcs.contents() == {"f": b"data"}


def test_fil_20_writing_after_close_does_not_empty_the_file(tmp_path):
    with gfile.GFile(tmp_path / "f", "w") as file:
        file.write("data")
    with pytest.raises(errors.FailedPreconditionError):
        file.write("more")
    assert gfile.GFile(tmp_path / "f").read(1 << 60) == "data"


def test_other_libraries_can_use_the_file(tmp_path):
    with gfile.GFile(tmp_path / "f.npy", "wb") as file:
        np.save(file, np.arange(3))
    assert np.load(gfile.GFile(tmp_path / "f.npy", "rb")).tolist() == [0, 1, 2]
    np.savez(tmp_path / "f.npz", x=np.arange(3))
    assert zipfile.ZipFile(gfile.GFile(tmp_path / "f.npz", "rb")).namelist() == ["x.npy"]
