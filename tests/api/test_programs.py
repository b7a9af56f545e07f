"""What the table of calls cannot show: effects, graphs, variables, and Python that runs inside a trace."""

import collections
import dataclasses
import pickle
import sys

import numpy as np
import pytest
import tensorflow as tf

import tensorlet as tl

PRINTED = {
    "a tensor": lambda t: [t.range(10.0)],
    "a string": lambda t: [t.constant("text")],
    "several": lambda t: ["loss {}:", t.constant(0.5), 3, None, t.constant("c"), t.constant(["a", "b"])],
    "structures": lambda t: [{"b": t.ones([2, 2]), "a": (1, t.constant(True))}, [1, "x"]],
    "an array": lambda t: [np.arange(2), t.zeros([0])],
    "nothing": lambda t: [],
}


@pytest.mark.parametrize("name", PRINTED)
@pytest.mark.parametrize("options", [{}, {"summarize": -1, "sep": ", ", "end": "!"}])
def test_print_writes_what_tensorflow_writes(name, options, tmp_path):
    for t in (tl, tf):
        t.print(*PRINTED[name](t), output_stream=f"file://{tmp_path / t.__name__}", **options)
    assert (tmp_path / "tensorlet").read_text() == (tmp_path / "tensorflow").read_text()


def test_print_runs_in_each_call_of_a_trace(capsys):
    function = tl.function(lambda x: tl.print("x is", x, output_stream=sys.stdout))
    function(tl.constant(1)), function(tl.constant(2))
    assert capsys.readouterr().out == "x is 1\nx is 2\n"


@pytest.mark.parametrize(
    "check",
    [
        lambda x: tl.debugging.assert_less(x, 2.0),
        lambda x: tl.debugging.assert_rank(x, 1),
        lambda x: tl.debugging.assert_shapes([(x, [2])]),
        lambda x: tl.debugging.assert_near(x, 1.0),
        lambda x: tl.case([(tl.size(x) == 2, lambda: x)]),
    ],
)
def test_an_assertion_on_an_unknown_value_is_checked_in_each_run(check):
    good, bad = np.ones(2, np.float32), np.full([3, 1], 5, np.float32)
    function = tl.function(lambda x: check(x), [tl.TensorSpec(None)])
    function(good)
    with pytest.raises(tl.errors.InvalidArgumentError):
        function(bad)
    with tl.Graph().as_default(), tl.Session() as session:
        with tl.control_dependencies([check(x := tl.placeholder(tl.float32))]):
            y = tl.identity(x)
        session.run(y, {x: good})
        with pytest.raises(tl.errors.InvalidArgumentError):
            session.run(y, {x: bad})


def test_an_assertion_that_can_never_hold_fails_the_trace():
    with pytest.raises(tl.errors.InvalidArgumentError, match="too few"):
        tl.function(lambda x: tl.assert_greater(tl.size(x), 5, "too few")).get_concrete_function(tl.TensorSpec([2]))


def test_maps_cases_and_python_calls_run_in_a_session():
    with tl.Graph().as_default(), tl.Session() as session:
        x, counter = tl.placeholder(tl.float32, [None]), tl.Variable(0)
        results = [
            tl.map_fn(tl.square, x),
            tl.scan(tl.add, x),
            tl.vectorized_map(tl.negative, x),
            tl.switch_case(tl.size(x), [lambda: x, lambda: x + 1]),
            tl.numpy_function(np.flip, [x], tl.float32),
            tl.gradients(tl.py_function(lambda v: v**3, [x], tl.float32), x)[0],
            tl.tuple([x], [counter.assign_add(1)])[0],
        ]
        session.run(tl.global_variables_initializer())
        found = session.run(results, {x: [1, 2]})
        assert np.array(found).tolist() == [[1, 4], [1, 3], [-1, -2], [2, 3], [2, 1], [3, 12], [1, 2]]
        session.run(tl.group(counter.assign_add(10), [None, counter.assign_add(100)]))
        assert session.run(counter) == 111


def test_a_python_call_runs_once_in_each_call_and_keeps_its_tape():
    noises = []

    def noisy(x):
        noises.append(len(noises) + 2.0)
        return x * noises[-1]

    @tl.function
    def slope(x):
        with tl.GradientTape() as tape:
            tape.watch(x)
            y = tl.map_fn(lambda row: tl.py_function(noisy, [row], tl.float32), x)
        return tape.gradient(y, x)

    assert [slope(tl.ones([2])).numpy().tolist() for _ in range(2)] == [[2, 3], [4, 5]]


