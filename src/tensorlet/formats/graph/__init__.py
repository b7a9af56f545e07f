"""Graphs and functions, between their messages and the form of `core.ir`."""

from tensorlet.formats.graph.export import write_function, write_node
from tensorlet.formats.graph.library import Library
from tensorlet.formats.graph.library_writer import LibraryWriter, write_library
from tensorlet.formats.graph.stored import StoredGraph, read_graph

__all__ = ["Library", "LibraryWriter", "StoredGraph", "read_graph", "write_function", "write_library", "write_node"]
