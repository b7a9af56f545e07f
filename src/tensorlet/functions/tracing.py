"""Tracing users' Python: the bodies of `tl.function`, `tl.cond` and `tl.while_loop`."""

import contextlib
from collections.abc import Iterator, Sequence

from tensorlet.core import errors, ir, registry
from tensorlet.core.apply import emit, using
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Body, Function, Node
from tensorlet.core.signature import Attrs
from tensorlet.core.tensor import Tensor
from tensorlet.core.tracing import Traced
from tensorlet.formats.graph.library import call_attrs
from tensorlet.runtime.context import current_context
from tensorlet.runtime.stacks import UserStack
from tensorlet.runtime.variable import VariableTracker, concrete_value


class PythonTrace(VariableTracker):
    """A trace of users' Python. Its nodes keep their stacks, and its tensors cannot be used once it is over."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._is_over = False

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        try:
            with using(self):
                yield
        finally:
            self._is_over = True

    def make_constant(self, value: Array, dtype: DType) -> Tensor:
        return self.embed(Fact.of(value, dtype))

    def is_constant(self, tensor: Tensor) -> bool:
        """Outside floats are captured rather than embedded, since a tape may be watching them."""
        if isinstance(tensor, Traced) and isinstance(tensor.trace, PythonTrace) and tensor.trace._is_over:
            raise errors.OperatorNotAllowedInGraphError(
                f"{tensor!r} was made inside {tensor.trace.name!r} and cannot be used outside it; return it instead"
            )
        is_plain = tensor.dtype.is_integer or tensor.dtype.is_bool
        if isinstance(tensor, Traced):
            return is_plain and tensor.fact.value is not None
        return super().is_constant(tensor) and not (tensor.dtype.is_floating or tensor.dtype.is_complex)

    def record(
        self, op: str, inputs: Sequence[Traced], attrs: Attrs, facts: Sequence[Fact], origin: Node | None
    ) -> list[Traced]:
        outputs = super().record(op, inputs, attrs, facts, origin)
        self.nodes[-1].stack = UserStack()
        return outputs

    def compute_now(self, tensor: Traced) -> Tensor:
        """Runs the nodes that a tensor needs, so that it can be the first value of a variable."""
        nodes = ir.needed(self.nodes, [tensor.edge[0]])
        used = {tensor.edge[0], *(name for node in nodes for name, _ in node.inputs)}
        if any(param.name in used for param in self.params):
            raise errors.BadValueError("a variable's initial value cannot depend on a function's arguments")
        captured = [pair for pair in zip(self.captured_params, self.captures, strict=True) if pair[0].name in used]
        inputs = [concrete_value(outside) for _, outside in captured]
        body = Body(nodes, [tensor.edge])
        function = Function(f"{self.name}_initializer", [param for param, _ in captured], [tensor.dtype], body)
        with using(current_context()):
            return emit(registry.lookup("StatefulPartitionedCall"), inputs, call_attrs(function))[0]
