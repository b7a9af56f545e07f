"""Keras on Tensorlet beside Keras on TensorFlow, over the six generated networks.

python3 scripts/dev.py bench keras_models [NAME ...] [--rounds N] [--work FOLDER]

For each network, each back end starts a process that imports Keras, loads a .keras file and predicts one example. That
gives the start and the peak memory. The processes then compile a step, must agree on its results, and take turns at it.
Each figure is the median over the rounds. TensorFlow runs with oneDNN and without it, and the faster counts. A mode
that takes half as long again as the other sits out the later rounds, and one that takes five times as long for one
example sits out them all: on some CPUs, oneDNN needs seconds for it.

"predict" is one call of `model.predict` on a batch of the size that `fit` uses, and "predict 1" on one example. On
TensorFlow each such call also builds a dataset, so "on batch" gives `predict_on_batch`, which is the step alone. "fit
step" is the time from one batch of `model.fit` to the next, with Adam, so it leaves out what a call of `fit` costs.
"""

import argparse
import compileall
import contextlib
import importlib
import importlib.util
import json
import os
import runpy
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

BATCH_SIZES = {"resnet50": 8, "mobilenetv2": 16, "efficientnetb0": 8, "encoder": 8, "lstm": 32, "mlp": 64}
RUNNERS = {"tensorlet": {}, "plain": {"TF_ENABLE_ONEDNN_OPTS": "0"}, "onednn": {"TF_ENABLE_ONEDNN_OPTS": "1"}}
MEASURES = {
    "start": "start (s)",
    "memory": "peak (MB)",
    "one": "predict 1 (ms)",
    "batch": "predict (ms)",
    "step": "on batch (ms)",
    "fit": "fit step (ms)",
}
TIMED = ["one", "batch", "step", "fit"]
PAUSE_SECONDS = 0.05  # For the threads of the last process to stop spinning.


def keras_on(runner):
    if runner == "tensorlet":
        return importlib.import_module("tensorlet.keras").load_keras()
    return importlib.import_module("keras")


def make(*paths):
    keras = keras_on("plain")
    makers = runpy.run_path(Path(__file__).resolve().parents[2] / "shared" / "bench" / "make_models.py")["MODELS"]
    for path in map(Path, paths):
        keras.utils.set_random_seed(0)
        makers[path.stem]().save(path)


def examples(model, count):
    rng, (spec,) = np.random.default_rng(0), model.inputs
    shape = (count, *spec.shape[1:])
    return rng.integers(0, 30000, shape, np.int32) if spec.dtype == "int32" else rng.random(shape, np.float32)


def serve(runner, name, path):
    """Each line of the input names a measure, and a time to spend on it. With no time, the answer is its results."""
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    keras = keras_on(runner)
    model = keras.models.load_model(path)
    first = model.predict(examples(model, 1), verbose=0)
    from benchmarks.worker import median_seconds, peak_megabytes

    print(json.dumps([peak_megabytes(), first.ravel().tolist()]), file=replies)
    x, step_seconds = examples(model, BATCH_SIZES[name]), np.inf
    predictions = {
        "one": lambda: model.predict(x[:1], 1, 0),
        "batch": lambda: model.predict(x, len(x), 0),
        "step": lambda: model.predict_on_batch(x),
    }

    def fit(steps):
        """The first loss, and the time for a step."""
        ends, losses = [], []

        def note(_, logs):
            losses.append(float(logs["loss"]))
            ends.append(time.perf_counter())

        if not model.compiled:
            model.compile(keras.optimizers.Adam(1e-5), "mse")
        rows, callbacks = np.concatenate([x] * steps), [keras.callbacks.LambdaCallback(on_train_batch_end=note)]
        model.fit(rows, np.ones((len(rows), first.size), np.float32), len(x), 1, 0, callbacks, shuffle=False)
        return losses[0], float(np.median(np.diff(ends)))

    for line in sys.stdin:
        measure, budget = json.loads(line)
        if measure == "fit":
            loss, step_seconds = fit(int(np.clip(budget / step_seconds, 2, 200)))
            answer = step_seconds * 1e3 if budget else loss
        else:
            run = predictions[measure]
            answer = median_seconds(run, budget, 1) * 1e3 if budget else run()[-1].tolist()
        print(json.dumps(answer), file=replies)


