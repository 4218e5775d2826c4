# Written by `make api`. Do not edit.
# mypy: disable-error-code="override"
from collections.abc import Callable, Iterator, Mapping, Sequence
from collections.abc import Iterator
from fusible.numpy._dispatch import ArrayLike
from fusible.numpy._dispatch import Axes
from fusible.numpy._dispatch import DTypeLike as _fusible_numpy_dispatch_DTypeLike
from numpy.typing import DTypeLike
from types import ModuleType
from typing import Any
from typing import NamedTuple
from typing import SupportsIndex
from typing import TypeAlias
import numpy as np
import os
import pathlib

_Operand: TypeAlias = Array | complex | np.ndarray[Any, Any] | np.generic | Sequence[Any]
_Dims: TypeAlias = SupportsIndex | Sequence[SupportsIndex | str]

elementwise_names: list[str]
guards: Any
runner: Any
numpy: Any
trees: Any

# Its submodules are private, and are not declared.
def __getattr__(name: str) -> Any: ...

__all__ = ['Array', 'ParseError', 'Program', 'Spec', 'abs', 'acos', 'acosh', 'add', 'add_at', 'all', 'any',
    'argmax', 'argmin', 'asin', 'asinh', 'atan', 'atan2', 'atanh', 'bitwise_and', 'bitwise_invert',
    'bitwise_left_shift', 'bitwise_or', 'bitwise_right_shift', 'bitwise_xor', 'broadcast_to', 'cbrt', 'ceil',
    'clip', 'concat', 'conj', 'copysign', 'cos', 'cosh', 'digamma', 'divide', 'equal', 'erf', 'erfc', 'eval', 'exp',
    'exp2', 'expm1', 'floor', 'floor_divide', 'fma', 'fmod', 'gcd', 'get_cache_dir', 'get_cpu_backend',
    'get_default_device', 'get_fusion', 'get_num_threads', 'get_tf32', 'greater', 'greater_equal', 'hypot', 'imag',
    'isfinite', 'isinf', 'isnan', 'lcm', 'ldexp', 'less', 'less_equal', 'lgamma', 'log', 'log10', 'log1p', 'log2',
    'logaddexp', 'logical_and', 'logical_not', 'logical_or', 'logical_xor', 'make_complex', 'matmul',
    'matrix_transpose', 'max', 'maximum', 'mean', 'min', 'minimum', 'multiply', 'negative', 'nextafter', 'nonzero',
    'not_equal', 'permute_dims', 'positive', 'pow', 'prod', 'real', 'recip', 'reciprocal', 'remainder', 'reshape',
    'result_type', 'round', 'rsqrt', 'set_cache_dir', 'set_cpu_backend', 'set_default_device', 'set_fusion',
    'set_num_threads', 'set_tf32', 'sigmoid', 'sign', 'signbit', 'sin', 'sinh', 'spec', 'sqrt', 'square', 'std',
    'subtract', 'sum', 'synchronize', 'take', 'take_along_axis', 'tan', 'tanh', 'threefry', 'top_k', 'trunc', 'var',
    'where']
