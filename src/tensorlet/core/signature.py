"""An op's arguments and attributes, and the short notation that declares them.

    "ConcatV2(values: N * T, axis: Tidx) -> (output: T)"
    "N: int >= 2; T: type; Tidx: indices = int32"

An argument's type is a dtype or an attribute, with `N *` for a list of one type and `Ref(T)` for a TF1 variable. An
attribute's kind is int, float, bool, string, bytes, shape, tensor, func, type, a choice of strings ('SAME'|'VALID'), a
choice of dtypes and `TYPE_GROUPS` (floats|int32), or a list(...) of one of these. A bytes attribute is a string that
reaches the kernel as `bytes`.
"""

import ast
import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.dtypes import DType

Attrs: TypeAlias = Mapping[str, Any]
Item = TypeVar("Item")

REQUIRED: Any = object()

TYPE_GROUPS = {
    "floats": {dtype for dtype in dtypes.ALL if dtype.is_floating},
    "complex": {dtype for dtype in dtypes.ALL if dtype.is_complex},
    "ints": {dtype for dtype in dtypes.ALL if dtype.is_integer},
    "signed": {dtype for dtype in dtypes.ALL if dtype.is_integer and not dtype.is_unsigned},
    "reals": {dtype for dtype in dtypes.ALL if dtype.is_integer or dtype.is_floating},
    "numbers": {dtype for dtype in dtypes.ALL if dtype.is_integer or dtype.is_floating or dtype.is_complex},
    "quantized": {dtype for dtype in dtypes.ALL if dtype.is_quantized},
    "indices": {dtypes.int32, dtypes.int64},
}
_KINDS = ("int", "float", "bool", "string", "bytes", "shape", "tensor", "func", "type")


def as_text(value: str | bytes) -> str:
    """A string attribute as graphs hold it. Bytes that are not UTF-8 survive the trip back through `as_bytes`."""
    return value if isinstance(value, str) else value.decode("utf-8", "surrogateescape")


def as_bytes(value: str | bytes) -> bytes:
    return value.encode("utf-8", "surrogateescape") if isinstance(value, str) else value


class Attr(NamedTuple):
    """The declaration of one attribute."""

    name: str
    kind: str
    is_list: bool = False
    allowed: frozenset[Any] | None = None
    minimum: int | None = None
    default: Any = REQUIRED

    def check(self, value: Any) -> Any:
        """The value in its standard form: lists are tuples, types are DTypes and strings are `str`."""
        try:
            if self.is_list and isinstance(value, str | bytes):
                raise TypeError
            checked: Any = tuple(map(self._check_one, value)) if self.is_list else self._check_one(value)
        except (TypeError, ValueError):
            kind = f"list({self.kind})" if self.is_list else self.kind
            raise errors.InvalidArgumentError(
                f"attribute {self.name!r} must be of kind {kind}, not {value!r}"
            ) from None
        if self.minimum is not None and (len(checked) if self.is_list else checked) < self.minimum:
            what = "the length of attribute" if self.is_list else "attribute"
            raise errors.InvalidArgumentError(f"{what} {self.name!r} must be at least {self.minimum}, not {value!r}")
        return checked

    def _check_one(self, value: Any) -> Any:
        match self.kind:
            case "type":
                value = dtypes.as_dtype(value)
            case "int" if not isinstance(value, bool):
                value = operator.index(value)
            case "float" if not isinstance(value, str | bytes | bool):
                with np.errstate(over="ignore"):
                    value = float(np.float32(value))  # Files hold single precision, so every path must.
            case "bool" if isinstance(value, bool | np.bool_):
                value = bool(value)
            case "string" | "bytes" if isinstance(value, str | bytes):
                value = as_text(value)
            case "shape":
                value = shapes.as_shape(value)
            case "tensor":
                value = np.asarray(value)
            case "func" if hasattr(value, "result_dtypes"):
                pass
            case _:
                raise TypeError
        if self.allowed is not None and value not in self.allowed:
            allowed = ", ".join(sorted(map(str, self.allowed)))
            raise errors.InvalidArgumentError(f"attribute {self.name!r} cannot be {str(value)!r}; it may be {allowed}")
        return value


@dataclass(frozen=True, slots=True)
class Arg:
    """The declaration of one input or output."""

    name: str
    dtype: DType | None = None
    type_attr: str | None = None
    count_attr: str | None = None
    types_attr: str | None = None
    is_ref: bool = False

    @property
    def is_list(self) -> bool:
        return self.count_attr is not None or self.types_attr is not None

    def count(self, attrs: Attrs) -> int:
        if self.count_attr:
            return int(attrs[self.count_attr])
        return len(attrs[self.types_attr]) if self.types_attr else 1

    def declared_dtypes(self, attrs: Attrs) -> list[DType]:
        if self.types_attr:
            return list(attrs[self.types_attr])
        return [attrs[self.type_attr] if self.type_attr else self.dtype] * self.count(attrs)  # type: ignore[list-item]

    def dtypes(self, attrs: Attrs) -> list[DType]:
        """The dtypes at run time, where a reference is the handle of its variable."""
        return [dtypes.resource] * self.count(attrs) if self.is_ref else self.declared_dtypes(attrs)


