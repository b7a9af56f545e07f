"""`tl.gradients`: adds the nodes that compute gradients to a graph that is already built."""

import contextlib
import functools
from collections.abc import Collection, Sequence
from typing import Any

from tensorlet.autodiff.record import NoGradientError, Record, TapeEntry
from tensorlet.autodiff.split import may_assign
from tensorlet.autodiff.tape import UnconnectedGradients, finished, means_zeros, seeds_for
from tensorlet.autodiff.v1_region import V1Region
from tensorlet.core import errors, ir, nest, registry
from tensorlet.core.apply import emit, raw, state, using
from tensorlet.core.gradients import Call, Grad
from tensorlet.core.registry import Gradient, Tag
from tensorlet.core.tensor import Tensor
from tensorlet.core.tracing import Trace, Traced
from tensorlet.formats.graph import custom_gradients
from tensorlet.formats.graph.library import call_attrs
from tensorlet.graphs.graph import Graph
from tensorlet.graphs.operation import GraphTensor, Operation, find_tensor
from tensorlet.runtime.variable import Variable


class _NoGradient(errors.NotFoundError, LookupError):
    """NOT_FOUND, and also the LookupError that programs written for TensorFlow catch."""


class _NotSymbolic(errors.InvalidArgumentError, RuntimeError):
    """INVALID_ARGUMENT, and also TensorFlow's RuntimeError."""


def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str = "gradients",
    gate_gradients: bool = False,
    aggregation_method: Any = None,
    stop_gradients: Any = None,
    unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
    *,
    prefix: str | None = None,
) -> list[Grad]:
    """For each x, the gradient of the sum of the ys, weighted by `grad_ys`.

    New nodes go under `name`, made unique, or else under exactly `prefix`, which must be unused. An x that no y depends
    on gets None, or zeros if `unconnected_gradients` is "zero"; "error" refuses it. It works in a graph and
    inside `tl.function`. The hints `gate_gradients` and `aggregation_method` change nothing.
    """
    is_strict = unconnected_gradients == "error"
    wants_zeros = not is_strict and means_zeros(unconnected_gradients)
    given = ys, xs, () if stop_gradients is None else stop_gradients
    groups = [[x.handle if isinstance(x, Variable) else x for x in nest.flatten(group)] for group in given]
    with contextlib.ExitStack() as scopes:
        if isinstance(trace := state.mode, Trace):
            targets, sources, record = _record_trace(trace, *groups)
        elif groups[0] and isinstance(groups[0][0], GraphTensor):
            graph = groups[0][0].graph
            targets, sources, stops = ([find_tensor(graph.store, tensor) for tensor in group] for group in groups)
            if prefix is not None and graph.store.has_prefix(prefix.rstrip("/")):
                raise errors.InvalidArgumentError(f"the prefix {prefix!r} is already in use")
            record = _record(graph, targets, sources, stops)
            scopes.enter_context(graph.as_default())
            scopes.enter_context(graph.name_scope(name if prefix is None else f"{prefix.rstrip('/')}/"))
        else:
            raise _NotSymbolic("tl.gradients works in a tl.Graph or a tl.function; elsewhere use tl.GradientTape")
        try:
            grads = record.gradients(seeds_for(list(targets), grad_ys), sources, with_zeros=True)
        except NoGradientError as error:
            raise _NoGradient(error.message) from None
        if is_strict and (
            lost := [getattr(x, "name", x) for x, grad in zip(sources, grads, strict=True) if grad is None]
        ):
            raise errors.InvalidArgumentError(f"no y has a gradient for {errors.choices(lost)}")
        return [finished(grad, source, wants_zeros) for grad, source in zip(grads, sources, strict=True)]


def _record_trace(trace: Trace, *groups: Sequence[Tensor]) -> tuple[list[Any], list[Any], Record]:
    """The targets and the sources as tensors of a trace, and what a tape would have recorded there."""
    tensors = {
        (param.name, 0): Traced(trace, (param.name, 0), param.fact) for param in (*trace.params, *trace.captured_params)
    }
    given = [[trace.local(tensor) for tensor in group] for group in groups]
    targets, sources, stops = ([tensors.setdefault(x.edge, x) for x in group] for group in given)
    record = Record(sources)
    for node in list(trace.nodes):
        edges = [((node.name, index), fact) for index, fact in enumerate(node.facts or ())]
        outputs = [tensors.setdefault(edge, Traced(trace, edge, fact, node)) for edge, fact in edges]
        inputs = [tensors[edge] for edge in node.inputs]
        if any(record.tracks(inputs)) and not any(stop.node is node for stop in stops):
            _record_node(record, node, inputs, outputs, node.origin.gradient if node.origin else None)
    return targets, sources, record


def _record(
    graph: Graph, targets: Sequence[GraphTensor], sources: Sequence[GraphTensor], stops: Sequence[GraphTensor]
) -> Record:
    """What a tape would have recorded while the graph was built."""
    record, stopped = Record(sources), {id(tensor.op) for tensor in stops}
    nodes = ir.ordered(ir.needed([op.node for op in graph], [target.op.name for target in targets]))
    region = V1Region(graph, nodes)
    _record_nodes(record, graph, region.before, stopped)
    region.check_outside(sources)
    if any(record.tracks(region.inputs)):
        region.check_outside(stops)
        outputs = region.outputs(targets)
        call = registry.lookup("StatefulPartitionedCall")
        attrs = call_attrs(region.function(outputs))
        rule = functools.partial(_run_again, harmless=region.array_ops)
        entry = TapeEntry(call, region.inputs, attrs, outputs, Gradient(rule, raw=True))
        record.add(entry, [tensor for tensor in outputs if id(tensor.op) not in stopped])
    _record_nodes(record, graph, region.after, stopped)
    return record


def _record_nodes(record: Record, graph: Graph, nodes: Sequence[ir.Node], stopped: set[int]) -> None:
    for node in nodes:
        operation: Operation = graph.get_operation_by_name(node.name)
        if id(operation) in stopped or not any(record.tracks(operation.inputs)):
            continue
        gradient = node.gradient
        if operation.type in graph.store.library.gradients:
            gradient = custom_gradients.of_call(graph.store.library, node.attrs["f"], node.extras)
        _record_node(record, node, operation.inputs, operation.outputs, gradient)


def _record_node(
    record: Record, node: ir.Node, inputs: Sequence[Tensor], outputs: Sequence[Tensor], gradient: Gradient | None
) -> None:
    op = registry.lookup(node.op)
    if gradient is None and not op.function_attrs:
        record.record(op, inputs, node.attrs, outputs)
    else:
        record.add(TapeEntry(op, inputs, node.attrs, outputs, gradient or Gradient(_run_again, raw=True)))


def _run_again(call: Call, *grads: Grad, harmless: Collection[str] = ()) -> list[Grad]:
    """The node kept no intermediate values, so a second one computes them, where that gives the same."""
    for function in ir.functions_in(call.op, call.attrs):
        if function.tags & Tag.RANDOM or may_assign(function, harmless=harmless):
            raise errors.UnimplementedError(
                f"function {function.name!r} draws random numbers or changes state; to differentiate it, build its "
                "node under a tl.GradientTape"
            )
    inputs = [raw.Identity(x) if needed else x for x, needed in zip(call.inputs, call.needs, strict=True)]
    inner = Record(x for x, needed in zip(inputs, call.needs, strict=True) if needed)
    with using(state.mode, (*state.recorders, inner)):
        outputs = emit(call.op, inputs, call.attrs)
    return inner.gradients(zip(outputs, grads, strict=True), inputs, with_zeros=True)
