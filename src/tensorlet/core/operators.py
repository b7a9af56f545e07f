"""Python's operators and indexing on tensors, written as ops."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors
from tensorlet.core.apply import apply, convert, wrapped
from tensorlet.core.shortcuts import pointwise_binary
from tensorlet.core.tensor import OPERATORS, Operand, Tensor


def operand_pair(x: Any, y: Any) -> tuple[Tensor, Tensor]:
    """Two tensors. A tensor decides the dtype before an array does, and an array before a Python value."""
    if isinstance(x, Operand) or not (isinstance(y, Operand) or (hasattr(y, "dtype") and not hasattr(x, "dtype"))):
        x = convert(x)
        return x, convert(wrapped(y, x.dtype), x.dtype)
    y = convert(y)
    return convert(wrapped(x, y.dtype), y.dtype), y


def _simple(name: str) -> Callable[..., Any]:
    return lambda *operands: apply(name, *operands)


def _binary(name: str) -> Callable[..., Any]:
    return pointwise_binary(name, _simple(name))


def _logical_or_bitwise(logical: str, bitwise: str) -> Callable[..., Any]:
    def operator(*operands: Any) -> Any:
        tensors = operand_pair(*operands) if len(operands) == 2 else [convert(operands[0])]
        return apply(logical if tensors[0].dtype.is_bool else bitwise, *tensors)

    return operator


def _comparison(name: str, *, mismatch: bool) -> Callable[..., Any]:
    """The operator `==` or `!=`. What could never be a tensor is unequal, so that `in` works on mixed lists."""

    def operator(x: Any, y: Any) -> Any:
        if not (isinstance(y, Operand | int | float | complex | str | bytes | list | tuple) or hasattr(y, "dtype")):
            return mismatch
        return apply(name, x, y, incompatible_shape_error=False)

    return operator


def _add(x: Any, y: Any) -> Any:
    x, y = operand_pair(x, y)
    return apply("Add" if x.dtype is dtypes.string else "AddV2", x, y)


def _abs(x: Any) -> Any:
    x = convert(x)
    return apply("ComplexAbs", x, Tout=x.dtype.real_dtype) if x.dtype.is_complex else apply("Abs", x)


def _truediv(x: Any, y: Any) -> Any:
    x, y = operand_pair(x, y)
    if x.dtype.is_integer and y.dtype is x.dtype:
        wide = dtypes.float32 if x.dtype.size <= 2 else dtypes.float64
        x, y = apply("Cast", x, DstT=wide), apply("Cast", y, DstT=wide)
    return apply("RealDiv", x, y)


def _matmul(x: Any, y: Any) -> Any:
    x, y = operand_pair(x, y)
    return apply("MatMul" if x.ndim == y.ndim == 2 else "BatchMatMulV2", x, y)


def _getitem(x: Any, key: Any) -> Any:
    if str(getattr(key, "dtype", "")) == "bool":
        return apply("GatherNd", x, apply("Where", key))
    bounds, masks = strided_slice_arguments(key)
    return apply("StridedSlice", x, *bounds, **masks)


def strided_slice_arguments(key: Any) -> tuple[list[Tensor], dict[str, int]]:
    """The begin, end and strides inputs and the mask attributes that stand for a Python index."""
    rows: list[tuple[Any, Any, Any]] = []
    masks = dict.fromkeys(("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"), 0)
    is_spelled_out = isinstance(key, tuple) or (isinstance(key, list) and any(type(item) is slice for item in key))
    for position, item in enumerate(key if is_spelled_out else (key,)):
        bit = 1 << position
        if item is None or item is Ellipsis:
            masks["new_axis_mask" if item is None else "ellipsis_mask"] |= bit
            rows.append((0, 0, 1))
        elif isinstance(item, slice):
            masks["begin_mask"] |= bit * (item.start is None)
            masks["end_mask"] |= bit * (item.stop is None)
            bounds = zip((item.start, item.stop, item.step), (0, 0, 1), strict=True)
            start, stop, step = (default if bound is None else bound for bound, default in bounds)
            rows.append((start, stop, step))
        elif isinstance(item, int | np.integer) or (isinstance(item, Operand | np.ndarray) and not convert(item).shape):
            masks["shrink_axis_mask"] |= bit
            rows.append((item, item + 1, 1))
        else:
            raise errors.BadTypeError(
                f"an index must be an integer, a slice, ..., None or a mask, not {item!r:.80}; for lists use tl.gather"
            )
    given = [bound for row in rows for bound in row]
    wide = any(
        b.dtype is dtypes.int64 if isinstance(b, Operand) else isinstance(b, int) and abs(b) >> 31 for b in given
    )
    return [convert([row[i] for row in rows], dtypes.int64 if wide else dtypes.int32) for i in range(3)], masks


OPERATORS.update(
    {
        "add": pointwise_binary("AddV2", _add),
        "abs": _abs,
        "truediv": pointwise_binary("RealDiv", _truediv),
        "matmul": _matmul,
        "getitem": _getitem,
        "round": _simple("Round"),
        "neg": _simple("Neg"),
        "sub": _binary("Sub"),
        "mul": _binary("Mul"),
        "floordiv": _simple("FloorDiv"),
        "mod": _simple("FloorMod"),
        "pow": _binary("Pow"),
        "lt": _binary("Less"),
        "le": _binary("LessEqual"),
        "gt": _binary("Greater"),
        "ge": _binary("GreaterEqual"),
        "eq": _comparison("Equal", mismatch=False),
        "ne": _comparison("NotEqual", mismatch=True),
        "invert": _logical_or_bitwise("LogicalNot", "Invert"),
        "and": _logical_or_bitwise("LogicalAnd", "BitwiseAnd"),
        "or": _logical_or_bitwise("LogicalOr", "BitwiseOr"),
        "xor": _logical_or_bitwise("NotEqual", "BitwiseXor"),
    }
)
