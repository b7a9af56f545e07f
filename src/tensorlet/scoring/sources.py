"""Finds the files that the inputs name, tells their formats, and opens them."""

import bz2
import collections
import contextlib
import dataclasses
import gzip
import io
import json
import lzma
import posixpath
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

from tensorlet import fs
from tensorlet.core import errors
from tensorlet.fs.file_object import GFile
from tensorlet.fs.status import os_errors
from tensorlet.scoring import media
from tensorlet.scoring.remarks import remark

STDIN = "-"
WHOLE_FILES = "files"
FORMATS = ("csv", "tsv", "jsonl", "parquet", "tfrecord", "text", WHOLE_FILES)
BLOCK_SIZE = 1 << 20
MAX_LINE_SIZE = 64 << 20

_FORMAT_OF_SUFFIX = {
    **{name: name for name in FORMATS if name != WHOLE_FILES},
    "tab": "tsv",
    "ndjson": "jsonl",
    "json": "jsonl",
    "pq": "parquet",
    "parq": "parquet",
    "txt": "text",
    **dict.fromkeys(("tfrecords", "tfrec", "tfr"), "tfrecord"),
}
_DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open}
_REFUSED = {
    **dict.fromkeys(("xlsx", "xls", "xlsm", "ods", "numbers"), "is a spreadsheet; save it as CSV"),
    **dict.fromkeys(("npy", "npz"), "holds whole arrays, which `tensorlet run` takes"),
}


@dataclasses.dataclass(frozen=True)
class Source:
    path: str
    format: str | None
    """None if only its content can tell."""

    @property
    def name(self) -> str:
        return "stdin" if self.path == STDIN else self.path


def suffix_of(path: str) -> str:
    """The suffix that tells a format, as in `rows.csv.gz` or `train.tfrecord-00001-of-00004`."""
    stem, _, suffix = fs.basename(path).lower().rpartition(".")
    if suffix in _DECOMPRESSORS:
        stem, _, suffix = stem.rpartition(".")
    return suffix.partition("-")[0] if stem else ""


def find(inputs: Sequence[str], format: str | None, is_output: Callable[[str], bool]) -> list[Source]:
    """The files of some paths, folders and patterns, in their order. Those of a folder or a pattern are sorted."""
    found: list[Source] = []
    for text in inputs:
        if text == STDIN:
            found.append(Source(text, format))
        elif fs.exists(text) and not fs.is_dir(text):
            if is_output(text):
                raise errors.InvalidArgumentError(f"{text!r} is an input, and would be replaced by the output")
            found.append(Source(text, format or _format_of(text)))
        else:
            matches = [text] if fs.exists(text) else _glob(text)
            listed = [source for path in matches if not is_output(path) for source in _sources(path, format, is_output)]
            if not listed:
                advice = "; a value for all records follows -i" if "=" in fs.basename(text) else ""
                raise errors.NotFoundError(f"{text!r} {'holds no files' if matches else f'matches no file{advice}'}")
            found += listed
    return found


def _glob(pattern: str) -> list[str]:
    """As a shell expands it: `**` crosses folders, and a wildcard leaves out hidden files."""
    head, crosses, tail = pattern.partition("**/")
    if not crosses:
        shows_hidden = fs.basename(pattern).startswith(".")
        return [path for path in fs.glob(pattern) if shows_hidden or not fs.basename(path).startswith(".")]
    found = _glob(head + tail)
    for folder in _glob(f"{head}*"):
        if fs.is_dir(folder) and not _is_link(folder):
            found += _glob(f"{_escaped(folder)}/**/{tail}")
    return sorted(found)


def _escaped(path: str) -> str:
    return "".join(f"[{char}]" if char in "*?[" else char for char in path)


def _is_link(path: str) -> bool:
    return (local := fs.local_path(path)) is not None and posixpath.islink(local)


def _sources(path: str, format: str | None, is_output: Callable[[str], bool]) -> list[Source]:
    """A folder gives the kind of file that it has most of: images and sound, tables, or anything else, whole."""
    if not fs.is_dir(path):
        return [Source(path, format or _format_of(path))]
    files = list(_walk(path, is_output, frozenset()))
    if format or not files:
        return [Source(file, format) for file in files]
    kinds = list(map(_kind, files))
    counts = collections.Counter(kinds)
    kind = max(("media", "table", "other"), key=counts.__getitem__)
    if kind == "other":
        return [Source(file, WHOLE_FILES) for file in files]
    if others := [file for file, its in zip(files, kinds, strict=True) if its != kind]:
        what = "images or sound" if kind == "media" else "tables"
        remark(f"left out of {path!r}, as they are not {what}: {errors.choices(others, 3)}")
    return [Source(file, _format_of(file)) for file, its in zip(files, kinds, strict=True) if its == kind]


