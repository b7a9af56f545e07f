"""Compiling a model's step for the batches that it meets."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from tensorlet.core import errors, nest, shapes
from tensorlet.core.apply import convert
from tensorlet.core.composites import Composite
from tensorlet.core.shapes import Shape
from tensorlet.core.specs import TensorSpec
from tensorlet.core.tensor import Tensor
from tensorlet.functions.concrete import ConcreteFunction
from tensorlet.functions.polymorphic import PolymorphicFunction


def as_tensor(leaf: Any) -> Any:
    return leaf if leaf is None or isinstance(leaf, Composite) else convert(leaf)


class _Traces:
    """The traces of a step for batches of one structure, with one set of dtypes and ranks."""

    def __init__(self, python: Callable[[Any], Any], batch: Any) -> None:
        is_given = nest.map_structure(lambda leaf: leaf is not None, batch)

        def step(*given: Any) -> Any:
            remaining = iter(given)
            return python(nest.map_structure(lambda has_value: next(remaining) if has_value else None, is_given))

        self.function = PolymorphicFunction(step, None)
        self._traces: list[tuple[list[Shape], ConcreteFunction]] = []
        self._needs_sizes = False
        # Keras averages the losses of several outputs with the batch size that the trace knows. So to report what it
        # does on TensorFlow, each batch must meet the trace that it would meet there: the first that it fits.
        self._follows_tensorflow = isinstance(batch, tuple) and any(map(nest.is_nested, batch[1:2]))

    def select(self, given: Sequence[Tensor], batch_size_varies: bool) -> ConcreteFunction:
        exact: list[Shape] = [x.shape for x in given]
        for accepted, concrete in self._traces:
            if all(map(shapes.compatible, accepted, exact)):
                return concrete
        wanted = list(map(shapes.relax, self._traces[-1][0], exact)) if self._traces else exact
        if batch_size_varies and not self._follows_tensorflow:
            wanted = [(None, *sizes[1:]) if sizes else sizes for sizes in wanted]
        if wanted != exact and not self._needs_sizes:
            try:
                return self._trace(wanted, given)
            except (errors.InvalidArgumentError, TypeError, ValueError):
                self._needs_sizes = True  # If the fault lies elsewhere, the next trace raises it.
        return self._trace(exact, given)

    def _trace(self, sizes: list[Shape], given: Sequence[Tensor]) -> ConcreteFunction:
        specs = [TensorSpec(shape, x.dtype) for shape, x in zip(sizes, given, strict=True)]
        concrete = PolymorphicFunction(self.function.python_function, specs).get_concrete_function()
        # A trace that the new one covers is dropped where it can be, since its plan holds a copy of the weights.
        kept = self._traces if self._follows_tensorflow or self._needs_sizes else []
        self._traces = [*kept, (sizes, concrete)]
        return concrete


class CompiledStep:
    """A step is traced for the sizes of its first batch. A size that turns out to vary is left open from then on."""

    def __init__(self, step: Callable[[Any], Any]) -> None:
        self._step = step
        self._by_kind: dict[Hashable, _Traces] = {}

    def __call__(self, batch: Any, batch_size_varies: bool = False) -> Any:
        leaves = list(map(as_tensor, nest.flatten(batch)))
        kind = nest.outline(batch), *(x if x is None else (x.dtype, len(x.shape)) for x in leaves)
        if (traces := self._by_kind.get(kind)) is None:
            traces = self._by_kind.setdefault(kind, _Traces(self._step, batch))
        given = [x for x in leaves if x is not None]
        if any(isinstance(x, Composite) for x in given):
            return traces.function(*given)
        return traces.select(given, batch_size_varies).call_flat(given)