def spawn(*arguments, **settings):
    environment = {**os.environ, "KERAS_BACKEND": "tensorflow", "TF_CPP_MIN_LOG_LEVEL": "3", **settings}
    command = [sys.executable, "-m", "benchmarks.keras_models", *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment)


def check(results):
    ours, *theirs = map(np.array, results)
    np.testing.assert_allclose(ours, theirs[0], rtol=1e-2, atol=1e-2 * np.abs(ours).max())


def ask(processes, measure, seconds):
    for process in processes:
        print(json.dumps([measure, seconds]), file=process.stdin, flush=True)
    return [json.loads(process.stdout.readline()) for process in processes]


def take_turns(processes, measure, options):
    check(ask(processes, measure, 0))  # Compiling is not timed, so they do it side by side.
    times = {process: [] for process in processes}
    for _ in range(options.rounds):
        best = min(min(times[process], default=np.inf) for process in processes[1:])
        for process in processes:
            if process is processes[0] or min(times[process], default=0) < 1.5 * best:
                time.sleep(PAUSE_SECONDS)
                times[process] += ask([process], measure, options.seconds)
    return list(map(statistics.median, times.values()))


def race(name, options):
    """For each measure, our figure and TensorFlow's best."""
    figures, processes, firsts = {"start": [], "memory": []}, [], []
    with contextlib.ExitStack() as stack:
        for runner in ("tensorlet", *options.tensorflow):
            start, path = time.perf_counter(), options.work / f"{name}.keras"
            processes.append(stack.enter_context(spawn("--serve", runner, name, path, **RUNNERS[runner])))
            megabytes, first = json.loads(processes[-1].stdout.readline())
            figures["start"].append(time.perf_counter() - start)
            figures["memory"].append(megabytes)
            firsts.append(first)
        check(firsts)
        trials = [ask([process], "one", 1e-9)[0] for process in processes[1:]]
        racing = [processes[0], *(p for p, trial in zip(processes[1:], trials, strict=True) if trial < 5 * min(trials))]
        figures |= {measure: take_turns(racing, measure, options) for measure in options.measures}
    return {measure: (ours, min(theirs)) for measure, (ours, *theirs) in figures.items()}


def prepare(options):
    options.work.mkdir(parents=True, exist_ok=True)
    if missing := [path for name in options.names if not (path := options.work / f"{name}.keras").exists()]:
        spawn("--make", *missing).communicate()
    # An installed package has its bytecode, as TensorFlow has. A checkout may not.
    compileall.compile_dir(Path(importlib.util.find_spec("tensorlet").origin).parent, quiet=2)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(BATCH_SIZES))
    parser.add_argument("--measures", nargs="*", default=TIMED, choices=TIMED)
    parser.add_argument("--tensorflow", nargs="+", default=["plain", "onednn"], choices=["plain", "onednn"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.3, help="per process, measure and round")
    parser.add_argument("--work", type=Path, default=Path("build/models"), help="holds the generated models")
    options = parser.parse_args()
    prepare(options)
    measures, rows = ["start", "memory", *options.measures], []
    print(f"| Tensorlet / TensorFlow | {' | '.join(map(MEASURES.get, measures))} |\n| --- |{' ---: |' * len(measures)}")
    for name in options.names:
        rows.append(race(name, options))
        print(f"| {name} | {' | '.join('{:.4g} / {:.4g}'.format(*rows[-1][m]) for m in measures)} |", flush=True)
    gains = [statistics.geometric_mean(row[m][1] / row[m][0] for row in rows) for m in measures]
    print(f"| Gain, as a geometric mean | {' | '.join(f'{gain:.2f}' for gain in gains)} |")


if __name__ == "__main__":
    task = {"--serve": serve, "--make": make}.get(sys.argv[1] if sys.argv[1:] else None)
    task(*sys.argv[2:]) if task else main()
