"""`apply`, which every op passes through. Eager execution, tracing, graph building and compiling are its modes."""

import contextlib
import functools
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Protocol

from tensorlet.core import device_names, dtypes, errors, registry, signature
from tensorlet.core.concurrency import BoundedCache
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.ir import Node
from tensorlet.core.registry import Op
from tensorlet.core.signature import REQUIRED, Arg, Attrs
from tensorlet.core.tensor import HostTensor, Operand, Tensor, to_array


class Mode:
    """What applying an op does in this thread: run it, record it, or infer its shapes."""

    is_eager = False
    """Whether it runs ops on devices. Any other mode starts outside every device scope."""

    def dispatch(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs, origin: Node | None) -> list[Tensor]:
        """Applies an op to flat, checked inputs and complete attributes. `origin` is the node being replayed."""
        raise NotImplementedError

    def make_constant(self, value: Array, dtype: DType) -> Tensor:
        """The tensor for a Python or NumPy value."""
        return HostTensor(value, dtype)

    def naming(self, name: str) -> contextlib.AbstractContextManager[Any]:
        """The scope around an op for which the user gave `name=`. Only a graph has a use for it."""
        return contextlib.nullcontext()

    def plain_host(self) -> str | None:
        """The host's name, if an op on its tensors would simply run there, at once and unobserved."""
        return None


class Recorder(Protocol):
    """An observer of ops, such as a gradient tape.

    One with a `take_over` method, which has the arguments of `emit`, is first offered each op that holds functions or
    has a custom gradient. It applies the op in its own way and returns the outputs, or returns None.
    """

    def record(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs, outputs: Sequence[Tensor]) -> None: ...


class _State(threading.local):
    mode: Mode | None = None
    recorders: tuple[Recorder, ...] = ()
    device = ""
    """The device that the enclosing scopes ask for, perhaps in part."""


_MAX_BINDINGS = 4096
_SEQUENCES = (list, tuple)
_SIMPLE_ATTRS = (bool, int, str, DType)

state = _State()
_bindings = BoundedCache[Hashable, dict[str, Any]](_MAX_BINDINGS)
_default_modes: list[Callable[[], Mode]] = []


def set_default_mode(get: Callable[[], Mode]) -> None:
    """Says where ops run in a thread that has entered no mode."""
    _default_modes[:] = [get]
    default_mode.cache_clear()


@functools.cache
def default_mode() -> Mode:
    return _default_modes[0]()


def current_mode() -> Mode:
    return state.mode or default_mode()


class Scope:
    """A context manager that sets this thread's mode, recorders and device scope."""

    __slots__ = ("_other",)

    def __init__(self, mode: Mode | None, recorders: tuple[Recorder, ...], device: str) -> None:
        self._other = mode, recorders, device

    def __enter__(self) -> None:
        inner, self._other = self._other, (state.mode, state.recorders, state.device)
        state.mode, state.recorders, state.device = inner

    def __exit__(self, *exception: object) -> None:
        state.mode, state.recorders, state.device = self._other


def using(mode: Mode | None, recorders: tuple[Recorder, ...] = ()) -> Scope:
    """Enters a mode. The recorders outside do not see what happens in it."""
    keeps_device = mode is None or mode is state.mode or mode.is_eager
    return Scope(mode, recorders, state.device if keeps_device else "")


@contextlib.contextmanager
def device(device_name: str | None) -> Iterator[None]:
    """Asks for a device for the ops inside. A partial name adds to the enclosing scopes, and None clears them."""
    outer = state.device
    state.device = "" if device_name is None else device_names.merge(outer, device_name)
    try:
        yield
    finally:
        state.device = outer


def emit(op: Op, inputs: Sequence[Tensor], attrs: Attrs, origin: Node | None = None) -> list[Tensor]:
    """Applies an op to flat inputs, with attributes that are already complete and checked."""
    if state.recorders and (op.function_attrs or (origin and origin.gradient)):
        for recorder in reversed(state.recorders):
            if hasattr(recorder, "take_over") and (taken := recorder.take_over(op, inputs, attrs, origin)) is not None:
                return taken  # type: ignore[no-any-return]
    outputs = current_mode().dispatch(op, inputs, attrs, origin)
    for recorder in state.recorders:
        recorder.record(op, inputs, attrs, outputs)
    return outputs


