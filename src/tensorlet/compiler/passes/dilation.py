"""Finds the dilated convolutions that TensorFlow spells as three ops."""

from typing import Any

from tensorlet.compiler.passes.algebra import RESHAPES
from tensorlet.compiler.passes.builder import Builder, Site, Stage, constant, made_by, rule
from tensorlet.compiler.passes.fusion import CONVOLUTIONS
from tensorlet.core.apply import apply, raw
from tensorlet.core.tensor import Tensor


def _through_reshape(tensor: Tensor, *ops: str) -> Site | None:
    reshape = made_by(tensor, *RESHAPES)
    return made_by(reshape.inputs[0] if reshape else tensor, *ops)


@rule("BatchToSpaceND", stage=Stage.SPECIALIZE)
def _dilate(builder: Builder, site: Site) -> Any:
    """A convolution between SpaceToBatchND and BatchToSpaceND is a dilated one."""
    conv = _through_reshape(site.inputs[0], *CONVOLUTIONS)
    spread = _through_reshape(conv.inputs[0], "SpaceToBatchND") if conv else None
    if conv is None or spread is None:
        return None
    plain = {"padding": "VALID", "data_format": "NHWC", "strides": (1, 1, 1, 1), "dilations": (1, 1, 1, 1)}
    x, blocks = spread.inputs[0], site.inputs[1]._fact.known_ints()
    pads, crops = constant(spread.inputs[2]), constant(site.inputs[2])
    if not blocks or blocks != spread.inputs[1]._fact.known_ints() or pads is None or crops is None:
        return None
    if (
        any(conv.attrs[name] != value for name, value in plain.items())
        or x.ndim != len(blocks) + 2
        or (crops > pads).any()
    ):
        return None
    is_row = len(blocks) == 1
    before, after = spread.facts[0].shape or (), site.inputs[0].shape or ()
    around = [(*shape[:1], *[1] * is_row, *shape[1:]) for shape in (before, after)]
    if around != [conv.inputs[0].shape, conv.facts[0].shape] or (is_row and None in before[1:]):
        return None
    margins = [0, 0] * (1 + is_row) + (pads - crops).reshape(-1).tolist() + [0, 0]
    attrs = {"padding": "EXPLICIT", "explicit_paddings": margins, "dilations": [1] * (1 + is_row) + [*blocks, 1]}
    result = apply(conv.op, raw.ExpandDims(x, 1) if is_row else x, conv.inputs[1], **{**conv.attrs, **attrs})
    return raw.Squeeze(result, squeeze_dims=[1]) if is_row else result
