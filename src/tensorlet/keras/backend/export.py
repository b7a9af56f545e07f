"""`model.export` and `keras.export.ExportArchive`, which write a SavedModel."""

import types
from collections.abc import Callable, Iterable
from typing import Any

from keras.src import tree
from keras.src.export.export_utils import make_input_spec
from keras.src.layers.layer import Layer
from keras.src.utils import io_utils

from tensorlet.core.composites import Spec
from tensorlet.core.specs import TensorSpec
from tensorlet.functions.concrete import ConcreteFunction
from tensorlet.functions.polymorphic import PolymorphicFunction
from tensorlet.model.saving.exporting import save
from tensorlet.runtime.variable import Variable, unwrap


def _as_spec(value: Any) -> Spec:
    if isinstance(value, Spec):
        return value
    spec = make_input_spec(value)
    return TensorSpec(spec.shape, spec.dtype, spec.name)


class SavedModelExportArchive:
    """Gathers layers and endpoints. `keras.export.ExportArchive` documents the methods."""

    def __init__(self) -> None:
        self.variables: list[Variable] = []
        self.trainable_variables: list[Variable] = []
        self.non_trainable_variables: list[Variable] = []
        self._endpoints: dict[str, PolymorphicFunction] = {}
        self._collections: dict[str, list[Variable]] = {}
        self._others: list[Any] = []

    def track(self, resource: Any) -> None:
        if not isinstance(resource, Layer):
            self._others.append(resource)
            return
        if not resource.built:
            raise ValueError(f"the layer {resource.name!r} is not built; call it on an input before it is exported")
        for name in ("variables", "trainable_variables", "non_trainable_variables"):
            getattr(self, name).extend(map(unwrap, getattr(resource, name)))

    def add_endpoint(
        self, name: str, fn: Callable[..., Any], input_signature: Any = None, **kwargs: Any
    ) -> PolymorphicFunction:
        if name in self._endpoints:
            raise ValueError(f"there is already an endpoint named {name!r}")
        if kwargs:
            raise ValueError(f"an endpoint takes no {', '.join(kwargs)} on Tensorlet")
        if input_signature is not None:
            fn = PolymorphicFunction(fn, tree.map_structure(_as_spec, input_signature))
        elif not isinstance(fn, PolymorphicFunction) or not fn.concrete_functions:
            raise ValueError(f"the endpoint {name!r} needs an `input_signature`, or a tl.function that has been called")
        self._endpoints[name] = fn
        return fn

    def track_and_add_endpoint(
        self, name: str, resource: Any, input_signature: Any, **kwargs: Any
    ) -> PolymorphicFunction:
        self.track(resource)
        return self.add_endpoint(name, resource.__call__, input_signature, **kwargs)

    def add_variable_collection(self, name: str, variables: Iterable[Any]) -> None:
        stored = list(map(unwrap, variables))
        if not all(isinstance(variable, Variable) for variable in stored):
            raise ValueError(f"the collection {name!r} must hold only variables")
        self._collections[name] = stored

    def write_out(self, filepath: Any, options: Any = None, verbose: bool = True) -> None:
        if not self._endpoints:
            raise ValueError("the archive has no endpoint; add one with `add_endpoint`")
        signatures: dict[str, ConcreteFunction] = {n: f.concrete_functions[0] for n, f in self._endpoints.items()}
        traces = [trace for function in self._endpoints.values() for trace in function.concrete_functions]
        root = types.SimpleNamespace(
            variables=self.variables,
            trainable_variables=self.trainable_variables,
            non_trainable_variables=self.non_trainable_variables,
            _all_variables=list({id(v): v for trace in traces for v in trace.variables}.values()),
            _misc_assets=self._others,
            **self._collections,
            **self._endpoints,
        )
        save(root, filepath, {"serving_default": next(iter(signatures.values())), **signatures})
        if verbose:
            listing = "".join(f"\n  {name}{signature}" for name, signature in signatures.items())
            io_utils.print_msg(f"Wrote a SavedModel to {str(filepath)!r}, with the endpoints:{listing}")