CONVERSIONS: list[tuple[Any, Callable[[Any, DType | None], Any]]] = []
"""Other libraries' classes that stand for tensors, each with the function that gives the tensor."""


def convert(value: Any, dtype: DType | None = None) -> Tensor:
    """A tensor for the value. `dtype` guides Python and NumPy values; a tensor stays as it is."""
    if isinstance(value, Operand):
        return value.as_tensor(dtype)
    if isinstance(value, _SEQUENCES) and (first := _first_operand(value)) is not None:
        dtype = dtype or dtypes.as_dtype(first.dtype)
        items = [convert(item, dtype) for item in value]
        if dtype is dtypes.int64 and first.dtype is dtypes.int32:  # Sizes are int32, and some shapes must be int64.
            items = [apply("Cast", item, DstT=dtype) if item.dtype is dtypes.int32 else item for item in items]
        return apply("Pack", items)  # type: ignore[no-any-return]
    for kind, conversion in CONVERSIONS:
        if isinstance(value, kind) and (converted := conversion(value, dtype)) is not NotImplemented:
            return convert(converted, dtype)
    return current_mode().make_constant(*to_array(value, dtype))


def wrapped(value: Any, dtype: DType) -> Any:
    """Python's integers wrap around, as in TensorFlow, where they stand in for integers narrower than int32."""
    if dtype.is_integer and dtype.size < 4 and isinstance(value, int | list | tuple):
        with contextlib.suppress(errors.InvalidArgumentError):
            return to_array(value, dtypes.int32)[0].astype(dtype.numpy) if _first_operand([value]) is None else value
    return value


def _first_operand(items: Sequence[Any]) -> Operand | None:
    for item in items:
        found = _first_operand(item) if isinstance(item, list | tuple) else item
        if isinstance(found, Operand):
            return found
    return None


def apply(name: str, /, *args: Any, **keywords: Any) -> Any:
    """Applies an op. Inputs go by position or by name, and give the type and count attributes.

    Returns None, one item, or a tuple with one item per output. The item for a list output is a list.
    """
    op = registry.lookup(name)
    inputs, attrs = bind(op, args, keywords)
    return structure(op, attrs, emit(op, inputs, attrs))


def apply_named(name: str | None, op: str, /, *args: Any, **keywords: Any) -> Any:
    """As `apply`, for the public functions that take `name=`."""
    inputs, attrs = bind(record := registry.lookup(op), args, keywords)
    if name is None:
        return structure(record, attrs, emit(record, inputs, attrs))
    with current_mode().naming(name):
        return structure(record, attrs, emit(record, inputs, attrs))


def structure(op: Op, attrs: Attrs, outputs: Sequence[Tensor]) -> Any:
    if op.has_one_output:
        return outputs[0]
    grouped = signature.group(op.signature.outputs, attrs, outputs)
    return None if not grouped else grouped[0] if len(grouped) == 1 else tuple(grouped)


def bind(op: Op, args: Sequence[Any], keywords: dict[str, Any]) -> tuple[list[Tensor], dict[str, Any]]:
    """Turns a call's arguments into flat tensors and complete attributes, which the caller must not change."""
    key = _binding_key(op, args, keywords)
    if key is None:
        return _bind_call(op, args, keywords)
    if (attrs := _bindings.get(key)) is None:
        attrs = _bindings.put(key, _bind_call(op, args, keywords)[1])
    return list(args), attrs


def _binding_key(op: Op, args: Sequence[Any], keywords: dict[str, Any]) -> Hashable:
    """All that decides the attributes of a call with only tensors and simple attributes; None for any other call."""
    key: list[Any] = [op]
    for arg in args:
        if not isinstance(arg, Tensor) or (arg.dtype is dtypes.resource and op.has_ref_inputs):
            return None
        key.append(arg.dtype)
    for name, value in keywords.items():
        if type(value) not in _SIMPLE_ATTRS:
            return None
        key += name, type(value), value
    return tuple(key) if len(args) == len(op.signature.inputs) else None


