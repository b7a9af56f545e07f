"""What a predict, classify, regress or multi-inference message asks of a model, and the message that answers it."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorlet import proto
from tensorlet.core import dtypes, errors, tensor_proto
from tensorlet.core.dtypes import Array
from tensorlet.proto import serving as pb
from tensorlet.serving.servable import Arrays, Endpoint, Servable
from tensorlet.serving.settings import Settings
from tensorlet.serving.signatures import CLASSIFY, PREDICT, REGRESS


class Call(NamedTuple):
    """The endpoints to run on some inputs, and what makes the response of their outputs."""

    endpoints: Sequence[Endpoint]
    inputs: Arrays
    respond: Callable[[Sequence[Arrays]], Any]
    added_bytes: int
    """About what the inputs take beside their message, which may be far more than the message does."""


def model_spec(request: Any) -> pb.ModelSpec:
    """The model that a request is for."""
    if not isinstance(request, pb.MultiInferenceRequest):
        spec: pb.ModelSpec = request.model_spec
        return spec
    if len({task.model_spec.name for task in request.tasks}) != 1:
        raise errors.InvalidArgumentError("a multi-inference request needs at least one task, all for the same model")
    return request.tasks[0].model_spec


def require_method(endpoint: Endpoint, method: str) -> None:
    """Any of the three kinds of signature will do for predict."""
    allowed = (PREDICT, CLASSIFY, REGRESS) if method == PREDICT else (method,)
    if endpoint.method_name is not None and endpoint.method_name not in allowed:
        raise errors.InvalidArgumentError(
            f"the signature {endpoint.name!r} is for the method {endpoint.method_name!r}, not {method!r}"
        )


def predict(servable: Servable, request: pb.PredictRequest, settings: Settings) -> Call:
    endpoint = servable.endpoint(request.model_spec.signature_name, errors.FailedPreconditionError)
    require_method(endpoint, PREDICT)
    inputs = _decode_inputs(endpoint, request.inputs, settings.max_request_bytes)
    wanted = request.output_filter[:]
    if wanted and (len(set(wanted)) < len(wanted) or not endpoint.outputs.keys() >= set(wanted)):
        raise errors.InvalidArgumentError(
            f"the output_filter {errors.choices(wanted):.400} must name each output at most once, "
            f"from {errors.choices(endpoint.outputs)}"
        )

    def respond(results: Sequence[Arrays]) -> pb.PredictResponse:
        response = pb.PredictResponse()
        _name(response.model_spec, servable, endpoint)
        for key in wanted or endpoint.outputs:
            array, dtype = results[0][key], endpoint.outputs[key].dtype
            if settings.enable_serialization_as_tensor_content:
                response.outputs[key].CopyFrom(tensor_proto.encode_tensor(array, dtype))
            else:
                tensor_proto.encode_listed(array, dtype, response.outputs[key])
        return response

    return Call([endpoint], inputs, respond, sum([array.nbytes for array in inputs.values()]))


def _decode_inputs(endpoint: Endpoint, tensors: Mapping[str, proto.TensorProto], max_bytes: int) -> Arrays:
    inputs = {}
    for key in tensors:
        tensor, spec = tensors[key], endpoint.inputs.get(key)
        if spec is None:
            raise _wrong_inputs(endpoint, f"has no input {key!r:.200}")
        if tensor.dtype != spec.dtype.as_datatype_enum:
            given = proto.DataType.Name(tensor.dtype) if tensor.dtype in proto.DataType.values() else tensor.dtype
            raise errors.InvalidArgumentError(f"the input {key!r} must be {spec.dtype}, not {given}")
        dtype, shape = spec.dtype, tensor_proto.decode_known_shape(tensor.tensor_shape)
        # A list's last value repeats, so a few bytes can stand for any size.
        count, last = math.prod(shape), tensor.string_val[-1:] if dtype is dtypes.string else ()
        is_large = count * (dtype.size + sum(map(len, last))) > max_bytes
        if is_large and count > tensor_proto.listed_count(tensor, dtype) and count > len(tensor.tensor_content):
            raise _too_large(f"the input {key!r}, with its last value repeated,", max_bytes)
        inputs[key] = tensor_proto.decode_elements(tensor, dtype, shape)
    if len(inputs) < len(endpoint.inputs) and (missing := endpoint.inputs.keys() - {*inputs, *endpoint.optional}):
        raise _wrong_inputs(endpoint, f"is missing {errors.choices(sorted(missing))}")
    return inputs


def _wrong_inputs(endpoint: Endpoint, fault: str) -> errors.OpError:
    return errors.InvalidArgumentError(
        f"the signature {endpoint.name!r} {fault}; its inputs are {errors.choices(endpoint.inputs)}"
    )


def _too_large(what: str, max_bytes: int) -> errors.OpError:
    return errors.ResourceExhaustedError(f"{what} is over the limit of {max_bytes:,} bytes (--max_request_bytes)")


def classify(servable: Servable, request: pb.ClassificationRequest, settings: Settings) -> Call:
    endpoint = _example_endpoint(servable, request.model_spec, CLASSIFY)
    examples, added_bytes = _examples(request.input, settings.max_request_bytes)

    def respond(results: Sequence[Arrays]) -> pb.ClassificationResponse:
        response = pb.ClassificationResponse(result=_classification(results[0], len(examples)))
        _name(response.model_spec, servable, endpoint)
        return response

    return Call([endpoint], {"inputs": examples}, respond, added_bytes)


def regress(servable: Servable, request: pb.RegressionRequest, settings: Settings) -> Call:
    endpoint = _example_endpoint(servable, request.model_spec, REGRESS)
    examples, added_bytes = _examples(request.input, settings.max_request_bytes)

    def respond(results: Sequence[Arrays]) -> pb.RegressionResponse:
        response = pb.RegressionResponse(result=_regression(results[0], len(examples)))
        _name(response.model_spec, servable, endpoint)
        return response

    return Call([endpoint], {"inputs": examples}, respond, added_bytes)


def multi_inference(servable: Servable, request: pb.MultiInferenceRequest, settings: Settings) -> Call:
    endpoints: list[Endpoint] = []
    for task in request.tasks:
        if task.method_name not in (CLASSIFY, REGRESS):
            raise errors.UnimplementedError(
                f"a task's method must be {CLASSIFY!r} or {REGRESS!r}, not {task.method_name!r:.200}"
            )
        if (endpoint := _example_endpoint(servable, task.model_spec, task.method_name)) in endpoints:
            raise errors.InvalidArgumentError(f"the signature {endpoint.name!r} is in two tasks")
        endpoints.append(endpoint)
    examples, added_bytes = _examples(request.input, settings.max_request_bytes)

    def respond(results: Sequence[Arrays]) -> pb.MultiInferenceResponse:
        response = pb.MultiInferenceResponse()
        for task, endpoint, outputs in zip(request.tasks, endpoints, results, strict=True):
            if task.method_name == CLASSIFY:
                result = response.results.add(classification_result=_classification(outputs, len(examples)))
            else:
                result = response.results.add(regression_result=_regression(outputs, len(examples)))
            _name(result.model_spec, servable, endpoint)
        return response

    return Call(endpoints, {"inputs": examples}, respond, added_bytes)


def _name(spec: pb.ModelSpec, servable: Servable, endpoint: Endpoint) -> None:
    spec.name, spec.version.value, spec.signature_name = servable.name, servable.version, endpoint.name


def _example_endpoint(servable: Servable, spec: pb.ModelSpec, method: str) -> Endpoint:
    endpoint = servable.endpoint(spec.signature_name)
    require_method(endpoint, method)
    label, takes = f"for {method!r}, the signature {endpoint.name!r}", endpoint.inputs
    if list(takes) != ["inputs"] or takes["inputs"].dtype is not dtypes.string:
        raise errors.InvalidArgumentError(
            f"{label} must take only serialized Examples, as 'inputs'; it takes {errors.choices(takes)}"
        )
    expected = ["classes", "scores"] if method == CLASSIFY else ["outputs"]
    if endpoint.outputs.keys().isdisjoint(expected):
        raise errors.InvalidArgumentError(
            f"{label} must give {' or '.join(map(repr, expected))}; it gives {errors.choices(endpoint.outputs)}"
        )
    return endpoint


def _examples(given: pb.Input, max_bytes: int) -> tuple[Array, int]:
    """Joining two serialised messages merges them, and an example's features override the context's."""
    with_context = given.example_list_with_context
    examples = given.example_list.examples or with_context.examples
    if not examples:
        raise errors.InvalidArgumentError("the request has no examples")
    context = with_context.context
    if (added_bytes := len(context) * len(examples)) > max_bytes:
        raise _too_large("the context, repeated for each example,", max_bytes)
    return np.fromiter(map(context.__add__, examples) if context else examples, object, len(examples)), added_bytes


def _classification(outputs: Arrays, count: int) -> pb.ClassificationResult:
    given = {key: outputs[key] for key in ("classes", "scores") if key in outputs}
    shape = next(iter(given.values())).shape
    for key, array in given.items():
        dtype = dtypes.string if key == "classes" else dtypes.float32
        if array.dtype != dtype.numpy or array.shape != shape or len(shape) != 2 or shape[0] != count:
            raise _wrong_output(key, array, f"{dtype}[{count},N], with one N for classes and scores")
    labels = given.get("classes", np.full(shape, b"", object)).tolist()
    scores = given.get("scores", np.zeros(shape)).tolist()
    result = pb.ClassificationResult()
    for row in map(zip, labels, scores):
        add = result.classifications.add().classes.add
        for label, score in row:
            add(label=label, score=score)
    return result


def _regression(outputs: Arrays, count: int) -> pb.RegressionResult:
    values = outputs["outputs"]
    if values.dtype != np.float32 or values.shape not in ((count,), (count, 1)):
        raise _wrong_output("outputs", values, f"float32[{count}] or float32[{count},1]")
    return pb.RegressionResult(regressions=[pb.Regression(value=value) for value in values.ravel().tolist()])


def _wrong_output(key: str, array: Array, expected: str) -> errors.OpError:
    found = f"{dtypes.from_numpy(array.dtype)}{list(array.shape)}"
    return errors.InvalidArgumentError(f"the model's output {key!r} must be {expected}, not {found}")
