"""The argument matcher: binds a call's arguments to parameters, and checks them against those of a trace."""

import dataclasses
import enum
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors, nest, shapes
from tensorlet.core.apply import convert
from tensorlet.core.composites import (
    Composite,
    CompositeSpec,
    RaggedTensorSpec,
    SparseTensor,
    Spec,
    describe,
)
from tensorlet.core.specs import HandleSpec, TensorSpec
from tensorlet.core.tensor import Operand, to_array
from tensorlet.functions.wrappers import Wrapper, WrapperSpec, flat_specs
from tensorlet.runtime.borrowing import Borrowed, may_borrow
from tensorlet.runtime.calls import Argument
from tensorlet.runtime.variable import Variable


@dataclasses.dataclass(frozen=True)
class Parameters:
    """The Python signature of a function. A file stores one too, whose names need not be identifiers."""

    positional: Sequence[str] = ()
    keyword_only: Sequence[str] = ()
    defaults: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    varargs: str | None = "args"
    varkw: str | None = "kwargs"

    @classmethod
    def of(cls, python: Callable[..., Any]) -> "Parameters":
        found, kind = inspect.signature(python).parameters.values(), inspect.Parameter

        def names(*kinds: Any) -> list[str]:
            return [parameter.name for parameter in found if parameter.kind in kinds]

        defaults = {parameter.name: parameter.default for parameter in found if parameter.default is not kind.empty}
        varargs, varkw = (next(iter(names(rest)), None) for rest in (kind.VAR_POSITIONAL, kind.VAR_KEYWORD))
        positional = names(kind.POSITIONAL_ONLY, kind.POSITIONAL_OR_KEYWORD)
        return cls(positional, names(kind.KEYWORD_ONLY), defaults, varargs, varkw)

    def bind(self, args: Sequence[Any], keywords: Mapping[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments as traces record them: with defaults, and by position wherever possible."""
        if self.varargs is None and len(args) > len(self.positional):
            raise errors.BadTypeError(f"takes {len(self.positional)} positional arguments, not {len(args)}")
        if twice := [name for name in self.positional[: len(args)] if name in keywords]:
            raise errors.BadTypeError(f"got {errors.choices(twice)} twice")
        later = self.positional[len(args) :]
        declared = (*later, *self.keyword_only)
        named = {name: self.defaults[name] for name in declared if name in self.defaults} | dict(keywords)
        if self.varkw is None and (unknown := [name for name in keywords if name not in declared]):
            raise errors.BadTypeError(f"has no parameter {errors.choices(unknown)}")
        if missing := [name for name in declared if name not in named]:
            raise errors.BadTypeError(f"is missing the argument {errors.choices(missing)}")
        return (*args, *[named.pop(name) for name in later]), named


def sanitize(name: str) -> str:
    """The identifier by which TensorFlow knows a keyword such as "user-id"."""
    name = "".join(letter if letter.isalnum() else "_" for letter in name)
    return name if name[:1].isalpha() else f"arg_{name}"


def respell(keywords: Mapping[str, Any], declared: Sequence[str]) -> dict[str, Any]:
    """The keywords under their declared names, where one alone sanitises as they do."""
    renamed: dict[str, Any] = {}
    for key, value in keywords.items():
        is_open = key not in declared and isinstance(key, str)
        alike = [name for name in declared if sanitize(name) == sanitize(key)] if is_open else []
        if (name := alike[0] if len(alike) == 1 else key) in renamed:
            raise errors.BadTypeError(f"got {name!r} twice")
        renamed[name] = value
    return renamed


class Input:
    """The check of one plain tensor that a function takes."""

    __slots__ = ("_label", "_last_shape", "_shape", "_storage", "spec")

    def __init__(self, label: str, spec: TensorSpec) -> None:
        self.spec = spec
        self._label = label
        self._shape = spec.shape
        self._storage = None if spec.dtype.numpy.hasobject else spec.dtype.numpy
        self._last_shape: object = NotImplemented

    def accept(self, value: Any) -> Argument:
        # An unpickled array has a dtype object of its own.
        if type(value) is not np.ndarray or self._storage is None or value.dtype != self._storage:
            argument = self._convert(value)
        else:
            argument = Borrowed(value) if may_borrow(value) else value.copy()
        if self._shape is not None and (shape := argument.shape) != self._last_shape:
            if not shapes.compatible(self._shape, shape):
                raise self._refusal(f"got the shape {shapes.show(shape)}")
            self._last_shape = shape
        return argument

    def _convert(self, value: Any) -> Argument:
        dtype = self.spec.dtype
        try:
            if not isinstance(value, (Operand, list, tuple)):
                if dtype in (dtypes.resource, dtypes.variant):
                    raise errors.BadTypeError(f"got a {type(value).__name__}")
                return to_array(value, dtype)[0]
            tensor = convert(value, dtype)
        except errors.InvalidArgumentError as error:
            raise self._refusal(error.message) from None
        if tensor.dtype is not dtype:
            raise self._refusal(f"got a tensor of {tensor.dtype}")
        return tensor

    def _refusal(self, reason: str) -> errors.OpError:
        return errors.BadTypeError(f"{self._label} must be {describe(self.spec)}: {reason}")


def split(label: str, spec: CompositeSpec, value: Any) -> list[Any]:
    """The components of a sparse or ragged argument."""
    try:
        return spec.split(value)
    except errors.InvalidArgumentError as error:
        raise errors.BadTypeError(f"{label} must be {describe(spec)}: {error.message}") from None


class Conversion(enum.IntEnum):
    """How far arguments must be converted to fit a trace. Of several traces, the first that needs least is run."""

    NONE = 0
    PYTHON = 1
    """Python values become tensors. TensorFlow goes no further."""
    LENIENT = 2
    """An array changes its dtype, a list stands for a tuple, or plain values stand for a composite tensor."""


class Matcher:
    """The arguments that a function was traced with: specs, and Python values that a call must repeat."""

    def __init__(self, names: Sequence[str], args: Sequence[Any], keywords: Mapping[str, Any]) -> None:
        names = [*names[: len(args)], *map(str, range(len(names), len(args)))]
        self._count, self._keywords = len(args), sorted(keywords)
        self.named = [*zip(names, args, strict=True), *((key, keywords[key]) for key in self._keywords)]
        self.inputs = [Input(f"argument {name!r}", spec) for name, held in self.named for spec in flat_specs(held)]

    def flatten(self, args: Sequence[Any], keywords: Mapping[str, Any]) -> tuple[Conversion, list[Any]]:
        """Takes bound arguments, and gives one value for each plain tensor of the trace, with what they will need."""
        if len(args) != self._count:
            raise errors.BadTypeError(f"takes {self._count} positional arguments, not {len(args)}")
        if (
            sorted(keywords) != self._keywords
            and sorted(keywords := respell(keywords, self._keywords)) != self._keywords
        ):
            wanted, given = errors.choices(self._keywords), errors.choices(keywords)
            raise errors.BadTypeError(f"takes the further keywords {wanted}, not {given}")
        flat: list[Any] = []
        pairs = zip(self.named, [*args, *map(keywords.get, self._keywords)], strict=True)
        return max([_match(name, held, value, flat) for (name, held), value in pairs], default=Conversion.NONE), flat

    def accept(self, flat: Sequence[Any]) -> list[Argument]:
        return [check.accept(value) for check, value in zip(self.inputs, flat, strict=True)]

    def __str__(self) -> str:
        return ", ".join(f"{repr(name)[1:-1]}={show(held)}" for name, held in self.named)


def _match(name: str, traced: Any, value: Any, flat: list[Any]) -> Conversion:
    """Adds the values for the tensors of a traced argument to `flat`. All else in it must be as it was traced."""
    if isinstance(traced, WrapperSpec):
        if isinstance(value, Wrapper) and traced.is_compatible_with(value):
            flat.append(value.wrapped)
            return Conversion.NONE
    elif isinstance(traced, TensorSpec):
        held = traced.element if isinstance(traced, HandleSpec) and isinstance(value, Variable) else None
        if held is None or (held.dtype is value.dtype and shapes.compatible(held.shape, value.shape)):
            flat.append(value)
            return _conversion(traced, value)
    elif isinstance(traced, CompositeSpec):
        parts = split(f"argument {name!r}", traced, value)
        # A ragged tensor's shape is that of its components, which have their own checks.
        if isinstance(traced, RaggedTensorSpec) or shapes.compatible(traced.shape, _dense_shape(value, parts[-1])):
            flat += parts
            return Conversion.NONE if isinstance(value, Composite) else Conversion.LENIENT
    elif isinstance(traced, Mapping):
        if isinstance(value, Mapping) and traced.keys() == value.keys():
            return max([_match(name, traced[key], value[key], flat) for key in sorted(traced)], default=Conversion.NONE)
    elif isinstance(traced, (list, tuple)):
        if isinstance(value, (list, tuple)) and len(traced) == len(value):
            own = Conversion.NONE if _sequence_kind(traced) == _sequence_kind(value) else Conversion.LENIENT
            return max([own, *[_match(name, held, item, flat) for held, item in zip(traced, value, strict=True)]])
    elif value is traced or (not hasattr(value, "dtype") and not hasattr(traced, "dtype") and value == traced):
        return Conversion.NONE
    raise errors.BadTypeError(f"argument {name!r} must be {show(traced)}, not {value!r:.80}")


def _conversion(spec: TensorSpec, value: Any) -> Conversion:
    if isinstance(value, Operand):
        return Conversion.NONE
    if (dtype := getattr(value, "dtype", None)) is None:
        return Conversion.PYTHON
    return Conversion.NONE if spec.dtype is dtypes.string or dtype == spec.dtype.numpy else Conversion.LENIENT


def _dense_shape(sparse: Any, sizes: Any) -> shapes.Shape:
    return sparse.shape if isinstance(sparse, SparseTensor) else convert(sizes, dtypes.int64).fact.ints()


def _sequence_kind(sequence: Sequence[Any]) -> Any:
    return isinstance(sequence, list), getattr(sequence, "_fields", None)


def show(structure: Any) -> str:
    """A short description of specs, or of the values given for them."""
    if isinstance(structure, Spec):
        return describe(structure)
    if isinstance(structure, dict):
        return "{" + ", ".join(f"{key!r}: {show(item)}" for key, item in structure.items()) + "}"
    return "[" + ", ".join(map(show, structure)) + "]" if nest.is_nested(structure) else f"{structure!r:.80}"
