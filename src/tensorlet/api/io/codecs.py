"""Turning tensors into strings and back: raw bytes, base64, CSV and serialised tensors."""

import itertools
from collections.abc import Sequence
from typing import Any

from tensorlet.api.dispatch import elementwise
from tensorlet.api.factories import one
from tensorlet.core import dtypes, sizes
from tensorlet.core.apply import apply_named
from tensorlet.core.composites import SparseTensor, components
from tensorlet.core.tensor import Tensor

__all__ = [
    "decode_base64",
    "decode_compressed",
    "decode_csv",
    "decode_json_example",
    "decode_raw",
    "deserialize_many_sparse",
    "encode_base64",
    "parse_tensor",
    "serialize_many_sparse",
    "serialize_sparse",
    "serialize_tensor",
]


@elementwise
def encode_base64(input: Any, pad: bool = False, name: str | None = None) -> Tensor:
    """Base64 with the alphabet for URLs."""
    return one(name, "EncodeBase64", input, pad=pad)


@elementwise
def decode_base64(input: Any, name: str | None = None) -> Tensor:
    return one(name, "DecodeBase64", input)


@elementwise
def decode_compressed(bytes: Any, compression_type: str = "", name: str | None = None) -> Tensor:
    return one(name, "DecodeCompressed", bytes, compression_type=compression_type)


def decode_raw(
    input_bytes: Any, out_type: Any, little_endian: bool = True, fixed_length: Any = None, name: str | None = None
) -> Tensor:
    """The numbers in each string, along a new axis. With `fixed_length`, the strings are cut or padded first."""
    if fixed_length is None:
        return one(name, "DecodeRaw", input_bytes, out_type=out_type, little_endian=little_endian)
    return one(name, "DecodePaddedRaw", input_bytes, fixed_length, out_type=out_type, little_endian=little_endian)


def decode_csv(
    records: Any,
    record_defaults: Sequence[Any],
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
    name: str | None = None,
) -> list[Tensor]:
    """One tensor for each column, of the type of its default. An empty default makes the column required."""
    if select_cols is not None:
        ascends = all(a < b for a, b in itertools.pairwise([-1, *select_cols]))
        sizes.require(ascends, "select_cols must ascend from 0 or more")
        sizes.require(len(select_cols) == len(record_defaults), "select_cols must be as many as record_defaults")
    options = {"field_delim": field_delim, "use_quote_delim": use_quote_delim, "na_value": na_value}
    return list(
        apply_named(name, "DecodeCSV", records, list(record_defaults), select_cols=select_cols or (), **options)
    )


def decode_json_example(json_examples: Any, name: str | None = None) -> Tensor:
    """Turns Examples in JSON into serialised ones."""
    return one(name, "DecodeJSONExample", json_examples)


def serialize_tensor(tensor: Any, name: str | None = None) -> Tensor:
    """A serialised TensorProto."""
    return one(name, "SerializeTensor", tensor)


def parse_tensor(serialized: Any, out_type: Any, name: str | None = None) -> Tensor:
    return one(name, "ParseTensor", serialized, out_type=out_type)


def serialize_sparse(sp_input: Any, out_type: Any = dtypes.string, name: str | None = None) -> Tensor:
    """The three parts, serialised."""
    return one(name, "SerializeSparse", *components(SparseTensor.from_value(sp_input)), out_type=out_type)


def serialize_many_sparse(sp_input: Any, out_type: Any = dtypes.string, name: str | None = None) -> Tensor:
    """The three serialised parts of each row."""
    return one(name, "SerializeManySparse", *components(SparseTensor.from_value(sp_input)), out_type=out_type)


def deserialize_many_sparse(
    serialized_sparse: Any, dtype: Any, rank: int | None = None, name: str | None = None
) -> SparseTensor:
    """Stacks serialised sparse tensors. `rank` is that of the result, if it is known."""
    indices, values, shape = apply_named(name, "DeserializeManySparse", serialized_sparse, dtype=dtype)
    indices.set_shape([None, rank])
    shape.set_shape([rank])
    return SparseTensor(indices, values, shape)
