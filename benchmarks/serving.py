"""`tensorlet serve` beside the same HTTP and gRPC servers calling a TensorFlow session. It needs Linux.

python3 scripts/dev.py bench serving [PART ...] [--seconds S] [--rounds N] [--work FOLDER]

No binary of TensorFlow Serving is at hand, so none is measured. The servers take turns, each figure is the median over
the rounds, and answers are checked. The parts are:

engines   32 clients send each model's own inputs. TensorFlow is called through the model's signature, as a server in
          Python would, and through a session's callable, which is the nearest to TensorFlow Serving's C++. It runs
          with or without oneDNN, whichever a short trial finds faster.
overhead  One client sends the MLP one row. The server's CPU time per request is split into the model's, that of bare
          uvicorn or grpcio giving a fixed answer, and the rest, which is ours.
batching  32 clients send one row each, without and with --enable_batching, in batches of up to 16 that wait up to 5 ms.
loading   The latency of the MLP for one client, while versions of the encoder load beside it.
"""

import argparse
import base64
import contextlib
import functools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.inference import ENVIRONMENT
from benchmarks.models import folder_of
from benchmarks.report import table
from benchmarks.serving_clients import Grpc, Rest, load
from tensorlet.core.tensor_proto import decode_tensor, encode_tensor
from tensorlet.proto import serving as pb
from tests.support.cases import ModelCase

CLIENTS = 32
PROTOCOLS = {"REST": Rest, "gRPC": Grpc}
BATCHING = "max_batch_size { value: 16 } batch_timeout_micros { value: 5000 }"
PORTS = ["--port=auto", "--rest_api_port=auto", "--json"]


class Figures(NamedTuple):
    rate: float
    p99: float
    cpu: float  # The server's seconds per request.
    client_cpu: float


