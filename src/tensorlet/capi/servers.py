"""`TF_Server`."""

import socket

from tensorlet.capi import host
from tensorlet.distributed.worker.server import Server
from tensorlet.formats.graph.messages import as_message
from tensorlet.proto.cluster import ServerDef


class CServer(Server):
    kept_target: str | None = None
    """The client holds a pointer into it."""


def TF_NewServer(server_def: bytes) -> CServer:
    return CServer(server_def, allow_files=host.is_enabled(host.ALLOW_FILES), insecure=host.is_enabled(host.INSECURE))


TF_ServerStart = Server.start
TF_ServerStop = TF_DeleteServer = Server.stop
TF_ServerJoin = Server.join


def TF_ServerTarget(server: CServer) -> str:
    server.kept_target = server.kept_target or server.target
    return server.kept_target


def TFE_GetServerDef(text: str) -> bytes:
    return as_message(ServerDef, text).SerializeToString()


def TF_PickUnusedPortOrDie() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
