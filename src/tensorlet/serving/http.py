"""The HTTP server: uvicorn, with limits on a request's head, and deaf to offers of another protocol."""

import asyncio
import contextlib
import socket
import ssl
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httptools
import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tensorlet.core import errors
from tensorlet.distributed.rpc.credentials import Credentials

MAX_HEAD_BYTES = 64 << 10
# Longer than the idle limit of common load balancers, which must be the ones to close.
IDLE_SECONDS = 620


class _OneWrite:
    """Stands in for the transport of one response. Its head waits for its body, which saves a system call."""

    __slots__ = ("_head", "_transport", "close", "is_closing")

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        self.close, self.is_closing = transport.close, transport.is_closing

    def write(self, data: bytes) -> None:
        if self._head or not data.startswith(b"HTTP/1.1 200"):
            self._transport.write(self._head + data)
        else:
            self._head = data


class _Protocol(HttpToolsProtocol):
    _is_in_head = False
    _head_bytes = 0

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.timeout_keep_alive_task = self.loop.call_later(IDLE_SECONDS, self.timeout_keep_alive_handler)

    def data_received(self, data: bytes) -> None:
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserError:
            self.send_400_response("The request is not valid HTTP/1.1, or its head is too long.")
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrade(data[upgrade.args[0] :])
        else:
            if self._is_in_head:
                self._head_bytes += len(data)  # The parser gathers a header before it tells of it.
                if self._head_bytes > 8 * MAX_HEAD_BYTES:
                    self.send_400_response("The request's head is too long.")

    def _decline_upgrade(self, rest: bytes) -> None:
        """Java's client offers HTTP/2 with each POST, and the parser then skips the body. So it is parsed again."""
        method = self.parser.get_method()
        if method == b"CONNECT":
            self.send_400_response("This is no proxy.")
            return
        lines = [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        self.data_received(b"\r\n".join([b"%s %s HTTP/1.1" % (method, self.url), *lines, b"", rest]))

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._is_in_head, self._head_bytes = True, 0

    def on_headers_complete(self) -> None:
        self._is_in_head = False
        if len(self.url) + sum([len(name) + len(value) for name, value in self.headers]) > MAX_HEAD_BYTES:
            raise ValueError("the head is too long")  # The parser turns it into its own error.
        if not self.parser.should_upgrade():
            # The idle limit runs until here, so that it also ends a head that never does.
            if self.timeout_keep_alive_task is not None:
                self.timeout_keep_alive_task.cancel()
                self.timeout_keep_alive_task = None
            super().on_headers_complete()
            if self.scope["method"] == "POST":
                self.cycle.transport = _OneWrite(self.transport)  # type: ignore[assignment]

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # They stop gRPC too, so they are not uvicorn's to handle.


class HttpServer:
    def __init__(self, application: Any, tls: ssl.SSLContext | None) -> None:
        config = uvicorn.Config(
            application,
            http=_Protocol,
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=IDLE_SECONDS,
        )
        config.load()
        config.ssl = tls
        self._server = _Server(config)
        self._task: asyncio.Task[None] | None = None

    def start(self, bound: socket.socket) -> None:
        bound.listen(self._server.config.backlog)
        self._task = asyncio.create_task(self._server.serve([bound]))

    async def stop(self, grace: float) -> None:
        """Takes no new requests, and gives those that have begun some time to end."""
        if self._task is not None:
            self._server.config.timeout_graceful_shutdown = grace  # type: ignore[assignment]
            self._server.should_exit = True
            await self._task


def tls_context(credentials: Credentials) -> ssl.SSLContext:
    key, certificate, authority = credentials.key, credentials.certificate, credentials.authority
    assert isinstance(key, bytes)
    assert isinstance(certificate, bytes)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        with tempfile.TemporaryDirectory() as folder:  # Python reads a key only from a file.
            (pem := Path(folder, "identity.pem")).write_bytes(key + b"\n" + certificate)
            context.load_cert_chain(pem, password="")
        if credentials.mutual and isinstance(authority, bytes):
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(cadata=authority.decode())
    except ssl.SSLError as error:
        raise errors.InvalidArgumentError(
            f"the SSL config's certificates and key are damaged, encrypted, or do not belong together: {error}"
        ) from None
    return context
