"""The engine. Its builds for other instruction sets have the same names."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy.typing as npt

_T = TypeVar("_T")
_Array: TypeAlias = npt.NDArray[Any]
_Instruction: TypeAlias = tuple[str, Sequence[int], Sequence[int], Sequence[int], Sequence[int | float]]

MAX_RANK: int
ITEM_SIZES: bytes
"""The bytes of one element in the engine, by the number of its dtype."""
POINTWISE_STEPS: dict[str, int]
"""The number of each step that a pointwise program can hold, by names such as `Sub:float32`."""

class Failure(Exception):
    """A kernel stopped. The arguments are its instruction's index, the reason, and whether the input may be valid."""

class Program:
    def __init__(
        self,
        instructions: Sequence[_Instruction],
        constants: Sequence[tuple[_Array, int]],
        params: Sequence[int],
        results: Sequence[int],
        registers: int,
        objects: tuple[object, ...],
        threads: int,
        max_bytes: int,
        check_bytes: Callable[[int, int], None],
        poll: Callable[[], float],
    ) -> None:
        """An instruction is a kernel's name, its inputs, its outputs, the registers to release, and its arguments.

        Operand `~n` is constant n, and parameter n arrives in register n. `params` gives their dtypes' numbers.
        `check_bytes(instruction, size)` decides on a tensor above `max_bytes`. `poll` is called during a long run:
        it raises to stop the run, or returns the seconds until it is due again.
        """

    def run(self, *arrays: _Array) -> list[_Array]: ...
    def profile(self, *arrays: _Array) -> list[tuple[int, float]]:
        """Runs once, and gives for each instruction how often it ran and the seconds that took."""

class Table:
    """The storage of a lookup table. The kernels named `table_*` take it as a resource."""

    def __init__(
        self, kind: int, key_dtype: int, key_length: int, value_dtype: int, value_length: int, declared_dtype: int, /
    ) -> None:
        """A length of -1 stands for a scalar. `declared_dtype` is what a lookup must ask for."""

    def is_frozen(self) -> bool:
        """Whether it is static, and has been filled."""

    def reset_after_fork(self) -> None:
        """Forgets the threads that were reading it."""

def holds_only_bytes(array: _Array, /) -> bool:
    """Whether it is a dense array of objects that are all exactly `bytes`."""

def set_crowded(is_crowded: bool, /) -> None:
    """Says whether callers alone fill the cores. Then each works alone, as the pool's threads would only spin."""

def flush_denormals() -> int:
    """Makes this thread treat denormal numbers as zero. Returns the mode to restore."""

def restore_float_mode(mode: int, /) -> None: ...
def run_flushed(kernel: Callable[..., _T], /, *arguments: Any) -> _T:
    """Calls a kernel with denormals flushed."""
