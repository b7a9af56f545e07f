import json
import sys
from pathlib import Path

import pytest

from tensorlet.cli import bench
from tensorlet.compiler import profiling
from tests.cli import graphs

BRIEFLY = ["--seconds", "0"]


@pytest.fixture(autouse=True)
def _brief(monkeypatch):
    monkeypatch.setattr(profiling, "_SECONDS", 0)


def mixed(saved, *options):
    return ["bench", saved, "-s", "mixed", 'words=["1", "2"]', "--batch", "2", *BRIEFLY, *options]


def test_inputs_that_are_not_given_are_made_up(cli, saved):
    report = cli.json("bench", saved, "bias=1", "--batch", "8", "--calls", "7", "--threads", "1", *BRIEFLY)
    assert (report["inputs"], report["made_up"]) == ({"bias": "float32[]", "x": "float32[8,2]"}, ["x"])
    assert (report["calls"], report["threads"]) == (7, 1)
    assert 0 < report["min_seconds"] <= report["median_seconds"] <= report["p90_seconds"]


@pytest.mark.parametrize("dtype", ["HALF", "INT64", "BOOL", "STRING", "COMPLEX64"])
def test_every_kind_of_input_can_be_made_up(cli, dtype):
    assert cli.json("bench", graphs.echo(dtype, [-1, 3, -1]), *BRIEFLY)["inputs"]["x:0"].endswith("[1,3,32]")


@pytest.mark.parametrize("shape", ["x=2,5", "x:0=[2, 5]", "2x5"])
def test_a_made_up_input_takes_a_shape(cli, shape):
    assert list(cli.json("bench", graphs.echo(), "--shape", shape, *BRIEFLY)["inputs"].values()) == ["float32[2,5]"]


def test_made_up_inputs_that_do_not_suit_are_named_as_the_cause(cli, saved, composites):
    assert "The values of 'words', 'x' were made up" in cli.error("bench", saved, "-s", "mixed")
    assert "cannot be made up" in cli.error("bench", composites, "-s", "ragged")
    assert "no made-up input 'z'" in cli.error("bench", saved, "--shape", "z=1")
    assert "over the limit" in cli.error("bench", saved, "--batch", 10**12)
    assert "expected sizes" in cli.misuse("bench", saved, "--shape", "x=-1,2")


@pytest.mark.parametrize(
    ("backend", "op"),
    [("onnxruntime", "Tanh"), ("numpy", "Tanh"), ("xnnpack", profiling.WHOLE_REGION), ("xla", profiling.WHOLE_REGION)],
)
def test_a_profile_shares_the_time_out_three_ways(cli, saved, backend, op):
    profile = cli.json(*mixed(saved, "--profile", "--backend", backend))["profile"]
    assert {row["backend"] for row in profile["backends"]} == {"numpy", backend}
    totals = [sum(row["seconds"] for row in rows) for rows in profile.values()]
    assert totals == pytest.approx([totals[0]] * 3)
    assert totals[0] > 0
    runs = {(row["op"], row["backend"]): row["runs"] for row in profile["ops"]}
    assert runs["AsString", "numpy"] == 1
    assert runs[op, backend] == 3 if op == "Tanh" else runs[op, backend] >= 1


def test_a_trace_holds_each_kernel_inside_its_region(cli, saved):
    text = cli(*mixed(saved, "--trace", "trace.json", "--backend", "onnxruntime"))
    assert all(title in text for title in ("each call", "By back end", "By region", "By op", "trace.json"))
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert {event["ph"] for event in events} == {"X"}
    regions = [event for event in events if event["name"].startswith("region")]
    assert [event["name"] for event in regions] == ["region 1: numpy", "region 2: onnxruntime", "region 3: numpy"]
    starts = [event["ts"] for event in events if event["name"] == "Tanh"]
    assert len(starts) == 3
    assert all(regions[1]["ts"] <= start <= regions[2]["ts"] for start in starts)


def test_a_loop_is_not_charged_for_its_body():
    spans = [("Loop", 0, 10), ("If", 1, 5), ("Add", 2, 2), ("Mul", 6, 3), ("Neg", 10, 1)]
    own = profiling._own_seconds([profiling.Span(*span) for span in spans])
    assert own == [("Loop", 2), ("If", 3), ("Add", 2), ("Mul", 3), ("Neg", 1)]


def test_the_default_profile_and_trace_show_the_native_kernels(cli, saved):
    ops = cli.json(*mixed(saved, "--trace", "trace.json"))["profile"]["ops"]
    assert any("Tanh" in row["op"].split("+") and row["backend"] == "native" for row in ops)
    events = [event for event in json.loads(Path("trace.json").read_text())["traceEvents"] if event["cat"] == "native"]
    regions = [event for event in events if event["name"].startswith("region")]
    assert len(events) > len(regions)
    for event in events:
        assert any(x["ts"] <= event["ts"] and event["ts"] + event["dur"] <= x["ts"] + x["dur"] for x in regions)


def test_tuning_times_each_cpu_back_end(cli, saved):
    tuning = cli.json(*mixed(saved, "--tune"))["tuning"]
    assert list(tuning["median_seconds"]) == ["native", "onnxruntime", "xnnpack"]
    assert 0 < tuning["median_seconds"][tuning["quickest"]] == min(tuning["median_seconds"].values())


def test_tuning_says_how_to_get_the_quickest_and_the_missing(cli, saved, monkeypatch):
    def measure(call, *timing, measure=bench._measure):
        is_favoured = call.compiled()[0].options.backend == "onnxruntime"
        return measure(call, *timing) | {"median_seconds": 1 if is_favoured else 2}

    monkeypatch.setattr(bench, "_measure", measure)
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    text = cli(*mixed(saved, "--tune"))
    assert "Ask for it with --backend onnxruntime" in text
    assert "pip install 'tensorlet[xnnpack]'" in text
