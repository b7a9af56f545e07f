"""Tensors. Each mode of `apply` has its own subclass; all share the operators."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from tensorlet.core import dlpack, dtypes, errors, shapes
from tensorlet.core.conventions import Offered, caller_expects_tensorflow, caller_uses_only_tensorflow, scalar_string
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.facts import Fact
from tensorlet.core.shapes import TensorShape
from tensorlet.native import engine

LOCAL_CPU = "/job:localhost/replica:0/task:0/device:CPU:0"
_COMMON_FLOATS = (dtypes.float32, dtypes.float64)

OPERATORS: dict[str, Callable[..., "Tensor"]] = {}
"""Filled by `core.operators`, since operators are written with `apply`, which needs this module."""


def _unary(name: str) -> Callable[[Any], "Tensor"]:
    return lambda self: OPERATORS[name](self)


def _binary(name: str) -> Callable[[Any, Any], "Tensor"]:
    def method(self: Any, other: Any) -> Any:
        try:
            return OPERATORS[name](self, other)
        except errors.InvalidArgumentError:
            if isinstance(other, CompositeTensor):
                return NotImplemented  # Python then asks the other operand.
            raise

    return method


_equal, _not_equal = _binary("eq"), _binary("ne")


def _reflected(name: str) -> Callable[[Any, Any], "Tensor"]:
    return lambda self, other: OPERATORS[name](other, self)


class Reference:
    """A key for a tensor or a variable, which is equal only to another for the very same object."""

    __slots__ = ("_wrapped",)

    def __init__(self, wrapped: Any) -> None:
        self._wrapped = wrapped

    def deref(self) -> Any:
        return self._wrapped

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reference) and self._wrapped is other._wrapped

    def __hash__(self) -> int:
        return id(self._wrapped)

    def __repr__(self) -> str:
        return f"<Reference wrapping {self._wrapped!r}>"


class CompositeTensor:
    """A sparse or a ragged tensor. It consists of plain tensors, and never converts to one."""

    __array_priority__ = 100

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        raise errors.BadValueError(
            f"a {type(self).__name__} is not an array; `to_tensor` or `sparse.to_dense` fills one"
        )


class Operand:
    """Something that ops accept and that has Python's operators: a tensor or a variable."""

    __slots__ = ()
    __array_priority__ = 100

    dtype: DType
    _is_in_graph = False

    def as_tensor(self, dtype: DType | None = None) -> "Tensor":
        """The tensor to hand to an op. `dtype` is what the op expects, so a variable can give its handle."""
        raise NotImplementedError

    def ref(self) -> Reference:
        """A key for a dict or a set."""
        return Reference(self)

    experimental_ref = ref

    __round__ = _unary("round")
    __neg__, __abs__, __invert__ = _unary("neg"), _unary("abs"), _unary("invert")
    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("sub"), _reflected("sub")
    __mul__, __rmul__ = _binary("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _binary("truediv"), _reflected("truediv")
    __floordiv__, __rfloordiv__ = _binary("floordiv"), _reflected("floordiv")
    __mod__, __rmod__ = _binary("mod"), _reflected("mod")
    __pow__, __rpow__ = _binary("pow"), _reflected("pow")
    __matmul__, __rmatmul__ = _binary("matmul"), _reflected("matmul")
    __and__, __rand__ = _binary("and"), _reflected("and")
    __or__, __ror__ = _binary("or"), _reflected("or")
    __xor__, __rxor__ = _binary("xor"), _reflected("xor")
    __lt__, __le__, __gt__, __ge__ = _binary("lt"), _binary("le"), _binary("gt"), _binary("ge")

    def __hash__(self) -> int:
        if not (self._is_in_graph or Offered.identity_of_tensors) and caller_uses_only_tensorflow():
            raise errors.BadTypeError("a tensor or a variable is unhashable; use its ref() as the key")
        return object.__hash__(self)

    def __getitem__(self, key: Any) -> "Tensor":
        if type(key) is list and caller_expects_tensorflow():
            key = tuple(key)  # There a list has an index for each axis, unlike in NumPy.
        return OPERATORS["getitem"](self, key)

    def __eq__(self, other: object) -> Any:
        if (self._is_in_graph or Offered.identity_of_tensors) and caller_expects_tensorflow():
            return self is other
        return False if other is None else _equal(self, other)

    def __ne__(self, other: object) -> Any:
        if (self._is_in_graph or Offered.identity_of_tensors) and caller_expects_tensorflow():
            return self is not other
        return True if other is None else _not_equal(self, other)


class Tensor(Operand):
    """An immutable array with a dtype. In its shape, None stands for what is not known yet."""

    __slots__ = ("__dict__", "__weakref__", "assign", "mirrors")  # Keras and programs hang notes on tensors.

    assign: Callable[..., Any]
    """Set only on a slice of a variable, which it writes to."""

    mirrors: dict[Any, "Tensor"]
    """Its copies on other devices. Unset until there is one."""

    @staticmethod
    def from_buffer(buffer: Any, dtype: Any, shape: Iterable[int]) -> "Tensor":
        """A tensor on the first bytes of a buffer, which must not change afterwards. A misaligned one is copied."""
        element, sizes = dtypes.as_dtype(dtype), shapes.known(shapes.as_shape(shape))
        if sizes is None or element.numpy.hasobject:
            raise errors.BadValueError(f"a buffer needs a fixed-size dtype and a known shape, not {element} {shape}")
        try:
            value = np.frombuffer(buffer, element.numpy, math.prod(sizes)).reshape(sizes)
        except (ValueError, BufferError, OverflowError) as error:
            raise errors.BadValueError(f"the buffer cannot hold {element}{shapes.show(sizes)}: {error}") from None
        return HostTensor(value if value.flags.aligned else value.copy(), element)

    @property
    @shapes.attribute
    def shape(self) -> shapes.Shape:
        return self.fact.shape

    @property
    def ndim(self) -> int | None:
        shape = self.shape
        return None if shape is None else len(shape)

    @shapes.attribute
    def get_shape(self) -> shapes.Shape:
        return self.shape

    def set_shape(self, shape: Iterable[int | None] | None) -> None:
        """Adds to what is known of its shape. Where all is known, it only checks."""
        shapes.merge(self.shape, shapes.as_shape(shape))

    @property
    def device(self) -> str:
        return ""

    @property
    def backing_device(self) -> str:
        """The device that holds its memory."""
        return self.device

    def numpy(self) -> Any:
        """A copy of the value as a NumPy array or scalar. Strings are object arrays of `bytes`."""
        value = self.host_array()
        if value.ndim:
            return value.copy()
        if self.dtype is dtypes.string:
            return scalar_string(value)
        return value.copy() if value.dtype.hasobject else value[()]

    @property
    def fact(self) -> Fact:
        raise NotImplementedError

    def host_array(self) -> Array:
        """The value in host memory, which the caller must not change."""
        raise NotImplementedError

    def as_tensor(self, dtype: DType | None = None) -> "Tensor":
        return self

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        view = self.host_array().view()
        view.flags.writeable = False
        return np.array(view, dtype, copy=copy)

    def __bool__(self) -> bool:
        return bool(self.host_array())

    __nonzero__ = __bool__
    OVERLOADABLE_OPERATORS = frozenset(
        name for name, member in vars(Operand).items() if name.startswith("__") and callable(member)
    ) - {"__hash__"}
    """Libraries copy these members to their own classes that stand for tensors."""

    def __int__(self) -> int:
        return int(self.host_array().item())

    def __float__(self) -> float:
        return float(self.host_array().item())

    def __complex__(self) -> complex:
        return complex(self.host_array().item())

    def __format__(self, spec: str) -> str:
        return format(self.host_array().item(), spec) if spec else str(self)

    def __dlpack__(self, **options: Any) -> Any:
        raise errors.BadValueError(f"DLPack cannot share a tensor on {self.device!r}, which is not local memory")

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CPU

    def __index__(self) -> int:
        return operator.index(self.host_array())

    def __len__(self) -> int:
        shape = self.shape
        if not shape or shape[0] is None:
            raise TypeError(f"a tensor of shape {shapes.show(shape)} has no known length")
        return int(shape[0])

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[index] for index in range(len(self)))


