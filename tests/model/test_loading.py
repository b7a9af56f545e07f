"""`tl.load`: what it may be pointed at, what it runs first, and what it refuses."""

import codecs
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
import tensorflow.compat.v1 as v1

import tensorlet as tl
from tensorlet import errors, proto
from tests.support.cases import ModelCase
from tests.support.shared import shared
from tests.support.stored import damaged
from tests.support.workers import Workers, cpu

WITH_ASSETS = "tfx_taxi_estimator"


def edit(path, change):
    file = path / "saved_model.pb"
    saved = proto.SavedModel.FromString(file.read_bytes())
    change(saved.meta_graphs[0])
    file.write_bytes(saved.SerializeToString())


@pytest.fixture
def scaler(export):
    """A SavedModel whose signature multiplies by the variable w, which is 3."""
    with export() as signature:
        x = v1.placeholder(tf.float32, name="x")
        signature.inputs, signature.outputs = {"x": x}, {"y": tf.multiply(x, v1.Variable(3.0, name="w"), "y")}
    return signature.path


def factor(model):
    return model.prune("x:0", "y:0")(1)["y:0"].numpy()


@pytest.mark.parametrize(
    "named",
    ["10", "10/", "10/saved_model.pb", "10/variables/variables.index", "", "..", "zip", "gztar", "uri", "bytes"],
)
def test_a_saved_model_with_assets_runs_however_it_is_named(tmp_path, monkeypatch, named):
    case, parent = ModelCase(shared("models", WITH_ASSETS)), tmp_path / "mes modèles" / "taxi [v2]"
    shutil.copytree(case.path, parent / "10")
    shutil.copytree(ModelCase(shared("models", "serving_half_plus_two")).path, parent / "9")
    monkeypatch.chdir(parent.parent)
    if named in ("zip", "gztar"):
        path = shutil.make_archive(tmp_path / "télé chargé", named, parent.parent)
    else:
        path = {"uri": f"file://{parent}", "bytes": os.fsencode(parent)}.get(named, f"{parent.name}/{named}")
    model = tl.load(path)
    monkeypatch.chdir(tmp_path)
    case.check(case.function(model)(case.inputs))


@pytest.mark.parametrize("named", ["", "checkpoint", "run-2", "run-2.index", "run-2.meta", "run-2.data-00000-of-00001"])
def test_a_training_checkpoint_runs_however_it_is_named_after_it_moved(tmp_path, named):
    with v1.Graph().as_default(), v1.Session() as session:
        w = v1.Variable(0.0, name="w")
        tf.multiply(v1.placeholder(tf.float32, name="x"), w, "y")
        saver = v1.train.Saver()
        for step in (1, 2):
            session.run(w.assign(step))
            saver.save(session, str(tmp_path / "trained" / "run"), step)
    folder = (tmp_path / "trained").rename(tmp_path / "déjà vu")
    assert factor(tl.load(folder / named)) == 2
    assert factor(tl.load(folder / "run-1.meta", checkpoint=folder / named)) == 2
    assert factor(tl.load(folder / "run-1.meta")) == 1


def test_a_graph_without_its_weights_says_so_and_takes_them_from_a_checkpoint(scaler, tmp_path):
    weights = (scaler / "variables").rename(tmp_path / "weights")
    saved = proto.SavedModel.FromString((scaler / "saved_model.pb").read_bytes())
    (tmp_path / "graph.pb").write_bytes(saved.meta_graphs[0].graph_def.SerializeToString())
    for path in (scaler, tmp_path / "graph.pb"):
        with pytest.raises(errors.FailedPreconditionError, match=r"'w'.*checkpoint="):
            factor(tl.load(path))
        assert factor(tl.load(path, checkpoint=weights)) == 3


@pytest.mark.parametrize(
    ("weights", "error", "expected"),
    [
        ({"other": np.float32(1)}, errors.NotFoundError, "no tensor 'w'; it has 'other'"),
        ({"w": np.int32(1)}, errors.InvalidArgumentError, "'w' is int32"),
    ],
)
def test_a_checkpoint_of_another_model_is_refused(scaler, tmp_path, weights, error, expected):
    tl.write_checkpoint(tmp_path / "other", weights)
    with pytest.raises(error, match=expected):
        tl.load(scaler, checkpoint=tmp_path / "other")


@pytest.mark.parametrize("start", [b"", codecs.BOM_UTF8])
def test_a_text_model_saved_on_windows_runs(scaler, start):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    text = str(SavedModel.FromString((scaler / "saved_model.pb").read_bytes()))
    (scaler / "saved_model.pb").unlink()
    (scaler / "saved_model.pbtxt").write_bytes(start + text.replace("\n", "\r\n").encode())
    assert factor(tl.load(scaler)) == 3


