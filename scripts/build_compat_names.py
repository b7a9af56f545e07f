"""Writes the lists of TensorFlow's names that `tensorlet.compat` reads, from the installed TensorFlow.

    python scripts/build_compat_names.py

Each line has the paths of one object, without "tensorflow.". A module's path ends in "/", and a constant's line ends in
" = " and its value. `public.txt` has the public API. A line of `private.txt` starts with a public path, and goes on
with the object's paths under `tensorflow.python`.
"""

import collections
import importlib
import inspect
import sys
import types
from pathlib import Path

FOLDER = Path(__file__).parent.parent / "src/tensorlet/compat/names"
# These repeat other modules or lead to Keras, as compat/table.py says.
SKIPPED = {"compat.v2", "compat.v1.compat", "compat.v1.raw_ops", "compat.v1.layers", "compat.v1.nn.rnn_cell"}
KERAS = {"keras", "initializers", "losses", "metrics", "optimizers", "compat.v1.keras"}
PRIVATE = (
    "checkpoint client data.ops eager framework lib module ops platform saved_model summary trackable training util"
)


def public_objects(module, prefix=""):
    for name in dir(module):
        path = prefix + name
        if name.startswith("_") or path in SKIPPED | KERAS:
            continue
        value = getattr(module, name)
        if isinstance(value, types.ModuleType) and not prefix and name == "experimental":
            value = importlib.import_module("tensorflow._api.v2.experimental")  # A folder of that name hides it.
        yield path, value
        if isinstance(value, types.ModuleType) and "._api." in vars(value)["__name__"]:
            yield from public_objects(value, f"{path}.")


def private_objects():
    packages = tuple(f"tensorflow.python.{package}." for package in PRIVATE.split())
    for module_name, module in sorted(sys.modules.items()):
        if module_name.startswith(packages):
            for name, value in vars(module).items():
                if not name.startswith("_"):
                    yield f"{module_name.removeprefix('tensorflow.')}.{name}", value


def is_constant(value):
    return type(value) in (str, int, float, bool, type(None))


def identity(value):
    """Equal for a function and its wrappers, which only add dispatch or a deprecation notice."""
    return id(inspect.unwrap(value) if inspect.isfunction(value) else value)


def listings(tf):
    """The text of each file."""
    lines, public, private = [], collections.defaultdict(list), collections.defaultdict(list)
    for path, value in public_objects(tf):
        if isinstance(value, types.ModuleType):
            lines.append(f"{path}/")
        elif is_constant(value):
            lines.append(f"{path} = {value!r}")
        else:
            public[identity(value)].append(path)
    for paths in public.values():
        paths.sort(key=lambda path: (path.startswith("compat.v1."), path.count("."), path))
    for path, value in private_objects():
        if (paths := public.get(identity(value))) and not paths[0].startswith("raw_ops."):
            private[paths[0]].append(path)
    lines += map(" ".join, public.values())
    return {
        "public.txt": "".join(f"{line}\n" for line in sorted(lines)),
        "private.txt": "".join(f"{first} {' '.join(paths)}\n" for first, paths in sorted(private.items())),
    }


if __name__ == "__main__":
    import tensorflow

    for file, text in listings(tensorflow).items():
        (FOLDER / file).write_text(text, "utf-8")
