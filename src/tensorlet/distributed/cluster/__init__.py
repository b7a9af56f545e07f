"""Clusters over TensorFlow's gRPC protocol. gRPC itself is imported only when a server is made or a context connects.

`client` and `membership` keep a context's view of the cluster, `link` talks to one task, and `remote` makes that task's
devices usable like local ones. `server` and `service` accept calls, for which `worker` keeps one `session` per client.
"""

from tensorlet.distributed.cluster.client import Client
from tensorlet.distributed.cluster.credentials import Credentials
from tensorlet.distributed.cluster.server import Server
from tensorlet.runtime.context import set_cluster_factory

set_cluster_factory(Client)

__all__ = ["Credentials", "Server"]
