"""The likely inputs and outputs of a graph that has no signature."""

from collections.abc import Collection, Sequence

from tensorlet.core import dtypes, registry
from tensorlet.core.composites import describe
from tensorlet.core.registry import Kind, Tag
from tensorlet.core.specs import TensorSpec
from tensorlet.formats.graph.nodes import output_types, parse_edge
from tensorlet.model.stored_model import StoredModel


def tensor_name(text: str) -> str:
    """A tensor's name with its output index: "x" is "x:0"."""
    return "{}:{}".format(*parse_edge(text))


def describe_tensor(stored: StoredModel, text: str) -> str:
    """A tensor's dtype, and a placeholder's shape, as far as its own node tells."""
    name, index = parse_edge(text)
    node = stored.graph.node(name)
    outputs = output_types(node) if registry.find(node.op) else []
    if index >= len(outputs):
        return "unknown"
    dtype = outputs[index][0]
    return describe(TensorSpec(node.attrs["shape"], dtype)) if node.kind is Kind.PLACEHOLDER else str(dtype)


def placeholders(stored: StoredModel, fetches: Sequence[str], fed: Collection[str] = ()) -> list[str]:
    """The placeholders that the fetches need, that are not fed and have no default."""
    edges = {parse_edge(name): tensor_name(name) for name in [*fed, *(name for name, _ in stored.assets)]}
    nodes = stored.graph.needed(edges, [parse_edge(name) for name in fetches], [])
    return [f"{node.name}:0" for node in nodes if node.kind is Kind.PLACEHOLDER and not node.inputs]


def sinks(stored: StoredModel) -> list[str]:
    """The computed tensors that nothing reads, except state updates and summaries."""
    definitions = stored.graph.definitions
    read = {parse_edge(text.removeprefix("^"))[0] for node in definitions.values() for text in node.input}
    unread = [name for name in definitions if name not in read and _is_result(stored, name)]
    computed = [name for name in unread if any(not text.startswith("^") for text in definitions[name].input)]
    return [f"{name}:0" for name in computed or unread]


def _is_result(stored: StoredModel, name: str) -> bool:
    definition = stored.graph.definitions[name]
    op = registry.find(definition.op)
    if op is None:
        return stored.file.kind == "graph_def"  # In a training graph it belongs to the input pipeline.
    if op.tags & (Tag.EFFECT | Tag.FILES | Tag.HANDLE) and not op.function_attrs:
        return False
    if op.kind in (Kind.SWITCH, Kind.EXIT) or op.name.endswith(("Summary", "SummaryV2")):
        return False
    sources = [stored.graph.op_type(parse_edge(text)[0]) for text in definition.input[:1] if not text.startswith("^")]
    if op.kind is Kind.IDENTITY and list(map(registry.kind_of, sources)) == [Kind.SWITCH]:  # A TF1 branch's pivot.
        return False
    outputs = output_types(stored.graph.node(name))
    return bool(outputs) and outputs[0][0] not in (dtypes.resource, dtypes.variant)
