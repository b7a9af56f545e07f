import gzip
import json
import socket

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import json_format
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from tensorflow.core.protobuf import saved_model_pb2

from tensorlet.core import errors
from tensorlet.serving.loader import load_servable
from tests.serving.conftest import DTYPES, UNCARRIED
from tests.serving.servers import serving


def predict(server, signature, **body):
    return server.post("zoo:predict", {"signature_name": signature, **body})


def status_of(answer):
    status, body = answer
    assert list(body) == ["error"]
    assert isinstance(body["error"], str)
    return status


def test_srv_1_a_url_names_a_model_and_perhaps_a_version_or_a_label(server):
    targets = ["line", "line/versions/1", "line/versions/02", "line/labels/old%20one", "%C3%A9%2Fb%3Ac", "l%69ne"]
    assert list(map(server.slope, targets)) == [2, 1, 2, 1, 2, 2]
    assert server.post("line%3Apredict?x=1", {"inputs": [2]}) == (200, {"outputs": [4]})
    assert server.states("line/labels/old%20one") == {1: "AVAILABLE"}
    assert server.get("/v1/models/line/versions/1/metadata")[1]["model_spec"]["version"] == "1"


@pytest.mark.parametrize(
    "line",
    [
        "GET /v1/",
        "GET /v1/model/line",
        "GET /v1/models/",
        "GET /v1/models/line/",
        "GET /v1/models/line:predict",
        "GET /v1/models/line/versions/x",
        "GET /v1/models/line/versions/-1",
        f"GET /v1/models/line/versions/{'9' * 30}",
        "GET /v1/models/line/versions/1/labels/a",
        "POST /v1/models/line",
        "POST /v1/models/line/metadata",
        "POST /v1/models/line:explain",
        "PUT /v1/models/line:predict",
        "OPTIONS /v1/models/line:predict",
    ],
)
def test_srv_1_anything_else_under_v1_is_a_bad_request(server, line):
    response = server.send(*line.split(), "{}")
    assert status_of((response.status, json.loads(response.body))) == 400


def test_other_paths_are_not_found(server):
    assert status_of(server.get("/")) == status_of(server.get("/monitoring/prometheus/metrics")) == 404


def test_srv_2_the_body_is_json_whatever_its_type_and_may_be_gzipped(server):
    body, expected = b'{"instances": [1, 2.0], "other": null}', (200, {"predictions": [2.5, 3]})
    assert server.post("zoo:predict", body, headers={"Content-Type": "text/html"}) == expected
    assert server.post("zoo:predict", b"\xef\xbb\xbf" + body + b"\r\n") == expected
    assert server.post("zoo:predict", iter([body[:5], body[5:]])) == expected
    for packed in (gzip.compress(body), gzip.compress(body[:5]) + gzip.compress(body[5:])):
        assert server.post("zoo:predict", packed, headers={"Content-Encoding": "gzip"}) == expected
    assert predict(server, "", instances=[1, 2]) == predict(server, "serving_default", instances=[1, 2]) == expected
    for bad in (body, gzip.compress(body)[:-6]):
        assert status_of(server.post("zoo:predict", bad, headers={"Content-Encoding": "gzip"})) == 400


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[1]",
        b"1",
        b'{"inputs": [1]',
        b'{"inputs": [1]} x',
        b"\xff\xfe{\0}\0",
        b'{"inputs": [1], "signature_name": 1}',
    ],
)
def test_srv_2_a_body_that_is_no_such_object_is_refused(server, body):
    assert status_of(server.post("zoo:predict", body)) == 400


def test_srv_3_predict_takes_rows_or_columns_and_answers_to_match(server):
    assert predict(server, "", instances=[2]) == (200, {"predictions": [3]})
    assert predict(server, "", inputs=[2]) == (200, {"outputs": [3]})
    assert status_of(predict(server, "")) == status_of(predict(server, "", inputs=[2], instances=[2])) == 400


