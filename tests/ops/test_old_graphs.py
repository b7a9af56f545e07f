"""Ops that TensorFlow runs only in a graph, some only in one of an old version."""

import time

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.function import Defun

import tensorlet as tl
from tensorlet.core.apply import raw
from tests.support import oracle

v1 = tf.compat.v1
X = np.random.default_rng(0).normal(size=(4, 3)).astype(np.float32)
OLD_VERSION = 15


def graph_of(build):
    with tf.Graph().as_default() as graph:
        tf.identity(build(v1.placeholder(tf.float32, X.shape, "x")), "y")
    return graph.as_graph_def()


def assert_runs_as_in_tensorflow(message, folder):
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(message, name="")
        expected = session.run("y:0", {"x:0": X})
    (folder / "graph.pb").write_bytes(message.SerializeToString())
    for backend in ("numpy", "native"):
        function = tl.load(folder / "graph.pb", backend=backend).prune(["x:0"], ["y:0"])
        oracle.assert_same_array(function({"x:0": X})["y:0"].numpy(), expected)
    return function


def downgraded(message, version):
    """The graph as TensorFlow 0.x wrote it: handles are strings, and flows start from constants."""
    old = v1.GraphDef.FromString(message.SerializeToString())
    old.versions.producer = OLD_VERSION
    flows = {f"{node.name}:1": f"{node.name}/flow" for node in old.node if node.op == "TensorArrayV3"}
    ops = {node.name: node.op for node in old.node}
    for node in old.node:
        node.input[:] = [flows.get(name, name) for name in node.input]
        if node.op.startswith("TensorArray"):
            node.op = node.op.replace("V3", version)
            node.attr.pop("identical_element_shapes", None)
        elif node.op.startswith("Stack"):
            del node.input[: node.op == "StackV2"]
            node.op = node.op.removesuffix("V2")
        elif "T" in node.attr and node.attr["T"].type == tf.resource.as_datatype_enum:
            node.attr["T"].type = tf.string.as_datatype_enum
            node.op = "Ref" * (not version or ops[node.input[0]] == "StackV2") + node.op
    for name in flows.values():
        flow = old.node.add(name=name, op="Const")
        flow.attr["dtype"].type = tf.float32.as_datatype_enum
        flow.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(0.0))
    return old


def scanned(x):
    return tf.scan(lambda state, row: tf.tanh(state * row), x)


def with_gradient(x):
    return tf.gradients(scanned(x) ** 2, x)[0]


def split_and_joined(x):
    array = tf.TensorArray(tf.float32, 2, infer_shape=False).split(x, [1, 3])
    return array.concat() * tf.cast(array.size(), tf.float32)


@pytest.fixture
def tf1_control_flow():
    v1.disable_control_flow_v2()
    yield
    v1.enable_control_flow_v2()


@pytest.mark.usefixtures("tf1_control_flow")
@pytest.mark.parametrize("version", ["", "V2"])
@pytest.mark.parametrize("build", [scanned, with_gradient, split_and_joined])
def test_old_tensor_arrays_and_stacks(build, version, tmp_path):
    assert_runs_as_in_tensorflow(downgraded(graph_of(build), version), tmp_path)


@pytest.mark.usefixtures("tf1_control_flow")
def test_a_loop_over_old_tensor_arrays_has_a_gradient(tmp_path):
    """Only a list has one, so this shows that the arrays became lists."""
    function, x = assert_runs_as_in_tensorflow(downgraded(graph_of(scanned), "V2"), tmp_path), tl.constant(X)
    with tl.GradientTape() as tape:
        tape.watch(x)
        y = function({"x:0": x})["y:0"]
    np.testing.assert_allclose(
        tape.gradient(y, x), tl.check_gradient(lambda x: function({"x:0": x})["y:0"], [X]), atol=2e-3
    )


def test_old_tensor_arrays_work_outside_a_graph():
    with oracle.numpy_mode():
        first = raw.TensorArray(4, dtype="float32")
        packed = raw.TensorArrayPack(first, raw.TensorArrayUnpack(first, X, 0.0), dtype="float32")
        second = raw.Identity(raw.TensorArrayV2(4, dtype="float32"))
        flow = raw.TensorArrayScatterV2(second, [3, 2, 1, 0], packed, 0.0)
        np.testing.assert_array_equal(raw.TensorArrayReadV2(second, 3, flow, dtype="float32").numpy(), X[0])
        with pytest.raises(tl.errors.InvalidArgumentError, match="names no tensor array"):
            raw.TensorArraySizeV2(["a", "b"], flow)


