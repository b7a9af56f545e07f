"""What a server prints once it is ready: where it listens, and a request to try."""

import shlex
from typing import Any
from urllib.parse import quote

import numpy as np

from tensorlet.core import errors
from tensorlet.core.dtypes import Array
from tensorlet.serving import json_reading, json_writing, ports
from tensorlet.serving.servable import DEFAULT_SIGNATURE, Servable
from tensorlet.serving.service import Service
from tensorlet.serving.settings import Settings

SAMPLES = "/samples/"
"""Under this path, a model's name gives the body of a request."""
_MAX_INLINE_BYTES = 1000
_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def describe(service: Service) -> dict[str, Any]:
    settings = service.settings
    host = _LOOPBACK_OF.get(settings.host, settings.host)
    scheme = "https" if settings.rest_api_enable_tls else "http"
    rest = f"{scheme}://{ports.address(host, settings.rest_api_port)}" if settings.rest_api_port else None
    first = next((model.latest for model in service.models.configured if model.latest), None)
    return {
        "models": [model.name for model in service.models.configured],
        "rest": rest,
        "grpc": ports.address(host, settings.port) if settings.port else None,
        "grpc_socket": settings.grpc_socket_path or None,
        "curl": _curl(rest, first, settings) if rest and first else None,
    }


def sample_body(servable: Servable) -> bytes:
    """A predict request for the default signature, or else the first, that JSON can carry."""
    for endpoint in sorted(servable.endpoints.values(), key=lambda endpoint: endpoint.name != DEFAULT_SIGNATURE):
        specs = [*endpoint.inputs.values(), *endpoint.outputs.values()]
        if endpoint.sample is not None and all(spec.dtype in json_reading.CARRIED for spec in specs):
            inputs = {key: _shortened(array) for key, array in endpoint.sample.items()}
            named = {} if endpoint.name == DEFAULT_SIGNATURE else {"signature_name": endpoint.name}
            return json_writing.dump({**named, "inputs": inputs})
    raise errors.UnimplementedError(f"no signature of {servable.name!r} has only dtypes that JSON carries; use gRPC")


def _shortened(array: Array) -> Any:
    is_binary = array.dtype.hasobject and not all(item.isascii() and item.decode().isprintable() for item in array.flat)
    return json_writing.tensor(np.asarray(array.round(2)) if array.dtype.kind == "f" else array, is_binary)


def _curl(url: str, servable: Servable, settings: Settings) -> str | None:
    try:
        body = sample_body(servable)
    except errors.UnimplementedError:
        return None
    name = quote(servable.name, safe="")
    # The token itself is never printed. Its file may have a byte order mark, or Windows's line end.
    token = f"$(tr -cd '!-~' < {shlex.quote(settings.token_file)})" if settings.token_file else "$TENSORLET_TOKEN"
    curl = f'curl -sS -H "Authorization: Bearer {token}"' if settings.token else "curl -sS"
    target = shlex.quote(f"{url}/v1/models/{name}:predict")
    if len(body) <= _MAX_INLINE_BYTES and body.decode().isprintable():
        return f"{curl} {target} -d {shlex.quote(body.decode())}"
    return f"{curl} {shlex.quote(url + SAMPLES + name)} | {curl} {target} -d @-"
