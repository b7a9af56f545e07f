"""The op `SymbolicGradient`, by which a TF1 graph asks for the gradient of one of its functions."""

from typing import Any

from tensorlet.autodiff.tape import GradientTape
from tensorlet.core import errors
from tensorlet.core.apply import convert
from tensorlet.core.dtypes import DType
from tensorlet.core.ir import Function
from tensorlet.core.registry import composite
from tensorlet.core.replay import replay
from tensorlet.core.tensor import Tensor
from tensorlet.core.tracing import trace


@composite(
    "SymbolicGradient(input: Tin) -> (output: Tout)",
    "Tin: list(type) >= 1; Tout: list(type) >= 1; f: func",
    shape=lambda inputs, *, Tout: [
        x.shape if x.dtype is dtype else None for x, dtype in zip(inputs, Tout, strict=False)
    ],
)
def _symbolic_gradient(inputs: list[Tensor], *, f: Function, Tout: tuple[DType, ...]) -> list[Any]:
    """The inputs are the function's arguments, then a gradient for each of its results."""
    count = len(f.params)
    if (len(inputs), len(Tout)) != (count + len(f.result_dtypes), count):
        raise errors.InvalidArgumentError(f"expected the arguments of {f.name!r}, and a gradient for each result")

    def differentiate(*given: Tensor) -> list[Tensor]:
        with GradientTape() as tape:
            tape.watch(arguments := list(given[:count]))
            results = replay(f, arguments)
        return list(map(convert, tape.gradient(results, arguments, list(given[count:]), "zero")))

    # In a trace of its own, a tensor that is given twice has a gradient for each of its places.
    return replay(trace(differentiate, [x.fact.without_value() for x in inputs])[0], inputs)
