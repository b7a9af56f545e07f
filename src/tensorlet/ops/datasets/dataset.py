"""The value that a dataset's variant holds, and what the kernels that make one share."""

import dataclasses
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from tensorlet.core import errors, registry, shapes
from tensorlet.core.cancellation import current_step
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.environment import Environment, KernelContext, Runner
from tensorlet.core.ir import Function
from tensorlet.core.registry import R, Tag
from tensorlet.core.resources import Var
from tensorlet.core.shapes import Shape
from tensorlet.ops.random.bits import Streams

Types: TypeAlias = tuple[DType, ...]
Shapes: TypeAlias = tuple[Shape, ...]
Element: TypeAlias = Sequence[Array]
Pull: TypeAlias = Callable[[], Element | None]
"""One pass over a dataset. It gives the next element, or None from the end on.

It is not a generator, which its first error would end: as in TensorFlow, a pass goes on after an element that failed.
"""

Opener: TypeAlias = Callable[["Scope"], Pull]
"""Starts a pass."""

AUTOTUNE = -1
INFINITE, UNKNOWN = -1, -2

ELEMENTS = "output_types: list(type) >= 1; output_shapes: list(shape) >= 1"
METADATA = "metadata: string = ''"
PLAIN = f"{ELEMENTS}; {METADATA}"
CAPTURES = "Targuments: list(type) >= 0"
DETERMINISTIC = "deterministic: string = 'default'"


@dataclasses.dataclass(frozen=True, slots=True)
class Scope:
    """What all the passes share that one iterator needs, as for `repeat`."""

    streams: Streams | None = dataclasses.field(default_factory=Streams)
    """None leaves seeded ops to go on from where the caller's last left off."""
    fuses_shuffles: bool = True
    """Whether TensorFlow would make one op of a shuffle and the repeat that follows it."""

    def part(self, key: Hashable) -> "Scope":
        """For one of several inputs, whose seeded ops draw apart from the others'."""
        return Scope(self.streams and self.streams.part(key), self.fuses_shuffles)


@dataclasses.dataclass(frozen=True, slots=True, eq=False)
class Dataset:
    """A sequence of elements. Nothing is computed until a pass is opened and pulled."""

    open: Opener
    types: Types
    shapes: Shapes
    cardinality: int = UNKNOWN
    is_shuffle: bool = False

    def like(self, open: Opener, cardinality: int = UNKNOWN) -> "Dataset":
        """A dataset of the same kind of elements."""
        return Dataset(open, self.types, self.shapes, cardinality)

    def __repr__(self) -> str:
        return f"<dataset of ({', '.join(map(str, self.types))})>"


def dataset_op(header: str, attrs: str = PLAIN, *, ignores: str = "", tags: Tag = Tag.NONE) -> Callable[[R], R]:
    """Defines an op that gives a dataset. Passes over one may share state, so no such op is folded or merged.

    Its kernel need not read the attributes that only describe the elements: the ops that take elements out check them.
    """

    def define(kernel: R) -> R:
        described = {name for name in ("output_types", "output_shapes", "metadata") if f" {name}:" in f" {attrs}"}
        unread = " ".join([ignores, *described.difference(registry.keyword_names(kernel))])
        record = registry.declare(
            f"{header} -> (handle: variant)", attrs, shape=lambda *_: (), tags=Tag.READS | tags, ignores=unread
        )
        record.kernel, record.gradient = kernel, registry.Gradient(None)
        return kernel

    return define


def dataset_of(variant: Array) -> Dataset:
    held = None if variant.ndim else variant.item()
    if not isinstance(held, Dataset):
        raise errors.InvalidArgumentError("the variant does not hold one dataset")
    return held


def scalar(value: Array, name: str, least: int | None = None) -> Any:
    if value.ndim:
        raise errors.InvalidArgumentError(f"{name} must be a scalar, not of shape {shapes.show(value.shape)}")
    if least is not None and value.item() < least:
        raise errors.InvalidArgumentError(f"{name} must be at least {least}, not {value.item()}")
    return value.item()


def check_types(what: str, actual: Iterable[DType], expected: Iterable[DType]) -> None:
    if (actual := tuple(actual)) != (expected := tuple(expected)):
        shown = [", ".join(map(str, types)) for types in (actual, expected)]
        raise errors.InvalidArgumentError(f"{what} are of ({shown[0]}), but ({shown[1]}) was expected")


def check_shapes(element: Element, expected: Shapes) -> None:
    for index, (component, shape) in enumerate(zip(element, expected, strict=True)):
        if component.shape != shape and not shapes.compatible(component.shape, shape):
            raise errors.InvalidArgumentError(
                f"component {index} of an element has the shape {shapes.show(component.shape)}, "
                f"but {shapes.show(shape)} was expected"
            )


def may_write(function: Function) -> bool:
    return any(op and op.may_write for op in map(registry.find, function.op_types))


def is_seeded(function: Function) -> bool:
    nodes = (node for reached in function.reachable() for node in reached.body.nodes)
    return any(node.attrs.get("seed") or node.attrs.get("seed2") for node in nodes)


def runner(
    function: Function, takes: Types, captured: Sequence[Array], gives: Types | None, ctx: KernelContext
) -> Callable[[Scope], Runner]:
    """Gives a pass its way to call a function on elements. That is compiled once, also where the op is interpreted."""
    params = [param.fact.dtype for param in function.params]
    own = max(0, len(params) - len(captured))
    check_types(f"the arguments of {function.name!r}", takes, params[:own])
    if [value.dtype for value in captured] != [dtype.numpy for dtype in params[own:]]:
        raise errors.InvalidArgumentError(f"{function!r} does not take the tensors that it is said to have captured")
    if gives is not None:
        check_types(f"the results of {function.name!r}", function.result_dtypes, gives)
    variables = [held for value in captured if value.size == 1 and isinstance(held := value.item(), Var)]
    if variables and may_write(function):
        for var in variables:
            var.volatile = True  # A plan that takes elements cannot see that this changes them.
    whole = (ctx.env.services.get(Environment) or ctx.env).prepare(function)
    run: Runner = (lambda *element: whole(*element, *captured)) if captured else whole
    if is_seeded(function):
        return lambda scope: scope.streams.part(ctx.key).bind(run) if scope.streams else run
    return lambda _: run


def pulling(elements: Iterator[Element]) -> Pull:
    """A pass over a source. Every element comes from one, so this is where endless work meets its deadline."""

    def pull() -> Element | None:
        current_step().check()
        return next(elements, None)

    return pull


def listed(elements: Sequence[Element], types: Types, sizes: Shapes) -> Dataset:
    return Dataset(lambda _: pulling(iter(elements)), types, sizes, len(elements))


def ended() -> None:
    """A pass that is over. Taking it for one's input releases that input's files and threads."""


def flattened(next_pass: Callable[[], Pull | None]) -> Pull:
    """The elements of one pass after another, until there is no further one."""
    current: Pull = ended

    def pull() -> Element | None:
        nonlocal current
        while (element := current()) is None:
            current = ended
            if (following := next_pass()) is None:
                return None
            current = following
        return element

    return pull
