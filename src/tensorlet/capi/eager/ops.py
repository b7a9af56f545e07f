"""`TFE_Op`, which also serves as its own `TFE_OpAttrs`."""

import sys
from collections.abc import Sequence

from tensorlet import proto
from tensorlet.capi import host
from tensorlet.capi.attr_getters import ATTR_KINDS
from tensorlet.capi.attr_setters import encode_small
from tensorlet.capi.eager.contexts import Binding, CContext
from tensorlet.capi.eager.handles import detached
from tensorlet.capi.lacking import refuse_if_lacking
from tensorlet.core import apply, device_names, dtypes, errors, ir, registry
from tensorlet.core.cancellation import CancellationManager, Step
from tensorlet.core.registry import Kind, Tag
from tensorlet.core.signature import Arg
from tensorlet.core.tensor import Tensor
from tensorlet.formats.graph.attrs import decode_attr
from tensorlet.formats.graph.library import call_attrs
from tensorlet.formats.graph.op_defs import write_op_def

_OBJECTS = frozenset((dtypes.resource, dtypes.variant))


class COp:
    __slots__ = ("attrs", "cancellation", "context", "declared", "device", "inputs", "name", "waiting")

    def __init__(self, context: CContext, name: str, device: str | None = None) -> None:
        self.context = context
        self.reset(name, device)

    def reset(self, name: str, device: str | None) -> None:
        if (op := registry.find(name)) is None and name not in self.context.functions:
            refuse_if_lacking(name)
            registry.lookup(name)
        self.set_device(device)
        self.name = name
        self.attrs: dict[str, bytes] = {}
        self.cancellation: CancellationManager | None = None
        self.declared = op.signature.inputs if op else ()
        self.drop_inputs()

    def drop_inputs(self) -> None:
        self.inputs: list[Tensor] = []
        self.waiting = iter(self.declared)
        """The arguments whose attributes the next inputs will set."""

    def set_device(self, device: str | None) -> None:
        self.device = host.lasting(str(device_names.parse(device))) if device else ""

    def set_attr(self, name: str, value: bytes) -> None:
        self.attrs.setdefault(name, value)

    def definition(self) -> proto.OpDef:
        op = registry.find(self.name)
        return write_op_def(op) if op else self.context.functions.function_def(self.name).signature

    def messages(self) -> dict[str, proto.AttrValue]:
        return {name: proto.AttrValue.FromString(value) for name, value in self.attrs.items()}

    def reference(self) -> proto.NameAttrList:
        """Its name and its attributes, with the defaults."""
        defaults = {attr.name: attr.default_value for attr in self.definition().attr if attr.HasField("default_value")}
        return proto.NameAttrList(name=self.name, attr=defaults | self.messages())


TFE_NewOp = COp
TFE_OpReset = COp.reset
TFE_OpSetDevice = COp.set_device


def TFE_OpGetName(op: COp) -> str:
    return op.name


def TFE_OpGetContext(op: COp) -> CContext:
    return op.context


def TFE_OpGetDevice(op: COp) -> str:
    return op.device


def TFE_OpAddInput(op: COp, handle: Tensor) -> None:
    """A list's tensors may come one by one. The client then sets its attributes, and those of the later inputs."""
    op.inputs.append(handle)
    if (arg := next(op.waiting, None)) is None:
        return
    if arg.is_list:
        op.waiting = iter(())
    elif arg.type_attr:
        op.set_attr(arg.type_attr, encode_small("type", handle.dtype.as_datatype_enum))


def TFE_OpAddInputList(op: COp, handles: Sequence[Tensor]) -> None:
    if any(handle is None for handle in handles):
        raise errors.InvalidArgumentError(f"an input of {op.name} is NULL")
    op.inputs += handles
    if (arg := next(op.waiting, None)) is not None:
        _infer_from_list(op, arg, tuple(handle.dtype.as_datatype_enum for handle in handles))


def _infer_from_list(op: COp, arg: Arg, numbers: tuple[int, ...]) -> None:
    if arg.types_attr:
        op.set_attr(arg.types_attr, encode_small("type", numbers))
    elif not arg.count_attr:
        raise errors.InvalidArgumentError(f"input {arg.name!r} of {op.name} is not a list")
    else:
        op.set_attr(arg.count_attr, encode_small("i", len(numbers)))
        if arg.type_attr and numbers:
            op.set_attr(arg.type_attr, encode_small("type", numbers[0]))


def TFE_OpGetFlatInputCount(op: COp) -> int:
    return len(op.inputs)


