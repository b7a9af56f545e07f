"""`wrap_function`: a graph as a function of TensorFlow 2. Also a function as a graph without variables."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from tensorlet import graphs
from tensorlet.compat.missing import refuse
from tensorlet.compat.tf2.saved_models import files_are_allowed
from tensorlet.compat.tf2.scopes import init_scope
from tensorlet.core import apply, composites, dtypes, errors, nest, registry
from tensorlet.core.ir import Node
from tensorlet.core.registry import Kind, Op, Tag
from tensorlet.core.replay import replay
from tensorlet.core.signature import Attrs
from tensorlet.core.specs import TensorSpec
from tensorlet.core.tensor import HostTensor, Tensor
from tensorlet.functions.arguments import Parameters
from tensorlet.functions.concrete import ConcreteFunction
from tensorlet.model.trust import confine
from tensorlet.runtime.calls import BoundCall
from tensorlet.runtime.variable import Variable


class WrappedFunction(ConcreteFunction):
    """The part of a graph between some tensors and others. Each variable of the graph is one of the program's."""

    def __init__(self, graph: graphs.Graph, feeds: Any, fetches: Any, variables: dict[str, Variable]) -> None:
        def element(leaf: Any) -> Any:
            return None if leaf is None else graph.as_graph_element(leaf)

        def spec(leaf: Any) -> Any:
            return TensorSpec.from_tensor(leaf) if isinstance(leaf, Tensor) else None

        self.graph, self._variables = graph, variables
        self.inputs, fetches = list(map(element, nest.flatten(feeds))), nest.map_structure(element, fetches)
        self.outputs = [leaf for leaf in nest.flatten(fetches) if isinstance(leaf, Tensor)]
        if not all(isinstance(tensor, Tensor) for tensor in self.inputs):
            raise errors.BadValueError(f"only tensors can be fed, not all of {feeds!r:.200}")
        targets = [leaf.name for leaf in nest.flatten(fetches) if isinstance(leaf, graphs.Operation)]
        ends = [*(tensor.name for tensor in self.inputs), *variables], [tensor.name for tensor in self.outputs], targets
        function = graph.store.prune(*ends)
        if function.tags & Tag.FILES and graph.store.foreign_nodes_reach_files(*ends) and not files_are_allowed():
            function = confine(function, graph.store.permitted)
        call = BoundCall(function, [variable.handle for variable in variables.values()], tuple(variables.values()))
        names = [tensor.op.name for tensor in self.inputs]
        takes = tuple(map(spec, self.inputs)), dict[str, Any]()
        super().__init__(Parameters(names, varargs=None), takes, nest.map_structure(spec, fetches), lambda: call, names)

    def prune(
        self, feeds: Any, fetches: Any, name: str | None = None, input_signature: Any = None
    ) -> "WrappedFunction":
        return WrappedFunction(self.graph, feeds, fetches, self._variables)


def _wrap(graph: graphs.Graph, fn: Callable[..., Any], signature: Sequence[Any]) -> WrappedFunction:
    def argument(leaf: Any) -> Any:
        return graphs.placeholder(leaf.dtype, leaf.shape, leaf.name) if isinstance(leaf, TensorSpec) else leaf

    def result(leaf: Any) -> Any:
        return leaf if isinstance(leaf, graphs.Operation | None) else apply.convert(leaf)

    with graph.as_default():
        args = nest.map_structure(argument, list(signature))
        results = nest.map_structure(result, fn(*args))
    variables: dict[str, Variable] = {}
    with init_scope():
        for made in [v for v in graph.store.variables.values() if v.op.name not in graph.store.foreign]:
            first = WrappedFunction(graph, [], made.initial_value, dict(variables))()
            variables[made.handle.name] = Variable(first, made.trainable, name=made.op.name, shape=made.shape)
    return WrappedFunction(graph, [leaf for leaf in nest.flatten(args) if isinstance(leaf, Tensor)], results, variables)


def wrap_function(fn: Callable[..., Any], signature: Sequence[Any], name: str | None = None) -> WrappedFunction:
    """Builds a graph by calling `fn` once, on a placeholder for each spec."""
    return _wrap(graphs.Graph(), fn, signature)


def graph_of(function: ConcreteFunction) -> Any:
    """The function's nodes, between a placeholder for each input and an Identity for each output."""
    graph: Any = graphs.Graph()
    with graph.as_default():
        graph.inputs = [
            graphs.placeholder(x.dtype, x.shape, re.sub(r"\W", "_", x.name[:-2]).lstrip("_")) for x in function.inputs
        ]
        graph.outputs = list(map(apply.raw.Identity, replay(function.ir_function, graph.inputs)))
    graph.structured_outputs = function.structured_outputs
    graph.structured_input_signature = function.structured_input_signature
    graph.store.foreign.update(operation.name for operation in graph)
    return graph


class _FrozenGraph(graphs.Graph):
    """A graph that inlines calls, and takes the present value of a variable for a constant."""

    def dispatch(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs, origin: Node | None) -> list[Tensor]:
        if op.kind is Kind.CALL:
            return list(replay(attrs["f"], inputs))
        if not any(isinstance(tensor, HostTensor) and tensor.dtype is dtypes.resource for tensor in inputs):
            return super().dispatch(op, inputs, attrs, origin)
        if op.kind is Kind.IDENTITY:
            return list(inputs)
        if op not in map(registry.lookup, ("ReadVariableOp", "ResourceGather")):
            refuse(f"freezing a variable or a table that a {op.name} node takes", "export a SavedModel instead")
        value = self.make_constant(inputs[0].host_array().item().read(), attrs["dtype"])
        if len(inputs) == 1:
            return [value]
        return [apply.apply("GatherV2", value, inputs[1], attrs["batch_dims"], batch_dims=attrs["batch_dims"])]


def convert_variables_to_constants_v2(
    func: ConcreteFunction, lower_control_flow: bool = True, aggressive_inlining: bool = False
) -> WrappedFunction:
    """The function with its variables as constants. It takes and gives flat tensors."""
    takes = zip(composites.flat_specs(func.structured_input_signature), func.inputs, strict=False)
    specs = [TensorSpec.from_spec(spec, tensor.name.rpartition(":")[0]) for spec, tensor in takes]

    def flat(*tensors: Tensor) -> list[Tensor]:
        return [apply.raw.Identity(result) for result in func.bound_call.run(tensors)]

    frozen = _FrozenGraph()
    wrapped = _wrap(frozen, flat, specs)
    frozen.store.foreign.update(operation.name for operation in frozen)
    return wrapped
