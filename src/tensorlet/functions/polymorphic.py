"""Polymorphic functions: `tl.function`, which traces Python once per signature, and those restored from files."""

import functools
import operator
import threading
import types
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypedDict, Unpack, overload

import numpy as np

from tensorlet.core import dtypes, errors, nest
from tensorlet.core.apply import convert
from tensorlet.core.composites import Composite, Spec
from tensorlet.core.concurrency import BoundedCache
from tensorlet.core.specs import TensorSpec
from tensorlet.core.tensor import HostTensor, Operand, Tensor
from tensorlet.functions import wrappers
from tensorlet.functions.arguments import Parameters
from tensorlet.functions.concrete import ConcreteFunction, trace
from tensorlet.functions.wrappers import Wrapper, WrapperSpec
from tensorlet.runtime.borrowing import Borrowed, may_borrow
from tensorlet.runtime.calls import Argument
from tensorlet.runtime.devices import LocalTensor
from tensorlet.runtime.variable import name_prefix

_MAX_PLAIN_CALLS = 1024


class _Traces:
    """The traces of one function, or of one method for one object."""

    def __init__(self) -> None:
        self.parameters: Parameters | None = None
        self.by_signature: dict[Hashable, ConcreteFunction] = {}
        self.by_plain_call = BoundedCache[Hashable, ConcreteFunction](_MAX_PLAIN_CALLS)
        """By dtypes and shapes, for calls with only arrays or tensors of this process, given by position."""
        self.count = 0
        self.lock = threading.RLock()
        self.under_way: set[Hashable] = set()
        self.needs_values = False
        """Whether a trace has failed because the Python needs the value of a tensor."""


class _EmptyError(errors.FailedPreconditionError, ValueError):
    """FAILED_PRECONDITION, and also TensorFlow's ValueError."""