class HostTensor(Tensor):
    """A value in this process's memory."""

    __slots__ = ("array", "device_name", "dtype")

    def __init__(self, value: Array, dtype: DType, device: str = LOCAL_CPU) -> None:
        self.array = value
        self.dtype = dtype
        self.device_name = device

    @property
    def shape(self) -> TensorShape:
        return shapes.from_sizes(self.array.shape)

    @property
    def ndim(self) -> int:
        return self.array.ndim

    @property
    def device(self) -> str:
        return self.device_name

    @property
    def fact(self) -> Fact:
        return Fact.of(self.array, self.dtype)

    def host_array(self) -> Array:
        return self.array

    def __dlpack__(self, **options: Any) -> Any:
        if not self.array.flags.c_contiguous:
            self.array = self.array.copy()
        return dlpack.export(self.array, self.dtype, **options)

    def __format__(self, spec: str) -> str:
        return format(self.array[()], spec)

    def __str__(self) -> str:
        if not caller_expects_tensorflow():
            return repr(self)
        text = _on_own_line(str(self.array) if self.array.ndim else str(self.array[()]))
        return f"tf.Tensor({text}, shape={self.shape}, dtype={self.dtype})"

    def __reduce__(self) -> tuple[Any, ...]:
        return HostTensor, (self.array, self.dtype)

    def __repr__(self) -> str:
        if caller_expects_tensorflow():
            return f"<tf.Tensor: shape={self.shape}, dtype={self.dtype}, numpy={shown(self.array)}>"
        value = np.array2string(self.array, separator=", ", prefix="Tensor(")
        return f"Tensor({value}, shape={self.shape}, dtype={self.dtype})"


