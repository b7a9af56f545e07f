"""Ops that make a table, or find it again by name. Each comes with a TF1 reference, with a resource, and anonymous."""

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.dtypes import Array, DType, box
from tensorlet.core.environment import KernelContext
from tensorlet.core.facts import Fact
from tensorlet.core.registry import Rule, Tag, op
from tensorlet.core.shapes import Shape
from tensorlet.ops.tables.dense import DenseTable
from tensorlet.ops.tables.table import StaticTable, Table

_NAMING = "container: string = ''; shared_name: string = ''; use_node_name_sharing: bool = False"
_TYPES = "key_dtype: type; value_dtype: type"
_VECTORS = f"{_TYPES}; value_shape: shape = []"
_BUCKETS = f"{_VECTORS}; initial_num_buckets: int = 131072; max_load_factor: float = 0.8"


def _handle_fact(*special_keys: Fact, value_dtype: DType, value_shape: Shape = ()) -> Fact:
    scalar_keys = all(key.rank == 0 for key in special_keys)
    return Fact(dtypes.resource, (), element=Fact(value_dtype, value_shape) if scalar_keys else None)


def _kernel(kind: type[Table], *, anonymous: bool) -> Rule:
    def kernel(
        *special_keys: Array,
        key_dtype: DType,
        value_dtype: DType,
        value_shape: Shape = (),
        initial_num_buckets: int = 0,
        max_load_factor: float = 0,
        container: str = "",
        shared_name: str = "",
        use_node_name_sharing: bool = False,
        ctx: KernelContext,
    ) -> Array:
        def create() -> Table:
            shape = shapes.known(value_shape)
            if shape is None or len(shape) > 1:
                raise errors.InvalidArgumentError(f"values must be scalars or vectors, not {shapes.show(value_shape)}")
            if kind is DenseTable:
                empty_key, deleted_key = special_keys
                return DenseTable(value_dtype, shape, empty_key, deleted_key, initial_num_buckets, max_load_factor)
            return kind(key_dtype, value_dtype, shape)

        if anonymous:
            return box(create())
        if not (shared_name or use_node_name_sharing):
            return box(ctx.state(create))
        name = shared_name or ctx.name
        table = ctx.env.resources.get_or_create(container, name, create)
        if not isinstance(table, Table) or table.key_dtype is not key_dtype or table.value_dtype is not value_dtype:
            raise errors.InvalidArgumentError(f"{name!r} is {table!r}, not a table from {key_dtype} to {value_dtype}")
        return box(table)

    return kernel


def _define(name: str, kind: type[Table], attrs: str, inputs: str = "") -> None:
    forms = [(f"{name}V2", "resource")] if inputs else [(f"{name}V2", "resource"), (name, "Ref(string)")]
    for form, handle in forms:
        define = op(
            f"{form}({inputs}) -> (table_handle: {handle})", f"{_NAMING}; {attrs}", shape=_handle_fact, tags=Tag.HANDLE
        )
        define(_kernel(kind, anonymous=False))
    define = op(f"Anonymous{name}({inputs}) -> (table_handle: resource)", attrs, shape=_handle_fact, tags=Tag.EFFECT)
    define(_kernel(kind, anonymous=True))


_define("HashTable", StaticTable, _TYPES)
_define("MutableHashTable", Table, _TYPES)
_define("MutableHashTableOfTensors", Table, _VECTORS)
_define("MutableDenseHashTable", DenseTable, _BUCKETS, "empty_key: key_dtype, deleted_key: key_dtype")
