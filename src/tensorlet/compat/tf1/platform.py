"""`tf.compat.v1.gfile` and `logging`, and the codes of errors."""

import collections
import logging
import os
from collections.abc import Callable
from typing import Any

from tensorlet import gfile
from tensorlet.compat.namespaces import tf
from tensorlet.compat.tf1.adapting import adapted
from tensorlet.compat.tf2.utilities import get_logger
from tensorlet.core import errors

Copy = adapted("io.gfile.copy", "oldpath>src newpath>dst overwrite")
Rename = adapted("io.gfile.rename", "oldname>src newname>dst overwrite")
Exists, Remove, Stat = (adapted(f"io.gfile.{name}", "filename>path") for name in ("exists", "remove", "stat"))
IsDirectory, ListDirectory = (adapted(f"io.gfile.{name}", "dirname>path") for name in ("isdir", "listdir"))
MkDir, MakeDirs, DeleteRecursively = (adapted(f"io.gfile.{n}", "dirname>path") for n in ("mkdir", "makedirs", "rmtree"))
Glob = adapted("io.gfile.glob", "filename>pattern")
Walk = adapted("io.gfile.walk", "top in_order>topdown")
FastGFile = FileIO = gfile.GFile


def read_file_to_string(filename: Any, binary_mode: bool = False) -> Any:
    with gfile.GFile(filename, "rb" if binary_mode else "r") as file:
        return file.read()


def write_string_to_file(filename: Any, file_content: Any) -> None:
    with gfile.GFile(filename, "wb") as file:
        file.write(tf.compat.as_bytes(file_content))


def atomic_write_string_to_file(filename: Any, contents: Any, overwrite: bool = True) -> None:
    write_string_to_file(draft := f"{os.fsdecode(filename)}.tmp{os.urandom(8).hex()}", contents)
    try:
        gfile.rename(draft, filename, overwrite)
    except errors.OpError:
        gfile.remove(draft)
        raise


def log(level: int, msg: Any, *args: Any, **kwargs: Any) -> None:
    get_logger().log(level, msg, *args, **kwargs)


def _at(level: int) -> Callable[..., None]:
    return lambda msg, *args, **kwargs: get_logger().log(level, msg, *args, **{"stacklevel": 2, **kwargs})


debug, info, warning, error, fatal = map(_at, (logging.DEBUG, logging.INFO, logging.WARN, logging.ERROR, logging.FATAL))
warn, vlog = warning, log
_counts = collections.Counter[str]()


def log_if(level: int, msg: Any, condition: Any, *args: Any) -> None:
    if condition:
        log(level, msg, *args)


def log_first_n(level: int, msg: Any, n: int, *args: Any) -> None:
    log_if(level, msg, _counts[msg] < n, *args)
    _counts[msg] += 1


def log_every_n(level: int, msg: Any, n: int, *args: Any) -> None:
    log_if(level, msg, _counts[msg] % n == 0, *args)
    _counts[msg] += 1


def flush() -> None:
    for handler in get_logger().handlers:
        handler.flush()


def set_verbosity(v: Any) -> None:
    get_logger().setLevel(v)


def get_verbosity() -> int:
    return get_logger().getEffectiveLevel()


def exception_type_from_error_code(error_code: int) -> type:
    return type(errors.from_code(error_code, ""))


def error_code_from_exception_type(cls: Any) -> int:
    return int(cls.error_code)
