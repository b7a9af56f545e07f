"""One run: reads records, scores them and writes the results, in order and a stretch at a time."""

import contextlib
import dataclasses
import sys
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import IO, Any

import pyarrow as pa

from tensorlet import fs
from tensorlet.core import dtypes, errors
from tensorlet.model import samples
from tensorlet.model.signatures import Signature
from tensorlet.scoring import overlap, results, writers
from tensorlet.scoring.batches import Caller, Output
from tensorlet.scoring.binding import Binder, Bound
from tensorlet.scoring.columns import Columns
from tensorlet.scoring.labeling import Ranking
from tensorlet.scoring.media import Media
from tensorlet.scoring.readers import Reader
from tensorlet.scoring.records import FILE, LINE, Problem, Records
from tensorlet.scoring.remarks import remark
from tensorlet.scoring.sources import STDIN, Source
from tensorlet.scoring.targets import Fed, split_constants, targets_of

STDOUT = "-"
Kept = list[tuple[str, pa.Array]]


@dataclasses.dataclass(frozen=True)
class Job:
    """What to do with each record. It can be pickled."""

    function: Signature
    format: str
    """That of the output."""
    constants: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    fetches: Sequence[str] = ()
    columns: Mapping[str, str] = dataclasses.field(default_factory=dict)
    keep: Sequence[str] = ()
    media: Media = dataclasses.field(default_factory=Media)
    ranking: Ranking | None = None
    batch_size: int | None = None
    skips_errors: bool = False
    encoding: str | None = None
    decimal: str | None = None


class Run:
    """A job on some sources, for one output."""

    def __init__(
        self,
        job: Job,
        skip: Callable[[Problem], None],
        advance: Callable[[int, int], None] = lambda size, records: None,
    ) -> None:
        """`skip` is told of each bad record that is left out, and `advance` of bytes read and records scored."""
        self._job, self._skip, self._advance = job, skip, advance
        constants, features = split_constants(job.function, job.constants)
        self._targets = targets = list(targets_of(job.function, [*constants, *features.feature]))
        if not targets:
            raise errors.InvalidArgumentError("the model has no input left for the records to fill")
        is_one_string = len({target.input for target in targets}) == 1 and targets[0].spec.dtype is dtypes.string
        parses = any(op.startswith("Parse") and "Example" in op for op in job.function.bound_call.function.op_types)
        takes_serialized = is_one_string and parses and not job.columns and not features.feature
        columns = Columns(targets, job.columns, job.keep)
        takes_text = len(targets) == 1 and targets[0].dtype is dtypes.string and (targets[0].size or 1) == 1
        self._reader = Reader(columns.wanted(takes_serialized), takes_text, job.encoding, job.decimal)
        self._binder = Binder(columns, job.media, takes_serialized, features.SerializeToString())
        self._caller = Caller(job.function, constants, job.fetches, job.batch_size)
        self.scored = self.skipped = 0

    def kept(self, sources: Sequence[Source]) -> list[str]:
        """The columns that say which record a row is: the user's, or else those that order alone cannot tell."""
        are_files = list(map(self._reader.is_whole_file, sources))
        keep = list(self._job.keep)
        if any(are_files) and not keep:
            return [FILE]
        return keep or [FILE] * (len(sources) > 1) + [LINE] * self._job.skips_errors

    def write(self, sources: Sequence[Source], output: str, *, may_skip_all: bool = False) -> None:
        """Replaces the output, once every record has been scored."""
        stretches = self._stretches(sources)
        if all(source.path != STDIN for source in sources):  # A failed run could not stop a thread that waits for it.
            stretches = overlap.ahead(stretches)
        with (
            _opened(output) as file,
            writers.writer(self._job.format, file) as write,
            overlap.behind(write) as hand_over,
            contextlib.closing(stretches),
        ):
            kept: Kept = []
            for bound, kept in stretches:
                for table in self._score(bound, kept):
                    hand_over(table)
            if self.skipped and not self.scored and not may_skip_all:
                raise errors.InvalidArgumentError("no record could be scored")
            if not self.scored:
                hand_over(results.table_of(kept, self._no_outputs()))
        if not self.scored + self.skipped:
            remark(f"there are no records in {errors.choices(source.name for source in sources)}")

    def _stretches(self, sources: Sequence[Source]) -> Generator[tuple[Bound, Kept]]:
        keep, is_first = self.kept(sources), True
        for records in self._reader.read(sources, lambda size: self._advance(size, 0)):
            for bound in self._binder.bind(records):
                yield bound, results.kept_columns(bound.records, keep, must_exist=_has_all_columns(records, is_first))
            is_first &= not len(records)

    def _score(self, bound: Bound, kept: Kept) -> Iterator[pa.RecordBatch]:
        problems = sorted(bound.problems, key=lambda problem: problem.place)
        for problem in problems:
            self._refuse(problem)
        for scored in self._caller.score(bound.inputs, len(bound.records)) if bound.inputs else ():
            if isinstance(scored.outputs, errors.OpError):
                self._refuse(bound.records.problem(scored.start, f"the model refuses it: {scored.outputs.message}"))
                continue
            own = [(name, column[scored.start : scored.stop]) for name, column in kept]
            yield results.table_of(own, self._columns(scored.outputs))
            self.scored += scored.stop - scored.start
            self._advance(0, scored.stop - scored.start)

    def _columns(self, outputs: Mapping[str, Output]) -> dict[str, pa.Array]:
        return self._job.ranking.columns(outputs) if self._job.ranking else results.output_columns(outputs)

    def _refuse(self, problem: Problem) -> None:
        if not self._job.skips_errors:
            raise errors.InvalidArgumentError(f"{problem}; --skip-errors leaves such records out")
        self.skipped += 1
        self._skip(problem)

    def _no_outputs(self) -> dict[str, pa.Array]:
        """The columns of an output without rows, as a made-up record shows them, so that it is like the others."""
        function, specs = self._job.function, {target.input: target.spec for target in self._targets}
        values = samples.generate(specs, samples.Sizes(), function.bound_call.function)
        inputs = {key: Fed(value if value.ndim else value[None], value.ndim > 0) for key, value in values.items()}
        outputs = next(self._caller.score(inputs, 1)).outputs
        if isinstance(outputs, errors.OpError):
            return {name: pa.nulls(0) for name in self._job.fetches or function.structured_outputs}
        return {name: column[:0] for name, column in self._columns(outputs).items()}


def _has_all_columns(records: Records, is_first: bool) -> bool:
    """Whether a column that these records lack is a mistake. Later lines of JSON may leave out any key."""
    return records.has_header or (is_first and len(records) > 0)


@contextlib.contextmanager
def _opened(output: str) -> Iterator[IO[bytes]]:
    if output == STDOUT:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with fs.replacing(output) as file:
            yield file
