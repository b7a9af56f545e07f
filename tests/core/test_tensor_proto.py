import contextlib

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf.message import DecodeError

from tensorlet import proto
from tensorlet.core import dtypes, errors, limits
from tensorlet.core.tensor_proto import decode_shape, decode_tensor, encode_shape, encode_tensor
from tests.support.stored import VALUE_DTYPES, assert_identical, damaged, sample


def message(dtype, shape, **fields):
    return proto.TensorProto(dtype=dtype.as_datatype_enum, tensor_shape=encode_shape(shape), **fields)


def parsed_by_tensorflow(tensor):
    return tf.io.parse_tensor(tensor.SerializeToString(), tf.as_dtype(tensor.dtype)).numpy()


@pytest.mark.parametrize("dtype", VALUE_DTYPES, ids=str)
@pytest.mark.parametrize("shape", [(), (2, 3), (0, 2)])
def test_tensorflow_and_we_read_what_we_encode(dtype, shape):
    value = sample(dtype, shape).T
    tensor = encode_tensor(value, dtype)
    assert_identical(value, parsed_by_tensorflow(tensor))
    assert_identical(decode_tensor(tensor), value)
    assert not decode_tensor(tensor).flags.writeable


@pytest.mark.parametrize("size", [1, 2, 5])
@pytest.mark.parametrize(
    ("dtype", "fields"),
    [
        (dtypes.float32, {"float_val": [1.5, -0.0]}),
        (dtypes.float64, {"double_val": [0.1, np.inf]}),
        (dtypes.float16, {"half_val": [0x3C00, 0xC100]}),
        (dtypes.bfloat16, {"half_val": [0x3F80, 0xC020]}),
        (dtypes.complex64, {"scomplex_val": [1, 2, 3, 4]}),
        (dtypes.complex128, {"dcomplex_val": [1, 2, 3, 4]}),
        (dtypes.int8, {"int_val": [-128, 200]}),
        (dtypes.uint16, {"int_val": [65535, 1]}),
        (dtypes.quint8, {"int_val": [255, 1]}),
        (dtypes.int64, {"int64_val": [-(2**63), 2**63 - 1]}),
        (dtypes.uint32, {"uint32_val": [1, 2**32 - 1]}),
        (dtypes.uint64, {"uint64_val": [1, 2**64 - 1]}),
        (dtypes.bool_, {"bool_val": [False, True]}),
        (dtypes.string, {"string_val": [b"a", b"b\0"]}),
        (dtypes.string, {}),
        (dtypes.float32, {}),
    ],
    ids=str,
)
def test_a_list_of_values_is_filled_or_cut_as_in_tensorflow(dtype, fields, size):
    tensor = message(dtype, [size], **fields)
    assert_identical(decode_tensor(tensor), parsed_by_tensorflow(tensor))


def test_packed_strings_are_read():
    serialised = tf.io.serialize_tensor([b"ab", b"", b"c" * 300]).numpy()
    assert decode_tensor(proto.TensorProto.FromString(serialised)).tolist() == [b"ab", b"", b"c" * 300]
    assert decode_tensor(message(dtypes.string, [2], tensor_content=b"\2\1abc")).tolist() == [b"ab", b"c"]


@pytest.mark.parametrize("shape", [None, (), (3, None, 0)])
def test_shapes_round_trip(shape):
    assert encode_shape(shape).SerializeToString() == tf.TensorShape(shape).as_proto().SerializeToString()
    assert decode_shape(encode_shape(shape)) == shape


def test_a_small_message_that_claims_a_terabyte_is_refused():
    with pytest.raises(errors.ResourceExhaustedError, match="TENSORLET_MAX_TENSOR_BYTES"):
        decode_tensor(message(dtypes.float32, [1 << 19, 1 << 19], float_val=[1]))


@pytest.mark.parametrize(
    "tensor",
    [
        proto.TensorProto(),
        message(dtypes.float32, [2], tensor_content=b"12345"),
        message(dtypes.float32, [None]),
        message(dtypes.float32, [1] * 65),
        message(dtypes.float32, [0, 1 << 62, 1 << 62]),
        message(dtypes.string, [2], tensor_content=b"\5\1abc"),
    ],
)
def test_a_damaged_message_is_invalid(tensor):
    with pytest.raises(errors.InvalidArgumentError):
        decode_tensor(tensor)


def test_fuzzed_messages_give_an_array_of_their_shape_or_an_op_error(monkeypatch):
    monkeypatch.setattr(limits.TENSOR_BYTES, "value", 1 << 20)
    monkeypatch.setenv(limits.TENSOR_BYTES.variable, str(1 << 20))
    seeds = [encode_tensor(sample(dtype, (2, 1)), dtype) for dtype in VALUE_DTYPES]
    seeds += [message(dtypes.complex64, [3], scomplex_val=[1, 2]), message(dtypes.float16, [3], half_val=[1])]
    for number, seed in enumerate(seeds):
        for data in damaged(seed.SerializeToString(), 200, number):
            with contextlib.suppress(DecodeError, errors.OpError):
                tensor = proto.TensorProto.FromString(data)
                assert decode_tensor(tensor).shape == decode_shape(tensor.tensor_shape)
