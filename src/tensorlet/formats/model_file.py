"""Reads a SavedModel, a MetaGraph or a GraphDef, in binary or text form."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Literal, TypeAlias

from google.protobuf.message import DecodeError

from tensorlet import fs, proto
from tensorlet.core import errors
from tensorlet.formats import foreign, model_paths, text_proto
from tensorlet.formats.checkpoint import paths as checkpoint_paths
from tensorlet.fs.paths import as_text
from tensorlet.fs.status import os_errors

if TYPE_CHECKING:
    from tensorlet.formats.archive import Archive

_Content: TypeAlias = proto.SavedModel | proto.MetaGraphDef | proto.GraphDef

# How zip, gzip, bzip2, xz and plain tar files start.
_ARCHIVE = re.compile(rb"PK\x03\x04|PK\x05\x06|\x1f\x8b|BZh|\xfd7zXZ|[^\n].{256}ustar[\0 ]", re.DOTALL)
# A larger graph is mostly weights, of which a second copy would cost more than an exact copy of the file is worth.
_MAX_KEPT_BYTES = 32 << 20
_OP_TYPE = re.compile(r"[\w>./-]+")


@dataclasses.dataclass(frozen=True, repr=False)
class ModelFile:
    """A parsed model. The assets that were unpacked from an archive are deleted with it."""

    kind: Literal["saved_model", "meta_graph", "graph_def"]
    path: str  # Of the file that holds the graph.
    graph_def: proto.GraphDef
    meta_graph: proto.MetaGraphDef | None = None
    saved_model: proto.SavedModel | None = None
    checkpoint: str | None = None  # The prefix to restore.
    archive: "Archive | None" = None
    content: bytes | None = None  # A SavedModel's file as it is, unless that is large.
    version: object = None  # That of the file, from just before it was read.
    unpacked_assets: str | None = None

    @property
    def folder(self) -> str:
        return fs.dirname(self.path)

    @property
    def assets_folder(self) -> str:
        return self.unpacked_assets or fs.join(self.folder, "assets")

    def __repr__(self) -> str:
        return f"<ModelFile {self.kind} {self.path!r}>"


class SeveralGraphsError(errors.InvalidArgumentError):
    """No tags were given, and there is a choice."""

    tag_sets: list[list[str]]


def open_model(
    path: fs.AnyPath, tags: str | Iterable[str] | None = None, checkpoint: fs.AnyPath | None = None
) -> ModelFile:
    """Opens the model that a path stands for. Without `checkpoint`, the one that was saved with it is used."""
    file = model_paths.find_model_file(as_text(path))
    head = _read_head(file)
    foreign.refuse_by_content(file, head)
    prefix = None if checkpoint is None else _absolute(checkpoint_paths.find_prefix(as_text(checkpoint)))
    if not _ARCHIVE.match(head):
        return _open_file(file, tags, prefix)

    from tensorlet.formats.archive import Archive

    archive = Archive(file)
    try:
        model = _open_file(model_paths.find_model_file(archive.folder), tags, prefix)
        # Programs open the paths of assets themselves, so those have to lead to real files.
        assets = archive.unpack(model.assets_folder) if fs.is_dir(model.assets_folder) else None
    except errors.OpError as error:
        archive.close()
        if isinstance(error, foreign.KerasModelError) and error.path != archive.folder:
            inner = fs.basename(error.path)
            raise errors.UnimplementedError(f"{file!r} holds the Keras model {inner!r}; unpack it first") from None
        if isinstance(error, foreign.KerasModelError):
            raise foreign.keras_model(file) from None
        error.message = error.message.replace(repr(archive.folder)[1:-1], repr(file)[1:-1])
        error.args = (error.message,)
        raise
    return dataclasses.replace(model, archive=archive, unpacked_assets=assets)


def _read_head(path: str) -> bytes:
    with _expecting(path), fs.open_reader(path) as reader:
        return reader.read_up_to(0, foreign.HEAD_BYTES)


@contextlib.contextmanager
def _expecting(path: str) -> Iterator[None]:
    """Reports a file that has just been found, and is gone, as a model that is being replaced."""
    try:
        yield
    except errors.NotFoundError:
        raise errors.AbortedError(f"{path!r} was removed while the model was being loaded") from None


def _absolute(path: str) -> str:
    """Pins a path's folder, so that neither a new working directory nor a link that is switched leads elsewhere."""
    local = fs.local_path(fs.dirname(path) or ".")
    return path if local is None else os.path.join(os.path.realpath(local), fs.basename(path))


