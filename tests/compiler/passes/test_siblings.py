import pytest

import tensorlet as tl
from tests.support.plans import Compiled, random_floats


def gates(x):
    plain, biased, reused = (x @ random_floats(24, n, seed=n) for n in (16, 20, 32))
    return tl.tanh(plain), biased + random_floats(20), reused + random_floats(32), reused


@pytest.mark.parametrize("backend", ["onnxruntime", "xnnpack"])
def test_short_products_of_one_input_become_one(backend):
    compiled = Compiled(gates, random_floats(2, 24), backend=backend).check()
    assert compiled.ops["BatchMatMulV2"] == 1
    assert compiled.is_one_region


def test_products_that_fill_the_kernels_stay_apart():
    assert Compiled(gates, random_floats(64, 24)).check().ops["BatchMatMulV2"] == 3


def test_thin_convolutions_merge_only_with_those_of_their_geometry():
    def heads(x):
        shapes = [(2, 1), (4, 1), (4, 2)]
        return [tl.nn.conv2d(x, random_floats(3, 3, 8, n), step, "SAME") + random_floats(n) for n, step in shapes]

    compiled = Compiled(heads, random_floats(1, 9, 9, 8), shapes=[(1, None, None, 8)]).check()
    assert compiled.ops["Conv2D"] == 2


def test_a_merged_product_can_feed_the_next_family():
    assert (
        Compiled(
            lambda x: gates((x @ random_floats(5, 24)) * tl.reduce_sum(x @ random_floats(5, 3))), random_floats(1, 5)
        )
        .check()
        .ops["BatchMatMulV2"]
        == 2
    )


def test_products_merge_inside_loops():
    def turn(i, h):
        return i + 1, tl.sin(h @ random_floats(6, 6)) * tl.cos(h @ random_floats(6, 6, seed=1))

    compiled = Compiled(lambda h: tl.while_loop(lambda i, h: i < 3, turn, (0, h))[1], random_floats(1, 6)).check()
    ops = [node.op for function in compiled.plan.program.reachable() for node in function.body.nodes]
    assert ops.count("BatchMatMulV2") == 1