class PolymorphicFunction:
    """A Python function with its traces, as `tl.function` returns it."""

    def __init__(self, python: Callable[..., Any], input_signature: Sequence[Any] | None) -> None:
        if input_signature is not None and not (
            isinstance(input_signature, list | tuple)
            and all(isinstance(leaf, Spec | WrapperSpec) for leaf in nest.flatten(input_signature))
        ):
            raise errors.BadTypeError(f"input_signature must be a list of specs, not {input_signature!r}")
        functools.update_wrapper(self, python, updated=())
        self.python_function = python
        self.input_signature = None if input_signature is None else tuple(input_signature)
        self._traces = _Traces()
        self._traces_by_owner: dict[int, _Traces] = {}

    def __get__(self, owner: Any, owner_type: Any = None) -> "PolymorphicFunction":
        """As a method, it has separate traces for each object."""
        if owner is None:
            return self
        traces = self._traces_by_owner.get(id(owner))
        if traces is None:
            traces = self._traces_by_owner.setdefault(id(owner), _Traces())
            weakref.finalize(owner, self._traces_by_owner.pop, id(owner), None)
        bound = object.__new__(type(self))
        vars(bound).update(vars(self), python_function=types.MethodType(self.python_function, owner), _traces=traces)
        return bound

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        plain: list[Any] = []
        flat = []
        for arg in args:
            if type(arg) is HostTensor:
                plain += arg.dtype, arg.array.shape
            elif type(arg) is np.ndarray and not kwargs and arg.dtype.kind in "biufc":
                plain += arg.dtype, arg.shape
                arg = arg.copy()
            elif isinstance(arg, LocalTensor):
                plain += arg.dtype, arg.held.shape
            else:
                break
            flat.append(arg)
        key = tuple(plain) if len(flat) == len(args) and not kwargs else None
        if (concrete := self._traces.by_plain_call.get(key)) is not None:
            return concrete.call_flat(flat)
        concrete, arguments = self._select(args, kwargs)
        if key is not None and _takes_as_they_are(concrete, args):
            self._traces.by_plain_call.put(key, concrete)
        return concrete.call_flat(arguments)

    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> ConcreteFunction:
        """The trace for these arguments, in which a spec may stand for a tensor."""
        if self.input_signature is not None:
            traces = self._traces.by_signature
            return next(iter(traces.values()), None) or self._specialize(self.input_signature, {}, takes_specs=True)[0]
        return self._specialize(args, kwargs, takes_specs=True)[0]

    @property
    def concrete_functions(self) -> Sequence[ConcreteFunction]:
        """The traces that it has. With an `input_signature`, it always has that one."""
        return (
            [self.get_concrete_function()]
            if self.input_signature is not None
            else [*self._traces.by_signature.values()]
        )

    @property
    def parameters(self) -> Parameters:
        if self._traces.parameters is None:
            self._traces.parameters = Parameters.of(self.python_function)
        return self._traces.parameters

    def experimental_get_tracing_count(self) -> int:
        return self._traces.count

    def _select(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[ConcreteFunction, Sequence[Argument]]:
        """The trace that a call runs, and its flat arguments."""
        if self.input_signature is None:
            return self._specialize(args, kwargs, takes_specs=False)
        concrete = self.get_concrete_function()
        return concrete, concrete.match(args, kwargs)

    def _specialize(
        self, args: Sequence[Any], kwargs: dict[str, Any], *, takes_specs: bool
    ) -> tuple[ConcreteFunction, list[Argument]]:
        try:
            arguments = self.parameters.bind(args, kwargs)
        except errors.InvalidArgumentError as error:
            raise errors.BadTypeError(f"{self!r} {error.message}") from None
        specs, tensors = [], list[Argument]()
        for leaf in nest.flatten(arguments):
            if type(leaf) is np.ndarray and may_borrow(leaf):
                tensors.append(Borrowed(leaf))
                specs.append(TensorSpec(leaf.shape, dtypes.from_numpy(leaf.dtype)))
                continue
            if isinstance(leaf, (np.ndarray, np.generic)):
                leaf = convert(leaf)
            if isinstance(leaf, Tensor | Composite | Wrapper):
                tensors += wrappers.components(leaf)
                leaf = wrappers.spec_of(leaf)
            elif not takes_specs and isinstance(leaf, Spec | WrapperSpec):
                raise errors.BadValueError("a call needs values; a spec is for get_concrete_function")
            specs.append(leaf)
        key = nest.outline(arguments), *map(_key, specs)
        return self._traces.by_signature.get(key) or self._trace(key, *nest.pack_sequence_as(arguments, specs)), tensors

    def _trace(self, key: Hashable, args: Sequence[Any], kwargs: dict[str, Any]) -> ConcreteFunction:
        traces = self._traces
        with traces.lock:
            if key in traces.by_signature:
                return traces.by_signature[key]
            if key in traces.under_way:
                raise errors.BadValueError(f"{self!r} calls itself with the same signature; use tl.while_loop")
            traces.under_way.add(key)
            scope = name_prefix.set("")  # A trace serves calls from any name scope.
            try:
                concrete, creates_variables = trace(self._traceable(), args, kwargs, self.parameters)
                if creates_variables and not traces.by_signature:
                    traces.count += 1
                    concrete, creates_variables = trace(self._traceable(), args, kwargs, self.parameters)
            finally:
                name_prefix.reset(scope)
                traces.under_way.remove(key)
            if creates_variables:
                raise errors.BadValueError(
                    f"{self!r} may create variables only on its first call; create each one once and keep it"
                )
            traces.count += 1
            traces.by_signature[key] = concrete
            return concrete

    def _traceable(self) -> Callable[..., Any]:
        return self.python_function

    def pretty_printed_concrete_signatures(self, verbose: bool = True) -> str:
        return "\n\n".join(map(str, self.concrete_functions))

    def __repr__(self) -> str:
        return f"<tl.function {getattr(self, '__qualname__', self.python_function)}>"


def _takes_as_they_are(concrete: ConcreteFunction, args: Sequence[Any]) -> bool:
    """Whether each argument is one of the trace's plain tensors, with no conversion, and it takes no others."""
    specs = concrete.structured_input_signature[0]
    return len(concrete.matcher.inputs) == len(args) and all(
        type(spec) is TensorSpec and arg.dtype is (spec.dtype if isinstance(arg, Tensor) else spec.dtype.numpy)
        for spec, arg in zip(specs, args, strict=False)
    )


def _key(leaf: Any) -> Hashable:
    """Tensors count by dtype and shape, variables and unhashable objects by identity, and the rest by value.

    The trace keeps its arguments alive, so an identity is never reused.
    """
    if isinstance(leaf, TensorSpec):
        return leaf.fact.key()
    if isinstance(leaf, Operand) or not isinstance(leaf, Hashable):
        return id(leaf)
    return type(leaf), repr(leaf) if isinstance(leaf, float) else leaf


class _SavedTraces:
    """The traces of a saved function, read when they are first needed. Calling it runs the one that fits best."""

    def __init__(self, name: str, parameters: Parameters, read: Callable[[], Sequence[ConcreteFunction]]) -> None:
        self.__name__ = name
        self._parameters = parameters
        self.read = functools.cache(read)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        concrete, arguments = self.select(args, kwargs)
        return concrete.call_flat(arguments)

    def select(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[ConcreteFunction, Sequence[Argument]]:
        if not (traces := self.read()):
            raise _EmptyError(f"{self.__name__!r} is empty: it was never called before it was saved")
        fitting, reasons = [], {}
        for concrete in traces:
            try:
                fitting.append((concrete, *concrete.matcher.flatten(*self._parameters.bind(args, kwargs))))
            except errors.InvalidArgumentError as error:
                reasons[concrete] = error.message
        for concrete, _, flat in sorted(fitting, key=operator.itemgetter(1)):
            try:
                return concrete, concrete.matcher.accept(flat)
            except errors.InvalidArgumentError as error:
                reasons[concrete] = error.message
        choices = "".join(f"\n  {concrete}\n    {reasons[concrete]}" for concrete in traces)
        raise errors.BadValueError(f"{self.__name__!r} was not saved for these arguments. The choices:{choices}")


class RestoredFunction(PolymorphicFunction):
    """A saved `tf.function`. A call runs the first of its saved traces that needs the least conversion."""

    def __init__(self, name: str, parameters: Parameters, read: Callable[[], Sequence[ConcreteFunction]]) -> None:
        self._saved = _SavedTraces(name, parameters, read)
        super().__init__(self._saved, None)
        self._traces.parameters = parameters

    def __get__(self, owner: Any, owner_type: Any = None) -> PolymorphicFunction:
        return self

    @property
    def concrete_functions(self) -> Sequence[ConcreteFunction]:
        return self._saved.read()

    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> ConcreteFunction:
        """The function for these arguments or specs. Without any, the only saved trace."""
        if not args and not kwargs and len(self.concrete_functions) == 1:
            return self.concrete_functions[0]
        return super().get_concrete_function(*args, **kwargs)

    def _select(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[ConcreteFunction, Sequence[Argument]]:
        return self._saved.select(args, kwargs)

    def __repr__(self) -> str:
        return f"<function {self._saved.__name__!r} {' or '.join(map(str, self.concrete_functions))}>"


class _Hints(TypedDict, total=False):
    autograph: bool
    jit_compile: bool | None
    reduce_retracing: bool


@overload
def function(
    func: Callable[..., Any], input_signature: Sequence[Any] | None = None, **hints: Unpack[_Hints]
) -> PolymorphicFunction: ...
@overload
def function(
    func: None = None, input_signature: Sequence[Any] | None = None, **hints: Unpack[_Hints]
) -> Callable[[Callable[..., Any]], PolymorphicFunction]: ...
def function(
    func: Callable[..., Any] | None = None,
    input_signature: Sequence[Any] | None = None,
    *,
    autograph: bool = False,
    jit_compile: bool | None = None,
    reduce_retracing: bool = False,
) -> Any:
    """Compiles a Python function of tensors. It is traced once for each set of dtypes, shapes and Python values.

    With `input_signature` it is traced only once. Python's `if` and `while` run during the trace, so decisions that
    depend on tensors need `tl.cond` and `tl.while_loop`. The other options are TensorFlow's, and change nothing here.
    """
    if func is None:
        return functools.partial(PolymorphicFunction, input_signature=input_signature)
    return PolymorphicFunction(func, input_signature)
