"""Signatures: functions cut from a model's graph, with named inputs and outputs."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tensorlet import proto
from tensorlet.core import dtypes, errors
from tensorlet.core.composites import CompositeSpec, SparseTensorSpec, Spec, describe, fill, flat_specs
from tensorlet.core.registry import Kind
from tensorlet.core.specs import TensorSpec
from tensorlet.core.tensor import Tensor
from tensorlet.core.tensor_proto import decode_shape, decode_tensor
from tensorlet.formats.graph import StoredGraph
from tensorlet.formats.graph.nodes import output_types, parse_edge
from tensorlet.functions.arguments import Input, Parameters, respell, split
from tensorlet.functions.concrete import ConcreteFunction
from tensorlet.model import structures
from tensorlet.model.calls import ModelCall
from tensorlet.model.placement import ResourcePlacement
from tensorlet.runtime.calls import Argument


class Port(NamedTuple):
    """An input or an output: the tensors of the graph that make it up, and what the file says of them."""

    tensors: Sequence[str]
    hint: Spec | None = None

    @classmethod
    def read(cls, info: proto.TensorInfo) -> "Port":
        if info.HasField("composite_tensor"):
            spec = structures.decode_spec(info.composite_tensor.type_spec)
            if len(flat_specs(spec)) != len(info.composite_tensor.components):
                raise errors.InvalidArgumentError(f"a signature lists the wrong number of tensors for {describe(spec)}")
            return cls([part.name for part in info.composite_tensor.components], spec)
        shape = decode_shape(info.tensor_shape) if info.HasField("tensor_shape") else None
        if info.HasField("coo_sparse"):
            parts = info.coo_sparse
            names = [parts.indices_tensor_name, parts.values_tensor_name, parts.dense_shape_tensor_name]
            return cls(names, SparseTensorSpec(shape, dtypes.from_number(info.dtype)))
        return cls([info.name], TensorSpec(shape, dtypes.from_number(info.dtype)) if info.dtype else None)


class Signature(ConcreteFunction):
    """A function cut from a graph. It takes keywords, or one mapping for names such as "x:0", and returns a dict."""

    def __init__(
        self,
        placement: ResourcePlacement,
        name: str,
        inputs: Mapping[str, Port],
        outputs: Mapping[str, Port],
        *,
        targets: Sequence[str] = (),
        defaults: Mapping[str, Any] | None = None,
        positional: bool = False,
    ) -> None:
        options: dict[str, Any] = {"targets": targets, "defaults": defaults, "positional": positional}
        self._recipe: tuple[Callable[..., Signature], tuple[Any, ...]]
        self._recipe = functools.partial(Signature, **options), (placement, name, inputs, outputs)
        self._label = name
        self._input_keys = inputs.keys()
        self._output_keys = tuple(outputs)
        self._defaults = defaults or {}
        self._positional = list(inputs) if positional or len(inputs) == 1 else []
        self._composite_inputs = {key: p.hint for key, p in inputs.items() if isinstance(p.hint, CompositeSpec)}
        self._has_composite_outputs = any(isinstance(port.hint, CompositeSpec) for port in outputs.values())
        # Several keys may name one tensor. The last of them feeds it.
        self._feeds = {
            parse_edge(tensor): (key, part) for key, port in inputs.items() for part, tensor in enumerate(port.tensors)
        }
        feeds = [inputs[key].tensors[part] for key, part in self._feeds.values()]
        self.fetches = fetches = [tensor for port in outputs.values() for tensor in port.tensors]
        """The names of the graph's tensors that it gives."""
        hints = {tensors[0]: hint.dtype for tensors, hint in inputs.values() if isinstance(hint, TensorSpec)}

        @functools.cache
        def bind() -> ModelCall:
            key = tuple(feeds), tuple(fetches), tuple(targets), tuple(hints.items())
            return ModelCall(placement.stored.prune(feeds, fetches, targets, feed_dtypes=hints), placement, key)

        def spec(key: str, port: Port) -> Spec:
            if (found := _spec(placement.stored.graph, key, port)) is not None:
                return found
            # Only the nodes that read it can tell the dtype, or else cutting the function says what is wrong.
            function, edge = bind().function, parse_edge(port.tensors[0])
            return TensorSpec(None, function.params[list(self._feeds).index(edge)].fact.dtype, key)

        takes, gives = ({key: spec(key, port) for key, port in ports.items()} for ports in (inputs, outputs))
        super().__init__(Parameters(varargs=None), ((), takes), gives, bind)

    @property
    def defaults(self) -> Mapping[str, Any]:
        """The values of the inputs that a call may leave out."""
        return self._defaults

    def parameter_of(self, key: str) -> int | None:
        """Which parameter of its function a dense input feeds, if any."""
        fed = list(self._feeds.values())
        return fed.index((key, 0)) if (key, 0) in fed else None

    @functools.cached_property
    def _checks(self) -> list[tuple[Any, Any]]:
        """For each parameter of the function, where its value is among the arguments, and what accepts it."""
        checks = []
        for (key, part), param in zip(self._feeds.values(), self.bound_call.function.params, strict=False):
            check = Input(f"input {key!r} of {self._label}", TensorSpec(param.fact.shape, param.fact.dtype))
            checks.append(((key, part) if key in self._composite_inputs else key, check.accept))
        return checks

    def __call__(self, /, *args: Any, **keywords: Any) -> dict[str, Any]:
        results = self.bound_call.run(self.match(args, keywords))
        if not self._has_composite_outputs:
            return dict(zip(self._output_keys, results))  # noqa: B905 (the keyword takes a tenth of the overhead)
        return self._fill(iter(results))

    def match(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Argument]:
        given: Mapping[Any, Any] = kwargs
        if args:
            is_plain = len(args) == 1 and type(args[0]) is dict and not kwargs
            given = args[0] if is_plain else self._by_name(args, kwargs)
        if self._composite_inputs or given.keys() != self._input_keys:
            given = self._complete(given)
        arguments = []
        for key, accept in self._checks:
            arguments.append(accept(given[key]))
        return arguments

    def with_any_shapes(self) -> "Signature":
        """A twin that, like a session in TensorFlow's C++, leaves it to the ops to refuse an input's shape."""
        make, arguments = self._recipe
        twin, call = make(*arguments), self.bound_call
        assert isinstance(call, ModelCall)
        twin._recipe = Signature.with_any_shapes, (self,)
        twin.bound_call = call.with_any_shapes()
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recipe

    def call_flat(self, arguments: Sequence[Argument]) -> dict[str, Any]:
        return self._fill(iter(self.bound_call.run(arguments)))

    def _fill(self, results: Iterator[Tensor]) -> dict[str, Any]:
        return {key: fill(spec, results) for key, spec in self.structured_outputs.items()}

    def _by_name(self, args: Sequence[Any], keywords: Mapping[str, Any]) -> Mapping[str, Any]:
        if len(args) == 1 and isinstance(args[0], Mapping):
            named = args[0]
        elif len(args) <= len(self._positional):
            named = dict(zip(self._positional, args, strict=False))
        else:
            raise errors.BadTypeError(f"{self._label} takes its inputs by name: {self._describe_inputs()}")
        if twice := [key for key in keywords if key in named]:
            raise errors.BadTypeError(f"{self._label} got {errors.choices(twice)} twice")
        return {**named, **keywords} if keywords else named

    def _complete(self, given: Mapping[str, Any]) -> dict[Any, Any]:
        """Adds defaults, and takes sparse and ragged values apart."""
        given = respell(given, list(self._input_keys))
        values: dict[Any, Any] = {**self._defaults, **given}
        for key, spec in self._composite_inputs.items():
            # TensorFlow also takes the parts one by one, under these names.
            parts = enumerate(spec.components)
            names = [f"{key}_{part if isinstance(spec, SparseTensorSpec) else f'component_{n}'}" for n, part in parts]
            if key not in values and all(name in values for name in names):
                values[key] = [values.pop(name) for name in names]
            elif key in values:
                values[key] = split(f"input {key!r} of {self._label}", spec, values[key])
        faults = {
            "has no input": [key for key in given if key in values and key not in self._input_keys],
            "is missing": [key for key in self._input_keys if key not in values],
        }
        if problem := " and ".join(f"{fault} {errors.choices(keys)}" for fault, keys in faults.items() if keys):
            raise errors.BadTypeError(f"{self._label} {problem}; its inputs are {self._describe_inputs()}")
        return values | {(key, n): part for key in self._composite_inputs for n, part in enumerate(values[key])}

    def _describe_inputs(self) -> str:
        return _describe(self.structured_input_signature[1]) or "none"

    def __repr__(self) -> str:
        inputs, outputs = _describe(self.structured_input_signature[1]), _describe(self.structured_outputs)
        return f"<{self._label} ({inputs}) -> {{{outputs}}}>"


