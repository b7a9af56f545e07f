"""The functions of `tensorflow.python.util.nest` that `tf.nest` lacks: those on paths and on shallow structures."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tensorlet.api import nest
from tensorlet.core import errors

_Path = tuple[Any, ...]


def _keys(structure: Any) -> list[Any] | None:
    if isinstance(structure, Mapping):
        return sorted(structure)
    if fields := getattr(type(structure), "__attrs_attrs__", None):
        return [field.name for field in fields]
    return getattr(structure, "_fields", None)


def _beside(shallow: Any, deep: Any, check_types: bool, composites: bool) -> Iterator[tuple[_Path, Any]]:
    """For each leaf of the first structure, its path and what the second holds there."""
    outer, inner = (nest.opened(structure, composites) for structure in (shallow, deep))
    if outer is None:
        yield (), deep
        return
    are_mappings = isinstance(shallow, Mapping) and isinstance(deep, Mapping)
    if inner is None or (check_types and outer[0] != inner[0] and not are_mappings):
        raise errors.BadTypeError(f"{deep!r:.200} is not nested as {shallow!r:.200} is")
    if len(outer[1]) != len(inner[1]) or (are_mappings and outer[0] != inner[0]):
        raise errors.BadValueError(f"{deep!r:.200} does not have the members of {shallow!r:.200}")
    for key, *children in zip(_keys(shallow) or range(len(outer[1])), outer[1], inner[1], strict=True):
        yield from (((key, *path), leaf) for path, leaf in _beside(children[0], children[1], check_types, composites))


def flatten_with_tuple_paths_up_to(
    shallow_tree: Any, input_tree: Any, check_types: bool = True, expand_composites: bool = False
) -> list[tuple[_Path, Any]]:
    return list(_beside(shallow_tree, input_tree, check_types, expand_composites))


def flatten_up_to(shallow_tree: Any, input_tree: Any, *args: bool, **options: bool) -> list[Any]:
    return [leaf for _, leaf in flatten_with_tuple_paths_up_to(shallow_tree, input_tree, *args, **options)]


def assert_shallow_structure(shallow_tree: Any, input_tree: Any, *args: bool, **options: bool) -> None:
    flatten_up_to(shallow_tree, input_tree, *args, **options)


def flatten_with_tuple_paths(structure: Any, expand_composites: bool = False) -> list[tuple[_Path, Any]]:
    return flatten_with_tuple_paths_up_to(structure, structure, expand_composites=expand_composites)


def flatten_with_joined_string_paths(
    structure: Any, separator: str = "/", expand_composites: bool = False
) -> list[tuple[str, Any]]:
    return [(separator.join(map(str, path)), x) for path, x in flatten_with_tuple_paths(structure, expand_composites)]


def yield_flat_paths(nest: Any, expand_composites: bool = False) -> Iterator[_Path]:
    return (path for path, _ in flatten_with_tuple_paths(nest, expand_composites))


def map_structure_with_tuple_paths_up_to(
    shallow_tree: Any, func: Callable[..., Any], *inputs: Any, check_types: bool = True, **keywords: Any
) -> Any:
    composites = keywords.pop("expand_composites", False)
    columns = [flatten_up_to(shallow_tree, tree, check_types, composites) for tree in inputs]
    rows = zip(yield_flat_paths(shallow_tree, composites), *columns, strict=True)
    return nest.pack_sequence_as(shallow_tree, [func(*row, **keywords) for row in rows], composites)


def map_structure_with_tuple_paths(func: Callable[..., Any], *structure: Any, **keywords: Any) -> Any:
    return map_structure_with_tuple_paths_up_to(structure[0], func, *structure, **keywords)


def map_structure_up_to(shallow_tree: Any, func: Callable[..., Any], *inputs: Any, **keywords: Any) -> Any:
    def without_path(path: _Path, *leaves: Any, **rest: Any) -> Any:
        return func(*leaves, **rest)

    return map_structure_with_tuple_paths_up_to(shallow_tree, without_path, *inputs, **keywords)


is_sequence = nest.is_nested


def is_mapping(obj: Any) -> bool:
    return isinstance(obj, Mapping)
