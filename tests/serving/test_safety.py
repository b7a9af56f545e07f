"""Tokens, TLS, file rules, limits, and text from requests. All of it stays on loopback."""

import contextlib
import gzip
import http.client
import json
import re
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families
from tensorflow_serving.apis import predict_pb2, regression_pb2

from tensorlet import errors
from tests.serving.servers import config_text, fails, predict_request, publish, serving, write
from tests.serving.test_rpc import example, spec
from tests.support.certificates import OURS, STRANGER
from tests.support.workers import eventually

ENDLESS = {"signature_name": "spin", "inputs": [2**62]}


def test_srv_35_the_server_is_on_loopback_lists_its_models_and_answers_health_checks(server):
    assert server.address.startswith("127.0.0.1:")
    for address in (server.address, server.greeting["grpc"]):
        with socket.socket() as other:  # This fails if the server has taken every interface.
            other.bind(("127.0.0.2", int(address.partition(":")[2])))
    listed = server.get("/v1/models")[1]["models"]
    versions = {model["name"]: [entry["version"] for entry in model["model_version_status"]] for model in listed}
    assert versions == {"line": ["2", "1"], "zoo": ["7"], "é/b:c": ["2"]}
    assert server.get("/healthz") == server.get("/readyz") == (200, {"status": "ok"})


def test_a_token_guards_all_but_the_health_checks(base, tmp_path):
    monitoring = write(tmp_path / "monitoring", "prometheus_config { enable: true path: '/metrics' }")
    with serving(model_base_path=base, token="secret\n", monitoring_config_file=monitoring) as server:
        for value, status in [
            ("Bearer secret", 200),
            ("bearer secret", 200),
            ("secret", 401),
            ("Bearer é", 401),
            ("", 401),
        ]:
            headers = {"Authorization": value}
            assert server.post("default:predict", {"inputs": [1]}, headers=headers)[0] == status
            for path in (
                "/v1/models",
                "/v1/models/default",
                "/v1/models/default/metadata",
                "/metrics",
                "/samples/default",
            ):
                assert server.send("GET", path, headers=headers).status == status
        request = predict_request("default", x=[1.0])
        assert server.predictions.Predict(request, metadata=[("authorization", "Bearer secret")]).outputs
        for metadata in ([], [("authorization", "Bearer guess")]):
            with fails("UNAUTHENTICATED"):
                server.predictions.Predict(request, metadata=metadata)
        with fails("UNAUTHENTICATED"):
            server.reload(config_text())
        assert server.get("/readyz")[0] == 200
        assert server.channel.unary_unary("/grpc.health.v1.Health/Check")(b"") == b"\x08\x01"
        assert "secret" not in json.dumps(server.greeting)


def ssl_config(path, key=OURS["key"], more=""):
    texts = {"server_key": key, "server_cert": OURS["certificate"], "custom_ca": OURS["authority"]}
    return write(path, "\n".join([*(f"{name}: {json.dumps(pem.decode())}" for name, pem in texts.items()), more]))


def test_srv_34_the_ssl_config_secures_grpc_and_leaves_rest_as_it_is(base, tmp_path):
    with serving(model_base_path=base, ssl_config_file=ssl_config(tmp_path / "ssl")) as server:
        with fails("UNAVAILABLE"), server.channel:
            server.predict("default", x=[1.0])
        server.channel = grpc.secure_channel(server.greeting["grpc"], grpc.ssl_channel_credentials(OURS["authority"]))
        assert (server.predict("default", x=[1.0])["y"], server.slope("default")) == ([1], 1)


