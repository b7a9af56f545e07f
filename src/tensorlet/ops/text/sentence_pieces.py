"""SentencePiece, through its own library. Without the extra `text`, these ops do not exist."""

import functools
import importlib.util
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.dtypes import Array, DType, box
from tensorlet.core.environment import KernelContext
from tensorlet.core.facts import Fact
from tensorlet.core.registry import R, Rule, Tag, op
from tensorlet.core.shapes import Shape
from tensorlet.core.signature import as_bytes
from tensorlet.ops.arrays.common import check_indices, total
from tensorlet.ops.ragged.partitions import splits_of
from tensorlet.ops.strings.common import each, items, row_bounds, scalar, scalar_shape, splits_shape, vector
from tensorlet.ops.text.tokens import lengths
from tensorlet.proto import columns

_OPTIONS = "add_bos: bool, add_eos: bool, reverse: bool"
_TOKENIZE = f"(sp_handle: resource, input: string, nbest_size: int32, alpha: float32, {_OPTIONS})"
_TOKENIZE_ATTRS = "out_type: int32|string = int32; Tsplits: indices = int64; return_nbest: bool = False"
# The library starts its threads anew for each batch, which this much text pays for.
_BYTES_PER_THREAD = 4096
_END_OF_ROW = 2**32 - 1


def _op(header: str, attrs: str = "", *, shape: Rule, tags: Tag = Tag.READS) -> Callable[[R], R]:
    return op(header, attrs, shape=shape, tags=tags) if importlib.util.find_spec("sentencepiece") else lambda f: f