def version_of(path: str) -> object:
    """A value that changes when a model's file is rewritten, or when its folder is renamed, even there and back."""
    folder = fs.local_path(fs.dirname(path))
    if folder is None:
        return fs.version(path)
    with os_errors(f"find {folder!r}"):
        status = os.stat(folder)
    # A rename sets only the change time. A new file in the folder sets both, and does not concern the model.
    return fs.version(path), status.st_ctime_ns if status.st_ctime_ns != status.st_mtime_ns else None


def _open_file(path: str, tags: str | Iterable[str] | None, prefix: str | None) -> ModelFile:
    file = _absolute(path)
    with _expecting(path):
        version, data = version_of(file), fs.read_bytes(file)
    content = _parse(path, data)
    wanted = None if tags is None else _tag_set(tags)
    if isinstance(content, proto.GraphDef):
        if wanted:
            raise errors.InvalidArgumentError(f"{path!r} is a GraphDef, which has no tags")
        return ModelFile("graph_def", file, content, checkpoint=prefix, version=version)
    if isinstance(content, proto.MetaGraphDef):
        _choose([content], wanted, path)
        own = file.removesuffix(".meta")
        prefix = prefix or (own if own != file and checkpoint_paths.is_prefix(own) else None)
        return ModelFile("meta_graph", file, content.graph_def, content, checkpoint=prefix, version=version)
    chosen = _choose(list(content.meta_graphs), wanted, path)
    prefix = prefix or checkpoint_paths.of_saved_model(fs.dirname(file))
    kept = data if len(data) <= _MAX_KEPT_BYTES else None
    return ModelFile("saved_model", file, chosen.graph_def, chosen, content, prefix, content=kept, version=version)


def _tag_set(tags: str | Iterable[str]) -> set[str]:
    listed = list(tags) if isinstance(tags, Iterable) and not isinstance(tags, str) else [tags]
    if not all(isinstance(tag, str) for tag in listed):
        raise errors.InvalidArgumentError(f'tags must be text, such as "serve" or ["serve", "gpu"], not {tags!r:.80}')
    return set(listed)


def _choose(meta_graphs: list[proto.MetaGraphDef], tags: set[str] | None, path: str) -> proto.MetaGraphDef:
    tag_sets = [sorted(meta_graph.meta_info_def.tags) for meta_graph in meta_graphs]
    offered = errors.choices(tag_sets)
    if tags is None:
        if len(meta_graphs) > 1:
            error = SeveralGraphsError(f"{path!r} holds several graphs; choose tags from {offered}")
            error.tag_sets = tag_sets
            raise error
        return meta_graphs[0]
    for meta_graph in meta_graphs:
        if set(meta_graph.meta_info_def.tags) == tags:
            return meta_graph
    raise errors.NotFoundError(f"{path!r} has no graph with the tags {sorted(tags)}; it has {offered}")


def _parse(path: str, data: bytes) -> _Content:
    """The content decides what a file is: many a frozen graph is named saved_model.pb."""
    foreign.refuse_by_content(path, data[: foreign.HEAD_BYTES])
    kinds: list[type[_Content]] = [proto.GraphDef, proto.MetaGraphDef, proto.SavedModel]
    if fs.basename(path) in model_paths.SAVED_MODEL_NAMES:
        kinds.reverse()
    elif path.endswith(".meta"):
        kinds.insert(0, kinds.pop(1))

    for kind in kinds:
        with contextlib.suppress(DecodeError):
            if _has_graph(content := kind.FromString(data)):
                return content
    field = text_proto.first_field(data)
    for kind in kinds:
        if field in kind.DESCRIPTOR.fields_by_name:
            content = text_proto.parse_text(data, kind, path)
            if _has_graph(content):
                return content
            raise errors.InvalidArgumentError(f"{path!r} is a text {kind.__name__} without a valid node")

    foreign.refuse_by_suffix(path)
    if field is not None:  # It is text, whose first field is misspelt.
        text_proto.parse_text(data, kinds[0], path)
    if not data:
        raise errors.DataLossError(f"{path!r} is empty")
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise errors.InvalidArgumentError(f"{path!r} is UTF-16 text; save it as UTF-8")
    raise errors.DataLossError(f"{path!r} is damaged, cut short, or not a SavedModel, MetaGraph or GraphDef")


def _has_graph(content: _Content) -> bool:
    """Whether a message makes sense. Binary data of one kind often parses as another, but not into a valid node."""
    if isinstance(content, proto.SavedModel):
        return any(map(_has_graph, content.meta_graphs))
    graph = content if isinstance(content, proto.GraphDef) else content.graph_def
    return bool(graph.node and graph.node[0].name and _OP_TYPE.fullmatch(graph.node[0].op))
