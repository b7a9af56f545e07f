"""Every op that XLA may run, whole or in parts, on the op's samples."""

import os

import pytest

from tensorlet.compiler.backends.xla import BACKEND
from tensorlet.core import registry
from tests.ops.samples import ENTRIES
from tests.support.engines import check_samples

NAMES = [name for name in sorted(ENTRIES) if name in BACKEND.lowerings]
DECOMPOSED = [name for name in sorted(ENTRIES) if name not in NAMES and registry.lookup(name).decomposition]
# XLA compiles slowly, so by default each op gets its fixed samples and little more.
SEEDS = [None, *range(int(os.environ.get("XLA_TEST_ROUNDS", "0")))]


@pytest.mark.parametrize("name", NAMES)
def test_a_lowering_gives_numpys_result_or_error_code(name):
    used = sum(check_samples(name, seed, "xla") for seed in SEEDS)
    if not registry.lookup(name).function_attrs:
        assert used or any(check_samples(name, seed, "xla") for seed in range(10)), "no sample reaches the lowering"


@pytest.mark.parametrize("name", DECOMPOSED)
def test_a_decomposition_gives_numpys_result_or_error_code(name):
    for seed in SEEDS:
        check_samples(name, seed, "xla")
