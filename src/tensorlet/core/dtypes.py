"""Element types, with TensorFlow's names and wire numbers.

Inside the runtime every value is a NumPy array. Strings are object arrays of `bytes`, a resource or a variant is a
0-d object array that holds the Python object, and a quantised type is stored as its plain integer type.
"""

from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from tensorlet.core import errors
from tensorlet.core.conventions import caller_expects_tensorflow

Array: TypeAlias = npt.NDArray[Any]

# A reference to a TF1 variable has the number of its element type plus this.
REF_OFFSET = 100

_BY_NAME: dict[str, "DType"] = {}
_BY_NUMBER: dict[int, "DType"] = {}
_BY_NUMPY: dict[np.dtype[Any], "DType"] = {}


class DType:
    """An element type. There is one instance per type, so `is` compares them."""

    __slots__ = (
        "as_datatype_enum",
        "is_bool",
        "is_complex",
        "is_floating",
        "is_integer",
        "is_quantized",
        "is_unsigned",
        "name",
        "numpy",
    )

    def __new__(cls, *args: Any) -> "DType":
        """As in TensorFlow, `DType(number)` gives the type with that wire number."""
        return as_dtype(*args) if len(args) == 1 else super().__new__(cls)

    def __init__(self, name: Any, number: int = 0, storage: Any = None, kind: str = "") -> None:
        if not number:
            return
        self.name: str = name
        self.as_datatype_enum = number
        self.is_floating = kind == "float"
        self.is_complex = kind == "complex"
        self.is_integer = kind in ("int", "uint")
        self.is_unsigned = kind == "uint"
        self.is_bool = kind == "bool"
        self.is_quantized = kind == "quantized"
        _BY_NAME[name] = _BY_NUMBER[number] = self
        if storage is not None:
            self._store_as(storage)

    def _store_as(self, storage: Any) -> None:
        self.numpy: np.dtype[Any] = np.dtype(storage)
        _BY_NUMPY.setdefault(self.numpy, self)

    @property
    def as_numpy_dtype(self) -> Any:
        return object if self.numpy.hasobject else self.numpy.type

    @property
    def size(self) -> int:
        return self.numpy.itemsize

    @property
    def min(self) -> Any:
        return self._limits().min

    @property
    def max(self) -> Any:
        return self._limits().max

    def _limits(self) -> Any:
        if not (self.is_integer or self.is_quantized or self.is_floating):
            raise errors.BadTypeError(f"{self} has no minimum or maximum value")
        return type_info(self.numpy)

    @property
    def real_dtype(self) -> "DType":
        return {complex64: float32, complex128: float64}.get(self, self)

    @property
    def base_dtype(self) -> "DType":
        return self

    @property
    def is_numeric(self) -> bool:
        return self.is_floating or self.is_complex or self.is_integer or self.is_quantized

    @property
    def is_numpy_compatible(self) -> bool:
        return self is not resource and self is not variant

    @property
    def limits(self) -> tuple[int, int]:
        """The range of an image's intensities."""
        return 0, self.max if self.is_integer or self.is_quantized else 1

    def is_compatible_with(self, other: Any) -> bool:
        return self is as_dtype(other)

    def __eq__(self, other: object) -> bool:
        """It also equals its name, its wire number and its NumPy type."""
        if other is None or isinstance(other, DType | bool):
            return self is other
        try:
            return isinstance(other, str | int | type | np.dtype) and self is as_dtype(other)
        except errors.OpError:
            return False

    __hash__ = object.__hash__

    def __int__(self) -> int:
        return self.as_datatype_enum

    def __repr__(self) -> str:
        return f"{'tf' if caller_expects_tensorflow() else 'tl'}.{self.name}"

    def __str__(self) -> str:
        return f"<dtype: {self.name!r}>" if caller_expects_tensorflow() else self.name

    def __format__(self, spec: str) -> str:
        return format(f"<dtype: {self.name!r}>" if caller_expects_tensorflow() else self.name, spec)

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)


