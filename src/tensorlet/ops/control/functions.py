"""The ops that run functions: calls, If, Case and While."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.apply import raw
from tensorlet.core.cancellation import Step, current_step
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.environment import KernelContext, Runner
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Function
from tensorlet.core.registry import Kind, composite, op
from tensorlet.core.shapes import Shape
from tensorlet.core.tensor import Tensor
from tensorlet.ops.control import results

Types = tuple[DType, ...]


def _check_types(function: Function, takes: Types, gives: Types) -> None:
    for verb, actual, expected in (
        ("takes", tuple(param.fact.dtype for param in function.params), takes),
        ("returns", function.result_dtypes, gives),
    ):
        if actual != expected:
            raise errors.InvalidArgumentError(
                f"function {function.name!r} {verb} ({', '.join(map(str, actual))}), "
                f"but the op needs ({', '.join(map(str, expected))})"
            )


def _runner(function: Function, takes: Types, gives: Types, ctx: KernelContext) -> Runner:
    _check_types(function, takes, gives)
    return ctx.env.prepare(function)


def _branch_facts(branches: Sequence[Function], inputs: list[Fact], gives: Types) -> list[Fact]:
    for branch in branches:
        _check_types(branch, tuple(fact.dtype for fact in inputs), gives)
    return results.of_branches(branches, inputs)


def is_true(condition: Array) -> bool:
    """A condition's truth: a scalar is true unless zero or an empty string, and any other tensor unless empty."""
    return bool(condition.item() if condition.ndim == 0 else condition.size)


def call(args: list[Array], *, f: Function, Tin: Types, Tout: Types, ctx: KernelContext) -> list[Array]:
    if f.options and f.options.timeout:
        with Step(f.options.timeout):
            return _runner(f, Tin, Tout, ctx)(*args)
    return _runner(f, Tin, Tout, ctx)(*args)


def if_(
    cond: Array,
    inputs: list[Array],
    *,
    then_branch: Function,
    else_branch: Function,
    Tin: Types,
    Tout: Types,
    ctx: KernelContext,
) -> list[Array]:
    return _runner(then_branch if is_true(cond) else else_branch, Tin, Tout, ctx)(*inputs)


def _if_facts(
    cond: Fact, inputs: list[Fact], *, then_branch: Function, else_branch: Function, Tout: Types
) -> list[Fact]:
    branches = [else_branch, then_branch]
    return _branch_facts(branches if cond.value is None else [branches[is_true(cond.value)]], inputs, Tout)


def chosen_branch(index: Array, branches: Sequence[Function]) -> Function:
    """The branch that a Case runs. An index that is out of range chooses the last."""
    shapes.with_rank(index.shape, 0)
    return branches[int(index) if 0 <= index < len(branches) else -1]


def case(
    index: Array, inputs: list[Array], *, branches: Sequence[Function], Tin: Types, Tout: Types, ctx: KernelContext
) -> list[Array]:
    return _runner(chosen_branch(index, branches), Tin, Tout, ctx)(*inputs)


def _case_facts(index: Fact, inputs: list[Fact], *, branches: Sequence[Function], Tout: Types) -> list[Fact]:
    return _branch_facts(branches if index.value is None else [chosen_branch(index.value, branches)], inputs, Tout)


def while_(values: list[Array], *, cond: Function, body: Function, T: Types, ctx: KernelContext) -> list[Array]:
    if len(cond.result_dtypes) != 1:
        raise errors.InvalidArgumentError(f"the loop condition {cond.name!r} must return one tensor")
    holds, iteration = _runner(cond, T, cond.result_dtypes, ctx), _runner(body, T, T, ctx)
    step = current_step()
    while is_true(holds(*values)[0]):
        step.check()
        values = iteration(*values)
    return values


def _while_facts(initial: list[Fact], *, body: Function, T: Types) -> list[Fact]:
    _check_types(body, T, T)
    return results.of_loop(body, initial)


_TYPES = "Tin: list(type) >= 0; Tout: list(type) >= 0"
_HINTS = "output_shapes: list(shape) = []"
for _prefix in ("", "Stateful"):
    op(
        f"{_prefix}PartitionedCall(args: Tin) -> (output: Tout)",
        f"{_TYPES}; f: func; config: string = ''; config_proto: string = ''; executor_type: string = ''",
        shape=lambda args, *, f, Tout: _branch_facts([f], args, Tout),
        kind=Kind.CALL,
        ignores="config config_proto executor_type",
    )(call)
