"""The shapes and values that `padded_batch` pads to."""

from collections.abc import Mapping
from typing import Any

from tensorlet.api.data import elements
from tensorlet.core import dtypes, errors, nest, shapes
from tensorlet.core.apply import convert, raw
from tensorlet.core.specs import TensorSpec
from tensorlet.core.tensor import Tensor


def padding(spec: Any, padded_shapes: Any, padding_values: Any) -> tuple[list[Tensor], list[Tensor], Any]:
    """For each component its shape and its filler, and the spec of a padded element."""
    leaves = nest.flatten(spec)
    if not all(isinstance(leaf, TensorSpec) for leaf in leaves):
        raise errors.BadTypeError(f"only dense tensors can be padded, not {spec}")
    wanted = [leaf.shape for leaf in leaves] if padded_shapes is None else elements.leaves_like(spec, padded_shapes)
    is_shared = not isinstance(padding_values, tuple | Mapping)
    values = [padding_values] * len(leaves) if is_shared else elements.leaves_like(spec, padding_values)
    sizes = list(map(_sizes, wanted, leaves))
    padded = [TensorSpec(size.fact.ints(), leaf.dtype) for size, leaf in zip(sizes, leaves, strict=True)]
    return sizes, list(map(_filler, values, leaves)), nest.pack_sequence_as(spec, padded)


def _sizes(wanted: Any, spec: TensorSpec) -> Any:
    if wanted is None:
        raise errors.BadValueError(f"padded_shapes must give the rank of {spec}")
    if not isinstance(wanted, Tensor):
        listed = [wanted] if isinstance(wanted, int) else wanted
        wanted = convert([-1 if size is None else size for size in listed], dtypes.int64)
    target, own = shapes.as_shape(wanted.fact.ints()), spec.fact.shape
    if target is not None and own is not None and len(target) != len(own):
        raise errors.BadValueError(f"the shape {shapes.show(own)} cannot be padded to {shapes.show(target)}")
    return raw.Cast(wanted, DstT=dtypes.int64)


def _filler(value: Any, spec: TensorSpec) -> Tensor:
    blank = b"" if spec.dtype is dtypes.string else spec.dtype.numpy.type(0)
    filler = convert(blank if value is None else value, spec.dtype)
    if filler.dtype is not spec.dtype:
        raise errors.BadTypeError(f"a tensor of {spec.dtype} cannot be padded with {filler.dtype}")
    if filler.ndim:
        raise errors.BadValueError(f"a padding value must be a scalar, not of shape {filler.shape}")
    return filler
