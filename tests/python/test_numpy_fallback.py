"""What `fusible.numpy` leaves to NumPy: other functions, other types, submodules and random numbers."""

import collections
import copy
import io
import pickle

import numpy as np
import pytest

import fusible as xp
import fusible.numpy as fnp
from helpers import assert_same, computed, counting, output_of, run_script, through_program
from numpy_oracle import assert_alike, check, each, fallback

LEFT_OVER = """
np.unwrap(v) | np.hanning(5) | np.polyfit(v, w, 1) | np.histogram2d(v, w, 2) | np.apply_along_axis(sum, 0, m)
np.geomspace(1, 8, 4) | np.place(m, b, [1, 2]) | np.trim_zeros(k[1:])
np.lib.stride_tricks.as_strided(v, (2,), (8,)) | np.emath.sqrt(v) | np.partition(z, 2)
np.vectorize(lambda x: max(x, 0.0))(m) | np.polynomial.polynomial.polyval(v, [1, 2]) | np.linalg.tensorinv(q, 1)
np.linalg.eigh(q, "U") | np.pad(v, 2, "mean") | np.pad(v, 2, "reflect", reflect_type="odd") | np.unique(i, axis=0)
np.cov(m, aweights=[1, 2, 3, 4]) | np.sort(z) | np.interp(v, w, v, period=1) | np.quantile(v, 0.3, method="hazen")
np.histogram(v, "auto") | np.insert(v, [1, 3], 0) | np.median(e, 1) | np.einsum(m, [0, 1], [1])
np.convolve(np.tile(v, 10) * 1j, np.tile(w, 10)) | np.r_["0,2", v, w] | np.mean(i, dtype=int)
np.max(m, where=b, initial=0, axis=0, out=numpy.ma.zeros(4)).data + q[0] | np.where(b, "yes", "no")
np.array([k, k], dtype=object) | np.zeros_like(k, dtype="U1") | np.concatenate([k, ["a"]])
np.take(["a", "b", "c"], k) | np.sum(numpy.ma.array([1, 2, 3], mask=[0, 1, 0]) , out=o)
np.add(v, numpy.ma.masked_less(numpy.arange(7), 2)) | np.array2string(m) | np.ravel(t.transpose(1, 0, 2), "K")
np.sum(m, 0, None, None, np._NoValue)
np.linalg.cond(q, 1) | np.cross(m[:, :2], i[:, :2]) | np.nansum(n, dtype=object, axis=0)
"""


@each(LEFT_OVER)
def test_call_that_is_left_to_numpy_gives_its_answer_and_counts_once(call):
    with counting() as growth:
        check(call, mode="silent")
    assert growth["numpy_fallbacks"] == 1
    with pytest.raises(xp.FallbackError):
        check(call)


@each("""
np.array(["a", "bc"]) | np.zeros(2, object) | np.array([None, 1]) | np.unique(["b", "a", "b"]) | np.array([2**70])
np.arange("2020-01", "2020-03", dtype="M8[D]").size | np.zeros(2, [("x", "f4")]) | np.char.upper(["a"])
np.mean(numpy.ma.array([1, 2, 9], mask=[0, 0, 1])) | np.asanyarray(numpy.ma.zeros(2)) | np.dtype("f4") | np.pi
np.full(2, "a") | np.newaxis | np.broadcast_shapes((2, 1), 3) | np.testing.assert_array_equal(m, m)
np.s_[1:] | np.typing.NDArray[np.float32] is not None
""")
def test_call_with_no_array_of_ours_is_numpys_own_and_no_fallback(call):
    check(call)


def test_fallback_can_warn_at_the_users_line():
    with fallback("warn"), pytest.warns(xp.FallbackWarning, match="pad: .* mode 'mean'") as caught:
        fnp.pad(xp.ones(2), 1, "mean")
    assert [warning.filename for warning in caught] == [__file__]


def test_refused_fallback_writes_nothing():
    x = xp.zeros(2)
    with fallback("raise"), pytest.raises(xp.FallbackError, match="place"):
        fnp.place(x, [True, True], 1)
    assert x.tolist() == [0, 0]


def test_setting_is_read_from_the_environment_and_checked():
    assert output_of("print(xp.get_fallback())") == "silent"
    assert output_of("print(xp.get_fallback())", FUSIBLE_FALLBACK="raise") == "raise"
    assert "ValueError: FUSIBLE_FALLBACK" in run_script("", FUSIBLE_FALLBACK="loud").stderr
    with pytest.raises(ValueError, match="set_fallback"):
        xp.set_fallback("loud")


@pytest.mark.parametrize("transform", [xp.grad, through_program, xp.vmap])
@pytest.mark.parametrize(
    "function",
    [
        fnp.unwrap,
        np.unwrap,
        fnp.spacing,
        fnp.random.normal,
        lambda x: fnp.pad(x, 1, "mean"),
        lambda x: x.view("i8"),
    ],
)
def test_fallback_refuses_to_lose_a_gradient_or_a_trace(function, transform):
    with pytest.raises(TypeError, match="NumPy would have to compute this"):
        transform(lambda x: function(x).sum())(xp.ones((2, 2)))


