"""The ops by which an exported model makes a lookup table or a tokenizer again, with the contents that it has now."""

from typing import Any, TypeAlias

from tensorlet.core.apply import apply, convert
from tensorlet.ops.tables.dense import DenseTable
from tensorlet.ops.tables.table import StaticTable, Table
from tensorlet.ops.text.sentence_pieces import SentencepieceModel

Remade: TypeAlias = Table | SentencepieceModel


def create(table: Remade, shared_name: str) -> Any:
    if isinstance(table, SentencepieceModel):
        return apply("SentencepieceOp", model=table.serialized, shared_name=shared_name)
    attrs = {"key_dtype": table.key_dtype, "value_dtype": table.value_dtype, "shared_name": shared_name}
    if isinstance(table, StaticTable):
        return apply("HashTableV2", **attrs)
    if isinstance(table, DenseTable):
        return apply("MutableDenseHashTableV2", *table.special_keys, value_shape=table.value_shape, **attrs)
    if table.value_shape:
        return apply("MutableHashTableOfTensorsV2", value_shape=table.value_shape, **attrs)
    return apply("MutableHashTableV2", **attrs)


def fill(table: Remade, handle: Any) -> None:
    if isinstance(table, SentencepieceModel):
        return
    keys, values = (convert(*pair) for pair in zip(table.export(), (table.key_dtype, table.value_dtype), strict=True))
    if isinstance(table, DenseTable):  # Its buckets are a matrix, which TensorFlow takes only if it cannot see that.
        keys = apply("PlaceholderWithDefault", keys, shape=None)
    apply("LookupTableImportV2", handle, keys, values)
