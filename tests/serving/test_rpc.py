"""The gRPC interface, driven by the stubs of tensorflow-serving-api and by ovmsclient."""

import grpc
import numpy as np
import ovmsclient
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_metadata_pb2,
    get_model_status_pb2,
    inference_pb2,
    model_management_pb2,
    predict_pb2,
    prediction_log_pb2,  # noqa: F401 (its messages are compared with ours)
    regression_pb2,
)

from tensorlet.core import dtypes
from tensorlet.proto import serving as pb
from tests.serving.conftest import DTYPES, UNCARRIED
from tests.serving.servers import config_text, fails, predict_request, publish, serving
from tests.support.stored import assert_identical, sample
from tests.support.workers import eventually

CLASSIFY, REGRESS = "tensorflow/serving/classify", "tensorflow/serving/regress"


def example(**features):
    kinds = {float: "float_list", int: "int64_list", bytes: "bytes_list"}
    return {"features": {"feature": {key: {kinds[type(x)]: {"value": [x]}} for key, x in features.items()}}}


EXAMPLES = {"example_list": {"examples": [example(x=1.0), example(x=2.0, label=b"two")]}}


def spec(signature, name="zoo"):
    return {"name": name, "signature_name": signature}


def used(response):
    return response.model_spec.name, response.model_spec.version.value, response.model_spec.signature_name


def test_our_messages_have_the_fields_of_tensorflow_servings():
    def compare(ours, theirs):
        for field in ours.fields:
            other = theirs.fields_by_name[field.name]
            assert (field.number, field.is_repeated) == (other.number, other.is_repeated), field.full_name
            # We take an Example or a label as bytes, and a status code as a number.
            assert field.type == other.type or field.name in ("examples", "context", "label", "error_code")
            if field.message_type and field.message_type.full_name.startswith("tensorlet.serving."):
                compare(field.message_type, other.message_type)
            if field.enum_type:
                assert {(v.name, v.number) for v in field.enum_type.values} == {
                    (v.name, v.number) for v in other.enum_type.values
                }

    pool = predict_pb2.DESCRIPTOR.pool
    names = [name for name in vars(pb) if name.endswith(("Request", "Response", "Log", "Map"))]
    assert len(names) > 15
    for name in names:
        compare(getattr(pb, name).DESCRIPTOR, pool.FindMessageTypeByName(f"tensorflow.serving.{name}"))


def test_srv_16_a_message_may_be_far_over_grpcs_usual_limit(server):
    sent = np.arange(3 << 20, dtype=np.float32)
    np.testing.assert_array_equal(server.predict("zoo", "float32", x=sent)["y"], sent)


def test_srv_16_other_methods_and_damaged_messages_are_refused(server):
    with fails("UNIMPLEMENTED"):
        server.channel.unary_unary("/tensorflow.serving.SessionService/SessionRun")(b"")
    with fails("INVALID_ARGUMENT"):
        server.channel.unary_unary("/tensorflow.serving.PredictionService/Predict")(b"\xff")


@pytest.mark.parametrize(
    ("choice", "version"), [({}, 2), ({"version": {"value": 1}}, 1), ({"version_label": "old one"}, 1)]
)
def test_srv_17_a_response_names_the_version_that_was_used(server, choice, version):
    request = predict_pb2.PredictRequest(
        model_spec={"name": "line", **choice}, inputs={"x": tf.make_tensor_proto([1.0])}
    )
    response = server.predictions.Predict(request)
    assert (used(response), response.outputs["y"].float_val) == (("line", version, "serving_default"), [version])


@pytest.mark.parametrize(
    ("model_spec", "code"),
    [
        ({}, "INVALID_ARGUMENT"),
        ({"name": "none"}, "NOT_FOUND"),
        ({"name": "é" * 50_000}, "NOT_FOUND"),
        ({"name": "line", "version": {"value": 3}}, "NOT_FOUND"),
        ({"name": "line", "version_label": "none"}, "INVALID_ARGUMENT"),
        ({"name": "line", "signature_name": "none"}, "FAILED_PRECONDITION"),
    ],
)
def test_srv_13_unknown_names_have_their_codes(server, model_spec, code):
    with fails(code):
        server.predictions.Predict(predict_pb2.PredictRequest(model_spec=model_spec))


