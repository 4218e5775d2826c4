"""Puts a gate at the head of each loop that could be compiled, and keeps the forms of the functions.

    for i in (gate.site.start(range(n)) if gate.is_open else range(n)): ...
    while ((gate.site.turn() and x > 0) if gate.is_open else x > 0): ...

The body stays as it is. python/binding/loops/site.cpp takes whole turns in its place, and sets the variables.
"""

import ast
from collections import Counter
from collections.abc import Iterator
from typing import Any

from . import MARK
from .forms import Form, Function, Loop, Refusal, form_of_function, form_of_loop
from .steps import Gated, is_simple_call, placed

Functions = tuple[tuple[tuple[str, int], bytes], ...]

_SEE_LOCALS = frozenset({"locals", "vars", "exec", "eval"})
_WALKS = frozenset({"enumerate", "zip", "reversed"})
_SCOPES = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda


def _own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    stack = list(ast.iter_child_nodes(scope))
    while stack:
        yield (node := stack.pop())
        if not isinstance(node, _SCOPES):
            stack.extend(ast.iter_child_nodes(node))


class Survey:
    """The forms of a tree's loops and functions. Take it before anything is rewritten."""

    def __init__(self, tree: ast.AST) -> None:
        self.loops: dict[Loop, Form] = {}
        self.refusals: dict[Loop, Refusal] = {}
        self._functions: list[tuple[tuple[str, int], bytes]] = []
        self._visit(tree)

    def _visit(self, scope: ast.AST) -> None:
        loops, outer_names, sees_locals = list[Loop](), set[str](), False
        for node in _own_nodes(scope):
            if isinstance(node, ast.Name):
                sees_locals |= node.id in _SEE_LOCALS
            elif isinstance(node, _SCOPES):
                self._visit(node)
            elif isinstance(node, Loop):
                loops.append(node)
            elif isinstance(node, ast.Global | ast.Nonlocal):
                outer_names.update(node.names)
        is_function = isinstance(scope, ast.FunctionDef | ast.AsyncFunctionDef)
        for loop in loops:
            try:
                if isinstance(scope, ast.ClassDef) or (is_function and sees_locals):
                    raise Refusal(loop.lineno, "a loop in a class, or beside `locals`, `vars`, `exec` or `eval`")
                self.loops[loop] = form_of_loop(loop, is_function)
            except Refusal as refusal:
                self.refusals[loop] = refusal
        if isinstance(scope, Function):
            first = min(node.lineno for node in [scope, *getattr(scope, "decorator_list", ())])
            self._functions.append(
                ((getattr(scope, "name", "<lambda>"), first), form_of_function(scope, outer_names))
            )

    def functions(self) -> Functions:
        """By the name and the first line of their code, where no other has those."""
        counts = Counter(place for place, _ in self._functions)
        return tuple((place, form) for place, form in self._functions if counts[place] == 1)


def hook(loop: Loop, form: Form, number: int) -> None:
    gate = Gated((MARK, number, form.data, form.weight))

    def walked(node: Any) -> Any:
        if not (isinstance(node, ast.Call) and getattr(node.func, "id", "") in _WALKS and is_simple_call(node)):
            return node
        return gate.step("call", node, node.func, *map(walked, node.args), keywords=node.keywords)

    if isinstance(loop, ast.For):
        start = gate.step("start", loop, walked(loop.iter))
        loop.iter = placed(ast.IfExp(gate.is_open(loop), start, loop.iter), loop.iter)
    else:
        both = placed(ast.BoolOp(ast.And(), [gate.step("turn", loop), loop.test]), loop.test)
        loop.test = placed(ast.IfExp(gate.is_open(loop), both, loop.test), loop.test)
