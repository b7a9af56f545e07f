"""A pass over each of some ordinary input pipelines, beside TensorFlow's in the same process.

python -m benchmarks.data [--rounds N] [--examples N]
"""

import argparse
import os
import statistics
import tempfile
import time

import numpy as np

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import tensorflow as tf

import tensorlet as tl

BATCH = 64


def write_files(folder, pixels, labels):
    with tf.io.TFRecordWriter(f"{folder}/examples") as writer:
        for row, label in zip(pixels, labels, strict=True):
            example = tf.train.Example()
            example.features.feature["x"].float_list.value[:] = row.reshape(-1)[:32]
            example.features.feature["y"].int64_list.value[:] = [label]
            writer.write(example.SerializeToString())
    with open(f"{folder}/lines", "w") as file:
        file.writelines(
            " ".join(map(str, row[0, : 5 + label])) + "\n" for row, label in zip(pixels, labels, strict=True)
        )


def pipelines(t, folder, pixels, labels):
    data, auto = t.data, t.data.AUTOTUNE
    arrays = data.Dataset.from_tensor_slices((pixels, labels))
    features = {"x": t.io.FixedLenFeature([32], t.float32), "y": t.io.FixedLenFeature([], t.int64)}
    records = data.TFRecordDataset(f"{folder}/examples")
    photo = tf.io.encode_jpeg(np.resize(pixels, (256, 256, 3)) // 8).numpy()

    def scaled(x, y):
        return t.cast(x, t.float32) / 255, y

    def ids(line):
        return t.strings.to_hash_bucket_fast(t.strings.split(line), 1000)

    def resized(content):
        return t.image.resize(t.io.decode_jpeg(content, 3), [224, 224]) / 255

    generated = data.Dataset.from_generator(lambda: pixels, output_signature=t.TensorSpec([28, 28], t.uint8))
    return {
        "arrays, one by one": arrays,
        "shuffle, batch": arrays.shuffle(1000, 1).batch(BATCH),
        "batch, map, prefetch": arrays.batch(BATCH).map(scaled).prefetch(auto),
        "map, shuffle, batch, prefetch": arrays.map(scaled, auto).shuffle(1000, 1).batch(BATCH).prefetch(auto),
        "TFRecord, batch, parse": records.batch(BATCH).map(lambda x: t.io.parse_example(x, features)),
        "TFRecord, parse, batch": records.map(lambda x: t.io.parse_single_example(x, features)).batch(BATCH),
        "lines, split, padded batch": data.TextLineDataset(f"{folder}/lines").map(ids).padded_batch(BATCH),
        "generator, batch": generated.batch(BATCH),
        "JPEG, resize, batch": data.Dataset.from_tensors(photo).repeat(len(labels) // 40).map(resized, auto).batch(16),
    }


def one_pass(dataset):
    """The seconds that it takes on the clock, and of the CPU."""
    start, used = time.perf_counter(), time.process_time()
    for _ in dataset:
        pass
    return time.perf_counter() - start, time.process_time() - used


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5, help="how often the two runtimes take turns")
    parser.add_argument("--examples", type=int, default=10_000)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    pixels, labels = rng.integers(0, 256, (options.examples, 28, 28), np.uint8), rng.integers(0, 10, options.examples)
    with tempfile.TemporaryDirectory() as folder:
        write_files(folder, pixels, labels)
        ours, theirs = (pipelines(t, folder, pixels, labels) for t in (tl, tf))
        print(f"{'median pass, in milliseconds':32}{'Tensorlet':>10}{'TensorFlow':>12}{'ratio':>8}{'CPU ratio':>11}")
        for name in ours:
            pair = ours[name], theirs[name]
            for got, expected in zip(*(tf.nest.flatten(next(iter(dataset))) for dataset in pair), strict=True):
                np.testing.assert_allclose(got.numpy(), expected.numpy(), atol=0.02)
            times = [[one_pass(dataset) for dataset in pair] for _ in range(options.rounds)]
            (our, our_cpu), (their, their_cpu) = (
                map(statistics.median, zip(*side, strict=True)) for side in zip(*times, strict=True)
            )
            print(f"{name:32}{our * 1e3:10.1f}{their * 1e3:12.1f}{our / their:8.2f}{our_cpu / their_cpu:11.2f}")


if __name__ == "__main__":
    main()
