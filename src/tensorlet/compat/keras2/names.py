"""The names of Keras 2 that Keras 3 keeps only for `tf.keras`, or not at all."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

from tensorlet.api import dispatch
from tensorlet.compat.keras2 import (  # noqa: F401  (some only mark methods for wrapping)
    backend,
    control_flow,
    layers,
    members,
    saving,
    state,
    training,
    wrapping,
)
from tensorlet.compat.missing import missing
from tensorlet.keras.legacy import layers as stand_ins
from tensorlet.keras.legacy import op_layers

_KEPT_FOR_TF_KERAS = (
    "backend",
    "layers",
    "losses",
    "metrics",
    "preprocessing",
    "preprocessing.image",
    "preprocessing.sequence",
)
_STAND_INS = ("LocallyConnected1D", "LocallyConnected2D", "RandomHeight", "RandomWidth")
_ALIASES = {
    "initializers": {"normal": "RandomNormal", "uniform": "RandomUniform"},
    "layers": {
        "AbstractRNNCell": "Layer",
        "CuDNNGRU": "GRU",
        "CuDNNLSTM": "LSTM",
        "SyncBatchNormalization": "BatchNormalization",
    },
    "metrics": {"acc": "categorical_accuracy"},
    "models": {"Functional": "Model", "Network": "Model"},
    "optimizers": {"OptimizerV2": "Optimizer"},
}
# These were imported into the module, where programs found them.
_BORROWED = {"models": "Input Layer", "layers": "Model"}
_MISSING = {
    "backend": "local_conv1d local_conv2d normalize_batch_in_training placeholder",
    "callbacks": "BaseLogger",
    "constraints": "RadialConstraint",
    "layers": "DenseFeatures Merge",
    "metrics": "MeanRelativeError MeanTensor",
    "models": "model_from_yaml",
    "utils": "GeneratorEnqueuer HDF5Matrix OrderedEnqueuer SequenceEnqueuer multi_gpu_model to_ordinal",
}


def _with_alpha(relu: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(relu)
    def accepting(*args: Any, **keywords: Any) -> Any:
        if "alpha" in keywords:
            keywords["negative_slope"] = keywords.pop("alpha")
        return relu(*args, **keywords)

    return accepting


def add_to(keras: Any) -> None:
    def module(root: Any, path: str) -> ModuleType:
        return functools.reduce(getattr, path.split("."), root)  # type: ignore[no-any-return]

    for name in _STAND_INS:
        setattr(keras.layers, name, getattr(stand_ins, name))
    for path in _KEPT_FOR_TF_KERAS:
        target = vars(module(keras, path))
        target |= vars(module(keras, f"_tf_keras.keras.{path}")) | target
    for path, aliases in _ALIASES.items():
        target = vars(module(keras, path))
        target |= {old: target[new] for old, new in aliases.items()} | target
    for path, names in _BORROWED.items():
        vars(module(keras, path)).update({name: getattr(keras, name) for name in names.split()})
    vars(keras.backend).update({name: getattr(backend, name) for name in backend.__all__})
    keras.utils.register_symbolic_tensor_type = lambda cls: None  # Keras 3 tells a symbolic tensor by its class alone.
    relu = keras.activations.relu = _with_alpha(keras.activations.relu)
    keras.src.activations.ALL_OBJECTS_DICT["relu"] = relu  # Programs compare a layer's activation with it.
    keras.src.activations.ALL_OBJECTS |= {relu}  # So it is saved by its name.
    keras.models.model_from_config = members.model_from_config
    for path, names in _MISSING.items():
        vars(module(keras, path)).update({name: missing(f"keras.{path}.{name}") for name in names.split()})
    dispatch.register_general(keras.KerasTensor)(op_layers.apply_symbolically)
    wrapping.wrap_marked_methods()
    members.add_old_members()
    control_flow.convert_losses_and_metrics()
