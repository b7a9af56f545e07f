"""Runs the examples on TensorFlow and on `tensorlet.compat`, each in a process of its own, and judges them."""

import collections
import os
import pickle
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import NamedTuple

from tests.docstrings import values
from tests.docstrings.examples import Docstring

PROJECT = Path(__file__).resolve().parents[2]
AGREES, REFUSED, ACCEPTED, DIFFERS, LEFT_OUT = VERDICTS = "agrees", "refused", "accepted", "differs", "left out"
_MAX_RESTARTS = 5


class Failure(NamedTuple):
    kinds: list[str]
    """The built-in classes and those of `tf.errors` that the exception has, the nearest first."""
    message: str

    def __repr__(self):
        return f"{self.kinds[0]}: {self.message}"


class Judgement(NamedTuple):
    docstring: Docstring
    verdict: str
    detail: str = ""

    def __str__(self):
        return f"{self.verdict}: {self.docstring.name}\n{self.detail}"


def run(runtime, docstrings=None):
    """The docstrings, which only TensorFlow can list, each with its outcomes. One that ended the process has none."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if docstrings is not None:
            (folder / "docstrings").write_bytes(pickle.dumps(docstrings))
        settings = {"TF_ENABLE_ONEDNN_OPTS": "0", "CUDA_VISIBLE_DEVICES": "", "KERAS_HOME": scratch}
        settings["PYTHONPATH"] = os.pathsep.join(filter(None, [str(PROJECT), os.environ.get("PYTHONPATH")]))
        environment = {key: value for key, value in os.environ.items() if key != "KERAS_BACKEND"} | settings
        for _ in range(_MAX_RESTARTS):
            command = [sys.executable, "-m", "tests.docstrings.running", runtime, scratch]
            ended = subprocess.run(command, cwd=scratch, env=environment, capture_output=True, errors="replace")
            if (folder / "done").exists():
                break
        else:
            raise RuntimeError(f"the examples keep ending the process of {runtime}:\n{ended.stderr[-3000:]}")
        listed = pickle.loads((folder / "docstrings").read_bytes())
        files = [folder / f"{index}.outcomes" for index in range(len(listed))]
        return [(d, pickle.loads(f.read_bytes()) if f.exists() else []) for d, f in zip(listed, files, strict=True)]


def _mismatch(got, expected):
    if isinstance(expected, Failure):
        return None if isinstance(got, Failure) and expected.kinds[0] in got.kinds else (got, expected)
    return (got, expected) if isinstance(got, Failure) else values.difference(got, expected)


def _kind_of_mismatch(got, expected):
    if not isinstance(got, Failure):
        return ACCEPTED if isinstance(expected, Failure) else DIFFERS
    # Keras refuses in its own words what a back end says that it lacks.
    return REFUSED if "UnimplementedError" in got.kinds or "with the tensorlet backend" in got.message else DIFFERS


def judge(docstring, ours, theirs):
    """A docstring agrees if all its statements do. The first one that does not decides between the other verdicts."""
    if not theirs:
        return Judgement(docstring, LEFT_OUT, "    it needs the network, or ended TensorFlow's process")
    is_broken = isinstance(theirs[-1], Failure) and not docstring.statements[len(theirs) - 1].is_meant_to_fail
    if not ours:
        return Judgement(docstring, DIFFERS, "    it ended the process, or took too long")
    for statement, got, expected in zip(docstring.statements, ours, theirs[: len(theirs) - is_broken], strict=False):
        if mismatch := _mismatch(got, expected):
            shown = f">>> {statement.source.strip()}", f"ours:   {mismatch[0]}", f"theirs: {mismatch[1]}"
            detail = "\n".join(f"    {textwrap.shorten(line, 300)}" for line in shown)
            return Judgement(docstring, _kind_of_mismatch(got, expected), detail)
    if is_broken:
        return Judgement(docstring, LEFT_OUT, f"    TensorFlow cannot run all of it: {theirs[-1]!r:.200}")
    return Judgement(docstring, AGREES)


def compare(oracle):
    """Judges the docstrings in what `run("tensorflow")` gave."""
    ours = run("tensorlet.compat", [docstring for docstring, _ in oracle])
    return [judge(docstring, got, expected) for (docstring, expected), (_, got) in zip(oracle, ours, strict=True)]


def tally(judgements):
    return collections.Counter(judgement.verdict for judgement in judgements)


def share_that_agrees(judgements):
    counts = tally(judgements)
    return counts[AGREES] / max(counts.total() - counts[LEFT_OUT], 1)
