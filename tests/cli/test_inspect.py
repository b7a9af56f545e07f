import shutil
from pathlib import Path

import pytest

from tensorlet import proto
from tests.cli import graphs
from tests.support.shared import shared


def test_a_saved_model_is_described(cli, saved):
    report = cli.json("inspect", saved, "--timeout", "1")
    [graph] = report["graphs"]
    assert (report["kind"], graph["tags"], graph["missing_ops"]) == ("saved_model", ["serve"], [])
    assert list(graph["signatures"]) == ["mixed", "parse", "read", "serving_default", "spin"]
    assert [signature["problem"] for signature in graph["signatures"].values()] == [None] * 5
    assert "timeout" in graph["signatures"]["spin"]["call_problem"]
    assert "may not read" in graph["signatures"]["read"]["call_problem"]
    default = graph["signatures"]["serving_default"]
    assert default["inputs"] == {"bias": "float32[]", "x": "float32[?,2]"}
    assert default["outputs"] == {"total": "float32[]", "y": "float32[?,2]"}
    assert {"name": "weights", "type": "float32[2,2]", "size": 4, "optimizer": False} in graph["variables"]
    assert (graph["ops"]["Tanh"], graph["ops"]["MatMul"]) == (3, 4)


def test_the_plan_says_what_runs_on_which_back_end(cli, saved):
    def plan(*options):
        return cli.json("inspect", saved, "-s", "mixed", *options)["graphs"][0]["signatures"]["mixed"]["plan"]

    found = plan("--backend", "onnxruntime", "--batch", "4")
    assert found["inputs"] == {"words": "string[4]", "x": "float32[4,256]"}
    first, engine, last = found["regions"]
    assert [first["backend"], engine["backend"], last["backend"]] == ["numpy", "onnxruntime", "numpy"]
    assert (first["ops"], engine["ops"]["Tanh"], last["ops"]) == ({"StringToNumber": 1}, 3, {"AsString": 1})
    assert [region["backend"] for region in plan("--backend", "numpy")["regions"]] == ["numpy"]


def test_people_get_the_same_facts_as_text(cli, saved):
    lines = [
        " ".join(line.split()) for line in cli("inspect", saved, "-s", "mixed", "--backend", "onnxruntime").splitlines()
    ]
    expected = ["Signature mixed", "input x float32[?,256]", "numpy 1 node 1 AsString", "weights float32[2,2]"]
    assert [line for line in [*expected, "Unsupported ops none"] if line not in lines] == []
    assert any("more, which --all shows" in line for line in lines)
    assert "--all" not in cli("inspect", saved, "-s", "mixed", "--all")


def test_a_graph_that_cannot_run_is_still_described(cli):
    graph = graphs.write(graphs.placeholder("x", shape=[3]), graphs.op("p", "PyFunc", "x"), graphs.op("y", "Neg", "p"))
    [found] = cli.json("inspect", graph)["graphs"]
    assert (found["missing_ops"], found["ops"]) == (["PyFunc"], {"Neg": 1, "Placeholder": 1, "PyFunc": 1})
    assert (found["endpoints"]["inputs"], found["endpoints"]["outputs"]) == ({"x:0": "float32[3]"}, {"y:0": "float32"})
    assert "calls Python code" in found["endpoints"]["problem"]
    assert "cannot run:" in cli("inspect", graph)


def test_a_model_with_damaged_weights_is_still_described(cli, saved):
    shutil.copytree(saved, "model")
    Path("model/variables/variables.index").write_bytes(b"damaged")
    [graph] = cli.json("inspect", "model")["graphs"]
    assert graph["signatures"]["serving_default"]["inputs"]["x"] == "float32[?,2]"
    assert "variables.index" in graph["signatures"]["serving_default"]["problem"]
    assert len(graph["variables"]) == 2


def test_a_function_is_said_to_run_only_if_a_call_succeeds(cli, saved):
    assert "runs, for" in cli("inspect", saved, "-s", "serving_default")
    assert "runs, for" in cli("inspect", saved, "-s", "parse")
    text = cli("inspect", saved, "-s", "mixed")
    assert "did not run:" in text
    assert "runs, for" not in text
    assert "could write files" in cli("inspect", saved, "-s", "read", "--allow-files")
    shutil.copytree(saved, "model", ignore=shutil.ignore_patterns("variables"))
    [graph] = cli.json("inspect", "model", "-s", "serving_default")["graphs"]
    assert "uninitialized" in graph["signatures"]["serving_default"]["problem"]


def test_every_graph_of_a_model_is_described(cli, saved):
    shutil.copytree(saved, "model")
    model = proto.SavedModel.FromString(Path("model/saved_model.pb").read_bytes())
    model.meta_graphs.add().CopyFrom(model.meta_graphs[0])
    model.meta_graphs[1].meta_info_def.tags.append("gpu")
    Path("model/saved_model.pb").write_bytes(model.SerializeToString())
    assert [g["tags"] for g in cli.json("inspect", "model", "-s", "read")["graphs"]] == [["serve"], ["gpu", "serve"]]
    assert len(cli.json("inspect", "model", "-s", "read", "--tags", "serve,gpu")["graphs"]) == 1
    assert "choose tags from" in cli.error("run", "model")


def test_a_shape_that_cannot_be_guessed_can_be_given(cli):
    graph = graphs.write(graphs.placeholder("x"), graphs.op("y", "MatMul", "x", "x"))
    plan = cli.json("inspect", graph, "--shape", "x=3,3")["graphs"][0]["endpoints"]["plan"]
    assert plan["inputs"] == {"x": "float32[3,3]"}


def test_a_signature_without_a_plan_says_why(cli, composites):
    found = cli.json("inspect", composites)["graphs"][0]["signatures"]["ragged"]
    assert (found["inputs"], found["problem"], found["plan"]) == ({"r": "ragged int32[?,?]"}, None, None)
    assert "cannot be made up" in found["plan_problem"]
    assert cli.json("inspect", composites, "-s", "ragged", "[[1], []]")["graphs"][0]["signatures"]["ragged"]["plan"]


def test_a_wrong_path_or_signature_is_an_error(cli, saved):
    assert "absent" in cli.error("inspect", "absent")
    assert "no signature 'nope'" in cli.error("inspect", saved, "-s", "nope")


def test_the_features_of_an_example_are_listed(cli):
    model = shared("models", "serving_half_plus_two_tf2", "model")
    lines = [line.split() for line in cli("inspect", model, "-s", "regress_x_to_y").splitlines()]
    assert ["feature", "x", "float32[1]", "required"] in lines
    assert ["feature", "x2", "float32[1]", "default", "[0.0]"] in lines


@pytest.mark.parametrize(("name", "slot"), [("tfx_penguin_keras", "Adam/"), ("mlnet_mnist_conv", "/Momentum")])
def test_weights_come_before_an_optimisers_slots(cli, name, slot):
    [graph] = cli.json("inspect", shared("models", name, "model"))["graphs"]
    flags = [variable["optimizer"] for variable in graph["variables"]]
    assert flags == sorted(flags) == [slot in variable["name"] for variable in graph["variables"]]
    assert set(flags) == {False, True}
