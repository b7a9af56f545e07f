"""What the worker processes of one server tell each other: a new config, and their metrics.

Each listens on a Unix socket in a folder that only their user can enter.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable
from pathlib import Path
from typing import Any

import orjson

from tensorlet.core import errors
from tensorlet.proto import serving as pb
from tensorlet.serving.service import Service
from tensorlet.serving.status import as_op_error, message_of

_RELOAD, _METRICS = b"R", b"M"
_LOCK_POLL_SECONDS = 0.02


class Peers:
    """The other workers, as one of them sees them. A server of one process has no folder, and no peers."""

    def __init__(self, service: Service, folder: Path | None = None, index: int = 0) -> None:
        self._service = service
        self._folder = folder
        self._index = index
        self._listener: asyncio.Server | None = None

    async def start(self, config: pb.ModelServerConfig) -> None:
        """Loads the models. A worker that replaces a dead one takes the config that the others have by now."""
        if self._folder is None:
            await self._service.models.start(config)
            return
        # Reloads wait until it can hear of them.
        async with self._locked(shared=True):
            stored = self._folder / "config"
            current = pb.ModelServerConfig.FromString(stored.read_bytes()) if stored.exists() else None
            await self._service.models.start(config, current)
            self._listener = await asyncio.start_unix_server(self._answer, self._folder / f"{self._index}.socket")

    def close(self) -> None:
        if self._listener is not None:
            self._listener.close()

    async def reload(self, config: pb.ModelServerConfig) -> None:
        """Gives a client's config to all workers, this one too."""
        if self._folder is None:
            await self._service.models.reload(config)
            return
        async with self._locked(shared=False):
            self._service.models.check_reload(config)
            (draft := self._folder / "draft").write_bytes(config.SerializeToString())
            draft.replace(self._folder / "config")
            answers = await self._ask(range(self._service.settings.workers), _RELOAD + config.SerializeToString())
        for code, message in filter(None, answers):
            raise errors.from_code(code, message)

    async def gather_metrics(self) -> list[Any]:
        return await self._ask(set(range(self._service.settings.workers)) - {self._index}, _METRICS)

    @contextlib.asynccontextmanager
    async def _locked(self, shared: bool) -> AsyncIterator[None]:
        import fcntl  # Windows lacks it, and has no workers.

        assert self._folder is not None
        with open(self._folder / "lock", "a") as file:
            while True:
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
                    break
                await asyncio.sleep(_LOCK_POLL_SECONDS)
            yield

    async def _ask(self, indices: Iterable[int], question: bytes) -> list[Any]:
        """The answers of those workers that are alive."""

        async def ask(index: int) -> bytes:
            with contextlib.suppress(OSError):
                reader, writer = await asyncio.open_unix_connection(f"{self._folder}/{index}.socket")
                with contextlib.closing(writer):
                    writer.write(question)
                    writer.write_eof()
                    return await reader.read()
            return b""

        return [orjson.loads(answer) for answer in await asyncio.gather(*map(ask, indices)) if answer]

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            question, answer = await reader.read(), []
            if question == _METRICS:
                answer = self._service.metrics.export()
            else:
                try:
                    await self._service.models.reload(pb.ModelServerConfig.FromString(question.removeprefix(_RELOAD)))
                except Exception as failure:
                    answer = [int((error := as_op_error(failure)).error_code), message_of(error)]
            writer.write(orjson.dumps(answer))
