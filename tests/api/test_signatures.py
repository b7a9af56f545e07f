"""Our functions, constructors and methods take TensorFlow's parameters, in its order and with its defaults."""

import enum
import functools
import inspect
from inspect import Parameter

import pytest
import tensorflow

import tensorlet.compat
from tensorlet.compat.missing import Missing
from tests.docstrings.examples import MODULES, names_of

# What `tl` has promised in another form, what programs never construct, and a class that only declares its methods.
OUR_OWN = (
    *(
        "tf.as_dtype",
        "tf.dtypes.as_dtype",
        "tf.Graph.",
        "tf.Variable.",
        "tf.DType.__init__",
        "tf.dtypes.DType.__init__",
    ),
    *("tf.RaggedTensor.__init__", "tf.data.Dataset.__init__", "tf.data.NumpyIterator.__init__"),
)


def shown(default):
    if isinstance(default, list | tuple):
        return [shown(item) for item in default]
    if isinstance(default, enum.Enum) or hasattr(default, "as_datatype_enum"):
        return default.name
    return default if isinstance(default, bool | int | float | str | bytes | type | None) else "an object"


def parameters(function, kind):
    listed = inspect.signature(function).parameters.values()
    return [(p.name, shown(p.default)) for p in listed if p.kind is kind and p.name not in ("self", "cls")]


def pairs(module):
    for path, theirs in names_of(tensorflow, module):
        ours = functools.reduce(getattr, path.split(".")[1:], tensorlet.compat)
        if inspect.isfunction(theirs) and not isinstance(ours, Missing):
            yield path, ours, theirs
        elif inspect.isclass(theirs) and not isinstance(ours, Missing) and not issubclass(theirs, enum.Enum):
            for name, method in inspect.getmembers(theirs, lambda m: inspect.isfunction(m) or inspect.ismethod(m)):
                if (name == "__init__" or not name.startswith("_")) and inspect.isroutine(getattr(ours, name, None)):
                    yield f"{path}.{name}", getattr(ours, name), method


def takes_the_same(ours, theirs):
    """Ours may have more, if they come last and are optional. One with only `*args` has nothing to compare."""
    got, expected = (parameters(function, Parameter.POSITIONAL_OR_KEYWORD) for function in (ours, theirs))
    if not got and parameters(ours, Parameter.VAR_POSITIONAL):
        return True
    by_name = got + parameters(ours, Parameter.KEYWORD_ONLY)
    return (
        got[: len(expected)] == expected
        and all(default is not Parameter.empty for _, default in got[len(expected) :])
        and all(parameter in by_name for parameter in parameters(theirs, Parameter.KEYWORD_ONLY))
    )


@pytest.mark.parametrize("module", [*MODULES, "bitwise", "sets", "quantization"])
def test_the_parameters_are_tensorflows(module):
    found = [pair for pair in pairs(module) if not pair[0].startswith(OUR_OWN)]
    assert found
    assert not [
        f"{path}{inspect.signature(theirs)}" for path, ours, theirs in found if not takes_the_same(ours, theirs)
    ]
