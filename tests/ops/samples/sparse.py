import numpy as np

from tests.ops.samples import Case, Scenario, samples

KINDS = ("Sum", "Mean", "SqrtN")


def longs(*values):
    return np.array(values, np.int64)


def long(value):
    return np.array(value, np.int64)


def sparse(draw, shape=None, dtype=np.float32, shuffled=False):
    shape = draw.shape(draw.int(1, 3), least=1) if shape is None else shape
    indices = np.argwhere(draw.rng.random(shape) < draw.pick(0.1, 0.4, 0.4, 1))
    return draw.rng.permutation(indices) if shuffled else indices, draw.array((len(indices),), dtype), longs(*shape)


def kinds(draw):
    return np.float32, draw.pick(np.int64, object)


def numbers(draw):
    return np.float32, draw.pick(np.int32, np.int64, np.float64)


def picks(draw, rows, count):
    indices = draw.ints((count,), draw.pick(np.int32, np.int64), 0, rows - 1)
    return indices, np.sort(draw.ints((count,), draw.pick(np.int32, np.int64), 0, 4))


@samples(*(f"SparseSegment{kind}{suffix}" for kind in KINDS for suffix in ("", "WithNumSegments")))
def _(draw):
    count = [draw.int(5, 7)] if "With" in draw.op else []
    for dtype in (np.float32, draw.pick(np.float16, np.float64, *[np.int32] * ("Sum" in draw.op))):
        data = draw.array(draw.shape(draw.int(1, 3), least=1), dtype)
        yield Case(data, *picks(draw, len(data), draw.int(1, 9)), *count, sparse_gradient=draw.bool())
    # In half precision, which the gradient tests pass over: with no indices TensorFlow's gradient is stale memory.
    yield Case(draw.floats((2, 3), np.float16), (), (), *count)
    yield Case(draw.floats((4, 300)), *picks(draw, 4, 30), *count)
    for ids in ((0, 1), (1, 3), (1, 0), (-1, 0), (0,), (0, 7)):
        yield Case((1.0, 2.0), (1, 0), ids, *count)
    yield from (Case((1.0, 2.0), (index,), (0,), *count) for index in (-1, 2))


@samples(*(f"SparseSegment{kind}Grad{version}" for kind in KINDS for version in ("", "V2")))
def _(draw):
    yield Case(draw.floats((5, *draw.shape(draw.int(0, 2), least=1))), *picks(draw, 4, draw.int(1, 9)), 4)
    yield from (Case(draw.floats((2, 1)), (index, 1), (0, 1), 3) for index in (-1, 3))


@samples("SparseToDense")
def _(draw):
    for dtype in kinds(draw):
        indices, values, shape = sparse(draw, dtype=dtype, shuffled=draw.bool())
        yield Case(indices, shape, values, draw.array((), dtype), validate_indices=draw.bool())
    for indices in (1, (0, 2), (1, 1), (3,), (-1,), ((0, 0),)):
        yield Case(indices, (3,), 5, 0, validate_indices=draw.bool())


@samples("SparseReshape")
def _(draw):
    indices, _, shape = sparse(draw, shuffled=True)
    for new in (shape, shape[::-1], (-1,), (1, -1, shape[0]), (-1, -1), (11, -1), (0, -1), (-2, 1)):
        yield Case(indices, shape, longs(*new))
    yield Case(np.zeros((0, 2), np.int64), longs(3, 0), longs(3, -1))


@samples("SparseReorder")
def _(draw):
    yield from (Case(*sparse(draw, dtype=dtype, shuffled=True)) for dtype in kinds(draw))


@samples("SparseFillEmptyRows")
def _(draw):
    for dtype in (*kinds(draw), np.float32):
        yield Case(*sparse(draw, dtype=dtype, shuffled=draw.bool()), draw.array((), dtype))
    yield Case(np.zeros((0, 2), np.int64), (), longs(0, 3), 1)
    yield from (Case(longs((row, 0)), (1,), longs(2, 2), 0) for row in (2, -1))


@samples("SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad")
def _(draw):
    yield Case(draw.rng.permutation(5)[: draw.int(0, 5)], draw.floats((5,)))
    yield Case(longs(2), (1.0, 2.0))


@samples("SparseConcat")
def _(draw):
    for dtype in kinds(draw):
        axis, shape = draw.axis(2), list(draw.shape(2, least=1))
        first = sparse(draw, shape, dtype)
        shape[axis] = 2
        yield Case(*map(list, zip(first, sparse(draw, shape, dtype), first, strict=True)), concat_dim=axis)
    yield Case(*map(list, zip(sparse(draw, (2, 2)), sparse(draw, (2, 3)), strict=True)), concat_dim=0)


