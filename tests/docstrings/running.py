"""The process that runs the examples on one runtime: python -m tests.docstrings.running RUNTIME FOLDER."""

import ast
import builtins
import contextlib
import faulthandler
import functools
import importlib
import multiprocessing
import os
import pickle
import random
import re
import sys
import tempfile
import traceback
import types
from pathlib import Path

import numpy as np

from tests.docstrings import examples
from tests.docstrings.outcomes import Failure
from tests.docstrings.values import Value, common, describe

MAX_SECONDS = 60
_MAY_VARY = re.compile(r"random|shuffle|sample|dropout|te?mp|time|keras|list_files|determin", re.IGNORECASE)
_RUNS_THAT_VARY = 6


def _failure(error):
    public = [kind for kind in type(error).__mro__ if re.search(r"builtins|errors", kind.__module__)]
    place = traceback.extract_tb(error.__traceback__)[-1]
    message = f"{error} ({Path(place.filename).name}:{place.lineno})"
    return Failure([kind.__name__ for kind in public], message)


def _run_statement(statement, first_line, module, printed):
    """Its value, what it printed, and what it assigned to names."""
    namespace = vars(module)
    tree = ast.increment_lineno(ast.parse(statement.source), first_line)
    last = tree.body.pop().value if tree.body and isinstance(tree.body[-1], ast.Expr) else ast.Constant(None)
    exec(compile(tree, module.__file__, "exec"), namespace)
    result = eval(compile(ast.fix_missing_locations(ast.Expression(last)), module.__file__, "eval"), namespace)
    stored = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    assigned = [namespace[name] for name in sorted(stored & namespace.keys()) if name != "_"]
    return Value(
        "statement", [describe(result, module.tf), Value("printed", printed[:]), describe(assigned, module.tf)]
    )


def _own_name(docstring, tf):
    """Some examples call their own function or class by its bare name."""
    value, parts = tf, iter(docstring.name.split(".")[1:])
    while isinstance(value, types.ModuleType):
        value = getattr(value, name := next(parts))
    return {} if hasattr(builtins, name) else {name: value}


def _run_once(docstring, tf, seed):
    """The outcome of each statement, up to the first that fails and is not meant to."""
    module, printed, outcomes, line = types.ModuleType("example"), [], [], 0

    def record(*values, **options):
        printed.append(describe([" ".join(x.split()) if isinstance(x, str) else x for x in values], tf))

    record.autograph_info__ = None  # Keeps AutoGraph out of it.
    tf.random.set_seed(None if "seed" in docstring.source else seed)
    np.random.seed(seed)
    random.seed(seed)
    tempfile.tempdir = tempfile.mkdtemp(dir=Path.cwd())
    with contextlib.chdir(tempfile.tempdir):
        statements = [s._replace(source=s.source.replace("/tmp/", f"{Path.cwd()}/")) for s in docstring.statements]
        file = Path("example.py").resolve()
        file.write_text("".join(statement.source for statement in statements), "utf-8")  # AutoGraph reads the source.
        vars(module).update(__file__=str(file), tf=tf, np=np, os=os, print=record)
        vars(module).update(_own_name(docstring, tf))
        sys.modules[module.__name__] = module
        for statement in statements:
            try:
                outcomes.append(_run_statement(statement, line, module, printed))
            except Exception as error:
                outcomes.append(_failure(error))
                if not statement.is_meant_to_fail:
                    break
            line += statement.source.count("\n")
            printed.clear()
    return outcomes


def _merged(first, second):
    return [common(a, b) if type(a) is type(b) is Value else a for a, b in zip(first, second, strict=False)]


def _refuse_network(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.getaddrinfo"):
        raise PermissionError("the examples may not use the network")


def _run(docstring, tf, is_oracle, file):
    faulthandler.dump_traceback_later(MAX_SECONDS, exit=True)
    seeds = range(1, 1 + (_RUNS_THAT_VARY if is_oracle and _MAY_VARY.search(docstring.source) else 1))
    file.write_bytes(pickle.dumps(functools.reduce(_merged, (_run_once(docstring, tf, seed) for seed in seeds))))


def main(runtime, folder):
    """Writes each docstring's outcomes to a file. One that was begun before has ended the process, so it is skipped."""
    if not (is_oracle := runtime == "tensorflow"):
        importlib.import_module(runtime).install()  # Some examples import TensorFlow themselves.
    tf = importlib.import_module("tensorflow")
    sys.addaudithook(_refuse_network)
    listed, begun = folder / "docstrings", folder / "begun"
    if not listed.exists():
        listed.write_bytes(pickle.dumps(examples.collect(tf)))
    for index, docstring in enumerate(pickle.loads(listed.read_bytes())):
        if docstring.needs_network or (begun.exists() and index <= int(begun.read_text())):
            continue
        begun.write_text(str(index))
        arguments = docstring, tf, is_oracle, folder / f"{index}.outcomes"
        if docstring.module == "config":  # These need a runtime that has not started, and leave it changed.
            child = multiprocessing.get_context("fork").Process(target=_run, args=arguments)
            child.start()
            child.join()
        else:
            _run(*arguments)
    (folder / "done").touch()
    os._exit(0)  # Some examples leave threads behind.


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
