"""Runs with Keras on Tensorlet: loads every model in a folder in each of its forms, and stores what each predicts."""

import pickle
import sys
import traceback
import warnings
from pathlib import Path

import numpy as np

import tensorlet as tl
from tensorlet.keras import load_keras

keras = load_keras()


def from_json(path):
    model = keras.models.model_from_json(path.read_text())
    model.load_weights(next(path.parent.glob("weights.*")))
    return model


def from_checkpoint(path):
    model = keras.models.model_from_json(path.with_name("model.json").read_text())
    model.load_weights(path.with_suffix(""))
    return model


def read(path):
    x = np.load(path.with_name("x.npy"))
    model = {".json": from_json, ".index": from_checkpoint}.get(path.suffix, keras.models.load_model)(path)
    outputs = model.predict(tl.constant(x) if x.dtype.kind == "U" else x, verbose=0)
    return [np.asarray(output) for output in keras.tree.flatten(outputs)]


if __name__ == "__main__":
    warnings.filterwarnings("error", "the model is loaded")
    results = {}
    for path in sorted(Path(sys.argv[1]).glob(sys.argv[2] if sys.argv[2:] else "*/model.*")):
        try:
            if path.suffix not in (".data-00000-of-00001",):
                results[path.parent.name, path.suffix] = read(path)
        except Exception:
            results[path.parent.name, path.suffix] = traceback.format_exc()
    assert "tensorflow" not in sys.modules
    Path(sys.argv[1], "results.pickle").write_bytes(pickle.dumps(results))
