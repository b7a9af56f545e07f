"""`tf.function`: a polymorphic function whose Python may branch and loop on tensors."""

import functools
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from tensorlet.core import nest
from tensorlet.core.apply import convert, current_mode
from tensorlet.core.composites import Composite
from tensorlet.functions import autograph
from tensorlet.functions.arguments import Matcher
from tensorlet.functions.concrete import ConcreteFunction
from tensorlet.functions.polymorphic import PolymorphicFunction
from tensorlet.functions.wrappers import Wrapper, fill


class EagerFallbackWarning(UserWarning):
    """A function could not be traced, so it runs one op at a time."""


class ConvertedFunction(PolymorphicFunction):
    """Its Python is converted for the trace. If that still needs a tensor's value, calls run it eagerly instead."""

    all_run_eagerly = False

    def __init__(
        self, python: Callable[..., Any], input_signature: Sequence[Any] | None, converts: bool = True
    ) -> None:
        super().__init__(python, input_signature)
        self._converts = converts

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        traces = self._traces
        if ConvertedFunction.all_run_eagerly:
            return self.python_function(*args, **kwargs)
        if not (traces.needs_values and current_mode().is_eager):
            try:
                return super().__call__(*args, **kwargs)
            except Exception as error:
                if not (traces.needs_values and current_mode().is_eager):
                    raise
                message = f"{self!r} cannot be traced, so it runs eagerly, which is slower: {error}"
                warnings.warn(message, EagerFallbackWarning, stacklevel=2)
        return self._run_eagerly(args, kwargs)

    def _trace(self, key: Hashable, args: Sequence[Any], kwargs: dict[str, Any]) -> ConcreteFunction:
        try:
            with autograph.tracking_losses():
                return super()._trace(key, args, kwargs)
        except Exception as error:
            self._traces.needs_values |= self._converts and autograph.needs_values(error)
            raise

    def _traceable(self) -> Callable[..., Any]:
        return autograph.convert(self.python_function) if self._converts else self.python_function

    def _run_eagerly(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Its arguments and results become tensors, as they would for a trace."""
        if self.input_signature is None:
            args, kwargs = nest.map_structure(functools.partial(_tensor_if, (np.ndarray, np.generic)), (args, kwargs))
        else:
            specs = self.parameters.bind(self.input_signature, {})
            matcher = Matcher(self.parameters.positional, *specs)
            flat = matcher.accept(matcher.flatten(*self.parameters.bind(args, kwargs))[1])
            args, kwargs = fill(specs, (convert(getattr(value, "array", value)) for value in flat))
        results = self.python_function(*args, **kwargs)
        return nest.map_structure(
            lambda leaf: leaf if isinstance(leaf, Composite | Wrapper | None) else convert(leaf), results
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts with no traces."""
        return type(self), (self.python_function, self.input_signature, self._converts)

    def __repr__(self) -> str:
        return super().__repr__().replace("<tl.", "<tf.", 1)


def _tensor_if(kinds: tuple[type, ...], leaf: Any) -> Any:
    return convert(leaf) if isinstance(leaf, kinds) else leaf
