"""The operators, functions and methods that the runner may take from NumPy, and when that pays.

python/binding/runner/deferred.h says what the columns mean, and bench/statements.py measures the outcome.
"""

import ast
from typing import Any, NamedTuple


class Row(NamedTuple):
    name: str
    form: str
    operands: int
    least: float
    overhead: float = 0
    is_exact: bool = True
    takes_narrow: bool = False
    gives: str = ""
    refuses: str = ""
    complex: str = ""

    @property
    def can_be_deferred(self) -> bool:
        return self.form in ("pointwise", "cast", "power", "rearranged", "outer")


def _rows(names: str, form: str, operands: int, least: float, **columns: Any) -> dict[str, Row]:
    return {name: Row(name, form, operands, least, **columns) for name in names.split()}


def _math(names: str, operands: int, least: float, **columns: Any) -> dict[str, Row]:
    return _rows(names, "pointwise", operands, least, is_exact=False, gives="floats", **columns)


_CHEAP = 1 << 17  # an op that only moves memory gains by itself from its threads

FUNCTIONS = {
    **_rows("add", "pointwise", 2, _CHEAP, complex="exact"),
    **_rows("subtract", "pointwise", 2, _CHEAP, refuses="booleans", complex="exact"),
    **_rows("multiply", "pointwise", 2, _CHEAP, complex="inexact"),
    **_rows("divide true_divide", "pointwise", 2, _CHEAP, gives="floats", complex="inexact"),
    **_rows("negative positive", "pointwise", 1, _CHEAP, refuses="booleans", complex="exact"),
    **_rows("conj conjugate", "pointwise", 1, _CHEAP, overhead=2, refuses="booleans", complex="exact"),
    **_rows("abs absolute", "pointwise", 1, _CHEAP, complex="real"),
    **_rows("square", "pointwise", 1, _CHEAP, complex="inexact"),
    **_rows("sqrt", "pointwise", 1, _CHEAP, gives="floats"),
    **_rows("floor ceil trunc", "pointwise", 1, _CHEAP),
    **_rows("sign", "pointwise", 1, _CHEAP, refuses="booleans"),
    **_rows("fabs rint", "pointwise", 1, _CHEAP, overhead=2, gives="floats"),
    **_rows("radians deg2rad", "pointwise", 1, 8192, overhead=2, gives="floats"),
    **_rows("maximum minimum", "pointwise", 2, _CHEAP),
    **_rows("copysign", "pointwise", 2, _CHEAP, gives="floats"),
    **_rows("invert bitwise_not", "pointwise", 1, _CHEAP, refuses="floats"),
    **_rows("bitwise_and bitwise_or bitwise_xor left_shift right_shift", "pointwise", 2, _CHEAP, refuses="floats"),
    **_rows("isnan isinf isfinite logical_not", "pointwise", 1, _CHEAP, gives="booleans"),
    **_rows("less less_equal greater greater_equal equal not_equal", "pointwise", 2, _CHEAP, gives="booleans"),
    **_rows("logical_and logical_or logical_xor", "pointwise", 2, _CHEAP, gives="booleans"),
    **_rows("isclose", "pointwise", 2, 4096, overhead=2, gives="booleans"),
    **_rows("remainder mod fmod", "pointwise", 2, 4096),
    **_rows("floor_divide", "pointwise", 2, 32768),
    **_rows("gcd lcm", "pointwise", 2, 2048, refuses="floats"),
    **_rows("where", "pointwise", 3, 16384, overhead=1, complex="exact"),
    **_rows("clip", "pointwise", 3, _CHEAP, overhead=1),
    **_rows("nan_to_num", "pointwise", 1, 8192, overhead=2),
    **_math("sin cos sinc", 1, 3072),
    **_math("exp", 1, 8192, complex="inexact"),
    **_math("exp2 expm1 sinh cosh tanh arcsin arccos arctan arcsinh arccosh arctanh degrees rad2deg", 1, 8192),
    **_math("log log2 log10 tan", 1, 20_000),
    **_math("log1p cbrt", 1, 65536),
    **_math("arctan2 hypot logaddexp", 2, 4096),
    **_rows("power pow", "power", 2, 8192, is_exact=False, complex="inexact"),
    **_rows("roll", "rearranged", 1, _CHEAP, overhead=2, complex="exact"),
    **_rows("round around", "rearranged", 1, 65536, overhead=1),
    **_rows("outer", "outer", 2, 16384, overhead=2),
    **_rows("sum prod mean", "reduced", 1, _CHEAP, is_exact=False, takes_narrow=True),
    **_rows("var std", "reduced", 1, 65536, is_exact=False, takes_narrow=True),
    **_rows("nansum nanmean", "reduced", 1, 32768, is_exact=False),
    **_rows("max min amax amin", "reduced", 1, _CHEAP, overhead=2),
    **_rows("argmax argmin", "rows", 1, 2 * _CHEAP, overhead=2),
    **_rows("any all", "rows", 1, _CHEAP, overhead=2, takes_narrow=True),
    **_rows("norm", "rows", 1, _CHEAP, is_exact=False),
    **_rows("dot matmul", "product", 2, 32768, overhead=1),
    **_rows("argsort", "stable", 1, 4096, overhead=1),
    **_rows("sort", "other", 1, 2 * _CHEAP, overhead=2),
    **_rows("nonzero flatnonzero", "other", 1, 32768, overhead=2, takes_narrow=True),
    **_rows("diff repeat unique histogram", "other", 1, 32768, overhead=2),
    **_rows("cumsum cumprod pad trapezoid", "other", 1, 16384, is_exact=False),
    **_rows(
        "fft ifft fft2 ifft2 fftn ifftn irfft irfft2 irfftn", "other", 1, 8192, is_exact=False, complex="inexact"
    ),
    **_rows("rfft rfft2 rfftn", "other", 1, 16384, is_exact=False),
    **_rows("gradient", "other", 1, 65536, is_exact=False),
    **_rows("cross", "other", 2, 16384, is_exact=False),
    **_rows("interp", "other", 3, 8192, is_exact=False),
    **_rows("polyval", "selected", 2, 8192, is_exact=False),
    **_rows("searchsorted", "selected", 2, 4096, overhead=1),
    **_rows("zeros ones full zeros_like ones_like arange linspace copy reshape ravel transpose", "harmless", 1, 1),
}

