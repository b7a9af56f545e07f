import pytest

import tensorlet as tl
from tensorlet import errors

NAME = "/job:localhost/replica:0/task:0/device:CUSTOM:0"
OTHER = "/job:localhost/replica:0/task:0/device:CUSTOM:1"


class Logging(tl.CustomDevice):
    """Wraps host tensors, and notes each hook that is called."""

    def __init__(self):
        self.log = []

    def copy_in(self, tensor):
        return self.wrap(tensor, tensor.dtype)

    def copy_out(self, tensor):
        self.log.append("copy_out")
        return self.unwrap(tensor)

    def execute(self, op):
        self.log.append(op.name)
        inputs = [self.unwrap(tensor) if self.holds(tensor) else tensor for tensor in op.inputs]
        return [self.copy_in(tensor) for tensor in op.replace(inputs=inputs, device="").run()]

    def shape_of(self, tensor):
        self.log.append("shape")
        return self.unwrap(tensor).shape

    def summarize(self, tensor):
        self.log.append("summary")
        return "something wrapped"

    def delete(self):
        self.log.append("delete")


class Refusing(Logging):
    def execute(self, op):
        raise errors.AbortedError("no ops today")

    def copy_out(self, tensor):
        raise errors.DataLossError("no copies today")


def registered(context, device, name=NAME):
    context.register_device(device, name)
    return device


def test_eag_33_registration_needs_a_new_full_name_and_always_ends_in_one_delete(context):
    kept = registered(context, Logging())
    assert NAME in context.devices
    for name, error in (
        ("CUSTOM:1", errors.InvalidArgumentError),
        (NAME, errors.AlreadyExistsError),
        (context.devices[0], errors.AlreadyExistsError),
    ):
        refused = Logging()
        with pytest.raises(error):
            context.register_device(refused, name)
        assert refused.log == ["delete"]
    assert kept.log == []
    context.close()
    context.close()
    assert kept.log == ["delete"]


def test_eag_34_ops_variables_and_calls_reach_the_hook(context):
    device = registered(context, Logging())
    with tl.device(NAME):
        variable = tl.Variable(2.0)
        result = tl.function(lambda x: x * variable)(tl.add(1.0, 2.0))
    ops = [entry for entry in device.log if entry != "shape"]
    assert ops == ["VarHandleOp", "AssignVariableOp", "AddV2", "StatefulPartitionedCall"]
    assert (result.device, variable.device, float(result)) == (NAME, NAME, 6)


def test_eag_34_shape_and_summary_are_asked_for_lazily(context):
    device = registered(context, Logging())
    y = -context.copy([1.0, 2.0], NAME)
    assert device.log == ["Neg"]
    assert y.shape == (2,)
    assert "something wrapped" in repr(y)
    assert device.log == ["Neg", "shape", "summary"]


def test_eag_35_an_unplaced_op_follows_a_custom_input(context):
    registered(context, Logging())
    registered(context, Refusing(), OTHER)
    assert (context.copy(1.0, "CPU:1") + context.copy(1.0, NAME)).device == NAME
    with pytest.raises(errors.AbortedError, match="no ops today"):
        -context.copy(1.0, OTHER)


def test_eag_36_inputs_on_two_custom_devices_are_refused(context):
    registered(context, Logging())
    registered(context, Logging(), OTHER)
    with pytest.raises(errors.InvalidArgumentError, match=f"{NAME}.*{OTHER}"):
        context.copy(1.0, NAME) + context.copy(1.0, OTHER)


def test_eag_37_an_op_on_a_physical_device_copies_out(context):
    device = registered(context, Logging())
    registered(context, Refusing(), OTHER)
    willing, unwilling = context.copy(1.0, NAME), context.copy(1.0, OTHER)
    with tl.device("CPU:1"):
        assert float(-willing) == -1
        assert device.log == ["copy_out"]
        with pytest.raises(errors.DataLossError):
            tl.negative(unwilling)


def test_eag_37_packing_needs_a_hook(context):
    device = registered(context, Logging())
    parts = [context.copy(value, NAME) for value in (1, 2)]
    with pytest.raises(errors.UnimplementedError):
        context.pack(parts)
    device.pack = lambda tensors: device.copy_in(tl.stack([device.unwrap(tensor) for tensor in tensors]))
    assert context.pack(parts).numpy().tolist() == [1, 2]


def test_eag_3_a_custom_tensor_fails_cleanly_once_its_context_is_closed():
    with tl.Context() as context:
        registered(context, Logging())
        x = context.copy(1.0, NAME)
    with pytest.raises(errors.FailedPreconditionError):
        x.numpy()
