"""Keras gives the same on our back end as on TensorFlow's: values, dtypes, shapes, gradients and training curves."""

import ast
import pickle
import subprocess
import sys

import pytest

from tests.keras.backend import layer_cases, op_cases, programs
from tests.keras.backend.comparison import assert_agreement
from tests.support.shared import PROJECT

# They wrap another framework's models, or are no layer that a model could hold.
NO_CASE = {"FlaxLayer", "JaxLayer", "TorchModuleWrapper", "InputSpec", "Layer", "Wrapper"}
IN_PROGRAMS = {"InputLayer", "TFSMLayer"}


def called_in(sources):
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    return {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}


def run(backend, folder):
    command = [sys.executable, "-m", "tests.keras.backend.runner", backend, folder]
    finished = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stderr[-3000:]
    return pickle.loads((folder / f"{backend}.pickle").read_bytes())


@pytest.mark.timeout(900)
def test_every_function_layer_and_program_agrees_with_tensorflow(tmp_path, subtests):
    """It is one test, so that each back end starts once however the tests are spread over processes."""
    ours, theirs = run("tensorlet", tmp_path), run("tensorflow", tmp_path)
    with subtests.test("TensorFlow is not imported"):
        assert not [name for name in ours["modules"] if name.partition(".")[0] == "tensorflow"]
    with subtests.test("every function has a case"):
        assert len(theirs["functions"]) > 300
        assert not set(theirs["functions"]) - called_in(op_cases.CASES)
    with subtests.test("every layer has a case"):
        assert set(theirs["layers"]) - called_in(layer_cases.CASES) == NO_CASE | IN_PROGRAMS
    for name in [*op_cases.CASES, *layer_cases.CASES, *programs.CASES]:
        with subtests.test(name):
            assert_agreement(ours["outcomes"][name], theirs["outcomes"][name])
