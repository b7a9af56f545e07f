"""Assertions. One that can be decided at once raises at once, and any other is checked in each run."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from tensorlet.api import arrays, dispatch, math
from tensorlet.api.arguments import dim, static_ints
from tensorlet.api.effects import effect, group, no_op
from tensorlet.api.factories import name_functions, one
from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.apply import convert, current_mode
from tensorlet.core.composites import Composite
from tensorlet.core.operators import operand_pair
from tensorlet.core.tensor import Operand, Tensor

__all__ = [
    "Assert",
    "assert_all_finite",
    "assert_equal",
    "assert_greater",
    "assert_greater_equal",
    "assert_integer",
    "assert_less",
    "assert_less_equal",
    "assert_near",
    "assert_negative",
    "assert_non_negative",
    "assert_non_positive",
    "assert_none_equal",
    "assert_positive",
    "assert_proper_iterable",
    "assert_rank",
    "assert_rank_at_least",
    "assert_rank_in",
    "assert_same_float_dtype",
    "assert_scalar",
    "assert_shapes",
    "assert_type",
    "check_numerics",
    "disable_traceback_filtering",
    "enable_traceback_filtering",
    "is_numeric_tensor",
    "is_traceback_filtering_enabled",
]


def Assert(condition: Any, data: Any, summarize: int | None = None, name: str | None = None) -> Any:
    """Fails with `data` in its message unless the condition holds."""
    condition = arrays.reshape(convert(condition, dtypes.bool_), [])
    return effect(name, "Assert", condition, list(map(convert, data)), summarize=3 if summarize is None else summarize)


def _require(holds: Tensor, data: list[Any], message: Any, summarize: int | None, name: str | None) -> Any:
    condition, data = math.reduce_all(holds), data if message is None else [message, *data]
    if not current_mode().is_eager and (known := condition.fact.value) is not None and not known:
        raise errors.InvalidArgumentError(" ".join(str(getattr(item, "fact", item)) for item in data))
    return Assert(condition, data, summarize, name)


def _comparison(compare: Callable[[Any, Any], Tensor], sign: str) -> Callable[..., Any]:
    @dispatch.elementwise
    def check(x: Any, y: Any, message: Any = None, summarize: int | None = None, name: str | None = None) -> Any:
        x, y = operand_pair(x, y)
        return _require(compare(x, y), [f"Condition x {sign} y did not hold. x:", x, "y:", y], message, summarize, name)

    return check


def _sign(check: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, message=None, summarize=None, name=None: check(convert(x), 0, message, summarize, name)


assert_equal = _comparison(math.equal, "==")
assert_less = _comparison(math.less, "<")
assert_less_equal = _comparison(math.less_equal, "<=")
assert_greater = _comparison(math.greater, ">")
assert_greater_equal = _comparison(math.greater_equal, ">=")
assert_positive = _sign(assert_greater)
assert_negative = _sign(assert_less)
assert_non_positive = _sign(assert_less_equal)
assert_non_negative = _sign(assert_greater_equal)
name_functions(globals())


def assert_none_equal(
    x: Any, y: Any, summarize: int | None = None, message: Any = None, name: str | None = None
) -> Any:
    return _comparison(math.not_equal, "!=")(x, y, message, summarize, name)


@dispatch.elementwise
def assert_near(
    x: Any,
    y: Any,
    rtol: Any = None,
    atol: Any = None,
    message: Any = None,
    summarize: int | None = None,
    name: str | None = None,
) -> Any:
    """Both tolerances are ten times the dtype's precision by default."""
    x, y = operand_pair(x, y)
    rtol, atol = (10 * float(dtypes.type_info(x.dtype.numpy).eps) if tol is None else tol for tol in (rtol, atol))
    data = ["x and y are not equal to tolerance. x:", x, "y:", y]
    return _require(math.abs(x - y) < atol + rtol * math.abs(y), data, message, summarize, name)


@dispatch.elementwise
def check_numerics(tensor: Any, message: str, name: str | None = None) -> Tensor:
    """The tensor, unless it holds NaN or an infinity."""
    return one(name, "CheckNumerics", tensor, message=message)


def assert_all_finite(x: Any, message: str, name: str | None = None) -> Tensor:
    return check_numerics(x, message, name)


def _problem(message: Any, text: str) -> str:
    return f"{message}. {text}" if message else text


def _require_rank(x: Any, ranks: Any, at_least: bool, message: Any, name: str | None) -> Any:
    x = x if isinstance(x, Composite) else convert(x)
    if not isinstance(ranks, list | tuple | set | frozenset) or any(convert(rank).ndim for rank in ranks):
        raise errors.BadValueError("a rank must be a scalar")
    wanted, text = static_ints(list(ranks)), f"The tensor must have {'at least ' * at_least}the rank"
    if x.shape is None or wanted is None:
        holds = (math.greater_equal if at_least else math.equal)(arrays.rank(x), list(ranks))
        return _require(
            math.reduce_any(holds), [text, list(ranks), "but has the shape", arrays.shape(x)], message, None, name
        )
    if not (len(x.shape) >= wanted[0] if at_least else len(x.shape) in wanted):
        shown = " or ".join(map(str, wanted))
        raise errors.BadValueError(_problem(message, f"{text} {shown}, but has the shape {shapes.show(x.shape)}"))
    return no_op(name)


