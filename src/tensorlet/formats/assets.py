"""Which files a stored graph takes for its assets."""

from collections.abc import Sequence

from google.protobuf.message import DecodeError

from tensorlet import proto
from tensorlet.core import errors, registry
from tensorlet.core.registry import Kind

# The ops that read a file, with the input that names it.
_PATH_INPUTS = {
    **dict.fromkeys(("ReadFile", "MatchingFiles", "Restore", "RestoreSlice", "RestoreV2"), 0),
    **dict.fromkeys(("TextLineDataset", "TFRecordDataset", "TFRecordDatasetV2"), 0),
    **dict.fromkeys(("FixedLengthRecordDataset", "FixedLengthRecordDatasetV2"), 0),
    **dict.fromkeys(("InitializeTableFromTextFile", "InitializeTableFromTextFileV2"), 1),
}


def declared_assets(meta_graph: proto.MetaGraphDef, path: str) -> list[proto.AssetFileDef]:
    """The assets that a graph lists, in its own field or, before TensorFlow 2, in a collection."""
    collection = meta_graph.collection_def.get("saved_model_assets", proto.CollectionDef())
    try:
        packed = [proto.AssetFileDef.FromString(item.value) for item in collection.any_list.value]
    except DecodeError:
        raise errors.DataLossError(f"the list of assets in {path!r} is damaged") from None
    return list(meta_graph.asset_file_def) or packed


def computes_paths(graph: proto.GraphDef) -> bool:
    """Whether a graph works out the name of a file that it reads, and so may reach those beside a declared asset."""
    return any(map(_computes_paths, [graph.node, *(function.node_def for function in graph.library.function)]))


def _computes_paths(nodes: Sequence[proto.NodeDef]) -> bool:
    queue = [text for node in nodes if (at := _PATH_INPUTS.get(node.op)) is not None for text in node.input[at:][:1]]
    unseen = {node.name: node for node in nodes} if queue else {}
    for text in queue:
        if (node := unseen.pop(text.partition(":")[0], None)) is not None and (op := registry.find(node.op)):
            if op.kind is Kind.IDENTITY:
                queue += node.input
            elif op.function_attrs or (op.kind is Kind.COMPUTE and not op.tags & registry.STATEFUL):
                return True
    return False
