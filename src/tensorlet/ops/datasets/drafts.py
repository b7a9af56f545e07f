"""Passes that are written to files as they go. The files count only once the pass is whole."""

import weakref
from typing import Protocol

from tensorlet.ops.datasets.dataset import Element, Pull


class Draft(Protocol):
    def write(self, element: Element) -> None: ...

    def publish(self) -> None: ...

    def discard(self) -> None: ...


def written_through(upstream: Pull, cardinality: int, draft: Draft) -> Pull:
    """The same pass. If it fails or is dropped before its end, it leaves nothing behind."""
    count = 0

    def pull() -> Element | None:
        nonlocal count
        if not discard.alive:
            return upstream()
        try:
            if (element := upstream()) is not None:
                count += 1
                draft.write(element)
            # A reader that knows the length, as `fit` does, never asks for the end.
            if element is None or count == cardinality:
                draft.publish()
                discard.detach()
        except BaseException:
            discard()
            raise
        return element

    discard = weakref.finalize(pull, draft.discard)
    return pull
