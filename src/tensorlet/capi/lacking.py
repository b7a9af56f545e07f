"""The op types that TensorFlow has. One of them that we lack is UNIMPLEMENTED, where any other name is a mistake."""

import functools
from pathlib import Path

from tensorlet.core import registry
from tensorlet.formats.graph.nodes import require_ops


@functools.cache
def _tensorflow_ops() -> frozenset[str]:
    return frozenset(Path(__file__).with_name("tensorflow_ops.txt").read_text("ascii").split())


def is_lacking(op_type: str) -> bool:
    return registry.find(op_type) is None and op_type in _tensorflow_ops()


def refuse_if_lacking(op_type: str) -> None:
    if is_lacking(op_type):
        require_ops([op_type])
