import io
import json
from pathlib import Path

import numpy as np
import pytest

from tests.cli import graphs

X, Y = [[1, 0], [0.5, 2]], {"total": 3.5, "y": [[11, 12], [16.5, 19]]}


@pytest.mark.parametrize(
    ("dtype", "shape", "argument", "expected"),
    [
        ("FLOAT", None, "x=3", 3),
        ("FLOAT", None, "x:0=-1e-3", -0.001),
        ("FLOAT", None, "0.1", 0.1),
        ("FLOAT", None, "x=[[1, 2], [3, 4.5]]", [[1, 2], [3, 4.5]]),
        ("FLOAT", None, "x=1,.5", [1, 0.5]),
        ("FLOAT", None, "x=(1, 2,)", [1, 2]),
        ("FLOAT", None, "x=[]", []),
        ("FLOAT", None, "x=nan", "NaN"),
        ("FLOAT", None, 'x=[NaN, Infinity, "-Infinity", 1]', ["NaN", "Infinity", "-Infinity", 1]),
        ("FLOAT", None, f"x={10**30}", 1e30),
        ("FLOAT", [-1, 1], "x=3", [[3]]),
        ("DOUBLE", None, "x=0.1234567890123456", 0.1234567890123456),
        ("HALF", None, "x=[0.5, 2]", [0.5, 2]),
        ("BFLOAT16", None, "x=[0.5, 2]", [0.5, 2]),
        ("INT32", None, "x=[3.0, -4]", [3, -4]),
        ("INT64", None, f"x={2**63 - 1}", 2**63 - 1),
        ("UINT64", None, f"x=[{2**64 - 1}]", [2**64 - 1]),
        ("BOOL", None, "x=[true, false]", [True, False]),
        ("BOOL", None, "x=True", True),
        ("COMPLEX64", None, "x=1+2j", {"real": 1, "imag": 2}),
        ("COMPLEX64", None, 'x=[{"real": 0.1, "imag": "NaN"}]', [{"real": 0.1, "imag": "NaN"}]),
        ("STRING", None, "x=42", "42"),
        ("STRING", None, "x=", ""),
        ("STRING", None, '{"b64": "QQ=="}', "A"),
        ("STRING", None, "x=a=b", "a=b"),
        ("STRING", None, "is 1=1?", "is 1=1?"),
        ("STRING", [-1], "x=grüß dich", ["grüß dich"]),
        ("STRING", None, 'x=["a", "NaN"]', ["a", "NaN"]),
        ("STRING", None, "x=['a', b'b']", ["a", "b"]),
        ("STRING", None, 'x="@not a file.json"', "@not a file.json"),
        ("STRING", None, 'x=[{"b64": "/wA="}, "a\\u0000"]', [{"b64": "/wA="}, "a\0"]),
    ],
)
def test_a_literal_means_what_its_input_needs(cli, dtype, shape, argument, expected):
    assert cli.json("run", graphs.echo(dtype, shape), argument) == {"y:0": expected}


