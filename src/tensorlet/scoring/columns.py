"""Decides which columns of a table fill each input and feature."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from tensorlet.core import dtypes, errors
from tensorlet.scoring.names import Headers, Wanted, folded
from tensorlet.scoring.records import FILE, LINE, Records
from tensorlet.scoring.remarks import remark
from tensorlet.scoring.targets import Target

ALL = "*"


class Choice(NamedTuple):
    """The columns of one target, by their headers."""

    headers: Sequence[str]
    are_paths: bool = False


@dataclasses.dataclass
class Columns:
    targets: Sequence[Target]
    asked: Mapping[str, str]
    """For some targets, the user's columns: `a`, `a,b,c`, `a..c`, or `@a` for the files that `a` names."""
    kept: Sequence[str]
    _by_order: Choice | None = None
    """The columns that were taken for want of a name. Later files have to have the same, in any order."""
    _is_first: bool = True

    def __post_init__(self) -> None:
        known = Headers(target.name for target in self.targets)
        found = {name: known.find(name) for name in self.asked}
        if unknown := [name for name, indices in found.items() if not indices]:
            raise errors.NotFoundError(
                f"in --column NAME=COLUMN, NAME is one of {errors.choices(known)}, not {errors.choices(unknown)}"
            )
        self.asked = {known[index]: self.asked[name] for name, indices in found.items() for index in indices}

    def wanted(self, takes_serialized: bool) -> Wanted:
        texts = [text.removeprefix("@") for text in self.asked.values()]
        asked = {
            folded(end) for text in texts for part in [text, *text.split(",")] for end in [part, *part.split("..")]
        }
        by_name = [target for target in self.targets if target.name not in self.asked]
        required = {folded(target.name) for target in by_name if target.is_required or len(self.targets) == 1}
        kept = frozenset(map(folded, self.kept))
        every = frozenset({*asked, *kept, *(folded(target.name) for target in by_name)})
        takes_all = ALL in self.kept or any(".." in text for text in texts)
        required |= {folded(part) for text in texts for part in text.split(",")} | kept - {FILE, LINE}
        return Wanted(every, frozenset(required), kept - {FILE, LINE}, takes_all, takes_serialized)

    def choose(self, records: Records) -> dict[Target, Choice]:
        """The columns of each target that the records have, or are to have."""
        if not records.unit:
            return {self._taker_of_files(): Choice([FILE], are_paths=True)}
        headers, is_first, self._is_first = records.headers, self._is_first, False
        chosen = {target: choice for target in self.targets if (choice := self._choice(target, records))}
        if not chosen and len(self.targets) == 1:
            self._by_order = self._by_order or self._in_order(self.targets[0], records)
            chosen = {self.targets[0]: self._by_order}
        absent = [target for target in self.targets if target not in chosen]
        if is_first or records.has_header:
            lacking = [target.name for target in absent if target.is_required or not chosen]
            lacking += [name for choice in chosen.values() for name in choice.headers if not headers.find(name)]
            if lacking:
                raise no_columns(records, lacking, "; match them with --column NAME=COLUMN")
            if features := [target.name for target in absent if target.feature]:
                note = f"{records.source!r} has no column {errors.choices(features)}; the model gets no such feature"
                remark(note)
        return chosen | {target: Choice([target.name]) for target in absent if target.is_required}

    def _choice(self, target: Target, records: Records) -> Choice | None:
        headers = records.headers
        if (text := self.asked.get(target.name)) is not None:
            are_paths = text.startswith("@") and text not in headers
            return Choice(expand(text[are_paths:], records), are_paths)
        if headers.find(target.name):
            return Choice([target.name])
        others = {folded(other.name) for other in self.targets}
        parts = [headers[index] for index in headers.numbered(target.name)]
        is_vector = target.size != 1 and others.isdisjoint(map(folded, parts))
        return Choice(parts) if parts and is_vector else None

    def _in_order(self, target: Target, records: Records) -> Choice:
        """The only target takes all columns, or all that are not kept, if they are as many as it has values."""
        headers = [header for header in records.headers if header]
        kept = set(map(folded, self.kept))
        for taken in [header for header in headers if folded(header) not in kept], headers:
            if len(taken) == 1 or (taken and len(taken) == target.size):
                # A "header" may also be the first record of a table that has none.
                if (len(taken) > 1 or records.is_untyped) and not all(map(str.isdecimal, taken)):
                    which = "the columns in their order:" if len(taken) > 1 else "the column with the header"
                    remark(f"{target} gets {which} {errors.choices(taken, 8):.400}")
                return Choice(taken)
        columns = "COLUMN" if target.size in (1, None) else f"FIRST..LAST for {target.size} columns"
        advice = f"; choose with --column {target.name}={columns}, or {target.name}=@COLUMN for one that names files"
        raise no_columns(records, [target.name], advice)

    def _taker_of_files(self) -> Target:
        named = [target for target in self.targets if self.asked.get(target.name) == f"@{FILE}"]
        required = [target for target in self.targets if target.is_required]
        strings = [target for target in self.targets if target.dtype is dtypes.string]
        takers = named or required or strings or self.targets
        if not strings and all(target.feature for target in takers):
            listed = errors.choices(target.name for target in takers)
            raise errors.InvalidArgumentError(f"the model takes no image, sound or other file, but a table of {listed}")
        if len(takers) != 1 or not set(required) <= set(takers):
            listed = errors.choices(target.name for target in required or takers)
            advice = (
                f"choose with --column NAME=@{FILE}" if not required else "give the others a value with -i NAME=VALUE"
            )
            raise errors.InvalidArgumentError(f"a file fills one input, and the model takes {listed}; {advice}")
        return takers[0]


