"""Runs a module's functions in one fresh process, for what cannot share a process with TensorFlow or its Keras."""

import importlib
import pickle
import subprocess
import sys
import traceback

from tests.support.shared import PROJECT


class Results(dict):
    """By key. Looking up one whose function raised fails the test, with that traceback."""

    def __getitem__(self, key):
        result, failure = super().__getitem__(key)
        assert failure is None, failure
        return result


def run_isolated(module, calls, *launcher):
    """`calls` maps each key to a function's name and its arguments. `launcher` is what Python gets before `-m`."""
    command = [sys.executable, *launcher, "-m", __name__]
    done = subprocess.run(command, input=pickle.dumps((module, calls)), capture_output=True, cwd=PROJECT)
    assert done.returncode == 0, done.stderr.decode()
    return Results(pickle.loads(done.stdout))


def _outcome(function, arguments):
    try:
        return function(*arguments), None
    except Exception:
        return None, traceback.format_exc()


if __name__ == "__main__":
    name, wanted = pickle.load(sys.stdin.buffer)
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    source = importlib.import_module(name)
    pickle.dump({key: _outcome(getattr(source, call[0]), call[1:]) for key, call in wanted.items()}, answers)
