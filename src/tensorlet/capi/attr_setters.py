"""Setting the attributes of a new node or an eager op. Each is kept as a serialised AttrValue."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from tensorlet import proto
from tensorlet.capi import tensors
from tensorlet.capi.ports import Dims
from tensorlet.core import errors
from tensorlet.core.signature import as_text
from tensorlet.core.tensor_proto import encode_tensor
from tensorlet.formats.graph.messages import as_message


class Described(Protocol):
    def set_attr(self, name: str, value: bytes) -> None: ...


class Callee(Protocol):
    def reference(self) -> proto.NameAttrList: ...


def encode(field: str, value: Any) -> bytes:
    """A tuple makes a list."""
    fields: dict[str, Any] = {"list": {field: value}} if isinstance(value, tuple) else {field: value}
    return proto.AttrValue(**fields).SerializeToString()


encode_small = functools.lru_cache(maxsize=1024)(encode)
"""For integers, booleans and types, of which eager ops set the same few again and again."""


def _small(field: str) -> Callable[[Described, str, Any], None]:
    return lambda target, name, value: target.set_attr(name, encode_small(field, value))


def _single(field: str, convert: Callable[[Any], Any] = lambda item: item) -> Callable[[Described, str, Any], None]:
    return lambda target, name, value: target.set_attr(name, encode(field, convert(value)))


def _list(field: str, convert: Callable[[Any], Any] = lambda item: item) -> Callable[[Described, str, Any], None]:
    return _single(field, lambda items: tuple(map(convert, items)))


def _shape(dims: Dims) -> proto.TensorShapeProto:
    sizes = [proto.TensorShapeProto.Dim(size=size) for size in dims or ()]
    return proto.TensorShapeProto(unknown_rank=dims is None, dim=sizes)


def _shape_message(serialized: bytes) -> proto.TensorShapeProto:
    return as_message(proto.TensorShapeProto, serialized)


def _tensor(given: tensors.Incoming) -> proto.TensorProto:
    tensor = tensors.take(given)
    return encode_tensor(tensor.array, tensor.dtype)


def _function(name: bytes) -> proto.NameAttrList:
    try:
        return proto.NameAttrList(name=name.decode())
    except UnicodeDecodeError:
        raise errors.InvalidArgumentError(f"the function name {as_text(name)!r} is not UTF-8") from None


TF_SetAttrString = TFE_OpSetAttrString = _single("s")
TF_SetAttrStringList = TFE_OpSetAttrStringList = _list("s")
TF_SetAttrInt = TFE_OpSetAttrInt = TF_SetAttrIntList = TFE_OpSetAttrIntList = _small("i")
TF_SetAttrBool = TFE_OpSetAttrBool = TF_SetAttrBoolList = TFE_OpSetAttrBoolList = _small("b")
TF_SetAttrType = TFE_OpSetAttrType = TF_SetAttrTypeList = TFE_OpSetAttrTypeList = _small("type")
TF_SetAttrFloat = TFE_OpSetAttrFloat = _single("f")
TF_SetAttrFloatList = TFE_OpSetAttrFloatList = _list("f")
TF_SetAttrShape = TFE_OpSetAttrShape = _single("shape", _shape)
TF_SetAttrShapeList = TFE_OpSetAttrShapeList = _list("shape", _shape)
TF_SetAttrTensorShapeProto = _single("shape", _shape_message)
TF_SetAttrTensorShapeProtoList = _list("shape", _shape_message)
TF_SetAttrTensor = TFE_OpSetAttrTensor = _single("tensor", _tensor)
TF_SetAttrTensorList = _list("tensor", _tensor)
TF_SetAttrPlaceholder = _single("placeholder")
TF_SetAttrFuncName = TFE_OpSetAttrFunctionName = _single("func", _function)


def TFE_OpSetAttrFunction(target: Described, name: str, function: Callee) -> None:
    target.set_attr(name, encode("func", function.reference()))


def TFE_OpSetAttrFunctionList(target: Described, name: str, functions: Sequence[Callee]) -> None:
    target.set_attr(name, encode("func", tuple(function.reference() for function in functions)))


def TF_SetAttrValueProto(target: Described, name: str, serialized: bytes) -> None:
    target.set_attr(name, as_message(proto.AttrValue, serialized).SerializeToString())


TFE_OpSetAttrValueProto = TF_SetAttrValueProto
