import json
import os
from pathlib import Path

import numpy as np
import pytest

import tensorlet as tl
from tests.cli import graphs
from tests.support.cases import ModelCase
from tests.support.shared import shared

INPUTS = ["x=[[1, 0]]", "bias=0.5"]
OUTPUTS = {"total": 1, "y": [[1.5, 2.5]]}


def test_outputs_are_shown_with_their_types(cli, saved):
    assert cli("run", saved, *INPUTS) == "total  float32[]\n  1.\ny  float32[1,2]\n  [[1.5, 2.5]]\n"


def test_a_large_output_is_shown_in_brief(cli):
    np.save("x.npy", np.arange(10_000))
    assert cli("run", graphs.echo("INT64"), "x.npy").endswith("[   0,    1,    2, ..., 9997, 9998, 9999]\n")


def test_outputs_are_written_in_each_format(cli, saved):
    assert cli("run", saved, *INPUTS, "-o", "out.npz") == cli("run", saved, *INPUTS, "-o", "out.json") == ""
    cli("run", saved, *INPUTS, "--fetch", "y", "-o", "y.npy")
    assert {name: array.tolist() for name, array in np.load("out.npz").items()} == OUTPUTS
    assert json.loads(Path("out.json").read_text()) == OUTPUTS
    np.testing.assert_array_equal(np.load("y.npy"), np.float32(OUTPUTS["y"]), strict=True)


def test_json_gives_back_every_float_exactly(cli):
    x = np.random.default_rng(0).integers(0, 2**32, 2000, np.uint32).view(np.float32)
    np.save("x.npy", x)
    np.testing.assert_array_equal(np.array(cli.json("run", graphs.echo(), "x.npy")["y:0"], np.float32), x)


@pytest.mark.parametrize(("dtype", "text", "stored"), [("STRING", "é", "é".encode()), ("BFLOAT16", "1.5", 1.5)])
def test_numpy_alone_reads_the_files(cli, dtype, text, stored):
    cli("run", graphs.echo(dtype), text, "-o", "out.npz")
    assert np.load("out.npz")["y:0"].item() == stored


@pytest.mark.parametrize(
    ("signature", "value", "expected", "parts"),
    [
        (
            "ragged",
            [[1], [], [2, 3]],
            [[2], [], [3, 4]],
            {"next_component_0": [2, 3, 4], "next_component_1": [0, 1, 1, 3]},
        ),
        (
            "sparse",
            {"indices": [[0, 2]], "values": [1.5], "dense_shape": [1, 3]},
            {"indices": [[0, 2]], "values": [3], "dense_shape": [1, 3]},
            {"twice_indices": [[0, 2]], "twice_values": [3], "twice_dense_shape": [1, 3]},
        ),
    ],
)
def test_sparse_and_ragged_values_go_in_and_out(cli, composites, signature, value, expected, parts):
    outputs = cli.json("run", composites, "-s", signature, f"{signature[0]}={json.dumps(value)}", "-o", "out.npz")
    assert list(outputs.values()) == [expected]
    assert {name: array.tolist() for name, array in np.load("out.npz").items()} == parts


def test_a_failure_leaves_an_existing_output_as_it_was(cli, saved, monkeypatch):
    for name in ("out.npz", "out.npy"):
        Path(name).write_text("precious")
    echo = graphs.echo("STRING")
    cli.error("run", saved, "x=[1]", "bias=0", "-o", "out.npz")
    assert "holds one array, and there are 'total', 'y'" in cli.error("run", saved, *INPUTS, "-o", "out.npy")
    assert "NUL bytes" in cli.error("run", echo, '"a\\u0000"', "-o", "out.npz")

    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", fail)
    assert "No space left" in cli.error("run", saved, *INPUTS, "-o", "out.npz")
    assert [path.read_text() for path in Path().iterdir() if path.name != echo] == ["precious"] * 2


def test_an_unknown_output_format_is_refused_before_any_work(cli):
    assert "must end in .npz, .npy or .json" in cli.misuse("run", "absent", "-o", "out.csv")


