"""Functions under `tensorflow.python` that have no public twin, and that published libraries call."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterable
from typing import Any

from tensorlet import fs, proto
from tensorlet.compat.namespaces import tf, v1
from tensorlet.compat.tf2.saved_models import require_saved_model
from tensorlet.core import errors
from tensorlet.core.apply import using
from tensorlet.formats.model_file import open_model
from tensorlet.runtime.context import current_context


def as_shape(shape: Any) -> Any:
    return tf.TensorShape(shape)


def smart_constant_value(pred: Any) -> bool | None:
    known = tf.get_static_value(pred) if tf.is_tensor(pred) else pred
    return None if known is None else bool(known)


def smart_cond(pred: Any, true_fn: Callable[[], Any], false_fn: Callable[[], Any], name: str | None = None) -> Any:
    known = smart_constant_value(pred)
    return tf.cond(pred, true_fn, false_fn, name) if known is None else (true_fn if known else false_fn)()


def with_dependencies(dependencies: Iterable[Any], output_tensor: Any, name: str | None = None) -> Any:
    with tf.control_dependencies(dependencies):
        return tf.identity(output_tensor, name)


def broadcast_weights(weights: Any, values: Any) -> Any:
    return tf.convert_to_tensor(weights, (values := tf.convert_to_tensor(values)).dtype) * tf.ones_like(values)


def assign_moving_average(variable: Any, value: Any, decay: Any, zero_debias: bool = True, name: Any = None) -> Any:
    if zero_debias:
        raise errors.UnimplementedError("Tensorlet does not support assign_moving_average(zero_debias=True)")
    return v1.assign_sub(variable, (variable - value) * tf.cast(1 - decay, variable.dtype), name=name)


def eager_mode() -> contextlib.AbstractContextManager[None]:
    return using(current_context())


def GraphOrParentsInXlaContext(graph: Any) -> bool:
    return False


def read_saved_model(saved_model_dir: fs.AnyPath) -> Any:
    require_saved_model(saved_model_dir)
    return open_model(saved_model_dir, None, None).saved_model


parse_saved_model = read_saved_model


def get_meta_graph_def(saved_model_dir: fs.AnyPath, tag_set: str) -> proto.MetaGraphDef | None:
    return open_model(saved_model_dir, list(filter(None, tag_set.split(","))), None).meta_graph


def _folder_of_caller() -> str:
    return os.path.dirname(sys._getframe(2).f_code.co_filename)


def get_data_files_path() -> str:
    return _folder_of_caller()


def get_path_to_datafile(path: str) -> str:
    return os.path.join(_folder_of_caller(), path)
