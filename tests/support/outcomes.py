"""Runs an op with NumPy's kernels, and compares outcomes. This module must work without TensorFlow."""

import numpy as np

import tensorlet.ops  # noqa: F401
from tensorlet.core import dtypes, errors
from tensorlet.core.apply import apply, using
from tensorlet.core.environment import FilePolicy
from tensorlet.core.kernels import HostMode, interpreting_environment
from tensorlet.core.tensor import HostTensor

TOLERANCES = {
    "float16": 4e-3,
    "bfloat16": 3e-2,
    "float32": 2e-5,
    "complex64": 2e-5,
    "float64": 1e-9,
    "complex128": 1e-9,
}


def flat(value):
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in flat(item)]
    return [] if value is None else [value]


def map_inputs(function, inputs):
    return [[function(x) for x in item] if isinstance(item, list) else function(item) for item in inputs]


def host_tensor(array):
    """Read-only, so that a kernel that changes its input fails."""
    array = array.copy()
    array.flags.writeable = False
    return HostTensor(array, dtypes.from_numpy(array.dtype))


def numpy_mode():
    return using(HostMode(interpreting_environment(files=FilePolicy(allow_all=True))))


class OurOps:
    def __getattr__(self, name):
        return lambda **keywords: apply(name, **keywords)


def outcome(run):
    """The flat outputs as arrays, or the status code of the error."""
    try:
        tensors = flat(run())
        return [np.asarray(t.numpy(), object if t.dtype.name == "string" else None) for t in tensors]
    except errors.OpError as error:
        return Refusal(errors.Code(int(error.error_code)), error.message)


class Refusal:
    def __init__(self, code, message):
        self.code, self.message = code, message

    def __repr__(self):
        return f"{self.code.name}: {self.message[:300]}"


def ours(name, case):
    with numpy_mode():
        if hasattr(case, "run"):
            return outcome(lambda: case.run(OurOps()))
        return outcome(lambda: apply(name, *map_inputs(host_tensor, case.inputs), **case.attrs))


def assert_same_array(got, expected, tolerance=None, note=""):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), note
    default = TOLERANCES.get(expected.dtype.name)
    if default is None:
        np.testing.assert_array_equal(got, expected, err_msg=note)
    else:
        bound = max(default, tolerance or 0)
        wide = np.complex128 if expected.dtype.kind == "c" else np.float64
        np.testing.assert_allclose(got.astype(wide), expected.astype(wide), rtol=bound, atol=bound, err_msg=note)


def assert_same_outcome(got, expected, case=None):
    try:
        _assert_same_outcome(got, expected, case)
    except AssertionError as error:
        error.add_note(f"{case!r:.1500}")  # Only now: printing arrays takes longer than most cases do.
        raise


def _assert_same_outcome(got, expected, case):
    if isinstance(got, Refusal) or isinstance(expected, Refusal):
        assert getattr(got, "code", None) == getattr(expected, "code", None), f"got {got}, expected {expected}"
        return
    assert len(got) == len(expected)
    canonical = getattr(case, "canonical", lambda outputs: outputs)
    for ours, theirs in zip(canonical(got), canonical(expected), strict=True):
        assert_same_array(ours, theirs, getattr(case, "tolerance", None))
