"""The REST interface, as an ASGI application."""

import functools
import gc
import io
import math
import re
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from tensorlet.core import collector, errors
from tensorlet.core.cancellation import current_step
from tensorlet.core.errors import Code
from tensorlet.formats.compression import decompressed
from tensorlet.proto import serving as pb
from tensorlet.serving import calls, greeting, json_reading, json_writing, metrics
from tensorlet.serving.peers import Peers
from tensorlet.serving.pending import Ticket
from tensorlet.serving.servable import Arrays, Endpoint, Servable
from tensorlet.serving.service import Service, size_of
from tensorlet.serving.signatures import PREDICT
from tensorlet.serving.status import HTTP_STATUS, as_op_error, code_of, message_of

Receive = Callable[[], Awaitable[dict[str, Any]]]
Headers = list[tuple[bytes, bytes]]

_URL = re.compile(
    r"/v1/models/([^/:]+)(?:/versions/([0-9]{1,19})|/labels/([^/:]+))?(|/metadata|:predict|:classify|:regress)", re.I
)
_EXAMPLE_ACTIONS: dict[str, tuple[type, Callable[..., calls.Call], str, Callable[[Any], bytes]]] = {
    ":classify": (pb.ClassificationRequest, calls.classify, "Classify", json_writing.classifications),
    ":regress": (pb.RegressionRequest, calls.regress, "Regress", json_writing.regressions),
}
_JSON = (b"content-type", b"application/json")
_PROMETHEUS = (b"content-type", b"text/plain; version=0.0.4; charset=utf-8")
_CORS = [
    (b"access-control-allow-origin", b"*"),
    (b"access-control-allow-methods", b"POST, GET"),
    (b"access-control-allow-headers", b"Content-Type, Authorization"),
]
_GZIP_MAGIC = b"\x1f\x8b"
_MAX_GZIP_RATIO = 1032
_GUNZIP_PIECE_BYTES = 16 << 10
# A longer body makes so many lists that the cycle collector would spend longer on them than the parser.
_MAX_COLLECTED_BYTES = 16 << 10


class _BodyTooLargeError(errors.ResourceExhaustedError):
    """HTTP has a status of its own for this, which tells a client not to try again."""

    def __init__(self, max_bytes: int) -> None:
        super().__init__(f"the body, unpacked, is over the limit of {max_bytes:,} bytes (--max_request_bytes)")


class _Route(NamedTuple):
    name: str
    version: int | None
    label: str | None
    action: str


@functools.lru_cache(256)
def _route(path: bytes) -> _Route | None:
    """A colon that a client has percent-encoded still marks the action, but a slash stays in its name."""
    text = re.sub(r"(?i)%3A(?=(predict|classify|regress)$)", ":", path.decode("latin-1"))
    if (match := _URL.fullmatch(text)) is None:
        return None
    name, version, label, action = match.groups()
    return _Route(unquote(name), int(version) if version else None, label and unquote(label), action.lower())


