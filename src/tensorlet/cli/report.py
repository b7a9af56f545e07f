"""The report that `inspect` prints. An error that stops a part of the model from running is recorded, not raised."""

import collections
import dataclasses
from collections.abc import Iterator
from typing import Any

from tensorlet.cli.request import Request
from tensorlet.cli.values import to_json
from tensorlet.compiler import profiling
from tensorlet.core import errors, registry, shapes
from tensorlet.core.cancellation import Step
from tensorlet.core.composites import describe
from tensorlet.core.registry import Kind, Tag, kind_of
from tensorlet.core.specs import TensorSpec
from tensorlet.formats.model_file import SeveralGraphsError
from tensorlet.model import endpoints
from tensorlet.model.features import Feature, example_features
from tensorlet.model.loading import Model
from tensorlet.model.samples import Sizes
from tensorlet.model.signatures import MissingSignatureError, Signature
from tensorlet.model.slots import optimizer_variables
from tensorlet.model.stored_model import StoredModel

_MAX_CALL_SECONDS = 10.0
# These errors are the model's. Any other may come from the inputs, which are often made up.
_MODEL_ERRORS = errors.UnimplementedError, errors.FailedPreconditionError


def describe_model(request: Request, sizes: Sizes) -> dict[str, Any]:
    try:
        opened = [request.open(graph_only=True)]
    except SeveralGraphsError as error:
        opened = [dataclasses.replace(request, tags=tags).open(graph_only=True) for tags in error.tag_sets]
    graphs = [_GraphReport(request, stored, sizes).describe() for stored in opened]
    return {"model": request.path, "kind": opened[0].file.kind, "graphs": graphs}


@dataclasses.dataclass
class _FunctionReport:
    inputs: dict[str, str] = dataclasses.field(default_factory=dict)
    features: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    """Those of each input that is parsed as a tf.Example."""
    outputs: dict[str, str] = dataclasses.field(default_factory=dict)
    problem: str | None = None
    """Why the function cannot run on any input."""
    plan: dict[str, Any] | None = None
    plan_problem: str | None = None
    call_problem: str | None = None
    """Why a call with the plan's inputs did not succeed. Other inputs may succeed."""


