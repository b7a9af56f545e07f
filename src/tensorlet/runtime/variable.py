"""Variables: a handle, with reads and writes that are ordinary ops."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

import numpy as np

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.apply import apply, convert, current_mode, state, using
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.gradients import IndexedSlices
from tensorlet.core.resources import ANONYMOUS
from tensorlet.core.shapes import Shape
from tensorlet.core.tensor import HostTensor, Operand, Tensor
from tensorlet.core.tracing import Trace, Traced
from tensorlet.runtime.constants import convert_to_tensor
from tensorlet.runtime.context import current_context
from tensorlet.runtime.devices import DeviceTensor

SHAPE_OF_VALUE: Any = object()


class VariableTracker(Trace):
    """A trace of users' Python, which lists the variables that it uses and lets it create some."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.outer = current_mode()
        self.variables: dict[int, Variable] = {}
        """The variables that it uses, by `id`."""
        self.creates_variables = False

    def compute_now(self, tensor: Traced) -> Tensor:
        """Runs the nodes that a tensor needs, so that it can be the first value of a variable."""
        raise NotImplementedError


def concrete_value(tensor: Tensor) -> Tensor:
    if isinstance(tensor, Traced) and isinstance(tensor.trace, VariableTracker):
        return tensor.trace.compute_now(tensor)
    return tensor


