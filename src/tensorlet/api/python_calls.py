"""`py_function` and `numpy_function`: Python that runs each time a traced function does."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorlet.autodiff import GradientTape, custom_gradient
from tensorlet.core import composites, dtypes, errors, nest
from tensorlet.core.apply import apply_named, convert, current_mode, using
from tensorlet.core.composites import Composite, CompositeSpec
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.specs import TensorSpec
from tensorlet.core.tensor import HostTensor, Tensor
from tensorlet.ops.control.python import PythonCall
from tensorlet.runtime.constants import convert_to_tensor
from tensorlet.runtime.context import current_context
from tensorlet.runtime.executor import Executor
from tensorlet.runtime.variable import VariableTracker

__all__ = ["numpy_function", "py_function"]

_CODES: dict[type[Exception], type[errors.OpError]] = {
    ValueError: errors.InvalidArgumentError,
    TypeError: errors.InvalidArgumentError,
    StopIteration: errors.OutOfRangeError,
    MemoryError: errors.ResourceExhaustedError,
    NotImplementedError: errors.UnimplementedError,
    Exception: errors.UnknownError,
}

_Flat = Callable[[list[Tensor]], Sequence[Any]]


def _run(python: _Flat, inputs: list[Tensor], types: Sequence[DType]) -> list[Tensor]:
    """Checks the results, and turns an exception into the status that TensorFlow gives it."""
    try:
        results = python(inputs)
    except errors.OpError:
        raise
    except Exception as error:
        status = next(status for kind, status in _CODES.items() if isinstance(error, kind))
        raise status(f"{type(error).__name__}: {error}") from error
    outputs = [convert(result) for result in results]
    if (found := [output.dtype for output in outputs]) != list(types):
        raise errors.InvalidArgumentError(f"the Python function returned {found}, but Tout is {list(types)}")
    return outputs


def _record(python: _Flat, inputs: Sequence[Tensor], types: Sequence[DType], name: str | None) -> list[Tensor]:
    context, given = current_context(), [tensor.dtype for tensor in inputs]
    executor = Executor()  # An op that the function queued would wait for the function.

    def run(arrays: list[Array]) -> list[Array]:
        with using(context), context.use_executor(executor):
            # An engine may reuse its arrays, and the function may keep what it is given.
            tensors: list[Tensor] = [
                HostTensor(array.copy(), dtype) for array, dtype in zip(arrays, given, strict=True)
            ]
            return [output.host_array() for output in _run(python, tensors, types)]

    mode = current_mode()
    while isinstance(mode, VariableTracker):  # A trace captures it from outside, as it does every handle.
        mode = mode.outer
    call = mode.make_constant(dtypes.box(PythonCall(run)), dtypes.variant)
    return list(apply_named(name, "_TlPythonCall", call, list(inputs), Tout=list(types)))


def _record_with_gradient(python: _Flat, inputs: list[Tensor], types: list[DType], name: str | None) -> Any:
    """The call has one more output, which carries its tape to the call that computes the gradient."""

    def taped(tensors: list[Tensor]) -> list[Tensor]:
        with GradientTape(persistent=True, watch_accessed_variables=False) as tape:
            tape.watch(_floats(tensors))
            outputs = [convert(result) for result in python(tensors)]
        return [*outputs, HostTensor(dtypes.box((tape, _floats(outputs), _floats(tensors))), dtypes.variant)]

    def backward(tensors: list[Tensor]) -> Any:
        tape, targets, sources = tensors[0].host_array().item()
        return tape.gradient(targets, sources, tensors[1:], "zero")

    @custom_gradient
    def call(*tensors: Tensor) -> Any:
        *outputs, kept = _record(taped, tensors, [*types, dtypes.variant], name)

        def gradient(*upstream: Tensor) -> list[Tensor | None]:
            found = _record(backward, [kept, *_floats(upstream)], [x.dtype for x in _floats(tensors)], None)
            for grad, x in zip(found, _floats(tensors), strict=True):
                grad.set_shape(x.shape)
            return [found.pop(0) if _floats([x]) else None for x in tensors]

        return outputs, gradient

    return call(*inputs)


def _floats(tensors: Sequence[Any]) -> list[Any]:
    return [tensor for tensor in tensors if tensor.dtype.is_floating or tensor.dtype.is_complex]


def _listed(result: Any) -> list[Any]:
    return [] if result is None else list(result) if isinstance(result, list | tuple) else [result]


def _as_decorator(caller: Callable[..., Any], func: Any, **options: Any) -> Any:
    if func is None:
        return functools.partial(caller, **options)
    return functools.wraps(func)(lambda *args, **keywords: caller(functools.partial(func, **keywords), args, **options))


def _specs(Tout: Any) -> list[Any]:
    if Tout is None:
        raise errors.BadTypeError("Tout must give the dtypes of the results")
    return [t if isinstance(t, TensorSpec | CompositeSpec) else TensorSpec(None, t) for t in _listed(Tout)]


def py_function(func: Any = None, inp: Any = None, Tout: Any = None, name: str | None = None) -> Any:
    """Calls a function on eager tensors, and can be differentiated. Without `inp` it is a decorator."""
    specs = _specs(Tout)
    if func is None or inp is None:
        return _as_decorator(py_function, func, Tout=Tout, name=name)
    values = [value if isinstance(value, Composite) else convert(value) for value in inp]
    given = [composites.spec_of(value) for value in values]
    inputs = [part for value in values for part in composites.components(value)]
    flat_specs = composites.flat_specs(specs)

    def python(tensors: list[Tensor]) -> list[Any]:
        results = _listed(func(*composites.fill(given, iter(tensors))))[: len(specs)]
        parts = [part for result in results for part in composites.components(result)]
        return [convert_to_tensor(part, spec.dtype) for part, spec in zip(parts, flat_specs, strict=False)]

    types = [spec.dtype for spec in flat_specs]
    if current_mode().is_eager:
        outputs = _run(python, inputs, types)
    else:
        outputs = (_record_with_gradient if _floats(inputs) and _floats(flat_specs) else _record)(
            python, inputs, types, name
        )
    for output, spec in zip(outputs, flat_specs, strict=True):
        output.set_shape(spec.shape)
    results = composites.fill(specs, iter(outputs))
    return results if isinstance(Tout, list | tuple) else results[0]


def numpy_function(
    func: Any = None, inp: Any = None, Tout: Any = None, stateful: bool = True, name: str | None = None
) -> Any:
    """Calls a function on arrays, whatever `stateful` says. Without `inp` it is a decorator."""
    types = [spec.dtype for spec in _specs(Tout)]
    if func is None or inp is None:
        return _as_decorator(numpy_function, func, Tout=Tout, stateful=stateful, name=name)

    def python(tensors: Sequence[Tensor]) -> list[Any]:
        arrays = [x.numpy() if x.ndim else x.host_array()[()] for x in tensors]
        return [
            x if hasattr(x, "dtype") or isinstance(x, bytes | str) else np.asarray(x) for x in _listed(func(*arrays))
        ]

    if current_mode().is_eager:  # As in TensorFlow, nothing is converted first, and Tout is not checked.
        results = [x if x is None else convert(x) for x in nest.flatten(func(*map(np.array, inp)))]
        return results[0] if len(results) == 1 else results
    outputs = _record(python, [convert(value) for value in inp], types, name)
    return outputs if isinstance(Tout, list | tuple) else outputs[0]
