"""Each pipeline is written once, for a module `t` that is TensorFlow or Tensorlet."""

import collections
import gzip
import types

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorlet as tl

Point = collections.namedtuple("Point", "x y")
MATRIX = np.arange(12, dtype=np.float32).reshape(6, 2)
WORDS = ["a", "", "bc", "a", "d\0"]


def numbers(t, *args):
    return t.data.Dataset.range(*args)


def slices(t, value):
    return t.data.Dataset.from_tensor_slices(value)


def lengths(t, *counts):
    return slices(t, list(counts)).map(lambda n: t.fill([n], n))


def sparse(t):
    return t.SparseTensor([[0, 1], [0, 2], [2, 0]], [1.0, 2.0, 3.0], [3, 4])


def ragged(t):
    return t.RaggedTensor.from_row_splits([1, 2, 3, 4], [0, 2, 2, 3, 4])


def checked(t, x):
    return t.raw_ops.CheckNumerics(tensor=1 / x, message="no")


def pairs(t):
    spec = t.TensorSpec([], t.int32), {"s": t.TensorSpec([None], t.string)}
    return t.data.Dataset.from_generator(lambda n: ((i, {"s": ["a"] * i}) for i in range(n)), None, None, [3], spec)


def buckets(t, **options):
    return lengths(t, 1, 5, 2, 7, 3, 4, 1).bucket_by_sequence_length(lambda x: t.size(x), [3, 8], [2, 3, 1], **options)


def drawn(t, count):
    return numbers(t, count).map(lambda _: t.random.uniform([], seed=3))


def unoptimized(t):
    options = t.data.Options()
    options.experimental_optimization.apply_default_optimizations = False
    return options


def twice(dataset, join):
    return join(dataset, dataset)


