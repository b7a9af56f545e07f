"""Holding what a case gives on our back end to what it gives on TensorFlow's."""

import numpy as np

_TOLERANCES = {"float16": 4e-3, "float64": 1e-6}


def assert_same(ours, theirs, what, tolerance=5e-5):
    assert len(ours) == len(theirs), f"{what}: {len(ours)} values, but TensorFlow has {len(theirs)}"
    for index, (found, expected) in enumerate(zip(ours, theirs, strict=True)):
        label = f"{what}[{index}]"
        if expected is None or found is None:
            assert found is expected, label
            continue
        assert found.shape == expected.shape, f"{label}: shape {found.shape}, not {expected.shape}"
        assert found.dtype == expected.dtype, f"{label}: {found.dtype}, not {expected.dtype}"
        if expected.dtype.kind in "fc":
            bound = _TOLERANCES.get(expected.dtype.name, tolerance)
            scale = np.abs(expected[np.isfinite(expected)]).max(initial=0.1)
            np.testing.assert_allclose(found, expected, rtol=bound, atol=bound * scale, err_msg=label)
        else:
            np.testing.assert_array_equal(found, expected, label)


def assert_agreement(ours, theirs):
    assert "error" not in theirs, f"on TensorFlow:\n{theirs.get('error')}"
    assert "error" not in ours, f"after {list(ours)[:-1]}:\n{ours.get('error')}"
    for mode, outcome in ours.items():
        expected = theirs.get(mode, theirs["eager"])
        results = outcome["results"]
        if mode == "compiled":  # A tl.function gives a Python int as an int32.
            pairs = zip(results, expected["results"], strict=False)
            results = [
                a.astype(b.dtype) if a is not None and b.shape == () and b.dtype == np.int64 else a for a, b in pairs
            ]
        assert_same(results, expected["results"], f"{mode} results")
        if expected["gradients"] is not None:
            assert outcome["gradients"] is not None, f"{mode}: no gradient"
            assert_same(outcome["gradients"], expected["gradients"], f"{mode} gradients")
