"""The tape, custom gradients and the checker."""

import numpy as np
import pytest

import tensorlet as tl
from tensorlet.core.apply import raw

eager_or_traced = pytest.mark.parametrize("wrap", [lambda f: f, tl.function], ids=["eager", "traced"])


def gradient(function, *values, **options):
    tensors = [tl.constant(value) for value in values]
    with tl.GradientTape() as tape:
        tape.watch(tensors)
        result = function(*tensors)
    return [None if g is None else g.numpy().tolist() for g in tape.gradient(result, tensors, **options)]


def test_eag_42_paths_add_up():
    assert gradient(lambda x: x * x + x, [1.0, 3.0]) == [[3, 7]]


def test_eag_42_targets_are_summed_with_their_output_gradients():
    assert gradient(lambda x: {"a": x * x, "b": [x]}, 3.0) == [7]
    assert gradient(lambda x: [x * x, x], 3.0, output_gradients=[tl.constant(10.0), None]) == [61]
    assert gradient(lambda x: x * x, [1.0, 2.0], output_gradients=[10.0, 100.0]) == [[20, 400]]


def test_eag_42_attributes_are_recorded():
    product = gradient(lambda a, b: raw.MatMul(a, b, transpose_b=True), [[1.0, 2.0]], [[3.0, 4.0]])
    assert product == [[[3, 4]], [[1, 2]]]


def test_sources_may_be_nested_repeated_and_intermediate():
    x = tl.Variable(3.0)
    with tl.GradientTape() as tape:
        y = x * x
        z = y * y
    grads = tape.gradient(z, {"x": (x, x), "y": y, "z": z})
    assert [float(g) for g in (*grads["x"], grads["y"], grads["z"])] == [108, 108, 18, 1]


@pytest.mark.parametrize("weights", [[1.0, 2.0, 3.0], np.ones(2), [tl.constant([1.0, 1.0])] * 2])
def test_output_gradients_must_fit(weights):
    weights = tl.constant(weights) if isinstance(weights, np.ndarray) else weights
    with pytest.raises(tl.errors.InvalidArgumentError, match="output gradient"):
        gradient(lambda x: x * x, [1.0, 2.0], output_gradients=weights)


@eager_or_traced
def test_eag_43_unconnected_sources_get_none(wrap):
    assert gradient(wrap(lambda x, y, n: x * 2), 1.0, [1.0], 1) == [2, None, None]
    assert gradient(wrap(lambda x, y: x * 2), 1.0, [1.0], unconnected_gradients="zero") == [2, [0]]
    x = tl.constant(1.0)
    with tl.GradientTape() as tape:
        y = wrap(lambda x: x * x)(x)
    assert tape.gradient(y, x) is None


def test_eag_44_a_tape_answers_once_unless_persistent():
    x = tl.Variable(3.0)
    with tl.GradientTape() as once, tl.GradientTape(persistent=True) as often:
        y = x * x
    assert [float(tape.gradient(y, x)) for tape in (once, often, often)] == [6, 6, 6]
    with pytest.raises(tl.errors.FailedPreconditionError):
        once.gradient(y, x)


@eager_or_traced
def test_eag_45_an_op_that_is_not_differentiable_passes_nothing(wrap):
    assert gradient(wrap(lambda x, y: raw.Floor(x) * raw.StopGradient(y) + y), 1.5, 2.0) == [None, 1]


@eager_or_traced
def test_eag_45_an_op_without_a_gradient_is_named_only_when_reached(wrap):
    both = wrap(lambda x: (x * 2, raw.AdjustHue(x, 0.1)))
    assert gradient(lambda x: both(x)[0], [[[0.1, 0.2, 0.3]]]) == [[[[2, 2, 2]]]]
    with pytest.raises(tl.errors.InvalidArgumentError, match="AdjustHue"):
        gradient(both, [[[0.1, 0.2, 0.3]]])


