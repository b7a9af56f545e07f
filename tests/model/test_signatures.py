"""Calling signatures and pruned functions, rightly and wrongly."""

import numpy as np
import pytest
import tensorflow as tf
import tensorflow.compat.v1 as v1

import tensorlet as tl
from tensorlet import errors
from tests.support.cases import ModelCase
from tests.support.shared import shared

X = np.array([[1, 2]], np.float32)


def values(outputs):
    return {key: np.asarray(tensor).tolist() for key, tensor in outputs.items()}


@pytest.fixture
def model(export):
    with export() as signature:
        x, n = v1.placeholder(tf.float32, [None, 2], "x"), v1.placeholder(tf.int32, [], "n")
        total = v1.Variable(0, name="total", use_resource=False)
        v1.assign_add(total, n, name="count")
        v1.assign(total, 0, name="reset")
        doubled = tf.multiply(x, v1.placeholder_with_default(2.0, [], "factor"), "doubled")
        tf.split(doubled, 2, axis=1, name="halves")
        signature.inputs, signature.outputs = {"x": x, "n": n}, {"y": tf.add(doubled, tf.cast(n, tf.float32), "y")}
    return tl.load(signature.path)


@pytest.mark.parametrize(
    "x", [X, [[1, 2]], X.astype(np.float64), X.astype(">f4"), np.int8([[1, 0, 2]])[:, ::2], tl.constant(X)], ids=repr
)
def test_an_input_may_be_anything_that_holds_the_numbers(model, x):
    run = model.signatures["run"]
    assert (
        values(run(x=x, n=1))
        == values(run({"x": x, "n": np.int64(1)}))
        == values(run({"x": x}, n=1))
        == {"y": [[3, 5]]}
    )


def test_a_call_follows_changes_of_shape(model):
    for rows in (1, 3, 1, 0, 2, 4, 5, 6, 3):
        assert values(model.signatures["run"](x=X.repeat(rows, 0), n=0)) == {"y": [[2, 4]] * rows}


def test_results_share_no_memory_with_the_callers_arrays(model):
    x = X.copy()
    result = model.prune("x:0", "x:0")(x)["x:0"]
    x[:] = 0
    result.numpy()[:] = 0
    assert result.numpy().tolist() == X.tolist()


def test_a_signature_describes_itself(model):
    run = model.signatures["run"]
    assert list(model.signatures) == ["run"]
    assert run.structured_input_signature == (
        (),
        {"n": tl.TensorSpec([], tl.int32, "n"), "x": tl.TensorSpec([None, 2], name="x")},
    )
    assert run.structured_outputs == {"y": tl.TensorSpec([None, 2], name="y")}
    assert "'n': int32[]" in repr(run)


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ({"x": X}, r"is missing 'n'.*'n': int32\[\], 'x': float32\[\?, ?2\]"),
        ({"x": X, "m": 1}, r"has no input 'm' and is missing 'n'.*'n': int32\[\]"),
        ({"x": X, "n": 1, "extra": 1}, r"has no input 'extra'.*'x': float32"),
        ({"x": X, "n": 1.5}, r"'n'.* must be int32\[\].*got float"),
        ({"x": X, "n": 2**40}, r"'n'.* must be int32\[\].*do not fit"),
        ({"x": X, "n": None}, r"'n'.* must be int32\[\].*None"),
        ({"x": X, "n": tl.constant(1, tl.int64)}, r"'n'.* must be int32\[\].*int64"),
        ({"x": [["a", "b"]], "n": 1}, r"'x'.* must be float32.*string"),
        ({"x": [[1, 2], [3]], "n": 1}, r"'x'.* must be float32"),
        ({"x": X[0], "n": 1}, r"'x'.* must be float32\[\?, ?2\].*got the shape \[2\]"),
        ({"x": X.T, "n": 1}, r"'x'.* must be float32\[\?, ?2\].*got the shape \[2, ?1\]"),
    ],
)
def test_a_wrong_input_is_told_what_was_expected(model, inputs, expected):
    run = model.signatures["run"]
    run(x=X, n=1)
    with pytest.raises(errors.InvalidArgumentError, match=expected):
        run(**inputs)


def test_several_inputs_go_by_name_and_once(model):
    with pytest.raises(errors.InvalidArgumentError, match=r"by name: 'n'.*'x'"):
        model.signatures["run"](X, 1)
    with pytest.raises(errors.InvalidArgumentError, match="'n' twice"):
        model.signatures["run"]({"x": X, "n": 1}, n=2)


def test_a_wrong_signature_lists_the_others(model):
    with pytest.raises(errors.NotFoundError, match="no signature 'serving_default'; it has 'run'"):
        model.signatures["serving_default"]
    assert model.signatures.get("serving_default") is None


def test_a_default_stands_in_for_an_absent_input(export):
    with export() as signature:
        x, power = v1.placeholder(tf.float32), v1.placeholder(tf.float32)
        signature.inputs, signature.outputs = {"x": x, "power": power}, {"y": x**power}
        signature.defaults = {"power": tf.constant(2.0)}
    run = tl.load(signature.path).signatures["run"]
    assert values(run(x=3)) == {"y": 9}
    assert values(run(x=3, power=1)) == {"y": 3}


