"""Upper bounds on the magnitudes of a program's floats, which hold for every input. They come from its constants.

A bound also holds if any value on the way to it is replaced by zero.
"""

import math
from collections.abc import Mapping

import numpy as np

from tensorlet.compiler.passes.algebra import RESHAPES
from tensorlet.core.dtypes import Array
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Edge, Node

# Below this, a product of two values is finite in float32.
_MAX_BOUND = 1e18
# Added to every bound. It covers what underflows on the way to one, such as the squares of tiny weights.
_MIN_BOUND = 1e-15
# A smaller epsilon may be flushed to zero, and a constant row would then be normalised to NaN.
_MIN_EPSILON = 1e-30
_MAX_DEPTH = 100
# The spectral norm of a wider block would take long, and only those of attention heads need to be tight.
_MAX_HEAD_WIDTH = 128
# In these, each result is no larger than the input at its place; than one; than the input's largest.
_SHRINKING = ("Neg", "Abs", "Relu", "Relu6", "Elu", "Tanh", "_TlGelu", "_TlSameSizes")
_WITHIN_ONE = ("Sigmoid", "Sin", "Cos")
_PICKING = ("GatherV2", "StridedSlice", "Slice", "SplitV", "BroadcastTo", "Tile", "Transpose", *RESHAPES)


class Bounds:
    """Infinity stands for a tensor that may be of any size, or hold a NaN."""

    def __init__(self, nodes: Mapping[str, Node], facts: Mapping[Edge, Fact]) -> None:
        self._nodes, self._facts = nodes, facts
        self._known: dict[tuple[Edge, int], float] = {}
        self._assumed: dict[Edge, float] = {}
        self._depth = 0

    def peak(self, edge: Edge) -> float:
        """Bounds the magnitude of each element."""
        return self._norm(edge, 1)

    def assume_peak(self, edge: Edge, peak: float) -> None:
        """Takes a bound that only the caller can show."""
        self._assumed[edge] = peak

    def _norm(self, edge: Edge, width: int) -> float:
        """Bounds the Euclidean norm of each row, if the tensor is reshaped to rows of this width."""
        if (edge, width) not in self._known and self._depth < _MAX_DEPTH:
            self._depth += 1
            with np.errstate(all="ignore"):
                bound = self._derive(edge, width) + _MIN_BOUND
            self._known[edge, width] = bound if bound < _MAX_BOUND else math.inf
            self._depth -= 1
        return self._known.get((edge, width), math.inf)

    def _columns(self, edge: Edge) -> int:
        """Zero if they are not known."""
        return (self._facts[edge].shape or (0,))[-1] or 0

    def _derive(self, edge: Edge, width: int) -> float:
        fact, node, columns = self._facts[edge], self._nodes.get(edge[0]), self._columns(edge)
        if edge in self._assumed:
            return math.sqrt(width) * self._assumed[edge]
        if width > 1 and (not columns or columns % width):
            return math.sqrt(width) * self.peak(edge)
        if not fact.dtype.is_floating:
            return math.sqrt(width) if fact.dtype.is_bool else math.inf
        if (value := fact.value) is not None:
            return _largest_row(value, width)
        if node is None or not node.inputs:
            return math.inf
        x, *others = node.inputs
        keeps_rows = node.op in RESHAPES or self._moves_rows_to(node, -1)
        if node.op == "SplitV":
            keeps_rows = all((self._columns((node.name, i)) or 1) % width == 0 for i in range(len(node.facts or ())))
        if node.op in _SHRINKING or keeps_rows or (node.op == "Cast" and self._facts[x].dtype.is_bool):
            return self._norm(x, width)
        if node.op in _PICKING:
            return math.sqrt(width) * self.peak(x)
        if node.op in _WITHIN_ONE and self.peak(x) < math.inf:
            return math.sqrt(width)
        if node.op in ("AddV2", "Sub", "Maximum", "Minimum", "SelectV2"):
            return sum(self._norm(operand, width) for operand in node.inputs[-2:])
        if node.op in ("ConcatV2", "OneHot"):
            return math.sqrt(width) * max(map(self.peak, others[1:] if node.op == "OneHot" else node.inputs[:-1]))
        if node.op == "Mul":
            x, factor = sorted(node.inputs, key=self._columns, reverse=True)
            return self._norm(x, width) * self.peak(factor)
        if node.op == "RealDiv" and (divisor := self._facts[others[0]].value) is not None:
            return self._norm(x, width) * _largest_row(1 / divisor, 1)
        if node.op == "_TlLayerNorm" and node.attrs["epsilon"] > _MIN_EPSILON and columns:
            is_finite = self._norm(x, columns) < math.inf
            return math.sqrt(columns) * self.peak(others[0]) + self._norm(others[1], width) if is_finite else math.inf
        if node.op == "BatchMatMulV2" and not node.attrs["adj_x"] and (depth := self._columns(x)):
            return self._norm(x, depth) * self._gain(node, depth, width)
        return math.inf

    def _moves_rows_to(self, node: Node, axis: int) -> bool:
        """Whether it is a transpose that puts the last axis there."""
        order = self._facts[node.inputs[1]].known_ints() if node.op == "Transpose" else None
        return order is not None and len(order) >= -axis and order[axis] == len(order) - 1

    def _gain(self, product: Node, depth: int, width: int) -> float:
        """By how much the right factor can lengthen a row."""
        right = product.inputs[1]
        weights, source = self._facts[right].value, self._nodes.get(right[0])
        if weights is not None and weights.ndim == 2 and weights.size:
            return _largest_block(weights.T if product.attrs["adj_y"] else weights, width) + _MIN_BOUND
        if product.attrs["adj_y"]:
            return math.sqrt(width) * self._norm(right, depth)
        if source and self._moves_rows_to(source, -2):
            return math.sqrt(width) * self._norm(source.inputs[0], depth)
        return math.sqrt(width * depth) * self.peak(right)


def _largest_row(value: Array, width: int) -> float:
    if width == 1:  # An embedding table is too large to copy.
        return float(np.maximum(value.max(initial=0), -value.min(initial=0)))
    return float(np.linalg.norm(value.reshape(-1, width), axis=1).max(initial=0))


def _largest_block(weights: Array, width: int) -> float:
    """Bounds the spectral norm of each block of this many columns."""
    blocks = weights.reshape(len(weights), -1, width)
    frobenius = math.sqrt(np.einsum("ijk,ijk->j", blocks, blocks).max())
    if not 1 < width <= _MAX_HEAD_WIDTH or not frobenius < _MAX_BOUND:
        return frobenius
    return math.sqrt(np.linalg.eigvalsh(blocks.transpose(1, 2, 0) @ blocks.transpose(1, 0, 2)).max(initial=0))
