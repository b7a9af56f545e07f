import pytest

import tensorlet as tl
from tensorlet.errors import InvalidArgumentError, NotFoundError
from tensorlet.formats.model_file import open_model
from tests.support.cases import ModelCase
from tests.support.shared import shared


def node(name, op, *inputs, more="", **attrs):
    fields = [f'input: "{text}"' for text in inputs] + [
        f'attr {{ key: "{k}" value {{ {v} }} }}' for k, v in attrs.items()
    ]
    return f'node {{ name: "{name}" op: "{op}" {" ".join(fields)} {more} }}\n'


INT = "type: DT_INT32"
X = node("x", "Const", dtype=INT, value="tensor { dtype: DT_INT32 int_val: 3 }")
Y = node("y", "Neg", "x", T=INT)
FUNCTION = 'library { function { signature { name: "f" } } }'
FAULTS = {
    "repeated name": X + X,
    "bad name": node("a b", "NoOp"),
    "unknown input": Y,
    "unknown control input": node("y", "NoOp", "^x"),
    "unknown output": X + node("y", "Neg", "x:1", T=INT),
    "wrong dtype": X + node("y", "Neg", "x", T="type: DT_FLOAT"),
    "wrong shape": X + node("y", "MatMul", "x", "x", T=INT),
    "missing attribute": X + node("y", "Neg", "x"),
    "cycle": node("x", "Neg", "y", T=INT) + Y,
    "unknown colocation": node("y", "NoOp", _class='list { s: "loc:@x" }'),
    "too new": X + "versions { min_consumer: 1000000 }",
    "unknown op": X + node("y", "Nope"),
}


def test_gra_19_nodes_come_in_any_order_with_undeclared_attributes(graph):
    graph.merge(node("y", "Neg", "x", "^x", T=INT, novel="i: 1") + X, prefix="p")
    y = graph.get("p/y")
    assert (list(y.node_def.input), y.get_attr("novel"), y.outputs[0].shape) == (["p/x", "^p/x"], 1, ())
    assert tl.Session().run("p/y:0") == -3


@pytest.mark.parametrize("fault", FAULTS)
def test_gra_20_gra_21_a_faulty_graph_is_refused_and_changes_nothing(graph, fault):
    tl.constant(1, name="mine")
    before = graph.as_graph_def()
    with pytest.raises(NotFoundError if fault == "unknown op" else InvalidArgumentError):
        graph.merge(FAULTS[fault] + FUNCTION)
    assert graph.as_graph_def() == before
    assert tl.constant(1, name="x").name == "x:0"


def test_gra_22_a_taken_name_is_refused_or_replaced(graph):
    tl.constant(10, name="x")
    with pytest.raises(InvalidArgumentError, match="'x'"):
        graph.merge(X + Y)
    graph.merge(X + Y + node("x_1", "NoOp"), rename_nodes=True)
    assert [op.name for op in graph] == ["x", "x_2", "y", "x_1"]
    assert tl.Session().run("y:0") == -3


def test_gra_23_a_taken_prefix_is_refused_or_replaced(graph):
    graph.merge(X, prefix="p")
    with pytest.raises(InvalidArgumentError, match="'p'"):
        graph.merge(node("other", "NoOp"), prefix="p")
    graph.merge(X, prefix="p", rename_prefix=True)
    assert [op.name for op in graph] == ["p/x", "p_1/x"]


def test_gra_24_mapped_inputs_replace_the_imported_ones(graph):
    ten = tl.constant(10)
    merged = graph.merge(X + Y, input_map={"x:0": ten, "ghost:0": ten, "y:3": ten})
    assert merged.unused_inputs == ["ghost:0", "y:3"]
    assert tl.Session().run(["x:0", "y:0"]) == [3, -10]
    with pytest.raises(InvalidArgumentError):
        graph.merge(X + Y, prefix="p", input_map={"x:0": tl.constant(1.0)})


def test_gra_25_requested_elements_come_back_in_order(graph):
    ten = tl.constant(10, name="ten")
    merged = graph.merge(X + Y, prefix="p", input_map={"x:0": ten}, return_elements=["y:0", "x:0", "x"])
    assert [element.name for element in merged.elements] == ["p/y:0", "ten:0", "p/x"]
    for lacking in "y:1", "z":
        with pytest.raises(InvalidArgumentError, match=lacking):
            graph.merge(X + Y, return_elements=[lacking])
    assert "x" not in graph


def test_gra_26_control_dependencies_and_the_default_device(graph):
    first, other = graph.create_op("NoOp", name="first"), graph.create_op("NoOp", name="other")
    text = X + Y + node("z", "NoOp", "^y", more='device: "/device:CPU:1"')
    graph.merge(text, control_inputs=[first], input_map={"^y": other}, default_device="CPU:0")
    assert [graph.get(name).control_inputs for name in "xyz"] == [[first], [], [other, first]]
    assert [graph.get(name).device for name in "xyz"] == ["/device:CPU:0", "/device:CPU:0", "/device:CPU:1"]


def test_import_graph_def_has_tensorflows_defaults(graph):
    assert tl.import_graph_def(X + Y) is None
    [y] = tl.import_graph_def(X + Y, {"x:0": 5}, ["y:0"])
    assert (y.name, tl.Session().run(y)) == ("import_1/y:0", -5)
    with pytest.raises(InvalidArgumentError, match="ghost"):
        tl.import_graph_def(X, {"ghost:0": y})


@pytest.mark.parametrize("source", [b"\xff\xff\xff", "node {", 7, tl.Graph().get_op_def("Neg")])
def test_what_is_not_a_graph_def_is_refused(graph, source):
    with pytest.raises(InvalidArgumentError, match="GraphDef"):
        graph.merge(source)


@pytest.mark.parametrize("name", ["espcn_x3", "kws_lstm", "ngraph_axpy_pbtxt", "utensor_cifar_cnn"])
def test_a_real_graph_survives_import_and_export(name):
    case, first, second = ModelCase(shared("models", name)), tl.Graph(), tl.Graph()
    first.merge(open_model(case.path).graph_def)
    second.merge(first.as_graph_def())
    session = tl.Session(second, soft_placement=True, backend="numpy")
    case.check(session.run({name: name for name in case.spec["outputs"]}, case.inputs))
