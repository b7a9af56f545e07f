"""Reads a model's inputs from the command line: literal values, and .npy, .npz, JSON or raw files."""

import ast
import contextlib
import io
import os
import re
import sys
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorlet import fs
from tensorlet.cli.values import from_json, parse_json
from tensorlet.core import dtypes, errors
from tensorlet.core.composites import SparseTensorSpec, Spec, describe
from tensorlet.core.specs import TensorSpec
from tensorlet.model.features import Feature, Features
from tensorlet.scoring.media import SUFFIXES, Media, UnreadableError

HELP = """\b
Each INPUT is one of:
  NAME=VALUE        a literal: x=3, x='[[1, 2], [3, 4]]', text='good morning'
  NAME=FILE         an array in FILE.npy, FILE.json or FILE.npz[KEY]
  NAME=@FILE        a file's bytes as one string; for a numeric input, its image or sound. Also in a list
  FILE              several inputs by name in FILE.npz or FILE.json; - reads JSON from stdin
A model with one input needs no NAME=. A file may be a gs:// path."""

_TABLES = (".csv", ".tsv", ".jsonl", ".parquet", ".tfrecord")
_FILE = re.compile(r"(?P<path>.+\.(?P<kind>npy|npz|json))(?:\[(?P<key>.*)\])?", re.IGNORECASE | re.DOTALL)
_NAMED = re.compile(r"(?P<name>[\w.:/>-]+)=(?P<value>.*)", re.DOTALL)
UNNAMED = ""


@dataclass(frozen=True)
class _Literal:
    """A value typed on the command line. It is parsed once its dtype is known, as 42 may be a number or text."""

    text: str


@dataclass(frozen=True)
class _File:
    """A value given as @FILE. It is bytes, an image or sound, as the input's dtype decides."""

    path: str


def read(arguments: Sequence[str], names: Collection[str]) -> dict[str, Any]:
    """The values by name, as they were given. `names` are those that the model is known to have."""
    given: dict[str, Any] = {}
    for argument in arguments:
        for name, value in _read_argument(argument, names).items():
            if name in given:
                raise errors.InvalidArgumentError(
                    f"the input {name!r} is given twice"
                    if name
                    else "several values have no name; write NAME=VALUE, and quote a value that has spaces"
                )
            given[name] = value
    return given


def name_sole_input(
    given: Mapping[str, Any], specs: Mapping[str, Spec], features: Mapping[str, Features] = {}
) -> dict[str, Any]:
    """Gives a value without a name to the model's only input, or values that name its features to its tf.Example."""
    if len(specs) == len(features) == 1 and given.keys().isdisjoint({*specs, UNNAMED}):
        [(key, known)] = features.items()
        if not given.keys().isdisjoint(known):
            return {key: {name: _feature_value(value, known.get(name)) for name, value in given.items()}}
    if UNNAMED not in given:
        return dict(given)
    if len(specs) != 1 or len(given) != 1:
        listed = ", ".join(f"{name!r}: {describe(spec)}" for name, spec in specs.items()) or "none"
        raise errors.InvalidArgumentError(f"a value has no name; write NAME=VALUE. The inputs are {listed}")
    return dict.fromkeys(specs, given[UNNAMED])


def _feature_value(value: Any, feature: Feature | None) -> Any:
    if isinstance(value, _Literal):
        value = _parse_literal(value.text, is_text=feature is None or feature.dtype is dtypes.string)
        value = value if isinstance(value, str) else _mark_files(value)
    return value.ravel().tolist() if isinstance(value, np.ndarray) else _read_files(value)


def interpret(
    given: Mapping[str, Any], specs: Mapping[str, Spec], features: Mapping[str, Features], media: Media
) -> dict[str, Any]:
    """The values to call the model with. It is the model that refuses a wrong name, dtype or shape."""
    values = dict(given)
    for name in values.keys() & specs.keys():
        spec = specs[name]
        if isinstance(spec, TensorSpec) and spec.dtype is not dtypes.string and (files := _files(values[name])):
            values[name] = _decode(files, name, spec, media)
            continue
        try:
            values[name] = _interpret(values[name], spec, features.get(name))
        except errors.InvalidArgumentError as error:
            raise errors.InvalidArgumentError(f"input {name!r} is {describe(specs[name])}: {error.message}") from None
        except RecursionError:
            raise errors.InvalidArgumentError(f"input {name!r} is nested too deeply") from None
    return values


