"""The ops that hold functions, and what generic samples cannot show of lists and variables."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensorlet.core import dtypes, errors, registry
from tensorlet.core.apply import bind, convert, emit, raw
from tensorlet.core.facts import Fact
from tensorlet.core.gradients import Call
from tensorlet.core.tracing import trace
from tensorlet.ops.lists.trie import Trie
from tests.support import oracle

INT, FLOATS, LIST = Fact(dtypes.int32, ()), Fact(dtypes.float32), Fact(dtypes.variant, ())
FLOAT = {"element_dtype": dtypes.float32}


@pytest.fixture(autouse=True)
def _numpy_mode():
    with oracle.numpy_mode():
        yield


def function(python, *facts):
    return trace(python, facts)[0]


def collect(x, step):
    """Four turns that each store the value in a list, then change it."""
    cond = function(lambda i, x, items: [i < 4], INT, FLOATS, LIST)
    body = function(lambda i, x, items: [i + 1, step(x), raw.TensorListSetItem(items, i, x)], INT, FLOATS, LIST)
    return raw.While([0, x, raw.TensorListReserve(-1, 4, **FLOAT)], cond=cond, body=body)


def test_a_loop_learns_the_shape_of_a_lists_elements_from_its_writes():
    def stacked(x):
        return [raw.TensorListStack(collect(x, lambda x: x * 2)[2], -1, **FLOAT)]

    assert trace(stacked, [Fact(dtypes.float32, (2, 3))])[2][0].shape == (4, 2, 3)
    assert stacked(convert(1.0))[0].numpy().tolist() == [1, 2, 4, 8]


def test_a_loop_forgets_the_sizes_and_values_that_change():
    count, x, items = trace(lambda x: collect(x, lambda x: raw.ConcatV2([x, x], 0)), [Fact(dtypes.float32, (2, 3))])[2]
    assert (count.value, x.shape, items.element.shape, items.length) == (None, (None, 3), (None, 3), 4)


@pytest.mark.parametrize(("cond", "taken"), [(0, 0), (2.5, 1), ("", 0), ("a", 1), ([0], 1), (np.zeros(0), 0)])
def test_if_takes_any_tensor_as_its_condition(cond, taken):
    branches = {"else_branch": function(lambda: [0]), "then_branch": function(lambda: [1])}
    assert int(raw.If(cond, [], Tout=["int32"], **branches)[0]) == taken


@pytest.mark.parametrize(("index", "taken"), [(0, 0), (1, 1), (3, 2), (-2, 2)])
def test_case_takes_its_last_branch_for_an_index_out_of_range(index, taken):
    branches = [function(lambda n=n: [n]) for n in range(3)]
    assert int(raw.Case(index, [], Tout=["int32"], branches=branches)[0]) == taken


def test_a_call_refuses_a_function_of_other_dtypes():
    with pytest.raises(errors.InvalidArgumentError, match=r"takes \(int32\)"):
        raw.PartitionedCall([1.0], Tout=["int32"], f=function(lambda i: [i], INT))


def test_printing_spells_out_control_characters(capsys):
    raw.PrintV2("a\x1b[2J\tb", output_stream="stdout")
    assert capsys.readouterr().out == "a\\x1b[2J\tb\n"


def test_printing_appends_to_a_file(tmp_path):
    for text in "ab":
        raw.PrintV2(text, output_stream=f"file://{tmp_path}/log")
    assert (tmp_path / "log").read_text() == "a\nb\n"


def test_scattering_and_gathering_every_element_decompose_into_unstacking_and_stacking():
    scatter, gather = registry.lookup("TensorListScatterIntoExistingList"), registry.lookup("TensorListGather")
    blank, rows = raw.TensorListReserve(-1, 2, **FLOAT), convert([3.0, 4.0])
    items = scatter.decomposition(blank, rows, convert([0, 1]))
    assert gather.decomposition(items, convert([0, 1]), convert(-1), **FLOAT).numpy().tolist() == [3, 4]
    assert scatter.decomposition(blank, rows, convert([1, 0])) is NotImplemented
    assert gather.decomposition(items, convert([0]), convert(-1), **FLOAT) is NotImplemented


@given(st.lists(st.integers(0, 2000), max_size=20), st.integers(0, 70))
def test_every_version_of_a_trie_stays_as_it_was(indices, count):
    versions = [(Trie.of(range(count)), dict(enumerate(range(count))))]
    for item, index in enumerate(indices):
        trie, model = versions[item // 2]
        versions.append((trie.set(index, item), {**model, index: item}))
    for trie, model in versions:
        doubled = trie.union(trie, int.__add__).union(Trie(), int.__add__)
        for index in (*indices, 0, count):
            assert (trie.get(index), doubled.get(index) or 0) == (model.get(index), 2 * model.get(index, 0))


@pytest.mark.parametrize(
    ("name", "arguments", "attrs"),
    [
        ("TensorListStack", [-1], FLOAT),
        ("TensorListGetItem", [1, -1], FLOAT),
        ("TensorListGather", [[2, 0, 2], -1], FLOAT),
        ("TensorListSetItem", [4, np.ones(2, np.float32)], {"resize_if_index_out_of_bounds": True}),
        ("TensorListPushBack", [np.ones(2, np.float32)], {}),
        ("TensorListPopBack", [-1], FLOAT),
        ("TensorListResize", [2], {}),
        ("TensorListScatterIntoExistingList", [np.ones((2, 2), np.float32), [1, 3]], {}),
        ("TensorListConcat", [], FLOAT),
    ],
)
def test_a_list_gradient_is_the_transpose_of_its_op(name, arguments, attrs):
    """These ops are linear, so that <op(x), g> = <x, gradient(g)>."""
    rng = np.random.default_rng(0)

    def dense(x):
        return (raw.TensorListStack(x, -1, **FLOAT) if x.dtype is dtypes.variant else x).numpy()

    def like(x):
        noise = convert(rng.normal(size=dense(x).shape).astype(np.float32))
        return raw.TensorListFromTensor(noise, -1) if x.dtype is dtypes.variant else noise

    def dot(xs, ys):
        return sum(np.vdot(dense(x), dense(y)) for x, y in zip(xs, ys, strict=False) if y is not None)

    op = registry.lookup(name)
    inputs, attrs = bind(op, [like(raw.TensorListReserve([2], 3, **FLOAT)), *arguments], attrs)
    outputs = emit(op, inputs, attrs)
    seeds = [None if y.dtype.is_integer else like(y) for y in outputs]
    grads = oracle.flat(op.gradient.rule(Call(op, inputs, attrs, outputs, [True] * len(inputs)), *seeds))
    sources = [x for x in inputs if not x.dtype.is_integer]
    assert dot(sources, grads) == pytest.approx(dot(outputs, seeds), abs=1e-5)


@pytest.mark.parametrize("name", [op.name for op in registry.all_ops() if op.name.startswith("ResourceApply")])
def test_an_optimisers_decomposition_agrees_with_its_kernel(name):
    op = registry.lookup(name)

    def after(run):
        handles = [raw.VarHandleOp(dtype="float32", shape=[2]) for arg in op.signature.inputs if arg.dtype]
        for index, handle in enumerate(handles):
            raw.AssignVariableOp(handle, [index + 0.25, index + 0.5])
        special = {"grad": [0.5, -2.0], "delta": [0.5, -2.0], "lr_power": -0.5}
        run(*bind(op, [*handles, *(special.get(arg.name, 0.3) for arg in op.signature.inputs if not arg.dtype)], {}))
        return [raw.ReadVariableOp(handle, dtype="float32").numpy() for handle in handles]

    decomposed = after(lambda inputs, attrs: op.call(op.decomposition, inputs, attrs))
    oracle.assert_same_outcome(decomposed, after(lambda inputs, attrs: emit(op, inputs, attrs)))


@pytest.mark.parametrize(
    ("name", "attrs"), [("ResourceGather", {}), ("ResourceGather", {"batch_dims": 1}), ("ResourceGatherNd", {})]
)
def test_the_gradient_of_a_gather_from_a_variable_is_its_transpose(name, attrs):
    rng, op = np.random.default_rng(0), registry.lookup(name)
    value, handle = rng.normal(size=(3, 4, 2)), raw.VarHandleOp(dtype="float64", shape=[3, 4, 2])
    raw.AssignVariableOp(handle, value)
    inputs, attrs = bind(op, [handle, [[2, 2], [0, 1], [2, 2]]], {"dtype": "float64", **attrs})
    (output,) = emit(op, inputs, attrs)
    seed = rng.normal(size=output.shape)
    grad = convert(op.gradient.rule(Call(op, inputs, attrs, [output], [True, False]), convert(seed)))
    assert grad.shape == value.shape
    assert np.vdot(grad.numpy(), value) == pytest.approx(np.vdot(output.numpy(), seed))


def test_a_tensor_array_is_written_once_and_cleared_by_a_read():
    handle, flow = raw.TensorArrayV3(2, dtype="float32")
    raw.TensorArrayWriteV3(handle, 0, 5.0, flow)
    with pytest.raises(errors.InvalidArgumentError, match="already written"):
        raw.TensorArrayWriteV3(handle, 0, 6.0, flow)
    assert float(raw.TensorArrayReadV3(handle, 0, flow, dtype="float32")) == 5
    with pytest.raises(errors.InvalidArgumentError, match="cleared"):
        raw.TensorArrayReadV3(handle, 0, flow, dtype="float32")
