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
        self._latest: tuple[list[Shape], ConcreteFunction] | None = None
        self._needs_sizes = False

    def select(self, given: Sequence[Tensor], batch_size_varies: bool) -> ConcreteFunction:
        exact: list[Shape] = [x.shape for x in given]
        if self._latest is not None and all(map(shapes.compatible, self._latest[0], exact)):
            return self._latest[1]
        wanted = exact if self._latest is None else list(map(shapes.relax, self._latest[0], exact))
        if batch_size_varies:
            wanted = [(None, *sizes[1:]) if sizes else sizes for sizes in wanted]
        if wanted != exact and not self._needs_sizes:
            try:
                specs = [TensorSpec(sizes, x.dtype) for sizes, x in zip(wanted, given, strict=True)]
                self._latest = wanted, self.function.get_concrete_function(*specs)
                return self._latest[1]
            except (errors.InvalidArgumentError, TypeError, ValueError):
                self._needs_sizes = True  # If the fault lies elsewhere, the next trace raises it.
        self._latest = exact, self.function.get_concrete_function(*given)
        return self._latest[1]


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
