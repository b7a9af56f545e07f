"""Making a parallel device, and packing, unpacking and running ordinary ops on it."""

import numpy as np
import pytest

import tensorlet as tl
from tensorlet import errors
from tests.support.parallel import components, values

NAME = "/job:localhost/replica:0/task:0/device:CUSTOM:0"


def test_par_1_registers_under_a_full_name(context):
    assert tl.ParallelDevice(["CPU:0", "CPU:1"], name=NAME).name == NAME
    assert NAME in context.devices
    for taken in NAME, context.devices[0]:
        with pytest.raises(errors.AlreadyExistsError):
            tl.ParallelDevice(["CPU:0"], name=taken)
    with pytest.raises(errors.InvalidArgumentError):
        tl.ParallelDevice(["CPU:0"], name="CUSTOM:1")


@pytest.mark.parametrize("kind", ["local", "remote"])
def test_par_1_the_same_device_may_appear_twice(kind, workers):
    with components(kind, workers) as (first, second), tl.ParallelDevice([second, first, second]) as three:
        variable = tl.Variable(three.pack([[1], [2], [4]]))
        assert values(three, three.all_reduce(variable)) == [[7]] * 3
        assert values(three, three.all_gather(variable)) == [[1, 2, 4]] * 3


@pytest.mark.parametrize("names", [[], ["CPU:0", "CPU:9"], ["/job:nowhere"], "CPU:0", [0, 1], [""], 2])
def test_par_2_refuses_no_components_and_unknown_ones(names):
    with tl.Context(soft_placement=True) as context:
        with pytest.raises(errors.InvalidArgumentError):
            tl.ParallelDevice(names)
        assert len(context.devices) == 1


def test_par_3_device_ids_and_lists_of_scalars(both):
    assert (values(both, both.device_ids), both.device_ids.dtype, both.device_ids.shape) == ([0, 1], tl.int32, ())
    packed = both.pack([3, 4], tl.float64)
    assert (values(both, packed), packed.dtype) == ([3.0, 4.0], tl.float64)
    assert values(both, both.pack(["a", "bc"])) == [b"a", b"bc"]


def test_par_4_packs_and_unpacks_in_order_also_as_ops(both):
    parts = [tl.constant(1.0), tl.constant(2.0)]
    assert values(both, both.pack(parts)) == [1, 2]
    with tl.device(both.name):
        packed = tl.raw_ops.TPUReplicatedInput(inputs=parts)
        unpacked = tl.raw_ops.TPUReplicatedOutput(input=packed, num_replicas=2)
    assert (packed.device, [float(part) for part in unpacked]) == (both.name, [1, 2])


def test_packs_and_unpacks_structures(both):
    packed = both.pack([{"x": np.ones(2), "y": 1}, {"x": np.zeros(2), "y": 2}])
    first, second = both.unpack([packed, None])
    assert (first[0]["x"].numpy().tolist(), int(second[0]["y"]), second[1]) == ([1, 1], 2, None)


def test_par_5_refuses_another_count(both):
    one, packed = tl.constant(1), both.pack([1, 2])
    for wrong in (
        lambda: both.pack([]),
        lambda: both.pack([one] * 3),
        lambda: tl.raw_ops.TPUReplicatedInput(inputs=[one]),
        lambda: tl.raw_ops.TPUReplicatedOutput(input=packed, num_replicas=3),
    ):
        with both, pytest.raises(errors.InvalidArgumentError):
            wrong()


def test_par_6_refuses_to_pack_twice_or_to_unpack_an_ordinary_tensor(both):
    packed = both.pack([1, 2])
    for wrong in lambda: both.pack([packed, packed]), lambda: both.unpack(tl.constant(1)), lambda: both.unpack(1):
        with pytest.raises(errors.InvalidArgumentError):
            wrong()


def test_par_7_refuses_mixed_dtypes(both):
    with pytest.raises(errors.InvalidArgumentError):
        both.pack([tl.constant(1.0), tl.constant(1)])


def test_par_8_an_ordinary_tensor_is_packed_not_copied(both):
    one = tl.constant(1.0)
    with pytest.raises(errors.UnimplementedError):
        tl.current_context().copy(one, both.name)
    assert values(both, both.pack([one, one])) == [1, 1]


