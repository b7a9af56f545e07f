"""`tl.save`. A TF2 SavedModel holds a model twice: as objects for Python, and as a graph for sessions and servers."""

import itertools
import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from tensorlet import fs, proto
from tensorlet.core import dtypes, errors
from tensorlet.core.apply import apply, apply_named, using
from tensorlet.core.composites import Composite, components, fill, spec_of
from tensorlet.core.tensor import AssetPath, Tensor
from tensorlet.core.tensor_proto import encode_shape
from tensorlet.formats import checkpoint
from tensorlet.formats.graph.gradient_writer import GradientWriter
from tensorlet.fs.paths import as_text
from tensorlet.functions.concrete import ConcreteFunction
from tensorlet.functions.polymorphic import PolymorphicFunction
from tensorlet.graphs import Graph, placeholder
from tensorlet.model.loading import Model
from tensorlet.model.saving import checkpoints, folders, tables, traces, tree
from tensorlet.model.saving.objects import ExportedObjects, key_of
from tensorlet.model.saving.tree import Item
from tensorlet.model.sharing import OBJECT_GRAPH_KEY
from tensorlet.runtime.context import current_context
from tensorlet.runtime.variable import Variable


def save(obj: Any, path: fs.AnyPath, signatures: Any = None) -> None:
    """Writes a SavedModel with the variables and `tl.function`s that an object, a dict or a list holds.

    `signatures` is a function or a dict of them by name. By default it is the object's one function that has an
    `input_signature`, if it has just one.
    """
    export(obj, path, signatures, may_be_empty=False)


def export(obj: Any, path: fs.AnyPath, signatures: Any, *, may_be_empty: bool = True) -> None:
    if isinstance(obj, Model) and signatures is None:
        obj.save(path)
        return
    root = {"__call__": obj} if isinstance(obj, traces.FUNCTIONS) else obj
    with using(current_context()):
        found = tree.walk(root)
        for item in found:
            if isinstance(item.value, PolymorphicFunction):
                traces.traces_of(item.value)  # A first trace may create variables, which the next walk finds.
        served = {key: traces.as_signature(key, value) for key, value in _by_key(found[0], signatures).items()}
        if isinstance(root, Variable) or (len(found) == 1 and not served and not may_be_empty):
            raise errors.BadValueError(f"{obj!r:.80} holds no tl.Variable and no tl.function to save")
        objects = ExportedObjects(tree.walk(root), served)
        entries = [checkpoints.entry(key_of(item), item.value) for item in _variables(objects)]
        object_graph = dtypes.box(objects.checkpointed().SerializeToString())
        entries.append(checkpoint.Entry(OBJECT_GRAPH_KEY, object_graph))
        builder = _MetaGraphBuilder(objects, entries)
        saved = proto.SavedModel(saved_model_schema_version=1, meta_graphs=[builder.meta_graph])
    files = {f"assets/{name}": fs.read_bytes(source) for source, name in builder.asset_names.items()}
    files["saved_model.pb"] = saved.SerializeToString(deterministic=True)
    folders.write_model(path, files, lambda prefix: checkpoint.write_checkpoint(prefix, entries))


def _by_key(root: Item, signatures: Any) -> Mapping[str, Any]:
    if signatures is None:
        fixed = [child.value for child in root.children.values() if _has_one_signature(child.value)]
        return {"serving_default": fixed[0]} if len(fixed) == 1 else {}
    if isinstance(signatures, Mapping) and not all(isinstance(key, str) for key in signatures):
        raise errors.BadValueError(f"signatures are named by strings, not {errors.choices(signatures)}")
    return signatures if isinstance(signatures, Mapping) else {"serving_default": signatures}


def _has_one_signature(value: Any) -> bool:
    if isinstance(value, PolymorphicFunction):
        return value.input_signature is not None
    return isinstance(value, ConcreteFunction)


def _variables(objects: ExportedObjects) -> list[Item]:
    return [item for item in objects.items if isinstance(item.value, Variable)]


def _info(tensor: Any) -> proto.TensorInfo:
    if isinstance(tensor, Composite):
        spec, parts = traces.encode(spec_of(tensor)).type_spec_value, map(_info, components(tensor))
        return proto.TensorInfo(composite_tensor=proto.TensorInfo.CompositeTensor(type_spec=spec, components=parts))
    return proto.TensorInfo(
        name=tensor.name, dtype=tensor.dtype.as_datatype_enum, tensor_shape=encode_shape(tensor.shape)
    )


