"""Sample values and damage for the tests of file formats."""

import numpy as np

from tensorlet.core import dtypes

VALUE_DTYPES = [dtype for dtype in dtypes.ALL if dtype not in (dtypes.resource, dtypes.variant)]


def sample(dtype, shape, seed=0):
    random = np.random.default_rng(seed)
    if dtype is dtypes.string:
        strings = [random.bytes(random.choice([0, 3, 200])) for _ in range(int(np.prod(shape)))]
        return np.array(strings, object).reshape(shape)
    if dtype.numpy.kind in "iu":
        bounds = np.iinfo(dtype.numpy)
        return np.asarray(random.integers(bounds.min, bounds.max, shape, dtype.numpy, endpoint=True))
    numbers = random.normal(size=shape) + (1j * random.normal(size=shape) if dtype.is_complex else 0)
    return np.asarray(numbers > 0 if dtype.is_bool else numbers).astype(dtype.numpy)


def assert_identical(got, expected):
    """Bit for bit. TensorFlow gives a scalar string as `bytes`, and a quantised array a structured dtype."""
    expected = np.asarray(expected, object if isinstance(expected, bytes) else None)
    if expected.dtype.names:
        expected = expected[expected.dtype.names[0]]
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    assert got.tolist() == expected.tolist() if got.dtype.hasobject else got.tobytes() == expected.tobytes()


def damaged(data, count, seed=0):
    """Copies of some bytes, each cut short or with a few bytes changed, added or dropped."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        at = int(random.integers(len(data)))
        before, after = data[:at], data[at + 1 :]
        yield [
            before,
            before + bytes([data[at] ^ 1 << int(random.integers(8))]) + after,
            before + bytes([data[at] ^ 0xFF]) + after,
            before + b"\xff" * 9 + after,
            before + after,
        ][random.integers(5)]
