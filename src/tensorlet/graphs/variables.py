"""What `tl.Variable` makes inside a graph: nodes, whose values each session keeps for itself."""

import functools
import re
from collections.abc import Callable
from typing import Any, Self

from tensorlet import proto
from tensorlet.core import apply, dtypes, shapes
from tensorlet.core.conventions import Offered, caller_expects_tensorflow
from tensorlet.core.dtypes import DType
from tensorlet.core.tensor import Tensor
from tensorlet.graphs.operation import GraphTensor, Operation, find_tensor, with_named_operators
from tensorlet.runtime.variable import SHAPE_OF_VALUE, Variable, first_value, outermost_mode


def _assignment(method: Callable[..., Any]) -> Any:
    """In TensorFlow 2 an assignment gives a variable, also in a graph."""

    @functools.wraps(method)
    def assignment(self: "GraphVariable", *args: Any, **kwargs: Any) -> Any:
        result = method(self, *args, **kwargs)
        if (
            not isinstance(result, GraphTensor)
            or self.handle.is_ref
            or Offered.dimensions
            or not caller_expects_tensorflow()
        ):
            return result
        assigned = _AssignedVariable.from_handle(self.handle, self.dtype, self.shape, result.op.name, self.trainable)
        assigned.snapshot = result
        return assigned

    return assignment


@with_named_operators
class GraphVariable(Variable):
    """A variable in a graph. Run `initializer` before reading it. An assignment gives a tensor, to be fetched."""

    handle: GraphTensor
    initial_value: Any = None
    _is_in_graph = True

    def _create(self, initial: Any, dtype: Any, shape: Any, name: str, trainable: bool, validate_shape: bool) -> None:
        graph: Any = outermost_mode()
        with graph.as_default(), graph.control_dependencies(None), graph.name_scope(name) as scope:
            value = self.initial_value = first_value(initial, dtype)
            sizes = shapes.as_shape((value.shape if validate_shape else None) if shape is SHAPE_OF_VALUE else shape)
            shapes.merge(sizes, value.shape)
            handle = apply.apply_named(scope, "VarHandleOp", shared_name=scope[:-1], dtype=value.dtype, shape=sizes)
            self._adopt(handle, value.dtype, sizes, scope[:-1], trainable)
            self.initializer = graph.create_op("AssignVariableOp", [handle, value], name="Assign")
            self.snapshot: Any = apply.apply_named("Read", "ReadVariableOp", handle, dtype=self.dtype)
        self._enter(graph)

    def _enter(self, graph: Any) -> None:
        graph.store.variables[self.handle.op.name] = self
        graph.add_to_collections(["variables", *["trainable_variables"] * self.trainable], self)

    @classmethod
    def borrow(cls, graph: Any, eager: Variable) -> Self:
        """The graph's variable for an eager one. Sessions share its value, and its initialiser leaves that alone."""
        store, storage = graph.store, eager.handle.host_array().item()
        if known := [name for name, held in store.borrowed.items() if held is storage]:
            return store.variables[known[0]]  # type: ignore[no-any-return]
        label = re.sub(r"[^\w./-]", "_", eager.name[:-2], flags=re.ASCII).lstrip("_/-")
        with store.lock, graph.as_default(), graph.control_dependencies(None), graph.name_scope(None):
            with graph.name_scope(label) as scope:
                attrs = {"shared_name": scope[:-1], "dtype": eager.dtype, "shape": eager.shape}
                handle = apply.apply_named(scope, "VarHandleOp", **attrs)
                variable = cls.from_handle(handle, eager.dtype, eager.shape, scope[:-1], eager.trainable)
                variable.snapshot = apply.apply_named("Read", "ReadVariableOp", handle, dtype=eager.dtype)
                variable.initializer = graph.create_op("AssignVariableOp", [handle, variable.snapshot], name="Assign")
            store.borrowed[handle.op.name] = storage
        variable._enter(graph)
        return variable

    @staticmethod
    def of_node(op: Operation, definition: proto.VariableDef | None = None, prefix: str = "") -> "GraphVariable":
        """The variable of an imported node. A MetaGraph's `definition` names its other nodes, without the prefix."""
        graph, handle = op.graph, op.outputs[0]
        if op.name not in graph.store.variables:
            kind = _ReferenceVariable if handle.is_ref else GraphVariable
            sizes = handle.shape if handle.is_ref else op.get_attr("shape")
            variable = kind.from_handle(handle, op.get_attr("dtype"), sizes, op.name, False)
            if definition is None:
                with graph.as_default(), graph.control_dependencies(None):
                    variable.snapshot = handle if handle.is_ref else variable.read_value()
            else:
                variable.initializer = graph.get(prefix + definition.initializer_name)
                variable.snapshot = find_tensor(graph.store, prefix + definition.snapshot_name)
                if definition.initial_value_name:
                    variable.initial_value = find_tensor(graph.store, prefix + definition.initial_value_name)
            graph.store.variables[op.name] = variable
        return graph.store.variables[op.name]  # type: ignore[no-any-return]

    def to_proto(self) -> proto.VariableDef:
        return proto.VariableDef(
            variable_name=self.handle.name,
            initial_value_name=None if self.initial_value is None else self.initial_value.name,
            initializer_name=self.initializer and self.initializer.name,
            snapshot_name=self.snapshot.name,
            is_resource=not self.handle.is_ref,
            trainable=self.trainable,
        )

    @property
    def graph(self) -> Any:
        return self.handle.graph

    @property
    def op(self) -> Operation:
        return self.handle.op

    def eval(self, session: Any = None) -> Any:
        return self.snapshot.eval(session=session)

    def load(self, value: Any, session: Any = None) -> None:
        """Assigns a value now, and adds no node."""
        self.initializer.run({self.initializer.inputs[1]: value}, session)

    def __iadd__(self, other: Any) -> Any:
        """In TensorFlow 1 this rebinds the name to a tensor."""
        return self + other if Offered.dimensions else super().__iadd__(other)

    assign, assign_add, assign_sub = map(_assignment, (Variable.assign, Variable.assign_add, Variable.assign_sub))

    def _write(self, op: str, *values: Any, read: bool = True, label: str | None = None, **attrs: Any) -> Any:
        graph: Any = apply.current_mode()
        if graph is not self.graph:
            return super()._write(op, *values, read=read, **attrs)  # In a traced function, program order holds.
        assignment = graph.create_op(op, [self.handle, *values], name=None if read else label, attrs=attrs)
        if not read:
            return assignment
        with graph.control_dependencies([assignment]):
            return apply.apply_named(label, "ReadVariableOp", self.handle, dtype=self.dtype)


