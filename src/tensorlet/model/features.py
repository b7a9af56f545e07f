"""The features of the tf.Examples that a function parses, read from its graph."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from tensorlet import proto
from tensorlet.core import dtypes, errors, registry, shapes
from tensorlet.core.dtypes import Array, DType
from tensorlet.core.inference import evaluate
from tensorlet.core.ir import Edge, Function, Node
from tensorlet.core.registry import Kind
from tensorlet.core.replay import nested_call
from tensorlet.core.shapes import Shape
from tensorlet.core.signature import as_text
from tensorlet.core.specs import TensorSpec
from tensorlet.functions.concrete import ConcreteFunction
from tensorlet.model.signatures import Signature

KINDS = {dtypes.string: "bytes_list", dtypes.float32: "float_list", dtypes.int64: "int64_list"}
_PARSERS = frozenset({"ParseExample", "ParseExampleV2", "ParseSingleExample"})
_PARSERS |= {"ParseExampleDataset", "ParseExampleDatasetV2", "ExperimentalParseExampleDataset"}
# What a record may pass through on its way to the parser, besides identities, calls and loops.
_CARRIERS = frozenset(
    {"Reshape", "Squeeze", "ExpandDims", "Pack", "Unpack", "Slice", "StridedSlice", "GatherV2", "EnsureShape"}
    | {"PlaceholderWithDefault", "StopGradient", "TensorListFromTensor", "TensorListGetItem"}
)


@dataclasses.dataclass(frozen=True, eq=False)
class Feature:
    dtype: DType
    shape: Shape = (None,)
    """That of one record's values. An open first size takes any number, none included."""
    default: Array | None = None
    is_required: bool = False
    is_dense: bool = False

    @property
    def size(self) -> int | None:
        """How many values a record has, if that is fixed."""
        return shapes.size(self.shape)

    @property
    def step(self) -> int:
        """The number of a record's values is a multiple of this."""
        return math.prod(1 if size is None else size for size in self.shape or ())


Features: TypeAlias = Mapping[str, Feature]


def example_features(function: ConcreteFunction) -> dict[str, Features]:
    """For each input of a signature that it parses as tf.Examples, their features by name."""
    body = function.bound_call.function
    if not isinstance(function, Signature) or body.op_types.isdisjoint(_PARSERS):
        return {}
    found: dict[str, Features] = {}
    for key, spec in function.structured_input_signature[1].items():
        index = function.parameter_of(key)
        if isinstance(spec, TensorSpec) and spec.dtype is dtypes.string and index is not None:
            captures = [None if t.dtype is dtypes.resource else t.host_array() for t in function.bound_call.captures]
            known: list[Any] = [None] * (len(body.params) - len(captures)) + captures
            known[index] = _RECORDS
            if (features := (walk := _Walk()).features(body, known)) and not walk.is_obscure:
                found[key] = dict(sorted(features.items()))
    return found


def all_features(function: Function) -> Features:
    """Those of every parser in a function and its callees, wherever its records come from."""
    walk = _Walk(notes_every_parser=True)
    return {key: feature for part in function.reachable() for key, feature in walk.features(part, []).items()}


def encode_example(values: Mapping[str, Array]) -> bytes:
    """A serialised tf.Example. Each array is of bytes, float32 or int64."""
    example = proto.Example()
    for name, array in values.items():
        feature = example.features.feature[name]
        getattr(feature, KINDS[dtypes.from_numpy(array.dtype)]).value.extend(array.ravel().tolist())
    return example.SerializeToString(deterministic=True)


_RECORDS = object()


class _Walk:
    """Follows the records through a function and its callees. A tensor is `_RECORDS`, a constant, or None."""

    def __init__(self, *, notes_every_parser: bool = False) -> None:
        self._notes_every_parser = notes_every_parser
        self._found: dict[str, Feature] = {}
        self.is_obscure = False
        """Whether some names are computed at run time."""

    def features(self, function: Function, arguments: Sequence[Any]) -> Features:
        self._follow(function, arguments)
        return self._found

    def _follow(self, function: Function, arguments: Sequence[Any]) -> list[Any]:
        known: dict[Edge, Any] = {(p.name, 0): value for p, value in zip(function.params, arguments, strict=False)}
        for node in function.body.nodes:
            outputs = self._outputs(node, [known.get(edge) for edge in node.inputs])
            known.update(((node.name, index), value) for index, value in enumerate(outputs))
        return [known.get(edge) for edge in function.body.results]

    def _outputs(self, node: Node, inputs: Sequence[Any]) -> Sequence[Any]:
        op, has_records = registry.find(node.op), any(value is _RECORDS for value in inputs)
        if op is None:
            return []
        if node.kind is Kind.IDENTITY:
            return inputs
        if node.kind is Kind.CONSTANT:
            return [node.attrs["value"]]
        if node.op in _PARSERS:
            if inputs[0] is _RECORDS or self._notes_every_parser:
                self._note(node, inputs)
        elif op.function_attrs:
            for callee in node.functions() if has_records else ():
                # A branch's first input chooses it. A callee's parameters are always the last inputs.
                with nested_call:
                    results = self._follow(callee, inputs[len(inputs) - len(callee.params) :])
                if node.kind is Kind.CALL:
                    return results
        elif has_records:
            return [_RECORDS] * node.attrs.get("num", 1) if node.op in _CARRIERS else []
        elif node.op in ("Reshape", "Cast") and all(value is not None for value in inputs):
            return evaluate(op, inputs, node.attrs) or []  # As TensorFlow's Python prepares a default.
        return []

    def _note(self, node: Node, inputs: Sequence[Any]) -> None:
        attrs = node.attrs
        count = len(attrs["Tdense"])
        defaults, names = inputs[len(inputs) - count :], inputs[2 : len(inputs) - count]
        if "dense_keys" in attrs:
            keys = [*attrs["sparse_keys"], *attrs["dense_keys"], *attrs.get("ragged_keys", ())]
        elif any(name is None or name is _RECORDS for name in names):
            self.is_obscure = True
            return
        else:
            keys = [key for name in names for key in name.ravel().tolist()]
        features = [
            *map(Feature, attrs["sparse_types"]),
            *_dense(attrs["Tdense"], attrs["dense_shapes"], defaults),
            *map(Feature, attrs.get("ragged_value_types", ())),
        ]
        if len(keys) != len(features):
            raise errors.InvalidArgumentError(f"{node.describe()} names {len(keys)} features, not {len(features)}")
        for key, feature in zip(map(as_text, keys), features, strict=True):
            if key not in self._found or feature.is_required:
                self._found[key] = feature


def _dense(types: Sequence[DType], sizes: Sequence[Shape], defaults: Sequence[Any]) -> Iterator[Feature]:
    for dtype, shape, default in zip(types, sizes, defaults, strict=False):
        if shapes.size(shape) is None or default is None or default is _RECORDS:
            yield Feature(dtype, shape, is_dense=True)  # Its default only pads, or is computed.
        else:
            yield Feature(dtype, shape, default if default.size else None, is_required=not default.size, is_dense=True)
