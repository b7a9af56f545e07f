"""The short way to call a function on a GPU. Placing hundreds of variables anew would take longer than the call."""

from collections.abc import Sequence
from typing import Any

from tensorlet.core import dtypes
from tensorlet.core.apply import current_mode, state
from tensorlet.core.cancellation import current_step
from tensorlet.core.ir import Function
from tensorlet.core.tensor import Tensor
from tensorlet.runtime.context import Context
from tensorlet.runtime.devices import DirectCall


class DirectRoute:
    """Calls a function with its captures, or gives None where the call has to be placed, queued or recorded."""

    def __init__(self, function: Function, captures: Sequence[Tensor], device: str = "") -> None:
        """`device` is the one to ask for outside every scope."""
        self._device = device
        self._function = function
        self._captures = captures
        own = function.params[: len(function.params) - len(captures)]
        self._is_plain = not function.devices and all(param.fact.dtype is not dtypes.resource for param in own)
        self._last: tuple[Context | None, str, DirectCall | None] = (None, "", None)
        self._calls: dict[Any, DirectCall | None] = {}

    def __call__(self, arguments: Sequence[Any]) -> list[Tensor] | None:
        """An argument is a tensor, or an array that nothing will change."""
        context = current_mode()
        if type(context) is not Context or not context._is_unobserved():
            return None
        last_context, scope, call = self._last
        if context is not last_context or state.device != scope:
            call = self._prepare(context)
            self._last = context, state.device, call
        if call is None:
            return None
        current_step().check()
        return call(arguments)

    def _prepare(self, context: Context) -> DirectCall | None:
        if not self._is_plain:
            return None
        home = context._devices.place(state.device or self._device, self._captures)
        if home not in self._calls:
            self._calls = {home: home.direct_call(self._function, self._captures)}
        return self._calls[home]
