"""The tensors that a worker holds for one client, and the quick way in and out for large ones.

A piece of a tensor travels as bare bytes, since going through a message would copy it three more times on each side.
"""

import collections
import struct
import threading
from typing import TypeAlias

import numpy as np

from tensorlet.core.dtypes import Array
from tensorlet.core.tensor import Tensor
from tensorlet.distributed.cluster.peers import Peers, peer_method

Key: TypeAlias = tuple[int, int]
"""An op's id and the number of one of its outputs."""

PIECE = struct.Struct("<qiqq")
"""A key, then the start and the length of a piece in bytes. When a piece is written, its bytes follow."""
READ, WRITE = "ReadPiece", "WritePiece"

_REMEMBERED_RELEASES = 10_000


class Store(dict[Key, Tensor]):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._released: collections.OrderedDict[Key, None] = collections.OrderedDict()

    def put(self, key: Key, tensor: Tensor) -> None:
        with self._lock:
            if key not in self._released:
                self[key] = tensor

    def release(self, key: Key) -> None:
        """A client also releases what it gave up waiting for, and that may be yet to come."""
        with self._lock:
            if self.pop(key, None) is None:
                self._released[key] = None
                if len(self._released) > _REMEMBERED_RELEASES:
                    self._released.popitem(last=False)


def as_bytes(value: Array) -> Array:
    """A view, if the array is contiguous."""
    return np.ascontiguousarray(value).reshape(-1).view(np.uint8)


@peer_method(READ)
def _read_piece(peers: Peers, message: bytes) -> bytes:
    ...
