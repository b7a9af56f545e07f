import importlib
import runpy
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
from google.protobuf import descriptor_pool

from tensorlet import proto
from tensorlet.formats import text_proto
from tensorlet.proto import onnx
from tests.support.shared import PROJECT


def test_the_committed_descriptors_and_stubs_are_current():
    outputs = runpy.run_path(str(PROJECT / "scripts" / "build_protos.py"))["build"]()
    stale = [path.name for path, content in outputs.items() if path.read_bytes() != content]
    assert outputs
    assert not stale, "run scripts/build_protos.py"


def test_all_groups_load_in_one_process():
    groups = [path.stem for path in Path(proto.__file__).parent.glob("*.binpb")]
    assert len(groups) > 5
    for group in groups:
        importlib.import_module(f"tensorlet.proto.{group}")


def their_name(descriptor):
    return descriptor.full_name.replace("tensorlet.", "tensorflow.")


def facts(field):
    target = field.message_type or field.enum_type
    in_oneof = field.containing_oneof is not None
    return field.number, field.type, field.is_repeated, field.is_packed, in_oneof, target and their_name(target)


def assert_agrees(ours):
    pool = descriptor_pool.Default()
    if hasattr(ours, "values"):
        theirs = pool.FindEnumTypeByName(their_name(ours))
        assert {(v.name, v.number) for v in ours.values} <= {(v.name, v.number) for v in theirs.values}
        return
    theirs = pool.FindMessageTypeByName(their_name(ours))
    for field in ours.fields:
        assert facts(field) == facts(theirs.fields_by_name[field.name]), field.full_name
    for nested in [*ours.nested_types, *ours.enum_types]:
        assert_agrees(nested)


@pytest.mark.parametrize("name", [name for name, value in vars(proto.base).items() if hasattr(value, "DESCRIPTOR")])
def test_every_field_agrees_with_tensorflow(name):
    from tensorflow.core.protobuf import fingerprint_pb2, tensor_bundle_pb2  # noqa: F401
    from tensorflow.core.util import saved_tensor_slice_pb2  # noqa: F401

    assert_agrees(getattr(proto, name).DESCRIPTOR)


@pytest.mark.parametrize("name", ["SavedModel", "MetaGraphDef", "GraphDef", "OpDef", "ConfigProto", "CheckpointState"])
def test_the_text_parser_knows_every_field_that_tensorflow_has(name):
    unused = set(text_proto._UNUSED_FIELDS.get(name, ()))
    queue, lacking = [getattr(proto, name).DESCRIPTOR], set()
    for ours in queue:
        theirs = descriptor_pool.Default().FindMessageTypeByName(their_name(ours))
        lacking |= {field for field in theirs.fields if field.name not in ours.fields_by_name}
        read = [field for field in ours.fields if field.name not in unused]
        queue += {field.message_type for field in read} - {None, *queue}
    assert {field.name for field in lacking} == unused - {"gpu_options", "graph_options"}  # We have these in part.
    assert all(field.message_type for field in lacking)


def test_unknown_fields_survive_a_round_trip():
    original = tf.compat.v1.GraphDef(node=[{"name": "a", "op": "NoOp"}], debug_info={"files": ["model.py"]})
    ours = proto.GraphDef.FromString(original.SerializeToString())
    assert tf.compat.v1.GraphDef.FromString(ours.SerializeToString()) == original


def test_onnx_runtime_runs_a_model_made_of_our_messages():
    def value(name):
        return {"name": name, "type": {"tensor_type": {"elem_type": onnx.TensorProto.FLOAT}}}

    weights = onnx.TensorProto(name="w", dims=[1], data_type=onnx.TensorProto.FLOAT, raw_data=np.float32(7).tobytes())
    axis = onnx.AttributeProto(name="axis", type=onnx.AttributeProto.INT, i=0)
    node = onnx.NodeProto(op_type="Concat", input=["x", "w"], output=["y"], attribute=[axis])
    graph = onnx.GraphProto(name="g", node=[node], initializer=[weights], input=[value("x")], output=[value("y")])
    model = onnx.ModelProto(ir_version=9, graph=graph, opset_import=[onnx.OperatorSetIdProto(version=19)])
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    assert session.run(None, {"x": np.float32([1, 2])})[0].tolist() == [1, 2, 7]
