"""How functions are compiled."""

import os
from dataclasses import dataclass

from tensorlet.core import errors

BACKENDS = ("auto", "numpy", "onnxruntime", "xnnpack", "xla")


@dataclass(frozen=True)
class Options:
    backend: str = "auto"
    threads: int | None = None
    """The most threads that one engine call may use; by default, one per core that this process may run on."""
    keep_small_regions: bool = False
    """Gives the engine even the work that NumPy would finish sooner."""

    def __post_init__(self) -> None:
        if self.backend not in BACKENDS:
            raise errors.InvalidArgumentError(
                f"backend must be one of {errors.choices(BACKENDS)}, not {self.backend!r}"
            )
        if self.threads is not None and (not isinstance(self.threads, int) or self.threads < 1):
            raise errors.InvalidArgumentError(f"threads must be a positive whole number, not {self.threads!r}")

    @property
    def thread_count(self) -> int:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return self.threads or cores or 1
