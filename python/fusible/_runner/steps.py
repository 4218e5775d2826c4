"""Writes an expression or a store as calls of a site's methods, which python/binding/runner/steps.cpp has.

Two rules make it safe. A step may leave its op deferred only if its result goes straight to another step. And while
one may be waiting, nothing runs that could write to its operands, unless a step looks at it first.
"""

import ast
import copy
from typing import Any, Protocol, TypeVar

from . import MARK
from .operations import OPERATORS, Row, parts_of

Node = TypeVar("Node", bound=ast.AST)


SCOPES = ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp
_ROWS = {operator: row for row, operator in enumerate(OPERATORS)}


class Knowledge(Protocol):
    def row_of(self, call: ast.Call) -> Row | None: ...
    def is_module(self, node: ast.expr) -> bool: ...
    def may_take_arrays(self, node: ast.AST) -> bool: ...


def placed(new: Node, old: ast.AST) -> Node:
    return ast.copy_location(new, old)


def is_simple_call(call: ast.Call) -> bool:
    return not any(isinstance(x, ast.Starred) for x in call.args) and all(x.arg for x in call.keywords)


def _is_literal(node: ast.AST) -> bool:
    parts = parts_of(node)
    return all(map(_is_literal, parts[1])) if parts else isinstance(node, ast.Constant)


def _where_python_reports(call: ast.Call) -> ast.expr:
    """Python places the call of a method on the line that names the method."""
    name = call.func
    if not isinstance(name, ast.Attribute) or name.end_lineno in (None, call.lineno) or name.end_col_offset is None:
        return call
    place: Any = copy.copy(call)
    place.lineno, place.col_offset = name.end_lineno, max(name.end_col_offset - len(name.attr.encode()), 0)
    return place  # type: ignore[no-any-return]


class Gated:
    """Writes the uses of one gate, whose place this constant holds."""

    def __init__(self, mark: Any) -> None:
        self._mark = mark

    def _of_gate(self, name: str, place: ast.AST) -> ast.expr:
        return placed(ast.Attribute(placed(ast.Constant(self._mark), place), name, ast.Load()), place)

    def is_open(self, place: Any) -> ast.expr:
        return self._of_gate("is_open", self._start_of(place))

    @staticmethod
    def _start_of(place: Any) -> ast.AST:
        """Python puts an attribute on its last line, so ours must have only one."""
        return ast.Pass(
            lineno=place.lineno,
            end_lineno=place.lineno,
            col_offset=place.col_offset,
            end_col_offset=place.col_offset,
        )

    def step(self, name: str, place: ast.AST, *arguments: ast.expr | int | str, keywords: Any = ()) -> ast.expr:
        start = self._start_of(place)
        method = placed(ast.Attribute(self._of_gate("site", start), name, ast.Load()), start)
        nodes = [x if isinstance(x, ast.expr) else placed(ast.Constant(x), start) for x in arguments]
        return placed(ast.Call(method, nodes, list(keywords)), place)


class Steps(Gated):
    """The second form of one site. It shares nodes with the first, and changes none."""

    def __init__(self, knowledge: Knowledge, number: int) -> None:
        super().__init__((MARK, number))
        self._knowledge = knowledge
        self._waiting = 0  # how many values on Python's stack may be deferred

    # ---- expressions

    def value(self, node: ast.expr, may_defer: bool = False) -> ast.expr:
        before = self._waiting
        result = self._op(node, may_defer) if self._is_step(node) else self._other(node)
        self._waiting = before
        return result

    def _operand(self, node: ast.expr) -> ast.expr:
        """As `value`, but it may stay deferred until the step that it belongs to."""
        may_defer = self._knowledge.may_take_arrays(node)
        result = self.value(node, may_defer)
        self._waiting += may_defer
        return result

    def _is_step(self, node: ast.expr) -> bool:
        if not self._waiting or _is_literal(node):
            return self._knowledge.may_take_arrays(node)
        if isinstance(node, ast.Call):
            is_math = isinstance(node.func, ast.Attribute) and ast.unparse(node.func.value) == "math"
            return self._knowledge.row_of(node) is not None or (is_math and is_simple_call(node))
        return isinstance(node, ast.Subscript) or parts_of(node) is not None

    def _op(self, node: ast.expr, may_defer: bool) -> ast.expr:
        if parts := parts_of(node):
            return self.step("operate", node, 2 * _ROWS[type(parts[0])] + may_defer, *map(self._operand, parts[1]))
        if isinstance(node, ast.Subscript):
            return self.step("item", node, self.value(node.value), self._operand(node.slice))
        assert isinstance(node, ast.Call)
        function = node.func
        if isinstance(function, ast.Attribute) and not self._knowledge.is_module(function.value):
            function = self.step("member", function, self._operand(function.value), function.attr)
        arguments = [self._operand(argument) for argument in node.args]
        keywords = [placed(ast.keyword(x.arg, self.value(x.value)), x) for x in node.keywords]
        return self.step("call", _where_python_reports(node), may_defer, function, *arguments, keywords=keywords)

    def _other(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Name) or _is_literal(node):
            return node
        is_display = isinstance(node, ast.Tuple | ast.List) and not any(
            isinstance(x, ast.Starred) for x in node.elts
        )
        if not self._waiting or is_display or isinstance(node, ast.Slice):
            return self._rebuilt(node)
        if isinstance(node, ast.Attribute) and not node.attr.startswith("__"):
            owner = self.step("owner", node, self.value(node.value), node.attr)
            return placed(ast.Attribute(owner, node.attr, ast.Load()), node)
        self._waiting = 0
        return placed(ast.BoolOp(ast.Or(), [self.step("settle", node), self._rebuilt(node)]), node)

    def _rebuilt(self, node: Node) -> Node:
        """A copy, with steps for the ops that it holds. Inner scopes have gates of their own."""

        def child(part: Any) -> Any:
            if isinstance(part, list):
                return [child(item) for item in part]
            if isinstance(part, ast.keyword):
                return self._rebuilt(part)
            return self.value(part) if isinstance(part, ast.expr) else part

        if isinstance(node, SCOPES):
            return node
        return placed(type(node)(**{name: child(part) for name, part in ast.iter_fields(node)}), node)

    # ---- stores

    def statement(self, node: ast.stmt) -> ast.stmt:
        match node:
            case ast.Assign(targets=[ast.Subscript() as target]):
                step = self.step(
                    "store", target, self._operand(node.value), self.value(target.value), self.value(target.slice)
                )
            case ast.AugAssign(target=ast.Name(id=name) as target):
                old = placed(ast.Name(name, ast.Load()), target)
                new = self.step("update", node, _ROWS[type(node.op)], old, self._operand(node.value))
                return placed(ast.Assign([target], new), node)
            case ast.AugAssign(target=ast.Subscript() as target):
                old_item = self.step("fetch_item", target, self.value(target.value), self.value(target.slice))
                step = self.step("update_item", node, _ROWS[type(node.op)], old_item, self._operand(node.value))
            case ast.AugAssign(target=ast.Attribute() as target):
                old_item = self.step("fetch_attribute", target, self.value(target.value), target.attr)
                step = self.step(
                    "update_attribute", node, _ROWS[type(node.op)], old_item, self._operand(node.value)
                )
        return placed(ast.Expr(step), node)