def _files(value: Any) -> list[_File]:
    """The files that are given to a numeric input: one, or a list of them."""
    if isinstance(value, _Literal) and fs.basename(value.text).lower().rpartition(".")[2] in SUFFIXES:
        return [_File(value.text)]
    if isinstance(value, _Literal) and "@" in value.text:
        with contextlib.suppress(errors.InvalidArgumentError):
            listed = _mark_files(_parse_literal(value.text, is_text=False))
            return listed if isinstance(listed, list) and all(isinstance(item, _File) for item in listed) else []
    return [value] if isinstance(value, _File) else []


def _decode(files: Sequence[_File], name: str, spec: TensorSpec, media: Media) -> Any:
    decoded = []
    for file in files:
        try:
            decoded.append(media.decode(fs.read_bytes(file.path), name, spec))
        except UnreadableError as error:
            raise errors.InvalidArgumentError(f"{file.path!r}: {error.message}") from None
    if len(decoded) > 1 and not decoded[0].is_batched:
        raise errors.InvalidArgumentError(f"input {name!r} is {describe(spec)}, which takes one file; try `predict`")
    if len({each.array.shape for each in decoded}) > 1:
        raise errors.InvalidArgumentError("the files differ in size; give an --image-size, or try `predict`")
    return np.stack([each.array for each in decoded]) if decoded[0].is_batched else decoded[0].array


def _mark_files(value: Any) -> Any:
    """In a list or an object that was typed, "@name" is a file, and "@@name" the text "@name"."""
    match value:
        case list() | tuple():
            return list(map(_mark_files, value))
        case dict():
            return {key: _mark_files(item) for key, item in value.items()}
        case str() if value.startswith("@"):
            return value[1:] if value.startswith("@@") else _File(value[1:])
    return value


def _read_files(value: Any) -> Any:
    match value:
        case list():
            return list(map(_read_files, value))
        case dict():
            return {key: _read_files(item) for key, item in value.items()}
        case _File(path):
            try:
                return fs.read_bytes(path)
            except errors.NotFoundError as error:
                raise errors.NotFoundError(f"{error.message}; text that begins with @ is written with @@") from None
    return value


def _interpret(value: Any, spec: Spec, features: Features | None) -> Any:
    if isinstance(value, np.ndarray):
        return value
    if isinstance(value, _Literal):
        if (features or spec.dtype is not dtypes.string) and value.text.lower().endswith(_TABLES):
            raise errors.InvalidArgumentError(f"{value.text!r} is a table, whose records `tensorlet predict` scores")
        value = _parse_literal(value.text, is_text=spec.dtype is dtypes.string)
        value = value if isinstance(value, str) else _read_files(_mark_files(value))
    elif isinstance(value, _File):
        value = _read_files(value)
    if isinstance(spec, SparseTensorSpec) and isinstance(value, dict):
        return {part: from_json(v, spec.dtype if part == "values" else dtypes.int64) for part, v in value.items()}
    value = from_json(value, spec.dtype, features)
    if isinstance(spec, TensorSpec) and not isinstance(value, list) and set(spec.shape or ()) <= {None, 1}:
        for _ in spec.shape or ():  # A lone value is a batch of one.
            value = [value]
    return value


def _parse_literal(text: str, is_text: bool) -> Any:
    is_structure = text.strip()[:1] + text.strip()[-1:] in ("[]", "{}", '""')
    if is_text and not is_structure:
        if "." in text and os.path.isfile(text):
            warnings.warn(f"{text!r} is taken as text; for the bytes of that file, write @{text}", stacklevel=1)
        return text
    # People type Python as well as JSON: ['a', 'b'], True, .5, nan.
    for parse in (parse_json, ast.literal_eval, float):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return parse(text.strip())
    advice = """put strings in quotes, as in '["a", "b"]'""" if is_text else "expected a number, a list such as [1, 2]"
    raise errors.InvalidArgumentError(f"cannot read {text!r:.80}; {advice}, or name a .npy, .npz or .json file")


