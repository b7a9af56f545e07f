import threading

import pytest
from google.protobuf import text_format

import tensorlet as tl
from tensorlet import errors, proto


def definition(name="Twice", op="AddV2"):
    text = f"""
        signature {{
            name: "{name}"
            input_arg {{ name: "x" type: DT_FLOAT }}
            output_arg {{ name: "y" type: DT_FLOAT }}
        }}
        node_def {{ name: "n" op: "{op}" input: "x" input: "x" attr {{ key: "T" value {{ type: DT_FLOAT }} }} }}
        ret {{ key: "y" value: "n:z:0" }}
    """
    return text_format.Parse(text, proto.FunctionDef())


def test_eag_26_a_function_is_called_by_name(context):
    context.functions.add(definition().SerializeToString())
    assert float(context.run("Twice", [3.0])[0]) == 6
    context.clear_caches()
    assert float(context.run("Twice", [4])[0]) == 8
    for inputs in ([], [1.0, 2.0], [tl.constant(1)]):
        with pytest.raises(errors.InvalidArgumentError, match="Twice"):
            context.run("Twice", inputs)


def test_eag_26_a_function_may_be_registered_before_its_callee(context):
    caller = definition("Caller", "Twice")
    del caller.node_def[0].input[1]
    caller.node_def[0].ClearField("attr")
    caller.ret["y"] = "n:y:0"
    context.functions.add(caller)
    context.functions.add(definition())
    caller.Clear()
    assert float(context.run("Caller", [3.0])[0]) == 6


def test_eag_27_a_name_in_use_keeps_its_first_meaning(context):
    context.functions.add(definition())
    for clash in (definition(op="Mul"), definition("MatMul"), b"\xff"):
        with pytest.raises(errors.InvalidArgumentError):
            context.functions.add(clash)
    assert float(context.run("Twice", [3.0])[0]) == 6


def test_eag_28_registrations_are_counted(context):
    context.functions.add(definition())
    context.functions.add(definition())
    context.functions.remove("Twice")
    assert float(context.run("Twice", [3.0])[0]) == 6
    context.functions.remove("Twice")
    with pytest.raises(errors.NotFoundError):
        context.run("Twice", [3.0])
    with pytest.raises(errors.InvalidArgumentError):
        context.functions.remove("Twice")
    context.functions.add(definition(op="Mul"))
    assert float(context.run("Twice", [3.0])[0]) == 9


def test_eag_29_a_context_gives_back_definitions_and_stacks(context):
    concrete = tl.function(lambda x: tl.square(x)).get_concrete_function(tl.TensorSpec([]))
    assert concrete.name not in context.functions
    name = context.functions.add(concrete)
    assert name in context.functions
    [node] = context.functions.function_def(name).node_def
    assert node.op == "Square"
    assert "tl.square(x)" in context.functions.stack_traces(name)[node.name]


def test_eag_30_each_callback_runs_once():
    manager, calls = tl.CancellationManager(), []
    manager.register(lambda: calls.append("kept"))
    assert manager.deregister(manager.register(lambda: calls.append("dropped")))
    assert not manager.is_cancelled
    manager.cancel()
    manager.cancel()
    assert (manager.is_cancelled, calls) == (True, ["kept"])


def test_eag_31_it_is_too_late_after_cancelling():
    manager, calls = tl.CancellationManager(), []
    token = manager.register(lambda: None)
    manager.cancel()
    assert not manager.register(lambda: calls.append("late"))
    assert not manager.deregister(token)
    manager.cancel()
    assert calls == []


def test_eag_32_cancelling_ends_a_blocked_call(context, gate):
    name = context.functions.add(tl.function(gate.op).get_concrete_function(tl.TensorSpec([])))
    manager = tl.CancellationManager()
    threading.Thread(target=lambda: (gate.reached.wait(60), manager.cancel())).start()
    with pytest.raises(errors.CancelledError):
        context.run(name, [1.0], cancellation=manager)[0].numpy()
    context.executor.clear_error()
    assert float(context.run(name, [1.0])[0]) == 1


def test_eag_32_a_cancelled_manager_stops_a_call_before_it_starts(context):
    variable, manager = tl.Variable(0), tl.CancellationManager()
    bump = tl.function(lambda: variable.assign_add(1))
    bump()
    manager.cancel()
    with pytest.raises(errors.CancelledError):
        manager.get_cancelable_function(bump)()
    assert int(variable) == 1


def test_a_timeout_ends_an_endless_loop():
    endless = tl.function(lambda x: tl.while_loop(lambda x: x > 0, lambda x: [x + 1], [x]))
    with tl.Context() as context:
        name = context.functions.add(endless.get_concrete_function(tl.TensorSpec([])))
        with pytest.raises(errors.DeadlineExceededError):
            context.run(name, [1.0], timeout=0.05)
