import numpy as np
from ml_dtypes import bfloat16

from tests.ops.samples import Case, samples

DTYPES = (np.float32, np.float64, np.complex64, np.float16, bfloat16, np.int32, np.int64)


def factors(draw, batches, dtype, flip_x, flip_y):
    rows, inner, columns = draw.shape(3)
    x = draw.array(batches[0] + ((inner, rows) if flip_x else (rows, inner)), dtype)
    return x, draw.array(batches[1] + ((columns, inner) if flip_y else (inner, columns)), dtype)


@samples("MatMul")
def _(draw):
    for dtype in (np.float32, np.complex64, draw.pick(*DTYPES)):
        a, b = draw.bool(), draw.bool()
        yield Case(*factors(draw, [(), ()], dtype, a, b), transpose_a=a, transpose_b=b)
    yield Case(draw.floats((2, 3)), draw.floats((2, 3)))
    yield Case(draw.floats((1, 2, 3)), draw.floats((1, 3, 2)))


@samples("BatchMatMul", "BatchMatMulV2")
def _(draw):
    for dtype in (np.float32, np.complex64, draw.pick(*DTYPES)):
        x, y = draw.bool(), draw.bool()
        batches = draw.pick(draw.broadcastable(), [draw.shape(2)] * 2, [draw.shape(2), ()])
        yield Case(*factors(draw, batches, dtype, x, y), adj_x=x, adj_y=y)
    yield Case(draw.floats((2, 2, 3)), draw.floats((2, 3, 4)))
    yield Case(draw.floats((2, 2, 3)), draw.floats((3, 3, 4)))
    yield Case(draw.floats((3,)), draw.floats((3, 4)))


@samples("BatchMatMulV3")
def _(draw):
    yield Case(*factors(draw, draw.broadcastable(), np.float32, False, True), adj_y=True, Tout="float32")
    yield Case(draw.ints((2, 2, 9), np.int8, -128, 127), draw.ints((9, 3), np.uint8, 0, 255), Tout="int32")


EQUATIONS = (
    "ab,bc->ac", "abc,cde->abde", "aecd,abcd->acbe", "acbe,aecd->abcd", "abcd,cde->abe", "a,b->ba", "a,a->", ",a->a",
    "ab->ba", "abc->b", "aa->a", "aab->", "a->aa", "aab,bc->cca", "abd,bce->ca", "...ab,...bc->...ac",
    "a...b,b...->...a", "...a,ab->b...", "a...b->...a", "a...,ab->...b", "ab,ab->a",
)  # fmt: skip


@samples("Einsum")
def _(draw):
    for equation in draw.random.sample(EQUATIONS, 8):
        sizes = dict(zip("abcde", draw.shape(5, least=draw.pick(0, 1, 1)), strict=True))
        dtype = draw.pick(np.float32, np.float32, np.float64, np.complex64, np.int32)
        terms = equation.replace("...", ".").split("->")[0].split(",")
        shapes = [
            [size for label in term for size in (spare[:3] if label == "." else [sizes[label]])]
            for term, spare in zip(terms, [shape[-2:] for shape in draw.broadcastable(least=1)], strict=False)
        ]
        yield Case([draw.array(shape, dtype) for shape in shapes], equation=equation)
    for equation in draw.random.sample(("ab,bc", "ab,ac->bc", "abc,bc->a", "...b,bc->c", "ab->ab"), 2):
        yield Case([draw.floats((2, 3)), draw.floats((3, 4))], equation=equation)
