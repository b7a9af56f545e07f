"""TensorFlow's runtime without TensorFlow."""

from tensorlet import errors, gfile, raw_ops
from tensorlet import ops as ops
from tensorlet.core.apply import device
from tensorlet.core.cancellation import CancellationManager
from tensorlet.core.dtypes import (
    DType,
    as_dtype,
    bfloat16,
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    qint8,
    qint16,
    qint32,
    quint8,
    quint16,
    resource,
    string,
    uint8,
    uint16,
    uint32,
    uint64,
    variant,
)
from tensorlet.core.dtypes import bool_ as bool
from tensorlet.core.tensor import Tensor
from tensorlet.formats.checkpoint import read_checkpoint
from tensorlet.model import load
from tensorlet.runtime.constants import constant, convert_to_tensor
from tensorlet.runtime.context import Context, current_context
from tensorlet.runtime.custom import CustomDevice
from tensorlet.runtime.executor import Executor
from tensorlet.runtime.function import function
from tensorlet.runtime.operation import EagerOp
from tensorlet.runtime.spec import TensorSpec
from tensorlet.runtime.variable import Variable

__all__ = [
    "CancellationManager",
    "Context",
    "CustomDevice",
    "DType",
    "EagerOp",
    "Executor",
    "Tensor",
    "TensorSpec",
    "Variable",
    "as_dtype",
    "bfloat16",
    "bool",
    "complex64",
    "complex128",
    "constant",
    "convert_to_tensor",
    "current_context",
    "device",
    "errors",
    "float16",
    "float32",
    "float64",
    "function",
    "gfile",
    "int8",
    "int16",
    "int32",
    "int64",
    "load",
    "qint8",
    "qint16",
    "qint32",
    "quint8",
    "quint16",
    "raw_ops",
    "read_checkpoint",
    "resource",
    "string",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "variant",
]
