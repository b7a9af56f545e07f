"""Puts the upgrader behind Keras's own names for loading, as Keras is imported. Keras has no interface for that."""

import functools
import importlib
import importlib.machinery
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_MODELS = "keras.src.models"


class _AfterModels:
    """A finder that acts once Keras has defined its models, which is before it binds its public names."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != _MODELS:
            return None
        sys.meta_path.remove(self)
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        assert spec is not None
        spec.loader = _Loader(name, spec.origin or "")
        return spec


class _Loader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        saving = importlib.import_module("keras.src.saving.saving_api")
        for owner, name in ((saving, "load_model"), (saving, "load_weights"), (module.model, "model_from_json")):
            setattr(owner, name, _upgrading(name, getattr(owner, name)))
        for kind in (module.Model, module.Sequential):
            kind.from_config = classmethod(_upgrading("model_from_config", kind.from_config.__func__))


def _upgrading(name: str, original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def function(*args: Any, **keywords: Any) -> Any:
        return getattr(importlib.import_module("tensorlet.keras.legacy.files"), name)(original, *args, **keywords)

    return function


def upgrade_old_files() -> None:
    sys.meta_path.insert(0, _AfterModels())