def test_srv_34_client_verify_admits_only_signed_clients_on_both_ports(base, tmp_path):
    def over_grpc(identity):
        credentials = grpc.ssl_channel_credentials(OURS["authority"], identity.get("key"), identity.get("certificate"))
        with grpc.secure_channel(server.greeting["grpc"], credentials) as server.channel:
            return server.predict("default", x=[1.0])["y"]

    def over_rest(identity):
        context = ssl.create_default_context(cadata=OURS["authority"].decode())
        if identity:
            context.load_cert_chain(write(tmp_path / "pem", (identity["key"] + identity["certificate"]).decode()))
        with contextlib.closing(http.client.HTTPSConnection(server.address, context=context)) as connection:
            connection.request("GET", "/v1/models")
            return connection.getresponse().status

    config = ssl_config(tmp_path / "ssl", more="client_verify: true")
    with serving(model_base_path=base, ssl_config_file=config, rest_api_enable_tls=True) as server:
        assert (over_grpc(OURS), over_rest(OURS)) == ([1], 200)
        for identity in ({}, STRANGER):
            with fails("UNAVAILABLE"):
                over_grpc(identity)
            with pytest.raises((ssl.SSLError, ConnectionError)):
                over_rest(identity)


def test_a_wrong_ssl_config_is_refused_without_quoting_the_key(base, tmp_path):
    unescaped = write(tmp_path / "raw", f'server_key: "{OURS["key"].decode().replace(chr(10), " ")}')
    for path in (unescaped, ssl_config(tmp_path / "other", STRANGER["key"]), ssl_config(tmp_path / "path", b"/a.key")):
        with pytest.raises(errors.InvalidArgumentError) as caught, serving(model_base_path=base, ssl_config_file=path):
            pass
        assert "PRIVATE" not in caught.value.message


def test_srv_34_cors_is_off_unless_asked_for(server, base):
    assert server.send("GET", "/v1/models/zoo").getheader("Access-Control-Allow-Origin") is None
    with serving(model_base_path=base, rest_api_enable_cors_support=True) as other:
        for method, status in [("OPTIONS", 200), ("POST", 400)]:
            response = other.send(method, "/v1/models/default:predict")
            assert (response.status, response.getheader("Access-Control-Allow-Origin")) == (status, "*")


def test_a_model_reads_no_other_file_unless_that_is_allowed(server, zoo_path, tmp_path):
    body = {"signature_name": "read", "inputs": str(write(tmp_path / "private", "text"))}
    assert server.post("zoo:predict", body)[0] == 403
    with serving(model_base_path=zoo_path, allow_files=True) as trusting:
        assert trusting.post("default:predict", body) == (200, {"outputs": "text"})


def test_a_reload_stays_inside_the_base_paths(base, lines, tmp_path):
    outside = publish(lines[2], tmp_path / "base2", 1).parent
    (base / "link").symlink_to(outside)
    with serving(model_base_path=base) as server:
        for path in (outside, base / ".." / "base2", base / "link", tmp_path, f"file://{outside}", f"memory://{base}"):
            with fails("PERMISSION_DENIED", "--allow_reload_from"):
                server.reload(config_text(m=path))
        assert server.slope("default") == 1
    with serving(model_base_path=base, allow_reload_from=[str(tmp_path)]) as server:
        server.reload(config_text(m=outside))
        assert server.slope("m") == 2


def test_a_reload_cannot_hide_a_way_up_in_a_url(base):
    with serving(model_base_path=base, allow_reload_from=["memory://models"]) as server:
        for path in ("memory://models/%2e%2E/other", "memory://models/..%2fother", "memory://models2"):
            with fails("PERMISSION_DENIED"):
                server.reload(config_text(m=path))


@pytest.fixture(scope="module")
def strict(zoo_path):
    limits = {"max_request_bytes": 10_000, "max_pending_requests": 3, "max_pending_bytes": 15_000}
    with serving(model_base_path=zoo_path, **limits) as server:
        yield server


@pytest.fixture(scope="module")
def hasty(zoo_path):
    threads = {"rest_api_num_threads": 2, "grpc_max_threads": 1}
    with serving(model_base_path=zoo_path, rest_api_timeout_in_ms=300, grpc_timeout_in_ms=300, **threads) as server:
        yield server