def _kind(path: str) -> str:
    """One of "media", "table" and "other"."""
    if (suffix := suffix_of(path)) in media.SUFFIXES:
        return "media"
    return "other" if _FORMAT_OF_SUFFIX.get(suffix, "text") == "text" else "table"


def _walk(folder: str, is_output: Callable[[str], bool], parents: frozenset[str]) -> Iterator[str]:
    real = posixpath.realpath(local) if (local := fs.local_path(folder)) else folder
    for name in () if real in parents else fs.list_dir(folder):  # Links may form a cycle.
        path = fs.join(folder, name)
        is_marker = name in ("_SUCCESS", "_metadata", "_common_metadata", "__MACOSX", "Thumbs.db", "desktop.ini")
        if not (name.startswith(".") or is_marker or is_output(path)):
            yield from _walk(path, is_output, parents | {real}) if fs.is_dir(path) else [path]


def _format_of(path: str) -> str | None:
    suffix = suffix_of(path)
    if suffix in _REFUSED:
        raise errors.UnimplementedError(f"{path!r} {_REFUSED[suffix]}")
    return _FORMAT_OF_SUFFIX.get(suffix, WHOLE_FILES if suffix in media.SUFFIXES else None)


class _Counted(io.RawIOBase):
    """A stream that tells how many bytes are read from it."""

    def __init__(self, file: Any, advance: Callable[[int], None]) -> None:
        self._file, self._advance = file, advance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._advance(len(data))
        return len(data)


@contextlib.contextmanager
def opened(source: Source, advance: Callable[[int], None]) -> Iterator["io.BufferedReader[Any]"]:
    """The content of a file, a pipe or stdin, decompressed."""
    with contextlib.ExitStack() as stack:
        file: Any = sys.stdin.buffer if source.path == STDIN else stack.enter_context(open_file(source.path))
        stream = io.BufferedReader(_Counted(file, advance), BLOCK_SIZE)
        suffix = "gz" if stream.peek().startswith(b"\x1f\x8b\x08") else source.path.lower().rpartition(".")[2]
        try:
            yield io.BufferedReader(_DECOMPRESSORS[suffix](stream), BLOCK_SIZE) if suffix in _DECOMPRESSORS else stream
        except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
            raise errors.DataLossError(f"{source.name!r} is damaged or cut short: {error}") from None


def size_of(path: str) -> int:
    """For the progress bar. A file that cannot be read is reported when its turn comes."""
    try:
        return 0 if path == STDIN else fs.size(path)
    except errors.OpError:
        return 0


def open_file(path: str) -> Any:
    local = fs.local_path(path)
    with os_errors(f"read {path!r}"):
        return GFile(path, "rb") if local is None else open(local, "rb")


def text_blocks(stream: "io.BufferedReader[Any]", encoding: str | None, name: str) -> Iterator[str]:
    """Whole lines, each ending in a line feed. Bytes that are not of the encoding become lone surrogates."""
    encoding = encoding or json.detect_encoding(stream.peek()[:4])
    text: IO[str] = io.TextIOWrapper(stream, encoding, "surrogateescape")
    is_first = True
    try:
        while block := text.read(BLOCK_SIZE):
            rest = "" if block.endswith("\n") else text.readline(MAX_LINE_SIZE)
            if len(rest) == MAX_LINE_SIZE:
                raise errors.ResourceExhaustedError(f"{name!r} has a line of more than {MAX_LINE_SIZE >> 20} MiB")
            block = (block + rest).removeprefix("\ufeff" if is_first else "")
            yield block if block.endswith("\n") else f"{block}\n"
            is_first = False
    except UnicodeError as error:
        raise errors.InvalidArgumentError(f"{name!r} is not {encoding} text ({error}); name its --encoding") from None


NOT_UTF8 = "it is not UTF-8 text; name the --encoding, such as cp1252"


def is_unicode(text: str) -> bool:
    """Whether text was decoded whole."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True
