"""The ops that take elements out of a dataset: iterators and reductions."""

import secrets
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.cancellation import current_step
from tensorlet.core.dtypes import Array, box
from tensorlet.core.environment import KernelContext
from tensorlet.core.ir import Function
from tensorlet.core.registry import Tag, no_gradient, op
from tensorlet.ops.datasets.dataset import (
    CAPTURES,
    ELEMENTS,
    METADATA,
    PLAIN,
    Element,
    Pull,
    Scope,
    Shapes,
    Types,
    check_shapes,
    check_types,
    dataset_of,
    ended,
    runner,
    scalar,
)
from tensorlet.ops.lists.optionals import Optional

_CONSUMES = Tag.EFFECT | Tag.BLOCKS
_POLL_SECONDS = 0.05
_GIVES = "(components: output_types)"


class Cursor:
    """The resource of an iterator: a pass over a dataset, from which threads take elements in turn."""

    def __init__(self, types: Types, sizes: Shapes, factory: Callable[[], Array] | None = None) -> None:
        self.types, self.shapes = types, sizes
        self._factory = factory
        self._pull: Pull | None = None
        self._lock = threading.RLock()

    def start(self, variant: Array) -> None:
        dataset = dataset_of(variant)
        check_types("the dataset's elements", dataset.types, self.types)
        if not all(map(shapes.compatible, dataset.shapes, self.shapes)):
            shown = [", ".join(map(shapes.show, sizes)) for sizes in (dataset.shapes, self.shapes)]
            raise errors.InvalidArgumentError(f"the dataset has the shapes {shown[0]}, but the iterator {shown[1]}")
        self._pull = dataset.open(Scope())

    def next(self) -> Element | None:
        while not self._lock.acquire(timeout=_POLL_SECONDS):
            current_step().check()
        try:
            if self._pull is None and self._factory:
                self.start(self._factory())
            if (pull := self._pull) is None:
                raise errors.FailedPreconditionError("the iterator has not been initialized; run its initializer first")
            if (element := pull()) is None and self._pull is pull:
                self._pull = ended
            return element
        finally:
            self._lock.release()

    def __repr__(self) -> str:
        return f"<iterator of ({', '.join(map(str, self.types))})>"


def _cursor(handle: Array) -> Cursor:
    if not isinstance(held := scalar(handle, "the iterator"), Cursor):
        raise errors.InvalidArgumentError(f"expected an iterator, got {held!r}")
    return held


def named_resource(ctx: KernelContext, container: str, shared_name: str, create: Callable[[], Any]) -> Array:
    """The resource of this name or, without a name, the node's own."""
    return box(ctx.env.resources.get_or_create(container, shared_name, create) if shared_name else ctx.state(create))


def _scalar_shape(*_: object) -> tuple[()]:
    return ()


def _element_shapes(*_: object, output_shapes: Shapes) -> list[shapes.Shape]:
    return list(output_shapes)


_NAMED = f"shared_name: string; container: string; {ELEMENTS}"


@op("Iterator() -> (handle: resource)", _NAMED, shape=_scalar_shape, tags=Tag.HANDLE)
@op("IteratorV2() -> (handle: resource)", _NAMED, shape=_scalar_shape, tags=Tag.HANDLE)
@op(
    "OneShotIterator() -> (handle: resource)",
    f"dataset_factory: func; {ELEMENTS}; container: string = ''; shared_name: string = ''",
    shape=_scalar_shape,
    tags=Tag.HANDLE,
)
def named_iterator(
    *,
    shared_name: str,
    container: str,
    output_types: Types,
    output_shapes: Shapes,
    dataset_factory: Function | None = None,
    ctx: KernelContext,
) -> Array:
    def create() -> Cursor:
        run = dataset_factory and runner(dataset_factory, (), (), (dtypes.variant,), ctx)(Scope())
        return Cursor(output_types, output_shapes, (lambda: run()[0]) if run else None)

    handle = named_resource(ctx, container, shared_name, create)
    check_types("the iterator's elements", _cursor(handle).types, output_types)
    return handle


@op("AnonymousIterator() -> (handle: resource)", ELEMENTS, shape=_scalar_shape, tags=Tag.READS)
@op("AnonymousIteratorV3() -> (handle: resource)", ELEMENTS, shape=_scalar_shape, tags=Tag.READS)
def anonymous_iterator(*, output_types: Types, output_shapes: Shapes) -> Array:
    return box(Cursor(output_types, output_shapes))


@op("AnonymousIteratorV2() -> (handle: resource, deleter: variant)", ELEMENTS, shape=lambda: [(), ()], tags=Tag.READS)
def anonymous_iterator_v2(*, output_types: Types, output_shapes: Shapes) -> tuple[Array, Array]:
    return box(Cursor(output_types, output_shapes)), box(None)


@op("DeleteIterator(handle: resource, deleter: variant)", tags=Tag.READS)
def delete_iterator(handle: Array, deleter: Array) -> None:
    """An iterator lives as long as its handles."""


