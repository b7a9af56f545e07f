"""Conversion, control flow, slices and gradients."""

import builtins
import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from keras.src import tree
from keras.src.backend.common import KerasTensor, StatelessScope, SymbolicScope
from keras.src.backend.common.backend_utils import standardize_argnums

from tensorlet.autodiff import custom
from tensorlet.autodiff.tape import GradientTape
from tensorlet.core import dtypes
from tensorlet.core.apply import device
from tensorlet.core.composites import RaggedTensor, SparseTensor
from tensorlet.core.facts import Fact
from tensorlet.core.gradients import IndexedSlices
from tensorlet.core.tensor import Tensor
from tensorlet.functions import control_flow
from tensorlet.functions.tracing import PythonTrace
from tensorlet.keras.backend import tensors
from tensorlet.keras.backend.ops import creation, elementwise, indexing, shaping
from tensorlet.keras.backend.ops.shaping import unstack
from tensorlet.keras.backend.ops.vectorization import associative_scan, map, scan, vectorized_map
from tensorlet.keras.backend.rows import Rows
from tensorlet.keras.backend.tensors import convert_to_numpy, integers, is_tensor, op, outside_graphs, shape

__all__ = [
    "associative_scan",
    "cast",
    "cond",
    "convert_to_numpy",
    "convert_to_tensor",
    "custom_gradient",
    "fori_loop",
    "grad",
    "is_tensor",
    "map",
    "remat",
    "scan",
    "scatter",
    "scatter_update",
    "shape",
    "slice",
    "slice_update",
    "stop_gradient",
    "switch",
    "unstack",
    "vectorized_map",
    "while_loop",
]

_Function = Callable[..., Any]
_SCATTERS = {None: "Update", "add": "Add", "max": "Max", "min": "Min", "mul": None}


def convert_to_tensor(x: Any, dtype: Any = None, sparse: bool | None = None, ragged: bool | None = None) -> Any:
    """Sparse and ragged tensors stay so, unless they are told not to. The ops make them dense."""
    if isinstance(x, IndexedSlices):
        return Rows(tensors.convert_to_tensor(x.values, dtype), x.indices, x.dense_shape)
    if (isinstance(x, SparseTensor) and sparse is not False) or (isinstance(x, RaggedTensor) and ragged is not False):
        return x if dtype is None else x.with_values(convert_to_tensor(x.values, dtype))
    return tensors.convert_to_tensor(x.to_tensor() if isinstance(x, RaggedTensor) else x, dtype)


def cast(x: Any, dtype: Any) -> Any:
    return convert_to_tensor(x, tensors.dtype_of(dtype))


@outside_graphs()
def compute_output_spec(fn: _Function, *args: Any, **kwargs: Any) -> Any:
    """Traces a function on symbolic tensors, and keeps only the dtypes and shapes of its results."""
    scratch = PythonTrace("symbolic")

    def traced(x: Any) -> Any:
        return scratch.parameter(Fact(tensors.dtype_of(x.dtype), tuple(x.shape))) if isinstance(x, KerasTensor) else x

    def symbolic(x: Any) -> Any:
        if not is_tensor(x):
            return x
        return KerasTensor(tensors.static_shape(x), tensors.dtype_of(x.dtype).name, isinstance(x, SparseTensor))

    with StatelessScope(), SymbolicScope(), scratch.recording():
        args, kwargs = tree.map_structure(traced, (args, kwargs))
        return tree.map_structure(symbolic, fn(*args, **kwargs))


def device_scope(device_name: str) -> contextlib.AbstractContextManager[None]:
    return device(device_name)


def cond(pred: Any, true_fn: _Function, false_fn: _Function) -> Any:
    known = tensors.convert_to_tensor(pred).fact.value if is_tensor(pred) else pred
    if known is None and pred is not None:
        return control_flow.cond(pred, true_fn, false_fn)
    return true_fn() if known else false_fn()


