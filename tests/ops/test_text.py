"""Exported tokenizers against TensorFlow Text, and what no sample of a single op shows."""

import random
import time
import unicodedata

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorlet as tl
from tensorlet.core import errors
from tensorlet.core.apply import raw
from tensorlet.ops.strings.flat_patterns import compile_re2, flat_form
from tests.ops.samples import Case, Scenario
from tests.support import oracle
from tests.support.text import (
    PIECES,
    fast_normalizer_model,
    fast_wordpiece_model,
    sentencepiece_model,
    sentences,
    tensorflow_text,
)


def static_table():
    return tf.lookup.StaticVocabularyTable(tf.lookup.KeyValueTensorInitializer(PIECES, np.arange(len(PIECES))), 1)


def mutable_table():
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    table.insert(PIECES, np.arange(len(PIECES)) - 2)
    return table


class Words:
    """Word pieces of the words between spaces, which may be long, and need not be UTF-8."""

    def __init__(self, text, table):
        self.table, self.words = table, text.WhitespaceTokenizer()
        self.pieces = text.WordpieceTokenizer(
            table, max_bytes_per_word=9, max_chars_per_token=4, token_out_type=tf.string
        )

    def tokenize_with_offsets(self, texts):
        return self.pieces.tokenize_with_offsets(self.words.tokenize(texts))


TOKENIZERS = {
    "bert": lambda text: text.BertTokenizer(static_table(), lower_case=True),
    "words": lambda text: Words(text, mutable_table()),
    "fast_wordpiece": lambda text: text.FastWordpieceTokenizer(
        model_buffer=fast_wordpiece_model().tobytes(), token_out_type=tf.string
    ),
    "fast_bert": lambda text: text.FastBertTokenizer(
        fast_bert_normalizer_model_buffer=fast_normalizer_model(True).tobytes(),
        fast_wordpiece_model_buffer=fast_wordpiece_model().tobytes(),
    ),
    "sentencepiece": lambda text: text.SentencepieceTokenizer(sentencepiece_model("unigram"), add_eos=True),
}


def assert_same(got, expected):
    for key, tensor in expected.items():
        oracle.assert_same_array(got[key].numpy(), tensor.numpy(), note=key)


@pytest.mark.parametrize("name", TOKENIZERS)
def test_an_exported_tokenizer_gives_tensorflows_tokens_and_offsets(name, tmp_path):
    module = tf.Module()
    module.tokenizer = tokenizer = TOKENIZERS[name](tensorflow_text())
    module.table = getattr(tokenizer, "table", None)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "texts")])
    def serve(texts):
        parts = tf.nest.flatten(tokenizer.tokenize_with_offsets(texts), expand_composites=True)
        return {str(index): part for index, part in enumerate(parts)}

    tf.saved_model.save(module, tmp_path, serve)
    chance = random.Random(0)
    # A run of one character has several segmentations of one score.
    ties = np.array([character * size for character in (b"#", b"n", b"4") for size in range(40)], object)
    requests = [sentences(chance, 300, broken=False), sentences(chance, 100), ties, sentences(chance, 0)]
    saved_again = tl.load(tmp_path)
    tl.save({"base": saved_again}, tmp_path / "again", saved_again.signatures["serving_default"])
    assert_same(tf.saved_model.load(tmp_path / "again").signatures["serving_default"](tf.constant(ties)), serve(ties))
    for backend, folder in (("native", tmp_path / "again"), ("numpy", tmp_path)):
        model = tl.load(folder, backend=backend)
        for texts in requests:
            assert_same(model.signatures["serving_default"](texts=texts), serve(tf.constant(texts, tf.string)))


def test_every_code_point_has_tensorflows_script():
    case = Case(np.arange(0x110000, dtype=np.int32))
    assert np.array_equal(oracle.ours("UnicodeScript", case)[0], oracle.theirs("UnicodeScript", case)[0])


