"""What a comparison of elements cannot show: threads, deadlines, caches, file rules and refusals."""

import gc
import itertools
import threading
import time

import numpy as np
import pytest
import tensorflow as tf

import tensorlet as tl
from tensorlet.compiler import pipeline
from tensorlet.formats import compression, tfrecord
from tensorlet.functions.converted import ConvertedFunction

Dataset = tl.data.Dataset
NUMBER = tl.TensorSpec([], tl.int64)


def values(dataset):
    return [element.tolist() for element in dataset.as_numpy_iterator()]


def generated(generator):
    return Dataset.from_generator(generator, output_signature=NUMBER)


def workers():
    return [thread for thread in threading.enumerate() if thread.name == "tensorlet-dataset"]


def eventually(holds):
    end = time.monotonic() + 20
    while not holds() and time.monotonic() < end:
        time.sleep(0.005)
    return holds()


def test_a_mapped_function_is_traced_and_compiled_once(monkeypatch):
    traces, plans, make_plan = [], [], pipeline.make_plan
    monkeypatch.setattr(pipeline, "make_plan", lambda *args: plans.append(1) or make_plan(*args))
    dataset = Dataset.range(10).batch(4).map(lambda x: traces.append(1) or x * 2)
    assert values(dataset) == values(dataset) == [[0, 2, 4, 6], [8, 10, 12, 14], [16, 18]]
    assert (len(traces), len(plans)) == (1, 1)


def test_a_mapped_function_sees_and_changes_variables():
    offset, calls = tl.Variable(np.int64(1)), tl.Variable(0)
    dataset = Dataset.range(3).map(lambda x: (calls.assign_add(1), x + offset)[1], tl.data.AUTOTUNE)
    assert values(dataset) == [1, 2, 3]
    offset.assign(10)
    assert values(dataset) == [10, 11, 12]
    assert calls.numpy() == 6


def test_a_function_sees_what_a_pipeline_that_it_runs_has_assigned():
    calls = tl.Variable(0)
    iterator = iter(Dataset.range(9).map(lambda x: (calls.assign_add(1), x)[1]))
    step = tl.function(lambda: (calls + 0, next(iterator), calls + 0))
    assert [list(map(int, step())) for _ in range(3)] == [[0, 0, 1], [1, 1, 2], [2, 2, 3]]


def test_elements_cannot_be_changed_through_their_arrays():
    source = np.zeros((2, 2))
    dataset = Dataset.from_tensor_slices(source)
    source += 1
    with pytest.raises(ValueError, match="read-only"):
        next(dataset.as_numpy_iterator())[0] = 5
    assert values(dataset) == [[0, 0], [0, 0]]


def test_prefetch_works_ahead_of_the_step_but_only_so_far():
    made = []
    iterator = iter(generated(lambda: (made.append(n) or n for n in itertools.count())).prefetch(3))
    assert next(iterator) == 0
    assert eventually(lambda: len(made) >= 3)
    time.sleep(0.05)
    assert len(made) <= 4
    assert [int(next(iterator)) for _ in range(20)] == list(range(1, 21))


@pytest.mark.parametrize("is_busy", [False, True])
def test_a_dropped_iterator_leaves_no_thread_even_without_the_collector(is_busy):
    before, source = set(workers()), Dataset.counter()
    iterator = iter((source.filter(lambda x: x < 1) if is_busy else source).prefetch(2).prefetch(tl.data.AUTOTUNE))
    next(iterator)
    assert set(workers()) - before
    gc.disable()
    try:
        del iterator
        assert eventually(lambda: not set(workers()) - before)
    finally:
        gc.enable()


def test_an_idle_iterator_gives_up_its_thread_and_goes_on_later():
    iterator = iter(Dataset.range(9).prefetch(2))
    assert next(iterator) == 0
    assert eventually(lambda: not workers())
    assert list(map(int, iterator)) == list(range(1, 9))


