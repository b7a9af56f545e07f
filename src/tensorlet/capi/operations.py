"""`TF_Operation`: its names and its edges."""

from tensorlet.capi.ports import Port
from tensorlet.core import dtypes, errors, registry
from tensorlet.graphs import Operation


def TF_OperationName(op: Operation) -> str:
    return op.name


def TF_OperationOpType(op: Operation) -> str:
    return op.type


def TF_OperationDevice(op: Operation) -> str:
    return op.device


def TF_OperationNumOutputs(op: Operation) -> int:
    """Where we lack the op, only its readers and its stored shapes can tell."""
    if op.is_understood:
        return len(op.outputs)
    readers = op.store.readers[op.name]
    read = [index + 1 for reader in readers for name, index in reader.node.inputs if name == op.name]
    stored = op.node.extras.get("_output_shapes")
    return max([len(stored.list.shape) if stored else 0, *read])


def _number(dtype: dtypes.DType, is_ref: bool) -> int:
    return dtype.as_datatype_enum + dtypes.REF_OFFSET * is_ref


def _check_index(op: Operation, what: str, index: int, count: int) -> int:
    if not 0 <= index < count:
        raise errors.OutOfRangeError(f"{op!r} has {count} {what}s, so no {what} {index}")
    return index


def TF_OperationOutputType(output: Port) -> int:
    """0, which is no type, where we lack the op."""
    op, index = output
    if not op.is_understood:
        return 0
    tensor = op.outputs[_check_index(op, "output", index, len(op.outputs))]
    return _number(tensor.dtype, tensor.is_ref)


def TF_OperationNumInputs(op: Operation) -> int:
    return len(op.node.inputs)


def TF_OperationInputType(target: Port) -> int:
    op, index = target
    if not op.is_understood:
        return TF_OperationOutputType(TF_OperationInput(target))
    declared = registry.lookup(op.node.op).signature.inputs
    numbers = [_number(dtype, arg.is_ref) for arg in declared for dtype in arg.declared_dtypes(op.node.attrs)]
    return numbers[_check_index(op, "input", index, len(numbers))]


def TF_OperationOutputListLength(op: Operation, argument: str) -> int:
    return op.argument_length(argument, "output")


def TF_OperationInputListLength(op: Operation, argument: str) -> int:
    return op.argument_length(argument, "input")


def TF_OperationInput(target: Port) -> Port:
    op, index = target
    name, output = op.node.inputs[_check_index(op, "input", index, len(op.node.inputs))]
    return op.store.entry(name), output


def TF_OperationAllInputs(op: Operation, room: int) -> list[Port]:
    return [(op.store.entry(name), index) for name, index in op.node.inputs]


def TF_OperationOutputConsumers(output: Port, room: int = 0) -> tuple[int, list[Port]]:
    op, wanted = output[0], (output[0].name, output[1])
    with op.store.lock:
        readers = list(op.store.readers[op.name])
    found = [(reader, index) for reader in readers for index, edge in enumerate(reader.node.inputs) if edge == wanted]
    return len(found), found


def TF_OperationOutputNumConsumers(output: Port) -> int:
    return TF_OperationOutputConsumers(output)[0]


def TF_OperationNumControlInputs(op: Operation) -> int:
    return len(op.control_inputs)


def TF_OperationGetControlInputs(op: Operation, room: int) -> tuple[int, list[Operation]]:
    return len(found := op.control_inputs), found


def TF_OperationNumControlOutputs(op: Operation) -> int:
    return len(op.control_outputs)


def TF_OperationGetControlOutputs(op: Operation, room: int) -> tuple[int, list[Operation]]:
    return len(found := op.control_outputs), found


def TF_OperationToNodeDef(op: Operation) -> bytes:
    serialized: bytes = op.graph.with_full_type(op.node_def).SerializeToString()
    return serialized