class Array:
    """An n-dimensional array with NumPy's semantics, computed when it is first read. Make one with asarray."""
    @property
    def T(self) -> Array:
        """A view with the axes reversed."""
    def __abs__(self, /) -> Array: ...
    def __add__(self, other: _Operand, /) -> Array: ...
    def __and__(self, other: _Operand, /) -> Array: ...
    def __array__(self, dtype: DTypeLike | None=None, copy: bool | None=None) -> np.ndarray[Any, Any]: ...
    def __array_function__(self, function: Any, types: tuple[type, ...], arguments: tuple[Any, ...], options: dict[str, Any], /) -> Any: ...
    @property
    def __array_interface__(self) -> Any: ...
    def __array_namespace__(self, /, *, api_version: str | None=None) -> ModuleType: ...
    def __array_ufunc__(self, ufunc: np.ufunc, how: str, /, *inputs: Any, **options: Any) -> Any: ...
    def __bool__(self, /) -> bool: ...
    def __complex__(self) -> complex: ...
    def __contains__(self, value: Any) -> bool: ...
    def __copy__(self) -> Array: ...
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...
    def __deepcopy__(self, memo: object) -> Array: ...
    def __divmod__(self, other: _Operand, /) -> tuple[Array, Array]: ...
    def __dlpack__(self, /, *, stream: int | None=None, max_version: tuple[int, int] | None=None, dl_device: tuple[int, int] | None=None, copy: bool | None=None) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __eq__(self, other: object, /) -> Array: ...
    def __float__(self, /) -> float: ...
    def __floordiv__(self, other: _Operand, /) -> Array: ...
    def __format__(self, spec: str) -> str: ...
    def __ge__(self, other: _Operand, /) -> Array: ...
    def __getitem__(self, index: Any, /) -> Array: ...
    def __gt__(self, other: _Operand, /) -> Array: ...
    def __hash__(self) -> int: ...
    def __iadd__(self, other: _Operand, /) -> Array: ...
    def __iand__(self, other: _Operand, /) -> Array: ...
    def __ifloordiv__(self, other: _Operand, /) -> Array: ...
    def __ilshift__(self, other: _Operand, /) -> Array: ...
    def __imatmul__(self, other: _Operand, /) -> Array: ...
    def __imod__(self, other: _Operand, /) -> Array: ...
    def __imul__(self, other: _Operand, /) -> Array: ...
    def __index__(self, /) -> int: ...
    def __int__(self, /) -> int: ...
    def __invert__(self, /) -> Array: ...
    def __ior__(self, other: _Operand, /) -> Array: ...
    def __ipow__(self, other: _Operand, /) -> Array: ...
    def __irshift__(self, other: _Operand, /) -> Array: ...
    def __isub__(self, other: _Operand, /) -> Array: ...
    def __iter__(self, /) -> Iterator[Array]: ...
    def __itruediv__(self, other: _Operand, /) -> Array: ...
    def __ixor__(self, other: _Operand, /) -> Array: ...
    def __le__(self, other: _Operand, /) -> Array: ...
    def __len__(self, /) -> int: ...
    def __lshift__(self, other: _Operand, /) -> Array: ...
    def __lt__(self, other: _Operand, /) -> Array: ...
    def __matmul__(self, other: _Operand, /) -> Array: ...
    def __mod__(self, other: _Operand, /) -> Array: ...
    def __mul__(self, other: _Operand, /) -> Array: ...
    def __ne__(self, other: object, /) -> Array: ...
    def __neg__(self, /) -> Array: ...
    def __or__(self, other: _Operand, /) -> Array: ...
    def __pos__(self, /) -> Array: ...
    def __pow__(self, other: _Operand, /) -> Array: ...
    def __radd__(self, other: _Operand, /) -> Array: ...
    def __rand__(self, other: _Operand, /) -> Array: ...
    def __rdivmod__(self, other: _Operand, /) -> tuple[Array, Array]: ...
    def __reduce__(self) -> tuple[Any, ...]: ...
    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]: ...
    def __repr__(self) -> str: ...
    def __reversed__(self) -> Iterator[Array]: ...
    def __rfloordiv__(self, other: _Operand, /) -> Array: ...
    def __rlshift__(self, other: _Operand, /) -> Array: ...
    def __rmatmul__(self, other: _Operand, /) -> Array: ...
    def __rmod__(self, other: _Operand, /) -> Array: ...
    def __rmul__(self, other: _Operand, /) -> Array: ...
    def __ror__(self, other: _Operand, /) -> Array: ...
    def __round__(self, ndigits: int | None=None) -> Any: ...
    def __rpow__(self, other: _Operand, /) -> Array: ...
    def __rrshift__(self, other: _Operand, /) -> Array: ...
    def __rshift__(self, other: _Operand, /) -> Array: ...
    def __rsub__(self, other: _Operand, /) -> Array: ...
    def __rtruediv__(self, other: _Operand, /) -> Array: ...
    def __rxor__(self, other: _Operand, /) -> Array: ...
    def __setitem__(self, index: Any, value: _Operand, /) -> None: ...
    def __sizeof__(self) -> int: ...
    def __str__(self) -> str: ...
    def __sub__(self, other: _Operand, /) -> Array: ...
    def __truediv__(self, other: _Operand, /) -> Array: ...
    def __trunc__(self) -> int: ...
    def __xor__(self, other: _Operand, /) -> Array: ...
    def abs(self, /) -> Array:
        """The absolute value, or the modulus of a complex number."""
    def acos(self, /) -> Array:
        """The inverse cosine."""
    def acosh(self, /) -> Array:
        """The inverse hyperbolic cosine."""
    def add(self, x2: _Operand, /) -> Array:
        """x1 + x2."""
    def all(self, /, axis: Any=None, dtype: None=None, out: Any=None, keepdims: bool=False, *, where: Any=True) -> Array:
        """`fusible.numpy.all` of this array, with NumPy's arguments."""
    def any(self, /, axis: Any=None, dtype: None=None, out: Any=None, keepdims: bool=False, *, where: Any=True) -> Array:
        """`fusible.numpy.any` of this array, with NumPy's arguments."""
    def argmax(self, axis: int | None=None, out: Any=None, *, keepdims: bool=False) -> Array:
        """`fusible.numpy.argmax` of this array, with NumPy's arguments."""
    def argmin(self, axis: int | None=None, out: Any=None, *, keepdims: bool=False) -> Array:
        """`fusible.numpy.argmin` of this array, with NumPy's arguments."""
    def argpartition(self, kth: Any, axis: int | None=-1, kind: str='introselect', order: Any=None) -> Array:
        """`fusible.numpy.argpartition` of this array, with NumPy's arguments."""
    def argsort(self, axis: int | None=-1, kind: str | None=None, order: Any=None, *, stable: bool | None=None) -> Array:
        """`fusible.numpy.argsort` of this array, with NumPy's arguments."""
    def asin(self, /) -> Array:
        """The inverse sine."""
    def asinh(self, /) -> Array:
        """The inverse hyperbolic sine."""
    def astype(self, dtype: Any, order: str='K', casting: str='unsafe', subok: bool=True, copy: bool=True) -> Array:
        """The array in another dtype. Floats saturate when they become integers, and NaN gives 0."""
    def atan(self, /) -> Array:
        """The inverse tangent."""
    def atan2(self, x2: _Operand, /) -> Array:
        """The angle in [-pi, pi] of the point with ordinate x1 and abscissa x2."""
    def atanh(self, /) -> Array:
        """The inverse hyperbolic tangent."""
    @property
    def base(self) -> Any:
        """What owns the memory of a view of `fusible.numpy`, or of an array over NumPy's. Otherwise it is None."""
    def bitwise_and(self, x2: _Operand, /) -> Array:
        """x1 & x2."""
    def bitwise_invert(self, /) -> Array:
        """Every bit flipped: ~x."""
    def bitwise_left_shift(self, x2: _Operand, /) -> Array:
        """x1 << x2; 0 when x2 is negative or past the width."""
    def bitwise_or(self, x2: _Operand, /) -> Array:
        """x1 | x2."""
    def bitwise_right_shift(self, x2: _Operand, /) -> Array:
        """x1 >> x2; 0 or -1 when x2 is negative or past the width."""
    def bitwise_xor(self, x2: _Operand, /) -> Array:
        """x1 ^ x2."""
    def byteswap(self, *arguments: Any, **options: Any) -> Any:
        """NumPy's `ndarray.byteswap`, on shared memory."""
    def cbrt(self, /) -> Array:
        """The real cube root."""
    def ceil(self, /) -> Array:
        """The least whole number that is not below x."""
    def choose(self, /, *choices: Any, out: Any=None, mode: str='raise') -> Array:
        """`fusible.numpy.choose` of this array, with NumPy's arguments."""
    def clip(self, /, min: ArrayLike=None, max: ArrayLike=None, out: Any=None) -> Array:
        """`fusible.numpy.clip` of this array, with NumPy's arguments."""
    def compress(self, *arguments: Any, **options: Any) -> Any:
        """The slices along an axis where a condition holds."""
    def conj(self, /) -> Array:
        """The complex conjugate."""
    def conjugate(self) -> Array:
        """The complex conjugate."""
    def copy(self, order: str='C') -> Array:
        """A new array with the same values, in C order or in Fortran's."""
    def copysign(self, x2: _Operand, /) -> Array:
        """The magnitude of x1 with the sign bit of x2."""
    def cos(self, /) -> Array:
        """The cosine of an angle in radians."""
    def cosh(self, /) -> Array:
        """The hyperbolic cosine."""
    @property
    def ctypes(self) -> Any:
        """NumPy's `ctypes`. The address stays valid, so from now on ops that read the array run at once."""
    def cumprod(self, axis: int | None=None, dtype: _fusible_numpy_dispatch_DTypeLike=None, out: Any=None) -> Array:
        """`fusible.numpy.cumprod` of this array, with NumPy's arguments."""
    def cumsum(self, axis: int | None=None, dtype: _fusible_numpy_dispatch_DTypeLike=None, out: Any=None) -> Array:
        """`fusible.numpy.cumsum` of this array, with NumPy's arguments."""
    @property
    def data(self) -> memoryview:
        """A `memoryview` of the elements, which are shared while it lives."""
    @property
    def device(self) -> str:
        """The name of the array's device."""
    def diagonal(self, offset: int=0, axis1: int=0, axis2: int=1) -> Array:
        """`fusible.numpy.diagonal` of this array, with NumPy's arguments."""
    def digamma(self, /) -> Array:
        """The derivative of lgamma."""
    def divide(self, x2: _Operand, /) -> Array:
        """x1 / x2, a true division."""
    def dot(self, b: ArrayLike, out: Any=None) -> Array:
        """`fusible.numpy.dot` of this array, with NumPy's arguments."""
    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements, as a numpy.dtype."""
    def equal(self, x2: _Operand, /) -> Array:
        """x1 == x2."""
    def erf(self, /) -> Array:
        """The error function."""
    def erfc(self, /) -> Array:
        """1 - erf(x), accurate in the upper tail."""
    def exp(self, /) -> Array:
        """e to the power x."""
    def exp2(self, /) -> Array:
        """2 to the power x."""
    def expm1(self, /) -> Array:
        """exp(x) - 1, accurate near zero."""
    def fill(self, *arguments: Any, **options: Any) -> Any:
        """Sets every element to one value."""
    @property
    def flags(self) -> Any:
        """Whether the array is contiguous and writable, under NumPy's names."""
    @property
    def flat(self) -> Any:
        """The elements in C order, to iterate over, index or assign to."""
    @flat.setter
    def flat(self, value: Any) -> None: ...
    def flatten(self, *arguments: Any, **options: Any) -> Any:
        """A new vector of the elements."""
    def floor(self, /) -> Array:
        """The greatest whole number that is not above x."""
    def floor_divide(self, x2: _Operand, /) -> Array:
        """x1 // x2, rounded down. An integer divided by 0 gives 0."""
    def fma(self, x2: _Operand, x3: _Operand, /) -> Array:
        """x1 * x2 + x3, rounded once for real floats."""
    def fmod(self, x2: _Operand, /) -> Array:
        """The remainder with the sign of x1. An integer modulo 0 gives 0."""
    def gcd(self, x2: _Operand, /) -> Array:
        """The greatest common divisor of abs(x1) and abs(x2)."""
    def greater(self, x2: _Operand, /) -> Array:
        """x1 > x2."""
    def greater_equal(self, x2: _Operand, /) -> Array:
        """x1 >= x2."""
    def hypot(self, x2: _Operand, /) -> Array:
        """sqrt(x1**2 + x2**2), with no overflow or underflow on the way."""
    @property
    def imag(arg: Any, /) -> Array:
        """A view of the imaginary parts. `fusible.imag` gives a new array instead, which fuses."""
    @imag.setter
    def imag(self, value: Any) -> None: ...
    def is_integer(self) -> bool:
        """Whether a 0-d array is a whole number."""
    def isfinite(self, /) -> Array:
        """Whether x is neither infinite nor NaN."""
    def isinf(self, /) -> Array:
        """Whether x is infinite."""
    def isnan(self, /) -> Array:
        """Whether x is NaN."""
    def item(self, *position: Any) -> Any:
        """The one element, or the one at a flat position or an index, as a Python number."""
    @property
    def itemsize(self) -> int:
        """The bytes in one element."""
    def lcm(self, x2: _Operand, /) -> Array:
        """The least common multiple of abs(x1) and abs(x2)."""
    def ldexp(self, x2: _Operand, /) -> Array:
        """x1 * 2**x2 for an integer x2, rounded once."""
    def less(self, x2: _Operand, /) -> Array:
        """x1 < x2."""
    def less_equal(self, x2: _Operand, /) -> Array:
        """x1 <= x2."""
    def lgamma(self, /) -> Array:
        """The logarithm of the absolute value of the gamma function."""
    def log(self, /) -> Array:
        """The natural logarithm."""
    def log10(self, /) -> Array:
        """The logarithm to base 10."""
    def log1p(self, /) -> Array:
        """log(1 + x), accurate near zero."""
    def log2(self, /) -> Array:
        """The logarithm to base 2."""
    def logaddexp(self, x2: _Operand, /) -> Array:
        """log(exp(x1) + exp(x2)), with no overflow on the way."""
    def logical_and(self, x2: _Operand, /) -> Array:
        """Whether both are nonzero."""
    def logical_not(self, /) -> Array:
        """Whether x is zero."""
    def logical_or(self, x2: _Operand, /) -> Array:
        """Whether either is nonzero."""
    def logical_xor(self, x2: _Operand, /) -> Array:
        """Whether exactly one is nonzero."""
    @property
    def mT(self) -> Array:
        """A view with the last two axes swapped."""
    def make_complex(self, x2: _Operand, /) -> Array:
        """The complex number with exactly these real and imaginary parts."""
    def matmul(self, y: Any) -> Array:
        """`self @ y`: the matrix product over the last two axes, with the others broadcast."""
    def max(self, axis: Axes=None, out: Any=None, keepdims: bool=False, initial: Any=None, where: ArrayLike=True) -> Array:
        """`fusible.numpy.max` of this array, with NumPy's arguments."""
    def maximum(self, x2: _Operand, /) -> Array:
        """The greater of the two; NaN if either is."""
    def mean(self, axis: Axes=None, dtype: _fusible_numpy_dispatch_DTypeLike=None, out: Any=None, keepdims: bool=False, *, where: ArrayLike=True) -> Array:
        """`fusible.numpy.mean` of this array, with NumPy's arguments."""
    def min(self, axis: Axes=None, out: Any=None, keepdims: bool=False, initial: Any=None, where: ArrayLike=True) -> Array:
        """`fusible.numpy.min` of this array, with NumPy's arguments."""
    def minimum(self, x2: _Operand, /) -> Array:
        """The lesser of the two; NaN if either is."""
    def multiply(self, x2: _Operand, /) -> Array:
        """x1 * x2."""
    @property
    def nbytes(self) -> int:
        """The bytes in all the elements, whether or not they have been computed."""
    @property
    def ndim(self) -> int:
        """The number of axes."""
    def negative(self, /) -> Array:
        """-x."""
    def nextafter(self, x2: _Operand, /) -> Array:
        """The next float after x1 in the direction of x2."""
    def nonzero(self) -> tuple[Array, ...]:
        """`fusible.numpy.nonzero` of this array, with NumPy's arguments."""
    def not_equal(self, x2: _Operand, /) -> Array:
        """x1 != x2."""
    def partition(self, *arguments: Any, **options: Any) -> Any:
        """Partitions along an axis, in place."""
    def positive(self, /) -> Array:
        """+x."""
    def pow(self, x2: _Operand, /) -> Array:
        """x1 ** x2. Integer powers are exact and wrap."""
    def prod(self, axis: Axes=None, dtype: _fusible_numpy_dispatch_DTypeLike=None, out: Any=None, keepdims: bool=False, initial: Any=..., where: ArrayLike=True) -> Array:
        """`fusible.numpy.prod` of this array, with NumPy's arguments."""
    def put(self, /, indices: ArrayLike, values: ArrayLike, mode: str='raise') -> None:
        """`fusible.numpy.put` of this array, with NumPy's arguments."""
    def ravel(self, order: str='C') -> Array:
        """`fusible.numpy.ravel` of this array, with NumPy's arguments."""
    @property
    def real(arg: Any, /) -> Array:
        """A view of the real parts. `fusible.real` gives a new array instead, which fuses."""
    @real.setter
    def real(self, value: Any) -> None: ...
    def recip(self, /) -> Array:
        """Another name for reciprocal."""
    def reciprocal(self, /) -> Array:
        """1 / x, so integers give floats."""
    def remainder(self, x2: _Operand, /) -> Array:
        """x1 % x2, with the sign of x2. An integer modulo 0 gives 0."""
    def repeat(self, repeats: ArrayLike, axis: int | None=None) -> Array:
        """`fusible.numpy.repeat` of this array, with NumPy's arguments."""
    def reshape(self, *shape: Any, order: str='C', copy: bool | None=None) -> Array:
        """The same elements in C order, or in Fortran's, with another shape. A view where strides allow."""
    def round(self, decimals: int=0, out: Any=None) -> Array:
        """`fusible.numpy.round` of this array, with NumPy's arguments."""
    def rsqrt(self, /) -> Array:
        """1 / sqrt(x)."""
    def searchsorted(self, v: ArrayLike, side: Any='left', sorter: ArrayLike=None) -> Array:
        """`fusible.numpy.searchsorted` of this array, with NumPy's arguments."""
    def setflags(self, write: bool | None=None, align: bool | None=None, uic: bool | None=None) -> None:
        """Makes this handle read-only, or writable again."""
    @property
    def shape(self) -> tuple[int, ...]:
        """The extent of each axis. Setting it reshapes this handle in place."""
    @shape.setter
    def shape(self, value: Any) -> None: ...
    def sigmoid(self, /) -> Array:
        """1 / (1 + exp(-x)), accurate in both tails."""
    def sign(self, /) -> Array:
        """-1, 0 or 1; x / abs(x) for a complex number."""
    def signbit(self, /) -> Array:
        """Whether the sign bit is set, as it is in -0.0."""
    def sin(self, /) -> Array:
        """The sine of an angle in radians."""
    def sinh(self, /) -> Array:
        """The hyperbolic sine."""
    @property
    def size(self) -> int:
        """The number of elements."""
    def sort(self, *arguments: Any, **options: Any) -> Any:
        """Sorts along an axis, in place."""
    def sqrt(self, /) -> Array:
        """The square root."""
    def square(self, /) -> Array:
        """x * x."""
    def squeeze(self, axis: Axes=None) -> Array:
        """`fusible.numpy.squeeze` of this array, with NumPy's arguments."""
    def std(self, axis: Axes=None, dtype: _fusible_numpy_dispatch_DTypeLike=None, out: Any=None, ddof: float=0, keepdims: bool=False, *, where: ArrayLike=True, mean: ArrayLike=None, correction: float | None=None) -> Array:
        """`fusible.numpy.std` of this array, with NumPy's arguments."""
    @property
    def strides(self) -> tuple[int, ...]:
        """The step along each axis, in bytes."""
    def subtract(self, x2: _Operand, /) -> Array:
        """x1 - x2."""
    def sum(self, axis: Axes=None, dtype: _fusible_numpy_dispatch_DTypeLike=None, out: Any=None, keepdims: bool=False, initial: Any=..., where: ArrayLike=True) -> Array:
        """`fusible.numpy.sum` of this array, with NumPy's arguments."""
    def swapaxes(self, axis1: int, axis2: int) -> Array:
        """`fusible.numpy.swapaxes` of this array, with NumPy's arguments."""
    def take(self, indices: ArrayLike, axis: int | None=None, out: Any=None, mode: str='raise') -> Array:
        """`fusible.numpy.take` of this array, with NumPy's arguments."""
    def tan(self, /) -> Array:
        """The tangent of an angle in radians."""
    def tanh(self, /) -> Array:
        """The hyperbolic tangent."""
    def threefry(self, x2: _Operand, /) -> Array:
        """The Threefry-2x32-20 hash, as a uint64, of the counter x2 under the key x1."""
    def to_device(self, device: str, /, *, stream: None=None) -> Array:
        """The array on `device`: itself if it is there, and otherwise a copy."""
    def to_numpy(self) -> np.ndarray[Any, Any]:
        """`numpy.asarray` of this array. Without this method, Matplotlib takes a matrix's rows for its columns."""
    def tobytes(self, *arguments: Any, **options: Any) -> Any:
        """NumPy's `ndarray.tobytes`, on shared memory."""
    def tofile(self, *arguments: Any, **options: Any) -> Any:
        """NumPy's `ndarray.tofile`, on shared memory."""
    def tolist(self) -> Any:
        """The elements as nested lists of Python numbers."""
    def trace(self, offset: int=0, axis1: int=0, axis2: int=1, dtype: _fusible_numpy_dispatch_DTypeLike=None, out: Any=None) -> Array:
        """`fusible.numpy.trace` of this array, with NumPy's arguments."""
    def transpose(self, *axes: Any) -> Array:
        """A view with the axes in this order, or reversed if none is given."""
    def trunc(self, /) -> Array:
        """x without its fraction."""
    def var(self, axis: Axes=None, dtype: _fusible_numpy_dispatch_DTypeLike=None, out: Any=None, ddof: float=0, keepdims: bool=False, *, where: ArrayLike=True, mean: ArrayLike=None, correction: float | None=None) -> Array:
        """`fusible.numpy.var` of this array, with NumPy's arguments."""
    def view(self, *arguments: Any, **options: Any) -> Any:
        """A view of the same bytes, by default with the same dtype."""
    def where(self, x2: _Operand, x3: _Operand, /) -> Array:
        """x2 where x1 is true, and x3 elsewhere."""
