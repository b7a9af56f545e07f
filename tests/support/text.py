"""Texts and small tokenizer models for the tests of TensorFlow Text's ops."""

import functools
import io
import random

import numpy as np
import pytest

WORDS = [
    "the",
    "cat",
    "sat",
    "on",
    "un",
    "believ",
    "able",
    "running",
    "don't",
    "42",
    "3.14",
    "Hello",
    "WORLD",
    "##ing",
    "#",
    "[unused3]",
    "[UNK]",
    "e-mail",
]
# Accents whole and in parts, marks out of order, folds that grow, ligatures, jamo, scripts and wide spaces.
ODD = [
    *"\xe9\xc9e\u0301\u0323\u0327\xdf\u0130\u03a3\u1fb3\ufb01\u2163\xbc\u212b",
    *"\u1100\u1161\u11a8\ud55c\u4e2d\u6587\u3042\uff76\uff9e",
    *"\u0416\u05d0\u0915\u093c",
    *"\u2019\u3002\xbf$\xad\u200d\x07\x1c\t\n\xa0\u3000\U0001f600\U00020000\U0001d400",
]
BROKEN = [b"\xff", b"\x80", b"\xe4\xb8", b"\xed\xa0\x80", b"\0"]
PIECES = [
    "[UNK]",
    "the",
    "cat",
    "c",
    "un",
    "##believ",
    "##able",
    "run",
    "##ning",
    "##ing",
    "##s",
    "##a",
    "##t",
    "s",
    "e",
]
PIECES += ["don", "'", "t", ".", "4", "##2", "#", "\xe9", "##\xe9", "\u4e2d", "##\u6587", "e-mail", "hello"]


def sentence(chance, broken=True):
    kinds = [[word.encode() for word in WORDS], [b" "] * 5 + [b"  ", b", "], [x.encode() for x in ODD], BROKEN]
    weights = chance.choice([(4, 3, 0, 0), (4, 3, 3, 0), (1, 1, 9, 0), (4, 3, 3, broken)])
    return b"".join(map(chance.choice, chance.choices(kinds, weights, k=chance.randint(0, 14))))


def sentences(chance, count=12, broken=True):
    return np.array([sentence(chance, broken) for _ in range(count)], object)


def tensorflow_text():
    return pytest.importorskip("tensorflow_text", reason="TensorFlow Text has no build for this platform")


@functools.cache
def sentencepiece_model(kind):
    import sentencepiece

    written, chance = io.BytesIO(), random.Random(0)
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(" ".join(chance.choices(WORDS + ODD[:9], k=9)) for _ in range(100)),
        model_writer=written,
        model_type=kind,
        byte_fallback=kind == "bpe",
        vocab_size=330 if kind == "bpe" else 70,
        hard_vocab_limit=False,
        num_threads=1,
        minloglevel=2,
    )
    return written.getvalue()


@functools.cache
def fast_wordpiece_model(**options):
    tensorflow_text()
    from tensorflow_text.core.pybinds import pywrap_fast_wordpiece_tokenizer_model_builder as builder

    given = {"max_bytes": 12, "indicator": "##", "unknown": "[UNK]", "is_split": False, "detokenizes": True} | options
    return np.frombuffer(builder.build_fast_wordpiece_model(PIECES, *given.values()), np.uint8)


@functools.cache
def fast_sentencepiece_models():
    """The tokenizer's and the detokenizer's."""
    tensorflow_text()
    from tensorflow_text.core.pybinds import pywrap_model_converter as converter

    conversions = converter.convert_sentencepiece_model, converter.convert_sentencepiece_model_for_decoder
    return [np.frombuffer(convert(sentencepiece_model("unigram")), np.uint8) for convert in conversions]


@functools.cache
def fast_normalizer_model(lowers):
    tensorflow_text()
    from tensorflow_text.core.pybinds import pywrap_fast_bert_normalizer_model_builder as builder

    return np.frombuffer(builder.build_fast_bert_normalizer_model(lowers), np.uint8)
