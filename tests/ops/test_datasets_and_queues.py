"""The older forms of the dataset ops, which TensorFlow's Python no longer writes, and the queues."""

import threading

import numpy as np
import pytest
import tensorflow as tf

import tensorlet as tl
from tensorlet.core import registry
from tensorlet.core.apply import raw
from tensorlet.core.cancellation import Step
from tensorlet.formats import tfrecord

v1 = tf.compat.v1
ops = tf.raw_ops
I64 = tf.int64
NUMBERS = {"output_types": [I64], "output_shapes": [[]]}
VECTORS = {"output_types": [I64], "output_shapes": [[None]]}


def traced(python, count=1, *others):
    function = tf.function(python).get_concrete_function(*[tf.TensorSpec([], I64)] * count, *others)
    function.add_to_graph(v1.get_default_graph())
    return function


def source():
    return ops.RangeDataset(start=0, stop=7, step=1, **NUMBERS)


def pairs():
    return ops.BatchDataset(input_dataset=source(), batch_size=2, **VECTORS)


def arguments(name, path):
    """By the names of an op's inputs and attributes, values that suit every op that has them."""
    inner = lambda x: tf.data.experimental.to_variant(tf.data.Dataset.range(10 * x, 10 * x + x % 3))  # noqa: E731
    functions = {"Interleave": (inner,), "Scan": (lambda s, x: (s + x, s), 2), "": (lambda x: x * x,)}
    return {
        "input_dataset": pairs if "Unbatch" in name else source,
        "selector_input_dataset": lambda: tf.data.experimental.to_variant(tf.data.Dataset.range(2).repeat(5)),
        "data_input_datasets": lambda: [source(), source()],
        "key_func": lambda: traced(lambda x: x % 2),
        "window_size_func": lambda: traced(lambda key: key + 2),
        "reduce_func": lambda: traced(lambda key, window: window, 1, tf.TensorSpec([], tf.variant)),
        **{f"{role}_func_other_arguments": [] for role in ("key", "reduce", "window_size")},
        "padded_shapes": [np.zeros(0, np.int64)],
        "padding_values": [np.int64(0)],
        "record_defaults": [["-"]],
        "select_cols": [0],
        "header": False,
        "field_delim": ",",
        "use_quote_delim": False,
        "na_value": "",
        "f": lambda: traced(*next(f for key, f in functions.items() if key in name)),
        "predicate": lambda: traced(lambda x: x % 4 != 3),
        "seed_generator": lambda: ops.DummySeedGenerator(),
        "initial_state": lambda: [tf.constant(1, I64)],
        "filename": "",
        "filenames": path,
        "compression_type": "",
        "byte_offsets": 17,
        "other_arguments": [],
        "sloppy": False,
        "drop_remainder": False,
        "rewrite_name": "replicate_on_split",
        **dict.fromkeys(["optimizations", "optimizations_enabled", "optimizations_disabled"], np.array([], object)),
        "optimizations_default": np.array([], object),
        **dict.fromkeys(["num_parallel_calls", "block_length", "count", "num_threads", "seed", "record_bytes"], 2),
        **dict.fromkeys(["cycle_length", "buffer_size", "batch_size", "seed2", "max_intra_op_parallelism"], 3),
        **dict.fromkeys(["buffer_output_elements", "prefetch_input_elements", "header_bytes", "footer_bytes"], 1),
        **(VECTORS if "Batch" in name else {"output_shapes": [[]]} if "CSV" in name else NUMBERS),
    }


def run_both(build, count):
    """The outcomes of running a graph's fetches, in turn and so many times, in TensorFlow and here."""
    with tf.Graph().as_default() as graph:
        names = [fetch.name for fetch in build()]
    with tl.Graph().as_default() as imported:
        tl.import_graph_def(graph.as_graph_def().SerializeToString(), name="")
    outcomes = [], []
    for seen, session in zip(
        outcomes, (v1.Session(graph=graph), tl.Session(graph=imported, allow_files=True)), strict=True
    ):
        with session:
            for name in names[:-1] + names[-1:] * count:
                try:
                    seen.append(np.array(session.run(name), object).tolist())
                except (tf.errors.OpError, tl.errors.OpError) as error:
                    seen.append(f"code {int(error.error_code)}")
    assert outcomes[1] == outcomes[0]
    return outcomes[0]


