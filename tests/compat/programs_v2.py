"""TensorFlow 2 programs. Each takes `tensorflow` or `tensorlet.compat` and a folder, and returns plain values."""

import copy
import importlib
import os
import pickle

import numpy as np

from tests.compat.programs_v1 import failure, numbers

PROGRAMS = []
program = lambda function: PROGRAMS.append(function) or function  # noqa: E731


@program
def shapes(tf, folder):
    shape, unknown = tf.TensorShape([2, None]), tf.TensorShape(None)
    made = [shape[:1], shape + [3], [1] + shape, shape.concatenate(unknown), shape.merge_with([None, 4]), unknown[1:]]  # noqa: RUF005
    made += [
        unknown.with_rank(2),
        tf.TensorShape(3),
        tf.TensorShape(shape.as_proto()),
        pickle.loads(pickle.dumps(unknown)),
    ]
    made += [shape.most_specific_compatible_shape([3, 1]), tf.TensorSpec(None).shape, tf.Variable(1, shape=None).shape]
    results = [[repr(one), str(one), one.rank, bool(one), one.is_fully_defined(), one.num_elements()] for one in made]
    results += [shape.dims[0].value, repr(shape.dims), shape == [2, None], shape == unknown, unknown[0]]
    results += [
        shape.is_compatible_with(unknown),
        shape.is_subtype_of(tf.TensorShape([None, None])),
        tf.compat.dimension_value(shape[0]),
    ]
    mistakes = [unknown.as_list, shape.assert_is_fully_defined, lambda: len(unknown), lambda: tf.TensorShape([-1])]
    mistakes += [lambda: shape.with_rank_at_least(3), lambda: tf.TensorShape([1.5]), lambda: shape.merge_with([3, 1])]

    @tf.function(input_signature=[tf.TensorSpec(None)])
    def traced(x):
        results.extend([x.shape.rank, hasattr(x, "numpy"), str(x), tf.executing_eagerly(), tf.inside_function()])
        x.set_shape([None])
        results.append(x.get_shape().as_list())

    traced.get_concrete_function()
    return results, list(map(failure, mistakes))


@program
def dtypes_and_printing(tf, folder):
    results = [tf.float32 == other for other in ("float32", np.float32, 1, tf.float64, "other", None)]
    results += [tf.DType(9).name, tf.as_dtype("double").name, tf.uint8.limits, tf.int8.base_dtype.is_numeric]
    things = [
        tf.constant(1.5),
        tf.constant([[1, 2], [3, 4]]),
        tf.constant(["a"]),
        tf.Variable([1.0], name="v"),
        tf.int32,
    ]
    things += [tf.TensorSpec([None], name="s"), tf.TensorSpec(None), tf.Variable("a")]
    text = tf.constant("é\0").numpy()
    results += [[repr(thing), str(thing)] for thing in things] + [isinstance(text, bytes), text.decode()]
    return [*results, tf.constant(text).numpy() == text, type(copy.copy(text)).__name__, f"{tf.bool}"]


@program
def variables(tf, folder):
    v = tf.Variable(numbers(3, 2), True, True, None, "v")
    v[1:, 0].assign([5, 6])
    v.scatter_nd_add([[0, 1]], [1.0]).scatter_max(tf.IndexedSlices(tf.constant([[2.0, 2]]), tf.constant([2])))
    with tf.name_scope("outer"), tf.name_scope("inner") as scope:
        named = tf.Variable(np.array([1.5]), dtype=tf.int32, synchronization=tf.VariableSynchronization.ON_READ)
    with tf.GradientTape(persistent=True) as tape:
        y = tf.tanh(v) * v
    results = [v.numpy(), scope, named.name, named.trainable, named.numpy(), v.ref() in {v.ref()}]
    results += [tape.batch_jacobian(y, v).numpy(), v.assign_add(v, read_value=False), v.get_shape().as_list()]
    mistakes = [
        lambda: v.assign([1.0]),
        lambda: v.assign(tf.ones([3, 2], tf.int32)),
        tf.Variable,
        lambda: v.__iadd__(1),
    ]
    mistakes += [
        lambda: tf.constant(1.5, tf.int32),
        lambda: tf.constant([[1], []]),
        lambda: tf.saved_model.load(str(folder)),
    ]
    return results, list(map(failure, mistakes)), str(tf.errors.NotFoundError(None, None, "gone"))


