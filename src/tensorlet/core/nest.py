"""Nested structures of lists, tuples, named tuples and mappings. As in TensorFlow, mappings go in sorted key order."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any

from tensorlet.core import errors

_NESTED = list, tuple, dict, Mapping  # The test for the last is slow.


def is_nested(value: Any) -> bool:
    return isinstance(value, _NESTED)


def sorted_keys(mapping: Mapping[Any, Any]) -> list[Any]:
    try:
        return sorted(mapping)
    except TypeError:
        raise errors.BadTypeError(f"the keys {errors.choices(mapping)} cannot be sorted") from None


def _children(value: Any) -> Iterable[Any]:
    return value if isinstance(value, (list, tuple)) else [value[key] for key in sorted_keys(value)]


def flatten(structure: Any) -> list[Any]:
    """The leaves in order. Anything that is not nested is a leaf, None included."""
    if not isinstance(structure, _NESTED):
        return [structure]
    leaves = []
    for child in _children(structure):
        if isinstance(child, _NESTED):
            leaves += flatten(child)
        else:
            leaves.append(child)
    return leaves


def pack_sequence_as(structure: Any, flat_sequence: Iterable[Any]) -> Any:
    """The structure with other leaves."""
    leaves = list(flat_sequence)
    if len(leaves) != (count := len(flatten(structure))):
        raise errors.BadValueError(f"the structure has {count} leaves, but {len(leaves)} were given")
    return refill(structure, iter(leaves))


def refill(structure: Any, leaves: Iterator[Any]) -> Any:
    """As `pack_sequence_as`, but it takes as many leaves as it needs."""
    return map_children(refill, structure, leaves) if isinstance(structure, _NESTED) else next(leaves)


def map_children(func: Callable[[Any, Any], Any], structure: Any, argument: Any) -> Any:
    """A list, tuple or mapping like this one, with `func(child, argument)` for each child, called in order."""
    if isinstance(structure, (list, tuple)):
        children = [func(child, argument) for child in structure]
        return structure._make(children) if hasattr(structure, "_make") else type(structure)(children)
    mapped = (OrderedDict if isinstance(structure, OrderedDict) else dict).fromkeys(structure)
    for key in sorted_keys(structure):
        mapped[key] = func(structure[key], argument)
    return mapped


def outline(structure: Any) -> Hashable:
    """Equal for structures that differ only in their leaves."""
    if not is_nested(structure):
        return None
    kind: Any = (dict, *sorted_keys(structure)) if isinstance(structure, Mapping) else type(structure)
    return kind, *map(outline, _children(structure))


def map_structure(func: Callable[..., Any], *structures: Any) -> Any:
    """Applies the function to the matching leaves of structures that are nested alike."""
    if len(structures) != 1 and len(set(map(outline, structures))) != 1:
        raise errors.BadValueError("the structures are not nested in the same way")
    return refill(structures[0], map(func, *map(flatten, structures)))
