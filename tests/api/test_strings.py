"""`tl.strings`, against TensorFlow."""

import numpy as np

from tests.support.expressions import Ragged, check, lines


def text(*values):
    return np.char.encode(np.array(values)).astype(object)


INPUTS = {
    "line": np.array(" Größe  ist 1,5".encode(), object),
    "v": text("a b", "", "Ünï,,cödé x"),
    "m": text(["a b", "c", "d"], ["", "e f g", "it's"]),
    "r": Ragged(text("a b", "C", "é", " d ", "e"), [[0, 4, 4, 5]]),
    "codes": Ragged(np.int32([72, 228, 0x1F60A, 0xD800, 1040]), [[0, 1, 3], [0, 2, 2, 5]]),
    "x": np.float32([[1.5, -20], [3e-5, 4e9]]),
    "pattern": np.array(b"[a-c]", object),
}


@lines("""
    tf.strings.as_string(x), tf.strings.as_string(x, 2, True, width=12, fill='0'), tf.as_string(codes, width=3)
    flat: tf.strings.to_number(tf.strings.as_string(x, shortest=True)), tf.strings.to_number(['12', '-3'], tf.int64)
    [f(s) for f in (tf.strings.length, tf.strings.lower, tf.strings.upper, tf.strings.strip) for s in (v, r)]
    tf.strings.length(v, 'UTF8_CHAR'), tf.strings.lower(v, 'utf-8'), tf.strings.upper(r, encoding='utf-8')
    tf.strings.substr(line, [1, -3], [4, 9], 'UTF8_CHAR'), tf.strings.substr(r, 0, 1)
    tf.strings.regex_full_match(r, 'a.*'), tf.strings.regex_full_match(m, pattern)
    tf.strings.regex_replace(r, '(.) ', r'<\\1>'), tf.strings.regex_replace(m, pattern, '-', replace_global=False)
    tf.strings.to_hash_bucket(v, 99), tf.strings.to_hash_bucket_fast(r, 99)
    tf.strings.to_hash_bucket_strong(r, 99, [1, 2])
    tf.strings.unicode_script(codes), tf.strings.unicode_transcode(v, 'UTF-8', 'UTF-16-BE')
    [tf.strings.split(s) for s in (line, v, m, r)], tf.strings.split(v, ',', 1), tf.strings.split(r[..., None], ' ')
    [tf.strings.bytes_split(s) for s in (line, v, m, r)]
    [tf.strings.unicode_decode(s, 'UTF-8') for s in (line, v, m, r)]
    tf.strings.unicode_decode_with_offsets([b'a\\xff\\x01'], 'UTF-8', 'replace', 63, True)
    [tf.strings.unicode_split(s, 'UTF-8') for s in (line, m)], tf.strings.unicode_split_with_offsets(r, 'UTF-8')
    tf.strings.unicode_encode(codes, 'UTF-8'), tf.strings.unicode_encode(codes.flat_values, 'UTF-16-BE', 'ignore')
    tf.strings.unicode_encode([[[65, 66]], [[67, 68]]], 'UTF-8'), tf.strings.unicode_encode(codes[..., None], 'UTF-8')
    tf.strings.join([v, 'x', v], '-'), tf.strings.join([r, r]), tf.strings.unsorted_segment_join(v, [1, 0, 1], 3, '+')
    [tf.strings.reduce_join(s, a, separator='|') for s in (m, r) for a in (None, 0, -1)]
    tf.strings.reduce_join(m, [0, 1], True), tf.strings.reduce_join(tf.strings.split(r), 1, True)
    [tf.strings.ngrams(s, 2) for s in (v, m, r, tf.strings.split(r))]
    tf.strings.ngrams(r, [1, 3], '_', ('<', '>')), tf.strings.ngrams(r, 4, ' ', '#', 1, True)
    tf.strings.format('{} and {}', (x, m)), tf.strings.format('%', tf.range(9), '%', 2), tf.strings.format('none', [])
    tf.strings.format('{}: {} {}', [r, x, codes], summarize=1), tf.strings.format('{}', tf.strings.split(m))
    !tf.strings.to_number('x')
    !tf.strings.ngrams(line, 2)
    !tf.strings.ngrams(v, 2, padding_width=1)
    !tf.strings.format('{}', [x, x])
    !tf.strings.unicode_decode(b'\\xff', 'UTF-8', 'strict')
""")
def test_strings(line):
    check(line, INPUTS)
