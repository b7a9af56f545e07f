"""Published clients of libtensorflow, unchanged, on our library. `scripts/dev.py c-library` runs this.

It needs npm, Node's headers and G++. The packages are fetched once, into the user's cache.
"""

import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import tensorlet as tl
from tests.capi.building import run
from tests.capi.subjects import FIXTURES

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tensorlet-tests")
ESSENTIA = "essentia-tensorflow==2.1b6.dev1389"
TFJS_NODE = "@tensorflow/tfjs-node@4.22.0"
CLIENTS = Path(__file__).with_name("clients")


def cached(package, fetch):
    """The folder that `fetch` fills. One that it did not finish is never used."""
    folder = CACHE / package.replace("/", "-")
    if not folder.exists():
        partial = folder.with_name(f"{folder.name}.{os.getpid()}")
        partial.mkdir(parents=True)
        fetch(partial)
        partial.rename(folder)
    return folder


@pytest.fixture(scope="module")
def essentia(prefix, tmp_path_factory):
    """Its wheel, with our library in place of the one that it bundles."""

    def fetch(folder):
        run(sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", folder, ESSENTIA)

    [path] = cached(f"{ESSENTIA}-{sys.implementation.cache_tag}", fetch).glob("*.whl")
    site = tmp_path_factory.mktemp("essentia")
    with zipfile.ZipFile(path) as wheel:
        [bundled] = [name for name in wheel.namelist() if "/libtensorflow" in name]
        wheel.extractall(site, set(wheel.namelist()) - {bundled})
    (site / bundled).parent.mkdir(exist_ok=True)
    shutil.copy(prefix / "lib" / "libtensorflow.so.2", site / bundled)
    return site


def test_essentia_runs_a_frozen_graph_and_a_saved_model(essentia, tmp_path):
    random = np.random.default_rng(0)
    weights, features = (random.normal(size=shape).astype(np.float32) for shape in ((2, 3), (5, 2)))
    with tl.Graph().as_default() as graph:
        tl.identity(tl.tanh(tl.placeholder(tl.float32, [None, 2], name="x") @ weights), name="y")
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    # Essentia opens a new session on a SavedModel's graph, so on any library it can run only one without variables.
    double = tl.function(lambda x: 2 * x @ weights).get_concrete_function(tl.TensorSpec([None, 2], tl.float32))
    tl.save({}, tmp_path / "saved", signatures=double)
    path = os.pathsep.join([str(essentia), os.environ.get("PYTHONPATH", "")])
    arguments = tmp_path / "graph.pb", tmp_path / "saved", json.dumps(features.tolist())
    result = run(sys.executable, CLIENTS / "essentia_client.py", *arguments, env=os.environ | {"PYTHONPATH": path})
    found = json.loads(result.stdout)
    np.testing.assert_allclose(found["frozen"], np.tanh(features @ weights), atol=1e-6)
    np.testing.assert_allclose(found["saved"], 2 * features @ weights, atol=1e-5)
    assert "absent" in found["error"]
    assert found["ran_on_tensorlet"]


@pytest.fixture(scope="module")
def tfjs_node(startable):
    """Its install script would download TensorFlow, so the binding is built here as its binding.gyp says."""

    def fetch(folder):
        run("npm", "install", "--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund", TFJS_NODE)

    modules = cached(TFJS_NODE, fetch) / "node_modules"
    package = modules / "@tensorflow" / "tfjs-node"
    node_headers = Path(shutil.which("node")).resolve().parents[1] / "include" / "node"
    binding = package / "lib" / "napi-v8" / "tfjs_binding.node"
    binding.parent.mkdir(parents=True, exist_ok=True)
    includes = f"-I{startable / 'include'}", f"-I{node_headers}", "-DNODE_GYP_MODULE_NAME=tfjs_binding"
    linking = f"-L{startable / 'lib'}", f"-Wl,-rpath,{startable / 'lib'}", "-ltensorflow", "-ltensorflow_framework"
    run("c++", "-shared", "-fPIC", *includes, *package.glob("binding/*.cc"), *linking, "-o", binding)
    return modules


def test_tfjs_node_runs_eager_ops_a_saved_model_and_training(tfjs_node):
    environment = {"PATH": os.environ["PATH"], "NODE_PATH": str(tfjs_node)}
    result = run("node", CLIENTS / "tfjs_client.js", FIXTURES / "dense", env=environment)
    found = json.loads(result.stdout.splitlines()[-1])
    assert found.pop("backend") == "tensorflow"
    assert found.pop("savedModel") == [[14.5, 19.5]]
    assert found.pop("strings") == ["short", "too long to be held in the struct"]
    assert "MatMul" in found.pop("error")
    assert len(found) > 20
    for name, (ours, javascript) in found.items():
        np.testing.assert_allclose(ours, javascript, 1e-4, 1e-5, err_msg=name)