def _read_argument(argument: str, names: Collection[str]) -> Mapping[str, Any]:
    # A known name may hold any character, and a path such as runs/seed=1/x.npz is not NAME=VALUE.
    name = max((name for name in names if argument.startswith(f"{name}=")), key=len, default=None)
    if name is None and (match := _NAMED.fullmatch(argument)) and not (_FILE.fullmatch(argument) and _exists(argument)):
        name = match["name"]
    if name is not None:
        return {name: _one_value(argument[len(name) + 1 :], name)}
    content = _load_json(argument, "an input") if argument.lstrip().startswith("{") else _read_value(argument)
    return _by_name(content, names) if _has_names(content) else {UNNAMED: content}


def _exists(argument: str) -> bool:
    try:
        return fs.exists(argument)
    except errors.OpError:  # In x=gs://bucket/x.npy, "x=gs" is no scheme.
        return False


def _one_value(text: str, name: str) -> Any:
    content = _read_value(text)
    if not isinstance(content, _Archive):
        return content[name] if isinstance(content, dict) and name in content else content
    if name not in content and len(content) != 1:
        raise errors.NotFoundError(f"{text!r} holds {errors.choices(content)}; choose one with {name}='{text}[KEY]'")
    return content[name] if name in content else next(iter(content.values()))


class _Archive(dict[str, Any]):
    """The arrays of an .npz file."""


def _read_value(text: str) -> Any:
    if text == "-":
        return _load_json(sys.stdin.buffer.read(), "the standard input")
    if text.startswith("@"):
        return _Literal(text[1:]) if text.startswith("@@") else _File(text[1:])
    if not (match := _FILE.fullmatch(text)):
        return _Literal(text)
    path, key = match["path"], match["key"]
    data = fs.read_bytes(path)
    content = _load_json(data, repr(path)) if match["kind"].lower() == "json" else _load_arrays(data, path)
    if key is None:
        return content
    if not isinstance(content, dict) or key not in content:
        keys = errors.choices(content if isinstance(content, dict) else ())
        raise errors.NotFoundError(f"{path!r} has no key {key!r}; it has {keys}")
    return content[key]


def _load_json(data: str | bytes, source: str) -> Any:
    try:
        return parse_json(data)
    except ValueError as error:
        raise errors.InvalidArgumentError(f"{source} is not valid JSON: {error}") from None


def _load_arrays(data: bytes, path: str) -> Any:
    if not data.startswith((np.lib.format.MAGIC_PREFIX, b"PK")):
        raise errors.InvalidArgumentError(f"{path!r} is not a NumPy file")
    try:
        content = np.load(io.BytesIO(data), allow_pickle=False)
        return content if isinstance(content, np.ndarray) else _Archive(content)
    except Exception as error:  # NumPy lets through those of its tokeniser, its parser, zipfile and zlib.
        if "allow_pickle" in str(error):
            raise errors.InvalidArgumentError(
                f"{path!r} holds pickled objects, which could run code; save strings with dtype=str or dtype=bytes"
            ) from None
        raise errors.DataLossError(f"{path!r} is damaged or too large: {error}") from None


def _by_name(content: dict[str, Any], names: Collection[str]) -> Mapping[str, Any]:
    """A file's values by input name. It may be a TensorFlow Serving predict request, or one unnamed array."""
    match content:
        case _ if any(key in names for key in content):
            return content
        case {"arr_0": array} if len(content) == 1:
            return {UNNAMED: array}
        case {"signature_name": _}:
            raise errors.InvalidArgumentError("remove 'signature_name' from the inputs, and use --signature")
        case {"instances": list(rows)} if len(content) == 1:
            return _columns(rows) if rows and _has_names(rows[0]) else {UNNAMED: rows}
        case {"inputs": columns} if len(content) == 1:
            return columns if _has_names(columns) else {UNNAMED: columns}
    return content


def _has_names(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() != {"b64"}


def _columns(rows: list[Any]) -> dict[str, Any]:
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict) or row.keys() != rows[0].keys():
            raise errors.InvalidArgumentError(f"instance {number} does not have the keys {errors.choices(rows[0])}")
    return {name: [row[name] for row in rows] for name in rows[0]}
