"""Runs the XLA back end's tests and then its benchmark on this machine's GPU. Arguments go to pytest."""

import subprocess
import sys
from pathlib import Path

from tensorlet.core import accelerators

PROJECT = Path(__file__).resolve().parents[1]
TESTS = ["tests/gpu", "tests/compiler/backends/test_xla_ops.py"]


def run(*arguments):
    return subprocess.run([sys.executable, "-m", *arguments], cwd=PROJECT).returncode


def main():
    # The tests would pass on JAX's virtual devices, and so prove nothing about a card.
    cards = [gpu.device_kind for gpu in accelerators.gpus() if gpu.platform != "cpu"]
    if not cards:
        sys.exit(f"There is no GPU. {accelerators.INSTALL_ADVICE}")
    print("Running on", ", ".join(cards), flush=True)
    # Most of the time goes to compiling, and each process takes some of the card's memory.
    tests = run("pytest", "-q", "-rfs", "--numprocesses=auto", "--maxprocesses=16", *TESTS, *sys.argv[1:])
    benchmark = run("benchmarks.gpu")
    sys.exit(tests or benchmark)


if __name__ == "__main__":
    main()
