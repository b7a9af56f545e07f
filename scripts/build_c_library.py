"""Builds libtensorflow beside its source. The wheel's build runs this; run it yourself after changing its C.

It uses the engine's compiler. The library is for Linux only, so elsewhere nothing is built.
"""

import argparse
import os
import runpy
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ENGINE = runpy.run_path(str(Path(__file__).with_name("build_engine.py")))
PACKAGE = ENGINE["PROJECT"] / "src" / "tensorlet" / "capi"
SOURCE = PACKAGE / "csrc"
LIBRARY = PACKAGE / "libtensorflow.so"
CACHE = ENGINE["PROJECT"] / "build" / "engine"

FLAGS = ["-std=gnu11", "-O2", "-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing", "-D_GNU_SOURCE=1"]
LINKING = [
    *("-shared", "-ldl", "-lpthread", "-Wl,-soname,libtensorflow.so.2"),
    f"-Wl,--version-script,{SOURCE / 'versions.map'}",
    # Its calls to itself must not reach another libtensorflow, and Python cannot be unloaded.
    *("-Wl,-Bsymbolic", "-Wl,-z,nodelete"),
]


def build(target=LIBRARY, flags=(), compiler=None, cache=CACHE):
    """Returns the paths of what it built."""
    if sys.platform != "linux":
        return []
    compiler = compiler or ENGINE["system_compiler"]() or ENGINE["zig"]()
    table, entries = (runpy.run_path(str(PACKAGE / "abi" / name)) for name in ("table.py", "entries.py"))
    command = [*compiler, *FLAGS, *flags, f"-DTABLE_CHECKSUM={table['checksum']()}"]
    for folder in (cache, target.parent):
        folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as name, ThreadPoolExecutor() as pool:
        generated = Path(name)
        table["write_headers"](generated)
        (generated / "entries.c").write_text(entries["source"](table["functions"]()))
        includes = [*ENGINE["include_flags"](), f"-I{generated}", f"-I{SOURCE}"]
        sources = [generated / "entries.c", *sorted(SOURCE.glob("*.c"))]
        objects = pool.map(lambda source: ENGINE["compile_file"](command, includes, source, cache), sources)
        # A process that has the old library loaded must keep its file.
        partial = target.with_suffix(f".{os.getpid()}.so")
        ENGINE["run"]([*compiler, *flags, *objects, *LINKING, "-o", partial])
    partial.replace(target)
    return [target]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--strict", action="store_true", help="make warnings errors")
    build(flags=ENGINE["WARNINGS"] * parser.parse_args().strict)


if __name__ == "__main__":
    main()
