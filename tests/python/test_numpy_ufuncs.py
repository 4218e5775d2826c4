"""The ufuncs of `fusible.numpy` against NumPy's: every pair of dtypes, the keywords and the methods."""

import itertools
import pickle

import numpy as np
import pytest

import fusible as xp
import fusible.numpy as fnp
from helpers import DTYPES, counting
from numpy_oracle import assert_alike, check, check_raises, each, fallback

NAMES = [name for name in np.__all__ if isinstance(vars(np).get(name), np.ufunc)]
LEFT_TO_NUMPY = {"bitwise_count", "frexp", "isnat", "matvec", "spacing", "vecmat"}
OURS = sorted({getattr(np, name).__name__ for name in NAMES} - LEFT_TO_NUMPY)


@pytest.mark.parametrize("name", OURS)
def test_ufunc_takes_and_gives_numpys_dtypes(name):
    theirs, ours = getattr(np, name), getattr(fnp, name)
    operands = [*(np.ones(2, dtype) for dtype in DTYPES), True, 1, 1.0, 1j]
    for given in itertools.product(operands, repeat=theirs.nin):
        arrays = [xp.asarray(x) if isinstance(x, np.ndarray) else x for x in given]
        try:
            expected = theirs(*given)
        except (TypeError, ValueError) as error:
            with pytest.raises(TypeError if isinstance(error, TypeError) else ValueError):
                ours(*arrays)
            continue
        with fallback("raise"):
            results = ours(*arrays)
        pairs = zip(results, expected, strict=True) if theirs.nout > 1 else [(results, expected)]
        assert all((got.dtype, got.shape) == (want.dtype, want.shape) for got, want in pairs), given


@pytest.mark.parametrize("name", OURS)
def test_ufunc_gives_numpys_values(name):
    theirs, ours = getattr(np, name), getattr(fnp, name)
    floats, whole = np.array([0.25, -0.75, 1.5, 3, -2, 0.5]), np.array([1, 2, 6, 3, 9, 4])
    first, second = (whole, whole) if "d" not in "".join(theirs.types) else (floats, floats)
    given = [first, (whole if name == "ldexp" else second)[::-1]][: theirs.nin]
    assert_alike(ours(*map(xp.asarray, given)), theirs(*given))


def test_each_of_numpys_ufuncs_is_a_ufunc_here_and_its_aliases_are_one_object():
    for name in NAMES:
        ours = getattr(fnp, name)
        assert isinstance(ours, fnp.ufunc)
        assert ours is getattr(fnp, getattr(np, name).__name__) is pickle.loads(pickle.dumps(ours))


CALLS = """
np.fmax(s[:, None], s) | np.fmin(s[:, None], s) | np.heaviside(s, 0.5) | np.modf(s)
np.signbit(np.modf(s[:4] * 1)[0]) | np.signbit(np.modf([-2.0, 2.0])[0]) | np.logaddexp2(s[:, None], s)
np.reciprocal(i[:2]) | np.rint(i) | np.fabs(s) | np.deg2rad(h) | np.divmod(i, 3) | np.float_power(i, -1)
np.degrees(u) | np.exp([1, 2]) | np.add(range(7), v) | np.sqrt(4) | np.maximum(f, 0) | np.add(m, 1, m)
np.add(m, i, out=f) | np.negative(v, out=(w,)) | np.add(1, 2, out=m) | np.add(m, 1, out=i, casting="unsafe")
np.add(v[1:], v[:-1], out=v[1:]) | np.add(q, q.T, q) | np.less(m, 0, out=f) | np.logical_not(b, b)
np.add(v[0], 1, out=o) | np.divide(1, i, out=m, where=i != 0) | np.sqrt(m, where=m > 0, out=np.zeros((3, 4)))
np.add(m, 1, where=b)[b] | np.add(m, 1, m, where=False) | np.add(u, u, dtype=int) | np.multiply(m, 2, dtype="f4")
np.sqrt(i, dtype=complex) | np.add(m, m, dtype=int, casting="unsafe") | np.divide(i, 2, dtype="f4")
np.less(i, 1, dtype=bool) | np.divmod(i, 2, m, f) | np.modf(m, out=(None, f)) | np.exp(m, order="C")
np.matmul(m, q, out=m) | np.matmul(i, i.T, dtype=float) | np.vecdot(z, m) | np.vecdot(m, m, axis=0) | np.add.nin
np.add.identity | np.add.reduce(m) | np.add.reduce(u, dtype=float) | np.add.reduce(t, (1, 2), keepdims=True)
np.add.reduce(o) | np.add.reduce([v, w]) | np.multiply.reduce(i, None, initial=2) | np.maximum.reduce([v, w, k])
np.minimum.reduce(m, 1, where=b, initial=0) | np.logical_and.reduce(i, 1) | np.logical_or.reduce((b, ~b))
np.logical_xor.reduce(k) | np.bitwise_or.reduce(i, None) | np.bitwise_xor.reduce(u) | np.gcd.reduce(i * 6, 1)
np.lcm.reduce(k + 2) | np.fmax.reduce(n, 1, keepdims=True) | np.hypot.reduce(m) | np.logaddexp.reduce(v)
np.fmin.reduce(m[:1]) | np.add.reduce(m, out=q[0]) | np.add.accumulate(m) | np.multiply.accumulate(i, 1)
np.maximum.accumulate(v) | np.minimum.accumulate(t, -1) | np.maximum.accumulate(n, 1) | np.logical_or.accumulate(k)
np.bitwise_xor.accumulate(u) | np.maximum.accumulate(e) | np.logaddexp.accumulate(v, out=w) | np.add.outer(v, m)
np.subtract.outer(1, f) | np.less.outer([1, 2], k) | np.multiply.outer(i, k, dtype=float) | np.add.at(v, k, w)
np.add.at(i, (k[:3], k[3:6]), 1) | np.subtract.at(u, [0, 0], 7) | np.add.at(m, np.s_[:, [0, 0]], 0.5)
np.add.at(f, b, 1.5) | np.subtract.at(v, k, u[:1]) | np.add.at(v, 0, 1) | np.subtract.at(v, [0, 0], True)
x = np.multiply.outer(v, w); np.add.at(x.T, k, 1); x
"""

