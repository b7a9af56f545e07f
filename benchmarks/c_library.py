"""One C program on the library in TensorFlow's wheel and on ours: the time of a run, peak memory and start-up.

python3 scripts/dev.py bench c_library [NAME ...] [--work FOLDER]

The libraries take turns, each in a process of its own. TensorFlow gets the better of oneDNN on and off for each figure.
"""

import argparse
import contextlib
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.models import folder_of
from benchmarks.report import table
from tensorlet.capi import installing
from tensorlet.formats.model_file import open_model
from tests.capi.building import bare_environment, link_to_tensorflow, tensorflow_folder
from tests.support.cases import ModelCase


@contextlib.contextmanager
def started(program, case, environment):
    """The process, once it has given the right result, and the seconds until then."""
    signature = open_model(case.path).meta_graph.signature_def[case.spec["signature"]]
    [(key, value)], [wanted] = case.inputs.items(), case.spec["outputs"]
    nodes = [info.name.removesuffix(":0") for info in (signature.inputs[key], signature.outputs[wanted])]
    source, target = program.with_name("input"), program.with_name("output")
    value.tofile(source)
    command = [program, case.path, *nodes, source, target, *map(str, value.shape)]
    start = time.perf_counter()
    with subprocess.Popen(
        command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        if not process.stdout.readline():
            raise SystemExit(f"The program failed on {case.folder.name}.")
        seconds = time.perf_counter() - start
        case.check({wanted: np.fromfile(target, np.float32).reshape(case.expected[wanted].shape)})
        yield process, seconds


def measure(program, case, environments, options):
    """For each environment: the seconds of a run, the megabytes, and the seconds to the first result."""
    figures = [[] for _ in environments]
    for _ in range(options.rounds):
        for environment, found in zip(environments, figures, strict=True):
            if found and found is not figures[0] and found[0][0] > 5 * min(other[0][0] for other in figures[1:]):
                continue  # On some CPUs, oneDNN needs seconds for one run.
            with started(program, case, environment) as (process, start_up):
                replies = process.communicate(f"{options.seconds / 2}\n{options.seconds}\n")[0]
            found.append([*map(float, replies.splitlines()[-1].split()), start_up])  # The first one warms up.
    return [list(map(statistics.median, zip(*found, strict=True))) for found in figures]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=["mlp", "mobilenetv2"], help="with one input and one output")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.4, help="per library and round")
    parser.add_argument("--work", type=Path, default=Path("build/models"), help="holds the generated models")
    options = parser.parse_args()

    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        installing.install(folder, installing.find_libpython())
        flags = "-O2", "-isystem", tensorflow_folder() / "include"
        program = link_to_tensorflow([Path(__file__).with_suffix(".c")], folder / "program", *flags)
        theirs = [
            bare_environment(tensorflow_folder(), TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS=on) for on in "01"
        ]
        for model in options.models:
            case = ModelCase(folder_of(model, options.work))
            ours, *others = measure(program, case, [bare_environment(folder / "lib"), *theirs], options)
            titles = ("a run (ms)", 1e3), ("peak memory (MB)", 1), ("start to first result (s)", 1)
            for (title, scale), mine, *rest in zip(titles, ours, *others, strict=True):
                best = min(rest)
                rows.append([f"{model}: {title}", f"{mine * scale:.3g}", f"{best * scale:.3g}", f"{mine / best:.2f}"])
    print(table(["From C", "Tensorlet", "TensorFlow", "Ratio"], rows))


if __name__ == "__main__":
    main()
