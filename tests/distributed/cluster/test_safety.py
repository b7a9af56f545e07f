"""Credentials, the file rules, and requests that no well-behaved client sends. All of it stays on loopback."""

import grpc
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorlet as tl
from tensorlet import errors, proto
from tensorlet.core import registry
from tensorlet.core.apply import emit
from tensorlet.core.environment import FilePolicy
from tensorlet.distributed.rpc import spec, wire
from tensorlet.distributed.worker import rendezvous
from tensorlet.formats.graph.library import call_attrs
from tensorlet.model.trust import confine
from tensorlet.ops.control.transfers import Route
from tensorlet.proto import cluster as pb
from tests.support.certificates import OURS, STRANGER
from tests.support.workers import Workers, address, cpu, eventually, fails, on, sessions, square_on

TRUSTING = {"authority": OURS["authority"]}


@pytest.mark.parametrize(
    ("server", "admitted", "refused", "error"),
    [
        ({"token": "secret"}, {"token": "secret"}, [{}, {"token": "guess"}], errors.UnauthenticatedError),
        (OURS, TRUSTING, [{}, {"authority": STRANGER["authority"]}], errors.UnavailableError),
        (OURS | {"mutual": True}, OURS, [TRUSTING, STRANGER | TRUSTING], errors.UnavailableError),
        (OURS | {"token": "secret"}, TRUSTING | {"token": "secret"}, [TRUSTING], errors.UnauthenticatedError),
    ],
    ids=["token", "tls", "mutual", "tls-and-token"],
)
def test_only_callers_with_the_right_credentials_get_in(server, admitted, refused, error):
    timeout = 0.4 if error is errors.UnavailableError else 30  # Only a failed handshake is tried again.
    with Workers(2, credentials=tl.Credentials(**server)) as workers, tl.Context() as context:
        for credentials in refused:
            with pytest.raises(error):
                context.connect(workers.cluster, credentials=tl.Credentials(**credentials), timeout=timeout)
        context.connect(workers.cluster, credentials=tl.Credentials(**admitted))
        between_workers = context.copy(context.copy(np.ones(100_000), cpu(0)), cpu(1))
        assert between_workers.numpy().sum() == 100_000


@pytest.mark.parametrize(
    ("server", "client", "advice"),
    [
        (OURS, {}, "If the server uses TLS"),
        ({}, TRUSTING, "does not seem to use TLS"),
        (OURS, {"authority": STRANGER["authority"]}, "signed by the authority"),
        (OURS | {"mutual": True}, TRUSTING, "mutual TLS"),
    ],
)
def test_a_mismatch_in_tls_says_what_to_change(server, client, advice):
    def is_advised():
        """On a busy machine, the time may be up before a handshake has failed."""
        with pytest.raises(errors.UnavailableError) as caught:
            context.connect({"worker": [worker.target]}, credentials=tl.Credentials(**client), timeout=0.3)
        return advice in caught.value.message

    alone = {"worker": ["127.0.0.1:0"]}
    with tl.Server(alone, credentials=tl.Credentials(**server)) as worker, tl.Context() as context:
        eventually(is_advised)


def test_credentials_are_checked_when_they_are_made_and_never_shown(tmp_path):
    (tmp_path / "ca.pem").write_bytes(OURS["authority"])
    assert tl.Credentials(authority=tmp_path / "ca.pem") == tl.Credentials(**TRUSTING)
    assert "secret" not in repr(tl.Credentials(token="secret", **OURS))
    with pytest.raises(errors.NotFoundError, match="absent"):
        tl.Credentials(authority=tmp_path / "absent")
    for bad in ({"key": OURS["key"]}, {"mutual": True}, {"token": ""}, {"token": "a\nb"}, {"authority": b"junk"}):
        with pytest.raises(errors.InvalidArgumentError):
            tl.Credentials(**bad)


def test_another_interface_needs_credentials_or_an_explicit_flag():
    """None of these servers is started, so nothing is bound."""
    everywhere = {"worker": ["0.0.0.0:2222"]}
    for weak in ({}, {"token": "secret"}, OURS):
        with pytest.raises(errors.InvalidArgumentError, match="insecure"):
            tl.Server(everywhere, credentials=tl.Credentials(**weak))
    tl.Server(everywhere, insecure=True)
    for strong in ({"token": "secret"}, {"mutual": True}):
        tl.Server(everywhere, credentials=tl.Credentials(**OURS, **strong))


def test_a_token_never_leaves_the_machine_in_the_clear(monkeypatch):
    monkeypatch.setattr(spec.Address, "is_loopback", False)
    with pytest.raises(errors.InvalidArgumentError, match="token"):
        wire.open_channel(spec.Address("127.0.0.1", 1), tl.Credentials(token="secret"))


