"""The gradients of the TensorList ops. The gradient of a list is a list of the same length."""

from typing import Any

from tensorlet.core import dtypes
from tensorlet.core.apply import raw
from tensorlet.core.gradients import Call, ListItem, dense, shape_of
from tensorlet.core.registry import gradient, no_gradient
from tensorlet.core.tensor import Tensor
from tensorlet.ops.lists import tensor_lists  # noqa: F401  (declares the ops)

no_gradient("EmptyTensorList", "TensorListReserve", "TensorListLength", "TensorListElementShape")


def _element_shape(items: Tensor) -> Any:
    return raw.TensorListElementShape(items, shape_type=dtypes.int32)


@gradient("TensorListFromTensor")
def _from_tensor(call: Call, grads: Tensor) -> Any:
    tensor = call.inputs[0]
    count = tensor.shape[0] if tensor.shape and tensor.shape[0] is not None else -1
    return raw.TensorListStack(grads, shape_of(tensor)[1:], element_dtype=tensor.dtype, num_elements=count)


@gradient("TensorListStack")
def _stack(call: Call, grad: Tensor) -> Any:
    return raw.TensorListFromTensor(grad, -1)


@gradient("TensorListPushBack")
def _push_back(call: Call, grads: Tensor) -> Any:
    item = call.inputs[1]
    return raw.TensorListPopBack(grads, shape_of(item), element_dtype=item.dtype)


@gradient("TensorListPopBack")
def _pop_back(call: Call, grads: Tensor, grad: Tensor) -> Any:
    return raw.TensorListPushBack(grads, grad)


@gradient("TensorListGetItem")
def _get_item(call: Call, grad: Tensor) -> Any:
    items, index, _ = call.inputs
    return ListItem(grad, index, raw.TensorListLength(items))


@gradient("TensorListSetItem")
def _set_item(call: Call, grads: Tensor) -> Any:
    items, index, item = call.inputs
    rest = raw.TensorListSetItem(grads, index, dense(None, item))
    if call.attrs["resize_if_index_out_of_bounds"]:
        rest = raw.TensorListResize(rest, raw.TensorListLength(items))
    return [rest, None, raw.TensorListGetItem(grads, index, shape_of(item), element_dtype=item.dtype)]


@gradient("TensorListResize")
def _resize(call: Call, grads: Tensor) -> Any:
    return raw.TensorListResize(grads, raw.TensorListLength(call.inputs[0]))


@gradient("TensorListGather")
def _gather(call: Call, grad: Tensor) -> Any:
    items, indices, _ = call.inputs
    indices, count = raw.Reshape(indices, [-1]), raw.TensorListLength(items)
    totals = raw.GatherV2(raw.UnsortedSegmentSum(grad, indices, count), indices, 0)  # An index may repeat.
    return raw.TensorListScatterV2(totals, indices, _element_shape(items), count)


@gradient("TensorListScatter", "TensorListScatterV2")
def _scatter(call: Call, grads: Tensor) -> Any:
    tensor, indices = call.inputs[:2]
    return raw.TensorListGather(grads, indices, shape_of(tensor)[1:], element_dtype=tensor.dtype)


@gradient("TensorListScatterIntoExistingList")
def _scatter_into(call: Call, grads: Tensor) -> Any:
    items, tensor, indices = call.inputs
    rest = raw.TensorListScatterIntoExistingList(grads, raw.ZerosLike(tensor), indices)
    taken = raw.TensorListGather(grads, indices, shape_of(tensor)[1:], element_dtype=tensor.dtype)
    return [raw.TensorListResize(rest, raw.TensorListLength(items)), taken]


@gradient("TensorListConcat", "TensorListConcatV2")
def _concat(call: Call, grad: Tensor, lengths_grad: None) -> Any:
    return raw.TensorListSplit(grad, _element_shape(call.inputs[0]), call.outputs[1])


@gradient("TensorListSplit")
def _split(call: Call, grads: Tensor) -> Any:
    tensor, _, lengths = call.inputs
    element_shape = raw.ConcatV2([[-1], shape_of(tensor)[1:]], 0)
    return raw.TensorListConcatV2(grads, element_shape, lengths, element_dtype=tensor.dtype)[0]
