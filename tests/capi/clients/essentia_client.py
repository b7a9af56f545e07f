"""A user of Essentia: it takes a frozen graph, a SavedModel and the features as JSON. It does not import Tensorlet."""

import json
import sys

import numpy as np
from essentia import Pool
from essentia.standard import TensorflowPredict

graph, saved_model, features = sys.argv[1], sys.argv[2], np.float32(json.loads(sys.argv[3]))


def predict(source, target, **model):
    pool = Pool()
    pool.set(source, features[:, None, None])
    algorithms.append(TensorflowPredict(inputs=[source], outputs=[target], **model))
    return algorithms[-1](pool)[target].reshape(len(features), -1).tolist()


algorithms = []  # They last until the interpreter ends.
found = {
    "frozen": predict("x", "y", graphFilename=graph),
    "saved": predict("serving_default_x", "StatefulPartitionedCall", savedModel=saved_model),
}
try:
    predict("x", "y", savedModel="absent")
except RuntimeError as error:
    found["error"] = str(error)
print(json.dumps({**found, "ran_on_tensorlet": "tensorlet.capi.sessions" in sys.modules}))
