"""Lets reading, scoring and writing run side by side, each one item apart. Arrow and the engines release the GIL."""

import contextlib
import contextvars
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def ahead(items: Generator[Item]) -> Generator[Item]:
    """Makes the next item in another thread while the last is used. None is no item."""
    context = contextvars.copy_context()

    def make() -> Item | None:
        return context.run(next, items, None)

    with contextlib.closing(items), ThreadPoolExecutor(1) as thread:
        coming = thread.submit(make)
        while (item := coming.result()) is not None:
            coming = thread.submit(make)
            yield item


@contextlib.contextmanager
def behind(use: Callable[[Item], None]) -> Iterator[Callable[[Item], None]]:
    """Uses each item in another thread while the next is made."""
    pending: list[Future[None]] = []

    def wait() -> None:
        while pending:
            pending.pop().result()

    def hand_over(item: Item) -> None:
        wait()
        pending.append(thread.submit(use, item))

    with ThreadPoolExecutor(1) as thread:
        yield hand_over
        wait()