def test_every_character_that_python_knows_is_folded_as_tensorflow_folds_it():
    known = (chr(point) for point in range(0x20000) if unicodedata.category(chr(point)) not in ("Cn", "Cs"))
    case = Case(np.array([character.encode() for character in known], object))
    oracle.assert_same_outcome(oracle.ours("CaseFoldUTF8", case), oracle.theirs("CaseFoldUTF8", case))


TERMS = st.tuples(
    st.sampled_from(["a", "b", ".", r"\s", r"\W", r"\pL", "[^a]", "[[:alpha:]é]", r"\x{1F600}", r"\.", "é", "$"]),
    st.sampled_from(["", "", "?", "*", "+"]),
).map("".join)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(TERMS, min_size=1, max_size=3).map("".join), min_size=1, max_size=3).map("|".join),
    st.lists(st.text("ab .\né\u4e2d", max_size=12), max_size=8),
)
def test_a_flat_pattern_matches_where_re2_does(pattern, texts):
    if flat := flat_form(pattern.encode()):
        for text in map(str.encode, texts):
            simple, prepared = flat.prepare(text)
            found = [part if isinstance(part, bytes) else part.encode() for part in simple.findall(prepared)]
            assert found == compile_re2(pattern.encode()).findall(text)


@pytest.mark.parametrize("pattern", [rb"(a|b)c", rb"a+?", rb"a*", rb"a{2}", rb"^a", rb"(a)|(b)", rb"a+a+b", rb"(?i)a"])
def test_other_patterns_are_left_to_re2(pattern):
    assert flat_form(pattern) is None


def test_a_pattern_that_would_backtrack_takes_linear_time():
    start = time.process_time()
    tokens, *_ = oracle.ours("RegexSplitWithOffsets", Case((b" " * 300_000,), rb"(\s+x)", b""))
    assert len(tokens) == 1
    assert time.process_time() - start < 20  # Python's engine would take minutes.


def test_a_delimiter_that_matches_nothing_is_refused():
    """TensorFlow Text never returns."""
    with oracle.numpy_mode(), pytest.raises(errors.InvalidArgumentError, match="matches an empty text"):
        raw.RegexSplitWithOffsets(["ab"], "(x*)", "")


@pytest.mark.parametrize("backend", ["native", "numpy"])
def test_a_damaged_tokenizer_model_gives_tokens_or_an_error(backend):
    whole, chance, refused = fast_wordpiece_model(), np.random.default_rng(0), 0
    for trial in range(12):
        model = whole[: chance.integers(len(whole))].copy() if trial % 3 == 0 else whole.copy()
        places = chance.integers(len(model) if trial % 2 else 100, size=len(model) // 4 if trial % 2 else 6)
        model[places] = chance.integers(256, size=len(places))
        tokenize = tl.function(lambda x, model=model: raw.FastWordpieceTokenizeWithOffsets(x, model))
        try:
            with tl.Context(backend=backend):
                tokenize(tl.constant(sentences(random.Random(trial))))
        except errors.InvalidArgumentError:
            refused += 1
    assert refused


def test_sampled_segmentations_vary_and_spell_the_text():
    with oracle.numpy_mode():
        handle = raw.SentencepieceOp(model=sentencepiece_model("unigram"))
        ids, splits = raw.SentencepieceTokenizeOp(handle, ["the cat sat"] * 40, -1, 0.1, False, False, False)
        texts = raw.SentencepieceDetokenizeOp(handle, ids, splits, False, False, False)
    assert set(texts.numpy()) == {b"the cat sat"}
    assert len(set(np.diff(splits.numpy()))) > 1


def test_the_best_segmentations_are_tensorflows():
    def best(ops):
        handle = ops.SentencepieceOp(model=sentencepiece_model("unigram"), shared_name="sample_unigram")
        options = {"nbest_size": 3, "alpha": 1.0, "add_bos": True, "add_eos": False, "reverse": False}
        return ops.SentencepieceTokenizeWithOffsetsOp(
            sp_handle=handle, input=["the", "cat on"], return_nbest=True, **options
        )

    oracle.assert_same_outcome(oracle.ours("", Scenario(best)), oracle.theirs("", Scenario(best)))
