"""Spreads files over a Dask cluster. Each gives one part, which appears whole or not at all.

A part's name holds a hash of its input's path, and one of all that decides its content. So a task that runs twice
writes the same file, a rerun knows the parts that are finished, and a part that is out of date is replaced.
"""

import collections
import dataclasses
import hashlib
import itertools
import os
import pickle
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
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
    if any(source.path == STDIN for source in sources):
        raise errors.InvalidArgumentError("a cluster cannot read this process's stdin")
    # Parts have no order, so each row names its file, as if there were always several.
    job = dataclasses.replace(job, keep=Run(job, lambda problem: None).kept([*sources, *sources[:1]]))
    digest, folder = _digest(job), _absolute(folder)
    parts = {_part_name(_absolute(each.path), (digest, each.format), job.format): each for each in sources}
    fs.make_dirs(folder)
    present, outdated = set(fs.list_dir(folder)), collections.defaultdict(list)
    for name in present - parts.keys():
        outdated[_input_of(name)].append(name)
    earlier = [(name, Finished(source, was_finished=True)) for name, source in parts.items() if name in present]
    left = {name: source for name, source in parts.items() if name not in present}
    for name, finished in itertools.chain(earlier, _write(job, left, folder, address) if left else ()):
        for old in outdated[_input_of(name)]:  # Only now, so that a failed run loses no result.
            fs.remove(fs.join(folder, old))
        yield finished


def _write(job: Job, parts: Mapping[str, Source], folder: str, address: str) -> Iterator[tuple[str, Finished]]:
    try:
        import distributed
    except ImportError:
        raise errors.UnimplementedError("--dask needs Dask: pip install 'dask[distributed]'") from None
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise errors.UnavailableError(f"no Dask scheduler answers at {address!r}: {error}") from None
    failures: list[errors.OpError] = []
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        # Unlike data that is scattered, the result of a task is made again if its workers are lost.
        pickled = client.submit(bytes, pickle.dumps(job), pure=False)
        tasks = [(_absolute(source.path), source.format, fs.join(folder, name)) for name, source in parts.items()]
        names = dict(zip(client.map(_score, tasks, pickled=pickled, pure=False), parts, strict=True))
        for future in distributed.as_completed(names, loop=client.loop):
            source = parts[name := names[future]]
            try:
                scored, skipped, problems, noted = future.result()
            except distributed.KilledWorker:
                failures.append(errors.UnavailableError(f"each worker that took {source.path!r} died"))
            except ImportError as error:
                failures.append(errors.FailedPreconditionError(f"a worker lacks 'tensorlet[data]': {error}"))
            except errors.OpError as error:
                failures.append(error)
            except OSError as error:
                failures.append(errors.UnknownError(str(error)))
            else:
                if not fs.exists(fs.join(folder, name)):
                    raise errors.FailedPreconditionError(f"the workers have another {folder!r}; it has to be shared")
                for text in sorted(noted):
                    remarks.remark(text)
                yield name, Finished(source, scored, skipped, problems)
    fs.remove_drafts(folder)  # Those of workers that were killed.
    if failures:
        missing = "the part that is" if len(failures) == 1 else f"the {len(failures):,} parts that are"
        raise errors.from_code(failures[0].error_code, f"{failures[0].message}. A rerun writes {missing} missing")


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


def _input_of(name: str) -> str | None:
    """What the parts of one input share, whatever their model and options. None for any other file."""
    return match["input"] if (match := _PART.fullmatch(name)) else None


def _digest(job: Job) -> str:
    """A hash of the model and the options that is the same in every process."""
    call = job.function.bound_call
    assert isinstance(call, ModelCall)
    options = vars(job) | {
        "function": (repr(job.function), job.function.fetches, pickling.fingerprint(call.placement)),
        "constants": {name: np.asarray(value).tolist() for name, value in job.constants.items()},
    }
    return _hash(options)
