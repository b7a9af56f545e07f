"""A library of FunctionDefs, each parsed when it is first needed."""

import functools
import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from tensorlet import proto
from tensorlet.core import dtypes, errors, forks, ir, limits, registry
from tensorlet.core.dtypes import DType
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Body, Edge, Function, Node, Param
from tensorlet.core.signature import REQUIRED, Attr
from tensorlet.formats.graph import custom_gradients
from tensorlet.formats.graph.attrs import decode_attr
from tensorlet.formats.graph.nodes import Wiring, parse_edge

Normalize: TypeAlias = Callable[[Function], Function]
Bindings: TypeAlias = Mapping[str, proto.AttrValue]


class StoredFunction(Function):
    """A function of a library."""

    library: "Library"
    bindings: Bindings
    """The values of its placeholder attributes."""

    @functools.cached_property
    def body(self) -> Body:
        return self.library._read_body(self, self.bindings)


class Library:
    """`normalize` rewrites each body as it is parsed, so that it can be replayed."""

    def __init__(self, message: proto.FunctionDefLibrary | None = None, normalize: Normalize | None = None) -> None:
        self.keeps_devices = True
        """Whether nodes are read and copied with their devices, which are those of the machine that wrote them."""
        self.definitions = {f.signature.name: f for f in message.function} if message else {}
        self.gradients = {g.function_name: g.gradient_func for g in message.gradient} if message else {}
        registered = message.registered_gradients if message else ()
        self.custom_gradients = {entry.registered_op_type: entry.gradient_func for entry in registered}
        """By the value of a node's `_gradient_op_type`."""
        self.object_graph = proto.SavedObjectGraph()
        """That of the SavedModel, which says what the custom gradients captured."""
        self.stacks: dict[str, Mapping[str, Any]] = {}
        """Where nodes were made, by the names of the function and of the node."""
        self.normalize: Normalize = normalize or (lambda function: function)
        self._functions: dict[tuple[Any, ...], Function] = {}
        self._plain_values: dict[tuple[str, str, bytes], Any] = {}
        self._lock = threading.Lock()
        forks.reset_in_children(self)

    def reset_after_fork(self) -> None:
        self._lock = threading.Lock()

    def clear_cache(self) -> None:
        """Forgets the functions that it has parsed, with which it forms a reference cycle."""
        self._functions.clear()

    def joined(self, other: "Library") -> "Library":
        """A library with the functions of both. A name must mean the same in the two."""
        result = Library(normalize=self.normalize)
        for what, mine, theirs in (
            ("definition", self.definitions, other.definitions),
            ("gradient", self.gradients, other.gradients),
        ):
            if clashes := [name for name, value in theirs.items() if mine.get(name, value) != value]:
                raise errors.InvalidArgumentError(f"function {clashes[0]!r} already has a different {what}")
        if taken := [name for name in other.definitions if not name or registry.find(name)]:
            raise errors.InvalidArgumentError(f"a function cannot be named {taken[0]!r}: it is empty or names an op")
        result.definitions = self.definitions | other.definitions
        result.gradients = self.gradients | other.gradients
        result.custom_gradients = self.custom_gradients | other.custom_gradients
        result.stacks = other.stacks | self.stacks
        return result

    def get(self, name: str, attrs: Bindings | None = None) -> Function:
        """The function, with values for its placeholder attributes if it has any."""
        definition = self.definitions.get(name)
        if definition is None:
            raise errors.NotFoundError(f"there is no function {name!r}")
        bindings = {
            attr.name: attrs[attr.name] if attrs and attr.name in attrs else attr.default_value
            for attr in definition.signature.attr
        }
        key = (name, *(value.SerializeToString(deterministic=True) for value in bindings.values()))
        with self._lock:
            if key not in self._functions:
                self._functions[key] = self._declare(definition, bindings)
            return self._functions[key]

    def read_node(self, message: proto.NodeDef, scope: str = "", bindings: Bindings | None = None) -> Node:
        """The node without its edges. One of an unknown op type keeps all its attributes in `extras`."""
        stored = message.attr
        given = {name: stored[name] for name in stored}
        if bindings:
            given = {name: bindings.get(value.placeholder, value) for name, value in given.items()}
        node = Node(message.name, message.op, device=message.device * self.keeps_devices, extras=given, scope=scope)
        node.stack = self.stacks.get(scope, {}).get(node.name)
        op = registry.find(node.op)
        if op is None:
            if node.op in self.definitions:
                node.op, node.attrs = "StatefulPartitionedCall", call_attrs(self.get(node.op, given))
                if message.op in self.gradients:
                    node.gradient = custom_gradients.of_call(self, node.attrs["f"], given)
            return node
        if node.op == "SymbolicGradient" and "f" in given and (rule := self.gradients.get(given["f"].func.name)):
            node.op, node.attrs = "StatefulPartitionedCall", call_attrs(self.get(rule, given.pop("f").func.attr))
            node.extras = {}
            return node
        attrs = node.attrs = {}
        try:
            for name, attr in op.signature.attrs.items():
                if name in given:
                    attrs[name] = self._decode(node.op, attr, given.pop(name))
                elif attr.default is REQUIRED:
                    raise errors.InvalidArgumentError(f"attribute {name!r} is missing")
                else:
                    attrs[name] = attr.default
            for arg in op.signature.outputs:
                if arg.is_list:
                    limits.NODE_OUTPUTS.check(arg.count(attrs), "the number of outputs")
        except errors.OpError as error:
            raise type(error)(f"{node.describe()}: {error.message}") from None
        return node

    def _decode(self, op_type: str, attr: Attr, message: proto.AttrValue) -> Any:
        """Thousands of nodes share a few dozen plain values, and recognising one is quicker than checking it."""
        if attr.kind in ("tensor", "func"):
            return decode_attr(attr, message, self._resolve)
        key = op_type, attr.name, message.SerializeToString()
        if key not in self._plain_values:
            self._plain_values[key] = decode_attr(attr, message, self._resolve)
        return self._plain_values[key]

    def _resolve(self, reference: proto.NameAttrList) -> Function:
        return self.get(reference.name, reference.attr)

    def _declare(self, definition: proto.FunctionDef, bindings: Bindings) -> Function:
        name = definition.signature.name
        params = [Param(arg.name, Fact(_arg_dtype(name, arg, bindings))) for arg in definition.signature.input_arg]
        results = [_arg_dtype(name, arg, bindings) for arg in definition.signature.output_arg]
        function = StoredFunction(name, params, results, Body((), ()), definition)  # Its own is read later.
        function.library, function.bindings = self, bindings
        return function

    def _read_body(self, function: Function, bindings: Bindings) -> Body:
        definition: proto.FunctionDef = function.definition
        messages = list(definition.node_def)
        nodes = {message.name: self.read_node(message, function.name, bindings) for message in messages}
        if len(nodes) < len(messages) or any(param.name in nodes for param in function.params):
            raise errors.InvalidArgumentError(f"function {function.name!r} uses a name twice")
        by_name = {message.name: message.op for message in messages}

        def edge(text: str) -> Edge:
            name, _, rest = text.partition(":")
            if name not in nodes:
                return parse_edge(text)
            output, index = parse_edge(rest)
            return name, self._output_offset(nodes[name], by_name[name], output) + index

        for message in messages:
            node = nodes[message.name]
            inputs = message.input[:]
            node.inputs = tuple([edge(text) for text in inputs if text[:1] != "^"])
            if len(node.inputs) < len(inputs):
                node.controls = tuple(text[1:] for text in inputs if text[:1] == "^" and text[1:] in nodes)
        if self.custom_gradients:
            custom_gradients.attach(self, function, nodes)
        results = [edge(definition.ret.get(arg.name, "")) for arg in definition.signature.output_arg]
        kept = ir.ordered(_live(list(nodes.values()), results, list(definition.control_ret.values())))
        if not all(registry.find(node.op) for node in kept):
            return Body(kept, results)  # Whoever compiles it reports the missing ops, together with all others.
        wiring = Wiring(function.params, kept, is_function=True)
        wiring.check()
        if not all(map(wiring.gives, results, function.result_dtypes)):
            raise errors.InvalidArgumentError(f"function {function.name!r} returns other dtypes than it declares")
        return self.normalize(function.with_body(kept, results)).body

    def _output_offset(self, node: Node, stored_op: str, output: str) -> int:
        if stored_op in self.definitions and stored_op != node.op:
            counts = {arg.name: 1 for arg in self.definitions[stored_op].signature.output_arg}
        elif op := registry.find(node.op):
            if op.signature.outputs and op.signature.outputs[0].name == output:
                return 0
            counts = {arg.name: arg.count(node.attrs) for arg in op.signature.outputs}
        else:
            return 0
        if output not in counts:
            raise errors.InvalidArgumentError(f"{node.describe()} has no output {output!r}")
        return sum(list(counts.values())[: list(counts).index(output)])


