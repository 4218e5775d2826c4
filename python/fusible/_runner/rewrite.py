"""Finds the statements and expressions that may work on large arrays, and gives each a second form behind a gate.

    y = a * b + c

becomes, with a constant that `gates.py` later replaces by a Gate:

    y = gate.site.operate(ADD, gate.site.operate(MULTIPLY | DEFER, a, b), c) if gate.is_open else a * b + c

`steps.py` writes the second form. Nothing is added to any namespace, and every node keeps its place in the source.
"""

import ast
import builtins
from collections import Counter
from typing import Any

from .guess import Guess
from .hooks import Functions, Survey, hook
from .operations import BUILTINS, FUNCTIONS, METHODS, Row, parts_of
from .steps import SCOPES, Steps, is_simple_call, placed

_LEFT_ALONE = frozenset({"annotation", "returns", "type_params", "pattern", "ctx", "op", "ops"})


class _Rewriter:
    def __init__(self, tree: ast.AST) -> None:
        self._modules: set[str] = set()
        self._imported: dict[str, str] = {}  # the name that each has in its own module
        self._rebound: set[str] = set()
        self._defined = {node.name for node in ast.iter_child_nodes(tree) if isinstance(node, ast.FunctionDef)}
        self._lambdas = Counter[int]()
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                self._modules.update(alias.asname or alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                self._imported.update((alias.asname or alias.name, alias.name) for alias in node.names)
            elif isinstance(node, ast.Global | ast.Nonlocal):
                self._rebound.update(node.names)
            elif isinstance(node, ast.Lambda):
                self._lambdas[node.lineno] += 1
        self._guess = Guess(tree, None, self._rebound)
        self.count = 0

    # ---- what Steps asks

    def row_of(self, call: ast.Call) -> Row | None:
        """The row of the function that the call seems to name."""
        if not is_simple_call(call):
            return None
        if isinstance(call.func, ast.Attribute):
            row = FUNCTIONS.get(call.func.attr)
            return row if row and len(call.args) >= row.operands else METHODS.get(call.func.attr)
        if not isinstance(call.func, ast.Name) or (name := call.func.id) in self._defined:
            return None
        if hasattr(builtins, name) and self._imported.keys().isdisjoint((name, "*")):
            return BUILTINS.get(name)
        return FUNCTIONS.get(self._imported.get(name, name)) or BUILTINS.get(name)

    def is_module(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and node.id in self._modules

    def may_take_arrays(self, node: ast.AST) -> bool:
        """Whether this is an op of the table, and an operand may be a large array."""
        is_scalar = self._guess.is_scalar
        if isinstance(node, ast.expr) and (parts := parts_of(node)):
            return (isinstance(parts[0], ast.MatMult) or not is_scalar(node)) and not all(map(is_scalar, parts[1]))
        if isinstance(node, ast.Call) and (row := self.row_of(node)) and row.form != "harmless":
            operands = node.args
            if isinstance(node.func, ast.Attribute) and not self.is_module(node.func.value):
                operands = [node.func.value, *operands]
            return not (row.can_be_deferred and is_scalar(node)) and not all(map(is_scalar, operands))
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
            return not is_scalar(node) and not is_scalar(node.value) and self._may_select(node.slice)
        return False

    def _may_select(self, key: ast.expr) -> bool:
        if isinstance(key, ast.Name):
            return not self._guess.is_scalar(key) and key.id not in self._guess.loop_names
        return self._deserves_gate(key)

    # ---- finding the sites

    def _deserves_gate(self, node: ast.AST) -> bool:
        match node:
            case ast.BinOp(ast.Name(), ast.Add() | ast.Sub(), ast.Constant(int())):
                return False  # it most likely counts
            case ast.UnaryOp(ast.USub() | ast.UAdd(), ast.Name()) | ast.AugAssign(op=ast.MatMult()):
                return False
            case ast.Assign(targets=[ast.Subscript()]):
                return not isinstance(node.value, ast.Subscript) and self._deserves_gate(node.value)
            case ast.AugAssign():
                is_private = isinstance(node.target, ast.Attribute) and node.target.attr.startswith("__")
                is_count = isinstance(node.value, ast.Constant) and isinstance(node.op, ast.Add | ast.Sub)
                return not (is_private or is_count or self._guess.is_scalar(node.target))
        return self.may_take_arrays(node)

    def visit(self, node: Any, is_in_site: bool = False) -> Any:
        """The node or what replaces it. What it holds is changed in place."""
        # A function's plain code is found again by its name and first line.
        if not isinstance(node, ast.AST) or (isinstance(node, ast.Lambda) and self._lambdas[node.lineno] > 1):
            return node
        outer = self._guess
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            self._guess = Guess(node, outer, self._rebound)
        is_site = not is_in_site and self._deserves_gate(node)
        is_in_site = is_site or (is_in_site and not isinstance(node, SCOPES))
        for name, child in ast.iter_fields(node):
            if isinstance(child, list) and name not in _LEFT_ALONE:
                child[:] = [self.visit(item, is_in_site) for item in child]
            elif isinstance(child, ast.expr | ast.arguments) and name not in _LEFT_ALONE:
                setattr(node, name, self.visit(child, is_in_site))
        self._guess = outer
        return self._gated(node) if is_site else node

    def _gated(self, node: Any) -> ast.AST:
        steps = Steps(self, self.count)
        self.count += 1
        if isinstance(node, ast.stmt):
            return placed(ast.If(steps.is_open(node), [steps.statement(node)], [node]), node)
        return placed(ast.IfExp(steps.is_open(node), steps.value(node), node), node)


def rewrite(tree: ast.AST, fuses: bool = True) -> Functions | None:
    """Changes the tree, and gives the forms of its functions. It gives None if it has nothing to add."""
    survey, count = Survey(tree), 0
    if fuses:
        rewriter = _Rewriter(tree)
        rewriter.visit(tree)
        count = rewriter.count
    for number, (loop, form) in enumerate(survey.loops.items(), count):
        hook(loop, form, number)
    functions = survey.functions()
    return functions if count or survey.loops or functions else None