PIPELINES = {
    "tensors": lambda t: t.data.Dataset.from_tensors(([1, 2], {"b": "x", "a": None}, Point(1.5, [[True]]))),
    "slices": lambda t: slices(t, ({"m": MATRIX[:5], "w": WORDS}, [[1], [2], [3], [4], [5]])),
    "no slices": lambda t: slices(t, MATRIX[:0]).repeat(),
    "range": lambda t: t.data.Dataset.range(7, -3, -3, output_type=t.float32),
    "long range": lambda t: numbers(t, 3000).skip(1020).take(9),
    "counter": lambda t: t.data.Dataset.counter(2, -3, t.int32).take(4),
    "random": lambda t: t.data.Dataset.random(4).take(3),
    "rerandomized": lambda t: t.data.Dataset.random(4, True).take(3),
    "map": lambda t: slices(t, (MATRIX, MATRIX[:, 0])).map(lambda x, y: [x * y, {"n": 1, "p": Point(x, "s")}]),
    "map of a named tuple": lambda t: slices(t, Point([1, 2], [3, 4])).map(lambda p: p.x + p.y, t.data.AUTOTUNE),
    "filter": lambda t: numbers(t, 9).filter(lambda x: x % 3 == 1),
    "take_while": lambda t: numbers(t, 9).take_while(lambda x: x < 4),
    "flat_map": lambda t: numbers(t, 4).flat_map(lambda n: numbers(t, n).map(lambda i: i + 10 * n)),
    "parallel interleave": lambda t: numbers(t, 7).interleave(lambda n: numbers(t, 9 * n, 9 * n + n % 4), 3, 2, 2),
    "autotuned cycle": lambda t: numbers(t, 7).interleave(lambda n: numbers(t, n), num_parallel_calls=t.data.AUTOTUNE),
    "cycle of one call": lambda t: numbers(t, 4).interleave(lambda n: numbers(t, n), num_parallel_calls=1),
    "scan": lambda t: numbers(t, 4).scan(np.zeros(0, np.int64), lambda s, x: (t.concat([s, [x]], 0), s)),
    "batch": lambda t: slices(t, (WORDS, [[w] for w in WORDS], MATRIX[:5])).batch(2),
    "whole batches": lambda t: numbers(t, 7).batch(3, True, 2).unbatch(),
    "long batch": lambda t: numbers(t, 9000).batch(5000).map(t.reduce_sum),
    "uneven batch": lambda t: lengths(t, 1, 2, 3, 3).batch(2),
    "padded": lambda t: lengths(t, 1, 3, 0).map(lambda x: (x, {"s": t.fill(t.shape(x), "a"), "n": 2})).padded_batch(2),
    "padded to a shape": lambda t: lengths(t, 1, 3, 2).padded_batch(2, 4, -1, True),
    "padded too little": lambda t: lengths(t, 1, 3).padded_batch(2, [2]),
    "ragged batch": lambda t: lengths(t, 1, 3, 2).map(lambda x: (x, x[None], x[:, None], x[0])).ragged_batch(2),
    "rebatch": lambda t: numbers(t, 11).batch(4).rebatch([1, 5]),
    "windows": lambda t: slices(t, (MATRIX, [1, 2, 3, 4, 5, 6])).window(3, 2),
    "groups": lambda t: numbers(t, 11).group_by_window(lambda x: 2 - x % 3, lambda key, rows: rows.batch(9), 3),
    "buckets": buckets,
    "buckets to their boundaries": lambda t: buckets(t, pad_to_bucket_boundary=True, padding_values=-1),
    "shuffle": lambda t: numbers(t, 40).shuffle(7, 3),
    "long shuffle": lambda t: numbers(t, 2100).shuffle(t.data.UNKNOWN_CARDINALITY, 0).batch(700),
    "one shuffle": lambda t: numbers(t, 9).shuffle(20, 3, False).repeat(2),
    "shuffle and repeat": lambda t: numbers(t, 9).shuffle(4, 3).repeat(2),
    "shuffle, batch and repeat": lambda t: numbers(t, 9).shuffle(4, 3).batch(5).repeat(2),
    "cached shuffle": lambda t: numbers(t, 9).shuffle(9, 1).cache().prefetch(2),
    "seeded map": lambda t: (
        drawn(t, 2).repeat(2).map(lambda x: (x, t.random.uniform([], 0, 9, t.int32, 3))).prefetch(1)
    ),
    "seeded filter": lambda t: numbers(t, 9).filter(lambda _: t.random.uniform([], seed=3) > 0.5),
    "seeded inner maps": lambda t: numbers(t, 2).interleave(lambda _: drawn(t, 2), 2),
    "seeded map, zipped with itself": lambda t: twice(drawn(t, 3), t.data.Dataset.zip),
    "seeded map, joined to itself": lambda t: twice(drawn(t, 3), t.data.Dataset.concatenate),
    "zip": lambda t: t.data.Dataset.zip({"a": numbers(t, 3), "b": (slices(t, WORDS).repeat(), numbers(t, 9))}),
    "concatenate": lambda t: slices(t, MATRIX).concatenate(slices(t, MATRIX.T)),
    "enumerate": lambda t: slices(t, WORDS).unique().enumerate(5),
    "errors": lambda t: slices(t, [1.0, 0.0, 2.0]).map(lambda x: checked(t, x)).enumerate().prefetch(1),
    "ignored errors": lambda t: slices(t, [1.0, 0.0, 2.0]).map(lambda x: checked(t, x)).ignore_errors().batch(2),
    "choices": lambda t: t.data.Dataset.choose_from_datasets(
        [numbers(t, 2), numbers(t, 5, 9)], numbers(t, 2).repeat(4)
    ),
    "samples": lambda t: t.data.Dataset.sample_from_datasets([numbers(t, 6), numbers(t, 6, 15)], [0.3, 0.7], 5),
    "sparse": lambda t: slices(t, sparse(t)).map(lambda x: (x, t.size(x.values))).batch(2),
    "sparse rows": lambda t: t.data.Dataset.from_tensors(sparse(t)).unbatch(),
    "ragged": lambda t: slices(t, ragged(t)).batch(2).batch(2),
    "ragged rows": lambda t: t.data.Dataset.from_tensors(ragged(t)).repeat(2).unbatch().map(lambda row: row + 1),
    "asserted length": lambda t: numbers(t, 3).apply(t.data.experimental.assert_cardinality(3)),
    "options": lambda t: numbers(t, 3).with_options(t.data.Options()).batch(2),
    "unfused before": lambda t: numbers(t, 5).with_options(unoptimized(t)).shuffle(5, 1).repeat(2),
    "unfused after": lambda t: numbers(t, 5).shuffle(5, 1).repeat(2).batch(3).with_options(unoptimized(t)),
    "generator": pairs,
    "generator of the wrong shape": lambda t: t.data.Dataset.from_generator(lambda: [[1, 2]], t.int64, [3]),
    "list": lambda t: t.data.experimental.from_list([(1, "a"), (2, "b"), (3, "c")]),
}


