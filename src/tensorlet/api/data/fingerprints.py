"""A number that stands for a pipeline, by which a snapshot finds what an earlier process wrote of the same one."""

import hashlib
import secrets
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tensorlet import proto
from tensorlet.core import errors
from tensorlet.core.apply import current_mode
from tensorlet.core.ir import Function
from tensorlet.core.resources import Var
from tensorlet.core.tensor import Tensor
from tensorlet.formats.graph.export import write_function
from tensorlet.ops.datasets.shuffling import Dummy
from tensorlet.ops.ragged.variants import Ragged
from tensorlet.ops.tables.table import StaticTable


class Recipe(NamedTuple):
    """How a dataset was made. Inputs that are datasets are there as their own recipes."""

    op: str
    inputs: Any
    attrs: dict[str, Any]


def fingerprint(recipes: list[Any]) -> int:
    """It covers the ops, functions and values. What cannot be compared, such as a generator, makes it a new one."""
    if not current_mode().is_eager:
        raise errors.UnimplementedError("a snapshot must be made outside traces and graphs, where values are known")
    return int.from_bytes(_digest(recipes)[:8]) >> 1


def _digest(value: Any) -> bytes:
    digest = hashlib.sha256()
    for part in _parts(value):
        digest.update(len(part).to_bytes(8))
        digest.update(part)
    return digest.digest()


def _parts(value: Any) -> Iterator[Any]:
    match value:
        case bytes():
            yield value
        case None | str() | int() | float() | np.generic():
            yield repr(value).encode()
        case tuple() | list():
            yield b"%d items" % len(value)
            for item in value:
                yield from _parts(item)
        case dict():
            yield from _parts(sorted((key, _comparable(item)) for key, item in value.items()))
        case np.ndarray():
            yield f"{value.dtype} {value.shape}".encode()
            yield from _parts(list(value.flat)) if value.dtype.hasobject else [value.ravel().view(np.uint8)]
        case Tensor():
            yield from _parts(value.host_array())
        case Function():
            yield _definition(value)
        case Var():
            yield from _parts(value.value)
        case StaticTable():
            yield from _parts(value.export())
        case Ragged():
            yield from _parts((value.nested, value.values))
        case Dummy():
            pass
        case _:
            yield secrets.token_bytes()


def _comparable(attr: Any) -> Any:
    return attr if isinstance(attr, Function) else repr(attr)


def _definition(function: Function) -> bytes:
    """Without the names of functions, which are numbered as a process traces them."""
    definition = proto.FunctionDef()
    try:
        definition.CopyFrom(write_function(function, lambda callee: proto.NameAttrList(name=_digest(callee).hex())))
    except errors.OpError:  # It holds what no file can, such as a call of Python.
        return secrets.token_bytes()
    definition.signature.name = ""
    return definition.SerializeToString(deterministic=True)
