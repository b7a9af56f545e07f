"""Paths as text: schemes, joining, splitting and tidying. Nothing here touches a file system."""

import os
import posixpath
from typing import TypeAlias

from tensorlet.core import errors, locations

AnyPath: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]


def as_text(path: AnyPath) -> str:
    try:
        text = os.fsdecode(path)
    except TypeError:
        raise errors.InvalidArgumentError(f"A path must be text or path-like, not {type(path).__name__}") from None
    if "\0" in text:
        raise errors.InvalidArgumentError(f"A path cannot hold a NUL character: {text!r}")
    return text


def parse(path: AnyPath) -> tuple[str, str, str]:
    """The scheme, the host and the rest. A plain path has only the rest."""
    return locations.parse(as_text(path))


def tidy(path: AnyPath) -> str:
    """Drops the scheme and host, and resolves `.`, `..` and doubled slashes as text."""
    return locations.tidy(as_text(path))


def join(path: AnyPath, *parts: AnyPath) -> str:
    """As `os.path.join`, but a path with a scheme always takes `/` and never loses its root."""
    text, names = as_text(path), [as_text(part) for part in parts]
    if parse(text)[0]:
        return posixpath.join(text, *(name.lstrip("/") for name in names))
    return os.path.join(text, *names)


def split(path: AnyPath) -> tuple[str, str]:
    """The directory and the last name. `gs://bucket` is a root: its own directory, with no last name."""
    scheme, host, rest = parse(path)
    if not scheme:
        return os.path.split(rest)
    directory, name = posixpath.split(rest)
    return f"{scheme}://{host}{directory.rstrip('/') if host else directory}", name


def dirname(path: AnyPath) -> str:
    return split(path)[0]


def basename(path: AnyPath) -> str:
    return split(path)[1]


def local_path(path: AnyPath) -> str | None:
    """The path to give the operating system, or None for a remote one."""
    text = as_text(path)
    return tidy(text) if parse(text)[0] in ("", "file") else None