class ParseError(ValueError):
    """A program's text is wrong at this `line` and `column`."""
    line: int
    column: int
class Program:
    """A traced function, which prints, parses and runs. Make one with trace."""
    def __call__(self, *arrays: Any) -> Any:
        """Runs the program on arrays that fit its specs."""
    def __eq__(self, arg: Program, /) -> bool: ...
    def __getstate__(self) -> Array: ...
    def __hash__(self) -> int: ...
    def __repr__(self) -> str: ...
    def __setstate__(self, arg: Any, /) -> None: ...
    def __str__(self) -> str: ...
    @property
    def argument_names(self) -> list[str]:
        """The name of each argument."""
    @property
    def argument_specs(self) -> list[Spec]:
        """The spec of each argument."""
    def eliminate_common_subexpressions(self) -> Program:
        """The program with each repeated op done once."""
    def eliminate_dead_code(self) -> Program:
        """The program without the ops that no result needs."""
    def explain(self, sizes: Mapping[str, int]={}, *, ir: bool=False) -> str:
        """The fused plan, as text. A symbolic extent that is not in sizes is taken to be 1000."""
    def fold_constants(self) -> Program:
        """The program with ops on constants replaced by their values."""
    @staticmethod
    def load(file: str | os.PathLike[str]) -> Program:
        """Reads a program from a file."""
    def optimize(self) -> Program:
        """The program after all three passes. None changes a bit of any result."""
    @staticmethod
    def parse(text: str, weights: Any=None) -> Program:
        """Reads the text that str gives, with the weights that it names. Nothing in it is run."""
    @property
    def result_specs(self) -> list[Spec]:
        """The spec of each result."""
    def save(self, file: str | os.PathLike[str]) -> None:
        """Writes the text, and beside it any large constants. A failure leaves old files whole."""
    def to_dot(self) -> str:
        """A drawing, in Graphviz's language."""
    @property
    def weights(self) -> dict[str, Any]:
        """The constants that the text names and does not list. It does that only if they have millions of elements."""
