"""Private names that libraries take from TensorFlow, where ours have other names."""

import abc
import bisect
from typing import Any

from tensorlet.core import apply, tensor
from tensorlet.core.composites import RaggedTensorSpec, SparseTensorSpec
from tensorlet.core.gradients import IndexedSlices
from tensorlet.core.specs import TensorSpec
from tensorlet.core.tensor import OPERATORS, HostTensor, Operand, Tensor
from tensorlet.functions.converted import ConvertedFunction
from tensorlet.functions.polymorphic import PolymorphicFunction
from tensorlet.functions.wrappers import WrapperSpec
from tensorlet.model.restored import RestoredObject
from tensorlet.model.saving import trackables
from tensorlet.runtime.variable import Variable

EagerTensor = HostTensor
ResourceVariable = BaseResourceVariable = Variable
Function = ConvertedFunction
GenericFunction = Callable = PolymorphicFunction
Symbol = NativeObject = Operand
Value = Tensor
add, getitem, eq, ne = (OPERATORS[name] for name in ("add", "getitem", "eq", "ne"))


class Trackable(trackables.Trackable, abc.ABC):
    """A base for objects whose attributes a checkpoint follows. Loaded models and variables count as its instances."""

    @classmethod
    def __subclasshook__(cls, other: Any) -> Any:
        is_one = cls is Trackable and issubclass(other, trackables.Trackable | RestoredObject | Variable)
        return is_one or NotImplemented


_priorities: list[int] = []


def register_tensor_conversion_function(base_type: Any, conversion_func: Any, priority: int = 100) -> None:
    """Those of a lower priority are tried first."""
    position = bisect.bisect(_priorities, priority)
    _priorities.insert(position, priority)
    apply.CONVERSIONS.insert(position, (base_type, lambda value, dtype: conversion_func(value, dtype, None, False)))


class CompositeTensor(abc.ABC):  # noqa: B024
    """What sparse and ragged tensors are instances of. A library's own subclass is an ordinary object here."""


for _kind in (tensor.CompositeTensor, IndexedSlices):
    CompositeTensor.register(_kind)


class TypeSpec(abc.ABC):  # noqa: B024
    """What all specs are instances of."""


for _spec in (TensorSpec, SparseTensorSpec, RaggedTensorSpec, WrapperSpec):
    TypeSpec.register(_spec)
BatchableTypeSpec = TypeSpec
_NAME_TO_TYPE_SPEC: dict[str, type] = {}
"""The specs that libraries have registered. None is kept, as no file can name one."""
