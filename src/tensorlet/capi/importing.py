"""Importing a GraphDef, with its options and its results."""

import ctypes
import dataclasses
from collections.abc import Sequence
from typing import Any

from tensorlet import proto
from tensorlet.capi.graphs import CGraph
from tensorlet.capi.lacking import is_lacking
from tensorlet.capi.ports import Port, port_array, port_of, tensor_of
from tensorlet.core import collector, errors
from tensorlet.formats.graph.messages import as_message
from tensorlet.graphs import Operation
from tensorlet.graphs.importing import merge
from tensorlet.graphs.operation import GraphTensor

_CONTROL = -1
"""The index that stands for a control edge."""


@dataclasses.dataclass
class Options:
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    """Keywords of `Graph.merge`."""
    mapping: dict[tuple[str, int], Port] = dataclasses.field(default_factory=dict)
    controls: list[Operation] = dataclasses.field(default_factory=list)
    outputs: list[str] = dataclasses.field(default_factory=list)
    ops: list[str] = dataclasses.field(default_factory=list)
    default_device: str = ""
    checks_colocation: bool = True


class Results:
    """The C arrays that the client reads."""

    def __init__(self, elements: Sequence[GraphTensor | Operation], unused: Sequence[tuple[str, int]]) -> None:
        self.tensors = [element for element in elements if isinstance(element, GraphTensor)]
        ops = [id(element) for element in elements if isinstance(element, Operation)]
        self.outputs = port_array(self.tensors)
        self.ops = (ctypes.c_void_p * len(ops))(*ops)
        self.names = (ctypes.c_char_p * len(unused))(*(name.encode(errors="surrogateescape") for name, _ in unused))
        self.indices = (ctypes.c_int * len(unused))(*(index for _, index in unused))


TF_NewImportGraphDefOptions = Options


def TF_ImportGraphDefOptionsSetPrefix(options: Options, prefix: str) -> None:
    options.settings["prefix"] = prefix


def TF_ImportGraphDefOptionsSetDefaultDevice(options: Options, device: str) -> None:
    options.default_device = device


def TF_ImportGraphDefOptionsSetUniquifyNames(options: Options, enable: bool) -> None:
    options.settings["rename_nodes"] = enable


def TF_ImportGraphDefOptionsSetUniquifyPrefix(options: Options, enable: bool) -> None:
    options.settings["rename_prefix"] = enable


def TF_ImportGraphDefOptionsSetValidateColocationConstraints(options: Options, enable: bool) -> None:
    options.checks_colocation = enable


def TF_ImportGraphDefOptionsAddInputMapping(options: Options, name: str, index: int, replacement: Port) -> None:
    options.mapping[name, index] = replacement


def TF_ImportGraphDefOptionsRemapControlDependency(options: Options, name: str, replacement: Operation) -> None:
    options.mapping[name, _CONTROL] = replacement, _CONTROL


def TF_ImportGraphDefOptionsAddControlDependency(options: Options, op: Operation) -> None:
    options.controls.append(op)


def TF_ImportGraphDefOptionsAddReturnOutput(options: Options, name: str, index: int) -> None:
    options.outputs.append(f"{name}:{index}")


def TF_ImportGraphDefOptionsNumReturnOutputs(options: Options) -> int:
    return len(options.outputs)


def TF_ImportGraphDefOptionsAddReturnOperation(options: Options, name: str) -> None:
    options.ops.append(name)


def TF_ImportGraphDefOptionsNumReturnOperations(options: Options) -> int:
    return len(options.ops)


@collector.paused()
def TF_GraphImportGraphDefWithResults(graph: CGraph, serialized: bytes, options: Options) -> Results:
    keys = {f"^{name}" if index == _CONTROL else f"{name}:{index}": (name, index) for name, index in options.mapping}
    replacements = {
        text: options.mapping[key][0] if key[1] == _CONTROL else tensor_of(graph, options.mapping[key])
        for text, key in keys.items()
    }
    with graph.store.lock:
        start = graph.version
        merged = merge(
            graph,
            serialized if options.checks_colocation else _without_lost_colocation(serialized),
            input_map=replacements,
            return_elements=[*options.outputs, *options.ops],
            control_inputs=options.controls,
            may_lack=is_lacking,
            **options.settings,
        )
        for op in graph.get_operations()[start:] if options.default_device else ():
            op.node.device = op.device or options.default_device  # It reads back as it was written.
    return Results(merged.elements, [keys[text] for text in merged.unused_inputs])


def _without_lost_colocation(serialized: bytes) -> proto.GraphDef:
    message = as_message(proto.GraphDef, serialized)
    present = {f"loc:@{node.name}".encode() for node in message.node}
    for groups in (node.attr["_class"].list.s for node in message.node if "_class" in node.attr):
        groups[:] = [group for group in groups if group in present]
    return message


def TF_GraphImportGraphDef(graph: CGraph, serialized: bytes, options: Options) -> None:
    TF_GraphImportGraphDefWithResults(graph, serialized, options)


def TF_GraphImportGraphDefWithReturnOutputs(
    graph: CGraph, serialized: bytes, options: Options, count: int
) -> list[Port]:
    if count != len(options.outputs):
        raise errors.InvalidArgumentError(f"the options ask for {len(options.outputs)} outputs, not {count}")
    return list(map(port_of, TF_GraphImportGraphDefWithResults(graph, serialized, options).tensors))


def TF_GraphImportGraphDefWithResultsNoSerialization(graph: CGraph, buffer: int, options: Options) -> Results:
    raise errors.UnimplementedError(
        "TF_GraphImportGraphDefWithResultsNoSerialization takes one of TensorFlow's C++ objects; serialise the "
        "GraphDef and call TF_GraphImportGraphDefWithResults"
    )


def TF_ImportGraphDefResultsReturnOutputs(results: Results) -> tuple[int, int]:
    return len(results.outputs), ctypes.addressof(results.outputs)


def TF_ImportGraphDefResultsReturnOperations(results: Results) -> tuple[int, int]:
    return len(results.ops), ctypes.addressof(results.ops)


def TF_ImportGraphDefResultsMissingUnusedInputMappings(results: Results) -> tuple[int, int, int]:
    return len(results.names), ctypes.addressof(results.names), ctypes.addressof(results.indices)
