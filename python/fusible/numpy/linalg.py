"""Linear algebra, with NumPy's arguments."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as _np

from .. import _core
from .. import _standard as _xp
from .._core import Array
from . import _products
from ._dispatch import ArrayLike, Axes, DTypeLike, array_of, arrays_of, axes_of, cast_to, deliver, inexact, require
from ._dispatch import implements as _implements_in
from ._dispatch import published as _published
from ._proxies import forward as _forward

LinAlgError = _np.linalg.LinAlgError
_Function = TypeVar("_Function", bound=Callable[..., Any])
_Result = TypeVar("_Result")


def _implements(function: _Function) -> _Function:
    return _implements_in(function, _np.linalg)


def _matrices(function: str, a: ArrayLike, square: bool = True) -> Array:
    x = inexact(array_of(a))
    if x.ndim < 2 or (square and x.shape[-1] != x.shape[-2]):
        raise LinAlgError(f"{function}: expected {'square ' * square}matrices, but got shape {x.shape}")
    if x.dtype == _np.float16:
        raise TypeError(f"{function}: float16 is not supported in linalg")
    return x


def _in_double(function: Callable[..., _Result], *arrays: Array, **options: Any) -> _Result:
    """NumPy factorizes in double precision, and then narrows the results for operands of single precision."""
    if any(_np.finfo(x.dtype).bits == 64 for x in arrays):
        return function(*arrays, **options)

    def narrowed(x: Array) -> Array:
        return cast_to(x, _np.complex64 if x.dtype.kind == "c" else _np.float32)

    result: Any = function(*(cast_to(x, _np.promote_types(x.dtype, float)) for x in arrays), **options)
    return cast(_Result, result._make(map(narrowed, result)) if hasattr(result, "_make") else narrowed(result))


def _adjoint(x: Array) -> Array:
    return (_xp.conj(x) if x.dtype.kind == "c" else x).mT


# ---- factorizations


@_implements
def cholesky(a: ArrayLike, /, *, upper: bool = False) -> Array:
    """The triangular factor of a positive definite matrix."""
    return _in_double(_xp.linalg.cholesky, _matrices("cholesky", a), upper=upper)


@_implements
def qr(a: ArrayLike, mode: Any = "reduced") -> Any:
    """Orthonormal columns Q and an upper triangular R, or with the mode "r", R alone."""
    require(mode in ("reduced", "complete", "r"), f"the mode {mode!r}")
    x = _matrices("qr", a, square=False)
    return _in_double(_xp.linalg.qr, x).R if mode == "r" else _in_double(_xp.linalg.qr, x, mode=mode)


@_implements
def svd(a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    """The singular value decomposition, or without `compute_uv`, the singular values alone."""
    require(not hermitian, "hermitian=True")
    x = _matrices("svd", a, square=False)
    return (
        _in_double(_xp.linalg.svd, x, full_matrices=full_matrices)
        if compute_uv
        else _in_double(_xp.linalg.svdvals, x)
    )


@_implements
def svdvals(x: ArrayLike, /) -> Array:
    """The singular values, greatest first."""
    return _in_double(_xp.linalg.svdvals, _matrices("svdvals", x, square=False))


def _is_real_spectrum(x: Array, values: Array) -> bool:
    if x.dtype.kind == "c":
        return False
    require(_core.peek(values) is not None, "a dtype that depends on traced values")
    return not _xp.any(_xp.imag(values))


@_implements
def eig(a: ArrayLike) -> Any:
    """The eigenvalues and right eigenvectors, which are real if they can be."""
    x = _matrices("eig", a)
    result = _in_double(_xp.linalg.eig, x)
    return type(result)(*map(_xp.real, result)) if _is_real_spectrum(x, result.eigenvalues) else result


@_implements
def eigvals(a: ArrayLike) -> Array:
    """The eigenvalues of `eig`."""
    x = _matrices("eigvals", a)
    values = _in_double(_xp.linalg.eigvals, x)
    return _xp.real(values) if _is_real_spectrum(x, values) else values


def _lower(function: str, a: ArrayLike, triangle: str) -> Array:
    if triangle.upper() not in ("L", "U"):
        raise ValueError(f"{function}: UPLO must be 'L' or 'U', and not {triangle!r}")
    x = _matrices(function, a)
    return x if triangle.upper() == "L" else _adjoint(x)


@_implements
def eigh(a: ArrayLike, UPLO: str = "L") -> Any:
    """The ascending eigenvalues and the eigenvectors of a Hermitian matrix, from one triangle."""
    require(UPLO not in ("U", "u"), "UPLO='U', which gives the vectors other signs")
    return _in_double(_xp.linalg.eigh, _lower("eigh", a, UPLO))


@_implements
def eigvalsh(a: ArrayLike, UPLO: str = "L") -> Array:
    """The eigenvalues of `eigh`."""
    return _in_double(_xp.linalg.eigvalsh, _lower("eigvalsh", a, UPLO))


# ---- equations and inverses


@_implements
def solve(a: ArrayLike, b: ArrayLike) -> Array:
    """The x for which `a @ x` is `b`."""
    return _in_double(_xp.linalg.solve, _matrices("solve", a), inexact(array_of(b)))


@_implements
def inv(a: ArrayLike) -> Array:
    """The inverse."""
    return _in_double(_xp.linalg.inv, _matrices("inv", a))


@_implements
def pinv(a: ArrayLike, rcond: ArrayLike = None, hermitian: bool = False, *, rtol: Any = ...) -> Array:
    """The pseudo-inverse, without singular values below `rcond` times the greatest. That is 1e-15 by default."""
    require(not hermitian and (rcond is None or rtol is ...), "hermitian=True, or both rcond and rtol")
    cutoff = rcond if rcond is not None else 1e-15 if rtol is ... else rtol
    return _in_double(_xp.linalg.pinv, _matrices("pinv", a, square=False), rtol=cutoff)


def _least_squares(a: Array, b: Array, rcond: Any) -> tuple[Array, Array, Array]:
    """The solution for each column of `b`, whether each singular value counts, and those values."""
    u, s, vh = _xp.linalg.svd(a, full_matrices=False)
    counts = s > s[0] * rcond
    solution = _adjoint(vh) @ (_xp.where(counts, 1 / s, 0)[:, None] * (_adjoint(u) @ b))
    if _core.is_traced(a):  # singular vectors have no derivative where their values repeat, but `pinv` has one
        smooth = _xp.linalg.pinv(a, rtol=rcond) @ b
        solution = _xp.stop_gradient(solution) - (_xp.stop_gradient(smooth) - smooth)
    return solution, counts, s


@_implements
def lstsq(a: ArrayLike, b: ArrayLike, rcond: float | None = None) -> tuple[Array, Array, Array, Array]:
    """The shortest x that brings `a @ x` nearest to `b`, the squared residuals, the rank and singular values."""
    x, y = _matrices("lstsq", a, square=False), inexact(array_of(b))
    if x.ndim != 2 or y.ndim not in (1, 2) or len(x) != len(y):
        raise LinAlgError(f"lstsq: the shapes {x.shape} and {y.shape} do not fit")
    is_traced = _core.is_traced(x) or _core.is_traced(y) or (isinstance(rcond, Array) and _core.is_traced(rcond))
    require(x.size and y.size and (rcond is None or is_traced or 0 < rcond < 1), "empty arrays or this rcond")
    cutoff: Any = _np.finfo(float).eps * max(x.shape) if rcond is None else rcond
    if is_traced and rcond is not None:  # LAPACK takes any other number to mean the unit of rounding
        cutoff = _xp.asarray(rcond, dtype=float)
        cutoff = _xp.where((cutoff > 0) & (cutoff < 1), cutoff, 2.0**-53)
    dtype = _xp.result_type(x, y)
    real = _np.finfo(dtype).dtype
    x, columns = (cast_to(z, _np.promote_types(dtype, float)) for z in (x, y if y.ndim == 2 else y[:, None]))
    solution, counts, s = _least_squares(x, columns, cutoff)
    rank = cast_to(_xp.sum(counts), _np.int32)
    errors = columns - x @ solution
    residuals = _xp.real(_xp.vecdot(errors, errors, axis=0))
    if len(x) <= x.shape[1] or (_core.peek(rank) is not None and rank < x.shape[1]):
        residuals = residuals[:0]
    elif _core.peek(rank) is None:  # a shape cannot depend on a traced rank
        residuals = _xp.where(rank < x.shape[1], math.nan, residuals)
    return (
        cast_to(solution if y.ndim == 2 else solution[:, 0], dtype),
        cast_to(residuals, real),
        rank,
        cast_to(s, real),
    )


@_implements
def matrix_power(a: ArrayLike, n: int) -> Array:
    """A matrix multiplied by itself. A negative `n` takes the inverse first."""
    x = array_of(a)
    floats = _matrices("matrix_power", cast_to(x, _np.float32) if x.dtype == _np.float16 else x)
    return _xp.linalg.matrix_power(floats if n < 0 else x, n)


# ---- numbers that describe a matrix


@_implements
def det(a: ArrayLike) -> Array:
    """The determinant."""
    return _in_double(_xp.linalg.det, _matrices("det", a))


@_implements
def slogdet(a: ArrayLike) -> Any:
    """The determinant's sign, and the logarithm of its size."""
    return _in_double(_xp.linalg.slogdet, _matrices("slogdet", a))