class _MetaGraphBuilder:
    """Builds the MetaGraph: a node for each resource, a call for each signature, an init op and a saver."""

    def __init__(self, objects: ExportedObjects, entries: list[checkpoint.Entry]) -> None:
        library = GradientWriter()
        self.meta_graph = proto.MetaGraphDef(object_graph_def=objects.saved(library))
        self.meta_graph.meta_info_def.tags.append("serve")
        self._objects = objects
        self._graph = Graph()
        self.asset_names: dict[str, str] = {}
        """The name of each file's copy, by its path."""
        self._asset_assignments: list[Any] = []
        with self._graph.as_default():
            sources = [item for item in objects.items if isinstance(item.value, Variable | tables.Remade | Tensor)]
            self._tensors = {item: self._add_source(item) for item in sources}
            for key, item in objects.signatures.items():
                self._add_signature(key, item.value)
            self._add_init_op([item for item in sources if isinstance(item.value, tables.Remade)])
            self._add_saver(entries)
        self.meta_graph.graph_def.CopyFrom(self._graph.store.export(library))

    def _add_source(self, item: Item) -> Any:
        value, name = item.value, self._objects.node_name(item)
        if isinstance(value, Variable):
            return apply_named(name, "VarHandleOp", shared_name=name, dtype=value.dtype, shape=value.shape)
        if isinstance(value, AssetPath):
            return self._add_asset(as_text(value.host_array().item()), name)
        if isinstance(value, Tensor):
            return apply_named(name, "Const", value=value.host_array(), dtype=value.dtype)
        return tables.create(value, name)

    def _add_asset(self, path: str, name: str) -> Any:
        """A loader feeds the copy's path only to the init op, so a variable keeps it."""
        stem = os.path.basename(path)
        free = (copy for n in itertools.count() if (copy := f"{stem}{n or ''}") not in self.asset_names.values())
        fed, filename = placeholder(dtypes.string, [], name), self.asset_names.setdefault(path, next(free))
        self.meta_graph.asset_file_def.add(tensor_info=_info(fed), filename=filename)
        handle = apply("VarHandleOp", shared_name=f"{name}_path", dtype=dtypes.string, shape=())
        self._asset_assignments.append(self._graph.create_op("AssignVariableOp", [handle, fed]))
        return apply("ReadVariableOp", handle, dtype=dtypes.string)

    def _call(self, concrete: ConcreteFunction, arguments: list[Tensor]) -> Any:
        captures = [self._tensors[item] for item in self._objects.captures(concrete)]
        return self._graph.create_op(
            "StatefulPartitionedCall", [arguments + captures], attrs=concrete.bound_call.op_attrs
        )

    def _add_signature(self, key: str, concrete: ConcreteFunction) -> None:
        inputs = {
            name: placeholder(spec.dtype, spec.shape, re.sub(r"\W", "_", f"{key}_{name}", flags=re.ASCII).lstrip("_"))
            for name, spec in sorted(concrete.structured_input_signature[1].items())
        }
        outputs = fill(concrete.structured_outputs, iter(self._call(concrete, list(inputs.values())).outputs))
        definition = proto.SignatureDef(
            inputs={name: _info(tensor) for name, tensor in inputs.items()},
            outputs={name: _info(tensor) for name, tensor in outputs.items()},
            method_name="tensorflow/serving/predict",
        )
        self.meta_graph.signature_def[key].CopyFrom(definition)

    def _add_init_op(self, lookup_tables: list[Item]) -> None:
        fillings = [self._call(table.children["_initialize"].value, []) for table in lookup_tables]
        with self._graph.control_dependencies([*self._asset_assignments, *fillings]):
            name = self._graph.create_op("NoOp", name="init").name
        self.meta_graph.signature_def["__saved_model_init_op"].outputs["__saved_model_init_op"].name = name

    def _add_saver(self, entries: list[checkpoint.Entry]) -> None:
        """The entries are the variables' values, and last the object graph."""
        graph, variables = self._graph, _variables(self._objects)
        prefix: Any = placeholder(dtypes.string, [], "saver_filename")
        keys = np.array([entry.name for entry in entries], object), np.full(len(entries), b"", object)
        values = [apply("ReadVariableOp", self._tensors[item], dtype=item.value.dtype) for item in variables]
        with graph.control_dependencies([graph.create_op("SaveV2", [prefix, *keys, [*values, entries[-1].value]])]):
            saved = apply_named("save", "Identity", prefix)
        restored = apply("RestoreV2", prefix, *keys, dtypes=[*(value.dtype for value in values), dtypes.string])
        pairs = zip(variables, restored, strict=False)
        assignments = [graph.create_op("AssignVariableOp", [self._tensors[item], value]) for item, value in pairs]
        with graph.control_dependencies(assignments):
            restore = graph.create_op("NoOp", name="restore")
        saver = self.meta_graph.saver_def
        saver.filename_tensor_name, saver.save_tensor_name, saver.restore_op_name = (
            prefix.name,
            saved.name,
            restore.name,
        )
        saver.version = proto.SaverDef.V2
