"""The upgrader: from the config of a Keras 2 model, layer or other object to the one that means the same in Keras 3."""

import json
import re
from collections.abc import Container
from typing import Any, TypeAlias

from tensorlet.core import errors
from tensorlet.keras.legacy import topology

Config: TypeAlias = dict[str, Any]

PACKAGE = "tensorlet"
"""The package under which Keras knows our stand-ins for what it dropped."""

_MODELS = ("Model", "Functional", "Network", "Sequential")
_OP_LAYERS = ("TFOpLambda", "SlicingOpLambda", "InstanceMethod", "InstanceProperty", "TensorFlowOpLayer")
_STAND_INS = ("LocallyConnected1D", "LocallyConnected2D", "RandomHeight", "RandomWidth")
_RENAMED_CLASSES = {
    "BatchNormalizationV1": "BatchNormalization",
    "SyncBatchNormalization": "BatchNormalization",
    "CuDNNGRU": "GRU",
    "CuDNNLSTM": "LSTM",
    "IdentityInitializer": "Identity",
    "OrthogonalInitializer": "Orthogonal",
    "ThresholdedReLU": "ReLU",
    "UnifiedGRU": "GRU",
    "UnifiedLSTM": "LSTM",
}
_RENAMED_ACTIVATIONS = {"softmax_v2": "softmax", "log_softmax_v2": "log_softmax", "swish_f32": "silu"}
_RENAMED_ARGUMENTS = {"LeakyReLU": {"alpha": "negative_slope"}, "ThresholdedReLU": {"theta": "threshold"}}
_OLD_DEFAULTS: dict[str, Config] = {
    "GRU": {"reset_after": False},
    "GRUCell": {"reset_after": False},
    "CuDNNGRU": {"reset_after": True},
}

_KERNEL = ("kernel_initializer", "kernel_regularizer", "kernel_constraint")
# Arguments that only chose among equal implementations, or that the class stored and never read.
_UNUSED = {
    "": ("dynamic", "implementation", "input_dtype", "rng_type"),
    "Attention": ("causal",),  # This one moves to the call.
    "AdditiveAttention": ("causal",),
    "BatchNormalization": ("fused",),
    "DepthwiseConv1D": ("groups", *_KERNEL),
    "DepthwiseConv2D": ("groups", *_KERNEL),
    "SeparableConv1D": ("groups", *_KERNEL),
    "SeparableConv2D": ("groups", *_KERNEL),
    "Conv1DTranspose": ("groups",),
    "Conv2DTranspose": ("groups",),
    "Conv3DTranspose": ("groups",),
    "Discretization": ("trainable",),
    "Embedding": ("input_length", "sparse"),
    "GRU": ("input_dim", "input_length"),
    "LSTM": ("input_dim", "input_length"),
    "SimpleRNN": ("input_dim", "input_length"),
    "MultiHeadAttention": ("query_shape", "key_shape", "value_shape", "softmax_robust_masking"),
    **dict.fromkeys(("SpatialDropout1D", "SpatialDropout2D", "SpatialDropout3D"), ("noise_shape", "trainable")),
    "Softmax": ("robust_masking",),
    "IntegerLookup": ("has_input_vocabulary",),
    "StringLookup": ("has_input_vocabulary",),
    "TextVectorization": ("has_input_vocabulary",),
}
_MODULE_BY_SUFFIX = {"initializer": "initializers", "regularizer": "regularizers", "constraint": "constraints"}


def parse(text: str | bytes, source: str) -> Any:
    """A config from its JSON, in which Keras 2 tags the values that JSON lacks."""

    def untag(item: Config) -> Any:
        if item.get("class_name") in ("__tuple__", "TensorShape"):
            return item["items"] if "items" in item else item["config"].get("value", item["config"])
        return item

    try:
        return json.loads(text, object_hook=untag)
    except (ValueError, RecursionError) as error:
        raise errors.BadValueError(f"{source} is not the JSON of a Keras model: {error}") from None


def is_from_keras_2(config: Any) -> bool:
    """Whether a model's config is of Keras 2. Its version is not always stored, but its inputs are spelled apart."""
    if isinstance(config, list):
        return True
    if "keras_version" in config:
        return version(config["keras_version"]) < (3,)
    inner = config.get("config", config)
    layers = inner if isinstance(inner, list) else inner.get("layers") if isinstance(inner, dict) else None
    return isinstance(layers, list) and any(
        isinstance(layer, dict) and ("batch_input_shape" in layer.get("config", {}) or is_from_keras_2(layer))
        for layer in layers
    )