def test_srv_4_instances_are_stacked(server):
    rows = [{"a": [1, 2], "b": "x"}, {"b": "y", "a": [3, 4]}]
    expected = [{"sum": [2, 3], "same": "x"}, {"sum": [4, 5], "same": "y"}]
    assert predict(server, "pair", instances=rows) == (200, {"predictions": expected})
    assert predict(server, "", instances=[{"x": 2}, {"x": 4}]) == (200, {"predictions": [3, 4]})
    assert predict(server, "int32", instances=[[], []]) == (200, {"predictions": [[], []]})


@pytest.mark.parametrize(
    ("signature", "instances"),
    [
        ("", []),
        ("", 1),
        ("", {"x": [1]}),
        ("", [{"x": 1}, 2]),
        ("", [1, {"x": 2}]),
        ("", [{"x": 1, "extra": 2}]),
        ("pair", [[1]]),
        ("pair", [{"a": [1]}]),
        ("pair", [{"a": [1], "b": ""}, {"a": [1, 2], "b": ""}]),
    ],
)
def test_srv_4_other_instances_are_refused(server, signature, instances):
    assert status_of(predict(server, signature, instances=instances)) == 400


def test_srv_5_inputs_are_whole_tensors(server):
    columns = {"a": [[1], [2]], "b": ["x"], "extra": {"any": "thing"}}
    assert predict(server, "pair", inputs=columns) == (200, {"outputs": {"sum": [[2], [3]], "same": ["x"]}})
    assert predict(server, "int32", inputs=5) == (200, {"outputs": 5})
    assert predict(server, "", inputs=[]) == (200, {"outputs": []})
    assert predict(server, "scaled", inputs={"x": [2]}) == (200, {"outputs": [6]})
    assert (
        status_of(predict(server, "pair", inputs=[[1]]))
        == status_of(predict(server, "pair", inputs={"a": [[1]]}))
        == 400
    )


@pytest.mark.parametrize("ragged", [[[1], [2, 3]], [[1], 2], [1, [2]], [[], [1]], [[[1, 2], [3]], [[4], [5, 6]]]])
def test_srv_5_ragged_lists_are_refused(server, ragged):
    assert status_of(predict(server, "int32", inputs=ragged)) == 400


def test_srv_6_rows_need_outputs_with_a_common_first_size(server):
    assert predict(server, "total", inputs=[1, 2]) == (200, {"outputs": 3})
    assert predict(server, "uneven", inputs=[1, 2]) == (200, {"outputs": {"all": [1, 2], "first": [1]}})
    assert predict(server, "uneven", instances=[1]) == (200, {"predictions": [{"all": 1, "first": 1}]})
    for signature in ("total", "uneven"):
        assert status_of(predict(server, signature, instances=[1, 2])) == 400


@pytest.mark.parametrize("name", [name for name in DTYPES if name != "string"])
@given(data=st.data())
def test_srv_7_and_srv_8_each_carried_value_comes_back_exactly(server, name, data):
    sent = data.draw(arrays.arrays(name, arrays.array_shapes(min_dims=0, max_side=3)))
    status, answer = predict(server, name, inputs=sent.tolist())
    assert status == 200
    kinds = set(map(type, np.array(answer["outputs"], object).flat))
    assert kinds == {type(sent.flat[0].item())}
    np.testing.assert_array_equal(np.array(answer["outputs"], name), sent, strict=True)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("float32", value) for value in (True, "1", None, {"b64": ""}, 10**400)],
        *[("int32", value) for value in (1.0, True, "1", 2**31, float("nan"))],
        *[("bool", value) for value in (1, 0, "true")],
        *[("string", value) for value in (1, True, None, "\ud800")],
        ("int64", "1"),
        ("int64", 2**63),
        ("uint8", -1),
        ("uint64", 2**64),
    ],
    ids=lambda value: repr(value)[:12],
)
def test_srv_7_the_signature_decides_what_a_value_may_be(server, name, value):
    assert status_of(predict(server, name, inputs=[value])) == 400


