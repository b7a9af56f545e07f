"""The settings of Keras that its interface for back ends does not reach. They make it act as it does on TensorFlow."""

import sys

from keras.src.backend import config
from keras.src.backend.common import dtypes
from keras.src.utils import backend_utils, module_utils

from tensorlet.keras.legacy.hooks import upgrade_old_files


def adapt_keras() -> None:
    # Keras asks the environment again whenever it builds a preprocessing layer.
    config.PLUGGABLE_BACKENDS |= {"tensorlet"}
    config._X64_BACKENDS |= {"tensorlet"}  # Private: a back end has no way to declare that it keeps 64-bit types.
    config.set_x64_mode("explicit_x64")
    dtypes.PYTHON_DTYPES_MAP.update({int: "int64", "int": "int64"})
    # Keras uses `tf` on every back end, for text and tables. That must never import TensorFlow itself.
    module_utils.tensorflow.__init__("tensorlet.compat")
    module_utils.gfile.__init__("tensorlet.gfile", required_attr="GFile")
    backend_utils.in_tf_graph = _is_tensorflow_tracing
    upgrade_old_files()


def _is_tensorflow_tracing() -> bool:
    """Preprocessing layers switch to the TensorFlow back end if this holds, so our own traces must not count."""
    tensorflow = sys.modules.get("tensorflow")
    tests_eagerness = getattr(tensorflow, "executing_eagerly", None)
    return (
        tests_eagerness is not None and tests_eagerness.__module__.startswith("tensorflow.") and not tests_eagerness()
    )
