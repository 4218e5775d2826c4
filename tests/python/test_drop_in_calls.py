"""Every call in the tables of the other files, on ndarrays and on NumPy's arrays, in two memory orders."""

import pytest

import test_numpy_fallback
import test_numpy_functions
import test_numpy_methods
import test_numpy_ufuncs
from marks import some_on_cpu
from numpy_oracle import check_as_drop_in, lines

MORE = """
m + 1 | -m | m + i | m + m[0] | m.T + i.T.copy() | t * 2 | t.T * t.T | t + m | t[::-1] > 0 | divmod(m, 2) | m ** 0.5
t[:, :, None] * v[:5, None] | t.transpose(2, 0, 1) / 2 | t @ q | m @ q | m.T @ m | v @ v | np.exp(t) | np.fabs(t)
m[:, [0, 2]] | m[[0, 2]] | t[:, [0, 1]] | t[:, :, [0, 1]] | t[[0, 1], :, [0, 1]] | t[[1, 0]] | t[:, b] | m[b]
v[i % 7] | m[i % 3, i % 4] | m[i % 3] | m[:, k] | t[0, :, [1, 2]] | m[0, 0] | m[0, 0, ...] | m[k[0]] | o[()]
o[...] | t.sum(0) | t.sum(1) | t.mean(2) | t.max(1, keepdims=True) | t.std(1) | t.argmax(1) | t.any(1) | t.cumsum(1)
np.add.reduce(t, 1) | np.maximum.accumulate(t, 1) | np.add.outer(m, v) | np.linalg.norm(t, axis=1) | np.median(t, 1)
np.array(t) | np.copy(t) | t.copy() | t.copy("K") | t.astype("f4") | np.zeros_like(t)
np.ones_like(t, shape=(2, 5, 3)) | np.array(np.broadcast_to(v, (2, 7))) | np.asarray(t, "f4")
np.asarray(t, order="F") | np.array([m, m]) | import copy; copy.copy(t) | import copy; copy.deepcopy(t)
import pickle; pickle.loads(pickle.dumps(m)) | np.concatenate([t, t], 1) | np.concatenate([m, m.copy()])
np.stack([m, m], 1) | np.block([[m, m], [m, m]]) | np.where(b, m, 0) | np.clip(t, 0, 1) | np.round(t, 1)
np.sort(t) | np.argsort(t) | np.roll(t, 1, 0) | np.roll(t, 1) | np.einsum("ij,ij->ij", m, m)
np.einsum("ij,jk", m, q) | np.einsum("ijk->ik", t) | np.tril(m) | np.argwhere(b) | np.squeeze(v[0])
np.transpose(v[0]) | np.real(v[0]) | np.imag(v[0]) | np.round(v[0], 1) | np.nan_to_num(k[0]) | np.nan_to_num(o)
np.round(o) | np.clip(0.5, 0, 1) | np.where(True, 1, 2) | np.asarray(v[0]) | np.copy(v[0]) | np.flip(v[0])
np.flip(o) | np.reshape(v[0], ()) | np.take(v, 1) | np.dot(2, 3) | np.sum(3) | np.mean([1, 2])
np.interp(0.5, [0, 1], [1, 2]) | np.searchsorted([1, 2], 0) | np.digitize(1, [0, 2]) | np.isin(1, k) | np.sinc(0)
np.isclose(1, 1) | np.polyval(v, 2) | np.count_nonzero(m) | np.trace(m) | np.unravel_index(3, (2, 2)) | np.cov(v)
np.ravel_multi_index((1, 1), (2, 2)) | np.select([True], [1]) | np.choose(0, [1, 2]) | np.einsum("i,i", v, v)
np.tensordot(v, v, 1) | np.kron(2, 3) | np.angle(1j) | np.isreal(1) | np.iscomplex(1) | np.fix(1.5)
np.astype(v[0], int) | np.isposinf(1.0) | np.corrcoef(v) | np.average(v, weights=w, returned=True) | np.ptp(v)
np.linalg.cond(q) | np.linalg.matrix_rank(q) | np.linalg.lstsq(q, q[0]) | np.linspace(0, 1, 3, retstep=True)
np.zeros_like(v[0]) | np.sin(0.5) | np.add(1, 2) | np.hypot(v[0], 2) | np.floor_divide(-1.0, np.inf)
np.power(2, 3) | np.modf(1.5) | s[:, None] // s | s // 2 | s ** 0.5 | z ** 3 | z ** -2 | np.var(v, ddof=7)
np.std(m, 0, ddof=5) | np.nanvar(n, 1, ddof=3) | np.where(b, 300, i.astype("i1")) | np.take(v, [1.0])
np.searchsorted(np.array([2**53 + 1]), 2.0**53, "right") | np.max(z + s[1:5]) | np.sum(s[1:2], initial=-0.0)
k.choose(v, w, v) | m.conj() | m.all(0, None, None, True)
b ** 2 | b ** 3 | np.power(b, 2) | (z * 0) ** -2 | np.asarray(m.T.flat).flags.writeable
"""
TABLES = (
    MORE,
    *(
        table
        for module in (test_numpy_fallback, test_numpy_functions, test_numpy_methods, test_numpy_ufuncs)
        for name, table in vars(module).items()
        if name.isupper() and isinstance(table, str) and name != "MISTAKES"
    ),
)


CALLS = [call for table in TABLES for call in lines(table)]
# NumPy itself makes these arrays, and can share only the CPU's memory.
OF_ITERATORS = {"np.asarray(m.T.flat)", "np.asarray(m.T.flat).flags.writeable"}


@pytest.mark.parametrize("call", some_on_cpu(CALLS, OF_ITERATORS))
def test_call_gives_numpys_values_classes_order_and_views(call):
    check_as_drop_in(call)
