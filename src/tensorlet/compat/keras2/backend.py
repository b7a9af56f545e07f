"""The functions of `keras.backend` that Keras 3 has dropped or changed."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import keras
import numpy as np
from keras.src.backend.common import global_state
from keras.src.legacy import backend as legacy_backend
from keras.src.utils import naming

from tensorlet.autodiff.tape import GradientTape
from tensorlet.compat.namespaces import v1
from tensorlet.core import errors, nest
from tensorlet.keras.backend.tensors import outside_graphs

__all__ = [
    "backend",
    "batch_set_value",
    "dtype",
    "eval",
    "function",
    "get_session",
    "get_value",
    "gradients",
    "image_dim_ordering",
    "in_test_phase",
    "in_train_phase",
    "learning_phase",
    "learning_phase_scope",
    "manual_variable_initialization",
    "reset_uids",
    "set_learning_phase",
    "set_session",
    "set_value",
]


def backend() -> str:
    """Programs ask this to learn whether they may call `tf`, which they may."""
    return "tensorflow"


def image_dim_ordering() -> str:
    return "tf" if keras.config.image_data_format() == "channels_last" else "th"


def dtype(x: Any) -> str:
    return keras.backend.standardize_dtype(x.dtype)  # type: ignore[no-any-return]


def set_value(x: Any, value: Any) -> None:
    x.assign(np.asarray(value, dtype(x)))


def batch_set_value(tuples: Iterable[tuple[Any, Any]]) -> None:
    for x, value in tuples:
        set_value(x, value)


def learning_phase() -> int:
    return 0


def set_learning_phase(value: int) -> None:
    if value:
        raise errors.UnimplementedError("Keras 3 has no global learning phase; call the model with training=True")


@contextlib.contextmanager
def learning_phase_scope(value: int) -> Iterator[None]:
    set_learning_phase(value)
    yield


def in_train_phase(x: Any, alt: Any, training: Any = None) -> Any:
    if training is None:
        # Keras 2 knew the phase of the call under way. Keras 3 keeps that in its call context.
        context = global_state.get_global_attribute("current_call_ctx")
        training = context is not None and context.get_value("training")
    branches = [value if callable(value) else lambda value=value: value for value in (x, alt)]
    return keras.ops.cond(training, *branches) if keras.ops.is_tensor(training) else branches[not training]()


def in_test_phase(x: Any, alt: Any, training: Any = None) -> Any:
    return in_train_phase(alt, x, training)


def function(inputs: Any, outputs: Any, updates: Any = None, name: str | None = None) -> Callable[[Any], Any]:
    """A function between symbolic tensors, on arrays. `learning_phase()` may be the last of the inputs."""
    if updates:
        raise errors.UnimplementedError("keras.backend.function takes no updates")
    has_phase = isinstance(inputs, list | tuple) and isinstance(inputs[-1], int)
    model = keras.Model(nest.flatten(inputs[:-1] if has_phase else inputs), nest.flatten(outputs), name=name)

    @outside_graphs()
    def call(values: Any) -> Any:
        listed = list(values) if isinstance(inputs, list | tuple) and isinstance(values, list | tuple) else [values]
        training = bool(listed.pop()) if has_phase and len(listed) == len(inputs) else False
        results = nest.flatten(model(listed, training=training))
        return nest.pack_sequence_as(outputs, map(keras.ops.convert_to_numpy, results))

    return call


def gradients(loss: Any, variables: Any) -> Any:
    """Between symbolic tensors it is a layer, which runs that part of the model again under a tape."""
    if not isinstance(loss, keras.KerasTensor):
        return v1.gradients(loss, variables)
    sources = nest.flatten(variables)
    if not all(isinstance(source, keras.KerasTensor) for source in sources):
        raise errors.UnimplementedError("keras.backend.gradients of a symbolic tensor by weights; use tf.GradientTape")
    part = keras.Model(sources, loss)

    def differentiate(values: Any) -> Any:
        with GradientTape() as tape:
            tape.watch(values)
            result = part(values)
        return tape.gradient(result, values)

    return keras.layers.Lambda(differentiate, lambda shapes: shapes)(sources)


def get_session(op_input_list: Any = ()) -> Any:
    """Keras runs eagerly and in no session, so this one only serves the program's own graph."""
    if (session := v1.get_default_session()) is not None:
        return session
    kept = global_state.get_global_attribute("session")  # So `clear_session` drops it.
    if kept is None or kept.graph is not v1.get_default_graph():
        set_session(kept := v1.Session())
    return kept


def set_session(session: Any) -> None:
    global_state.set_global_attribute("session", session)


def eval(x: Any) -> Any:
    return get_session().run(x) if hasattr(x, "op") and not hasattr(x, "numpy") else legacy_backend.get_value(x)


get_value = eval


def manual_variable_initialization(value: bool) -> None:
    """Variables get their values when they are made."""


def reset_uids() -> None:
    naming.reset_uids()
