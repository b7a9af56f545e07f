"""Running NumPy kernels: binding them to attributes, and the plainest mode of `apply`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorlet.core import errors, ir, registry, signature
from tensorlet.core.apply import Mode, using
from tensorlet.core.arithmetic import kernel_arithmetic
from tensorlet.core.cancellation import current_step
from tensorlet.core.dtypes import Array, DType, box
from tensorlet.core.environment import Environment, KernelContext, Runner
from tensorlet.core.ir import Function, Node
from tensorlet.core.registry import Op, Tag
from tensorlet.core.replay import replay
from tensorlet.core.signature import Attrs
from tensorlet.core.tensor import HostTensor, Tensor

# What NumPy raises for shapes, indices and sizes that make no sense.
KERNEL_ERRORS = (errors.OpError, ValueError, IndexError, OverflowError, MemoryError, ZeroDivisionError, TypeError)


def as_value(result: Any) -> Array:
    """Makes a kernel's result an array again where NumPy gave a scalar."""
    if type(result) is np.ndarray:
        return result
    return np.asarray(result) if isinstance(result, np.generic | np.ndarray) else box(result)


def context_of(op: Op, attrs: Attrs, env: Environment, origin: Node | None) -> KernelContext:
    return KernelContext(env, origin, (origin.scope, origin.name) if origin else (op.name, ir.attrs_key(attrs)))


def bind_raw(op: Op, attrs: Attrs, env: Environment, origin: Node | None = None) -> Callable[..., Any]:
    """The kernel with its attributes filled in. It takes flat arrays, and returns what the kernel returns."""
    if op.kernel is None:
        return functools.partial(_run_composite, op, attrs, env, origin)
    keywords = op.keywords(op.kernel, attrs)
    if "ctx" in registry.keyword_names(op.kernel):
        keywords["ctx"] = context_of(op, attrs, env, origin)
    kernel = functools.partial(op.kernel, **keywords) if keywords else op.kernel
    if op.has_list_inputs:
        declared = op.signature.inputs
        return lambda *flat: kernel(*signature.group(declared, attrs, flat))
    return kernel


def bind_kernel(op: Op, attrs: Attrs, env: Environment, origin: Node | None = None) -> Runner:
    """As `bind_raw`, but the result is always a flat list of arrays."""
    kernel, declared = bind_raw(op, attrs, env, origin), op.signature.outputs
    if op.has_one_output:
        return lambda *flat: [as_value(kernel(*flat))]
    return lambda *flat: [as_value(result) for result in signature.flatten(declared, kernel(*flat))]


def _run_composite(op: Op, attrs: Attrs, env: Environment, origin: Node | None, *arrays: Array) -> Any:
    if op.decomposition is None:
        raise errors.InvalidArgumentError(f"{op.name} only has a meaning inside a graph")
    with using(HostMode(env, origin)):
        result = op.call(op.decomposition, wrap(arrays, op.signature.input_dtypes(attrs)), attrs)
    flat = [tensor.host_array() for tensor in signature.flatten(op.signature.outputs, result)]
    grouped = signature.group(op.signature.outputs, attrs, flat)
    return grouped[0] if len(grouped) == 1 else grouped


def wrap(arrays: Sequence[Array], dtypes: Sequence[DType]) -> list[Tensor]:
    return [HostTensor(array, dtype) for array, dtype in zip(arrays, dtypes, strict=True)]


def explain(error: Exception, op: Op, origin: Node | None = None) -> errors.OpError:
    """The error to report for one of `KERNEL_ERRORS`, naming the node where it happened."""
    if isinstance(error, errors.OpError):
        if op.function_attrs or error.node_name is not None:
            return error
        spurious = isinstance(error, errors.UnavailableError) and not op.tags & Tag.NETWORK
        kind = errors.InternalError if spurious else type(errors.from_code(error.error_code, ""))
    else:
        kind = errors.ResourceExhaustedError if isinstance(error, MemoryError) else errors.InvalidArgumentError
    message = f"{origin.describe() if origin else op.name}: {error}"
    if origin is not None and (stack := (origin.origin or origin).stack) is not None:
        message += f"\nThe node was made at:\n{stack}"
    located = kind(message)
    located.node_name = (origin.origin or origin).name if origin else None
    return located


class HostMode(Mode):
    """Runs each op at once with its NumPy kernel."""

    def __init__(self, env: Environment, origin: Node | None = None) -> None:
        self.env = env
        self._origin = origin

    def dispatch(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs, origin: Node | None) -> list[Tensor]:
        origin = origin or self._origin
        try:
            with kernel_arithmetic():
                results = bind_kernel(op, attrs, self.env, origin)(*(tensor.host_array() for tensor in inputs))
        except KERNEL_ERRORS as error:
            raise explain(error, op, origin) from None
        return wrap(results, op.signature.output_dtypes(attrs))


class InterpretingEnvironment(Environment):
    """An environment that runs functions node by node, with no compiler: the reference for every pass."""

    def prepare(self, function: Function) -> Runner:
        def run(*arrays: Array) -> list[Array]:
            current_step().check()
            with using(self.mode()):
                inputs = wrap(arrays, [param.fact.dtype for param in function.params])
                return [tensor.host_array() for tensor in replay(function, inputs)]

        return run

    def mode(self) -> HostMode:
        return HostMode(self)


def interpreting_environment(**fields: Any) -> Environment:
    return InterpretingEnvironment(**fields)
