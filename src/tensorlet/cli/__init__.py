"""The `tensorlet` command. Each subcommand is the module of its name, imported only when it is asked for."""

from tensorlet.cli.group import main

__all__ = ["main"]
