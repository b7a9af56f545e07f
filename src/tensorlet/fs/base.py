"""The interface of a file system, with the operations that can be built from the others."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

from tensorlet.core import errors
from tensorlet.fs import paths, patterns
from tensorlet.fs.streams import Data, Reader, Writer, pump

# What a file system says of a path that is missing, or that leads through a file.
ABSENT = (errors.NotFoundError, errors.FailedPreconditionError)


class Stat(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


class Leftovers(NamedTuple):
    """The numbers of files and directories that `remove_tree` could not delete, and its first error."""

    files: int = 0
    dirs: int = 0
    error: errors.OpError | None = None


class FileSystem:
    """The files of one scheme. A subclass overrides what it can do; the rest is derived or UNIMPLEMENTED.

    Methods take paths as `translate` returns them, raise `OpError`s, and may be called from many threads.
    """

    def translate(self, path: str) -> str:
        """This file system's name for a path that a user gave."""
        return paths.tidy(path)

    def open_reader(self, path: str, *, read_ahead: bool = False) -> Reader:
        """A reader. With `read_ahead`, it may fetch more than is asked for, to serve later reads."""
        raise self._unimplemented("read", path)

    def open_writer(self, path: str, *, append: bool = False) -> Writer:
        raise self._unimplemented("write", path)

    def map_file(self, path: str) -> memoryview:
        raise self._unimplemented("map", path)

    def stat(self, path: str) -> Stat:
        raise self._unimplemented("stat", path)

    def list_dir(self, path: str) -> list[str]:
        """The names in a directory. A file system may end those of subdirectories with `/`."""
        raise self._unimplemented("list", path)

    def make_dir(self, path: str) -> None:
        raise self._unimplemented("make the directory", path)

    def remove(self, path: str) -> None:
        raise self._unimplemented("delete", path)

    def remove_dir(self, path: str) -> None:
        raise self._unimplemented("delete the directory", path)

    def flush_caches(self) -> None:
        pass

    def statuses(self, many: Iterable[str]) -> list[errors.OpError | None]:
        """For each path, None if it exists and otherwise why not."""
        found: list[errors.OpError | None] = []
        for path in many:
            try:
                self.stat(path)
                found.append(None)
            except ABSENT as error:
                # A copy: the error's traceback would keep every caller's variables alive, in a cycle.
                found.append(errors.from_code(error.error_code, error.message))
        return found

    def exists(self, path: str) -> bool:
        return self.statuses([path]) == [None]

    def check_dir(self, path: str) -> None:
        if not self.stat(path).is_directory:
            raise errors.FailedPreconditionError(f"{path!r} is not a directory")

    def is_dir(self, path: str) -> bool:
        try:
            self.check_dir(path)
        except ABSENT:
            return False
        return True

    def is_link(self, path: str) -> bool:
        return False

    def size(self, path: str) -> int:
        stat = self.stat(path)
        if stat.is_directory:
            raise errors.FailedPreconditionError(f"{path!r} is a directory, not a file")
        return stat.length

    def version(self, path: str) -> object:
        """A value that changes whenever the file is rewritten or replaced."""
        return self.stat(path)

    def open_snapshot(self, path: str) -> tuple[Reader, int]:
        """A reader and the file's size. Where it can tell, the reader fails if the file is replaced meanwhile."""
        size = self.size(path)
        return self.open_reader(path), size

    def read_bytes(self, path: str) -> bytes:
        reader, size = self.open_snapshot(path)
        with reader:
            return reader.read(0, size)

    def write_bytes(self, path: str, data: Data) -> None:
        with self.open_writer(path) as writer:
            writer.write(data)

    @contextlib.contextmanager
    def replacing(self, path: str) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryFile(prefix="tensorlet-") as draft:
            yield draft
            draft.seek(0)
            with self.open_writer(path) as writer:
                shutil.copyfileobj(draft, writer)

    def remove_drafts(self, folder: str) -> None:
        """Deletes what `replacing` left in a folder when its process was killed."""

    def make_dirs(self, path: str) -> None:
        missing = []
        while not self.exists(path) and paths.basename(path):
            missing.append(path)
            path = paths.dirname(path) or "."
        self.check_dir(path)
        for directory in reversed(missing):
            try:
                self.make_dir(directory)
            except errors.AlreadyExistsError:  # Someone else was quicker.
                self.check_dir(directory)

    def copy(self, source: str, target: str) -> None:
        self.size(source)  # Refuses a bad source before the target is emptied.
        if source != target:
            with self.open_reader(source) as reader, self.open_writer(target) as writer:
                pump(reader, writer)

    def rename(self, source: str, target: str) -> None:
        """Renames a file, replacing any file at the target."""
        self.copy(source, target)
        if source != target:
            self.remove(source)

    def move_dir(self, source: str, target: str) -> None:
        """Moves a directory to a path that does not exist."""
        self._check_move(source, target)
        self.make_dir(target)
        for name in self._names(source):
            child = paths.join(source, name)
            move = self.move_dir if self.is_dir(child) else self.rename
            move(child, paths.join(target, name))
        with contextlib.suppress(errors.NotFoundError):  # In a store, a directory goes with its last file.
            self.remove_dir(source)

    def remove_tree(self, path: str) -> Leftovers:
        """Deletes as much of a tree as it can. Links are removed and never followed."""
        if not self.is_link(path) and (problem := self.statuses([path])[0]):
            return Leftovers(0, 1, problem)
        stuck_files: list[errors.OpError] = []
        stuck_dirs: list[errors.OpError] = []
        pending, directories = [path], []
        while pending:
            entry = pending.pop()
            is_dir = not self.is_link(entry) and self.is_dir(entry)
            try:
                if is_dir:
                    pending += [paths.join(entry, name) for name in self._names(entry)]
                    directories.append(entry)
                else:
                    self.remove(entry)
            except errors.NotFoundError:
                pass
            except errors.OpError as error:
                (stuck_dirs if is_dir else stuck_files).append(error)
        for directory in reversed(directories):
            try:
                self.remove_dir(directory)
            except errors.NotFoundError:
                pass
            except errors.OpError as error:
                stuck_dirs.append(error)
        return Leftovers(len(stuck_files), len(stuck_dirs), next(iter(stuck_files + stuck_dirs), None))

    def glob(self, pattern: str) -> list[str]:
        """The matching paths, sorted. The pattern is not translated, and the matches keep its spelling."""
        scheme, host, rest = paths.parse(pattern)
        root, rest = (f"{scheme}://{host}", rest) if scheme else os.path.splitdrive(rest.replace(os.sep, "/"))
        root += "/" if rest.startswith("/") else ""
        components = [component for component in rest.split("/") if component]
        found = [root]
        for component in components:
            found = [paths.join(parent, name) for parent in found for name in self._matches(parent, component)]
        if rest.endswith("/"):
            found = [path for path in found if self.is_dir(self.translate(path))]
        elif not components or patterns.is_literal(components[-1]):
            found = [path for path in found if self.exists(self.translate(path))]
        return sorted(found)

    def _matches(self, parent: str, component: str) -> list[str]:
        if patterns.is_literal(component):
            return [component]
        try:
            return list(filter(patterns.matcher(component), self._names(self.translate(parent or "."))))
        except ABSENT:
            return []

    def _names(self, directory: str) -> set[str]:
        return {name.rstrip("/") for name in self.list_dir(directory)} - {""}

    def _refuse_dir(self, path: str) -> None:
        if self.is_dir(path) and not self.is_link(path):
            raise errors.FailedPreconditionError(f"{path!r} is a directory, not a file")

    def _check_move(self, source: str, target: str) -> None:
        self.check_dir(source)
        if self.exists(target) or self.is_link(target):
            raise errors.AlreadyExistsError(f"Cannot move {source!r} to {target!r}, which exists")
        if target.startswith(paths.join(source, "")):
            raise errors.InvalidArgumentError(f"Cannot move {source!r} into itself, to {target!r}")

    def _unimplemented(self, action: str, path: str) -> errors.OpError:
        return errors.UnimplementedError(f"{type(self).__name__} cannot {action} {path!r}")
