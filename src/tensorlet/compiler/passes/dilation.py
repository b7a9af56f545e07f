"""Finds the dilated convolutions that TensorFlow spells as three ops."""

from typing import Any

from tensorlet.compiler.passes.algebra import RESHAPES
from tensorlet.compiler.passes.builder import Builder, Site, Stage, constant, made_by, rule
from tensorlet.compiler.passes.fusion import CONVOLUTIONS
from tensorlet.core import shapes
from tensorlet.core.apply import apply, raw
from tensorlet.core.tensor import Tensor


def _through_reshape(tensor: Tensor, *ops: str) -> Site | None:
    """With open sizes, equal shapes do not show that a Reshape only adds or drops an axis."""
    is_sized = shapes.known((tensor.shape or (None,))[1:]) is not None
    reshape = made_by(tensor, *(RESHAPES if is_sized else ("ExpandDims", "Squeeze")))
    return made_by(reshape.inputs[0] if reshape else tensor, *ops)


def _elements(tensor: Tensor) -> list[int | Tensor]:
    """The numbers and scalar tensors that were packed into a tensor. A part that was not packed counts as one."""
    if (value := constant(tensor)) is not None:
        return list(value.reshape(-1).tolist())
    if reshape := made_by(tensor, *RESHAPES):
        return _elements(reshape.inputs[0])
    if (joined := made_by(tensor, "ConcatV2")) and joined.inputs[-1]._fact.scalar() == 0:
        return [element for part in joined.inputs[:-1] for element in _elements(part)]
    return [tensor]


def _margin(pad: int | Tensor, crop: int | Tensor) -> int | None:
    """The padding that is not cropped again. With open sizes, both hold what fills up the last block."""
    if isinstance(pad, int) or isinstance(crop, int):
        return pad - crop if isinstance(pad, int) and isinstance(crop, int) else None
    if pad is crop:
        return 0
    total = made_by(pad, "AddV2")
    others = [term for term in total.inputs if term is not crop] if total else []
    return others[0]._fact.scalar() if len(others) == 1 else None


@rule("BatchToSpaceND", stage=Stage.SPECIALIZE)
def _dilate(builder: Builder, site: Site) -> Any:
    """A convolution between SpaceToBatchND and BatchToSpaceND is a dilated one."""
    conv = _through_reshape(site.inputs[0], *CONVOLUTIONS)
    spread = _through_reshape(conv.inputs[0], "SpaceToBatchND") if conv else None
    if conv is None or spread is None:
        return None
    plain = {"padding": "VALID", "data_format": "NHWC", "strides": (1, 1, 1, 1), "dilations": (1, 1, 1, 1)}
    x, blocks = spread.inputs[0], site.inputs[1]._fact.known_ints()
    if not blocks or blocks != spread.inputs[1]._fact.known_ints() or x.ndim != len(blocks) + 2:
        return None
    pads, crops = _elements(spread.inputs[2]), _elements(site.inputs[2])
    margins = list(map(_margin, pads, crops))
    if not len(pads) == len(crops) == 2 * len(blocks) or any(margin is None or margin < 0 for margin in margins):
        return None
    is_row = len(blocks) == 1
    before, after = spread.facts[0].shape or (), site.inputs[0].shape or ()
    around = [(*shape[:1], *[1] * is_row, *shape[1:]) for shape in (before, after)]
    if around != [conv.inputs[0].shape, conv.facts[0].shape] or any(conv.attrs[n] != v for n, v in plain.items()):
        return None
    margins = [0, 0] * (1 + is_row) + margins + [0, 0]
    attrs = {"padding": "EXPLICIT", "explicit_paddings": margins, "dilations": [1] * (1 + is_row) + [*blocks, 1]}
    result = apply(conv.op, raw.ExpandDims(x, 1) if is_row else x, conv.inputs[1], **{**conv.attrs, **attrs})
    return raw.Squeeze(result, squeeze_dims=[1]) if is_row else result
