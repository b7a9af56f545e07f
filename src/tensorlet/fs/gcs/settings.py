"""The settings of the GCS file system, under TensorFlow's names."""

import os
from typing import NamedTuple, Self


class Settings(NamedTuple):
    block_size: int
    cache_capacity: int
    max_staleness: int
    stat_max_age: int
    stat_max_entries: int
    compose: bool

    @classmethod
    def from_environment(cls) -> Self:
        return cls(
            block_size=_number("GCS_READ_CACHE_BLOCK_SIZE_MB", 64) << 20,
            cache_capacity=_number("GCS_READ_CACHE_MAX_SIZE_MB", 0) << 20,
            max_staleness=_number("GCS_READ_CACHE_MAX_STALENESS", 0),
            stat_max_age=_number("GCS_STAT_CACHE_MAX_AGE", 5),
            stat_max_entries=_number("GCS_STAT_CACHE_MAX_ENTRIES", 1024),
            compose=os.environ.get("GCS_APPEND_MODE") == "compose",
        )


def _number(variable: str, default: int) -> int:
    text = os.environ.get(variable, "").strip()
    return int(text) if text.isdecimal() else default