def test_srv_18_a_filter_picks_outputs_and_defaults_fill_in_inputs(server):
    request = predict_request("zoo", "uneven", x=[1.0, 2.0])
    assert set(server.predictions.Predict(request).outputs) == {"all", "first"}
    request.output_filter.append("first")
    assert set(server.predictions.Predict(request).outputs) == {"first"}
    for second in ("first", "none"):
        request.output_filter[1:] = [second]
        with fails("INVALID_ARGUMENT"):
            server.predictions.Predict(request)
    assert server.predict("zoo", "scaled", x=[2.0])["y"] == [6]
    assert server.predict("zoo", "scaled", x=[2.0], by=2.0)["y"] == [4]


@pytest.mark.parametrize("inputs", [{}, {"x": [1.0], "extra": [1.0]}, {"x": [1]}, {"x": np.ones(1)}])
def test_srv_18_other_inputs_than_the_signatures_are_refused(server, inputs):
    with fails("INVALID_ARGUMENT"):
        server.predict("zoo", **inputs)


@pytest.mark.parametrize("name", [*DTYPES, *UNCARRIED])
@pytest.mark.parametrize("shape", [(), (2, 0), (3, 40)])
def test_srv_19_outputs_fill_the_typed_lists(server, name, shape):
    sent = sample(dtypes.as_dtype(name), shape)
    tensor = server.predictions.Predict(predict_request("zoo", name, x=sent)).outputs["y"]
    assert (tensor.tensor_content, tensor.HasField("tensor_shape")) == (b"", True)
    assert_identical(tf.make_ndarray(tensor), sent)
    # They are read as well as written.
    again = server.predictions.Predict(predict_pb2.PredictRequest(model_spec=spec(name), inputs={"x": tensor}))
    assert again.outputs["y"] == tensor


def test_srv_19_a_flag_asks_for_tensor_content(base):
    with serving(model_base_path=base, enable_serialization_as_tensor_content=True) as server:
        tensor = server.predictions.Predict(predict_request("default", x=[1.0, 2.0])).outputs["y"]
    assert (tensor.float_val, tensor.tensor_content) == ([], np.float32([1, 2]).tobytes())


def test_srv_20_classify_and_regress_take_examples_with_or_without_a_context(server):
    request = classification_pb2.ClassificationRequest(model_spec=spec("classify"), input=EXAMPLES)
    response = server.predictions.Classify(request)
    found = [[(item.label, item.score) for item in row.classes] for row in response.result.classifications]
    assert (used(response), found) == (("zoo", 7, "classify"), [[("no", 1), ("rest", -1)], [("two", 2), ("rest", -2)]])
    with_context = {"examples": [example(x=1.0), example(n=5)], "context": example(x=7.0, n=10)}
    request = regression_pb2.RegressionRequest(
        model_spec=spec("regress"), input={"example_list_with_context": with_context}
    )
    response = server.predictions.Regress(request)
    assert (used(response), [item.value for item in response.result.regressions]) == (("zoo", 7, "regress"), [11, 12])
    for signature, given in [("regress", {}), ("regress", {"example_list": {}}), ("none", EXAMPLES)]:
        with fails("INVALID_ARGUMENT"):
            server.predictions.Regress(regression_pb2.RegressionRequest(model_spec=spec(signature), input=given))


def test_srv_21_multi_inference_runs_each_task_on_one_input(server):
    def infer(*tasks):
        listed = [{"model_spec": model_spec, "method_name": method} for model_spec, method in tasks]
        return server.predictions.MultiInference(inference_pb2.MultiInferenceRequest(tasks=listed, input=EXAMPLES))

    regressed, classified = infer((spec("regress"), REGRESS), (spec("classify"), CLASSIFY)).results
    assert (used(regressed), used(classified)) == (("zoo", 7, "regress"), ("zoo", 7, "classify"))
    assert [item.value for item in regressed.regression_result.regressions] == [1, 2]
    assert [row.classes[0].label for row in classified.classification_result.classifications] == ["no", "two"]
    task = spec("regress"), REGRESS
    for tasks in ([], [task, task], [task, (spec("", "line"), REGRESS)], [(spec("regress"), CLASSIFY)]):
        with fails("INVALID_ARGUMENT"):
            infer(*tasks)
    with fails("UNIMPLEMENTED"):
        infer((spec("regress"), "tensorflow/serving/predict"))


def test_method_names_are_checked_on_request(zoo_path):
    with serving(model_base_path=zoo_path, enable_signature_method_name_check=True) as server:
        body = {"examples": [{"x": 1.0}]}
        assert server.post("default:regress", body | {"signature_name": "regress"})[0] == 200
        assert server.post("default:classify", body | {"signature_name": "classify"})[0] == 400


