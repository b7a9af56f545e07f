"""Nested structures: sequences, named tuples, mappings, and classes of attrs or with `__tf_flatten__`."""

import collections
import dataclasses
import functools
import types
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence
from typing import Any

from tensorlet.core import composites, errors, nest
from tensorlet.core.composites import Composite, CompositeSpec
from tensorlet.core.gradients import IndexedSlices
from tensorlet.core.shapes import TensorShape

__all__ = ["assert_same_structure", "flatten", "is_nested", "map_structure", "pack_sequence_as"]

_Opened = tuple[object, Sequence[Any], Callable[[list[Any]], Any]]


def _mapping_like(mapping: Any, keys: list[Any], values: list[Any]) -> Any:
    items = dict.fromkeys(mapping) | dict(zip(keys, values, strict=True))
    if isinstance(mapping, collections.defaultdict):
        return collections.defaultdict(mapping.default_factory, items)
    return types.MappingProxyType(items) if isinstance(mapping, types.MappingProxyType) else type(mapping)(items)


def opened(value: Any, expand_composites: bool) -> _Opened | None:
    """For what is nested: what another must share to be of its type, its children, and how to make one of others."""
    kind = type(value)
    if isinstance(value, Mapping):
        keys = nest.sorted_keys(value)
        return (dict, *keys), [value[key] for key in keys], functools.partial(_mapping_like, value, keys)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return (kind.__name__, value._fields), value, lambda children: kind(*children)
    if isinstance(value, range | MappingView):
        return kind, list(value), list  # type: ignore[arg-type]
    if isinstance(value, Sequence) and not isinstance(value, str | bytes | bytearray | TensorShape):
        return list if isinstance(value, list) else kind, value, kind
    if fields := getattr(kind, "__attrs_attrs__", None):
        return kind, [getattr(value, field.name) for field in fields], lambda children: kind(*children)
    if hasattr(kind, "__tf_flatten__"):
        metadata, parts = value.__tf_flatten__()
        return kind, parts, lambda children: kind.__tf_unflatten__(metadata, tuple(children))
    return _opened_composite(value) if expand_composites else None


def _opened_composite(value: Any) -> _Opened | None:
    if isinstance(value, IndexedSlices):
        parts = [value.values, value.indices] + [value.dense_shape] * (value.dense_shape is not None)
        return IndexedSlices, parts, lambda children: IndexedSlices(*children)
    if not isinstance(value, Composite | CompositeSpec):
        return None
    spec: Any = value if isinstance(value, CompositeSpec) else composites.spec_of(value)
    if isinstance(value, CompositeSpec):
        return (type(spec), spec.dtype), list(spec.components.values()), spec.join
    return (type(spec), spec.dtype), composites.components(value), dataclasses.replace(spec, shape=None).join


def is_nested(seq: Any) -> bool:
    return isinstance(seq, Mapping) or opened(seq, False) is not None


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """The leaves in order. Mappings go in the order of their sorted keys."""
    found = opened(structure, expand_composites)
    return [structure] if found is None else [x for child in found[1] for x in flatten(child, expand_composites)]


def _refilled(structure: Any, leaves: Iterator[Any], expand_composites: bool) -> Any:
    if (found := opened(structure, expand_composites)) is None:
        return next(leaves)
    return found[2]([_refilled(child, leaves, expand_composites) for child in found[1]])


def pack_sequence_as(structure: Any, flat_sequence: Any, expand_composites: bool = False) -> Any:
    """The structure with other leaves."""
    if not is_nested(flat_sequence):
        raise errors.BadTypeError(f"flat_sequence must be a sequence, not a {type(flat_sequence).__name__}")
    if len(flat_sequence) != (count := len(flatten(structure, expand_composites))):
        raise errors.BadValueError(f"the structure has {count} leaves, but {len(flat_sequence)} were given")
    return _refilled(structure, iter(flat_sequence), expand_composites)


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False) -> None:
    first, second = opened(nest1, expand_composites), opened(nest2, expand_composites)
    if first is None and second is None:
        return
    if first is None or second is None or len(first[1]) != len(second[1]) or (check_types and first[0] != second[0]):
        both = any(isinstance(nest1, kind) and isinstance(nest2, kind) for kind in (Mapping, Composite | CompositeSpec))
        is_of_type = check_types and first and second and first[0] != second[0] and not both
        error = errors.BadTypeError if is_of_type else errors.BadValueError
        raise error(f"the structures differ: {nest1!r:.200} and {nest2!r:.200}")
    for pair in zip(first[1], second[1], strict=True):
        assert_same_structure(*pair, check_types, expand_composites)


def map_structure(
    func: Callable[..., Any], *structure: Any, check_types: bool = True, expand_composites: bool = False
) -> Any:
    """Applies the function to the matching leaves of structures that are nested alike."""
    if not callable(func):
        raise errors.BadTypeError(f"func must be callable, not {func!r:.200}")
    if not structure:
        raise errors.BadValueError("map_structure needs at least one structure")
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types, expand_composites)
    results = [func(*leaves) for leaves in zip(*(flatten(s, expand_composites) for s in structure), strict=True)]
    return _refilled(structure[0], iter(results), expand_composites)
