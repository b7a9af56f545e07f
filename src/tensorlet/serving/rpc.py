"""The gRPC interface: PredictionService, ModelService and the standard health service."""

import asyncio
import functools
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeVar

import grpc
from google.protobuf.message import DecodeError, Message

from tensorlet.core import errors
from tensorlet.core.errors import Code
from tensorlet.proto import cluster
from tensorlet.proto import serving as pb
from tensorlet.serving import calls
from tensorlet.serving.peers import Peers
from tensorlet.serving.service import Service
from tensorlet.serving.settings import Settings
from tensorlet.serving.status import as_op_error, code_of, message_of

M = TypeVar("M", bound=Message)

MAX_MESSAGE_BYTES = 2**31 - 1
_PREDICTION, _MODELS = "tensorflow.serving.PredictionService", "tensorflow.serving.ModelService"
_INFERENCE: dict[str, tuple[type[Message], Callable[..., calls.Call]]] = {
    "Predict": (pb.PredictRequest, calls.predict),
    "Classify": (pb.ClassificationRequest, calls.classify),
    "Regress": (pb.RegressionRequest, calls.regress),
    "MultiInference": (pb.MultiInferenceRequest, calls.multi_inference),
}
_STATUS = {status.value[0]: status for status in grpc.StatusCode}
_SERVING, _NOT_SERVING, _SERVICE_UNKNOWN = 1, 2, 3
_HEALTH_POLL_SECONDS = 0.2


def options(settings: Settings) -> list[tuple[str, int | str]]:
    found: dict[str, int | str] = {
        "grpc.max_receive_message_length": MAX_MESSAGE_BYTES,
        "grpc.max_send_message_length": MAX_MESSAGE_BYTES,
        "grpc.so_reuseport": int(settings.workers > 1),  # By default a second server would silently share the port.
    }
    for argument in filter(None, map(str.strip, settings.grpc_channel_arguments.split(","))):
        key, equals, value = argument.partition("=")
        if not equals:
            raise errors.InvalidArgumentError(f"--grpc_channel_arguments takes KEY=VALUE, not {argument!r}")
        found[key] = int(value) if value.removeprefix("-").isdecimal() else value
    return list(found.items())


