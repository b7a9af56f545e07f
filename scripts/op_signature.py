"""Prints the declaration of ops from TensorFlow's registry, as a start for their records.

python scripts/op_signature.py MatMul Conv2D
"""

import sys

import tensorflow as tf
from tensorflow.python.framework import kernels, op_def_registry

from tensorlet.core import dtypes
from tensorlet.core.signature import TYPE_GROUPS

NUMBERS = {dtype.as_datatype_enum for dtype in dtypes.ALL}


def show_types(numbers):
    rest = {dtypes.from_number(number) for number in numbers if number in NUMBERS}
    names = []
    for name, group in sorted(TYPE_GROUPS.items(), key=lambda item: -len(item[1])):
        if group <= rest:
            names.append(name)
            rest -= group
    return "|".join(names + [dtype.name for dtype in dtypes.ALL if dtype in rest])


def show_arg(arg):
    kind = arg.type_attr or arg.type_list_attr or dtypes.from_number(arg.type).name
    kind = f"{arg.number_attr} * {kind}" if arg.number_attr else kind
    return f"{arg.name}: " + (f"Ref({kind})" if arg.is_ref else kind)


def show_value(kind, item):
    match kind:
        case "type":
            return dtypes.from_number(item).name
        case "s":
            return repr(item.decode("utf-8", "surrogateescape"))
        case "f":
            return f"{item:.8g}"
        case "shape":
            return "None" if item.unknown_rank else repr([dim.size for dim in item.dim])
        case "tensor":
            return repr(tf.make_ndarray(item).tolist())
        case "func":
            return "None"
    return repr(item)


def show_attr(attr):
    allowed = attr.allowed_values.list
    choice = show_types(allowed.type) or "|".join(show_value("s", item) for item in allowed.s)
    kind = attr.type if not choice else f"list({choice})" if attr.type.startswith("list") else choice
    text = f"{attr.name}: {kind}" + (f" >= {attr.minimum}" if attr.has_minimum else "")
    field = attr.default_value.WhichOneof("value")
    if field == "list":
        items = [show_value(f.name, item) for f, values in attr.default_value.list.ListFields() for item in values]
        return f"{text} = [{', '.join(items)}]"
    return f"{text} = {show_value(field, getattr(attr.default_value, field))}" if field else text


def cpu_types(name):
    found = {}
    for kernel in kernels.get_registered_kernels_for_op(name).kernel:
        for constraint in kernel.constraint if kernel.device_type == "CPU" else ():
            found.setdefault(constraint.name, set()).update(constraint.allowed_values.list.type)
    return "; ".join(f"{attr}: {show_types(numbers)}" for attr, numbers in found.items())


for name in sys.argv[1:]:
    op = op_def_registry.get(name)
    outputs = f" -> ({', '.join(map(show_arg, op.output_arg))})" if op.output_arg else ""
    print(f'"{name}({", ".join(map(show_arg, op.input_arg))}){outputs}", "{"; ".join(map(show_attr, op.attr))}"')
    if types := cpu_types(name):
        print(f"    # CPU kernels: {types}")
