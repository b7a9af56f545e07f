"""Shuffled and random datasets. With seeds they give TensorFlow's order, pass after pass."""

import itertools
import secrets
import threading
from collections.abc import Iterator

import numpy as np

from tensorlet.core import dtypes, errors
from tensorlet.core.dtypes import Array, box
from tensorlet.core.registry import Tag, op
from tensorlet.ops.datasets.dataset import (
    ELEMENTS,
    INFINITE,
    PLAIN,
    UNKNOWN,
    Dataset,
    Element,
    Pull,
    Scope,
    dataset_of,
    dataset_op,
    pulling,
    scalar,
)
from tensorlet.ops.datasets.ordering import repeated
from tensorlet.ops.random.bits import Philox

_BUFFERED = "input_dataset: variant, buffer_size: int64"
_SEEDS = "seed: int64, seed2: int64"
_RESHUFFLE = f"reshuffle_each_iteration: bool = True; {PLAIN}"
_BLOCKS_AT_ONCE = 256


def random_words(seed: int, seed2: int) -> Iterator[int]:
    """The 32-bit numbers of a pair of seeds, one at a time. Two zeros ask for unpredictable ones."""
    source = Philox.of(seed, 0, seed2) if seed or seed2 else Philox.of(secrets.randbits(64), 0, secrets.randbits(64))
    offsets = np.arange(_BLOCKS_AT_ONCE, dtype=np.uint64)
    starts = itertools.count(0, _BLOCKS_AT_ONCE)
    return itertools.chain.from_iterable(source.skipped(start).blocks(offsets).reshape(-1).tolist() for start in starts)


class SeedGenerator:
    """Gives each pass over a dataset its random numbers: new ones, or the same each time."""

    def __init__(self, seed: Array, seed2: Array, varies: bool) -> None:
        seeds = scalar(seed, "seed"), scalar(seed2, "seed2")
        self._seeds = seeds if any(seeds) else (secrets.randbits(63), 1)
        self._words = random_words(*self._seeds) if varies else None
        self._lock = threading.Lock()

    def next_pass(self) -> Iterator[int]:
        with self._lock:
            return random_words(*(itertools.islice(self._words, 2) if self._words else self._seeds))


def _generator(handle: Array | None, seed: Array, seed2: Array, varies: bool) -> SeedGenerator:
    """The one behind the handle, which is usually a dummy. Then the dataset has its own."""
    held = None if handle is None else scalar(handle, "seed_generator")
    return held if isinstance(held, SeedGenerator) else SeedGenerator(seed, seed2, varies)


def _shuffled(input_dataset: Array, buffer_size: Array, seeds: SeedGenerator) -> Dataset:
    source, size = dataset_of(input_dataset), scalar(buffer_size, "buffer_size")
    if size < 1 and size != UNKNOWN:
        raise errors.InvalidArgumentError(f"buffer_size must be positive, or UNKNOWN_CARDINALITY for all, not {size}")

    def open(scope: Scope) -> Pull:
        upstream, words = source.open(scope), seeds.next_pass()
        buffer: list[Element | None] = []
        first, is_exhausted = 0, False

        def pull() -> Element | None:
            nonlocal first, is_exhausted
            while not is_exhausted and len(buffer) - first != size:
                if (element := upstream()) is None:
                    is_exhausted = True
                else:
                    buffer.append(element)
            if not (count := len(buffer) - first):
                return None
            index = first + next(words) % count
            element, buffer[index] = buffer[index], buffer[first]
            buffer[first] = None
            if (first := first + 1) > count:
                del buffer[:first]
                first = 0
            return element

        return pull

    return Dataset(open, source.types, source.shapes, source.cardinality, is_shuffle=True)


@dataset_op(f"ShuffleDataset({_BUFFERED}, {_SEEDS})", _RESHUFFLE, tags=Tag.RANDOM)
@dataset_op(f"ShuffleDatasetV3({_BUFFERED}, {_SEEDS}, seed_generator: resource)", _RESHUFFLE, tags=Tag.RANDOM)
def shuffle_dataset(
    input_dataset: Array,
    buffer_size: Array,
    seed: Array,
    seed2: Array,
    handle: Array | None = None,
    *,
    reshuffle_each_iteration: bool,
) -> Dataset:
    return _shuffled(input_dataset, buffer_size, _generator(handle, seed, seed2, reshuffle_each_iteration))


@dataset_op(f"ShuffleDatasetV2({_BUFFERED}, seed_generator: resource)", tags=Tag.RANDOM)
def shuffle_dataset_v2(input_dataset: Array, buffer_size: Array, handle: Array) -> Dataset:
    return _shuffled(input_dataset, buffer_size, _generator(handle, np.array(0), np.array(0), True))


@dataset_op(f"ShuffleAndRepeatDataset({_BUFFERED}, {_SEEDS}, count: int64)", _RESHUFFLE, tags=Tag.RANDOM)
@dataset_op(
    f"ShuffleAndRepeatDatasetV2({_BUFFERED}, {_SEEDS}, count: int64, seed_generator: resource)",
    _RESHUFFLE,
    tags=Tag.RANDOM,
)
def shuffle_and_repeat_dataset(
    input_dataset: Array,
    buffer_size: Array,
    seed: Array,
    seed2: Array,
    count: Array,
    handle: Array | None = None,
    *,
    reshuffle_each_iteration: bool,
) -> Dataset:
    seeds = _generator(handle, seed, seed2, reshuffle_each_iteration)
    return repeated(_shuffled(input_dataset, buffer_size, seeds), scalar(count, "count", INFINITE), is_fused=True)


@dataset_op(f"ExperimentalRandomDataset({_SEEDS})", ELEMENTS, tags=Tag.RANDOM)
@dataset_op(f"RandomDataset({_SEEDS})", tags=Tag.RANDOM)
@dataset_op(
    f"RandomDatasetV2({_SEEDS}, seed_generator: resource)",
    f"rerandomize_each_iteration: bool = False; {PLAIN}",
    tags=Tag.RANDOM,
)
def random_dataset(
    seed: Array, seed2: Array, handle: Array | None = None, *, rerandomize_each_iteration: bool = False
) -> Dataset:
    seeds = _generator(handle, seed, seed2, rerandomize_each_iteration)
    return Dataset(
        lambda _: pulling([np.array(word, np.int64)] for word in seeds.next_pass()), (dtypes.int64,), ((),), INFINITE
    )


_OWNED = "(handle: resource, deleter: variant)"


@op(f"AnonymousSeedGenerator({_SEEDS}, reshuffle: bool) -> {_OWNED}", shape=lambda *_: [(), ()], tags=Tag.RANDOM)
@op(f"AnonymousRandomSeedGenerator({_SEEDS}) -> {_OWNED}", shape=lambda *_: [(), ()], tags=Tag.RANDOM)
def anonymous_seed_generator(seed: Array, seed2: Array, reshuffle: Array | None = None) -> tuple[Array, Array]:
    return box(SeedGenerator(seed, seed2, reshuffle is None or scalar(reshuffle, "reshuffle"))), box(None)


class Dummy:
    """What a handle holds that stands for no resource."""


op("DummySeedGenerator() -> (handle: resource)", shape=lambda: (), tags=Tag.READS)(lambda: Dummy())
for _name in "DeleteSeedGenerator", "DeleteRandomSeedGenerator":  # A resource lives as long as its handles.
    op(f"{_name}(handle: resource, deleter: variant)", tags=Tag.READS)(lambda handle, deleter: None)
