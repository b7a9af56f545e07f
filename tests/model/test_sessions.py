import numpy as np
import pytest

import tensorlet as tl
from tensorlet import proto
from tests.support.cases import ModelCase
from tests.support.shared import shared


@pytest.mark.parametrize("name", ["serving_half_plus_two", "tfx_taxi_estimator", "mly_string_lookup", "guesslang"])
def test_gra_37_a_saved_model_loads_into_a_ready_session(name):
    case = ModelCase(shared("models", name))
    with tl.load_session(case.path, case.spec["tags"]) as session:
        signature = session.meta_graph.signature_def[case.spec["signature"]]
        fetches = {key: session.graph.get_tensor_by_name(signature.outputs[key].name) for key in case.spec["outputs"]}
        case.check(session.run(fetches, {signature.inputs[key].name: value for key, value in case.inputs.items()}))
        assert len(session.graph.as_graph_def().node) == len(session.meta_graph.graph_def.node)
    with pytest.raises(tl.errors.NotFoundError, match="nope"):
        tl.load_session(case.path, ["nope"])


def test_an_unknown_op_fails_only_the_runs_that_need_it(tmp_path):
    with tl.Graph().as_default() as graph:
        tl.negative(tl.placeholder(tl.float32, name="x"), name="y")
    message = graph.as_graph_def()
    message.node[0].op = "FromElsewhere"
    message.node.append(proto.NodeDef(name="broken", op="Const"))
    (tmp_path / "graph.pb").write_bytes(message.SerializeToString())
    with tl.load_session(tmp_path / "graph.pb") as session:
        doubled = session.graph.get_tensor_by_name("y:0") * 2
        np.testing.assert_array_equal(session.run(doubled, {"x:0": [1, 2]}), [-2, -4])
        with pytest.raises(tl.errors.UnimplementedError, match="FromElsewhere"):
            session.run(doubled)
        with pytest.raises(tl.errors.InvalidArgumentError, match="broken"):
            session.run("broken")
