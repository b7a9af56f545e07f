"""Turns a function's blocks into nested functions, and its statements and calls into calls of the runtime."""

import ast
import collections
import copy
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from tensorlet.functions.autograph.jumps import PREFIX, Lowering, NotRewritableError, is_flag, own_nodes

RUNTIME = f"{PREFIX}runtime"
"""The free variable through which rewritten code reaches `statements.py`."""

_VALUE = f"{PREFIX}value"
_READ_THE_FRAME = {"locals", "vars", "eval", "exec"}
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

Node = TypeVar("Node", bound=ast.AST)


def rewrite(function: Node) -> Node:
    """A rewritten copy of a `def` or a `lambda`."""
    function = copy.deepcopy(function)
    _Rewriter(function)
    return function


def _name(name: str) -> ast.expr:
    return ast.Name(name, ast.Load())


def _tuple(items: Iterable[ast.expr]) -> ast.expr:
    return ast.Tuple(list(items), ast.Load())


def _arguments(*names: str) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


def _thunk(value: ast.expr) -> ast.expr:
    return ast.Lambda(_arguments(), value)


def _runtime(name: str, place: ast.AST, *arguments: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Attribute(_name(RUNTIME), name, ast.Load()), list(arguments), []), place)


def _limit(loop: ast.For | ast.While) -> ast.expr:
    """A function for the `maximum_iterations` that the body gives to `set_loop_options`."""
    for statement in loop.body:
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(attr="set_loop_options") | ast.Name("set_loop_options")) as call):
                given = [*call.args[2:3], *(item.value for item in call.keywords if item.arg == "maximum_iterations")]
                if given:
                    return _thunk(copy.deepcopy(given[0]))
    return _thunk(ast.Constant(None))


def _bound_names(*block: ast.AST) -> set[str]:
    nodes = list(own_nodes(*block))
    targets = [loop.target for node in nodes if isinstance(node, _COMPREHENSIONS) for loop in node.generators]
    private = set(own_nodes(*targets))
    names: set[Any] = set()
    for node in nodes:
        match node:
            case ast.Name(ctx=ast.Store() | ast.Del()) if node not in private:
                names.add(node.id)
            case ast.alias():
                names.add(node.asname or node.name.partition(".")[0])
            case ast.MatchMapping():
                names.add(node.rest)
            case ast.stmt() | ast.ExceptHandler() | ast.pattern():
                names.add(getattr(node, "name", None))
    return names - {None}


def _reads(*block: ast.AST) -> collections.Counter[str]:
    nodes = [node for root in block for node in ast.walk(root)]
    updated = [node.target for node in nodes if isinstance(node, ast.AugAssign)]
    return collections.Counter(
        node.id for node in nodes if isinstance(node, ast.Name) and (isinstance(node.ctx, ast.Load) or node in updated)
    )


def _is_fixed_place(node: ast.expr, bound: set[str]) -> bool:
    """Whether an expression such as `self.state["n"]` means one place throughout a block."""
    match node:
        case ast.Attribute():
            return _is_fixed_place(node.value, bound)
        case ast.Subscript():
            return _is_fixed_place(node.value, bound) and _is_fixed_place(node.slice, bound)
    return isinstance(node, ast.Constant) or (isinstance(node, ast.Name) and node.id not in bound)