def test_a_body_over_the_limit_is_refused_before_it_is_read_or_unpacked(strict):
    body = b'{"inputs": [2]}'.ljust(10_000)
    assert strict.post("default:predict", body)[0] == strict.post("default:predict", gzip.compress(body))[0] == 200
    for large in (body + b" ", iter([body, b" "]), gzip.compress(body + b" ")):
        assert strict.post("default:predict", large)[0] == 413
    assert strict.post("default:predict", None, headers={"Content-Length": str(2**40)})[0] == 413


def test_a_small_message_cannot_stand_for_a_huge_input(strict):
    def filled(signature, size, **values):
        tensor = {"tensor_shape": {"dim": [{"size": size}]}, **values}
        request = predict_pb2.PredictRequest(model_spec=spec(signature, "default"), inputs={"x": tensor})
        return strict.predictions.Predict(request).outputs["y"]

    assert filled("float32", 3, dtype="DT_FLOAT", float_val=[2]).float_val == [2, 2, 2]
    with fails("RESOURCE_EXHAUSTED"):
        filled("float32", 10**9, dtype="DT_FLOAT", float_val=[2])
    with fails("RESOURCE_EXHAUSTED"):
        filled("string", 100, dtype="DT_STRING", string_val=[b"x" * 1000])
    given = {"example_list_with_context": {"examples": [{}] * 100, "context": example(label=b"x" * 1000)}}
    with fails("RESOURCE_EXHAUSTED"):
        strict.predictions.Regress(regression_pb2.RegressionRequest(model_spec=spec("regress", "default"), input=given))


@pytest.mark.parametrize("depth", [65, 900, 100_000])
def test_deep_json_is_refused(server, depth):
    assert server.post("zoo:predict", f'{{"inputs": {"[" * depth}{"]" * depth}}}')[0] == 400


def test_a_long_head_is_refused(server):
    assert server.send("GET", "/healthz", headers={"X": "x" * 70_000}).status == 400


def test_requests_past_the_length_of_the_queue_are_refused(strict):
    with contextlib.ExitStack() as held:
        finishes = [held.enter_context(strict.begin("default:predict", b'{"inputs": [2]}')) for _ in range(3)]
        assert (strict.slope("default"), strict.get("/healthz")[0]) == (503, 200)
        with fails("UNAVAILABLE", "--max_pending_requests"):
            strict.predict("default", x=[1.0])
        assert [finish() for finish in finishes] == [(200, {"outputs": [3]})] * 3
    assert strict.slope("default") == 2.5


def test_pending_requests_are_bounded_by_what_they_unpack_to(strict):
    body = b'{"inputs": [2]}'.ljust(10_000)
    filled = predict_request("default", x=[1.0])
    filled.inputs["x"].tensor_shape.dim[0].size = 2500
    given = {"example_list_with_context": {"examples": [example(x=1.0)] * 9, "context": example(label=b"x" * 1000)}}
    regress = regression_pb2.RegressionRequest(model_spec=spec("regress", "default"), input=given)
    with strict.begin("default:predict", body) as finish:
        eventually(lambda: strict.predictions.Predict.future(filled).code() == grpc.StatusCode.UNAVAILABLE)
        with fails("UNAVAILABLE", "--max_pending_bytes"):
            strict.predictions.Regress(regress)
        assert (strict.post("default:predict", gzip.compress(body))[0], strict.slope("default")) == (503, 2.5)
        assert finish()[0] == 200
    assert len(strict.predict("default", x=[1.0] * 5000)["y"]) == 5000  # Alone, it may be larger.


