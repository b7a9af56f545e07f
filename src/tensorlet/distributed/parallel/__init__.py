"""The parallel device. `device` checks and packs, `components` runs an op everywhere, and `runs` keeps outcomes."""

from tensorlet.distributed.parallel.device import ParallelDevice

__all__ = ["ParallelDevice"]