def _live(nodes: list[Node], results: list[Edge], targets: list[str]) -> list[Node]:
    """As `ir.live`, but a call counts by its op type, as in TensorFlow, so that no callee has to be parsed yet."""

    def must_run(node: Node) -> bool:
        op = registry.find(node.op)
        return op is not None and bool(registry.Tag.EFFECT in op.tags or (op.function_attrs and not _stateless(node)))

    return ir.needed(nodes, [*(name for name, _ in results), *targets, *(n.name for n in nodes if must_run(n))])


def _stateless(node: Node) -> bool:
    return node.op.startswith("Stateless") or node.op == "PartitionedCall"


def _arg_dtype(function: str, arg: proto.OpDef.ArgDef, bindings: Bindings) -> DType:
    if arg.number_attr or arg.type_list_attr:
        raise errors.UnimplementedError(f"function {function!r} has the list argument {arg.name!r}")
    number = bindings[arg.type_attr].type if arg.type_attr in bindings else arg.type
    if not number:
        raise errors.InvalidArgumentError(f"argument {arg.name!r} of function {function!r} has no dtype")
    return dtypes.from_number(number)


def call_attrs(function: Function) -> dict[str, Any]:
    """The attributes of a StatefulPartitionedCall of the function."""
    given = {"Tin": [param.fact.dtype for param in function.params], "Tout": function.result_dtypes, "f": function}
    return registry.lookup("StatefulPartitionedCall").signature.complete(given)
