"""An immutable sparse sequence: nested lists of 32 slots, with None for any part that is unset.

A change copies only the path to one slot, so every version stays valid, in any thread, at little cost.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

_BITS = 5
_WIDTH = 1 << _BITS
_BLANK = (None,) * _WIDTH


class Trie(NamedTuple):
    root: Any = None
    shift: int = 0
    """How many bits of an index lie below the root."""

    @staticmethod
    def of(items: Sequence[Any]) -> "Trie":
        shift = 0
        while len(items) > _WIDTH:
            items = [_node(items[start : start + _WIDTH]) for start in range(0, len(items), _WIDTH)]
            shift += _BITS
        return Trie(_node(items), shift)

    def get(self, index: int) -> Any:
        node, shift = self
        if index >> shift >= _WIDTH:
            return None
        while node is not None and shift >= 0:
            node = node[(index >> shift) % _WIDTH]
            shift -= _BITS
        return node

    def set(self, index: int, item: Any) -> "Trie":
        trie = self
        while index >> trie.shift >= _WIDTH:
            trie = trie._deeper()
        node, shift = trie
        root = node = list(node or _BLANK)
        while shift:
            slot = (index >> shift) % _WIDTH
            child = node[slot] = list(node[slot] or _BLANK)
            node, shift = child, shift - _BITS
        node[index % _WIDTH] = item
        return Trie(root, trie.shift)

    def union(self, other: "Trie", combine: Callable[[Any, Any], Any]) -> "Trie":
        """Combines the items that both have, and shares the parts that only one has."""
        while self.shift < other.shift:
            self = self._deeper()
        while other.shift < self.shift:
            other = other._deeper()

        def merge(a: Any, b: Any, shift: int) -> Any:
            if a is None or b is None:
                return b if a is None else a
            return combine(a, b) if shift < 0 else [merge(x, y, shift - _BITS) for x, y in zip(a, b, strict=True)]

        return Trie(merge(self.root, other.root, self.shift), self.shift)

    def _deeper(self) -> "Trie":
        return Trie(_node([self.root]), self.shift + _BITS)


def _node(items: Sequence[Any]) -> list[Any]:
    return [*items, *_BLANK[len(items) :]]