@op("MakeIterator(dataset: variant, iterator: resource)", tags=_CONSUMES)
def make_iterator(dataset: Array, iterator: Array) -> None:
    _cursor(iterator).start(dataset)


def _next(iterator: Array, types: Types, sizes: Shapes) -> Element | None:
    cursor = _cursor(iterator)
    check_types("the iterator's elements", cursor.types, types)
    if (element := cursor.next()) is not None:
        check_shapes(element, sizes)
    return element


@op(f"IteratorGetNext(iterator: resource) -> {_GIVES}", ELEMENTS, shape=_element_shapes, tags=_CONSUMES)
@op(f"IteratorGetNextSync(iterator: resource) -> {_GIVES}", ELEMENTS, shape=_element_shapes, tags=_CONSUMES)
def iterator_get_next(iterator: Array, *, output_types: Types, output_shapes: Shapes) -> Element:
    if (element := _next(iterator, output_types, output_shapes)) is None:
        raise errors.OutOfRangeError("End of sequence")
    return element


@op(
    "IteratorGetNextAsOptional(iterator: resource) -> (optional: variant)",
    ELEMENTS,
    shape=_scalar_shape,
    tags=_CONSUMES,
)
def iterator_get_next_as_optional(iterator: Array, *, output_types: Types, output_shapes: Shapes) -> Optional:
    return Optional(tuple(_next(iterator, output_types, output_shapes) or ()))


def _by_string(ctx: KernelContext) -> Any:
    """The iterators that have a string handle. It means nothing in another session or model."""
    return KernelContext(ctx.env, None, Cursor).state(weakref.WeakValueDictionary)


@op("IteratorToStringHandle(resource_handle: resource) -> (string_handle: string)", shape=_scalar_shape, tags=Tag.READS)
def iterator_to_string_handle(handle: Array, *, ctx: KernelContext) -> bytes:
    cursor, known = _cursor(handle), _by_string(ctx)
    name = next((name for name, held in list(known.items()) if held is cursor), secrets.token_hex(16).encode())
    known[name] = cursor
    return name


def iterator_from_string_handle(name: Array, *, output_types: Types, ctx: KernelContext) -> Array:
    if (cursor := _by_string(ctx).get(scalar(name, "string_handle"))) is None:
        raise errors.InvalidArgumentError(f"{name.item()!r:.80} is not the handle of an iterator here")
    check_types("the iterator's elements", cursor.types, output_types or cursor.types)
    return box(cursor)


for _version in "", "V2":
    op(
        f"IteratorFromStringHandle{_version}(string_handle: string) -> (resource_handle: resource)",
        "output_types: list(type) >= 0 = []; output_shapes: list(shape) >= 0 = []",
        shape=_scalar_shape,
        tags=Tag.READS,
        ignores="output_shapes",
    )(iterator_from_string_handle)


@op(
    f"ReduceDataset(input_dataset: variant, initial_state: Tstate, other_arguments: Targuments) -> {_GIVES}",
    f"f: func; Tstate: list(type) >= 1; {CAPTURES}; {ELEMENTS}; use_inter_op_parallelism: bool = True; {METADATA}",
    shape=_element_shapes,
    tags=_CONSUMES,
    ignores="use_inter_op_parallelism metadata",
)
def reduce_dataset(
    input_dataset: Array,
    state: list[Array],
    captured: list[Array],
    *,
    f: Function,
    Tstate: Types,
    output_types: Types,
    output_shapes: Shapes,
    ctx: KernelContext,
) -> list[Array]:
    source, scope = dataset_of(input_dataset), Scope()
    check_types("the parts of the state", Tstate, output_types)
    run = runner(f, Tstate + source.types, captured, Tstate, ctx)(scope)
    for element in iter(source.open(scope), None):
        state = run(*state, *element)
    check_shapes(state, output_shapes)
    return state


@op(
    f"DatasetToSingleElement(dataset: variant) -> {_GIVES}",
    PLAIN,
    shape=_element_shapes,
    tags=_CONSUMES,
    ignores="metadata",
)
def dataset_to_single_element(dataset: Array, *, output_types: Types, output_shapes: Shapes) -> Element:
    source = dataset_of(dataset)
    check_types("the dataset's elements", source.types, output_types)
    pull = source.open(Scope(streams=None))  # TensorFlow starts no seeded op again for this one.
    if (element := pull()) is None or pull() is not None:
        raise errors.InvalidArgumentError(f"the dataset has {'no' if element is None else 'more than one'} element")
    check_shapes(element, output_shapes)
    return element


@op(
    "DatasetCardinality(input_dataset: variant) -> (cardinality: int64)",
    "cardinality_options: string = ''",
    shape=_scalar_shape,
    ignores="cardinality_options",
)
@op("ExperimentalDatasetCardinality(input_dataset: variant) -> (cardinality: int64)", shape=_scalar_shape)
def dataset_cardinality(input_dataset: Array) -> Array:
    return np.array(dataset_of(input_dataset).cardinality, np.int64)


no_gradient(
    "IteratorGetNext", "IteratorGetNextSync", "IteratorGetNextAsOptional", "ReduceDataset", "DatasetToSingleElement"
)