def reading(variant, described):
    options = tf.data.Options()  # TensorFlow's optimiser fails on some of the old ops.
    options.experimental_optimization.apply_default_optimizations = options.autotune.enabled = False
    variant = ops.OptionsDataset(
        input_dataset=variant, serialized_options=options._to_proto().SerializeToString(), **described
    )
    iterator = ops.Iterator(shared_name="", container="", **described)
    return ops.MakeIterator(dataset=variant, iterator=iterator), ops.IteratorGetNextSync(
        iterator=iterator, **described
    )[-1]


@pytest.mark.parametrize(
    "name",
    """ParallelMapDataset MapAndBatchDataset ParallelFilterDataset ExperimentalTakeWhileDataset ExperimentalScanDataset
    ParallelInterleaveDataset ParallelInterleaveDatasetV2 ParallelInterleaveDatasetV3 LegacyParallelInterleaveDatasetV2
    BatchDataset ShuffleDataset ShuffleAndRepeatDataset ShuffleAndRepeatDatasetV2 RandomDataset CacheDataset
    ModelDataset OptimizeDataset OptimizeDatasetV2 FinalizeDataset MaxIntraOpParallelismDataset PrivateThreadPoolDataset
    ExperimentalUniqueDataset TFRecordDatasetV2 FixedLengthRecordDataset RewriteDataset
    ExperimentalRandomDataset ExperimentalMapAndBatchDataset ExperimentalParallelInterleaveDataset PaddedBatchDataset
    ExperimentalIgnoreErrorsDataset ExperimentalMaxIntraOpParallelismDataset ExperimentalPrivateThreadPoolDataset
    ExperimentalUnbatchDataset ExperimentalGroupByWindowDataset ExperimentalDirectedInterleaveDataset
    ExperimentalCSVDataset CSVDataset""".split(),  # noqa: SIM905
)
def test_an_older_dataset_op_gives_tensorflows_elements(name, tmp_path):
    (path := tmp_path / "f").write_bytes(b"".join(map(tfrecord.framed, [b"a", b"bc", b"d"])))
    signature, known = registry.lookup(name).signature, arguments(name, str(path))

    def build():
        wanted = [key for key in (*(arg.name for arg in signature.inputs), *signature.attrs) if key in known]
        variant = getattr(ops, name)(**{key: known[key]() if callable(known[key]) else known[key] for key in wanted})
        types = [tf.string] if "filenames" in wanted else [I64]
        return reading(variant, {"output_types": types, "output_shapes": known["output_shapes"]})

    assert not str(run_both(build, 16)[1]).startswith("code")


def test_old_seed_generators_caches_and_iterators():
    def passes(ops, numbers, is_oldest=False):
        kind, varies = ("RandomSeedGenerator", {}) if is_oldest else ("SeedGenerator", {"reshuffle": True})
        seeds, deleter = getattr(ops, f"Anonymous{kind}")(seed=1, seed2=2, **varies)
        cache, cache_deleter = ops.AnonymousMemoryCache()
        given = {"input_dataset": ops.RangeDataset(start=0, stop=7, step=1, **numbers), **numbers}
        shuffled = ops.ShuffleDatasetV2(**given, buffer_size=7, seed_generator=seeds)
        cached = ops.CacheDatasetV2(input_dataset=shuffled, filename="", cache=cache, **numbers)
        seen = [int(ops.ExperimentalDatasetCardinality(input_dataset=shuffled))]
        iterator, iterator_deleter = ops.AnonymousIteratorV2(**numbers)
        for dataset, reader in (shuffled, iterator), (shuffled, ops.AnonymousIterator(**numbers)), (cached, iterator):
            ops.MakeIterator(dataset=dataset, iterator=reader)
            seen.append([int(ops.IteratorGetNext(iterator=reader, **numbers)[0]) for _ in range(7)])
        ops.DeleteIterator(handle=iterator, deleter=iterator_deleter)
        if ops is tl.raw_ops:
            getattr(ops, f"Delete{kind}")(handle=seeds, deleter=deleter)
            ops.DeleteMemoryCache(handle=cache, deleter=cache_deleter)
        return seen

    ours = {**NUMBERS, "output_types": [tl.int64]}
    # TensorFlow's kernels of the oldest generator, and of two of the deleters, no longer work.
    assert passes(tl.raw_ops, ours) == passes(tl.raw_ops, ours, True) == passes(ops, NUMBERS)


def test_old_sparse_slices():
    def build():
        variant = ops.SparseTensorSliceDataset(indices=[[0, 1], [2, 0], [2, 1]], values=[4, 5, 6], dense_shape=[3, 2])
        described = {"output_types": [I64, tf.int32, I64], "output_shapes": [[None, 1], [None], [1]]}
        start, last = reading(variant, described)
        return start, last.op.outputs[1]

    assert run_both(build, 4)[1:4] == [[4], [], [5, 6]]


