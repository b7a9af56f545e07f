"""Matches the names that a model or a user gives to the headers of a table."""

import dataclasses
import functools
import re
import unicodedata
from collections.abc import Sequence

_NUMBERED = re.compile(r"(.*?)[\W_]*(\d+)\W*", re.DOTALL)


@functools.lru_cache(1 << 14)
def folded(name: str) -> str:
    """A name without what people vary: letter case, spaces and punctuation, and a tensor's `:0`."""
    text = unicodedata.normalize("NFKC", name.strip().removesuffix(":0")).casefold()
    return re.sub(r"[\W_]+", "", text) or text


class Headers(tuple[str, ...]):
    """The names of a table's columns. Each search gives their indices."""

    @functools.cached_property
    def _by_folded(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, header in enumerate(self):
            indices.setdefault(folded(header), []).append(index)
        return indices

    def alike(self, name: str) -> list[int]:
        return self._by_folded.get(folded(name), [])

    def find(self, name: str) -> list[int]:
        """The columns that a name may mean. Those that spell it exactly win."""
        return [index for index in self.alike(name) if self[index] == name] or self.alike(name)

    def numbered(self, name: str) -> list[int]:
        """The columns `name_0`, `name_1` and so on, in order, if they count up from 0 or 1."""
        matches = ((index, _NUMBERED.fullmatch(header)) for index, header in enumerate(self))
        found = sorted((int(match[2]), index) for index, match in matches if match and folded(match[1]) == folded(name))
        numbers = [number for number, _ in found]
        counts_up = numbers and numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
        return [index for _, index in found] if counts_up else []


@dataclasses.dataclass(frozen=True)
class Wanted:
    """The columns that a run may use. A reader looks for its header by them, and need not read the others."""

    names: frozenset[str] = frozenset()
    """Folded, like the next two."""
    required: frozenset[str] = frozenset()
    kept: frozenset[str] = frozenset()
    takes_all: bool = False
    takes_serialized: bool = False
    """Whether the model parses the records of a TFRecord file itself."""

    def __contains__(self, header: str) -> bool:
        match = _NUMBERED.fullmatch(header)
        return folded(header) in self.names or bool(match and folded(match[1]) in self.names)

    def select(self, headers: Sequence[str]) -> list[int]:
        """The columns to read. If one is lacking they are all read, for a message or for use in their order."""
        present = set(map(folded, headers))
        is_whole = self.takes_all or not self.required <= present or (self.names - self.kept).isdisjoint(present)
        return [index for index, header in enumerate(headers) if is_whole or header in self]
