"""Tracing: the mode of `apply` that records ops as a function instead of running them."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tensorlet.core import dtypes, errors, ir, shapes
from tensorlet.core.apply import Mode, convert, state, using
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.inference import infer_with_values
from tensorlet.core.ir import Body, CallOptions, Edge, Function, Node, Param
from tensorlet.core.registry import Op
from tensorlet.core.signature import Attrs
from tensorlet.core.tensor import AssetPath, HostTensor, SymbolicTensor, Tensor

_serial = itertools.count()


class Traced(SymbolicTensor):
    """A tensor that stands for a value which a function will compute."""

    __slots__ = ("_known", "dtype", "edge", "label", "node", "trace")

    def __init__(self, trace: "Trace", edge: Edge, fact: Fact, node: Node | None = None) -> None:
        self.trace = trace
        self.edge = edge
        self.label = edge[0]
        """What it is called in messages: its node, or the Python parameter that it stands for."""
        self.node = node
        self.dtype = fact.dtype
        self._known = fact

    @property
    def fact(self) -> Fact:
        return self._known

    def set_shape(self, shape: Iterable[int | None] | None) -> None:
        self._known = dataclasses.replace(self._known, shape=shapes.merge(self._known.shape, shapes.as_shape(shape)))

    def host_array(self) -> Array:
        raise errors.OperatorNotAllowedInGraphError(
            f"{self!r} is being traced and has no value yet. Python's `if`, `while`, `and` and `or` cannot decide on "
            "it: use tl.cond, tl.while_loop or tl.where."
        )

    @property
    def name(self) -> str:
        return f"{self.label}:{self.edge[1]}"

    def _describe(self) -> str:
        return f"<traced {self.name} {self._known}>"


class Trace(Mode):
    """The mode that records nodes in order. Host values become constants; other outside tensors are captured."""

    def __init__(self, name: str = "function") -> None:
        self.name = f"{name}_{next(_serial)}"
        self.nodes: list[Node] = []
        self.params: list[Param] = []
        self.captures: list[Tensor] = []
        """The outside tensors that a call must pass after the explicit arguments."""
        self.captured_params: list[Param] = []
        self.options: CallOptions | None = None
        self._imported: dict[int, tuple[Tensor, Traced]] = {}

    def parameter(self, fact: Fact) -> Traced:
        self.params.append(Param(f"arg_{len(self.params)}", fact))
        return Traced(self, (self.params[-1].name, 0), fact)

    def adopt(self, function: Function) -> bool:
        """Takes on a callee's back end and threads, unless it has some. Gives whether the callee's now hold here."""
        if function.options is not None and self.options is None:
            self.options = function.options._replace(timeout=None)
        return function.options in (None, self.options)

    def local(self, tensor: Tensor) -> Traced:
        """The tensor as this trace's nodes refer to it."""
        if isinstance(tensor, Traced) and tensor.trace is self:
            return tensor
        if id(tensor) not in self._imported:
            self._imported[id(tensor)] = tensor, self._import(tensor)
        return self._imported[id(tensor)][1]

    def is_constant(self, tensor: Tensor) -> bool:
        """Whether an outside tensor is embedded. Handles are not, so that the function can be saved or sent."""
        is_plain = isinstance(tensor, HostTensor) and not isinstance(tensor, AssetPath)
        return is_plain and tensor.dtype not in (dtypes.resource, dtypes.variant)

    def embed(self, fact: Fact) -> Traced:
        """A Const node for a known value. It asks for no device, since it may be used under several."""
        constant = self.record("Const", [], {"value": fact.value, "dtype": fact.dtype}, [fact], None)[0]
        self.nodes[-1].device = ""
        return constant

    def _import(self, tensor: Tensor) -> Traced:
        if self.is_constant(tensor):
            return self.embed(tensor.fact)
        param = Param(f"captured_{len(self.captures)}", tensor.fact.without_value())
        self.captures.append(tensor)
        self.captured_params.append(param)
        return Traced(self, (param.name, 0), param.fact)

    def dispatch(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs, origin: Node | None) -> list[Tensor]:
        for function in ir.functions_in(op, attrs):
            self.adopt(function)
        local = [self.local(tensor) for tensor in inputs]
        facts = infer_with_values(op, [tensor.fact for tensor in local], attrs)
        return list(self.record(op.name, local, attrs, facts, origin))

    def record(
        self, op: str, inputs: Sequence[Traced], attrs: Attrs, facts: Sequence[Fact], origin: Node | None
    ) -> list[Traced]:
        name = f"{op.lstrip('_')}_{len(self.nodes)}"
        node = Node(name, op, tuple(t.edge for t in inputs), attrs, scope=self.name, origin=origin, facts=facts)
        node.device = state.device
        self.nodes.append(node)
        return [Traced(self, (name, index), fact, node) for index, fact in enumerate(facts)]

    def finish(self, outputs: Sequence[Tensor]) -> Function:
        """The function that computes these outputs and has the recorded effects."""
        results = [self.local(tensor).edge for tensor in outputs]
        body = Body(ir.live(self.nodes, results), results)
        self._imported.clear()  # Its tensors refer to the trace, which would then need the cycle collector.
        params, types = self.params + self.captured_params, [tensor.dtype for tensor in outputs]
        return Function(self.name, params, types, body, options=self.options)


def trace(
    python: Callable[..., Sequence[Any]], facts: Sequence[Fact], name: str = "function"
) -> tuple[Function, list[Tensor], list[Fact]]:
    """Traces a callable from flat tensors to flat tensors. Gives the function, its captures and its results' facts."""
    recording = Trace(name)
    with using(recording):
        outputs = [convert(output) for output in python(*map(recording.parameter, facts))]
    return recording.finish(outputs), recording.captures, [output.fact for output in outputs]