class _AssignedVariable(GraphVariable):
    """A variable as it is after an assignment, which reading it runs."""

    @property
    def op(self) -> Any:
        return self.snapshot.op

    def read_value(self) -> Any:
        return self.snapshot

    value = initialized_value = read_value

    def sparse_read(self, indices: Any, name: str | None = None) -> Any:
        return apply.apply_named(name, "GatherV2", self.snapshot, indices, 0)

    def _write(self, op: str, *values: Any, **attrs: Any) -> Any:
        with self.graph.control_dependencies([self.snapshot]):
            return super()._write(op, *values, **attrs)


class _ReferenceVariable(GraphVariable):
    """One of TensorFlow 1's original variables, in an imported graph. Ops take it in place of a handle."""

    def read_value(self) -> Any:
        return self.snapshot

    value = initialized_value = read_value

    def as_tensor(self, dtype: DType | None = None) -> Tensor:
        return self.handle if dtype is dtypes.resource else self.snapshot

    def sparse_read(self, indices: Any, name: str | None = None) -> Any:
        return apply.apply_named(name, "GatherV2", self.snapshot, indices, 0)

    def is_initialized(self, name: str | None = None) -> Any:
        return apply.apply_named(name, "IsVariableInitialized", self.handle)

    def _write(self, op: str, *values: Any, read: bool = True, label: str | None = None, **attrs: Any) -> Any:
        kept = {name: value for name, value in attrs.items() if name not in ("dtype", "validate_shape")}
        result = apply.apply_named(
            label,
            op.removeprefix("Resource").removesuffix("VariableOp"),
            self.handle,
            *values,
            **{"T": self.dtype, **kept},
        )
        return result if read else result.op
