"""Compiling a model's step for the batches that it meets."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from keras.src import tree

from tensorlet.core import errors, nest, shapes
from tensorlet.core.shapes import Shape
from tensorlet.core.specs import TensorSpec
from tensorlet.core.tensor import Tensor
from tensorlet.functions.concrete import ConcreteFunction
from tensorlet.functions.polymorphic import PolymorphicFunction
from tensorlet.keras.backend.tensors import convert_to_tensor


class _Traces:
    """The traces of a step for batches of one structure and one set of dtypes."""

    def __init__(self) -> None:
        self.general: tuple[list[Shape], ConcreteFunction] | None = None
        """The one that the next batches are likely to fit, with the shapes that it takes."""
        self.needs_sizes = False
        """Whether the step failed to trace with open sizes."""


class CompiledStep:
    """A step is traced for the sizes of its first batch. A size that turns out to vary is left open from then on."""

    def __init__(self, step: Callable[[Any], Any]) -> None:
        self._step = step
        self._by_kind: dict[Hashable, tuple[PolymorphicFunction, _Traces]] = {}

    def __call__(self, batch: Any, batch_size_varies: bool = False) -> Any:
        leaves = nest.flatten(batch)
        given = [convert_to_tensor(leaf) for leaf in leaves if leaf is not None]
        kind = nest.outline(batch), *(leaf is None for leaf in leaves), *((x.dtype, x.ndim) for x in given)
        if kind not in self._by_kind:
            self._by_kind[kind] = self._flat_function(nest.map_structure(lambda x: x is not None, batch)), _Traces()
        return self._select(*self._by_kind[kind], given, batch_size_varies).call_flat(given)

    def _flat_function(self, is_given: Any) -> PolymorphicFunction:
        python = self._step

        def step(*given: Tensor) -> Any:
            remaining = iter(given)
            return python(
                tree.lists_to_tuples(nest.map_structure(lambda has: next(remaining) if has else None, is_given))
            )

        return PolymorphicFunction(step, None)

    @staticmethod
    def _select(
        function: PolymorphicFunction, traces: _Traces, given: Sequence[Tensor], batch_size_varies: bool
    ) -> ConcreteFunction:
        exact: list[Any] = [x.shape for x in given]
        if traces.general is not None and all(map(shapes.compatible, traces.general[0], exact)):
            return traces.general[1]
        wanted = exact if traces.general is None else list(map(shapes.relax, traces.general[0], exact))
        if batch_size_varies:
            wanted = [(None, *sizes[1:]) if sizes else sizes for sizes in wanted]
        if wanted != exact and not traces.needs_sizes:
            try:
                specs = [TensorSpec(sizes, x.dtype) for sizes, x in zip(wanted, given, strict=True)]
                traces.general = wanted, function.get_concrete_function(*specs)
                return traces.general[1]
            except (errors.InvalidArgumentError, TypeError, ValueError):
                traces.needs_sizes = True  # If it was another fault, the next trace raises it.
        traces.general = exact, function.get_concrete_function(*given)
        return traces.general[1]
