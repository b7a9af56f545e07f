"""TensorFlow's Python names, with TensorFlow's meaning: `import tensorlet.compat as tf`.

`tf.X` is `tensorlet.X` unless `table.py` says otherwise, and nothing of ours is patched. Two rules let
the same objects serve `tl` and `tf` in one process:

- Where TensorFlow raises `ValueError`, `TypeError` or `OSError` and `tl` promises an `OpError`, the error is of both
  classes (`core/errors.py`).
- Where the two promise different types, the module that asks gets those of the one it uses (`core/conventions.py`).

No file in this folder may have the name of one of TensorFlow's modules, which it would hide.
"""

import pkgutil
from typing import Any

from tensorlet.compat import finder, namespaces
from tensorlet.compat.finder import install as install
from tensorlet.core import conventions
from tensorlet.functions import concrete

finder.register()
conventions.Offered.tensorflow = True
concrete.GRAPH_VIEWERS.append(lambda function: pkgutil.resolve_name(f"{__name__}.tf1.wrapping:graph_of")(function))

__version__ = namespaces.tf.__version__


def __getattr__(name: str) -> Any:
    value = globals()[name] = getattr(namespaces.tf, name)
    return value


def __dir__() -> list[str]:
    return [*dir(namespaces.tf), "install"]
