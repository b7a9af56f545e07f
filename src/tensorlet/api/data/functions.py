"""The functions that datasets call. Each is traced once, when the dataset is made."""

from collections.abc import Callable
from typing import Any

from tensorlet.api.data import elements
from tensorlet.core import dtypes, errors, nest, shapes
from tensorlet.core.specs import TensorSpec
from tensorlet.core.tensor import Tensor
from tensorlet.functions import autograph
from tensorlet.functions.tracing import PythonTrace

Encoder = Callable[[Any], tuple[Any, list[Tensor]]]
"""From what a function returned to its spec and its flat tensors."""


def plainly(result: Any) -> tuple[Any, list[Tensor]]:
    element = elements.normalized(tuple(result) if isinstance(result, list) else result)
    spec = elements.spec_of(element)
    return spec, elements.encode(element, spec)


def as_scalar(dtype: dtypes.DType, what: str) -> Encoder:
    def encode(result: Any) -> tuple[Any, list[Tensor]]:
        value = elements.normalized(result, TensorSpec((), dtype))
        if not isinstance(value, Tensor) or value.dtype is not dtype or not shapes.compatible(value.fact.shape, ()):
            raise errors.BadValueError(f"{what} must return a scalar of {dtype}, not {value!r:.200}")
        return TensorSpec((), dtype), [value]

    return encode


class ElementFunction:
    """A Python function of elements as a function of their flat tensors. `spec` is that of its result."""

    def __init__(self, python: Callable[..., Any], takes: Any, encode: Encoder = plainly) -> None:
        if not callable(python):
            raise errors.BadTypeError(f"expected a function, got {python!r:.200}")
        trace = PythonTrace("__dataset_function")
        with trace.recording(), autograph.tracking_losses():
            element = elements.decode(takes, iter([trace.parameter(fact) for fact in elements.facts(takes)]))
            self.spec, results = encode(autograph.convert(python)(*elements.arguments(element)))
            self.function = trace.finish(results)
        self.captures = list(trace.captures)
        for variable in trace.variables.values():
            variable.note_use()


def with_state(python: Callable[[Any, Any], Any], initial_state: Any, takes: Any, *, has_output: bool) -> Any:
    """Traces a reduction's or a scan's function until its state's shapes settle.

    Gives the function, whose spec is that of the state and the output, and the flat initial state.
    """
    initial = elements.normalized(initial_state)
    state_spec = elements.spec_of(initial)

    def encode(result: Any) -> tuple[Any, list[Tensor]]:
        if has_output and not (isinstance(result, tuple | list) and len(result) == 2):
            raise errors.BadTypeError(f"scan_func must return the new state and an element, not {result!r:.200}")
        state = elements.normalized(result[0] if has_output else result, state_spec)
        return plainly((state, result[1] if has_output else ()))

    while True:
        traced = ElementFunction(python, (state_spec, takes), encode)
        wider = elements.relaxed(state_spec, traced.spec[0])
        if nest.flatten(wider) == nest.flatten(state_spec):
            traced.spec = state_spec, traced.spec[1]
            return traced, elements.encode(initial, state_spec)
        state_spec = wider
