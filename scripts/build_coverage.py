"""Writes docs/coverage.md: which of TensorFlow's names `tensorlet.compat` has.

python -m scripts.build_coverage
"""

import functools
from pathlib import Path

import tensorlet.compat as tf
from tensorlet.compat import names
from tensorlet.compat.missing import Missing

PAGE = Path(__file__).resolve().parents[1] / "docs" / "coverage.md"
MODULES = """
    audio bitwise config data debugging dtypes errors image io linalg lookup math nest nn quantization ragged random
    saved_model sets signal sparse strings train
"""
HEADER = """\
# Coverage of TensorFlow's names

`python -m scripts.build_coverage` writes this page. It counts the functions and classes of TensorFlow {version}, with
those of submodules other than `experimental`. A missing name can be imported from `tensorlet.compat`, and raises
`UnimplementedError` when it is used. A class that is present may still lack members.
[How far the results agree](api.md#agreement-with-tensorflow) is measured apart.

| Module | Present | Of | Missing |
| --- | ---: | ---: | --- |
"""


def paths_in(module):
    paths = (path.split(".") for path in names.public().aliases)
    if not module:
        return sorted(path for path in paths if len(path) == 1)
    return sorted(path for path in paths if path[0] == module and len(path) > 1 and "experimental" not in path)


def row(title, paths, *, lists_them=True):
    missing = [path for path in paths if isinstance(functools.reduce(getattr, path, tf), Missing)]
    listed = ", ".join(f"`{'.'.join(path[1:] or path)}`" for path in missing) if lists_them else ""
    return f"| {title} | {len(paths) - len(missing)} | {len(paths)} | {listed} |\n"


def text():
    modules = {f"`{f'tf.{module}'.rstrip('.')}`": paths_in(module) for module in ("", *MODULES.split())}
    total = row("In all", [path for paths in modules.values() for path in paths], lists_them=False)
    return HEADER.format(version=tf.__version__) + "".join(map(row, modules, modules.values())) + total


if __name__ == "__main__":
    PAGE.write_text(text(), "utf-8")
