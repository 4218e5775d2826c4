"""Arithmetic on the extents that are not known until a program runs."""

import ast
import functools
import itertools
from collections import Counter
from collections.abc import Mapping
from typing import Any, TypeAlias

Factors: TypeAlias = tuple[str, ...]


class Undecided(ValueError):
    """The answer depends on what the symbols will be."""


class Extent:
    """A sum of whole multiples of products of symbols. Its text is one of the formulas that programs have."""

    def __init__(self, terms: Mapping[Factors, int]) -> None:
        self.terms = dict(sorted(terms.items()))

    def __str__(self) -> str:
        def total(sign: int) -> list[str]:
            return [
                _joined("*", [*factors, str(abs(n))] if abs(n) != 1 or not factors else list(factors))
                for factors, n in reversed(self.terms.items())
                if n * sign > 0
            ]

        return _joined("-", [_joined("+", total(1) or ["0"]), *total(-1)])

    def __hash__(self) -> int:
        return hash(tuple(self.terms.items()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Extent) and self.terms == other.terms

    def __add__(self, other: Any) -> Any:
        terms = Counter(self.terms)
        terms.update(_terms(other))
        return _simplest(terms)

    def __mul__(self, other: Any) -> Any:
        terms: Counter[Factors] = Counter()
        for (a, m), (b, n) in itertools.product(self.terms.items(), _terms(other).items()):
            terms[tuple(sorted(a + b))] += m * n
        return _simplest(terms)

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    __radd__, __rmul__ = __add__, __mul__


def _joined(op: str, parts: list[str]) -> str:
    return functools.reduce(lambda a, b: f"({a} {op} {b})", parts)


def _terms(x: Any) -> dict[Factors, int]:
    return x.terms if isinstance(x, Extent) else {(): int(x)}


def _simplest(terms: Mapping[Factors, int]) -> Any:
    terms = {factors: n for factors, n in terms.items() if n}
    return Extent(terms) if any(terms) else terms.get((), 0)


def _symbol(name: str) -> Extent:
    return Extent({(name,): 1})


def is_negative(x: Any) -> bool:
    """A formula is taken not to be, unless all its terms are. A program raises if it is after all."""
    return max(_terms(x).values()) < 0


def quotient(a: Any, b: Any) -> Any:
    """Rounded down, for two that are not negative."""
    if not isinstance(a, Extent) and not isinstance(b, Extent):
        return a // b
    if a == b or is_negative(a) or is_negative(b):
        if a != b:
            raise Undecided(f"{a} is divided by {b}")
        return 1
    (divisor, n), *others = _terms(b).items()
    exact = {
        tuple((Counter(factors) - Counter(divisor)).elements()): m // n
        for factors, m in _terms(a).items()
        if m % n == 0 and Counter(divisor) <= Counter(factors)
    }
    return _simplest(exact) if not others and len(exact) == len(_terms(a)) else _symbol(f"({a} / {b})")


def least(a: Any, b: Any) -> Any:
    signs = _terms(a - b).values()
    if max(signs) <= 0 or min(signs) >= 0:
        return a if max(signs) <= 0 else b
    if is_negative(a) or is_negative(b):
        raise Undecided(f"{a} is compared with {b}")
    return _symbol(f"({a} min {b})")


def are_equal(a: Any, b: Any) -> bool:
    gap = _terms(a - b)
    if a != b and not (gap.get(()) and (min(gap.values()) > 0 or max(gap.values()) < 0)):
        raise Undecided(f"{a} is compared with {b}")
    return bool(a == b)


@functools.lru_cache(4096)
def read(extent: Any) -> Any:
    """An entry of a traced array's shape."""
    if extent is None:
        raise ValueError("it needs an extent that has no formula")
    if not isinstance(extent, str) or not extent.startswith("("):
        return _symbol(extent) if isinstance(extent, str) else extent
    return _value(ast.parse(extent.replace(" min ", " & "), mode="eval").body)


def _value(node: ast.expr) -> Any:
    if not isinstance(node, ast.BinOp):
        return _symbol(node.id) if isinstance(node, ast.Name) else ast.literal_eval(node)
    a, b = _value(node.left), _value(node.right)
    if isinstance(node.op, ast.Div | ast.BitAnd):
        return quotient(a, b) if isinstance(node.op, ast.Div) else least(a, b)
    return a + b if isinstance(node.op, ast.Add) else a - b if isinstance(node.op, ast.Sub) else a * b


def written(extent: Any) -> int | str:
    """As an entry of a shape."""
    return str(extent) if isinstance(extent, Extent) else int(extent)
