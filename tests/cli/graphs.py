"""Writes small GraphDefs in text form."""

import json
from pathlib import Path


def node(name, op, *inputs, **attrs):
    fields = [f"name: {json.dumps(name).replace('u001b', 'x1b')}", f'op: "{op}"']
    fields += [f"input: {json.dumps(text).replace('u001b', 'x1b')}" for text in inputs]
    fields += [f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attrs.items()]
    return f"node {{ {' '.join(fields)} }}"


def placeholder(name, dtype="FLOAT", shape=None):
    dims = "unknown_rank: true" if shape is None else " ".join(f"dim {{ size: {size} }}" for size in shape)
    return node(name, "Placeholder", dtype=f"type: DT_{dtype}", shape=f"shape {{ {dims} }}")


def op(name, kind, *inputs, dtype="FLOAT"):
    return node(name, kind, *inputs, T=f"type: DT_{dtype}")


def write(*nodes, path="graph.pbtxt"):
    Path(path).write_text("\n".join([*nodes, "versions { producer: 1000 }"]))
    return path


def echo(dtype="FLOAT", shape=None):
    """y is x."""
    return write(placeholder("x", dtype, shape), op("y", "Identity", "x", dtype=dtype))
