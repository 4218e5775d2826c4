"""Guesses from the syntax which expressions cannot be large arrays, so that they are left as they are.

A wrong guess costs only speed: NumPy then computes that expression.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator

from .operations import FUNCTIONS, parts_of

Needs = frozenset[str] | None  # the names that must be scalars for an expression to be one; None if it may never be

_NOTHING: Needs = frozenset()
_CONTAINERS = ast.List, ast.Tuple, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp, ast.JoinedStr
_OF_SCALARS = frozenset({"range", "int", "float", "chr", "complex"})
_GIVE_SCALARS = _OF_SCALARS | {"len", "ord", "str", "repr", "bool", "hash", "isinstance"}
_SCALAR_MODULES = frozenset({"math", "cmath", "time"})
_SCALAR_ATTRIBUTES = frozenset({"pi", "e", "inf", "nan", "newaxis", "size", "ndim", "shape"})
_FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef


def _nodes_of(scope: ast.AST) -> Iterator[ast.AST]:
    """All but what the functions inside it hold."""
    stack = list(ast.iter_child_nodes(scope))
    while stack:
        yield (node := stack.pop())
        if not isinstance(node, _FUNCTIONS):
            stack.extend(ast.iter_child_nodes(node))


def _is_name(node: ast.AST, names: frozenset[str]) -> bool:
    return isinstance(node, ast.Name) and node.id in names


def _is_of_module(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and _is_name(node.value, _SCALAR_MODULES)


def _used_as_scalars(node: ast.AST) -> list[ast.expr]:
    """The children for which an array would be an error."""
    match node:
        case ast.If() | ast.While() | ast.IfExp() | ast.Assert():
            return [node.test]
        case ast.comprehension():
            return node.ifs
        case ast.UnaryOp(op=ast.Not()):
            return [node.operand]
        case ast.BoolOp():
            return node.values[:-1]
        case ast.Slice():
            return [bound for bound in (node.lower, node.upper, node.step) if bound is not None]
        case ast.Call() if _is_name(node.func, _OF_SCALARS) or _is_of_module(node.func):
            return node.args
    return []


class Guess:
    """What is known in one function, or at the top of a module. `rebound` has the names that others may assign."""

    def __init__(self, scope: ast.AST, outer: "Guess | None", rebound: set[str]) -> None:
        self._needs: dict[ast.AST, Needs] = {}
        self._by_use: set[ast.AST] = set()
        self._values: dict[ast.AST, Needs] = {}  # of the targets whose values the syntax shows
        self.loop_names: set[str] = set()
        bindings = defaultdict[str, list[ast.AST]](list)
        for node in _nodes_of(scope):
            self._note_use(_used_as_scalars(node))
            self._note_values(node)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                bindings[node.id].append(node)
            elif isinstance(node, ast.arg):
                bindings[node.arg].append(node)

        used = {node.id for node in self._by_use if isinstance(node, ast.Name)}
        given = (outer._names - bindings.keys() if outer else set()) | {
            name for name in used if len(bindings.get(name, ())) == 1
        }
        needs = {name: [self._values.get(node) for node in nodes] for name, nodes in bindings.items()}
        self._names: set[str] = self._solved(needs, given - rebound, rebound)

    @staticmethod
    def _solved(needs: dict[str, list[Needs]], given: set[str], rebound: set[str]) -> set[str]:
        """A name is a scalar if all of its values are, and one of them is so without leaning on itself."""
        names = set(given)
        hopeful = {
            name: [one for one in values if one is not None]
            for name, values in needs.items()
            if None not in values and name not in rebound
        }
        while more := {name for name in hopeful.keys() - names if any(one <= names for one in hopeful[name])}:
            names |= more
        while fewer := {name for name in names - given if not all(one <= names for one in hopeful[name])}:
            names -= fewer
        return names

    def _note_use(self, nodes: list[ast.expr]) -> None:
        for node in nodes:
            self._by_use.add(node)
            if isinstance(node, ast.BoolOp):
                self._note_use(node.values)
            elif (parts := parts_of(node)) and not isinstance(parts[0], ast.MatMult):
                self._note_use(parts[1])

    def _note_values(self, node: ast.AST) -> None:
        match node:
            case ast.Assign():
                for target in node.targets:
                    self._note_value(target, node.value)
            case ast.AnnAssign(value=ast.expr() as value) | ast.NamedExpr(value=value):
                self._note_value(node.target, value)
            case ast.AugAssign(target=ast.Name(id=name)):
                needs = self._needs_of(node.value)
                self._values[node.target] = None if needs is None else needs | {name}
            case ast.For() | ast.comprehension():
                self.loop_names.update(name.id for name in ast.walk(node.target) if isinstance(name, ast.Name))
                match node.iter, node.target:
                    case (ast.Call(func=ast.Name(id="range")), counter) | (
                        ast.Call(func=ast.Name(id="enumerate")),
                        ast.Tuple(elts=[counter, _]),
                    ):
                        self._values[counter] = _NOTHING

    def _note_value(self, target: ast.expr, value: ast.expr) -> None:
        match target, value:
            case ast.Tuple(elts=targets), ast.Tuple(elts=values) if len(targets) == len(values):
                for pair in zip(targets, values, strict=True):
                    self._note_value(*pair)
            case ast.Tuple(elts=targets), ast.Attribute(attr="shape"):
                self._values.update(dict.fromkeys(targets, _NOTHING))
            case _:
                self._values[target] = self._needs_of(value)

    def _needs_of(self, node: ast.expr) -> Needs:
        if node not in self._needs:
            self._needs[node] = self._found_needs(node)
        return self._needs[node]

    def _all_needs(self, nodes: list[ast.expr]) -> Needs:
        parts = [self._needs_of(node) for node in nodes]
        return None if None in parts else frozenset[str]().union(*filter(None, parts))

    def _found_needs(self, node: ast.expr) -> Needs:
        if parts := parts_of(node):
            is_text = any(
                isinstance(x, ast.JoinedStr) or isinstance(getattr(x, "value", None), str | bytes) for x in parts[1]
            )
            return _NOTHING if is_text else self._all_needs(parts[1])
        match node:
            case ast.Name():
                return frozenset({node.id})
            case ast.Constant() | ast.Subscript(value=ast.Attribute(attr="shape")):
                return _NOTHING
            case ast.Attribute():
                return _NOTHING if node.attr in _SCALAR_ATTRIBUTES or _is_of_module(node) else None
            case ast.IfExp():
                return self._all_needs([node.body, node.orelse])
            case ast.Call() if _is_name(node.func, _GIVE_SCALARS) or _is_of_module(node.func):
                return _NOTHING
            case ast.Call(func=ast.Attribute(attr=name), args=[], keywords=[]) if (
                name in FUNCTIONS and FUNCTIONS[name].form == "reduced"
            ):
                return _NOTHING
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if name in FUNCTIONS:
                is_pointwise = FUNCTIONS[name].form == "pointwise" and len(node.args) == FUNCTIONS[name].operands
                return self._all_needs(node.args) if is_pointwise else None
        return _NOTHING if isinstance(node, _CONTAINERS) else None

    def is_scalar(self, node: ast.expr) -> bool:
        """Whether it is a number, a string, a list or anything else that is no array."""
        needs = self._needs_of(node)
        return node in self._by_use or (needs is not None and needs <= self._names)
