"""Finds a function's source, and gives the function that its rewritten form defines."""

import __future__

import ast
import contextlib
import functools
import linecache
import sys
import types
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from tensorlet.core import dtypes
from tensorlet.core.apply import convert as as_tensor
from tensorlet.core.apply import current_mode, raw
from tensorlet.functions.autograph import rewriting, statements
from tensorlet.functions.autograph.jumps import NotRewritableError
from tensorlet.functions.autograph.statements import is_symbolic

# Libraries that know what a traced tensor is, or never see one.
_LEFT_ALONE = {"tensorlet", "keras", "keras_tensorlet", "numpy", "scipy", "pandas", "google", *sys.stdlib_module_names}

_rewritten = weakref.WeakKeyDictionary[types.CodeType, dict[str, types.CodeType | None]]()


def do_not_convert(func: Any = None) -> Any:
    """A decorator for a function whose Python runs as it is written."""
    if func is None:
        return do_not_convert

    @functools.wraps(func)
    def unconverted(*args: Any, **kwargs: Any) -> Any:
        return func(*args, **kwargs)

    return unconverted


def convert(function: Any) -> Any:
    """A callable that does the same, and whose `if`, `while` and `for` may depend on traced tensors.

    Where there is no source, or nothing to gain, it is the callable itself.
    """
    if isinstance(function, types.MethodType):
        inner = convert(function.__func__)
        return function if inner is function.__func__ else types.MethodType(inner, function.__self__)
    if type(function) is functools.partial:
        return functools.partial(convert(function.func), *function.args, **function.keywords)
    if type(function) is not types.FunctionType:
        call = getattr(type(function), "__call__", None)  # noqa: B004
        is_converted = type(call) is types.FunctionType and (inner := convert(call)) is not call
        return types.MethodType(inner, function) if is_converted else function
    code = function.__code__
    if str(function.__globals__.get("__name__")).partition(".")[0] in _LEFT_ALONE:
        return function
    known = _rewritten.setdefault(code, {})  # Equal code objects may come from different files.
    if code.co_filename not in known:
        known[code.co_filename] = (
            None if rewriting.RUNTIME in code.co_freevars else _rewrite(code, function.__globals__)
        )
    if (new := known[code.co_filename]) is None:
        return function
    cells = {rewriting.RUNTIME: _RUNTIME_CELL, **dict(zip(code.co_freevars, function.__closure__ or (), strict=True))}
    closure = tuple(cells[name] for name in new.co_freevars)
    converted = types.FunctionType(new, function.__globals__, function.__name__, function.__defaults__, closure)
    converted.__kwdefaults__ = function.__kwdefaults__
    return functools.update_wrapper(converted, function)


def _rewrite(code: types.CodeType, namespace: dict[str, Any]) -> types.CodeType | None:
    with contextlib.suppress(NotRewritableError, SyntaxError, RecursionError):
        source = "".join(linecache.getlines(code.co_filename, namespace))
        candidates = [pair for pair in _definitions(source).get(code.co_firstlineno, ()) if _defines(pair[0], code)]
        if candidates:
            new = _compile(*candidates[-1], code)
            return new if set(new.co_freevars) <= {rewriting.RUNTIME, *code.co_freevars} else None
    return None


@functools.lru_cache(8)
def _definitions(source: str) -> dict[int, list[tuple[Any, str]]]:
    """By first line, each `def` and `lambda` with the name of the class around it. Outer ones come first."""

    def walk(node: ast.AST, owner: str) -> Iterator[tuple[Any, str]]:
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            yield node, owner
        for child in ast.iter_child_nodes(node):
            yield from walk(child, node.name if isinstance(node, ast.ClassDef) else owner)

    found: dict[int, list[tuple[Any, str]]] = {}
    for node, owner in walk(ast.parse(source), ""):
        found.setdefault([*getattr(node, "decorator_list", ()), node][0].lineno, []).append((node, owner))
    return found


