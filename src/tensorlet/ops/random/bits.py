"""Sources of random bits, which come in blocks of four 32-bit words."""

import contextlib
import threading
from collections.abc import Hashable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tensorlet.core import forks
from tensorlet.core.dtypes import Array
from tensorlet.core.environment import Runner

# An op sets this many blocks aside for each number that it gives, however few it uses.
BLOCKS_PER_NUMBER = 256

_WORD = 2**32 - 1
_DOUBLE_WORD = 2**64 - 1
_MULTIPLIERS = ((0xD2511F53,), (0xCD9E8D57,))
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
_ROUNDS = 10
# So many blocks stay in the cache through all the rounds.
_CHUNK = 8192


class Source(Protocol):
    def blocks(self, offsets: Array) -> Array:
        """A row of four uint32 words for each uint64 offset."""


def words(source: Source, count: int) -> Array:
    """The first words of a source."""
    return source.blocks(np.arange((count + 3) // 4, dtype=np.uint64)).reshape(-1)[:count]


@dataclass(frozen=True, slots=True)
class Philox:
    """Philox4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"). NumPy has only the 4x64 form."""

    key: int
    counter: int

    @staticmethod
    def of(key: int, low: int, high: int) -> "Philox":
        """A generator from 64-bit integers, signed or not: the key and the halves of the counter."""
        return Philox(key & _DOUBLE_WORD, low & _DOUBLE_WORD | (high & _DOUBLE_WORD) << 64)

    @property
    def halves(self) -> tuple[int, int]:
        return self.counter & _DOUBLE_WORD, self.counter >> 64

    def skipped(self, blocks: int) -> "Philox":
        return Philox(self.key, (self.counter + blocks) % 2**128)

    def blocks(self, offsets: Array) -> Array:
        key = (self.key & _WORD, self.key >> 32)
        keys = [[[(key[i] + turn * _KEY_STEPS[i]) & _WORD] for i in (0, 1)] for turn in range(_ROUNDS)]
        round_keys, multipliers = np.array(keys, np.uint64), np.array(_MULTIPLIERS, np.uint64)
        low, high = map(np.uint64, self.halves)
        result = np.empty((len(offsets), 4), np.uint32)
        for start in range(0, len(offsets), _CHUNK):
            lower = offsets[start : start + _CHUNK] + low
            counters = np.array([lower, high + (lower < low)])
            # Words 0 and 2 are multiplied and words 1 and 3 mixed in; each pair is one array, to halve the calls.
            even, odd = counters & _WORD, counters >> 32
            for round_key in round_keys:
                even *= multipliers
                odd ^= even[::-1] >> 32
                odd ^= round_key
                odd &= _WORD
                even, odd = odd, even[::-1]
            block = result[start : start + _CHUNK].T
            block[0], block[2] = even
            block[1], block[3] = odd
        return result


class Stream:
    """The state of a seeded op, which hands each run its own stretch of blocks."""

    def __init__(self, start: Philox) -> None:
        self.first = self._next = start
        self._lock = threading.Lock()
        forks.reset_in_children(self)

    def reset_after_fork(self) -> None:
        self._lock = threading.Lock()

    def start(self, blocks: int) -> Philox:
        streams = _STREAMS.get()
        return (self if streams is None else streams.in_place_of(self))._advance(blocks)

    reserve = start

    def _advance(self, blocks: int) -> Philox:
        with self._lock:
            start, self._next = self._next, self._next.skipped(blocks)
            if (draws := _DRAWS.get()) is not None:
                first, end = draws.get(self, (start, start))
                draws[self] = first if end is start else start, self._next
        return start

    def rewind(self, first: Philox, end: Philox) -> None:
        """Takes a stretch back, unless another thread has drawn since."""
        with self._lock:
            if self._next is end:
                self._next = first


class Streams:
    """A set of streams that start from their seeds again. Each iterator of a dataset has its own, as in TensorFlow."""

    def __init__(self) -> None:
        self._own: dict[Stream, Stream] = {}
        self._parts: dict[Hashable, Streams] = {}

    def part(self, key: Hashable) -> "Streams":
        """A further set, which lasts as long as this one."""
        return self._parts.get(key) or self._parts.setdefault(key, Streams())

    def in_place_of(self, stream: Stream) -> Stream:
        return self._own.get(stream) or self._own.setdefault(stream, Stream(stream.first))

    def bind(self, run: Runner) -> Runner:
        """The function, with its seeded ops drawing from this set."""

        def bound(*arguments: Array) -> list[Array]:
            token = _STREAMS.set(self)
            try:
                return run(*arguments)
            finally:
                _STREAMS.reset(token)

        return bound


_STREAMS: ContextVar[Streams | None] = ContextVar("streams", default=None)
_DRAWS: ContextVar[dict[Stream, tuple[Philox, Philox]] | None] = ContextVar("draws", default=None)


@contextlib.contextmanager
def undoing_draws(on: type[Exception]) -> Iterator[None]:
    """Rewinds the seeded streams if the block raises this, so that it draws the same when it is run again."""
    draws: dict[Stream, tuple[Philox, Philox]] = {}
    token = _DRAWS.set(draws)
    try:
        yield
    except on:
        for stream, stretch in draws.items():
            stream.rewind(*stretch)
        raise
    finally:
        _DRAWS.reset(token)


class Unseeded:
    """The state of an op without a seed. No one can expect particular numbers of it, so it takes the quickest."""

    def __init__(self) -> None:
        self.reset_after_fork()
        forks.reset_in_children(self)

    def reset_after_fork(self) -> None:
        """Reseeds it, so that the workers of a forking server do not all draw the same numbers."""
        self._generator = np.random.SFC64()

    def start(self, blocks: int) -> Philox:
        """For an engine, which has only Philox."""
        return Philox.of(*self._generator.random_raw(3).tolist())

    def reserve(self, blocks: int) -> Source:
        return self

    def blocks(self, offsets: Array) -> Array:
        return self._generator.random_raw((len(offsets), 2)).view(np.uint32)