@pytest.mark.parametrize(
    "content", [b"a\r\nb\r\n", b"a\nb", codecs.BOM_UTF8 + b"a\r\nb", b"a \nb\n", "é\nb\n".encode("latin-1")], ids=repr
)
def test_a_vocabulary_saved_elsewhere_reads_as_in_tensorflow(export, tmp_path, content):
    (tmp_path / "words.txt").write_bytes(content)
    words = [b"a", b"b", b"a\r", b"a ", codecs.BOM_UTF8 + b"a", b"\xe9"]
    with export() as signature:
        source = tf.lookup.TextFileInitializer(str(tmp_path / "words.txt"), tf.string, -2, tf.int64, -1)
        signature.outputs = {"ids": tf.lookup.StaticHashTable(source, -1).lookup(tf.constant(words))}
        signature.options = {"main_op": v1.tables_initializer()}
        signature.options["main_op"].run()
        expected = signature.outputs["ids"].eval().tolist()
    (tmp_path / "words.txt").unlink()
    assert expected[1] == 1
    assert tl.load(signature.path).signatures["run"]()["ids"].numpy().tolist() == expected


@pytest.mark.parametrize(
    ("name", "content", "error", "expected"),
    [
        (
            "saved_model.pb",
            b"version https://git-lfs.github.com/spec/v1\n",
            errors.InvalidArgumentError,
            "git lfs pull",
        ),
        ("variables/variables.index", b"version https://git-lfs.github.com/spec/v1\n", errors.OpError, "git lfs pull"),
        (
            "variables/variables.data-00000-of-00001",
            b"version https://git-lfs.github.com/spec/v1\n",
            errors.OpError,
            "git lfs pull",
        ),
        ("saved_model.pb", b"", errors.DataLossError, r"saved_model\.pb' is empty"),
        ("variables/variables.index", b"", errors.DataLossError, r"variables\.index"),
        ("variables/variables.index", None, errors.NotFoundError, r"variables\.index"),
        ("variables/variables.data-00000-of-00001", b"1234", errors.DataLossError, r"data-00000.*checksum"),
        ("variables/variables.data-00000-of-00001", b"", errors.DataLossError, "data-00000"),
        ("variables/variables.data-00000-of-00001", None, errors.NotFoundError, "data-00000"),
    ],
)
def test_a_file_that_did_not_arrive_whole_is_named(scaler, name, content, error, expected):
    (scaler / name).unlink() if content is None else (scaler / name).write_bytes(content)
    with pytest.raises(error, match=expected):
        tl.load(scaler)


@pytest.mark.parametrize("name", ["models/serving_half_plus_two_tf2", "edge_cases/lookup_tables"])
def test_a_damaged_graph_runs_or_raises_an_op_error(tmp_path, name):
    case = ModelCase(shutil.copytree(shared(name), tmp_path / "case", copy_function=shutil.copyfile))
    file, refused = case.path / "saved_model.pb", 0
    for content in damaged(file.read_bytes(), 200):
        file.write_bytes(content)
        try:
            model = case.load(backend="numpy")
            case.function(model)(case.inputs)
            repr([model.variables, *model.signatures.values()])
        except errors.OpError:
            refused += 1
    assert 100 < refused < 200


def test_a_lite_file_is_named_with_what_to_do(tmp_path):
    (tmp_path / "m.tflite").write_bytes(b"\x1c\0\0\0TFL3" + bytes(100))
    with pytest.raises(errors.UnimplementedError, match=r"m\.tflite.*LiteRT"):
        tl.load(tmp_path / "m.tflite")


def test_a_damaged_keras_file_is_named(tmp_path):
    (tmp_path / "m.h5").write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(100))
    with pytest.raises(errors.OpError, match=r"m\.h5' is damaged"):
        tl.load(tmp_path / "m.h5")


@pytest.mark.parametrize(
    ("options", "error", "expected"),
    [
        ({"path": "no/such/model"}, errors.NotFoundError, "'no/such/model' does not exist.*SavedModel"),
        ({"path": None}, errors.InvalidArgumentError, "path"),
        ({"tags": "train"}, errors.NotFoundError, r"\['train'\]; it has \['serve'\]"),
        ({"tags": ["serve", "gpu"]}, errors.NotFoundError, r"it has \['serve'\]"),
        ({"tags": 1}, errors.InvalidArgumentError, "tags must be text"),
        ({"checkpoint": "no/such/weights"}, errors.NotFoundError, "no checkpoint at 'no/such/weights'"),
        ({"backend": "onnx"}, errors.InvalidArgumentError, "'onnxruntime'.*not 'onnx'"),
        ({"threads": 0}, errors.InvalidArgumentError, "threads must be a positive"),
        ({"timeout": 0}, errors.InvalidArgumentError, "timeout must be a positive"),
        ({"timeout": "1"}, errors.InvalidArgumentError, "timeout must be a positive"),
    ],
)
def test_a_wrong_argument_is_told_what_was_expected(scaler, options, error, expected):
    with pytest.raises(error, match=expected):
        tl.load(**{"path": scaler, **options})


