"""Tokenizers that a model steers: it says of each character whether it starts a token."""

import re
from collections.abc import Sequence

from tensorlet.core import errors, shapes
from tensorlet.core.dtypes import Array
from tensorlet.core.registry import op
from tensorlet.ops.strings.common import items, row_bounds, scalar, show
from tensorlet.ops.text import tokens
from tensorlet.ops.text.characters import WHITE_SPACE
from tensorlet.ops.text.tokens import Token, Tokens

# The first byte alone says how long a character is.
_CHARACTER = re.compile(rb"(?s)[\xc0-\xdf].?|[\xe0-\xef].{0,2}|[\xf0-\xff].{0,3}|.")
_SPACES = frozenset(map(str.encode, WHITE_SPACE))


def _tokenize(text: bytes, starts_token: Sequence[bool], splits_at_spaces: bool) -> list[Token]:
    characters = _CHARACTER.findall(text)
    if len(characters) > len(starts_token):
        raise errors.InvalidArgumentError(f"{len(starts_token)} labels are too few for the text {show(text)}")
    found: list[tuple[list[bytes], list[int]]] = []
    offset, must_start = 0, True
    for character, starts in zip(characters, starts_token, strict=False):
        if character in _SPACES:
            must_start |= splits_at_spaces
        else:
            if starts or must_start:
                found.append(([], [offset, offset]))
            found[-1][0].append(character)
            found[-1][1][1], must_start = offset + len(character), False
        offset += len(character)
    return [(b"".join(parts), start, end) for parts, (start, end) in found]


@op(
    "SplitMergeTokenizeWithOffsets(input_values: string, labels: int32, row_splits: int32)"
    " -> (output_values: string, output_row_splits: int64, start_values: int64, limit_values: int64)",
    "force_split_at_break_character: bool = True",
    shape=tokens.token_shapes,
)
def split_by_labels(strings: Array, labels: Array, splits: Array, *, force_split_at_break_character: bool) -> Tokens:
    rows, starts = row_bounds(splits, labels.size), items(labels == 0)
    if len(rows) != strings.size:
        raise errors.InvalidArgumentError(f"there are {len(rows)} rows of labels for {strings.size} texts")
    pairs = zip(items(strings), rows, strict=True)
    return tokens.from_rows([_tokenize(text, starts[a:b], force_split_at_break_character) for text, (a, b) in pairs])


@op(
    "TokenizerFromLogits(strings: string, logits: float32, force_split_at_break_character: bool)"
    " -> (output_values: string, row_splits: int64, start_values: int64, limit_values: int64)",
    shape=tokens.token_shapes,
)
def split_by_logits(strings: Array, logits: Array, force: Array) -> Tokens:
    shapes.merge(logits.shape, (strings.size, None, 2))
    pairs = zip(items(strings), (logits[..., 0] > logits[..., 1]).tolist(), strict=True)
    is_forced = scalar(force, "force_split_at_break_character")
    return tokens.from_rows([_tokenize(text, starts, is_forced) for text, starts in pairs])
