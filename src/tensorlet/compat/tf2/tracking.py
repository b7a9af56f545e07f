"""`tf.Module`, and the objects whose attributes a checkpoint follows."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

from tensorlet.compat.tf2.scopes import name_scope
from tensorlet.compat.tf2.structures import flatten_with_tuple_paths
from tensorlet.core import errors
from tensorlet.model.saving.restoring import retry_restorations
from tensorlet.model.saving.trackables import Trackable, is_keras_object
from tensorlet.runtime.variable import Variable, VariableWrapper


class AutoTrackable(Trackable):
    """An object whose attributes are saved with it."""

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        retry_restorations()

    def _no_dependency(self, value: Any) -> Any:
        """Subclasses call this to keep a container from being wrapped, which none is here."""
        return value


class Module(AutoTrackable):
    """A named container of variables, functions and other modules."""

    _TF_MODULE_IGNORED_PROPERTIES = frozenset[str]()
    """Attributes that hold nothing of the module's. Subclasses add to them."""

    def __init__(self, name: str | None = None) -> None:
        if name is None:
            name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", type(self).__name__).lower()
        elif not (name.isascii() and name.isidentifier()):
            raise errors.BadValueError(f"{name!r} cannot name a module, as it is not a Python identifier")
        with name_scope(name) as prefix:
            self._name, self._scope_name = name, prefix  # Libraries of modules look for these.

    @property
    def name(self) -> str:
        return self._name

    @property
    def name_scope(self) -> name_scope:
        return name_scope(self._scope_name)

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

    def _flatten(
        self,
        recursive: bool = True,
        predicate: Callable[[Any], bool] | None = None,
        attribute_traversal_key: Callable[[str], Any] | None = None,
        with_path: bool = False,
        expand_composites: bool = False,
    ) -> Iterator[Any]:
        """What it holds. Subclasses call this. With paths, a thing comes once for each way to it."""
        seen: set[int] = {id(self)}

        def held(owner: Any, path: tuple[Any, ...], above: set[int]) -> Iterator[tuple[tuple[Any, ...], Any]]:
            attributes = vars(owner) if isinstance(owner, Module) else {"variables": list(owner.variables)}
            found = []
            for name in sorted(attributes.keys() - self._TF_MODULE_IGNORED_PROPERTIES, key=attribute_traversal_key):
                for steps, leaf in flatten_with_tuple_paths(attributes[name], expand_composites):
                    if with_path or id(leaf) not in seen:
                        seen.add(id(leaf))
                        found.append(((*path, name, *steps), leaf))
            yield from found
            for way, leaf in found if recursive else ():
                has_more = isinstance(leaf, Module) or (is_keras_object(leaf) and hasattr(leaf, "weights"))
                if has_more and id(leaf) not in above:
                    yield from held(leaf, way, above | {id(leaf)})

        chosen = (pair for pair in held(self, (), {id(self)}) if predicate is None or predicate(pair[1]))
        return (pair if with_path else pair[1] for pair in chosen)

    @classmethod
    def with_name_scope(cls, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def scoped(self: Module, *args: Any, **kwargs: Any) -> Any:
            with self.name_scope:
                return method(self, *args, **kwargs)

        return scoped
