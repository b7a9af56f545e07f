"""`tensorlet predict` on a CSV file, beside TensorFlow with tf.data, and then on ten times the rows.

python -m benchmarks.predict [--rows N] [--rounds N]

Each run is a process of its own. TensorFlow parses, scores and formats whole batches inside a parallel `map`.
It runs both ways that it can: through the signature, with tf.Examples that EncodeProto builds, and straight
through the Keras model behind the signature, which saves it building and parsing them.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.worker import peak_megabytes

MODEL = Path(__file__).resolve().parents[2] / "shared" / "models" / "tfx_penguin_keras" / "model"
FEATURES = ["culmen_length_mm", "culmen_depth_mm", "flipper_length_mm", "body_mass_g"]
TENSORFLOW_BATCH = 8192
TITLES = {
    "tensorlet": "Tensorlet",
    "signature": "TensorFlow, the signature",
    "keras": "TensorFlow, the Keras model inside",
}


def write_rows(path, count, copies=1):
    import pyarrow as pa
    from pyarrow import csv

    table = pa.table(list(np.random.default_rng(0).random((len(FEATURES), count)).round(6)), FEATURES)
    with csv.CSVWriter(path, table.schema) as writer:
        for _ in range(copies):
            writer.write(table)


def clocks():
    return np.array([time.perf_counter(), time.process_time()])


def run_tensorlet(rows, output):
    """Its time includes loading and compiling the model, which the command does not report apart."""
    import tensorlet.cli.predict
    import tensorlet.scoring.job

    start = clocks()
    tensorlet.cli.main(["predict", str(MODEL), rows, "-o", output], standalone_mode=False)
    return clocks() - start


def run_tensorflow(rows, output, way):
    import tensorflow as tf

    def message(kind, field, *values):
        """One message for each row, with these values in one field."""
        sizes = tf.fill([len(values[0]), 1], len(values))
        return tf.io.encode_proto(sizes, [tf.stack(values, 1)], [field], f"tensorflow.{kind}")

    def entry(name, column):
        feature = message("Feature", "float_list", message("FloatList", "value", column))[:, None]
        fields, sizes = [tf.fill(tf.shape(feature), name), feature], tf.ones([len(column), 2], tf.int32)
        return tf.io.encode_proto(sizes, fields, ["key", "value"], "tensorflow.Features.FeatureEntry")

    def score(lines):
        columns = tf.io.decode_csv(lines, [0.0] * len(FEATURES))
        if way == "keras":  # The model's tf.Transform step leaves the features as they are.
            scores = model([column[:, None] for column in columns], False, None)
        else:
            features = message("Features", "feature", *[entry(*pair) for pair in zip(FEATURES, columns, strict=True)])
            scores = model.signatures["serving_default"](message("Example", "features", features))["output_0"]
        if output.endswith(".npz"):
            return scores
        return tf.strings.reduce_join(tf.strings.reduce_join(tf.as_string(scores), 1, separator=","), separator="\n")

    model = tf.saved_model.load(str(MODEL))
    start = clocks()
    lines = tf.data.TextLineDataset(rows, buffer_size=1 << 20).skip(1).batch(TENSORFLOW_BATCH)
    batches = lines.map(score, tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE).as_numpy_iterator()
    if output.endswith(".npz"):
        np.savez(output, output_0=np.concatenate(list(batches)))
    else:
        with open(output, "wb") as file:
            file.write(b"output_0_0,output_0_1,output_0_2\n")
            file.writelines(text + b"\n" for text in batches)
    return clocks() - start


def measure(way, rows, output):
    start, environment = time.perf_counter(), os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3"}
    command = [sys.executable, "-m", "benchmarks.predict", "--run", way, str(rows), str(output)]
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
    return [time.perf_counter() - start, *json.loads(done.stdout)]


def read_scores(path):
    from pyarrow import csv

    return np.load(path)["output_0"] if path.suffix == ".npz" else np.column_stack(csv.read_csv(path).columns)


def report(title, count, suffix, runs):
    process, scoring, cpu, megabytes = map(statistics.median, zip(*runs, strict=True))
    print(f"| {title} | {count:,} | {suffix} | {scoring:.2f} | {cpu:.2f} | {process:.2f} | {megabytes:.0f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3, help="how often the runtimes take turns")
    parser.add_argument("--run", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.run:
        way, rows, output = options.run
        seconds = run_tensorlet(rows, output) if way == "tensorlet" else run_tensorflow(rows, output, way)
        print(json.dumps([*seconds, peak_megabytes()]))
        return

    print("| | Rows | Output | Scoring (s) | Its CPU time (s) | Whole process (s) | Peak (MB) |")
    print("| --- | ---: | --- | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        write_rows(rows := Path(folder, "rows.csv"), options.rows)
        for suffix in (".csv", ".npz"):
            outputs = {way: Path(folder, way + suffix) for way in TITLES}
            rounds = [[measure(way, rows, outputs[way]) for way in TITLES] for _ in range(options.rounds)]
            for way, runs in zip(TITLES, zip(*rounds, strict=True), strict=True):
                np.testing.assert_allclose(read_scores(outputs["tensorlet"]), read_scores(outputs[way]), atol=1e-5)
                report(TITLES[way], options.rows, suffix, runs)
        write_rows(rows, options.rows, copies=10)
        runs = [measure("tensorlet", rows, Path(folder, "tenfold.csv")) for _ in range(options.rounds)]
        report(TITLES["tensorlet"], 10 * options.rows, ".csv", runs)


if __name__ == "__main__":
    main()
