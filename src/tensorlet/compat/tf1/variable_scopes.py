"""`variable_scope` and `get_variable`: variables that are found again by name."""

import collections
import contextlib
import copy
import dataclasses
import enum
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

from tensorlet.compat.missing import refuse
from tensorlet.compat.namespaces import tf, v1
from tensorlet.compat.tf1.graphs import GraphKeys, get_default_graph
from tensorlet.compat.tf2.scopes import executing_eagerly_outside_functions, init_scope
from tensorlet.core import dtypes, errors, shapes

_STORE = ("variable store",)
_INHERITED = ("initializer", "regularizer", "dtype", "constraint", "partitioner")


class _Reuse(enum.Enum):
    AUTO_REUSE = 1


AUTO_REUSE = _Reuse.AUTO_REUSE


@dataclasses.dataclass(eq=False)
class VariableScope:
    """A prefix for the names of variables, and the defaults of those that are made under it."""

    reuse: Any = False
    name: str = ""
    initializer: Any = None
    regularizer: Any = None
    caching_device: Any = None
    partitioner: Any = None
    custom_getter: Any = None
    original_name_scope: str = ""
    dtype: Any = dtypes.float32
    use_resource: bool | None = None
    constraint: Any = None

    def reuse_variables(self) -> None:
        self.reuse = True

    def set_initializer(self, initializer: Any) -> None:
        self.initializer = initializer

    def set_regularizer(self, regularizer: Any) -> None:
        self.regularizer = regularizer

    def set_dtype(self, dtype: Any) -> None:
        self.dtype = dtype

    def set_caching_device(self, caching_device: Any) -> None:
        self.caching_device = caching_device

    def set_partitioner(self, partitioner: Any) -> None:
        self.partitioner = partitioner

    def set_custom_getter(self, custom_getter: Any) -> None:
        self.custom_getter = custom_getter

    def set_use_resource(self, use_resource: bool | None) -> None:
        self.use_resource = use_resource

    def get_collection(self, name: Any) -> list[Any]:
        return get_default_graph().get_collection(name, f"{self.name}/" if self.name else "")

    def global_variables(self) -> list[Any]:
        return self.get_collection(GraphKeys.GLOBAL_VARIABLES)

    def trainable_variables(self) -> list[Any]:
        return self.get_collection(GraphKeys.TRAINABLE_VARIABLES)

    def local_variables(self) -> list[Any]:
        return self.get_collection(GraphKeys.LOCAL_VARIABLES)


class _Position(threading.local):
    def __init__(self) -> None:
        self.scope = VariableScope()
        self.openings = collections.Counter[str]()
        """How often each scope has been entered, by which a default name gets its number."""


@dataclasses.dataclass
class _Store:
    variables: dict[str, Any] = dataclasses.field(default_factory=dict)
    position: _Position = dataclasses.field(default_factory=_Position)


def _store() -> _Store:
    held = get_default_graph().get_collection_ref(_STORE)
    if not held:
        held.append(_Store())
    return held[0]  # type: ignore[no-any-return]


def get_variable_scope() -> VariableScope:
    return _store().position.scope


def _under(scope: VariableScope, name: str) -> str:
    return f"{scope.name}/{name}" if scope.name else name


@contextlib.contextmanager
def variable_scope(
    name_or_scope: str | VariableScope | None,
    default_name: str | None = None,
    values: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    caching_device: Any = None,
    partitioner: Any = None,
    custom_getter: Any = None,
    reuse: Any = None,
    dtype: Any = None,
    use_resource: bool | None = None,
    constraint: Any = None,
    auxiliary_name_scope: bool = True,
) -> Iterator[VariableScope]:
    position = _store().position
    outer, openings = position.scope, position.openings
    if isinstance(name_or_scope, VariableScope):
        scope, label = copy.copy(name_or_scope), name_or_scope.name.rpartition("/")[2]
    elif name_or_scope is not None:
        scope, label = dataclasses.replace(outer, name=_under(outer, name_or_scope)), name_or_scope
    elif default_name is None or reuse:
        raise errors.BadValueError("a scope needs a name or, unless it is reused, a default_name")
    else:
        wanted = _under(outer, label := default_name)
        numbered = (f"{wanted}_{number}" if number else wanted for number in range(len(openings) + 1))
        scope = dataclasses.replace(outer, name=next(name for name in numbered if not openings[name]))
    given = zip(_INHERITED, (initializer, regularizer, dtype, constraint, partitioner), strict=True)
    vars(scope).update({key: value for key, value in given if value is not None}, reuse=reuse or scope.reuse)
    if custom_getter is not None:
        scope.custom_getter = _chained(custom_getter, scope.custom_getter)
    with tf.name_scope(label) if label and auxiliary_name_scope else contextlib.nullcontext("") as prefix:
        is_reentered, before = isinstance(name_or_scope, VariableScope), openings.copy()
        scope.original_name_scope = scope.original_name_scope if is_reentered else prefix
        openings[scope.name] += 1
        position.scope = scope
        try:
            yield scope
        finally:
            inner = [name for name in position.openings if name.startswith(f"{scope.name}/")]
            position.openings.subtract({name: position.openings[name] for name in inner})
            position.scope, position.openings = outer, before if is_reentered else position.openings


def _chained(inner: Callable[..., Any], outer: Callable[..., Any] | None) -> Callable[..., Any]:
    if outer is None:
        return inner
    return lambda getter, *args, **kwargs: inner(functools.partial(outer, getter), *args, **kwargs)