class Replay:
    def __init__(self, arg0: Callable[[list[Array]], Sequence[Array]], arg1: Sequence[Array], arg2: list[Any], /) -> None: ...
    def run(self, arg: Sequence[Array], /) -> list[Array] | None: ...
    def writes(self) -> bool: ...
class Spec:
    """The shape and dtype of a program's argument or result. Make one with spec."""
    def __eq__(self, arg: Spec, /) -> bool: ...
    def __getstate__(self) -> tuple[Any, ...]: ...
    def __hash__(self) -> int: ...
    def __repr__(self) -> str: ...
    def __setstate__(self, arg: tuple[Any, ...], /) -> None: ...
    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements."""
    @property
    def shape(self) -> tuple[int | str | None, ...]:
        """Each extent: a number, a name, or None if it is unknown."""
    @property
    def weak(self) -> bool:
        """Whether it is a Python number, which takes the dtype of the arrays beside it."""
class TopKResult(NamedTuple):
    values: Array
    indices: Array
def abs(x: _Operand, /) -> Array:
    """The absolute value, or the modulus of a complex number."""
def acos(x: _Operand, /) -> Array:
    """The inverse cosine."""
def acosh(x: _Operand, /) -> Array:
    """The inverse hyperbolic cosine."""
def add(x1: _Operand, x2: _Operand, /) -> Array:
    """x1 + x2."""
def add_at(x: _Operand, index: Any, value: _Operand, /) -> None:
    """Adds value to x[index] in place, once for each time that an element is selected."""
def address_on_device(arg0: Array, arg1: int, /) -> int: ...
def all(x: _Operand, axis: _Dims | None=None, *, keepdims: bool=False) -> Array:
    """Whether every element along the axes is nonzero."""
def any(x: _Operand, axis: _Dims | None=None, *, keepdims: bool=False) -> Array:
    """Whether some element along the axes is nonzero."""
def arange(arg0: Any, arg1: Any, arg2: Any, arg3: Any, /) -> Array: ...
def are_views_of_one_array(arg0: Array, arg1: Array, /) -> bool: ...
def argmax(x: _Operand, axis: _Dims | None=None, *, keepdims: bool=False) -> Array:
    """The position of the first greatest element, or of the first NaN."""
def argmin(x: _Operand, axis: _Dims | None=None, *, keepdims: bool=False) -> Array:
    """The position of the first least element, or of the first NaN."""
def argsort(arg0: Any, arg1: Any, arg2: Any, /) -> Array: ...
def asin(x: _Operand, /) -> Array:
    """The inverse sine."""
def asinh(x: _Operand, /) -> Array:
    """The inverse hyperbolic sine."""
def astype(arg0: Array | None, arg1: Any, /) -> Array: ...
def atan(x: _Operand, /) -> Array:
    """The inverse tangent."""
def atan2(x1: _Operand, x2: _Operand, /) -> Array:
    """The angle in [-pi, pi] of the point with ordinate x1 and abscissa x2."""
def atanh(x: _Operand, /) -> Array:
    """The inverse hyperbolic tangent."""
def bitwise_and(x1: _Operand, x2: _Operand, /) -> Array:
    """x1 & x2."""
def bitwise_invert(x: _Operand, /) -> Array:
    """Every bit flipped: ~x."""
def bitwise_left_shift(x1: _Operand, x2: _Operand, /) -> Array:
    """x1 << x2; 0 when x2 is negative or past the width."""
def bitwise_or(x1: _Operand, x2: _Operand, /) -> Array:
    """x1 | x2."""
def bitwise_right_shift(x1: _Operand, x2: _Operand, /) -> Array:
    """x1 >> x2; 0 or -1 when x2 is negative or past the width."""
def bitwise_xor(x1: _Operand, x2: _Operand, /) -> Array:
    """x1 ^ x2."""
def borrow(arg: Any, /) -> Array: ...
def borrow_bits(arg: Any, /) -> Array: ...
def borrow_from_stream(arg0: Any, arg1: int, arg2: Any, arg3: Any, arg4: Any, arg5: bool, arg6: int, arg7: int, /) -> Array: ...
def broadcast_arrays(arg: Any, /) -> tuple[Any, ...]: ...
def broadcast_shapes(arg: Any, /) -> tuple[Any, ...]: ...
def broadcast_to(x: _Operand, shape: _Dims) -> Array:
    """A read-only view of x, repeated to fill the shape."""
def cbrt(x: _Operand, /) -> Array:
    """The real cube root."""
def ceil(x: _Operand, /) -> Array:
    """The least whole number that is not below x."""
def check_device(arg: Any, /) -> str: ...
def checkpoint(arg0: Callable[[list[Array]], Sequence[Array]], arg1: Sequence[Array], /) -> list[Array]: ...
def clip(x: _Operand, /, min: _Operand | None=None, max: _Operand | None=None) -> Array:
    """x limited to the bounds that are given, in the dtype of x. NaN in any operand gives NaN."""
def concat(arrays: Any, /, *, axis: _Dims | None=0) -> Array:
    """The arrays joined along an axis, or with axis=None, all their elements in C order."""
def cond(arg0: Array, arg1: Callable[[list[Array]], Sequence[Array]], arg2: Callable[[list[Array]], Sequence[Array]], arg3: Sequence[Array], /) -> list[Array]: ...
def conj(x: _Operand, /) -> Array:
    """The complex conjugate."""
def coordinates(arg0: Any, arg1: Any, /) -> Array: ...
def copy(arg: Array, /) -> Array: ...
def copy_from(arg: Any, /) -> Array: ...
def copysign(x1: _Operand, x2: _Operand, /) -> Array:
    """The magnitude of x1 with the sign bit of x2."""
def cos(x: _Operand, /) -> Array:
    """The cosine of an angle in radians."""
def cosh(x: _Operand, /) -> Array:
    """The hyperbolic cosine."""
def count_nonzero(arg0: Any, arg1: Any, arg2: Any, /) -> Array: ...
def cumulative_prod(arg0: Any, arg1: Any, arg2: Any, arg3: Any, /) -> Array: ...
def cumulative_sum(arg0: Any, arg1: Any, arg2: Any, arg3: Any, /) -> Array: ...
def custom_vjp(arg0: Callable[[list[Array]], Sequence[Array]], arg1: Callable[[list[Array]], tuple[Sequence[Array], Sequence[Array]]], arg2: Callable[[list[Array], list[Array]], Sequence[Array]], arg3: Sequence[Array], /) -> list[Array]: ...
def devices() -> list[str]: ...
def diagonal(arg0: Any, arg1: Any, arg2: Any, arg3: Any, /) -> Array: ...
def diff(arg0: Any, arg1: Any, arg2: Any, arg3: Any, arg4: Any, /) -> Array: ...
def digamma(x: _Operand, /) -> Array:
    """The derivative of lgamma."""
def divide(x1: _Operand, x2: _Operand, /) -> Array:
    """x1 / x2, a true division."""
def dlpack_device(arg: Any, /) -> tuple[int, int]: ...
def dtype_of(arg0: Any, function: str='dtype') -> np.dtype[Any]: ...
def equal(x1: _Operand, x2: _Operand, /) -> Array:
    """x1 == x2."""
def erf(x: _Operand, /) -> Array:
    """The error function."""
def erfc(x: _Operand, /) -> Array:
    """1 - erf(x), accurate in the upper tail."""
def eval(*arrays: Any) -> None:
    """Computes these arrays, or trees of them, together and stores them. No result depends on calling it."""
def exp(x: _Operand, /) -> Array:
    """e to the power x."""
def exp2(x: _Operand, /) -> Array:
    """2 to the power x."""
def expand_dims(arg0: Any, arg1: Any, /) -> Array: ...
def explain(*arrays: Any, ir: bool=False) -> str: ...
def expm1(x: _Operand, /) -> Array:
    """exp(x) - 1, accurate near zero."""
def eye(arg0: Any, arg1: Any, arg2: Any, arg3: Any, /) -> Array: ...
def flip(arg0: Any, arg1: Any, /) -> Array: ...
def floor(x: _Operand, /) -> Array:
    """The greatest whole number that is not above x."""
def floor_divide(x1: _Operand, x2: _Operand, /) -> Array:
    """x1 // x2, rounded down. An integer divided by 0 gives 0."""
