"""Single random numbers, for kernels whose next draw depends on the last."""

import itertools
from collections.abc import Iterator

import numpy as np

from tensorlet.ops.random.bits import Source

_READ_AHEAD = 64


class Scalars:
    """Reads a source word by word."""

    def __init__(self, source: Source) -> None:
        chunks = (np.arange(at, at + _READ_AHEAD, dtype=np.uint64) for at in itertools.count(0, _READ_AHEAD))
        self._words: Iterator[int] = (word for chunk in chunks for word in source.blocks(chunk).reshape(-1).tolist())

    def float32(self) -> np.float32:
        return np.float32(next(self._words) % 2**23 / 2**23)

    def float64(self) -> float:
        return (next(self._words) % 2**20 << 32 | next(self._words)) / 2**52

    def below(self, limit: int, words: int = 1) -> int:
        """An integer in [0, limit). The lowest draws are thrown away, so that each remainder is as likely."""
        unfair = (1 << 32 * words) % limit
        while (bits := sum(next(self._words) << 32 * place for place in range(words))) < unfair:
            pass
        return bits % limit
