"""The object graph of an exported model, which `tf.saved_model.load` and `tl.load` restore."""

from collections.abc import Hashable, Mapping
from typing import Any

from tensorlet import proto
from tensorlet.core import dtypes, errors
from tensorlet.core.ir import Function
from tensorlet.core.resources import Var
from tensorlet.core.specs import TensorSpec
from tensorlet.core.tensor import AssetPath, HostTensor, Tensor
from tensorlet.core.tensor_proto import encode_shape
from tensorlet.formats.graph import LibraryWriter
from tensorlet.formats.graph.gradient_writer import GradientWriter, WrittenGradient
from tensorlet.functions.concrete import ConcreteFunction, trace
from tensorlet.model.saving import tables, traces
from tensorlet.model.saving.tree import Item
from tensorlet.runtime.variable import Variable

_CAPTURED = "_captured"


def _identity(tensor: Tensor) -> Hashable:
    """Equal for the handles of one resource."""
    is_local_handle = isinstance(tensor, HostTensor) and tensor.dtype is dtypes.resource
    return id(tensor.host_array().item() if is_local_handle else tensor)


class ExportedObjects:
    """The items by id: the walked ones, the signatures, and whatever else the functions captured."""

    def __init__(self, items: list[Item], signatures: Mapping[str, ConcreteFunction]) -> None:
        self.items = items
        self._root = items[0]
        self._by_tensor = {_identity(item.value.handle): item for item in items if isinstance(item.value, Variable)}
        self._by_tensor |= {id(item.value): item for item in items if isinstance(item.value, AssetPath)}
        self._signature_map = self._add(self._root, "signatures", {})
        self.signatures = {key: self._add(self._signature_map, key, value) for key, value in signatures.items()}
        for item in self.items:  # It grows on the way.
            if isinstance(item.value, traces.FUNCTIONS):
                item.traces = traces.traces_of(item.value)
                if not item.traces:
                    traces.warn_untraced(".".join(item.path))
            for concrete in item.traces:
                for tensor in concrete.captured_inputs:
                    if _identity(tensor) not in self._by_tensor:
                        self._capture(tensor, concrete)
        self.ids = {item: number for number, item in enumerate(self.items)}
        self.assets = [item for item in self.items if isinstance(item.value, AssetPath)]

    def captures(self, concrete: ConcreteFunction) -> list[Item]:
        return [self._by_tensor[_identity(tensor)] for tensor in concrete.captured_inputs]

    def _add(self, parent: Item, name: str, value: Any) -> Item:
        if name in parent.children:
            raise errors.BadValueError(f"the attribute name {name!r} is reserved in a saved object")
        self.items.append(item := Item(value, (*parent.path, name)))
        parent.children[name] = item
        return item

    def _capture(self, tensor: Tensor, concrete: ConcreteFunction) -> None:
        key = _identity(tensor)
        if tensor.dtype not in (dtypes.resource, dtypes.variant):
            self.items.append(self._by_tensor.setdefault(key, Item(tensor, ())))
            return
        held = next((variable for variable in concrete.variables if _identity(variable.handle) == key), None)
        resource = tensor.host_array().item() if held is None and isinstance(tensor, HostTensor) else held
        if isinstance(resource, Var):
            resource = Variable.from_handle(tensor, resource.dtype, resource.shape, resource.name, trainable=False)
        if not isinstance(resource, Variable | tables.Remade):
            raise errors.UnimplementedError(
                f"{concrete.name} uses {tensor!r:.80}; only variables, local tables and tokenizers save"
            )
        holder = self._root.children.get(_CAPTURED) or self._add(self._root, _CAPTURED, [])
        item = self._by_tensor[key] = self._add(holder, str(len(holder.children)), resource)
        if isinstance(table := resource, tables.Remade):
            name = f"table_{len(holder.children)}"
            self._add(item, "_create_resource", trace(lambda: tables.create(table, name))[0])
            self._add(item, "_initialize", trace(lambda: tables.fill(table, tensor))[0])
            self._add(item, "_destroy_resource", trace(lambda: None)[0])

    def saved(self, library: GradientWriter) -> proto.SavedObjectGraph:
        graph = proto.SavedObjectGraph()
        for item in self.items:
            names = [self._add_trace(graph, library, concrete) for concrete in item.traces]
            graph.nodes.add(children=self._references(item), **self._kind(item, names))
        for gradient in library.gradients:
            _add_gradient(graph, gradient)
        return graph

    def checkpointed(self) -> proto.TrackableObjectGraph:
        graph = proto.TrackableObjectGraph()
        for item in self.items:
            node = graph.nodes.add(children=self._references(item))
            if isinstance(item.value, Variable):
                node.attributes.add(name="VARIABLE_VALUE", full_name=item.value.name[:-2], checkpoint_key=key_of(item))
        return graph

    def _references(self, item: Item) -> list[Any]:
        return [{"node_id": self.ids[child], "local_name": name} for name, child in item.children.items()]

    def _add_trace(self, graph: proto.SavedObjectGraph, library: LibraryWriter, concrete: ConcreteFunction) -> str:
        _require_standard_ops(concrete.ir_function, concrete.name)
        name: str = library.refer(concrete.ir_function).name
        saved = proto.SavedConcreteFunction(
            bound_inputs=[self.ids[item] for item in self.captures(concrete)],
            canonicalized_input_signature=traces.encode(concrete.structured_input_signature),
            output_signature=traces.encode(concrete.structured_outputs),
        )
        graph.concrete_functions[name].CopyFrom(saved)
        return name

    def _kind(self, item: Item, names: list[str]) -> dict[str, Any]:
        value = item.value
        if item in self.signatures.values():
            keywords = sorted(value.structured_input_signature[1])
            positional = int(len(keywords) == 1)
            bare = {"argument_keywords": keywords, "allowed_positional_arguments": positional}
            return {"bare_concrete_function": {"concrete_function_name": names[0], **bare}}
        if isinstance(value, traces.FUNCTIONS):
            return {"function": {"concrete_functions": names, "function_spec": traces.function_spec(value)}}
        if isinstance(value, Variable):
            fields = {"dtype": value.dtype.as_datatype_enum, "shape": encode_shape(value.shape)}
            return {"variable": {"trainable": value.trainable, "name": value.name[:-2], **fields}}
        if isinstance(value, AssetPath):
            return {"asset": {"asset_file_def_index": self.assets.index(item)}}
        if isinstance(value, Tensor):
            return {"constant": {"operation": self.node_name(item)}}
        if isinstance(value, tables.Remade):
            return {"resource": {}}
        kinds = {Mapping: "trackable_dict_wrapper", list: "trackable_list_wrapper", tuple: "trackable_tuple_wrapper"}
        identifier = next((name for kind, name in kinds.items() if isinstance(value, kind)), None)
        if item is self._signature_map:
            identifier = "signature_map"
        elif identifier is None or item is self._root:
            identifier = "_generic_user_object"
        return {"user_object": {"identifier": identifier, "version": {"producer": 1, "min_consumer": 1}}}

    def node_name(self, item: Item) -> str:
        """The name of the graph's node for a variable, a table or a constant."""
        return f"object_{self.ids[item]}"


