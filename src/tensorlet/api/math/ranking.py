"""The largest and smallest elements, and permutations."""

from typing import Any

from tensorlet.api.factories import described, name_functions, one, several
from tensorlet.core import dtypes
from tensorlet.core.tensor import Tensor

__all__ = ["approx_max_k", "approx_min_k", "in_top_k", "invert_permutation", "top_k"]


def top_k(input: Any, k: Any = 1, sorted: bool = True, index_type: Any = dtypes.int32, name: str | None = None) -> Any:
    """The `values` and `indices` of the largest elements along the last axis."""
    return several(name, "TopKV2", input, k, sorted=sorted, index_type=index_type)


def in_top_k(targets: Any, predictions: Any, k: Any, name: str | None = None) -> Tensor:
    return one(name, "InTopKV2", predictions, targets, k)


def invert_permutation(x: Any, name: str | None = None) -> Tensor:
    return one(name, "InvertPermutation", x)


def approx_top_k(
    input: Any,
    k: int,
    reduction_dimension: int = -1,
    recall_target: float = 0.95,
    is_max_k: bool = True,
    reduction_input_size_override: int = -1,
    aggregate_to_topk: bool = True,
    name: str | None = None,
) -> Any:
    attrs = {"reduction_dimension": reduction_dimension, "recall_target": recall_target, "is_max_k": is_max_k}
    attrs |= {"reduction_input_size_override": reduction_input_size_override, "aggregate_to_topk": aggregate_to_topk}
    return several(name, "ApproxTopK", input, k=k, **attrs)


def _approximate(is_max_k: bool) -> Any:
    def select(
        operand: Any,
        k: int,
        reduction_dimension: int = -1,
        recall_target: float = 0.95,
        reduction_input_size_override: int = -1,
        aggregate_to_topk: bool = True,
        name: str | None = None,
    ) -> Any:
        override = reduction_input_size_override
        return approx_top_k(operand, k, reduction_dimension, recall_target, is_max_k, override, aggregate_to_topk, name)

    return described(select, "ApproxTopK")


approx_max_k = _approximate(True)
approx_min_k = _approximate(False)
name_functions(globals())
