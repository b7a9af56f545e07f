"""The op registry. One record holds all that is known of an op; docs/adding-an-op.md is the guide.

A kernel, a shape rule and a decomposition are called alike: one positional parameter per argument (a list for a list
argument), then the attributes that they name as keyword-only parameters. They get arrays, facts and tensors.
"""

import enum
import functools
import importlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypedDict, TypeVar, Unpack

from tensorlet.core import dtypes, errors, signature
from tensorlet.core.signature import Attrs, OpSignature

Rule: TypeAlias = Callable[..., Any]
R = TypeVar("R", bound=Rule)


class Tag(enum.Flag):
    """The properties of an op that passes and the runtime rely on."""

    NONE = 0
    EFFECT = enum.auto()
    """Changes state, prints or asserts: runs in program order, whether or not its results are used."""
    READS = enum.auto()
    """Reads state and changes none."""
    RANDOM = enum.auto()
    """Gives other numbers each time."""
    FILES = enum.auto()
    """Reaches files, under the file policy."""
    HANDLE = enum.auto()
    """Gives the handle of a named resource: the same one each time in one environment."""
    NETWORK = enum.auto()
    """Talks to other tasks or devices, so it may block and may fail with UNAVAILABLE."""
    BLOCKS = enum.auto()
    """May take any time however small its inputs are, as it runs a dataset or waits for a queue."""
    POINTWISE = enum.auto()
    """Each output element depends only on the matching elements of the broadcast inputs."""
    VIEW = enum.auto()
    """Its kernel gives views of its inputs, or reads only their shapes, so large inputs cost it no more than small."""


STATEFUL = Tag.EFFECT | Tag.READS | Tag.RANDOM | Tag.FILES | Tag.HANDLE | Tag.NETWORK


class Kind(enum.Enum):
    """What an op is, for the layers that treat some ops apart. They ask this, and never test an op's name."""

    COMPUTE = enum.auto()
    """Any op that is none of the kinds below."""
    CONSTANT = enum.auto()
    """Gives its attribute `value`."""
    PLACEHOLDER = enum.auto()
    """Stands for a fed tensor of its attributes `dtype` and `shape`. Its input, if it has one, is the default."""
    VARIABLE = enum.auto()
    """Gives the handle of a variable of its attributes `dtype` and `shape`."""
    IDENTITY = enum.auto()
    """Gives its inputs as they are, and passes their gradients."""
    CALL = enum.auto()
    """Calls `f` on its inputs."""
    IF = enum.auto()
    """Calls `then_branch` or `else_branch`, as its first input says, on the other inputs."""
    CASE = enum.auto()
    """Calls the one of `branches` that its first input numbers, on the other inputs."""
    WHILE = enum.auto()
    """Passes its inputs through `body` for as long as `cond` holds of them."""
    COUNTED_LOOP = enum.auto()
    """Runs `body` as many times as its first input says."""
    SWITCH = enum.auto()
    """This and the next six are TF1's control flow ops, with their forms for references."""
    MERGE = enum.auto()
    ENTER = enum.auto()
    EXIT = enum.auto()
    NEXT_ITERATION = enum.auto()
    LOOP_COND = enum.auto()
    CONTROL_TRIGGER = enum.auto()
    SEND = enum.auto()
    """Leaves a tensor for the RECEIVE op on another device."""
    RECEIVE = enum.auto()
    ALL_REDUCE = enum.auto()
    """Reduces its input over the group that its attributes name."""
    PACK = enum.auto()
    """Joins one tensor per component into a tensor on a parallel device."""
    UNPACK = enum.auto()


class Gradient(NamedTuple):
    """An op's gradient rule."""

    rule: Rule | None
    """None for an op that passes no gradient."""
    raw: bool = False
    """Whether the rule takes None and IndexedSlices as they come, rather than zeros and dense tensors."""


class Traits(TypedDict, total=False):
    """What a declaration may say of an op beside its signature. See `Op`."""

    shape: Rule | None
    tags: Tag
    kind: Kind
    flops: Rule | None
    ignores: str


class Op:
    """The record of one op type."""

    def __init__(
        self,
        header: str,
        attrs: str,
        *,
        shape: Rule | None = None,
        tags: Tag = Tag.NONE,
        kind: Kind = Kind.COMPUTE,
        flops: Rule | None = None,
        ignores: str = "",
    ) -> None:
        self.name = header.partition("(")[0].strip()
        self.tags = tags
        self.kind = kind
        self.flops = flops
        """From the inputs' shapes, the arithmetic operations for each element of the first output. None: one."""
        self.stateful = bool(tags & STATEFUL)
        self.ignored_attrs = frozenset(ignores.split())
        self.kernel: Rule | None = None
        self.shape_rule = shape
        self.gradient: Gradient | None = None
        self.taped_forward: Rule | None = None
        self.decomposition: Rule | None = None
        self._declaration = header, attrs

    @functools.cached_property
    def signature(self) -> OpSignature:
        """Its inputs, outputs and attributes. Parsing them on first use keeps unused ops out of the start-up time."""
        return signature.parse(*self._declaration)

    @functools.cached_property
    def has_list_inputs(self) -> bool:
        return any(arg.is_list for arg in self.signature.inputs)

    @functools.cached_property
    def has_ref_inputs(self) -> bool:
        return any(arg.is_ref for arg in self.signature.inputs)

    @functools.cached_property
    def may_write(self) -> bool:
        """Whether it can change a variable or another resource."""
        takes_handle = any(arg.is_ref or arg.dtype is dtypes.resource for arg in self.signature.inputs)
        return Tag.EFFECT in self.tags and takes_handle

    @functools.cached_property
    def has_one_output(self) -> bool:
        return len(self.signature.outputs) == 1 and not self.signature.outputs[0].is_list

    @functools.cached_property
    def function_attrs(self) -> tuple[str, ...]:
        return tuple(name for name, attr in self.signature.attrs.items() if attr.kind == "func")

    def keywords(self, rule: Rule, attrs: Attrs) -> dict[str, Any]:
        """The attributes that a rule asks for."""
        keywords = {}
        for name in keyword_names(rule):
            attr = self.signature.attrs.get(name)
            if attr is not None and attr.kind == "bytes":
                text = attrs[name]
                keywords[name] = tuple(map(signature.as_bytes, text)) if attr.is_list else signature.as_bytes(text)
            elif attr is not None:
                keywords[name] = attrs[name]
        return keywords

    def call(self, rule: Rule, inputs: Any, attrs: Attrs) -> Any:
        """Calls a shape rule or a decomposition on flat inputs."""
        grouped = signature.group(self.signature.inputs, attrs, inputs) if self.has_list_inputs else inputs
        return rule(*grouped, **self.keywords(rule, attrs))

    def __repr__(self) -> str:
        return f"<op {self.name}>"


