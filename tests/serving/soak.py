"""Clients call a server over REST and gRPC while its model changes version again and again. It needs Linux.

python -m tests.serving.soak [--clients 32] [--changes 100] [FLAG OF THE SERVER ...]

No request may fail or get another's answer, and the server's memory must end within 10% of where it stood after the
fifth change. Every tenth version is preceded by a damaged one.
"""

import argparse
import contextlib
import http.client
import json
import shutil
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import tensorflow as tf

from tests.serving.conftest import traced
from tests.serving.servers import command, predict_request, publish, write
from tests.support.workers import eventually

ROWS, WIDTH = 8192, 256  # 8 MB of weights, so that one version that stays in memory shows.
KINDS = 3
BASELINE_CHANGE, MAX_GROWTH = 5, 0.1


def save_model(folder, kind):
    """Gives back each id, and by way of all its weights that id's row number plus the kind."""
    root = tf.Module()
    root.table = tf.Variable(np.repeat(np.arange(ROWS, dtype=np.float32)[:, None] + kind, WIDTH, 1))
    root.mean = tf.Variable(np.full((WIDTH, 1), 1 / WIDTH, np.float32))

    def body(ids):
        return {"ids": ids, "value": tf.matmul(tf.gather(root.table, ids % ROWS), root.mean)[:, 0]}

    tf.saved_model.save(root, str(folder), traced(body, ids=([None], tf.int64)))
    return folder


def call_until(stop, server, number):
    """Gives how many requests it made. Each has ids that no other has, and one in eight has many."""
    with contextlib.closing(http.client.HTTPConnection(server.address, timeout=60)) as connection:
        count = 0
        while not stop.wait(0.02):  # The pause leaves the server a share of a small machine.
            ids = (number << 40) + (count << 10) + np.arange(900 if count % 8 == 0 else 1 + count % 3)
            if number % 2:
                response = server.predictions.Predict(predict_request("default", ids=ids), 60)
                outputs = {key: tf.make_ndarray(tensor) for key, tensor in response.outputs.items()}
                kinds = {response.model_spec.version.value // 2 % KINDS}
            else:
                connection.request("POST", "/v1/models/default:predict", json.dumps({"inputs": ids.tolist()}))
                answer = json.loads(connection.getresponse().read())
                assert "outputs" in answer, answer
                outputs, kinds = answer["outputs"], set(range(KINDS))
            assert np.array_equal(outputs["ids"], ids)
            [kind] = set(outputs["value"] - ids % ROWS)
            assert kind in kinds
            count += 1
    return count


def resident_megabytes(process):
    def sample():
        time.sleep(0.02)
        return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * 4096 / 1e6

    return statistics.median(sample() for _ in range(5))


def soak(folder, clients, changes, flags=()):
    """The number of requests, and the server's memory after the fifth change and the last. Version 2n is of kind n."""
    sources, base = [save_model(folder / f"kind{kind}", kind) for kind in range(KINDS)], folder / "base"
    damaged = shutil.copytree(sources[0], folder / "damaged", ignore=shutil.ignore_patterns("*.data-*"))
    publish(sources[0], base, 0)
    # With --enable_batching, the default queue would rightly refuse a large request from each client at once.
    queue = write(folder / "batching", f"max_enqueued_batches {{ value: {clients} }}")
    flags = [f"--batching_parameters_file={queue}", *flags]
    stop, memory = threading.Event(), {}
    with (
        command(f"--model_base_path={base}", "--file_system_poll_wait_seconds=0.05", *flags) as (process, server),
        ThreadPoolExecutor(clients) as pool,
    ):
        callers = [pool.submit(call_until, stop, server, number) for number in range(clients)]
        try:
            for change in range(1, changes + 1):
                old, new = 2 * change - 2, 2 * change
                if change % 10 == 3:
                    publish(damaged, base, new - 1)
                    eventually(lambda failed=new - 1: failed in server.states("default"))
                publish(sources[change % KINDS], base, new)
                eventually(lambda old=old: server.states("default")[old] == "END")
                shutil.rmtree(base / str(old))
                if change in (BASELINE_CHANGE, changes):
                    memory[change] = resident_megabytes(process)
        finally:
            stop.set()
        counts = [caller.result() for caller in callers]
    assert min(counts) > 0
    return sum(counts), memory[BASELINE_CHANGE], memory[changes]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--changes", type=int, default=100)
    options, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        requests, before, after = soak(Path(folder), options.clients, options.changes, flags)
    print(f"{requests:,} right answers over {options.changes} changes; memory went from {before:.1f} to {after:.1f} MB")
    assert abs(after / before - 1) <= MAX_GROWTH


if __name__ == "__main__":
    main()
