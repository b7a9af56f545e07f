"""`tl.Graph`: the mode of `apply` that adds named nodes."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from tensorlet import proto
from tensorlet.core import apply, dtypes, errors
from tensorlet.core.conventions import Offered, caller_expects_tensorflow
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.ir import Node
from tensorlet.core.registry import Op
from tensorlet.core.signature import Attrs
from tensorlet.core.tensor import Tensor
from tensorlet.core.tensor_proto import encode_shape
from tensorlet.formats.graph import Library, LibraryWriter
from tensorlet.graphs import building, cutting, importing
from tensorlet.graphs.collections import Collections
from tensorlet.graphs.functions import GraphFunction
from tensorlet.graphs.names import check_node_name
from tensorlet.graphs.operation import GraphMode, Operation, find_operation, find_tensor, op_def
from tensorlet.graphs.store import NodeStore
from tensorlet.graphs.variables import GraphVariable


class Graph(GraphMode, Collections):
    """A graph of operations and functions. Inside `with graph.as_default():` ops add nodes instead of running.

    Iterating gives the operations in the order in which they were added.
    """

    variable_class = GraphVariable

    seed: int | None = None
    """What `random.set_seed` set while this was the default graph."""
    building_function = False

    def __init__(self) -> None:
        super().__init__()
        self.store = NodeStore(self)

    @contextlib.contextmanager
    def as_default(self) -> Iterator["Graph"]:
        with apply.using(self, apply.state.recorders if apply.state.mode is self else ()):
            yield self

    @contextlib.contextmanager
    def name_scope(self, name: str | None) -> Iterator[str]:
        """Puts new nodes under a unique prefix, and gives it. A name that ends in "/" is the whole prefix."""
        with self.store.lock:
            if not name or name.endswith("/"):
                prefix = name or ""
            else:
                check_node_name(self.store.scopes.prefix + name)
                prefix = f"{self.unique_name(name)}/"
        with self.store.scopes.setting("prefix", prefix):
            yield prefix

    def control_dependencies(self, control_inputs: Iterable[Any] | None) -> contextlib.AbstractContextManager[None]:
        """Makes new nodes run after these operations or tensors. None clears the enclosing scopes."""
        if control_inputs is None:
            return self.store.scopes.setting("controls", ())
        names = [find_operation(self.store, item).name for item in control_inputs]
        return self.store.scopes.setting("controls", tuple(dict.fromkeys([*self.store.scopes.controls, *names])))

    def colocate_with(self, op: Any) -> contextlib.AbstractContextManager[None]:
        """Asks TensorFlow to place new nodes with this operation."""
        return self.store.scopes.setting(
            "colocation", (*self.store.scopes.colocation, find_operation(self.store, op).name)
        )

    device = staticmethod(apply.device)

    def create_op(
        self,
        op_type: str,
        inputs: Sequence[Any] = (),
        *,
        name: str | None = None,
        attrs: Mapping[str, Any] | None = None,
    ) -> Operation:
        """Adds a node of an op type or of a function. A name is made unique unless it ends in "/".

        Attributes are Python values or AttrValue messages. Those that start with "_" need no declaration.
        """
        with self.as_default(), self.naming(name):
            return building.create(self.store, op_type, inputs, attrs or {})

    def get_operations(self) -> list[Operation]:
        with self.store.lock:
            return list(self.store.entries.values())

    def __iter__(self) -> Iterator[Operation]:
        return iter(self.get_operations())

    def __contains__(self, name: str) -> bool:
        return name in self.store.entries

    def get(self, name: str) -> Operation | None:
        """The operation of this name, if there is one."""
        return self.store.entries.get(name)

    def get_operation_by_name(self, name: str) -> Operation:
        return self.store.entry(name)

    def get_tensor_by_name(self, name: str) -> Any:
        tensor = find_tensor(self.store, name)
        if Offered.dimensions and tensor.dtype is dtypes.resource and caller_expects_tensorflow():
            return self.store.variables.get(tensor.op.name, tensor)  # In TensorFlow 1 the name gives its value.
        return tensor

    def get_op_def(self, op_type: str) -> proto.OpDef:
        """The signature of an op or of one of the graph's functions."""
        return op_def(self.store, op_type)

    def as_graph_element(self, obj: Any, allow_tensor: bool = True, allow_operation: bool = True) -> Any:
        """The tensor or operation that a name, a variable or either of those stands for."""
        is_operation = isinstance(obj, Operation) or (isinstance(obj, str) and ":" not in obj)
        if not (allow_operation if is_operation else allow_tensor):
            raise errors.BadValueError(f"{obj!r:.80} is not {'a tensor' if is_operation else 'an operation'}")
        return (find_operation if is_operation else find_tensor)(self.store, obj)

    def get_name_scope(self) -> str:
        return self.store.scopes.prefix.removesuffix("/")

    def unique_name(self, name: str, mark_as_used: bool = True) -> str:
        """The name, under the present scope, with a number added if it is taken."""
        with self.store.lock:
            name = self.store.used_names.suggest(self.store.scopes.prefix + name)
            return self.store.used_names.take(name) if mark_as_used else name

    @property
    def graph_def_versions(self) -> proto.VersionDef:
        return self.store.versions

    def is_feedable(self, tensor: Any) -> bool:
        """Branches and loops are functions, so nothing that a graph shows is hidden from a run."""
        return True

    is_fetchable = is_feedable

    def gradient_override_map(self, op_type_map: Mapping[str, str]) -> NoReturn:
        raise errors.UnimplementedError("Tensorlet does not support gradient_override_map; use custom_gradient")

    def finalize(self) -> None:
        """Makes adding a node an error."""
        self.store.is_finalized = True

    @property
    def finalized(self) -> bool:
        return self.store.is_finalized

    @property
    def version(self) -> int:
        """A number that grows with each node."""
        return len(self.store.entries)

    def as_graph_def(self, from_version: int | None = None, add_shapes: bool = False) -> proto.GraphDef:
        """The nodes, with every function that they need. TensorFlow reads the bytes of this message."""
        message = self.store.export(LibraryWriter())
        for node in message.node if add_shapes else ():
            sizes = [encode_shape(tensor.shape) for tensor in self.store.entries[node.name].outputs]
            node.attr["_output_shapes"].list.CopyFrom(proto.AttrValue.ListValue(shape=sizes))
        return message

    def merge(
        self,
        graph_def: Any,
        *,
        prefix: str = "",
        input_map: Mapping[str, Any] | None = None,
        return_elements: Iterable[str] = (),
        control_inputs: Iterable[Any] = (),
        default_device: str = "",
        rename_prefix: bool = False,
        rename_nodes: bool = False,
    ) -> importing.Merged:
        """Imports a GraphDef, given as bytes, text or a message. If that fails, the graph stays as it was.

        `input_map` replaces "node:0" with one of the graph's tensors, and "^node" with one of its operations.
        `return_elements` names tensors ("node:0") and operations ("node"). A name that is taken is an error, unless
        `rename_prefix` or `rename_nodes` allows a fresh one.
        """
        return importing.merge(
            self,
            graph_def,
            prefix=prefix,
            input_map=input_map,
            return_elements=return_elements,
            control_inputs=control_inputs,
            default_device=default_device,
            rename_prefix=rename_prefix,
            rename_nodes=rename_nodes,
        )

    to_function = cutting.to_function

    def add_function(self, function: Any, gradient: Any = None) -> None:
        """Makes a function's name an op type. It and its gradient are GraphFunctions or what those are made from."""
        added = GraphFunction(function)
        library = added.library
        if gradient is not None:
            gradient = GraphFunction(gradient)
            link = proto.GradientDef(function_name=added.name, gradient_func=gradient.name)
            library = library.joined(gradient.library).joined(Library(proto.FunctionDefLibrary(gradient=[link])))
        with self.store.lock:
            self.store.library = self.store.library.joined(library)

    @property
    def functions(self) -> dict[str, GraphFunction]:
        """The functions that were added or imported, by name."""
        return {name: GraphFunction.from_library(self.store.library, name) for name in self.store.library.definitions}

    def __repr__(self) -> str:
        return f"<Graph with {len(self.store.entries)} operations and {len(self.store.library.definitions)} functions>"

    def naming(self, name: str | None) -> contextlib.AbstractContextManager[None]:
        return self.store.scopes.setting("name", name)

    def dispatch(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs, origin: Node | None) -> list[Tensor]:
        node = Node("", op.name, attrs=attrs, gradient=origin.gradient if origin and origin.op == op.name else None)
        return list(building.add(self.store, node, inputs).outputs)

    def make_constant(self, value: Array, dtype: DType) -> Tensor:
        """An unnamed constant joins the graph only when it is used, so that a refused op leaves none behind."""
        tensor = building.loose_constant(self.store, value, dtype, self.store.scopes.name)
        return tensor if self.store.scopes.name is None else tensor.op.outputs[0]