@pytest.mark.parametrize("bounds", [(0, 7, 2), (3, -2, -1), (2, 2, 0)])
def test_for(bounds, tmp_path):
    body = Defun(tf.int32, tf.float32)(lambda index, x: tf.sin(x) + tf.cast(index, tf.float32))
    counted = dict(zip(("start", "limit", "delta"), bounds, strict=True))
    assert_runs_as_in_tensorflow(graph_of(lambda x: tf.raw_ops.For(**counted, input=[x], body=body)[0]), tmp_path)


@pytest.mark.parametrize("has_rule", [False, True])
def test_the_symbolic_gradient_of_a_function(has_rule, tmp_path):
    rule = Defun(tf.float32, tf.float32, tf.int32, tf.float32)(lambda a, b, n, grad: (grad * 7, grad * a, n * 0))
    define = Defun(tf.float32, tf.float32, tf.int32, **({"grad_func": rule} if has_rule else {}))
    function = define(lambda a, b, axis: tf.sin(a) * b * b * tf.cast(axis, tf.float32))

    def build(x):
        function.add_to_graph(v1.get_default_graph())
        types = [tf.float32, tf.float32, tf.int32]
        name = v1.NameAttrList(name=function.name)
        first, second, _ = tf.raw_ops.SymbolicGradient(input=[x, x, 2, x + 1], Tout=types, f=name)
        return first - 2 * second

    assert_runs_as_in_tensorflow(graph_of(build), tmp_path)


def test_parallel_concat(tmp_path):
    assert_runs_as_in_tensorflow(graph_of(lambda x: tf.parallel_stack([x, x * 2])), tmp_path)


def test_an_untagged_tensor_summary_has_its_nodes_name(tmp_path):
    message = graph_of(lambda x: tf.strings.length(tf.raw_ops.TensorSummary(tensor=x, name="a_long_name")))
    assert_runs_as_in_tensorflow(message, tmp_path)


@pytest.mark.parametrize(("channels", "dtype", "most"), [(1, tf.float32, 3), (3, tf.float16, 1), (4, tf.uint8, 2)])
def test_image_summaries(channels, dtype, most, tmp_path):
    def build(x):
        pixels = tf.stack([x, tf.abs(x), tf.math.log(x)])[..., None] * tf.range(1.0, channels + 1)
        pixels = tf.abs(x)[None, ..., None] * [9, 20, 50, 99] if dtype == tf.uint8 else pixels
        return tf.raw_ops.ImageSummary(tag="x", tensor=tf.cast(pixels, dtype), max_images=most)[None]

    assert_runs_as_in_tensorflow(graph_of(build), tmp_path)


def test_a_boosted_trees_bucket_is_that_of_the_first_boundary_not_below_the_value():
    """TensorFlow has lost the kernel, which the exports of TensorFlow Transform still use."""
    values = np.float32([-3, -2, 0, 0.2, 3, 4])
    got = raw.BoostedTreesBucketize([values, values[:2]], [np.float32([-2, 0, 0.5, 3]), np.float32([])])
    assert [buckets.numpy().tolist() for buckets in got] == [[0, 0, 1, 2, 3, 3], [0, 0]]


def test_the_clock_is_read_at_each_call():
    now = tl.function(lambda: raw.Timestamp())
    times = [time.time(), float(now()), time.time(), float(now()), time.time()]
    assert times == sorted(times)
    assert times[1] < times[3]


def test_a_model_writes_its_summaries_only_if_it_may_write_files(tmp_path):
    module = tf.Module()
    module.writer = tf.summary.create_file_writer(str(tmp_path / "logs"), experimental_trackable=True)

    @tf.function(input_signature=[tf.TensorSpec([], name="x")])
    def serve(x):
        with module.writer.as_default():
            tf.summary.write("x", x, step=1)
        common = {"writer": module.writer._resource, "step": 1, "tag": "t"}
        tf.raw_ops.WriteImageSummary(**common, tensor=tf.fill([1, 1, 1, 1], x), bad_color=[0])
        tf.raw_ops.WriteAudioSummary(**common, tensor=tf.fill([1, 1], x), sample_rate=8000.0)
        return {"y": x + 1}

    tf.saved_model.save(module, tmp_path / "model", serve)
    module.writer.close()
    before = {path: path.read_bytes() for path in (tmp_path / "logs").iterdir()}
    assert tl.load(tmp_path / "model").signatures["serving_default"](x=1.0)["y"].numpy() == 2
    assert {path: path.read_bytes() for path in (tmp_path / "logs").iterdir()} == before
    with tl.load(tmp_path / "model", allow_files=True) as trusted:
        trusted.signatures["serving_default"](x=1.0)
    (written,) = {*(tmp_path / "logs").iterdir()} - {*before}
    events = tf.compat.v1.train.summary_iterator(str(written))
    assert {value.tag for event in events for value in event.summary.value} == {"x", "t/image/0", "t/audio/0"}