def test_a_graph_that_asks_for_a_newer_reader_is_refused(scaler):
    edit(scaler, lambda graph: setattr(graph.graph_def.versions, "min_consumer", 10**6))
    with pytest.raises(errors.InvalidArgumentError, match=r"1000000.*upgrade"):
        tl.load(scaler)


def test_a_graph_from_a_newer_writer_runs(scaler):
    edit(scaler, lambda graph: setattr(graph.graph_def.versions, "producer", 10**6))
    assert factor(tl.load(scaler)) == 3


@pytest.mark.parametrize("init", [None, "main_op", "legacy_init_op"])
def test_local_variables_and_tables_are_initialised(export, init):
    with export() as signature:
        local = v1.Variable(10, collections=[v1.GraphKeys.LOCAL_VARIABLES])
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [5]), 0)
        v1.Variable(v1.placeholder(tf.int32, []), collections=[v1.GraphKeys.LOCAL_VARIABLES])
        signature.outputs = {"y": local + table.lookup(tf.constant("a"))}
        signature.options = {init: tf.group(local.initializer, v1.tables_initializer())} if init else {}
    assert tl.load(signature.path).signatures["run"]()["y"].numpy() == 15


def test_an_initialiser_with_an_op_that_we_lack_blocks_only_what_needs_it(export):
    with export() as signature:
        for name in ("plain", "exotic"):
            source = tf.lookup.KeyValueTensorInitializer([1], tf.negative([5], f"{name}_values"))
            signature.outputs[name] = tf.identity(tf.lookup.StaticHashTable(source, 0).lookup(tf.constant(1)), name)
        signature.options = {"main_op": v1.tables_initializer()}
    edit(signature.path, lambda graph: retype(graph, exotic_values="FromElsewhere"))
    model = tl.load(signature.path)
    assert model.prune([], "plain")()["plain"].numpy() == -5
    with pytest.raises(errors.UnimplementedError, match=r"could not be initialised.*FromElsewhere"):
        model.signatures["run"]()


def retype(meta_graph, **op_types):
    functions = meta_graph.graph_def.library.function
    for node in [*meta_graph.graph_def.node, *(node for function in functions for node in function.node_def)]:
        node.op = op_types.get(node.name, node.op)


def test_missing_ops_are_reported_together_with_advice_and_only_when_needed(export):
    with export() as signature:
        x = v1.placeholder(tf.float32, name="x")
        inner = tf.function(lambda x: tf.negative(x, "inner"))
        y = inner(v1.py_func(abs, [tf.negative(x, "outer")], tf.float32, name="python"))
        tf.negative(x, "unneeded"), tf.multiply(x, 3.0, "y")
        signature.inputs, signature.outputs = {"x": x}, {"y": y}
    edit(signature.path, lambda graph: retype(graph, inner="SentenceFragments", outer="Custom", unneeded="Unneeded"))
    model = tl.load(signature.path)
    assert factor(model) == 3
    with pytest.raises(errors.UnimplementedError, match="'Custom', 'PyFunc', 'SentenceFragments'\\.") as refusal:
        model.signatures["run"](x=1)
    assert "Python code" in refusal.value.message
    assert "TensorFlow Text" in refusal.value.message


def test_a_model_from_jax_names_the_extra_where_jax_is_absent(scaler):
    edit(scaler, lambda graph: retype(graph, y="XlaCallModule"))
    source = "import sys; sys.modules['jax'] = None; import tensorlet as tl; dir(tl.raw_ops)\n"
    source += "tl.load(sys.argv[1]).prune('x', 'y')"
    refusal = subprocess.run([sys.executable, "-c", source, scaler], capture_output=True, text=True).stderr
    assert re.search(r"UnimplementedError.*'XlaCallModule'.*JAX.*tensorlet\[xla\]", refusal)


def test_the_output_of_an_op_that_we_lack_can_be_fed(export):
    with export() as signature:
        tf.multiply(v1.py_func(lambda: 1.0, [], tf.float32, name="x"), 3.0, "y")
    assert factor(tl.load(signature.path)) == 3


def test_the_timeout_also_ends_an_endless_initialiser(export):
    with export() as signature:
        endless = tf.while_loop(lambda x: x > 0, lambda x: [tf.abs(x) + 1], [1.0])
        signature.options = {"main_op": v1.Variable(0.0).assign(endless[0]).op}
    with pytest.raises(errors.DeadlineExceededError):
        tl.load(signature.path, timeout=0.2)


@pytest.mark.parametrize("name", ["models/serving_counter", "edge_cases/ref_variables", "models/tfx_penguin_keras"])
def test_a_model_with_references_or_tables_runs_on_a_worker(name):
    case = ModelCase(shared(name))
    with Workers(1) as workers, tl.Context() as context:
        context.connect(workers.cluster)
        with tl.device(cpu(0)):
            model = case.load()
        outputs = case.function(model)(case.inputs)
        assert {tensor.device for tensor in [*outputs.values(), *model.variables]} == {cpu(0)}
        case.check(outputs)
