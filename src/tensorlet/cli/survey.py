"""Gathers what `inspect` reports. Whatever stops a part of a model from running is a finding, and no error."""

import collections
import dataclasses
from collections.abc import Mapping
from typing import Any

from tensorlet.cli import endpoints, inputs
from tensorlet.cli.request import Request
from tensorlet.compiler import profiling
from tensorlet.core import errors, registry, shapes
from tensorlet.formats.model_file import SeveralGraphsError
from tensorlet.model.composites import Spec, describe
from tensorlet.model.loading import Model
from tensorlet.model.stored_model import StoredModel
from tensorlet.runtime.spec import TensorSpec


def describe_model(request: Request) -> dict[str, Any]:
    try:
        opened = [request.open()]
    except SeveralGraphsError as error:
        opened = [dataclasses.replace(request, tags=tags).open() for tags in error.tag_sets]
    graphs = [_describe_graph(request, stored) for stored in opened]
    return {"model": request.path, "kind": opened[0].file.kind, "graphs": graphs}


def _describe_graph(request: Request, stored: StoredModel) -> dict[str, Any]:
    try:
        stored.initialize()
        failure = None
    except errors.OpError as error:
        failure = error.message
    model = Model(stored)
    given = request.read_inputs(model)
    signatures, graph = {}, None
    if request.signature is not None or request.arguments or request.fetches:
        chosen = request.signature_name(model)
        names = [] if chosen is None else [chosen]
        for name in names:
            _ = model.signatures[name]  # A wrong name is the user's mistake, and no finding.
    else:
        names = list(model.signatures)
    for name in names:
        signatures[name] = _describe_signature(dataclasses.replace(request, signature=name), model, given, failure)
    if not names:
        graph = _describe_endpoints(request, model, given, failure)

    ops = _count_ops(stored)
    info = stored.meta_graph.meta_info_def
    return {
        "tags": sorted(info.tags),
        "tensorflow_version": info.tensorflow_version,
        "checkpoint": stored.file.checkpoint,
        "signatures": signatures,
        "endpoints": graph,
        "variables": _variables(stored),
        "ops": ops,
        "missing_ops": sorted(op for op in ops if registry.find(op) is None),
    }


def _blank() -> dict[str, Any]:
    return {"inputs": {}, "outputs": {}, "problem": None, "plan": None, "plan_problem": None}


def _describe_signature(
    request: Request, model: Model, given: Mapping[str, Any], failure: str | None
) -> dict[str, Any]:
    found = _blank()
    try:
        signature = model.signatures[request.signature or ""]
        found["inputs"] = _specs(signature.structured_input_signature[1])
        found["outputs"] = _specs(signature.structured_outputs)
        _ = signature._function
    except errors.OpError as error:
        failure = error.message
    return found | ({"problem": failure} if failure else _plan(request, model, given))


def _describe_endpoints(
    request: Request, model: Model, given: Mapping[str, Any], failure: str | None
) -> dict[str, Any]:
    stored, found = model._stored, _blank()
    try:
        fetches = list(request.fetches) or endpoints.ends(stored)
        found["outputs"] = {name: endpoints.describe_tensor(stored, name) for name in fetches}
        if not request.fetches and stored.file.kind != "graph_def":
            feeds = [f"{name}:0" for name, node in stored.graph.definitions.items() if node.op == "Placeholder"]
            found["inputs"] = {name: endpoints.describe_tensor(stored, name) for name in feeds}
            return found | {"problem": failure, "plan_problem": "name the tensors to --fetch"}
        fed = inputs.given_names(given)
        feeds = [*fed, *endpoints.placeholders(stored, fetches, fed)]
        found["inputs"] = {name: endpoints.describe_tensor(stored, name) for name in feeds}
        model.prune(feeds, fetches)
    except errors.OpError as error:
        failure = error.message
    return found | ({"problem": failure} if failure else _plan(request, model, given))


def _plan(request: Request, model: Model, given: Mapping[str, Any]) -> dict[str, Any]:
    """The function is compiled, and not called."""
    try:
        call = request.call(model, given, batch=1)
        compiled, arrays = call.compiled()
        parts = profiling.parts(compiled.plan_for(arrays))
    except errors.OpError as error:
        advice = "" if given else ". Made-up inputs may not suit it: give real ones"
        return {"plan_problem": error.message.rstrip(".") + advice}
    regions = [{"backend": p.backend, "nodes": p.ops.total(), "ops": dict(p.ops.most_common())} for p in parts]
    return {"plan": {"inputs": call.describe_values(), "regions": regions}}


def _specs(specs: Mapping[str, Spec]) -> dict[str, str]:
    return {name: describe(spec) for name, spec in specs.items()}


def _variables(stored: StoredModel) -> list[dict[str, Any]]:
    found = []
    for node in stored.variable_nodes():
        spec = TensorSpec(node.attrs["shape"], node.attrs["dtype"])
        found.append({"name": node.name, "type": describe(spec), "size": shapes.size(node.attrs["shape"])})
    return found


def _count_ops(stored: StoredModel) -> dict[str, int]:
    """In the graph and in all its functions. A node that has a function's name as its type is a call."""
    graph = stored.file.graph_def
    nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
    functions = {function.signature.name for function in graph.library.function}
    counts = collections.Counter("PartitionedCall" if node.op in functions else node.op for node in nodes)
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
