"""The ops, one file per family. A family is imported when one of its ops is first looked up."""

import os

from tensorlet.core import registry

# scripts/build_op_index.py writes it: a line for each op, with its name and its modules.
INDEX = os.path.join(os.path.dirname(__file__), "index.txt")


def _module(name: str) -> str:
    return name if name.startswith("tensorlet.") else f"{__name__}.{name}"


with open(INDEX, encoding="ascii") as _lines:
    registry.add_index({op: list(map(_module, names)) for op, *names in map(str.split, _lines)})