@program
def functions(tf, folder):
    @tf.function
    def scaled(x, factor=2):
        with tf.init_scope():
            results.append(tf.executing_eagerly())
        return {"y": x * factor}

    results = []
    concrete = scaled.get_concrete_function(tf.TensorSpec([None, 2]))
    results += [
        [(x.name, x.shape.as_list(), x.dtype.name) for x in side] for side in (concrete.inputs, concrete.outputs)
    ]
    results += [concrete.output_shapes["y"].as_list(), "Mul" in [op.type for op in concrete.graph.get_operations()]]
    fresh = tf.function(lambda: tf.Variable(1.0))
    return results, failure(fresh), failure(lambda: concrete(tf.ones([1, 2]), 3)), failure(scaled)


@program
def strategies_and_queues(tf, folder):
    strategy = tf.distribute.MirroredStrategy(["CPU:0"])
    with strategy.scope():
        results = [tf.distribute.has_strategy(), tf.distribute.get_replica_context(), strategy.num_replicas_in_sync]
    doubled = strategy.run(lambda x: x * 2, [tf.constant([1.0, 2.0])])
    queue = tf.queue.PaddingFIFOQueue(5, [tf.int32, tf.string], [[None], []], ["n", "s"])
    queue.enqueue({"n": [1, 2], "s": "a"})
    queue.enqueue_many({"n": [[3]], "s": ["b"]})
    results += [strategy.reduce("SUM", doubled, 0).numpy(), int(queue.size()), queue.dequeue_many(2)["n"].numpy()]
    devices = tf.config.list_physical_devices("CPU")
    return results, repr(devices), tf.test.gpu_device_name(), tf.DeviceSpec.from_string("/job:a/cpu:1").to_string()


@program
def conversions(tf, folder):
    class Deferred:
        def __array__(self, dtype=None, copy=None):
            return np.array([0.5])

    class Lazy:
        value = 2.0

    tf.register_tensor_conversion_function(Lazy, lambda lazy, *args, **options: tf.constant(lazy.value))
    x = tf.constant(numbers(2, 3))
    results = [tf.convert_to_tensor(Deferred()), x * Lazy(), x[[0, 1]], x[np.array(1)]]
    results += [tf.SparseTensor([[0, 1]], [1], tf.unstack(tf.shape(x))).dense_shape]
    return [result.numpy() for result in results]


@program
def loops_with_limits(tf, folder):
    @tf.function
    def limited(x, most):
        while x < 100:
            tf.autograph.experimental.set_loop_options(maximum_iterations=most + 1)
            x += 1
        for step in tf.range(50):
            tf.autograph.experimental.set_loop_options(maximum_iterations=3)
            if step == 1:
                continue
            x += 10
        return x

    return [limited(tf.constant(start), tf.constant(2)).numpy() for start in (0, 99)]


@program
def forward_gradients(tf, folder):
    x, weights = tf.constant(numbers(2, 3)), tf.Variable(numbers(3, 2))
    with tf.autodiff.ForwardAccumulator([x, weights], [numbers(2, 3, seed=1), numbers(3, 2, seed=2)]) as accumulator:
        y, apart = tf.tanh(x @ weights), tf.ones(2)
    return accumulator.jvp(y).numpy(), accumulator.jvp(apart), accumulator.jvp(apart, "zero").numpy()


