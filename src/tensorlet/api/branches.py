"""Choosing among several functions."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from tensorlet.api import arrays, math
from tensorlet.api.debugging import Assert
from tensorlet.core import dtypes, errors
from tensorlet.core.apply import convert, current_mode
from tensorlet.functions import control_flow
from tensorlet.graphs import control_dependencies
from tensorlet.runtime.constants import convert_to_tensor

__all__ = ["case", "switch_case"]


def _checked(branches: list[Any]) -> list[Callable[[], Any]]:
    if not branches:
        raise errors.BadValueError("there must be at least one branch")
    if not all(map(callable, branches)):
        raise errors.BadTypeError("every branch must be callable")
    return branches


def case(
    pred_fn_pairs: Any, default: Any = None, exclusive: bool = False, strict: bool = False, name: str | None = "case"
) -> Any:
    """Runs the function of the first true predicate. Eagerly and unless `strict`, a list of one result is unpacked."""
    if not isinstance(pred_fn_pairs, list | tuple) or not all(
        isinstance(p, tuple) and len(p) == 2 for p in pred_fn_pairs
    ):
        raise errors.BadTypeError("pred_fn_pairs must be a list of pairs of a predicate and a function")
    branches = _checked([function for _, function in pred_fn_pairs] + [default] * (default is not None))
    holds = [arrays.reshape(convert_to_tensor(predicate, dtypes.bool_), []) for predicate, _ in pred_fn_pairs]
    checks = []
    if holds and (exclusive or default is None):
        count = math.count_nonzero(holds)
        is_right = (count >= int(default is None)) & (count <= (1 if exclusive else len(holds)))
        checks.append(Assert(is_right, ["the wrong number of the predicates of case hold:", holds], len(holds)))

    unpacks = not strict and current_mode().is_eager

    def unwrapped(branch: Callable[[], Any]) -> Any:
        result = branch()
        return result[0] if unpacks and isinstance(result, list | tuple) and len(result) == 1 else result

    with control_dependencies(checks):
        index = math.argmax(arrays.cast([*holds, convert(True)], dtypes.int32), output_type=dtypes.int32)
    return control_flow.switch(index, [functools.partial(unwrapped, branch) for branch in branches], name)


def switch_case(branch_index: Any, branch_fns: Any, default: Any = None, name: str | None = "switch_case") -> Any:
    """Runs the function that an integer numbers. For any other integer it runs `default`, or else the last."""
    listed = list(branch_fns.items() if isinstance(branch_fns, Mapping) else branch_fns)
    numbered: dict[int, Any] = dict(
        item if isinstance(item, tuple) else (number, item) for number, item in enumerate(listed)
    )
    if sorted(numbered) != list(range(len(listed))):
        raise errors.BadValueError(f"the branches must have the numbers 0 to {len(listed) - 1}, not {sorted(numbered)}")
    if not (index := convert(branch_index)).dtype.is_integer:
        raise errors.BadTypeError(f"branch_index must be an integer, not {index.dtype}")
    branches = _checked([numbered[number] for number in sorted(numbered)] + [default] * (default is not None))
    return control_flow.switch(arrays.cast(index, dtypes.int32), branches, name)
