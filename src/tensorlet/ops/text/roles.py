"""What each character is to a tokenizer that cuts at single characters."""

import bisect
import enum
import functools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tensorlet.core.dtypes import Array
from tensorlet.ops.strings.flat_patterns import CODE_POINTS, flat_form, members
from tensorlet.ops.text.characters import WHITE_SPACE

# Punctuation, the symbols of ASCII, and Chinese characters.
_WORDS_OF_BERT = (
    r"[!-/:-@\[-`{-~\p{P}\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF}\x{2A700}-\x{2CEAF}"
    r"\x{2F800}-\x{2FA1F}]"
)


class Role(enum.IntEnum):
    PLAIN = 0
    DROPPED = 1
    ALONE = 2
    """It is a token by itself."""


class Roles(NamedTuple):
    """The first code point of each run of characters that have one role, and those roles."""

    edges: list[int]
    roles: list[int]

    @staticmethod
    def of(roles: Array) -> "Roles":
        edges = np.append(0, (roles[1:] != roles[:-1]).nonzero()[0] + 1)
        return Roles(edges.tolist(), roles[edges].tolist())

    def find(self, point: int) -> int:
        return self.roles[bisect.bisect_right(self.edges, point) - 1]


def _mask(patterns: Iterable[str]) -> Array:
    mask = np.zeros(CODE_POINTS, bool)
    for first, last in members(pattern, CODE_POINTS) if (pattern := "|".join(patterns)) else ():
        mask[first : last + 1] = True
    return mask


@functools.cache
def bert_roles() -> Roles:
    roles = _mask([_WORDS_OF_BERT]) * np.uint8(Role.ALONE)
    roles[list(map(ord, WHITE_SPACE))] = Role.DROPPED
    return Roles.of(roles)


def space_roles(config: bytes) -> Roles:
    """The roles that a whitespace tokenizer's config gives, which has a bit for each code point."""
    return Roles.of(np.unpackbits(np.frombuffer(config[: CODE_POINTS // 8] + b"\0", np.uint8), bitorder="little"))


@functools.lru_cache(16)
def pattern_roles(delimiter: bytes, kept: bytes) -> Roles | None:
    """The roles by which these patterns split, if each character's is the same wherever it stands."""
    forms = flat_form(delimiter), *([flat_form(kept)] if kept else [])
    if delimiter[:1] != b"(" or delimiter[:2] == b"(?" or not all(form and form.is_of_runs for form in forms):
        return None
    cutting, *keeping = ([terms[0] for terms in form.choices] for form in forms if form)
    cuts_alone, cuts_runs = (_mask(term.characters for term in cutting if term.repeat == kind) for kind in ("", "+"))
    is_kept = _mask(term.characters for terms in keeping for term in terms)
    if (cuts_runs & is_kept).any():
        return None
    return Roles.of((cuts_alone | cuts_runs).astype(np.uint8) + (cuts_alone & is_kept))
