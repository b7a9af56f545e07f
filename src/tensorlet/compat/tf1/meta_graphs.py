"""A graph with its collections, to and from a MetaGraphDef."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

from google.protobuf import text_format
from google.protobuf.message import Message

from tensorlet import fs, graphs, proto
from tensorlet.compat.tf1.graphs import GraphKeys, import_into
from tensorlet.compat.tf2 import version
from tensorlet.core import errors, logs
from tensorlet.fs.paths import as_text
from tensorlet.graphs.operation import GraphTensor
from tensorlet.graphs.variables import GraphVariable

# TensorFlow keeps these only to go on building inside a branch or a loop.
_DROPPED = (GraphKeys.COND_CONTEXT, GraphKeys.WHILE_CONTEXT, GraphKeys.SAVERS)
_LISTS: dict[str, Any] = {"bytes_list": bytes | str, "int64_list": int, "float_list": float}


def _lists_variables(key: str) -> bool:
    return key == GraphKeys.GLOBAL_STEP or (key.endswith("variables") and key in vars(GraphKeys).values())


def export(graph: graphs.Graph, saver_def: Any = None, keys: Iterable[str] | None = None) -> proto.MetaGraphDef:
    meta_graph = proto.MetaGraphDef(graph_def=graph.as_graph_def(), saver_def=saver_def)
    meta_graph.meta_info_def.tensorflow_version = version.VERSION
    for key in graph.get_all_collection_keys() if keys is None else keys:
        items = graph.get_collection(key)
        if items and key not in _DROPPED and (encoded := _encode(key, items)) is not None:
            getattr(meta_graph.collection_def[key], encoded[0]).value.extend(encoded[1])
    return meta_graph


def _encode(key: str, items: list[Any]) -> tuple[str, list[Any]] | None:
    """The kind of list and its values, unless a file cannot hold such items."""
    if _lists_variables(key):
        return "bytes_list", [item.to_proto().SerializeToString() for item in items]
    if all(isinstance(item, GraphTensor | GraphVariable | graphs.Operation) for item in items):
        return "node_list", [item.name for item in items]
    for kind, types in _LISTS.items():
        if all(isinstance(item, types) for item in items):
            return kind, [item.encode() if isinstance(item, str) else item for item in items]
    return None


def add_to(
    graph: graphs.Graph, meta_graph: proto.MetaGraphDef, scope: str | None, input_map: Mapping[str, Any] | None
) -> str:
    """Imports its nodes and collections, and gives the prefix of their names."""
    prefix = f"{graph.unique_name(scope, mark_as_used=False)}/" if scope else graph.store.scopes.prefix
    if not prefix and (taken := [node.name for node in meta_graph.graph_def.node if node.name in graph]):
        prefix = f"{graph.unique_name('import', mark_as_used=False)}/"
        logs.get_logger(__name__).warning(
            "The graph has a node %r already, so the new ones go under %r", taken[0], prefix
        )
    with graph.name_scope(None):
        import_into(graph, meta_graph.graph_def, prefix.removesuffix("/"), input_map=input_map)
    for key, collection in sorted(meta_graph.collection_def.items()):
        if key not in _DROPPED and (kind := collection.WhichOneof("kind")):
            for value in getattr(collection, kind).value:
                with contextlib.suppress(errors.UnimplementedError):  # Such as a summary, whose op we lack.
                    graph.add_to_collection(key, _decode(graph, key, kind, value, prefix))
    return prefix


def _decode(graph: graphs.Graph, key: str, kind: str, value: Any, prefix: str) -> Any:
    if kind == "bytes_list" and _lists_variables(key):
        definition = proto.VariableDef.FromString(value)
        variable = GraphVariable.of_node(
            graph.as_graph_element(prefix + definition.variable_name).op, definition, prefix
        )
        variable.trainable |= definition.trainable or key == GraphKeys.TRAINABLE_VARIABLES
        return variable
    if kind != "node_list":
        return value
    element = graph.as_graph_element(prefix + value)
    return GraphVariable.of_node(element.op) if _lists_variables(key) else element


def serialized(message: Message, *, as_text_format: bool) -> bytes:
    return text_format.MessageToString(message).encode() if as_text_format else message.SerializeToString()


def write_message(path: fs.AnyPath, message: Any, *, as_text_format: bool) -> None:
    fs.make_dirs(fs.dirname(path := as_text(path)) or ".")
    fs.write_bytes(path, serialized(message, as_text_format=as_text_format))
