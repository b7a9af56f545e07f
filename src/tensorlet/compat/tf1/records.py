"""The functions on strings, records and sparse tensors whose arguments or meaning differ in TensorFlow 1."""

from collections.abc import Iterator
from typing import Any

from tensorlet.compat.namespaces import tf
from tensorlet.compat.tf1.adapting import adapted
from tensorlet.core import errors
from tensorlet.core.apply import convert, using
from tensorlet.runtime.context import current_context

reduce_join = adapted(
    "strings.reduce_join", "inputs axis keep_dims>keepdims separator name reduction_indices>axis keepdims"
)
string_to_number = adapted("strings.to_number", "string_tensor>input out_type name input")
string_to_hash_bucket = adapted("strings.to_hash_bucket", "string_tensor>input num_buckets name input")
length = adapted("strings.length", "input name unit")
substr = adapted("strings.substr", "input pos len name unit")
decode_csv = adapted("io.decode_csv", "records record_defaults field_delim use_quote_delim name na_value select_cols")
decode_raw = adapted("io.decode_raw", "input_bytes out_type little_endian name bytes>input_bytes")
parse_example = adapted("io.parse_example", "serialized features name example_names")
parse_single_example = adapted("io.parse_single_example", "serialized features name example_names")
serialize_sparse = adapted("io.serialize_sparse", "sp_input name out_type")
serialize_many_sparse = adapted("io.serialize_many_sparse", "sp_input name out_type")

sparse_add = adapted("sparse.add", "a b threshold thresh>threshold")
sparse_concat = adapted(
    "sparse.concat",
    "axis sp_inputs name expand_nonconcat_dim>expand_nonconcat_dims concat_dim>axis expand_nonconcat_dims",
)
sparse_split = adapted("sparse.split", "keyword_required> sp_input num_split axis name split_dim>axis")
_REDUCTION = "sp_input axis keepdims reduction_axes>axis keep_dims>keepdims"
sparse_reduce_sum, sparse_reduce_max = (
    adapted("sparse.reduce_sum", _REDUCTION),
    adapted("sparse.reduce_max", _REDUCTION),
)
sparse_reduce_sum_sparse = adapted("sparse.reduce_sum", _REDUCTION, output_is_sparse=True)
sparse_reduce_max_sparse = adapted("sparse.reduce_max", _REDUCTION, output_is_sparse=True)
_SEGMENTS = "data indices segment_ids name num_segments sparse_gradient"
sparse_segment_sum = adapted("sparse.segment_sum", _SEGMENTS)
sparse_segment_mean = adapted("sparse.segment_mean", _SEGMENTS)
sparse_segment_sqrt_n = adapted("sparse.segment_sqrt_n", _SEGMENTS)
sparse_to_dense = adapted(
    "raw_ops.SparseToDense",
    "sparse_indices output_shape sparse_values default_value validate_indices name",
    default_value=0,
)
sparse_matmul = adapted("matmul", "a b transpose_a transpose_b a_is_sparse> b_is_sparse> name")


def _as_type(pieces: Any, result_type: str) -> Any:
    if result_type not in ("SparseTensor", "RaggedTensor"):
        raise errors.BadValueError(f"result_type must be 'SparseTensor' or 'RaggedTensor', not {result_type!r}")
    return pieces.to_sparse() if result_type == "SparseTensor" else pieces


def split(
    input: Any = None,
    sep: Any = None,
    maxsplit: int = -1,
    result_type: str = "SparseTensor",
    source: Any = None,
    name: str | None = None,
) -> Any:
    texts = convert(source if input is None else input)
    return _as_type(tf.strings.split(texts[None] if texts.ndim == 0 else texts, sep, maxsplit, name), result_type)


def string_split(
    source: Any,
    sep: Any = None,
    skip_empty: bool = True,
    delimiter: Any = None,
    result_type: str = "SparseTensor",
    name: str | None = None,
) -> Any:
    """Each byte of the separator splits, and an empty one gives single bytes."""
    separator = next((given for given in (sep, delimiter) if given is not None), " ")
    pieces = tf.SparseTensor(
        *tf.raw_ops.StringSplit(input=source, delimiter=separator, skip_empty=skip_empty, name=name)
    )
    return pieces if result_type == "SparseTensor" else _as_type(tf.RaggedTensor.from_sparse(pieces), result_type)


class TFRecordCompressionType:
    NONE, ZLIB, GZIP = range(3)


def tf_record_iterator(path: Any, options: Any = None) -> Iterator[bytes]:
    kind = getattr(options, "compression_type", options)
    with using(current_context()):
        records = tf.data.TFRecordDataset(path, ("", "ZLIB", "GZIP")[kind] if isinstance(kind, int) else kind)
        records = records.as_numpy_iterator()
    while True:
        with using(current_context()):
            record = next(records, None)
        if record is None:
            return
        yield record
