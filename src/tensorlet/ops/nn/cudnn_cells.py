"""cuDNN's recurrent networks in NumPy, with time first. Each function also returns its backward pass."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from tensorlet.core.cancellation import current_step
from tensorlet.core.dtypes import Array
from tensorlet.ops.nn.cudnn_layout import Network, Weights

Backward: TypeAlias = Callable[..., Any]


def _sigmoid(x: Array) -> Any:
    return 1 / (1 + np.exp(-x))


def _step(mode: str, from_input: Array, from_state: Array, h: Array, c: Array) -> tuple[Array, Array, Backward]:
    """The next h and c. The backward pass takes their gradients, and gives those of the four arguments."""
    if mode == "lstm":
        i, f, g, o = np.split(from_input + from_state, 4, 1)
        i, f, g, o = _sigmoid(i), _sigmoid(f), np.tanh(g), _sigmoid(o)
        squashed = np.tanh(new_c := f * c + i * g)

        def lstm_backward(dh: Array, dc: Array) -> Any:
            dc = dc + dh * o * (1 - squashed * squashed)
            gates = np.hstack(
                [dc * g * i * (1 - i), dc * c * f * (1 - f), dc * i * (1 - g * g), dh * squashed * o * (1 - o)]
            )
            return gates, gates, 0, dc * f

        return o * squashed, new_c, lstm_backward
    if mode == "gru":
        (r, z, n), (state_r, state_z, memory) = np.split(from_input, 3, 1), np.split(from_state, 3, 1)
        r, z = _sigmoid(r + state_r), _sigmoid(z + state_z)
        n = np.tanh(n + r * memory)

        def gru_backward(dh: Array, dc: Array) -> Any:
            dn = dh * (1 - z) * (1 - n * n)
            shared = dn * memory * r * (1 - r), dh * (h - n) * z * (1 - z)
            return np.hstack([*shared, dn]), np.hstack([*shared, dn * r]), dh * z, dc

        return z * h + (1 - z) * n, c, gru_backward
    y = np.tanh(from_input + from_state) if mode == "rnn_tanh" else np.maximum(from_input + from_state, 0)
    return y, c, lambda dh, dc: (*[dh * (1 - y * y if mode == "rnn_tanh" else y > 0)] * 2, 0, dc)


def _direction(
    mode: str, x: Array, h: Array, c: Array, weights: Weights, running: Array, times: range, keeps: bool
) -> tuple[Array, Array, Array, Backward]:
    """The outputs and the last states. Where a row is not running, it keeps its state and puts out zeros."""
    from_inputs, y = x @ weights.kernel.T + weights.input_bias, np.zeros((len(x), *h.shape), x.dtype)
    kept, step = [], current_step()
    for time in times:
        step.check()
        inner, new_c, back = _step(mode, from_inputs[time], h @ weights.recurrent.T + weights.recurrent_bias, h, c)
        new_h = inner @ weights.projection.T if weights.projection.size else inner
        if keeps:
            kept.append((time, h, inner, back))
        y[time], h, c = (np.where(running[time], new, old) for new, old in ((new_h, 0), (new_h, h), (new_c, c)))

    def backward(dy: Array, dh: Array, dc: Array, grads: Weights) -> tuple[Array, Array, Array]:
        to_inputs, to_states, states = np.zeros_like(from_inputs), np.zeros_like(from_inputs), np.zeros_like(y)
        for time, states[time], inner, back in reversed(kept):
            step.check()
            to_new = np.where(running[time], dh + dy[time], 0)
            if weights.projection.size:
                grads.projection[...] += to_new.T @ inner
                to_new = to_new @ weights.projection
            *gates, to_h, to_c = back(to_new, dc)
            to_inputs[time], to_states[time] = (np.where(running[time], grad, 0) for grad in gates)
            dh, dc = (
                np.where(running[time], to_h + to_states[time] @ weights.recurrent, dh),
                np.where(running[time], to_c, dc),
            )
        grads.kernel[...] = np.tensordot(to_inputs, np.where(running, x, 0), ((0, 1), (0, 1)))
        grads.recurrent[...] = np.tensordot(to_states, states, ((0, 1), (0, 1)))
        grads.input_bias[...], grads.recurrent_bias[...] = (
            grad.sum((0, 1), np.float64) for grad in (to_inputs, to_states)
        )
        return to_inputs @ weights.kernel, dh, dc

    return y, h, c, backward


def run(
    network: Network, x: Array, h: Array, c: Array, params: Array, lengths: Array, *, keeps: bool = False
) -> tuple[Array, Array, Array, Backward]:
    """The outputs and the last states. The backward pass, which needs `keeps`, gives the gradients of x to params."""
    weights, running = network.views(params), (np.arange(len(x))[:, None] < lengths)[..., None]
    last_h, last_c, passes = np.empty_like(h), np.empty_like(c), []
    layers = np.arange(len(weights)).reshape(-1, network.directions).tolist()
    for layer in layers:
        outputs = []
        for index, times in zip(layer, (range(len(x)), range(len(x))[::-1]), strict=False):
            y, last_h[index], last_c[index], back = _direction(
                network.mode, x, h[index], c[index], weights[index], running, times, keeps
            )
            outputs.append(y)
            passes += [back] * keeps
        x = np.concatenate(outputs, -1)

    def backward(dy: Any, dh: Array, dc: Array) -> tuple[Array, Array, Array, Array]:
        to_h, to_c, to_params = np.empty_like(h), np.empty_like(c), np.zeros_like(params)
        grads = network.views(to_params)
        for layer in reversed(layers):
            parts, dy = np.split(dy, network.directions, -1), 0
            for index, part in zip(layer, parts, strict=True):
                dx, to_h[index], to_c[index] = passes[index](part, dh[index], dc[index], grads[index])
                dy = dy + dx
        return dy, to_h, to_c, to_params

    return x, last_h, last_c, backward
