"""`tf.compat.v1.data`: iterators that are nodes of a graph, and the datasets that have methods to make them."""

from typing import Any, Self

from tensorlet.api import data
from tensorlet.api.data import elements, generators
from tensorlet.core import errors, ir, nest
from tensorlet.core.apply import current_mode, raw
from tensorlet.core.composites import SparseTensor, SparseTensorSpec
from tensorlet.core.ir import Body, Function
from tensorlet.core.registry import Kind
from tensorlet.core.tensor import Tensor
from tensorlet.graphs.operation import GraphTensor

__all__ = [
    "Dataset",
    "FixedLengthRecordDataset",
    "Iterator",
    "TFRecordDataset",
    "TextLineDataset",
    "get_output_classes",
    "get_output_shapes",
    "get_output_types",
    "make_initializable_iterator",
    "make_one_shot_iterator",
]


def get_output_types(dataset_or_iterator: Any) -> Any:
    return nest.map_structure(lambda spec: getattr(spec, "dtype", spec), dataset_or_iterator.element_spec)


def get_output_shapes(dataset_or_iterator: Any) -> Any:
    return nest.map_structure(lambda spec: getattr(spec, "shape", spec), dataset_or_iterator.element_spec)


def get_output_classes(dataset_or_iterator: Any) -> Any:
    def class_of(spec: Any) -> Any:
        return SparseTensor if isinstance(spec, SparseTensorSpec) else Tensor if hasattr(spec, "fact") else spec

    return nest.map_structure(class_of, dataset_or_iterator.element_spec)


class _Described:
    output_types = property(get_output_types)
    output_shapes = property(get_output_shapes)
    output_classes = property(get_output_classes)


def _spec(output_types: Any, output_shapes: Any, output_classes: Any) -> Any:
    dense = generators.signature(output_types, output_shapes, None)
    if output_classes is None:
        return dense
    return nest.map_structure(
        lambda spec, kind: SparseTensorSpec(spec.shape, spec.dtype) if kind is SparseTensor else spec,
        dense,
        output_classes,
    )


def _new_handle(spec: Any, shared_name: str | None) -> Any:
    return raw.IteratorV2(shared_name=shared_name or "", container="", **elements.attrs(spec))


class Iterator(data.Iterator, _Described):
    """An iterator whose `get_next` gives tensors that take a new element in each run of a session."""

    def __init__(self, handle: Tensor, element_spec: Any, dataset: data.Dataset | None = None) -> None:
        super().__init__(handle, element_spec)
        self._initializer = None if dataset is None else self.make_initializer(dataset)

    @classmethod
    def from_structure(
        cls, output_types: Any, output_shapes: Any = None, shared_name: str | None = None, output_classes: Any = None
    ) -> Self:
        spec = _spec(output_types, output_shapes, output_classes)
        return cls(_new_handle(spec, shared_name), spec)

    @classmethod
    def from_string_handle(
        cls, string_handle: Any, output_types: Any, output_shapes: Any = None, output_classes: Any = None
    ) -> Self:
        spec = _spec(output_types, output_shapes, output_classes)
        return cls(raw.IteratorFromStringHandleV2(string_handle, **elements.attrs(spec)), spec)

    @property
    def initializer(self) -> Any:
        if self._initializer is None:
            raise errors.BadValueError("this iterator has no initializer; make_initializer makes one")
        return self._initializer

    def make_initializer(self, dataset: data.Dataset, name: str | None = None) -> Any:
        """The operation that starts a pass over the dataset."""
        elements.relaxed(self.element_spec, dataset.element_spec)
        if not isinstance(handle := self.wrapped, GraphTensor):
            return raw.MakeIterator(dataset.wrapped, handle)
        return handle.graph.create_op("MakeIterator", [dataset.wrapped, handle], name=name)

    def string_handle(self, name: str | None = None) -> Any:
        return raw.IteratorToStringHandle(self.wrapped)


def make_initializable_iterator(dataset: data.Dataset, shared_name: str | None = None) -> Iterator:
    if current_mode().is_eager:
        raise errors.BadStateError("make_initializable_iterator needs a graph; eagerly, iterate over the dataset")
    return Iterator(_new_handle(dataset.element_spec, shared_name), dataset.element_spec, dataset)


def make_one_shot_iterator(dataset: data.Dataset) -> data.Iterator:
    """An iterator that starts by itself, at its first use in each session."""
    if not isinstance(variant := dataset.wrapped, GraphTensor):
        return iter(dataset)
    nodes = ir.needed([op.node for op in variant.graph.get_operations()], [variant.edge[0]])
    for node in nodes:
        if node.kind is Kind.VARIABLE or (node.kind is Kind.PLACEHOLDER and not node.inputs):
            raise errors.BadValueError(
                f"a one-shot iterator cannot depend on {node.describe()}; use make_initializable_iterator"
            )
    factory = Function(
        f"make_dataset_{len(variant.graph.get_operations())}", [], [variant.dtype], Body(nodes, [variant.edge])
    )
    spec = dataset.element_spec
    return Iterator(raw.OneShotIterator(dataset_factory=factory, **elements.attrs(spec)), spec)


class Dataset(data.Dataset, _Described):
    """A dataset with TensorFlow 1's further methods."""

    make_initializable_iterator = make_initializable_iterator
    make_one_shot_iterator = make_one_shot_iterator

    @classmethod
    def _wrap(cls, variant: Tensor, spec: Any) -> data.Dataset:
        return Dataset(variant, spec)


class TFRecordDataset(data.TFRecordDataset, Dataset):
    """The records of TFRecord files."""


class TextLineDataset(data.TextLineDataset, Dataset):
    """The lines of text files."""


class FixedLengthRecordDataset(data.FixedLengthRecordDataset, Dataset):
    """Records of one length."""
