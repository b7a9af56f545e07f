"""Lowerings of the tokenizers that make a string for each word, which costs Python more than finding the words."""

import enum
from typing import Any

import numpy as np

from tensorlet.compiler.backends.native.assembler import Assembler, Value
from tensorlet.compiler.backends.native.sparse import splits_as
from tensorlet.compiler.backends.native.strings import text
from tensorlet.compiler.backends.native.table import lowering
from tensorlet.core import dtypes
from tensorlet.core.facts import Fact

# The kernel joins a piece and the suffix indicator on its stack.
_MAX_KEY_BYTES = 1024


class _Variant(enum.IntEnum):
    WORDS, PATTERN, WHITESPACE = range(3)


def _constant(x: Value) -> Any:
    return x.fact.value


def _split(code: Assembler, x: Value, roles: Any, variant: _Variant) -> list[Value]:
    tables = code.array(roles.edges, np.int32), code.array(roles.roles, np.uint8)
    return code.emit_many("split_at_characters", [x, *tables], 4, variant)


def _pattern_roles(x: Fact, *patterns: Fact) -> Any:
    from tensorlet.ops.text.roles import pattern_roles

    known = [fact.value.item() for fact in patterns if fact.value is not None and fact.rank == 0]
    return pattern_roles(*known) if len(known) == 2 else None


@lowering("RegexSplitWithOffsets", when=lambda *facts: _pattern_roles(*facts) is not None)
def _split_by_pattern(code: Assembler, x: Value, *patterns: Value) -> list[Value]:
    roles = _pattern_roles(x.fact, *(pattern.fact for pattern in patterns))
    tokens, splits, *offsets = _split(code, x, roles, _Variant.PATTERN)
    return [tokens, *offsets, splits]


@lowering("TFText>WhitespaceTokenizeWithOffsetsV2", when=lambda x, config: config.value is not None and not config.rank)
def _split_at_spaces(code: Assembler, x: Value, config: Value) -> list[Value]:
    from tensorlet.ops.text.roles import space_roles

    tokens, splits, *offsets = _split(code, x, space_roles(_constant(config).item()), _Variant.WHITESPACE)
    return [tokens, splits, *(splits_as(code, offset, dtypes.int32) for offset in offsets)]


def _is_usual_wordpiece(
    words: Fact,
    table: Fact,
    *,
    suffix_indicator: bytes,
    max_bytes_per_word: int,
    use_unknown_token: bool,
    split_unknown_characters: bool,
    output_row_partition_type: str,
) -> bool:
    fits = 0 <= max_bytes_per_word <= _MAX_KEY_BYTES - len(suffix_indicator)
    return fits and use_unknown_token and not split_unknown_characters and output_row_partition_type == "row_splits"


@lowering("WordpieceTokenizeWithOffsets", when=_is_usual_wordpiece)
def _wordpiece(
    code: Assembler,
    words: Value,
    table: Value,
    *,
    suffix_indicator: bytes,
    max_bytes_per_word: int,
    max_chars_per_token: int,
    unknown_token: bytes,
) -> list[Value]:
    inputs = [table, words, text(code, [suffix_indicator, unknown_token])]
    reach = max_chars_per_token if max_chars_per_token > 0 else _MAX_KEY_BYTES
    return code.emit_many("wordpiece_by_table", inputs, 4, max_bytes_per_word, reach)


def _is_readable(model: Fact, kind: str) -> bool:
    """Whether the model is a constant. A damaged one raises, which leaves it to the reference kernel to report."""
    from tensorlet.ops.text import models

    return model.value is not None and bool(getattr(models, kind).read(model.value))


@lowering("FastBertNormalize", when=lambda x, model: _is_readable(model, "Normalizer"))
def _normalize(code: Assembler, x: Value, given: Value, *, get_offsets: bool) -> list[Value]:
    from tensorlet.ops.text.models import Normalizer

    model = Normalizer.read(_constant(given))
    inputs = [x, code.array(model.trie, np.uint32), code.array(model.pool, np.uint8)]
    return code.emit_many("map_characters", inputs, 3, model.nul, get_offsets)


@lowering("FastWordpieceTokenizeWithOffsets", when=lambda x, model: _is_readable(model, "Wordpieces"))
def _fast_wordpiece(code: Assembler, x: Value, given: Value) -> list[Value]:
    from tensorlet.ops.text.models import Wordpieces
    from tensorlet.ops.text.roles import bert_roles

    model, origins = Wordpieces.read(_constant(given)), list[Value]()
    if model.splits_words:
        x, rows, *origins, _ = _split(code, x, bert_roles(), _Variant.WORDS)
    inputs = [code.array(model.trie, np.uint32), x, text(code, [model.indicator, model.unknown]), *origins]
    args = model.max_bytes, model.suffix_root, model.unknown_id
    pieces, splits, starts, ends, ids = code.emit_many("wordpiece_by_trie", inputs, 5, *args)
    if model.splits_words:
        splits = code.emit("gather", [splits, rows, code.array(0)], 0)
    return [pieces, ids, splits, starts, ends]


def _is_known_unigram(model: Fact, x: Fact, nbest: Fact, alpha: Fact, *flags: Fact, out_type: dtypes.DType) -> bool:
    are_known = all(flag.value is not None and flag.rank == 0 for flag in flags)
    return out_type is dtypes.int32 and are_known and _is_readable(model, "Unigrams")


@lowering("TFText>FastSentencepieceTokenize", when=_is_known_unigram)
def _unigrams(code: Assembler, given: Value, x: Value, *options: Value, Tsplits: dtypes.DType) -> list[Value]:
    from tensorlet.ops.text.models import Unigrams

    model = Unigrams.read(_constant(given))
    add_bos, add_eos, reverse = (bool(_constant(flag)) for flag in options[2:])
    replaceable = code.array([] if model.replaceable is None else model.replaceable.units, np.uint32)
    inputs = [x, replaceable, code.array(np.frombuffer(model.replacements, np.uint8), np.uint8)]
    x = code.emit("normalize_for_unigrams", inputs, model.adds_space, model.joins_spaces, model.marks_spaces)
    inputs = [x, code.array(model.pieces.units, np.uint32), code.array(model.scores, np.float32)]
    inputs += [code.array([model.start_id] * add_bos), code.array([model.end_id] * add_eos)]
    args = model.unknown_id, model.unknown_score, model.first_id, reverse
    ids, splits = code.emit_many("likeliest_unigrams", inputs, 2, *args)
    return [ids, splits_as(code, splits, Tsplits)]
