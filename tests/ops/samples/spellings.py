import numpy as np

from tests.ops.samples import Case, samples


@samples("GuaranteeConst", "DeepCopy", "ToBool")
def _(draw):
    yield Case(draw.floats())
    yield Case(draw.ints((), low=0, high=1))


@samples("DeviceIndex")
def _(draw):
    yield Case(device_names=["GPU", "TPU"])


@samples("InplaceAdd", "InplaceSub", "InplaceUpdate")
def _(draw):
    yield Case(draw.floats((4, 3)), (draw.int(-4, -2), 7), draw.floats((2, 3)))
    yield Case(draw.floats((4, 3)), (0,), draw.floats((2, 3)))


@samples("SparseMatMul")
def _(draw):
    yield Case(draw.floats((3, 3)), draw.floats((3, 2)), transpose_a=draw.bool(), a_is_sparse=draw.bool())
    yield Case(draw.floats((2, 3)), draw.floats((4, 3)), transpose_b=True, b_is_sparse=True)


@samples("FusedPadConv2D", "FusedResizeAndPadConv2D")
def _(draw):
    attrs = {"mode": draw.pick("REFLECT", "SYMMETRIC"), "padding": draw.pick("SAME", "VALID")}
    sizes = [(draw.int(4, 9), 7)] * ("Resize" in draw.op)
    attrs.update({"resize_align_corners": draw.bool()} if sizes else {})
    pads = ((0, 0), (1, 2), (draw.int(0, 2), 1), (0, 0))
    # One image: TensorFlow's kernel mixes up the images of a larger batch.
    yield Case(draw.floats((1, 5, 6, 2)), *sizes, pads, draw.floats((3, 2, 2, 3)), strides=[1, 2, 1, 1], **attrs)


@samples("DataFormatDimMap")
def _(draw):
    yield Case(draw.ints((5,), np.int64, -4, 3))
    yield Case(draw.ints((5,), np.int32, -5, 4), src_format="NCDHW", dst_format="NDHWC")
    yield Case((0,), src_format="NHWC", dst_format="NCHX")


@samples("ScatterNdNonAliasingAdd")
def _(draw):
    yield Case(draw.floats((4, 3)), draw.ints((5, 1), low=0, high=3), draw.floats((5, 3)))
    yield Case(draw.floats((4, 3)), ((4,),), draw.floats((1, 3)))


@samples("DataFormatVecPermute")
def _(draw):
    for formats in (("NHWC", "NCHW"), ("NCDHW", "WDHNC"), ("NHWC", "NWHC")):
        for size in (len(formats[0]), len(formats[0]) - 2, 7):
            yield Case(draw.ints(draw.pick((size,), (size, 2))), src_format=formats[0], dst_format=formats[1])