def test_eag_46_a_model_has_the_same_gradients_however_it_runs():
    rng = np.random.default_rng(0)
    w, x = tl.Variable(rng.normal(size=(3, 4))), tl.constant(rng.normal(size=(2, 3)))

    def model(x):
        return raw.LogSoftmax(raw.Tanh(x @ w)) * x[0, 0]

    def grads(model):
        with tl.GradientTape() as tape:
            tape.watch(x)
            y = model(x)
        return tape.gradient(y, [x, w])

    expected = grads(model)
    for got in (grads(tl.function(model)), tl.function(grads)(model), tl.function(grads)(tl.function(model))):
        for ours, wanted in zip(got, expected, strict=True):
            np.testing.assert_allclose(ours, wanted, rtol=1e-12)


def test_only_trainable_variables_are_watched_unasked():
    free, frozen = tl.Variable(2.0), tl.Variable(3.0, trainable=False)
    with tl.GradientTape() as tape, tl.GradientTape(watch_accessed_variables=False) as choosy:
        choosy.watch(frozen)
        y = free * frozen
    assert [id(v) for v in (*tape.watched_variables(), *choosy.watched_variables())] == [id(free), id(frozen)]
    assert (tape.gradient(y, frozen), choosy.gradient(y, free)) == (None, None)


def test_stop_recording_hides_ops():
    x = tl.Variable(3.0)
    with tl.GradientTape() as tape:
        with tape.stop_recording():
            hidden = x * x
        y = hidden * x
    assert float(tape.gradient(y, x)) == 9


def test_misuse_is_refused():
    with tl.GradientTape() as tape:
        with pytest.raises(tl.errors.InvalidArgumentError, match="tensors and variables"):
            tape.watch(np.ones(2))
        with pytest.raises(tl.errors.FailedPreconditionError, match="already"):
            tape.__enter__()
    with pytest.raises(tl.errors.InvalidArgumentError, match="unconnected_gradients"):
        gradient(lambda x: x, 1.0, unconnected_gradients="zeros")


def test_a_gradient_uses_the_value_that_was_read():
    x = tl.Variable(3.0)
    with tl.GradientTape() as tape:
        y = tl.function(lambda: x * x)()
    x.assign(100.0)
    assert float(tape.gradient(y, x)) == 6


@eager_or_traced
def test_nested_tapes_give_any_order(wrap):
    x, power = tl.Variable(2.0), wrap(lambda x: x * x * x * x)
    with tl.GradientTape() as third:
        with tl.GradientTape() as second:
            with tl.GradientTape() as first:
                y = power(x)
            dy = first.gradient(y, x)
        ddy = second.gradient(dy, x)
    assert [float(g) for g in (dy, ddy, third.gradient(ddy, x))] == [32, 48, 48]


@eager_or_traced
def test_a_persistent_tape_records_its_own_gradient(wrap):
    x = tl.Variable(2.0)
    with tl.GradientTape(persistent=True) as tape:
        dy = tape.gradient(wrap(lambda x: x * x * x * x)(x), x)
    assert float(tape.gradient(dy, x)) == 48


@eager_or_traced
def test_embedding_gradients_stay_sparse(wrap):
    table = tl.Variable(np.ones((1000, 2), np.float32))
    with tl.GradientTape() as tape:
        y = wrap(lambda: table.sparse_read([7, 7]) * 2 + table.sparse_read(np.array([9], np.int64)))()
    grad = tape.gradient(y, table)
    assert isinstance(grad, tl.IndexedSlices)
    assert sorted(grad.indices.numpy()) == [7, 7, 9]
    assert tl.convert_to_tensor(grad).numpy()[7:10].tolist() == [[4, 4], [0, 0], [2, 2]]


@tl.custom_gradient
def softplus(x):
    e = raw.Exp(x)
    return raw.Log(1 + e), lambda upstream: upstream * (1 - 1 / (1 + e))


@eager_or_traced
def test_a_custom_gradient_replaces_the_natural_one(wrap):
    assert gradient(wrap(softplus), [0.0, 100.0]) == [[0.5, 1]]
    assert gradient(tl.function(wrap(lambda x: softplus(x) * 2)), 100.0) == [2]


@eager_or_traced
def test_a_custom_gradient_can_be_differentiated(wrap):
    x = tl.Variable(0.0)
    with tl.GradientTape() as outer:
        with tl.GradientTape() as inner:
            y = wrap(softplus)(x)
        slope = inner.gradient(y, x)
    assert float(outer.gradient(slope, x)) == 0.25