def fma(x1: _Operand, x2: _Operand, x3: _Operand, /) -> Array:
    """x1 * x2 + x3, rounded once for real floats."""
def fmod(x1: _Operand, x2: _Operand, /) -> Array:
    """The remainder with the sign of x1. An integer modulo 0 gives 0."""
def from_capsule(arg: Any, /) -> Array: ...
def from_plain_list(items: Any, /) -> Array | None: ...
def from_scalar(arg: Any, /) -> Array: ...
def full(arg0: str | None, arg1: Any, arg2: Any, arg3: Any, /) -> Array: ...
def full_like(arg0: str | None, arg1: Array | None, arg2: Any, arg3: Any, /) -> Array: ...
def gcd(x1: _Operand, x2: _Operand, /) -> Array:
    """The greatest common divisor of abs(x1) and abs(x2)."""
def get_cache_dir() -> pathlib.Path:
    """The folder for kernels that are cached on disk. The CPU back ends need none."""
def get_cpu_backend() -> str:
    """The CPU back end: 'portable', 'avx2', 'avx512' or 'neon'."""
def get_default_device() -> str:
    """Where a new array goes unless a device is given."""
def get_fusion() -> bool:
    """Whether ops are fused."""
def get_num_threads() -> int:
    """How many threads run a kernel."""
