"""Variables: a handle, with reads and writes that are ordinary ops."""

import contextvars
import enum
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn, Self

import numpy as np

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.apply import Mode, apply, convert, current_mode, state, using
from tensorlet.core.conventions import caller_expects_tensorflow, scalar_string
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.gradients import IndexedSlices
from tensorlet.core.operators import strided_slice_arguments
from tensorlet.core.resources import ANONYMOUS
from tensorlet.core.shapes import Shape
from tensorlet.core.tensor import HostTensor, Operand, Tensor, shown
from tensorlet.core.tracing import Trace, Traced
from tensorlet.runtime.constants import cast_as_numpy_would, convert_to_tensor
from tensorlet.runtime.context import current_context
from tensorlet.runtime.devices import DeviceTensor

SHAPE_OF_VALUE: Any = object()

FIRST_USE_HOOKS: list[Callable[[], None]] = []
"""Called before the first use of a variable that was made while there were some. A waiting restore is one."""

name_prefix = contextvars.ContextVar("name_prefix", default="")
"""What the enclosing name scopes put before the name of a variable that is made outside a graph."""


class VariableSynchronization(enum.Enum):
    """When a variable's replicas are brought in step. With one replica, only ON_READ matters: it is not trained."""

    AUTO, NONE, ON_WRITE, ON_READ = range(4)


class VariableAggregation(enum.Enum):
    """How the updates of replicas are combined. With one replica, all are alike."""

    NONE, SUM, MEAN, ONLY_FIRST_REPLICA = range(4)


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


def outermost_mode() -> Mode:
    """The context or graph in which the functions that are being traced will be called."""
    mode = current_mode()
    while isinstance(mode, VariableTracker):
        mode = mode.outer
    return mode


def note_creation() -> None:
    """Tells the functions that are being traced that a variable is made, so that each is traced again without that."""
    mode = current_mode()
    while isinstance(mode, VariableTracker):
        mode.creates_variables, mode = True, mode.outer


def concrete_value(tensor: Tensor) -> Tensor:
    if isinstance(tensor, Traced) and isinstance(tensor.trace, VariableTracker):
        return tensor.trace.compute_now(tensor)
    return tensor


def first_value(initial: Any, dtype: Any) -> Tensor:
    value = initial() if callable(initial) else initial
    return convert_to_tensor(value if dtype is None else cast_as_numpy_would(value, dtypes.as_dtype(dtype)), dtype)


def _scatter(op: str) -> Callable[..., Any]:
    def scatter(self: "Variable", sparse_delta: IndexedSlices, use_locking: bool = False, name: Any = None) -> Any:
        if not isinstance(sparse_delta, IndexedSlices):
            raise errors.BadTypeError(f"expected tl.IndexedSlices(values, indices), not {sparse_delta!r:.80}")
        return self._write(op, sparse_delta.indices, sparse_delta.values, label=name, dtype=self.dtype)

    return scatter


def _scatter_nd(op: str) -> Callable[..., Any]:
    def scatter_nd(self: "Variable", indices: Any, updates: Any, name: str | None = None) -> Any:
        return self._write(op, indices, updates, label=name, T=self.dtype)

    return scatter_nd


class _InPlaceError(errors.InvalidArgumentError, RuntimeError):
    pass