_ALSO_METHODS = """all any argmax argmin argsort clip copy cumprod cumsum dot max mean min nonzero prod ravel repeat
    reshape round searchsorted std sum transpose var"""

METHODS = {
    **{name: FUNCTIONS[name] for name in _ALSO_METHODS.split()},
    **_rows("astype", "cast", 1, _CHEAP, overhead=0.5),
    **_rows("flatten", "harmless", 1, 1),
}

OUTERS = {
    name: FUNCTIONS["outer"]._replace(name=f"{name}.outer")
    for name in ("add", "subtract", "multiply", "maximum", "minimum")
}
OUTERS["subtract"] = OUTERS["subtract"]._replace(refuses="booleans")

BUILTINS = {"abs": FUNCTIONS["abs"], **_rows("len int float min max", "harmless", 1, 1)}
MATH = Row("math", "harmless", 0, 1)
SUBSCRIPT = Row("subscript", "selected", 2, 65536, overhead=1, takes_narrow=True, complex="exact")

# Each has its name in the module `operator`, and NumPy's function. Those that have an in-place form come first.
OPERATORS: dict[type[ast.AST], tuple[str, str]] = {
    ast.Add: ("add", "add"),
    ast.Sub: ("sub", "subtract"),
    ast.Mult: ("mul", "multiply"),
    ast.Div: ("truediv", "divide"),
    ast.FloorDiv: ("floordiv", "floor_divide"),
    ast.Mod: ("mod", "remainder"),
    ast.Pow: ("pow", "power"),
    ast.MatMult: ("matmul", "matmul"),
    ast.BitAnd: ("and_", "bitwise_and"),
    ast.BitOr: ("or_", "bitwise_or"),
    ast.BitXor: ("xor", "bitwise_xor"),
    ast.LShift: ("lshift", "left_shift"),
    ast.RShift: ("rshift", "right_shift"),
    ast.USub: ("neg", "negative"),
    ast.UAdd: ("pos", "positive"),
    ast.Invert: ("invert", "invert"),
    ast.Lt: ("lt", "less"),
    ast.LtE: ("le", "less_equal"),
    ast.Gt: ("gt", "greater"),
    ast.GtE: ("ge", "greater_equal"),
    ast.Eq: ("eq", "equal"),
    ast.NotEq: ("ne", "not_equal"),
}


def parts_of(node: ast.AST) -> tuple[ast.AST, list[ast.expr]] | None:
    """The operator and operands of an expression that applies one of those above."""
    parts: tuple[ast.AST, list[ast.expr]]
    if isinstance(node, ast.BinOp):
        parts = node.op, [node.left, node.right]
    elif isinstance(node, ast.UnaryOp):
        parts = node.op, [node.operand]
    elif isinstance(node, ast.Compare) and len(node.ops) == 1:
        parts = node.ops[0], [node.left, *node.comparators]
    else:
        return None
    return parts if type(parts[0]) in OPERATORS else None
