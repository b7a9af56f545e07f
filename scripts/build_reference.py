"""Writes docs/reference.md from the signatures and docstrings of the public names.

python -m scripts.build_reference
"""

import ast
import enum
import functools
import inspect
import itertools
import re
import textwrap
from pathlib import Path

import tensorlet as tl
from tensorlet.compat import names
from tensorlet.distributed.parallel.device import StartedOp
from tensorlet.formats.checkpoint.reader import Checkpoint
from tensorlet.functions.concrete import ConcreteFunction
from tensorlet.functions.polymorphic import PolymorphicFunction
from tensorlet.graphs.operation import GraphTensor
from tensorlet.model.loading import Model
from tensorlet.model.signatures import Signature
from tensorlet.runtime.registered import RegisteredFunctions

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reference.md"
# Classes that users get as results, and never name.
RESULTS = (
    Model,
    Signature,
    PolymorphicFunction,
    ConcreteFunction,
    Checkpoint,
    GraphTensor,
    RegisteredFunctions,
    StartedOp,
)
# Members that the layers of the package use of one another. They are no part of the API.
_INTERNAL_NAMES = """
    array as_tensor bind_op bound_call call_flat check_open device_name device_set dispatch edge fact from_handle
    from_library hand_over held home host_array ir_function is_closed is_eager is_ref is_understood make_constant
    match matcher mirrors naming node note_use optional_parameters output_fact output_name parameters plain_host
    preload row_partition runnable runs_at_once services store submit trace variable_class with_flow write_node_def
    attr_message defaults detached parameter_of prepare facts fault position promised with_any_shapes is_recoverable
    Checkpoint.release GraphFunction.library OpError.copy RegisteredFunctions.get
    RaggedTensorSpec.components RaggedTensorSpec.join RaggedTensorSpec.split
    SparseTensorSpec.components SparseTensorSpec.join SparseTensorSpec.split
"""
INTERNAL = frozenset(_INTERNAL_NAMES.split())
HEADER = """\
# API reference

Every public name. What is only listed has TensorFlow's parameters and meaning; the rest has its signature and
docstring. `tl.raw_ops` has [every op](ops.md) under TensorFlow's name. [The Python API](api.md) is the guide.
`python -m scripts.build_reference` writes this page.
"""


def is_public(kind, name):
    return name.isidentifier() and name[0] != "_" and INTERNAL.isdisjoint((name, f"{kind.__name__}.{name}"))


def parameters(function, *, is_method=False):
    """The parameter list, with no annotations: their spelling differs between versions of Python and NumPy."""
    declared = list(inspect.signature(function).parameters.values())[is_method:]
    text = str(inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in declared]))
    text = text.replace("=tf.", "=tl.")  # A dtype prints so once compat is imported.
    text = re.sub(r"<object object at \w+>|<factory>", "...", text)  # A sentinel, or a dataclass's fresh default.
    return re.sub(r"<(\w+\.\w+): [^>]*>", r"\1", text)  # An enum's member.


def paragraphs(text):
    return [" ".join(paragraph.split()) for paragraph in inspect.cleandoc(text or "").split("\n\n") if paragraph]


def item(title, text=""):
    return f"- `{title}`" + "".join(f"<br>{paragraph}" for paragraph in paragraphs(text))


def attribute_docs(kind):
    """The attributes that a class or its methods set, with the docstrings that follow them, which Python drops."""
    found, body = {}, ast.parse(textwrap.dedent(inspect.getsource(kind))).body[0].body
    for block in (body, *(node.body for node in body if isinstance(node, ast.FunctionDef))):
        for statement, following in itertools.zip_longest(block, block[1:]):
            is_text = isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant)
            targets = [statement.target] if isinstance(statement, ast.AnnAssign) else getattr(statement, "targets", ())
            for node in itertools.chain.from_iterable(map(ast.walk, targets)):
                if isinstance(node, ast.Name if block is body else ast.Attribute) and isinstance(node.ctx, ast.Store):
                    name = ast.unparse(node).removeprefix("self.")
                    found[name] = following.value.value if is_text else found.get(name, "")
    return found