class AssetPath(HostTensor):
    """The path of a file that is to be saved with a model. A function captures it, where it embeds other strings."""

    __slots__ = ()


class _NoValueError(errors.InvalidArgumentError, AttributeError):
    pass


class SymbolicTensor(Tensor):
    """A tensor that users' Python holds while it builds a function or a graph."""

    __slots__ = ()

    @property
    def name(self) -> str:
        raise NotImplementedError

    @property
    def numpy(self) -> Any:
        """Absent, since programs tell by `hasattr` whether a tensor has a value."""
        try:
            return self.host_array()
        except errors.OpError as error:
            raise _NoValueError(error.message) from None

    def _describe(self) -> str:
        raise NotImplementedError

    def __format__(self, spec: str = "") -> str:
        if spec:
            return super().__format__(spec)
        if caller_expects_tensorflow():
            shape = "" if self.shape is None else f" shape={TensorShape(self.shape)},"
            return f'Tensor("{self.name}",{shape} dtype={self.dtype})'
        return self._describe()

    __str__ = __format__

    def __repr__(self) -> str:
        if caller_expects_tensorflow():
            return f"<tf.Tensor {self.name!r} shape={TensorShape(self.shape)} dtype={self.dtype}>"
        return self._describe()


def _on_own_line(text: str) -> str:
    return f"\n{text}" if "\n" in text else text


def shown(value: Array) -> str:
    """A value as TensorFlow's reprs have it."""
    return _on_own_line(repr(value if value.ndim else value.item()))


def to_array(value: Any, dtype: DType | None = None) -> tuple[Array, DType]:
    """Copies an array, a list or a scalar into a value. Python's floats and ints give float32 and int32 by default.

    A value converts to `dtype` only within its kind or upwards (int to float, but not float to int).
    """
    if type(value) in (float, int) and dtype in _COMMON_FLOATS and abs(value) < 1e15:
        return np.array(value, dtype.numpy), dtype
    is_python = isinstance(value, bytes) or not (hasattr(value, "dtype") or hasattr(value, "__array__"))
    try:
        array = np.asarray(value)
    except UnicodeDecodeError:  # NumPy takes bytes that stand beside text for ASCII.
        array = np.array(value, object)
    except ValueError as error:
        raise errors.BadValueError(f"cannot make a tensor from this {type(value).__name__}: {error}") from None
    if array.dtype.kind in "OSUT":
        if array.dtype.kind == "O" and dtype in (dtypes.resource, dtypes.variant):
            return array, dtype
        # Going through NumPy's own string types would drop trailing NUL bytes.
        return _to_strings(np.array(value, object) if is_python else array, dtype)
    found = dtypes.from_numpy(array.dtype)
    if dtype is None:
        dtype = _python_default(array, found) if is_python and not _holds_arrays(value) else found
    elif array.size and dtype is not found and _level(found) > _level(dtype):
        given = _python_default(array, found) if is_python and not _holds_arrays(value) else found
        raise errors.BadTypeError(f"expected {dtype} values, got {given}")
    if dtype.numpy == array.dtype:
        return (array if is_python and isinstance(value, list | tuple) else array.copy()), dtype
    with np.errstate(over="ignore"):
        converted = array.astype(dtype.numpy, order="C")
    if dtype.numpy.kind in "iu" and not np.array_equal(converted, array):
        raise errors.BadTypeError(f"some of the values do not fit in {dtype}")
    return converted, dtype


def _holds_arrays(value: Any) -> bool:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return hasattr(value, "dtype")


def _level(dtype: DType) -> int:
    if dtype.is_integer or dtype.is_quantized:
        return 1
    return 0 if dtype.is_bool else 2 if dtype.is_floating else 3 if dtype.is_complex else -1


def _python_default(array: Array, found: DType) -> DType:
    if found is dtypes.int64 and np.array_equal(array, array.astype(np.int32)):
        return dtypes.int32
    return dtypes.float32 if found is dtypes.float64 else found


def _to_strings(array: Array, dtype: DType | None) -> tuple[Array, DType]:
    if dtype in (None, dtypes.string) and array.dtype.kind in "OS":
        strings = array.astype(object, order="C")
        if engine.holds_only_bytes(strings):
            return strings, dtypes.string
    items = array.reshape(-1).tolist()
    if dtype not in (None, dtypes.string) and (texts := [item for item in items if isinstance(item, bytes | str)]):
        raise errors.BadTypeError(f"expected {dtype} values, got string, such as {texts[0]!r:.80}")
    for item in dict(zip(map(type, items), items, strict=True)).values():
        if not isinstance(item, bytes | str):
            raise errors.BadValueError(f"cannot make a tensor{f' of {dtype}' if dtype else ''} from {item!r:.80}")
    if dtype not in (None, dtypes.string):
        raise errors.BadTypeError(f"expected {dtype} values, got string")
    strings = np.empty(len(items), object)
    strings[:] = [item.encode("utf-8", "surrogateescape") if isinstance(item, str) else bytes(item) for item in items]
    return strings.reshape(array.shape), dtypes.string
