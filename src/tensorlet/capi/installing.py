"""Writes the library, its links, its headers and a pkg-config file into a folder, tied to this environment's Python."""

import os
import re
import site
import sys
import sysconfig
import tempfile
from pathlib import Path

from tensorlet.capi.abi import table
from tensorlet.core import errors

TENSORFLOW_VERSION = "2.22.0"
NAME = "libtensorflow.so.2"
LINKS = (
    "libtensorflow.so",
    "libtensorflow_framework.so",
    "libtensorflow_framework.so.2",
    "libtensorflow_cc.so.2",
)
BUILT = Path(__file__).with_name("libtensorflow.so")
# `csrc/start.c` has this text at the start of the room for the settings.
_MARK = b"Tensorlet's environment follows.\0"
_ROOM = 16384


def find_libpython() -> Path | None:
    """The shared library of this Python. An executable that is linked statically may have one beside it."""
    settings = sysconfig.get_config_vars()
    stem = f"libpython{settings['LDVERSION']}.so"
    # A Python that was moved after it was built, as those of uv and conda are, may record the wrong folder.
    own = Path(sys.base_prefix, "lib")
    folders = [own, own / (settings.get("MULTIARCH") or ""), Path(settings["LIBDIR"])]
    return next(
        (path for folder in folders for name in (f"{stem}.1.0", stem) if (path := folder / name).exists()), None
    )


def install(folder: Path, libpython: Path | None, built: Path = BUILT) -> None:
    """Without a `libpython`, the library works only in a host that is Python."""
    if not built.exists():
        raise errors.UnimplementedError("this installation has no C library; it is built on Linux only")
    folder, content = folder.absolute(), _tied(built.read_bytes(), libpython)
    for path in (folder / "lib" / name for name in (NAME, *LINKS)):
        if path.exists() and not _is_ours(path):
            raise errors.AlreadyExistsError(f"{str(path)!r} is another library; remove it, or choose another folder")
    (folder / "lib" / "pkgconfig").mkdir(parents=True, exist_ok=True)
    table.write_headers(folder / "include")
    (folder / "lib" / "pkgconfig" / "tensorflow.pc").write_text(_pkg_config(folder), "utf-8", "surrogateescape")
    # A running program must keep the file that it has loaded.
    with tempfile.NamedTemporaryFile(dir=folder / "lib", delete=False) as fresh:
        fresh.write(content)
    os.chmod(fresh.name, 0o755)
    os.replace(fresh.name, folder / "lib" / NAME)
    for link in (folder / "lib" / name for name in LINKS):
        link.unlink(missing_ok=True)
        link.symlink_to(NAME)


def _is_ours(path: Path) -> bool:
    """TensorFlow's own libraries are too large to read, and far larger than ours."""
    return path.stat().st_size < 32 << 20 and _MARK in path.read_bytes()


def _tied(library: bytes, libpython: Path | None) -> bytes:
    """The library with the settings inside it, so that a copy of that one file works wherever it is put."""
    own_site = [site.getusersitepackages()] if site.ENABLE_USER_SITE and site.USER_SITE in sys.path else []
    version = f"{sys.version_info.major}.{sys.version_info.minor}."
    fields = [libpython or "", os.path.abspath(sys.executable), version, *own_site, Path(__file__).parents[2]]
    settings = _MARK + b"".join(os.fsencode(field) + b"\0" for field in fields)
    if len(settings) >= _ROOM:
        raise errors.InvalidArgumentError("the paths of this environment are too long for the C library")
    start = library.index(_MARK)
    return library[:start] + settings + library[start + len(settings) :]


def _pkg_config(folder: Path) -> str:
    if "\n" in str(folder) or "${" in str(folder):
        raise errors.InvalidArgumentError(f"a pkg-config file cannot name the folder {str(folder)!r}")
    prefix = re.sub(r"""([\s\\"'#])""", r"\\\1", str(folder))
    return (
        f"prefix={prefix}\nlibdir=${{prefix}}/lib\nincludedir=${{prefix}}/include\n\n"
        f"Name: TensorFlow\nDescription: TensorFlow's C API on Tensorlet\nVersion: {TENSORFLOW_VERSION}\n"
        "Libs: -L${libdir} -Wl,-rpath,${libdir} -ltensorflow\nCflags: -I${includedir}\n"
    )