def plain(value):
    if isinstance(value, tuple | dict):
        items = sorted(value.items()) if isinstance(value, dict) else enumerate(value)
        return type(value).__name__, [(key, plain(item)) for key, item in items]
    if hasattr(value, "element_spec"):
        return list(map(plain, value))
    if hasattr(value, "dense_shape"):
        return plain((value.indices, value.values, value.dense_shape))
    if hasattr(value, "row_splits"):
        return plain((value.values, value.row_splits))
    return value if value is None else (value.dtype.name, list(value.shape), np.array(value.numpy(), object).tolist())


def outline(spec):
    if isinstance(spec, tuple | dict):
        return [outline(item) for item in (spec if isinstance(spec, tuple) else map(spec.get, sorted(spec)))]
    if hasattr(spec, "element_spec") or not hasattr(spec, "dtype"):
        return type(spec).__name__, hasattr(spec, "element_spec") and outline(spec.element_spec)
    sizes = None if getattr(spec.shape, "rank", None) is None else list(spec.shape)
    return type(spec).__name__, spec.dtype.name, sizes, getattr(spec, "ragged_rank", None)


def one_pass(dataset):
    """The elements, with the status code in place of each that fails."""
    iterator, seen = iter(dataset), []
    while len(seen) < 200:
        try:
            seen.append(plain(next(iterator)))
        except StopIteration:
            break
        except (tf.errors.OpError, tl.errors.OpError) as error:
            seen.append(int(error.error_code))
    return seen


@pytest.mark.parametrize("name", PIPELINES)
def test_a_pipeline_has_tensorflows_spec_length_and_elements_in_each_pass(name):
    ours, theirs = PIPELINES[name](tl), PIPELINES[name](tf)
    assert outline(ours.element_spec) == outline(theirs.element_spec)
    assert int(ours.cardinality()) == int(theirs.cardinality())
    for _ in range(2):
        assert one_pass(ours) == one_pass(theirs)


COUNT, SIZE = st.integers(-1, 9), st.integers(1, 5)
STAGES = st.one_of(
    st.tuples(st.sampled_from(["take", "skip"]), COUNT),
    st.tuples(st.just("repeat"), st.integers(0, 3)),
    st.tuples(st.just("shuffle"), SIZE, SIZE, st.booleans()),
    SIZE.flatmap(lambda n: st.tuples(st.just("shard"), st.just(n), st.integers(0, n - 1))),
    st.tuples(st.just("windowed"), SIZE, SIZE, SIZE, st.booleans()),
    st.tuples(st.just("interleaved"), SIZE, SIZE),
    st.tuples(st.just("rebatched"), SIZE, SIZE, st.booleans()),
)


def staged(t, count, stages):
    dataset = numbers(t, count)
    for name, *args in stages:
        if name == "windowed":
            dataset = dataset.window(*args).flat_map(lambda window: window)
        elif name == "interleaved":
            dataset = dataset.interleave(lambda n: numbers(t, n, n + n % 4), *args)
        elif name == "rebatched":
            dataset = dataset.batch(args[0]).rebatch(*args[1:]).unbatch()
        else:
            dataset = getattr(dataset, name)(*args)
    return dataset


@settings(max_examples=60)
@given(st.integers(0, 14), st.lists(STAGES, min_size=1, max_size=3))
def test_random_pipelines_give_tensorflows_elements(count, stages):
    ours, theirs = staged(tl, count, stages), staged(tf, count, stages)
    expected = one_pass(theirs)
    assert one_pass(ours) == expected
    assert int(ours.cardinality()) in (int(theirs.cardinality()), len(expected))


def test_the_global_seed_gives_tensorflows_shuffles():
    def passes(t):
        t.random.set_seed(11)
        try:
            return [one_pass(numbers(t, 9).shuffle(9, seed)) for seed in (None, None, 2)]
        finally:
            t.random.set_seed(None)

    assert passes(tl) == passes(tf)


