"""Looking at the tree of objects that a checkpoint holds, or would hold."""

from typing import Any

from tensorlet import fs
from tensorlet.formats import checkpoint
from tensorlet.fs.paths import as_text
from tensorlet.model.saving import restoring, trackables


class TrackableView:
    """A program's objects."""

    def __init__(self, root: Any) -> None:
        self.root = root

    @classmethod
    def children(cls, obj: Any, save_type: Any = "CHECKPOINT") -> dict[str, Any]:
        return trackables.members(obj)

    def descendants(self) -> list[Any]:
        """The root and all below it, nearest first."""
        found, seen = [self.root], {id(self.root)}
        for value in found:
            new = {id(part): part for part in self.children(value).values() if id(part) not in seen}
            found += new.values()
            seen.update(new)
        return found


class CheckpointView:
    """A checkpoint's objects, by number."""

    def __init__(self, save_path: fs.AnyPath) -> None:
        self._nodes = restoring.saved_tree(checkpoint.open_checkpoint(as_text(save_path))).nodes

    def children(self, node_id: int) -> dict[str, int]:
        return {child.local_name: child.node_id for child in self._nodes[node_id].children}

    def descendants(self) -> list[int]:
        """The root and all below it, nearest first."""
        found, seen = [0], {0}
        for parent in found:
            new = dict.fromkeys(number for number in self.children(parent).values() if number not in seen)
            found += new
            seen.update(new)
        return found

    def match(self, obj: Any) -> dict[int, Any]:
        """The program's object for each number that has one."""
        matched, queue = {0: obj}, [0]
        for parent in queue:
            parts = trackables.members(matched[parent])
            for name, number in self.children(parent).items():
                if name in parts and number not in matched:
                    matched[number] = parts[name]
                    queue.append(number)
        return matched

    def diff(self, obj: Any) -> tuple[dict[int, Any], list[int], list[Any]]:
        """What matches, what only the checkpoint has, and what only the program has."""
        matched = self.match(obj)
        taken = set(map(id, matched.values()))
        only_saved = [number for number in self.descendants() if number not in matched]
        return matched, only_saved, [value for value in TrackableView(obj).descendants() if id(value) not in taken]
