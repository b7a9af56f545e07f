"""Hash tables. Like a variable, one lives outside the functions that use it, and `tl.save` stores what it holds."""

from collections.abc import Callable
from typing import Any

from tensorlet.api.effects import effect, no_op
from tensorlet.api.factories import one
from tensorlet.api.lookup.initializers import Initializer, outside_traces, untraced
from tensorlet.core import dtypes, errors, sizes
from tensorlet.core.apply import apply_named, convert, current_mode, raw
from tensorlet.core.composites import Composite
from tensorlet.core.dtypes import DType
from tensorlet.core.tensor import Tensor
from tensorlet.graphs import Graph, Operation
from tensorlet.model.saving import restoring, trackables
from tensorlet.runtime.constants import convert_to_tensor

__all__ = ["StaticHashTable", "StaticVocabularyTable"]


def _for_each_key(function: Callable[[Tensor], Tensor], keys: Any, dtype: DType) -> Any:
    if isinstance(keys, Composite):
        return keys.with_values(_for_each_key(function, keys.values, dtype))
    return function(_keys(keys, dtype))


def _keys(keys: Any, dtype: DType) -> Tensor:
    tensor = convert(keys, dtype)
    if tensor.dtype is not dtype:
        raise errors.BadTypeError(f"the keys of this table are {dtype}, not {tensor.dtype}")
    return tensor


class _Table:
    def __init__(
        self, kind: str, name: str | None, types: tuple[Any, Any], default_value: Any, *special_keys: Any, **attrs: Any
    ) -> None:
        self.key_dtype, self.value_dtype = map(dtypes.as_dtype, types)
        self.default_value = untraced(default_value, self.value_dtype)
        if self.default_value.ndim and kind != "HashTable":
            attrs["value_shape"] = self.default_value.shape
            kind += "OfTensors" * (kind == "MutableHashTable")
        inputs = [untraced(key, self.key_dtype) for key in special_keys]
        attrs.update(key_dtype=self.key_dtype, value_dtype=self.value_dtype)
        self.name: str | None = None
        """The name of its node, in a graph."""
        with outside_traces():
            if isinstance(current_mode(), Graph):  # Each session makes the table once, and finds it again by name.
                handle: Any = one(name, f"{kind}V2", *inputs, use_node_name_sharing=True, **attrs)
                self.name = handle.op.name.rpartition("/")[2]
            else:
                handle = one(None, f"Anonymous{kind}", *inputs, **attrs)
        self._handle: Tensor = handle

    @property
    def resource_handle(self) -> Tensor:
        return self._handle

    def size(self, name: str | None = None) -> Tensor:
        return one(name, "LookupTableSizeV2", self.resource_handle)

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        """The keys and the values, in no particular order."""
        types = {"Tkeys": self.key_dtype, "Tvalues": self.value_dtype}
        keys, values = apply_named(name, "LookupTableExportV2", self.resource_handle, **types)
        return keys, values

    def _find(self, keys: Any, default: Any, name: str | None) -> Any:
        default = self.default_value if default is None else convert(default, self.value_dtype)
        return _for_each_key(
            lambda x: one(name, "LookupTableFindV2", self.resource_handle, x, default), keys, self.key_dtype
        )

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The value of each key of a plain, sparse or ragged tensor, or else the default."""
        return self._find(keys, None, name)

    def __getitem__(self, keys: Any) -> Any:
        return self.lookup(keys)


class StaticHashTable(_Table):
    """A table that is filled once."""

    def __init__(
        self,
        initializer: Initializer,
        default_value: Any,
        name: str | None = None,
        experimental_is_anonymous: bool = False,
    ) -> None:
        types = initializer.key_dtype, initializer.value_dtype
        super().__init__("HashTable", name or "hash_table", types, default_value)
        sizes.check_rank(self.default_value, "the default of a static table", 0, 0)
        self.initializer = initializer.initialize(self)
        """In a graph, the operation that fills it, which is in the collection "table_initializer" too."""


class _MutableTable(_Table, trackables.MutableTable):
    """As in TensorFlow, `checkpoint` decides only whether a graph's Saver holds its entries."""

    def _offer_to_savers(self, checkpoint: bool) -> None:
        if checkpoint and (graph := getattr(self._handle, "graph", None)) is not None:
            graph.add_to_collection("saveable_objects", self)

    @property
    def resource_handle(self) -> Tensor:
        restoring.retry_restorations()  # A checkpoint that was restored before the table existed may hold its entries.
        return self._handle

    def restore(self, keys: Any, values: Any) -> Operation | None:
        """Replaces all the entries by those that `export` gave."""
        entries = convert_to_tensor(keys, self.key_dtype), convert_to_tensor(values, self.value_dtype)
        return effect(None, "LookupTableImportV2", self._handle, *entries)

    def insert(self, keys: Any, values: Any, name: str | None = None) -> Operation | None:
        """Adds entries, or replaces their values."""
        entries = _keys(keys, self.key_dtype), convert_to_tensor(values, self.value_dtype)
        return effect(name, "LookupTableInsertV2", self.resource_handle, *entries)

    def remove(self, keys: Any, name: str | None = None) -> Operation | None:
        """Removes those of the keys that it has."""
        return effect(name, "LookupTableRemoveV2", self.resource_handle, _keys(keys, self.key_dtype))