def assert_rank(x: Any, rank: Any, message: Any = None, name: str | None = None) -> Any:
    return _require_rank(x, [rank], False, message, name)


def assert_rank_at_least(x: Any, rank: Any, message: Any = None, name: str | None = None) -> Any:
    return _require_rank(x, [rank], True, message, name)


def assert_rank_in(x: Any, ranks: Any, message: Any = None, name: str | None = None) -> Any:
    return _require_rank(x, list(ranks), False, message, name)


def assert_scalar(tensor: Any, message: Any = None, name: str | None = None) -> None:
    if (shape := convert(tensor).shape) != ():
        raise errors.BadValueError(_problem(message, f"Expected a scalar, not the shape {shapes.show(shape)}"))


def assert_shapes(
    shapes: Any, data: Any = None, summarize: int | None = None, message: Any = None, name: str | None = None
) -> Any:
    """Checks pairs of a tensor and its sizes. A size may be a symbol, None or "." for any, and at first ... or "*"."""
    checks, symbols = [], dict[Any, Any]()
    for x, pattern in shapes.items() if isinstance(shapes, Mapping) else shapes:
        if pattern is None:
            continue
        x, sizes = x if isinstance(x, Composite) else convert(x), list(pattern)
        is_open = bool(sizes) and (sizes[0] is ... or (isinstance(sizes[0], str) and sizes[0] == "*"))
        sizes = sizes[is_open:]
        if not is_open and len(sizes) <= 1:  # A scalar and a vector of one element stand for each other.
            checks.append(assert_rank_in(x, (0, 1), message))
            x, sizes = arrays.reshape(x, [-1]) if not isinstance(x, Composite) else x, sizes or [1]
        else:
            checks.append(_require_rank(x, [len(sizes)], is_open, message, None))
        for axis, size in enumerate(sizes, -len(sizes)):
            if size is None or (isinstance(size, str) and size == "."):
                continue
            found = arrays.shape(x)[axis] if isinstance(x, Composite) else dim(x, axis)
            is_number = isinstance(size, int | np.integer | Operand) or str(size).isdigit()
            wanted = (
                (size if isinstance(size, Operand) else int(size)) if is_number else symbols.setdefault(size, found)
            )
            text = f"Axis {axis} of the tensor that should have the shape {pattern} has the size"
            if isinstance(found, int) and isinstance(wanted, int):
                if found != wanted:
                    raise errors.BadValueError(_problem(message, f"{text} {found}, not {wanted}"))
            elif found is not wanted:
                holds = math.equal(found, arrays.cast(wanted, dtypes.int32))
                checks.append(_require(holds, data or [text, found, "not", wanted], message, summarize, None))
    return group(checks, name=name)


def assert_type(tensor: Any, tf_type: Any, message: Any = None, name: str | None = None) -> None:
    if (found := (tensor if isinstance(tensor, Composite) else convert(tensor)).dtype) is not dtypes.as_dtype(tf_type):
        raise errors.BadTypeError(_problem(message, f"The tensor must be of type {tf_type}, not {found}"))


def assert_integer(x: Any, message: Any = None, name: str | None = None) -> None:
    if not (dtype := convert(x).dtype).is_integer:
        raise errors.BadTypeError(_problem(message, f"The tensor must be of an integer type, not {dtype}"))


def assert_same_float_dtype(tensors: Any = None, dtype: Any = None) -> dtypes.DType:
    """The one floating-point dtype of these, or float32 if there is none."""
    found = {x.dtype for x in tensors or () if x is not None} | ({dtypes.as_dtype(dtype)} if dtype else set())
    if len(found) > 1 or not all(kind.is_floating for kind in found):
        raise errors.BadValueError(f"expected one floating-point dtype, not {sorted(map(str, found))}")
    return found.pop() if found else dtypes.float32


def assert_proper_iterable(values: Any) -> None:
    if isinstance(values, Operand | Composite | np.ndarray | str | bytes) or not isinstance(values, Iterable):
        raise errors.BadTypeError(f"expected a collection such as a list, not a {type(values).__name__}")


def enable_traceback_filtering() -> None:
    """Does nothing: no frames are ever hidden."""


disable_traceback_filtering = enable_traceback_filtering


def is_traceback_filtering_enabled() -> bool:
    return False


def is_numeric_tensor(tensor: Any) -> bool:
    return isinstance(tensor, Tensor) and not (tensor.dtype.is_bool or tensor.dtype.numpy.hasobject)
