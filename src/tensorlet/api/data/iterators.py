"""Iterators over datasets, and the optional elements that they can give."""

import weakref
from typing import Any, Self

from tensorlet.api.data import elements
from tensorlet.api.data.elements import ContainerSpec
from tensorlet.core import dtypes, errors, nest
from tensorlet.core.apply import Mode, current_mode, raw
from tensorlet.core.specs import TensorSpec
from tensorlet.core.tensor import HostTensor, Tensor
from tensorlet.functions.wrappers import Wrapper
from tensorlet.ops.datasets.dataset import UNKNOWN, dataset_of
from tensorlet.ops.datasets.iterators import Cursor

# A trace records each `next`, so an unconverted loop over a dataset is unrolled, and perhaps never stops.
MAX_TRACED_ELEMENTS = 1000


class Optional(Wrapper):
    """An element, or nothing."""

    def __init__(self, variant: Tensor, element_spec: Any) -> None:
        self.wrapped, self.element_spec = variant, element_spec

    @classmethod
    def from_value(cls, value: Any) -> Self:
        spec = elements.spec_of(element := elements.normalized(value))
        return cls(raw.OptionalFromValue(elements.encode(element, spec)), spec)

    @classmethod
    def empty(cls, element_spec: Any) -> Self:
        return cls(raw.OptionalNone(), element_spec)

    def has_value(self, name: str | None = None) -> Any:
        return raw.OptionalHasValue(self.wrapped)

    def get_value(self, name: str | None = None) -> Any:
        flat = raw.OptionalGetValue(self.wrapped, **elements.attrs(self.element_spec))
        return elements.decode(self.element_spec, iter(flat))

    def type_spec(self) -> ContainerSpec:
        return OptionalSpec(self.element_spec)


class OptionalSpec(ContainerSpec):
    """The spec of an optional."""

    def wrap(self, tensor: Tensor) -> Optional:
        return Optional(tensor, self.element_spec)


class Iterator(Wrapper):
    """One pass over a dataset. `iter(dataset)` makes it, and threads and traced functions may share it."""

    element_spec: Any = None

    def __init__(self, handle: Tensor, element_spec: Any) -> None:
        self.element_spec = element_spec
        self.wrapped = handle
        self._attrs = elements.attrs(element_spec)
        self._cursor: Cursor | None = handle.array.item() if isinstance(handle, HostTensor) else None
        self._length = UNKNOWN
        """For an iterator that was made in a trace, how many elements it has."""
        self._traced = weakref.WeakKeyDictionary[Mode, int]()

    @classmethod
    def over(cls, variant: Tensor, element_spec: Any) -> Self:
        iterator = cls(handle := raw.AnonymousIteratorV3(**elements.attrs(element_spec)), element_spec)
        raw.MakeIterator(variant, handle)
        if isinstance(variant, HostTensor) and not current_mode().is_eager:
            iterator._length = dataset_of(variant.array).cardinality
        return iterator

    def type_spec(self) -> ContainerSpec:
        return IteratorSpec(self.element_spec)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        mode = current_mode()
        if not mode.is_eager:
            self._count_traced(mode)
            return self.get_next()
        # Where nothing could tell, this does what the op does without the cost of applying it.
        if self._cursor is not None and (host := mode.plain_host()):
            if (element := self._cursor.next()) is None:
                raise StopIteration
            tensors = map(HostTensor, element, self._cursor.types, [host] * len(element))
            return elements.decode(self.element_spec, tensors)
        if not (optional := self.get_next_as_optional()).has_value():
            raise StopIteration
        return optional.get_value()

    next = __next__

    def get_next(self, name: str | None = None) -> Any:
        """The next element. At the end it raises OUT_OF_RANGE."""
        return elements.decode(self.element_spec, iter(raw.IteratorGetNext(self.wrapped, **self._attrs)))

    def get_next_as_optional(self) -> Optional:
        """The next element, or at the end nothing."""
        return Optional(raw.IteratorGetNextAsOptional(self.wrapped, **self._attrs), self.element_spec)

    def _count_traced(self, trace: Mode) -> None:
        count = self._traced[trace] = self._traced.get(trace, 0) + 1
        if 0 <= self._length < count:
            raise StopIteration
        if count > MAX_TRACED_ELEMENTS:
            raise errors.BadStateError(
                f"a Python loop in a traced function can take at most {MAX_TRACED_ELEMENTS} elements, of a dataset "
                "of known length from the enclosing scope; use dataset.reduce, or loop outside the function"
            )


class IteratorSpec(ContainerSpec):
    """The spec of an iterator."""

    tensor_spec = TensorSpec((), dtypes.resource)

    def wrap(self, tensor: Tensor) -> Iterator:
        return Iterator(tensor, self.element_spec)


class NumpyIterator:
    """An iterator that gives arrays in place of tensors. Sparse and ragged tensors stay as they are."""

    def __init__(self, iterator: Iterator) -> None:
        if any(isinstance(leaf, ContainerSpec) for leaf in nest.flatten(iterator.element_spec)):
            raise errors.BadTypeError("as_numpy_iterator cannot give datasets or optionals; flat_map joins windows")
        self._iterator = iterator

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return _as_numpy(next(self._iterator))

    next = __next__


def _as_numpy(value: Any, _: None = None) -> Any:
    if isinstance(value, Tensor):
        array = value.__array__()  # Read-only, since the dataset may still hold it.
        return array if array.ndim else array[()]
    return nest.map_children(_as_numpy, value, None) if nest.is_nested(value) else value