@samples("SparseSlice")
def _(draw):
    for dtype in kinds(draw):
        indices, values, shape = sparse(draw, dtype=dtype)
        yield Case(
            indices, values, shape, draw.ints(shape.shape, np.int64, 0, 2), draw.ints(shape.shape, np.int64, 1, 4)
        )
    yield Case(*sparse(draw, (2, 2)), longs(0), longs(1))


@samples("SparseSliceGrad")
def _(draw):
    indices, start = sparse(draw, (4, 5))[0], longs(1, 2)
    inside = indices[(indices >= start).all(1)]
    yield Case(draw.floats((len(inside),)), indices, start, inside - start)
    for held, sliced in (((1, 1), (1, 1)), ((0, 1), (1, 0)), ((0, 1), (0, 2))):
        yield Case(draw.floats((2,)), longs(*held)[:, None], longs(0), longs(*sliced)[:, None])


@samples("SparseSplit")
def _(draw):
    for dtype in kinds(draw):
        yield Case(long(draw.axis(2)), *sparse(draw, (5, 3), dtype), num_split=draw.int(1, 4))
    yield Case(long(0), *sparse(draw, (5, 3)), num_split=2)


@samples("SparseAdd")
def _(draw):
    for dtype in numbers(draw):
        a = sparse(draw, dtype=dtype)
        yield Case(*a, *sparse(draw, a[2], dtype), np.array(draw.pick(0, 2), dtype))
    yield Case(*sparse(draw, (2, 2)), *sparse(draw, (2, 3)), 0.0)


@samples("SparseAddGrad")
def _(draw):
    a, b = sparse(draw, (3, 4))[0], sparse(draw, (3, 4))[0]
    sums = np.unique(np.concatenate([a, b]), axis=0)[1:]
    yield Case(draw.floats((len(sums),)), a, b, sums)


@samples("SparseTensorDenseAdd")
def _(draw):
    for dtype in numbers(draw):
        a = sparse(draw, dtype=dtype, shuffled=True)
        yield Case(*a, draw.array(tuple(a[2]), dtype))
    yield Case(*sparse(draw, (2, 2)), draw.floats((2, 3)))
    yield Case(longs((2,)), (1.0,), longs(2), (1.0, 2.0))


@samples("SparseTensorDenseMatMul")
def _(draw):
    for dtype in (np.float32, np.complex64, draw.pick(np.int32, np.float16, np.float64)):
        (m, k, n), left, right = draw.shape(3, least=1), draw.bool(), draw.bool()
        a, b = sparse(draw, (k, m) if left else (m, k), dtype, True), draw.array((n, k) if right else (k, n), dtype)
        yield Case(*a, b, adjoint_a=left, adjoint_b=right)
    yield Case(*sparse(draw, (2, 2)), draw.floats((3, 2)))
    yield from (Case(longs(place), (1.0,), longs(2, 2), draw.floats((2, 2))) for place in ((2, 0), (0, -1)))


@samples("SparseDenseCwiseAdd", "SparseDenseCwiseMul", "SparseDenseCwiseDiv")
def _(draw):
    for dtype in numbers(draw):
        a = sparse(draw, dtype=dtype)
        shape = tuple(draw.pick(size, 1) for size in a[2][draw.int(0, len(a[2])) :])
        yield Case(*a, draw.ints(shape, low=1).astype(dtype))
    yield Case(*sparse(draw, (2, 2)), draw.floats((3,)))


@samples("SparseReduceSum", "SparseReduceMax", "SparseReduceSumSparse", "SparseReduceMaxSparse")
def _(draw):
    for dtype in numbers(draw):
        a = sparse(draw, dtype=dtype, shuffled=True)
        axes = draw.random.sample(range(len(a[2])), draw.int(1, len(a[2])))
        yield Case(*a, tuple(draw.pick(axis, axis - len(a[2])) for axis in axes), keep_dims=draw.bool())
    yield Case(*sparse(draw, (2, 2)), (2,))


@samples("SparseSoftmax")
def _(draw):
    yield Case(*sparse(draw, draw.shape(draw.int(2, 3), least=2)))
    yield Case(*sparse(draw, (3,)))


@samples("SparseBincount")
def _(draw):
    for dtype in numbers(draw):
        indices, values, shape = sparse(draw, draw.shape(draw.int(1, 2), least=2), np.int32)
        weights = draw.array(draw.pick((0,), values.shape), dtype)
        yield Case(indices, abs(values), shape, draw.int(0, 9), weights, binary_output=draw.bool())
    yield Case(longs((0,)), (1,), longs(2), -1, ())


def columns(draw, dense_types=(object, np.int64)):
    batch = draw.int(1, 3)
    parts = [sparse(draw, (batch, 3), draw.pick(object, np.int64)) for _ in range(draw.int(0, 2))]
    dense = [draw.array((batch, draw.int(1, 2)), draw.pick(*dense_types)) for _ in range(draw.int(not parts, 2))]
    return [*([part[i] for part in parts] for i in range(3)), dense]