def test_srv_7_floats_take_any_number_and_other_dtypes_are_not_carried(server):
    assert predict(server, "float32", inputs=[1, 2**24 + 1, 1e39]) == (200, {"outputs": [1, 2**24, np.inf]})
    for name in UNCARRIED:
        assert status_of(predict(server, name, instances=[1])) == 501
    assert status_of(predict(server, "halve", instances=[1])) == 400


def test_srv_8_what_is_not_finite_is_bare_and_floats_are_short(server):
    body = '{"signature_name": "%s", "instances": %s}'
    plain = server.send("POST", "/v1/models/zoo:predict", body % ("float32", "[NaN, 0.1, -Infinity, 2, Infinity]"))
    assert plain.body == b'{"predictions":[NaN,0.1,-Infinity,2.0,Infinity]}'
    rows = server.send("POST", "/v1/models/zoo:predict", body % ("pair", '[{"a": [NaN, 1], "b": "null"}]'))
    assert json.loads(rows.body, parse_constant=str) == {"predictions": [{"sum": ["NaN", 2], "same": "null"}]}


def test_srv_9_base64_is_read_anywhere_and_written_for_names_that_end_in_bytes(server):
    given = [{"b64": "w6k="}, "é", {"b64": "w6k"}, {"b64": "w6\nk=\n"}]
    expected = [{"x_bytes": {"b64": "w6k="}, "text": "é"}] * 4
    assert predict(server, "blobs", instances=given) == (200, {"predictions": expected})
    assert predict(server, "string", inputs={"b64": "YQ=="}) == (200, {"outputs": "a"})
    assert predict(server, "string", inputs={"x": [[{"b64": ""}]]}) == (200, {"outputs": [[""]]})
    for bad in ({"b64": "a"}, {"b64": "-_-_"}, {"b64": "é"}, {"b64": 1}, {"b64": "", "more": 1}, {"other": ""}):
        assert status_of(predict(server, "string", inputs={"x": [bad]})) == 400


@given(st.lists(st.binary(max_size=4) | st.text(max_size=4).map(str.encode), min_size=1, max_size=3))
def test_a_string_that_is_not_utf_8_is_valid_json_and_loses_nothing(server, strings):
    texts = [string.decode(errors="surrogateescape") for string in strings]
    assert predict(server, "string", instances=texts) == (200, {"predictions": texts})


def test_srv_10_and_srv_11_classify_and_regress_take_examples_and_a_context(server):
    examples = [{"x": 0.1}, {"x": [1.0], "n": True, "label": {"b64": "YQ=="}, "unread": [], "more": [1, False]}]
    body = {"examples": examples, "context": {"n": 0, "label": "shared"}}
    classes = [[["shared", 0.1], ["rest", -0.1]], [["a", 2], ["rest", -2]]]
    assert server.post("zoo:classify", body | {"signature_name": "classify"}) == (200, {"results": classes})
    assert server.post("zoo:regress", body | {"signature_name": "regress"}) == (200, {"results": [0.1, 2]})
    unlabelled = server.post("zoo:classify", {"examples": [{"x": np.inf}], "signature_name": "scores"})
    assert unlabelled == (200, {"results": [[["", np.inf], ["", -np.inf]]]})


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"examples": []},
        {"examples": {"x": 1.0}},
        {"examples": [1.0]},
        {"examples": [{"x": 1}]},  # A whole number is an int64, which this model does not take for x.
        {"examples": [{"x": 1.0}], "context": []},
        *[{"examples": [{"x": 1.0, "f": f}]} for f in ([1, 2.0], ["a", 1], [[1]], None, {"a": 1}, 2**63)],
        {"examples": [{"x": 1.0, "\ud800": 1}]},
    ],
)
def test_srv_10_other_examples_are_refused(server, body):
    assert status_of(server.post("zoo:regress", body | {"signature_name": "regress"})) == 400


