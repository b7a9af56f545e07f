import ml_dtypes
import numpy as np

from tests.ops.samples import Case, samples

HALVES = (np.float16, ml_dtypes.bfloat16)
WIDE = (np.float32, np.float64)
FLOATS = (*WIDE, *HALVES)
COMPLEX = (np.complex64, np.complex128)
INDICES = (np.int32, np.int64)
SIGNED = (np.int8, np.int16, *INDICES)
INTS = (*SIGNED, np.uint8, np.uint16, np.uint32, np.uint64)
REALS = FLOATS + INTS
NUMBERS = REALS + COMPLEX


def kinds(draw, types):
    """One type of each kind among the given ones."""
    groups = [[t for t in group if t in types] for group in (WIDE, HALVES, COMPLEX, INTS, (bool, object))]
    return [draw.pick(*group) for group in groups if group]


def unary(names, types, low=-3.0, high=3.0, smooth=True):
    @samples(*names.split())
    def _(draw):
        for dtype in kinds(draw, types):
            if dtype not in INTS:
                yield Case(draw.floats(None, dtype, low, high), smooth=smooth)
            if dtype not in COMPLEX:
                yield Case(draw.awkward((24,), dtype), smooth=False)


def binary(names, types, smooth=True, awkward=REALS):
    @samples(*names.split())
    def _(draw):
        for dtype in kinds(draw, types):
            yield Case(*(draw.array(shape, dtype) for shape in draw.broadcastable()), smooth=smooth)
            if dtype in awkward:
                yield Case(draw.awkward((40,), dtype), draw.awkward((40,), dtype), smooth=False)
        if types[0] in WIDE:
            yield Case((0.0, 0.0, 1.0, 1.0), (0.0, 2.0, 0.0, 1.0), smooth=False)
        yield Case(draw.array((2, 3), types[0]), draw.array((2,), types[0]))


unary("Exp Expm1 Sin Cos Atan Sinh Cosh Tanh Asinh Sigmoid", FLOATS + COMPLEX)
unary("Asin Acos Atanh Tan", FLOATS + COMPLEX, -0.9, 0.9)
unary("Log Log1p Sqrt Rsqrt Acosh Inv Reciprocal", FLOATS + COMPLEX, 1.2, 5)
unary("Neg Sign", FLOATS + COMPLEX + SIGNED)
unary("Abs", FLOATS + SIGNED)
unary("Square", NUMBERS)
unary("Floor Ceil IsNan IsInf IsFinite", FLOATS, smooth=False)
unary("Rint", WIDE, smooth=False)
unary("Round", FLOATS + INDICES, smooth=False)
unary("Erfc", FLOATS)
unary("Erfinv", WIDE, -0.9, 0.9)
unary("Ndtri", WIDE, 0.05, 0.95)
unary("Lgamma Digamma", (*WIDE, np.float16), 0.3, 20)
unary("Invert PopulationCount", INTS)
unary("Conj", COMPLEX)

binary("Add", (*FLOATS, *COMPLEX, *SIGNED, np.uint8, object))
binary("AddV2 Sub Mul Div", NUMBERS, awkward=(*FLOATS, np.uint8))
binary("RealDiv MulNoNan DivNoNan Xdivy", FLOATS + COMPLEX)
binary("SquaredDifference", FLOATS + COMPLEX + INDICES)
binary("Maximum Minimum Less LessEqual Greater GreaterEqual", REALS)
binary("Atan2", FLOATS)
binary("NextAfter", WIDE, smooth=False)
binary("BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift", INTS)
binary("LogicalAnd LogicalOr", (bool,))


@samples("Erf")
def _(draw):
    for dtype in kinds(draw, FLOATS):
        yield Case(draw.floats(None, dtype))
    yield Case(draw.awkward((24,)), smooth=False)  # In float64 TensorFlow takes erf(inf) for NaN.


@samples("LogicalNot")
def _(draw):
    yield Case(draw.bools())


@samples("FloorDiv", "FloorMod", "TruncateDiv", "Mod", "TruncateMod")
def _(draw):
    for dtype in kinds(draw, WIDE + INDICES if draw.op in ("Mod", "TruncateMod") else WIDE + INTS):
        x, y = (draw.array(shape, dtype) for shape in draw.broadcastable())
        yield Case(x, np.where(y == 0, dtype(3), y), smooth=False)
    yield Case(draw.awkward((40,)), draw.awkward((40,)), smooth=False)
    yield Case(np.float32([1, 6]), np.float32([0.1, 0.2]), smooth=False)
    if not draw.op.startswith("Truncate"):  # There TensorFlow reports a fault of its own, not the division by zero.
        yield Case((7, -7), (2, 0))


