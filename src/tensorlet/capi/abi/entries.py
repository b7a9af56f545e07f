"""Generates the C entry of each function that is not plain C. `csrc/bridge.h` has all that an entry calls."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # The build runs this file alone.
    from tensorlet.capi.abi.table import Function, Value

# By C type, the name in the functions `read_NAME` and `write_NAME`.
_PLAIN = {
    **dict.fromkeys(("int", "unsigned int", "TF_DataType", "TF_AttrType", "TFE_ContextDevicePlacementPolicy"), "int"),
    **dict.fromkeys(("int64_t", "TFE_CancellationToken"), "int64"),
    **dict.fromkeys(("uint64_t", "size_t"), "uint64"),
    **dict.fromkeys(("bool", "unsigned char"), "flag"),
    **dict.fromkeys(("TF_Output", "TF_Input"), "port"),
    "float": "float",
    "TL_LogListener": "address",
}
_POINTERS = {"void": "address", "char": "text", "TF_Tensor": "tensor", "TF_Buffer": "buffer"}


def source(functions: Iterable["Function"]) -> str:
    entries = [_refusal(f) if f.home == "refused" else _entry(f) for f in functions if f.home != "C"]
    return "\n\n".join(['// Generated from signatures.txt.\n#include "bridge.h"', *entries]) + "\n"


def _kind(value: "Value", levels: int = 0) -> str:
    """How the value is converted, once so many of its pointers are followed. A struct travels as its bytes."""
    if value.type.count("*") == levels:
        return _PLAIN.get(value.base, "struct")
    return "address" if "raw" in value.marks else _POINTERS.get(value.base, "object")


def _read(value: "Value") -> str:
    name, counts = value.name, value.counts
    if not counts:
        kind, slot = (_kind(value, 1), name) if "inout" in value.marks else (_kind(value), f"&{name}")
        return f"read_bytes({slot}, sizeof {name})" if kind == "struct" else f"read_{kind}({slot})"
    is_bytes = value.base in ("void", "char") and value.type.count("*") == len(counts)
    if len(counts) == 2:
        return f"read_{'byte_strings' if is_bytes else 'shapes'}({name}, {counts[1]}, {counts[0]})"
    if is_bytes:
        return f"read_bytes({name}, {counts[0]})"
    count = f"{name} ? {counts[0]} : -1" if "optional" in value.marks else counts[0]
    return f"read_array(read_{_kind(value, 1)}, {name}, sizeof *{name}, {count})"


def _write(value: "Value", item: str, slot: str, levels: int) -> str:
    if levels and value.type.count("*") == 1 and value.base in ("TF_Buffer", "TF_Tensor"):
        return f"fill_{_POINTERS[value.base]}({item}, {slot});"
    if value.counts and value.type == "void *":
        return f"write_bytes({item}, {slot}, {value.counts[0]});"
    kind = _kind(value, levels)
    if kind == "struct":
        return f"write_bytes({item}, {slot}, sizeof *{slot});"
    writer = f"write_{'borrowed_' * ('borrowed' in value.marks)}{kind}"
    if value.counts:
        return f"write_array({writer}, {item}, {slot}, sizeof *{slot}, {value.counts[0]});"
    return f"{writer}({item}, {slot});"


def _conditions(function: "Function") -> Iterator[str]:
    """What must hold before Python is called."""
    sizes = {count for value in function.parameters for count in value.counts[1:]}
    for value in function.parameters:
        if value.type == "TF_Buffer *" and value.is_output:
            yield f"is_unfilled({value.name})"
        elif value.type.endswith("*") and not value.counts and value is not function.status and value.name not in sizes:
            is_data = value.base == "void" or ("raw" in value.marks and not value.is_output)
            if not is_data and not value.marks & {"optional", "taken", "unused"}:
                yield f'is_given({value.name}, "{value.name}")'


def _failure(function: "Function") -> str:
    """The statement that declares `result` with its value for a failed call."""
    result = function.result
    if result.type == "void":
        return ""
    value = "-1" if function.status and result.type in ("int", "int64_t") else "{0}"
    return f"{result.declare('result')} = {value};"


def _entry(function: "Function") -> str:
    status = function.status.name if function.status else "NULL"
    taken = next((value.name for value in function.parameters if "taken" in value.marks), None)
    if function.home == "release":
        return _definition(function.prototype, [f"release({taken});"])
    outputs = [value for value in function.parameters if value.is_output]
    writes = [(function.result, "&result", 0)] * (function.result.type != "void") + [(v, v.name, 1) for v in outputs]
    items = ["call.result"] if len(writes) == 1 else [f"part(&call, {index})" for index in range(len(writes))]
    arguments = ", ".join(map(_read, function.arguments))
    tensors = [f"{v.name}, {v.counts[0]}" for v in outputs if v.counts and _kind(v, 1) == "tensor"]
    is_cleanup = function.home != "files" and ("Delete" in function.name or "Close" in function.name)
    is_constructor = not function.status and function.name.startswith(("TF_New", "TFE_New"))
    leave = "return;" if function.result.type == "void" else "return result;"
    invocation = f"INVOKE(&call, {arguments})" if arguments else "invoke(&call, NULL, 0)"
    body = [
        f'static Target callee = {{"{function.module}", "{function.name}", {is_cleanup:d}, NULL}};',
        _failure(function),
        *(f"clear_tensors({array});" for array in tensors),
        *([f"if (!{taken}) {{ succeed({status}); {leave} }}"] if taken else []),
        "Call call;",
        f"if (!begin(&call, &callee, {status})) {'return stand_in();' if is_constructor else leave}",
        f"if ({' && '.join([*_conditions(function), invocation])}) {{",
        *(
            f"    {_write(value, item, slot, levels)}"
            for item, (value, slot, levels) in zip(items, writes, strict=False)
        ),
        "}",
        *(f"if (has_failed()) drop_tensors({array});" for array in tensors),
        f"finish(&call, {taken or 'NULL'});",
        leave,
    ]
    return _definition(function.prototype, body)


def _refusal(function: "Function") -> str:
    named = function._replace(parameters=tuple(v._replace(name=f"p{i}") for i, v in enumerate(function.parameters)))
    body = [f'refuse("{function.name}", {named.status.name if named.status else "NULL"});']
    return _definition(named.prototype, body if function.result.type == "void" else [*body, "return 0;"])


def _definition(prototype: str, body: Iterable[str]) -> str:
    return "\n".join([f"{prototype} {{", *(f"    {line}" for line in body if line), "}"])
