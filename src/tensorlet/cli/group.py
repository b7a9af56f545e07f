"""Finds the subcommands, and turns whatever stops one into a single message."""

import importlib
import io
import os
import sys
import warnings
from typing import Any

import click

from tensorlet import __version__
from tensorlet.cli.text import printable
from tensorlet.core import errors, logs

# The list of commands is shown without importing any of them.
_SUMMARIES = {
    "demo": "Guess the language of a sentence with a bundled SavedModel.",
    "run": "Run a model on some inputs.",
    "predict": "Score the records of tables, text, images or sound, in batches.",
    "inspect": "Show what a model holds, and whether and where it would run.",
    "bench": "Time, profile or tune a model.",
    "ops": "List the supported op types.",
    "compat": "Make `import tensorflow` give Tensorlet here, or undo that.",
    "serve": "Serve models over REST and gRPC, in place of TensorFlow Serving.",
    "c-library": "Write libtensorflow and its headers, for other languages.",
    "worker": "Serve as one task of a cluster.",
}
_INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _SUMMARIES:
            return None
        name = cmd_name.replace("-", "_")
        command: click.Command = getattr(importlib.import_module(f"tensorlet.cli.{name}"), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_SUMMARIES.items()))

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # A model's names may not fit the terminal's encoding.
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except KeyboardInterrupt:
            raise click.exceptions.Exit(_INTERRUPTED) from None
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise  # Click ends quietly when the reader of its output has left.
        except Exception as error:
            logs.get_logger(__name__).debug("The command failed", exc_info=True)
            _drop_unwritable_output()
            raise click.ClickException(printable(_explain(error))) from None


def _explain(error: Exception) -> str:
    match error:
        case errors.OpError():
            return f"{error.message.replace('allow_files=True', '--allow-files')} ({error.error_code.name})"
        case MemoryError():
            return "there is not enough memory"
        case OSError():
            return str(error)
    return f"{type(error).__name__}: {error}. This is a bug; {logs.VARIABLE}=debug prints a traceback to report."


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    click.echo(f"Warning: {printable(str(message))}", err=True)


def _drop_unwritable_output() -> None:
    """Discards pending output. On a full disk, Python would flush it again at exit and print a second error."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, message="tensorlet %(version)s")
def main() -> None:
    """Run TensorFlow models without TensorFlow."""