class _Rewriter(ast.NodeTransformer):
    """Rewrites one scope in place."""

    def __init__(self, function: Any) -> None:
        is_lambda = isinstance(function, ast.Lambda)
        nodes = list(own_nodes(*([function.body] if is_lambda else function.body)))
        called = {node.func.id for node in nodes if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)}
        if called & _READ_THE_FRAME or any(isinstance(node, ast.Yield | ast.YieldFrom | ast.Await) for node in nodes):
            raise NotRewritableError
        self._first_parameter = next((arg.arg for arg in (*function.args.posonlyargs, *function.args.args)), None)
        if is_lambda:
            function.body = self.visit(function.body)
            return
        self._numbers = itertools.count()
        self._stops = Lowering(function).stops
        self._globals = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
        outer = {name for node in nodes if isinstance(node, ast.Nonlocal) for name in node.names}
        self._all_reads = _reads(*function.body)
        own = [ast.Name(name, ast.Store()) for name in sorted(_bound_names(*function.body) - outer - self._globals)]
        # Never run: it makes the names local here, so that the nested functions can declare them nonlocal.
        binding = ast.If(ast.Constant(False), [ast.Assign([*own, ast.Name(_VALUE, ast.Store())], _tuple([]))], [])
        function.body = [*self._declarations(outer), binding, *self._visit_all(function.body)]

    def _declarations(self, names: set[str]) -> list[ast.stmt]:
        groups = {ast.Global: self._globals, ast.Nonlocal: names - self._globals}
        return [kind(sorted(group)) for kind, group in groups.items() if group]

    def _visit_all(self, block: Sequence[ast.stmt]) -> list[ast.stmt]:
        module = ast.Module(list(block), [])
        self.generic_visit(module)
        return module.body

    def _function(self, body: list[ast.stmt], bound: set[str], place: ast.stmt, *parameters: str) -> ast.FunctionDef:
        name = f"{PREFIX}block_{next(self._numbers)}"
        body = [*self._declarations(bound), *body] or [ast.Pass()]
        return ast.copy_location(ast.FunctionDef(name, _arguments(*parameters), body, []), place)

    def _state(self, node: ast.stmt, *block: ast.AST) -> tuple[set[str], list[ast.stmt], ast.expr]:
        """The names that a block binds, and the code which tells the runtime of all that it assigns."""
        bound = _bound_names(*block)
        stored = [n for n in own_nodes(*block) if isinstance(n, ast.Attribute | ast.Subscript)]
        places = {ast.unparse(n) for n in stored if isinstance(n.ctx, ast.Store) and _is_fixed_place(n, bound)}
        setters: list[ast.stmt] = []
        accessors = []
        for text in sorted(places | (bound & self._globals)):
            source = f"{text}\nif {_VALUE} is {RUNTIME}.UNSET: del {text}\nelse: {text} = {_VALUE}"
            read, write = parsed = ast.parse(source).body
            for inner in (inner for statement in parsed for inner in ast.walk(statement)):
                ast.copy_location(inner, node)
            setters.append(setter := self._function([write], set(), node, _VALUE))
            accessors.append(_tuple([ast.Constant(text), _thunk(read.value), _name(setter.name)]))  # type: ignore[attr-defined]
        variables = _thunk(_tuple(map(_name, sorted(bound - self._globals))))
        read_elsewhere = _tuple(map(ast.Constant, sorted(bound.intersection(self._all_reads - _reads(*block)))))
        jumps = ast.Constant(any(is_flag(inner.id) for inner in own_nodes(node) if isinstance(inner, ast.Name)))
        return bound, setters, _thunk(_runtime("State", node, variables, _tuple(accessors), read_elsewhere, jumps))

    def _statement(self, node: ast.stmt, parts: Sequence[ast.stmt], name: str, *arguments: ast.expr) -> list[ast.stmt]:
        return [*parts, ast.copy_location(ast.Expr(_runtime(name, node, *arguments)), node)]

    def _stop(self, node: ast.stmt) -> ast.expr:
        return _thunk(_name(self._stops[node]) if node in self._stops else ast.Constant(False))

    def visit_If(self, node: ast.If) -> Any:
        bound, setters, state = self._state(node, *node.body, *node.orelse)
        yes, no = (self._function(self._visit_all(block), bound, node) for block in (node.body, node.orelse))
        test = self.visit(node.test)
        return self._statement(node, [*setters, yes, no], "if_", test, _name(yes.name), _name(no.name), state)

    def visit_While(self, node: ast.While) -> Any:
        limit = _limit(node)
        bound, setters, state = self._state(node, node.test, *node.body)
        test = self._function([ast.Return(self.visit(node.test))], bound, node)
        body = self._function(self._visit_all(node.body), bound, node)
        arguments = _name(test.name), _name(body.name), self._stop(node), state, limit
        return self._statement(node, [*setters, test, body], "while_", *arguments)

    def visit_For(self, node: ast.For) -> Any:
        limit = _limit(node)
        block = [ast.copy_location(ast.Assign([node.target], _name(_VALUE)), node), *node.body]
        bound, setters, state = self._state(node, *block)
        body = self._function(self._visit_all(block), bound, node, _VALUE)
        arguments = self.visit(node.iter), _name(body.name), self._stop(node), state, limit
        return self._statement(node, [*setters, body], "for_", *arguments)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        """A nonlocal name cannot be annotated."""
        plain = ast.Pass() if node.value is None else ast.Assign([node.target], node.value)
        return self.generic_visit(ast.copy_location(plain, node))

    def visit_Global(self, node: ast.stmt) -> Any:
        return ast.copy_location(ast.Pass(), node)

    visit_Nonlocal = visit_Global

    def visit_FunctionDef(self, node: Any) -> Any:
        try:
            return rewrite(node)
        except NotRewritableError:
            return node

    visit_Lambda = visit_FunctionDef

    def visit_ClassDef(self, node: Any) -> Any:
        return node

    visit_AsyncFunctionDef = visit_ClassDef

    def visit_Call(self, node: ast.Call) -> Any:
        self.generic_visit(node)
        if not (isinstance(node.func, ast.Name) and node.func.id == "super"):
            node.func = _runtime("callee", node.func, node.func)
        elif not node.args and self._first_parameter:
            node.args = [_name("__class__"), _name(self._first_parameter)]
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        self.generic_visit(node)
        return _runtime("not_", node, node.operand) if isinstance(node.op, ast.Not) else node

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        binds = _bound_names(node)
        self.generic_visit(node)
        if binds:
            return node
        result = node.values[-1]
        for value in reversed(node.values[:-1]):
            result = _runtime("and_" if isinstance(node.op, ast.And) else "or_", node, value, _thunk(result))
        return result

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        binds = _bound_names(node)
        self.generic_visit(node)
        return node if binds else _runtime("choose", node, node.test, _thunk(node.body), _thunk(node.orelse))
