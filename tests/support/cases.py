"""Model cases, in the format of ../shared/models/README.md. This module must work without TensorFlow."""

import json
import sys
import warnings
from pathlib import Path

import numpy as np


def isolate(absent):
    """Makes some packages impossible to import in this process, and an engine's failure an error."""
    assert sys.modules.keys().isdisjoint(absent)
    sys.modules.update(dict.fromkeys(absent))
    from tensorlet.compiler.plan import EngineWarning

    warnings.simplefilter("error", EngineWarning)


class ModelCase:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.spec = json.loads((self.folder / "case.json").read_text())
        self.path = self.folder / self.spec["model"]
        self.inputs = self._arrays("inputs.npz")
        self.expected = self._arrays("expected.npz")

    def _arrays(self, name):
        with np.load(self.folder / name) as stored:
            return {key: a.astype(object) if a.dtype.kind == "S" else a for key, a in stored.items()}

    def load(self, **options):
        from tensorlet.model.loading import load

        checkpoint = self.spec.get("checkpoint")
        return load(self.path, self.spec.get("tags"), checkpoint=checkpoint and self.folder / checkpoint, **options)

    def function(self, model):
        if self.spec["kind"] == "saved_model":
            return model.signatures[self.spec["signature"]]
        return model.prune(list(self.inputs), self.spec["outputs"])

    def check(self, outputs):
        for key in self.spec["outputs"]:
            got, expected = np.asarray(outputs[key]), self.expected[key]
            assert (got.dtype, got.shape) == (expected.dtype, expected.shape), key
            if expected.dtype.kind in "fc":
                np.testing.assert_allclose(got, expected, self.spec["rtol"], self.spec["atol"], err_msg=key)
            else:
                np.testing.assert_array_equal(got, expected, err_msg=key)

    def run(self, **options):
        self.check(self.function(self.load(**options))(self.inputs))