def test_result_of_a_fallback_fuses_and_so_does_its_operand():
    x = computed(np.arange(5000.0))
    y = fnp.unwrap(x)
    with counting() as growth:
        xp.eval((x + y) * 2 + 1)
    assert growth["kernels_launched"] == 1


def test_numpys_own_function_falls_back_once_even_through_a_strange_container():
    x = xp.asarray([1.0, 2.0])
    with counting() as growth:
        assert_alike(np.unwrap(x), np.array([1.0, 2.0]))
    assert growth["numpy_fallbacks"] == 1
    assert np.concatenate(collections.deque([x, np.array(["a"])])).tolist() == ["1.0", "2.0", "a"]
    assert_alike(np.zeros(2, like=x), np.zeros(2))


def test_another_librarys_array_gets_its_own_turn():
    class Other:
        def __array_ufunc__(self, *arguments, **options):
            return "ufunc"

        def __array_function__(self, *arguments):
            return "function"

    for module in (np, fnp):
        assert (module.add(xp.ones(1), Other()), module.dot(xp.ones(1), Other())) == ("ufunc", "function")


@pytest.mark.cpu
def test_writes_reach_a_numpy_array():
    values, x = np.zeros((2, 2)), xp.asarray([1.0, 2.0])
    assert fnp.add(x, 1, out=values) is values
    fnp.fill_diagonal(values, 0)
    fnp.add.at(values, ([0, 0], [0, 0]), 1)
    fnp.copyto(values[1], 7, where=x > 1)
    assert values.tolist() == [[2, 3], [2, 7]]


def test_files_and_buffers():
    file, memory = io.BytesIO(), bytearray(4)
    fnp.save(file, xp.arange(3))
    file.seek(0)
    assert_alike(fnp.load(file), np.arange(3))
    fnp.frombuffer(memory, "u1")[1] = 5
    assert memory == b"\0\5\0\0"


def test_every_name_of_numpys_is_here():
    names = {}
    exec("from fusible.numpy import *", names)
    assert set(np.__all__) <= set(names)
    for ours, theirs in ((fnp.linalg, np.linalg), (fnp.fft, np.fft), (fnp.random, np.random)):
        assert all(getattr(ours, name).__doc__ for name in theirs.__all__ if getattr(theirs, name).__doc__)
    assert (fnp.float32, fnp.linalg.LinAlgError) == (np.float32, np.linalg.LinAlgError)


def test_submodules_can_be_imported_and_functions_pickled():
    from fusible.numpy.lib.stride_tricks import sliding_window_view
    from fusible.numpy.testing import assert_allclose

    with pytest.raises(AssertionError):
        assert_allclose(sliding_window_view(xp.arange(3), 2), [[0, 1], [1, 3]])
    with pytest.raises(ImportError):
        import fusible.numpy.nonsense  # noqa: F401
    for function in (
        fnp.sum,
        fnp.add.reduce,
        fnp.amax,
        fnp.median,
        fnp.fft.fft,
        fnp.linalg.inv,
        fnp.unwrap,
        sliding_window_view,
    ):
        assert pickle.loads(pickle.dumps(function)) is function


# ---- random numbers


@each("""
r.random((2, 3)) | r.random() | r.normal(v, w) | r.choice(v, 3, p=w / w.sum()) | r.choice(5, 2, replace=False)
r.permutation(m) | r.shuffle(m) | r.shuffle(m.T) | x = [1, 2, 3, 4]; r.shuffle(x); x
x = [v, w, k]; r.shuffle(x); x
r.multivariate_normal(q[0], spd, 2) | r.standard_normal(3); r.uniform(0, 1, k[0]) | r.bytes(3)
""")
@pytest.mark.parametrize(
    "start", ["r = np.random.default_rng(3)", "r = np.random.RandomState(3)", "r = np.random; r.seed(3)"]
)
def test_seed_gives_numpys_stream_with_no_fallback(start, call):
    check(f"{start}; {call}")


@each("""
np.random.default_rng(k).random(out=v) | np.random.Generator(np.random.MT19937(1)).integers(0, 9, 4, "u1")
np.random.default_rng(1).spawn(2)[1].random(2, "f4") | np.random.default_rng(1).permuted(m, axis=1, out=m)
np.random.seed(1); x = np.random.get_state(); np.random.rand(2); np.random.set_state(x); np.random.randn(2, 2)
""")
def test_generators_take_numpys_other_arguments(call):
    check(call)


@pytest.mark.parametrize("make", [fnp.random.default_rng, fnp.random.RandomState])
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copy_of_a_generator_goes_on_with_the_same_stream(make, duplicate):
    generator = make(5)
    generator.standard_normal(1)
    drawn = duplicate(generator).standard_normal(3)
    assert isinstance(drawn, xp.Array)
    assert_same(drawn, generator.standard_normal(3))