def test_par_9_a_parallel_tensor_is_unpacked_not_copied(both):
    packed = both.pack([1.0, 2.0])
    for wrong in packed.numpy, lambda: float(packed), lambda: tl.current_context().copy(packed, "CPU:0"):
        with pytest.raises(errors.UnimplementedError):
            wrong()
    with tl.device("CPU:0"), pytest.raises(errors.UnimplementedError):
        tl.negative(packed)


def test_par_10_an_axis_on_which_parts_differ_is_unknown(both):
    assert both.pack([np.ones((2, 4)), np.ones((2, 4))]).shape == (2, 4)
    with both:
        assert tl.negative(both.pack([np.ones((2, 4)), np.ones((3, 4))])).shape == (None, 4)


def test_par_11_parts_may_differ_in_rank(both):
    with both:
        mixed = both.pack([1.0, [1.0, 2.0, 3.0]])
        assert values(both, tl.size(mixed)) == [1, 3]
        assert values(both, tl.reduce_sum(mixed * 2.0)) == [2, 12]
        assert values(both, tl.function(lambda x: x + 1.0)(mixed)) == [2, [2, 3, 4]]
    with pytest.raises(errors.UnimplementedError):
        _ = mixed.shape


def test_par_13_prints_each_component_with_its_value(both):
    first, second = both.components
    if first.split("/device")[0] == second.split("/device")[0]:
        first, second = "CPU:0", "CPU:1"
    assert f'{{"{first}": 1, "{second}": 2}}' in str(both.pack([1, 2]))


def test_par_14_an_op_runs_on_each_component_with_the_same_attributes(both):
    with both:
        x = both.pack([1, 2])
        assert values(both, x * x) == [1, 4]
        assert tuple(part.device for part in both.unpack(x * x)) == both.components
        column = both.pack([np.ones((20_000, 1)), np.full((20_000, 1), 2.0)])
        assert values(both, tl.matmul(column, column, transpose_a=True)) == [[[20_000]], [[80_000]]]


def test_par_15_several_outputs_and_no_inputs(both):
    with both:
        heads, tails = tl.raw_ops.Unpack(value=both.pack([[1, 2], [3, 4]]), num=2)
        assert (values(both, heads), values(both, tails)) == ([1, 3], [2, 4])
        handle = tl.raw_ops.VarHandleOp(dtype=tl.float32, shape=[], shared_name="par_15")
        assert tuple(part.device for part in both.unpack(handle)) == both.components


def test_par_15_components_must_give_the_same_number_of_outputs(context):
    class Mute(tl.CustomDevice):
        def execute(self, op):
            return []

    context.register_device(Mute(), NAME)
    parts = [tl.constant(1), tl.constant(2)]
    with tl.ParallelDevice(["CPU:0", NAME]) as both, pytest.raises(errors.InternalError):
        tl.negative(both.pack(parts))


def test_par_16_nothing_is_broadcast_but_constants_are_parallel(both):
    ordinary, x = tl.constant(3), both.pack([1, 2])
    with both:
        with pytest.raises(errors.InvalidArgumentError):
            x * ordinary
        assert values(both, x * tl.constant(3) + 1) == [4, 7]


def test_par_17_an_op_must_be_placed_explicitly(both):
    with pytest.raises(errors.InvalidArgumentError):
        tl.negative(both.pack([1, 2]))


def test_par_18_inputs_from_two_parallel_devices_name_both(both):
    other = tl.ParallelDevice(both.components)
    with both, pytest.raises(errors.InvalidArgumentError) as caught:
        both.pack([1, 2]) + other.pack([1, 2])
    assert both.name in caught.value.message
    assert other.name in caught.value.message


def test_par_19_a_variable_is_one_per_component(both):
    with both:
        variable = tl.Variable(10.0)
        variable.assign_add(both.pack([1.0, 2.0]))
        assert values(both, variable) == [11, 12]
        variable.assign(both.pack([3.0, 4.0]))
        assert values(both, variable * 2.0) == [6, 8]
        tl.raw_ops.DestroyResourceOp(resource=variable.handle)
        assert values(both, tl.raw_ops.VarIsInitializedOp(resource=variable.handle)) == [False, False]


def test_par_20_a_function_runs_whole_on_each_component(both):
    with both:
        calls = tl.Variable(0)

        @tl.function
        def count_up(limit):
            calls.assign_add(limit)
            return tl.while_loop(lambda n: n < limit, lambda n: [n + 2], [0])[0]

        assert values(both, count_up(both.pack([3, 7]))) == [4, 8]
        assert values(both, calls) == [3, 7]