def test_elements_of_other_types_or_shapes_than_an_op_claims_are_refused():
    numbers = raw.RangeDataset(0, 1, 1, output_types=[tl.int64], output_shapes=[[]])
    for types, shapes in ([tl.float32], [[]]), ([tl.int64], [[2]]):
        with pytest.raises(tl.errors.InvalidArgumentError, match="was expected"):
            raw.DatasetToSingleElement(numbers, output_types=types, output_shapes=shapes)
    with pytest.raises(tl.errors.InvalidArgumentError, match="does not hold"):
        raw.DatasetCardinality(raw.OptionalNone())


QUEUES = {
    "fifo": lambda: v1.FIFOQueue(9, [tf.int32, tf.string], [[2], []]),
    "padding": lambda: v1.PaddingFIFOQueue(9, [tf.int32, tf.string], [[None], []]),
    "shuffling": lambda: v1.RandomShuffleQueue(9, 2, [tf.int32, tf.string], [[2], []], seed=3),
}


@pytest.mark.parametrize("kind", QUEUES)
def test_a_queue_gives_tensorflows_elements_and_errors(kind):
    def build():
        queue = QUEUES[kind]()
        odd = v1.placeholder_with_default([1, 2, 3], None)
        return [
            queue.enqueue_many((np.arange(14, dtype=np.int32).reshape(7, 2), list("abcdefg"))),
            queue.enqueue((odd, "h")),
            queue.size(),
            queue.dequeue()[1],
            queue.dequeue_many(3)[0],
            queue.dequeue_many(0)[0],
            queue.is_closed(),
            queue.close(),
            queue.enqueue(([1, 2], "late")),
            queue.dequeue_up_to(9)[0],
            queue.dequeue_many(1)[0],
            queue.dequeue()[0],
        ]

    assert run_both(build, 1)[-1] == "code 11"


@pytest.mark.parametrize("kind", ["FIFOQueue", "PaddingFIFOQueue", "RandomShuffleQueue"])
def test_a_queue_behind_a_reference_gives_tensorflows_elements(kind):
    def build():
        seeded, types = {"seed": 3} if "Random" in kind else {}, {"component_types": [tf.int32]}
        queue = {"handle": getattr(ops, kind)(shapes=[[]], **types, **seeded)}
        return [
            ops.QueueEnqueueMany(**queue, components=[tf.range(5)]),
            ops.QueueEnqueue(**queue, components=[9]),
            ops.QueueSize(**queue),
            *ops.QueueDequeue(**queue, **types),
            *ops.QueueDequeueMany(**queue, n=2, **types),
            ops.QueueClose(**queue),
            ops.QueueIsClosed(**queue),
            *ops.QueueDequeueUpTo(**queue, n=9, **types),
        ]

    assert run_both(build, 2)[-1] == "code 11"


def new_queue(name, capacity):
    return raw.FIFOQueueV2(component_types=[tl.int32], shapes=[[]], capacity=capacity, shared_name=name)


def test_batches_larger_than_a_queue_pass_through_it():
    queue = new_queue("narrow", 2)
    filler = threading.Thread(target=raw.QueueEnqueueManyV2, args=(queue, [tl.range(50)]))
    filler.start()
    assert raw.QueueDequeueManyV2(queue, 50, component_types=[tl.int32])[0].numpy().tolist() == list(range(50))
    filler.join()


def test_a_wait_ends_with_its_step_and_loses_nothing():
    queue = new_queue("short", 2)
    with pytest.raises(tl.errors.DeadlineExceededError), Step(0.02):
        raw.QueueEnqueueManyV2(queue, [[1, 2, 3]])
    with pytest.raises(tl.errors.DeadlineExceededError), Step(0.02):
        raw.QueueDequeueManyV2(queue, 3, component_types=[tl.int32])
    assert raw.QueueDequeueManyV2(queue, 2, component_types=[tl.int32])[0].numpy().tolist() == [1, 2]


def test_closing_a_queue_releases_those_who_wait():
    queue = new_queue("closing", 1)
    threading.Timer(0.02, raw.QueueCloseV2, [queue], {"cancel_pending_enqueues": True}).start()
    with pytest.raises(tl.errors.CancelledError):
        raw.QueueEnqueueManyV2(queue, [[1, 2]])
