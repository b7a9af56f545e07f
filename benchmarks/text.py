"""Times exported tokenizers beside TensorFlow Text, on the prose of Python's own manual.

python3 scripts/dev.py bench text [--seconds 0.5] [--only bert] [--batches 1 256]

The vocabularies come from one half of the prose and the requests from the other. No request is sent twice in a row.
"""

import argparse
import collections
import io
import itertools
import re
import statistics
import tempfile
import time
from pydoc_data.topics import topics

import numpy as np
import sentencepiece
import tensorflow as tf
import tensorflow_text as text

import tensorlet as tl
from benchmarks.report import table

WORDS_PER_TEXT = 32
ACCENTS = str.maketrans({"e": "é", "u": "ü", "'": "\u2019"})


def corpus():
    words = " ".join(topics.values()).split()
    lines = [" ".join(words[at : at + WORDS_PER_TEXT]) for at in range(0, len(words), WORDS_PER_TEXT)]
    return lines[::2], lines[1::2]


def word_pieces(lines):
    """Common words, common endings and all characters, so that about one word in six needs several pieces."""
    counts = collections.Counter(re.findall(r"[a-z]+|\S", " ".join(lines).lower()))
    endings = collections.Counter(f"##{word[-size:]}" for word in counts for size in (2, 3, 4) if len(word) > size)
    characters = sorted(set("".join(counts)))
    common = [piece for counter in (counts, endings) for piece, _ in counter.most_common(600)]
    return list(dict.fromkeys(["[UNK]", *common, *characters, *(f"##{x}" for x in characters)]))


def bert(lines):
    pieces = word_pieces(lines)
    entries = tf.lookup.KeyValueTensorInitializer(pieces, np.arange(len(pieces)))
    return text.BertTokenizer(tf.lookup.StaticVocabularyTable(entries, 1), lower_case=True)


def unigram_model(lines):
    written = io.BytesIO()
    options = {"vocab_size": 1000, "minloglevel": 2, "num_threads": 1}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(lines), model_writer=written, **options)
    return written.getvalue()


TOKENIZERS = {
    "bert": bert,
    "fast_bert": lambda lines: text.FastBertTokenizer(word_pieces(lines), lower_case_nfd_strip_accents=True),
    "sentencepiece": lambda lines: text.SentencepieceTokenizer(unigram_model(lines)),
    "fast_sentencepiece": lambda lines: text.FastSentencepieceTokenizer(unigram_model(lines)),
    "whitespace": lambda lines: text.WhitespaceTokenizer(),
    "unicode_script": lambda lines: text.UnicodeScriptTokenizer(),
}


def export(tokenizer, folder):
    """Tokens that are strings become hashed ids, as a model would go on to use them."""

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "texts")])
    def serve(texts):
        tokens = tokenizer.tokenize(texts).merge_dims(1, -1)
        if tokens.dtype == tf.string:
            tokens = tokens.with_values(tf.strings.to_hash_bucket_fast(tokens.values, 1 << 20))
        return {"ids": tokens.to_tensor()}

    module = tf.Module()
    module.tokenizer = tokenizer
    tf.saved_model.save(module, folder, serve)


def median_seconds(call, requests, seconds):
    times, coming = [], itertools.cycle(requests)
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or len(times) < 5:
        call(next(coming))
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def compare(folder, requests, seconds):
    """The time of one request in TensorFlow and here, from an array of bytes to an array of ids."""
    models = tf.saved_model.load(folder), tl.load(folder)
    theirs, ours = (model.signatures["serving_default"] for model in models)
    calls = (lambda x: theirs(texts=tf.constant(x))["ids"].numpy()), (lambda x: ours(texts=x)["ids"].numpy())
    for request in requests[:8]:
        np.testing.assert_array_equal(*(call(request) for call in calls))
    return [median_seconds(call, requests, seconds) for call in calls]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=0.5, help="how long to time each case")
    parser.add_argument("--only", nargs="+", choices=TOKENIZERS, default=list(TOKENIZERS))
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 256])
    arguments = parser.parse_args()
    seen, unseen = corpus()
    kinds = {"ASCII": unseen, "accented": [line.translate(ACCENTS) for line in unseen]}
    rows = []
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as folder:
            export(TOKENIZERS[name](seen), folder)
            for (kind, lines), batch in itertools.product(kinds.items(), arguments.batches):
                texts = np.array([line.encode() for line in lines], object)
                requests = list(texts[: len(texts) // batch * batch].reshape(-1, batch))
                theirs, ours = compare(folder, requests, arguments.seconds)
                rows.append(
                    [name, kind, str(batch), f"{theirs * 1e3:.3f}", f"{ours * 1e3:.3f}", f"{theirs / ours:.1f}"]
                )
    print(table(["Tokenizer", "Text", "Batch", "TensorFlow Text, ms", "Tensorlet, ms", "Speed-up"], rows))


if __name__ == "__main__":
    main()
