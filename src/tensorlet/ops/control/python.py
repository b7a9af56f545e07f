"""Calls from a traced function back into the program's own Python."""

import dataclasses
from collections.abc import Callable

from tensorlet.core import errors
from tensorlet.core.dtypes import Array
from tensorlet.core.registry import Tag, no_gradient, op


@dataclasses.dataclass(frozen=True, slots=True, eq=False)
class PythonCall:
    """A function from arrays to checked arrays. No file or message can hold one, so no model can run code by it."""

    run: Callable[[list[Array]], list[Array]]


@op(
    "_TlPythonCall(call: variant, args: Tin) -> (output: Tout)",
    "Tin: list(type) >= 0; Tout: list(type) >= 0",
    tags=Tag.EFFECT | Tag.BLOCKS,
)
def python_call(call: Array, args: list[Array]) -> list[Array]:
    if call.ndim or not isinstance(held := call.item(), PythonCall):
        raise errors.InvalidArgumentError("the variant does not hold a Python function")
    return held.run(args)


no_gradient("_TlPythonCall")