def test_par_24_devices_nest(context):
    inner = tl.ParallelDevice(["CPU:0", "CPU:1"])
    outer = tl.ParallelDevice([inner.name, "CPU:2"])
    x = outer.pack([inner.pack([1, 2]), 3])
    with outer:
        first, second = outer.unpack(x * 3)
        assert (first.device, values(inner, first), int(second)) == (inner.name, [3, 6], 9)
        assert '{"CPU:0": 1, "CPU:1": 2}, "CPU:2": 3}' in str(x)
    for result, expected in [
        (outer.all_reduce(x), 6),
        (outer.broadcast(x, root=1), 2),
        (outer.all_gather(outer.pack([inner.pack([[1], [2]]), [3]])), [1, 2, 3]),
    ]:
        first, second = outer.unpack(result)
        assert [*values(inner, first), second.numpy().tolist()] == [expected] * 3


@pytest.mark.parametrize("kind", ["local", "remote"])
def test_par_1_par_24_several_components_may_be_parallel_devices(kind, workers):
    with components(kind, workers, 4) as names:
        left, right = tl.ParallelDevice(names[:2]), tl.ParallelDevice(names[2:])
        outer = tl.ParallelDevice([left, right])
        sources = [left.pack([1.0, 2.0]), right.pack([4.0, 8.0])]
        with outer:
            with tl.GradientTape() as tape:
                tape.watch(sources)
                x = outer.pack(sources)
                total = outer.all_reduce(x * x)
            totals, slopes = outer.unpack(total), tape.gradient(total, sources)
            with pytest.raises(errors.InvalidArgumentError, match=f"{left.name} and {right.name}"):
                sources[0] + sources[1]
        assert (values(left, totals[0]), values(right, totals[1])) == ([85, 85], [85, 85])
        assert (values(left, slopes[0]), values(right, slopes[1])) == ([8, 16], [32, 64])


def test_an_unused_nested_part_gets_zeros_on_its_own_device():
    with tl.Context(cpu_devices=3):
        inner = tl.ParallelDevice(["CPU:0", "CPU:1"])
        outer = tl.ParallelDevice([inner, "CPU:2"])
        x = outer.pack([inner.pack([1.0, 2.0]), 3.0])
        with tl.GradientTape() as tape:
            tape.watch(x)
            used = outer.unpack(x)[1] * 5.0
        nested, plain = outer.unpack(tape.gradient(used, x))
        assert (values(inner, nested), float(plain)) == ([0, 0], 5)


def test_par_25_remote_parts_are_finished_when_unpacked(workers):
    with components("remote", workers) as names, tl.ParallelDevice(names) as both:
        x = both.pack([3, -2])
        assert [values(both, x * x) for _ in range(100)] == [[9, 4]] * 100


def test_gradients_are_each_components_own(both):
    with both:
        weight, x = tl.Variable([1.0, 2.0]), both.pack([[[1.0, 1.0]], [[2.0, 3.0], [1.0, 0.0]]])
        loss = lambda x: tl.reduce_mean(tl.reduce_sum(tl.square(x * weight), 1))  # noqa: E731
        for compute in loss, tl.function(loss):
            with tl.GradientTape() as tape:
                total = compute(x)
            assert values(both, tape.gradient(total, weight)) == [[2, 4], [5, 18]]


def test_gradients_pass_through_packing_reducing_and_unpacking(both):
    sources = [tl.constant(2.0), tl.constant(5.0)]
    with both:
        with tl.GradientTape() as tape:
            tape.watch(sources)
            x = both.pack(sources)
            total = both.all_reduce(x * x)
        assert [float(grad) for grad in tape.gradient(total, sources)] == [8, 20]
    with tl.GradientTape() as tape:
        tape.watch(x)
        part = both.unpack(x)[1] * 3.0
    assert values(both, tape.gradient(part, x)) == [0, 3]


@pytest.mark.parametrize(
    ("given", "cause"), [(1.0, "a list"), ("ab", "a list"), ({"a": 1, "b": 2}, "a list"), ([1, 2.5], "one dtype")]
)
def test_pack_says_what_it_takes(context, given, cause):
    with pytest.raises(errors.InvalidArgumentError, match=cause):
        tl.ParallelDevice(["CPU:0", "CPU:1"]).pack(given)
