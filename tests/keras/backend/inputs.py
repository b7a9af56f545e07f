"""The arrays that the cases name."""

import numpy as np

_random = np.random.default_rng(0)


def _floats(*shape):
    return _random.standard_normal(shape).astype(np.float32)


def _unit(*shape):
    return _random.uniform(0.05, 0.95, shape).astype(np.float32)


def _ints(high, *shape):
    return _random.integers(0, high, shape).astype(np.int32)


_root = _floats(4, 4)
INPUTS = {
    "s": _floats(),
    "v": _floats(4),
    "w": _floats(7),
    "x": _floats(3, 4),
    "y": _floats(3, 4),
    "m": _floats(4, 5),
    "t": _floats(3, 5, 4),
    "u": _floats(3, 5, 4),
    "p": _unit(3, 4),
    "q": _unit(3, 4),
    "x64": _floats(3, 4).astype(np.float64),
    "x16": _floats(3, 4).astype(np.float16),
    "odd": np.array([[1, np.nan, -np.inf, 0], [np.inf, -0.0, 2.5, -1.5], [np.nan] * 4], np.float32),
    "gaps": np.array([[1, np.nan, -3, 0.5], [4, 2, np.nan, np.nan], [0.25, 7, -2, 3]], np.float32),
    "z": (_floats(3, 4) + 1j * _floats(3, 4)).astype(np.complex64),
    "square": _floats(4, 4) + 3 * np.eye(4, dtype=np.float32),
    "squares": _floats(3, 4, 4) + 3 * np.eye(4, dtype=np.float32),
    "spd": _root @ _root.T + np.eye(4, dtype=np.float32),
    "i": _ints(4, 3, 4),
    "j": _ints(19, 3, 4) - 9,
    "i8": (_ints(200, 3, 4) - 100).astype(np.int8),
    "u8": _ints(256, 3, 4).astype(np.uint8),
    "i64": _ints(9, 3, 4).astype(np.int64),
    "labels": _ints(4, 3),
    "tokens": np.array([[3, 1, 3, 0, 0], [0, 2, 5, 5, 1], [4, 0, 0, 0, 0]], np.int32),
    "b": _floats(3, 4) > 0,
    "c": _floats(3, 4) > 0,
    "kept": np.array([[1, 1, 1, 0, 0], [1, 0, 1, 1, 1], [0, 1, 0, 0, 0]], bool),
    "wave": _floats(3, 64),
    "line": _floats(3, 9, 4),
    "img": _floats(3, 8, 7, 4),
    "vol": _floats(3, 6, 5, 6, 2),
    "rgb": _unit(3, 8, 10, 3),
    "pixels": _unit(3, 16, 16, 3) * 255,
    "clip": _floats(3, 3, 5, 5, 2),
    "film": _floats(2, 3, 4, 4, 4, 2),
    "k1": _floats(3, 4, 2),
    "k2": _floats(3, 2, 4, 2),
    "k3": _floats(2, 3, 2, 2, 3),
    "heads": _floats(3, 5, 4, 6),
    "keys": _floats(3, 7, 2, 6),
    "values": _floats(3, 7, 2, 6),
    "words": np.array([["a", "bb"], ["ccc", "a"], ["", "é"]], object),
    "lines": np.array(["The cat sat.", "A cat, a DOG!", "dog"], object),
}