def get_tf32() -> bool:
    """Whether a GPU's float32 matrix products may round their operands to TF32."""
def greater(x1: _Operand, x2: _Operand, /) -> Array:
    """x1 > x2."""
def greater_equal(x1: _Operand, x2: _Operand, /) -> Array:
    """x1 >= x2."""
def has_float64(arg: Any, /) -> bool: ...
def hypot(x1: _Operand, x2: _Operand, /) -> Array:
    """sqrt(x1**2 + x2**2), with no overflow or underflow on the way."""
def imag(x: _Operand, /) -> Array:
    """The imaginary part."""
def is_aliased(arg: Array, /) -> bool: ...
def is_compiling() -> bool: ...
def is_contiguous(arg: Array, /) -> bool: ...
def is_only_fortran(arg: Array, /) -> bool: ...
def is_out_of_reach(arg: Array, /) -> bool: ...
def is_profiling() -> bool: ...
def is_scalar(arg: Array, /) -> bool: ...
def is_traced(arg: Array, /) -> bool: ...
def is_under_batch() -> bool: ...
def is_under_trace() -> bool: ...
def is_weak(arg: Array, /) -> bool: ...
def is_writable(arg: Array, /) -> bool: ...
def isfinite(x: _Operand, /) -> Array:
    """Whether x is neither infinite nor NaN."""
def isin(arg0: Any, arg1: Any, arg2: Any, /) -> Array: ...
def isinf(x: _Operand, /) -> Array:
    """Whether x is infinite."""
def isnan(x: _Operand, /) -> Array:
    """Whether x is NaN."""
def item(arg: Array, /) -> Any: ...
def jacobian(arg0: Callable[[list[Array]], Sequence[Array]], arg1: Sequence[Array], /) -> list[list[Array]]: ...
def jvp(arg0: Callable[[list[Array]], Sequence[Array]], arg1: Sequence[Array], arg2: Sequence[Array], /) -> tuple[list[Array], list[Array]]: ...
def lcm(x1: _Operand, x2: _Operand, /) -> Array:
    """The least common multiple of abs(x1) and abs(x2)."""
