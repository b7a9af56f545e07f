"""`tf.compat.v1.train.Saver`: checkpoints whose keys are the names of variables."""

import itertools
import os
from collections.abc import Mapping
from typing import Any

from tensorlet import fs, proto
from tensorlet.api.effects import effect
from tensorlet.compat.missing import refuse
from tensorlet.compat.namespaces import tf, v1
from tensorlet.compat.tf1 import meta_graphs
from tensorlet.compat.tf2 import checkpoint_files
from tensorlet.core import errors, ir, logs
from tensorlet.core.apply import apply, apply_named
from tensorlet.core.signature import as_text as text_of
from tensorlet.formats import checkpoint
from tensorlet.formats.checkpoint import paths
from tensorlet.formats.graph.messages import as_message
from tensorlet.fs.paths import as_text
from tensorlet.model.saving import checkpoints, restoring


class Saver:
    """Saves and restores some variables, by default all of the graph's and its mutable tables."""

    def __init__(
        self,
        var_list: Any = None,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float = 10000.0,
        name: str | None = None,
        restore_sequentially: bool = False,
        saver_def: Any = None,
        builder: None = None,
        defer_build: bool = False,
        allow_empty: bool = False,
        write_version: int = 2,
        pad_step_number: bool = False,
        save_relative_paths: bool = False,
        filename: str | None = None,
    ) -> None:
        if builder is not None or write_version != proto.SaverDef.V2:
            refuse("a Saver with a builder of its own, or one that writes V1 checkpoints")
        self._kept = checkpoint_files.Retention(max_to_keep, keep_checkpoint_every_n_hours)
        self._digits, self._is_relative = 8 if pad_step_number else 1, save_relative_paths
        self.saver_def, self._graph = saver_def, v1.get_default_graph()
        self._variables = {} if saver_def else _by_key(v1.global_variables() if var_list is None else var_list)
        tables = [] if saver_def or var_list is not None else self._graph.get_collection("saveable_objects")
        if not (saver_def or self._variables or tables or allow_empty):
            raise errors.BadValueError("No variables to save")
        if (self._variables or tables) and not tf.executing_eagerly():
            with tf.name_scope(name or "save"):
                self.saver_def = self._build(reshape, tables)
            self.saver_def.max_to_keep, self.saver_def.keep_checkpoint_every_n_hours = (
                max_to_keep or 0,
                keep_checkpoint_every_n_hours,
            )

    def _build(self, reshape: bool, tables: list[Any]) -> proto.SaverDef:
        """Adds the nodes by which TensorFlow, too, can save and restore the graph."""
        prefix, variables = v1.placeholder_with_default("model", [], "Const"), list(self._variables.values())
        labels = [*self._variables, *(f"{table.name}-{part}" for table in tables for part in ("keys", "values"))]
        tensors = [*(v.read_value() for v in variables), *(part for table in tables for part in table.export())]
        keys = tf.constant(labels), tf.constant([""] * len(labels))
        with tf.control_dependencies([effect("SaveV2", "SaveV2", prefix, *keys, tensors)]):
            saved = apply_named("control_dependency", "Identity", prefix)
        values = apply("RestoreV2", prefix, *keys, dtypes=[tensor.dtype for tensor in tensors])
        assignments = [
            variable.assign(tf.reshape(value, variable.shape) if reshape else value, read_value=False)
            for variable, value in zip(variables, values, strict=False)
        ]
        entries = iter(values[len(variables) :])
        assignments += [table.restore(next(entries), next(entries)) for table in tables]
        names = {"filename_tensor_name": prefix.name, "save_tensor_name": saved.name}
        return proto.SaverDef(
            restore_op_name=tf.group(assignments, name="restore_all").name, version=proto.SaverDef.V2, **names
        )

    def as_saver_def(self) -> Any:
        return self.saver_def

    to_proto = as_saver_def

    @property
    def last_checkpoints(self) -> list[str]:
        return list(self._kept.times)

    def recover_last_checkpoints(self, checkpoint_paths: list[str]) -> None:
        self._kept.times = dict.fromkeys(filter(paths.is_prefix, checkpoint_paths), self._kept.last_preserved)

    def entries(self, sess: Any) -> list[checkpoint.Entry]:
        """What the graph's save ops would write. They are not run, as an imported one could write anywhere."""
        if self.saver_def is None:
            return list(itertools.starmap(checkpoints.entry, self._variables.items()))
        graph, last = sess.graph, self.saver_def.save_tensor_name.partition(":")[0]
        nodes = ir.needed([operation.node for operation in graph], [last])
        writers = [graph.get(node.name).inputs[1:] for node in nodes if node.op in ("SaveV2", "SaveSlices")]
        if not writers:
            refuse("saving by this graph's own saver", "make a new tf.compat.v1.train.Saver")
        return [
            checkpoint.Entry(text_of(name), checkpoints.entry("", value).value, tensor.dtype, text_of(part))
            for tensors, (names, parts, *values) in zip(writers, sess.run(writers), strict=True)
            for name, part, tensor, value in zip(names, parts, tensors[2:], values, strict=True)
        ]

    def save(
        self,
        sess: Any,
        save_path: fs.AnyPath,
        global_step: Any = None,
        latest_filename: str | None = None,
        meta_graph_suffix: str = "meta",
        write_meta_graph: bool = True,
        write_state: bool = True,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> str | None:
        path = as_text(save_path)
        if global_step is not None:
            step = v1.train.global_step(sess, global_step) if tf.is_tensor(global_step) else int(global_step)
            path = f"{path}-{step:0{self._digits}d}"
        if not (self.saver_def or self._variables):
            return None
        checkpoints.write_entries(path, self.entries(sess))
        if write_state:
            doomed, folder = self._kept.add(path), os.path.dirname(path)
            checkpoint_files.write_state(
                folder, path, self.last_checkpoints, latest_filename, relative=self._is_relative
            )
            for old in doomed:
                checkpoint_files.remove_checkpoint(old, meta_graph_suffix=meta_graph_suffix)
        if write_meta_graph and self.saver_def:
            try:
                export_meta_graph(f"{path}.{meta_graph_suffix}", saver_def=self.saver_def, graph=sess.graph)
            except errors.InvalidArgumentError as error:
                logs.get_logger(__name__).warning("The variables are saved, but the graph is not: %s", error.message)
        return path

    def restore(self, sess: Any, save_path: fs.AnyPath | None) -> None:
        if save_path is None or not paths.is_prefix(path := as_text(save_path)):
            raise errors.BadValueError(f"The passed save_path is not a valid checkpoint: {save_path!r}")
        if self.saver_def is None:
            stored = checkpoint.open_checkpoint(path)
            for key, variable in self._variables.items():
                restoring.assign_saved(variable, stored, key)
            return
        permitted = sess.graph.store.permitted.checkpoints
        permitted.append(path)
        try:
            self.run_restore(sess, path)
        finally:
            permitted.remove(path)

    def run_restore(self, sess: Any, path: str) -> None:
        """An imported saver reads the checkpoint only if the graph is permitted to."""
        sess.run(self.saver_def.restore_op_name, {self.saver_def.filename_tensor_name: path})

    def export_meta_graph(
        self, filename: Any = None, collection_list: Any = None, as_text: bool = False, **options: Any
    ) -> Any:
        return export_meta_graph(filename, None, None, self.saver_def, collection_list, as_text, **options)


def _by_key(var_list: Any) -> dict[str, Any]:
    if isinstance(var_list, Mapping):
        return dict(sorted(var_list.items()))
    found: dict[str, Any] = {}
    for variable in var_list:
        if found.setdefault(variable.name.removesuffix(":0"), variable) is not variable:
            raise errors.BadValueError(f"two variables are named {variable.name!r}")
    return _by_key(found)


def export_meta_graph(
    filename: fs.AnyPath | None = None,
    meta_info_def: Any = None,
    graph_def: Any = None,
    saver_def: Any = None,
    collection_list: Any = None,
    as_text: bool = False,
    graph: Any = None,
    export_scope: str | None = None,
    clear_devices: bool = False,
    clear_extraneous_savers: bool = False,
    strip_default_attrs: bool = False,
    save_debug_info: bool = False,
) -> proto.MetaGraphDef:
    if export_scope:
        refuse("export_meta_graph(export_scope=...)")
    meta_graph = meta_graphs.export(graph or v1.get_default_graph(), saver_def, collection_list)
    for field, given in ((meta_graph.graph_def, graph_def), (meta_graph.meta_info_def, meta_info_def)):
        if given is not None:
            field.CopyFrom(given)
    for node in meta_graph.graph_def.node if clear_devices else ():
        node.device = ""
    if filename is not None:
        meta_graphs.write_message(filename, meta_graph, as_text_format=as_text)
    return meta_graph


def import_meta_graph(
    meta_graph_or_file: Any, clear_devices: bool = False, import_scope: str | None = None, input_map: Any = None
) -> Saver | None:
    """Adds a saved graph to the default one, and gives its saver. A session ignores devices, cleared or not."""
    if tf.executing_eagerly():
        raise errors.BadStateError("import_meta_graph needs a graph; call tf.compat.v1.disable_eager_execution() first")
    source = meta_graph_or_file
    if not hasattr(source, "SerializeToString"):
        if not fs.exists(path := as_text(source)):
            raise errors.MissingFileError(f"File does not exist. Received: {path}.")
        source = fs.read_bytes(path)
    meta_graph = as_message(proto.MetaGraphDef, source)
    prefix = meta_graphs.add_to(v1.get_default_graph(), meta_graph, import_scope, input_map)
    return saver_of_import(meta_graph, prefix)


def saver_of_import(meta_graph: proto.MetaGraphDef, prefix: str) -> Saver | None:
    if not meta_graph.HasField("saver_def"):
        variables = [variable for variable in v1.global_variables() if variable.name.startswith(prefix)]
        return Saver({variable.name[len(prefix) : -2]: variable for variable in variables}) if variables else None
    saver_def = as_message(proto.SaverDef, meta_graph.saver_def)
    for field in ("filename_tensor_name", "save_tensor_name", "restore_op_name"):
        setattr(saver_def, field, prefix + getattr(saver_def, field))
    return Saver(saver_def=saver_def, max_to_keep=saver_def.max_to_keep)


def init_from_checkpoint(ckpt_dir_or_file: fs.AnyPath, assignment_map: Any) -> None:
    """Makes the initialisers of some variables read their values from a checkpoint. A key is a name or a scope."""
    stored, variables = checkpoint_files.load_checkpoint(ckpt_dir_or_file), _by_key(v1.global_variables())
    for key, target in assignment_map.items() if isinstance(assignment_map, Mapping) else assignment_map:
        if not isinstance(target, str) or target in variables:
            pairs = [(key, variables[target] if isinstance(target, str) else target)]
        elif key.endswith("/"):
            scope, source = (text.rstrip("/") and text.rstrip("/") + "/" for text in (target, key))
            pairs = [(source + name[len(scope) :], v) for name, v in variables.items() if name.startswith(scope)]
        else:
            raise errors.BadValueError(f"{target!r} is no variable, so it and {key!r} must be scopes that end in '/'")
        for name, variable in pairs:
            if not stored.has_tensor(name):
                raise errors.BadValueError(f"the checkpoint has no tensor {name!r} for {variable.name!r}")
            variable.initializer = variable.assign(stored.get_tensor(name), read_value=False)