@pytest.mark.parametrize(
    ("dtype", "argument", "message"),
    [
        ("FLOAT", "x=[1 2]", "cannot read '[1 2]'; expected a number"),
        ("FLOAT", "x=data.mat", "or name a .npy, .npz or .json file"),
        ("FLOAT", "x=[[1], [2, 3]]", "must be float32"),
        ("FLOAT", "x=[1, null]", "null is no value"),
        ("FLOAT", 'x=[1, "N/A"]', "expected float32 values, got string, such as 'N/A'"),
        ("FLOAT", "x=__import__('os')", "cannot read"),
        ("FLOAT", f"x={'[' * 5000}{']' * 5000}", "cannot read"),
        ("INT32", "x=1.5", "expected int32 values"),
        ("UINT8", "x=256", "do not fit in uint8"),
        ("STRING", "x=[a, b]", "put strings in quotes"),
        ("STRING", 'x={"b64": "?"}', "is not base64"),
        ("STRING", 'x={"a": [1, "b"]}', "the feature 'a' cannot be"),
        ("STRING", "x=@absent.wav", "absent.wav"),
        ("FLOAT", "x=absent.npy", "absent.npy"),
        ("FLOAT", "z=1", "no node 'z'"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_value_is_refused_with_its_cause(cli, dtype, argument, message):
    assert message in cli.error("run", graphs.echo(dtype), argument)


@pytest.mark.parametrize(
    "arguments",
    [
        ["x=x.npy", "bias=10"],
        ["-i", "x=x.npy", "--input", "bias=10"],
        ["x=x.json", "bias=all.json[bias]"],
        ["x=all.npz", "bias=all.npz[bias]"],
        ["x=unnamed.npz", "bias=all.json"],
        ["all.npz"],
        ["all.json"],
        ["seed=1/all.json"],
        ["columns.json"],
        ["-"],
        [json.dumps({"x": X}), "bias=10"],
    ],
    ids=" ".join,
)
def test_inputs_come_from_files_of_every_kind(cli, saved, arguments):
    both = {"x": X, "bias": 10}
    np.save("x.npy", np.asfortranarray(X, ">f8"))
    np.savez_compressed("all.npz", **both)
    np.savez("unnamed.npz", X)
    Path("seed=1").mkdir()
    for name, content in {"x": X, "all": both, "seed=1/all": both, "columns": {"inputs": both}}.items():
        Path(f"{name}.json").write_text(json.dumps(content))
    assert cli.json("run", saved, *arguments, stdin=json.dumps(both)) == Y


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_may_be_saved_as_windows_saves_it(cli, encoding):
    Path("IN.JSON").write_text('{\n\t"x": ["ça", "là"]\n}\n\n', encoding, newline="\r\n")
    assert cli.json("run", graphs.echo("STRING"), "IN.JSON") == {"y:0": ["ça", "là"]}


@pytest.mark.parametrize("rows", [[[1, 2], [3, 4]], [{"x": [1, 2]}, {"x": [3, 4]}]])
def test_the_rows_of_a_serving_request_become_a_batch(cli, rows):
    assert cli.json("run", graphs.echo(), json.dumps({"instances": rows})) == {"y:0": [[1, 2], [3, 4]]}


@pytest.mark.parametrize("dtype", [str, bytes])
def test_strings_come_from_numpy_files(cli, dtype):
    np.save("x.npy", np.array(["one", "three"], dtype))
    assert cli.json("run", graphs.echo("STRING"), "x.npy") == {"y:0": ["one", "three"]}


def test_a_whole_file_is_one_string(cli):
    Path("sound.wav").write_bytes(b"\xff\r\n\0")
    assert cli.json("run", graphs.echo("STRING", [-1]), "@sound.wav") == {"y:0": [{"b64": "/w0KAA=="}]}


def test_the_name_of_a_file_is_text_with_a_warning(cli):
    Path("sound.wav").touch()
    result = cli.invoke("run", graphs.echo("STRING"), "sound.wav", "--json")
    assert json.loads(result.stdout) == {"y:0": "sound.wav"}
    assert result.stderr == "Warning: 'sound.wav' is taken as text; for the bytes of that file, write @sound.wav\n"


def test_an_object_is_a_tf_example(cli, saved):
    records = [{"age": 7, "height": 1.25, "name": "Zoë"}, {"age": [9], "height": 2.0, "name": {"b64": "QWw="}}]
    outputs = cli.json("run", saved, "-s", "parse", json.dumps(records))
    assert outputs == {"age": [7, 9], "height": [1.25, 2], "name": ["Zoë", "Al"]}


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("x.json", b"", "'x.json' is not valid JSON"),
        ("x.json", b'{"x":\n [1,]}', "line 2"),
        ("x.json", b'["\xe9"]', "'x.json' is not valid JSON"),
        ("x.json", b'{"x": 1, "x": 2}', "the key 'x' is given twice"),
        ("x.json", b"[" * 100_000, "nested too deeply"),
        ("x.json", b'{"instances": [{"x": 1}, {"z": 1}]}', "instance 2 does not have the keys 'x'"),
        ("x.json", b'{"signature_name": "a", "inputs": 1}', "use --signature"),
        ("x.npy", b"1,2,3", "is not a NumPy file"),
        ("x.npy", npy(np.ones(9))[:-3], "is damaged"),
        ("x.npy", npy(np.ones(9)).replace(b"}", b"("), "is damaged"),
        ("x.npy", npy(np.array([{}])), "holds pickled objects"),
        ("x.npy", npy(np.zeros(2, "i4,i4")), "must be float32"),
        ("x.npz", b"PK\3\4 and no more", "is damaged"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(cli, name, data, message):
    Path(name).write_bytes(data)
    assert message in cli.error("run", graphs.echo(), name)


def test_what_is_ambiguous_is_refused(cli, saved):
    np.savez("two.npz", a=1, b=2)
    assert "holds 'a', 'b'; choose one" in cli.error("run", saved, "x=two.npz")
    assert "has no key 'c'; it has 'a', 'b'" in cli.error("run", saved, "x=two.npz[c]")
    assert "'x' is given twice" in cli.error("run", saved, "x=1", "x=2")
    assert "The inputs are 'bias': float32[], 'x': float32[?,2]" in cli.error("run", saved, "3")
    assert "several values have no name" in cli.error("run", graphs.echo("STRING"), "good", "morning")


def test_a_file_may_be_named_inside_a_list(cli):
    Path("a.py").write_text("import os")
    model = graphs.echo("STRING")
    assert cli.json("run", model, '["@a.py", "@@b", "c@d"]')["y:0"] == ["import os", "@b", "c@d"]
    assert "text that begins with @ is written with @@" in cli.error("run", model, '["@b.c"]')


def test_a_feature_gets_the_type_that_the_graph_declares(cli, saved):
    expected = {"age": [7], "height": [2.0], "name": ["7"]}
    assert cli.json("run", saved, "-s", "parse", '[{"age": 7.0, "height": 2, "name": 7}]') == expected
    assert cli.json("run", saved, "-s", "parse", "age=7", "height=2", "name=7") == expected
    assert "the feature 'age' cannot be 7.5" in cli.error("run", saved, "-s", "parse", "age=7.5")


def test_a_table_is_sent_to_predict(cli, saved):
    assert "whose records `tensorlet predict` scores" in cli.error("run", saved, "-s", "parse", "rows.csv")