class Rpc(grpc.GenericRpcHandler):  # type: ignore[misc]
    def __init__(self, service: Service, peers: Peers) -> None:
        self._service = service
        self._peers = peers
        methods = {f"/{_PREDICTION}/{api}": functools.partial(self._infer, api) for api in _INFERENCE} | {
            f"/{_PREDICTION}/GetModelMetadata": self._metadata,
            f"/{_MODELS}/GetModelStatus": self._status,
            f"/{_MODELS}/HandleReloadConfigRequest": self._reload,
        }
        self._handlers = {path: _unary(method) for path, method in methods.items()}
        self._open = {
            "/grpc.health.v1.Health/Check": _unary(self._check_health),
            "/grpc.health.v1.Health/Watch": grpc.unary_stream_rpc_method_handler(self._watch_health),
        }

    def service(self, details: Any) -> Any:
        """Chooses the handler before any of the request is read. Health checks need no token."""
        path = details.method
        if self._service.credentials.token and path not in self._open:
            try:
                self._service.authenticate(str(dict(details.invocation_metadata).get("authorization")).encode())
            except errors.UnauthenticatedError as error:
                return _refusal(error.message)
        return self._handlers.get(path) or self._open.get(path)

    async def _infer(self, api: str, data: bytes, context: Any) -> bytes:
        service, start, code, name = self._service, time.perf_counter(), Code.CANCELLED, ""
        kind, prepare = _INFERENCE[api]
        # gRPC itself cancels a call at its deadline.
        timeout = service.settings.grpc_timeout_in_ms / 1000 if context.time_remaining() is None else math.inf
        try:
            request = await service.convert(len(data), _parse, kind, data)
            name, version, label = _model_of(calls.model_spec(request))
            with service.pending.admit(timeout) as ticket, service.models.find(name, version, label) as servable:
                ticket.hold(len(data))
                call = await service.convert(len(data), prepare, servable, request, service.settings)
                del request  # It holds a copy of the inputs.
                ticket.hold(call.added_bytes)
                response = await service.answer(servable, call, api, _serialize)
            code = Code.OK
            return response
        except Exception as failure:
            code = code_of(failure)
            raise
        finally:
            service.record(name, api, "GRPC", code, start)

    async def _metadata(self, data: bytes, context: Any) -> bytes:
        request = _parse(pb.GetModelMetadataRequest, data)
        if set(request.metadata_field) != {"signature_def"}:
            raise errors.InvalidArgumentError("metadata_field must be 'signature_def'")
        servable, response = self._service.models.find(*_model_of(request.model_spec)), pb.GetModelMetadataResponse()
        response.model_spec.name, response.model_spec.version.value = servable.name, servable.version
        packed = response.metadata["signature_def"]
        packed.type_url = "type.googleapis.com/tensorflow.serving.SignatureDefMap"
        packed.value = _serialize(servable.definitions)
        return _serialize(response)

    async def _status(self, data: bytes, context: Any) -> bytes:
        states = self._service.models.status(*_model_of(_parse(pb.GetModelStatusRequest, data).model_spec))
        return _serialize(pb.GetModelStatusResponse(model_version_status=states))

    async def _reload(self, data: bytes, context: Any) -> bytes:
        # A client that leaves must not leave some workers on the old config.
        await asyncio.shield(self._peers.reload(_parse(pb.ReloadConfigRequest, data).config))
        return _serialize(pb.ReloadConfigResponse(status=pb.StatusProto()))

    def _health(self, data: bytes) -> int:
        if _parse(cluster.HealthCheckRequest, data).service not in ("", _PREDICTION, _MODELS):
            return _SERVICE_UNKNOWN
        return _SERVING if self._service.is_ready else _NOT_SERVING

    async def _check_health(self, data: bytes, context: Any) -> bytes:
        if (status := self._health(data)) == _SERVICE_UNKNOWN:
            raise errors.NotFoundError(f"the services are {_PREDICTION} and {_MODELS}")
        return _serialize(cluster.HealthCheckResponse(status=status))

    async def _watch_health(self, data: bytes, context: Any) -> AsyncIterator[bytes]:
        told = None
        while True:
            if told != (told := self._health(data)):
                yield _serialize(cluster.HealthCheckResponse(status=told))
            if self._service.is_stopping:
                return
            await asyncio.sleep(_HEALTH_POLL_SECONDS)


def _unary(method: Callable[[bytes, Any], Awaitable[bytes]]) -> Any:
    async def handle(data: bytes, context: Any) -> bytes:
        try:
            return await method(data, context)
        except Exception as failure:
            error = as_op_error(failure)
            context.set_code(_STATUS[error.error_code])
            context.set_details(message_of(error))
            del error
            return b""

    return grpc.unary_unary_rpc_method_handler(handle)


def _refusal(message: str) -> Any:
    """As the handler of a stream, it is called before the request is read."""

    async def refuse(requests: Any, context: Any) -> None:
        await context.abort(grpc.StatusCode.UNAUTHENTICATED, message)

    return grpc.stream_unary_rpc_method_handler(refuse)


def _parse(kind: type[M], data: bytes) -> M:
    try:
        return kind.FromString(data)
    except DecodeError:
        raise errors.InvalidArgumentError(f"the request is not a valid {kind.__name__}") from None


def _serialize(message: Message) -> bytes:
    return message.SerializeToString()


def _model_of(spec: pb.ModelSpec) -> tuple[str, int | None, str | None]:
    choice = spec.WhichOneof("version_choice")
    return spec.name, spec.version.value if choice == "version" else None, spec.version_label or None