@pytest.mark.timeout(30)
def test_a_python_call_may_run_ops_and_functions_itself(context):
    inner = tl.function(lambda x: x + 1)
    outer = tl.function(lambda x: tl.py_function(lambda v: float(inner(v * 2)), [x], tl.float32))
    assert float(outer(tl.constant(1.0))) == 3


def test_python_calls_map_a_dataset():
    @tl.numpy_function(Tout=[tl.string, tl.int64])
    def measured(text):
        return text.upper(), len(text)

    words = tl.data.Dataset.from_tensor_slices(["ab", "c"]).map(measured, num_parallel_calls=2)
    words = words.map(
        lambda text, size: tl.py_function(lambda x, n: [x + "!", n + 1], [text, size], [tl.string, tl.int64])
    )
    assert [tuple(item) for item in words.as_numpy_iterator()] == [(b"AB!", 3), (b"C!", 2)]


def test_a_python_call_that_returns_another_dtype_is_an_error():
    with pytest.raises(tl.errors.InvalidArgumentError, match="float64"):
        tl.function(lambda: tl.numpy_function(lambda: np.zeros(1), [], tl.float32))()


def test_a_function_that_calls_python_cannot_be_saved(tmp_path):
    function = tl.function(lambda x: tl.numpy_function(np.sin, [x], tl.float32), [tl.TensorSpec([])])
    with pytest.raises(tl.errors.OpError, match="Python"):
        tl.save(function, tmp_path / "model")
    assert not (tmp_path / "model" / "saved_model.pb").exists()


@pytest.mark.parametrize("wrap", [lambda f: f, tl.function])
def test_recompute_grad_runs_again_for_the_gradient_of_arguments_and_variables(wrap):
    weight, x, runs = tl.Variable(3.0), tl.constant(2.0), []
    function = wrap(tl.recompute_grad(lambda x: runs.append(None) or weight * x * x))
    with tl.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    assert list(map(float, tape.gradient(y, [x, weight]))) == [12, 4]
    assert len(runs) == 2


def test_gradients_and_hessians_work_in_a_function():
    def derivatives(t):
        weight = t.Variable([1.0, -2.0])

        @t.function(autograph=False)
        def run(x):
            inner = t.cond(x[0] > 0, lambda: x * weight, lambda: x)
            y = t.reduce_sum(inner**2) * x[1]
            stopped = t.gradients(y, x, stop_gradients=[inner])
            return [*t.gradients(y, [x, weight, inner]), *stopped, *t.hessians(t.reduce_prod(x**2), x)]

        return [t.convert_to_tensor(grad).numpy().tolist() for grad in run(t.constant([3.0, 5.0]))]

    assert derivatives(tl) == derivatives(tf)


def test_sparse_gradients_stay_sparse_when_they_are_clipped_or_scaled():
    slices = tl.IndexedSlices(tl.constant([[3.0, 4.0]]), tl.constant([1]), tl.constant([9, 2]))
    results = tl.clip_by_norm(slices, 2.5), tl.clip_by_global_norm([slices], 2.5)[0][0], tl.scalar_mul(0.5, slices)
    for result in (*results, tl.clip_by_value(slices, [0, 0], [1.5, 2]), tl.cast(results[0], tl.float64)):
        assert result.values.numpy().tolist() == [[1.5, 2]]


@dataclasses.dataclass
class Masked:
    is_on: bool
    value: object

    def __tf_flatten__(self):
        return (self.is_on,), (self.value,)

    @classmethod
    def __tf_unflatten__(cls, metadata, parts):
        return cls(*metadata, *parts)


def test_nest_keeps_the_types_that_tensorflow_keeps():
    point = collections.namedtuple("Point", "y x")
    structure = [
        point(1, 2),
        collections.defaultdict(list, z=3, a=range(2)),
        Masked(True, (4,)),
        collections.deque([5]),
    ]
    assert repr(tl.nest.map_structure(str, structure)) == repr(tf.nest.map_structure(str, structure))
    assert tl.nest.flatten(structure) == tf.nest.flatten(structure)


def test_a_function_from_a_factory_has_its_own_name_and_pickles():
    for name, function in {"relu": tl.nn.relu, "reduce_sum": tl.reduce_sum, "max_pool2d": tl.nn.max_pool2d}.items():
        assert function.__name__ == name
        assert pickle.loads(pickle.dumps(function)) is function