def _bind_call(op: Op, args: Sequence[Any], keywords: dict[str, Any]) -> tuple[list[Tensor], dict[str, Any]]:
    declared = op.signature.inputs
    attrs = dict(keywords)
    try:
        values = [*args, *(attrs.pop(arg.name) for arg in declared[len(args) :] if arg.name in attrs)]
        if len(values) != len(declared):
            names = errors.choices(arg.name for arg in declared)
            raise errors.BadTypeError(f"expected {len(declared)} inputs ({names}), got {len(values)}")
        groups = [_items(arg, value) for arg, value in zip(declared, values, strict=True)]
        _infer_from_tensors(op, groups, attrs)
        inputs = [
            tensor for arg, items in zip(declared, groups, strict=True) for tensor in _bind(op, arg, items, attrs)
        ]
        return inputs, op.signature.complete(attrs)
    except errors.InvalidArgumentError as error:
        raise type(error)(f"{op.name}: {error.message}") from None


def _items(arg: Arg, value: Any) -> list[Any]:
    if arg.is_list and not isinstance(value, list | tuple):
        raise errors.BadTypeError(f"input {arg.name!r} must be a list of tensors")
    return list(value) if arg.is_list else [value]


def _infer_from_tensors(op: Op, groups: list[list[Any]], attrs: dict[str, Any]) -> None:
    """Lets tensors settle each type attribute before Python values do, so that `2 * x` takes the type of x."""
    for arg, items in zip(op.signature.inputs, groups, strict=True):
        if arg.type_attr and arg.type_attr not in attrs and (first := _first_operand(items)) is not None:
            held = first.fact.element if arg.is_ref and isinstance(first, Tensor) else None
            attrs[arg.type_attr] = dtypes.as_dtype((held or first).dtype)  # That of a Keras variable is a name.


def _bind(op: Op, arg: Arg, items: list[Any], attrs: dict[str, Any]) -> list[Tensor]:
    if arg.count_attr and attrs.setdefault(arg.count_attr, len(items)) != len(items):
        raise errors.BadTypeError(f"input {arg.name!r} needs {attrs[arg.count_attr]} tensors, got {len(items)}")
    if arg.types_attr:
        if arg.types_attr not in attrs:
            items = [convert(item) for item in items]
            attrs[arg.types_attr] = [item.dtype for item in items]
        expected = [dtypes.as_dtype(dtype) for dtype in attrs[arg.types_attr]]
        if len(expected) != len(items):
            raise errors.BadTypeError(f"input {arg.name!r} needs {len(expected)} tensors, got {len(items)}")
    elif not items:
        return []
    else:
        if arg.type_attr and arg.type_attr not in attrs:
            items[0] = _convert_untyped(items[0], op.signature.attrs[arg.type_attr])
            attrs[arg.type_attr] = items[0].dtype
        expected = [dtypes.as_dtype(attrs[arg.type_attr] if arg.type_attr else arg.dtype)] * len(items)
    tensors = []
    for item, dtype in zip(items, expected, strict=True):
        tensor = convert(item, dtypes.resource) if arg.is_ref else convert(wrapped(item, dtype), dtype)
        if tensor.dtype is not dtype and not (arg.is_ref and tensor.dtype is dtypes.resource):
            raise errors.BadTypeError(f"input {arg.name!r} must be {dtype}, not {tensor.dtype}")
        tensors.append(tensor)
    return tensors


def _convert_untyped(value: Any, attr: signature.Attr) -> Tensor:
    """A Python value that alone decides a type attribute takes the attribute's default type where it can."""
    if attr.default is not REQUIRED and not hasattr(value, "dtype"):
        with contextlib.suppress(errors.InvalidArgumentError):
            return convert(value, attr.default)
    return convert(value)


class _Raw:
    """`raw.Mul(x, y)` is `apply("Mul", x, y)`: the spelling for gradients and decompositions."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return lambda *args, **keywords: apply(name, *args, **keywords)


raw = _Raw()
