"""Event files, as TensorFlow reads them, held to those that it writes."""

import os
import pathlib

import numpy as np
import pytest
import tensorflow

import tensorlet.compat as tf
from tests.compat.programs_v1 import failure

PIXELS = np.random.default_rng(0).uniform(-0.2, 1.2, (4, 2, 3, 3)).astype(np.float32)
CLIPS = PIXELS.reshape(4, 9, 2)


def events(folder):
    """Those of the folder's files, oldest first, without what depends on the time or the writer."""
    paths = sorted(pathlib.Path(folder).glob("events.out.tfevents.*"), key=os.path.getmtime)
    found = [event for path in paths for event in tensorflow.compat.v1.train.summary_iterator(str(path))]
    for event in found:
        assert event.wall_time > 1e9
        event.ClearField("wall_time")
        event.ClearField("source_metadata")
    return found


def values(folder):
    return [value for event in events(folder) for value in event.summary.value]


def defaults_and_conditions(tf, folder):
    summary, writer = tf.summary, tf.summary.create_file_writer(folder)
    metadata = tf.compat.v1.SummaryMetadata(display_name="é", plugin_data={"plugin_name": "p", "content": b"\xff"})
    said = [summary.write("no writer", 1, 0), summary.should_record_summaries()]
    with writer.as_default():
        said += [summary.write("a b/é", [[1.5, 2]], 7, metadata), failure(lambda: summary.write("no step", 1))]
        with writer.as_default(step=(step := tf.Variable(3, dtype=tf.int64))):
            said += [summary.write("text", ["x", ""]), summary.write("own step", True, np.int64(2**40))]
            step.assign_add(1)
            with tf.name_scope("outer"), summary.experimental.summary_scope("in ner") as (tag, _):
                summary.write(tag, lambda: tf.constant(1, tf.int8))
            for condition in (False, tf.constant(True), lambda: step > 4):
                with summary.record_if(condition):
                    said += [summary.write("maybe", 1), summary.should_record_summaries()]
            with summary.create_noop_writer().as_default():
                summary.write("under a writer that is none", 1)
        parts = [tf.raw_ops.ScalarSummary(tags=tag, values=1.5) for tag in "pq"]
        said += [summary.experimental.write_raw_pb(parts, 1), summary.experimental.get_step()]
        said += [failure(lambda: summary.experimental.write_raw_pb(b"\xff", 1)), failure(lambda: summary.graph(1))]
        said += [failure(lambda: summary.write("two steps", 1, [1, 2]))]
        summary.graph(tf.compat.v1.GraphDef(node=[{"name": "n", "op": "NoOp"}]))
    writer.close()
    return [*said, writer.close(), writer.flush(), failure(writer.as_default)]


def traces(tf, folder):
    writer, step = tf.summary.create_file_writer(folder), tf.Variable(0, dtype=tf.int64)

    @tf.function
    def train(x):
        with writer.as_default(step), tf.summary.record_if(lambda: step % 2 == 0):
            for _ in tf.range(3):
                step.assign_add(1)
                with tf.name_scope("loop"), tf.summary.experimental.summary_scope("x") as (tag, _):
                    tf.summary.write(tag.rpartition("while/")[2], x * tf.cast(step, x.dtype))
            return tf.summary.write("last", x)

    made = []
    with tf.name_scope("caller"):
        tf.function(lambda: None if made else made.append(tf.Variable(1, name="v")))()
        return [made[0].name, *(train(tf.constant(x)) for x in (1.0, 2.0, 3.0))]


def queues(tf, folder):
    writer, counts = tf.summary.create_file_writer(folder, max_queue=2, filename_suffix=".mine"), []
    with writer.as_default():
        for step in range(4):
            tf.summary.write("x", step, step)
            counts.append(len(values(folder)))
        tf.summary.flush()
        return [*counts, len(values(folder)), os.listdir(folder)[0].endswith(".mine")]


def raw_ops(tf, folder):
    ops, handle = tf.raw_ops, tf.raw_ops.SummaryWriter(shared_name=folder)
    common = {"writer": handle, "step": 2, "tag": "t"}
    early = failure(lambda: ops.WriteScalarSummary(**common, value=1))
    ops.CreateSummaryFileWriter(writer=handle, logdir=folder, max_queue=99, flush_millis=9999, filename_suffix="")
    ops.WriteScalarSummary(**common, value=3)
    ops.WriteHistogramSummary(**common, values=[1.0, -2.0, 1.0])
    ops.WriteImageSummary(**common, tensor=PIXELS, bad_color=[1, 2, 3], max_images=2)
    ops.WriteAudioSummary(**common, tensor=CLIPS, sample_rate=8000.0, max_outputs=1)
    ops.CloseSummaryWriter(writer=handle)
    return [early]


def writer_in_a_graph(tf, folder):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        writer, x = tf.summary.create_file_writer(folder), tf.compat.v1.placeholder(tf.int64, [])
        with writer.as_default(), tf.summary.record_if(x > 0):
            tf.summary.write("x", x, x)
        session.run(writer.init())
        said = [session.run(tf.compat.v1.summary.all_v2_summary_ops(), {x: step})[0] for step in range(3)]
        session.run(writer.flush())
        return said


