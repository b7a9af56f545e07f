"""Reading and writing whole files. These are the program's own, so no model's file policy applies."""

import os
from typing import Any

from google.protobuf import text_format

from tensorlet import fs
from tensorlet.api.effects import effect
from tensorlet.api.factories import one
from tensorlet.core.tensor import Tensor
from tensorlet.graphs import Operation
from tensorlet.runtime.variable import Variable

__all__ = ["match_filenames_once", "matching_files", "read_file", "write_file", "write_graph"]


def _path(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def read_file(filename: Any, name: str | None = None) -> Tensor:
    return one(name, "ReadFile", _path(filename))


def write_file(filename: Any, contents: Any, name: str | None = None) -> Operation | None:
    """Writes a file, and makes the folders that lead to it."""
    return effect(name, "WriteFile", _path(filename), contents)


def matching_files(pattern: Any, name: str | None = None) -> Tensor:
    """The paths that match a pattern or any of several, sorted."""
    return one(name, "MatchingFiles", _path(pattern))


def match_filenames_once(pattern: Any, name: str | None = None) -> Variable:
    """A variable that holds `matching_files`."""
    return Variable(matching_files(pattern), trainable=False, name=name or "matching_filenames")


def write_graph(graph_or_graph_def: Any, logdir: fs.AnyPath, name: str, as_text: bool = True) -> str:
    """Writes a GraphDef into a folder, and gives its path."""
    graph = graph_or_graph_def
    message = graph.as_graph_def() if hasattr(graph, "as_graph_def") else graph
    path = fs.join(logdir, name)
    fs.make_dirs(fs.dirname(path) or ".")
    content = text_format.MessageToBytes(message) if as_text else message.SerializeToString(deterministic=True)
    fs.write_bytes(path, content)
    return path