class MutableHashTable(_MutableTable):
    """A table that can change. Its values are scalars or vectors, as the default is."""

    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: Any,
        name: str = "MutableHashTable",
        checkpoint: bool = True,
        experimental_is_anonymous: bool = False,
    ) -> None:
        super().__init__("MutableHashTable", name, (key_dtype, value_dtype), default_value)
        self._offer_to_savers(checkpoint)

    def lookup(self, keys: Any, dynamic_default_values: Any = None, name: str | None = None) -> Any:  # type: ignore[override]
        """The value of each key. `dynamic_default_values` is another default, or one for each key."""
        return self._find(keys, dynamic_default_values, name)


class DenseHashTable(_MutableTable):
    """A table that can change, whose keys may be vectors. Two keys are reserved to mark its buckets."""

    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: Any,
        empty_key: Any,
        deleted_key: Any,
        initial_num_buckets: int | None = None,
        name: str = "MutableDenseHashTable",
        checkpoint: bool = True,
        experimental_is_anonymous: bool = False,
    ) -> None:
        buckets = {} if initial_num_buckets is None else {"initial_num_buckets": initial_num_buckets}
        super().__init__(
            "MutableDenseHashTable", name, (key_dtype, value_dtype), default_value, empty_key, deleted_key, **buckets
        )
        self._offer_to_savers(checkpoint)

    insert_or_assign, erase = _MutableTable.insert, _MutableTable.remove


class StaticVocabularyTable:
    """Maps keys to ids. A key that is not in the vocabulary is hashed to one of the buckets after its end."""

    def __init__(
        self,
        initializer: Initializer | None,
        num_oov_buckets: int,
        lookup_key_dtype: Any = None,
        name: str | None = None,
        experimental_is_anonymous: bool = False,
    ) -> None:
        sizes.require(num_oov_buckets > 0, "num_oov_buckets must be positive")
        self.name: str | None = name or "hash_bucket"
        self.key_dtype, self.value_dtype = dtypes.string, dtypes.int64
        self._num_oov_buckets, self._table = num_oov_buckets, None
        if initializer is not None:
            stored, self.key_dtype = initializer.key_dtype, dtypes.as_dtype(lookup_key_dtype or initializer.key_dtype)
            fits = self.key_dtype.is_integer if stored is dtypes.int64 else stored is self.key_dtype is dtypes.string
            if not fits or initializer.value_dtype is not dtypes.int64:
                raise errors.BadTypeError(
                    "a vocabulary maps strings or int64 to int64, and is asked with keys of that kind"
                )
            self.name, self._table = name, StaticHashTable(initializer, -1)

    @property
    def initializer(self) -> Operation | None:
        return no_op() if self._table is None else self._table.initializer

    @property
    def resource_handle(self) -> Tensor | None:
        return None if self._table is None else self._table.resource_handle

    def size(self, name: str | None = None) -> Tensor:
        """The number of ids, buckets included."""
        known = convert(0, dtypes.int64) if self._table is None else self._table.size()
        return one(name, "AddV2", known, self._num_oov_buckets)

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The id of each key of a plain, sparse or ragged tensor."""

        def ids(x: Tensor) -> Tensor:
            x = sizes.cast(x, dtypes.int64) if x.dtype.is_integer else x
            text = raw.AsString(x) if x.dtype.is_integer else x
            buckets = one(None, "StringToHashBucketFast", text, num_buckets=self._num_oov_buckets)
            if self._table is None:
                return buckets
            found = self._table.lookup(x)
            return one(name, "SelectV2", found != -1, found, buckets + self._table.size())

        return _for_each_key(ids, keys, self.key_dtype)

    def __getitem__(self, keys: Any) -> Any:
        return self.lookup(keys)
