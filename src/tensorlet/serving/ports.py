"""Settles where a server listens."""

import contextlib
import dataclasses
import ipaddress
import socket

from tensorlet.core import errors, logs
from tensorlet.serving.settings import Settings

GRPC_PORT, REST_PORT = 8500, 8501

_log = logs.get_logger(__name__)


def settle(settings: Settings) -> tuple[Settings, contextlib.ExitStack]:
    """The settings with an address for the host and with real ports, or 0 for none, and what holds those ports."""
    host = _resolve(settings.host)
    if not ipaddress.ip_address(host).is_loopback and not settings.token:
        _log.warning("Anyone who can reach %s can call the models: there is no --token_file", host)
    if settings.port == 0 and not (settings.rest_api_port or settings.grpc_socket_path or settings.model):
        raise errors.InvalidArgumentError("--port=0 turns gRPC off, which leaves nothing to listen on; try --port=auto")
    defaults = {"rest_api_port": REST_PORT if settings.model else 0, "port": GRPC_PORT}
    ports = dict.fromkeys(defaults, 0)
    with contextlib.ExitStack() as held:
        for name, default in defaults.items():
            given = getattr(settings, name)
            if port := default if given is None else given:
                bound = _hold(host, max(port, 0), settings.workers > 1, bool(settings.model) and given is None)
                ports[name] = held.enter_context(bound).getsockname()[1]
        if ports["port"] == ports["rest_api_port"] != 0:
            raise errors.InvalidArgumentError(f"--rest_api_port must differ from --port, which is {ports['port']}")
        settled = dataclasses.replace(settings, host=host, port=ports["port"], rest_api_port=ports["rest_api_port"])
        return settled, held.pop_all()


def _hold(host: str, port: int, is_shared: bool, may_move: bool) -> socket.socket:
    """A shared port is first bound alone, or another server's workers would go unnoticed."""
    try:
        bound = bind(host, port, False)
    except errors.UnavailableError as error:
        if not may_move:
            raise
        _log.warning("Taking a free port, as the server %s", error.message)
        bound = bind(host, 0, False)
    if not is_shared:
        return bound
    with bound:
        port = bound.getsockname()[1]
    return bind(host, port, True)


def bind(host: str, port: int, is_shared: bool) -> socket.socket:
    bound = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    try:
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if is_shared:
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        bound.bind((host, port))
    except OSError as error:
        bound.close()
        raise errors.UnavailableError(f"cannot listen on {address(host, port)}: {error.strerror}") from None
    return bound


def address(host: str, port: int | None) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _resolve(host: str) -> str:
    try:
        found = socket.getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise errors.InvalidArgumentError(f"cannot resolve the host {host!r}: {error}") from None
    return str(min(found, key=lambda entry: entry[0] != socket.AF_INET)[4][0])