@_implements
def matrix_rank(A: ArrayLike, tol: ArrayLike = None, hermitian: bool = False, *, rtol: ArrayLike = None) -> Array:
    """How many singular values exceed `tol`, or `rtol` times the greatest."""
    require(_np.ndim(A) >= 2 and not hermitian and (tol is None or rtol is None), "these arguments")
    x = _matrices("matrix_rank", A, square=False)
    if tol is None:
        return _xp.linalg.matrix_rank(x, rtol=rtol)
    return _xp.sum(_in_double(_xp.linalg.svdvals, x) > array_of(tol)[..., None], axis=-1)


@_implements
def norm(x: ArrayLike, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Array:
    """A norm of the vectors along one axis, or of the matrices along two. By default, that of all the elements."""
    return _norm(x, ord, axis, keepdims)


# `published` takes over the name `norm` below, so other functions here call this one.
def _norm(x: ArrayLike, ord: Any, axis: Axes, keepdims: bool) -> Array:
    array = inexact(array_of(x))
    if axis is None and ord is None:
        return _xp.linalg.vector_norm(array, keepdims=keepdims)
    axes = axes_of("norm", axis, array.ndim)
    if len(axes) == 1:
        return _xp.linalg.vector_norm(array, axis=axes, keepdims=keepdims, ord=2 if ord is None else ord)
    if len(axes) != 2:
        raise ValueError(f"norm: expected one or two axes, but got {len(axes)}")
    result = _xp.linalg.matrix_norm(_xp.moveaxis(array, axes, (-2, -1)), ord="fro" if ord in (None, "f") else ord)
    return _xp.expand_dims(result, axis=axes) if keepdims else result


@_implements
def vector_norm(x: ArrayLike, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2) -> Array:
    """A norm of the elements along the axes, taken as a vector."""
    return _xp.linalg.vector_norm(inexact(array_of(x)), axis=axis, keepdims=keepdims, ord=ord)


@_implements
def matrix_norm(x: ArrayLike, /, *, keepdims: bool = False, ord: Any = "fro") -> Array:
    """A norm of the matrices in the last two axes."""
    return _norm(array_of(x), ord, (-2, -1), keepdims)


@_implements
def cond(x: ArrayLike, p: Any = None) -> Array:
    """The greatest singular value over the least."""
    require(p in (None, 2, -2) and _np.size(x) > 0, "this norm, or an empty array")
    s = _in_double(_xp.linalg.svdvals, _matrices("cond", x, square=False))
    ratio = s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
    return _xp.where(s[..., 0] == 0, math.inf, ratio)


@_implements
def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DTypeLike = None) -> Array:
    """The sum along a diagonal of the matrices in the last two axes."""
    return _products.trace(array_of(x), offset, -2, -1, dtype)


