"""`tensorlet compat`: makes `import tensorflow` give Tensorlet in every program of this environment."""

import sysconfig
from pathlib import Path

import click

from tensorlet.compat.finder import STAND_INS


def _switch() -> Path:
    """A file that Python runs when it starts."""
    return Path(sysconfig.get_path("purelib"), "tensorlet-compat.pth")


@click.group()
def compat() -> None:
    """Make `import tensorflow` give Tensorlet in this environment, or undo that."""


@compat.command()
def enable() -> None:
    """Make every program of this environment get Tensorlet, even where TensorFlow is installed."""
    # It imports nothing of ours, so programs that never import TensorFlow start as quickly as before.
    line = f"import os, sys; os.path.isdir({STAND_INS!a}) and sys.path.insert(0, {STAND_INS!a})\n"
    _switch().write_text(line, "ascii")
    click.echo(f"`import tensorflow` now gives Tensorlet. `tensorlet compat disable` removes {_switch()}.")


@compat.command()
def disable() -> None:
    """Undo `enable`."""
    _switch().unlink(missing_ok=True)
    click.echo("`import tensorflow` no longer gives Tensorlet.")
