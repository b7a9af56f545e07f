"""One sample entry per op, in a file per family. The entries drive every generic test.

    @samples("MatMul")
    def _(draw):
        m, k, n = draw.shape(rank=3)
        yield Case(draw.floats((m, k)), draw.floats((k, n)), transpose_a=False)

An entry runs with a fixed seed and with seeds from Hypothesis. A case that TensorFlow refuses checks the error code.
An op that needs state, a list or a function yields a `Scenario` instead.
"""

import importlib
import pkgutil
import random
import zlib

import numpy as np

ENTRIES = {}


def samples(*names):
    def register(entry):
        for name in names:
            assert name not in ENTRIES, f"{name} has two sample entries"
            ENTRIES[name] = entry
        return entry

    return register


class Case:
    """Inputs by position (arrays, or lists of arrays for list arguments) and attributes by name.

    Types in attributes are given by name ("int64"). `smooth=False` keeps it from finite differences (ties, steps).
    `tolerance` is for ops whose algorithm differs from TensorFlow's in rounding; say why beside it.
    `canonical` maps the flat outputs to a form that is unique, as for the signs of eigenvectors.
    """

    def __init__(self, *inputs, smooth=True, tolerance=None, canonical=None, **attrs):
        self.inputs = [[as_array(x) for x in item] if isinstance(item, list) else as_array(item) for item in inputs]
        self.attrs = attrs
        self.smooth = smooth
        self.tolerance = tolerance
        self.canonical = canonical or (lambda outputs: outputs)

    def __repr__(self):
        return f"Case({self.inputs}, {self.attrs})"


class Scenario:
    """`run(ops)` uses `ops.Name(keyword=...)` as it would `tf.raw_ops`, and returns the tensors to compare."""

    def __init__(self, run):
        self.run = run

    def __repr__(self):
        return f"Scenario({self.run.__name__})"


def as_array(value):
    """Python numbers and tuples give int32 and float32; bytes give strings."""
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    array = np.asarray(value)
    if array.dtype.kind == "S":
        return np.array(value, object)
    return array.astype(np.int32 if array.size == 0 else {"i": np.int32, "f": np.float32}.get(array.dtype.kind, bool))


class Draw:
    """Seeded values that favour the awkward: empty and size-1 axes, broadcasting, NaN, ties and integer limits."""

    def __init__(self, op, seed):
        self.op = op
        self.random = random.Random(seed)
        self.rng = np.random.default_rng(seed)

    def pick(self, *options):
        return self.random.choice(options)

    def bool(self):
        return self.pick(False, True)

    def int(self, low, high):
        """Both ends are included."""
        return self.random.randint(low, high)

    def axis(self, rank):
        return self.int(-rank, rank - 1)

    def shape(self, rank=None, least=0):
        rank = self.int(0, 4) if rank is None else rank
        return tuple(max(least, self.pick(0, 1, 1, 2, 2, 3, 3, 3, 4, 5, 7)) for _ in range(rank))

    def broadcastable(self, count=2, least=0):
        full = self.shape(least=least)
        return [
            tuple(self.pick(n, n, 1) for n in full[self.pick(0, 0, self.int(0, len(full))) :]) for _ in range(count)
        ]

    def floats(self, shape=None, dtype=np.float32, low=-3.0, high=3.0):
        shape = self.shape() if shape is None else shape
        values = self.rng.uniform(low, high, shape)
        if np.dtype(dtype).kind == "c":
            values = values + 1j * self.rng.uniform(low, high, shape)
        return np.asarray(values).astype(dtype)

    def ints(self, shape=None, dtype=np.int32, low=-9, high=9):
        """Both ends are included."""
        low = max(low, np.iinfo(dtype).min)
        return np.asarray(self.rng.integers(low, high + 1, self.shape() if shape is None else shape)).astype(dtype)

    def bools(self, shape=None):
        return np.asarray(self.rng.random(self.shape() if shape is None else shape) < 0.5)

    def strings(self, shape=None, alphabet=b"ab c,\xc3\xa9", longest=8):
        shape = self.shape() if shape is None else shape
        items = [bytes(self.random.choices(alphabet, k=self.int(0, longest))) for _ in range(int(np.prod(shape)))]
        return np.array(items, object).reshape(shape)

    def array(self, shape=None, dtype=np.float32):
        kind = np.dtype(dtype).kind
        if kind in "bO":
            return self.bools(shape) if kind == "b" else self.strings(shape)
        return self.ints(shape, dtype) if kind in "iu" else self.floats(shape, dtype)

    def awkward(self, shape=None, dtype=np.float32):
        """Values at the edges of the type, with many ties."""
        if np.dtype(dtype).kind in "iu":
            info = np.iinfo(dtype)
            pool = [info.min, info.max, info.max - 1, 0, 1, 2, *([-1, -2] if info.min else [])]
        else:
            pool = [np.nan, np.inf, -np.inf, 0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 1.5, 2.5, 1e-6, 100.0, -100.0]
        return np.asarray(self.rng.choice(np.array(pool, dtype), self.shape() if shape is None else shape))


def cases(name, seed=None):
    return list(ENTRIES[name](Draw(name, zlib.crc32(name.encode()) if seed is None else seed)))


for _module in pkgutil.iter_modules(__path__, f"{__name__}."):
    importlib.import_module(_module.name)