def keyword_names(rule: Rule) -> tuple[str, ...]:
    """The keyword-only parameters of a rule. One that the op lacks keeps its default, so ops can share rules."""
    while isinstance(rule, functools.partial):
        rule = rule.func
    code = getattr(rule, "__code__", None)
    return () if code is None else code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]


_OPS: dict[str, Op] = {}
_MODULES: dict[str, Sequence[str]] = {}
# Those of the indexed ops whose modules have run to their end. Another thread may still be adding to any other.
_LOADED: dict[str, Op] = {}


def add_index(modules: Mapping[str, Sequence[str]]) -> None:
    """Names for each op the module that declares it, then those that add to it. Its first use imports them."""
    _MODULES.update(modules)


def declare(header: str, attrs: str = "", **traits: Unpack[Traits]) -> Op:
    record = Op(header, attrs, **traits)
    # An import that Ctrl-C stopped starts again, and declares its ops again.
    if record.name in (_LOADED if record.name in _MODULES else _OPS):
        raise errors.AlreadyExistsError(f"op {record.name} is already defined")
    _OPS[record.name] = record
    return record


def declared(name: str) -> Op:
    """The record of an op, for a module that adds to it. Unlike `lookup`, it may lack what other modules add."""
    if name in _MODULES:
        importlib.import_module(_MODULES[name][0])
    return _OPS[name]


def op(header: str, attrs: str = "", **traits: Unpack[Traits]) -> Callable[[R], R]:
    """Defines an op by its NumPy kernel. `ignores` lists the attributes that cannot change its results.

    A kernel never changes its inputs. It returns an array, a list for a list output, or a tuple with one item per
    output. A keyword-only `ctx` gets the node's `KernelContext`.
    """

    def define(kernel: R) -> R:
        declare(header, attrs, **traits).kernel = kernel
        return kernel

    return define


def composite(header: str, attrs: str = "", **traits: Unpack[Traits]) -> Callable[[R], R]:
    """Defines an op in other ops. That also gives its kernel and, unless it has its own, its shapes and gradient."""

    def define(rule: R) -> R:
        declare(header, attrs, **traits).decomposition = rule
        return rule

    return define


def decomposition(*names: str) -> Callable[[R], R]:
    """Says how engines that lack these ops can run them. The rule returns NotImplemented where it cannot."""

    def attach(rule: R) -> R:
        for name in names:
            declared(name).decomposition = rule
        return rule

    return attach


def gradient(*names: str, raw: bool = False) -> Callable[[R], R]:
    """Attaches `rule(call, *output_gradients)`, which returns a gradient or None for each flat input.

    It may return a lone tensor, or a list that stops early. See `core.gradients`.
    """

    def attach(rule: R) -> R:
        for name in names:
            declared(name).gradient = Gradient(rule, raw)
        return rule

    return attach


def taped_forward(*names: str) -> Callable[[R], R]:
    """Attaches `rule(record, op, inputs, attrs, origin)` to ops that hold functions.

    Under a tape the rule applies the op in its place, so as to keep the inner values that the gradient needs.
    """

    def attach(rule: R) -> R:
        for name in names:
            declared(name).taped_forward = rule
        return rule

    return attach


def no_gradient(*names: str) -> None:
    """Marks ops that have float inputs and outputs, yet pass no gradient."""
    for name in names:
        declared(name).gradient = Gradient(None)


def find(name: str) -> Op | None:
    if (found := _LOADED.get(name)) is not None:
        return found
    if name not in _MODULES:
        return _OPS.get(name)
    for module in _MODULES[name]:
        importlib.import_module(module)
    # A module may leave out an op whose extra is not installed.
    return _LOADED.setdefault(name, _OPS[name]) if name in _OPS else None


def exists(name: str) -> bool:
    """Whether there is such an op. It loads none."""
    return name in _MODULES or name in _OPS


def lookup(name: str) -> Op:
    found = _LOADED.get(name) or find(name)
    if found is None:
        raise errors.NotFoundError(f"{name!r} is neither an op nor a registered function")
    return found


def kind_of(name: str) -> Kind:
    """The kind of an op type. One that is not registered counts as COMPUTE."""
    found = find(name)
    return found.kind if found else Kind.COMPUTE


def names() -> list[str]:
    """The names of all ops, none of which this imports."""
    return sorted({*_MODULES, *_OPS})


def all_ops() -> Iterator[Op]:
    return filter(None, map(find, names()))
