"""The servers that `benchmarks.serving` compares ours with.

python -m benchmarks.serving_peers signature|session|bare CASE_FOLDER
"""

import json
import sys

import grpc
import uvicorn
import uvloop

from benchmarks.engines import session_callable
from tensorlet.core.specs import TensorSpec
from tensorlet.proto import serving as pb
from tensorlet.serving import ports, process, workers
from tensorlet.serving.servable import Endpoint, Servable
from tensorlet.serving.settings import Settings
from tests.support.cases import ModelCase


def announce(addresses):
    print(json.dumps(addresses), flush=True)


def through_signature(case):
    import tensorflow as tf

    model = tf.saved_model.load(str(case.path))

    def run(inputs):
        tensors = {key: tf.constant(array) for key, array in inputs.items()}
        return {key: tensor.numpy() for key, tensor in model.signatures["serving_default"](**tensors).items()}

    return run


def through_session(case):
    import tensorflow.compat.v1 as tf

    session = tf.Session(graph=tf.Graph())
    with session.graph.as_default():
        stated = tf.saved_model.load(session, ["serve"], str(case.path)).signature_def["serving_default"]
    feeds, fetches = [stated.inputs[k].name for k in case.inputs], [stated.outputs[k].name for k in case.expected]
    call = session_callable(session, feeds, fetches)
    return lambda inputs: dict(zip(case.expected, call(*map(inputs.get, case.inputs)), strict=True))


def serve_tensorflow(case, run):
    """Our server, with all its shortcuts, around another engine."""

    def load(settings, name, version, path):
        takes, gives = ({k: TensorSpec(None, x.dtype) for k, x in xs.items()} for xs in (case.inputs, case.expected))
        endpoint = Endpoint("serving_default", takes, gives, run, is_repeatable=True)
        return Servable(name, version, path, {endpoint.name: endpoint}, pb.SignatureDefMap(), lambda: None, {})

    workers.serve(Settings(model=str(case.path), model_name="default", port=-1, rest_api_port=-1), announce, load)


async def serve_bare():
    """The two libraries, reading each request and giving a fixed answer."""

    async def over_rest(scope, receive, send):
        await receive()
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"2")]})
        await send({"type": "http.response.body", "body": b"{}"})

    async def over_grpc(request, context):
        return b"{}"

    methods = {"Predict": grpc.unary_unary_rpc_method_handler(over_grpc)}
    service = grpc.method_handlers_generic_handler("tensorflow.serving.PredictionService", methods)
    with process.without_preemption():  # As in our server, or the gain would be taken from our own cost.
        server = grpc.aio.server(handlers=[service])
        port = server.add_insecure_port("127.0.0.1:0")
    bound = ports.bind("127.0.0.1", 0, False)
    await server.start()
    bound.listen()
    announce({"rest": ports.address(*bound.getsockname()), "grpc": ports.address("127.0.0.1", port)})
    # What our server turns off is off here too, or its cost would be taken from ours.
    off = dict.fromkeys(["access_log", "proxy_headers", "server_header", "date_header"], False)
    config = uvicorn.Config(over_rest, lifespan="off", log_config=None, **off)
    await uvicorn.Server(config).serve([bound])


if __name__ == "__main__":
    kind, case = sys.argv[1], ModelCase(sys.argv[2])
    if kind == "bare":
        uvloop.run(serve_bare())
    else:
        serve_tensorflow(case, {"signature": through_signature, "session": through_session}[kind](case))
