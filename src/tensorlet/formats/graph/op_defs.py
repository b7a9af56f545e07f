"""An op's signature as an OpDef message."""

from tensorlet import proto
from tensorlet.core.registry import Op
from tensorlet.core.signature import REQUIRED, Arg, Attr
from tensorlet.formats.graph.attrs import encode_attr


def write_op_def(op: Op) -> proto.OpDef:
    declared = op.signature
    return proto.OpDef(
        name=op.name,
        input_arg=map(_argument, declared.inputs),
        output_arg=map(_argument, declared.outputs),
        attr=map(_attribute, declared.attrs.values()),
        is_stateful=op.stateful,
    )


def _argument(arg: Arg) -> proto.OpDef.ArgDef:
    return proto.OpDef.ArgDef(
        name=arg.name,
        type=arg.dtype.as_datatype_enum if arg.dtype else None,
        type_attr=arg.type_attr,
        number_attr=arg.count_attr,
        type_list_attr=arg.types_attr,
        is_ref=arg.is_ref,
    )


def _attribute(attr: Attr) -> proto.OpDef.AttrDef:
    kind = "string" if attr.kind == "bytes" else attr.kind
    message = proto.OpDef.AttrDef(name=attr.name, type=f"list({kind})" if attr.is_list else kind)
    if attr.minimum is not None:
        message.has_minimum, message.minimum = True, attr.minimum
    if attr.default is not REQUIRED and (attr.default is not None or kind != "tensor"):
        message.default_value.CopyFrom(encode_attr(attr, attr.default))
    if attr.allowed is not None:
        message.allowed_values.CopyFrom(encode_attr(Attr(attr.name, kind, True), sorted(attr.allowed, key=str)))
    return message