def test_srv_22_metadata_packs_the_signatures(server, zoo_path):
    def ask(*fields):
        request = get_model_metadata_pb2.GetModelMetadataRequest(model_spec={"name": "zoo"}, metadata_field=fields)
        return server.predictions.GetModelMetadata(request)

    response, found = ask("signature_def"), get_model_metadata_pb2.SignatureDefMap()
    assert response.metadata["signature_def"].Unpack(found)
    saved = saved_model_pb2.SavedModel.FromString((zoo_path / "7" / "saved_model.pb").read_bytes())
    assert (used(response), dict(found.signature_def)) == (("zoo", 7, ""), dict(saved.meta_graphs[0].signature_def))
    for fields in ([], ["other"], ["signature_def", "other"]):
        with fails("INVALID_ARGUMENT"):
            ask(*fields)


def test_srv_23_status_lists_the_states_by_number(server):
    def ask(**model_spec):
        response = server.models.GetModelStatus(get_model_status_pb2.GetModelStatusRequest(model_spec=model_spec))
        return [(known.version, known.state, known.status.error_code) for known in response.model_version_status]

    assert ask(name="line") == [(2, 30, 0), (1, 30, 0)]
    assert ask(name="line", version={"value": 1}) == [(1, 30, 0)]
    with fails("NOT_FOUND"):
        ask(name="none")


def test_srv_24_a_reload_replaces_the_whole_config(base, lines):
    other = publish(lines[2], base / "other", 1).parent
    with serving(model_name="first", model_base_path=base) as server:
        assert server.reload(config_text(first=base, second=other)).status.error_code == 0
        assert (server.slope("first"), server.slope("second")) == (1, 2)
        server.reload(config_text(second=other))
        assert (server.slope("first"), server.slope("second")) == (404, 2)
        eventually(lambda: server.states("first") == {1: "END"})
        server.reload(config_text(first=base, second=base))  # The same number at another path is another model.
        assert (server.slope("first"), server.slope("second")) == (1, 1)
        with fails("INVALID_ARGUMENT"):
            server.models.HandleReloadConfigRequest(model_management_pb2.ReloadConfigRequest())
        with fails("NOT_FOUND", "'second' did not load"):
            server.reload(config_text(second=base / "absent"))
        assert server.slope("second") == 1
        server.reload(config_text())
        assert server.get("/v1/models") == (200, {"models": []})


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_ovmsclient_drives_the_server(server, protocol):
    make = ovmsclient.make_grpc_client if protocol == "grpc" else ovmsclient.make_http_client
    client = make(server.greeting["grpc"] if protocol == "grpc" else server.address)
    assert client.predict({"x": np.float32([1, 2])}, "line").tolist() == [2, 4]
    assert client.predict({"x": np.float32([1, 2])}, "line", 1).tolist() == [1, 2]
    assert client.get_model_status("line", 1) == {1: {"state": "AVAILABLE", "error_code": 0, "error_message": ""}}
    metadata = client.get_model_metadata("line")
    if protocol == "grpc":
        tensor = {"shape": [-1], "dtype": "DT_FLOAT"}
        assert metadata == {"model_version": 2, "inputs": {"x": tensor}, "outputs": {"y": tensor}}
    else:  # It knows only OpenVINO's camelCase, and hands TensorFlow Serving's form on as it is.
        assert metadata["model_spec"]["version"] == "2"
    with pytest.raises(ovmsclient.ModelNotFoundError):
        client.predict({"x": np.float32([1])}, "line", 3)
    with pytest.raises(ovmsclient.InvalidInputError):
        client.predict({"z": np.float32([1])}, "line")


def test_srv_34_the_health_service_answers_and_watches(server):
    check = server.channel.unary_unary("/grpc.health.v1.Health/Check")
    assert check(b"") == b"\x08\x01"
    with fails("NOT_FOUND"):
        check(b"\x0a\x01x")
    watch = server.channel.unary_stream("/grpc.health.v1.Health/Watch")(b"")
    assert next(watch) == b"\x08\x01"
    watch.cancel()


def test_srv_34_grpc_listens_on_a_unix_socket_and_takes_channel_arguments(base, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = {"port": 0, "grpc_socket_path": "socket", "grpc_channel_arguments": "grpc.max_receive_message_length=999"}
    with serving(model_base_path=base, **flags) as server:
        assert server.greeting["grpc"] is None
        server.channel = grpc.insecure_channel("unix:socket")
        assert server.predict("default", x=[3.0])["y"] == [3]
        with fails("RESOURCE_EXHAUSTED"):
            server.predict("default", x=np.zeros(1000, np.float32))
