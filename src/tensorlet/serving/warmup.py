"""Replays the requests that were saved with a model to warm it."""

import itertools
from collections.abc import Callable
from typing import Any

from google.protobuf.message import DecodeError

from tensorlet import fs
from tensorlet.core import errors
from tensorlet.core.cancellation import Step
from tensorlet.formats.tfrecord import split_records
from tensorlet.proto import serving as pb
from tensorlet.serving import calls
from tensorlet.serving.servable import Servable
from tensorlet.serving.settings import Settings

FILE = "assets.extra/tf_serving_warmup_requests"
MAX_RECORDS = 1000

_CALLS: dict[str | None, Callable[[Servable, Any, Settings], calls.Call]] = {
    "classify_log": calls.classify,
    "regress_log": calls.regress,
    "multi_inference_log": calls.multi_inference,
    "predict_log": calls.predict,
}


def replay(servable: Servable, content: bytes, settings: Settings) -> None:
    """The model that a request names is ignored, as the file is written before the model has a name."""
    path = fs.join(servable.path, FILE)
    records = list(itertools.islice(split_records([content], path), MAX_RECORDS + 1))
    if len(records) > MAX_RECORDS:
        raise errors.InvalidArgumentError(f"{path!r} has more than {MAX_RECORDS} records")
    for number, record in enumerate(records):
        try:
            call = _call(servable, record, settings)
            for _ in range(max(settings.num_request_iterations_for_warmup, 1)):
                with Step(settings.grpc_timeout_in_ms / 1000):
                    call.respond([endpoint.run(call.inputs) for endpoint in call.endpoints])
        except errors.OpError as error:
            raise errors.from_code(error.error_code, f"record {number} of {path!r} failed: {error.message}") from None


def _call(servable: Servable, record: bytes, settings: Settings) -> calls.Call:
    try:
        log = pb.PredictionLog.FromString(record)
    except DecodeError:
        raise errors.InvalidArgumentError("it is not a PredictionLog") from None
    if (kind := log.WhichOneof("log_type")) is None:
        raise errors.UnimplementedError("it is no predict, classify, regress or multi-inference log")
    return _CALLS[kind](servable, getattr(log, kind).request, settings)
