"""The global seed, and how it combines with an op's own."""

import itertools
import random
import weakref
from collections.abc import Iterator

from tensorlet.core.apply import Mode, current_mode
from tensorlet.ops.random.bits import Stream
from tensorlet.runtime.context import current_context
from tensorlet.runtime.variable import VariableTracker, outermost_mode

__all__ = ["set_seed"]

_MAX_SEED = 2**31 - 1
_DEFAULT_GLOBAL_SEED = 87654321  # What TensorFlow pairs with an op's seed when no global one is set.

_trace_seeds = weakref.WeakKeyDictionary[Mode, Iterator[int]]()


class _Global:
    seed: int | None = None
    op_seeds = random.Random()


def set_seed(seed: int | None) -> None:
    """Makes the random ops that follow repeatable. None makes them unpredictable again."""
    seed = None if seed is None else int(seed)
    if hasattr(graph := outermost_mode(), "seed"):  # Each graph has its own.
        graph.seed = seed
        return
    _Global.seed, _Global.op_seeds = seed, random.Random(seed)
    for cpu in current_context().device_set.cpus:
        for key, state in list(cpu.env.node_state.items()):
            # A sampler keeps its stream in a pair with what it has learned.
            if isinstance(state[0] if isinstance(state, tuple) and state else state, Stream):
                del cpu.env.node_state[key]


def _next_op_seed() -> int:
    mode = current_mode()
    if isinstance(mode, VariableTracker) or hasattr(mode, "seed"):
        return next(_trace_seeds.setdefault(mode, itertools.count()))
    return _Global.op_seeds.randint(0, _MAX_SEED)


def get_seed(op_seed: int | None) -> tuple[int, int]:
    """The attributes `seed` and `seed2` of the next random op. To the ops, two zeros mean no seed."""
    seed = getattr(outermost_mode(), "seed", _Global.seed)
    if op_seed is None and seed is None:
        return 0, 0
    outer = (_DEFAULT_GLOBAL_SEED if seed is None else seed) % _MAX_SEED
    inner = (_next_op_seed() if op_seed is None else int(op_seed)) % _MAX_SEED
    return outer, inner if outer or inner else _MAX_SEED
