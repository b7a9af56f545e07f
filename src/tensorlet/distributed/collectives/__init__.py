"""Reduce, gather and broadcast.

`algorithms` has each once, in terms of `transport`. `mailboxes`, `network` (with `outlets`) and `mpi` are the
transports for one process, a cluster and an MPI job. `service` picks one for a kernel, if need be after `meetings`.
"""

from tensorlet.distributed.collectives.service import CollectiveService
from tensorlet.ops.collectives import Collectives
from tensorlet.runtime.context import SERVICES

SERVICES[Collectives] = CollectiveService
