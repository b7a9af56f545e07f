"""The lists of ops and kernels, and the ApiDefs from which bindings generate their wrappers."""

import json
import re

from tensorlet import proto
from tensorlet.capi.lacking import refuse_if_lacking
from tensorlet.core import errors, registry
from tensorlet.core.registry import Op
from tensorlet.core.signature import as_text
from tensorlet.formats.graph.messages import as_message
from tensorlet.formats.graph.op_defs import write_op_def
from tensorlet.proto.capi import ApiDef, ApiDefs, KernelDef, KernelList

# In the text of ApiDefs, a string may also be written as the lines between `<<END` and `END`.
_LONG_STRING = re.compile(r"(?ms)<<(\w+)\n(.*?)\n?^\1")
_REPLACED = ("visibility", "summary", "description", "deprecation_message", "deprecation_version")

ApiDefMap = dict[str, ApiDef]


def _public_ops() -> list[Op]:
    return [op for op in registry.all_ops() if not op.name.startswith("_")]


def TF_GetAllOpList() -> bytes:
    return proto.OpList(op=map(write_op_def, _public_ops())).SerializeToString()


def TF_OpIsStateful(op_type: str) -> int:
    refuse_if_lacking(op_type)
    return registry.lookup(op_type).stateful


def _kernel(op: Op) -> KernelDef:
    types = [attr for attr in write_op_def(op).attr if attr.allowed_values.list.type]
    constraints = [KernelDef.AttrConstraint(name=attr.name, allowed_values=attr.allowed_values) for attr in types]
    return KernelDef(op=op.name, device_type="CPU", constraint=constraints)


def TF_GetAllRegisteredKernels() -> bytes:
    return KernelList(kernel=map(_kernel, _public_ops())).SerializeToString()


def TF_GetRegisteredKernelsForOp(op_type: str) -> bytes:
    op = registry.find(op_type)
    return KernelList(kernel=[_kernel(op)] if op else []).SerializeToString()


def TF_NewApiDefMap(op_list: bytes) -> ApiDefMap:
    return {op.name: _default_api(op) for op in as_message(proto.OpList, op_list).op}


def _default_api(op: proto.OpDef) -> ApiDef:
    api = ApiDef(graph_op_name=op.name, visibility=ApiDef.VISIBLE, summary=op.summary, description=op.description)
    api.endpoint.add(name=op.name)
    api.arg_order.extend(arg.name for arg in op.input_arg)
    for declared, presented in ((op.input_arg, api.in_arg), (op.output_arg, api.out_arg)):
        for arg in declared:
            presented.add(name=arg.name, rename_to=arg.name, description=arg.description)
    for attr in op.attr:
        default = attr.default_value if attr.HasField("default_value") else None
        api.attr.add(name=attr.name, rename_to=attr.name, description=attr.description, default_value=default)
    return api


def TF_ApiDefMapPut(apis: ApiDefMap, text: bytes) -> None:
    plain = _LONG_STRING.sub(lambda match: json.dumps(match[2], ensure_ascii=False), text.decode(errors="replace"))
    for change in as_message(ApiDefs, plain).op:
        if change.graph_op_name in apis:
            _amend(apis[change.graph_op_name], change)


def _amend(api: ApiDef, change: ApiDef) -> None:
    if change.arg_order and sorted(change.arg_order) != sorted(api.arg_order):
        raise errors.FailedPreconditionError(f"the arg_order of {api.graph_op_name} must list each of its inputs once")
    for field in ("in_arg", "out_arg", "attr"):
        present = {item.name: item for item in getattr(api, field)}
        for item in getattr(change, field):
            if item.name not in present:
                raise errors.FailedPreconditionError(f"{api.graph_op_name} has no {field} {item.name!r}")
            if field == "attr" and item.HasField("default_value"):
                present[item.name].ClearField("default_value")
            present[item.name].MergeFrom(item)
    for field in _REPLACED:
        setattr(api, field, getattr(change, field) or getattr(api, field))
    for field in ("endpoint", "arg_order"):
        if getattr(change, field):
            api.ClearField(field)
            getattr(api, field).extend(getattr(change, field))
    api.description = "\n".join(filter(None, (change.description_prefix, api.description, change.description_suffix)))


def TF_ApiDefMapGet(apis: ApiDefMap, name: bytes) -> bytes | None:
    api = apis.get(as_text(name))
    return None if api is None else api.SerializeToString()
