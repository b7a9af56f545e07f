"""Lowerings of the compiler's fused ops."""

import numpy as np

from tensorlet.compiler.backends.onnx.engine import FLOAT, lowering
from tensorlet.compiler.backends.onnx.graph import Graph, Operand, Value, int64s
from tensorlet.core import dtypes, shapes
from tensorlet.core.dtypes import Array, DType
from tensorlet.proto import onnx


@lowering("_TlGelu", types=FLOAT)
def _gelu(g: Graph, x: Value, *, approximate: bool) -> Operand:
    return g.op("com.microsoft.FastGelu" if approximate else "com.microsoft.Gelu", x)


@lowering("_TlPrelu", types=FLOAT, when=lambda x, slope: slope.value is not None)
def _prelu(g: Graph, x: Value, slope: Value) -> Operand:
    slopes = _array(slope)
    if slopes.size == 1:
        return g.op("LeakyRelu", x, alpha=float(slopes.flat[0]))
    if x.name in g.planar and x.rank == 4 and slopes.size == slopes.shape[-1] and slopes.size % 4 == 0:
        return _blocked_prelu(g, x, slopes.reshape(-1, 1, 1, 1))
    # Unlike PRelu, these are vectorised and let the layout of the convolutions around pass through.
    return g.op("Add", g.op("Relu", x), g.op("Mul", g.op("Clip", x, x.number(-np.inf), x.number(0)), slope))


def _blocked_prelu(g: Graph, x: Value, slopes: Array) -> Operand:
    """Scales written as convolutions stay in the engine's blocked layout, and take in the Relu and the Add."""

    def scaled(planes: Operand, factors: Array) -> str:
        return g.op("Conv", planes, factors, group=len(factors), kernel_shape=[1, 1])

    planes = g.transpose(x, [0, 3, 1, 2])
    negative = scaled(g.op("Relu", scaled(planes, np.full_like(slopes, -1))), -slopes)
    result = g.transpose(g.op("Add", negative, g.op("Relu", planes)), [0, 2, 3, 1])
    g.planar.add(g.name(result))
    return result


@lowering("_TlLayerNorm", types=FLOAT)
def _layer_norm(g: Graph, x: Value, scale: Value, shift: Value, *, epsilon: float) -> Operand:
    return g.op("LayerNormalization", x, scale, shift, epsilon=epsilon)


@lowering("_TlAttention", types=FLOAT)
def _attention(g: Graph, queries: Value, keys: Value, values: Value, *, scale: float) -> Operand:
    batch, _, heads, width = shapes.known((values.shape[0], 0, *values.shape[2:])) or ()
    flat = [g.reshape(x, [batch, -1, heads * (x.shape[3] or 0)]) for x in (queries, keys, values)]
    mixed = g.op("com.microsoft.MultiHeadAttention", *flat, num_heads=heads, scale=scale)
    return g.reshape(mixed, [batch, -1, heads, width])


@lowering("_TlRound")
def _round(g: Graph, x: Value, *, to: DType) -> Operand:
    half = onnx.TensorProto.FLOAT16 if to is dtypes.float16 else onnx.TensorProto.BFLOAT16
    return g.cast(g.op("Cast", x, to=half), dtypes.float32)


def _array(value: Value) -> Array:
    assert value.fact.value is not None
    return value.fact.value


def _recur(
    g: Graph, kind: str, inputs: list[Operand], lengths: Value, states: list[Value], **attrs: int
) -> list[Operand]:
    """`inputs` are x, the two matrices, the biases and, for an LSTM, its peepholes."""
    starts = [g.op("Unsqueeze", state, int64s([0])) for state in states]
    is_masked = lengths.shape != (0,)
    operands = [*inputs[:4], lengths if is_masked else "", *starts, *inputs[4:]]
    outputs, *ends = g.node(kind, operands, 1 + len(states), hidden_size=states[0].shape[-1], **attrs)
    finals = [g.op("Squeeze", end, int64s([0])) for end in ends]
    if is_masked:
        # The engine gives a row of length zero a zero state, not the one it came with.
        unused = g.op("Unsqueeze", g.op("Equal", lengths, lengths.number(0)), int64s([1]))
        finals = [g.op("Where", unused, state, final) for state, final in zip(states, finals, strict=True)]
    for operand in (inputs[0], *(state for state in states if state.name or not np.isfinite(_array(state)).all())):
        total = g.op("ReduceSum", operand, keepdims=0)
        g.decline_on_nan(g.op("Sub", total, total))  # Its activations clamp NaN, which infinities can give too.
    return [g.op("Squeeze", outputs, int64s([1])), *finals]


@lowering("_TlLstm", types=FLOAT)
def _lstm(
    g: Graph,
    x: Value,
    lengths: Value,
    h: Value,
    c: Value,
    kernel: Value,
    recurrent: Value,
    bias: Value,
    peephole: Value,
) -> list[Operand]:
    biases = np.concatenate([_array(bias), np.zeros_like(_array(bias))])
    peepholes = [_array(peephole)[None]] if _array(peephole).any() else []
    return _recur(
        g, "LSTM", [x, _array(kernel).T[None], _array(recurrent).T[None], biases[None], *peepholes], lengths, [h, c]
    )


@lowering("_TlGru", types=FLOAT)
def _gru(
    g: Graph,
    x: Value,
    lengths: Value,
    h: Value,
    kernel: Value,
    recurrent: Value,
    bias: Value,
    inner: Value,
    *,
    reset_after: bool,
) -> list[Operand]:
    biases = np.concatenate([_array(bias), np.zeros(2 * _array(inner).size, np.float32), _array(inner)])
    inputs: list[Operand] = [x, _array(kernel).T[None], _array(recurrent).T[None], biases[None]]
    return _recur(g, "GRU", inputs, lengths, [h], linear_before_reset=reset_after)