def version(text: str) -> tuple[int, ...]:
    """The release of Keras that wrote a file."""
    if (numbers := tuple(map(int, re.findall(r"\d{1,9}", text)))) < (2,):
        raise errors.UnimplementedError(
            f"the file is from Keras {text:.20}, and only those from 2.0 on are read; save it again with Keras 2"
        )
    return numbers


def rename_classes(config: Any) -> Any:
    """A Keras 3 config with today's names for the classes that an earlier Keras 3 called otherwise."""
    if isinstance(config, list):
        return list(map(rename_classes, config))
    if not isinstance(config, dict):
        return config
    renamed = {key: rename_classes(value) for key, value in config.items()}
    if str(config.get("module")).startswith("keras") and config.get("class_name") in _RENAMED_CLASSES:
        renamed |= {"class_name": _RENAMED_CLASSES[config["class_name"]], "registered_name": None}
    return renamed


class Upgrader:
    """Upgrades Keras 2 configs. The classes and functions in `custom` are the caller's, and keep their arguments."""

    def __init__(self, custom: Container[str]) -> None:
        self.custom = custom

    def layer(self, old: Config) -> Config:
        """The config of a layer or a model, from one with the keys `class_name` and `config`."""
        name = old["class_name"]
        custom = self._custom_name(old)
        if name in _MODELS and not custom:
            return self._model(name, old["config"])
        if not isinstance(old.get("config"), dict):
            raise errors.BadValueError(f"the model's file has no config for its layer of the class {name!r}")
        arguments = self._arguments(old["config"])
        batch_shape = arguments.pop("batch_input_shape", None)
        if custom:
            arguments.pop("dynamic", None)
            return entry_of(None, name, arguments, custom)
        if name == "InputLayer":
            return _input_layer(arguments.pop("name"), batch_shape, **arguments)
        if name in _OP_LAYERS:
            return _stand_in("OpLayer", {"name": arguments["name"]})
        return self._built_in(name, arguments)

    def _custom_name(self, old: Config) -> str | None:
        return next((key for key in (old.get("registered_name"), old["class_name"]) if key in self.custom), None)

    def _model(self, class_name: str, old: Any) -> Config:
        old = {"layers": old} if isinstance(old, list) else old
        arguments = {"name": topology.valid_name(old["name"])} if old.get("name") else {}
        if "input_layers" in old:
            layers = [self.layer(layer) for layer in old["layers"]]
            return entry_of("keras.src.models.functional", "Functional", arguments | topology.upgrade(old, layers))
        if class_name != "Sequential":
            raise errors.BadValueError("the model is of a subclass of Model, which must be given in custom_objects")
        layers = list(map(self.layer, old["layers"]))
        for layer, entry in zip(layers, old["layers"], strict=True):
            if entry["class_name"] in _OP_LAYERS:
                topology.bind_op(layer, entry, ["input", 0, 0])
        if layers and layers[0]["class_name"] != "InputLayer":
            first = _first_arguments(old["layers"][0])
            if shape := first.get("batch_input_shape") or old.get("build_input_shape"):
                dtype = first.get("input_dtype") or _dtype(first.get("dtype"))
                layers.insert(0, _input_layer(f"{layers[0]['config']['name']}_input", shape, dtype))
        entry = entry_of("keras", "Sequential", arguments | {"layers": layers})
        if layers and layers[0]["class_name"] == "InputLayer":
            entry["build_config"] = {"input_shape": layers[0]["config"]["batch_shape"]}
        return entry

    def _built_in(self, name: str, arguments: Config) -> Config:
        renamed = _RENAMED_ARGUMENTS.get(name, {})
        arguments = _OLD_DEFAULTS.get(name, {}) | {renamed.get(key, key): value for key, value in arguments.items()}
        name = _RENAMED_CLASSES.get(name, name)
        for key in (*_UNUSED[""], *_UNUSED.get(name, ())):
            arguments.pop(key, None)
        if not str(arguments.get("dtype")).endswith(("float16", "float32", "float64")):
            arguments.pop("dtype", None)  # It was the dtype of the input then, and is that of the weights now.
        if name == "BatchNormalization" and isinstance(arguments.get("axis"), list) and len(arguments["axis"]) == 1:
            [arguments["axis"]] = arguments["axis"]
        if name == "Lambda":
            return self._lambda(arguments)
        if name in _STAND_INS:
            return _stand_in(name, arguments)
        entry = entry_of("keras.layers", name, arguments)
        if name == "Bidirectional" and arguments["layer"]["class_name"] == "TimeMajor":
            arguments |= {
                key: arguments[key]["config"]["layer"] for key in ("layer", "backward_layer") if key in arguments
            }
            return _time_major(entry)
        return _time_major(entry) if arguments.pop("time_major", False) else entry

    def _lambda(self, arguments: Config) -> Config:
        for key in ("function", "output_shape", "mask"):
            kind = arguments.pop(f"{key}_type", None)
            value: Any = arguments.get(key)
            if kind == "lambda":
                code, defaults, closure = value
                arguments[key] = {
                    "class_name": "__lambda__",
                    "config": {"code": code, "defaults": defaults, "closure": closure},
                }
            elif kind == "function":
                arguments[key] = function_named(value)
            elif value is None:
                arguments.pop(key, None)
            arguments.pop(f"{key}_module", None)
        return _stand_in("Lambda", arguments)

    def _arguments(self, old: Config) -> Config:
        arguments = {key: self._argument(key, value) for key, value in old.items()}
        if "name" in arguments:
            arguments["name"] = topology.valid_name(arguments["name"])
        return arguments

    def _argument(self, key: str, value: Any) -> Any:
        if key == "dtype":
            return _dtype(value)
        if isinstance(value, list):
            return [self._argument(key, item) for item in value]
        if isinstance(value, dict) and value.get("class_name") == "function":
            value = value["config"]
        if isinstance(value, str) and key.endswith("activation"):
            return self._activation(value)
        if not isinstance(value, dict) or "config" not in value or str(value.get("class_name", "_")).startswith("_"):
            return value
        module = _MODULE_BY_SUFFIX.get(key.rpartition("_")[2])
        if module:
            return self.other(module, value)
        is_layer = isinstance(value["config"], list) or value["config"].keys() & {"trainable", "layers"}
        return self.layer(value) if is_layer else value

    def _activation(self, name: str) -> Any:
        if name in self.custom:
            return function_named(name)
        # Keras 3 gave this name to another slope.
        return (
            function_named(f"{PACKAGE}>hard_sigmoid")
            if name == "hard_sigmoid"
            else _RENAMED_ACTIVATIONS.get(name, name)
        )

    def other(self, module: str, old: Config) -> Config:
        """The config of an initialiser, a regulariser, a constraint, a loss, a metric or a schedule."""
        name, arguments = old["class_name"], dict(old["config"])
        if custom := self._custom_name(old):
            return entry_of(None, name, arguments, custom)
        arguments.pop("dtype" if module == "initializers" else "fn", None)  # The class of a loss says its function.
        if arguments.get("reduction") == "auto":
            del arguments["reduction"]
        return entry_of(f"keras.{module}", _RENAMED_CLASSES.get(name) or name, arguments)


