"""Losses over many classes that look only at the true ones and a sample of the others."""

from typing import Any

from tensorlet.api import arrays, math
from tensorlet.api.arguments import dim
from tensorlet.api.factories import several
from tensorlet.api.nn.embeddings import embedding_lookup
from tensorlet.api.nn.losses import sigmoid_cross_entropy_with_logits, softmax_cross_entropy_with_logits
from tensorlet.api.products import einsum, matmul
from tensorlet.api.random.candidates import log_uniform_candidate_sampler
from tensorlet.core import dtypes
from tensorlet.core.tensor import Tensor

__all__ = ["compute_accidental_hits", "nce_loss", "sampled_softmax_loss"]


def compute_accidental_hits(
    true_classes: Any, sampled_candidates: Any, num_true: int, seed: int | None = None, name: str | None = None
) -> Any:
    """The `indices` of the rows, the `ids` of the samples that are true there, and `weights` that rule them out."""
    return several(name, "ComputeAccidentalHits", true_classes, sampled_candidates, num_true=num_true)


def _drawn(labels: Any, num_true: int, num_sampled: int, num_classes: int, seed: int | None, given: Any) -> Any:
    """The true classes in rows, and the sample."""
    true = arrays.reshape(arrays.cast(labels, dtypes.int64), [-1, num_true])
    return true, given or log_uniform_candidate_sampler(true, num_true, num_sampled, True, num_classes, seed)


def _sampled_logits(
    weights: Any, biases: Any, inputs: Any, true: Tensor, sample: Any, removes_hits: bool
) -> tuple[Tensor, Tensor]:
    """The labels and the logits of the true classes and then the sampled ones, less their log frequencies."""
    drawn, true_counts, drawn_counts = arrays.cast(sample[0], dtypes.int64), *map(arrays.stop_gradient, sample[1:])
    of_true = einsum("bd,btd->bt", inputs, embedding_lookup(weights, true)) + embedding_lookup(biases, true)
    of_drawn = matmul(inputs, embedding_lookup(weights, drawn), transpose_b=True) + embedding_lookup(biases, drawn)
    if removes_hits:
        is_hit = math.reduce_any(true[..., None] == drawn, 1)
        of_drawn += arrays.where(is_hit, of_drawn.dtype.min, arrays.zeros_like(of_drawn))
    logits = arrays.concat([of_true - math.log(true_counts), of_drawn - math.log(drawn_counts)], 1)
    logits.set_shape((None, None))
    shares = arrays.cast(arrays.range(dim(logits, 1)) < dim(true, 1), logits.dtype) / dim(true, 1)
    return arrays.broadcast_to(shares, arrays.shape(logits)), logits


def nce_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = False,
    name: str | None = "nce_loss",
) -> Tensor:
    """Noise-contrastive estimation."""
    true, sample = _drawn(labels, num_true, num_sampled, num_classes, None, sampled_values)
    pair = _sampled_logits(weights, biases, inputs, true, sample, remove_accidental_hits)
    return math.reduce_sum(sigmoid_cross_entropy_with_logits(*pair), 1, name=name)


def sampled_softmax_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = True,
    seed: int | None = None,
    name: str | None = "sampled_softmax_loss",
) -> Tensor:
    true, sample = _drawn(labels, num_true, num_sampled, num_classes, seed, sampled_values)
    pair = _sampled_logits(weights, biases, inputs, true, sample, remove_accidental_hits)
    return softmax_cross_entropy_with_logits(*pair, name=name)
