"""The two ways to flush a file to the store: send all of it, or compose the new bytes onto its end."""

import contextlib
import shutil
import tempfile
import uuid
from collections.abc import Callable

from tensorlet.core import errors, logs
from tensorlet.fs.gcs.names import Name
from tensorlet.fs.gcs.store import ABSENT_GENERATION, Store, Version
from tensorlet.fs.remote import StagedWriter
from tensorlet.fs.streams import CHUNK_BYTES

_log = logs.get_logger(__name__)


class WholeWriter(StagedWriter):
    """Each upload replaces the object. `forget` drops what is cached about it."""

    def __init__(self, store: Store, name: Name, forget: Callable[[Name], None]) -> None:
        super().__init__(str(name))
        self._store = store
        self._name = name
        self._forget = forget

    def _upload(self, size: int) -> None:
        try:
            self._send(size)
        finally:
            self._forget(self._name)  # A request that seemed to fail may have worked.

    def _send(self, size: int) -> None:
        self._store.upload(self._name, self._staged, size)


class ComposingWriter(WholeWriter):
    """Stages and sends only the bytes that the object lacks."""

    def __init__(self, store: Store, name: Name, forget: Callable[[Name], None], existing: Version | None) -> None:
        super().__init__(store, name, forget)
        self._appending = existing is not None  # Until then, an upload replaces whatever is there.
        self._changed = existing is None
        self._position = existing.size if existing else 0
        self._in_doubt: range | None = None  # Where the last append put its bytes, if it worked.

    def _send(self, size: int) -> None:
        if self._appending:
            self._append(size)
        else:
            super()._send(size)
            self._appending = True
        self._unstage(None)

    def _append(self, size: int) -> None:
        base = Version(self._name, ABSENT_GENERATION, 0)
        with contextlib.suppress(errors.NotFoundError):
            base = self._store.describe(self._name)
        if self._in_doubt and self._arrived(self._in_doubt):
            size -= len(self._in_doubt)
            self._unstage(len(self._in_doubt))
        if not size:
            return
        self._staged.seek(0)
        place = range(base.size, base.size + size)
        try:
            self._extend(base, place)
        except errors.AbortedError:
            # When the answer to an append is lost, the client's retry trips over the append's own result.
            if not self._arrived(place):
                raise

    def _extend(self, base: Version, place: range) -> None:
        if not base.size:
            self._in_doubt = place
            self._store.upload(self._name, self._staged, len(place), base.generation)
            return
        directory, slash, _ = self._name.key.rpartition("/")
        tail = self._name._replace(key=f"{directory}{slash}.tmpcompose/{uuid.uuid4().hex}")
        try:
            self._store.upload(tail, self._staged, len(place))
            self._in_doubt = place
            self._store.compose(base, tail)
        finally:
            try:
                self._store.delete(tail)
            except errors.OpError as error:
                _log.warning("A temporary object may be left behind. %s", error)
            self._forget(tail)

    def _arrived(self, place: range) -> bool:
        """Whether the object holds the first staged bytes at this place."""
        self._staged.seek(0)
        with contextlib.suppress(errors.NotFoundError):
            pieces = [(offset, min(CHUNK_BYTES, place.stop - offset)) for offset in place[::CHUNK_BYTES]]
            return all(self._store.read(self._name, at, count) == self._staged.read(count) for at, count in pieces)
        return False

    def _unstage(self, count: int | None) -> None:
        """Drops the first `count` staged bytes, or all of them, now that the object has them."""
        if count is None:
            self._staged.truncate(0)
        else:
            rest = tempfile.TemporaryFile(prefix="tensorlet-")  # noqa: SIM115
            self._staged.seek(count)
            shutil.copyfileobj(self._staged, rest)
            self._staged.close()
            self._staged = rest
        self._in_doubt = None