@pytest.mark.parametrize(
    ("arguments", "messages"),
    [
        (["-s", "nope"], ["no signature 'nope'", "'serving_default'", "NOT_FOUND"]),
        (["--tags", "train,gpu"], ["['gpu', 'train']", "['serve']"]),
        ([], ["is missing 'bias', 'x'", "'x': float32[?,2]"]),
        ([*INPUTS, "z=1"], ["has no input 'z'", "'bias': float32[]"]),
        (["x=[1, 2]", "bias=0"], ["must be float32[?,2]", "got the shape [2]"]),
        (['x=[["a", "b"]]', "bias=0"], ["must be float32[?,2]", "got string"]),
        ([*INPUTS, "--fetch", "z"], ["no output 'z'", "'total', 'y'"]),
        ([*INPUTS, "--checkpoint", "absent"], ["absent"]),
        ([*INPUTS, "--device", "GPU:9"], ["there is no device", "CPU:0"]),
        ([*INPUTS, "--timeout", "-1"], ["positive number of seconds"]),
        ([*INPUTS, "-o", "absent/out.npz"], ["absent/out.npz"]),
        (["-s", "spin", "1", "--timeout", "0.05"], ["DEADLINE_EXCEEDED"]),
    ],
    ids=lambda value: " ".join(value)[-24:],
)
def test_a_mistake_says_what_was_expected(cli, saved, arguments, messages):
    error = cli.error("run", saved, *arguments)
    assert [message for message in messages if message not in error] == []


@pytest.mark.parametrize(
    "options", [["--backend", "numpy"], ["--threads", "1"], ["--device", "cpu:0"], ["--tags=serve"]]
)
def test_options_keep_the_result(cli, saved, options):
    assert cli.json("run", saved, *INPUTS, *options) == OUTPUTS


def test_a_model_reads_other_files_only_when_allowed(cli, saved):
    Path("note.txt").write_text("hello")
    assert "--allow-files permits it" in cli.error("run", saved, "-s", "read", '"note.txt"')
    assert cli.json("run", saved, "-s", "read", '"note.txt"', "--allow-files") == {"data": "hello"}


def test_a_graph_is_fed_and_fetched_anywhere(cli):
    nodes = [graphs.op("sum", "Add", "a", "b"), graphs.op("less", "Neg", "sum"), graphs.op("root", "Sqrt", "a")]
    graph = graphs.write(graphs.placeholder("a"), graphs.placeholder("b"), *nodes)
    assert cli.json("run", graph, "a=4", "b:0=1") == {"less:0": -5, "root:0": 2}
    assert cli.json("run", graph, "9", "--fetch", "root") == {"root": 3}
    assert cli.json("run", graph, "--feed", "sum=7", "a=1", "--fetch", "less:0,root:0") == {"less:0": -7, "root:0": 1}
    assert "is missing 'b:0'" in cli.error("run", graph, "a=1")
    assert "no node 'roots'; it has 'root'" in cli.error("run", graph, "a=1", "--fetch", "roots")


def test_missing_ops_are_reported_together_and_block_only_what_needs_them(cli):
    nodes = [graphs.op("p", "Frobnicate", "x"), graphs.op("q", "Twiddle", "p"), graphs.op("y", "Neg", "x")]
    graph = graphs.write(graphs.placeholder("x"), *nodes)
    assert "'Frobnicate', 'Twiddle'" in cli.error("run", graph, "1")
    assert cli.json("run", graph, "1", "--fetch", "y") == {"y": -1}


def test_model_inputs_and_outputs_may_be_in_a_bucket(cli, saved, fake_gcs):
    for path in filter(Path.is_file, saved.rglob("*")):
        tl.gfile.copy(path, f"gs://bucket/model/{path.relative_to(saved).as_posix()}")
    with tl.gfile.GFile("gs://bucket/x.json", "w") as file:
        file.write("[[1, 0]]")
    cli("run", "gs://bucket/model", "x=gs://bucket/x.json", "bias=0.5", "-o", "gs://other/out.json")
    with tl.gfile.GFile("gs://other/out.json") as file:
        assert json.loads(file.read()) == OUTPUTS


@pytest.mark.parametrize(
    "name", ["mlnet_dtypes", "mlnet_cifar_checkpoint", "kws_lstm", "tfx_penguin_keras", "fsrcnn_x3_checkpoint"]
)
def test_real_models_give_tensorflows_outputs(cli, name):
    case = ModelCase(shared("models", name))
    options = [f"--{key}={case.folder / case.spec[key]}" for key in ["checkpoint"] if case.spec.get(key)]
    options += [f"--signature={case.spec['signature']}"] if case.spec["signature"] else []
    cli(
        "run", case.path, case.folder / "inputs.npz", *options, "--fetch", ",".join(case.spec["outputs"]), "-o", "o.npz"
    )
    case.check({key: a.astype(object) if a.dtype.kind == "S" else a for key, a in np.load("o.npz").items()})


def test_a_training_graph_needs_its_fetches_named(cli):
    error = cli.error("run", ModelCase(shared("models", "fsrcnn_x3_checkpoint")).path)
    assert "name the tensors to --fetch" in error
    assert "'NCHW_output:0'" in error
