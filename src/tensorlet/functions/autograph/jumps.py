"""Replaces `break`, `continue` and `return` with flags, so that any block can become a function of its own."""

import ast
import itertools
from collections.abc import Iterator
from typing import NamedTuple

PREFIX = "tl__"
RESULT = f"{PREFIX}result"
_RETURNED = f"{PREFIX}returned"

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_LOOPS = (ast.For, ast.While)


class NotRewritableError(Exception):
    """The function has a construct whose meaning a rewrite would change."""


class _Loop(NamedTuple):
    skip: str
    """The flag that ends an iteration."""
    stop: str
    """The flag that ends the loop."""


def own_nodes(*nodes: ast.AST) -> Iterator[ast.AST]:
    """The nodes and all below them, except what is inside another function or class."""
    for node in nodes:
        yield node
        if not isinstance(node, SCOPES):
            yield from own_nodes(*ast.iter_child_nodes(node))


def is_flag(name: str) -> bool:
    return name.startswith(PREFIX) and name != RESULT


def _assign(names: list[str], value: ast.expr | bool, place: ast.stmt) -> ast.stmt:
    value = ast.Constant(value) if isinstance(value, bool) else value
    return ast.copy_location(ast.Assign([ast.Name(name, ast.Store()) for name in names], value), place)


def _unless(flag: str, body: list[ast.stmt]) -> list[ast.stmt]:
    test = ast.UnaryOp(ast.Not(), ast.Name(flag, ast.Load()))
    return [ast.copy_location(ast.If(test, body, []), body[0])] if body else []


class Lowering:
    """Rewrites the body of one function. `stops` then has the flag of each loop that can end early."""

    def __init__(self, function: ast.FunctionDef) -> None:
        self.stops: dict[ast.AST, str] = {}
        self._numbers = itertools.count()
        blocks = [node for node in own_nodes(*function.body) if isinstance(node, (ast.If, *_LOOPS))]
        self._lowers_returns = any(isinstance(node, ast.Return) for node in own_nodes(*blocks))
        first, last = function.body[0], function.body[-1]
        if self._lowers_returns:
            body = self._block([*function.body, ast.copy_location(ast.Return(None), last)], ())[0]
            leave = ast.copy_location(ast.Return(ast.Name(RESULT, ast.Load())), last)
            function.body = [_assign([_RETURNED], False, first), *body, leave]
        else:
            function.body = self._block(function.body, ())[0]

    def _block(self, block: list[ast.stmt], loops: tuple[_Loop, ...]) -> tuple[list[ast.stmt], bool]:
        """The new statements, and whether they may set the flag that skips what follows them."""
        lowered: list[ast.stmt] = []
        for position, statement in enumerate(block):
            statements, may_jump = self._statement(statement, loops)
            lowered += statements
            if may_jump:
                return lowered + _unless(_guard(loops), self._block(block[position + 1 :], loops)[0]), True
        return lowered, False

    def _statement(self, node: ast.stmt, loops: tuple[_Loop, ...]) -> tuple[list[ast.stmt], bool]:
        match node:
            case ast.Return() if self._lowers_returns:
                flags = [_RETURNED, *(flag for loop in loops for flag in loop)]
                return [_assign([RESULT], node.value or ast.Constant(None), node), _assign(flags, True, node)], True
            case ast.Break() | ast.Continue():
                return [_assign([*loops[-1]] if isinstance(node, ast.Break) else [loops[-1].skip], True, node)], True
            case ast.For() | ast.While():
                return self._loop(node, loops)
            case ast.Try() | ast.TryStar():
                node.body, body_jumps = self._block(node.body, loops)
                node.finalbody, finally_jumps = self._block(node.finalbody, loops)
                if finally_jumps:
                    raise NotRewritableError
                jumps = [self._field(owner, "body", loops) for owner in node.handlers]
                jumps.append(self._field(node, "orelse", loops))
                node.orelse = _unless(_guard(loops), node.orelse) if body_jumps else node.orelse
            case ast.If():
                body_jumps, jumps = self._field(node, "body", loops), [self._field(node, "orelse", loops)]
            case ast.With():
                body_jumps, jumps = self._field(node, "body", loops), []
            case ast.Match():
                body_jumps, jumps = False, [self._field(case, "body", loops) for case in node.cases]
            case _:
                return [node], False
        return [node], body_jumps or any(jumps)

    def _field(self, owner: ast.AST, field: str, loops: tuple[_Loop, ...]) -> bool:
        block, may_jump = self._block(getattr(owner, field), loops)
        setattr(owner, field, block)
        return may_jump

    def _loop(self, node: ast.For | ast.While, loops: tuple[_Loop, ...]) -> tuple[list[ast.stmt], bool]:
        number = next(self._numbers)
        loop = _Loop(f"{PREFIX}skip_{number}", f"{PREFIX}stop_{number}")
        returns = any(isinstance(inner, ast.Return) for inner in own_nodes(*node.body))
        after, after_jumps = self._block(node.orelse, loops)
        node.orelse = []
        if not self._field(node, "body", (*loops, loop)):
            return [node, *after], after_jumps
        node.body.insert(0, _assign([loop.skip], False, node))
        self.stops[node] = loop.stop
        return [_assign([loop.stop], False, node), node, *_unless(loop.stop, after)], returns or after_jumps


def _guard(loops: tuple[_Loop, ...]) -> str:
    return loops[-1].skip if loops else _RETURNED
