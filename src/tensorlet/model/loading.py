"""`tl.load`, and the model that it gives."""

from collections.abc import Iterable, Sequence

from tensorlet import fs
from tensorlet.compiler import Options
from tensorlet.core.environment import FilePolicy
from tensorlet.formats.model_file import open_model
from tensorlet.model.signatures import Signature
from tensorlet.model.stored_model import StoredModel


class Model:
    def __init__(self, stored: StoredModel, timeout: float | None) -> None:
        self._stored = stored
        self._timeout = timeout
        self.signatures = {
            name: Signature(
                stored,
                f"signature {name!r}",
                {key: info.name for key, info in sorted(definition.inputs.items())},
                {key: info.name for key, info in sorted(definition.outputs.items())},
                timeout=timeout,
            )
            for name, definition in sorted(stored.meta_graph.signature_def.items())
            if not name.startswith("__saved_model_")
        }

    def prune(self, feeds: Sequence[str], fetches: Sequence[str]) -> Signature:
        inputs, outputs = ({name: name for name in names} for names in (feeds, fetches))
        return Signature(self._stored, "the pruned function", inputs, outputs, timeout=self._timeout)


def load(
    path: fs.AnyPath,
    tags: str | Iterable[str] | None = None,
    *,
    checkpoint: fs.AnyPath | None = None,
    backend: str = "auto",
    threads: int | None = None,
    timeout: float | None = None,
    allow_files: bool = False,
) -> Model:
    options = Options(backend, threads)
    file = open_model(path, tags, checkpoint)
    own = [fs.join(file.folder, part) for part in ("assets", "variables")] if file.kind == "saved_model" else []
    named = [file.checkpoint] if file.checkpoint and (checkpoint or file.kind != "saved_model") else []
    stored = StoredModel(file, options, FilePolicy(allow_all=allow_files, folders=own, checkpoints=named))
    stored.initialize()
    return Model(stored, timeout)
