"""Symbolic sizes: which of a program's open sizes are sure to be equal, and which integers are such sizes.

A fact only says that a size is open. These let the rewrites treat a plan for all sizes almost as they would one for
known sizes.
"""

import collections
import dataclasses
import math
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import numpy as np

from tensorlet.core import dtypes, shapes
from tensorlet.core.facts import MAX_TRACKED_INTS, Fact
from tensorlet.core.tensor import HostTensor, Tensor

_SIZE_DTYPES = (dtypes.int32, dtypes.int64)
_LIKELY_OPEN_SIZE = 16


class OpenSize(NamedTuple):
    """A positive factor times a product of symbols. Each stands for a number that is not negative."""

    symbols: tuple[int, ...]
    factor: int = 1


Size: TypeAlias = int | OpenSize | None
"""None where nothing is known."""
Sizes: TypeAlias = tuple[Size, ...]


class Symbolic(NamedTuple):
    """What is known of a tensor. Either part is None where even its length is unknown."""

    shape: Sizes | None = None
    values: Sizes | None = None
    """The elements of a small integer tensor; for a list, its length."""

    def common(self, other: "Symbolic") -> "Symbolic":
        """What holds of a tensor that is either this one or the other."""
        return Symbolic(*map(_common, self, other))


_NOTHING = Symbolic()


def _common(a: Sizes | None, b: Sizes | None) -> Sizes | None:
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(x if x == y else None for x, y in zip(a, b, strict=True))


def product(sizes: Iterable[Size]) -> Size:
    factor, symbols = 1, list[int]()
    for size in sizes:
        if size is None or (isinstance(size, int) and size < 0):
            return None
        factor *= size if isinstance(size, int) else size.factor
        symbols += () if isinstance(size, int) else size.symbols
    return OpenSize(tuple(sorted(symbols)), factor) if symbols and factor else factor


def quotient(whole: Size, part: Size) -> Size:
    """None unless it is exact."""
    if not whole or not part:
        return None
    a, b = (size if isinstance(size, OpenSize) else OpenSize((), size) for size in (whole, part))
    left = collections.Counter(a.symbols)
    left.subtract(b.symbols)
    if a.factor % b.factor or min(left.values(), default=0) < 0:
        return None
    return product([a.factor // b.factor, *(OpenSize((symbol,)) for symbol in left.elements())])


def likely_size(shape: shapes.Shape) -> int:
    """For judging costs: the number of elements, with a small batch for each open size. Zero if the rank is unknown."""
    return 0 if shape is None else math.prod(_LIKELY_OPEN_SIZE if size is None else size for size in shape)


def are_equal(a: Sizes | None, b: Sizes | None) -> bool:
    """Whether they are sure to be."""
    return a is not None and a == b and None not in a


class SymbolTable:
    """The symbolic sizes of all the tensors of one program, its branches and loops included."""

    def __init__(self) -> None:
        self.count = 0
        """The symbols so far are numbered below this."""
        self.origins: dict[Size, tuple[Tensor, int]] = {}
        """For a symbol that is a tensor's own size: that tensor, and the axis."""
        self._known: dict[int, tuple[Tensor, Symbolic]] = {}
        self._broadcasts: dict[frozenset[OpenSize], OpenSize] = {}
        self._operands: dict[OpenSize, frozenset[OpenSize]] = {}

    def new_size(self) -> OpenSize:
        self.count += 1
        return OpenSize((self.count - 1,))

    def of(self, tensor: Tensor) -> Symbolic:
        if isinstance(tensor, HostTensor):  # The table would only keep weights alive.
            return with_fact(_NOTHING, tensor.fact)
        known = self._known.get(id(tensor))
        return known[1] if known else self.define(tensor, _NOTHING)

    def shape(self, tensor: Tensor) -> Sizes | None:
        return self.of(tensor).shape

    def values(self, tensor: Tensor) -> Sizes | None:
        return self.of(tensor).values

    def scalar(self, tensor: Tensor) -> Size:
        values = self.values(tensor)
        return values[0] if values and len(values) == 1 else None

    def define(self, tensor: Tensor, derived: Symbolic) -> Symbolic:
        known = self.complete(derived, tensor.fact, origin=tensor)
        if known != _NOTHING:
            self._known[id(tensor)] = tensor, known
        return known

    def complete(self, derived: Symbolic, fact: Fact, origin: Tensor | None = None) -> Symbolic:
        """Each open size that has not been derived gets a new symbol, which is noted as the origin's own size."""
        shape, values = known = with_fact(derived, fact)
        if shape is None or None not in shape:
            return known
        new = {axis: self.new_size() for axis, size in enumerate(shape) if size is None}
        if origin is not None:
            self.origins.update({size: (origin, axis) for axis, size in new.items()})
        return Symbolic(tuple(new.get(axis, size) for axis, size in enumerate(shape)), values)

    def broadcast(self, sizes: Iterable[Size]) -> Size:
        """Two open sizes give a third, as either may be one."""
        others = {size for size in sizes if size != 1}
        if known := [size for size in others if isinstance(size, int)]:
            return known[0]
        if len(others) < 2 or None in others:
            return None if None in others else next(iter(others), 1)
        operands = frozenset(
            x for size in others if isinstance(size, OpenSize) for x in self._operands.get(size, [size])
        )
        if operands not in self._broadcasts:
            self._operands[self._broadcasts.setdefault(operands, self.new_size())] = operands
        return self._broadcasts[operands]


def with_fact(derived: Symbolic, fact: Fact) -> Symbolic:
    """Adds what the fact knows."""
    values: Sizes | None = None
    if fact.dtype is dtypes.variant:
        values = (fact.length,)
    elif fact.dtype in _SIZE_DTYPES and (count := shapes.size(fact.shape)) is not None and count <= MAX_TRACKED_INTS:
        values = fact.ints()
    return Symbolic(_merged(derived.shape, fact.shape), values and _merged(derived.values, values))


def _merged(derived: Sizes | None, known: Sizes | None) -> Sizes | None:
    if derived is None or known is None or len(derived) != len(known):
        return derived if known is None else known
    return tuple([size if number is None else number for size, number in zip(derived, known, strict=True)])


def older_than(symbolic: Symbolic, count: int) -> Symbolic:
    """Forgets the symbols of a branch or a loop body, which mean nothing outside it."""

    def kept(sizes: Sizes | None) -> Sizes | None:
        return sizes and tuple(None if isinstance(x, OpenSize) and x.symbols[-1] >= count else x for x in sizes)

    return Symbolic(*map(kept, symbolic))


def refined(fact: Fact, symbolic: Symbolic) -> Fact:
    """Adds the plain numbers that symbolic sizes have led to, as when a size of -1 turns out not to be open."""
    if fact.value is not None or symbolic.shape is None:
        return fact
    shape, values = _numbers(symbolic.shape), _numbers(symbolic.values or ())
    if not values or not fact.dtype.is_integer or values == fact.ints():
        return fact if shape == fact.shape else dataclasses.replace(fact, shape=shape)
    if None not in values and (sizes := shapes.known(shape)) is not None:
        return Fact.of(np.reshape(np.array(values, fact.dtype.numpy), sizes), fact.dtype)
    return dataclasses.replace(fact, partial=values) if len(shape) < 2 else fact


def _numbers(sizes: Sizes) -> shapes.Dims:
    return tuple([size if type(size) is int else None for size in sizes])
