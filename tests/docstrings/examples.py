"""Reads the `>>>` examples from the installed TensorFlow's docstrings."""

import doctest
import inspect
import re
from typing import NamedTuple

TOP = "tf"
# `config` is first, since its examples need a runtime that has not started.
MODULES = (
    *("config", TOP, "Module", "math", "nn", "linalg", "image", "io", "strings", "signal", "audio", "random", "sparse"),
    *("ragged", "lookup", "data", "nest", "dtypes", "errors", "debugging", "saved_model", "train"),
)
_NETWORK = re.compile(r"\b(?!file:|ram:)\w+://|\.service\b|Server\b|connect_to_|get_file\b")


class Statement(NamedTuple):
    source: str
    is_meant_to_fail: bool


class Docstring(NamedTuple):
    module: str
    name: str
    statements: list[Statement]

    @property
    def source(self):
        return "".join(statement.source for statement in self.statements)

    @property
    def needs_network(self):
        return bool(_NETWORK.search(self.source))


def public_names(module, path, *, descend=True):
    """The path and the object of each name in a module, and in those of its submodules that are not experimental."""
    for name in dir(module):
        if name.startswith("_") or name == "experimental":
            continue
        if not inspect.ismodule(value := getattr(module, name)):
            yield f"{path}.{name}", value
        elif descend:
            yield from public_names(value, f"{path}.{name}")


def names_of(tf, module):
    if module == "Module":
        return [("tf.Module", tf.Module)]
    if module == TOP:
        return [(path, value) for path, value in public_names(tf, TOP, descend=False) if value is not tf.Module]
    return list(public_names(getattr(tf, module), f"tf.{module}"))


def _texts(path, value):
    if callable(value):
        yield path, value.__doc__
    for base in value.__mro__ if inspect.isclass(value) else ():
        for name in vars(base):
            member = getattr(value, name, None)
            if (name.endswith("__") or not name.startswith("_")) and (callable(member) or isinstance(member, property)):
                yield f"{path}.{name}", member.__doc__


def _statements(text):
    # A Markdown fence would count as expected output, and some indentation breaks the parser's rules.
    lines = [line.strip() if line.lstrip().startswith((">>>", "...")) else line.lstrip() for line in text.splitlines()]
    return [
        Statement(example.source, example.exc_msg is not None or "Error" in example.want)
        for example in doctest.DocTestParser().get_examples(
            "\n".join(re.sub(r"^(>>>|\.\.\.)(?=\S)", r"\1 ", line) for line in lines)
        )
        if not example.options.get(doctest.SKIP)
    ]


def collect(tf):
    """Each docstring that has examples, once. One that the top level shares with a module belongs to that module."""
    found = {}
    for module in sorted(MODULES, key=lambda name: name == TOP):
        for path, value in names_of(tf, module):
            for name, text in _texts(path, value):
                if isinstance(text, str) and ">>>" in text and (statements := _statements(text)):
                    found.setdefault(tuple(statements), Docstring(module, name, statements))
    return sorted(found.values(), key=lambda docstring: MODULES.index(docstring.module))