class Rest:
    def __init__(self, service: Service, peers: Peers) -> None:
        self._service = service
        self._peers = peers
        self._settings = settings = service.settings
        self._timeout = settings.rest_api_timeout_in_ms / 1000 if settings.rest_api_timeout_in_ms > 0 else math.inf
        self._common = _CORS if settings.rest_api_enable_cors_support else []

    async def __call__(self, scope: dict[str, Any], receive: Receive, send: Callable[[Any], Awaitable[None]]) -> None:
        route, status, headers = _route(scope["raw_path"]), 200, [_JSON]
        try:
            if route is not None and scope["method"] == "POST" and route.action.startswith(":"):
                body = await self._infer(route, dict(scope["headers"]), receive)
            else:
                body = await self._describe(route, scope, headers)
        except Exception as failure:
            error = as_op_error(failure)
            status = 413 if isinstance(error, _BodyTooLargeError) else HTTP_STATUS.get(error.error_code, 500)
            headers = [_JSON, (b"www-authenticate", b"Bearer")] if status == 401 else [_JSON]
            body = json_writing.dump({"error": message_of(error)})
            del error
        headers += [(b"content-length", b"%d" % len(body)), *self._common]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _describe(self, route: _Route | None, scope: dict[str, Any], headers: Headers) -> bytes:
        """Answers all that runs no model. Health checks and preflights need no token."""
        service, models, path = self._service, self._service.models, scope["path"]
        is_get = scope["method"] in ("GET", "HEAD")
        if is_get and path in ("/healthz", "/health", "/readyz"):
            if path == "/readyz" and not service.is_ready:
                raise errors.UnavailableError("the server is stopping, or a model has no version available")
            return b'{"status":"ok"}'
        if scope["method"] == "OPTIONS" and self._common and route is not None:
            return b"{}"
        service.authenticate(dict(scope["headers"]).get(b"authorization", b""))
        if is_get and path == service.metrics_path:
            headers[0] = _PROMETHEUS
            return metrics.page([service.metrics.export(), *await self._peers.gather_metrics()])
        if is_get and path == "/v1/models":
            states = {model.name: models.status(model.name) if model.states else [] for model in models.configured}
            listed = [{"name": n, "model_version_status": json_writing.version_states(s)} for n, s in states.items()]
            return json_writing.dump({"models": listed})
        if is_get and path.startswith(greeting.SAMPLES):
            return greeting.sample_body(models.find(path.removeprefix(greeting.SAMPLES)))
        if is_get and route is not None and route.action == "/metadata":
            return json_writing.metadata(models.find(*route[:3]))
        if is_get and route is not None and not route.action:
            return json_writing.dump({"model_version_status": json_writing.version_states(models.status(*route[:3]))})
        raise (errors.InvalidArgumentError if path.startswith("/v1/") else errors.NotFoundError)(
            f"{scope['method']} {path!r:.200} is not served. GET /v1/models/NAME[/versions/N|/labels/L][/metadata], "
            "or POST to it with :predict, :classify or :regress."
        )

    async def _infer(self, route: _Route, headers: dict[bytes, bytes], receive: Receive) -> bytes:
        service, start, code = self._service, time.perf_counter(), Code.OK
        if service.credentials.token:
            service.authenticate(headers.get(b"authorization", b""))
        try:
            with service.pending.admit(self._timeout) as ticket:
                body = await self._read(headers, receive, ticket)
                with service.models.find(route.name, route.version, route.label) as servable:
                    if route.action != ":predict":
                        return await self._run_examples(servable, body, route.action, ticket)
                    endpoint, inputs, as_rows = await service.convert(len(body), _read_predict, servable, body)
                    del body  # The next request can have its memory, which is still in the cache.
                    outputs = await service.run(servable, endpoint, inputs, "Predict")
                    size = size_of([outputs])
                    return await service.convert(size, json_writing.predictions, outputs, endpoint.outputs, as_rows)
        except Exception as error:
            code = code_of(error)
            raise
        finally:
            service.record(route.name, route.action[1:], "REST", code, start)

    async def _read(self, headers: dict[bytes, bytes], receive: Receive, ticket: Ticket) -> bytes:
        limit = self._settings.max_request_bytes
        if int(headers.get(b"content-length", 0)) > limit:
            raise _BodyTooLargeError(limit)
        chunks, size, has_more = [], 0, True
        while has_more:
            message = await receive()
            if message["type"] != "http.request":
                raise errors.CancelledError("the client left")
            chunks.append(message["body"])
            size, has_more = size + len(chunks[-1]), message["more_body"]
            if size > limit:
                raise _BodyTooLargeError(limit)
            ticket.hold(len(chunks[-1]))
        body = b"".join(chunks)
        if body.startswith(_GZIP_MAGIC):  # No JSON starts so.
            body = await self._service.convert(size * _MAX_GZIP_RATIO, _gunzip, body, limit)
            ticket.hold(len(body))
        elif (encoding := headers.get(b"content-encoding", b"identity").lower()) != b"identity":
            raise errors.InvalidArgumentError(
                f"the body is said to be {encoding.decode('latin-1')!r:.80}, and must be plain JSON or real gzip"
            )
        return body

    async def _run_examples(self, servable: Servable, body: bytes, action: str, ticket: Ticket) -> bytes:
        def read() -> calls.Call:
            document = json_reading.parse(body)
            name = servable.endpoint(json_reading.signature_name(document)).name
            spec, examples = pb.ModelSpec(signature_name=name), json_reading.examples(document)
            return prepare(servable, kind(model_spec=spec, input=examples), self._settings)

        kind, prepare, api, write = _EXAMPLE_ACTIONS[action]
        # Examples are built feature by feature, which takes some ten times as long as a tensor of the same text.
        call = await self._service.convert(10 * len(body), read)
        ticket.hold(call.added_bytes)
        return await self._service.answer(servable, call, api, write)


def _read_predict(servable: Servable, body: bytes) -> tuple[Endpoint, Arrays, bool]:
    if len(body) > _MAX_COLLECTED_BYTES and gc.isenabled():
        with collector.paused():
            return _read_predict(servable, body)
    document = json_reading.parse(body)
    endpoint = servable.endpoint(json_reading.signature_name(document))
    calls.require_method(endpoint, PREDICT)
    return endpoint, json_reading.predict_inputs(document, endpoint), "instances" in document


def _gunzip(body: bytes, max_bytes: int) -> bytes:
    def pieces() -> Iterator[bytes]:
        for start in range(0, len(body), _GUNZIP_PIECE_BYTES):
            current_step().check()  # Countless empty streams would take long and never meet the limit.
            yield body[start : start + _GUNZIP_PIECE_BYTES]

    unpacked = io.BytesIO()
    try:
        for chunk in decompressed(pieces(), "GZIP", "the body"):
            if unpacked.tell() + len(chunk) > max_bytes:
                raise _BodyTooLargeError(max_bytes)
            unpacked.write(chunk)
    except errors.DataLossError as error:
        raise errors.InvalidArgumentError(error.message) from None
    return unpacked.getvalue()
