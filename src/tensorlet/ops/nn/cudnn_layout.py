"""How cuDNN lays a recurrent network's parameters out in one vector, and the ops that convert to and from that.

Each direction of each layer has a matrix for its input, one for its state and perhaps one that projects the state, with
the gates' rows one after another. After all the matrices come two biases for each direction of each layer.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tensorlet.core import errors, limits, shapes
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.registry import op
from tensorlet.ops.reductions.scalars import count

# An LSTM's gates are input, forget, cell, output. A GRU's are reset, update, candidate.
GATES = {"rnn_relu": 1, "rnn_tanh": 1, "lstm": 4, "gru": 3}
ATTRS = (
    "T: floats; rnn_mode: 'rnn_relu'|'rnn_tanh'|'lstm'|'gru' = 'lstm'; "
    "input_mode: 'linear_input'|'skip_input'|'auto_select' = 'linear_input'; "
    "direction: 'unidirectional'|'bidirectional' = 'unidirectional'; dropout: float = 0; seed: int = 0; seed2: int = 0"
)
PROJECTION = "; num_proj: int = 0"
_MAX_LAYERS = 1 << 16


class Weights(NamedTuple):
    """Those of one direction of one layer, as arrays or tensors. Without a projection, that matrix has no rows."""

    kernel: Any
    recurrent: Any
    projection: Any
    input_bias: Any
    recurrent_bias: Any


@dataclass(frozen=True, slots=True)
class Network:
    mode: str
    layers: int
    directions: int
    depth: int
    units: int
    projected: int

    @staticmethod
    def of(
        layers: int, units: int, depth: int, mode: str, input_mode: str, direction: str, projected: int
    ) -> "Network":
        if input_mode == "skip_input" or (input_mode == "auto_select" and depth == units):
            raise errors.UnimplementedError("a cuDNN layer that skips its input's matrix is not supported")
        if not (0 < layers <= _MAX_LAYERS and units > 0 and depth > 0 and 0 <= projected <= units * (mode == "lstm")):
            raise errors.InvalidArgumentError(
                f"cannot make {layers} {mode} layers of {units} units, with {depth} inputs and num_proj={projected}"
            )
        return Network(mode, layers, 1 + (direction == "bidirectional"), depth, units, projected * (projected < units))

    @property
    def width(self) -> int:
        """The size of the state that a direction puts out."""
        return self.projected or self.units

    def part_shapes(self) -> list[tuple[int, ...]]:
        rows, count = GATES[self.mode] * self.units, self.layers * self.directions
        depths = [self.depth if index < self.directions else self.directions * self.width for index in range(count)]
        matrices = [((rows, depth), (rows, self.width), (self.projected, self.units)) for depth in depths]
        return [*itertools.chain.from_iterable(matrices), *[(rows,)] * (2 * count)]

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.part_shapes()))

    def group(self, parts: list[Any]) -> list[Weights]:
        count = self.layers * self.directions
        return [Weights(*parts[3 * i : 3 * i + 3], *parts[3 * count + 2 * i :][:2]) for i in range(count)]

    def views(self, params: Array) -> list[Weights]:
        if params.shape != (self.size,):
            raise errors.InvalidArgumentError(
                f"the network has {self.size} parameters, not {shapes.show(params.shape)}"
            )
        sizes = self.part_shapes()
        parts = np.split(params, list(itertools.accumulate(map(math.prod, sizes[:-1]))))
        return self.group([part.reshape(shape) for part, shape in zip(parts, sizes, strict=True)])

    def canonical(self, params: Array) -> tuple[list[Array], list[Array]]:
        """A view of each gate's matrices, and of its biases."""
        matrices, biases = list[Array](), list[Array]()
        for kernel, recurrent, projection, *pair in self.views(params):
            matrices += [*np.split(kernel, GATES[self.mode]), *np.split(recurrent, GATES[self.mode])]
            matrices += [projection] * bool(self.projected)
            biases += [part for bias in pair for part in np.split(bias, GATES[self.mode])]
        return matrices, biases


_SIZES = "num_layers: int32, num_units: int32, input_size: int32"
_UNUSED = "dropout seed seed2"


def _network(sizes: tuple[Array, ...], mode: str, input_mode: str, direction: str, projected: int) -> Network:
    layers, units, depth = map(count, sizes, ("num_layers", "num_units", "input_size"))
    return Network.of(layers, units, depth, mode, input_mode, direction, projected)


@op(
    f"CudnnRNNParamsSize({_SIZES}) -> (params_size: S)",
    f"{ATTRS}; S: indices{PROJECTION}",
    shape=lambda *sizes: (1,),
    ignores=f"T {_UNUSED}",
)
def params_size(*sizes: Array, S: DType, rnn_mode: str, input_mode: str, direction: str, num_proj: int) -> Array:
    return np.array([_network(sizes, rnn_mode, input_mode, direction, num_proj).size], S.numpy)


def pack(*inputs: Any, rnn_mode: str, input_mode: str, direction: str, num_proj: int = 0) -> Array:
    network, given = _network(inputs[:3], rnn_mode, input_mode, direction, num_proj), inputs[3:]
    limits.check_tensor([network.size], given[0][0].itemsize)
    params = np.empty(network.size, given[0][0].dtype)
    for views, parts in zip(network.canonical(params), given, strict=True):
        if [view.size for view in views] != [part.size for part in parts]:
            raise errors.InvalidArgumentError(f"expected parts of the sizes {[view.size for view in views]}")
        for view, part in zip(views, parts, strict=True):
            view[...] = part.reshape(view.shape)
    return params


def unpack(
    *inputs: Array,
    rnn_mode: str,
    input_mode: str,
    direction: str,
    num_proj: int = 0,
    num_params: int = 0,
    num_params_weights: int = 0,
    num_params_biases: int = 0,
) -> tuple[list[Array], list[Array]]:
    matrices, biases = _network(inputs[:3], rnn_mode, input_mode, direction, num_proj).canonical(inputs[3])
    if (len(matrices), len(biases)) != (num_params or num_params_weights, num_params or num_params_biases):
        raise errors.InvalidArgumentError(f"the network has {len(matrices)} matrices and {len(biases)} biases")
    return matrices, biases


def _unpacked_shapes(*inputs: Any, num_params: int = 0, num_params_weights: int = 0, num_params_biases: int = 0) -> Any:
    return [(None, None)] * (num_params or num_params_weights) + [(None,)] * (num_params or num_params_biases)


for _version, _matrices, _biases in (
    ("", "num_params", "num_params"),
    ("V2", "num_params_weights", "num_params_biases"),
):
    _parts = f"weights: {_matrices} * T, biases: {_biases} * T"
    _attrs = ATTRS + "".join(f"; {name}: int >= 1" for name in {_matrices: 0, _biases: 0}) + PROJECTION * bool(_version)
    op(
        f"CudnnRNNCanonicalToParams{_version}({_SIZES}, {_parts}) -> (params: T)",
        _attrs,
        shape=lambda *inputs: (None,),
        ignores=_UNUSED,
    )(pack)
    op(
        f"CudnnRNNParamsToCanonical{_version}({_SIZES}, params: T) -> ({_parts})",
        _attrs,
        shape=_unpacked_shapes,
        ignores=_UNUSED,
    )(unpack)
