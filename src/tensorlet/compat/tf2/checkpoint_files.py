"""A training folder: its checkpoints, the file that lists them, and reading one by name."""

import os
import time
from collections.abc import Callable, Sequence
from typing import Any

from google.protobuf import text_format

from tensorlet import fs, proto
from tensorlet.core import dtypes, errors
from tensorlet.formats import checkpoint, text_proto
from tensorlet.formats.checkpoint import paths
from tensorlet.fs.paths import as_text


def _is_absolute(path: str) -> bool:
    return os.path.isabs(path) or "://" in path


def get_checkpoint_state(checkpoint_dir: fs.AnyPath, latest_filename: str | None = None) -> Any:
    """The folder's list of checkpoints, with usable paths, or None."""
    folder = as_text(checkpoint_dir)
    file = os.path.join(folder, latest_filename or paths.STATE_FILE)
    if not fs.exists(file) or fs.is_dir(file):
        return None
    state = text_proto.parse_text(fs.read_bytes(file), proto.CheckpointState, file)
    if not state.model_checkpoint_path:
        raise errors.BadValueError(f"{file!r} names no checkpoint")
    listed = [state.model_checkpoint_path, *state.all_model_checkpoint_paths]
    usable = [path if _is_absolute(path) else os.path.join(folder, path) for path in listed]
    state.model_checkpoint_path, state.all_model_checkpoint_paths[:] = usable[0], usable[1:]
    return state


def latest_checkpoint(checkpoint_dir: fs.AnyPath, latest_filename: str | None = None) -> str | None:
    state = get_checkpoint_state(checkpoint_dir, latest_filename)
    return str(state.model_checkpoint_path) if state and paths.is_prefix(state.model_checkpoint_path) else None


def write_state(
    folder: str, latest: str, kept: Sequence[str], file: str | None = None, *, relative: bool = False, **more: Any
) -> None:
    """A path that is relative to the working folder is always stored relative to the checkpoints' own."""
    stored = [
        os.path.relpath(path, folder or ".") if "://" not in path and (relative or not os.path.isabs(path)) else path
        for path in (latest, *kept, *[latest] * (latest not in kept))
    ]
    state = proto.CheckpointState(model_checkpoint_path=stored[0], all_model_checkpoint_paths=stored[1:], **more)
    path = os.path.join(folder, file or paths.STATE_FILE)
    fs.write_bytes(draft := f"{path}.tmp{os.urandom(8).hex()}", text_format.MessageToString(state).encode())
    fs.rename(draft, path)


def update_checkpoint_state(
    save_dir: fs.AnyPath,
    model_checkpoint_path: str,
    all_model_checkpoint_paths: Sequence[str] | None = None,
    latest_filename: str | None = None,
    **times: Any,
) -> None:
    write_state(as_text(save_dir), model_checkpoint_path, all_model_checkpoint_paths or (), latest_filename, **times)


def checkpoint_exists(checkpoint_prefix: fs.AnyPath) -> bool:
    return paths.is_prefix(as_text(checkpoint_prefix))


def remove_checkpoint(
    checkpoint_prefix: str, checkpoint_format_version: int = 2, meta_graph_suffix: str = "meta"
) -> None:
    for path in filter(fs.exists, [*paths.v2_files(checkpoint_prefix), f"{checkpoint_prefix}.{meta_graph_suffix}"]):
        fs.remove(path)


class CheckpointReader:
    """The tensors of one checkpoint, by name."""

    def __init__(self, filepattern: fs.AnyPath) -> None:
        self._stored = checkpoint.open_checkpoint(as_text(filepattern))

    def has_tensor(self, tensor_str: str | bytes) -> bool:
        return os.fsdecode(tensor_str) in self._stored

    def get_tensor(self, tensor_str: str | bytes) -> Any:
        value = self._stored[os.fsdecode(tensor_str)]
        return value.copy() if value.ndim else value[()]

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        return {name: list(self._stored.shape(name)) for name in self._stored}

    def get_variable_to_dtype_map(self) -> dict[str, dtypes.DType]:
        return {name: self._stored.dtype(name) for name in self._stored}

    def debug_string(self) -> bytes:
        stored = self._stored
        kinds = {name: proto.DataType.Name(stored.dtype(name).as_datatype_enum) for name in sorted(stored)}
        return "".join(f"{n} ({kind}) [{','.join(map(str, stored.shape(n)))}]\n" for n, kind in kinds.items()).encode()


NewCheckpointReader = CheckpointReader


