"""Turns a model's functions into endpoints, each compiled and, where that leaves no trace, run once."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tensorlet import proto
from tensorlet.core import dtypes, errors, logs, nest, shapes
from tensorlet.core.cancellation import Step
from tensorlet.core.composites import describe
from tensorlet.core.specs import TensorSpec
from tensorlet.core.tensor_proto import encode_shape
from tensorlet.functions.concrete import ConcreteFunction
from tensorlet.model import endpoints, samples
from tensorlet.model.calls import is_repeatable
from tensorlet.model.loading import Model, stored_model
from tensorlet.model.restored import saved_child, saved_kinds
from tensorlet.model.signatures import Signature
from tensorlet.runtime.borrowing import owned
from tensorlet.serving.servable import Arrays, Endpoint

PREDICT, CLASSIFY, REGRESS = (f"tensorflow/serving/{method}" for method in ("predict", "classify", "regress"))

# Made-up inputs may send a loop on for ever.
_SAMPLE_SECONDS = 5
# What is tried for the open sizes other than the batch's, in this order.
_SAMPLE_DIMS = (32, 1, 256)
_MAX_OPEN_ELEMENTS = 256 * 256
_MAX_SAMPLE_RANK = 4

_log = logs.get_logger(__name__)


def of_signature(name: str, function: Signature, optional: frozenset[str]) -> Endpoint:
    """TensorFlow Serving does not hold inputs to their declared shapes, and its own examples count on that."""
    relaxed = functools.cache(function.with_any_shapes)

    def run(inputs: Arrays) -> Arrays:
        try:
            tensors = function(inputs)
        except errors.InvalidArgumentError as refusal:
            if all(shapes.compatible(takes[key].shape, array.shape) for key, array in inputs.items()):
                raise
            try:
                tensors = relaxed()(inputs)
            except errors.InvalidArgumentError:
                raise refusal.copy() from None
        return {key: tensors[key].host_array() for key in outputs}

    takes, gives = _plain(function.structured_input_signature[1]), function.structured_outputs
    outputs = {key: spec for key, spec in gives.items() if _is_plain(spec)} or _plain(gives)
    if left_out := sorted(gives.keys() - outputs.keys()):
        _log.warning("The signature %r is served without %s: only dense tensors can be", name, errors.choices(left_out))
    return _warmed(Endpoint(name, takes, outputs, run, optional), function, lambda inputs: function.match([inputs], {}))


def of_unsigned(name: str, model: Model, fetches: list[str]) -> Endpoint:
    """The endpoint of a model without signatures: its graph up to some tensors, or its saved `__call__`."""
    stored = stored_model(model)
    if not fetches and saved_kinds(model).get("__call__") == "function":
        for trace in saved_child(model, "__call__").concrete_functions:
            if True not in [leaf for leaf in nest.flatten(trace.structured_input_signature) if type(leaf) is bool]:
                return _of_trace(name, trace)  # A flag that is set would be `training`.
    # What nothing reads in a graph that was saved in training are its losses and updates.
    fetches = fetches or (endpoints.sinks(stored) if stored.file.kind == "graph_def" else [])
    if not fetches:
        unread = errors.choices(endpoints.sinks(stored), limit=8)
        raise errors.InvalidArgumentError(
            f"the model has no signature, so name the tensors to --fetch. Those that nothing reads are {unread}"
        )
    return _of_trace(name, model.prune(endpoints.placeholders(stored, fetches), fetches))


def _of_trace(name: str, function: ConcreteFunction) -> Endpoint:
    takes, gives = function.structured_input_signature, function.structured_outputs
    specs = [leaf for leaf in nest.flatten(takes) if isinstance(leaf, TensorSpec)]
    inputs = {(spec.name or f"input_{n}").removesuffix(":0"): spec for n, spec in enumerate(specs)}
    if len(inputs) < len(specs):
        inputs = {f"input_{n}": spec for n, spec in enumerate(specs)}
    results = nest.flatten(gives)
    is_named = isinstance(gives, Mapping) and not any(map(nest.is_nested, gives.values()))
    names = [key.removesuffix(":0") for key in sorted(gives)] if is_named else []
    outputs = dict(zip(names or [f"output_{n}" for n in range(len(results))], results, strict=True))

    def match(given: Arrays) -> Any:
        values = (given[key] for key in inputs)
        return function.match(*nest.map_structure(lambda x: next(values) if isinstance(x, TensorSpec) else x, takes))

    def run(given: Arrays) -> Arrays:
        tensors = nest.flatten(function.call_flat(match(given)))
        return {key: tensor.host_array() for key, tensor in zip(outputs, tensors, strict=True)}

    return _warmed(Endpoint(name, _plain(inputs), _plain(outputs), run), function, match)


def _is_plain(spec: object) -> bool:
    return isinstance(spec, TensorSpec) and spec.dtype not in (dtypes.resource, dtypes.variant)


def _plain(specs: Mapping[str, Any]) -> dict[str, TensorSpec]:
    for key, spec in specs.items():
        if not _is_plain(spec):
            raise errors.UnimplementedError(f"{key!r} is {describe(spec)}, and only dense tensors can be served")
    return dict(specs)


def _warmed(endpoint: Endpoint, function: ConcreteFunction, match: Callable[[Arrays], Any]) -> Endpoint:
    call = function.bound_call
    endpoint.is_repeatable = is_repeatable(call.function)
    for sizes in _sample_sizes(endpoint):
        try:
            sample = samples.generate(endpoint.inputs, sizes, call.function)
            endpoint.sample = endpoint.sample or sample
            call.precompile(owned(match(sample)))
            if endpoint.is_repeatable:
                with contextlib.suppress(errors.DeadlineExceededError), Step(_SAMPLE_SECONDS):
                    endpoint.run(sample)
        except errors.OpError as error:
            # The model may refuse made-up inputs and take real ones, but no input mends a variable that is not set.
            if isinstance(error, errors.CancelledError | errors.FailedPreconditionError):
                raise
        else:
            endpoint.sample = sample
            break
    return endpoint


def _sample_sizes(endpoint: Endpoint) -> Iterator[samples.Sizes]:
    declared = [spec.shape for spec in endpoint.inputs.values()]
    lacks_ranks = any(shape is None for shape in declared)
    most_open = max([shape[1:].count(None) for shape in declared if shape is not None], default=0)
    for rank in range(_MAX_SAMPLE_RANK + 1 if lacks_ranks else 1):
        open_axes = max(most_open, rank - 1)
        for dim in _SAMPLE_DIMS if open_axes else _SAMPLE_DIMS[:1]:
            if dim**open_axes <= _MAX_OPEN_ELEMENTS:
                yield samples.Sizes(dim=dim, rank=rank)


def definition(endpoint: Endpoint) -> proto.SignatureDef:
    """The description of an endpoint that its model's file does not list."""

    def infos(specs: Mapping[str, TensorSpec]) -> dict[str, proto.TensorInfo]:
        return {
            key: proto.TensorInfo(name=f"{key}:0", dtype=s.dtype.as_datatype_enum, tensor_shape=encode_shape(s.shape))
            for key, s in specs.items()
        }

    return proto.SignatureDef(inputs=infos(endpoint.inputs), outputs=infos(endpoint.outputs), method_name=PREDICT)