def version_1(tf, folder):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [])
        made = [v1.summary.scalar("loss (all)", x), v1.summary.scalar("loss (all)", 2 * x)]
        with v1.name_scope("layer"):
            made += [v1.summary.histogram("w", [x, 1], family="f"), v1.summary.image("seen", PIXELS, 2)]
        made += [v1.summary.audio("heard", CLIPS[..., 0], 8000), v1.summary.text("said", tf.constant("hi"))]
        made += [v1.summary.tensor_summary("t", x, "about", display_name="T"), v1.summary.scalar("aside", x, ["other"])]
        made += [
            v1.summary.merge_all(),
            v1.summary.merge_all(scope="layer", name="some"),
            v1.summary.merge_all("other"),
        ]
        with v1.summary.FileWriter(folder) as writer:
            for step, merged in enumerate([made[-3], *made[-3:]]):
                writer.add_summary(session.run(merged, {x: step}), step)
            writer.add_summary(v1.Summary(value=[v1.Summary.Value(tag="by hand", simple_value=1)]))
            writer.add_session_log(v1.SessionLog(status=v1.SessionLog.START), 5)
            writer.add_run_metadata(v1.RunMetadata(), "run")
        (path,) = pathlib.Path(folder).iterdir()
        steps = [event.step for event in v1.train.summary_iterator(str(path))]
        return [*(summary.name for summary in made), v1.summary.merge_all("none"), *steps]


@pytest.mark.parametrize("program", [defaults_and_conditions, traces, queues, raw_ops, writer_in_a_graph, version_1])
def test_a_program_writes_tensorflows_events(program, tmp_path):
    def outcome(module, folder):
        said = [x.numpy() if hasattr(x, "numpy") else x for x in program(module, str(folder))]
        return said, events(folder)

    ours = outcome(tf, tmp_path / "ours")
    assert ours == outcome(tensorflow, tmp_path / "theirs")
    assert len(ours[1]) > 2


def written(folder, traced, function, data, **options):
    """The plugin's name and the tensor. TensorFlow has these functions only with the package `tensorboard`."""
    writer = tf.summary.create_file_writer(folder)

    def write(x):
        with writer.as_default(), tf.name_scope("scope"):
            function("name", x, step=1, description="about", **options)

    data = tf.constant(data)
    (tf.function(write, [tf.TensorSpec([None] * data.ndim, data.dtype)]) if traced else write)(data)
    (value,) = values(folder)
    assert (value.tag, value.metadata.summary_description) == ("scope/name", "about")
    return value.metadata.plugin_data.plugin_name, tensorflow.make_ndarray(value.tensor)


@pytest.mark.parametrize("traced", [False, True])
def test_each_kind_is_the_tensor_that_its_plugin_reads(traced, tmp_path):
    plugin, number = written(tmp_path / "s", traced, tf.summary.scalar, 3)
    assert (plugin, number, number.dtype) == ("scalars", 3, np.float32)
    assert written(tmp_path / "t", traced, tf.summary.text, "é") == ("text", "é".encode())
    plugin, files = written(tmp_path / "i", traced, tf.summary.image, PIXELS, max_outputs=2)
    pngs = tensorflow.io.encode_png(tensorflow.image.convert_image_dtype(PIXELS[:2], "uint8", saturate=True))
    assert (plugin, files.tolist()) == ("images", [b"3", b"2", *pngs.numpy()])
    plugin, files = written(tmp_path / "a", traced, tf.summary.audio, CLIPS, sample_rate=8000)
    assert (plugin, files.tolist()) == ("audio", [[tensorflow.audio.encode_wav(x, 8000), b""] for x in CLIPS[:3]])


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize(
    ("data", "rows"),
    [
        ([[0, 1], [1, 4]], [[0, 2, 3], [2, 4, 1]]),
        ([5.0, 5.0], [[5, 5, 0], [5, 5, 2]]),
        ([], [[0, 0, 0], [0, 0, 0]]),
        ([1.0, np.nan], [[np.nan, np.nan, 0], [np.nan, np.nan, 0]]),
    ],
)
def test_a_histogram_has_even_buckets(data, rows, traced, tmp_path):
    plugin, table = written(tmp_path, traced, tf.summary.histogram, data, buckets=2)
    assert plugin == "histograms"
    np.testing.assert_array_equal(table, np.array(rows, np.float64), strict=True)


def test_a_summary_of_tensorflow_1_goes_to_the_default_writer(tmp_path):
    with tf.summary.create_file_writer(tmp_path).as_default(step=4), tf.name_scope("scope"):
        tf.compat.v1.summary.scalar("a b", 2.0, family="f")
    assert [(event.step, event.summary.value[0].tag) for event in events(tmp_path)[1:]] == [(4, "f/scope/f/a_b")]


def test_a_file_writer_starts_with_its_graph(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.constant(1, name="one")
        tf.compat.v1.summary.FileWriter(tmp_path, graph).close()
    assert [node.name for node in tensorflow.compat.v1.GraphDef.FromString(events(tmp_path)[1].graph_def).node] == [
        "one"
    ]


def test_waiting_events_are_written_once_when_python_exits(python, tmp_path):
    code = """
        import os, tensorlet.compat as tf
        tf.summary.create_file_writer("logs").set_as_default()
        tf.summary.scalar("x", 1, 1)
        if hasattr(os, "fork") and os.fork():
            os.wait()
    """
    python("app.py", code=code)
    assert [value.tag for value in values(tmp_path / "logs")] == ["x"]