def load_checkpoint(ckpt_dir_or_file: fs.AnyPath) -> CheckpointReader:
    path = as_text(ckpt_dir_or_file)
    if (prefix := latest_checkpoint(path) if fs.is_dir(path) else path) is None:
        raise errors.BadValueError(f"the folder {path!r} has no 'checkpoint' file that names a checkpoint in it")
    return CheckpointReader(prefix)


def load_variable(ckpt_dir_or_file: fs.AnyPath, name: str) -> Any:
    return load_checkpoint(ckpt_dir_or_file).get_tensor(name.removesuffix(":0"))


def list_variables(ckpt_dir_or_file: fs.AnyPath) -> list[tuple[str, list[int]]]:
    return sorted(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())


class Retention:
    """The latest checkpoints of a run. An older one is deleted, unless it is time to keep one for good."""

    def __init__(self, max_to_keep: int | None, every_n_hours: float | None) -> None:
        self.times: dict[str, float] = {}
        self.last_preserved = time.time() - 1
        self._count, self._hours = max_to_keep, every_n_hours

    def add(self, path: str) -> list[str]:
        """Gives those to delete, once the folder's list no longer has them."""
        self.times.pop(path, None)
        self.times[path] = time.time()
        doomed = []
        for old in list(self.times)[: -self._count] if self._count else ():
            written = self.times.pop(old)
            if self._hours and written - self._hours * 3600 >= self.last_preserved:
                self.last_preserved = written
            else:
                doomed.append(old)
        return doomed


class CheckpointManager:
    """Numbers the checkpoints in a folder, and deletes old ones."""

    def __init__(
        self,
        checkpoint: Any,
        directory: fs.AnyPath,
        max_to_keep: int | None,
        keep_checkpoint_every_n_hours: float | None = None,
        checkpoint_name: str = "ckpt",
        step_counter: Any = None,
        checkpoint_interval: int | None = None,
        init_fn: Callable[[], Any] | None = None,
        last_checkpoint_step: int | None = None,
    ) -> None:
        if max_to_keep is not None and max_to_keep <= 0:
            raise errors.BadValueError(f"max_to_keep must be positive or None, not {max_to_keep}")
        if checkpoint_interval is not None and step_counter is None:
            raise errors.BadValueError("a checkpoint_interval needs a step_counter")
        self.checkpoint, self.directory = checkpoint, as_text(directory)
        self.checkpoint_interval, self._step_counter = checkpoint_interval, step_counter
        self._last_step = last_checkpoint_step
        self._prefix, self._init_fn = os.path.join(self.directory, checkpoint_name), init_fn
        self._kept = Retention(max_to_keep, keep_checkpoint_every_n_hours)
        self.latest_checkpoint: str | None = None
        if state := get_checkpoint_state(self.directory):
            self.latest_checkpoint, preserved = state.model_checkpoint_path, state.last_preserved_timestamp
            self._kept.last_preserved = min(preserved, time.time())
            # One without a later time was not a manager's, or is to be kept, so it is never deleted.
            listed = zip(state.all_model_checkpoint_paths, state.all_model_checkpoint_timestamps, strict=False)
            self._kept.times = {path: written for path, written in listed if written > preserved}

    @property
    def checkpoints(self) -> list[str]:
        """Oldest first."""
        return list(self._kept.times)

    def save(self, checkpoint_number: Any = None, check_interval: bool = True, options: Any = None) -> str | None:
        if self.checkpoint_interval is not None:
            step, last = int(self._step_counter), self._last_step
            if last is not None and (step == last or (check_interval and step < last + self.checkpoint_interval)):
                return None
            self._last_step = step
        count = self.checkpoint.save_counter.assign_add(1)
        number = int(count if checkpoint_number is None else checkpoint_number)
        path = self.latest_checkpoint = str(self.checkpoint.write(f"{self._prefix}-{number}", options))
        doomed, kept = self._kept.add(path), self._kept
        times: dict[str, Any] = {
            "all_model_checkpoint_timestamps": kept.times.values(),
            "last_preserved_timestamp": kept.last_preserved,
        }
        write_state(self.directory, path, self.checkpoints, relative=True, **times)
        for old in doomed:
            # The folder's list is only data, so it cannot have a file elsewhere deleted.
            if os.path.dirname(os.path.normpath(old)) == os.path.dirname(os.path.normpath(self._prefix)):
                remove_checkpoint(old)
        return path

    def restore_or_initialize(self) -> str | None:
        if self.latest_checkpoint is not None:
            self.checkpoint.restore(self.latest_checkpoint)
            if self.checkpoint_interval is not None:
                self._last_step = int(self._step_counter)
        elif self._init_fn is not None:
            self._init_fn()
        return self.latest_checkpoint

    def sync(self) -> None:
        """Writing is never put off."""