class OpSignature(NamedTuple):
    """An op's inputs, outputs and attributes."""

    inputs: tuple[Arg, ...]
    outputs: tuple[Arg, ...]
    attrs: dict[str, Attr]

    def input_dtypes(self, attrs: Attrs) -> list[DType]:
        return [dtype for arg in self.inputs for dtype in arg.dtypes(attrs)]

    def output_dtypes(self, attrs: Attrs) -> list[DType]:
        return [dtype for arg in self.outputs for dtype in arg.dtypes(attrs)]

    def complete(self, given: Attrs) -> dict[str, Any]:
        """Checks the attributes and fills in the defaults."""
        if unknown := given.keys() - self.attrs.keys():
            raise errors.InvalidArgumentError(
                f"unknown attribute {errors.choices(sorted(unknown))}; the attributes are {errors.choices(self.attrs)}"
            )
        attrs = {}
        for name, attr in self.attrs.items():
            if name in given:
                attrs[name] = attr.check(given[name])
            elif attr.default is REQUIRED:
                raise errors.InvalidArgumentError(f"attribute {name!r} is missing")
            else:
                attrs[name] = attr.default
        return attrs


def group(args: Sequence[Arg], attrs: Attrs, flat: Sequence[Item]) -> list[Any]:
    """Regroups a flat run of tensors into one item per argument, with a list for each list argument."""
    grouped: list[Any] = []
    start = 0
    for arg in args:
        count = arg.count(attrs)
        grouped.append(list(flat[start : start + count]) if arg.is_list else flat[start])
        start += count
    return grouped


def flatten(args: Sequence[Arg], grouped: Any) -> list[Any]:
    """The inverse of `group`, for results: nothing for no argument, the item itself for one, else a sequence."""
    if not args:
        return []
    items = [grouped] if len(args) == 1 else grouped
    return [part for arg, item in zip(args, items, strict=True) for part in (item if arg.is_list else (item,))]


def parse(header: str, attr_text: str) -> OpSignature:
    match = re.fullmatch(r"[\w>]+\((.*?)\)(?: -> \((.*)\))?", " ".join(header.split()))
    if match is None:
        raise ValueError(f"malformed op header: {header}")
    attrs = {attr.name: attr for text in attr_text.split("; ") if text.strip() for attr in [_parse_attr(text.strip())]}
    inputs, outputs = ([_parse_arg(text, attrs) for text in (part or "").split(",") if text] for part in match.groups())
    return OpSignature(tuple(inputs), tuple(outputs), attrs)


def _parse_arg(text: str, attrs: dict[str, Attr]) -> Arg:
    name, spec = (part.strip() for part in text.split(":"))
    is_ref = spec.startswith("Ref(")
    count, _, kind = (spec[4:-1] if is_ref else spec).rpartition(" * ")
    if kind not in attrs or attrs[kind].kind != "type":
        return Arg(name, dtypes.as_dtype(kind), count_attr=count or None, is_ref=is_ref)
    if attrs[kind].is_list:
        return Arg(name, types_attr=kind, is_ref=is_ref)
    return Arg(name, type_attr=kind, count_attr=count or None, is_ref=is_ref)


def _parse_attr(text: str) -> Attr:
    match = re.fullmatch(r"(\w+): (.+?)(?: >= (-?\d+))?(?: = (.+))?", text)
    if match is None:
        raise ValueError(f"malformed attribute: {text}")
    name, kind, minimum, default = match.groups()
    is_list = kind.startswith("list(")
    kind = kind[5:-1] if is_list else kind
    allowed: frozenset[Any] | None = None
    if kind.startswith("'"):
        kind, allowed = "string", frozenset(choice[1:-1] for choice in kind.split("|"))
    elif kind not in _KINDS:
        groups = [TYPE_GROUPS.get(part) or {dtypes.as_dtype(part)} for part in kind.split("|")]
        kind, allowed = "type", frozenset().union(*groups)
    value = REQUIRED if default is None else _parse_default(Attr(name, kind, is_list), default)
    return Attr(name, kind, is_list, allowed, None if minimum is None else int(minimum), value)


def _parse_default(attr: Attr, text: str) -> Any:
    if text == "None":
        return None
    if attr.kind == "type":
        return attr.check(re.findall(r"\w+", text) if attr.is_list else text)
    return attr.check(float(text) if attr.kind == "float" and not attr.is_list else ast.literal_eval(text))
