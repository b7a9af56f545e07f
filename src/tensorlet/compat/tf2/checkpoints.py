"""`tf.train.Checkpoint`: the state of a tree of objects, in TensorFlow's format."""

import dataclasses
import os
from typing import Any, Self

from tensorlet import fs, proto
from tensorlet.compat.missing import refuse
from tensorlet.compat.tf2 import checkpoint_files
from tensorlet.compat.tf2.tracking import AutoTrackable
from tensorlet.core import dtypes, errors
from tensorlet.core.apply import current_mode
from tensorlet.formats import checkpoint
from tensorlet.formats.checkpoint import paths
from tensorlet.fs.paths import as_text
from tensorlet.model.saving import checkpoints, restoring, trackables, tree
from tensorlet.model.saving.objects import key_of
from tensorlet.model.sharing import OBJECT_GRAPH_KEY
from tensorlet.runtime.variable import Variable, unwrap


@dataclasses.dataclass
class CheckpointOptions:
    """Where and when TensorFlow would do the writing, which changes nothing that is written."""

    experimental_io_device: str | None = None
    experimental_enable_async_checkpoint: bool = False
    experimental_write_callbacks: Any = None
    enable_async: bool = False
    experimental_skip_slot_variables: bool = False
    experimental_sharding_callback: Any = None


class LoadStatus:
    """What a restore has matched so far. Unless it is `expect_partial`, values that are left over are logged."""

    def __init__(self, root: Any, restoration: restoring.Restoration | None) -> None:
        self._root, self._restoration = root, restoration

    def _progress(self) -> restoring.Restoration:
        if self._restoration is None:
            raise AssertionError("no checkpoint was given, so nothing is restored")
        restoring.retry_restorations()
        return self._restoration

    def assert_consumed(self) -> Self:
        if unused := self._progress().unused_keys:
            raise AssertionError(f"no variable took these values of the checkpoint: {errors.choices(unused)}")
        return self.assert_existing_objects_matched()

    def assert_existing_objects_matched(self) -> Self:
        restored = self._progress().restored
        variables = [v for v in restoring.variables_under(self._root) if not _is_bookkeeping(v)]
        if left := [variable.name for variable in variables if id(variable) not in restored]:
            raise AssertionError(f"the checkpoint has no values for the variables {errors.choices(left)}")
        return self

    def assert_nontrivial_match(self) -> Self:
        if all(map(_is_bookkeeping, self._progress().restored.values())):
            raise AssertionError("the checkpoint matched no variable")
        return self

    def expect_partial(self) -> Self:
        if self._restoration is not None:
            self._restoration.expect_partial()
        return self

    def run_restore_ops(self, session: Any = None) -> None:
        """All has been restored already."""

    initialize_or_restore = run_restore_ops


def _is_bookkeeping(variable: Variable) -> bool:
    """A counter of saves, or the state of a Keras 3 dropout, which TensorFlow's checkpoints need not have."""
    return variable.name.removesuffix(":0").endswith(("save_counter", "seed_generator_state"))


class Checkpoint(AutoTrackable):
    """The variables under `root` and under the named objects."""

    def __init__(self, root: Any = None, **kwargs: Any) -> None:
        for name, value in {"root": root, **kwargs}.items():
            if value is not None and not trackables.members([value]):
                raise errors.BadValueError(f"{name}={value!r:.80} holds no state that a checkpoint can save")
        vars(self).update(sorted(kwargs.items()))
        self._root = unwrap(root)
        self._save_counter: Variable | None = None

    @property
    def save_counter(self) -> Variable:
        """How often `save` has been called."""
        if self._save_counter is None:
            self._save_counter = Variable(0, trainable=False, name="save_counter", dtype=dtypes.int64)
        return self._save_counter

    def tracked_members(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name not in ("_root", "_save_counter")}
        shared = {} if self._root is None else {**trackables.restorable_members(self._root), "root": self}
        return {**shared, **own, "save_counter": self._save_counter}

    def write(self, file_prefix: fs.AnyPath, options: CheckpointOptions | None = None) -> str:
        """Writes one checkpoint under exactly this prefix."""
        _require_eager("write")
        items = tree.walk(self, trackables.saved_members)
        numbers = {item: number for number, item in enumerate(items)}
        graph, values = proto.TrackableObjectGraph(), dict[str, Any]()
        for item in items:
            children = [{"node_id": numbers[child], "local_name": name} for name, child in item.children.items()]
            node = graph.nodes.add(children=children, has_checkpoint_values={"value": True})
            if isinstance(variable := item.value, Variable):
                node.attributes.add(name="VARIABLE_VALUE", full_name=variable.name[:-2], checkpoint_key=key_of(item))
                values[key_of(item)] = variable
            elif isinstance(item.value, trackables.MutableTable):
                node.attributes.add(name="table", checkpoint_key=(key := key_of(item, "table")))
                values[f"{key}-keys"], values[f"{key}-values"] = item.value.export()
        values[OBJECT_GRAPH_KEY] = graph.SerializeToString()
        checkpoints.write_entries(as_text(file_prefix), map(checkpoints.entry, values, values.values()))
        for callback in (options and options.experimental_write_callbacks) or ():
            callback(*[as_text(file_prefix)][: callback.__code__.co_argcount])
        return as_text(file_prefix)

    def save(self, file_prefix: fs.AnyPath, options: CheckpointOptions | None = None) -> str:
        """Writes the next numbered checkpoint, and notes it as the folder's latest."""
        _require_eager("save")
        path = self.write(f"{as_text(file_prefix)}-{int(self.save_counter.assign_add(1))}", options)
        checkpoint_files.write_state(os.path.dirname(path), path, [path], relative=True)
        return path

    def read(self, save_path: fs.AnyPath | None, options: CheckpointOptions | None = None) -> LoadStatus:
        """Restores the variables that exist now, and each later one before its first use."""
        if save_path is None:
            return LoadStatus(self, None)
        _require_eager("restore")
        path = as_text(save_path)
        stored = checkpoint.open_checkpoint((fs.is_dir(path) and paths.of_saved_model(path)) or path)
        return LoadStatus(self, restoring.Restoration(stored, self))

    def restore(self, save_path: fs.AnyPath | None, options: CheckpointOptions | None = None) -> LoadStatus:
        """As `read`, and it restores the counter of saves too."""
        if save_path is not None:
            _ = self.save_counter
        return self.read(save_path, options)

    def sync(self) -> None:
        """Writing is never put off."""


def _require_eager(method: str) -> None:
    if not current_mode().is_eager:
        refuse(
            f"tf.train.Checkpoint.{method} in a graph or a traced function", "in a graph use tf.compat.v1.train.Saver"
        )