class _BFloat16(DType):
    """The bfloat16 type. Its NumPy type is loaded on first use, because importing ml_dtypes is slow."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name != "numpy":
            raise AttributeError(name)
        import ml_dtypes

        self._store_as(ml_dtypes.bfloat16)
        return self.numpy


float32 = DType("float32", 1, np.float32, "float")
float64 = DType("float64", 2, np.float64, "float")
int32 = DType("int32", 3, np.int32, "int")
uint8 = DType("uint8", 4, np.uint8, "uint")
int16 = DType("int16", 5, np.int16, "int")
int8 = DType("int8", 6, np.int8, "int")
string = DType("string", 7, object, "string")
complex64 = DType("complex64", 8, np.complex64, "complex")
int64 = DType("int64", 9, np.int64, "int")
bool_ = DType("bool", 10, np.bool_, "bool")
bfloat16 = _BFloat16("bfloat16", 14, None, "float")
uint16 = DType("uint16", 17, np.uint16, "uint")
complex128 = DType("complex128", 18, np.complex128, "complex")
float16 = DType("float16", 19, np.float16, "float")
resource = DType("resource", 20, object, "handle")
variant = DType("variant", 21, object, "handle")
uint32 = DType("uint32", 22, np.uint32, "uint")
uint64 = DType("uint64", 23, np.uint64, "uint")
qint8 = DType("qint8", 11, np.int8, "quantized")
quint8 = DType("quint8", 12, np.uint8, "quantized")
qint32 = DType("qint32", 13, np.int32, "quantized")
qint16 = DType("qint16", 15, np.int16, "quantized")
quint16 = DType("quint16", 16, np.uint16, "quantized")

ALL = tuple(_BY_NAME.values())
_OTHER_NAMES = {"half": "float16", "float": "float32", "double": "float64"}

# TensorFlow's other types, by wire number, so that a refusal can name them.
_UNSUPPORTED = {
    24: "float8_e5m2",
    25: "float8_e4m3fn",
    26: "float8_e4m3fnuz",
    27: "float8_e4m3b11fnuz",
    28: "float8_e5m2fnuz",
    29: "int4",
    30: "uint4",
    31: "int2",
    32: "uint2",
    33: "float4_e2m1fn",
}


def _refuse_unsupported(name: str) -> None:
    if name in _UNSUPPORTED.values():
        raise errors.UnimplementedError(f"the dtype {name} is not supported")


def from_number(number: int) -> DType:
    """The type with this wire number. A reference type gives its element type."""
    dtype = _BY_NUMBER.get(number) or _BY_NUMBER.get(number - REF_OFFSET)
    if dtype is None:
        name = _UNSUPPORTED.get(number - REF_OFFSET if number > REF_OFFSET else number, f"number {number}")
        raise errors.UnimplementedError(f"the dtype {name} is not supported")
    return dtype


def from_numpy(dtype: np.dtype[Any]) -> DType:
    """The type of an array. Object, bytes and text arrays count as strings."""
    found = _BY_NUMPY.get(dtype)
    if found is None and dtype.name == "bfloat16" and dtype == bfloat16.numpy:
        found = bfloat16
    if found is None:
        found = string if dtype.kind in "SUT" else _BY_NUMPY.get(dtype.newbyteorder("="))
    if found is None:
        _refuse_unsupported(dtype.name)
        raise errors.BadTypeError(f"NumPy's {dtype} is not a tensor dtype")
    return found


def as_dtype(value: Any) -> DType:
    """The type that a DType, a name, a wire number or a NumPy type stands for."""
    if isinstance(value, DType):
        return value
    if isinstance(value, int):
        return from_number(value)
    if isinstance(value, str):
        value = _OTHER_NAMES.get(value, value)
        if value not in _BY_NAME:
            _refuse_unsupported(value)
            raise errors.BadTypeError(f"{value!r} is not a dtype; the dtypes are {', '.join(_BY_NAME)}")
        return _BY_NAME[value]
    try:
        found = None if value is None else np.dtype({float: np.float32, int: np.int32}.get(value, value))
    except TypeError:
        found = None
    if found is None:
        raise errors.BadTypeError(f"{value!r} is not a dtype")
    return from_numpy(found)


def box(item: object) -> Array:
    """Wraps one string, resource or variant as a scalar value. `.item()` unwraps it."""
    boxed = np.empty((), object)
    boxed[()] = item
    return boxed


def is_half(dtype: np.dtype[Any]) -> bool:
    """Whether an array holds float16 or bfloat16, which kernels compute in float32."""
    return dtype.itemsize == 2 and dtype.kind not in "iu"


def type_info(dtype: np.dtype[Any]) -> Any:
    """NumPy's `iinfo` or `finfo`, for bfloat16 too."""
    if dtype.name == "bfloat16":
        import ml_dtypes

        return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    return np.iinfo(dtype) if dtype.kind in "iu" else np.finfo(dtype)
