"""The top-level functions whose arguments or meaning differ in TensorFlow 1."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlet.compat.namespaces import tf
from tensorlet.compat.tf1.adapting import adapted
from tensorlet.core import apply, errors, nest, shapes
from tensorlet.core.apply import apply_named
from tensorlet.core.composites import SparseTensor
from tensorlet.core.conventions import Offered
from tensorlet.core.gradients import IndexedSlices
from tensorlet.core.operators import operand_pair
from tensorlet.graphs import Operation

_REDUCTION = "input_tensor axis keepdims name reduction_indices>axis keep_dims>keepdims"
reduce_all, reduce_any = adapted("reduce_all", _REDUCTION), adapted("reduce_any", _REDUCTION)
reduce_max, reduce_min = adapted("reduce_max", _REDUCTION), adapted("reduce_min", _REDUCTION)
reduce_sum, reduce_prod = adapted("reduce_sum", _REDUCTION), adapted("reduce_prod", _REDUCTION)
reduce_mean, reduce_logsumexp = adapted("reduce_mean", _REDUCTION), adapted("reduce_logsumexp", _REDUCTION)
argmax = adapted("argmax", "input axis name dimension>axis output_type")
argmin = adapted("argmin", "input axis name dimension>axis output_type")
arg_max = adapted("argmax", "input dimension>axis output_type name")
arg_min = adapted("argmin", "input dimension>axis output_type name")
bincount = adapted("math.bincount", "arr weights minlength maxlength dtype")
confusion_matrix = adapted("math.confusion_matrix", "labels predictions num_classes dtype name weights")
count_nonzero = adapted(
    "math.count_nonzero", "input_tensor>input axis keepdims dtype name reduction_indices>axis keep_dims>keepdims input"
)
floor_div = adapted("raw_ops.FloorDiv", "x y name")
norm = adapted("norm", "tensor ord axis keepdims name keep_dims>keepdims")
scalar_mul = adapted("scalar_mul", "scalar x name")

batch_to_space = adapted("raw_ops.BatchToSpace", "input crops block_size name block_shape>block_size")
batch_to_space_nd = adapted("batch_to_space", "input block_shape crops name")
space_to_batch = adapted("raw_ops.SpaceToBatch", "input paddings block_size name block_shape>block_size")
depth_to_space = adapted("nn.depth_to_space", "input block_size name data_format")
space_to_depth = adapted("nn.space_to_depth", "input block_size name data_format")
boolean_mask = adapted("boolean_mask", "tensor mask name axis")
convert_to_tensor = adapted("convert_to_tensor", "value dtype name preferred_dtype>dtype_hint dtype_hint", value=None)
expand_dims = adapted("expand_dims", "input axis name dim>axis")
gather = adapted("gather", "params indices validate_indices> name axis batch_dims")
gather_nd = adapted("gather_nd", "params indices name batch_dims bad_indices_policy")
ones_like = adapted("ones_like", "tensor>input dtype name optimize>")
zeros_like = adapted("zeros_like", "tensor>input dtype name optimize>")
pad = adapted("pad", "tensor paddings mode name constant_values")
reverse_sequence = adapted(
    "reverse_sequence", "input seq_lengths seq_axis batch_axis name seq_dim>seq_axis batch_dim>batch_axis"
)
setdiff1d = adapted("raw_ops.ListDiff", "x y index_dtype>out_idx name")
shape, size = adapted("shape", "input name out_type"), adapted("size", "input name out_type")
squeeze = adapted("squeeze", "input axis name squeeze_dims>axis")
transpose = adapted("transpose", "a perm name conjugate", name="transpose")
tuple = adapted("tuple", "tensors name control_inputs")
extract_image_patches = adapted("image.extract_patches", "images ksizes>sizes strides rates padding name sizes")

multinomial = adapted("random.categorical", "logits num_samples seed name output_dtype>dtype")
stateless_multinomial = adapted("random.stateless_categorical", "logits num_samples seed output_dtype>dtype name")
random_poisson = adapted("random.poisson", "lam shape dtype seed name")

_LOOP = "parallel_iterations back_prop swap_memory"
map_fn = adapted("map_fn", f"fn elems dtype {_LOOP} infer_shape name fn_output_signature")
scan = adapted("scan", f"fn elems initializer {_LOOP} infer_shape reverse name")
foldl, foldr = (adapted(name, f"fn elems initializer {_LOOP} name") for name in ("foldl", "foldr"))
case = adapted("case", "pred_fn_pairs default exclusive strict name")
_GATES = "colocate_gradients_with_ops> gate_gradients> aggregation_method>"
gradients = adapted("gradients", f"ys xs grad_ys name {_GATES} stop_gradients unconnected_gradients")
hessians = adapted("hessians", f"ys xs name {_GATES}")
py_func = adapted("numpy_function", "func inp Tout stateful name")


def _cast_to(dtype: str, default_name: str) -> Callable[..., Any]:
    return lambda x, name=default_name: tf.cast(x, dtype, name)


to_float, to_double = _cast_to("float32", "ToFloat"), _cast_to("float64", "ToDouble")
to_int32, to_int64 = _cast_to("int32", "ToInt32"), _cast_to("int64", "ToInt64")
to_complex64, to_complex128 = _cast_to("complex64", "ToComplex64"), _cast_to("complex128", "ToComplex128")
to_bfloat16 = _cast_to("bfloat16", "ToBFloat16")


def constant(value: Any, dtype: Any = None, shape: Any = None, name: str = "Const", verify_shape: bool = False) -> Any:
    """In a graph, too few values are filled up with the last."""
    if shape is not None and not tf.is_tensor(value):
        shape, given = shapes.as_shape(shape), np.asarray(value, object if isinstance(value, list) else None)
        if verify_shape and given.shape != shape:
            raise errors.BadTypeError(f"expected a value of shape {shape}, got {given.shape}")
        if not tf.executing_eagerly() and 1 < given.size < math.prod(shape):
            filled = given.ravel()[np.minimum(np.arange(math.prod(shape)), given.size - 1)]
            value = filled.tolist() if isinstance(value, list) else filled
    return tf.constant(value, dtype, shape, name)


def convert_to_tensor_or_sparse_tensor(value: Any, dtype: Any = None, name: str | None = None) -> Any:
    if isinstance(value, tf.compat.v1.SparseTensorValue):
        value = SparseTensor(*value)
    return value if isinstance(value, SparseTensor) else tf.convert_to_tensor(value, dtype, name=name)


def convert_to_tensor_or_indexed_slices(value: Any, dtype: Any = None, name: str | None = None) -> Any:
    return value if isinstance(value, IndexedSlices) else tf.convert_to_tensor(value, dtype, name=name)


def div(x: Any, y: Any, name: str | None = None) -> Any:
    """Python 2's division, which rounds that of integers down."""
    x, y = operand_pair(x, y)
    return apply_named(name or "div", "FloorDiv" if x.dtype.is_integer else "RealDiv", x, y)


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Any:
    """It does not broadcast, but a vector of conditions chooses whole rows."""
    if x is None or y is None:
        return tf.where(condition, x, y, name)
    return apply_named(name, "Select", condition, *operand_pair(x, y))


