"""The functions whose small calls NumPy's own routine answers sooner than our implementation would.

python/binding/numpy/exchange.cpp makes such a call, on our arrays' memory. It is no fallback, since ours would take
it too, as it does under a transform, on a GPU, and while fallbacks are to warn or raise.
"""

import functools
import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import _core

_SMALL: int = _core.numpy.most_small_elements
_SIDE = math.isqrt(_SMALL)
_ANY = sys.maxsize // 16


class Routine(NamedTuple):
    """The calls that NumPy takes, and what its routine does."""

    most_elements: int = _SMALL  # in each array
    takes_any_mask: bool = False  # whether a lone array of booleans may have any size
    largest_integer: int = 0  # if not 0, since the size of the result follows from them
    tables: tuple[int, ...] = ()  # the positions of arrays that may have any size, since it reads little of them
    is_exact: bool = True  # else a last bit or the sign of a zero may differ, so shapes alone must decide
    is_quiet: bool = False  # whether its floating-point warnings must be silenced
    casts: bool = False  # whether values are cast to the dtype of the first array
    writes: bool = False  # whether it writes to the first array, and then either whole or not at all
    function: Callable[..., Any] | None = None  # in the place of NumPy's


def _put(a: Any, /, ind: Any, v: Any, mode: str = "raise") -> None:
    a.take(ind, mode=mode)  # `put` would write the values before a bad position
    a.put(ind, v, mode)


_sorted_values = functools.partial(np.unique, equal_nan=False)  # `unique_values` gives them in no order

# A name that begins with a dot is a method's.
ROUTINES = {
    name: routine
    for routine, names in {
        Routine(): """append argwhere array asanyarray asarray bincount block choose column_stack compress .compress
            concatenate concat delete digitize dstack extract hstack lexsort maximum.accumulate minimum.accumulate
            nonzero .nonzero ravel_multi_index stack take .take take_along_axis unravel_index vstack where""",
        Routine(64): "fromiter",
        Routine(64, is_exact=False): "union1d unique",
        Routine(64, is_exact=False, function=_sorted_values): "unique_values",
        Routine(takes_any_mask=True): "all .all any .any count_nonzero",
        Routine(_ANY): """can_cast common_type ix_ may_share_memory result_type shares_memory""",
        Routine(1 << 13): "argmax .argmax argmin .argmin",
        Routine(tables=(0,)): "searchsorted .searchsorted",
        Routine(tables=(1, 2)): "interp",
        Routine(_SIDE): "diag meshgrid",
        Routine(largest_integer=_SIDE): "eye identity indices tri",
        Routine(largest_integer=_SMALL, is_quiet=True): "fft.fftfreq fft.rfftfreq",
        Routine(largest_integer=8): "repeat .repeat",
        Routine(casts=True): "insert",
        Routine(casts=True, writes=True): "copyto put_along_axis putmask",
        Routine(casts=True, writes=True, function=_put): "put .put",
        Routine(casts=True, writes=True, tables=(0,)): "fill_diagonal",
        Routine(casts=True, writes=True, tables=(0,), is_quiet=True): "add.at subtract.at",
        Routine(is_quiet=True): "divmod heaviside modf",
        Routine(_SIDE, is_quiet=True): "add.outer multiply.outer subtract.outer",
        Routine(is_exact=False): "einsum fmax fmin intersect1d unique_all unique_counts unique_inverse",
        Routine(1 << 13, is_exact=False): "convolve correlate",
        Routine(is_exact=False, is_quiet=True): """gradient histogram histogram_bin_edges
            linalg.multi_dot logaddexp2 median nanpercentile nanquantile percentile quantile""",
        Routine(_ANY, is_exact=False, is_quiet=True): "linalg.lstsq",  # ours finds the singular vectors
        Routine(1 << 12, is_exact=False, is_quiet=True): """fft.fft fft.fft2 fft.fftn fft.hfft fft.ifft fft.ifft2
            fft.ifftn fft.ihfft fft.irfft fft.irfft2 fft.irfftn fft.rfft fft.rfft2 fft.rfftn""",
    }.items()
    for name in names.split()
}
