"""Assert and the ops that print."""

import contextlib
import itertools
import re
import sys
from collections.abc import Callable
from typing import Any

from tensorlet import fs
from tensorlet.core import errors, logs, shapes
from tensorlet.core.dtypes import Array
from tensorlet.core.environment import KernelContext
from tensorlet.core.gradients import Call, Grad
from tensorlet.core.registry import Tag, gradient, op

LISTENERS: list[Callable[[bytes], object]] = []
"""If there are any, they get what PrintV2 would send to a stream or the log."""

_LOG_LEVELS = {"log(info)": 20, "log(warning)": 30, "log(error)": 40}


def _harmless(text: bytes) -> str:
    """The text with control characters spelled out, so that a model cannot drive the terminal."""
    decoded = text.decode("utf-8", "backslashreplace")
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: f"\\x{ord(match[0]):02x}", decoded)


def _show(item: Any) -> str:
    return _harmless(item) if isinstance(item, bytes) else f"{item:g}" if isinstance(item, float) else str(item)


def _summary(tensor: Array, most: int) -> str:
    shown = tensor.size if most < 0 else min(most, tensor.size)
    return f"[{' '.join(map(_show, tensor.flat[:shown].tolist()))}{'...' * (shown < tensor.size)}]"


@op("Assert(condition: bool, data: T)", "T: list(type) >= 1; summarize: int = 3", tags=Tag.EFFECT)
def assert_(condition: Array, data: list[Array], *, summarize: int) -> None:
    shapes.with_rank(condition.shape, 0)
    if not condition:
        raise errors.InvalidArgumentError(f"assertion failed: {' '.join(_summary(x, summarize) for x in data)}")


@op(
    "Print(input: T, data: U) -> (output: T)",
    "T: type; U: list(type) >= 0; message: bytes = ''; first_n: int = -1; summarize: int = 3",
    shape=lambda x, data: x.without_value(),
    tags=Tag.EFFECT,
)
def print_(x: Array, data: list[Array], *, message: bytes, first_n: int, summarize: int, ctx: KernelContext) -> Array:
    if first_n < 0 or next(ctx.state(itertools.count)) < first_n:
        print(_harmless(message) + "".join(_summary(item, summarize) for item in data), file=sys.stderr)
    return x


@gradient("Print", raw=True)
def _print_gradient(call: Call, grad: Grad) -> Grad:
    return grad


@op("PrintV2(input: string)", "output_stream: string = 'stderr'; end: bytes = '\\n'", tags=Tag.EFFECT)
def print_v2(message: Array, *, output_stream: str, end: bytes, ctx: KernelContext) -> None:
    shapes.with_rank(message.shape, 0)
    text = message.item() + end
    if LISTENERS and not output_stream.startswith("file://"):
        for listen in LISTENERS:
            listen(text)
    elif output_stream in ("stdout", "stderr"):
        print(_harmless(text), end="", file=getattr(sys, output_stream), flush=True)
    elif output_stream in _LOG_LEVELS:
        logs.get_logger(__name__).log(_LOG_LEVELS[output_stream], "%s", _harmless(message.item()))
    elif output_stream.startswith("file://"):
        ctx.env.files.check_write(path := output_stream.removeprefix("file://"))
        with contextlib.closing(fs.open_writer(path, append=True)) as file:
            file.write(text)
    else:
        raise errors.InvalidArgumentError(
            f"output_stream cannot be {output_stream!r}; it may be stdout, stderr, {', '.join(_LOG_LEVELS)} or file://"
        )