for _prefix in ("", "Stateless"):
    op(
        f"{_prefix}If(cond: Tcond, input: Tin) -> (output: Tout)",
        f"Tcond: type; {_TYPES}; then_branch: func; else_branch: func; {_HINTS}",
        shape=_if_facts,
        kind=Kind.IF,
        ignores="output_shapes",
    )(if_)
    op(
        f"{_prefix}Case(branch_index: int32, input: Tin) -> (output: Tout)",
        f"{_TYPES}; branches: list(func) >= 1; {_HINTS}",
        shape=_case_facts,
        kind=Kind.CASE,
        ignores="output_shapes",
    )(case)
    op(
        f"{_prefix}While(input: T) -> (output: T)",
        f"T: list(type) >= 0; cond: func; body: func; {_HINTS}; parallel_iterations: int = 10",
        shape=_while_facts,
        kind=Kind.WHILE,
        ignores="output_shapes parallel_iterations",
    )(while_)


def _for_facts(start: Fact, limit: Fact, delta: Fact, initial: list[Fact], *, body: Function, T: Types) -> list[Fact]:
    _check_types(body, (dtypes.int32, *T), T)
    return [Fact(fact.dtype) for fact in initial]


@op(
    "For(start: int32, limit: int32, delta: int32, input: T) -> (output: T)",
    "T: list(type) >= 0; body: func",
    shape=_for_facts,
)
def for_(
    start: Array, limit: Array, delta: Array, values: list[Array], *, body: Function, T: Types, ctx: KernelContext
) -> list[Array]:
    first, end, stride = (int(bound.reshape(())) for bound in (start, limit, delta))
    if first != end and (end - first) * stride <= 0:
        raise errors.InvalidArgumentError(f"steps of {stride} do not lead from {first} to {end}")
    iteration, step = _runner(body, (dtypes.int32, *T), T, ctx), current_step()
    for index in range(first, end, stride or 1):
        step.check()
        values = iteration(np.array(index, np.int32), *values)
    return values


op("ToBool(input: T) -> (output: bool)", "T: type", shape=lambda x: ())(lambda x: np.asarray(is_true(x)))

_BATCHING = (
    "num_batch_threads: int; max_batch_size: int; batch_timeout_micros: int; max_enqueued_batches: int = 10; "
    "allowed_batch_sizes: list(int) = []; container: string = ''; shared_name: string = ''; "
    "batching_queue: string = ''; low_priority_max_batch_size: int = 0; low_priority_batch_timeout_micros: int = 0; "
    "low_priority_allowed_batch_sizes: list(int) = []; low_priority_max_enqueued_batches: int = 0; "
    "mixed_priority_policy: 'low_priority_padding_with_max_batch_size'|"
    "'low_priority_padding_with_next_allowed_batch_size'|'priority_isolation'|'priority_merge' = "
    "'low_priority_padding_with_max_batch_size'; "
    "batch_padding_policy: 'PAD_UP'|'BATCH_DOWN'|'MINIMIZE_TPU_COST_PER_REQUEST' = 'PAD_UP'; "
    "enable_large_batch_splitting: bool = False; enable_priority_aware_batch_scheduler: bool = False; "
    "enable_priority_aware_batch_scheduler_resplit: bool = False; "
    "per_criticality_batch_timeout_micros: list(int) = []; enable_batching_task_lazy_cancellation: bool = False; "
    "num_warmup_batch_threads: int = 0"
)


@composite(
    "BatchFunction(in_tensors: Tin, captured_tensors: Tcaptured) -> (out_tensors: Tout)",
    f"f: func; Tin: list(type) >= 1; Tcaptured: list(type) >= 0; Tout: list(type) >= 1; {_BATCHING}",
    kind=Kind.CALL,
    ignores=" ".join(attr.partition(":")[0] for attr in _BATCHING.split("; ")),
)
def _batch_function(inputs: list[Tensor], captured: list[Tensor], *, f: Function, Tout: Types) -> Any:
    """A plain call. A server may first join the rows of several requests; here each is a batch by itself."""
    return raw.StatefulPartitionedCall([*inputs, *captured], f=f, Tout=Tout)


def _fake_shape(*, shape: Shape) -> tuple[int, ...]:
    return tuple(size or 0 for size in shape or ())


@op("FakeParam() -> (output: dtype)", "dtype: type; shape: shape", shape=_fake_shape)
def fake_param(*, dtype: DType, shape: Shape) -> Array:
    """Stands in one branch for a result that only the other computes. Nothing reads it."""
    blank = np.array(b"" if dtype is dtypes.string else 0, dtype.numpy)
    return np.broadcast_to(blank, _fake_shape(shape=shape))