def test_strings_go_in_as_text_or_bytes_and_come_out_as_bytes(export):
    with export() as signature:
        text = v1.placeholder(tf.string, [None])
        signature.inputs, signature.outputs = {"text": text}, {"loud": text + "!"}
    run = tl.load(signature.path).signatures["run"]
    for given in (["é", "b"], ["é".encode(), b"b"], np.array(["é", "b"]), np.array(["é", b"b"], object)):
        loud = run(given)["loud"].numpy()
        assert (loud.dtype, loud.tolist()) == (object, ["é!".encode(), b"b!"])
    assert values(run([b"\0"])) == {"loud": [b"\0!"]}


def test_sparse_and_ragged_ports_take_whole_values_or_their_parts(export):
    with export() as signature:
        sparse, ragged = v1.sparse_placeholder(tf.float32), v1.ragged.placeholder(tf.int32, 1, [])
        signature.inputs = {"s": sparse, "r": ragged}
        signature.outputs = {"s": sparse.with_values(-sparse.values), "r": ragged + 1, "sums": tf.reduce_sum(ragged, 1)}
    run = tl.load(signature.path).signatures["run"]
    parts = {"indices": [[0, 1]], "values": [4.0], "dense_shape": [1, 3]}
    for inputs in (
        {"s": tl.SparseTensor(**parts), "r": tl.RaggedTensor([1, 2, 3], [0, 2, 2, 3])},
        {"s": parts, "r": [[1, 2], [], [3]]},
        {f"s_{key}": part for key, part in parts.items()} | {"r_component_0": [1, 2, 3], "r_component_1": [0, 2, 2, 3]},
    ):
        outputs = run(**inputs)
        assert values(vars(outputs["s"])) == parts | {"values": [-4]}
        assert outputs["r"].to_list() == [[2, 3], [], [4]]
        assert outputs["sums"].numpy().tolist() == [3, 0, 3]
    with pytest.raises(
        errors.InvalidArgumentError, match=r"'s'.* must be sparse float32.*indices, values and dense_shape"
    ):
        run(s=X, r=[[1]])
    with pytest.raises(errors.InvalidArgumentError, match=r"'r'.* must be ragged int32.*nested lists"):
        run(s=parts, r=[1])


def test_prune_cuts_anywhere_and_keeps_the_callers_spelling(model):
    assert values(model.prune(["doubled"], ["halves:1", "halves"])({"doubled": X})) == {
        "halves:1": [[2]],
        "halves": [[1]],
    }
    assert values(model.prune(["x:0", "factor:0"], "doubled:0")(X, 5)) == {"doubled:0": [[5, 10]]}
    assert values(model.prune([], "factor:0")()) == {"factor:0": 2}
    assert values(model.prune(["halves:0", "x:0"], ["halves:0", "halves:1"])(7, X)) == {
        "halves:0": 7,
        "halves:1": [[4]],
    }
    assert model.prune([], [])() == {}


def test_targets_run_for_their_effect_and_state_lasts_between_calls(model):
    count, read = model.prune("n:0", [], targets="count"), model.prune([], "total:0")
    assert values(read()) == {"total:0": 0}
    assert count(2) == count(3) == {}
    assert values(read()) == {"total:0": 5}
    assert [variable.numpy() for variable in model.variables] == [5]
    model.prune([], [], targets=["^reset"])()
    assert values(read()) == {"total:0": 0}


def test_each_load_has_its_own_state():
    case = ModelCase(shared("models", "serving_counter"))
    first, second = case.load().signatures, case.load().signatures
    assert [values(first["incr_counter"]()) for _ in range(2)] == [{"output": 1}, {"output": 2}]
    assert values(first["get_counter"]()) == {"output": 2}
    assert values(second["get_counter"]()) == {"output": 0}


@pytest.mark.parametrize(
    ("feeds", "fetches", "error", "expected"),
    [
        ("x:0", "doubeld:0", errors.NotFoundError, "no node 'doubeld'; it has 'doubled'"),
        ("factr:0", "doubled:0", errors.NotFoundError, "no node 'factr'; it has 'factor'"),
        ("x:0", "halves:2", errors.InvalidArgumentError, "'halves' has 2 outputs"),
        ("x:1", "doubled:0", errors.InvalidArgumentError, "'x:1'.* has 1 output"),
        ([], "init", errors.InvalidArgumentError, "'init'.*targets"),
        ([0], "y:0", errors.InvalidArgumentError, 'names such as "x:0"'),
        ("x:0", None, errors.InvalidArgumentError, 'names such as "x:0"'),
    ],
)
def test_prune_refuses_a_wrong_name_at_once(model, feeds, fetches, error, expected):
    with pytest.raises(error, match=expected):
        model.prune(feeds, fetches)


def test_a_placeholder_that_is_needed_and_not_fed_is_named(model):
    with pytest.raises(errors.InvalidArgumentError, match=r"'n'.*fed"):
        model.prune("x:0", "y:0")(X)
