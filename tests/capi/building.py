"""Compiles C and C++ against a libtensorflow. This module must work without importing TensorFlow."""

import functools
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

ZIG = [sys.executable, "-m", "ziglang"]


def tensorflow_folder():
    """That of the wheel, which has the libraries and `include`."""
    return Path(importlib.util.find_spec("tensorflow").origin).parent


@functools.cache
def compilers():
    """The commands for C and for C++."""
    return (["cc"], ["c++"]) if shutil.which("cc") and shutil.which("c++") else ([*ZIG, "cc"], [*ZIG, "c++"])


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace", **options)
    assert result.returncode == 0, f"exit status {result.returncode}\n{result.stdout[-4000:]}\n{result.stderr[-8000:]}"
    return result


def link_to_tensorflow(objects, target, *flags):
    """With no rpath, so that LD_LIBRARY_PATH chooses the library."""
    libraries = [tensorflow_folder() / f"libtensorflow_{name}.so.2" for name in ("cc", "framework")]
    linker = ["-fuse-ld=gold"] * bool(shutil.which("ld.gold"))  # It reads their symbols six times as fast as ld.
    options = *linker, "-ldl", "-Wl,-z,lazy,--allow-shlib-undefined"
    run(*compilers()[0], *flags, *objects, *libraries, *options, "-o", target)
    return target


def bare_environment(libraries=None, **variables):
    """What a user's program might have: nothing of this Python's."""
    kept = {name: os.environ[name] for name in ("TMPDIR", "TENSORLET_ISA") if name in os.environ}
    return kept | ({"LD_LIBRARY_PATH": str(libraries)} if libraries else {}) | variables
