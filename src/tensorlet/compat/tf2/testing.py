"""`tf.test.TestCase`, with the assertions that test suites mostly use."""

# ruff: noqa: PT009, PT027

import contextlib
import tempfile
import unittest
from collections.abc import Iterator
from typing import Any

import numpy as np

from tensorlet.compat.namespaces import tf, v1
from tensorlet.core import nest
from tensorlet.core.tensor import Operand

main = unittest.main


class TestCase(unittest.TestCase):
    _folder: str | None = None

    def get_temp_dir(self) -> str:
        self._folder = self._folder or self.enterContext(tempfile.TemporaryDirectory())
        return self._folder

    @contextlib.contextmanager
    def session(
        self, graph: Any = None, config: Any = None, use_gpu: bool = True, force_gpu: bool = False
    ) -> Iterator[Any]:
        if tf.executing_eagerly():
            yield None
        else:
            with v1.Session(graph=graph, config=config) as session:
                yield session

    cached_session = test_session = session

    def evaluate(self, tensors: Any) -> Any:
        if not tf.executing_eagerly():
            return (v1.get_default_session() or self.enterContext(self.session())).run(tensors)
        return nest.map_structure(lambda leaf: np.asarray(leaf)[()] if isinstance(leaf, Operand) else leaf, tensors)

    def _array(self, value: Any) -> Any:
        return np.asarray(self.evaluate(value) if any(map(tf.is_tensor, nest.flatten(value))) else value)

    def assertAllClose(self, a: Any, b: Any, rtol: float = 1e-6, atol: float = 1e-6, msg: str = "") -> None:
        if isinstance(a, dict):
            self.assertCountEqual(a, b, msg)
            for key in a:
                self.assertAllClose(a[key], b[key], rtol, atol, msg)
        else:
            self.assertShapeEqual(a, b, msg)
            np.testing.assert_allclose(self._array(a), self._array(b), rtol, atol, err_msg=msg)

    def assertAllEqual(self, a: Any, b: Any, msg: str = "") -> None:
        self.assertShapeEqual(a, b, msg)
        np.testing.assert_array_equal(self._array(a), self._array(b), msg)

    def assertNotAllClose(self, a: Any, b: Any, rtol: float = 1e-6, atol: float = 1e-6, msg: str = "") -> None:
        self.assertRaises(AssertionError, self.assertAllClose, a, b, rtol, atol)

    def assertShapeEqual(self, input_a: Any, input_b: Any, msg: str = "") -> None:
        self.assertEqual(self._array(input_a).shape, self._array(input_b).shape, msg)

    def assertNear(self, f1: float, f2: float, err: float, msg: str | None = None) -> None:
        self.assertAlmostEqual(f1, f2, delta=err, msg=msg)

    def assertLen(self, container: Any, expected_len: int, msg: str | None = None) -> None:
        self.assertEqual(len(container), expected_len, msg)

    def assertEmpty(self, container: Any, msg: str | None = None) -> None:
        self.assertLen(container, 0, msg)
