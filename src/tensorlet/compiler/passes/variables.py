"""What a plan may assume about variables: the values of those that do not change, and the shapes of the rest."""

from collections.abc import Sequence
from typing import Any, Protocol

from tensorlet.core import dtypes, registry, shapes
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Function
from tensorlet.core.registry import Op, Tag
from tensorlet.core.resources import Var
from tensorlet.core.shapes import Shape
from tensorlet.core.signature import Attrs
from tensorlet.core.tensor import HostTensor, Tensor

# When changes keep coming, variables up to this many times as large as the last one to change are expected to follow.
_SIMILAR_SIZE_RATIO = 4


class BuilderView(Protocol):
    """What is needed here of a `Builder`: that of the whole program, of a branch, or of a loop's body."""

    contents: dict[Any, Tensor]

    @property
    def root(self) -> "BuilderView": ...
    @property
    def reads_in(self) -> "BuilderView": ...
    def keep(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs, facts: Sequence[Fact], /) -> list[Tensor]: ...


class Assumptions:
    """Variables tell it when a change outdates the plan."""

    def __init__(self) -> None:
        self.hold = True
        self.follows_a_change = False
        """Whether the plan reads a variable that it would have folded, had that never changed."""
        self._folded_sizes: dict[Var, int] = {}

    def watch(self, var: Var, *, on_value: bool) -> Array | None:
        value = var.watch(self, on_value=on_value)
        if on_value and value is not None:
            self._folded_sizes[var] = value.size
        return value

    def invalidate(self) -> None:
        """From the second change on, similar variables stop being folded too, so that recompilations stay few."""
        if self.hold and self.follows_a_change:
            sizes = list(self._folded_sizes.items())
            bound = _SIMILAR_SIZE_RATIO * max((size for var, size in sizes if var.volatile), default=0)
            for var, size in sizes:
                var.volatile |= size <= bound
        self.hold = False


def _variable(handle: Tensor) -> Var | None:
    held = handle.array.flat[0] if isinstance(handle, HostTensor) and handle.dtype is dtypes.resource else None
    return held if isinstance(held, Var) else None


class Variables:
    """Learns over repeated traces of one function which variables it writes, and to what shapes."""

    def __init__(self, function: Function) -> None:
        self._written: set[Var] = set()
        self._written_inside: set[Var] = set()
        """Those that a branch or a loop writes."""
        self._shapes: dict[Var, Shape] = {}
        self._writes_unknown = False
        # Folding waits for a trace that has seen all the writes: constants that turn out to change are costly.
        self._folding = not any(registry.lookup(name).may_write for name in function.op_types)

    def begin(self) -> None:
        self.assumptions = Assumptions()
        self._read: set[Var] = set()
        self._hoisted: set[Var] = set()
        self._outdated = False

    def settle(self) -> bool:
        """Whether the last trace stands, or else has to be repeated with what it taught."""
        could_fold, self._folding = not self._folding and any(map(self._is_foldable, self._read)), True
        return not (self._outdated or could_fold)

    def _is_foldable(self, var: Var) -> bool:
        return var.is_foldable and not (var.volatile or var in self._written or self._writes_unknown)

    def resolve(self, builder: BuilderView, op: Op, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor] | None:
        """The results of a read of a known variable."""
        var = _variable(inputs[0]) if inputs else None
        if var is None or op.name != "ReadVariableOp" or attrs["dtype"] is not var.dtype:
            return None
        if var.peek() is not None:
            # What no branch or loop writes is read outside them, so that an engine can still take them.
            is_steady = not (var in self._written_inside or self._writes_unknown)
            if is_steady and builder is not builder.root:
                self._hoisted.add(var)
            builder = builder.root if is_steady else builder.reads_in
        if var not in builder.contents:
            self._read.add(var)
            fold = self._folding and self._is_foldable(var) and var.value is not None
            value = self.assumptions.watch(var, on_value=fold)
            if fold and value is not None:
                builder.contents[var] = HostTensor(value, var.dtype)
            else:
                self.assumptions.follows_a_change |= var.volatile and var not in self._written
                shape = self._shapes.setdefault(var, None if value is None else value.shape)
                fact = Fact(var.dtype, var.shape if self._writes_unknown else shape)
                builder.contents[var] = builder.keep(op, inputs, attrs, [fact])[0]
        return [builder.contents[var]]

    def note_effect(self, builder: BuilderView, op: Op, inputs: Sequence[Tensor]) -> None:
        handles = [tensor for tensor in inputs if tensor.dtype is dtypes.resource]
        if op.function_attrs:
            # Branches and loop bodies have reported their own writes. Of any other function nothing is known.
            builder.contents.clear()
            if op.name not in ("If", "Case", "While", "_TlLoop"):
                self._note_unknown_write()
        elif not all(isinstance(handle, HostTensor) for handle in handles):
            builder.contents.clear()
            self._note_unknown_write()
        elif op.tags & Tag.BLOCKS:
            builder.contents.clear()  # A dataset's functions may assign. Their variables are volatile, so not folded.
        for var in filter(None, map(_variable, handles)):
            self._written.add(var)
            if builder is not builder.root and var not in self._written_inside:
                self._written_inside.add(var)
                self._outdated |= var in self._hoisted
            builder.contents.pop(var, None)
            if op.name in ("AssignVariableOp", "Assign") and inputs[1].dtype is var.dtype:
                self._note_shape(var, inputs[1].shape)
                builder.contents[var] = inputs[1]

    def _note_unknown_write(self) -> None:
        self._outdated |= not self._writes_unknown and bool(self._read)
        self._writes_unknown = True

    def _note_shape(self, var: Var, shape: Shape) -> None:
        value = self.assumptions.watch(var, on_value=False)
        before = self._shapes.setdefault(var, shape if value is None else value.shape)
        self._shapes[var] = shapes.relax(before, shape)
        self._outdated |= self._shapes[var] != before and var in self._read
