"""Finds the subcommands, and turns their errors into one message."""

import importlib
from typing import Any

import click

from tensorlet.core.errors import OpError

_COMMANDS = ("worker",)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(importlib.import_module(f"tensorlet.cli.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except OpError as error:
            raise click.ClickException(f"{error.error_code.name}: {error.message}") from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tensorlet", message="tensorlet %(version)s")
def main() -> None:
    """Run TensorFlow models without TensorFlow."""