def ldexp(x1: _Operand, x2: _Operand, /) -> Array:
    """x1 * 2**x2 for an integer x2, rounded once."""
def less(x1: _Operand, x2: _Operand, /) -> Array:
    """x1 < x2."""
def less_equal(x1: _Operand, x2: _Operand, /) -> Array:
    """x1 <= x2."""
def lgamma(x: _Operand, /) -> Array:
    """The logarithm of the absolute value of the gamma function."""
def linspace(arg0: Any, arg1: Any, arg2: Any, arg3: Any, arg4: Any, /) -> Array: ...
def load(arg: str | os.PathLike[str], /) -> Array: ...
def load_safetensors(arg: str | os.PathLike[str], /) -> dict[str, Any]: ...
def log(x: _Operand, /) -> Array:
    """The natural logarithm."""
def log10(x: _Operand, /) -> Array:
    """The logarithm to base 10."""
def log1p(x: _Operand, /) -> Array:
    """log(1 + x), accurate near zero."""
def log2(x: _Operand, /) -> Array:
    """The logarithm to base 2."""
def logaddexp(x1: _Operand, x2: _Operand, /) -> Array:
    """log(exp(x1) + exp(x2)), with no overflow on the way."""
def logical_and(x1: _Operand, x2: _Operand, /) -> Array:
    """Whether both are nonzero."""
def logical_not(x: _Operand, /) -> Array:
    """Whether x is zero."""
def logical_or(x1: _Operand, x2: _Operand, /) -> Array:
    """Whether either is nonzero."""
def logical_xor(x1: _Operand, x2: _Operand, /) -> Array:
    """Whether exactly one is nonzero."""
def logsumexp(arg0: Any, arg1: Any, arg2: Any, /) -> Array: ...
def make_complex(x1: _Operand, x2: _Operand, /) -> Array:
    """The complex number with exactly these real and imaginary parts."""
def matmul(x: _Operand, y: _Operand) -> Array:
    """x @ y: the matrix product over the last two axes, with the others broadcast."""
def matrix_transpose(x: _Operand) -> Array:
    """A view with the last two axes swapped."""
def max(x: _Operand, axis: _Dims | None=None, *, keepdims: bool=False) -> Array:
    """The greatest element along the axes; NaN if there is one."""
def maximum(x1: _Operand, x2: _Operand, /) -> Array:
    """The greater of the two; NaN if either is."""
def mean(x: _Operand, axis: _Dims | None=None, *, keepdims: bool=False) -> Array:
    """The mean over the axes; NaN where there are no elements. Integers give float64."""
def meshgrid(arg0: Any, arg1: Any, /) -> tuple[Any, ...]: ...
def min(x: _Operand, axis: _Dims | None=None, *, keepdims: bool=False) -> Array:
    """The least element along the axes; NaN if there is one."""
def minimum(x1: _Operand, x2: _Operand, /) -> Array:
    """The lesser of the two; NaN if either is."""
def moveaxis(arg0: Any, arg1: Any, arg2: Any, /) -> Array: ...
def multiply(x1: _Operand, x2: _Operand, /) -> Array:
    """x1 * x2."""
def negative(x: _Operand, /) -> Array:
    """-x."""
def nextafter(x1: _Operand, x2: _Operand, /) -> Array:
    """The next float after x1 in the direction of x2."""
def nonzero(x: _Operand, /) -> tuple[Array, ...]:
    """For each axis, the coordinates of the nonzero elements in C order."""
def not_equal(x1: _Operand, x2: _Operand, /) -> Array:
    """x1 != x2."""
def number(arg0: str, arg1: Array, /) -> Any: ...
def numpy_at(arg0: str, arg1: Array, arg2: Any, arg3: Array, /) -> bool: ...
def pad(arg0: Any, arg1: Any, arg2: Any, arg3: Any, /) -> Array: ...
def part_getter(arg0: Any, arg1: bool, /) -> Any: ...
def partition(arg0: Any, arg1: Any, arg2: Any, arg3: Any, arg4: Any, /) -> Array: ...
def peek(arg: Array, /) -> Array | None: ...
def permute_dims(x: _Operand, axes: _Dims) -> Array:
    """A view whose axis i is axis axes[i] of x."""
def positive(x: _Operand, /) -> Array:
    """+x."""
def pow(x1: _Operand, x2: _Operand, /) -> Array:
    """x1 ** x2. Integer powers are exact and wrap."""
def prod(x: _Operand, axis: _Dims | None=None, *, keepdims: bool=False, dtype: DTypeLike | None=None) -> Array:
    """The product over the axes; 1 where there are no elements. Narrow integers widen to 64 bits."""
def real(x: _Operand, /) -> Array:
    """The real part."""
def recip(x: _Operand, /) -> Array:
    """Another name for reciprocal."""
def reciprocal(x: _Operand, /) -> Array:
    """1 / x, so integers give floats."""
def reinterpreted(arg0: Array, arg1: Any, /) -> Array: ...
def remainder(x1: _Operand, x2: _Operand, /) -> Array:
    """x1 % x2, with the sign of x2. An integer modulo 0 gives 0."""
def repeat(arg0: Any, arg1: Any, arg2: Any, /) -> Array: ...
def reshape(x: _Operand, shape: _Dims, *, copy: Any=None) -> Array:
    """The same elements in C order with another shape, in which one extent may be -1. A view where strides allow."""
def result_type(*arrays_and_dtypes: Any) -> np.dtype[Any]:
    """The dtype that arithmetic on these arrays, dtypes and Python scalars gives."""
def returns_tuple(arg: Program, /) -> bool: ...
def roll(arg0: Any, arg1: Any, arg2: Any, /) -> Array: ...
def round(x: _Operand, /) -> Array:
    """The nearest whole number; ties go to the even one."""
def rsqrt(x: _Operand, /) -> Array:
    """1 / sqrt(x)."""
def run(arg0: Program, arg1: Sequence[Array], /) -> list[Array]: ...
def running_extreme(arg0: Any, arg1: Any, arg2: Any, /) -> Array: ...
def save(arg0: str | os.PathLike[str], arg1: Array, /) -> None: ...
def save_safetensors(arg0: str | os.PathLike[str], arg1: Any, /) -> None: ...
def scan(arg0: Callable[[list[Array]], Sequence[Array]], arg1: Sequence[Array], arg2: Sequence[Array], arg3: Any, arg4: bool, /) -> list[Array]: ...
def searchsorted(arg0: Any, arg1: Any, arg2: Any, arg3: Any, /) -> Array: ...
def set_cache_dir(folder: str | os.PathLike[str]) -> None:
    """Overrides FUSIBLE_CACHE_DIR."""
