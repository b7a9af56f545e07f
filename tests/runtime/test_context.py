import numpy as np
import pytest

import tensorlet as tl
from tensorlet import errors, proto, raw_ops

CPU0 = "/job:localhost/replica:0/task:0/device:CPU:0"
CPU1 = "/job:localhost/replica:0/task:0/device:CPU:1"


def test_eag_1_a_new_context_is_synchronous_silent_and_strict():
    with tl.Context() as context:
        assert (context.executor.asynchronous, context.copy_policy, context.devices) == (False, "silent", [CPU0])
        with pytest.raises(errors.InvalidArgumentError), tl.device("CPU:1"):
            tl.add(1, 1)


def test_eag_1_a_config_asks_for_devices():
    config = proto.ConfigProto(device_count={"CPU": 2})
    assert tl.Context(config=config).devices == tl.Context(config=config.SerializeToString()).devices == [CPU0, CPU1]


@pytest.mark.parametrize("options", [{"config": b"\xff"}, {"cpu_devices": 0}, {"copy_policy": "loud"}, {"threads": 0}])
def test_eag_1_bad_settings_are_refused(options):
    with pytest.raises(errors.InvalidArgumentError):
        tl.Context(**options)


def test_eag_2_a_handle_describes_itself(context):
    x = tl.constant([[1, 2, 3]])
    with tl.device("CPU:1"):
        y = x * 2
    assert x.device == CPU0
    assert (y.dtype, y.shape, y.device, y.backing_device) == (tl.int32, (1, 3), CPU1, CPU1)
    value = np.asarray(y)
    context.close()
    assert value.tolist() == [[2, 4, 6]]


@pytest.mark.parametrize("executor_first", [False, True])
def test_eag_3_contexts_and_executors_close_in_either_order(executor_first):
    context, executor = tl.Context(), tl.Executor(asynchronous=True)
    with context.as_default(), context.use_executor(executor):
        y = tl.constant(2.0) * 3
        executor.wait()
    for closable in [executor, context] if executor_first else [context, executor]:
        closable.close()
        closable.close()
    assert float(y) == 6
    with context.as_default(), pytest.raises(errors.FailedPreconditionError):
        y * y


def test_tensors_and_variables_outlive_their_context():
    with tl.Context(cpu_devices=2, asynchronous=True), tl.device("CPU:1"):
        variable = tl.Variable(1.0).assign_add(1.0)
        y = variable * 2
    assert float(y + variable) == 6


def test_eag_4_ops_never_change_a_tensor_that_is_held(context):
    source = np.ones(3, np.float32)
    x = tl.constant(source)
    variable = tl.Variable(x)
    before = variable.read_value()
    variable.assign_add(x)
    raw_ops.ResourceScatterAdd(resource=variable.handle, indices=[0], updates=[5.0])
    tl.function(lambda v: tl.nn.relu(-v))(x).numpy()
    source[:] = 9
    x.numpy()[:] = 9
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(x)[:] = 9
    assert x.numpy().tolist() == before.numpy().tolist() == [1, 1, 1]
    assert variable.numpy().tolist() == [7, 2, 2]


class Watcher(tl.CustomDevice):
    def execute(self, op):
        self.seen = op
        return op.replace(device="CPU:0").run()

    def copy_in(self, tensor):
        return tensor


def watch(context, call):
    watcher = Watcher()
    context.register_device(watcher, f"/job:localhost/replica:0/task:0/device:WATCH:{len(context.devices)}")
    with tl.device(watcher.name):
        call()
    return watcher.seen


def test_eag_5_type_and_count_attributes_come_from_the_inputs(context):
    x = tl.constant([1.0, 2.0], tl.float64)
    seen = watch(context, lambda: raw_ops.Min(input=x, axis=np.int64(0)))
    assert seen.attrs == {"T": tl.float64, "Tidx": tl.int64, "keep_dims": False}
    assert watch(context, lambda: raw_ops.Concat(concat_dim=0, values=[x, x, x])).attrs == {"T": tl.float64, "N": 3}
    seen = watch(context, lambda: raw_ops.Assert(condition=True, data=[x, "text"]))
    assert seen.attrs == {"T": (tl.float64, tl.string), "summarize": 3}


def test_eag_6_an_unknown_name_is_not_found(context):
    with pytest.raises(errors.NotFoundError, match="Frobnicate"):
        context.run("Frobnicate", [1])


@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "named"),
    [
        ("AddV2", [1], {}, "AddV2"),
        ("AddV2", [tl.constant(1), tl.constant(1.0)], {}, "float32"),
        ("Sqrt", [tl.constant(True)], {}, "bool"),
        ("Cast", [1], {}, "DstT"),
        ("Neg", [1], {"colour": 1}, "colour"),
        ("MatMul", [np.ones((2, 3)), np.ones((2, 3))], {}, "MatMul"),
    ],
)
def test_eag_7_bad_calls_are_invalid_arguments(name, inputs, attrs, named):
    with tl.Context() as context, pytest.raises(errors.InvalidArgumentError, match=named):
        context.run(name, inputs, attrs)


def test_eag_8_a_description_is_enough_to_rebuild_the_op(context):
    a, b = tl.constant([[1], [2]]), tl.constant([[3], [4]])
    seen = watch(context, lambda: tl.concat([a, b], 1))
    assert (seen.name, len(seen.inputs)) == ("ConcatV2", 3)
    assert "WATCH" in seen.device
    assert tl.EagerOp(seen.name, seen.inputs, seen.attrs).run()[0].numpy().tolist() == [[1, 3], [2, 4]]


def test_eag_8_merging_attributes_overwrites_none():
    own = tl.EagerOp("MatMul", attrs={"transpose_a": True})
    other = tl.EagerOp("MatMul", attrs={"transpose_a": False, "transpose_b": True})
    assert own.with_attrs_of(other).attrs == {"transpose_a": True, "transpose_b": True}


def test_eag_9_a_local_kernel_is_never_unavailable(define_op):
    def kernel(x):
        raise errors.UnavailableError("no peer is involved")

    flaky = define_op("TestFlaky", kernel)
    for call in (flaky, tl.function(flaky)):
        with pytest.raises(errors.InternalError, match="no peer is involved"):
            call(tl.constant(1.0))


def test_eag_10_handles_meet_by_device_container_and_name():
    def handle(device="CPU:0", container="c"):
        with tl.device(device):
            return raw_ops.VarHandleOp(dtype=tl.float32, shape=[], container=container, shared_name="v")

    def read(handle, dtype=tl.float32):
        return raw_ops.ReadVariableOp(resource=handle, dtype=dtype)

    with tl.Context(cpu_devices=2):
        raw_ops.AssignVariableOp(resource=handle(), value=2.0)
        assert float(read(handle())) == 2
        with pytest.raises(errors.InvalidArgumentError):
            read(handle(), tl.int32)
        for other in (handle("CPU:1"), handle(container="d")):
            with pytest.raises(errors.FailedPreconditionError):
                read(other)
        raw_ops.DestroyResourceOp(resource=handle(), ignore_lookup_error=False)
        with pytest.raises(errors.FailedPreconditionError):
            read(handle())
        with pytest.raises(errors.NotFoundError):
            raw_ops.DestroyResourceOp(resource=handle(), ignore_lookup_error=False)
        raw_ops.DestroyResourceOp(resource=handle(), ignore_lookup_error=True)


def test_contexts_nest():
    outside = tl.current_context()
    with tl.Context() as first:
        with tl.Context() as second:
            assert tl.current_context() is second
        assert tl.current_context() is first
    assert tl.current_context() is outside
