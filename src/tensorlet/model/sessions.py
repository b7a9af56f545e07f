"""`tl.load_session`: a model file as a graph and a session, as TensorFlow 1 programs use one."""

from collections.abc import Iterable
from typing import Any

from tensorlet import fs
from tensorlet.compiler import CompilingEnvironment
from tensorlet.core import errors
from tensorlet.core.environment import FilePolicy
from tensorlet.graphs import Graph, Session, importing
from tensorlet.model.loading import open_stored
from tensorlet.model.stored_model import StoredModel


class _ModelSession(Session):
    """A session whose variables and tables are those of a stored model."""

    def __init__(self, stored: StoredModel, graph: Graph, **options: Any) -> None:
        self._stored: StoredModel | None = stored
        super().__init__(graph, **options)
        stored.timeout = self._timeout
        stored.initialize()
        importing.fill(self.graph.store, stored.graph)
        self.meta_graph = stored.meta_graph

    def _new_environment(self, files: FilePolicy) -> CompilingEnvironment:
        assert self._stored is not None
        return self._stored.env

    def close(self) -> None:
        super().close()
        self._stored = None


def load_session(
    path: fs.AnyPath,
    tags: str | Iterable[str] | None = None,
    *,
    checkpoint: fs.AnyPath | None = None,
    backend: str = "auto",
    threads: int | None = None,
    allow_files: bool = False,
    soft_placement: bool = True,
    graph: Graph | None = None,
    **options: Any,
) -> Session:
    """A session on a fresh graph or a given empty one, with the model's variables restored and its tables filled.

    It reads all that `tl.load` does, and takes the further options of `tl.Session`. Ops that we lack fail only the runs
    that need them. The session's `meta_graph` has the signatures and collections.
    """
    graph = Graph() if graph is None else graph
    if graph.store.entries:
        raise errors.InvalidArgumentError(f"a model is loaded into an empty graph, not into {graph!r}")
    stored = open_stored(path, tags, checkpoint=checkpoint, backend=backend, threads=threads, allow_files=allow_files)
    stored.graph.library.keeps_devices = True
    return _ModelSession(stored, graph, soft_placement=soft_placement, **options)