def test_iterators_and_calls_do_not_share_the_numbers_of_a_seeded_op():
    def results(t):
        draw = t.function(lambda: t.random.uniform([], seed=3))
        total = t.function(lambda: numbers(t, 3).reduce(0.0, lambda state, _: state + draw()))
        dataset = numbers(t, 3).map(lambda _: draw())
        first, second = iter(dataset), iter(dataset)
        single = drawn(t, 2).batch(2).get_single_element
        draws = draw(), next(first), next(first), next(second), total(), total(), draw(), next(first)
        return plain((*draws, single(), single()))

    assert results(tl) == results(tf)


def test_reductions_single_elements_and_optionals():
    def results(t):
        grown = numbers(t, 4).reduce({"all": np.zeros(0, np.int64), "n": 0}, lambda s, x: grow(t, s, x))
        iterator = iter(slices(t, ragged(t)).batch(9))
        first, second = iterator.get_next_as_optional(), iterator.get_next_as_optional()
        single = slices(t, sparse(t)).batch(3).get_single_element()
        return plain((grown, first.get_value(), second.has_value(), single))

    def grow(t, state, x):
        return {"all": t.concat([state["all"], [x]], 0), "n": state["n"] + 1}

    assert results(tl) == results(tf)


@pytest.mark.parametrize("row_shape", [[4], [None]])
def test_sparse_batches(row_shape):
    ours, theirs = (one_pass(lengths(t, 1, 3, 0, 2, 2).sparse_batch(2, row_shape)) for t in (tl, tf))
    assert ours == theirs


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    text = b"one\r\n\ntw\ro\n" + b"x" * 300_000 + b"\nlast"
    (folder / "a.txt").write_bytes(text)
    (folder / "b.txt").write_bytes(b"HH123456789F")
    (folder / "a.gz").write_bytes(gzip.compress(text))
    (folder / "b.gz").write_bytes(gzip.compress(b"HH123456789F"))
    (folder / "a.csv").write_bytes(b'k,v,w\r\na,1,2\n"b,""\r\n",,.5\rb,x,1\nshort,1\n\n"",3,\nlast,4,5')
    (folder / "b.csv").write_bytes(b'a;b;c\n"%s";;\r\n' % (b"x" * 300_000))
    for name in "cd":
        with tf.io.TFRecordWriter(str(folder / f"{name}.rec")) as writer:
            for count in range(3):
                writer.write(name.encode() * count)
    (folder / "e.rec").write_bytes((folder / "c.rec").read_bytes()[:-1])
    return types.SimpleNamespace(**{path.name.replace(".", "_"): str(path) for path in folder.iterdir()}, all=folder)


READERS = {
    "lines": lambda d, f: d.TextLineDataset([f.a_txt, f.b_txt]),
    "compressed lines": lambda d, f: d.TextLineDataset(f.a_gz, "GZIP"),
    "fixed": lambda d, f: d.FixedLengthRecordDataset(f.b_txt, 3, 2, 1),
    "compressed fixed": lambda d, f: d.FixedLengthRecordDataset(f.b_gz, 3, 2, 1, compression_type="GZIP"),
    "records in turns": lambda d, f: d.TFRecordDataset([f.c_rec, f.d_rec], num_parallel_reads=2),
    "damaged records": lambda d, f: d.TFRecordDataset([f.e_rec, f.d_rec]),
    "CSV": lambda d, f: d.experimental.CsvDataset([f.a_csv, f.a_csv], ["-", 70, 1.5], header=True),
    "some of a CSV": lambda d, f: d.experimental.CsvDataset(f.a_csv, ["-"], select_cols=[0], na_value="b"),
    "the rest of a CSV": lambda d, f: d.experimental.CsvDataset(f.b_csv, ["", ""], exclude_cols=[1], field_delim=";"),
    "CSV without quotes": lambda d, f: d.experimental.CsvDataset(f.b_csv, [""], use_quote_delim=False),
    "listed files": lambda d, f: d.TFRecordDataset(d.Dataset.list_files(f"{f.all}/[cd].rec", seed=2)),
}


@pytest.mark.parametrize("name", READERS)
def test_files_give_tensorflows_records(name, files):
    ours, theirs = (one_pass(READERS[name](t.data, files)) for t in (tl, tf))
    assert ours == theirs


EXPORTED = [name for name in PIPELINES if not name.startswith(("generator", "uneven", "padded too", "errors"))]


