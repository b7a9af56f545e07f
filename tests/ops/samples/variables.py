import numpy as np

import tensorlet.ops  # noqa: F401
from tensorlet.core import registry
from tensorlet.core.resources import ANONYMOUS
from tests.ops.samples import Scenario, samples


def holding(ops, value):
    handle = ops.VarHandleOp(dtype=value.dtype.name, shape=value.shape, shared_name=ANONYMOUS)
    ops.AssignVariableOp(resource=handle, value=value)
    return handle


def on_variable(name, start, **arguments):
    """Applies an op to a new variable. Gives the op's outputs, and the value read before and after."""

    def run(ops):
        handle = holding(ops, start)
        before = ops.ReadVariableOp(resource=handle, dtype=start.dtype.name)
        outputs = getattr(ops, name)(**{registry.lookup(name).signature.inputs[0].name: handle}, **arguments)
        return [outputs, before, ops.ReadVariableOp(resource=handle, dtype=start.dtype.name)]

    return Scenario(run)


@samples("AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp")
def _(draw):
    start = draw.array(dtype=draw.pick(np.float32, np.int64, np.float16))
    yield on_variable(draw.op, start, value=draw.array(start.shape, start.dtype))
    yield on_variable(draw.op, draw.floats((2, 3)), value=draw.floats((3,)))


@samples("VarIsInitializedOp", "VariableShape", "DisableCopyOnRead")
def _(draw):
    yield on_variable(draw.op, draw.floats())


@samples("ReadVariableOp")
def _(draw):
    yield on_variable(draw.op, draw.floats(), dtype="float32")
    yield on_variable(draw.op, draw.floats(), dtype="int32")


@samples("ResourceCountUpTo")
def _(draw):
    for limit in (3, 4):
        yield on_variable(draw.op, np.array(3, np.int64), limit=limit, T="int64")


@samples("ResourceGather")
def _(draw):
    start = draw.floats((3, 4, 2))
    yield on_variable(draw.op, start, indices=draw.ints(low=0, high=2), dtype="float32")
    yield on_variable(draw.op, start, indices=draw.ints((3, 2), low=0, high=3), dtype="float32", batch_dims=1)
    yield on_variable(draw.op, start, indices=np.array([3]), dtype="float32")


@samples("ResourceGatherNd")
def _(draw):
    yield on_variable(draw.op, draw.floats((3, 4, 2)), indices=draw.ints((5, 2), low=0, high=2), dtype="float32")


@samples(*(f"ResourceScatter{name}" for name in ("Update", "Add", "Sub", "Mul", "Div", "Min", "Max")))
def _(draw):
    for dtype in (np.float32, np.int32):
        start, indices = draw.array((4, 2), dtype) * 9, draw.ints((2, 3), low=0, high=3)
        updates = draw.array(draw.pick((2, 3, 2), ()), dtype)
        yield on_variable(draw.op, start, indices=indices, updates=np.where(updates, updates, 2))
    yield on_variable(draw.op, start, indices=np.array([-1]), updates=np.ones((1, 2), np.int32))


@samples(*(f"ResourceScatterNd{name}" for name in ("Update", "Add", "Sub", "Min", "Max")))
def _(draw):
    start = draw.floats((3, 3, 2))
    yield on_variable(draw.op, start, indices=draw.ints((5, 2), low=0, high=2), updates=draw.floats((5, 2)))
    for policy in ("", "IGNORE"):
        indices = np.array([[3], [1]])
        yield on_variable(draw.op, start, indices=indices, updates=draw.floats((2, 3, 2)), bad_indices_policy=policy)


@samples("ResourceStridedSliceAssign")
def _(draw):
    for value in (draw.floats((2,)), draw.floats(())):
        where = {"begin": [1, 3], "end": [2, 0], "strides": [1, -2], "shrink_axis_mask": 1}
        yield on_variable(draw.op, draw.floats((3, 4)), value=value, **where)


@samples(*(op.name for op in registry.all_ops() if op.name.startswith(("ResourceApply", "ResourceSparseApply"))))
def _(draw):
    signature = registry.lookup(draw.op).signature
    starts = {arg.name: draw.floats((4, 3), low=1, high=2) for arg in signature.inputs if arg.dtype}
    if "mg" in starts:
        starts["mg"], starts["ms"] = starts["mg"] / 4, starts["ms"] + 4
    given = {arg.name: draw.floats((), low=0.1, high=0.9) for arg in signature.inputs if not arg.dtype}
    given |= {name: draw.bool() for name, attr in signature.attrs.items() if attr.kind == "bool"}
    given["delta" if "delta" in given else "grad"] = draw.floats((4, 3))
    if "indices" in given:
        given["indices"] = draw.ints((4,), low=0, high=3)
    if "lr_power" in given:
        given["lr_power"] = np.float32(draw.pick(-0.5, -0.7))

    def run(ops):
        handles = {name: holding(ops, start) for name, start in starts.items()}
        getattr(ops, draw.op)(**handles, **given)
        return [ops.ReadVariableOp(resource=handle, dtype="float32") for handle in handles.values()]

    yield Scenario(run)