@pytest.mark.parametrize(
    ("verb", "signature"),
    [
        ("classify", ""),
        ("classify", "regress"),
        ("regress", "classify"),
        ("regress", "misshapen"),
        ("classify", "misshapen"),
    ],
)
def test_srv_11_the_signature_must_suit_the_method(server, verb, signature):
    assert status_of(server.post(f"zoo:{verb}", {"examples": [{"x": 1.0}], "signature_name": signature})) == 400


def test_srv_12_each_code_has_its_http_status(base):
    def load(*arguments):
        def fail(inputs):
            raise errors.from_code(int(inputs["x"][0]), "why")

        servable = load_servable(*arguments)
        servable.endpoints["serving_default"].run = fail
        return servable

    statuses = {
        1: 499,
        3: 400,
        4: 504,
        5: 404,
        6: 409,
        7: 403,
        8: 429,
        9: 400,
        10: 409,
        11: 400,
        12: 501,
        14: 503,
        16: 401,
    }
    with serving(load, model_base_path=base) as server:
        for code in range(1, 17):
            assert server.post("default:predict", {"inputs": [code]}) == (statuses.get(code, 500), {"error": "why"})
        assert status_of(server.post("default:predict", {"inputs": []})) == 500  # Not even a bug breaks the form.


def test_srv_13_unknown_names_have_their_statuses(server):
    assert list(map(server.slope, ["none", "line/versions/3", "line/labels/none"])) == [404, 404, 400]
    for path in ("none", "none/metadata", "line/versions/3", "line/versions/3/metadata"):
        assert status_of(server.get(f"/v1/models/{path}")) == 404
    assert status_of(predict(server, "none", inputs=[1])) == 400


def test_a_signature_with_an_op_that_is_missing_is_refused_by_name(server):
    status, answer = predict(server, "python", inputs=[1])
    assert (status, "PyFunc" in answer["error"]) == (501, True)


def test_srv_14_status_lists_versions(server):
    def entry(version):
        return {"version": version, "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}

    assert server.get("/v1/models/line") == (200, {"model_version_status": [entry("2"), entry("1")]})
    assert server.get("/v1/models/line/versions/1") == (200, {"model_version_status": [entry("1")]})


def test_srv_15_metadata_is_protobufs_json_of_the_signatures(server, zoo_path):
    saved = saved_model_pb2.SavedModel.FromString((zoo_path / "7" / "saved_model.pb").read_bytes())
    options = {"always_print_fields_with_no_presence": True, "preserving_proto_field_name": True}
    expected = {key: json_format.MessageToDict(d, **options) for key, d in saved.meta_graphs[0].signature_def.items()}
    spec = {"name": "zoo", "signature_name": "", "version": "7"}
    metadata = {"signature_def": {"signature_def": expected}}
    assert server.get("/v1/models/zoo/metadata") == (200, {"model_spec": spec, "metadata": metadata})
    assert expected["serving_default"]["inputs"]["x"]["tensor_shape"]["dim"] == [{"size": "-1", "name": ""}]


def test_a_large_tensor_comes_back_whole(server):
    sent = tf.random.stateless_normal([300, 500], [1, 2]).numpy()
    status, answer = predict(server, "float32", instances=sent.tolist())
    assert status == 200
    np.testing.assert_array_equal(np.float32(answer["predictions"]), sent)


@pytest.mark.parametrize("split", [10_000, 40, -5])
def test_an_offer_of_http_2_does_not_lose_the_body(server, split):
    """Java's client makes one with each request."""
    head = b"POST /v1/models/line:predict HTTP/1.1\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\n"
    request = head + b'Content-Length: 14\r\n\r\n{"inputs":[3]}'
    with socket.create_connection(server.address.split(":")) as connection:
        for _ in range(2):
            connection.sendall(request[:split])
            server.get("/healthz")
            connection.sendall(request[split:])
            answer = b""
            while not answer.endswith(b"}"):
                answer += connection.recv(1000)
            assert answer.endswith(b'{"outputs":[6.0]}')