LEFT_OVER = """
np.frexp(m) | np.spacing(f) | np.bitwise_count(i) | np.subtract.reduce(m) | np.divide.accumulate(w)
np.add.reduceat(v, [0, 4]) | np.hypot.at(v, k, w) | np.negative.at(v, [0, 0, 1]) | np.add.at(f[0], k, v)
np.fmax.reduce(m, initial=1) | np.hypot.reduce(v[:1]) | np.add(m, 1, signature="ff->f") | np.add(m, 1, order="F")
np.add(i, 1, dtype=object) | np.matmul(m, m, axes=[(0, 1), (1, 0), (0, 1)]) | np.equal.reduce(b)
np.add(k, numpy.datetime64("2020-01-01")) | np.logaddexp.accumulate(k) | np.frexp(v, w, k)
"""

MISTAKES = """
np.add(m) | np.exp() | np.exp(m, m, m) | np.exp(m, m, out=m) | np.add(m, v) | np.add(m, 1, out=i)
np.add(m, 1, out=v) | np.add(m, 1, out=m[0]) | np.add(m, 1, out=m[0, 0]) | np.add(m, 1, out=[1])
np.add(m, 1, out=(m, m)) | np.add(m, 1, dtype=int) | np.add(f, m, casting="no") | np.add(m, 1, m, where=m)
np.add(m, 1, out=np.broadcast_to(m, (3, 4))) | np.exp("a") | np.exp(None) | np.add(u, 300) | np.bitwise_and(m, 1)
np.exp.reduce(v) | np.exp.outer(v, v) | np.maximum.reduce(e) | np.add.reduce(m, 2) | np.add.accumulate(o)
np.add.at(v, [0, 9], 1) | np.add.at(v, k) | np.add.at([1], 0, 1) | np.add(m, 1, colour=1)
"""


@each(CALLS)
@pytest.mark.parametrize("module", [fnp, np], ids=["ours", "numpys"])
def test_call_gives_what_numpy_gives(call, module):
    if module is np:  # NumPy's own ufuncs, which hand over to ours, beside our other functions
        call = call.replace("np.zeros((3, 4))", "0 * m").replace("[-2.0, 2.0]", "i * 1.0")
        call = {"np.exp([1, 2])": "np.exp(k)", "np.add.reduce([v, w])": "np.add.reduce(v)"}.get(call, call)
        call = call.replace("reduce([v, w, k])", "reduce(m)").replace("reduce((b, ~b))", "reduce(b)")
    check(call, module)


@each(LEFT_OVER)
def test_call_that_is_left_to_numpy_gives_its_answer_and_counts_once(call):
    with counting() as growth:
        check(call, mode="silent")
    assert growth["numpy_fallbacks"] == 1


@each(MISTAKES)
def test_mistake_raises_what_numpy_raises(call):
    check_raises(call)


def test_ufunc_in_a_class_is_not_bound_as_a_method():
    class Layer:
        activation = fnp.negative

    assert Layer().activation(xp.asarray([1])).tolist() == [-1]


@pytest.mark.cpu
@pytest.mark.parametrize("module", [fnp, np])
def test_ufuncs_and_a_reduction_fuse_into_one_kernel(module):
    x = xp.asarray(np.linspace(0, 1, 5000))
    with counting() as growth:
        y = module.multiply(x, x)
        module.add(y, 1, out=y)
        total = module.sum(module.where(y > 1.5, module.sqrt(y), module.clip(module.deg2rad(x), 0, 1)))
        del y
        assert type(total) is (np.float64 if module is fnp else xp.Array)
        xp.eval(total)
    assert (growth["kernels_launched"], growth["numpy_fallbacks"]) == (1, 0)
