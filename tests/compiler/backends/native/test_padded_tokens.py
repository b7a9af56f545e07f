import numpy as np
import pytest

from tensorlet.core.apply import raw
from tests.support.plans import Compiled, random_floats

GAP = 100.0
MASK_VALUES = [*[0] * 120, *[3, -1, -GAP, -np.inf] * 20, np.inf, np.nan]


def find(x, masks, weights=(), first=False, last=False):
    return raw._TlFindPadding(x, masks, list(weights), gap=GAP, reads_first=first, reads_last=last)


def native(python, *arrays):
    compiled = Compiled(python, *arrays, shapes=[(None,) * x.ndim for x in arrays], backend="native").check()
    assert compiled.is_one_region
    return compiled.plan.run(*arrays)


def test_padding_is_what_no_query_sees_and_nothing_reads():
    mask = np.float32([[0, 0, -GAP, -GAP], [-GAP, 0, 1 - GAP, -np.inf], [-GAP] * 4])
    [padding] = native(lambda x, mask: find(x, [mask], first=True), mask, mask[:, None, None])
    assert padding.astype(int).tolist() == [[0, 0, 1, 1], [0, 0, 0, 1], [0] * 4]


@pytest.mark.parametrize("row", [[0, np.nan], [0, np.inf], [-np.inf, -np.inf]])
def test_a_mask_that_gives_nan_leaves_no_padding_in_any_sequence(row):
    mask = np.float32([[0, -GAP], row, [0, -GAP]])
    assert not native(lambda x, mask: find(x, [mask]), mask, mask[:, None, None])[0].any()


@pytest.mark.parametrize("seed", range(60))
def test_the_kernels_agree_with_their_reference(seed):
    rng = np.random.default_rng(seed)
    batch, length = rng.integers(1, 4), rng.integers(1, 6)

    def size(whole):
        return rng.choice([whole, 1, whole + 1], p=[0.8, 0.17, 0.03])

    def mask():
        values = rng.choice(MASK_VALUES, (size(batch), 1, size(length), size(length)))
        values[..., rng.integers(1, length + 1) :] = -GAP
        return values.astype(np.float32)

    def python(x, first, second, weights):
        padding = find(x, [first, second], [weights], *(bool(seed & bit) for bit in (1, 2)))
        packed = [raw._TlPackTokens(y, padding) for y in (x, raw.Reshape(x, [-1, 3]))]
        return padding, *packed, *(raw._TlUnpackTokens(y + 1, padding) for y in packed)

    weights = np.float32(rng.random((size(batch), size(length), 1)) < 0.2)
    native(python, random_floats(batch, length, 3), mask(), mask(), weights)
