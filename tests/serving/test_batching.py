import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tensorlet import errors
from tensorlet.compiler.cores import available_cores
from tensorlet.serving.configs import Batching
from tensorlet.serving.loader import load_servable
from tests.serving.servers import fails, predict_request, publish, serving, write
from tests.support.workers import eventually

# A batch goes when it is full, so these tests do not depend on timing.
PATIENT = "batch_timeout_micros { value: 30000000 }"


@pytest.fixture(scope="module")
def batching(zoo_path, tmp_path_factory):
    """Makes servers that share one load of the zoo."""

    def load(settings, *where):
        loaded[:] = loaded or [load_servable(settings, *where)]
        return loaded[0]

    def make(parameters):
        path = write(tmp_path_factory.mktemp("batching") / "parameters", parameters)
        return serving(load, model_base_path=zoo_path, enable_batching=True, batching_parameters_file=path)

    loaded = []
    return make


def at_once(server, signature, *inputs):
    def post(value):
        status, answer = server.post("default:predict", {"signature_name": signature, "inputs": value})
        return answer["outputs"] if status == 200 else status

    with ThreadPoolExecutor(len(inputs)) as pool:
        return list(pool.map(post, inputs))


def test_srv_31_requests_are_joined_and_each_gets_its_own_rows(batching):
    with batching(f"max_batch_size {{ value: 4 }} thread_pool_name {{ value: 'x' }} {PATIENT}") as server:
        requests = [[[1, 2]], [[3, 4], [5, 6]], [[7, 8]], *[[[n]] for n in range(4)]]  # Two shapes, so two batches.
        assert at_once(server, "rows", *requests) == [{"x": x, "rows": [4] * len(x)} for x in requests]
        with ThreadPoolExecutor() as pool:  # Both interfaces share the batches.
            over_grpc = pool.submit(server.predict, "default", "rows", x=[[1.0], [2.0], [3.0]])
            assert at_once(server, "rows", [[9]]) == [{"x": [[9]], "rows": [4]}]
            assert over_grpc.result()["x"].tolist() == [[1], [2], [3]]


def test_srv_31_the_defaults_are_tensorflow_servings():
    assert Batching.read("") == Batching(1000, 1000, (), 10 * 1000, 0, available_cores(), False)


def test_srv_31_a_batch_that_does_not_fill_goes_at_its_timeout(batching):
    with batching("batch_timeout_micros { value: 100000 }") as server:
        start = time.monotonic()
        assert at_once(server, "rows", [[1]]) == [{"x": [[1]], "rows": [1]}]
        assert time.monotonic() - start > 0.09


def test_srv_31_inputs_of_different_lengths_are_padded_on_request(batching):
    with batching(f"max_batch_size {{ value: 2 }} pad_variable_length_inputs: true {PATIENT}") as server:
        assert [answer["x"] for answer in at_once(server, "rows", [[1]], [[2, 3]])] == [[[1, 0]], [[2, 3]]]


def test_srv_31_a_large_request_is_split(batching):
    splitting = "enable_large_batch_splitting { value: true } max_execution_batch_size { value: 2 }"
    with batching(f"max_batch_size {{ value: 5 }} {splitting}") as server:
        x = [[n] for n in range(5)]
        assert at_once(server, "rows", x, [*x, [5]]) == [{"x": x, "rows": [2, 2, 2, 2, 1]}, 400]
        assert at_once(server, "pick", [0, 7, 1, 7, 7]) == [400]


def test_srv_32_batches_are_padded_to_an_allowed_size_and_an_oversized_request_is_refused(batching):
    with batching("max_batch_size { value: 4 } allowed_batch_sizes: 2 allowed_batch_sizes: 4") as server:
        for rows, padded in [(1, 2), (2, 2), (3, 4)]:
            assert at_once(server, "rows", [[1]] * rows) == [{"x": [[1]] * rows, "rows": [padded] * rows}]
        with fails("INVALID_ARGUMENT", "max_batch_size"):
            server.predict("default", x=[1.0] * 5)
        # What has no rows to join runs as it would without batching.
        assert at_once(server, "total", [1, 2, 3]) == [6]
        assert at_once(server, "scaled", {"x": [1], "by": 2}) == [[2]]
        assert at_once(server, "uneven", [1, 2, 3]) == [{"all": [1, 2, 3], "first": [1]}]


@pytest.mark.parametrize(
    "text",
    [
        "allowed_batch_sizes: [4, 2] max_batch_size { value: 2 }",
        "allowed_batch_sizes: [0, 1000]",
        "allowed_batch_sizes: [2, 4]",
        "max_batch_size { value: 0 }",
        "max_batch_size: 8",
        "num_batch_threads { value: -1 }",
    ],
)
def test_srv_32_allowed_sizes_rise_and_end_at_the_maximum(tmp_path, text):
    with pytest.raises(errors.InvalidArgumentError):
        Batching.read(str(write(tmp_path / "parameters", text)))


def test_srv_32_a_full_queue_is_unavailable_until_its_requests_leave(batching):
    with batching(f"max_batch_size {{ value: 3 }} max_enqueued_batches {{ value: 1 }} {PATIENT}") as server:
        calls = [server.predictions.Predict.future(predict_request("default", x=[1.0, 2.0])) for _ in range(2)]
        eventually(lambda: any(call.done() for call in calls))
        for call in calls:
            call.cancel()
        assert sorted(call.code().name for call in calls) == ["CANCELLED", "UNAVAILABLE"]
        eventually(lambda: at_once(server, "", [2, 2, 2]) == [[3, 3, 3]])


def test_one_bad_request_does_not_fail_its_batch(batching):
    with batching(f"max_batch_size {{ value: 3 }} {PATIENT}") as server:
        assert at_once(server, "pick", [0], [7], [1]) == [[10], 400, [20]]


def test_a_version_may_bring_its_own_parameters(lines, tmp_path):
    extra = publish(lines[1], tmp_path, 1) / "assets.extra"
    extra.mkdir()
    write(extra / "batching_params.pbtxt", "max_batch_size { value: 1 }")
    with serving(model_base_path=tmp_path, enable_batching=True, enable_per_model_batching_parameters=True) as server:
        assert at_once(server, "", [1], [1, 2]) == [[1], 400]
