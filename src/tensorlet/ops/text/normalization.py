"""Unicode normalisation and case folding, with Python's tables. Bytes that are not UTF-8 pass through."""

import bisect
import functools
import itertools
import re
import unicodedata
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np

from tensorlet.core import errors
from tensorlet.core.dtypes import Array
from tensorlet.core.registry import op
from tensorlet.ops.strings.common import each, items, row_bounds, same_shape
from tensorlet.ops.text.characters import decode, encode

Form = Literal["NFC", "NFD", "NFKC", "NFKD"]

# Unicode's Default_Ignorable_Code_Point.
_IGNORABLE = re.compile(
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f"
    "\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_MAX_REMEMBERED = 1 << 16


class _Folding(dict[int, str]):
    """Unicode's NFKC_Casefold of each character, for `str.translate`. It is worked out when first needed."""

    def __missing__(self, point: int) -> str:
        text, before = chr(point), None
        while text != before:
            before, text = text, unicodedata.normalize("NFKC", _IGNORABLE.sub("", text.casefold()))
        if len(self) < _MAX_REMEMBERED:
            self[point] = text
        return text


_FOLDING = _Folding()


def _fold(text: bytes) -> bytes:
    return text.lower() if text.isascii() else encode(unicodedata.normalize("NFC", decode(text).translate(_FOLDING)))


@op("CaseFoldUTF8(input: string) -> (output: string)", shape=same_shape)
def case_fold(strings: Array) -> Array:
    return each(_fold, strings)


def _form(name: str) -> Form:
    if name.upper() not in ("NFC", "NFD", "NFKC", "NFKD"):
        raise errors.InvalidArgumentError(f"the normalization form must be NFC, NFD, NFKC or NFKD, not {name!r}")
    return cast(Form, name.upper())


@op("NormalizeUTF8(input: string) -> (output: string)", "normalization_form: string", shape=same_shape)
def normalize(strings: Array, *, normalization_form: str) -> Array:
    form = _form(normalization_form)
    return each(lambda text: text if text.isascii() else encode(unicodedata.normalize(form, decode(text))), strings)


@functools.cache
def _composing() -> tuple[frozenset[str], frozenset[str]]:
    """The characters that can start a composition, and those that can continue one."""
    decompositions = (unicodedata.decomposition(chr(point)).split() for point in range(0x20000))
    pairs = ["".join(chr(int(part, 16)) for part in parts) for parts in decompositions if _is_canonical_pair(parts)]
    pairs = [pair for pair in pairs if len(unicodedata.normalize("NFC", pair)) == 1]
    leads, vowels, tails, open_syllables = (
        "".join(map(chr, points))
        for points in (range(0x1100, 0x1113), range(0x1161, 0x1176), range(0x11A8, 0x11C3), range(0xAC00, 0xD7A4, 28))
    )
    firsts, seconds = zip(*pairs, strict=True)
    return frozenset((*firsts, *leads, *open_syllables)), frozenset((*seconds, *vowels, *tails))


def _is_canonical_pair(parts: list[str]) -> bool:
    return len(parts) == 2 and not parts[0].startswith("<")


@functools.lru_cache(_MAX_REMEMBERED)
def _may_join(character: str, form: Form) -> tuple[bool, bool]:
    """Whether normalising a character may involve the one before it, and the one after it."""
    composes = form.endswith("C")
    parts = unicodedata.normalize(form.replace("C", "D"), character)  # type: ignore[arg-type]
    firsts, seconds = _composing() if composes else ("", "")
    joins_previous = bool(unicodedata.combining(parts[0])) or parts[0] in seconds
    joins_next = unicodedata.combining(parts[-1]) > 1 or unicodedata.normalize(form, character)[-1] in firsts
    return joins_previous, joins_next or (composes and joins_previous)


def _segments(text: str, form: Form) -> list[str]:
    """The text, cut wherever normalising the two sides apart is sure to change nothing."""
    segments, is_open = list[list[str]](), False
    for character in text:
        joins_previous, joins_next = _may_join(character, form)
        if not (is_open and joins_previous):
            segments.append([])
        segments[-1].append(character)
        is_open = joins_next
    return list(map("".join, segments))


@dataclass(frozen=True)
class OffsetsMap:
    """Leads from offsets in a normalised text back to its source."""

    source: bytes
    form: Form

    def find(self, offsets: list[int]) -> list[int]:
        """An offset inside a stretch that changed leads to that stretch's end."""
        if self.source.isascii():
            return [min(max(offset, 0), len(self.source)) for offset in offsets]
        segments = _segments(decode(self.source), self.form)
        before = list(map(encode, segments))
        after = [encode(unicodedata.normalize(self.form, segment)) for segment in segments]
        sources, results = ([0, *itertools.accumulate(map(len, texts))] for texts in (before, after))

        def source_of(offset: int) -> int:
            at = bisect.bisect_right(results, offset := max(offset, 0)) - 1
            if at == len(segments) or offset == results[at]:
                return sources[at]
            return sources[at] + offset - results[at] if before[at] == after[at] else sources[at + 1]

        return list(map(source_of, offsets))


@op(
    "NormalizeUTF8WithOffsetsMap(input: string) -> (output: string, offsets_map: variant)",
    "normalization_form: string",
    shape=lambda strings: [strings.shape] * 2,
)
def normalize_with_map(strings: Array, *, normalization_form: str) -> tuple[Array, Array]:
    form = _form(normalization_form)
    return normalize(strings, normalization_form=form), each(lambda text: OffsetsMap(text, form), strings)


@op(
    "FindSourceOffsets(offsets_map: variant, input_offsets_values: int64, input_offsets_splits: Tsplits)"
    " -> (output_offsets_values: int64)",
    "Tsplits: indices = int64",
    shape=lambda maps, offsets, splits: (None,),
)
def find_source_offsets(maps: Array, offsets: Array, splits: Array) -> Any:
    rows, flat = row_bounds(splits, offsets.size), items(offsets)
    if len(rows) > maps.size or not all(isinstance(held, OffsetsMap) for held in maps.flat):
        raise errors.InvalidArgumentError(f"each of the {len(rows)} rows of offsets needs an offsets map")
    found = (held.find(flat[start:end]) for held, (start, end) in zip(maps.flat, rows, strict=False))
    return np.fromiter(itertools.chain.from_iterable(found), np.int64)
