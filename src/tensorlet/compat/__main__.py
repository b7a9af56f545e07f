"""`python -m tensorlet.compat app.py ARGS`, `-m MODULE ARGS` or `-c CODE ARGS`: runs a program on Tensorlet."""

import os
import runpy
import sys
import types

from tensorlet.compat import finder

_USAGE = """usage: python -m tensorlet.compat [--v1] (SCRIPT | -m MODULE | -c CODE) [ARGS...]

Runs a Python program in which `import tensorflow` gives Tensorlet.
With --v1 it gives the names and the graph mode of TensorFlow 1."""


def main(arguments: list[str]) -> None:
    version = 1 if arguments[:1] == ["--v1"] else 2
    arguments = arguments[version == 1 :]
    match arguments:
        case ["-h" | "--help", *_]:
            print(_USAGE)
        case ["-m", module, *rest]:
            _prepare(version, [module, *rest], os.getcwd())
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case ["-c", code, *rest]:
            _prepare(version, ["-c", *rest], "")
            program = sys.modules["__main__"] = types.ModuleType("__main__")
            exec(compile(code, "<string>", "exec"), vars(program))
        case [script, *_] if not script.startswith("-"):
            if not os.path.exists(script):
                _refuse(f"tensorlet.compat: there is no file {script!r}")
            _prepare(version, arguments, os.path.dirname(os.path.realpath(script)))
            runpy.run_path(script, run_name="__main__")
        case _:
            _refuse(_USAGE)


def _refuse(message: str) -> None:
    print(message, file=sys.stderr)
    sys.exit(2)


def _prepare(version: int, argv: list[str], folder: str) -> None:
    """Gives the program the `sys.argv` and `sys.path` that Python would, and passes Tensorlet on to its children."""
    sys.argv[:] = argv
    if not sys.flags.safe_path:
        sys.path[0] = folder
    finder.install(version)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [finder.STAND_INS, os.environ.get("PYTHONPATH")]))


if __name__ == "__main__":
    main(sys.argv[1:])