def test_a_slow_parallel_map_takes_threads_and_keeps_the_order_of_elements_and_errors():
    def slow(n):
        large = tl.reduce_min(tl.raw_ops.Cumsum(x=tl.fill([400_000], n), axis=0))
        return tl.raw_ops.FloorDiv(x=large * (n - 9), y=n - 9)

    before, iterator = set(workers()), iter(Dataset.range(30).map(slow, 3))
    assert [int(next(iterator)) for _ in range(9)] == list(range(9))
    assert len(set(workers()) - before) == 3
    with pytest.raises(tl.errors.InvalidArgumentError, match="zero"):
        next(iterator)
    assert list(map(int, iterator)) == list(range(10, 30))


def test_threads_that_share_an_iterator_get_each_element_once():
    iterator, taken = iter(Dataset.range(3000).shuffle(50).batch(3).prefetch(4)), []
    threads = [threading.Thread(target=lambda: taken.extend([x.numpy() for x in iterator])) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(np.concatenate(taken)) == list(range(3000))


ENDLESS = {
    "filter": lambda d: d.range(1).repeat().filter(lambda x: x < 0),
    "skip": lambda d: d.range(2**62).skip(2**61),
    "prefetch": lambda d: d.range(1).repeat().filter(lambda x: x < 0).prefetch(1),
    "after prefetch": lambda d: d.range(1).repeat().prefetch(9).filter(lambda x: x < 0),
    "ignore_errors": lambda d: d.range(1).repeat().map(lambda x: x // x).ignore_errors(),
    "empty passes": lambda d: d.range(0).repeat(2**62),
    "flat_map": lambda d: d.range(1).repeat().flat_map(lambda x: d.range(x)),
}


@pytest.mark.parametrize("name", ENDLESS)
def test_an_endless_dataset_obeys_a_models_timeout_and_cancellation(name, tmp_path):
    first = tl.function(lambda: ENDLESS[name](Dataset).take(1).get_single_element(), [])
    tl.save({"first": first}, tmp_path)
    with pytest.raises(tl.errors.DeadlineExceededError):
        tl.load(tmp_path, timeout=0.05).first()
    manager, iterator = tl.CancellationManager(), iter(ENDLESS[name](Dataset))
    threading.Timer(0.03, manager.cancel).start()
    with pytest.raises(tl.errors.CancelledError):
        manager.get_cancelable_function(next)(iterator)
    assert eventually(lambda: not workers())


def test_a_prefetching_iterator_goes_on_after_a_cancelled_call():
    gate, manager = threading.Event(), tl.CancellationManager()
    iterator = iter(generated(lambda: (n for n in range(4) if gate.wait())).prefetch(2))
    threading.Timer(0.02, manager.cancel).start()
    with pytest.raises(tl.errors.CancelledError):
        manager.get_cancelable_function(next)(iterator)
    gate.set()
    assert list(map(int, iterator)) == [0, 1, 2, 3]


def save_v1(folder, build):
    """`build` gives a signature's output and the model's initialiser."""
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        output, initializer = build()
        signature = tf.compat.v1.saved_model.build_signature_def(
            outputs={"y": tf.compat.v1.saved_model.build_tensor_info(output)}
        )
        builder = tf.compat.v1.saved_model.Builder(str(folder))
        assets = tf.compat.v1.get_collection(tf.compat.v1.GraphKeys.ASSET_FILEPATHS)
        builder.add_meta_graph_and_variables(session, ["serve"], {"f": signature}, assets, main_op=initializer)
        builder.save()
    return folder


def test_an_endless_initialiser_obeys_the_timeout(tmp_path):
    save_v1(tmp_path / "m", lambda: (tf.constant(1), ENDLESS["skip"](tf.data.Dataset).get_single_element().op))
    with pytest.raises(tl.errors.DeadlineExceededError):
        tl.load(tmp_path / "m", timeout=0.05)


def initialized(dataset):
    iterator = tf.compat.v1.data.make_initializable_iterator(dataset)
    return iterator.get_next(), iterator.initializer


FILE_USES = {
    "lines": lambda path: initialized(tf.data.TextLineDataset(path).prefetch(1)),
    "records": lambda path: initialized(tf.data.TFRecordDataset(path, num_parallel_reads=2)),
    "ignored": lambda path: initialized(tf.data.TFRecordDataset(path).ignore_errors()),
    "fixed": lambda path: initialized(tf.data.FixedLengthRecordDataset(path, 1)),
    "map": lambda path: initialized(tf.data.Dataset.from_tensors(path).map(tf.io.read_file, 2).prefetch(1)),
    "one shot": lambda path: (tf.compat.v1.data.make_one_shot_iterator(tf.data.TextLineDataset(path)).get_next(), None),
    "single": lambda path: (tf.data.TFRecordDataset(path).prefetch(1).get_single_element(), None),
    "cache": lambda path: (tf.data.Dataset.range(1).cache(path).get_single_element(), None),
}


@pytest.mark.parametrize("use", FILE_USES)
def test_a_models_datasets_reach_other_files_only_with_permission(use, tmp_path):
    (secret := tmp_path / "secret").write_bytes(tfrecord.framed(b"x"))
    folder = save_v1(tmp_path / "m", lambda: FILE_USES[use](str(secret)))
    direct, traced = (tl.load(folder).signatures["f"] for _ in range(2))
    for call in direct, tl.function(lambda: traced()):
        with pytest.raises(tl.errors.PermissionDeniedError, match="allow_files"):
            call()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m", "secret"]
    assert tl.load(folder, allow_files=True).signatures["f"]()["y"].shape == ()


def test_a_models_iterator_reads_its_assets_as_they_were_loaded_and_compiles_its_function(tmp_path, monkeypatch):
    def build():
        path = tf.constant(str(tmp_path / "words"))
        tf.compat.v1.add_to_collection(tf.compat.v1.GraphKeys.ASSET_FILEPATHS, path)
        return initialized(tf.data.TextLineDataset(path).map(tf.strings.length).prefetch(1))

    (tmp_path / "words").write_text("a\nbcd\n")
    model = tl.load(save_v1(tmp_path / "m", build))
    (tmp_path / "m/assets/words").unlink()
    compiled, make_plan = [], pipeline.make_plan
    monkeypatch.setattr(pipeline, "make_plan", lambda f, *args: compiled.append(f.op_types) or make_plan(f, *args))
    assert [int(model.signatures["f"]()["y"]) for _ in range(2)] == [1, 3]
    assert sum("StringLength" in types for types in compiled) == 1
    with pytest.raises(tl.errors.OutOfRangeError, match="End of sequence"):
        model.signatures["f"]()


def test_a_dropped_model_takes_its_iterators_busy_thread_with_it(tmp_path):
    save_v1(tmp_path / "m", lambda: initialized(tf.data.Dataset.range(2**62).filter(lambda x: x < 1).prefetch(2)))
    model = tl.load(tmp_path / "m")
    assert model.signatures["f"]()["y"] == 0
    assert workers()
    del model
    assert eventually(lambda: not workers())


def test_a_file_goes_on_where_a_cancelled_call_left_it(monkeypatch):
    def chunks(path):
        yield b"a\nb"
        manager.cancel()
        yield b"c\nd\n"

    monkeypatch.setattr(compression, "read_chunks", chunks)
    manager, iterator = tl.CancellationManager(), tl.data.TextLineDataset("f").as_numpy_iterator()
    assert next(iterator) == b"a"
    with pytest.raises(tl.errors.CancelledError):
        manager.get_cancelable_function(next)(iterator)
    assert list(iterator) == [b"bc", b"d"]


@pytest.mark.parametrize("initial", [None, [0.8, 0.2]])
def test_resampling_gives_the_classes_the_targets_shares(initial):
    labels = Dataset.from_tensor_slices([0, 0, 0, 0, 1]).repeat(600)
    pairs = np.array(list(labels.rejection_resample(lambda x: x, [0.4, 0.6], initial, 1).as_numpy_iterator()))
    assert (pairs[:, 0] == pairs[:, 1]).all()
    assert len(pairs) > 900
    assert pairs.mean() == pytest.approx(0.6, abs=0.04)


def test_a_file_cache_is_kept_only_when_whole_and_serves_other_datasets(tmp_path):
    def rich(n):
        sparse, rows = tl.SparseTensor([[0]], [n], [2]), tl.RaggedTensor.from_row_splits(["a", "b"], [0, 0, 2])
        return n, tl.fill([n], "s"), sparse, rows

    def shown(dataset):
        return [(int(n), s.numpy().tolist(), int(x.values[0]), r.to_list()) for n, s, x, r in dataset]

    cached = Dataset.range(3).map(rich).cache(tmp_path / "c")
    shown(cached.take(2))
    assert not list(tmp_path.iterdir())
    expected = [(n, [b"s"] * n, n, [[], [b"a", b"b"]]) for n in range(3)]
    assert shown(cached) == expected
    assert shown(Dataset.range(0).map(rich).cache(tmp_path / "c")) == expected
    [file] = tmp_path.iterdir()
    with pytest.raises(tl.errors.InvalidArgumentError, match=file.name):
        values(Dataset.range(3).cache(tmp_path / "c"))
    file.write_bytes(file.read_bytes()[:-16])
    with pytest.raises(tl.errors.DataLossError, match="cut short"):
        shown(cached)


def test_a_memory_cache_is_kept_only_when_whole():
    passes = []
    cached = generated(lambda: passes.append(1) or range(3)).cache()
    assert [values(cached.take(1)), values(cached), values(cached.repeat(2))] == [[0], [0, 1, 2], [0, 1, 2] * 2]
    assert len(passes) == 2


def test_a_generators_error_keeps_its_cause():
    with pytest.raises(tl.errors.UnknownError, match="KeyError") as caught:
        values(generated(lambda: [{}["absent"]]))
    assert isinstance(caught.value.__cause__, KeyError)


def test_a_generator_gets_arguments_from_a_traced_function_and_may_use_ops():
    def tens(n):
        return Dataset.from_generator(lambda n: tl.range(int(n)) * 10, args=[n], output_signature=NUMBER)

    assert values(Dataset.range(4).flat_map(tens)) == [0, 0, 10, 0, 10, 20]


def test_a_python_loop_in_a_trace_is_unrolled_if_it_is_known_to_end():
    finite, endless = Dataset.range(5), Dataset.counter()
    assert tl.function(lambda: sum(finite))() == 10
    with pytest.raises(RuntimeError, match="loop outside the function"):
        tl.function(lambda: sum(endless))()


def test_one_trace_serves_all_datasets_and_iterators_of_a_spec():
    step, doubled = tl.function(lambda iterator: next(iterator) * 2), tl.function(lambda d: d.map(lambda x: 2 * x))
    for start in range(12):
        iterator = iter(doubled(Dataset.range(start, start + 2)))
        assert [int(step(iterator)), int(step(iterator))] == [4 * start, 4 * start + 4]
    with pytest.raises(tl.errors.OutOfRangeError):
        step(iterator)
    assert step.experimental_get_tracing_count() == doubled.experimental_get_tracing_count() == 1
    assert step(iter(Dataset.from_tensors(1.5))) == 3


def test_an_input_signature_checks_an_iterators_elements():
    peek = tl.function(lambda iterator: iterator.get_next_as_optional(), [tl.data.IteratorSpec(NUMBER)])
    assert peek(iter(Dataset.range(3, 4))).get_value() == 3
    for wrong in iter(Dataset.range(3).batch(1)), Dataset.range(3):
        with pytest.raises(TypeError, match="must be IteratorSpec"):
            peek(wrong)


def test_python_may_branch_on_elements_and_loop_over_datasets():
    def halved(x):
        if x % 2 == 0:
            x //= 2
        return x

    def total(dataset):
        result = np.int64(0)
        for x in dataset:
            if x > 6:
                break
            result += x
        return result

    assert ConvertedFunction(total, None)(Dataset.counter().map(halved)) == 0 + 1 + 1 + 3 + 2 + 5 + 3


def test_a_function_that_holds_a_generator_or_a_dataset_from_outside_is_not_saved(tmp_path):
    dataset = Dataset.range(3)
    with pytest.raises(tl.errors.UnimplementedError, match="dataset of"):
        tl.save({"f": tl.function(lambda: dataset.take(1).get_single_element(), [])}, tmp_path / "m")
    with pytest.raises(tl.errors.OpError, match="Generator"):
        tl.save({"f": tl.function(lambda: generated(lambda: [1]).get_single_element(), [])}, tmp_path / "m")


def test_datasets_work_in_a_queueing_context_under_a_tape_and_a_device_scope():
    weight = tl.Variable(2.0)
    with tl.Context(cpu_devices=2, asynchronous=True), tl.device("CPU:1"), tl.GradientTape() as tape:
        total = sum(x * weight for x in Dataset.from_tensor_slices([1.0, 2.0]).map(lambda x: x * weight))
        assert float(tape.gradient(total, weight)) == 6


def test_thousands_of_datasets_can_be_concatenated():
    dataset = one = Dataset.range(1)
    for _ in range(1200):
        dataset = dataset.concatenate(one)
    assert len(dataset) == len(values(dataset)) == 1201


def test_options_are_checked_merged_and_inherited():
    first, second = tl.data.Options(), tl.data.Options()
    first.autotune.enabled, second.autotune.cpu_budget, second.deterministic = False, 2, True
    merged = Dataset.range(1).with_options(first).batch(1).with_options(second).take(1).options()
    assert (merged.autotune.enabled, merged.autotune.cpu_budget, merged.deterministic) == (False, 2, True)
    assert Dataset.range(1).options() == tl.data.Options()
    with pytest.raises(AttributeError, match="no option"):
        first.determinstic = True


@pytest.mark.parametrize(
    ("make", "kind", "message"),
    [
        (lambda: Dataset.from_tensor_slices(([1], [1, 2])), ValueError, "as many rows"),
        (lambda: Dataset.from_tensor_slices(1), ValueError, "scalar"),
        (lambda: Dataset.range(1).batch(0), tl.errors.InvalidArgumentError, "batch_size"),
        (lambda: Dataset.range(1).shuffle(0), tl.errors.InvalidArgumentError, "buffer_size"),
        (lambda: Dataset.range(1).shard(2, 2), tl.errors.InvalidArgumentError, "below num_shards"),
        (lambda: Dataset.range(1).filter(lambda x: x), ValueError, "scalar of bool"),
        (lambda: Dataset.range(1).flat_map(lambda x: x), TypeError, "must return a dataset"),
        (lambda: Dataset.range(1).concatenate(Dataset.from_tensors("a")), TypeError, "one type"),
        (lambda: Dataset.range(1).window(1).batch(1), TypeError, "flat_map"),
        (lambda: Dataset.range(2).get_single_element(), tl.errors.InvalidArgumentError, "more than one"),
        (lambda: len(Dataset.range(1).repeat()), TypeError, "infinite"),
        (lambda: len(Dataset.range(1).unique()), TypeError, "unknown"),
        (lambda: Dataset.list_files("no such file *"), tl.errors.InvalidArgumentError, "No files matched"),
        (lambda: values(tl.data.TextLineDataset("no such file")), tl.errors.NotFoundError, "no such file"),
        (lambda: tl.data.TFRecordDataset("f", "zip"), tl.errors.InvalidArgumentError, "GZIP"),
        (lambda: values(tl.data.FixedLengthRecordDataset(__file__, 10**6)), tl.errors.InvalidArgumentError, "records"),
        (lambda: values(Dataset.range(1).batch(1).padded_batch(1, [2**40])), tl.errors.ResourceExhaustedError, "limit"),
    ],
)
def test_a_mistake_is_named(make, kind, message):
    with pytest.raises(kind, match=message):
        make()