def expand(text: str, records: Records) -> list[str]:
    """The headers that `a`, `a,b,c` or `a..c` stands for."""
    headers = records.headers
    if headers.find(text):
        return [text]
    if "," in text:
        return [header for part in text.split(",") for header in expand(part, records)]
    if len(ends := text.split("..")) != 2:
        return [text]
    if lacking := [end for end in ends if not headers.find(end)]:
        raise no_columns(records, lacking)
    first, last = (headers.find(end)[0] for end in ends)
    if first > last:
        raise errors.InvalidArgumentError(f"in {records.source!r}, {ends[0]!r} comes after {ends[1]!r}")
    return list(headers[first : last + 1])


def column(records: Records, name: str) -> tuple[str, pa.Array]:
    """A column with its header as the file spells it. One that the records lack is all missing."""
    table, headers = records.table, records.headers
    if not records.has_header and len(spellings := [table[index] for index in headers.alike(name)]) > 1:
        is_apart = sum(len(each) - each.null_count for each in spellings)
        if len({each.type for each in spellings}) > 1 and not any(pa.types.is_nested(each.type) for each in spellings):
            spellings = [each.cast(pa.string()) for each in spellings]
        if len({each.type for each in spellings}) == 1:
            merged = pc.coalesce(*spellings)
            if len(merged) - merged.null_count == is_apart:  # Some records spell the key in another way.
                return name, merged
    found = headers.find(name)
    if any(not table[index].equals(table[found[0]]) for index in found[1:]):
        listed = errors.choices(headers[index] for index in found)
        raise errors.InvalidArgumentError(f"{records.source!r} has several columns that may be {name!r}: {listed}")
    return (headers[found[0]], table[found[0]]) if found else (name, pa.nulls(len(records)))


def no_columns(records: Records, lacking: Sequence[str], advice: str = "") -> errors.OpError:
    headers = records.headers
    has = errors.choices(f"{header:.60}" for header in headers)
    if records.is_untyped and headers == tuple(str(number + 1) for number in range(len(headers))):
        has = f"no header, so its columns are called 1 to {len(headers)}"
    return errors.NotFoundError(f"{records.source!r} has no column {errors.choices(lacking)}; it has {has}{advice}")