def entry_of(module: str | None, class_name: str, arguments: Any, registered_name: str | None = None) -> Config:
    return {"module": module, "class_name": class_name, "config": arguments, "registered_name": registered_name}


def _stand_in(class_name: str, arguments: Config) -> Config:
    return entry_of(None, class_name, arguments, f"{PACKAGE}>{class_name}")


def function_named(name: str) -> Config:
    return entry_of("builtins", "function", name, "function")


def _time_major(layer: Config) -> Config:
    return _stand_in("TimeMajor", {"layer": layer, "name": layer["config"]["name"]})


def _input_layer(name: str, shape: Any, dtype: str | None = None, **others: Any) -> Config:
    flags = {key: True for key in ("sparse", "ragged") if others.get(key)}
    return entry_of("keras.layers", "InputLayer", {"name": name, "batch_shape": shape, "dtype": dtype, **flags})


def _first_arguments(layer: Config) -> Config:
    """The arguments of the layer that takes the input of a model, which may be inside another."""
    arguments = layer["config"]
    if layer["class_name"] not in _MODELS:
        return dict(arguments)
    inner = arguments if isinstance(arguments, list) else arguments["layers"]
    return _first_arguments(inner[0]) if inner else {}


def _dtype(value: Any) -> Any:
    """The name of a dtype or of a policy."""
    return value["config"]["name"] if isinstance(value, dict) else value