def test_a_workers_ops_reach_files_only_with_permission(context, tmp_path):
    (path := tmp_path / "private").write_text("text")
    reader = tl.function(lambda: tl.raw_ops.ReadFile(filename=str(path)))
    for use in (reader, reader.python_function, lambda: tl.raw_ops.WriteFile(filename=str(path), contents="")):
        with fails(errors.PermissionDeniedError):
            on(cpu(0), use)
    with Workers(1, allow_files=True) as trusting:
        context.connect(trusting.cluster)
        assert on(cpu(0), reader).numpy() == b"text"


def test_a_client_cannot_grant_itself_a_workers_files(context, tmp_path):
    (path := tmp_path / "private").write_text("text")
    reader = tl.function(lambda: tl.raw_ops.ReadFile(filename=str(path))).get_concrete_function()
    confined = confine(reader.ir_function, FilePolicy(folders=[str(tmp_path)]))
    call = registry.lookup("StatefulPartitionedCall"), [], call_attrs(confined)
    assert emit(*call)[0].numpy() == b"text"
    with fails(errors.PermissionDeniedError):
        on(cpu(0), emit, *call)


@pytest.fixture
def raw():
    """A worker, its client's context id, and a bare way to call it. The worker must still serve afterwards."""
    with Workers(1) as workers, tl.Context() as context, grpc.insecure_channel(address(workers[0])) as channel:
        context.connect(workers.cluster)
        yield workers[0], sessions(workers[0])[0].peers.context_id, channel
        assert float(square_on(cpu(0))) == 9


def status(channel, method, request):
    data = request if isinstance(request, bytes) else request.SerializeToString()
    return channel.unary_unary(method.path).future(data, timeout=30).code().name


def attr(name, **value):
    return pb.NamedAttr(name=name, value=proto.AttrValue(**value)).SerializeToString()


def tensor(*sizes, dtype=proto.DT_FLOAT, **content):
    return proto.TensorProto(dtype=dtype, tensor_shape={"dim": [{"size": size} for size in sizes]}, **content)


FLOAT = attr("T", type=proto.DT_FLOAT)


def operation(name, *inputs, attrs=(FLOAT,), **fields):
    return {"operation": {"id": 1 << 40, "name": name, "attrs": attrs, "op_inputs": inputs, **fields}}


BAD_ITEMS = [
    ({}, "INVALID_ARGUMENT"),
    (operation("Nonsense"), "NOT_FOUND"),
    (operation("x" * 100_000), "NOT_FOUND"),
    (operation("Square"), "INVALID_ARGUMENT"),
    (operation("Square", {}), "INVALID_ARGUMENT"),
    (operation("Square", {"remote_handle": {"op_id": 77777}}), "INVALID_ARGUMENT"),
    (operation("Square", {"tensor": tensor(dtype=proto.DT_INT32)}), "INVALID_ARGUMENT"),
    (operation("Square", {"tensor": tensor()}, attrs=[b"\xff"]), "INVALID_ARGUMENT"),
    (operation("Square", {"tensor": tensor()}, attrs=[attr("T", i=3)]), "INVALID_ARGUMENT"),
    (operation("Square", {"tensor": tensor()}, device="/job:elsewhere"), "INVALID_ARGUMENT"),
    (operation("AddN", attrs=[FLOAT, attr("N", i=1 << 40)]), "RESOURCE_EXHAUSTED"),
    (operation("PyFunc"), "NOT_FOUND"),
    ({"send_tensor": {"tensors": [tensor(4, tensor_content=b"abc")]}}, "INVALID_ARGUMENT"),
    ({"send_tensor": {"tensors": [tensor(-1)]}}, "INVALID_ARGUMENT"),
    ({"send_tensor": {"tensors": [tensor(1 << 30, 1 << 20, float_val=[1])]}}, "RESOURCE_EXHAUSTED"),
    ({"send_tensor": {"tensors": [tensor(dtype=proto.DT_RESOURCE, resource_handle_val=[{}])]}}, "INVALID_ARGUMENT"),
    ({"send_packed_handle": {}}, "INVALID_ARGUMENT"),
    ({"register_function": {"function_def": {"signature": {"name": "Square"}}}}, "INVALID_ARGUMENT"),
]


def test_a_malformed_item_gets_a_status(raw):
    _, context_id, channel = raw
    requests = [pb.EnqueueRequest(context_id=context_id, queue=[item]) for item, _ in BAD_ITEMS]
    assert [status(channel, wire.ENQUEUE, request) for request in requests] == [code for _, code in BAD_ITEMS]


def header(*sizes, **options):
    return pb.SendTensorOp(op_id=1 << 40, tensors=[tensor(*sizes, **options)]).SerializeToString()