def set_cpu_backend(name: str) -> None:
    """Overrides FUSIBLE_CPU."""
def set_default_device(device: Any) -> None:
    """Overrides FUSIBLE_DEVICE, for every thread."""
def set_fusion(enabled: bool) -> None:
    """Overrides FUSIBLE_FUSION."""
def set_num_threads(count: int) -> None:
    """Overrides FUSIBLE_NUM_THREADS."""
def set_tf32(allowed: bool) -> None:
    """Overrides FUSIBLE_TF32."""
def share(arg: Array, /) -> np.ndarray[Any, Any]: ...
def share_bits(arg: Array, /) -> np.ndarray[Any, Any]: ...
def sigmoid(x: _Operand, /) -> Array:
    """1 / (1 + exp(-x)), accurate in both tails."""
def sign(x: _Operand, /) -> Array:
    """-1, 0 or 1; x / abs(x) for a complex number."""
def signature_of(arg: list[Any], /) -> bytes: ...
def signbit(x: _Operand, /) -> Array:
    """Whether the sign bit is set, as it is in -0.0."""
def sin(x: _Operand, /) -> Array:
    """The sine of an angle in radians."""
def sinh(x: _Operand, /) -> Array:
    """The hyperbolic sine."""
def sliding_sums(arg0: Any, arg1: Any, arg2: Any, arg3: Any, /) -> Array: ...
def sliding_window_view(arg0: Any, arg1: Any, arg2: Any, /) -> Array: ...
def softmax(arg0: Any, arg1: Any, /) -> Array: ...
def sort(arg0: Any, arg1: Any, arg2: Any, /) -> Array: ...
def spec(shape: _Dims, dtype: DTypeLike) -> Spec:
    """Describes an argument for trace. A string in the shape is a symbolic extent."""
def spec_of(arg: Array, /) -> Spec: ...
def sqrt(x: _Operand, /) -> Array:
    """The square root."""
def square(x: _Operand, /) -> Array:
    """x * x."""
def squeeze(arg0: Any, arg1: Any, /) -> Array: ...
def stack(arg0: Any, arg1: Any, /) -> Array: ...
def start_profile(arg: str, /) -> None: ...
def stats() -> dict[str, float]: ...
def std(x: _Operand, axis: _Dims | None=None, *, keepdims: bool=False, correction: float=0.0) -> Array:
    """The square root of var."""
def stop_gradient(arg: Array, /) -> Array: ...
def stop_profile() -> tuple[Any, ...]: ...
def strides(arg: Array, /) -> tuple[Any, ...]: ...
def subtract(x1: _Operand, x2: _Operand, /) -> Array:
    """x1 - x2."""
def sum(x: _Operand, axis: _Dims | None=None, *, keepdims: bool=False, dtype: DTypeLike | None=None) -> Array:
    """The sum over the axes, as accurate as pairwise summation. Narrow integers widen to 64 bits."""
def synchronize() -> None:
    """Waits for every device."""
def take(x: _Operand, indices: _Operand, /, *, axis: _Dims | None=None, mode: str='raise') -> Array:
    """The elements at these indices along an axis, or in C order if there is none.

    With mode='clip', an index below 0 or past the end becomes the first or the last, and nothing is checked."""
def take_along_axis(x: _Operand, indices: _Operand, /, *, axis: _Dims=-1, mode: str='raise') -> Array:
    """For each position of indices, the element of x there, but with that index along the axis. mode is as in take."""
def tan(x: _Operand, /) -> Array:
    """The tangent of an angle in radians."""
def tanh(x: _Operand, /) -> Array:
    """The hyperbolic tangent."""
def threefry(x1: _Operand, x2: _Operand, /) -> Array:
    """The Threefry-2x32-20 hash, as a uint64, of the counter x2 under the key x1."""
def tile(arg0: Any, arg1: Any, /) -> Array: ...
def to_capsule(arg0: Array, arg1: int, arg2: bool, arg3: bool, /) -> Any: ...
def to_device(arg0: Array, arg1: Any, /) -> Array: ...
def top_k(x: _Operand, k: Any, axis: _Dims=-1, largest: bool=True) -> TopKResult:
    """The k largest elements along an axis, or the smallest, as values and indices.

    They are the first k of sort and argsort, so NaN is the largest, and of equal elements the first come first."""
def trace(arg0: Callable[[list[Array]], Sequence[Array]], arg1: Sequence[Spec], arg2: Sequence[str], arg3: Callable[[], bool], /) -> Program: ...
def tril(arg0: Any, arg1: Any, /) -> Array: ...
def triu(arg0: Any, arg1: Any, /) -> Array: ...
def trunc(x: _Operand, /) -> Array:
    """x without its fraction."""
def unique(arg0: Any, arg1: Any, arg2: Any, arg3: Any, arg4: Any, /) -> tuple[Any, ...]: ...
def unique_all(arg: Any, /) -> tuple[Any, ...]: ...
def unique_counts(arg: Any, /) -> tuple[Any, ...]: ...
def unique_inverse(arg: Any, /) -> tuple[Any, ...]: ...
def unique_values(arg: Any, /) -> Array: ...
def unstack(arg0: Any, arg1: Any, /) -> tuple[Any, ...]: ...
def value_and_grad(arg0: Callable[[list[Array]], Sequence[Array]], arg1: Sequence[Array], /) -> tuple[Array, list[Array]]: ...
def var(x: _Operand, axis: _Dims | None=None, *, keepdims: bool=False, correction: float=0.0) -> Array:
    """The sum of squared deviations from the mean, over count - correction; NaN unless that is positive."""
def view_of_bytes(arg0: Array, arg1: Any, arg2: Any, arg3: Any, arg4: int, /) -> Array: ...
def view_of_part(arg0: Array, arg1: str, /) -> Array: ...
def vjp(arg0: Callable[[list[Array]], Sequence[Array]], arg1: Sequence[Array], /) -> tuple[list[Array], Callable[[list[Array]], list[Array]]]: ...
def vmap(arg0: Callable[[list[Array]], Sequence[Array]], arg1: Sequence[Array], arg2: Sequence[int | None], /) -> tuple[list[Array], list[int]]: ...
def where(x1: _Operand, x2: _Operand, x3: _Operand, /) -> Array:
    """x2 where x1 is true, and x3 elsewhere."""
def while_loop(arg0: Callable[[list[Array]], Sequence[Array]], arg1: Callable[[list[Array]], Sequence[Array]], arg2: Sequence[Array], /) -> list[Array]: ...