@_implements
def diagonal(x: ArrayLike, /, *, offset: int = 0) -> Array:
    """A read-only view of a diagonal of the matrices in the last two axes."""
    return _core.diagonal(array_of(x), offset, -2, -1)


# ---- products


@_implements
def multi_dot(arrays: Sequence[ArrayLike], *, out: Any = None) -> Array:
    """The product of several matrices, in the order that takes the fewest multiplications."""
    factors = arrays_of(arrays)
    last = len(factors) - 1
    require(
        last > 0 and all(x.ndim == 2 or (x.ndim == 1 and i in (0, last)) for i, x in enumerate(factors)), "these"
    )
    sides = [len(factors[0]) if factors[0].ndim == 2 else 1, *map(len, factors[1:])]
    sides.append(factors[-1].shape[1] if factors[-1].ndim == 2 else 1)

    @functools.cache
    def best(i: int, j: int) -> tuple[int, int]:
        """The least cost of factors i to j, and where they split for it."""
        splits = (
            (best(i, k)[0] + best(k + 1, j)[0] + sides[i] * sides[k + 1] * sides[j + 1], k) for k in range(i, j)
        )
        return min(splits, default=(0, i))

    def product(i: int, j: int) -> Array:
        return factors[i] if i == j else product(i, best(i, j)[1]) @ product(best(i, j)[1] + 1, j)

    return deliver("multi_dot", product(0, last), out)


@_implements
def matmul(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 @ x2`."""
    return array_of(x1) @ array_of(x2)


@_implements
def outer(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The matrix of each element of one vector times each of another."""
    return _xp.linalg.outer(array_of(x1), array_of(x2))


@_implements
def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """The cross products of vectors of three elements."""
    x, y = array_of(x1), array_of(x2)
    require(x.ndim and y.ndim and x.shape[axis] == y.shape[axis] == 3, "vectors of other than three elements")
    return _products.cross(x, y, axis=axis)


@_implements
def tensordot(x1: ArrayLike, x2: ArrayLike, /, *, axes: Any = 2) -> Array:
    """The sum of products over pairs of axes."""
    return _products.tensordot(array_of(x1), array_of(x2), axes)


@_implements
def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """The sum of `conj(x1) * x2` along an axis."""
    return _xp.vecdot(array_of(x1), array_of(x2), axis=axis)


@_implements
def matrix_transpose(x: ArrayLike, /) -> Array:
    """A view with the last two axes swapped."""
    return array_of(x).mT


globals().update(_published(_np.linalg))
__getattr__, __dir__ = _forward(__name__)
