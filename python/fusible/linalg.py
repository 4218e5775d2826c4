"""Linear algebra on the matrices in an array's last two axes."""

from math import inf
from typing import Any, Literal, NamedTuple

from numpy.linalg import LinAlgError
from numpy.typing import DTypeLike

from . import _core
from ._core import Array, matmul, matrix_transpose
from ._products import _native, tensordot, vecdot

__all__ = [
    "LinAlgError", "cholesky", "cross", "det", "diagonal", "eig", "eigh", "eigvals", "eigvalsh", "inv", "matmul",
    "matrix_norm", "matrix_power", "matrix_rank", "matrix_transpose", "outer", "pinv", "qr", "slogdet", "solve",
    "solve_triangular", "svd", "svdvals", "tensordot", "trace", "vecdot", "vector_norm",
]  # fmt: skip

_MATRIX_NORMS = ("fro", "nuc", 1, -1, inf, -inf, 2, -2)  # in the order of the C++ enum


class EigResult(NamedTuple):
    """Eigenvalues, and in each column of `eigenvectors` a unit vector for one."""

    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    """`Q` has orthonormal columns, and `R` is upper triangular."""

    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    """The determinant is `sign * exp(logabsdet)`."""

    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    """The columns of `U` and the rows of `Vh` are orthonormal, and `S` descends."""

    U: Array
    S: Array
    Vh: Array


def cholesky(x: Any, /, *, upper: bool = False) -> Array:
    """The lower triangular L for which `x` is L L^H, from the lower triangle of `x` alone.

    With `upper`, the U for which it is U^H U, from the upper triangle.
    """
    return _native.cholesky(x, upper)


def cross(x1: Any, x2: Any, /, *, axis: int = -1) -> Array:
    """The cross product of the vectors of 3 elements along an axis. The other axes broadcast."""
    return _native.cross(x1, x2, axis)


def det(x: Any, /) -> Array:
    """The determinant."""
    return _native.det(x)


def diagonal(x: Any, /, *, offset: int = 0) -> Array:
    """A read-only view of the diagonal that lies `offset` places right of the main one."""
    return _core.diagonal(x, offset, -2, -1)


def eig(x: Any, /) -> EigResult:
    """The eigenvalues, in no set order, and the right eigenvectors. Both are complex."""
    return EigResult(*_core.linalg.eig(x))


def eigh(x: Any, /) -> EigResult:
    """The ascending eigenvalues and the eigenvectors of a Hermitian matrix, from its lower triangle alone."""
    return EigResult(*_core.linalg.eigh(x))


def eigvals(x: Any, /) -> Array:
    """The eigenvalues of `eig`."""
    return _native.eigvals(x)


def eigvalsh(x: Any, /) -> Array:
    """The eigenvalues of `eigh`."""
    return _native.eigvalsh(x)


def inv(x: Any, /) -> Array:
    """The inverse. A singular matrix raises LinAlgError."""
    return _native.inv(x)


def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] | None = "fro") -> Array:
    """The Frobenius or nuclear norm, or the greatest column sum (1), singular value (2) or row sum (inf).

    The negatives of those three orders give the least.
    """
    if ord is not None and ord not in _MATRIX_NORMS:
        raise ValueError(f"matrix_norm: ord must be one of {_MATRIX_NORMS}, not {ord!r}")
    return _native.matrix_norm(x, 0 if ord is None else _MATRIX_NORMS.index(ord), keepdims)


def matrix_power(x: Any, n: int, /) -> Array:
    """`x` multiplied by itself. A negative `n` takes the inverse first."""
    return _native.matrix_power(x, n)


def matrix_rank(x: Any, /, *, rtol: float | Array | None = None) -> Array:
    """How many singular values exceed `rtol` times the greatest. By default it is eps times the longer side."""
    return _native.matrix_rank(x, rtol)


def outer(x1: Any, x2: Any, /) -> Array:
    """The matrix of each element of one vector times each of another."""
    return _native.outer(x1, x2)


def pinv(x: Any, /, *, rtol: float | Array | None = None) -> Array:
    """The pseudo-inverse, from the singular values that `matrix_rank` counts."""
    return _native.pinv(x, rtol)


def qr(x: Any, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """The QR factorization. The mode "complete" makes Q square."""
    if mode not in ("reduced", "complete"):
        raise ValueError(f"qr: mode must be 'reduced' or 'complete', not {mode!r}")
    return QRResult(*_core.linalg.qr(x, mode == "complete"))


def slogdet(x: Any, /) -> SlogdetResult:
    """The determinant's sign and the logarithm of its size. A singular matrix gives 0 and -inf."""
    return SlogdetResult(*_core.linalg.slogdet(x))


def solve(x1: Any, x2: Any, /) -> Array:
    """The x for which `x1 @ x` is `x2`. An `x2` with one axis is a vector, and any other holds matrices."""
    return _native.solve(x1, x2)


def solve_triangular(x1: Any, x2: Any, /, *, upper: bool, unit_diagonal: bool = False) -> Array:
    """`solve`, from one triangle of `x1` alone. With `unit_diagonal`, the diagonal is taken to be ones."""
    return _native.solve_triangular(x1, x2, upper, unit_diagonal)


def svd(x: Any, /, *, full_matrices: bool = True) -> SVDResult:
    """The singular value decomposition. `full_matrices` makes U and Vh square."""
    return SVDResult(*_core.linalg.svd(x, full_matrices))


def svdvals(x: Any, /) -> Array:
    """The singular values of `svd`."""
    return _native.svdvals(x)


def trace(x: Any, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Array:
    """The `sum` of the diagonal that lies `offset` places right of the main one."""
    return _native.trace(x, offset, dtype)


def vector_norm(
    x: Any, /, *, axis: int | tuple[int, ...] | None = None, keepdims: bool = False, ord: float = 2
) -> Array:
    """`sum(abs(x) ** ord) ** (1 / ord)` over the axes, with no overflow or underflow on the way.

    An `ord` of 0 counts the nonzero elements, and the infinities give the greatest and least `abs(x)`.
    """
    if ord is None or isinstance(ord, str | complex):
        raise ValueError(f"vector_norm: ord must be a real number, not {ord!r}")
    return _native.vector_norm(x, axis, keepdims, float(ord))
