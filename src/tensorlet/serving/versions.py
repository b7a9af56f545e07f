"""Keeps the loaded versions of one model in step with its folder and its policy."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from tensorlet import fs
from tensorlet.core import errors, logs
from tensorlet.core.cancellation import Step
from tensorlet.proto import serving as pb
from tensorlet.serving import folders, process
from tensorlet.serving.servable import Servable
from tensorlet.serving.settings import Settings
from tensorlet.serving.status import as_op_error, message_of
from tensorlet.serving.threads import Threads

Loader: TypeAlias = Callable[[Settings, str, int, str], Servable]
State = pb.ModelVersionStatus

MAX_ENDED_VERSIONS = 1000
_DRAIN_POLL_SECONDS = 0.01
_WRITER_POLL_SECONDS = 1

_log = logs.get_logger(__name__)


@dataclass
class _Failure:
    """A version that did not load. It is tried again at intervals, and whenever its files change."""

    path: str
    contents: folders.Contents
    error: errors.OpError
    attempts: int
    retry_at: float


@dataclass
class Loading:
    """What the models of a server share for loading."""

    settings: Settings
    load: Loader
    loaders: Threads
    helpers: Threads
    tasks: "set[asyncio.Task[None]]" = field(default_factory=set)


class Versions:
    def __init__(self, name: str, loading: Loading) -> None:
        self.name = name
        self.config: pb.ModelConfig | None = None
        """None once the model has been left out of the server's config."""
        self.available: dict[int, Servable] = {}
        self.latest: Servable | None = None
        self.states: dict[int, pb.ModelVersionStatus] = {}
        self._loading = loading
        self._failures: dict[int, _Failure] = {}
        self._assets: dict[int, folders.Contents] = {}
        self._listing_error: errors.OpError | None = None
        self._found: dict[int, str] = {}
        self._wake = asyncio.Event()
        self._waiters: list[asyncio.Future[None]] = []
        self._watcher: asyncio.Task[None] | None = None

    @property
    def problem(self) -> errors.OpError:
        """Why no version is available."""
        if self._failures:
            return self._failures[max(self._failures)].error.copy()
        base_path = self.config and self.config.base_path
        absent = errors.NotFoundError(f"{base_path!r} has no version that the policy asks for")
        return (self._listing_error or absent).copy()

    @property
    def has_given_up(self) -> bool:
        return not self.available and {failure.retry_at for failure in self._failures.values()} == {math.inf}

    @property
    def follows_base_path(self) -> bool:
        """Whether a version from the present base path is available, and not only those of an earlier one."""
        base = self.config.base_path if self.config else ""
        return any(x.path in (base, fs.join(base, fs.basename(x.path))) for x in self.available.values())

    def configure(self, config: pb.ModelConfig | None) -> "asyncio.Future[None]":
        """Takes a new config. The future is done when each version that it asks for has been tried."""
        self.config = config
        self._waiters.append(asyncio.get_running_loop().create_future())
        self._wake.set()
        if self._watcher is None:
            self._watcher = self._start(self._watch())
        return self._waiters[-1]

    def _start(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        task = asyncio.create_task(work)
        self._loading.tasks.add(task)
        task.add_done_callback(self._loading.tasks.discard)
        return task

    async def _watch(self) -> None:
        interval = self._loading.settings.file_system_poll_wait_seconds
        while self.config is not None or self._waiters:
            waiters, self._waiters = self._waiters, []
            self._wake.clear()
            if self.config is None:
                self._found = {}
            elif interval > 0 or (waiters and not interval):
                await self._list(self.config.base_path)
            try:
                await self._reconcile()
            except Exception:  # The model would otherwise never change again.
                _log.exception("Cannot update the versions of %r", self.name)
            for waiter in waiters:
                if not waiter.done():
                    waiter.set_result(None)
            retry_at = min((failure.retry_at for failure in self._failures.values()), default=math.inf)
            pause = min(interval if interval > 0 else math.inf, retry_at - time.monotonic())
            if self.config is not None:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(None if pause == math.inf else max(pause, 0)):
                        await self._wake.wait()
        self._watcher = None

    async def _list(self, base_path: str) -> None:
        """A store that cannot be reached changes nothing."""
        may_be_model = bool(self._loading.settings.model) and not self.states
        if self._found == {1: base_path}:  # It was a model, and so has no versions to come.
            return
        try:
            self._found = await self._loading.helpers.run(folders.versions, base_path, may_be_model)
        except Exception as error:
            earlier, self._listing_error = self._listing_error, as_op_error(error).copy()
            if earlier is None or earlier.message != self._listing_error.message:
                _log.warning("Cannot list the versions of %r: %r", self.name, self._listing_error.message)
        else:
            self._listing_error = None

    def _candidates(self) -> tuple[list[int], int]:
        """The versions that the policy allows, newest first, and how many of them it wants."""
        policy = (self.config or pb.ModelConfig()).model_version_policy
        numbers = sorted(self._found, reverse=True)
        if policy.HasField("specific"):
            numbers = [number for number in numbers if number in policy.specific.versions]
        elif not policy.HasField("all"):
            return numbers, policy.latest.num_versions or 1
        return numbers, len(numbers)

    async def _reconcile(self) -> None:
        """Where a version fails, the next older one stands in. Old versions go only when a wanted one serves."""
        candidates, wanted = self._candidates()
        kept: list[int] = []
        tried = []
        for number in candidates:
            if len(kept) == wanted:
                break
            tried.append(number)
            current, path = self.available.get(number), self._found[number]
            if current is None or current.path != path or await self._was_cut_short(number):
                await self._try(number, path)
            if number in self.available:
                kept.append(number)
        for number in self._failures.keys() - tried:
            self._end_failure(number)
        # A config that points at nothing must not take a working model down, but deleting its versions does.
        if kept or self.config is None or (not self._found and self.follows_base_path):
            for number in self.available.keys() - kept:
                del self._assets[number]
                self._set_state(number, State.UNLOADING)
                self._start(self._unload(self.available.pop(number)))
            self._choose_latest()

    async def _was_cut_short(self, number: int) -> bool:
        """Whether an asset has grown since the version was loaded, as when its copy had stalled."""
        assets = self._assets[number]
        return bool(assets) and await self._loading.helpers.run(folders.have_grown, assets)

    async def _try(self, number: int, path: str) -> None:
        loading, failure = self._loading, self._failures.get(number)
        contents = await loading.helpers.run(folders.contents, path)
        if failure is not None and (failure.path, failure.contents) != (path, contents):
            failure = None
        if failure is not None and time.monotonic() < failure.retry_at:
            return
        assets = folders.local_assets(path, contents)
        if assets and (unfinished := await loading.helpers.run(folders.being_written, assets)):
            self._postpone(number, path, contents, unfinished)
            return
        if number not in self.available:
            self._set_state(number, State.LOADING)
        is_watched = self.config is None or path != self.config.base_path  # A model's own folder may hold logs too.
        if is_watched:
            await asyncio.sleep(folders.seconds_to_settle(contents, assets))
        start = time.monotonic()
        try:
            with process.loading():
                servable = await loading.loaders.run(self._load, number, path, contents if is_watched else None)
        except Exception as error:
            self._fail(number, path, contents, as_op_error(error).copy(), failure.attempts + 1 if failure else 1)
            return
        self._failures.pop(number, None)
        if replaced := self.available.get(number):
            self._start(self._unload(replaced))
        self.available[number], self._assets[number] = servable, assets
        self._set_state(number, State.AVAILABLE)
        self._choose_latest()
        _log.info("Loaded version %d of %r from %r in %.2f s", number, self.name, path, time.monotonic() - start)

    def _load(self, number: int, path: str, contents: folders.Contents | None) -> Servable:
        settings = self._loading.settings
        with Step(settings.load_timeout_in_ms / 1000):
            servable = self._loading.load(settings, self.name, number, path)
        if contents is not None and folders.contents(path) != contents:
            servable.close()
            raise errors.AbortedError(f"{path!r} changed while it was being loaded")
        return servable

    def _postpone(self, number: int, path: str, contents: folders.Contents, asset: str) -> None:
        """Waiting for a copy uses up no attempt, however long it stalls."""
        error = errors.AbortedError(f"the asset {asset!r} is still open for writing")
        if number not in self._failures or self._failures[number].attempts:
            _log.warning("Version %d of %r has to wait: %r", number, self.name, error.message)
        self._failures[number] = _Failure(path, contents, error, 0, time.monotonic() + _WRITER_POLL_SECONDS)
        if number not in self.available:
            self._set_state(number, State.LOADING, error)

    def _fail(self, number: int, path: str, contents: folders.Contents, error: errors.OpError, attempts: int) -> None:
        settings = self._loading.settings
        is_last = attempts > settings.max_num_load_retries
        retry_at = math.inf if is_last else time.monotonic() + settings.load_retry_interval_micros / 1e6
        if isinstance(error, errors.AbortedError) and settings.file_system_poll_wait_seconds <= 0:
            retry_at = 0  # No poll would see the copy end.
        self._failures[number] = _Failure(path, contents, error, attempts, retry_at)
        if number not in self.available:
            self._set_state(number, State.END if is_last else State.LOADING, error)
        _log.error("Version %d of %r did not load at attempt %d: %r", number, self.name, attempts, error.message)

    def _end_failure(self, number: int) -> None:
        failure = self._failures.pop(number)
        if number not in self.available:
            self._set_state(number, State.END, failure.error)

    async def _unload(self, servable: Servable) -> None:
        while servable.users:
            await asyncio.sleep(_DRAIN_POLL_SECONDS)
        number, close = servable.version, servable.close
        del servable
        with process.loading():
            await self._loading.helpers.run(close)
            del close
            await self._loading.helpers.run(process.give_memory_back)
        if self.states[number].state == State.UNLOADING:
            self._set_state(number, State.END)
        _log.info("Unloaded version %d of %r", number, self.name)

    def _choose_latest(self) -> None:
        self.latest = self.available[max(self.available)] if self.available else None

    def _set_state(self, number: int, state: int, error: errors.OpError | None = None) -> None:
        status = pb.StatusProto()
        if error is not None:
            status.error_code, status.error_message = error.error_code, message_of(error)
        self.states[number] = pb.ModelVersionStatus(version=number, state=state, status=status)
        ended = [other for other, known in self.states.items() if known.state == State.END]
        if len(ended) > MAX_ENDED_VERSIONS:
            del self.states[ended[0]]