def members(kind, listed):
    """The items for a class's own members, and for those of its bases that have no section themselves."""
    found = {}
    for base in reversed(kind.__mro__):
        if base.__module__.startswith("tensorlet") and (base is kind or base not in listed):
            found |= {name: item(name, text) for name, text in attribute_docs(base).items()}
            for name, member in vars(base).items():
                if isinstance(member, property | functools.cached_property):
                    found[name] = item(name, member.__doc__)
                elif inspect.isfunction(member) or isinstance(member, staticmethod | classmethod):
                    declared = parameters(getattr(base, name), is_method=inspect.isfunction(member))
                    found[name] = item(name + declared, member.__doc__)
    return [found[name] for name in sorted(found) if is_public(kind, name)]


def class_section(title, kind, listed, *, is_made_by_users=True):
    has_parameters = (
        is_made_by_users
        and kind not in (tl.DType, tl.Operation)
        and inspect.isfunction(kind.__init__)
        and not issubclass(kind, enum.Enum)
    )
    call = [f"`{title}{parameters(kind.__init__, is_method=True)}`"] if has_parameters else []
    bases = [f"A subclass of `{base.__name__}`." for base in kind.__bases__ if base in listed]
    return [f"### {title}", *call, *paragraphs(kind.__doc__), *bases, "\n".join(members(kind, listed))]


def is_tensorflows(path):
    known = names.public()
    return (path := path.removeprefix("tl.")) in known.aliases or path in known.constants


def is_only_listed(path, value):
    """The runtime's own classes and functions are described, also where TensorFlow has their names."""
    return is_tensorflows(path) and (not callable(value) or value.__module__.startswith("tensorlet.api"))


def public_modules(module=tl, title="tl"):
    yield title, module
    for name in module.__all__:
        if inspect.ismodule(value := getattr(module, name)) and value is not tl.raw_ops:
            yield from public_modules(value, f"{title}.{name}")


def wrapped(label, words):
    return textwrap.fill(f"{label}: {', '.join(f'`{word}`' for word in words)}.", 120) if words else ""


def module_section(title, module, listed, seen):
    items, classes, as_in_tensorflow, others = [], [], [], []
    for name in sorted(module.__all__):
        if inspect.ismodule(value := getattr(module, name)):
            continue
        if is_only_listed(f"{title}.{name}", value):
            as_in_tensorflow.append(name)
        elif not callable(value) or seen.setdefault(id(value), title) != title:
            others.append(name)
        elif inspect.isclass(value) and issubclass(value, tl.errors.OpError) and value is not tl.errors.OpError:
            items.append(item(name, value.__doc__))
        elif inspect.isclass(value):
            classes += class_section(f"{title}.{name}", value, listed)
        else:
            items.append(item(name + parameters(value), value.__doc__))
    notes = wrapped("As in TensorFlow", as_in_tensorflow), wrapped("Also", others)
    return [f"## {title}", *notes, "\n".join(items), *classes]


def text():
    modules = dict(public_modules())
    values = {f"{title}.{name}": getattr(module, name) for title, module in modules.items() for name in module.__all__}
    listed = {value for path, value in values.items() if inspect.isclass(value) and not is_only_listed(path, value)}
    listed, seen = listed | set(RESULTS), {}
    blocks = [block for title, module in modules.items() for block in module_section(title, module, listed, seen)]
    blocks.append("## Results")
    for kind in RESULTS:
        blocks += class_section(kind.__name__, kind, listed, is_made_by_users=False)
    return HEADER + "".join(f"\n{block}\n" for block in blocks if block)


if __name__ == "__main__":
    PAGE.write_text(text(), "utf-8")
