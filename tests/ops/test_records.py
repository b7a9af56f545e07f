"""Every op's record, against TensorFlow's registry."""

import numpy as np
import pytest
import tensorflow as tf

from tensorlet.core import dtypes, registry
from tensorlet.core.signature import REQUIRED, as_text
from tests.support import oracle
from tests.support.shared import shared

# Ops whose names start with _Tl are the compiler's own.
NAMES = [op.name for op in registry.all_ops() if not op.name.startswith("_Tl")]
NUMBERS = {dtype.as_datatype_enum for dtype in dtypes.ALL}


def as_dtypes(numbers):
    return {dtypes.from_number(number) for number in numbers if number in NUMBERS}


def plain(field, item):
    match field:
        case "type":
            return dtypes.from_number(item)
        case "s":
            return as_text(item)
        case "shape":
            return None if item.unknown_rank else tuple(None if dim.size < 0 else dim.size for dim in item.dim)
        case "tensor":
            return tf.make_ndarray(item)
        case "func":
            return None
    return item


def default_of(attr):
    field = attr.default_value.WhichOneof("value")
    if field == "list":
        return tuple(plain(f.name, item) for f, items in attr.default_value.list.ListFields() for item in items)
    return plain(field, getattr(attr.default_value, field)) if field else REQUIRED


def test_every_listed_op_is_defined():
    lines = shared("ops.txt").read_text().splitlines()
    listed = {name for line in lines if not line.startswith("#") for name in line.split()}
    assert sorted(listed - set(NAMES)) == []


@pytest.mark.parametrize("name", NAMES)
def test_signature_and_defaults_are_tensorflows(name):
    ours, theirs = registry.lookup(name).signature, oracle.their_definition(name)
    for args, their_args in ((ours.inputs, theirs.input_arg), (ours.outputs, theirs.output_arg)):
        assert [
            (a.name, a.dtype.as_datatype_enum if a.dtype else 0, a.type_attr, a.count_attr, a.types_attr, a.is_ref)
            for a in args
        ] == [
            (a.name, a.type, a.type_attr or None, a.number_attr or None, a.type_list_attr or None, a.is_ref)
            for a in their_args
        ]
    assert sorted(ours.attrs) == sorted(attr.name for attr in theirs.attr)
    for their_attr in theirs.attr:
        attr = ours.attrs[their_attr.name]
        kind = "string" if attr.kind == "bytes" else attr.kind
        assert (f"list({kind})" if attr.is_list else kind) == their_attr.type
        assert (attr.minimum or 0) == their_attr.minimum
        np.testing.assert_equal(attr.default, default_of(their_attr), err_msg=attr.name)
        allowed = their_attr.allowed_values.list
        assert attr.allowed == (as_dtypes(allowed.type) or set(map(as_text, allowed.s)) or None), attr.name


@pytest.mark.parametrize("name", NAMES)
def test_every_attribute_is_read_or_marked_as_ignored(name):
    op = registry.lookup(name)
    args = op.signature.inputs + op.signature.outputs
    implied = {attr for arg in args for attr in (arg.type_attr, arg.count_attr, arg.types_attr)}
    read = set(registry.keyword_names(op.kernel or op.decomposition))
    assert op.signature.attrs.keys() - implied - read == op.ignored_attrs - implied
