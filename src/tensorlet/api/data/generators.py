"""Python generators as the sources of datasets."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tensorlet.api.data import elements
from tensorlet.core import dtypes, errors, nest, shapes
from tensorlet.core.apply import current_mode, using
from tensorlet.core.composites import CompositeSpec
from tensorlet.core.dtypes import Array
from tensorlet.core.specs import TensorSpec
from tensorlet.core.tensor import Tensor, to_array
from tensorlet.ops.datasets.dataset import Element
from tensorlet.ops.datasets.sources import PythonSource
from tensorlet.runtime.context import Context, current_context

_END = object()


def signature(output_types: Any, output_shapes: Any, output_signature: Any) -> Any:
    """The spec of the elements, from either way of giving it."""
    if (output_signature is None) == (output_types is None) or (output_types is None and output_shapes is not None):
        raise errors.BadTypeError("give either output_signature, or output_types and perhaps output_shapes")
    if output_signature is not None:
        for leaf in elements.leaves_like(output_signature, output_signature):
            if not isinstance(leaf, TensorSpec | CompositeSpec):
                raise errors.BadTypeError(f"output_signature must hold specs in tuples and dicts, not {leaf!r:.200}")
        return output_signature
    types = nest.flatten(output_types)
    sizes = [None] * len(types) if output_shapes is None else elements.leaves_like(output_types, output_shapes)
    sizes = [[size] if isinstance(size, int) else size for size in sizes]
    return nest.pack_sequence_as(output_types, map(TensorSpec, sizes, types))


def source(generator: Callable[..., Iterable[Any]], spec: Any) -> Tensor:
    if not callable(generator):
        raise errors.BadTypeError(f"generator must be a function that gives an iterable, not {generator!r:.200}")
    context = current_context()
    held = PythonSource(lambda *args: _Pass(generator, args, spec, context))
    return current_mode().make_constant(dtypes.box(held), dtypes.variant)


class _Pass(Iterator[Element]):
    """Runs the generator eagerly, in whichever thread wants an element, and checks what it yields."""

    def __init__(
        self, generator: Callable[..., Iterable[Any]], args: tuple[Array, ...], spec: Any, context: Context
    ) -> None:
        def values() -> Iterator[Any]:
            yield from generator(*(arg.copy() if arg.ndim else arg[()] for arg in args))

        self._values, self._spec, self._context = values(), spec, context
        self._leaves = nest.flatten(spec)

    def __next__(self) -> Element:
        with using(self._context):
            try:
                value = next(self._values, _END)
            except errors.OpError:
                raise
            except Exception as error:
                kind = errors.InvalidArgumentError if isinstance(error, ValueError | TypeError) else errors.UnknownError
                raise kind(f"the generator raised {type(error).__name__}: {error}") from error
            if value is _END:
                raise StopIteration
            return list(map(_checked, elements.leaves_like(self._spec, value), self._leaves))


def _checked(value: Any, spec: Any) -> Array:
    """The flat tensor for one part of what was yielded."""
    if isinstance(spec, TensorSpec):
        array, _ = to_array(value.host_array() if isinstance(value, Tensor) else value, spec.dtype)
        if array.shape == spec.fact.shape or shapes.compatible(array.shape, spec.fact.shape):
            return array
        found = TensorSpec(array.shape, spec.dtype)
    else:
        found = elements.spec_of(value := elements.normalized(value))
        if elements.fits(found, spec):
            return elements.encode(value, spec)[0].host_array()
    raise errors.InvalidArgumentError(f"the generator yielded {found}, but {spec} was expected")
