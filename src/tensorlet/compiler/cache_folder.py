"""The user's cache folder. Nothing in it is needed, so a failure to read or write it is never an error."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path


def folder(purpose: str) -> Path | None:
    """The subfolder for one kind of entry, which may not exist yet. None if caching is off."""
    chosen = os.environ.get("TENSORLET_CACHE_DIR")
    if chosen is not None:
        return Path(chosen, purpose) if chosen else None
    variable, default = {
        "win32": ("LOCALAPPDATA", "~/AppData/Local"),
        "darwin": ("XDG_CACHE_HOME", "~/Library/Caches"),
    }.get(sys.platform, ("XDG_CACHE_HOME", "~/.cache"))
    base = os.environ.get(variable) or os.path.expanduser(default)
    # A user without a home keeps the tilde, which must not become a folder in the working directory.
    return Path(base, "tensorlet", purpose) if os.path.isabs(base) else None


def write(path: Path, pieces: Iterable[bytes | memoryview]) -> bool:
    """Other processes see the old file or the whole new one. Returns whether it was written."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(".tmp", f"{path.name}.", dir=path.parent)
    except OSError:
        return False
    try:
        with open(descriptor, "wb") as file:
            file.writelines(pieces)
        os.replace(draft, path)
    except OSError:
        return False
    finally:
        with contextlib.suppress(OSError):
            os.unlink(draft)
    return True