def batch_gather(params: Any, indices: Any, name: str | None = None) -> Any:
    return tf.gather(params, indices := apply.convert(indices), batch_dims=indices.ndim - 1, name=name)


def clip_by_average_norm(t: Any, clip_norm: Any, name: str | None = None) -> Any:
    return tf.clip_by_norm(t := apply.convert(t), clip_norm * tf.cast(tf.size(t), t.dtype), name=name)


def Print(
    input_: Any, data: Any, message: Any = None, first_n: Any = None, summarize: Any = None, name: str | None = None
) -> Any:
    return tf.raw_ops.Print(
        input=input_, data=list(data), message=message, first_n=first_n, summarize=summarize, name=name
    )


def cond(
    pred: Any,
    true_fn: Any = None,
    false_fn: Any = None,
    strict: bool = False,
    name: str | None = None,
    fn1: Any = None,
    fn2: Any = None,
) -> Any:
    """Unless it is `strict`, a list of one result gives that result, eagerly or with TensorFlow 1's behaviour on."""

    def fetchable(branch: Callable[[], Any]) -> Any:
        """A branch that only has effects gives a tensor, by which a session can run it."""
        is_kept = tf.executing_eagerly() or not callable(branch)
        return (
            branch if is_kept else lambda: nest.map_structure(lambda x: isinstance(x, Operation | None) or x, branch())
        )

    result = tf.cond(pred, fetchable(true_fn or fn1), fetchable(false_fn or fn2), name)
    return result if strict or not (tf.executing_eagerly() or Offered.dimensions) else _unwrapped(result)


def _unwrapped(result: Any) -> Any:
    is_single = isinstance(result, list | type(())) and len(result) == 1 and not hasattr(result, "_fields")
    return result[0] if is_single else result


def while_loop(
    cond: Any,
    body: Any,
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    maximum_iterations: Any = None,
    return_same_structure: bool = False,
) -> Any:
    result = tf.while_loop(cond, body, loop_vars, back_prop=back_prop, maximum_iterations=maximum_iterations, name=name)
    return result if return_same_structure else _unwrapped(result)
