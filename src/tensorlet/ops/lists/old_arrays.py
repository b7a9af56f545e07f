"""The first two versions of the tensor array ops, and the first of the stack's.

Loading upgrades them (`compiler/v1/old_arrays.py`). These kernels serve the arrays that it cannot follow.
"""

from typing import Any

import numpy as np

from tensorlet.core import errors, shapes
from tensorlet.core.dtypes import Array, DType, box
from tensorlet.core.registry import Rule, Tag, op
from tensorlet.core.shapes import Shape
from tensorlet.ops.lists import tensor_arrays
from tensorlet.ops.lists.tensor_arrays import ArrayResource, Stack


class _Name(bytes):
    """The text in a V2 handle, which keeps its array alive."""

    array: ArrayResource


def _named(array: ArrayResource) -> Array:
    name = _Name(b"TensorArray")
    name.array = array
    return np.array([b"_tensor_arrays", name], object)


def _resource(handle: Array) -> Array:
    """A V1 handle is a resource already."""
    if not handle.ndim:
        return handle
    if not isinstance(name := handle.item(-1), _Name):
        raise errors.InvalidArgumentError("the handle names no tensor array of this process")
    return box(name.array)


def _unknown(*inputs: Any) -> None:
    return None


def _scalar(*inputs: Any) -> Shape:
    return ()


def _define(version: str, handle: str, publish: Rule, handle_shape: Shape) -> None:
    def define(name: str, rest: str, attrs: str = "", shape: Rule = _scalar) -> Any:
        return op(f"TensorArray{name}{version}(handle: {handle}{rest}", attrs, shape=shape, tags=Tag.EFFECT)

    @op(
        f"TensorArray{version}(size: int32) -> (handle: {handle})",
        "dtype: type; element_shape: shape = None; dynamic_size: bool = False; clear_after_read: bool = True; "
        "tensor_array_name: string = ''",
        shape=lambda size: handle_shape,
        tags=Tag.EFFECT,
        ignores="tensor_array_name",
    )
    def create(size: Array, *, dtype: DType, element_shape: Shape, dynamic_size: bool, clear_after_read: bool) -> Any:
        array = ArrayResource(dtype, size.item(), element_shape, grows=dynamic_size, uniform=False)
        array.clear_after_read = clear_after_read
        return publish(array)

    @op(
        f"TensorArrayGrad{version}(handle: string, flow_in: float32) -> (grad_handle: {handle})",
        "source: string",
        shape=lambda *inputs: handle_shape,
        tags=Tag.EFFECT,
    )
    def gradient_array(handle: Array, flow: Array, *, source: str) -> Any:
        return publish(tensor_arrays.gradient_array(_resource(handle), flow, source=source)[0])

    for name, inputs, write in (
        ("Write", "index: int32, value: T", tensor_arrays.write),
        ("Scatter", "indices: int32, value: T", tensor_arrays.scatter),
        ("Split", "value: T, lengths: int64", tensor_arrays.split),
    ):
        define(name, f", {inputs}, flow_in: float32) -> (flow_out: float32)", "T: type")(
            lambda handle, *rest, T, write=write: write(_resource(handle), *rest, T=T)
        )
    define("Read", ", index: int32, flow_in: float32) -> (value: dtype)", "dtype: type", _unknown)(
        lambda handle, *rest, dtype: tensor_arrays.read(_resource(handle), *rest, dtype=dtype)
    )
    define("Gather", ", indices: int32, flow_in: float32) -> (value: dtype)", _GATHER_ATTRS, _unknown)(
        lambda handle, *rest, dtype, element_shape: tensor_arrays.gather(
            _resource(handle), *rest, dtype=dtype, element_shape=element_shape
        )
    )
    define("Concat", ", flow_in: float32) -> (value: dtype, lengths: int64)", _CONCAT_ATTRS, _unknown)(
        lambda handle, flow, *, dtype, element_shape_except0: tensor_arrays.concat(
            _resource(handle), flow, dtype=dtype, element_shape_except0=element_shape_except0
        )
    )
    define("Size", ", flow_in: float32) -> (size: int32)")(
        lambda handle, flow: tensor_arrays.size(_resource(handle), flow)
    )
    define("Close", ")", shape=_unknown)(lambda handle: tensor_arrays.close(_resource(handle)))


_GATHER_ATTRS = "dtype: type; element_shape: shape = None"
_CONCAT_ATTRS = "dtype: type; element_shape_except0: shape = None"
_define("", "Ref(string)", box, ())
_define("V2", "string", _named, (2,))


@op(
    "TensorArrayPack(handle: Ref(string), flow_in: float32) -> (value: dtype)",
    _GATHER_ATTRS,
    shape=_unknown,
    tags=Tag.EFFECT,
)
def pack(handle: Array, flow: Array, *, dtype: DType, element_shape: Shape) -> Array:
    indices = np.arange(int(tensor_arrays.size(handle, flow)))
    return tensor_arrays.gather(handle, indices, flow, dtype=dtype, element_shape=element_shape)


@op(
    "TensorArrayUnpack(handle: Ref(string), value: T, flow_in: float32) -> (flow_out: float32)",
    "T: type",
    shape=_scalar,
    tags=Tag.EFFECT,
)
def unpack(handle: Array, value: Array, flow: Array, *, T: DType) -> Array:
    return tensor_arrays.scatter(handle, np.arange(shapes.size(value.shape[:1]) or 0), value, flow, T=T)


op(
    "Stack() -> (handle: Ref(string))",
    "elem_type: type; stack_name: string = ''",
    shape=_scalar,
    tags=Tag.EFFECT,
    ignores="stack_name",
)(lambda *, elem_type: Stack(elem_type, -1))
op(
    "StackPush(handle: Ref(string), elem: T) -> (output: T)",
    "T: type; swap_memory: bool = False",
    shape=lambda handle, item: item.without_value(),
    tags=Tag.EFFECT,
    ignores="swap_memory",
)(tensor_arrays.push)
op("StackPop(handle: Ref(string)) -> (elem: elem_type)", "elem_type: type", shape=_unknown, tags=Tag.EFFECT)(
    tensor_arrays.pop
)
op("StackClose(handle: Ref(string))", tags=Tag.EFFECT)(tensor_arrays.close_stack)
