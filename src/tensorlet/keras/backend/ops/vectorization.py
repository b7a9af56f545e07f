"""Applying a function to each row of tensors, with or without a carried state."""

from collections.abc import Callable
from typing import Any

from keras.src import tree
from keras.src.backend.common.backend_utils import canonicalize_axis, slice_along_axis, vectorize_impl

from tensorlet.core.apply import current_mode
from tensorlet.core.facts import Fact
from tensorlet.core.tensor import Tensor
from tensorlet.functions.control_flow import while_loop
from tensorlet.functions.tensor_array import TensorArray
from tensorlet.functions.tracing import PythonTrace
from tensorlet.keras.backend import tensors
from tensorlet.keras.backend.ops import shaping
from tensorlet.keras.backend.tensors import convert_to_tensor, op


def _as_tensors(structure: Any) -> Any:
    return tree.map_structure(convert_to_tensor, structure, none_is_leaf=False)


def _leaves(structure: Any) -> list[Tensor]:
    return [leaf for leaf in tree.flatten(structure) if leaf is not None]


def _refilled(structure: Any, leaves: Any) -> Any:
    remaining = iter(leaves)
    return tree.map_structure(lambda _: next(remaining), structure, none_is_leaf=False)


def scan(
    f: Callable[[Any, Any], Any], init: Any, xs: Any = None, length: Any = None, reverse: bool = False, unroll: Any = 1
) -> tuple[Any, Any]:
    """`unroll` is a hint, and changes nothing here."""
    if not callable(f):
        raise TypeError(f"`f` must be callable, not {f!r}")
    if not isinstance(unroll, int) or (unroll < 1 and unroll is not False):
        raise ValueError(f"`unroll` must be a boolean or a positive integer, not {unroll!r}")
    if xs is None and length is None:
        raise ValueError("`scan` needs `xs` or `length`")
    init, xs = _as_tensors(init), _as_tensors(xs)
    sequences = _leaves(xs)
    count = tensors.shape(sequences[0])[0] if length is None else length

    def step(carried: Any, items: Any) -> tuple[list[Tensor], Any]:
        carry, ys = f(_refilled(init, carried), _refilled(xs, items))
        return _leaves(_as_tensors(init if carry is None else carry)) if carry is not None else carried, _as_tensors(ys)

    if current_mode().is_eager and count:
        carried, history = _leaves(init), []
        for index in reversed(range(count)) if reverse else range(count):
            carried, ys = step(carried, [x[index] for x in sequences])
            history.append(_leaves(ys))
        columns = zip(*(history[::-1] if reverse else history), strict=True)
        return _refilled(init, carried), _refilled(ys, [op("Pack", column) for column in columns])

    with (scratch := PythonTrace("scan")).recording():  # It tells what a step puts out.
        items = [scratch.parameter(Fact(x.dtype, tensors.static_shape(x)[1:])) for x in sequences]
        samples = step([scratch.parameter(x.fact.without_value()) for x in _leaves(init)], items)[1]
    sources = [TensorArray(x.dtype, count, element_shape=tensors.static_shape(x)[1:]).unstack(x) for x in sequences]

    def body(done: Tensor, carried: Any, written: list[TensorArray]) -> tuple[Any, ...]:
        index = count - 1 - done if reverse else done
        carried, ys = step(carried, [source.read(index) for source in sources])
        return done + 1, carried, [array.write(index, y) for array, y in zip(written, _leaves(ys), strict=True)]

    blanks = [TensorArray(y.dtype, count, element_shape=y.shape) for y in _leaves(samples)]
    _, carried, written = while_loop(lambda done, *_: done < count, body, (0, _leaves(init), blanks))
    stacked = [array.stack() for array in written]
    for output, sample in zip(stacked, _leaves(samples), strict=True):
        output.set_shape((count if isinstance(count, int) else None, *tensors.static_shape(sample)))
    return _refilled(init, carried), _refilled(samples, stacked)


def map(f: Callable[[Any], Any], xs: Any) -> Any:
    return scan(lambda carry, x: (carry, f(x)), (), xs)[1]


def vectorized_map(function: Callable[[Any], Any], elements: Any) -> Any:
    """A loop. The compiler takes out of it the work that can be done for all rows at once."""
    return map(function, elements)


def vectorize(pyfunc: Callable[..., Any], *, excluded: Any = None, signature: str | None = None) -> Any:
    def over_rows(function: Callable[..., Any], in_axes: Any = 0) -> Callable[..., Any]:
        def mapped(*args: Any) -> Any:
            axes = in_axes if isinstance(in_axes, list | tuple) else [in_axes] * len(args)
            rows = [None if axis is None else arg for arg, axis in zip(args, axes, strict=True)]
            return map(lambda row: function(*(a if x is None else x for a, x in zip(args, row, strict=True))), rows)

        return mapped

    return vectorize_impl(pyfunc, over_rows, excluded=excluded, signature=signature)


def associative_scan(f: Callable[[Any, Any], Any], elems: Any, reverse: bool = False, axis: int = 0) -> Any:
    """Each round combines every element with the one a doubling distance before it."""
    if not callable(f):
        raise TypeError(f"`f` must be callable, not {f!r}")
    parts = [shaping.flip(x, axis) if reverse else x for x in _leaves(_as_tensors(elems))]
    if len({tensors.static_shape(x)[axis] for x in parts} - {None}) > 1:
        raise ValueError(f"the shapes {[x.shape for x in parts]} differ on the axis {axis}")
    count = tensors.shape(parts[0])[axis]

    def cut(xs: list[Tensor], start: Any, stop: Any) -> list[Tensor]:
        return [slice_along_axis(x, start, stop, axis=canonicalize_axis(axis, x.ndim)) for x in xs]

    def combine(distance: Any, xs: list[Tensor]) -> tuple[Any, list[Tensor]]:
        later = _leaves(f(_refilled(elems, cut(xs, 0, -distance)), _refilled(elems, cut(xs, distance, None))))
        joined = [shaping.concatenate(pair, axis) for pair in zip(cut(xs, 0, distance), later, strict=True)]
        for new, old in zip(joined, xs, strict=True):
            new.set_shape(old.shape)
        return distance * 2, joined

    if isinstance(count, int):
        for power in range(max(count - 1, 0).bit_length()):
            parts = combine(2**power, parts)[1]
    else:
        parts = while_loop(lambda distance, _: distance < count, combine, (1, parts))[1]
    return _refilled(elems, [shaping.flip(x, axis) if reverse else x for x in parts])