def get_variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool | None = None,
    collections: Any = None,
    caching_device: Any = None,
    partitioner: Any = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    custom_getter: Any = None,
    constraint: Any = None,
    synchronization: Any = None,
    aggregation: Any = None,
) -> Any:
    """The variable of this name in the present scope, which is made now unless the scope reuses variables."""
    scope = get_variable_scope()
    if not (initializer is None or callable(initializer)) and dtype is None:
        dtype = getattr(initializer, "dtype", None)
    given = dict(zip(_INHERITED, (initializer, regularizer, dtype, constraint, partitioner), strict=True))
    options = {key: getattr(scope, key) if value is None else value for key, value in given.items()}
    options.update(trainable=trainable, collections=collections, validate_shape=validate_shape, reuse=scope.reuse)
    options.update(name=_under(scope, name), shape=shape, synchronization=synchronization, aggregation=aggregation)
    getter = custom_getter or scope.custom_getter
    return _find_or_make(**options) if getter is None else getter(_find_or_make, **options)


def _find_or_make(name: str, shape: Any = None, dtype: Any = dtypes.float32, reuse: Any = None, **options: Any) -> Any:
    variables, sizes, dtype = _store().variables, shapes.as_shape(shape), dtypes.as_dtype(dtype)
    if executing_eagerly_outside_functions():  # As in TensorFlow, nothing is shared then.
        return _make(name, sizes, dtype, **options)
    if name not in variables:
        if reuse is True:
            raise errors.BadValueError(f"Variable {name} does not exist; with reuse=tf.AUTO_REUSE it would be made")
        return variables.setdefault(name, _make(name, sizes, dtype, **options))
    found = variables[name]
    if not reuse:
        raise errors.BadValueError(f"Variable {name} already exists; reuse=True or reuse=tf.AUTO_REUSE shares it")
    if not shapes.compatible(sizes, found.shape) or dtype is not found.dtype:
        raise errors.BadValueError(f"Variable {name} is {found.dtype}{shapes.show(found.shape)}, not {dtype}{shape}")
    return found


def _make(
    name: str,
    sizes: shapes.Shape,
    dtype: dtypes.DType,
    initializer: Any = None,
    regularizer: Any = None,
    partitioner: Any = None,
    **options: Any,
) -> Any:
    if partitioner is not None:
        refuse("partitioned variables")
    if initializer is None:
        initializer = v1.glorot_uniform_initializer if dtype.is_floating else v1.zeros_initializer
    initial = initializer() if isinstance(initializer, type) else initializer
    if callable(initial) and shapes.known(sizes) is not None:
        initial = functools.partial(initial, list(sizes or ()), dtype=dtype)
    elif callable(initial) and not _takes_no_arguments(initial):
        raise errors.BadValueError(f"the new variable {name} needs a known shape, not {shapes.show(sizes)}")
    elif sizes is not None and not callable(initial):
        raise errors.BadValueError(f"the variable {name} takes its shape from its initial value, so give none")
    with init_scope(), tf.name_scope(""):
        made = v1.Variable(initial, name=name, dtype=dtype if callable(initializer) else None, **options)
        if regularizer is not None and not tf.executing_eagerly():
            with tf.name_scope(f"{name}/Regularizer/"):
                if (loss := regularizer(made)) is not None:
                    get_default_graph().add_to_collection(GraphKeys.REGULARIZATION_LOSSES, loss)
    return made


def _takes_no_arguments(function: Any) -> bool:
    code = getattr(function, "__code__", None)
    return code is not None and code.co_argcount == len(function.__defaults__ or ())


def get_local_variable(name: str, *args: Any, collections: Any = None, **kwargs: Any) -> Any:
    listed = [*(collections or ()), GraphKeys.LOCAL_VARIABLES]
    return get_variable(name, *args, **{**kwargs, "trainable": False, "collections": listed})


def no_regularizer(_: Any) -> None:
    return None


class Template:
    """A function whose variables are made in its first call, and shared by the later ones."""

    def __init__(self, name: str | None, func: Callable[..., Any], default_name: str, **scope_options: Any) -> None:
        self.func, self.name = func, name or default_name
        self._opening = functools.partial(variable_scope, name, default_name, **scope_options)
        self.variable_scope: Any = None
        self._has_run = False

    def fix_scope(self) -> None:
        if self.variable_scope is None:
            with self._opening() as self.variable_scope:
                pass

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._has_run and executing_eagerly_outside_functions():
            refuse("sharing the variables of a template or of tf.compat.v1.layers outside a graph", "use tf.Module")
        reuse, self._has_run = self._has_run or None, True
        with (
            self._opening()
            if self.variable_scope is None
            else variable_scope(self.variable_scope, reuse=reuse) as scope
        ):
            self.variable_scope = self.variable_scope or scope
            return self.func(*args, **kwargs)

    @property
    def variables(self) -> list[Any]:
        return self.variable_scope.global_variables() if self._has_run else []

    @property
    def trainable_variables(self) -> list[Any]:
        return self.variable_scope.trainable_variables() if self._has_run else []

    global_variables = weights = variables
    trainable_weights = trainable_variables


def make_template(
    name_: str,
    func_: Callable[..., Any],
    create_scope_now_: bool = False,
    unique_name_: str | None = None,
    custom_getter_: Any = None,
    **kwargs: Any,
) -> Template:
    template = Template(unique_name_, functools.partial(func_, **kwargs), name_, custom_getter=custom_getter_)
    if create_scope_now_:
        template.fix_scope()
    return template
