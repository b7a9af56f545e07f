import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from tests.serving.servers import config_text, publish, serving, write

DTYPES = ["float32", "float64", "bool", "string", "int8", "int16", "int32", "int64", "uint8", "uint32", "uint64"]
UNCARRIED = ["float16", "bfloat16", "uint16", "complex64", "complex128"]


def traced(body, **specs):
    named = {key: tf.TensorSpec(*spec, name=key) for key, spec in specs.items()}
    return tf.function(body, autograph=False).get_concrete_function(**named)


def save_zoo(folder):
    """One signature for each thing that a test needs."""
    root, floats, records = tf.Module(), ([None], tf.float32), ([None], tf.string)
    root.count = tf.Variable(0)

    def parsed(inputs):
        features = {
            "x": tf.io.FixedLenFeature([], tf.float32),
            "n": tf.io.FixedLenFeature([], tf.int64, 0),
            "label": tf.io.FixedLenFeature([], tf.string, "no"),
        }
        found = tf.io.parse_example(inputs, features)
        return found["x"] + tf.cast(found["n"], tf.float32), found["label"]

    def classify(inputs):
        x, label = parsed(inputs)
        return {"scores": tf.stack([x, -x], 1), "classes": tf.stack([label, tf.fill(tf.shape(x), "rest")], 1)}

    def spin(n):
        return {"y": tf.while_loop(lambda i: i < n[0], lambda i: (i + 1,), [tf.constant(0, tf.int64)])[0][None]}

    signatures = {
        "serving_default": traced(lambda x: {"y": x * 0.5 + 2}, x=floats),
        "pair": traced(lambda a, b: {"sum": a + 1, "same": b}, a=([None, None], tf.float32), b=records),
        "total": traced(lambda x: {"y": tf.reduce_sum(x)}, x=floats),
        "uneven": traced(lambda x: {"all": x, "first": x[:1]}, x=floats),
        "blobs": traced(lambda x: {"x_bytes": x, "text": x}, x=records),
        "halve": traced(lambda x: {"y": tf.cast(x, tf.float16)}, x=floats),
        "classify": traced(classify, inputs=records),
        "scores": traced(lambda inputs: {"scores": classify(inputs)["scores"]}, inputs=records),
        "regress": traced(lambda inputs: {"outputs": parsed(inputs)[0][:, None]}, inputs=records),
        "misshapen": traced(lambda inputs: {"outputs": classify(inputs)["scores"], "scores": inputs}, inputs=records),
        "rows": traced(
            lambda x: {"x": x, "rows": tf.fill(tf.shape(x)[:1], tf.shape(x)[0])}, x=([None, None], tf.float32)
        ),
        "pick": traced(lambda n: {"y": tf.gather([10, 20], n)}, n=([None], tf.int32)),
        "count": traced(lambda n: {"y": root.count.assign_add(n[0])[None]}, n=([None], tf.int32)),
        "spin": traced(spin, n=([None], tf.int64)),
        "read": traced(lambda path: {"y": tf.io.read_file(path)}, path=([], tf.string)),
        "scaled": traced(lambda x, by: {"y": x * by}, x=floats, by=([], tf.float32)),
        "python": traced(lambda x: {"y": tf.numpy_function(abs, [x], tf.float32)}, x=floats),
        **{name: traced(lambda x: {"y": x}, x=(None, name)) for name in [*DTYPES, *UNCARRIED]},
    }
    tf.saved_model.save(root, str(folder), signatures)
    saved = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    definitions = saved.meta_graphs[0].signature_def
    definitions["scaled"].defaults["by"].CopyFrom(tf.make_tensor_proto(3.0))
    definitions["regress"].method_name = "tensorflow/serving/regress"
    (folder / "saved_model.pb").write_bytes(saved.SerializeToString())


@pytest.fixture(scope="session")
def zoo_path(tmp_path_factory):
    """A base path with the version 7."""
    save_zoo(folder := tmp_path_factory.mktemp("zoo_source"))
    return publish(folder, tmp_path_factory.mktemp("zoo"), 7).parent


@pytest.fixture(scope="session")
def lines(tmp_path_factory):
    """The folders of models that multiply by 1, 2 and 3. Each has weights and an asset."""
    folders = {}
    (words := tmp_path_factory.mktemp("words") / "words.txt").write_text("a\n")
    for slope in (1, 2, 3):
        root, folders[slope] = tf.Module(), tmp_path_factory.mktemp("line")
        root.slope, root.words = tf.Variable(float(slope)), tf.saved_model.Asset(str(words))
        signature = traced(lambda x, root=root: {"y": x * root.slope}, x=([None], tf.float32))
        tf.saved_model.save(root, str(folders[slope]), signature)
    return folders


@pytest.fixture(scope="session")
def server(zoo_path, lines, tmp_path_factory):
    """The zoo, and the lines 1 and 2 under a name that needs escaping. Tests must not change it."""
    base = tmp_path_factory.mktemp("lines")
    for slope in (1, 2):
        publish(lines[slope], base, slope)
    more = "model_version_policy { all {} } version_labels { key: 'old one' value: 1 }"
    config = write(base / "models.config", config_text(**{"zoo": zoo_path, "line": (base, more), "é/b:c": base}))
    with serving(model_config_file=config, file_system_poll_wait_seconds=0) as client:
        yield client


@pytest.fixture
def base(tmp_path, lines):
    """A base path whose version 1 is the line 1."""
    return publish(lines[1], tmp_path / "base", 1).parent
