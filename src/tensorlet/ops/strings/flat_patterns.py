"""Runs the plainest of RE2's patterns on Python's engine, which costs a tenth as much for each match.

A flat pattern is a choice among sequences of single characters, each of which may repeat. RE2 still says which
characters each of those stands for. Both engines take the leftmost match, and the first choice that fits.
"""

import functools
import re
from typing import Any, NamedTuple

import numpy as np

from tensorlet.core import errors

_NAMED = r"\\[pP](?:\{\^?\w+\}|[A-Z])|\\x\{[0-9A-Fa-f]+\}|\\x[0-9A-Fa-f]{2}|\\[!-/:-@\[-`{-~dDsSwWafnrtv]"
_CHARACTER = rf"{_NAMED}|\[\^?+(?:\[:\^?[a-z]+:\]|{_NAMED}|[^\\\]\[]|\[(?!:))+\]|[^\\\[\](){{}}|?*+^$]"
_TERM = re.compile(rf"({_CHARACTER})([?*+]?)|([$|])")
_MAX_CHOICES, _MAX_OPTIONAL = 256, 3
# A repeat that something follows may be scanned again from each start. Only RE2 gets longer texts for such a pattern.
_MAX_RESCANNED_BYTES = 2048
CODE_POINTS = 0x110000
_ALPHABETS = (0x80, 0x10000, CODE_POINTS)
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")


@functools.lru_cache(256)
def compile_re2(pattern: bytes) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        shown = pattern[:100].decode(errors="replace")
        raise errors.InvalidArgumentError(f"{shown!r} is not a valid pattern: {error}") from None


@functools.lru_cache(1)
def _alphabet(limit: int) -> bytes:
    points = np.concatenate([np.arange(min(limit, 0xD800)), np.arange(0xE000, limit)])
    return points.astype("<u4").tobytes().decode("utf-32-le").encode()


@functools.lru_cache(1024)
def members(characters: str, limit: int) -> list[tuple[int, int]]:
    """The first and last of each run of the code points below `limit` that a pattern of one character matches."""
    runs = (match[0].decode() for match in compile_re2(f"(?:{characters})+".encode()).finditer(_alphabet(limit)))
    return [(ord(run[0]), ord(run[-1])) for run in runs]


class Term(NamedTuple):
    characters: str
    """A pattern of one character, or "$" for the end of the text."""
    repeat: str


class FlatPattern:
    """A flat pattern that cannot match an empty text."""

    def __init__(self, choices: list[list[Term]]) -> None:
        self.choices = choices
        self.is_of_runs = all(len(terms) == 1 for terms in choices)
        """Whether each choice is one character of a class, or a run of those."""
        self._rescans = any(term.repeat in ("*", "+") for terms in choices for term in terms[:-1])
        self._compiled: dict[int, re.Pattern[Any]] = {}

    def prepare(self, text: bytes) -> tuple[re.Pattern[Any], Any] | None:
        """Python's pattern, as one group, and the text as it takes it: bytes if ASCII. None leaves the text to RE2."""
        if self._rescans and len(text) > _MAX_RESCANNED_BYTES:
            return None
        if text.isascii():
            return self._compiled.get(_ALPHABETS[0]) or self._compile(_ALPHABETS[0]), text
        try:
            decoded = text.decode()
        except UnicodeDecodeError:
            return None
        # Python looks through a class's ranges beyond the first plane one by one, so few texts get those.
        limit = _ALPHABETS[2 if _ASTRAL.search(decoded) else 1]
        return self._compiled.get(limit) or self._compile(limit), decoded

    def _compile(self, limit: int) -> re.Pattern[Any]:
        def spelled(term: Term) -> str:
            if term.characters == "$":
                return r"\Z"
            ranges = "".join(f"{re.escape(chr(a))}-{re.escape(chr(b))}" for a, b in members(term.characters, limit))
            return (f"[{ranges}]" if ranges else r"[^\s\S]") + term.repeat

        source = "(" + "|".join("".join(map(spelled, terms)) for terms in self.choices) + ")"
        return self._compiled.setdefault(limit, re.compile(source.encode() if limit == _ALPHABETS[0] else source))


def _is_single(terms: list[Term]) -> bool:
    return len(terms) == 1 and not terms[0].repeat


def _is_tame(terms: list[Term]) -> bool:
    inner = [term.repeat for term in terms[:-1]]
    is_needed = any(term.characters != "$" and term.repeat in ("", "+") for term in terms)
    return is_needed and inner.count("*") + inner.count("+") <= 1 and inner.count("?") <= _MAX_OPTIONAL


@functools.lru_cache(256)
def flat_form(pattern: bytes) -> FlatPattern | None:
    compile_re2(pattern)
    text = pattern.decode(errors="replace")
    if group := re.fullmatch(r"(?s)\((?:\?:)?(.*)\)", text):
        text = group[1]
    tokens = list(_TERM.finditer(text))
    if sum(len(token[0]) for token in tokens) != len(text):
        return None
    choices: list[list[Term]] = [[]]
    for token in tokens:
        if token[3] == "|":
            choices.append([])
        else:
            choices[-1].append(Term(token[1] or "$", token[2] or ""))
    if len(choices) > _MAX_CHOICES or not all(map(_is_tame, choices)):
        return None
    merged = choices[:1]
    for terms in choices[1:]:
        if _is_single(terms) and _is_single(merged[-1]):
            merged[-1] = [Term(f"{merged[-1][0].characters}|{terms[0].characters}", "")]
        else:
            merged.append(terms)
    return FlatPattern(merged)
