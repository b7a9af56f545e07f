"""The files of env.h. They are the program's own, so no file policy applies."""

import ctypes
import struct
from collections.abc import Iterable

from tensorlet import fs
from tensorlet.core.signature import as_bytes
from tensorlet.fs import environment, registry

_STATISTICS = struct.Struct("@qq?")


class StringStream:
    def __init__(self, strings: Iterable[str]) -> None:
        self.strings = list(map(as_bytes, strings))
        """The client holds pointers into them."""
        self.rest = iter(self.strings)


def TF_CreateDir(path: str) -> None:
    system, name = registry.resolve(path)
    system.make_dir(name)


def TF_DeleteDir(path: str) -> None:
    system, name = registry.resolve(path)
    system.remove_dir(name)


def TF_DeleteRecursively(path: str, files_left: int, directories_left: int) -> None:
    """The counts are written here, since they matter most after a failure."""
    system, name = registry.resolve(path)
    leftovers = system.remove_tree(name)
    for address, count in ((files_left, leftovers.files), (directories_left, leftovers.dirs)):
        if address:
            ctypes.c_int64.from_address(address).value = count
    if leftovers.error:
        raise leftovers.error


def TF_FileStat(path: str) -> bytes:
    return _STATISTICS.pack(*fs.stat(path))


TF_DeleteFile = fs.remove
TF_NewWritableFile = fs.open_writer


def TF_AppendWritableFile(file: fs.Writer, data: bytes) -> None:
    file.write(data)


def TF_FlushWritableFile(file: fs.Writer) -> None:
    file.flush()


def TF_SyncWritableFile(file: fs.Writer) -> None:
    file.sync()


def TF_CloseWritableFile(file: fs.Writer) -> None:
    file.close()


def TF_GetChildren(path: str) -> StringStream:
    return StringStream(fs.list_dir(path))


def TF_GetLocalTempDirectories() -> StringStream:
    return StringStream(environment.temp_dirs())


def TF_StringStreamNext(stream: StringStream) -> tuple[bool, bytes | None]:
    text = next(stream.rest, None)
    return text is not None, text


def TF_GetTempFileName(extension: str | None) -> bytes:
    return as_bytes(environment.temp_file_name(extension or ""))
