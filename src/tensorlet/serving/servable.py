"""One loaded version of a model, and its signatures as requests see them."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from tensorlet.core import errors
from tensorlet.core.dtypes import Array
from tensorlet.core.specs import TensorSpec
from tensorlet.proto import serving as pb
from tensorlet.serving.configs import Batching

DEFAULT_SIGNATURE = "serving_default"

Arrays: TypeAlias = dict[str, Array]


@dataclass(eq=False, slots=True)
class Endpoint:
    """A signature that can be called."""

    name: str
    inputs: Mapping[str, TensorSpec]
    outputs: Mapping[str, TensorSpec]
    run: Callable[[Arrays], Arrays]
    optional: Collection[str] = ()
    """The inputs that have a default."""
    method_name: str | None = None
    """The one method that it may be used for, where that is checked."""
    is_repeatable: bool = False
    """Whether a call leaves no trace, so that it may be abandoned and made again."""
    quick_size: int = -1
    """The most input elements for which a call has lately been quick."""
    quick_calls: int = 0
    """How many calls on the event loop have been quick since the last slow one."""
    sample: Arrays | None = None
    """Inputs that it takes."""
    has_rows: bool = field(init=False)
    """Whether each tensor's first axis is open, or is 1, as in a model that was exported for a single row."""

    def __post_init__(self) -> None:
        declared = [spec.shape for spec in (*self.inputs.values(), *self.outputs.values()) if spec.shape is not None]
        self.has_rows = all(len(shape) and shape[0] in (None, 1) for shape in declared)


@dataclass(eq=False, slots=True)
class Servable:
    name: str
    version: int
    path: str
    endpoints: Mapping[str, Endpoint]
    definitions: pb.SignatureDefMap
    close: Callable[[], object]
    refusals: Mapping[str, errors.OpError]
    """Why its other signatures cannot be called."""
    batching: Batching | None = None
    users: int = 0
    """How many requests are inside a `with` on it. It is not closed before they have left."""

    def endpoint(self, name: str, missing: type[errors.OpError] = errors.InvalidArgumentError) -> Endpoint:
        name = name or DEFAULT_SIGNATURE
        if found := self.endpoints.get(name):
            return found
        if name in self.refusals:
            raise self.refusals[name].copy()
        raise missing(
            f"the model {self.name!r} has no signature {name!r:.200}; it has {errors.choices(self.endpoints)}"
        )

    def __enter__(self) -> "Servable":
        self.users += 1
        return self

    def __exit__(self, *exception: object) -> None:
        self.users -= 1
