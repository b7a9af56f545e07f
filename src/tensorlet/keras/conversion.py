"""A Keras file as a SavedModel, which is how `tl.load` reads one."""

import pickle
import subprocess
import sys
from typing import Any, NamedTuple

from tensorlet.core import errors, nest
from tensorlet.core.specs import TensorSpec
from tensorlet.functions.polymorphic import function
from tensorlet.keras.startup import load_keras
from tensorlet.model.saving.exporting import save
from tensorlet.runtime.variable import unwrap


class Source(NamedTuple):
    path: str
    weights: str | None
    """Another file's, in place of the model's own."""
    custom_objects: dict[str, Any]
    safe_mode: bool


def export(source: Source, folder: str) -> None:
    settings = sys.modules.get("keras.src.backend.config")
    if settings is None or settings.backend() == "tensorlet" or source.custom_objects:
        return _export_here(source, folder)
    # This process uses Keras on another back end, and can have only one.
    command = [sys.executable, "-P", "-m", __name__]
    done = subprocess.run(command, input=pickle.dumps((tuple(source), folder)), capture_output=True)
    if done.returncode:
        raise errors.InternalError(f"Keras could not export {source.path!r}: {done.stderr.decode(errors='replace')}")
    if (error := pickle.loads(done.stdout)) is not None:
        raise error
    return None


def _export_here(source: Source, folder: str) -> None:
    keras = load_keras()
    try:
        model = keras.saving.load_model(source.path, source.custom_objects, compile=False, safe_mode=source.safe_mode)
        if source.weights is not None:
            model.load_weights(source.weights)
        save_model(model, folder)
    except errors.OpError:
        raise
    except (ValueError, TypeError, KeyError, OSError) as error:
        raise errors.InvalidArgumentError(f"Keras could not load {source.path!r}: {_first_cause(error)}") from error


def _first_cause(error: BaseException) -> str:
    """Keras wraps an error once for each enclosing layer, with that layer's whole config."""
    while isinstance(error, TypeError) and isinstance(error.__context__, ValueError | TypeError):
        error = error.__context__
    return str(error).partition("Full object config")[0].strip()


def save_model(model: Any, folder: Any) -> None:
    """Names the signature's inputs and outputs after their layers, as Keras 2 did."""
    from keras.src.export.export_utils import get_input_signature

    keras, inputs = load_keras(), getattr(model, "inputs", None)
    [structure] = get_input_signature(model)
    specs = [
        TensorSpec(spec.shape, spec.dtype, inputs[number].name if inputs else spec.name)
        for number, spec in enumerate(keras.tree.flatten(structure))
    ]
    names = getattr(model, "output_names", None) or (
        [model.layers[-1].name] if isinstance(model, keras.Sequential) else []
    )

    call = function(lambda inputs, training=False: model(inputs, training=training))
    for training in (False, True):
        call.get_concrete_function(keras.tree.pack_sequence_as(structure, specs), training=training)

    def serve(*tensors: Any) -> Any:
        outputs = call(keras.tree.pack_sequence_as(structure, tensors), training=False)
        flat = nest.flatten(outputs)
        is_named = not isinstance(outputs, dict) and len(set(names)) == len(flat)
        return dict(zip(names, flat, strict=True)) if is_named else outputs

    lists = ("", "trainable_", "non_trainable_")
    root = {f"{kind}variables": list(map(unwrap, getattr(model, f"{kind}weights"))) for kind in lists}
    save(root | {"__call__": call}, folder, {"serving_default": function(serve, input_signature=specs)})


if __name__ == "__main__":
    fields, target = pickle.load(sys.stdin.buffer)
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    try:
        _export_here(Source(*fields), target)
    except errors.OpError as failure:
        pickle.dump(failure, answers)
    else:
        pickle.dump(None, answers)
