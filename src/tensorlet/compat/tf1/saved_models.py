"""`tf.compat.v1.saved_model`: a SavedModel in and out of a session, and its signatures."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

from tensorlet import fs, proto
from tensorlet.compat.missing import refuse
from tensorlet.compat.namespaces import tf, v1
from tensorlet.compat.tf1 import meta_graphs
from tensorlet.compat.tf1.savers import saver_of_import
from tensorlet.compat.tf2.saved_models import require_saved_model
from tensorlet.core import errors
from tensorlet.core.tensor_proto import encode_shape
from tensorlet.formats import checkpoint
from tensorlet.formats.assets import declared_assets
from tensorlet.formats.model_file import open_model
from tensorlet.fs.paths import as_text
from tensorlet.model.saving import folders
from tensorlet.model.trust import ModelFiles

_INIT_SIGNATURE = "__saved_model_init_op"
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")


def load(
    sess: Any, tags: Iterable[str], export_dir: fs.AnyPath, import_scope: str | None = None, **options: Any
) -> Any:
    """Adds the model to the session's graph, restores its variables and fills its tables. Gives its MetaGraphDef."""
    require_saved_model(export_dir)
    try:
        file = open_model(export_dir, tags, None)
    except errors.NotFoundError as error:
        raise errors.BadStateError(error.message) from None
    meta_graph, graph = file.meta_graph, sess.graph
    assert meta_graph is not None
    graph.store.permitted.folders += ModelFiles(file, named_checkpoint=False, allow_all=False).folders
    with graph.as_default():
        prefix = meta_graphs.add_to(graph, meta_graph, import_scope, options.get("input_map"))
        saver = saver_of_import(meta_graph, prefix)
    if saver is not None and file.checkpoint is not None:
        saver.run_restore(sess, file.checkpoint)
    assets = declared_assets(meta_graph, file.path)
    feeds = {prefix + asset.tensor_info.name: fs.join(file.assets_folder, asset.filename) for asset in assets}
    signatures, collections = meta_graph.signature_def, meta_graph.collection_def
    initializers = (
        [info.name for info in signatures[_INIT_SIGNATURE].outputs.values()] if _INIT_SIGNATURE in signatures else []
    )
    listed = [name for key in _INIT_COLLECTIONS if key in collections for name in collections[key].node_list.value]
    sess.run([prefix + name.partition(":")[0] for name in initializers or listed[:1]], feeds)
    return meta_graph


def build_tensor_info(tensor: Any) -> proto.TensorInfo:
    if tf.executing_eagerly():
        raise errors.BadStateError("build_tensor_info needs the tensors of a graph")
    info = proto.TensorInfo(dtype=tensor.dtype.as_datatype_enum, tensor_shape=encode_shape(tensor.shape))
    if isinstance(tensor, tf.SparseTensor):
        for part in ("indices", "values", "dense_shape"):
            setattr(info.coo_sparse, f"{part}_tensor_name", getattr(tensor, part).name)
    else:
        info.name = tf.convert_to_tensor(tensor).name
    return info


def get_tensor_from_tensor_info(tensor_info: Any, graph: Any = None, import_scope: str | None = None) -> Any:
    graph, prefix = graph or v1.get_default_graph(), f"{import_scope}/" if import_scope else ""
    if not tensor_info.HasField("coo_sparse"):
        return graph.get_tensor_by_name(prefix + tensor_info.name)
    names = (getattr(tensor_info.coo_sparse, f"{part}_tensor_name") for part in ("indices", "values", "dense_shape"))
    return tf.SparseTensor(*(graph.get_tensor_by_name(prefix + name) for name in names))


def build_signature_def(
    inputs: Any = None, outputs: Any = None, method_name: str | None = None, defaults: Any = None
) -> Any:
    values = {key: tf.make_tensor_proto(value) for key, value in (defaults or {}).items()}
    return proto.SignatureDef(inputs=inputs, outputs=outputs, method_name=method_name, defaults=values)