def test_srv_34_requests_past_the_time_limit_are_stopped(hasty):
    quick = {"signature_name": "spin", "inputs": [1]}
    for _ in range(3):  # From now on such requests start on the event loop.
        eventually(lambda: hasty.post("default:predict", quick) == (200, {"outputs": [1]}))
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(hasty.post, "default:predict", ENDLESS) for _ in range(3)]
        assert hasty.get("/healthz")[0] == 200
    assert [call.result()[0] for call in calls] == [504] * 3
    for timeout in (None, 0.2):
        with fails("DEADLINE_EXCEEDED"):
            hasty.predict("default", "spin", timeout, n=[2**62])
    # Both threads are free again.
    eventually(lambda: hasty.post("default:predict", {"signature_name": "count", "inputs": [0]})[0] == 200)


def test_a_body_that_never_ends_meets_the_time_limit(hasty):
    assert hasty.post("default:predict", b"{", headers={"Content-Length": "9"})[0] == 504


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["x", "a", "b", "b64"]), inner),
    max_leaves=6,
)


@settings(max_examples=150)
@given(
    st.sampled_from(["predict pair", "predict string", "predict float32", "classify classify", "regress regress"]),
    st.dictionaries(st.sampled_from(["instances", "inputs", "examples", "context"]), VALUES, min_size=1, max_size=2),
)
def test_any_json_gets_an_answer_or_a_400(server, target, body):
    verb, signature = target.split()
    assert server.post(f"zoo:{verb}", body | {"signature_name": signature})[0] in (200, 400)


def test_srv_33_metrics_have_tensorflow_servings_names_and_requests_cannot_add_labels(base, tmp_path, caplog):
    monitoring = write(tmp_path / "monitoring", "prometheus_config { enable: true }")
    name, quoted = 'a"\\\nb', "a%22%5C%0Ab"
    with serving(model_name=name, model_base_path=base, monitoring_config_file=monitoring) as server:
        assert (server.slope(quoted), server.slope(quoted), server.predict(name, x=[1.0])["y"]) == (1, 1, [1])
        assert server.post(f"{quoted}:predict", {})[0] == 400
        assert {server.slope(f"stranger{n}%0A") for n in range(5)} == {404}
        page = server.send("GET", "/monitoring/prometheus/metrics").body.decode()
    assert ':tensorflow:serving:request_count{model_name="(unknown)",status="NOT_FOUND"} 5\n' in page
    found = {
        (sample.name.removeprefix(":tensorflow:serving:"), *sample.labels.items()): sample.value
        for family in text_string_to_metric_families(page)
        for sample in family.samples
    }
    model, rest = ("model_name", name), [("API", "predict"), ("entrypoint", "REST")]
    assert found["request_count_total", model, ("status", "OK")] == 3  # The suffix is the parser's.
    assert found["request_count_total", model, ("status", "INVALID_ARGUMENT")] == 1
    assert (
        found["request_latency_count", model, *rest]
        == found["request_latency_bucket", model, *rest, ("le", "+Inf")]
        == 2
    )
    assert found["request_latency_sum", model, *rest] > 20
    assert found["request_latency_count", model, ("API", "Predict"), ("entrypoint", "GRPC")] == 1
    assert found["runtime_latency_count", model, ("API", "Predict"), ("runtime", "TF1")] == 3
    assert "stranger" not in page + caplog.text


def test_reload_requests_cannot_add_labels_without_bound(base, tmp_path, monkeypatch):
    monkeypatch.setattr("tensorlet.serving.models.MAX_REMOVED_MODELS", 1)
    monkeypatch.setattr("tensorlet.serving.process.give_memory_back", lambda: None)  # Slow beside TensorFlow.
    monitoring = write(tmp_path / "monitoring", "prometheus_config { enable: true path: '/metrics' }")
    with serving(model_base_path=base, monitoring_config_file=monitoring) as server:
        for name in "abc":
            server.reload(config_text(**{name: base}))
            assert server.slope(name) == 1
        page = server.send("GET", "/metrics").body.decode()
    assert set(re.findall('model_name="(.*?)"', page)) == {"b", "c"}
