"""A graph's nodes and their outputs, as users see them."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeAlias, TypeVar

from tensorlet import proto
from tensorlet.core import apply, device_names, dtypes, errors, registry, shapes
from tensorlet.core.conventions import caller_expects_tensorflow
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Edge, Node
from tensorlet.core.operators import operand_pair
from tensorlet.core.signature import Attr
from tensorlet.core.tensor import CompositeTensor, Operand, SymbolicTensor
from tensorlet.formats.graph import Library, LibraryWriter
from tensorlet.formats.graph.export import output_name
from tensorlet.formats.graph.messages import as_message
from tensorlet.formats.graph.nodes import Wiring, output_types, parse_edge, require_ops
from tensorlet.formats.graph.op_defs import write_op_def
from tensorlet.graphs import attributes
from tensorlet.graphs.store import NodeEntry, NodeStore

Store: TypeAlias = NodeStore["Operation"]


class GraphMode(apply.Mode):
    """The mode of `apply` that adds nodes to a store. `tl.Graph` is the one that users see."""

    store: Store


class _NoSuchOutput(errors.InvalidArgumentError, KeyError):
    pass


class _NoSessionError(errors.FailedPreconditionError, ValueError):
    pass


_Kind = TypeVar("_Kind", bound=type)


def _named_operator(name: str, *, is_reflected: bool) -> Callable[[Any, Any], Any]:
    plain = getattr(Operand, f"__{'r' * is_reflected}{name}__")

    def operator(self: Any, other: Any) -> Any:
        if isinstance(other, CompositeTensor) or not caller_expects_tensorflow():
            return plain(self, other)
        operands = operand_pair(self, other)
        with apply.current_mode().naming(name):
            return plain(*operands)

    return operator


def with_named_operators(kind: _Kind) -> _Kind:
    """TensorFlow names the node of `a + b` "add", and its programs fetch it by that name."""
    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"):
        setattr(kind, f"__{name}__", _named_operator(name, is_reflected=False))
        setattr(kind, f"__r{name}__", _named_operator(name, is_reflected=True))
    return kind


@with_named_operators
class GraphTensor(SymbolicTensor):
    """An output of an operation. A reference to a TF1 variable shows the dtype and shape of the variable's value."""

    __slots__ = ("_op", "dtype", "is_ref", "value_index")
    _is_in_graph = True

    def __init__(self, op: "Operation", value_index: int, dtype: DType, is_ref: bool) -> None:
        self._op = op
        self.value_index = value_index
        self.dtype = dtype
        self.is_ref = is_ref

    @property
    def op(self) -> "Operation":
        self._op.store.add(self._op)
        return self._op

    @property
    def graph(self) -> Any:
        return self._op.graph

    @property
    def name(self) -> str:
        return f"{self.op.name}:{self.value_index}"

    @property
    def device(self) -> str:
        return self._op.device

    def consumers(self) -> list["Operation"]:
        """The operations that read it, once for each input by which they do."""
        edge = self.edge
        return [op for op in self._op.store.readers[edge[0]] for source in op.node.inputs if source == edge]

    def eval(self, feed_dict: Mapping[Any, Any] | None = None, session: Any = None) -> Any:
        """Its value in the session, by default that of the enclosing `with`."""
        return (session or _entered_session(self._op.store)).run(self, feed_dict)

    def set_shape(self, shape: Iterable[int | None] | None) -> None:
        """Adds to what is known of its shape."""
        try:
            self._op.promised[self.value_index] = shapes.merge(self.fact.shape, shapes.as_shape(shape))
        except errors.InvalidArgumentError as error:
            raise errors.BadValueError(f"cannot set the shape of {self.name!r}: {error.message}") from None

    @property
    def edge(self) -> Edge:
        return self.op.name, self.value_index

    @property
    def fact(self) -> Fact:
        self._op.store.infer_up_to(self._op)
        return self._op.output_fact(self.value_index) or Fact(self.dtype)

    def host_array(self) -> Array:
        raise errors.OperatorNotAllowedInGraphError(
            f"{self!r} belongs to a graph and has no value here. Use it inside `with graph.as_default():`, fetch it "
            "with tl.Session, and decide on it with tl.cond or tl.while_loop."
        )

    def _describe(self) -> str:
        return f"<Tensor {self.name!r} shape={self.shape} dtype={self.dtype}{'_ref' * self.is_ref}>"


