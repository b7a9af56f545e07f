import pytest

import tensorlet as tl
from tensorlet.compiler import cost
from tests.support.plans import Compiled, random_floats


def conv(x, size, outputs, step=1, padding="SAME"):
    return tl.nn.conv2d(x, random_floats(size, size, x.shape[3], outputs, scale=0.2), step, padding)


def block(x, size=3):
    return tl.nn.relu(x + conv(tl.nn.relu(conv(x, size, 4) * random_floats(4) + 1), 1, 8))


def next_stage(x, step=2):
    return conv(x, 1, 16, step, "VALID") + conv(conv(x, 1, 20, step), 3, 16)


def work(python, image, **options):
    return cost.total_operations(Compiled(python, image, **options).check().plan.program)


@pytest.mark.parametrize("backend", ["onnxruntime", "xnnpack"])
@pytest.mark.parametrize(("height", "width", "size", "step"), [(8, 8, 3, 2), (7, 10, 2, 2), (9, 11, 4, 3)])
def test_the_block_before_a_strided_stage_computes_only_the_pixels_that_are_read(backend, height, width, size, step):
    image = random_floats(2, height, width, 8)
    whole = work(lambda x: block(x, size), image, backend=backend)
    rest = work(lambda x: next_stage(x, step), image, backend=backend)
    assert work(lambda x: next_stage(block(x, size), step), image, backend=backend) < rest + whole / 2


@pytest.mark.parametrize("other", [lambda y: y, lambda y: conv(y, 1, 32, 3), lambda y: conv(y, 2, 32, 2)])
def test_a_reader_of_other_pixels_keeps_the_block_whole(other):
    image = random_floats(1, 8, 8, 8)
    assert work(lambda x: (next_stage(y := block(x)), other(y)), image) >= work(block, image) + work(next_stage, image)


def test_an_operand_that_varies_along_one_axis_keeps_the_block_whole():
    Compiled(lambda x: next_stage(block(x) * random_floats(8, 1, 1)), random_floats(1, 8, 8, 8)).check()
