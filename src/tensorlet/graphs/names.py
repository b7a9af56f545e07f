"""The names of a graph's nodes and scopes."""

import re

from tensorlet.core import errors

_NODE_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_.\-/>]*")


def check_node_name(name: str) -> None:
    if not isinstance(name, str) or not _NODE_NAME.fullmatch(name):
        raise errors.BadValueError(
            f"{name!r} cannot name a node: start with a letter, a digit or '.', and go on with those and _ - / >"
        )


class Names:
    """The names in use in a graph. As in TensorFlow, those that differ only in case count as the same."""

    def __init__(self) -> None:
        self._next_suffix: dict[str, int] = {}

    def copy(self) -> "Names":
        names = Names()
        names._next_suffix = dict(self._next_suffix)
        return names

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._next_suffix

    def suggest(self, wanted: str) -> str:
        name, suffix = wanted, self._next_suffix.get(wanted.lower(), 1)
        while name in self:
            self._next_suffix[wanted.lower()] = suffix  # The next search starts here, not at 1.
            name, suffix = f"{wanted}_{suffix}", suffix + 1
        return name

    def take(self, name: str) -> str:
        """Marks the name, and the scopes that it is in, as used."""
        scope = name.lower()
        while scope and scope not in self._next_suffix:
            self._next_suffix[scope] = 1
            scope = scope.rpartition("/")[0]
        return name
