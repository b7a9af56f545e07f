"""The life of one server process: load the models, listen, and stop without dropping a request."""

import asyncio
import contextlib
import logging
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import grpc

from tensorlet.core import errors, logs
from tensorlet.serving import configs, greeting, http, ports, process, rpc
from tensorlet.serving.loader import load_servable
from tensorlet.serving.peers import Peers
from tensorlet.serving.rest import Rest
from tensorlet.serving.service import Service
from tensorlet.serving.settings import Settings
from tensorlet.serving.versions import Loader

Ready = Callable[[dict[str, Any]], object]
"""What is told the server's addresses once it listens."""

_log = logs.get_logger(__name__)


class Server:
    """Its settings must have come from `ports.settle`. `folder` and `index` are for one of several workers."""

    def __init__(
        self, settings: Settings, load: Loader = load_servable, folder: Path | None = None, index: int = 0
    ) -> None:
        self._settings = settings
        self._config = configs.initial_models(settings)
        self._service = service = Service(settings, load)
        self._peers = Peers(service, folder, index)
        self._has_socket = bool(settings.grpc_socket_path) and not index
        self._options = rpc.options(settings)
        tls = http.tls_context(service.credentials) if settings.ssl_config_file else None
        if tls and settings.rest_api_port and not settings.rest_api_enable_tls and not index:
            _log.warning("REST is not encrypted: --ssl_config_file covers it only with --rest_api_enable_tls")
        self._http = http.HttpServer(Rest(service, self._peers), tls if settings.rest_api_enable_tls else None)
        self._grpc: Any = None

    async def serve(self, ready: Ready, release_ports: Callable[[], object]) -> None:
        """Serves until it is cancelled. No port opens before each version has been tried, as clients wait for that."""
        try:
            await self._peers.start(self._config)
            release_ports()
            await self._listen()
            ready(greeting.describe(self._service))
            await asyncio.Event().wait()
        finally:
            self._service.is_stopping = True
            grace = self._settings.shutdown_timeout_in_ms / 1000
            await asyncio.gather(self._http.stop(grace), *[self._grpc.stop(grace)] if self._grpc else [])
            self._peers.close()
            await self._service.close()

    async def _listen(self) -> None:
        settings = self._settings
        targets = [ports.address(settings.host, settings.port)] if settings.port else []
        targets += [f"unix:{settings.grpc_socket_path}"] if self._has_socket else []
        if targets:
            with process.without_preemption():  # gRPC starts its threads here.
                server = self._bind_grpc(targets)
            await server.start()
            self._grpc = server
        if settings.rest_api_port:
            self._http.start(ports.bind(settings.host, settings.rest_api_port, settings.workers > 1))

    def _bind_grpc(self, targets: list[str]) -> Any:
        credentials = self._service.credentials
        server = grpc.aio.server(handlers=[rpc.Rpc(self._service, self._peers)], options=self._options)
        for target in targets:
            try:
                if credentials.certificate is None:
                    server.add_insecure_port(target)
                else:
                    pairs = [(credentials.key, credentials.certificate)]
                    identity = grpc.ssl_server_credentials(pairs, credentials.authority, credentials.mutual)
                    server.add_secure_port(target, identity)
            except RuntimeError:
                raise errors.UnavailableError(f"cannot listen on {target}") from None
        return server


def run(server: Server, ready: Ready, release_ports: Callable[[], object] = lambda: None) -> None:
    """Serves until SIGTERM or Ctrl-C."""

    async def main() -> None:
        loop, serving = asyncio.get_running_loop(), asyncio.create_task(server.serve(ready, release_ports))

        def stop() -> None:
            if not serving.cancelling():  # A worker may hear it from the terminal and from its parent.
                serving.cancel()

        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop))
        try:
            with contextlib.suppress(asyncio.CancelledError):
                await serving
        finally:
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, signal.SIG_IGN)

    process.prepare()
    if sys.platform == "win32":
        asyncio.run(main())
    else:
        import uvloop

        uvloop.run(main())


def show_logs() -> None:
    """Prints what the server does, unless `TENSORLET_LOG` has chosen a level."""
    if not logging.getLogger("tensorlet").handlers:
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        logging.getLogger("tensorlet.serving").setLevel(logging.INFO)