def TFE_OpGetFlatInput(op: COp, index: int) -> Tensor:
    if not 0 <= index < len(op.inputs):
        raise errors.OutOfRangeError(f"{op.name} has {len(op.inputs)} inputs, so no input {index}")
    return op.inputs[index]


def TFE_OpGetAttrType(op: COp, name: str) -> tuple[int, bool]:
    kinds = {attr.name: attr.type for attr in op.definition().attr}
    if name not in kinds:
        raise errors.InvalidArgumentError(f"{op.name} has no attribute {name!r}; it has {errors.choices(kinds)}")
    return ATTR_KINDS.index(kinds[name].removeprefix("list(").removesuffix(")")), kinds[name].startswith("list(")


def TFE_OpNameGetAttrType(context: CContext, op_name: str, name: str) -> tuple[int, bool]:
    return TFE_OpGetAttrType(COp(context, op_name), name)


def _length(op: COp, arguments: Sequence[proto.OpDef.ArgDef], name: str) -> int:
    if (arg := next((arg for arg in arguments if arg.name == name), None)) is None:
        known = errors.choices(arg.name for arg in arguments)
        raise errors.InvalidArgumentError(f"{op.name} has no such argument as {name!r} on that side; it has {known}")
    if not (attr := arg.number_attr or arg.type_list_attr):
        return 1
    if attr not in (attrs := op.reference().attr):
        raise errors.NotFoundError(f"{op.name}: attribute {attr!r}, which gives the length of {name!r}, is not set")
    return attrs[attr].i if arg.number_attr else len(attrs[attr].list.type)


def TFE_OpGetInputLength(op: COp, name: str) -> int:
    return _length(op, op.definition().input_arg, name)


def TFE_OpGetOutputLength(op: COp, name: str) -> int:
    return _length(op, op.definition().output_arg, name)


def TFE_OpGetAttrs(op: COp) -> COp:
    return op


def TFE_OpAddAttrs(op: COp, other: COp) -> None:
    op.attrs = other.attrs | op.attrs


def TFE_OpAttrsSerialize(op: COp) -> bytes:
    return op.reference().SerializeToString()


def _bind(described: COp) -> Binding:
    context, given = described.context, described.messages()
    if (op := registry.find(described.name)) is None:
        op, attrs = registry.lookup("StatefulPartitionedCall"), call_attrs(context.function(described.name, given))
    else:
        declared = op.signature.attrs
        try:
            values = {
                name: decode_attr(declared[name], value, lambda f: context.function(f.name, f.attr))
                if name in declared
                else value
                for name, value in given.items()
                if name in declared or not name.startswith("_")
            }
            attrs = op.signature.complete(values)
        except errors.InvalidArgumentError as error:
            raise errors.InvalidArgumentError(f"{op.name}: {error.message}") from None
    outputs = op.signature.output_dtypes(attrs)
    may_keep = bool(ir.tags_of(op, attrs) & (Tag.EFFECT | Tag.NETWORK)) or not _OBJECTS.isdisjoint(outputs)
    return Binding(op, attrs, op.signature.input_dtypes(attrs), len(outputs), may_keep)


def TFE_Execute(op: COp, room: int) -> tuple[list[Tensor], int]:
    context, inputs = op.context, op.inputs
    op.drop_inputs()
    key = op.name, *op.attrs.items()
    if (binding := context.bindings.get(key)) is None:
        binding = _bind(op)
        if binding.op.kind is not Kind.CONSTANT:  # Its value would stay in memory.
            context.bindings.put(key, binding)
    if (found := [tensor.dtype for tensor in inputs]) != binding.input_dtypes:
        expected, given = (", ".join(map(str, types)) for types in (binding.input_dtypes, found))
        raise errors.InvalidArgumentError(f"{op.name} takes inputs of ({expected}), not ({given})")
    if binding.output_count > room:
        raise errors.InvalidArgumentError(f"{op.name} has {binding.output_count} outputs, but there is room for {room}")
    if binding.may_keep_inputs or context.executor.asynchronous:
        inputs = list(map(detached, inputs))
    if context.logs_placement or context.lists_calls:
        _note(op, inputs)
    with apply.Scope(context, (), op.device):
        if op.cancellation is None:
            return context.dispatch(binding.op, inputs, binding.attrs, None), binding.output_count
        with Step(cancellation=op.cancellation):
            return context.dispatch(binding.op, inputs, binding.attrs, None), binding.output_count


def _note(op: COp, inputs: Sequence[Tensor]) -> None:
    context = op.context
    if context.logs_placement:
        print(f"Executing op {op.name} in device {context.device_set.place(op.device, inputs).name}", file=sys.stderr)
    if context.lists_calls and op.name in context.functions:
        context.called[op.name] = context.functions.function_def(op.name)
