"""Concrete functions: one trace each, made from Python or read from a file."""

import collections
import dataclasses
import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tensorlet import proto
from tensorlet.core import composites, errors, nest
from tensorlet.core.apply import convert
from tensorlet.core.composites import Composite
from tensorlet.core.facts import Fact
from tensorlet.core.ir import Function
from tensorlet.core.shapes import TensorShape
from tensorlet.core.specs import TensorSpec
from tensorlet.core.tensor import Tensor
from tensorlet.core.tracing import Traced
from tensorlet.formats.graph import write_function
from tensorlet.functions import wrappers
from tensorlet.functions.arguments import Input, Matcher, Parameters, respell, show
from tensorlet.functions.tracing import PythonTrace
from tensorlet.functions.wrappers import Wrapper, WrapperSpec, fill, flat_specs
from tensorlet.runtime.calls import Argument, BoundCall
from tensorlet.runtime.variable import Variable

GRAPH_VIEWERS: list[Callable[["ConcreteFunction"], Any]] = []
"""Filled by `tensorlet.compat`, since graphs are in a higher layer."""


class ConcreteFunction:
    """A function for one signature.

    `structured_input_signature` is `(args, kwargs)` with a spec for each tensor, and `structured_outputs` holds a spec
    or None for each result. Its graph takes the plain tensors of the first, and then `captured_inputs`.
    """

    def __init__(
        self,
        parameters: Parameters,
        inputs: tuple[tuple[Any, ...], dict[str, Any]],
        outputs: Any,
        bind: Callable[[], BoundCall],
        flat_names: Sequence[str] | None = None,
    ) -> None:
        """`bind` is called when the graph is first needed. With `flat_names`, a call may give the plain tensors."""
        self.parameters = parameters
        self.structured_input_signature = inputs
        self.structured_outputs = outputs
        self._bind = bind
        self._flat_names = flat_names

    @functools.cached_property
    def bound_call(self) -> BoundCall:
        return self._bind()

    @functools.cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.parameters.positional, *self.structured_input_signature)

    @property
    def ir_function(self) -> Function:
        function: Function = self.bound_call.op_attrs["f"]
        return function

    @property
    def name(self) -> str:
        return self.ir_function.name

    @property
    def function_def(self) -> proto.FunctionDef:
        return write_function(self.ir_function)

    @functools.cached_property
    def inputs(self) -> list[Any]:
        """Symbolic tensors for its flat arguments and then its captures, which tell their names, dtypes and shapes."""
        return _symbolic([*_named(self.matcher), *(("unknown", tensor.fact) for tensor in self.captured_inputs)])

    @functools.cached_property
    def outputs(self) -> list[Any]:
        return _symbolic([("Identity", spec.fact) for spec in flat_specs(self.structured_outputs)])

    @functools.cached_property
    def graph(self) -> Any:
        """A graph with its nodes, to look at. Programs on `tensorlet.compat` expect one."""
        if not GRAPH_VIEWERS:
            raise AttributeError("a function has a graph only under tensorlet.compat")
        return GRAPH_VIEWERS[0](self)

    @property
    def output_shapes(self) -> Any:
        return nest.map_structure(lambda spec: spec and TensorShape(spec.shape), self.structured_outputs)

    @property
    def output_dtypes(self) -> Any:
        return nest.map_structure(lambda spec: spec and spec.dtype, self.structured_outputs)

    def pretty_printed_signature(self, verbose: bool = True) -> str:
        return str(self)

    @property
    def captured_inputs(self) -> list[Tensor]:
        return list(self.bound_call.op_captures())

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(self.bound_call.variables())

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.variables if variable.trainable)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Takes the Python function's arguments. Those that held no tensors in the trace may be left out."""
        return self.call_flat(self.match(args, kwargs))

    def match(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Argument]:
        """The checked plain tensors of a call."""
        try:
            return self.matcher.accept(self.matcher.flatten(*self.optional_parameters.bind(args, kwargs))[1])
        except errors.InvalidArgumentError as error:
            try:
                return self._match_flat(args, kwargs)
            except errors.InvalidArgumentError:
                raise errors.BadTypeError(f"{self!r}: {error.message}") from None

    def call_flat(self, arguments: Sequence[Argument]) -> Any:
        """Takes the checked plain tensors, and gives the structured results."""
        results = iter(self.bound_call.run(arguments))
        outputs = self.structured_outputs
        return next(results) if type(outputs) is TensorSpec else fill(outputs, results)

    @functools.cached_property
    def optional_parameters(self) -> Parameters:
        """Its parameters, with the Python values of the trace as defaults."""
        given, keywords = self.parameters, self.structured_input_signature[1]
        fixed = {name: held for name, held in self.matcher.named if not flat_specs(held)}
        keyword_only = list(dict.fromkeys([*given.keyword_only, *(key for key in keywords if key in fixed)]))
        return dataclasses.replace(given, keyword_only=keyword_only, defaults={**given.defaults, **fixed})

    def _match_flat(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Argument]:
        if self._flat_names is None:
            raise errors.BadTypeError("it takes no flat arguments")
        values, _ = Parameters(self._flat_names, varargs=None, varkw=None).bind(args, respell(kwargs, self._flat_names))
        call = self.bound_call
        params = call.function.params[: len(call.function.params) - len(call.captures)]
        if len(values) != len(params):
            raise errors.BadTypeError("these are not its flat arguments")
        # A function that was made from a TF1 graph has no specs.
        checks = self.matcher.inputs or [Input("an argument", TensorSpec(None, param.fact.dtype)) for param in params]
        return [check.accept(value) for check, value in zip(checks, values, strict=True)]

    def __str__(self) -> str:
        return f"({self.matcher}) -> {show(self.structured_outputs)}"

    def __repr__(self) -> str:
        return f"<ConcreteFunction {self}>"