def _signature(method: str, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> Any:
    takes, gives = (
        {key: build_tensor_info(x) for key, x in given.items() if x is not None} for given in (inputs, outputs)
    )
    if not (takes and gives):
        raise errors.BadValueError("a signature needs inputs and outputs")
    return build_signature_def(takes, gives, f"tensorflow/serving/{method}")


def predict_signature_def(inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> Any:
    return _signature("predict", inputs, outputs)


def classification_signature_def(examples: Any, classes: Any, scores: Any) -> Any:
    return _signature("classify", {"inputs": examples}, {"classes": classes, "scores": scores})


def regression_signature_def(examples: Any, predictions: Any) -> Any:
    return _signature("regress", {"inputs": examples}, {"outputs": predictions})


def main_op() -> Any:
    return tf.group(v1.global_variables_initializer(), v1.local_variables_initializer(), v1.tables_initializer())


class Builder:
    """Gathers graphs and one set of variables, and writes them as a SavedModel."""

    def __init__(self, export_dir: fs.AnyPath) -> None:
        self._folder = as_text(export_dir)
        if fs.is_dir(self._folder) and fs.list_dir(self._folder):
            raise AssertionError(f"Export directory {self._folder} already exists, and isn't empty")
        self._model = proto.SavedModel(saved_model_schema_version=1)
        self._entries: list[checkpoint.Entry] | None = None

    def add_meta_graph_and_variables(self, sess: Any, tags: Iterable[str], *args: Any, **options: Any) -> None:
        if self._entries is not None:
            raise AssertionError("the variables are saved already; add further graphs with add_meta_graph")
        with sess.graph.as_default():
            self._entries = self._add(tags, *args, **options).entries(sess)

    def add_meta_graph(self, tags: Iterable[str], *args: Any, **options: Any) -> None:
        if self._entries is None:
            raise AssertionError("add the first graph with add_meta_graph_and_variables")
        self._add(tags, *args, **options)

    def _add(
        self,
        tags: Iterable[str],
        signature_def_map: Mapping[str, Any] | None = None,
        assets_collection: Any = None,
        legacy_init_op: Any = None,
        clear_devices: bool = False,
        main_op: Any = None,
        strip_default_attrs: bool = False,
        saver: Any = None,
    ) -> Any:
        if assets_collection:
            refuse("a v1 SavedModel with assets", "tf.saved_model.save stores tables with their contents")
        saver = saver or v1.train.Saver(allow_empty=True)
        meta_graph = saver.export_meta_graph(clear_devices=clear_devices)
        meta_graph.meta_info_def.tags.extend(tags)
        if (initializer := main_op or legacy_init_op) is not None:
            meta_graph.collection_def[_INIT_COLLECTIONS[0]].node_list.value[:] = [initializer.name]
        for key, signature in (signature_def_map or {}).items():
            meta_graph.signature_def[key].CopyFrom(signature)
        self._model.meta_graphs.append(meta_graph)
        return saver

    def save(self, as_text: bool = False) -> bytes:
        name = "saved_model.pbtxt" if as_text else "saved_model.pb"
        content = meta_graphs.serialized(self._model, as_text_format=as_text)
        write_variables = functools.partial(checkpoint.write_checkpoint, entries=self._entries or ())
        folders.write_model(self._folder, {name: content}, write_variables if self._entries else None)
        return fs.join(self._folder, name).encode()


def simple_save(session: Any, export_dir: fs.AnyPath, inputs: Any, outputs: Any, legacy_init_op: Any = None) -> None:
    builder = Builder(export_dir)
    with session.graph.as_default():
        signatures = {"serving_default": predict_signature_def(inputs, outputs)}
        assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
    builder.add_meta_graph_and_variables(session, ["serve"], signatures, assets, legacy_init_op, clear_devices=True)
    builder.save()
