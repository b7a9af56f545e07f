"""`tensorlet c-library`: libtensorflow for programs in other languages."""

import sys
from pathlib import Path

import click

from tensorlet.capi import installing
from tensorlet.cli.text import json_option, print_json


@click.command("c-library")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@json_option
def c_library(folder: Path, as_json: bool) -> None:
    """Write libtensorflow.so.2 to DIR/lib, and its headers to DIR/include.

    The library runs on this environment's Python. Write it again after you upgrade Tensorlet or move the environment.
    """
    libpython = installing.find_libpython()
    installing.install(folder, libpython)
    if libpython is None:
        click.echo(
            f"Warning: {sys.executable} has no shared library, so only Python programs can load this one. Install "
            f"libpython{sys.version_info.major}.{sys.version_info.minor} or use another Python, and run this again.",
            err=True,
        )
    library, headers = folder / "lib" / installing.NAME, folder / "include"
    if as_json:
        print_json({"library": str(library), "headers": str(headers), "libpython": libpython and str(libpython)})
    else:
        click.echo(f"Wrote {library} and {headers}")
