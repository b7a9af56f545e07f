"""The kernels of SentencePiece's fast form give the reference kernel's ids, on any bytes."""

import random

import numpy as np
import pytest

import tensorlet as tl
from tensorlet.ops.text.models import Unigrams
from tests.compiler.backends.native.support import assert_matches_numpy
from tests.support.text import ODD, WORDS, fast_sentencepiece_models

PARTS = [*(word.encode() for word in WORDS + ODD), b" ", b"  ", b"\t", b"\r\n", b"\0", b"\xe2\x96", b"\xff"]


@pytest.mark.parametrize("seed", range(12))
def test_any_text_gives_the_reference_ids_under_any_options(seed, monkeypatch):
    chance, model = random.Random(seed), fast_sentencepiece_models()[0]
    add_bos, add_eos, reverse, *spaces = (chance.random() < 0.5 for _ in range(6))
    changes = dict(zip(("adds_space", "joins_spaces", "marks_spaces"), spaces, strict=True))
    changes |= chance.choice([{}, {"replaceable": None, "replacements": b""}, {"unknown_id": -1}])
    changed = Unigrams.read(model)._replace(**changes)
    monkeypatch.setattr(Unigrams, "read", lambda given: changed)
    texts = np.array([b"".join(chance.choices(PARTS, k=chance.randrange(12))) for _ in range(300)], object)
    tokenize = getattr(tl.raw_ops, "TFText>FastSentencepieceTokenize")
    assert_matches_numpy(lambda x: list(tokenize(model, x, 0, 0.0, add_bos, add_eos, reverse)), texts)