class _GraphReport:
    """The report on one MetaGraph: its signatures, variables and ops."""

    def __init__(self, request: Request, stored: StoredModel, sizes: Sizes) -> None:
        self._request = request
        self._stored = stored
        self._sizes = sizes
        self._load_problem: str | None = None
        try:
            stored.initialize()
        except errors.OpError as error:
            self._load_problem = error.message
        self._model = Model(stored)
        self._given = request.read_inputs(self._model)

    def describe(self) -> dict[str, Any]:
        request, names = self._request, list(self._model.signatures)
        if request.signature is not None or request.fetches or self._given or self._sizes.shapes:
            chosen = request.signature_name(self._model)
            names = [] if chosen is None else [chosen]
        ops = _count_ops(self._stored)
        info = self._stored.meta_graph.meta_info_def
        return {
            "tags": sorted(info.tags),
            "tensorflow_version": info.tensorflow_version,
            "checkpoint": self._stored.file.checkpoint,
            "signatures": {name: vars(self._signature(name)) for name in names},
            "endpoints": None if names else vars(self._endpoints()),
            "variables": list(_variables(self._stored)),
            "ops": ops,
            "missing_ops": sorted(op for op in ops if registry.find(op) is None),
        }

    def _signature(self, name: str) -> _FunctionReport:
        found = _FunctionReport(problem=self._load_problem)
        try:
            signature = self._model.signatures[name]
            found.inputs = {key: describe(spec) for key, spec in signature.structured_input_signature[1].items()}
            found.outputs = {key: describe(spec) for key, spec in signature.structured_outputs.items()}
            found.features = _features(signature)
        except MissingSignatureError:
            raise
        except errors.OpError as error:
            found.problem = error.message
        return self._with_plan(found, dataclasses.replace(self._request, signature=name))

    def _endpoints(self) -> _FunctionReport:
        stored, found = self._stored, _FunctionReport(problem=self._load_problem)
        is_pruned = bool(self._request.fetches) or stored.file.kind == "graph_def"
        try:
            if is_pruned:
                feeds, fetches = self._request.feeds_and_fetches(stored, [*self._given, *self._sizes.shapes])
            else:
                feeds = [f"{name}:0" for name, node in stored.graph.definitions.items() if node.op == "Placeholder"]
                fetches = endpoints.sinks(stored)
            found.inputs = {name: endpoints.describe_tensor(stored, name) for name in feeds}
            found.outputs = {name: endpoints.describe_tensor(stored, name) for name in fetches}
            if not is_pruned:
                return dataclasses.replace(found, plan_problem="name the tensors to --fetch")
            found.features = _features(self._model.prune(feeds, fetches))
        except errors.OpError as error:
            found.problem = error.message
        return self._with_plan(found, self._request)

    def _with_plan(self, found: _FunctionReport, request: Request) -> _FunctionReport:
        """Compiles the function and calls it once, since only a call can tell that it runs."""
        if found.problem:
            return found
        advice = "" if self._given else ". Give real inputs, or a --shape"
        try:
            call = request.call(self._model, self._given, self._sizes)
            compiled, arrays = call.compiled()
            parts = profiling.parts(compiled.plan_for(arrays))
        except _MODEL_ERRORS as error:
            return dataclasses.replace(found, problem=error.message)
        except errors.OpError as error:
            return dataclasses.replace(found, plan_problem=error.message.rstrip(".") + advice)
        if request.allow_files and compiled.function.tags & Tag.FILES:
            found.call_problem = "it was not called, as it could write files"
        else:
            try:
                with Step(request.timeout or _MAX_CALL_SECONDS):
                    call()
            except _MODEL_ERRORS as error:
                return dataclasses.replace(found, problem=error.message)
            except errors.OpError as error:
                found.call_problem = error.message.rstrip(".") + advice
        regions = [{"backend": p.backend, "nodes": p.ops.total(), "ops": dict(p.ops.most_common())} for p in parts]
        return dataclasses.replace(found, plan={"inputs": call.describe_values(), "regions": regions})


def _features(function: Signature) -> dict[str, dict[str, Any]]:
    def describe_feature(feature: Feature) -> dict[str, Any]:
        default = None if feature.default is None else to_json(feature.default)
        kind = describe(TensorSpec(feature.shape, feature.dtype))
        return {"type": kind, "required": feature.is_required, "default": default}

    found = example_features(function).items()
    return {key: {name: describe_feature(each) for name, each in features.items()} for key, features in found}


def _variables(stored: StoredModel) -> Iterator[dict[str, Any]]:
    """The model's weights, and then those that only its optimiser uses."""
    slots = optimizer_variables(stored)
    listed = [{**variable, "optimizer": variable["name"] in slots} for variable in _declared(stored)]
    yield from sorted(listed, key=lambda variable: variable["optimizer"])


def _declared(stored: StoredModel) -> Iterator[dict[str, Any]]:
    for name, definition in stored.graph.definitions.items():
        if kind_of(definition.op) is Kind.VARIABLE:
            try:
                attrs = stored.graph.node(name).attrs
                kind, size = describe(TensorSpec(attrs["shape"], attrs["dtype"])), shapes.size(attrs["shape"])
            except errors.OpError:
                kind, size = "unknown", None
            yield {"name": name, "type": kind, "size": size}


def _count_ops(stored: StoredModel) -> dict[str, int]:
    """Node counts by op type, in the graph and its functions. A node whose type names a function is a call."""
    graph = stored.file.graph_def
    nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
    functions = {function.signature.name for function in graph.library.function}
    counts = collections.Counter("PartitionedCall" if node.op in functions else node.op for node in nodes)
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
