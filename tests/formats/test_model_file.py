import io
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile

import numpy as np
import pytest
from google.protobuf import text_format

from tensorlet import proto
from tensorlet.core import errors, limits
from tensorlet.formats.checkpoint import read_checkpoint, write_checkpoint
from tensorlet.formats.model_file import open_model
from tests.support.stored import damaged

GRAPH = proto.GraphDef(node=[{"name": "x", "op": "NoOp"}], library={"function": [{"signature": {"name": "f"}}]})
META_GRAPH = proto.MetaGraphDef(meta_info_def={"tags": ["serve"]}, graph_def=GRAPH)
SAVED_MODEL = proto.SavedModel(saved_model_schema_version=1, meta_graphs=[META_GRAPH])
KINDS = {"graph_def": GRAPH, "meta_graph": META_GRAPH, "saved_model": SAVED_MODEL}
FORMS = {
    "binary": lambda message: message.SerializeToString(),
    "text": lambda message: text_format.MessageToString(message).encode(),
    "windows": lambda message: f"# é\n{text_format.MessageToString(message)}".replace("\n", "\r\n").encode("utf-8-sig"),
}


@pytest.fixture
def scratch(tmp_path_factory, monkeypatch):
    """Where archives are unpacked."""
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def export(folder, version=1):
    write_checkpoint(folder / "variables" / "variables", {"version": np.array(version)})
    (folder / "saved_model.pb").write_bytes(SAVED_MODEL.SerializeToString())
    return folder


def version_of(model):
    return read_checkpoint(model.checkpoint)["version"]


def tar_of(path, **member):
    with tarfile.open(path, "w:gz") as archive:
        info = tarfile.TarInfo()
        for field, value in member.items():
            setattr(info, field, value)
        archive.addfile(info, io.BytesIO(bytes(info.size)))
    return path


@pytest.mark.parametrize("name", ["saved_model.pb", "model.meta", "model.graphdef"])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", KINDS)
def test_the_content_decides_what_a_file_is(tmp_path, kind, form, name):
    (tmp_path / name).write_bytes(FORMS[form](KINDS[kind]))
    for path in (tmp_path / name, tmp_path):
        model = open_model(path)
        assert (model.kind, model.graph_def, model.checkpoint) == (kind, GRAPH, None)


@pytest.mark.parametrize(
    "path",
    ["", "10", "10/", "10/saved_model.pb", "10/variables", "10/variables/variables", "10/variables/variables.index"],
)
def test_every_way_to_name_a_saved_model_finds_the_newest(tmp_path, path):
    parent = tmp_path / "mes modèles [a]"
    export(parent / "9", 9)
    export(parent / "10", 10)
    (parent / "11").mkdir()
    assert version_of(open_model(f"{parent}/{path}")) == 10


@pytest.mark.parametrize(
    "path", ["", "ckpt-2", "ckpt-2.meta", "ckpt-2.index", "ckpt-2.data-00000-of-00001", "checkpoint"]
)
def test_a_training_checkpoint_leads_to_its_meta_graph(tmp_path, path):
    for step in (1, 2):
        write_checkpoint(tmp_path / f"ckpt-{step}", {"version": np.array(step)})
        (tmp_path / f"ckpt-{step}.meta").write_bytes(META_GRAPH.SerializeToString())
    (tmp_path / "graph.pbtxt").write_bytes(FORMS["text"](GRAPH))
    (tmp_path / "checkpoint").write_text('model_checkpoint_path: "ckpt-2"')
    assert version_of(open_model(tmp_path / path)) == 2
    assert version_of(open_model(tmp_path / path, checkpoint=tmp_path / "ckpt-1.index")) == 1


def test_paths_outlast_a_change_of_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(export(tmp_path))
    models = [open_model(path) for path in (".", "saved_model.pb")]
    monkeypatch.chdir(tmp_path.parent)
    assert [(model.folder, version_of(model)) for model in models] == [(str(tmp_path), 1)] * 2


