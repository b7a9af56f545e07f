"""Remembers which engine ran a region soonest. One small file per region, so processes never overwrite each other."""

import functools
import hashlib
import json
import platform
from collections.abc import Mapping
from pathlib import Path

from tensorlet.compiler import cache_folder
from tensorlet.compiler.options import Options
from tensorlet.core.ir import Function

_PURPOSE = "tuning"
_PACKAGES = ("tensorlet", "onnxruntime", "ai-edge-litert")


def recall(region: Function, options: Options) -> str | None:
    folder = cache_folder.folder(_PURPOSE)
    try:
        # Most users never tune, and are spared the work of the key.
        entry = json.loads(_path(folder, region, options).read_bytes()) if folder and folder.is_dir() else None
    except (OSError, ValueError, RecursionError):
        return None
    winner = entry.get("winner") if isinstance(entry, dict) else None
    return winner if winner in ("onnxruntime", "xnnpack") else None


def remember(region: Function, options: Options, winner: str, seconds: Mapping[str, float]) -> bool:
    """Returns whether it could be written."""
    folder, entry = cache_folder.folder(_PURPOSE), json.dumps({"winner": winner, "seconds": seconds})
    return folder is not None and cache_folder.write(_path(folder, region, options), [entry.encode()])


def _path(folder: Path, region: Function, options: Options) -> Path:
    """Names and the values of weights do not change the speed, so they are no part of the key."""
    names = [*(param.name for param in region.params), *(node.name for node in region.body.nodes)]
    numbers = {name: number for number, name in enumerate(names)}
    parts: list[object] = [_machine(), options.thread_count, [param.fact for param in region.params]]
    for node in region.body.nodes:
        attrs = dict(sorted(node.attrs.items()))
        if node.op == "Const":
            attrs["value"] = attrs["value"].tobytes() if attrs["dtype"].is_integer else None
        parts.append((node.op, [(numbers[name], index) for name, index in node.inputs], attrs, node.facts))
    parts.append([(numbers[name], index) for name, index in region.body.results])
    return folder / f"{hashlib.sha256(repr(parts).encode()).hexdigest()[:32]}.json"


@functools.cache
def _machine() -> list[str]:
    from importlib import metadata

    versions = [found.version for name in _PACKAGES for found in metadata.distributions(name=name)]
    try:
        first = Path("/proc/cpuinfo").read_text().partition("\n\n")[0].splitlines()
    except OSError:
        first = [f"model {platform.processor()}"]
    traits = [line for line in first if line.startswith(("model", "flags", "Features", "CPU part"))]
    return [*versions, platform.machine(), *traits]