@program
def private_helpers(tf, folder):
    nest, tf_inspect, tf_decorator, smart_cond, tags, ops = (
        importlib.import_module(f"{tf.__name__}.python.{path}")
        for path in (
            *("util.nest", "util.tf_inspect", "util.tf_decorator"),
            *("framework.smart_cond", "saved_model.tag_constants", "framework.ops"),
        )
    )
    tree, wrapper = {"b": [1, (2, 3)], "a": 4}, tf_decorator.make_decorator(network, lambda *args: None)
    results = [nest.flatten_with_joined_string_paths(tree), nest.flatten_up_to({"a": 0, "b": [0, 0]}, tree)]
    results += [nest.map_structure_up_to([0, 0], lambda a, b: [a, b], [[1], 2], [3, [4]]), tags.SERVING]
    results += [failure(lambda shallow=shallow: nest.flatten_up_to(shallow, [1, 2])) for shallow in ([0], [[0], 0])]
    results += [tf_inspect.getfullargspec(wrapper).args, tf_decorator.unwrap(wrapper)[1] is network]
    model = network(tf)
    model.again = model.steps
    results += [[path for path, _ in model._flatten(predicate=tf.is_tensor, with_path=True)]]
    return results, smart_cond.smart_cond(tf.constant(False), list, tuple), ops.convert_to_tensor(1).numpy()


@program
def a_loaded_model(tf, folder):
    (model := tf.Module()).__call__ = tf.function(lambda x: x + 1, [tf.TensorSpec([None])])
    tf.saved_model.save(model, path := f"{folder}/{tf.__name__}")
    concrete = tf.saved_model.load(path).__call__.get_concrete_function(tf.TensorSpec([None]))
    ends = [[end.shape.as_list() for end in side] for side in (concrete.graph.inputs, concrete.graph.outputs)]
    return concrete(tf.ones(2)).numpy(), ends, failure(lambda: tf.saved_model.load(path, "other"))


def network(tf):
    class DenseLayer(tf.Module):
        def __call__(self, x):
            if not hasattr(self, "weights"):
                with self.name_scope:
                    self.weights = {"a/b": [tf.Variable(tf.zeros([x.shape[-1]]), name="w")]}
            return x * self.weights["a/b"][0]

    model = tf.Module("net")
    model.steps, model.layers = tf.Variable(0, trainable=False), [DenseLayer(), DenseLayer(name="last")]
    return model


def write_checkpoints(tf, folder):
    model = network(tf)
    manager = tf.train.CheckpointManager(tf.train.Checkpoint(model=model), str(folder), max_to_keep=2)
    for step, layer in enumerate([*model.layers, model.layers[0]], 1):
        layer(tf.ones(2))
        model.steps.assign_add(1)
        layer.weights["a/b"][0].assign([step, -step])
        manager.save()


def read_checkpoints(tf, folder):
    model = network(tf)
    checkpoint = tf.train.Checkpoint(model=model)
    manager = tf.train.CheckpointManager(checkpoint, str(folder), max_to_keep=2)
    status = checkpoint.restore(latest := tf.train.latest_checkpoint(str(folder)))
    results = [
        list(map(os.path.basename, manager.checkpoints)),
        sorted(os.listdir(folder)),
        tf.train.list_variables(latest),
    ]
    results += [int(model.steps), failure(status.assert_consumed), failure(status.assert_existing_objects_matched)]
    results += [model.layers[0](tf.ones(2)).numpy(), tf.function(model.layers[1])(tf.ones(2)).numpy()]
    results += [failure(status.assert_consumed), [v.name for v in model.variables], len(model.trainable_variables)]
    results += [[module.name for module in model.submodules], os.path.basename(checkpoint.save(f"{folder}/../next"))]
    wrong = tf.train.Checkpoint(model=tf.train.Checkpoint(steps=tf.Variable([1, 2])))
    return results, failure(lambda: wrong.restore(latest)), failure(lambda: checkpoint.restore(f"{folder}/none"))