def test_tags_choose_a_graph_and_a_wrong_choice_lists_them(tmp_path):
    tag_sets = [["serve"], ["serve", "gpu"], []]
    graphs = [proto.MetaGraphDef(meta_info_def={"tags": tags}, graph_def=GRAPH) for tags in tag_sets]
    (tmp_path / "saved_model.pb").write_bytes(proto.SavedModel(meta_graphs=graphs).SerializeToString())
    assert [open_model(tmp_path, tags).meta_graph for tags in ("serve", {"gpu", "serve"}, [])] == graphs
    for tags, error in [(None, errors.InvalidArgumentError), (["gpu"], errors.NotFoundError)]:
        with pytest.raises(error, match=r"\['serve'\], \['gpu', 'serve'\], \[\]"):
            open_model(tmp_path, tags)


def test_text_may_hold_unused_fields_and_packed_messages(tmp_path):
    (tmp_path / "m.meta").write_text("""
        graph_def { node { name: "x" op: "NoOp" } debug_info { files: ["}.py", '>'] } }
        collection_def { key: "assets" value { any_list {
          value { [type.googleapis.com/tensorflow.AssetFileDef] { filename: "words.txt" } }
          value { [type.googleapis.com/elsewhere.Unknown] { size: 1 } }
        } } }""")
    asset, unknown = open_model(tmp_path / "m.meta").meta_graph.collection_def["assets"].any_list.value
    assert (asset.type_url, unknown.type_url) == ("type.googleapis.com/tensorflow.AssetFileDef", "")
    assert proto.AssetFileDef.FromString(asset.value).filename == "words.txt"


@pytest.mark.parametrize(
    ("name", "content", "error", "advice"),
    [
        (
            "saved_model.pb",
            b"version https://git-lfs.github.com/spec/v1\n",
            errors.InvalidArgumentError,
            "git lfs pull",
        ),
        ("model", b"\x89HDF\r\n\x1a\n", errors.UnimplementedError, r"Keras model.*tl\.load"),
        ("model.pb", b"\x1c\0\0\0TFL3", errors.UnimplementedError, r"\.tflite"),
        ("model.onnx", b"\x08\x09", errors.UnimplementedError, "ONNX"),
        ("model.pb", b"", errors.DataLossError, "empty"),
        ("model.pbtxt", "node {}".encode("utf-16"), errors.InvalidArgumentError, "UTF-8"),
        ("model.pbtxt", b'node {\n name: "x" op: }', errors.InvalidArgumentError, "2:"),
        ("model.pbtxt", b"node {" + b"attr { value { func {" * 5000, errors.InvalidArgumentError, "text GraphDef"),
        ("weights.index", b"", errors.InvalidArgumentError, "no graph"),
    ],
    ids=range(9),
)
def test_a_file_that_is_not_a_model_is_named_for_what_it_is(tmp_path, name, content, error, advice):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(error, match=f"{name}.*{advice}"):
        open_model(tmp_path / name)


def test_a_keras_archive_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.keras", "w") as archive:
        for name in ("config.json", "model.weights.h5"):
            archive.writestr(name, "")
    with pytest.raises(errors.UnimplementedError, match=r"Keras model.*tl\.load"):
        open_model(tmp_path / "model.keras")


def test_a_wrong_or_unclear_path_says_what_is_there(tmp_path):
    for name in "ab":
        export(tmp_path / name)
    with pytest.raises(errors.InvalidArgumentError, match="'a', 'b'"):
        open_model(tmp_path)
    with pytest.raises(errors.NotFoundError, match="does not exist"):
        open_model(tmp_path / "c")
    (tmp_path / "a" / "variables" / "variables.index").unlink()
    with pytest.raises(errors.NotFoundError, match=r"variables\.index"):
        open_model(tmp_path / "a")
    (tmp_path / "b" / "saved_model.pb").unlink()
    with pytest.raises(errors.NotFoundError, match=r"no saved_model\.pb.*'variables'"):
        open_model(tmp_path / "b")