@samples("Pow")
def _(draw):
    for dtype in kinds(draw, FLOATS + COMPLEX):
        base, exponent = draw.broadcastable()
        yield Case(draw.floats(base, dtype, 0.5, 2), draw.floats(exponent, dtype, -2, 2))
    yield Case(draw.floats(), draw.pick(2.0, 3.0), smooth=False)
    yield Case((-np.inf, -1.0, 0.0, 2.0), 0.5, smooth=False)
    yield Case(draw.awkward((40,)), draw.awkward((40,)), smooth=False)
    dtype = draw.pick(*SIGNED)
    yield Case(draw.ints((9,), dtype), draw.ints((9,), dtype, 0, 5))
    yield Case((2, 3), (1, -1))


@samples("Xlogy", "Xlog1py")
def _(draw):
    for dtype in kinds(draw, FLOATS + COMPLEX):
        x, y = draw.broadcastable()
        yield Case(draw.floats(x, dtype), draw.floats(y, dtype, 0.5, 3))
    yield Case((0.0, 0.0, 1.0), (2.0, 0.0, 2.0), smooth=False)
    yield Case(draw.awkward((40,)), draw.awkward((40,)), smooth=False)


@samples("Polygamma", "Zeta")
def _(draw):
    dtype, (order, x) = draw.pick(*WIDE), draw.broadcastable()
    yield Case(draw.ints(order, low=2, high=5).astype(dtype), draw.floats(x, dtype, 0.5, 9), smooth=False)
    yield Case(np.float64([-1, 0, 0.5, 1, 2, 2.5, 3])[:, None], np.float64([-12.3, -2, -0.4, 0, 0.7, 50]), smooth=False)


@samples("TanhGrad", "SigmoidGrad", "SqrtGrad", "RsqrtGrad", "ReciprocalGrad", "InvGrad")
def _(draw):
    for dtype in kinds(draw, FLOATS + COMPLEX):
        shape = draw.shape()
        yield Case(draw.floats(shape, dtype, 0.3, 1), draw.floats(shape, dtype))
    yield Case(draw.floats((2,)), draw.floats((3,)))


@samples("AddN")
def _(draw):
    for dtype in kinds(draw, (*WIDE, *COMPLEX, *INTS)):
        shape = draw.shape()
        yield Case([draw.array(shape, dtype) for _ in range(draw.int(1, 5))])
    yield Case([draw.floats((2,)), draw.floats((1,))])


@samples("Cross")
def _(draw):
    shape, dtype = (*draw.shape(draw.int(0, 2)), 3), draw.pick(*WIDE, *INDICES)
    yield Case(draw.array(shape, dtype), draw.array(shape, dtype))
    yield Case(draw.floats((2,)), draw.floats((2,)))


@samples("Equal", "NotEqual")
def _(draw):
    for dtype in kinds(draw, (*NUMBERS, bool, object)):
        x = draw.array(None, dtype)
        yield Case(x, draw.rng.permuted(x) if x.ndim else x, incompatible_shape_error=draw.bool())
    yield Case(draw.awkward((9, 1)), draw.awkward((9,)), incompatible_shape_error=draw.bool())
    yield Case((1, 2), (1, 2, 3), incompatible_shape_error=False)
    yield Case((1, 2), (1, 2, 3))


@samples("ApproximateEqual")
def _(draw):
    yield Case(draw.awkward((40,)), draw.awkward((40,)))
    case = Case(draw.awkward((40,)), draw.awkward((40,)))
    case.attrs["tolerance"] = 0.5
    yield case
    yield Case(draw.floats((2,)), draw.floats((1,)))


@samples("Bucketize")
def _(draw):
    yield Case(draw.awkward(None, draw.pick(*WIDE, *INDICES)), boundaries=[-1, 0, 0, 0.5, 2])
    yield Case(draw.floats(), boundaries=[])
    yield Case(draw.floats(), boundaries=[2, 1])


@samples("ClipByValue")
def _(draw):
    for dtype in kinds(draw, FLOATS + SIGNED):
        shape = draw.shape()
        yield Case(*(draw.array(s, dtype) for s in (shape, draw.pick((), shape), draw.pick((), shape))), smooth=False)
    yield Case(draw.floats((2, 3)), draw.floats((3,)), 1.0)
    yield Case(draw.floats((9,)), draw.floats((9,), high=0), 1.0)
    yield Case(draw.floats((9,), np.complex64), np.complex64(-1 - 2j), draw.floats((9,), np.complex64, 0), smooth=False)
    yield Case(*(draw.awkward((30,)) for _ in range(3)), smooth=False)


