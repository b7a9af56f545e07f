"""Spreads files over a Dask cluster. Each gives one part, which appears whole or not at all.

A part's name holds a hash of its input's path, and one of all that decides its content. So a task that runs twice
writes the same file, a rerun knows the parts that are finished, and a part that is out of date is replaced.
"""

import dataclasses
import hashlib
import os
import pickle
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tensorlet import fs
from tensorlet.core import errors
from tensorlet.model import pickling
from tensorlet.model.calls import ModelCall
from tensorlet.scoring import remarks
from tensorlet.scoring.job import Job, Run
from tensorlet.scoring.records import Problem
from tensorlet.scoring.sources import STDIN, Source

_PART = re.compile(r"(?P<input>.*-[0-9a-f]{12})-[0-9a-f]{8}\.\w+", re.DOTALL)
_MAX_STEM_LENGTH = 48
_MAX_LISTED = 1000
"""Of one file's bad records. The others are counted."""


class Finished(NamedTuple):
    source: Source
    scored: int = 0
    skipped: int = 0
    problems: Sequence[Problem] = ()
    was_finished: bool = False
    """Whether an earlier run had written its part."""


def spread(job: Job, sources: Sequence[Source], folder: str, address: str) -> Iterator[Finished]:
    """Gives each source once its part is there. An error is raised only when all the other parts have been written."""
    try:
        import distributed
    except ImportError:
        raise errors.UnimplementedError("--dask needs Dask: pip install 'dask[distributed]'") from None
    if any(source.path == STDIN for source in sources):
        raise errors.InvalidArgumentError("a cluster cannot read this process's stdin")
    # Parts have no order, so each row names its file, as if there were always several.
    job = dataclasses.replace(job, keep=Run(job, lambda problem: None).kept([*sources, *sources[:1]]))
    digest, folder = _digest(job), _absolute(folder)
    by_path = {_absolute(source.path): source for source in sources}
    parts = {_part_name(path, (digest, source.format), job.format): source for path, source in by_path.items()}
    fs.make_dirs(folder)
    present = set(fs.list_dir(folder))
    _remove_outdated(folder, present, parts)
    yield from (Finished(source, was_finished=True) for name, source in parts.items() if name in present)
    if not (left := {name: source for name, source in parts.items() if name not in present}):
        return
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise errors.UnavailableError(f"no Dask scheduler answers at {address!r}: {error}") from None
    failures: list[BaseException] = []
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        # Unlike data that is scattered, the result of a task is made again if its workers are lost.
        pickled = client.submit(bytes, pickle.dumps(job), pure=False)
        tasks = [(_absolute(source.path), source.format, fs.join(folder, name)) for name, source in left.items()]
        futures = dict(zip(client.map(_score, tasks, pickled=pickled, pure=False), left.values(), strict=True))
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                scored, skipped, problems, noted = future.result()
            except distributed.KilledWorker:
                failures.append(errors.UnavailableError(f"each worker that took {futures[future].path!r} died"))
            except ImportError as error:
                failures.append(errors.FailedPreconditionError(f"a worker lacks 'tensorlet[data]': {error}"))
            except (errors.OpError, OSError) as error:
                failures.append(error)
            else:
                for text in sorted(noted):
                    remarks.remark(text)
                yield Finished(futures[future], scored, skipped, problems)
    fs.remove_drafts(folder)  # Those of workers that were killed.
    if failures:
        code = failures[0].error_code if isinstance(failures[0], errors.OpError) else errors.Code.UNKNOWN
        raise errors.from_code(
            code, f"{failures[0]}. Of {len(parts):,} parts, a rerun writes the {len(failures):,} missing"
        )
    if absent := sorted(set(left) - set(fs.list_dir(folder))):
        raise errors.FailedPreconditionError(
            f"the workers wrote {absent[0]!r} to another {folder!r}; it has to be shared"
        )


def _score(task: tuple[str, str | None, str], pickled: bytes) -> tuple[int, int, list[Problem], set[str]]:
    (path, format, part), problems = task, list[Problem]()
    run = Run(pickle.loads(pickled), lambda problem: problems.append(problem) if len(problems) < _MAX_LISTED else None)
    with remarks.collecting() as noted:
        run.write([Source(path, format)], part, may_skip_all=True)
    return run.scored, run.skipped, problems, noted


def _absolute(path: str) -> str:
    """Workers have working directories of their own."""
    local = fs.local_path(path)
    return path if local is None else os.path.abspath(local)


def _part_name(path: str, settings: object, format: str) -> str:
    # Readers of a folder leave out names that begin with a dot or an underscore.
    stem = re.sub(r"[^\w-]", "_", fs.basename(path).partition(".")[0], flags=re.ASCII).lstrip("_")[:_MAX_STEM_LENGTH]
    status = fs.stat(path)
    return f"{stem or 'part'}-{_hash(path)[:12]}-{_hash((settings, *status[:2]))[:8]}.{format}"


def _hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def _remove_outdated(folder: str, present: set[str], parts: dict[str, Source]) -> None:
    """Deletes the parts that these inputs gave when they, the model or the options were different."""
    inputs = {match["input"] for match in map(_PART.fullmatch, parts) if match}
    for name in present - parts.keys():
        if (match := _PART.fullmatch(name)) and match["input"] in inputs:
            fs.remove(fs.join(folder, name))


def _digest(job: Job) -> str:
    """A hash of the model and the options that is the same in every process."""
    call = job.function.bound_call
    assert isinstance(call, ModelCall)
    options = vars(job) | {
        "function": (repr(job.function), job.function.fetches, pickling.fingerprint(call.placement)),
        "constants": {name: np.asarray(value).tolist() for name, value in job.constants.items()},
    }
    return _hash(options)
