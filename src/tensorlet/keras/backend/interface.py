"""The names that Keras takes from a back end."""

import types

from keras.src.backend.common.name_scope import name_scope

from tensorlet.keras.backend import adaptation, ops, random, rnn
from tensorlet.keras.backend.ops.core import compute_output_spec, device_scope
from tensorlet.keras.backend.variable import Variable

__all__ = [
    "IS_THREAD_SAFE",
    "SUPPORTS_COMPLEX_DTYPES",
    "SUPPORTS_GRADIENT",
    "SUPPORTS_RAGGED_TENSORS",
    "SUPPORTS_SPARSE_TENSORS",
    "Variable",
    "compute_output_spec",
    "device_scope",
    "distribution_lib",
    "name_scope",
    "ops",
    "random",
    "rnn",
    "tensorflow",
]

IS_THREAD_SAFE = False  # Otherwise Keras hands each batch's callbacks to threads, which costs more than a small step.
SUPPORTS_COMPLEX_DTYPES = True
SUPPORTS_GRADIENT = True
SUPPORTS_RAGGED_TENSORS = False
SUPPORTS_SPARSE_TENSORS = True
distribution_lib = None
# The layers that are written with `tf` hand its tensors, which are ours, to the back end of this name.
tensorflow = types.SimpleNamespace(__name__="tensorflow", ops=ops, random=random)

adaptation.adapt_keras()
