"""The loss, the metrics and the optimiser that a Keras 2 model was compiled with."""

import warnings
from typing import Any

import keras

from tensorlet.keras.legacy.configs import Config, Upgrader, entry_of, function_named
from tensorlet.keras.legacy.layers import custom_objects_in_scope
from tensorlet.keras.legacy.topology import valid_name

_revive = keras.saving.deserialize_keras_object


def compile_as_stored(model: Any, config: Config) -> bool:
    """Says whether it could. Most programs only predict, so a loss or an optimiser that is gone does not stop them."""
    upgrader = Upgrader(custom_objects_in_scope())
    try:
        model.compile(
            optimizer=_optimizer(upgrader, config.get("optimizer_config") or config["optimizer"]),
            **{key: _objects(upgrader, "losses", config.get(key)) for key in ("loss", "loss_weights")},
            **{key: _metrics(upgrader, config.get(key)) for key in ("metrics", "weighted_metrics")},
        )
    except (ValueError, TypeError, KeyError) as error:
        warnings.warn(f"the model is loaded, but must be compiled before it is trained: {error}", stacklevel=5)
        return False
    return True


def _objects(upgrader: Upgrader, module: str, value: Any) -> Any:
    """The losses or metrics of a list, of a dict by output, or of one config."""
    if isinstance(value, list):
        return [_objects(upgrader, module, item) for item in value]
    if not isinstance(value, dict):
        return _revive(function_named(value)) if isinstance(value, str) and value in upgrader.custom else value
    match value.get("class_name"):
        case None:
            return {valid_name(key): _objects(upgrader, module, item) for key, item in value.items()}
        case "function":
            return _objects(upgrader, module, value["config"])
        case "MeanMetricWrapper":
            name = value["config"].get("name")  # "accuracy" is for `compile` to resolve, from the labels.
            return "accuracy" if name in ("acc", "accuracy") else _objects(upgrader, module, value["config"]["fn"])
    return _revive(upgrader.other(module, value))


def _metrics(upgrader: Upgrader, value: Any) -> Any:
    is_wrapped = isinstance(value, list) and len(value) == 1 and isinstance(value[0], list)  # Those of a sole output.
    return _objects(upgrader, "metrics", value[0] if is_wrapped else value) or None


def _optimizer(upgrader: Upgrader, old: Config | str) -> Any:
    if isinstance(old, str):
        return old
    arguments = dict(old["config"])
    if isinstance(rate := arguments.get("learning_rate"), dict):
        arguments["learning_rate"] = upgrader.other("optimizers.schedules", rate)
    name = old["class_name"] if old["class_name"] in upgrader.custom else old["class_name"].removeprefix("Custom>")
    if name == "Nadam":  # Its decay was that of the momentum.
        arguments.pop("decay", None)
    return _revive(upgrader.other("optimizers", {"class_name": name, "config": with_learning_rate(arguments)}))


def with_learning_rate(old: Config) -> Config:
    """The arguments of an optimiser, with `lr` under its present name, and `decay` as the schedule that it was."""
    unused = ("jit_compile", "is_legacy_optimizer", "adaptive_epsilon", "schedule_decay", "decay")
    arguments = {"learning_rate" if key == "lr" else key: value for key, value in old.items() if key not in unused}
    if old.get("decay") and isinstance(rate := arguments["learning_rate"], float | int):
        schedule = {"initial_learning_rate": rate, "decay_steps": 1, "decay_rate": old["decay"]}
        arguments["learning_rate"] = entry_of("keras.optimizers.schedules", "InverseTimeDecay", schedule)
    return arguments
