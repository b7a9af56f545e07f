"""The recurrent networks that TensorFlow runs only on a GPU, and that Keras exports whenever it sees one.

With the batch first, the states have the shape [batch, layers, units]. TensorFlow hands cuDNN their memory as it is, so
it holds [layers, batch, units] all the same.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.apply import apply, convert, raw
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.gradients import Call, shape_of
from tensorlet.core.registry import Rule, decomposition, gradient, op
from tensorlet.core.shapes import Shape
from tensorlet.core.tensor import Tensor
from tensorlet.ops.nn import cudnn_cells
from tensorlet.ops.nn.cudnn_layout import ATTRS, GATES, PROJECTION, Network, Weights
from tensorlet.ops.nn.precision import cast, narrow, widen

_INPUTS = "input: T, input_h: T, input_c: T, params: T"
_RESULTS = "output: T, output_h: T, output_c: T"
_GRADS = "output_backprop: T, output_h_backprop: T, output_c_backprop: T"
# Where the gates of the fused cells lie among cuDNN's.
_FUSED_ORDER = {"lstm": (0, 3, 1, 2), "gru": (1, 0, 2)}


class _Options(NamedTuple):
    mode: str
    input_mode: str
    direction: str
    drops_out: bool
    projected: int
    time_major: bool

    @property
    def directions(self) -> int:
        return 1 + (self.direction == "bidirectional")

    def network(self, x: Shape, h: Shape, c: Shape) -> Network | None:
        """The network that takes inputs of these shapes, if they say enough."""
        *_, depth = x = shapes.with_rank(x, 3)
        h, batch_axis = shapes.with_rank(h, 3), int(self.time_major)
        shapes.merge_dim(x[batch_axis], h[batch_axis])
        states, units = h[1 - batch_axis], h[2]
        if self.mode == "lstm":
            units = shapes.with_rank(shapes.merge(c, (*h[:2], None if self.projected else units)), 3)[2]
        if states is None or units is None or depth is None:
            return None
        network = Network.of(states // self.directions, units, depth, *self[:3], self.projected)
        if states % self.directions or h[2] not in (None, network.width):
            raise errors.InvalidArgumentError(f"input_h of shape {shapes.show(h)} does not fit the network")
        if self.drops_out and network.layers > 1:
            raise errors.UnimplementedError(
                "cuDNN's dropout between layers is not supported; is_training=False has none"
            )
        return network


def _with_options(rule: Rule) -> Rule:
    def bound(
        *inputs: Any,
        rnn_mode: str,
        input_mode: str,
        direction: str,
        dropout: float,
        is_training: bool = True,
        num_proj: int = 0,
        time_major: bool = True,
    ) -> Any:
        return rule(
            _Options(rnn_mode, input_mode, direction, is_training and dropout > 0, num_proj, time_major), *inputs
        )

    return bound


def _shapes(options: _Options, x: Fact, h: Fact, c: Fact, *others: Fact) -> list[Shape]:
    options.network(x.shape, h.shape, c.shape)
    state = shapes.with_rank(h.shape, 3)
    output = (*shapes.with_rank(x.shape, 3)[:2], state[2] and state[2] * options.directions)
    return [output, state, c.shape if options.mode == "lstm" else (), (0,), (0,)]


def _time_first(options: _Options, x: Array, h: Array, c: Array) -> tuple[Array, Array, Array]:
    """Any cell but an LSTM gets a c of no columns."""
    x = x if options.time_major else x.swapaxes(0, 1)
    rows = h.shape[1 - options.time_major], x.shape[1]
    c = c.reshape(*rows, c.shape[2]) if options.mode == "lstm" else np.empty((*rows, 0), x.dtype)
    return widen(x), widen(h).reshape(*rows, h.shape[2]), widen(c)


def _as_given(options: _Options, x: Array, h: Array, c: Array, like_h: Array, like_c: Array) -> list[Array]:
    c = c.reshape(like_c.shape) if options.mode == "lstm" else np.zeros_like(like_c)
    return [
        narrow(part, like_h) for part in (x if options.time_major else x.swapaxes(0, 1), h.reshape(like_h.shape), c)
    ]


def _run(options: _Options, x: Array, h: Array, c: Array, params: Array, lengths: Array | None, keeps: bool) -> Any:
    network = options.network(x.shape, h.shape, c.shape)
    assert network is not None
    x, h, c = _time_first(options, x, h, c)
    steps, batch = x.shape[:2]
    lengths = np.full(batch, steps) if lengths is None else lengths
    if lengths.shape != (batch,) or ((lengths < 0) | (lengths > steps)).any():
        raise errors.InvalidArgumentError(f"sequence_lengths must be {batch} numbers from 0 to {steps}")
    return cudnn_cells.run(network, x, h, c, widen(params), lengths, keeps=keeps)


def _forward(
    options: _Options, x: Array, h: Array, c: Array, params: Array, lengths: Array | None = None
) -> list[Array]:
    """The two spaces that cuDNN keeps for its backward pass are empty: ours computes the states again."""
    y, last_h, last_c, _ = _run(options, x, h, c, params, lengths, False)
    results = _as_given(options, y, last_h, last_c, h, c if options.mode == "lstm" else np.empty(()))
    return [*results, np.empty(0, x.dtype), np.empty(0, np.int8)]


def _backward(options: _Options, x: Array, h: Array, c: Array, params: Array, *rest: Array) -> list[Array]:
    lengths, (y, _, _, dy, dh, dc, *_) = (rest[0], rest[1:]) if rest[0].dtype.kind == "i" else (None, rest)
    outputs, *_, backward = _run(options, x, h, c, params, lengths, True)
    for grad, result in ((dy, y), (dh, h), (dc, c))[: 2 + (options.mode == "lstm")]:
        shapes.merge(grad.shape, result.shape)
    dy, dh, dc = _time_first(options, dy, dh, dc)
    shapes.merge(dy.shape, outputs.shape)
    dx, dh, dc, to_params = backward(dy, dh, dc)
    return [*_as_given(options, dx, dh, dc, h, c), narrow(to_params, params)]


def _fused(mode: str, x: Tensor, lengths: Tensor, states: list[Tensor], weights: Weights, units: int) -> Any:
    rows = convert(np.arange(GATES[mode] * units, dtype=np.int32).reshape(-1, units)[list(_FUSED_ORDER[mode])].ravel())
    kernel, recurrent = (raw.Transpose(raw.GatherV2(matrix, rows, 0), [1, 0]) for matrix in weights[:2])
    outer, inner = (raw.GatherV2(bias, rows, 0) for bias in weights[3:])
    if mode == "lstm":
        return raw._TlLstm(x, lengths, *states, kernel, recurrent, outer + inner, np.zeros(3 * units, x.dtype.numpy))
    bias = raw.ConcatV2([outer[:-units] + inner[:-units], outer[-units:]], 0)
    return raw._TlGru(x, lengths, *states, kernel, recurrent, bias, inner[-units:], reset_after=True)


def _as_fused_cells(options: _Options, x: Tensor, h: Tensor, c: Tensor, params: Tensor, given: Any = None) -> Any:
    network = options.network(x.shape, h.shape, c.shape)
    if network is None or network.mode not in _FUSED_ORDER or network.projected or params.shape != (network.size,):
        return NotImplemented
    dtype, count, sizes = x.dtype, network.layers * network.directions, network.part_shapes()
    wide = dtypes.float64 if dtype is dtypes.float64 else dtypes.float32
    parts = raw.SplitV(cast(params, wide), list(map(math.prod, sizes)), 0, num_split=len(sizes))
    weights = network.group([raw.Reshape(part, shape) for part, shape in zip(parts, sizes, strict=True)])
    x, like = (
        cast(x if options.time_major else raw.Transpose(x, [1, 0, 2]), wide),
        [h, c][: 1 + (network.mode == "lstm")],
    )
    first = [raw._TlSameSizes(state, x, axis=int(options.time_major), other_axis=1) for state in like]
    first = [raw.Reshape(cast(state, wide), [count, raw.Shape(x)[1], network.units]) for state in first]
    lengths = convert(np.empty(0, np.int32)) if given is None else _checked_lengths(given, x)

    def turned(y: Tensor) -> Any:
        return raw.ReverseV2(y, [0]) if given is None else raw.ReverseSequence(y, lengths, seq_dim=0, batch_dim=1)

    last = []
    for layer in range(0, count, network.directions):
        outputs: list[Tensor] = []
        for index in range(layer, layer + network.directions):
            states = [state[index] for state in first]
            y, *states = _fused(
                network.mode, turned(x) if outputs else x, lengths, states, weights[index], network.units
            )
            outputs.append(turned(y) if outputs else y)
            last.append(states)
        x = raw.ConcatV2(outputs, 2) if len(outputs) > 1 else outputs[0]
    finals = [raw.Reshape(raw.Pack([states[i] for states in last]), shape_of(state)) for i, state in enumerate(like)]
    results = [x if options.time_major else raw.Transpose(x, [1, 0, 2]), *finals, convert(0, wide)][:3]
    return [*(cast(y, dtype) for y in results), convert(np.empty(0, dtype.numpy)), convert(np.empty(0, np.int8))]


def _checked_lengths(lengths: Tensor, x: Tensor) -> Any:
    """Looking each length up among the possible ones refuses any other."""
    lengths = raw._TlSameSizes(raw.EnsureShape(lengths, shape=[None]), x, axis=0, other_axis=1)
    return raw.GatherV2(raw.Range(0, raw.Shape(x)[0] + 1, 1), lengths, 0)


def _define(version: str) -> None:
    lengths, more = (
        (", sequence_lengths: int32", f"{PROJECTION}; time_major: bool = True") if version == "V3" else ("", "")
    )
    reserved, count = "reserve_space: T" + ", host_reserved: int8" * bool(version), 4 + bool(version)

    def first_results(rule: Rule) -> Rule:
        return _with_options(lambda *inputs: found if (found := rule(*inputs)) is NotImplemented else found[:count])

    name = f"CudnnRNN{version}"
    op(
        f"{name}({_INPUTS}{lengths}) -> ({_RESULTS}, {reserved})",
        f"{ATTRS}; is_training: bool = True{more}",
        shape=first_results(_shapes),
        ignores="seed seed2",
    )(first_results(_forward))
    decomposition(name)(first_results(_as_fused_cells))
    op(
        f"CudnnRNNBackprop{version}({_INPUTS}{lengths}, {_RESULTS}, {_GRADS}, {reserved})"
        " -> (input_backprop: T, input_h_backprop: T, input_c_backprop: T, params_backprop: T)",
        ATTRS + more,
        shape=lambda *inputs: [fact.shape for fact in inputs[:4]],
        ignores="seed seed2",
    )(_with_options(_backward))

    @gradient(name)
    def _(call: Call, *grads: Tensor) -> Any:
        attrs = call.pick("rnn_mode", "input_mode", "direction", "num_proj", "time_major")
        tensors = *call.inputs, *call.outputs[:3], *grads[:3], *call.outputs[3:]
        return list(apply(f"CudnnRNNBackprop{version}", *tensors, **attrs))


for _version in ("", "V2", "V3"):
    _define(_version)
