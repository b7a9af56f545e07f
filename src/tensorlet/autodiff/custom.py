"""`tl.custom_gradient`. As in TensorFlow's files, an IdentityN over the results and the arguments carries it."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorlet.autodiff.split import is_tracing
from tensorlet.core import errors, gradients, nest, registry
from tensorlet.core.apply import convert, emit, state, using
from tensorlet.core.facts import Fact
from tensorlet.core.gradients import Call, Grad, IndexedSlices, dense
from tensorlet.core.ir import Node
from tensorlet.core.registry import Gradient
from tensorlet.core.tensor import Operand, Tensor
from tensorlet.functions.tracing import PythonTrace
from tensorlet.runtime.variable import Variable


class _UsedVariables:
    """A recorder that only lists the trainable variables that are read."""

    def __init__(self) -> None:
        self.by_id: dict[int, Variable] = {}

    def record(self, *application: Any) -> None:
        pass

    def watch_variable(self, variable: Variable) -> None:
        self.by_id[id(variable)] = variable


def custom_gradient(f: Any = None) -> Callable[..., Any]:
    """Decorates a function that returns `(results, grad_fn)`, so that it returns the results and has that gradient.

    `grad_fn(*upstream)` gives one gradient per positional argument. If `f` reads trainable variables, it is called as
    `grad_fn(*upstream, variables=[...])` and gives `(gradients of the arguments, gradients of the variables)`.
    """
    if f is None:
        return custom_gradient

    @functools.wraps(f)
    def decorated(*args: Any, **kwargs: Any) -> Any:
        args = nest.map_structure(_as_argument, args)
        used = _UsedVariables()
        with using(state.mode, (*state.recorders, used)):
            structure, grad_fn = f(*args, **kwargs)
        results = [convert(leaf) for leaf in nest.flatten(structure)]
        arguments, variables = [x for x in nest.flatten(args) if isinstance(x, Tensor)], list(used.by_id.values())
        backward = functools.partial(_call_grad_fn, grad_fn, arguments, variables, _keywords(f, grad_fn, variables))
        inputs = [*results, *arguments, *(variable.handle for variable in variables)]
        if is_tracing():
            gradient, inputs = _traced(backward, len(results), inputs)
        else:
            gradient = Gradient(functools.partial(_eager_rule, backward, len(results)), raw=True)
        attrs = {"T": tuple(tensor.dtype for tensor in inputs)}
        origin = Node(getattr(f, "__name__", "custom_gradient"), "IdentityN", gradient=gradient)
        return nest.pack_sequence_as(
            structure, emit(registry.lookup("IdentityN"), inputs, attrs, origin)[: len(results)]
        )

    return decorated


def _as_argument(value: Any) -> Any:
    """A method's `self`, and anything else that could not be a tensor, is passed on and gets no gradient."""
    is_tensor = isinstance(value, Operand | int | float | complex | str | bytes | np.ndarray | np.generic)
    return convert(value) if is_tensor else value


def _keywords(f: Callable[..., Any], grad_fn: Callable[..., Any], variables: list[Variable]) -> dict[str, Any]:
    if not variables:
        return {}
    try:
        inspect.signature(grad_fn).bind_partial(variables=variables)
    except TypeError:
        names = errors.choices(variable.name for variable in variables)
        raise errors.BadTypeError(
            f"{f!r} reads the variables {names}, so its gradient function must take the keyword `variables`"
        ) from None
    return {"variables": variables}


def _call_grad_fn(
    grad_fn: Callable[..., Any],
    arguments: Sequence[Tensor],
    variables: Sequence[Variable],
    keywords: dict[str, Any],
    upstream: Sequence[Tensor],
) -> list[Grad]:
    found = grad_fn(*upstream, **keywords)
    groups = [
        nest.flatten(group) if group is not None or not variables else [] for group in (found if variables else [found])
    ]
    sources: list[Any] = [*arguments, *variables]
    grads = [grad for group in groups for grad in group]
    if len(grads) != len(sources):
        raise errors.BadValueError(
            f"the custom gradient must give one gradient for each of {len(arguments)} arguments and "
            f"{len(variables)} variables, but gave {len(grads)}"
        )
    return [
        grad if grad is None or isinstance(grad, IndexedSlices) else convert(grad, source.dtype)
        for grad, source in zip(grads, sources, strict=True)
    ]


def _eager_rule(backward: Callable[..., list[Grad]], count: int, call: Call, *grads: Grad) -> list[Grad]:
    return [*[None] * count, *backward(list(map(dense, grads[:count], call.outputs)))]


def _traced(backward: Callable[..., list[Grad]], count: int, inputs: list[Tensor]) -> tuple[Gradient, list[Tensor]]:
    """The gradient as a function, since the trace may be replayed on other tensors. What it reads joins the inputs."""
    trace = PythonTrace("__custom_gradient")
    with trace.recording():
        grads = backward([trace.parameter(Fact(result.dtype, result.shape)) for result in inputs[:count]])
        found = {index: convert(grad) for index, grad in enumerate(grads, count) if grad is not None}
        function = trace.finish(list(found.values()))
    total = len(inputs) + len(trace.captures)
    arguments = [*range(total, total + count), *range(len(inputs), total)]
    return Gradient(gradients.FunctionRule(function, arguments, list(found)), raw=True), [*inputs, *trace.captures]
