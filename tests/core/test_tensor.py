import pickle
import weakref

import numpy as np
import pytest

import tensorlet as tl
from tensorlet import errors

CODES = (
    "OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS PERMISSION_DENIED "
    "RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS "
    "UNAUTHENTICATED"
)
DTYPES = (
    "float32 float64 int32 uint8 int16 int8 string complex64 int64 bool qint8 quint8 qint32 bfloat16 qint16 quint16 "
    "uint16 complex128 float16 resource variant uint32 uint64"
)


def test_gra_1_each_failure_has_a_code_and_a_message():
    for number, name in list(enumerate(CODES.split()))[1:]:
        error = getattr(errors, name.title().replace("_", "") + "Error")("why")
        assert isinstance(error, errors.OpError)
        assert (error.error_code, error.error_code.name, error.message) == (number, name, "why")


def test_gra_2_dtypes_have_their_wire_numbers():
    for number, name in enumerate(DTYPES.split(), 1):
        assert getattr(tl, name).as_datatype_enum == number
        assert tl.as_dtype(number).name == name


def test_gra_3_a_tensor_is_a_dtype_a_shape_and_row_major_data():
    x = tl.constant(np.arange(6, dtype=np.float32).reshape(3, 2).T)
    assert (x.dtype, x.shape, x.shape.num_elements(), x.numpy().nbytes) == (tl.float32, (2, 3), 6, 24)
    assert np.frombuffer(x.numpy().data, np.float32).tolist() == [0, 2, 4, 1, 3, 5]
    assert tl.constant(1).shape.num_elements() == 1


@pytest.mark.parametrize("value", [b"a\0", [b"", b"\xff\0"], [[b"a"], [b"bc"]], [], [[]]])
def test_gra_3_strings_round_trip_as_bytes(value):
    assert tl.constant(value, tl.string).numpy().tolist() == value


def test_gra_4_a_tensor_wraps_a_buffer_and_lets_go_after_the_last_use():
    buffer = np.arange(8, dtype=np.float32)
    released = []
    weakref.finalize(buffer, released.append, True)
    x = tl.Tensor.from_buffer(buffer.data, tl.float32, [2, 3])
    assert np.shares_memory(np.asarray(x), buffer)
    flat = tl.reshape(x, [-1])
    del buffer, x
    assert (flat.numpy().tolist(), released) == ([0, 1, 2, 3, 4, 5], [])
    del flat
    assert released == [True]


def test_gra_4_a_misaligned_buffer_is_copied():
    x = tl.Tensor.from_buffer(memoryview(b"\0" + np.float64(2).tobytes())[1:], tl.float64, [])
    assert np.asarray(x).flags.aligned
    assert float(x) == 2


@pytest.mark.parametrize(("dtype", "shape"), [(tl.float32, [2, 3]), (tl.string, [1]), (tl.uint8, [-1])])
def test_gra_4_a_buffer_that_cannot_hold_the_tensor_is_refused(dtype, shape):
    with pytest.raises(errors.InvalidArgumentError):
        tl.Tensor.from_buffer(bytes(23), dtype, shape)


def test_a_shape_is_a_tuple_with_tensorflows_methods():
    shape = tl.zeros([2, 3]).shape
    assert shape == (2, 3) == tuple(shape)
    assert shape == [2, 3] != shape[1:]
    assert (shape.rank, shape[1:].as_list(), [1] + shape) == (2, [3], (1, 2, 3))  # noqa: RUF005
    assert {(2, 3): "found"}[shape] == "found"


def test_a_scalar_acts_as_a_python_number():
    x = tl.constant(2.5)
    assert (f"{x:.2f}", float(x), int(x), round(x.numpy()), "abc"[tl.constant(1)]) == ("2.50", 2.5, 2, 2, "b")
    assert x in [object(), None, x]


def test_a_tensor_can_be_pickled():
    copied = pickle.loads(pickle.dumps(tl.constant([1, 2], tl.bfloat16)))
    assert (copied.dtype, copied.numpy().tolist()) == (tl.bfloat16, [1, 2])


def test_arithmetic_is_quiet_and_explains_its_errors(recwarn):
    one, zero = tl.ones([2]), tl.zeros([2])
    assert np.isinf(one / zero).all()
    assert not recwarn
    with pytest.raises(errors.InvalidArgumentError, match="Mul"):
        one * tl.ones([3])