class Operation(NodeEntry):
    """A node of a graph."""

    def __init__(self, store: Store, node: Node, type: str | None = None, fault: errors.OpError | None = None) -> None:
        super().__init__(node, type, fault)
        self.store = store
        self.graph = store.owner

    @property
    def device(self) -> str:
        return self.node.device

    @property
    def inputs(self) -> tuple[GraphTensor, ...]:
        return tuple(self.store.entries[name].outputs[index] for name, index in self.node.inputs)

    @functools.cached_property
    def outputs(self) -> tuple[GraphTensor, ...]:
        if not self.is_understood:
            self.runnable()
            require_ops([self.type])
        return tuple(GraphTensor(self, index, *kind) for index, kind in enumerate(output_types(self.node)))

    def values(self) -> tuple[GraphTensor, ...]:
        return self.outputs

    @property
    def control_inputs(self) -> list["Operation"]:
        return [self.store.entries[name] for name in self.node.controls]

    @property
    def control_outputs(self) -> list["Operation"]:
        return [op for op in self.store.readers[self.name] if self.name in op.node.controls]

    @property
    def node_def(self) -> proto.NodeDef:
        return self.write_node_def()

    @property
    def op_def(self) -> proto.OpDef:
        return op_def(self.store, self.type)

    @property
    def traceback(self) -> str:
        """Where in the user's program it was made or imported."""
        return str(self.node.stack)

    def run(self, feed_dict: Mapping[Any, Any] | None = None, session: Any = None) -> None:
        """Runs it in the session, by default that of the enclosing `with`."""
        (session or _entered_session(self.store)).run(self, feed_dict)

    def get_attr(self, name: str, kind: str | None = None) -> Any:
        """An attribute's value, with strings as bytes. `kind`, such as "int" or "list(shape)", asks for a check."""
        return attributes.read(
            self.attr_message(name), kind, f"attribute {name!r} of {self.name!r}", self._declared(name)
        )

    def attr_message(self, name: str) -> proto.AttrValue:
        """An attribute as a GraphDef holds it."""
        attrs = self.node_def.attr
        if name not in attrs:
            raise errors.BadValueError(f"{self!r} has no attribute {name!r}; it has {errors.choices(attrs)}")
        return attrs[name]

    def attr_metadata(self, name: str) -> attributes.AttrMetadata:
        return attributes.from_message(self.attr_message(name), self._declared(name))[1]

    def argument_length(self, name: str, side: Literal["input", "output"] | None = None) -> int:
        """How many tensors a named input or output has."""
        definition = self.op_def
        sides = [side] if side else ["output", "input"]
        arguments = {arg.name: arg for each in sides for arg in getattr(definition, f"{each}_arg")}
        if name not in arguments:
            raise errors.BadValueError(f"{self!r} has no argument {name!r}; it has {errors.choices(arguments)}")
        arg = arguments[name]
        if arg.type_list_attr:
            return len(self.get_attr(arg.type_list_attr))
        return int(self.get_attr(arg.number_attr)) if arg.number_attr else 1

    def update_input(self, index: int, tensor: Any) -> None:
        """Makes an input read another tensor. This is how the back edge of a TF1 loop is closed."""
        edges, new = list(self.node.inputs), find_tensor(self.store, tensor)
        if not 0 <= index < len(edges):
            raise errors.OutOfRangeError(f"{self!r} has {len(edges)} inputs, so no input {index}")
        old = self.inputs[index]
        if not shapes.compatible(old.shape, new.shape):
            raise errors.BadValueError(f"input {index} of {self!r} cannot change from {old!r} to {new!r}")
        edges[index] = new.edge
        node = dataclasses.replace(self.node, inputs=tuple(edges))
        Wiring((), [node], [self.store.entries[name].node for name, _ in edges]).check()
        self.store.change(self, node)

    def add_control_input(self, op: Any) -> None:
        controls = dict.fromkeys([*self.node.controls, find_operation(self.store, op).name])
        self.store.change(self, dataclasses.replace(self.node, controls=tuple(controls)))

    def set_attr(self, name: str, value: proto.AttrValue | None) -> None:
        """Changes an attribute. With None it goes back to its default, or away if it has no declaration."""
        message = self.node_def
        message.attr.pop(name, None)
        if value is not None:
            message.attr[name].CopyFrom(value)
        library = self.store.library
        if any(self.node.functions()) and self.type == self.node.op:
            writer = LibraryWriter()
            self.write_node_def(refer=writer.refer)
            library = library.joined(Library(writer.message))  # It may lack those that were traced.
        read = library.read_node(message)
        changed = dataclasses.replace(self.node, attrs=read.attrs, extras=read.extras)
        if self.is_understood and output_types(changed) != output_types(self.node):
            vars(self).pop("outputs", None)
        self.store.change(self, changed)

    def set_device(self, device: str) -> None:
        self.store.change(self, dataclasses.replace(self.node, device=str(device_names.parse(device))))

    def __repr__(self) -> str:
        return f"<Operation {self.name!r} type={self.type}>"

    def _declared(self, name: str) -> Attr | None:
        op = registry.find(self.type)
        return op.signature.attrs.get(name) if op else None

    def output_name(self, index: int) -> str:
        if self.node.op == self.type:
            return output_name(self.node, index)
        return f"{self.op_def.output_arg[index].name}:0"


