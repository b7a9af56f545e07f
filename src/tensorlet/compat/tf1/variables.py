"""TensorFlow 1's functions on variables: making, listing, initialising and assigning them."""

from collections.abc import Callable, Iterable
from typing import Any

from tensorlet.compat.namespaces import tf
from tensorlet.compat.tf1.graphs import GraphKeys, get_collection, get_default_graph
from tensorlet.compat.tf2.scopes import executing_eagerly_outside_functions, init_scope
from tensorlet.core import apply, errors
from tensorlet.graphs.operation import GraphTensor
from tensorlet.runtime import variable
from tensorlet.runtime.variable import SHAPE_OF_VALUE


class _StandsForVariable(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, variable.Variable)


class Variable(metaclass=_StandsForVariable):
    """`tf.Variable` with TensorFlow 1's order of arguments, and the collections that list it."""

    def __new__(
        cls,
        initial_value: Any = None,
        trainable: bool | None = None,
        collections: Iterable[Any] | None = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        variable_def: Any = None,
        dtype: Any = None,
        expected_shape: Any = None,
        import_scope: str | None = None,
        constraint: Any = None,
        use_resource: bool | None = None,
        synchronization: Any = None,
        aggregation: Any = None,
        shape: Any = None,
    ) -> Any:
        made = variable.Variable(
            *(initial_value, trainable, validate_shape, caching_device, name, variable_def, dtype, import_scope),
            *(constraint, synchronization, aggregation, SHAPE_OF_VALUE if shape is None else shape),
        )
        if collections is not None and not executing_eagerly_outside_functions():
            graph = get_default_graph()
            graph.get_collection_ref(GraphKeys.GLOBAL_VARIABLES).pop()
            listed = [GraphKeys.TRAINABLE_VARIABLES] * made.trainable
            graph.add_to_collections([key for key in collections if key not in listed], made)
        return made


def _listing(key: str) -> Callable[..., list[Any]]:
    return lambda scope=None: get_collection(key, scope)


global_variables = all_variables = _listing(GraphKeys.GLOBAL_VARIABLES)
local_variables = _listing(GraphKeys.LOCAL_VARIABLES)
model_variables = _listing(GraphKeys.MODEL_VARIABLES)
moving_average_variables = _listing(GraphKeys.MOVING_AVERAGE_VARIABLES)
trainable_variables = _listing(GraphKeys.TRAINABLE_VARIABLES)


def variables_initializer(var_list: Iterable[Any], name: str = "init") -> Any:
    return tf.group([item.initializer for item in var_list], name=name)


def global_variables_initializer() -> Any:
    return variables_initializer(global_variables())


def local_variables_initializer() -> Any:
    return variables_initializer(local_variables())


def tables_initializer(name: str = "init_all_tables") -> Any:
    return tf.group(get_collection(GraphKeys.TABLE_INITIALIZERS), name=name)


initialize_variables, initialize_all_variables = variables_initializer, global_variables_initializer
initialize_local_variables, initialize_all_tables = local_variables_initializer, tables_initializer


def is_variable_initialized(variable: Any) -> Any:
    return variable.is_initialized()


def report_uninitialized_variables(var_list: Any = None, name: str = "report_uninitialized_variables") -> Any:
    listed = global_variables() + local_variables() if var_list is None else var_list
    names = tf.constant([item.name.removesuffix(":0") for item in listed], tf.string)
    return tf.boolean_mask(names, ~tf.stack([item.is_initialized() for item in listed]), name=name) if listed else names


def _variable(ref: Any) -> Any:
    """An imported graph's variable is often looked up as a tensor, by its name."""
    if not isinstance(ref, GraphTensor) or hasattr(ref, "assign"):
        return ref
    if not (ref.is_ref or ref.dtype is tf.resource):
        raise errors.BadTypeError(f"{ref!r} is not a variable")
    return ref.graph.variable_class.of_node(ref.op)


def assign(ref: Any, value: Any, validate_shape: Any = None, use_locking: Any = None, name: str | None = None) -> Any:
    return _variable(ref).assign(value, name=name)


def assign_add(ref: Any, value: Any, use_locking: Any = None, name: str | None = None) -> Any:
    return _variable(ref).assign_add(value, name=name)


def assign_sub(ref: Any, value: Any, use_locking: Any = None, name: str | None = None) -> Any:
    return _variable(ref).assign_sub(value, name=name)


def _scatter(method: str) -> Callable[..., Any]:
    def scatter(ref: Any, indices: Any, updates: Any, use_locking: bool = False, name: str | None = None) -> Any:
        target = _variable(ref)
        if "_nd_" in method:
            return getattr(target, method)(indices, updates, name=name)
        rows = tf.IndexedSlices(apply.convert(updates, target.dtype), apply.convert(indices))
        return getattr(target, method)(rows, name=name)

    return scatter


scatter_add, scatter_sub, scatter_update = map(_scatter, ("scatter_add", "scatter_sub", "scatter_update"))
scatter_mul, scatter_div = map(_scatter, ("scatter_mul", "scatter_div"))
scatter_min, scatter_max = map(_scatter, ("scatter_min", "scatter_max"))
scatter_nd_add, scatter_nd_sub = map(_scatter, ("scatter_nd_add", "scatter_nd_sub"))
scatter_nd_update = _scatter("scatter_nd_update")


def get_global_step(graph: Any = None) -> Any:
    graph = graph or get_default_graph()
    found = graph.get_collection(GraphKeys.GLOBAL_STEP) or graph.get_collection(
        GraphKeys.GLOBAL_VARIABLES, "global_step:0"
    )
    return found[0] if found else None


def create_global_step(graph: Any = None) -> Any:
    if get_global_step(graph) is not None:
        raise errors.BadValueError("the graph has a global step already")
    with graph.as_default() if graph else init_scope(), tf.name_scope(""):
        step = variable.Variable(0, trainable=False, name="global_step", dtype=tf.int64)
        get_default_graph().add_to_collection(GraphKeys.GLOBAL_STEP, step)
        return step


def get_or_create_global_step(graph: Any = None) -> Any:
    step = get_global_step(graph)
    return create_global_step(graph) if step is None else step


def global_step(sess: Any, global_step_tensor: Any) -> int:
    return int(global_step_tensor if tf.executing_eagerly() and sess is None else sess.run(global_step_tensor))