BAD_TRANSFERS = [
    (wire.UPLOAD, [b""], "INVALID_ARGUMENT"),
    (wire.UPLOAD, [b"\xff"], "INVALID_ARGUMENT"),
    (wire.UPLOAD, [header(2), bytes(4)], "INVALID_ARGUMENT"),
    (wire.UPLOAD, [header(2), bytes(12)], "INVALID_ARGUMENT"),
    (wire.UPLOAD, [header(2, dtype=proto.DT_STRING), bytes(16)], "INVALID_ARGUMENT"),
    (wire.UPLOAD, [header(1 << 30, 1 << 20)], "RESOURCE_EXHAUSTED"),
    (wire.DOWNLOAD, [pb.RemoteTensorHandle(op_id=77777).SerializeToString()], "INVALID_ARGUMENT"),
    (wire.READ, [b"short"], "INVALID_ARGUMENT"),
    (wire.READ, [wire.KEY.pack(77777, 0)], "INVALID_ARGUMENT"),
]


def test_a_malformed_transfer_gets_a_status_and_leaves_no_tensor(raw):
    server, context_id, channel = raw
    for path, messages, code in BAD_TRANSFERS:
        call = channel.stream_stream(path)(iter(messages), timeout=30, metadata=[(wire.CONTEXT_KEY, str(context_id))])
        with pytest.raises(grpc.RpcError, match=code):
            list(call)
    assert not sessions(server)[0].tensors


def test_requests_about_contexts_follow_tensorflows_rules(raw):
    _, context_id, channel = raw
    assert status(channel, wire.KEEP_ALIVE, pb.KeepAliveRequest(context_id=1)) == "ABORTED"
    assert status(channel, wire.CLOSE_CONTEXT, pb.CloseContextRequest(context_id=1)) == "OK"
    assert status(channel, wire.CREATE_CONTEXT, b"") == "INVALID_ARGUMENT"
    for view, code in ((2, "INVALID_ARGUMENT"), (1, "OK")):
        request = pb.UpdateContextRequest(context_id=context_id, context_view_id=view)
        assert status(channel, wire.UPDATE_CONTEXT, request) == code
    assert status(channel, wire.CLOSE_CONTEXT, pb.CloseContextRequest(context_id=context_id)) == "OK"


def test_damaged_requests_never_break_an_invariant(raw):
    _, context_id, channel = raw
    item = operation("Square", {"tensor": tensor(2, float_val=[1, 2])}, device=cpu(0))
    good = pb.EnqueueRequest(context_id=context_id, queue=[item]).SerializeToString()

    @settings(max_examples=150)
    @given(st.integers(0, len(good) - 1), st.binary(max_size=2), st.sampled_from([wire.ENQUEUE, wire.RUN_COMPONENT]))
    def check(position, junk, method):
        assert status(channel, method, good[:position] + junk + good[position + 1 :]) not in ("INTERNAL", "UNKNOWN")

    check()


def test_an_oversized_request_is_refused(monkeypatch):
    monkeypatch.setenv("TENSORLET_MAX_MESSAGE_BYTES", "2000000")
    with Workers(1) as workers, tl.Context() as context:
        context.connect(workers.cluster)
        with pytest.raises(errors.ResourceExhaustedError):
            context.copy(bytes(3_000_000), cpu(0))
        assert context.copy(np.ones(1_000_000), cpu(0)).numpy().sum() == 1_000_000


def test_hundreds_of_waiting_receives_do_not_starve_a_worker(raw, monkeypatch):
    server, context_id, channel = raw
    worker = server._service.worker
    routes = [Route(cpu(0), worker._devices[0].incarnation, cpu(1), f"edge_{n}") for n in range(401)]
    requests = [
        pb.RecvTensorRequest(step_id=context_id, rendezvous_key=r.key, request_id=n) for n, r in enumerate(routes, 1)
    ]
    receive = channel.unary_unary(
        wire.RECV_TENSOR.path, pb.RecvTensorRequest.SerializeToString, pb.RecvTensorResponse.FromString
    )
    waiting = [receive.future(request) for request in requests[:400]]
    eventually(lambda: worker.rendezvous_manager.waiting == 400)

    monkeypatch.setattr(rendezvous.WAITING_RECEIVES, "value", 400)
    monkeypatch.setattr(rendezvous.WAITING_RECEIVES, "default", 400)
    assert status(channel, wire.RECV_TENSOR, requests[400]) == "RESOURCE_EXHAUSTED"
    assert status(channel, wire.RECV_TENSOR, requests[0]) == "ABORTED"
    stale = pb.RecvTensorRequest(rendezvous_key=routes[0]._replace(send_device_incarnation=1).key)
    assert status(channel, wire.RECV_TENSOR, stale) == "ABORTED"

    for number, route in enumerate(routes[:200]):
        attrs = dict(zip(route._fields[:4], route, strict=False))
        on(cpu(0), tl.current_context().run, "_Send", [number], attrs)
    values = [wire.read_value(future.result().tensor)[0] for future in waiting[:200]]
    assert values == list(range(200))
    for future in waiting[200:]:
        future.cancel()
    eventually(lambda: len(worker.rendezvous_manager) == 0)
