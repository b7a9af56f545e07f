"""The ops on tensors of lists."""

import numpy as np

from tensorlet.core import shapes
from tensorlet.core.dtypes import Array, DType, box
from tensorlet.core.registry import op
from tensorlet.ops.lists import values
from tensorlet.ops.lists.tensor_lists import push_back, unbox
from tensorlet.ops.lists.values import Element, TensorList


@op(
    "TensorListConcatLists(input_a: variant, input_b: variant) -> (output: variant)",
    "element_dtype: type",
    shape=lambda a, b: shapes.merge(a.shape, b.shape),
)
def concatenate_lists(a: Array, b: Array, *, element_dtype: DType) -> Array:
    shapes.merge(a.shape, b.shape)
    result = np.empty(a.shape, object)
    for index in np.ndindex(a.shape):
        first, second = unbox(box(a[index]), element_dtype), unbox(box(b[index]), element_dtype)
        element = Element.unwritten(element_dtype, shapes.merge(first.element.declared, second.element.declared))
        result[index] = TensorList.of(element, first.items() + second.items())
    return result


@op(
    "TensorListPushBackBatch(input_handles: variant, tensor: element_dtype) -> (output_handles: variant)",
    "element_dtype: type",
    shape=lambda handles, items: shapes.with_rank(handles.shape, 1),
)
def push_back_batch(handles: Array, items: Array, *, element_dtype: DType) -> Array:
    shapes.merge(shapes.with_rank(handles.shape, 1), items.shape[:1])
    result = np.empty(len(handles), object)
    for index, item in enumerate(values.rows(items)):
        result[index] = push_back(box(handles[index]), item, element_dtype=element_dtype)
    return result