def _spec(graph: StoredGraph, key: str, port: Port) -> Spec | None:
    """A placeholder's own dtype and shape are binding. The signature's are only hints, and are often stale."""
    hint, (name, index) = port.hint, parse_edge(port.tensors[0])
    if isinstance(hint, CompositeSpec):
        return hint
    with contextlib.suppress(errors.OpError, IndexError):  # A call reports it.
        node = graph.node(name)
        if node.kind is Kind.PLACEHOLDER:
            shape = node.attrs.get("shape")
            return TensorSpec(hint.shape if shape is None and hint else shape, node.attrs["dtype"], key)
        if hint is None:
            return TensorSpec(None, output_types(node)[index][0], key)
    return hint and TensorSpec(hint.shape, hint.dtype, key)


def _describe(specs: Mapping[str, Spec]) -> str:
    return ", ".join(f"{key!r}: {describe(spec)}" for key, spec in specs.items())


class MissingSignatureError(errors.NotFoundError, KeyError):
    """NOT_FOUND, and also what a mapping raises."""

    def __str__(self) -> str:
        return self.message


class Signatures(Mapping[str, Signature]):
    """A model's signatures by name, each read when it is first asked for."""

    def __init__(self, placement: ResourcePlacement) -> None:
        self._placement = placement
        stored = placement.stored.meta_graph.signature_def
        self._names = [name for name in sorted(stored) if not name.startswith("__saved_model_")]
        self._read: dict[str, Signature] = {}

    def __getitem__(self, name: str) -> Signature:
        return self._read.get(name) or self._read.setdefault(name, self._signature(name))

    def _signature(self, name: str) -> Signature:
        if name not in self._names:
            has_objects = not self._placement.objects.is_empty
            instead = "call the model or one of its functions" if has_objects else "name tensors to feed and fetch"
            advice = f"it has {errors.choices(self)}" if self else f"it has none, so {instead}"
            raise MissingSignatureError(f"the model has no signature {name!r}; {advice}")
        definition = self._placement.stored.meta_graph.signature_def[name]
        inputs, outputs = (
            {key: Port.read(infos[key]) for key in sorted(infos)} for infos in (definition.inputs, definition.outputs)
        )
        defaults = {key: decode_tensor(value) for key, value in definition.defaults.items()}
        return Signature(self._placement, f"signature {name!r}", inputs, outputs, defaults=defaults)

    def __reduce__(self) -> tuple[Any, ...]:
        return Signatures, (self._placement,)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<signatures {errors.choices(self)}>"
