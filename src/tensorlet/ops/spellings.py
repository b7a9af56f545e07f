"""Older and rarer ways to say what other ops say, as graph tools and older versions of TensorFlow wrote them."""

from typing import Any

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.apply import apply, convert, raw
from tensorlet.core.facts import Fact
from tensorlet.core.registry import composite
from tensorlet.core.shapes import Shape
from tensorlet.core.tensor import Tensor
from tensorlet.ops.nn.precision import cast

composite("GuaranteeConst(input: T) -> (output: T)", "T: type")(lambda x: raw.Identity(x))
composite("DeepCopy(x: T) -> (y: T)", "T: type")(lambda x: raw.Identity(x))


@composite("DeviceIndex() -> (index: int32)", "device_names: list(string)")
def _device_index(*, device_names: tuple[str, ...]) -> Any:
    """The CPU's index: kernels are those of TensorFlow's CPU, whatever engine runs them."""
    return convert([*device_names, "CPU"].index("CPU"), dtypes.int32)


@composite("AccumulateNV2(inputs: N * T) -> (sum: T)", "N: int >= 1; T: numbers|quantized; shape: shape")
def _accumulate(inputs: list[Tensor], *, shape: Shape) -> Any:
    shapes.merge(inputs[0].shape, shape)
    return raw.AddN(inputs)


def _inplace_shape(x: Fact | Tensor, rows: Fact | Tensor, values: Fact | Tensor) -> Shape:
    if x.shape is not None:
        shapes.merge(values.shape, (*shapes.with_rank(rows.shape, 1), *x.shape[1:]))
    return x.shape


def _define_inplace(kind: str) -> None:
    @composite(f"Inplace{kind}(x: T, i: int32, v: T) -> (y: T)", "T: type", shape=_inplace_shape)
    def _(x: Tensor, rows: Tensor, values: Tensor) -> Any:
        """The result is a new tensor. TensorFlow also changes its input, which no graph can rely on seeing."""
        if (sizes := shapes.known(_inplace_shape(x, rows, values))) is None:
            return NotImplemented  # It may be empty, which a scatter refuses.
        if 0 in sizes:
            return x
        return apply(f"TensorScatter{kind}", x, raw.FloorMod(rows, raw.Shape(x)[0])[:, None], values)


for _kind in ("Add", "Sub", "Update"):
    _define_inplace(_kind)


@composite(
    "SparseMatMul(a: Ta, b: Tb) -> (product: float32)",
    "transpose_a: bool = False; transpose_b: bool = False; a_is_sparse: bool = False; b_is_sparse: bool = False; "
    "Ta: float32|bfloat16 = float32; Tb: float32|bfloat16 = float32",
    ignores="a_is_sparse b_is_sparse",
)
def _mostly_zero_product(a: Tensor, b: Tensor, *, transpose_a: bool, transpose_b: bool) -> Any:
    a, b = cast(a, dtypes.float32), cast(b, dtypes.float32)
    return raw.MatMul(a, b, transpose_a=transpose_a, transpose_b=transpose_b)


_MIRRORED = "mode: 'REFLECT'|'SYMMETRIC'; strides: list(int); padding: 'SAME'|'VALID'"


@composite("FusedPadConv2D(input: T, paddings: int32, filter: T) -> (output: T)", f"T: floats; {_MIRRORED}")
def _pad_and_convolve(
    x: Tensor, paddings: Tensor, weights: Tensor, *, mode: str, strides: tuple[int, ...], padding: str
) -> Any:
    if 0 in (x.shape or ()):
        raise errors.InvalidArgumentError("the input must not be empty")
    return raw.Conv2D(raw.MirrorPad(x, paddings, mode=mode), weights, strides=strides, padding=padding)


@composite(
    "FusedResizeAndPadConv2D(input: T, size: int32, paddings: int32, filter: T) -> (output: T)",
    f"T: float32|float64|float16; resize_align_corners: bool = False; {_MIRRORED}",
)
def _resize_pad_and_convolve(
    x: Tensor,
    size: Tensor,
    paddings: Tensor,
    weights: Tensor,
    *,
    resize_align_corners: bool,
    mode: str,
    strides: tuple[int, ...],
    padding: str,
) -> Any:
    resized = cast(raw.ResizeBilinear(x, size, align_corners=resize_align_corners), x.dtype)
    return _pad_and_convolve(resized, paddings, weights, mode=mode, strides=strides, padding=padding)


_FORMATS = "T: indices = int32; src_format: string = 'NHWC'; dst_format: string = 'NCHW'"


def _places(letters: str, among: str) -> list[int]:
    if len(letters) not in (4, 5) or sorted(letters) != sorted(among):
        raise errors.InvalidArgumentError(f"the formats {letters!r} and {among!r} must order the same 4 or 5 axes")
    return [among.index(letter) for letter in letters]


@composite("DataFormatDimMap(x: T) -> (y: T)", _FORMATS)
def _map_axes(axes: Tensor, *, src_format: str, dst_format: str) -> Any:
    return raw.GatherV2(convert(_places(src_format, dst_format), axes.dtype), axes % len(src_format), 0)


@composite(
    "ScatterNdNonAliasingAdd(input: T, indices: Tindices, updates: T) -> (output: T)",
    "T: numbers|quantized|bool; Tindices: indices; bad_indices_policy: string = ''",
)
def _scatter_add(x: Tensor, indices: Tensor, updates: Tensor, *, bad_indices_policy: str) -> Any:
    return raw.TensorScatterAdd(x, indices, updates, bad_indices_policy=bad_indices_policy)


@composite("DataFormatVecPermute(x: T) -> (y: T)", _FORMATS, shape=lambda x: x.shape)
def _permute_axes(x: Tensor, *, src_format: str, dst_format: str) -> Any:
    """x has a number, or a pair of them, for each axis or for each spatial one."""
    places = _places(dst_format, src_format)
    if x.shape is None or None in x.shape:
        return NotImplemented
    if not x.shape or x.shape[0] not in (len(places), len(places) - 2) or x.shape[1:] not in ((), (2,)):
        raise errors.InvalidArgumentError(f"the shape {shapes.show(x.shape)} does not go with the format {src_format}")
    if x.shape[0] != len(places):
        source, target = ([letter for letter in letters if letter in "DHW"] for letters in (src_format, dst_format))
        places = list(map(source.index, target))
    return raw.GatherV2(x, places, 0)


@composite("ParallelConcat(values: N * T) -> (output: T)", "N: int >= 1; T: type; shape: shape")
def _parallel_concat(rows: list[Tensor], *, shape: Shape) -> Any:
    rows = [raw.EnsureShape(row, shape=shape and (1, *shape[1:])) for row in rows]
    return raw.EnsureShape(raw.ConcatV2(rows, 0) if len(rows) > 1 else rows[0], shape=shape)


@composite(
    "BoostedTreesBucketize(float_values: num_features * float32, bucket_boundaries: num_features * float32)"
    " -> (buckets: num_features * int32)",
    "num_features: int >= 0",
)
def _bucketize_features(features: list[Tensor], boundaries: list[Tensor]) -> list[Any]:
    """The first boundary that is not below each value, or else the last."""
    return [
        raw.LowerBound(raw.Reshape(edges, [-1])[None, :-1], raw.Reshape(x, [1, -1]))[0]
        for x, edges in zip(features, boundaries, strict=True)
    ]