@pytest.mark.parametrize("form", ["binary", "text"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_file_is_named(tmp_path, kind, form):
    messages = []
    for data in damaged(FORMS[form](KINDS[kind]), 150):
        (tmp_path / "model.pb").write_bytes(data)
        try:
            open_model(tmp_path / "model.pb")
        except (errors.DataLossError, errors.InvalidArgumentError) as error:
            messages.append(error.message)
    assert len(messages) > 50
    assert all("model.pb" in message for message in messages)


@pytest.mark.parametrize("inside", ["", "model", "models/classifier/3"])
@pytest.mark.parametrize("packing", ["zip", "gztar", "tar", "xztar"])
def test_only_the_assets_of_an_archive_are_unpacked_and_go_with_the_model(tmp_path, scratch, packing, inside):
    (export(tmp_path / "root" / inside) / "assets/deep").mkdir(parents=True)
    (tmp_path / "root" / inside / "assets/deep/words").write_text("own")
    (tmp_path / "root" / "__MACOSX").mkdir()
    model = open_model(shutil.make_archive(tmp_path / "model", packing, tmp_path / "root"))
    assert version_of(model) == 1
    assert [str(path) for path in scratch.rglob("*") if path.is_file()] == [f"{model.assets_folder}/deep/words"]
    del model
    assert not os.listdir(scratch)


@pytest.mark.parametrize("packing", ["zip", "gztar"])
def test_large_members_are_streamed_in_any_order(tmp_path, monkeypatch, packing):
    monkeypatch.setattr("tensorlet.formats.archive._MAX_KEPT_BYTES", 0)
    values = dict(zip("abc", np.random.default_rng(0).random((3, 20_000)), strict=True))
    write_checkpoint(export(tmp_path / "root") / "variables/variables", values)
    model = open_model(shutil.make_archive(tmp_path / "model", packing, tmp_path / "root"))
    checkpoint = read_checkpoint(model.checkpoint)
    np.testing.assert_equal({name: checkpoint[name] for name in "cab"}, values)


def test_a_member_that_is_a_file_and_a_folder_is_damage(tmp_path):
    for names in ("a", "a/b"), ("a/b", "a"):
        with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
            for name in names:
                archive.writestr(name, "")
        with pytest.raises(errors.DataLossError, match="both a file and a folder"):
            open_model(tmp_path / "model.zip")


def test_a_link_inside_an_archive_is_followed(tmp_path):
    root = export(tmp_path / "root")
    (root / "saved_model.pb").rename(root / "blob")
    (root / "saved_model.pb").symlink_to("blob")
    assert open_model(shutil.make_archive(tmp_path / "model", "gztar", root)).graph_def == GRAPH


@pytest.mark.parametrize("name", ["../../escaped", "a/../../../escaped", "..\\..\\escaped", "{scratch}/escaped"])
def test_members_and_links_that_climb_out_are_refused(tmp_path, scratch, name):
    name = name.format(scratch=scratch)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(name, "")
    tar_of(tmp_path / "b.tgz", name=name)
    tar_of(tmp_path / "c.tgz", name="link", type=tarfile.SYMTYPE, linkname=name)
    tar_of(tmp_path / "d.tgz", name="link", type=tarfile.LNKTYPE, linkname=name)
    for path in tmp_path.iterdir():
        with pytest.raises(errors.PermissionDeniedError, match="leads out"):
            open_model(path)
    assert not os.listdir(scratch)


@pytest.mark.parametrize("limit", [limits.ARCHIVE_BYTES, limits.ARCHIVE_MEMBERS])
@pytest.mark.parametrize("packing", ["zip", "gztar"])
def test_an_archive_over_a_limit_is_refused(tmp_path, monkeypatch, packing, limit):
    monkeypatch.setattr(limit, "value", 2)
    monkeypatch.setenv(limit.variable, "2")
    with pytest.raises(errors.ResourceExhaustedError, match=limit.variable):
        open_model(shutil.make_archive(tmp_path / "model", packing, export(tmp_path / "root")))


@pytest.mark.parametrize("packing", ["zip", "gztar"])
def test_a_damaged_archive_is_named_and_leaves_nothing_behind(tmp_path, scratch, packing):
    path = tmp_path / "damaged"
    with open(shutil.make_archive(tmp_path / "model", packing, export(tmp_path / "root")), "rb") as file:
        original = file.read()
    messages = []
    for data in damaged(original, 150):
        path.write_bytes(data)
        try:
            assert open_model(path).graph_def == GRAPH
        except errors.OpError as error:
            messages.append(error.message)
    assert len(messages) > 50
    assert all(str(path) in message for message in messages)
    assert not os.listdir(scratch)


def test_a_forked_child_leaves_an_unpacked_archive_to_its_parent(tmp_path):
    script = """if True:
        import os, sys
        from tensorlet.formats.model_file import open_model
        model = open_model(sys.argv[1])
        if not os.fork():
            sys.exit()
        os.wait()
        print(os.path.exists(model.assets_folder))
    """
    (export(tmp_path / "root") / "assets").mkdir()
    (tmp_path / "root/assets/words").write_text("own")
    path = shutil.make_archive(tmp_path / "model", "zip", tmp_path / "root")
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "True\n"


@pytest.mark.parametrize("kind", KINDS)
def test_each_misspelt_field_is_refused_with_its_name_and_line(tmp_path, kind):
    lines = ["# debug_info {", *FORMS["text"](KINDS[kind]).decode().splitlines()]
    lines.insert(-1 if kind == "meta_graph" else -2 if kind == "saved_model" else len(lines), "debug_info {\n}")
    lines = "\n".join(lines).splitlines()
    fields = {number: match[1] for number, line in enumerate(lines) if (match := re.match(r" *(\w+)", line))}
    (tmp_path / "m.pbtxt").write_text("\n".join(lines))
    assert open_model(tmp_path / "m.pbtxt").kind == kind
    for number, field in fields.items():
        edited = [*lines[:number], lines[number].replace(field, f"{field}x", 1), *lines[number + 1 :]]
        (tmp_path / "m.pbtxt").write_text("\n".join(edited))
        with pytest.raises(errors.InvalidArgumentError, match=f"line {number + 1}:.*{field}x"):
            open_model(tmp_path / "m.pbtxt")


def test_a_chunked_saved_model_is_refused_by_name(tmp_path):
    export(tmp_path / "1")
    (export(tmp_path / "2") / "saved_model.pb").rename(tmp_path / "2" / "saved_model.cpb")
    for path in tmp_path, tmp_path / "2", tmp_path / "2" / "saved_model.cpb":
        with pytest.raises(errors.UnimplementedError, match=r"saved_model\.cpb.*chunked"):
            open_model(path)


@pytest.mark.parametrize("state", [None, ".", "/elsewhere/run/", "./"])
@pytest.mark.parametrize("path", ["run", "run/", "run/.meta", "run/.index", ".", ".meta", ".index"])
def test_a_checkpoint_may_have_an_empty_prefix(tmp_path, monkeypatch, path, state):
    write_checkpoint(f"{tmp_path}/run/", {"version": np.array(5)})
    (tmp_path / "run/.meta").write_bytes(META_GRAPH.SerializeToString())
    if state is not None:
        write_checkpoint(tmp_path / "run/older", {"version": np.array(4)})
        (tmp_path / "run/checkpoint").write_text(f'model_checkpoint_path: "{state}"')
    monkeypatch.chdir(tmp_path / ("run" if path.startswith(".") else ""))
    assert version_of(open_model(path)) == read_checkpoint(path)["version"] == 5
