"""The settings of Keras that its interface for back ends does not reach. They make it act as it does on TensorFlow."""

import sys
from typing import Any

from keras.src.backend import config
from keras.src.backend.common import dtypes
from keras.src.utils import backend_utils, module_utils

from tensorlet.core.apply import current_mode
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


def adapt_training() -> None:
    """For the parts of Keras that it can import only once it has a back end."""
    from keras.src.callbacks import tensorboard
    from keras.src.utils import dataset_utils

    # It would import TensorFlow itself.
    tensorboard.TensorBoard.summary = property(lambda _: module_utils.tensorflow.summary)
    dataset_utils.is_tf_dataset = is_dataset


def is_dataset(x: Any) -> bool:
    """Whether it is a `tl.data.Dataset`, or one of TensorFlow's."""
    return hasattr(x, "element_spec") and hasattr(x, "cardinality")


def _is_tensorflow_tracing() -> bool:
    """Preprocessing layers switch to the TensorFlow back end if this holds, so our own traces must not count."""
    tensorflow = sys.modules.get("tensorflow")
    tests_eagerness = getattr(tensorflow, "executing_eagerly", None)
    return (
        tests_eagerness is not None and tests_eagerness.__module__.startswith("tensorflow.") and not tests_eagerness()
    )


class _ConfigOfTensorFlow:
    """Keras's settings, for a module that offers some of its features only on TensorFlow."""

    def backend(self) -> str:
        return "tensorflow"

    def __getattr__(self, name: str) -> Any:
        return getattr(config, name)


# They are written with `tf`, which is `tensorlet.compat`, and so gives our tensors as it gives TensorFlow's own.
_WRITTEN_WITH_TF = {"HashedCrossing", "IntegerLookup", "StringLookup", "TFSMLayer", "TextVectorization"}


class BackendLayer:
    """The base of every layer. Keras defines its layers after it imports the back end, so they are adapted here."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if not cls.__module__.startswith("keras.src."):
            return
        if cls.__name__ in _WRITTEN_WITH_TF:
            vars(sys.modules[cls.__module__]).update(config=_ConfigOfTensorFlow())
        if "_is_tracing" in vars(cls):  # It knows only the traces of TensorFlow and JAX.
            setattr(cls, "_is_tracing", lambda *_: not current_mode().is_eager)  # noqa: B010
