"""Writes src/tensorlet/ops/index.txt, which says what to import for each op. Run it after adding or moving an op."""

import collections
import importlib
import pkgutil
import runpy
import sys
from pathlib import Path
from unittest import mock

from tensorlet import ops
from tensorlet.core import registry

# The ops that need a layer above `ops`.
ELSEWHERE = ["tensorlet.autodiff.symbolic"]


def families():
    names = [module.name for module in pkgutil.walk_packages(ops.__path__, f"{ops.__name__}.") if not module.ispkg]
    names += ELSEWHERE
    with mock.patch.dict(registry._MODULES, clear=True):  # The present index may be out of date.
        for name in names:
            importlib.import_module(name)
    return names


def text():
    """Runs each module once more, when all that it imports is loaded, to see which ops it declares or adds to."""
    homes, modules = {}, collections.defaultdict(list)

    def note_declaration(header, attrs="", **traits):
        record = registry.Op(header, attrs, **traits)
        if record.name in homes:
            sys.exit(f"op {record.name} is defined twice, in {homes[record.name]} and in {family}")
        homes[record.name] = family
        return record

    def note_use(name):
        modules[name].append(family)
        return registry._OPS[name]

    def refuse(name):
        sys.exit(f"{family} looks up {name} while it is imported, which needs `registry.declared`")

    for family in families():
        with mock.patch.multiple(registry, declare=note_declaration, declared=note_use, find=refuse, lookup=refuse):
            runpy.run_path(sys.modules[family].__file__, run_name=f"{family}_again")
    lines = [[name, *dict.fromkeys([home, *modules[name]])] for name, home in sorted(homes.items())]
    return "".join(" ".join(line).replace(f"{ops.__name__}.", "") + "\n" for line in lines)


if __name__ == "__main__":
    Path(ops.INDEX).write_text(text())
