"""Servers on loopback, in a thread of this process or as the command, and clients for them."""

import asyncio
import concurrent.futures
import contextlib
import functools
import http.client
import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import grpc
import pytest
import tensorflow as tf
import uvloop
from google.protobuf import text_format
from tensorflow_serving.apis import model_management_pb2, predict_pb2
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from tensorlet.serving import ports
from tensorlet.serving.loader import load_servable
from tensorlet.serving.server import Server
from tensorlet.serving.settings import Settings


class Client:
    """A server, as its greeting describes it."""

    def __init__(self, greeting):
        self.greeting = greeting
        self.address = greeting["rest"] and greeting["rest"].partition("//")[2]

    @functools.cached_property
    def channel(self):
        return grpc.insecure_channel(self.greeting["grpc"], [("grpc.max_receive_message_length", -1)])

    @property
    def predictions(self):
        return PredictionServiceStub(self.channel)

    @property
    def models(self):
        return ModelServiceStub(self.channel)

    def send(self, method, path, body=None, headers=None):
        """The response, read, on a connection of its own."""
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=60)) as connection:
            connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers or {})
            response = connection.getresponse()
            response.body = response.read()
            return response

    def get(self, path, **options):
        response = self.send("GET", path, **options)
        return response.status, json.loads(response.body)

    def post(self, target, body, **options):
        response = self.send("POST", f"/v1/models/{target}", body, **options)
        return response.status, json.loads(response.body)

    @contextlib.contextmanager
    def begin(self, target, body):
        """A request that the server has admitted, and that lacks its last byte. Gives a function that ends it."""

        def finish():
            connection.send(body[-1:])
            response = connection.getresponse()
            return response.status, json.loads(response.read())

        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=60)) as connection:
            headers = {"Content-Length": len(body), "Expect": "100-continue"}
            connection.request("POST", f"/v1/models/{target}", None, headers)
            assert connection.sock.recv(100).startswith(b"HTTP/1.1 100")
            connection.send(body[:-1])
            yield finish

    def states(self, name):
        listed = self.get(f"/v1/models/{name}")[1].get("model_version_status", [])
        return {int(entry["version"]): entry["state"] for entry in listed}

    def slope(self, target):
        """Which of the lines answers, or else the status."""
        status, answer = self.post(f"{target}:predict", {"instances": [1]})
        return answer["predictions"][0] if status == 200 else status

    def predict(self, name, signature="", timeout=60, **inputs):
        response = self.predictions.Predict(predict_request(name, signature, **inputs), timeout)
        return {key: tf.make_ndarray(tensor) for key, tensor in response.outputs.items()}

    def code_of(self, name, **inputs):
        """How a gRPC call ends."""
        return self.predictions.Predict.future(predict_request(name, **inputs), 60).code().name

    def reload(self, text):
        request = model_management_pb2.ReloadConfigRequest()
        text_format.Parse(text, request.config)
        return self.models.HandleReloadConfigRequest(request, 60)


def predict_request(name, signature="", **inputs):
    tensors = {key: tf.make_tensor_proto(value) for key, value in inputs.items()}
    return predict_pb2.PredictRequest(model_spec={"name": name, "signature_name": signature}, inputs=tensors)


@contextlib.contextmanager
def fails(code, match=""):
    with pytest.raises(grpc.RpcError) as caught:
        yield
    assert (caught.value.code().name, match in caught.value.details()) == (code, True), caught.value.details()


@contextlib.contextmanager
def serving(load=load_servable, **flags):
    """A server in a thread."""
    flags = {name: os.fspath(value) if isinstance(value, Path) else value for name, value in flags.items()}
    defaults = {"port": -1, "rest_api_port": -1, "file_system_poll_wait_seconds": 0.02}
    settings, held = ports.settle(Settings(**defaults | flags))
    with held:
        server, started, held = Server(settings, load), concurrent.futures.Future(), held.pop_all()

    async def main():
        stop = functools.partial(asyncio.get_running_loop().call_soon_threadsafe, asyncio.current_task().cancel)
        try:
            await server.serve(lambda greeting: started.set_result((greeting, stop)), held.close)
        except asyncio.CancelledError:
            pass
        except Exception as error:
            held.close()
            started.set_exception(error)

    thread = threading.Thread(target=lambda: uvloop.run(main()), daemon=True)
    thread.start()
    greeting, stop = started.result(60)
    client = Client(greeting)
    try:
        yield client
    finally:
        if "channel" in vars(client):
            client.channel.close()
        stop()
        thread.join()


@contextlib.contextmanager
def command(*arguments, **options):
    """The process of `tensorlet serve`, and a client."""
    line = [sys.executable, "-m", "tensorlet", "serve", "--json", "--port=auto", "--rest_api_port=auto", *arguments]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process, Client(json.loads(process.stdout.readline()))
        finally:
            process.terminate()


def publish(source, base, version):
    """Puts a whole version in place at once. Its files are made old, so that the server does not wait for more."""
    draft = Path(shutil.copytree(source, base / "draft"))
    for path in draft.rglob("*"):
        os.utime(path, (1e9, 1e9))
    return draft.rename(base / str(version))


def config_text(**models):
    """Each model is its base path, or that and more fields."""
    pairs = {name: model if isinstance(model, tuple) else (model, "") for name, model in models.items()}
    entries = [f"config {{ name: '{name}' base_path: '{path}' {more} }}" for name, (path, more) in pairs.items()]
    return f"model_config_list {{ {' '.join(entries)} }}"


def write(path, text):
    path.with_suffix(".new").write_text(text)
    return path.with_suffix(".new").replace(path)
