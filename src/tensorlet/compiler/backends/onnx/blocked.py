"""Depthwise convolutions whose weights change between runs, and their backward ops.

The engine has a vectorised kernel only for images whose channels are cut into blocks, `[batch, blocks, height, width,
block]`, and its optimiser chooses that kernel only for constant weights. So these lowerings name it themselves. It is
told the shape `[batch, channels, height, width]` whatever the layout.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from tensorlet.compiler.backends.onnx.graph import BLOCKED_DOMAIN, Graph, Operand, Value, int64s
from tensorlet.compiler.backends.onnx.patches import fits, overhang, pick_pixels, static_windows
from tensorlet.core import dtypes, shapes
from tensorlet.core.facts import Fact
from tensorlet.ops.nn.windows import Sliding, Windows


@functools.cache
def block_size() -> int:
    """The channels in a block, which is the processor's vector width. 1 where the engine has no such kernels."""
    import onnxruntime

    g = Graph()
    x = g.input(Fact(dtypes.float32, (1, 1, 1, 4)))
    g.current.output.add(name=g.op(f"{BLOCKED_DOMAIN}.ReorderInput", x, channels_last=1))
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 4
    try:
        session = onnxruntime.InferenceSession(g.model.SerializeToString(), settings, ["CPUExecutionProvider"])
    except Exception:  # Its errors share no narrower base class.
        return 1
    return int(session.run(None, {x.name: np.zeros((1, 1, 1, 4), np.float32)})[0].size)


def blocked_windows(
    sliding: Sliding, x: shapes.Shape, kernel: shapes.Shape, grad: Fact | None = None
) -> Windows | None:
    """The windows of a convolution that suits the kernel: one filter per channel, and whole blocks."""
    windows = static_windows(sliding, x, kernel)
    if windows is None or x is None or kernel is None or kernel[2:] != (x[3], 1):
        return None
    if grad is not None and not fits(grad, x[0], windows, x[3]):
        return None
    return windows if block_size() > 1 and (x[3] or 1) % block_size() == 0 else None


def _blocked(g: Graph, x: Value) -> Operand:
    return g.once(x, "blocked", lambda: g.op(f"{BLOCKED_DOMAIN}.ReorderInput", x, channels_last=1))


def _unblocked(g: Graph, x: Operand, sizes: Sequence[int], channels: int) -> Operand:
    """The engine's own op for this uses only one thread."""
    pixels, blocks = math.prod(sizes), channels // block_size()
    order = np.arange(blocks * pixels, dtype=np.int32).reshape(blocks, pixels).T.ravel()
    return g.reshape(
        g.op("Gather", g.reshape(x, [-1, len(order), block_size()]), order, axis=1), [-1, *sizes, channels]
    )


def _filters(g: Graph, weights: Value, *, flipped: bool = False) -> Operand:
    height, width, channels, _ = shapes.known(weights.shape) or ()
    taps = g.reshape(weights, [height * width, -1, block_size()])
    if flipped:
        taps = g.op("Gather", taps, np.arange(height * width)[::-1].copy())
    return g.reshape(g.transpose(taps, [1, 0, 2]), [channels, 1, height, width])


def _convolve(g: Graph, x: Operand, filters: Operand, channels: int, **geometry: Sequence[int]) -> Operand:
    return g.op(f"{BLOCKED_DOMAIN}.Conv", x, filters, group=channels, **geometry)


def forward(g: Graph, x: Value, weights: Value, w: Windows) -> Operand:
    channels, pads = x.shape[3] or 0, [*w.before, *w.after]
    result = _convolve(
        g, _blocked(g, x), _filters(g, weights), channels, strides=w.strides, dilations=w.dilations, pads=pads
    )
    return _unblocked(g, result, w.outputs, channels)


def input_gradient(g: Graph, weights: Value, grad: Value, w: Windows) -> Operand:
    """Convolves the gradient, spread out by the strides, with the flipped filter."""
    places, before, after = [], [], []
    for size, taps, stride, gap, pad, count in zip(
        w.sizes, w.kernel, w.strides, w.dilations, w.before, w.outputs, strict=True
    ):
        span = (taps - 1) * gap
        # Where each position of the padded and spread gradient comes from.
        source, offset = np.divmod(np.arange(size + span) - (span - pad), stride)
        is_held = (offset == 0) & (source >= 0) & (source < count)
        first, last = np.flatnonzero(is_held)[[0, -1]].tolist() if is_held.any() else (0, 0)
        places.append(np.where(is_held, source, -1)[first : last + 1, None])
        before.append(first)
        after.append(size + span - 1 - last)
    channels = grad.shape[3] or 0
    spread = pick_pixels(g, _blocked(g, grad), w.outputs, block_size(), *places)
    spread = g.reshape(spread, [-1, channels, *map(len, places)])
    result = _convolve(
        g, spread, _filters(g, weights, flipped=True), channels, dilations=w.dilations, pads=before + after
    )
    return _unblocked(g, result, w.sizes, channels)


def filter_gradient(g: Graph, x: Value, grad: Value, w: Windows) -> Operand:
    """Each channel of each image is convolved with its own gradient, whose blocks are laid out as a filter's are."""
    batch, *_, channels = shapes.known(x.shape) or ()
    excess = overhang(w)  # Input that no window covers would give taps too many.
    found = [taps + max(-n, 0) // gap for taps, n, gap in zip(w.kernel, excess, w.dilations, strict=True)]
    planes = g.reshape(_blocked(g, x), [1, batch * channels, *w.sizes])
    filters = g.reshape(_blocked(g, grad), [batch * channels, 1, *w.outputs])
    pads = [*w.before, *(max(n, 0) for n in excess)]
    sums = _convolve(g, planes, filters, batch * channels, strides=w.dilations, dilations=w.strides, pads=pads)
    total = g.op("ReduceSum", g.reshape(sums, [batch, channels * math.prod(found)]), int64s([0]))
    taps = _unblocked(g, total, found, channels)
    return g.reshape(g.op("Slice", taps, int64s([0, 0]), int64s(w.kernel), int64s([1, 2])), [*w.kernel, channels, 1])
