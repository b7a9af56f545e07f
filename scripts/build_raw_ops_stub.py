"""Writes src/tensorlet/raw_ops.pyi, from which editors learn the ops. Run it after adding or changing an op."""

import inspect
from pathlib import Path

import tensorlet
from tensorlet.api.raw import python_signature
from tensorlet.core import registry

STUB = Path(tensorlet.__file__).with_name("raw_ops.pyi")
HEADER = """\
# Written by scripts/build_raw_ops_stub.py.
# ruff: noqa: E501
from typing import Any as _Any

from tensorlet.core.tensor import Tensor

# fmt: off
"""


def declaration(op):
    parts = []
    for parameter in python_signature(op).parameters.values():
        if parameter.kind is inspect.Parameter.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        parts.append(f"{parameter.name}: _Any" + ("" if parameter.default is inspect.Parameter.empty else " = ..."))
    result = {0: "None", 1: "Tensor" if op.has_one_output else "list[Tensor]"}.get(len(op.signature.outputs), "_Any")
    return f"def {op.name}({', '.join(parts)}) -> {result}: ...\n"


def text():
    return HEADER + "".join(
        declaration(op) for op in registry.all_ops() if op.name.isidentifier() and op.name[0] != "_"
    )


if __name__ == "__main__":
    STUB.write_text(text())
