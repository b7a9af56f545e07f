"""Every gradient rule, against TensorFlow's on the op's samples."""

import numpy as np
import pytest
import tensorflow as tf

from tensorlet.core import registry
from tensorlet.core.apply import convert, emit
from tensorlet.core.gradients import Call
from tests.ops.samples import ENTRIES
from tests.ops.test_kernels import accepted, seeded
from tests.support import oracle


def continuous(tensor):
    return tensor.dtype.is_floating or tensor.dtype.is_complex


def their_gradients(name, case, upstream):
    """One array or None per flat input; None altogether where TensorFlow has no gradient for the case."""
    tensors = oracle.map_inputs(oracle.their_tensor, case.inputs)
    sources = [tensor for tensor in oracle.flat(tensors) if continuous(tensor)]
    if name in ("MatrixSolveLs", "MatrixSquareRoot", "TridiagonalSolve") and sources[0].dtype.is_complex:
        return None  # It transposes where it should take adjoints. test_linalg.py compares ours with differences.
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = oracle.flat(oracle.their_call(name, tensors, case.attrs))
    pairs = [(output, tf.constant(seed)) for output, seed in zip(outputs, upstream, strict=True) if continuous(output)]
    try:
        found = iter(tape.gradient([y for y, _ in pairs], sources, [seed for _, seed in pairs]))
    except (LookupError, NotImplementedError, ValueError, TypeError, tf.errors.OpError):
        return None
    grads = [next(found) if continuous(tensor) else None for tensor in oracle.flat(tensors)]
    return [None if grad is None else np.asarray(tf.convert_to_tensor(grad)) for grad in grads]


@pytest.mark.parametrize("name", [n for n in sorted(ENTRIES) if (g := registry.lookup(n).gradient) and g.rule])
@seeded
def test_rule_gives_tensorflows_gradient(name, seed):
    op, rng = registry.lookup(name), np.random.default_rng(seed or 0)
    for case, inputs, attrs, arrays in accepted(name, seed):
        values = [tensor.numpy() for tensor in inputs if continuous(tensor)]
        if not values or not all(v.dtype.itemsize >= 4 and np.isfinite(v).all() for v in values):
            continue
        with oracle.numpy_mode():
            outputs = emit(op, inputs, attrs)
            if not any(map(continuous, outputs)):
                continue
            upstream = [np.asarray(rng.uniform(-1, 1, a.shape)).astype(a.dtype) for a in arrays]
            expected = their_gradients(name, case, upstream)
            if expected is None:
                continue
            seeds = [oracle.host_tensor(u) if continuous(y) else None for u, y in zip(upstream, outputs, strict=True)]
            call = Call(op, inputs, attrs, outputs, [continuous(tensor) for tensor in inputs])
            result = op.gradient.rule(call, *seeds)
            got = list(result) if isinstance(result, list | tuple) else [result]
            for index, wanted in enumerate(expected):
                if wanted is not None:
                    grad = got[index] if index < len(got) else None
                    ours = np.zeros_like(wanted) if grad is None else convert(grad).numpy()
                    oracle.assert_same_array(ours, wanted, 5 * (case.tolerance or 2e-5), f"input {index} of {case}")