def summarizer(t, name):
    """A function that builds the pipeline, and gives its length and a fingerprint of its dense tensors in order."""

    def add(state, element):
        count, total = state
        for leaf in tf.nest.flatten(element):
            if isinstance(leaf, t.Tensor):
                text = leaf if leaf.dtype == t.string else t.raw_ops.AsString(input=t.cast(leaf, t.float32))
                hashes = t.raw_ops.StringToHashBucketFast(input=text, num_buckets=1000)
                total = (total * 31 + t.reduce_sum(hashes)) % 1_000_003
        return count + 1, total

    return t.function(lambda: PIPELINES[name](t).reduce((0, np.int64(0)), add), input_signature=[])


@pytest.fixture(scope="module")
def exported_by_tensorflow(tmp_path_factory):
    root, folder = tf.Module(), str(tmp_path_factory.mktemp("theirs"))
    root.all = {name: summarizer(tf, name) for name in EXPORTED}
    tf.saved_model.save(root, folder)
    return folder, {name: plain(function()) for name, function in root.all.items()}


@pytest.mark.parametrize("backend", ["auto", "numpy", "onnxruntime", "xla"])
def test_pipelines_that_tensorflow_exported_run(exported_by_tensorflow, backend):
    folder, expected = exported_by_tensorflow
    names = EXPORTED if backend in ("auto", "numpy") else ["map", "scan", "padded", "flat_map", "sparse"]
    with tl.load(folder, backend=backend) as model:
        assert {name: plain(model.all[name]()) for name in names} == {name: expected[name] for name in names}


def example(count):
    feature = tf.train.Feature(int64_list=tf.train.Int64List(value=range(count)))
    return tf.train.Example(features=tf.train.Features(feature=dict.fromkeys("abc", feature))).SerializeToString()


def parsed(t):
    features = {
        "c": t.io.FixedLenSequenceFeature([], t.int64, allow_missing=True),
        "a": t.io.RaggedFeature(t.int64),
        "b": t.io.VarLenFeature(t.int64),
    }
    return slices(t, list(map(example, [2, 0, 1]))).batch(3).apply(t.data.experimental.parse_example_dataset(features))


def reduced(t):
    reducer = t.data.experimental.Reducer(lambda key: key * 100, lambda state, x: state + x, lambda state: (state, "s"))
    return numbers(t, 9).apply(t.data.experimental.group_by_reducer(lambda x: 2 - x % 3, reducer)).batch(3)


def test_the_ops_that_only_tensorflows_own_methods_write_run(tmp_path):
    def single(make):
        return tf.function(lambda: make(tf).get_single_element(), [], autograph=False)

    makers = {"parsed": parsed, "reduced": reduced, "sparse": lambda t: lengths(t, 1, 3, 0).sparse_batch(3, [None])}
    root = tf.Module()
    root.all = {name: single(make) for name, make in makers.items()}
    tf.saved_model.save(root, str(tmp_path))
    with tl.load(tmp_path) as model:
        for name, function in root.all.items():
            assert plain(model.all[name]()) == plain(function())
    assert one_pass(parsed(tl)) == one_pass(parsed(tf))


def indexed(t):
    return t.data.experimental.index_table_from_dataset(slices(t, ["a", "bc", "e"]), num_oov_buckets=3, vocab_size=2)


def test_a_table_is_filled_from_a_dataset_here_and_in_an_initialiser(tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        found = indexed(tf).lookup(keys := v1.placeholder(tf.string, [None]))
        session.run(main_op := v1.tables_initializer())
        expected = session.run(found, {keys: WORDS}).tolist()
        v1.saved_model.simple_save(session, str(tmp_path / "model"), {"x": keys}, {"y": found}, main_op)
    assert tl.load(tmp_path / "model").signatures["serving_default"](x=WORDS)["y"].numpy().tolist() == expected
    assert indexed(tl).lookup(tl.constant(WORDS)).numpy().tolist() == expected


def test_pipelines_that_we_exported_run_here_and_in_tensorflow(exported_by_tensorflow, tmp_path):
    tl.save({"all": {name: summarizer(tl, name) for name in EXPORTED}}, tmp_path)
    for model in tl.load(tmp_path), tf.saved_model.load(str(tmp_path)):
        assert {name: plain(model.all[name]()) for name in EXPORTED} == exported_by_tensorflow[1]
