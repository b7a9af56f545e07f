"""Warnings for the user. A cluster's worker collects those of each task, which `warnings` cannot do in threads."""

import contextlib
import contextvars
import warnings
from collections.abc import Iterator

_collected = contextvars.ContextVar[set[str] | None]("remarks", default=None)


def remark(text: str) -> None:
    if (collected := _collected.get()) is None:
        warnings.warn(text, stacklevel=1)
    else:
        collected.add(text)


@contextlib.contextmanager
def collecting() -> Iterator[set[str]]:
    token = _collected.set(collected := set[str]())
    try:
        yield collected
    finally:
        _collected.reset(token)
