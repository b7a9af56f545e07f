"""`TF_WhileParams`: a loop whose condition and body the client builds as graphs of their own."""

import ctypes
from collections.abc import Sequence

from tensorlet.capi.graphs import CGraph
from tensorlet.capi.ports import Port, PortStruct, port_array, tensor_of
from tensorlet.core import errors
from tensorlet.graphs import frames
from tensorlet.graphs.operation import GraphTensor


class _Params(ctypes.Structure):
    _fields_ = (
        ("count", ctypes.c_int),
        ("cond_graph", ctypes.c_void_p),
        ("cond_inputs", ctypes.POINTER(PortStruct)),
        ("cond_output", PortStruct),
        ("body_graph", ctypes.c_void_p),
        ("body_inputs", ctypes.POINTER(PortStruct)),
        ("body_outputs", ctypes.POINTER(PortStruct)),
        ("name", ctypes.c_char_p),
    )


class _Loop:
    """All that the client's struct points to."""

    def __init__(self, graph: CGraph, starts: Sequence[GraphTensor]) -> None:
        self.graph, self.starts = graph, starts
        self.cond, self.body = CGraph(), CGraph()
        self.cond_inputs = [self._input(self.cond, f"cond_input{i}", start) for i, start in enumerate(starts)]
        self.body_inputs = [self._input(self.body, f"body_input{i}", start) for i, start in enumerate(starts)]
        self.params = _Params(
            count=len(starts),
            cond_graph=id(self.cond),
            cond_inputs=port_array(self.cond_inputs),
            body_graph=id(self.body),
            body_inputs=port_array(self.body_inputs),
            body_outputs=(PortStruct * len(starts))(),
        )

    @staticmethod
    def _input(graph: CGraph, name: str, start: GraphTensor) -> GraphTensor:
        return graph.create_op("Placeholder", name=name, attrs={"dtype": start.dtype}).outputs[0]


_unfinished: dict[int, _Loop] = {}
"""By the address of the condition's graph."""


def TF_NewWhile(graph: CGraph, inputs: Sequence[Port]) -> bytes:
    if not inputs:
        raise errors.InvalidArgumentError("a loop needs at least one input")
    loop = _Loop(graph, [tensor_of(graph, port) for port in inputs])
    _unfinished[id(loop.cond)] = loop
    return bytes(loop.params)


def TF_FinishWhile(address: int, outputs: int) -> None:
    params = _Params.from_address(address)
    if (loop := _unfinished.pop(params.cond_graph, None)) is None:
        raise errors.InvalidArgumentError("the loop was not made by TF_NewWhile, or is finished already")
    condition = tensor_of(loop.cond, params.cond_output.port("the loop's cond_output"))
    results = [
        tensor_of(loop.body, params.body_outputs[index].port(f"the loop's body_outputs[{index}]"))
        for index in range(len(loop.starts))
    ]
    if params.name is None:
        raise errors.InvalidArgumentError("the loop's name is not set")
    cond, body = frames.Part(loop.cond_inputs, [condition]), frames.Part(loop.body_inputs, results)
    ends = port_array(frames.add_loop(loop.graph, params.name.decode(errors="replace"), loop.starts, cond, body))
    ctypes.memmove(outputs, ends, ctypes.sizeof(ends))


def TF_AbortWhile(address: int) -> None:
    _unfinished.pop(_Params.from_address(address).cond_graph, None)