class Variable(Operand):
    """A tensor that can be assigned. It lives on the device of the scope that it is made in.

    `initial_value` may be a callable. `shape` can leave sizes, or with None the rank, open for later assignments.
    """

    constraint: Callable[[Tensor], Tensor] | None = None
    """What TensorFlow's optimisers apply to it after each step."""
    synchronization = VariableSynchronization.AUTO
    aggregation = VariableAggregation.NONE
    initializer: Any = None
    """In a graph, the operation that gives it its first value."""

    _is_new = False

    def __new__(cls, *args: Any, **keywords: Any) -> "Variable":
        """A graph has a kind of its own."""
        return object.__new__(getattr(outermost_mode(), "variable_class", cls) if cls is Variable else cls)

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        variable_def: Any = None,
        dtype: Any = None,
        import_scope: str | None = None,
        constraint: Callable[[Tensor], Tensor] | None = None,
        synchronization: Any = VariableSynchronization.AUTO,
        aggregation: Any = VariableAggregation.NONE,
        shape: Iterable[int | None] | None = SHAPE_OF_VALUE,
        experimental_enable_variable_lifting: bool = True,
    ) -> None:
        if initial_value is None or variable_def is not None:
            raise errors.BadValueError("a variable needs an initial_value, and cannot be made from a variable_def")
        if shape is None and caller_expects_tensorflow():
            shape = SHAPE_OF_VALUE
        self.constraint = constraint
        self.synchronization = VariableSynchronization(synchronization or 0)
        self.aggregation = VariableAggregation(aggregation or 0)
        if trainable is None:
            trainable = self.synchronization is not VariableSynchronization.ON_READ
        self._create(initial_value, dtype, shape, name or "Variable", trainable, validate_shape)

    def _create(self, initial: Any, dtype: Any, shape: Any, name: str, trainable: bool, validate_shape: bool) -> None:
        note_creation()
        if not callable(initial):
            initial = concrete_value(first_value(initial, dtype))
        with using(current_context()):
            value = first_value(initial, dtype)
            sizes = shapes.as_shape(value.shape if shape is SHAPE_OF_VALUE else shape)
            name = name_prefix.get() + name
            handle = apply("VarHandleOp", shared_name=ANONYMOUS, debug_name=name, dtype=value.dtype, shape=sizes)
            self._adopt(handle, value.dtype, sizes, name, trainable)
            if shape is not SHAPE_OF_VALUE:
                shapes.merge(sizes, value.shape)
            self.assign(value)
        self._is_new = bool(FIRST_USE_HOOKS)

    @classmethod
    def from_handle(cls, handle: Tensor, dtype: DType, shape: Shape, name: str, trainable: bool) -> Self:
        """A variable for storage that already exists. `name` is without the ":0"."""
        variable = object.__new__(cls)
        variable._adopt(handle, dtype, shape, name, trainable)
        return variable

    def _adopt(self, handle: Tensor, dtype: DType, shape: Shape, name: str, trainable: bool) -> None:
        self.handle = handle
        self.dtype = dtype
        self._sizes = shape
        self.name = f"{name}:0"
        self.trainable = trainable

    @property
    @shapes.attribute
    def shape(self) -> Shape:
        return self._sizes

    @shapes.attribute
    def get_shape(self) -> Shape:
        return self._sizes

    def set_shape(self, shape: Iterable[int | None] | None) -> None:
        self._sizes = shapes.merge(self._sizes, shapes.as_shape(shape))

    @property
    def device(self) -> str:
        return self.handle.device

    @property
    def ndim(self) -> int | None:
        return None if self._sizes is None else len(self._sizes)

    def read_value(self) -> Tensor:
        """The present value, which later assignments do not change."""
        return apply("ReadVariableOp", self._use(), dtype=self.dtype)  # type: ignore[no-any-return]

    value = initialized_value = read_value

    def is_initialized(self, name: str | None = None) -> Tensor:
        return apply("VarIsInitializedOp", self.handle)  # type: ignore[no-any-return]

    def sparse_read(self, indices: Any, name: str | None = None) -> Tensor:
        """Some rows. Their gradient stays sparse."""
        return apply("ResourceGather", self._use(), indices, dtype=self.dtype)  # type: ignore[no-any-return]

    def gather_nd(self, indices: Any, name: str | None = None) -> Tensor:
        return apply("GatherNd", self.read_value(), indices)  # type: ignore[no-any-return]

    def numpy(self) -> Any:
        value = self.read_value().numpy()
        is_scalar_string = self.dtype is dtypes.string and not value.ndim
        return scalar_string(value) if is_scalar_string else value

    def assign(self, value: Any, use_locking: Any = None, name: str | None = None, read_value: bool = True) -> Any:
        tensor = convert(value, self.dtype)
        if tensor.dtype is not self.dtype:
            raise errors.BadValueError(f"variable {self.name!r} holds {self.dtype}, but the value is {tensor.dtype}")
        is_fixed = shapes.known(self._sizes) is not None
        if is_fixed and isinstance(tensor, DeviceTensor):  # Asking for its shape could wait, so the op checks it.
            return self._write("AssignVariableOp", tensor, read=read_value, dtype=self.dtype, validate_shape=True)
        if self._sizes is not None and not shapes.compatible(self._sizes, tensor.shape):
            raise errors.BadValueError(
                f"variable {self.name!r} has shape {shapes.show(self._sizes)}, but the value has "
                f"{shapes.show(tensor.shape)}"
            )
        must_check = is_fixed and shapes.known(tensor.shape) is None
        attrs = {"dtype": self.dtype, "validate_shape": must_check}
        return self._write("AssignVariableOp", tensor, read=read_value, label=name, **attrs)

    def assign_add(self, delta: Any, use_locking: Any = None, name: str | None = None, read_value: bool = True) -> Any:
        return self._write("AssignAddVariableOp", delta, read=read_value, label=name, dtype=self.dtype)

    def assign_sub(self, delta: Any, use_locking: Any = None, name: str | None = None, read_value: bool = True) -> Any:
        return self._write("AssignSubVariableOp", delta, read=read_value, label=name, dtype=self.dtype)

    scatter_add, scatter_sub = _scatter("ResourceScatterAdd"), _scatter("ResourceScatterSub")
    scatter_mul, scatter_div = _scatter("ResourceScatterMul"), _scatter("ResourceScatterDiv")
    scatter_min, scatter_max = _scatter("ResourceScatterMin"), _scatter("ResourceScatterMax")
    scatter_update = _scatter("ResourceScatterUpdate")
    scatter_nd_add, scatter_nd_sub = _scatter_nd("ResourceScatterNdAdd"), _scatter_nd("ResourceScatterNdSub")
    scatter_nd_min, scatter_nd_max = _scatter_nd("ResourceScatterNdMin"), _scatter_nd("ResourceScatterNdMax")
    scatter_nd_update = _scatter_nd("ResourceScatterNdUpdate")

    def __getitem__(self, key: Any) -> Tensor:
        """A slice, whose `assign` writes to that part of the variable."""
        part = self.read_value()[key]
        part.assign = functools.partial(self._assign_slice, key)
        return part

    def _assign_slice(self, key: Any, value: Any, name: str | None = None) -> Any:
        bounds, masks = strided_slice_arguments(key)
        return self._write("ResourceStridedSliceAssign", *bounds, value, read=True, label=name, T=self.dtype, **masks)

    def _write(self, op: str, *values: Any, read: bool = True, label: str | None = None, **attrs: Any) -> Any:
        """Applies an op to the handle. `label` names the result, where there is a graph."""
        self.note_use(watch=False)
        apply(op, self.handle, *values, **attrs)
        return self if read else None

    def _use(self) -> Tensor:
        self.note_use()
        return self.handle

    def note_use(self, *, watch: bool = True) -> None:
        """Tells the function that is being traced, and the tapes, that the variable is used."""
        if self._is_new:
            self._is_new = False
            for hook in list(FIRST_USE_HOOKS):
                hook()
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
        raise _InPlaceError(
            "`variable += x` and its kin would put a tensor in the variable's place; use assign_add or assign, or "
            "write `y = variable + x`"
        )

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = _refuse_in_place

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle is a new variable with the present value."""
        options: dict[str, Any] = {"name": self.name.removesuffix(":0"), "dtype": self.dtype, "shape": self.shape}
        return _copy, (self.numpy(), self.trainable, options)

    def __bool__(self) -> bool:
        return bool(self.read_value())

    def __int__(self) -> int:
        return int(self.read_value())

    def __float__(self) -> float:
        return float(self.read_value())

    def __complex__(self) -> complex:
        return complex(self.read_value())

    def __format__(self, spec: str) -> str:
        return format(self.read_value(), spec) if spec else str(self)

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self.read_value())

    def __repr__(self) -> str:
        var = self.handle.host_array().item() if isinstance(self.handle, HostTensor) else None
        value = getattr(var, "value", None)
        if caller_expects_tensorflow():
            text = "" if value is None else f", numpy={shown(value)}"
            return f"<tf.Variable {self.name!r} shape={shapes.TensorShape(self.shape)} dtype={self.dtype}{text}>"
        text = "" if value is None else f" numpy={np.array2string(value, separator=', ')}"
        return f"<Variable {self.name!r} shape={self.shape} dtype={self.dtype}{text}>"


def _copy(value: Any, trainable: bool, options: dict[str, Any]) -> Variable:
    return Variable(value, trainable, **options)


class VariableWrapper(Operand):
    """Another library's variable, such as Keras's, whose value is stored in one of ours."""

    @property
    def wrapped(self) -> Variable:
        raise NotImplementedError


def unwrap(value: Any) -> Any:
    """The variable inside a wrapper. Anything else stays as it is."""
    return value.wrapped if isinstance(value, VariableWrapper) else value
