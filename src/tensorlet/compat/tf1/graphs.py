"""The default graph, its collections and placeholders, and the switches between graph mode and eager mode."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tensorlet import graphs
from tensorlet.api.random import seeds
from tensorlet.compat.namespaces import tf
from tensorlet.compat.tf2 import scopes
from tensorlet.core import apply, errors, shapes
from tensorlet.core.composites import SparseTensorSpec
from tensorlet.core.conventions import Offered
from tensorlet.graphs.defaults import import_in_scope
from tensorlet.runtime.context import default_context
from tensorlet.runtime.variable import outermost_mode


class GraphKeys:
    """The names of the standard collections."""

    GLOBAL_VARIABLES = VARIABLES = "variables"
    LOCAL_VARIABLES = "local_variables"
    METRIC_VARIABLES = "metric_variables"
    MODEL_VARIABLES = "model_variables"
    TRAINABLE_VARIABLES = "trainable_variables"
    MOVING_AVERAGE_VARIABLES = "moving_average_variables"
    CONCATENATED_VARIABLES = "concatenated_variables"
    TRAINABLE_RESOURCE_VARIABLES = "trainable_resource_variables"
    GLOBAL_STEP = "global_step"
    EVAL_STEP = "eval_step"
    ACTIVATIONS = "activations"
    BIASES = "biases"
    WEIGHTS = "weights"
    LOSSES = "losses"
    REGULARIZATION_LOSSES = "regularization_losses"
    UPDATE_OPS = "update_ops"
    TRAIN_OP = "train_op"
    INIT_OP = "init_op"
    LOCAL_INIT_OP = "local_init_op"
    READY_OP = "ready_op"
    READY_FOR_LOCAL_INIT_OP = "ready_for_local_init_op"
    TABLE_INITIALIZERS = "table_initializer"
    ASSET_FILEPATHS = "asset_filepaths"
    RESOURCES = "resources"
    LOCAL_RESOURCES = "local_resources"
    SAVEABLE_OBJECTS = "saveable_objects"
    SAVERS = "savers"
    SUMMARIES = "summaries"
    SUMMARY_OP = "summary_op"
    QUEUE_RUNNERS = "queue_runners"
    COND_CONTEXT = "cond_context"
    WHILE_CONTEXT = "while_context"


@dataclasses.dataclass
class _Defaults:
    graph: graphs.Graph
    is_eager: bool = True


_defaults = _Defaults(graphs.Graph())


def get_default_graph() -> graphs.Graph:
    mode = outermost_mode()
    return mode if isinstance(mode, graphs.Graph) else _defaults.graph


def _set_defaults(graph: graphs.Graph, *, is_eager: bool) -> None:
    _defaults.graph, _defaults.is_eager = graph, is_eager
    apply.set_default_mode(default_context if is_eager else lambda: graph)


def reset_default_graph() -> None:
    if isinstance(apply.state.mode, graphs.Graph):
        raise AssertionError("reset_default_graph cannot be called inside `with graph.as_default():` or a session")
    _set_defaults(graphs.Graph(), is_eager=_defaults.is_eager)


def disable_eager_execution() -> None:
    _set_defaults(_defaults.graph, is_eager=False)


def enable_eager_execution(config: Any = None, device_policy: Any = None, execution_mode: Any = None) -> None:
    _set_defaults(_defaults.graph, is_eager=True)


def disable_v2_tensorshape() -> None:
    Offered.dimensions = True


def enable_v2_tensorshape() -> None:
    Offered.dimensions = False


def disable_tensor_equality() -> None:
    Offered.identity_of_tensors = True


def enable_tensor_equality() -> None:
    Offered.identity_of_tensors = False


def disable_v2_behavior() -> None:
    disable_eager_execution()
    disable_v2_tensorshape()
    disable_tensor_equality()


def enable_v2_behavior() -> None:
    enable_eager_execution()
    enable_v2_tensorshape()
    enable_tensor_equality()


def enable_resource_variables(state: Any = None) -> None:
    """Variables are always resources, and control flow is always made of functions. The results are the same."""


disable_resource_variables = enable_control_flow_v2 = disable_control_flow_v2 = enable_resource_variables
output_all_intermediates = enable_resource_variables


def resource_variables_enabled() -> bool:
    return True


control_flow_v2_enabled = resource_variables_enabled


def get_collection(key: Any, scope: str | None = None) -> list[Any]:
    return get_default_graph().get_collection(key, scope)


def get_collection_ref(key: Any) -> list[Any]:
    return get_default_graph().get_collection_ref(key)


def add_to_collection(name: Any, value: Any) -> None:
    get_default_graph().add_to_collection(name, value)


def add_to_collections(names: Any, value: Any) -> None:
    get_default_graph().add_to_collections(names, value)


def name_scope(name: str | None, default_name: str | None = None, values: Any = None) -> scopes.name_scope:
    return scopes.name_scope((default_name if name is None else name) or "")


def op_scope(values: Any, name: str | None, default_name: str | None = None) -> scopes.name_scope:
    return name_scope(name, default_name)


def colocate_with(op: Any, ignore_existing: bool = False) -> contextlib.AbstractContextManager[None]:
    """A session runs all on one device."""
    return contextlib.nullcontext()


@contextlib.contextmanager
def _building(what: str) -> Iterator[None]:
    if apply.current_mode().is_eager:
        raise errors.BadStateError(f"tf.{what}() needs a graph; call tf.compat.v1.disable_eager_execution() first")
    with scopes.init_scope():
        yield


def placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> Any:
    with _building("placeholder"):
        return graphs.placeholder(dtype, shape, name)


def placeholder_with_default(input: Any, shape: Any, name: str | None = None) -> Any:
    return apply.apply_named(name, "PlaceholderWithDefault", input, shape=shapes.as_shape(shape))


def sparse_placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> Any:
    spec = SparseTensorSpec(shape, dtype)
    names = [name and f"{name}/{part}" for part in ("indices", "values", "shape")]
    with _building("sparse_placeholder"):
        parts = zip(spec.components.values(), names, strict=True)
        return spec.join([graphs.placeholder(part.dtype, part.shape, label) for part, label in parts])


def set_random_seed(seed: int | None) -> None:
    tf.random.set_seed(seed)


def get_seed(op_seed: int | None) -> tuple[int, int] | tuple[None, None]:
    pair = seeds.get_seed(op_seed)
    return pair if any(pair) else (None, None)


def import_into(
    graph: graphs.Graph, graph_def: Any, prefix: str, input_map: Any, return_elements: Any = None
) -> list[Any]:
    """What is wrong with a node, or missing for it, fails only the runs that need it."""
    with graph.as_default():
        return import_in_scope(graph_def, input_map, return_elements, prefix, defer_faults=True) or []


def import_graph_def(
    graph_def: Any,
    input_map: Mapping[str, Any] | None = None,
    return_elements: Iterable[str] | None = None,
    name: str | None = None,
    op_dict: Any = None,
    producer_op_list: Any = None,
) -> list[Any] | None:
    """Outside any graph it imports into the default one. Attributes that an op lacks are always dropped."""
    if scopes.inside_function():
        return _import_in_function(graph_def, input_map or {}, return_elements or ())
    prefix = "import" if name is None else name
    found = import_into(get_default_graph(), graph_def, prefix, input_map=input_map, return_elements=return_elements)
    return None if return_elements is None else found


def _import_in_function(graph_def: Any, input_map: Mapping[str, Any], wanted: Iterable[str]) -> list[Any]:
    values = list(map(apply.convert, input_map.values()))

    def build(*tensors: Any) -> Any:
        mapped = dict(zip(input_map, tensors, strict=True))
        return import_into(get_default_graph(), graph_def, "import", input_map=mapped, return_elements=wanted)

    return list(tf.compat.v1.wrap_function(build, list(map(tf.TensorSpec.from_tensor, values)))(*values))
