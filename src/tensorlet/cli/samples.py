"""The options that size made-up inputs."""

import re
from collections.abc import Sequence

import click


def _parse_shapes(ctx: click.Context, param: click.Parameter, texts: Sequence[str]) -> dict[str, tuple[int, ...]]:
    found = {}
    for text in texts:
        name, _, shape = text.rpartition("=")
        sizes = re.split("[,x]", shape.strip("[]() ")) if shape.strip("[]() ") else []
        if not all(size.strip().isdecimal() for size in sizes):
            raise click.BadParameter(f"expected sizes such as x=1,224,224,3, not {text!r}")
        found[name] = tuple(map(int, sizes))
    return found


batch_option = click.option(
    "--batch", type=click.IntRange(1), default=1, metavar="N", help="The batch size of made-up inputs."
)
shape_option = click.option(
    "--shape", "shapes", metavar="NAME=N,N,...", multiple=True, callback=_parse_shapes, help="A made-up input's shape."
)