@samples("SelectV2")
def _(draw):
    for dtype in kinds(draw, (*NUMBERS, bool, object)):
        condition, t, e = draw.broadcastable(3)
        yield Case(draw.bools(condition), draw.array(t, dtype), draw.array(e, dtype))
    yield Case(draw.bools((2,)), draw.floats((2, 3)), draw.floats((2, 3)))


@samples("Select")
def _(draw):
    shape, dtype = draw.shape(), draw.pick(np.float32, np.float32, np.int64, object)
    for condition in ((), shape[:1], shape):
        yield Case(draw.bools(condition), draw.array(shape, dtype), draw.array(shape, dtype))
    yield Case(draw.bools((3,)), draw.floats((2, 3)), draw.floats((2, 3)))
    yield Case(draw.bools((2,)), draw.floats((2,)), 1.0)


@samples("Cast")
def _(draw):
    for source in kinds(draw, (*NUMBERS, bool)):
        for target in kinds(draw, (*NUMBERS, bool)):
            x = draw.floats(None, source, 0, 100) if source in FLOATS + COMPLEX else draw.array(None, source)
            yield Case(x, DstT=np.dtype(target).name, smooth=False)
    yield Case(draw.floats(dtype=np.float32), DstT="float64")
    yield Case(draw.floats((9,)), DstT="int32")
    yield Case(np.complex64([1j, 0, 1]), DstT="bool")
    yield Case(draw.awkward((9,), np.int64), DstT=draw.pick("int32", "uint8", "float32"))
    # As bits, since truncating and rounding differ by less than the tolerance.
    bits = lambda outputs: [outputs[0].view(f"u{outputs[0].itemsize}")]  # noqa: E731
    for source, target in ((np.float32, draw.pick("bfloat16", "float16")), (np.float64, "float32")):
        yield Case(draw.floats((9,), source), DstT=target, Truncate=draw.bool(), canonical=bits, smooth=False)
    yield Case(b"1", DstT="float32")


@samples("Complex")
def _(draw):
    part, whole = draw.pick((np.float32, "complex64"), (np.float64, "complex128"))
    yield Case(*(draw.floats(shape, part) for shape in draw.broadcastable()), Tout=whole)


@samples("Real", "Imag", "Angle", "ComplexAbs")
def _(draw):
    yield Case(draw.floats(dtype=np.complex64))
    yield Case(draw.floats(dtype=np.complex128), Tout="float64")


@samples("IgammaGradA")
def _(draw):
    for dtype in (np.float32, np.float64):
        yield Case(draw.floats((4, 1), dtype, 0.1, 9), draw.floats((5,), dtype, 0.01, 12))
    yield Case(draw.floats((6,), np.float64, 300, 400), draw.floats((6,), np.float64, 300, 400))
    yield Case((1.0, 1.0, 2.0, -1.0, 1.0), (0.0, 3.0, 5.0, 1.0, -1.0), smooth=False)


@samples("Igamma", "Igammac")
def _(draw):
    for dtype in (np.float32, np.float64):
        yield Case(draw.floats((4, 1), dtype, 0.1, 9), draw.floats((5,), dtype, 0.01, 12))
    yield Case(draw.floats((6,), np.float64, 300, 400), draw.floats((6,), np.float64, 300, 400))
    yield Case((1.0, 2.0, -1.0, 1.0), (0.0, np.inf, 1.0, -1.0), smooth=False)


@samples("Betainc")
def _(draw):
    for dtype in (np.float32, np.float64):
        yield Case(
            draw.floats((9,), dtype, 0.2, 9), draw.floats((9,), dtype, 0.2, 9), draw.floats((9,), dtype, 0.05, 0.95)
        )
    yield Case(2.0, (1.0, 3.0, -1.0, 1.0, 1.0), (0.0, 1.0, 0.5, 1.5, np.nan), smooth=False)


@samples("BesselI0", "BesselI1", "BesselI0e", "BesselI1e")
def _(draw):
    yield Case(draw.floats())
    yield Case(draw.floats((9,), np.float64, -40, 40))
    yield Case((0.0, 20.0), smooth=False)


@samples(*(f"Bessel{kind}" for kind in ("J0", "J1", "Y0", "Y1", "K0", "K1", "K0e", "K1e")), "Expint", "Spence")
def _(draw):
    yield Case(draw.floats(low=0.2, high=6))
    yield Case(draw.floats((40,), np.float64, 0.2, 15))
    yield Case(draw.floats((40,), np.float64, -10, 60), smooth=False)
    yield Case(np.float64([0, 1e-9, 1, 2, 13, 40, 500]), smooth=False)


@samples("Dawsn", "FresnelCos", "FresnelSin")
def _(draw):
    yield Case(draw.floats())
    yield Case(draw.floats((60,), np.float64, -8, 8))
    yield Case(np.float64([0, 1e-9, 2.5, 6, 100, 3000]), smooth=False)