def _defines(node: Any, code: types.CodeType) -> bool:
    parameters = tuple(arg.arg for arg in (*node.args.posonlyargs, *node.args.args))
    if getattr(node, "name", "<lambda>") != code.co_name or parameters != code.co_varnames[: code.co_argcount]:
        return False
    if isinstance(node, ast.FunctionDef):
        return True
    # A line may hold several lambdas. Theirs is the innermost body that holds all of the code's instructions.
    body, spans = (
        node.body,
        [span for span in code.co_positions() if span[3] and (span[0], span[2]) != (span[1], span[3])],
    )
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    return bool(spans) and all(start <= (first, left) and (last, right) <= end for first, last, left, right in spans)


def _compile(node: Any, owner: str, code: types.CodeType) -> types.CodeType:
    """Compiles it inside a function that has its free variables, and a class that mangles private names alike."""
    function = rewriting.rewrite(node)
    function.decorator_list, function.args.defaults = [], []
    function.args.kw_defaults = [None] * len(function.args.kwonlyargs)
    module: Any = ast.parse(f"def scope({', '.join((rewriting.RUNTIME, *code.co_freevars))}):\n class ___{owner}: pass")
    module.body[0].body[0].body = [function if isinstance(function, ast.stmt) else ast.Expr(function)]
    flags = code.co_flags & __future__.annotations.compiler_flag
    found: types.CodeType = compile(
        ast.fix_missing_locations(module), code.co_filename, "exec", flags, dont_inherit=True
    )
    for _ in ("scope", "class", "function"):
        found = [constant for constant in found.co_consts if isinstance(constant, types.CodeType)][-1]
    return found.replace(co_qualname=code.co_qualname)


def _cast(builtin: Callable[..., Any], dtype: dtypes.DType) -> Callable[..., Any]:
    def cast(*args: Any, **kwargs: Any) -> Any:
        if len(args) != 1 or kwargs or not is_symbolic(args[0]):
            return builtin(*args, **kwargs)
        tensor = as_tensor(args[0])
        is_text = tensor.dtype is dtypes.string
        return raw.StringToNumber(tensor, out_type=dtype) if is_text else raw.Cast(tensor, DstT=dtype)

    return cast


def _len(items: Any) -> Any:
    return statements.length(items) if is_symbolic(items) else len(items)


def _range(*args: Any) -> Any:
    if not any(map(is_symbolic, args)):
        return range(*args)
    start, limit, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
    # The op refuses a limit on the wrong side of the start, where Python's range is empty.
    bounds = raw.Pack([start, limit, step])
    start, limit, step = bounds[0], bounds[1], bounds[2]
    return raw.Range(start, raw.SelectV2(step > 0, raw.Maximum(start, limit), raw.Minimum(start, limit)), step)


def _extreme(builtin: Callable[..., Any], op: Callable[..., Any]) -> Callable[..., Any]:
    def extreme(*args: Any, **kwargs: Any) -> Any:
        is_traced = len(args) > 1 and not kwargs and any(map(is_symbolic, args))
        return functools.reduce(op, args) if is_traced else builtin(*args, **kwargs)

    return extreme


def _enumerate(iterable: Any, start: int = 0) -> Any:
    is_dataset = statements.is_dataset(iterable) and hasattr(iterable, "enumerate")
    return iterable.enumerate(start) if is_dataset else enumerate(iterable, start)


_BUILTINS = {
    id(int): _cast(int, dtypes.int32),
    id(float): _cast(float, dtypes.float32),
    id(len): _len,
    id(range): _range,
    id(min): _extreme(min, raw.Minimum),
    id(max): _extreme(max, raw.Maximum),
    id(enumerate): _enumerate,
}


def _callee(function: Any) -> Any:
    return function if current_mode().is_eager else _BUILTINS.get(id(function)) or convert(function)


_RUNTIME_CELL = types.CellType(types.SimpleNamespace(**vars(statements), callee=_callee))