class Variable(Operand):
    """A tensor that can be assigned. It lives on the device of the scope that it is made in.

    `initial_value` may be a callable. `shape` can leave sizes, or with None the rank, open for later assignments.
    """

    def __new__(cls, *args: Any, **keywords: Any) -> "Variable":
        """A graph has a kind of its own."""
        return object.__new__(getattr(state.mode, "variable_class", cls) if cls is Variable else cls)

    def __init__(
        self,
        initial_value: Any,
        trainable: bool | None = None,
        *,
        name: str | None = None,
        dtype: Any = None,
        shape: Iterable[int | None] | None = SHAPE_OF_VALUE,
    ) -> None:
        mode = current_mode()
        while isinstance(mode, VariableTracker):
            mode.creates_variables, mode = True, mode.outer
        if not callable(initial_value):
            initial_value = concrete_value(convert_to_tensor(initial_value, dtype))
        with using(current_context()):
            value = convert_to_tensor(initial_value() if callable(initial_value) else initial_value, dtype)
            sizes = shapes.as_shape(value.shape if shape is SHAPE_OF_VALUE else shape)
            name = name or "Variable"
            handle = apply("VarHandleOp", shared_name=ANONYMOUS, debug_name=name, dtype=value.dtype, shape=sizes)
            self._adopt(handle, value.dtype, sizes, name, trainable is None or trainable)
            if shape is not SHAPE_OF_VALUE:
                shapes.merge(sizes, value.shape)
            self.assign(value)

    @classmethod
    def from_handle(cls, handle: Tensor, dtype: DType, shape: Shape, name: str, trainable: bool) -> "Variable":
        """A variable for storage that already exists. `name` is without the ":0"."""
        variable = object.__new__(cls)
        variable._adopt(handle, dtype, shape, name, trainable)
        return variable

    def _adopt(self, handle: Tensor, dtype: DType, shape: Shape, name: str, trainable: bool) -> None:
        self.handle = handle
        self.dtype = dtype
        self.shape = shapes.public(shape)
        self.name = f"{name}:0"
        self.trainable = trainable

    @property
    def device(self) -> str:
        return self.handle.device

    @property
    def ndim(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    def read_value(self) -> Tensor:
        """The present value, which later assignments do not change."""
        return apply("ReadVariableOp", self._use(), dtype=self.dtype)  # type: ignore[no-any-return]

    value = read_value

    def sparse_read(self, indices: Any) -> Tensor:
        """Some rows. Their gradient stays sparse."""
        return apply("ResourceGather", self._use(), indices, dtype=self.dtype)  # type: ignore[no-any-return]

    def numpy(self) -> Any:
        return self.read_value().numpy()

    def assign(self, value: Any) -> "Variable":
        tensor = convert(value, self.dtype)
        is_fixed = shapes.known(self.shape) is not None
        if is_fixed and isinstance(tensor, DeviceTensor):  # Asking for its shape could wait, so the op checks it.
            return self._write("AssignVariableOp", tensor, validate_shape=True)
        if self.shape is not None and not shapes.compatible(self.shape, tensor.shape):
            raise errors.InvalidArgumentError(
                f"variable {self.name!r} has shape {shapes.show(self.shape)}, but the value has "
                f"{shapes.show(tensor.shape)}"
            )
        must_check = is_fixed and shapes.known(tensor.shape) is None
        return self._write("AssignVariableOp", tensor, validate_shape=must_check)

    def assign_add(self, delta: Any) -> "Variable":
        return self._write("AssignAddVariableOp", delta)

    def assign_sub(self, delta: Any) -> "Variable":
        return self._write("AssignSubVariableOp", delta)

    def scatter_add(self, sparse_delta: IndexedSlices) -> "Variable":
        return self._scatter("ResourceScatterAdd", sparse_delta)

    def scatter_sub(self, sparse_delta: IndexedSlices) -> "Variable":
        return self._scatter("ResourceScatterSub", sparse_delta)

    def scatter_update(self, sparse_delta: IndexedSlices) -> "Variable":
        return self._scatter("ResourceScatterUpdate", sparse_delta)

    def _scatter(self, op: str, rows: IndexedSlices) -> "Variable":
        if not isinstance(rows, IndexedSlices):
            raise errors.InvalidArgumentError(f"expected tl.IndexedSlices(values, indices), not {rows!r:.80}")
        return self._write(op, rows.indices, rows.values)

    def _write(self, op: str, *values: Any, **attrs: Any) -> "Variable":
        self.note_use(watch=False)
        apply(op, self.handle, *values, dtype=self.dtype, **attrs)
        return self

    def _use(self) -> Tensor:
        self.note_use()
        return self.handle

    def note_use(self, *, watch: bool = True) -> None:
        """Tells the function that is being traced, and the tapes, that the variable is used."""
        if isinstance(state.mode, VariableTracker):
            state.mode.variables[id(self)] = self
        if watch and self.trainable:
            for recorder in state.recorders:
                if hasattr(recorder, "watch_variable"):
                    recorder.watch_variable(self)

    def as_tensor(self, dtype: DType | None = None) -> Tensor:
        return self._use() if dtype is dtypes.resource else self.read_value()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.read_value(), dtype, copy=copy)

    def _refuse_in_place(self, other: Any) -> NoReturn:
        raise errors.InvalidArgumentError(
            "`variable += x` and its kin would put a tensor in the variable's place; use assign_add or assign, or "
            "write `y = variable + x`"
        )

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = _refuse_in_place

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle is a new variable with the present value."""
        options: dict[str, Any] = {"name": self.name.removesuffix(":0"), "dtype": self.dtype, "shape": self.shape}
        return functools.partial(Variable, **options), (self.numpy(), self.trainable)

    def __bool__(self) -> bool:
        return bool(self.read_value())

    def __int__(self) -> int:
        return int(self.read_value())

    def __float__(self) -> float:
        return float(self.read_value())

    def __format__(self, spec: str) -> str:
        return format(self.read_value(), spec) if spec else str(self)

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self.read_value())

    def __repr__(self) -> str:
        var = self.handle.host_array().item() if isinstance(self.handle, HostTensor) else None
        value = getattr(var, "value", None)
        shown = "" if value is None else f" numpy={np.array2string(value, separator=', ')}"
        return f"<Variable {self.name!r} shape={self.shape} dtype={self.dtype}{shown}>"


class VariableWrapper(Operand):
    """Another library's variable, such as Keras's, whose value is stored in one of ours."""

    @property
    def wrapped(self) -> Variable:
        raise NotImplementedError


def unwrap(value: Any) -> Any:
    """The variable inside a wrapper. Anything else stays as it is."""
    return value.wrapped if isinstance(value, VariableWrapper) else value