def switch(index: Any, branches: Sequence[_Function], *operands: Any) -> Any:
    if len(branches) == 1:
        return branches[0](*operands)
    index, half = tensors.cast(index, dtypes.int32), len(branches) // 2
    return cond(
        index < half,
        lambda: switch(index, branches[:half], *operands),
        lambda: switch(index - half, branches[half:], *operands),
    )


def while_loop(cond: _Function, body: _Function, loop_vars: Any, maximum_iterations: Any = None) -> Any:
    if isinstance(loop_vars, list | tuple):
        return control_flow.while_loop(cond, body, tuple(loop_vars), maximum_iterations=maximum_iterations)
    return control_flow.while_loop(cond, body, (loop_vars,), maximum_iterations=maximum_iterations)[0]


def fori_loop(lower: Any, upper: Any, body_fun: _Function, init_val: Any) -> Any:
    lower, upper = tensors.promote(lower, upper, weak=True)
    return while_loop(lambda i, _: i < upper, lambda i, value: (i + 1, body_fun(i, value)), (lower, init_val))[1]


def scatter(indices: Any, values: Any, shape: Any) -> Tensor:
    indices = indexing.as_indices(indices)
    return op("ScatterNd", indices, tensors.convert_to_tensor(values), tensors.cast(integers(shape), indices.dtype))


def scatter_update(inputs: Any, indices: Any, updates: Any, reduction: str | None = None) -> Tensor:
    tensors.one_of("reduction", reduction, _SCATTERS)
    x, indices = tensors.convert_to_tensor(inputs), indexing.as_indices(indices)
    updates = tensors.cast(updates, x.dtype)
    if reduction != "mul":
        return op(f"TensorScatter{_SCATTERS[reduction]}", x, indices, updates)
    indexed = shape(x)[: tensors.static_shape(indices)[-1]]
    strides = tensors.cast(integers([math.prod(indexed[axis + 1 :]) for axis in range(len(indexed))]), indices.dtype)
    factors = op("UnsortedSegmentProd", updates, op("Sum", indices * strides, -1), math.prod(indexed))
    return x * shaping.reshape(factors, shape(x))


def slice(inputs: Any, start_indices: Any, shape: Any) -> Tensor:
    return op("Slice", tensors.convert_to_tensor(inputs), integers(start_indices), integers(shape))


def slice_update(inputs: Any, start_indices: Any, updates: Any) -> Tensor:
    """A start that is too large for the updates to fit is moved back."""
    x = tensors.convert_to_tensor(inputs)
    updates = tensors.cast(updates, x.dtype)
    room = integers(shape(x)) - integers(shape(updates))
    before = elementwise.clip(integers(start_indices), 0, room)
    widths = op("Pack", [before, room - before], axis=1)
    inside = op("Pad", creation.ones_like(updates, dtypes.bool_), widths)
    return shaping.reshape(op("SelectV2", inside, op("Pad", updates, widths), x), shape(x))


def stop_gradient(variable: Any) -> Tensor:
    return op("StopGradient", tensors.convert_to_tensor(variable))


def custom_gradient(fun: _Function) -> _Function:
    return custom.custom_gradient(fun)


def remat(f: _Function) -> _Function:
    """The same values and gradients. What the backward pass needs is kept, and not computed again."""
    return f


def grad(f: _Function, argnums: Any = 0) -> _Function:
    @functools.wraps(f)
    def gradient(*args: Any, **kwargs: Any) -> Any:
        watched = {i: tree.map_structure(elementwise.copy, args[i]) for i in standardize_argnums(argnums, len(args))}
        sources = tree.flatten(list(watched.values()))
        with GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(sources)
            result = f(*(watched.get(i, arg) for i, arg in enumerate(args)), **kwargs)
        found = builtins.map(tensors.convert_to_tensor, tape.gradient(result, sources, unconnected_gradients="zero"))
        grads = tree.pack_sequence_as(tuple(watched.values()), list(found))
        return grads[0] if isinstance(argnums, int) else grads

    return gradient
