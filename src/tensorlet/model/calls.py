"""The bound call of a loaded model's function."""

import functools
import weakref
from collections.abc import Hashable, Sequence
from typing import Any, cast

from tensorlet.compiler import CompiledFunction, CompilingEnvironment, Options
from tensorlet.core import dtypes, errors, registry
from tensorlet.core.apply import Mode
from tensorlet.core.dtypes import Array
from tensorlet.core.ir import Body, CallOptions, Function
from tensorlet.core.registry import Tag
from tensorlet.core.tensor import HostTensor, Tensor
from tensorlet.formats.graph.library import call_attrs
from tensorlet.formats.graph.nodes import require_ops
from tensorlet.model.closure import Closure
from tensorlet.model.originals import Twin
from tensorlet.model.placement import ResourcePlacement
from tensorlet.model.trust import confine
from tensorlet.runtime.calls import BoundCall
from tensorlet.runtime.devices import CpuDevice, DirectCall
from tensorlet.runtime.variable import Variable


class ModelCall(BoundCall):
    """A model's bound call. Directly it runs in the model's environment; as an op it takes the file policy along."""

    def __init__(self, closure: Closure, placement: ResourcePlacement, key: Hashable = None) -> None:
        """`key` tells the function from the model's others, and is the same in every copy of the model."""
        self._key = key
        self.placement = placement
        types = [param.fact.dtype for param in closure.function.params[closure.arity :]]
        captures = [
            placement.capture(value) if dtype is dtypes.resource else HostTensor(value, dtype)
            for value, dtype in zip(closure.captures, types, strict=True)
        ]
        self._values: Sequence[Array] = closure.captures
        options = placement.options
        function = closure.function if options is None else closure.function.with_options(options)
        super().__init__(function, captures, device=placement.requested_device)
        placement.on_close(self._close)

    def with_any_shapes(self) -> "ModelCall":
        """The same call, of a function that declares no shapes for its arguments."""
        function = self.function.with_shapes([None] * (len(self.function.params) - len(self.captures)))
        return ModelCall(Closure(function, self._values), self.placement)

    def variables(self) -> Sequence[Variable]:
        return self._known[0]

    def op_captures(self) -> Sequence[Tensor]:
        return self._known[1]

    @functools.cached_property
    def _known(self) -> tuple[list[Variable], list[Tensor]]:
        """Its variables and captures as users know them. A direct call is spared listing the model's variables."""
        placement, pairs = self.placement, list(zip(self._values, self.captures, strict=True))
        held = dict.fromkeys(value.item() for value, tensor in pairs if tensor.dtype is dtypes.resource)
        variables = [placement.variables[resource] for resource in held if resource in placement.variables]
        return variables, [placement.place(v) if tensor.dtype is dtypes.resource else tensor for v, tensor in pairs]

    def asks_for_device(self, mode: Mode) -> bool:
        """A custom device gets a traced function whole, so the function's nodes must not ask for it."""
        return mode.is_eager or not self.placement.is_custom

    def explain(self, error: errors.FailedPreconditionError) -> errors.OpError:
        return error if self.placement.is_closed else self.placement.stored.with_advice(error)

    @functools.cached_property
    def op_attrs(self) -> dict[str, Any]:
        files = self.placement.stored.env.files
        require_ops(self.function.op_types)
        confined = confine(self.function, files)
        return call_attrs(confined if confined is self.function else confined.with_options(self.function.options))

    def compile(self, env: CompilingEnvironment) -> CompiledFunction:
        callers, own = env.services[Options], self.function.options or CallOptions()
        options = CallOptions(own.backend or callers.backend, own.threads or callers.threads)
        return super().compile(self.placement.stored.env.with_options(options))

    def direct_call(self, cpu: CpuDevice | None, env: CompilingEnvironment) -> DirectCall:
        twin = self.placement.twin
        shared = None if twin is None else self._call_of_original(twin, cpu, env)
        if twin is None or shared is None:
            if twin and not is_repeatable(self.function):
                twin.invalidate()
            return super().direct_call(cpu, env)
        this = weakref.ref(self)

        def call(arguments: Sequence[Any]) -> Any:
            if twin.original is not None:
                return shared(arguments)
            return own()(arguments)

        @functools.cache
        def own() -> DirectCall:
            return BoundCall.direct_call(cast(ModelCall, this()), cpu, env)

        return call

    def _call_of_original(self, twin: Twin, cpu: CpuDevice | None, env: CompilingEnvironment) -> DirectCall | None:
        original = twin.original
        if original is None or self._key is None:
            return None
        key = self._key, cpu, env.services[Options]
        with original.lock:
            if key not in original.calls:
                pairs = zip(self._values, self.captures, strict=True)
                values = [twin.counterpart(value) if held.dtype is dtypes.resource else value for value, held in pairs]
                known = [value for value in values if value is not None]
                original.calls[key] = None
                if len(known) == len(values) and is_repeatable(self.function):
                    call = ModelCall(Closure(self.function, known), ResourcePlacement(original.stored))
                    original.calls[key] = call.direct_call(cpu, env)
            return original.calls[key]

    def _close(self) -> None:
        """Lets go of the graph, the weights and the plans. The next call fails, as it asks for the stored model."""
        for cached in ("op_attrs", "_known"):
            vars(self).pop(cached, None)
        self._values = ()
        super().__init__(Function(self.function.name, (), (), Body((), ())))


def is_repeatable(function: Function) -> bool:
    """Whether a call changes nothing and gives the same each time. An assertion is an effect, but gets no resource."""
    if function.tags & (Tag.RANDOM | Tag.FILES | Tag.NETWORK | Tag.BLOCKS):
        return False
    effects = [op for op in map(registry.lookup, function.op_types) if op.tags & Tag.EFFECT]
    return not any(arg.is_ref or arg.dtype is dtypes.resource for op in effects for arg in op.signature.inputs)
