"""Published models through the C API, from this process as a Python host."""

import ctypes
import gc
import math
from ctypes import c_int, c_int64, c_size_t, c_void_p

import numpy as np
import pytest

from tensorlet import proto
from tensorlet.core import dtypes
from tests.support.cases import ModelCase
from tests.support.shared import shared

# Frozen graphs and SavedModels of both generations, with strings, tables, assets and loops among them.
MODELS = ("espcn_x3", "kws_lstm", "mlnet_string_split", "cppflow_multi_io", "guesslang", "serving_half_plus_two")


class Output(ctypes.Structure):
    _fields_ = (("op", c_void_p), ("index", c_int))


class Api:
    """`api.Name(...)` calls TF_Name, and checks the status if it is given."""

    def __init__(self, path):
        self._library = ctypes.CDLL(path)
        self.status = self.NewStatus()

    def __getattr__(self, name):
        def call(*arguments, result=c_void_p):
            function = self._library[f"TF_{name}"]
            function.restype = result
            found = function(*arguments)
            if arguments and arguments[-1] is self.status and name != "Message":
                assert not (message := self.Message(self.status, result=ctypes.c_char_p)), message
            return c_void_p(found) if result is c_void_p else found

        return call


def array_of(kind, items):
    return (kind * len(items))(*items)


def to_tensor(api, array):
    dtype, length = dtypes.from_numpy(array.dtype), 24 * array.size if array.dtype.hasobject else array.nbytes
    tensor = api.AllocateTensor(dtype.as_datatype_enum, array_of(c_int64, array.shape), array.ndim, c_size_t(length))
    if dtype is dtypes.string:
        for index, text in enumerate(array.flat):
            api.StringAssignView(c_void_p(api.TensorData(tensor).value + 24 * index), text, c_size_t(len(text)))
    else:
        ctypes.memmove(api.TensorData(tensor), array.tobytes(), length)
    return tensor


def to_array(api, tensor):
    dtype, start = dtypes.from_number(api.TensorType(tensor, result=c_int)), api.TensorData(tensor).value
    shape = [api.Dim(tensor, axis, result=c_int64) for axis in range(api.NumDims(tensor, result=c_int))]
    if dtype is not dtypes.string:
        return np.frombuffer(ctypes.string_at(start, math.prod(shape) * dtype.size), dtype.numpy).reshape(shape)
    items = [c_void_p(start + 24 * index) for index in range(math.prod(shape))]
    texts = [ctypes.string_at(api.StringGetDataPointer(s), api.StringGetSize(s, result=c_size_t)) for s in items]
    return np.array(texts, object).reshape(shape)


def load(api, case, graph):
    """The session, and the names of the tensors for the case's inputs and outputs."""
    if case.spec["kind"] == "graph_def":
        content = case.path.read_bytes()
        buffer = api.NewBufferFromString(content, c_size_t(len(content)))
        api.GraphImportGraphDef(graph, buffer, api.NewImportGraphDefOptions(), api.status)
        api.DeleteBuffer(buffer)
        return api.NewSession(graph, api.NewSessionOptions(), api.status), list(case.inputs), case.spec["outputs"]
    tags, buffer = array_of(ctypes.c_char_p, [tag.encode() for tag in case.spec["tags"]]), api.NewBuffer()
    options = api.NewSessionOptions()
    session = api.LoadSessionFromSavedModel(options, None, bytes(case.path), tags, len(tags), graph, buffer, api.status)
    meta_graph = proto.MetaGraphDef.FromString(ctypes.string_at(*(c_size_t * 2).from_address(buffer.value)))
    signature = meta_graph.signature_def[case.spec["signature"]]
    outputs = [signature.outputs[key].name for key in case.spec["outputs"]]
    return session, [signature.inputs[key].name for key in case.inputs], outputs


@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_tensorflows_numbers(prefix, name):
    api, case = Api(prefix / "lib" / "libtensorflow.so.2"), ModelCase(shared("models", name))
    graph = api.NewGraph()
    session, *names = load(api, case, graph)

    def output(name):
        node, _, index = name.partition(":")
        return Output(api.GraphOperationByName(graph, node.encode()), int(index or 0))

    inputs, outputs = (array_of(Output, list(map(output, listed))) for listed in names)
    values = array_of(c_void_p, [to_tensor(api, array) for array in case.inputs.values()])
    results = (c_void_p * len(outputs))()
    api.SessionRun(
        session, None, inputs, values, len(inputs), outputs, results, len(outputs), None, 0, None, api.status
    )
    api.DeleteSession(session, api.status)
    api.DeleteGraph(graph)
    case.check({key: to_array(api, c_void_p(found)) for key, found in zip(case.spec["outputs"], results, strict=True)})


def test_deleting_the_session_and_the_graph_frees_the_weights_at_once(prefix):
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        test_a_model_gives_tensorflows_numbers(prefix, "espcn_x3")
        gc.collect()
        held = [item for item in gc.get_referents(*gc.garbage) if isinstance(item, np.ndarray) and item.size > 100]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert [array.shape for array in held] == []
