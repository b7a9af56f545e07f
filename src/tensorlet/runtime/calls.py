"""The bound call: how signatures, restored and traced functions and sessions all call a function."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from tensorlet.compiler import CompiledFunction, CompilingEnvironment, with_constants
from tensorlet.compiler.plan import Plan
from tensorlet.core import dtypes, errors, registry
from tensorlet.core.apply import Mode, current_mode, default_mode, device, emit, state
from tensorlet.core.cancellation import UNBOUNDED, Step, current_step
from tensorlet.core.dtypes import Array
from tensorlet.core.ir import Function
from tensorlet.core.tensor import HostTensor, Tensor
from tensorlet.formats.graph.library import call_attrs
from tensorlet.runtime.borrowing import Borrowed, owned, run_borrowing
from tensorlet.runtime.context import Context, default_context
from tensorlet.runtime.devices import CpuDevice, Device, DirectCall
from tensorlet.runtime.variable import Variable

Argument: TypeAlias = Array | Borrowed | Tensor
"""A checked value. A plain array must never change again, since a result or a variable may come to share its memory."""


class BoundCall:
    """A function with the tensors that it captured, which are its last arguments, and the device that it asks for.

    A call goes straight to a compiled plan unless it has to be recorded, queued or spread over devices. Then it is an
    op like any other. The function carries its own options, so they hold either way.
    """

    def __init__(
        self, function: Function, captures: Sequence[Tensor] = (), variables: Sequence[Variable] = (), device: str = ""
    ) -> None:
        self.function = function
        self.captures = captures
        self._variables = variables
        self._device = device
        self._timeout = function.options and function.options.timeout
        self._direct: dict[Device, DirectCall | None] = {}
        self._compiled: CompiledFunction | None = None
        self._last: tuple[Any, str, DirectCall | None] = None, "", None
        """The context and the device scope of the latest call, and the direct call for those."""

    def run(self, arguments: Sequence[Argument], is_timed: bool = False) -> Iterable[Tensor]:
        """Calls the function. A small one takes microseconds, so this path makes as few Python calls as it can."""
        if self._timeout and not is_timed:
            with Step(self._timeout):
                return self.run(arguments, True)
        try:
            context = state.mode or default_mode()
            if type(context) is Context and context.runs_at_once():
                last_context, scope, direct = self._last
                if context is not last_context or state.device != scope:
                    direct = self._find_direct(context)
                if direct is not None:
                    if (step := current_step()) is not UNBOUNDED:
                        step.check()
                    if (results := direct(arguments)) is not None:
                        return results
            return self._run_as_op(owned(arguments))
        except errors.FailedPreconditionError as error:
            raise self.explain(error) from None

    def precompile(self, arrays: Sequence[Array]) -> None:
        """Makes the plan that a direct call on a CPU would use for these arguments, and runs none of it."""
        if self._find_direct(default_context()) and self._compiled:
            self._compiled.plan_for(arrays)

    def variables(self) -> Sequence[Variable]:
        """The variables that the function uses."""
        return self._variables

    def op_captures(self) -> Sequence[Tensor]:
        """The captures as the very tensors that tapes and traces know."""
        return self.captures

    def asks_for_device(self, mode: Mode) -> bool:
        """Whether the op is put on the call's own device in this mode."""
        return True

    def explain(self, error: errors.FailedPreconditionError) -> errors.OpError:
        return error

    @functools.cached_property
    def op_attrs(self) -> dict[str, Any]:
        """The attributes of the op that calls the function, on any device."""
        return call_attrs(self.function)

    def compile(self, env: CompilingEnvironment) -> CompiledFunction:
        """The function of its arguments alone, for a CPU with this environment."""
        first = len(self.function.params) - len(self.captures)
        values = {index: tensor.host_array() for index, tensor in enumerate(self.captures, first)}
        return env.with_options(self.function.options).compile(with_constants(self.function, values))

    def direct_call(self, cpu: CpuDevice | None, env: CompilingEnvironment) -> Callable[[Sequence[Any]], Any]:
        """The fast path on a CPU. It takes arrays and host tensors, and gives None for any other argument.

        The results are tensors on `cpu` or, without one, a list of arrays.
        """
        compiled, types = self.compile(env), self.function.result_dtypes
        self._compiled = compiled
        last: tuple[Any, Plan | None] = None, None
        label = [cpu.name if cpu else ""] * len(types)

        def call(arguments: Sequence[Any]) -> Iterable[Tensor] | list[Array] | None:
            nonlocal last, label
            arrays, shapes, borrowed = [], [], []
            for value in arguments:
                if type(value) is not np.ndarray:
                    if type(value) is Borrowed:
                        borrowed.append(value.array)
                    elif type(value) is not HostTensor:
                        return None
                    value = value.array
                arrays.append(value)
                shapes.append(value.shape)
            last_shapes, plan = last
            if plan is None or shapes != last_shapes or not plan.assumptions.hold:
                plan = compiled.plan_for(arrays)
                last = None if compiled.takes_handles else shapes, plan
            results = run_borrowing(plan, arrays, borrowed) if borrowed else plan.run(*arrays)
            if cpu is None:
                return results
            if label and label[0] is not cpu.name:  # Joining a cluster renames it.
                label = [cpu.name] * len(types)
            return map(HostTensor, results, types, label)

        return call

    def _find_direct(self, context: Context) -> DirectCall | None:
        devices, function, direct = context.device_set, self.function, None
        own = function.params[: len(function.params) - len(self.captures)]
        if not function.devices and all(param.fact.dtype is not dtypes.resource for param in own):
            home = devices.place(state.device or self._device, self.captures)
            if home not in self._direct:
                self._direct = {other: call for other, call in self._direct.items() if other in devices}
                if not isinstance(home, CpuDevice):
                    call = home.direct_call(self.op_attrs["f"], self.captures)
                    self._direct[home] = None if call is None else lambda arguments: call(owned(arguments))
                elif all(
                    type(tensor) is HostTensor
                    and (tensor.dtype is not dtypes.resource or devices.holder(tensor) is home)
                    for tensor in self.captures
                ):
                    self._direct[home] = self.direct_call(home, home.env)
            direct = self._direct.get(home)
        self._last = context, state.device, direct
        return direct

    def _run_as_op(self, arguments: Sequence[Array | Tensor]) -> list[Tensor]:
        mode, attrs = current_mode(), self.op_attrs
        for variable in self.variables():
            variable.note_use()
        asks = self._device and not state.device and self.asks_for_device(mode)
        with device(self._device) if asks else contextlib.nullcontext():
            inputs = [
                mode.make_constant(value, param.fact.dtype) if isinstance(value, np.ndarray) else value
                for value, param in zip(arguments, self.function.params, strict=False)
            ]
            return emit(registry.lookup("StatefulPartitionedCall"), [*inputs, *self.op_captures()], attrs)