class SentencepieceModel:
    """What a handle holds."""

    def __init__(self, model: bytes) -> None:
        import sentencepiece

        if not model:
            raise errors.InvalidArgumentError("the attribute `model` is empty")
        try:
            self.processor: Any = sentencepiece.SentencePieceProcessor(model_proto=model)
        except (RuntimeError, OSError, ValueError) as error:
            raise errors.InternalError(f"the SentencePiece model is damaged: {error}") from None

    @property
    def serialized(self) -> bytes:
        return bytes(self.processor.serialized_model_proto())

    def piece(self, piece_id: int) -> bytes:
        return str(self.processor.id_to_piece(piece_id)).encode()

    def marks(self, add_bos: Array, add_eos: Array) -> list[list[int]]:
        """The ids that go before each text, and those that go after it."""
        wanted = (
            (scalar(add_bos, "add_bos"), self.processor.bos_id()),
            (scalar(add_eos, "add_eos"), self.processor.eos_id()),
        )
        if any(is_wanted and mark < 0 for is_wanted, mark in wanted):
            raise errors.InternalError("the SentencePiece model has no piece for the start or the end of a text")
        return [[mark] * is_wanted for is_wanted, mark in wanted]

    def encode(self, texts: list[bytes], nbest: Array, alpha: Array, is_nbest: bool, kind: Any, threads: int) -> Any:
        """A result of the library's `kind` for each text. With `is_nbest`, each holds the best segmentations."""
        encode = functools.partial(self.processor.encode, out_type=kind)
        try:
            if is_nbest:
                if (count := scalar(nbest, "nbest_size")) < 1:
                    raise errors.InvalidArgumentError(f"return_nbest needs a positive nbest_size, not {count}")
                found = [self.processor.nbest_encode(text, nbest_size=count, out_type=kind) for text in texts]
                if not all(found):
                    raise errors.InternalError("only a unigram model can list the best segmentations")
                return found
            if set(items(nbest)) <= {0, 1}:
                threads = min(threads, sum(map(len, texts)) // _BYTES_PER_THREAD)
                return encode(texts, num_threads=threads) if threads > 1 else list(map(encode, texts))
            sizes, alphas = (np.broadcast_to(x, len(texts)).tolist() for x in (nbest, alpha))
            return [
                encode(text, enable_sampling=size not in (0, 1), nbest_size=size, alpha=smoothing)
                for text, size, smoothing in zip(texts, sizes, alphas, strict=True)
            ]
        except RuntimeError as error:
            raise errors.InternalError(f"SentencePiece failed: {error}") from None


def _model(handle: Array) -> SentencepieceModel:
    if not isinstance(model := handle.item(), SentencepieceModel):
        raise errors.InvalidArgumentError(f"expected the handle of a SentencePiece model, got {model!r}")
    return model


@_op(
    "SentencepieceOp() -> (handle: resource)",
    "model: bytes = ''; container: string = ''; shared_name: string = ''; use_node_name_sharing: bool = False",
    shape=scalar_shape,
    tags=Tag.HANDLE,
)
def load(*, model: bytes, container: str, shared_name: str, use_node_name_sharing: bool, ctx: KernelContext) -> Array:
    if not (shared_name or use_node_name_sharing):
        return box(ctx.state(lambda: SentencepieceModel(model)))
    return box(ctx.env.resources.get_or_create(container, shared_name or ctx.name, lambda: SentencepieceModel(model)))


def _flat(rows: Sequence[list[Any]], dtype: Any, reverse: Array) -> Array:
    return np.fromiter(
        itertools.chain.from_iterable(map(reversed, rows) if scalar(reverse, "reverse") else rows), dtype
    )


def _token_shapes(handle: Fact, strings: Fact, *options: Fact, return_nbest: bool) -> list[Shape]:
    return [(None,), (None,) if return_nbest else splits_shape(strings)]


@_op(
    f"SentencepieceTokenizeOp{_TOKENIZE} -> (output_values: out_type, output_splits: Tsplits)",
    _TOKENIZE_ATTRS,
    shape=_token_shapes,
    tags=Tag.READS | Tag.RANDOM,
)
def tokenize(
    handle: Array, *inputs: Array, out_type: DType, Tsplits: DType, return_nbest: bool, ctx: KernelContext
) -> tuple[Array, Array]:
    model, (strings, nbest, alpha, add_bos, add_eos, reverse) = _model(handle), inputs
    gives_pieces = out_type is dtypes.string
    rows = model.encode(items(strings), nbest, alpha, return_nbest, str if gives_pieces else int, ctx.env.threads)
    rows = list(itertools.chain.from_iterable(rows)) if return_nbest else rows
    before, after = (list(map(model.piece, ids)) if gives_pieces else ids for ids in model.marks(add_bos, add_eos))
    rows = [before + row + after for row in rows] if before or after else rows
    return _flat(rows, out_type.numpy, reverse), splits_of(lengths(rows)).astype(Tsplits.numpy)


@_op(
    f"SentencepieceTokenizeWithOffsetsOp{_TOKENIZE} -> (output_values: out_type, output_splits: Tsplits, "
    "output_offset_starts: int64, output_offset_limits: int64)",
    _TOKENIZE_ATTRS,
    shape=lambda *inputs, return_nbest: [*_token_shapes(*inputs, return_nbest=return_nbest), (None,), (None,)],
    tags=Tag.READS | Tag.RANDOM,
)
def tokenize_with_offsets(
    handle: Array, *inputs: Array, out_type: DType, Tsplits: DType, return_nbest: bool, ctx: KernelContext
) -> tuple[Array, Array, Array, Array]:
    model, (strings, nbest, alpha, add_bos, add_eos, reverse) = _model(handle), inputs
    rows = model.encode(items(strings), nbest, alpha, return_nbest, "serialized_proto", ctx.env.threads)
    if return_nbest:
        rows = [best for data in rows for best in columns.Segmentations.FromString(data).nbests]
    before, after = (
        _message(id=ids, piece=map(model.piece, ids), begin=[0] * len(ids), end=[0] * len(ids))
        for ids in model.marks(add_bos, add_eos)
    )
    # Messages that follow each other merge, so all rows are read as one, with an id of no piece after each.
    after += _message(id=[_END_OF_ROW])
    found = columns.Segmentation.FromString(b"".join(before + row + after for row in rows)).pieces
    ids, starts, ends = (np.fromiter(column[:], np.int64, len(column)) for column in (found.id, found.begin, found.end))
    splits = np.append(0, np.flatnonzero(ids == _END_OF_ROW) - np.arange(len(rows)))
    values = vector(found.piece) if out_type is dtypes.string else ids[ids != _END_OF_ROW].astype(np.int32)
    if scalar(reverse, "reverse"):
        order = np.repeat(splits[:-1] + splits[1:] - 1, np.diff(splits)) - np.arange(len(values))
        values, starts, ends = values[order], starts[order], ends[order]
    return values, splits.astype(Tsplits.numpy), starts, ends


def _message(**pieces: Any) -> bytes:
    return columns.Segmentation(pieces=columns.Pieces(**pieces)).SerializeToString()


@_op(
    f"SentencepieceDetokenizeOp(sp_handle: resource, input_values: T, input_splits: Tsplits, {_OPTIONS})"
    " -> (output: string)",
    "T: int32|string = int32; Tsplits: indices = int64",
    shape=lambda handle, values, splits, *options: (total([shapes.size(splits.shape), -1]),),
)
def detokenize(handle: Array, values: Array, splits: Array, add_bos: Array, add_eos: Array, reverse: Array) -> Array:
    model, flat, order = _model(handle), items(values), -1 if scalar(reverse, "reverse") else 1
    model.marks(add_bos, add_eos)
    if values.dtype == object:
        flat = [piece.decode() for piece in flat]
    elif not all(0 <= piece_id < len(model.processor) for piece_id in set(flat)):
        raise errors.OutOfRangeError(f"the ids must lie in [0, {len(model.processor)})")
    rows = [flat[start:end][::order] for start, end in row_bounds(splits, len(flat))]
    return vector(as_bytes(model.processor.decode(row)) for row in rows)


@_op("SentencepieceVocabSizeOp(sp_handle: resource) -> (vocab_size: int32)", shape=scalar_shape)
def vocabulary_size(handle: Array) -> Array:
    return np.array(len(_model(handle).processor), np.int32)


@_op("SentencepieceIdToStringOp(sp_handle: resource, input: int32) -> (values: string)", shape=lambda _, x: x.shape)
def id_to_piece(handle: Array, ids: Array) -> Array:
    check_indices(ids, len(_model(handle).processor), "input")
    return each(_model(handle).piece, ids)


@_op("SentencepieceStringToIdOp(sp_handle: resource, input: string) -> (values: int32)", shape=lambda _, x: x.shape)
def piece_to_id(handle: Array, pieces: Array) -> Array:
    return each(_model(handle).processor.piece_to_id, pieces, np.int32)
