"""A function with its plans: one for all sizes and, for back ends that gain by it, some for particular shapes."""

import dataclasses
import operator
import threading
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from tensorlet.compiler import backends, pipeline
from tensorlet.compiler.options import Options, options_for
from tensorlet.compiler.plan import Plan
from tensorlet.core import dtypes, errors, forks, shapes
from tensorlet.core.concurrency import BoundedCache
from tensorlet.core.dtypes import Array
from tensorlet.core.environment import Environment, Runner
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Body, CallOptions, Function, Node, Param

# Each plan holds its own packed weights. Past this much between them, a large model would take many times its size.
_MAX_SPECIALIZED_BYTES = 512 << 20
# Plans for all sizes differ in their inputs' ranks, or in the resources that they are given.
_MAX_GENERAL_PLANS = 8


class CompiledFunction:
    """Call it with flat arrays of the parameters' dtypes and declared shapes. It never changes them."""

    def __init__(self, function: Function, env: Environment, options: Options) -> None:
        self.function = function
        self.env = env
        self.options = options
        facts = [param.fact for param in function.params]
        self._open = [index for index, fact in enumerate(facts) if shapes.known(fact.shape) is None]
        self._handles = [index for index, fact in enumerate(facts) if fact.dtype is dtypes.resource]
        self.takes_handles = bool(self._handles)
        self._backend = backends.choose(options)
        self._max_specializations = (self._backend or backends.Backend).max_specializations
        self._key_of = operator.attrgetter("shape" if self._max_specializations else "ndim")
        self._plans: dict[Hashable, Plan] = {}
        self._general = BoundedCache[Hashable, Plan](_MAX_GENERAL_PLANS)
        self._lock = threading.RLock()
        forks.reset_in_children(self)

    def reset_after_fork(self) -> None:
        self._lock = threading.RLock()

    def __call__(self, *arrays: Array) -> list[Array]:
        return self.plan_for(arrays).run(*arrays)

    def plan_for(self, arrays: Sequence[Array]) -> Plan:
        key: Any = tuple([self._key_of(arrays[index]) for index in self._open])
        if self._handles:
            key = key, tuple([id(arrays[index].flat[0]) for index in self._handles])
        plan = self._plans.get(key)
        return plan if plan is not None and plan.assumptions.hold else self._find_or_compile(key, arrays)

    def compile(self, facts: Sequence[Fact]) -> Plan:
        """A plan for inputs of which this much is known."""
        return pipeline.make_plan(self.function, facts, self.env, self.options)

    def _find_or_compile(self, key: Hashable, arrays: Sequence[Array]) -> Plan:
        if len(arrays) != len(self.function.params):
            raise errors.InvalidArgumentError(f"{self.function!r} cannot take {len(arrays)} arguments")
        facts = [_fact(param.fact, array) for param, array in zip(self.function.params, arrays, strict=True)]
        if not self._max_specializations:
            facts = list(map(_with_open_sizes, self.function.params, facts))
        with self._lock:
            if key in self._plans or self._has_room():
                if key not in self._plans or not self._plans[key].assumptions.hold:
                    self._plans[key] = self.compile(facts)
                return self._plans[key]
            ranks = _ranks(facts)
            plan = self._general.get(ranks)
            if plan is None or not plan.assumptions.hold or not all(map(_covers, plan.facts, facts)):
                for other in [plan] if plan else self._plans.values():
                    if _ranks(other.facts) == ranks:
                        facts = list(map(_relax, facts, other.facts))
                plan = self._general.put(ranks, self.compile(facts))
            return plan

    def _has_room(self) -> bool:
        if len(self._plans) >= (self._max_specializations or _MAX_GENERAL_PLANS):
            return False
        if not (self._max_specializations and self._backend and self._backend.takes_open_sizes):
            return True
        return sum(plan.weight_bytes for plan in self._plans.values()) < _MAX_SPECIALIZED_BYTES


def _fact(declared: Fact, array: Array) -> Fact:
    if declared.dtype is dtypes.resource:
        return Fact.of(array, declared.dtype)
    return Fact(declared.dtype, array.shape, element=declared.element, length=declared.length)


def _with_open_sizes(param: Param, fact: Fact) -> Fact:
    """What the function declares of a parameter, and the rank where it declares none."""
    if fact.value is not None:
        return fact
    declared = param.fact.shape
    return dataclasses.replace(fact, shape=declared if param.fact.rank == fact.rank else shapes.unknown(fact.rank))


def _ranks(facts: Sequence[Fact]) -> Hashable:
    return tuple(fact.rank for fact in facts)


def _same_handle(a: Fact, b: Fact) -> bool:
    return a.value is not None and b.value is not None and a.value.flat[0] is b.value.flat[0]


def _relax(a: Fact, b: Fact) -> Fact:
    return a if _same_handle(a, b) else a.relax(b)


def _covers(general: Fact, fact: Fact) -> bool:
    return shapes.compatible(general.shape, fact.shape) and (general.value is None or _same_handle(general, fact))


def with_constants(function: Function, values: Mapping[int, Array]) -> Function:
    """The function with some parameters, such as the handles that it captured, fixed to values."""

    def body() -> Body:
        fixed = [(function.params[index], value) for index, value in values.items()]
        nodes = [Node(param.name, "Const", attrs={"value": value, "dtype": param.fact.dtype}) for param, value in fixed]
        return Body([*nodes, *function.body.nodes], function.body.results)

    params = [param for index, param in enumerate(function.params) if index not in values]
    return Function(function.name, params, function.result_dtypes, body)


class CompilingEnvironment(Environment):
    """An environment that runs functions through the compiler, with the `Options` among its services."""

    def __init__(self, options: Options, **fields: Any) -> None:
        super().__init__(**fields)
        self.services[Options] = options
        self._variants: dict[Options, CompilingEnvironment] = {}

    @property
    def threads(self) -> int:
        return self.services[Options].thread_count

    def prepare(self, function: Function) -> Runner:
        env = self.with_options(function.options)
        runners: dict[Environment, Runner] = function.runners
        # It compiles a copy: a runner that held the function which holds it would need the cycle collector.
        return runners.get(env) or runners.setdefault(env, env.compile(function.with_options(None)))

    def compile(self, function: Function) -> CompiledFunction:
        return CompiledFunction(function, self, self.services[Options])

    def with_options(self, pinned: CallOptions | None) -> "CompilingEnvironment":
        """An environment with the same state, in which these options replace its own."""
        options = pinned and options_for(self, pinned)
        if not options or options == self.services[Options]:
            return self
        variant = self._variants.get(options) or self._variants.setdefault(options, CompilingEnvironment(options))
        # Joining a cluster changes some of these.
        variant.resources, variant.files, variant.device = self.resources, self.files, self.device
        variant.services.parent, variant.node_state = self.services, self.node_state
        return variant


def compiling_environment(options: Options | None = None, **fields: Any) -> CompilingEnvironment:
    return CompilingEnvironment(options or Options(), **fields)
