"""`tf.Module`, and the objects whose attributes a checkpoint follows."""

import functools
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tensorlet.compat.tf2.scopes import name_scope
from tensorlet.core import errors, nest
from tensorlet.model.saving.restoring import retry_restorations
from tensorlet.model.saving.trackables import Trackable, is_keras_object
from tensorlet.runtime.variable import Variable, VariableWrapper


class AutoTrackable(Trackable):
    """An object whose attributes are saved with it."""

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        retry_restorations()


class Module(AutoTrackable):
    """A named container of variables, functions and other modules."""

    def __init__(self, name: str | None = None) -> None:
        if name is None:
            name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", type(self).__name__).lower()
        elif not (name.isascii() and name.isidentifier()):
            raise errors.BadValueError(f"{name!r} cannot name a module, as it is not a Python identifier")
        with name_scope(name) as prefix:
            self._name, self._prefix = name, prefix

    @property
    def name(self) -> str:
        return self._name

    @property
    def name_scope(self) -> name_scope:
        return name_scope(self._prefix)

    @property
    def variables(self) -> tuple[Any, ...]:
        """Its own by attribute name, and then those of its modules and Keras layers."""
        return tuple(self._flatten(predicate=lambda value: isinstance(value, Variable | VariableWrapper)))

    @property
    def trainable_variables(self) -> tuple[Any, ...]:
        return tuple(variable for variable in self.variables if variable.trainable)

    @property
    def non_trainable_variables(self) -> tuple[Any, ...]:
        return tuple(variable for variable in self.variables if not variable.trainable)

    @property
    def submodules(self) -> tuple["Module", ...]:
        return tuple(self._flatten(predicate=lambda value: isinstance(value, Module)))

    def _flatten(self, recursive: bool = True, predicate: Callable[[Any], bool] = lambda value: True) -> Iterator[Any]:
        return filter(predicate, _held(self, {id(self)}, recursive))

    @classmethod
    def with_name_scope(cls, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def scoped(self: Module, *args: Any, **kwargs: Any) -> Any:
            with self.name_scope:
                return method(self, *args, **kwargs)

        return scoped


def _held(owner: Any, seen: set[int], recursive: bool) -> Iterator[Any]:
    attributes: Mapping[str, Any] = vars(owner) if isinstance(owner, Module) else {"": list(owner.variables)}
    leaves = {id(leaf): leaf for name in sorted(attributes) for leaf in nest.flatten(attributes[name])}
    new = [leaf for key, leaf in leaves.items() if key not in seen]
    seen.update(leaves)
    yield from new
    for leaf in new if recursive else ():
        if isinstance(leaf, Module) or (is_keras_object(leaf) and hasattr(leaf, "weights")):
            yield from _held(leaf, seen, recursive)
