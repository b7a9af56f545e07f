"""`tf.function`, and AutoGraph's switches."""

import enum
import functools
from collections.abc import Callable, Sequence
from typing import Any

from tensorlet.functions import autograph
from tensorlet.functions.autograph import do_not_convert as do_not_convert
from tensorlet.functions.converted import ConvertedFunction


def function(
    func: Callable[..., Any] | None = None,
    input_signature: Sequence[Any] | None = None,
    autograph: bool = True,
    jit_compile: bool | None = None,
    reduce_retracing: bool = False,
    experimental_implements: Any = None,
    experimental_autograph_options: Any = None,
    experimental_attributes: Any = None,
    experimental_relax_shapes: bool | None = None,
    experimental_compile: bool | None = None,
    experimental_follow_type_hints: bool | None = None,
) -> Any:
    """Compiles a Python function of tensors. The options after `autograph` are hints, which change no result."""
    decorate = functools.partial(ConvertedFunction, input_signature=input_signature, converts=autograph)
    return decorate if func is None else decorate(func)


def run_functions_eagerly(run_eagerly: bool) -> None:
    ConvertedFunction.all_run_eagerly = bool(run_eagerly)


def functions_run_eagerly() -> bool:
    return ConvertedFunction.all_run_eagerly


experimental_run_functions_eagerly, experimental_functions_run_eagerly = run_functions_eagerly, functions_run_eagerly

Feature = enum.Enum(
    "Feature", "ALL AUTO_CONTROL_DEPS ASSERT_STATEMENTS BUILTIN_FUNCTIONS EQUALITY_OPERATORS LISTS NAME_SCOPES"
)


def to_graph(entity: Any, recursive: bool = True, experimental_optional_features: Any = None) -> Any:
    return autograph.convert(entity)


def set_verbosity(level: int, alsologtostdout: bool = False) -> None:
    """The conversion logs nothing."""


def trace(*args: Any) -> None:
    print(*args)


def set_loop_options(
    parallel_iterations: Any = None,
    swap_memory: Any = None,
    maximum_iterations: Any = None,
    shape_invariants: Any = None,
) -> None:
    """The conversion reads the limit from the call's source. Shapes that change are found by tracing."""
