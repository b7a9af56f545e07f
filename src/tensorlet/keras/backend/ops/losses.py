"""Losses, and the encodings of their targets."""

import warnings
from typing import Any

from keras.src.backend import config

from tensorlet.api import nn as api_nn
from tensorlet.core import dtypes, shapes
from tensorlet.core.apply import apply
from tensorlet.core.tensor import Tensor
from tensorlet.keras.backend import tensors
from tensorlet.keras.backend.ops import activations, elementwise, indexing, reductions, shaping
from tensorlet.keras.backend.tensors import as_float, cast, convert_to_tensor, op, rank


def one_hot(x: Any, num_classes: Any, axis: int = -1, dtype: Any = None, sparse: bool = False) -> Any:
    x, dtype = indexing.as_indices(x), dtype or "float32"
    axis = shapes.axis(axis, rank(x) + 1)
    hot = op("OneHot", x, cast(num_classes, dtypes.int32), cast(1, dtype), cast(0, dtype), axis=axis)
    return tensors.as_sparse(hot) if sparse else hot


def multi_hot(x: Any, num_classes: Any, axis: int = -1, dtype: Any = None, sparse: bool = False) -> Any:
    each = one_hot(x, num_classes, axis, dtype)
    hot = reductions.max(each, int(rank(each) > 2), initial=0)
    return tensors.as_sparse(hot) if sparse else hot


def _scores(output: Any, from_logits: bool) -> tuple[Tensor, bool]:
    """The logits where they can be had, or else the probabilities; and which of the two it is."""
    if (logits := activations.logits_of(output)) is None:
        return as_float(output), from_logits
    if from_logits:
        warnings.warn("a loss with `from_logits=True` was given the output of a sigmoid or a softmax", stacklevel=3)
    return logits, True


def _check_shapes(target: Any, output: Any) -> None:
    if not shapes.compatible(target, output):
        raise ValueError(f"the targets have the shape {target}, but the outputs ask for {output}")


def _clipped(probabilities: Tensor) -> Tensor:
    return elementwise.clip(probabilities, config.epsilon(), 1 - config.epsilon())


def binary_crossentropy(target: Any, output: Any, from_logits: bool = False) -> Tensor:
    output, are_logits = _scores(output, from_logits)
    target = cast(target, output.dtype)
    _check_shapes(target.shape, output.shape)
    if are_logits:
        return api_nn.sigmoid_cross_entropy_with_logits(labels=target, logits=output)
    output = _clipped(output)
    return -(target * op("Log", output) + (1 - target) * op("Log", 1 - output))


def categorical_crossentropy(target: Any, output: Any, from_logits: bool = False, axis: int = -1) -> Tensor:
    output, are_logits = _scores(output, from_logits)
    output, axis = shaping.along(output, axis)
    target = cast(target, output.dtype)
    _check_shapes(target.shape, output.shape)
    if are_logits:
        return api_nn.softmax_cross_entropy_with_logits(labels=target, logits=output, axis=axis)
    return -reductions.sum(target * op("Log", _clipped(output / reductions.sum(output, axis, keepdims=True))), axis)


def sparse_categorical_crossentropy(target: Any, output: Any, from_logits: bool = False, axis: int = -1) -> Tensor:
    output, are_logits = _scores(output, from_logits)
    output, target = shaping.moveaxis(output, axis, -1), indexing.as_indices(target)
    if rank(target) == rank(output) and tensors.static_shape(target)[-1] == 1:
        target = shaping.squeeze(target, -1)
    _check_shapes(target.shape, tensors.static_shape(output)[:-1])
    logits = output if are_logits else op("Log", _clipped(output))
    return api_nn.sparse_softmax_cross_entropy_with_logits(labels=target, logits=logits)


def psnr(x1: Any, x2: Any, max_val: Any) -> Tensor:
    x1, x2 = tensors.promote(x1, x2, to_float=True)
    _check_shapes(x1.shape, x2.shape)
    error = reductions.mean(op("SquaredDifference", x1, x2))
    return 20 * elementwise.log10(cast(max_val, x1.dtype)) - 10 * elementwise.log10(error)


def ctc_loss(target: Any, output: Any, target_length: Any, output_length: Any, mask_index: int = 0) -> Tensor:
    output = tensors.widened(as_float(output))
    lengths = cast(target_length, dtypes.int32), cast(output_length, dtypes.int32)
    logits = cast(output, dtypes.float32)
    loss = api_nn.ctc_loss(
        cast(target, dtypes.int32), logits, *lengths, logits_time_major=False, blank_index=mask_index
    )
    return cast(loss, output.dtype)


def ctc_decode(
    inputs: Any,
    sequence_lengths: Any,
    strategy: str = "greedy",
    beam_width: int = 100,
    top_paths: int = 1,
    merge_repeated: bool = True,
    mask_index: int | None = 0,
) -> tuple[Tensor, Tensor]:
    tensors.one_of("strategy", strategy, ("greedy", "beam_search"))
    logits = shaping.swapaxes(tensors.widened(as_float(inputs)), 0, 1)
    (steps, rows, classes), lengths = tensors.shape(logits), cast(sequence_lengths, dtypes.int32)
    blank = -1 if mask_index is None else mask_index
    if strategy == "greedy":
        index, labels, _, scores = apply(
            "CTCGreedyDecoder", logits, lengths, merge_repeated=merge_repeated, blank_index=blank
        )
        paths = [(index, labels)]
    else:  # The op takes the last class for the blank.
        blank %= classes
        logits = shaping.concatenate([logits[..., :blank], logits[..., blank + 1 :], logits[..., blank, None]], -1)
        indices, found, _, scores = apply(
            "CTCBeamSearchDecoder", logits, lengths, beam_width=beam_width, top_paths=top_paths, merge_repeated=False
        )
        paths = [(i, x + cast(x >= cast(blank, x.dtype), x.dtype)) for i, x in zip(indices, found, strict=True)]
    sizes = convert_to_tensor([rows, steps], dtypes.int64)
    return cast(shaping.stack([op("SparseToDense", i, sizes, labels, -1) for i, labels in paths]), dtypes.int32), scores
