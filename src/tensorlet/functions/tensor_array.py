"""A list of tensors that a `tl.while_loop` can carry."""

import copy
from typing import Any

from tensorlet.core import conventions, dtypes, errors, shapes
from tensorlet.core.apply import apply, apply_named, convert, current_mode
from tensorlet.core.tensor import Tensor


class TensorArray:
    """Tensors of one dtype, by index. It never changes: `write`, `unstack`, `scatter` and `split` return a new array.

    Reading never clears an element, whatever `clear_after_read` says, just as inside a `tf.function`.
    """

    handle = None

    def __init__(
        self,
        dtype: Any,
        size: Any = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: Any = None,
        flow: Any = None,
        infer_shape: bool = True,
        element_shape: Any = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        if handle is not None:
            raise errors.UnimplementedError("the argument 'handle' of TensorArray is not supported")
        self.dtype = dtypes.as_dtype(dtype)
        self.dynamic_size = bool(dynamic_size)
        self.element_shape = shapes.public(shapes.as_shape(element_shape))
        self._infers_shape = infer_shape
        count = 0 if size is None else size
        self._fixed_size = size if isinstance(size, int) and not dynamic_size else None
        self.flow: Tensor = flow if flow is not None else self._read("TensorListReserve", name, self._shape(), count)

    def _shape(self) -> Tensor:
        sizes = -1 if self.element_shape is None else [-1 if size is None else size for size in self.element_shape]
        return convert(sizes, dtypes.int32)

    def _read(self, op: str, name: str | None, *inputs: Any, **attrs: Any) -> Tensor:
        return apply_named(name, op, *inputs, element_dtype=self.dtype, **attrs)  # type: ignore[no-any-return]

    def with_flow(self, flow: Tensor, written: shapes.Shape = None, *, in_place: bool = False) -> "TensorArray":
        changed = self if in_place else copy.copy(self)
        if self._infers_shape:
            changed.element_shape = shapes.public(shapes.merge(self.element_shape, written))
        changed.flow = flow
        return changed

    def _replaced(self, flow: Tensor, written: shapes.Shape = None) -> "TensorArray":
        changed = self.with_flow(flow, written)
        changed._fixed_size = None
        return changed

    def write(self, index: Any, value: Any, name: str | None = None) -> "TensorArray":
        item = convert(value, self.dtype)
        flow = self._read(
            "TensorListSetItem", name, self.flow, index, item, resize_if_index_out_of_bounds=self.dynamic_size
        )
        # TensorFlow's eager array changes, and programs for it often drop the result.
        in_place = current_mode().is_eager and conventions.caller_expects_tensorflow()
        return self.with_flow(flow, item.shape, in_place=in_place)

    def unstack(self, value: Any, name: str | None = None) -> "TensorArray":
        """The array of a tensor's rows."""
        rows = convert(value, self.dtype)
        flow = self._read("TensorListFromTensor", name, rows, self._shape())
        return self._replaced(flow, rows.shape[1:] if rows.shape else None)

    def scatter(self, indices: Any, value: Any, name: str | None = None) -> "TensorArray":
        """The array with a tensor's rows at these indices."""
        rows = convert(value, self.dtype)
        flow = self._read("TensorListScatterIntoExistingList", name, self.flow, rows, indices)
        return self.with_flow(flow, rows.shape[1:] if rows.shape else None)

    def split(self, value: Any, lengths: Any, name: str | None = None) -> "TensorArray":
        """The array of the pieces of a tensor, with these numbers of rows."""
        counts = apply("Cast", lengths, DstT=dtypes.int64)
        return self._replaced(self._read("TensorListSplit", name, value, self._shape(), counts))

    def read(self, index: Any, name: str | None = None) -> Tensor:
        return self._read("TensorListGetItem", name, self.flow, index, self._shape())

    def gather(self, indices: Any, name: str | None = None) -> Tensor:
        return self._read("TensorListGather", name, self.flow, indices, self._shape())

    def stack(self, name: str | None = None) -> Tensor:
        if current_mode().is_eager and shapes.known(self.element_shape) is None and not self.size():
            return convert([], self.dtype)
        count = -1 if self._fixed_size is None or current_mode().is_eager else self._fixed_size
        return self._read("TensorListStack", name, self.flow, self._shape(), num_elements=count)

    def concat(self, name: str | None = None) -> Tensor:
        """The elements joined along their first axis."""
        pieces = (None, *self.element_shape[1:]) if self.element_shape else None
        return self._read("TensorListConcat", name, self.flow, element_shape=pieces)[0]

    def size(self, name: str | None = None) -> Tensor:
        return apply_named(name, "TensorListLength", self.flow)  # type: ignore[no-any-return]

    def identity(self) -> "TensorArray":
        return self.with_flow(apply("Identity", self.flow))

    def close(self, name: str | None = None) -> None:
        """There is nothing to release: an array goes when nothing refers to it."""

    def mark_used(self) -> None:
        """Does nothing. In TensorFlow it silences the warning about a result that is dropped."""

    def __repr__(self) -> str:
        return f"<TensorArray of {self.dtype}{shapes.show(self.element_shape)}>"
