"""A signature: a function of a model with named inputs and outputs."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tensorlet.core import dtypes, errors, shapes
from tensorlet.core.cancellation import Step
from tensorlet.core.dtypes import Array
from tensorlet.core.environment import Runner
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Function
from tensorlet.core.tensor import HostTensor, Tensor, to_array
from tensorlet.formats.graph.nodes import parse_edge
from tensorlet.model.stored_model import StoredModel


class Signature:
    """Call it with keywords, or with one mapping. It returns a dict of tensors."""

    def __init__(
        self,
        model: StoredModel,
        name: str,
        inputs: Mapping[str, str],
        outputs: Mapping[str, str],
        targets: Sequence[str] = (),
        timeout: float | None = None,
    ) -> None:
        self._model = model
        self._name = name
        self._inputs = inputs
        self._outputs = outputs
        self._targets = targets
        self._timeout = timeout
        # Several keys may name one tensor. The last of them feeds it.
        self._feeding_keys = list({parse_edge(tensor): key for key, tensor in inputs.items()}.values())

    @functools.cached_property
    def _function(self) -> Function:
        feeds = [self._inputs[key] for key in self._feeding_keys]
        return self._model.prune(feeds, list(self._outputs.values()), self._targets)

    @functools.cached_property
    def _run(self) -> Runner:
        return self._model.env.prepare(self._function)

    def __call__(self, mapping: Mapping[str, Any] | None = None, /, **keywords: Any) -> dict[str, Tensor]:
        given = {**mapping, **keywords} if mapping else keywords
        if given.keys() != self._inputs.keys():
            raise errors.InvalidArgumentError(
                f"{self._name} takes the inputs {errors.choices(self._inputs)}, but got {errors.choices(given)}"
            )
        function = self._function
        arrays = [_checked(key, given[key], p.fact) for key, p in zip(self._feeding_keys, function.params, strict=True)]
        if self._timeout is None:
            results = self._run(*arrays)
        else:
            with Step(self._timeout):
                results = self._run(*arrays)
        return dict(zip(self._outputs, map(HostTensor, results, function.result_dtypes), strict=True))


def _checked(key: str, value: Any, declared: Fact) -> Array:
    dtype = declared.dtype
    if type(value) is np.ndarray and value.dtype == dtype.numpy and dtype is not dtypes.string:
        array = value.copy()
    else:
        try:
            array, _ = to_array(value._host() if isinstance(value, Tensor) else value, dtype)
        except errors.InvalidArgumentError as error:
            raise errors.InvalidArgumentError(f"input {key!r}: {error.message}") from None
    if not shapes.compatible(declared.shape, array.shape):
        expected, got = shapes.show(declared.shape), shapes.show(array.shape)
        raise errors.InvalidArgumentError(f"input {key!r} must have the shape {expected}, not {got}")
    return array
