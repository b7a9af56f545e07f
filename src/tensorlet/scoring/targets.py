"""What a record has to fill: the inputs of a function and the features of its tf.Examples."""

import contextlib
import dataclasses
import math
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from google.protobuf.message import DecodeError

from tensorlet import proto
from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.composites import describe
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.specs import TensorSpec
from tensorlet.functions.arguments import Input, respell
from tensorlet.model.features import Feature, example_features
from tensorlet.model.signatures import Signature
from tensorlet.scoring.cells import Values
from tensorlet.scoring.records import refuse


class Fed(NamedTuple):
    """An input's values for some records: an array with a row for each, or a list if their shapes may differ."""

    values: Array | list[Array]
    is_batched: bool = True
    """False if the input takes one record alone, with no axis for the batch."""


@dataclasses.dataclass(frozen=True, eq=False)
class Target:
    name: str
    input: str
    spec: TensorSpec
    """That of the input."""
    feature: Feature | None = None
    has_default: bool = False

    @property
    def dtype(self) -> DType:
        return self.feature.dtype if self.feature else self.spec.dtype

    @property
    def is_required(self) -> bool:
        return self.feature.is_required if self.feature else not self.has_default

    @property
    def shape(self) -> shapes.Shape:
        """That of one record."""
        if self.feature:
            return self.feature.shape
        return None if self.spec.shape is None else tuple(self.spec.shape)[1:]

    @property
    def size(self) -> int | None:
        return shapes.size(self.shape)

    def __str__(self) -> str:
        return f"{'feature' if self.feature else 'input'} {self.name!r}"

    def check(self, values: Values) -> None:
        """Refuses the records that lack a value, or give a feature the wrong number of them."""
        if self.is_required or self.feature is None:
            refuse(values.is_missing, lambda row: f"it has no value, and {self} has no default")
        if self.feature:
            counts, size, step = values.counts, self.size, max(self.feature.step, 1)
            takes = f"a multiple of {step}" if size is None else size
            is_wrong = counts % step != 0 if size is None else (counts != size) & ~values.is_missing
            refuse(is_wrong, lambda row: f"{self} takes {takes} values, not {counts[row]}")

    def arrange(self, values: Values) -> Fed:
        """The values of a plain input, each record in the input's shape."""
        flat = values.flat.to_numpy(zero_copy_only=False) if isinstance(values.flat, pa.Array) else values.flat
        given = values.shapes
        if (given == given[0]).all():
            kinds, which = given[:1], np.zeros(len(given), int)
        else:
            kinds, which = np.unique(given, axis=0, return_inverse=True)
        whole = None if self.spec.shape is None else tuple(self.spec.shape)
        fitted = [_fit(tuple(kind), self.shape) for kind in kinds.tolist()]
        is_batched = whole != () and any(shape is not None for shape in fitted)
        if not is_batched:
            fitted = [_fit(tuple(kind), whole) for kind in kinds.tolist()]
        refuse(
            np.array([shape is None for shape in fitted])[which],
            lambda row: f"{self} is {describe(self.spec)}, and cannot take {_describe(given[row].tolist())}",
        )
        if len(kinds) == 1:
            return Fed(flat.reshape(len(given), *fitted[0] or ()), is_batched)
        pieces = np.split(flat, np.cumsum(values.counts)[:-1])
        return Fed([piece.reshape(fitted[kind] or ()) for piece, kind in zip(pieces, which, strict=True)], is_batched)


def _fit(given: tuple[int, ...], wanted: shapes.Shape) -> tuple[int, ...] | None:
    """The shape that a record's values get. A flat list is folded, and axes of size 1 come and go."""
    if wanted is None or (len(given) == len(wanted) and shapes.compatible(given, wanted)):
        return given
    size, known = math.prod(given), math.prod(each for each in wanted if each is not None)
    long = [each for each in given if each != 1]
    places = [axis for axis, each in enumerate(wanted) if each != 1]
    if len(long) == len(places) and shapes.compatible(tuple(long), tuple(wanted[axis] for axis in places)):
        return tuple(long[places.index(axis)] if axis in places else 1 for axis in range(len(wanted)))
    if len(long) > 1 or wanted.count(None) > 1 or not known or size % known or (None not in wanted and size != known):
        return None
    return tuple(size // known if each is None else each for each in wanted)


def _describe(shape: list[int]) -> str:
    return "a single value" if not shape else f"a list of {shape[0]}" if len(shape) == 1 else f"the shape {shape}"


def split_constants(function: Signature, given: Mapping[str, Any]) -> tuple[dict[str, Any], proto.Features]:
    """The inputs that have one value for all records; or such features, if the only input is a tf.Example."""
    specs = function.structured_input_signature[1]
    given = respell(given, list(specs))
    if unknown := [key for key in given if key not in specs]:
        known = errors.choices(target.name for target in targets_of(function, ()))
        raise errors.NotFoundError(f"the model takes no {errors.choices(unknown)}; it takes {known}")
    for key, value in given.items():
        if isinstance(spec := specs[key], TensorSpec):  # Now, or the first record would be blamed.
            Input(f"input {key!r}", spec).accept(value)
    if len(specs) == 1 and given and example_features(function):
        [value] = given.values()
        with contextlib.suppress(ValueError, TypeError, DecodeError):
            return {}, proto.Example.FromString(np.array(value, object).item()).features
    return dict(given), proto.Example().features


def targets_of(function: Signature, given: Collection[str]) -> Iterator[Target]:
    """The inputs and features that have not been `given` one value for all records."""
    features = example_features(function)
    for key, spec in function.structured_input_signature[1].items():
        if key in given:
            continue
        if not isinstance(spec, TensorSpec) or spec.dtype in (dtypes.resource, dtypes.variant):
            raise errors.UnimplementedError(f"input {key!r} is {describe(spec)}, and records fill only dense tensors")
        if key in features:
            yield from (
                Target(name, key, spec, feature) for name, feature in features[key].items() if name not in given
            )
        else:
            yield Target(key, key, spec, has_default=key in function.defaults)