@eager_or_traced
def test_a_custom_gradient_covers_the_variables_that_are_read(wrap):
    w, x = tl.Variable(2.0), tl.Variable(3.0)

    @tl.custom_gradient
    def scale(x, unused):
        return [x * w, x], lambda first, second, variables: ([first * 10 + second, None], [first * x * 100])

    with tl.GradientTape() as tape:
        y = wrap(lambda: scale(x, 1)[0])()
    assert [float(g) for g in tape.gradient(y, [x, w])] == [10, 300]


@eager_or_traced
def test_a_malformed_custom_gradient_is_refused(wrap):
    w = tl.Variable(2.0)
    with pytest.raises(tl.errors.InvalidArgumentError, match="variables"):
        gradient(wrap(tl.custom_gradient(lambda x: (x * w, lambda upstream: upstream))), 1.0)
    with pytest.raises(tl.errors.InvalidArgumentError, match="2 arguments"):
        gradient(wrap(tl.custom_gradient(lambda x, y: (x * y, lambda upstream: upstream))), 1.0, 2.0)


@pytest.mark.parametrize("use_function", [False, True])
def test_eag_47_the_checker_sums_the_output_for_one_input(use_function):
    a, b = np.float32([[1, 2], [3, 4]]), np.float32([[0.5, -1, 0], [2, 1, 3]])
    found = tl.check_gradient(lambda a, b: a @ b, [a, b], 1, use_function=use_function)
    np.testing.assert_allclose(found, [[4] * 3, [6] * 3], rtol=1e-3)


def test_eag_48_differences_are_central_and_leave_the_inputs_alone():
    x = np.array([0.0, 2.0])
    np.testing.assert_allclose(tl.check_gradient(abs, [x]), [0, 1], atol=1e-9)
    assert x.tolist() == [0, 2]
    with pytest.raises(tl.errors.InvalidArgumentError, match="MatMul"):
        tl.check_gradient(lambda x: raw.MatMul(x, x), [x])


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 2e-2), (np.float32, 2e-3), (np.float64, 1e-6)])
def test_eag_49_the_step_suits_the_dtype_and_tiny_values(dtype, tolerance):
    for model, x, slope in [(lambda x: x + 1, 1e-6, 1), (lambda x: x + 1 - 1, 1e-6, 1), (raw.Log, 2**-10, 2**10)]:
        found = tl.check_gradient(model, [np.array(x, dtype)]).numpy()
        assert found.dtype == dtype
        np.testing.assert_allclose(found, slope, rtol=tolerance)


@pytest.mark.parametrize(("inputs", "index"), [([1], 0), ([1.0], 1), ([1.0], -1)])
def test_eag_49_bad_inputs_are_refused(inputs, index):
    with pytest.raises(tl.errors.InvalidArgumentError):
        tl.check_gradient(lambda x: x, inputs, index)


@pytest.mark.parametrize(("factor", "is_right"), [(2.0, True), (2.02, False)])
def test_the_checker_catches_a_wrong_gradient(factor, is_right):
    square = tl.custom_gradient(lambda x: (x * x, lambda upstream: upstream * factor * x))
    x = [0.5, -3.0]
    assert np.allclose(gradient(square, x)[0], tl.check_gradient(square, [x]), rtol=1e-3) == is_right


@eager_or_traced
def test_a_jacobian_has_the_targets_shape_and_then_each_sources(wrap):
    table, scale, unused = tl.Variable([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]), tl.Variable(2.0), tl.Variable([1.0])

    def jacobians(unconnected):
        with tl.GradientTape() as tape:
            y = tl.gather(table, [2]) ** 2 * scale
        return tape.jacobian(y, [table, scale, unused], unconnected)

    by_table, by_scale, by_unused = wrap(jacobians)("none")
    assert by_table.numpy().tolist() == [[[[0, 0], [0, 0], [20, 0]], [[0, 0], [0, 0], [0, 24]]]]
    assert (by_scale.numpy().tolist(), by_unused) == ([[25, 36]], None)
    assert wrap(jacobians)("zero")[2].numpy().tolist() == [[[0], [0]]]


def test_a_sparse_gradient_knows_its_shape():
    table = tl.Variable(np.ones((3, 2)))
    with tl.GradientTape() as tape:
        y = tl.gather(table, [2])
    assert tape.gradient(y, table).shape == (3, 2)