def _require_standard_ops(function: Function, what: str) -> None:
    if private := sorted(op for op in function.op_types if op.startswith("_Tl")):
        raise errors.UnimplementedError(
            f"{what} cannot be saved: it needs {errors.choices(private)}, which TensorFlow lacks"
        )


def _add_gradient(graph: proto.SavedObjectGraph, gradient: WrittenGradient) -> None:
    _require_standard_ops(gradient.function, f"a custom gradient in {gradient.forward}")
    upstream = tuple(TensorSpec(None, param.fact.dtype) for param in gradient.function.params[: len(gradient.results)])
    saved = proto.SavedConcreteFunction(
        bound_inputs=range(len(graph.nodes), len(graph.nodes) + len(gradient.captures)),
        canonicalized_input_signature=traces.encode((upstream, {})),
        output_signature=traces.encode([dtype and TensorSpec(None, dtype) for dtype in gradient.results]),
    )
    graph.concrete_functions[gradient.name].CopyFrom(saved)
    for name in gradient.captures:
        graph.nodes.add(captured_tensor={"name": name, "concrete_function": gradient.forward})


def key_of(item: Item, attribute: str = "VARIABLE_VALUE") -> str:
    path = "/".join(name.replace(".", "..").replace("/", ".S") for name in item.path)
    return f"{path}/.ATTRIBUTES/{attribute}"