@samples("SparseCross")
def _(draw):
    for kind in ("int64", "string"):
        attrs = {"hashed_output": kind == "int64", "out_type": kind, "internal_type": "int64"}
        attrs |= {"num_buckets": draw.pick(0, 100), "hash_key": draw.pick(956888297470, -3)}
        yield Case(*columns(draw), **attrs)
        yield Case([], [], [], [], **attrs)
    yield Case([], [], [], [draw.strings((1, 2)), draw.strings((2, 2))], **attrs)


@samples("SparseCrossV2")
def _(draw):
    yield Case(*columns(draw), draw.pick(b"", b"_X_"))
    yield Case([], [], [], [], b"_X_")


@samples("SparseCrossHashed")
def _(draw):
    yield Case(*columns(draw), long(draw.pick(0, 100)), False, longs(137, 173))
    yield Case([], [], [], [], long(3), False, longs(137, 173))
    # TensorFlow crashes on the strong hash of dense integers.
    yield Case(*columns(draw, (object,)), long(draw.pick(0, 100)), True, longs(137, -173))


@samples("SerializeSparse", "SerializeManySparse")
def _(draw):
    yield from (Case(*sparse(draw, dtype=dtype)) for dtype in kinds(draw))


@samples("DeserializeSparse", "DeserializeManySparse")
def _(draw):
    parts = [sparse(draw, draw.shape(2, least=1)) for _ in "ab"]
    kind = "string" if "Many" in draw.op else draw.pick("string", "variant")

    def stack_of_two(ops):
        packed = [
            ops.SerializeSparse(sparse_indices=indices, sparse_values=values, sparse_shape=shape, out_type=kind)
            for indices, values, shape in parts
        ]
        return getattr(ops, draw.op)(serialized_sparse=ops.Pack(values=packed), dtype="float32")

    yield Scenario(stack_of_two)


@samples("SparseSparseMaximum", "SparseSparseMinimum")
def _(draw):
    for dtype in numbers(draw):
        a = sparse(draw, dtype=dtype)
        yield Case(*a, *sparse(draw, a[2], dtype))
    yield Case(*sparse(draw, (2, 2)), *sparse(draw, (2, 3)))


@samples("DenseToDenseSetOperation", "DenseToSparseSetOperation", "SparseToSparseSetOperation")
def _(draw):
    def operand(kind, shape, dtype):
        return [draw.array(shape, dtype)] if kind == "Dense" else sparse(draw, shape, dtype)

    first, second = draw.op.removesuffix("SetOperation").split("To")
    for operation in ("a-b", "b-a", "intersection", "union"):
        rows, dtype = draw.shape(draw.int(1, 2), least=1), draw.pick(np.int32, np.int64, object)
        yield Case(*operand(first, (*rows, 6), dtype), *operand(second, (*rows, 4), dtype), set_operation=operation)
    yield Case(*operand(first, (2, 3), np.int32), *operand(second, (3, 3), np.int32), set_operation="union")


@samples("SetSize")
def _(draw):
    yield Case(*sparse(draw, (3, 2, 9), draw.pick(np.int32, object)))
    yield Case(longs((1, 0), (0, 0)), longs(1, 2), longs(2, 2))


@samples("EditDistance")
def _(draw):
    for dtype in (np.int64, bool, object):
        yield Case(*sparse(draw, (3, 2, 7), dtype), *sparse(draw, (3, 2, 5), dtype), normalize=draw.bool())
    yield Case(longs().reshape(0, 2), longs(), longs(1, -1), longs(0, 0)[None], longs(1), longs(1, 1))


@samples("DenseCountSparseOutput")
def _(draw):
    for _ in range(3):
        values = draw.ints(draw.shape(draw.int(1, 2), least=1), low=0)
        weights = draw.floats(draw.pick(values.shape, (0,)))
        lengths = {"minlength": draw.pick(-1, 12), "maxlength": draw.pick(-1, 5, 14)}
        yield Case(values, weights, binary_output=draw.bool(), **lengths)


@samples("RaggedCountSparseOutput", "SparseCountSparseOutput")
def _(draw):
    for rank in (1, 2, 2):
        present = draw.bools(draw.shape(rank, least=2))
        values = draw.ints((present.sum(),), low=0)
        weights = draw.floats(draw.pick(values.shape, (0,)))
        attrs = {"minlength": draw.pick(-1, 12), "maxlength": draw.pick(-1, 5, 14), "binary_output": draw.bool()}
        if draw.op.startswith("Sparse"):
            yield Case(np.argwhere(present), values, np.int64(present.shape), weights, **attrs)
        else:
            yield Case(np.append(0, present.reshape(len(present), -1).sum(1).cumsum()), values, weights, **attrs)
