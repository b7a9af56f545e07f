"""Halves the multiplications of wide 3 x 3 convolutions with Winograd's F(4, 3), along the height only.

Four output rows take six convolutions of one row each, in place of twelve. Doing the same along the width would save
more multiplications, but spend them on transforms, double the weights again and lose more precision.
"""

import numpy as np

from tensorlet.compiler.backends.xnnpack import schema
from tensorlet.compiler.backends.xnnpack.graph import Graph, Value, concat, constant, cut, op, pad, pointwise, reshape
from tensorlet.core.dtypes import Array

_OUTPUT_ROWS, _TAPS = 4, 3
_INPUT_ROWS = _OUTPUT_ROWS + _TAPS - 1
# With infinity, where polynomials are evaluated. These round less than the usual whole numbers.
_POINTS = np.array([1, -1, 0.5, -2, 0])
# With fewer channels the transforms cost more than they save. With fewer pixels, reading the weights does.
_LEAST_CHANNELS = 48
_LEAST_PIXELS = 96


def _powers(count: int) -> Array:
    """Evaluates a polynomial of so many coefficients at the points."""
    return np.vstack([np.vander(_POINTS, count, increasing=True), np.eye(count)[-1]])


def is_worthwhile(conv: Value) -> bool:
    (x, filters, _), (batch, height, width, outputs) = conv.inputs, conv.shape
    steps = [conv.options[name] for name in ("stride_h", "stride_w", "dilation_h_factor", "dilation_w_factor")]
    is_plain = steps == [1] * 4 and filters.shape[1:] == (_TAPS, _TAPS, x.shape[3])
    is_large = min(outputs, x.shape[3]) >= _LEAST_CHANNELS and batch * height * width >= _LEAST_PIXELS
    return is_plain and is_large and -height % _OUTPUT_ROWS <= height / 4 and bool(np.isfinite(filters.array).all())


def convolve(g: Graph, conv: Value) -> Value:
    (x, filters, bias), (batch, height, width, outputs) = conv.inputs, conv.shape
    tiles, above = -(-height // _OUTPUT_ROWS), int(conv.options["padding"] == schema.SAME)
    below = tiles * _OUTPUT_ROWS + _TAPS - 1 - above - x.shape[1]
    g.require_finite(x)  # The transforms would spread an infinity or a NaN to rows that it does not reach.
    padded, channels = pad(x, [(0, 0), (above, below), (0, 0), (0, 0)]), x.shape[3]

    taps = filters.array.transpose(1, 2, 3, 0).reshape(_TAPS, -1)
    mixed_filters = (_powers(_TAPS).astype(np.float32) @ taps).reshape(_INPUT_ROWS, 1, _TAPS, channels, outputs)
    mixing = {"padding": schema.VALID, "stride_h": _OUTPUT_ROWS, "stride_w": 1, "depth_multiplier": 1}
    along_width = {"padding": conv.options["padding"], "stride_h": 1, "stride_w": 1}
    products = []
    for point, shares in enumerate(np.linalg.inv(_powers(_INPUT_ROWS)).T):
        mixer = constant(np.broadcast_to(shares[:, None, None], (1, _INPUT_ROWS, 1, channels)))
        rows = op(
            "DEPTHWISE_CONV_2D", (batch, tiles, *x.shape[2:]), padded, mixer, constant(np.zeros(channels)), **mixing
        )
        # All powers of the first point are 1, so its bias reaches each output row once.
        weights = constant(mixed_filters[point].transpose(3, 0, 1, 2)), constant(np.zeros(outputs)) if point else bias
        products.append(op("CONV_2D", (batch, tiles, width, outputs), rows, *weights, **along_width))

    stacked = reshape(concat(products, 2), (batch * tiles, _INPUT_ROWS, width * outputs))
    result = op(
        "BATCH_MATMUL", (batch * tiles, _OUTPUT_ROWS, width * outputs), constant(_powers(_OUTPUT_ROWS).T[None]), stacked
    )
    result = cut(reshape(result, (batch, tiles * _OUTPUT_ROWS, width, outputs)), [0] * 4, conv.shape)
    for kind, code in schema.ACTIVATIONS.items():
        if conv.options.get(schema.ACTIVATION) == code:
            return pointwise(kind, result)
    return result