def _named(matcher: Matcher) -> list[tuple[str, Fact]]:
    return [(spec.name or name, spec.fact) for name, held in matcher.named for spec in flat_specs(held)]


def _symbolic(named: Sequence[tuple[str, Fact]]) -> list[Tensor]:
    finished, counts, tensors = PythonTrace("function"), collections.Counter[str](), list[Tensor]()
    with finished.recording():
        for name, fact in named:
            tensors.append(Traced(finished, (f"{name}_{counts[name]}" if counts[name] else name, 0), fact))
            counts[name] += 1
    return tensors


def trace(
    python: Callable[..., Any],
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] = {},
    parameters: Parameters | None = None,
) -> tuple[ConcreteFunction, bool]:
    """Traces a Python function on bound arguments that hold specs. Also gives whether it created variables."""
    name = re.sub(r"\W", "", getattr(python, "__name__", type(python).__name__), flags=re.ASCII)
    recording, inputs = PythonTrace(f"__traced_{name}"), (tuple(args), dict(kwargs))
    parameters, tensors = parameters or Parameters.of(python), []
    for label, fact in _named(Matcher(parameters.positional, *inputs)):
        tensors.append(recording.parameter(fact))
        tensors[-1].label = label
    with recording.recording():
        args, kwargs = fill(inputs, iter(tensors))
        outputs = nest.map_structure(
            lambda value: value if value is None or isinstance(value, Composite | Wrapper) else convert(value),
            python(*args, **kwargs),
        )
        leaves = [leaf for leaf in nest.flatten(outputs) if leaf is not None]
        function = recording.finish([tensor for leaf in leaves for tensor in wrappers.components(leaf)])
    call = BoundCall(function, list(recording.captures), tuple(recording.variables.values()))
    specs = nest.map_structure(lambda value: None if value is None else _output_spec(value), outputs)
    concrete = ConcreteFunction(parameters, inputs, specs, lambda: call)
    return concrete, recording.creates_variables


def _output_spec(value: Tensor | Composite | Wrapper) -> composites.Spec | WrapperSpec:
    return TensorSpec.from_tensor(value) if isinstance(value, Tensor) else wrappers.spec_of(value)
