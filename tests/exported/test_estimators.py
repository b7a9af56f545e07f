"""Exports as Estimators made them: serialised Examples in, feature columns, and a signature for each kind of head."""

import numpy as np
import pytest
import tensorflow as tf

import tensorlet as tl
from tests.exported import harness
from tests.support.oracle import assert_same_array

v1 = tf.compat.v1
fc = v1.feature_column


def example(rng):
    """Each feature but the age may be absent, repeated or outside its vocabulary."""
    record = tf.train.Example()
    features = record.features.feature
    features["age"].float_list.value.append(rng.uniform(0, 80))
    if rng.random() < 0.5:
        features["grid"].float_list.value.extend(rng.normal(size=4))
    for key in ("tags", "city", "query", "title"):
        features[key].bytes_list.value.extend(map(str.encode, rng.choice(["a", "b", "c", "other"], rng.integers(4))))
    features["weights"].float_list.value.extend(rng.uniform(0.1, 1, len(features["tags"].bytes_list.value)))
    for key in ("level", "code", "user"):
        features[key].int64_list.value.extend(rng.integers(-1, 9, rng.integers(3)))
    return record.SerializeToString()


def wide_and_deep_columns(folder):
    (folder / "cities.txt").write_text("a\nb\nc\n")
    (folder / "codes.txt").write_text("3\n5\n7\n")
    age = fc.numeric_column("age", normalizer_fn=lambda x: x / 10)
    decade = fc.bucketized_column(age, [1, 3, 5])
    tags = fc.categorical_column_with_vocabulary_list("tags", ["a", "b"], num_oov_buckets=2)
    tags = fc.weighted_categorical_column(tags, "weights")
    city = fc.categorical_column_with_vocabulary_file("city", str(folder / "cities.txt"), default_value=1)
    code = fc.categorical_column_with_vocabulary_file("code", str(folder / "codes.txt"), None, 3, dtype=tf.int64)
    user = fc.categorical_column_with_hash_bucket("user", 7, tf.int64)
    level = fc.categorical_column_with_identity("level", 5, default_value=0)
    crossed = fc.crossed_column([decade, city, "query"], 50)
    texts = [fc.categorical_column_with_hash_bucket(key, 6) for key in ("query", "title")]
    return [age, decade, tags, city, code, level, crossed], [
        fc.numeric_column("grid", (2, 2), default_value=[[1, 2], [3, 4]]),
        *map(fc.indicator_column, (tags, code, level)),
        fc.embedding_column(city, 2, max_norm=0.5),
        fc.embedding_column(crossed, 4, combiner="sum"),
        fc.embedding_column(user, 2),
        *fc.shared_embedding_columns(texts, 3, combiner="sqrtn"),
    ]


def heads(examples, wide, deep):
    features = v1.parse_example(examples, fc.make_parse_example_spec(wide + deep))
    hidden = tf.nn.relu(fc.input_layer(features, deep))
    v1.summary.histogram("activations", hidden)
    logits = hidden @ v1.get_variable("kernel", [hidden.shape[1], 3]) + fc.linear_model(features, wide, 3, "mean")
    classes = tf.tile(tf.as_string(tf.range(3))[None], [tf.shape(logits)[0], 1])
    names = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(np.arange(3), ["x", "y", "z"]), "?")
    predictions = {"name": names.lookup(tf.argmax(logits, 1)), "hidden": hidden}
    return {
        "classification": v1.saved_model.classification_signature_def(examples, classes, tf.nn.softmax(logits)),
        "regression": v1.saved_model.regression_signature_def(examples, logits[:, :1]),
        "predict": v1.saved_model.predict_signature_def({"examples": examples}, predictions),
    }


@pytest.mark.filterwarnings("ignore:`layer.add_variable` is deprecated")
def test_a_wide_and_deep_export_gives_tensorflows_results(tmp_path):
    rng = np.random.default_rng(0)
    with tf.Graph().as_default(), v1.Session() as session:
        examples = v1.placeholder(tf.string, [None])
        with v1.variable_scope("model", use_resource=False, partitioner=v1.fixed_size_partitioner(2)):
            signatures = heads(examples, *wide_and_deep_columns(tmp_path))
        session.run([harness.randomize(v1.global_variables()), v1.tables_initializer()])
        builder = v1.saved_model.Builder(str(tmp_path / "export" / "1700000000"))
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            signatures,
            v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS),
            main_op=v1.tables_initializer(),
            strip_default_attrs=True,
        )
        builder.save()
        model = tl.load(tmp_path / "export")
        for name, signature in signatures.items():
            (key,), fetches = signature.inputs, {key: info.name for key, info in signature.outputs.items()}
            for size in (1, 5, 2, 3, 40) if name == "predict" else (6,):
                batch = [example(rng) for _ in range(size)]
                got = model.signatures[name]({key: batch})
                for output, expected in session.run(fetches, {examples: batch}).items():
                    assert_same_array(got[output].numpy(), expected, 1e-4, f"{output} of {name} for {size} examples")
