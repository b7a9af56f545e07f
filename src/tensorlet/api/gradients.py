"""Functions with other gradients, and second derivatives."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

from tensorlet.api import arrays, nest
from tensorlet.autodiff import GradientTape, custom_gradient, gradients
from tensorlet.core.apply import convert, state, using
from tensorlet.core.tensor import Tensor

__all__ = ["AggregationMethod", "grad_pass_through", "hessians", "recompute_grad"]


class AggregationMethod:
    """The values of the hint `aggregation_method`."""

    ADD_N = DEFAULT = 0
    EXPERIMENTAL_TREE = 1
    EXPERIMENTAL_ACCUMULATE_N = 2


def grad_pass_through(f: Callable[..., Any]) -> Callable[..., Any]:
    """The function, with the gradient of the identity."""

    def passing(*args: Any, **keywords: Any) -> Any:
        def gradient(*upstream: Tensor, variables: Any = ()) -> Any:
            return (upstream, [None] * len(variables)) if variables else upstream

        return f(*args, **keywords), gradient

    return functools.wraps(f)(custom_gradient(passing))


class _VariablesOnly:
    """A recorder that tells others which variables are read, and nothing of the ops."""

    def __init__(self, recorders: Iterable[Any]) -> None:
        self._watchers = [recorder for recorder in recorders if hasattr(recorder, "watch_variable")]

    def record(self, *application: Any) -> None:
        pass

    def watch_variable(self, variable: Any) -> None:
        for watcher in self._watchers:
            watcher.watch_variable(variable)


def recompute_grad(f: Callable[..., Any]) -> Callable[..., Any]:
    """The function, which a tape runs again for its gradient rather than keep what it computed on the way."""

    def recomputing(*args: Any, **keywords: Any) -> Any:
        def gradient(*upstream: Tensor, variables: Any = ()) -> Any:
            with GradientTape() as tape:
                inputs = nest.map_structure(arrays.identity, args)
                tape.watch([x for x in nest.flatten(inputs) if x.dtype.is_floating or x.dtype.is_complex])
                results = nest.flatten(f(*inputs, **keywords))
            found = tape.gradient(results, (nest.flatten(inputs), list(variables)), list(upstream), "zero")
            return found if variables else found[0]

        with using(state.mode, (_VariablesOnly(state.recorders),)):
            return f(*args, **keywords), gradient

    return functools.wraps(f, updated=())(custom_gradient(recomputing))


def hessians(
    ys: Any, xs: Any, gate_gradients: bool = False, aggregation_method: Any = None, name: str | None = "hessians"
) -> list[Tensor]:
    """For each x of known size, the second derivatives of the sum of the ys, in a graph or a `tl.function`."""
    sources, found = nest.flatten(xs), []
    for x, grad in zip(sources, gradients(ys, sources, unconnected_gradients="zero"), strict=True):
        flat = arrays.unstack(arrays.reshape(grad, [-1]))
        rows = [convert(gradients(element, x, unconnected_gradients="zero")[0]) for element in flat]
        found.append(arrays.reshape(arrays.stack(rows), arrays.concat([arrays.shape(x)] * 2, 0), name))
    return found