def op_def(store: Store, op_type: str) -> proto.OpDef:
    """The signature of an op or of one of the graph's functions."""
    if op_type in store.library.definitions:
        return as_message(proto.OpDef, store.library.definitions[op_type].signature)
    return write_op_def(registry.lookup(op_type))


def find_tensor(store: Store, value: Any) -> GraphTensor:
    """One of a graph's tensors, given as itself, by name, or as a variable."""
    if isinstance(value, str):
        name, index = parse_edge(value)
        if name == value:
            raise errors.BadValueError(f"{value!r} is not the name of a tensor, such as {value + ':0'!r}")
        if index >= len(outputs := store.entry(name).outputs):
            raise _NoSuchOutput(f"there is no tensor {value!r}: node {name!r} has {len(outputs)} outputs")
        return outputs[index]
    tensor = getattr(value, "snapshot", value)
    if not isinstance(tensor, GraphTensor) or tensor.graph is not store.owner:
        is_handle = getattr(tensor, "dtype", None) is dtypes.resource and not isinstance(tensor, GraphTensor)
        advice = "; make the variable inside the graph, or export it with tl.save" * is_handle
        raise errors.BadValueError(f"{value!r:.200} is not a tensor of this graph{advice}")
    return tensor


def find_operation(store: Store, value: Any) -> Operation:
    """One of a graph's operations, given as itself, by name or by one of its outputs."""
    if isinstance(value, str):
        return store.entry(parse_edge(value.removeprefix("^"))[0])
    if not isinstance(value, Operation):
        return find_tensor(store, value).op
    if value.store is not store:
        raise errors.BadValueError(f"{value!r} is not an operation of this graph")
    return value


def _entered_session(store: Store) -> Any:
    if not store.scopes.sessions:
        raise _NoSessionError("give a session, or call this inside `with tl.Session(graph):`")
    return store.scopes.sessions[-1]
