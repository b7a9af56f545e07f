"""TensorFlow 1's iterators, in sessions."""

import pytest
import tensorflow

import tensorlet as tl
from tensorlet.compat.tf1 import data

SIDES = (tl, data), (tensorflow.compat.v1, tensorflow.compat.v1.data)


def drain(t, session, element, feeds=None):
    seen = []
    with pytest.raises(t.errors.OutOfRangeError):  # noqa: PT012
        while True:
            seen.append(session.run(element, feeds).tolist())
    return seen


def one_shot(t, data, session):
    shuffled = data.Dataset.range(9).map(lambda x: x * t.constant(2, t.int64)).shuffle(4, 1).repeat(2).batch(4)
    generated = data.Dataset.from_generator(lambda: range(3), t.int32).prefetch(1)
    return [drain(t, session, dataset.make_one_shot_iterator().get_next()) for dataset in (shuffled, generated)]


def initializable(t, data, session):
    count = t.placeholder(t.int64, [])
    iterator = data.make_initializable_iterator(data.Dataset.range(count).map(lambda x: x + count))
    element, passes = iterator.get_next(), []
    with pytest.raises(t.errors.FailedPreconditionError):
        session.run(element)
    for fed in 2, 3:
        session.run(iterator.initializer, {count: fed})
        passes.append(drain(t, session, element))
    with pytest.raises(ValueError, match="Placeholder"):
        data.Dataset.range(count).make_one_shot_iterator()
    return passes


def reinitializable(t, data, session):
    first, second = data.Dataset.range(3).batch(2), data.Dataset.range(5, 7).batch(1)
    iterator, passes = data.Iterator.from_structure(first.output_types, first.output_shapes), []
    for dataset in first, second:
        session.run(iterator.make_initializer(dataset))
        passes.append(drain(t, session, iterator.get_next()))
    return passes, iterator.output_shapes.as_list(), iterator.output_types.name


def feedable(t, data, session):
    handle = t.placeholder(t.string, [])
    element = data.Iterator.from_string_handle(handle, t.int64, []).get_next()
    handles = session.run([data.Dataset.range(n).make_one_shot_iterator().string_handle() for n in (2, 3)])
    return [drain(t, session, element, {handle: name}) for name in handles]


@pytest.mark.parametrize("program", [one_shot, initializable, reinitializable, feedable])
def test_a_program_gives_tensorflows_elements(program):
    results = []
    for t, module in SIDES:
        with t.Graph().as_default() as graph, t.Session(graph=graph) as session:
            results.append(program(t, module, session))
    assert results[0] == results[1]


def test_tensorflow_runs_our_graph_with_a_one_shot_iterator():
    with tl.Graph().as_default() as graph:
        name = data.Dataset.range(3).map(lambda x: x * x).make_one_shot_iterator().get_next().name
    v1 = tensorflow.compat.v1
    with v1.Graph().as_default(), v1.Session() as session:
        v1.import_graph_def(v1.GraphDef.FromString(graph.as_graph_def().SerializeToString()), name="")
        assert drain(v1, session, name) == [0, 1, 4]
