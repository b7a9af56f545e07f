"""How the unpickled copies of a model share compiled functions while they are unchanged."""

import threading
from collections.abc import Hashable, Sequence
from typing import Any

from tensorlet.core import dtypes, forks
from tensorlet.core.dtypes import Array
from tensorlet.core.resources import Var
from tensorlet.model.stored_model import StoredModel
from tensorlet.runtime.devices import DirectCall


class Original:
    """A model as it was pickled. No user holds it, and it runs only functions that change nothing."""

    def __init__(self, contents: Any, stored: StoredModel, resources: Sequence[Any]) -> None:
        self.contents = contents
        """What its copies are made from."""
        self.stored = stored
        self.resources = resources
        self.calls: dict[Hashable, DirectCall | None] = {}
        """Its compiled functions, and None for those that each copy has to run itself."""
        self.lock = threading.Lock()
        forks.reset_in_children(self)

    def reset_after_fork(self) -> None:
        self.lock = threading.Lock()


class Twin:
    """A copy's tie to its original, which holds until one of the copy's resources may have changed."""

    def __init__(self, original: Original, resources: Sequence[Any]) -> None:
        self.original: Original | None = original
        self._counterparts = dict(zip(resources, original.resources, strict=True))
        for resource in resources:
            if isinstance(resource, Var):
                resource.watch(self, on_value=True)

    def invalidate(self) -> None:
        self.original, self._counterparts = None, {}

    def counterpart(self, handle: Array) -> Array | None:
        """The handle of the original's resource, or None for one that the copy has made since."""
        found = self._counterparts.get(handle.item())
        return None if found is None else dtypes.box(found)