class Server(contextlib.AbstractContextManager):
    def __init__(self, *arguments, **environment):
        self.process = subprocess.Popen(
            [sys.executable, *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=ENVIRONMENT | environment,
        )
        self.addresses = json.loads(self.process.stdout.readline())

    @classmethod
    def of_tensorlet(cls, case, *flags):
        return cls("-m", "tensorlet", "serve", case.path, "--model_name=default", *PORTS, *flags)

    @classmethod
    def with_batching(cls, case):
        with tempfile.NamedTemporaryFile("w") as file:
            print(BATCHING, file=file, flush=True)
            return cls.of_tensorlet(case, "--enable_batching", f"--batching_parameters_file={file.name}")

    @classmethod
    def of_peer(cls, case, kind, onednn=1):
        return cls("-m", "benchmarks.serving_peers", kind, case.folder, TF_ENABLE_ONEDNN_OPTS=str(onednn))

    def __exit__(self, *exception):
        self.process.kill()
        self.process.communicate()

    def cpu_seconds(self):
        return time.clock_gettime(~self.process.pid << 3 | 2)  # Linux's id for the CPU clock of a process.

    def measure(self, protocol, case, clients, seconds):
        clocks, before = (time.perf_counter, self.cpu_seconds, time.process_time), []
        request = PROTOCOLS[protocol], self.addresses[protocol.lower()], body_of(protocol, case.inputs)
        latencies, answer = load(*request, clients, seconds, lambda: before.extend(clock() for clock in clocks))
        wall, cpu, own = ((clock() - start) / len(latencies) for clock, start in zip(clocks, before, strict=True))
        if "bare" not in self.process.args:
            case.check(outputs_of(protocol, answer, case.expected))
        return Figures(1 / wall, np.percentile(latencies, 99), cpu, own)


def body_of(protocol, inputs):
    if protocol == "gRPC":
        tensors = {key: encode_tensor(array) for key, array in inputs.items()}
        return pb.PredictRequest(model_spec={"name": "default"}, inputs=tensors).SerializeToString()
    columns = {key: array.tolist() for key, array in inputs.items()}
    return json.dumps({"inputs": columns}, default=lambda data: {"b64": base64.b64encode(data).decode()}).encode()


def outputs_of(protocol, answer, expected):
    if protocol == "gRPC":
        return {key: decode_tensor(tensor) for key, tensor in pb.PredictResponse.FromString(answer).outputs.items()}
    [(key, array)] = expected.items()
    return {key: np.array(json.loads(answer)["outputs"], array.dtype)}


def race(servers, protocol, case, clients, options):
    """The median figures of each server."""
    rounds = [[s.measure(protocol, case, clients, options.seconds) for s in servers] for _ in range(options.rounds)]
    return [Figures(*map(statistics.median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]


def compared(first, second):
    ratio = f"{second.rate / first.rate:.2f}"
    times = [f"{1e3 * seconds:.3g}" for seconds in (first.p99, second.p99, first.cpu, second.cpu, second.client_cpu)]
    return [f"{first.rate:,.0f}", f"{second.rate:,.0f}", ratio, *times]


def header(title, first, second):
    measures = ["Requests/s: {}", "{}", "Ratio", "p99 (ms): {}", "{}", "Server CPU (ms): {}", "{}", "Client CPU (ms)"]
    return [title, *"|".join(measures).format(*[first, second] * 3).split("|")]


def engines(options):
    rows = {"signature": [], "session": []}
    for name in options.models:
        case = ModelCase(folder_of(name, options.work))
        with contextlib.ExitStack() as stack:
            servers = [stack.enter_context(Server.of_tensorlet(case))]
            sessions = [stack.enter_context(Server.of_peer(case, "session", onednn)) for onednn in (0, 1)]
            onednn = int(np.argmax([s.measure("REST", case, CLIENTS, options.seconds).rate for s in sessions]))
            servers += [stack.enter_context(Server.of_peer(case, "signature", onednn)), sessions[onednn]]
            for protocol in PROTOCOLS:
                ours, *others = race(servers, protocol, case, CLIENTS, options)
                for kind, theirs in zip(rows, others, strict=True):
                    rows[kind].append([f"{name}, {protocol}", *compared(theirs, ours)])
    return "\n\n".join(table(header(f"Beside a {kind}", "TensorFlow", "Tensorlet"), rows[kind]) for kind in rows)


def overhead(options):
    case, rows = ModelCase(folder_of("mlp", options.work)), []
    call = functools.partial(case.function(case.load()), case.inputs)
    call()
    direct = timeit.timeit(call, number=1000, timer=time.thread_time) / 1000
    with Server.of_tensorlet(case) as server, Server.of_peer(case, "bare") as libraries:
        for protocol in PROTOCOLS:
            ours, bare = race([server, libraries], protocol, case, 1, options)
            times = 1 / ours.rate, ours.cpu, direct, bare.cpu, ours.cpu - direct - bare.cpu
            rows.append([protocol, *(f"{1e3 * seconds:.3f}" for seconds in times)])
    return table(["One client (ms)", "Round trip", "Server CPU", "The model", "The bare library", "Ours"], rows)


def one_row(name, length, options):
    """A case with its first row, cut to a length, and what Tensorlet gives for that without a server."""
    case = ModelCase(folder_of(name, options.work))
    case.inputs = {key: array[:1, :length] for key, array in case.inputs.items()}
    case.expected = {key: tensor.numpy() for key, tensor in case.function(case.load())(case.inputs).items()}
    return case


def batching(options):
    rows = []
    for name, length in [("mlp", None), *[("masked_encoder", length) for length in options.tokens]]:
        case = one_row(name, length, options)
        with Server.of_tensorlet(case) as plain, Server.with_batching(case) as batched:
            for protocol in PROTOCOLS:
                title = f"{name}{f', length {length}' if length else ''}, {protocol}"
                rows.append([title, *compared(*race([plain, batched], protocol, case, CLIENTS, options))])
    return table(header(f"{CLIENTS} clients", "single", "batched"), rows)


def loading(options):
    case, other = (ModelCase(folder_of(name, options.work)) for name in ("mlp", "masked_encoder"))
    with tempfile.TemporaryDirectory() as folder:
        for name, source in [("default", case.path), ("other", other.path)]:
            shutil.copytree(source, f"{folder}/{name}/1")
        models = " ".join(f"config {{ name: '{name}' base_path: '{folder}/{name}' }}" for name in ("default", "other"))
        Path(folder, "config").write_text(f"model_config_list {{ {models} }}")
        flags = [f"--model_config_file={folder}/config", "--file_system_poll_wait_seconds=0.1"]
        with Server("-m", "tensorlet", "serve", *flags, *PORTS) as server:
            run = functools.partial(load, Rest, server.addresses["rest"], body_of("REST", case.inputs), 1, 2)
            runs = {"Idle": [x for _ in range(options.rounds) for x in run()[0]], "Loading": []}
            for version in range(1, options.rounds + 1):
                os.rename(f"{folder}/other/{version}", f"{folder}/other/{version + 1}")
                runs["Loading"] += run()[0]
    rows = [[name, *(f"{1e3 * x:.3g}" for x in np.percentile(run, [50, 99, 99.9, 100]))] for name, run in runs.items()]
    return table(["Latency (ms)", "Median", "p99", "p99.9", "Longest"], rows)


def main():
    parts = {part.__name__: part for part in (engines, overhead, batching, loading)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--models", nargs="+", default=["ranker", "masked_encoder", "mlp"])
    parser.add_argument("--tokens", nargs="+", type=int, default=[1, 8, 45], help="the encoder's lengths for batching")
    parser.add_argument("--seconds", type=float, default=1, help="per server and round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--work", type=Path, default=Path("build/models"), help="holds the generated models")
    options = parser.parse_args()
    for name in options.parts:
        print(parts[name](options), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
