"""TensorFlow runs the ops that take a reference only in a graph: tests/ops/test_tables.py has those."""

import uuid

import numpy as np

from tests.ops.samples import Scenario, samples

TYPES = [("string", "int64"), ("int64", "float32"), ("int64", "string"), ("string", "bool"), ("int32", "int32")]


def array(draw, shape, dtype):
    if dtype == "string":
        return draw.strings(shape, b"a\0", longest=3)
    return draw.array(shape, dtype)


def make(ops, name, key_dtype, value_dtype, **more):
    naming = {} if name.startswith("Anonymous") else {"shared_name": uuid.uuid4().hex}
    key = {} if "Dense" in name else {"key_dtype": key_dtype}
    return getattr(ops, name)(value_dtype=value_dtype, **key, **naming, **more)


def steps(name, types, *calls, **more):
    """Makes a table and applies ops to it. An export is compared by its shapes and through a second table."""

    def run(ops):
        table = make(ops, name, *types, **more)
        results = []
        for op_name, keywords in calls:
            if op_name == "copy":
                keys, values = ops.LookupTableExportV2(table_handle=table, Tkeys=types[0], Tvalues=types[1])
                table = make(ops, name, *types, **more)
                ops.LookupTableImportV2(table_handle=table, keys=keys, values=values)
                results += [keys, values] if "Dense" in name and not keywords else []
            else:
                results.append(getattr(ops, op_name)(table_handle=table, **keywords))
        return [*results, ops.LookupTableSizeV2(table_handle=table)]

    run.__name__ = f"{name}{types}: {calls}"
    return Scenario(run)


def find(keys, default):
    return "LookupTableFindV2", {"keys": keys, "default_value": default}


def put(op_name, keys, values):
    return op_name, {"keys": keys, "values": values}


@samples("HashTableV2", "AnonymousHashTable", "InitializeTableV2", "LookupTableImportV2", "LookupTableFindV2")
def _(draw):
    name = draw.op if draw.op.startswith("Anonymous") else "HashTableV2"
    types = key_type, value_type = draw.pick(*TYPES)
    keys = np.unique(array(draw, (9,), key_type))
    values, filler = array(draw, keys.shape, value_type), draw.pick("InitializeTableV2", "LookupTableImportV2")
    fill, default = put(filler, keys, values), array(draw, (), value_type)
    look = find(array(draw, draw.shape(), key_type), default)
    for calls in (
        [fill, look, fill, ("copy", {}), look],
        [],
        [look],
        [("copy", {})],
        [fill, find(keys[::-1][:2], values[:2])],
        [fill, find(keys, values[:1, None])],
        [fill, find(np.float32(1), default)],
        [fill, put(filler, keys[:1], values[:1])],
        [fill, put("LookupTableInsertV2", keys, values)],
        [put(filler, keys[[0, 0, 1]], values[[0, 1, 1]]), look],
        [put(filler, keys, values[1:])],
        [put(filler, keys[:0], values[:0]), look],
    ):
        yield steps(name, types, *calls)


@samples(
    "MutableHashTableV2",
    "MutableHashTableOfTensorsV2",
    "AnonymousMutableHashTable",
    "AnonymousMutableHashTableOfTensors",
    "LookupTableInsertV2",
    "LookupTableRemoveV2",
    "LookupTableExportV2",
    "LookupTableSizeV2",
)
def _(draw):
    name = draw.op if "Mutable" in draw.op else "MutableHashTableV2"
    types = key_type, value_type = draw.pick(*TYPES[:2], TYPES[3])
    inner = (draw.int(1, 3),) if "Tensors" in name else ()
    keys, wanted = array(draw, (2, 4), key_type), array(draw, (3, 2), key_type)
    fill = put("LookupTableInsertV2", keys, array(draw, keys.shape + inner, value_type))
    look = find(wanted, array(draw, inner, value_type))
    for calls in (
        [look, fill, look, ("LookupTableRemoveV2", {"keys": wanted[0]}), ("copy", {}), look],
        [("copy", {}), fill, find(wanted, array(draw, wanted.shape + inner, value_type))],
        [find(wanted, array(draw, (7,), value_type))],
        [put("LookupTableInsertV2", keys, array(draw, (8, *inner), value_type))],
        [put("InitializeTableV2", keys[0], array(draw, (4,), value_type))],
    ):
        yield steps(name, types, *calls, **({"value_shape": inner} if inner else {}))


@samples("MutableDenseHashTableV2", "AnonymousMutableDenseHashTable")
def _(draw):
    for key_type in ("int64", "string"):
        types, key_shape, inner = (key_type, "float32"), draw.pick((), (2,)), draw.pick((), (3,))
        special = (b"empty", b"deleted") if key_type == "string" else (100, 101)
        empty, deleted = (np.full(key_shape, key, object if key_type == "string" else np.int64) for key in special)
        keys, default = array(draw, (9, *key_shape), key_type), draw.floats(inner)
        fill, look = put("LookupTableInsertV2", keys, draw.floats((9, *inner))), find(keys[::-1], default)
        attrs = {"empty_key": empty, "deleted_key": deleted, "value_shape": inner}
        for calls in (
            [fill, ("copy", {}), look],
            [fill, ("LookupTableRemoveV2", {"keys": keys[:3]}), look, ("copy", {"moved": True}), look],
            [find(empty[None], default)],
        ):
            yield steps(draw.op, types, *calls, **attrs, initial_num_buckets=4)
        yield steps(draw.op, types, **attrs, initial_num_buckets=6)
        yield steps(draw.op, types, **attrs | {"deleted_key": empty})
