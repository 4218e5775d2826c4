"""bfloat16, against ml_dtypes."""

import pickle

import ml_dtypes
import numpy as np
import pytest

import fusible as xp
import fusible.numpy as fnp
from helpers import DTYPES, assert_same, mixed_values, output_of
from oracles import OPS, arity

THEIRS = np.dtype(ml_dtypes.bfloat16)
EVERY = np.arange(1 << 16, dtype="uint16").view(THEIRS)


def assert_same_numbers(got, want, note=""):
    assert got.dtype == want.dtype, note
    wide = "float32" if want.dtype == THEIRS else want.dtype
    assert_same(np.asarray(got).astype(wide), want.astype(wide), note)


def narrowed(result):
    result = np.asarray(result)
    return result.astype(THEIRS) if result.dtype == "float32" else result


def test_every_number_widens_exactly_and_keeps_its_bits(backend):
    x = xp.asarray(EVERY)
    assert np.asarray(x.copy()[::-1]).tobytes() == EVERY[::-1].tobytes()
    for dtype in ("float16", "float32", "float64", "complex64", "bool"):
        assert_same(x.astype(dtype), EVERY.astype("float32").astype(dtype))


def test_floats_round_once_to_the_nearest_even(backend):
    ties = (np.arange(1 << 16, dtype="uint32") << 16 | 0x8000).view("float32")
    single = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf * ties)])
    assert np.asarray(xp.asarray(single).astype(xp.bfloat16)).tobytes() == single.astype(THEIRS).tobytes()
    finite = np.isfinite(ties)
    for towards, neighbour in ((0, single[1 << 16 : 2 << 16]), (np.inf, single[2 << 16 :])):
        double = np.nextafter(ties.astype(float), towards * np.sign(ties))[finite]
        assert_same_numbers(xp.asarray(double).astype(xp.bfloat16), neighbour[finite].astype(THEIRS))
        for i in range(0, len(double), 997):
            assert float(xp.full((), double[i].item(), xp.bfloat16)) == float(neighbour[finite][i].astype(THEIRS))


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
def test_integers_round_once(dtype, backend):
    info = np.iinfo(dtype)
    cases = [
        (s * ((257 << n) + d), s * ((258 if d > 0 else 256) << n))
        for n in range(1, 56)
        for d in (-1, 0, 1)
        for s in (1, -1)
    ]
    given, expected = zip(*(case for case in cases if info.min <= case[0] <= info.max), strict=True)
    assert xp.asarray(np.array(given, dtype)).astype(xp.bfloat16).tolist() == list(expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_it_promotes_as_in_ml_dtypes(dtype):
    expected = (np.ones(1, THEIRS) + np.ones(1, dtype)).dtype
    assert xp.result_type(xp.bfloat16, dtype) == (xp.ones(1, dtype) + xp.ones(1, "bfloat16")).dtype == expected
    assert xp.can_cast(dtype, xp.bfloat16) == np.can_cast(dtype, THEIRS)


@pytest.mark.parametrize("name", sorted(set(OPS) - {"nextafter", "fma", "make_complex"}))
def test_an_elementwise_op_rounds_its_float32_result(name, rng):
    operands = [mixed_values(rng, "float32", 3000).astype(THEIRS) for _ in range(arity(name))]
    operands[-1] = rng.integers(-140, 140, 3000) if name == "ldexp" else operands[-1]
    function = getattr(xp, name)
    try:
        expected = function(*(x.astype("float32") if x.dtype == THEIRS else x for x in operands))
    except TypeError:
        with pytest.raises(TypeError, match="bfloat16"):
            function(*operands)
    else:
        assert_same_numbers(function(*operands), narrowed(expected))


def test_neighbours_and_fused_products_are_exact():
    for towards in np.array([np.inf, -np.inf, 0], THEIRS):
        assert_same_numbers(xp.nextafter(EVERY, towards), np.nextafter(EVERY, towards))
    assert float(xp.fma(xp.asarray(1 + 2**-7, "bfloat16"), 1.5, 2.0**-100)) == 1.515625
    assert float(xp.fma(xp.asarray(1 + 2**-7, "bfloat16"), 1.5, -(2.0**-100))) == 1.5078125


def added_at(x):
    xp.add_at(y := x.copy(), [0, 2], x[1])
    np.maximum.at(y, [1, 1], x[3])
    return y


OTHERS = {
    **{name: lambda x, name=name: getattr(xp, name)(x, axis=1) for name in ["sum", "mean", "var", "max", "argmin"]},
    **{name: lambda x, name=name: getattr(xp, name)(x, axis=0) for name in ["cumulative_sum", "sort", "softmax"]},
    "matmul": lambda x: x @ x.T,
    "dot": lambda x: x[0] @ x[1],
    "einsum": lambda x: xp.einsum("ij,kj->ik", x, x),
    "top_k": lambda x: xp.top_k(x, 3).values,
    "unique": xp.unique_values,
    "searchsorted": lambda x: xp.searchsorted(xp.sort(x[0]), x),
    "index": lambda x: xp.concat([x[[3, 0], ::-3], x[x > 0][None, :100], xp.pad(x[:1, :98], ((0, 0), (1, 1)))]),
    "at": added_at,
    "methods": lambda x: x.clip(-1, 1).swapaxes(0, 1).ravel().take([5, 1]).repeat(2).cumsum(),
    "solve": lambda x: xp.linalg.solve(x[:, :4], x),
    "fft": lambda x: xp.fft.rfft(x),
    "grad": xp.grad(lambda x: xp.sum(x[1:] * 3)),
}


@pytest.mark.parametrize("name", OTHERS)
def test_other_ops_work_in_float32(name, rng):
    values = rng.standard_normal((4, 300)).astype(THEIRS)
    f = OTHERS[name]
    assert_same_numbers(f(xp.asarray(values)), narrowed(f(xp.asarray(values.astype("float32")))))


@pytest.mark.cpu
def test_arrays_of_ml_dtypes_are_operands_and_share_memory():
    theirs = np.array([1.5, -2], THEIRS)
    x = xp.asarray(theirs, copy=False)
    x[0] = 3
    assert theirs.tolist() == [3, -2] and np.shares_memory(np.asarray(x), theirs)
    assert all(y.dtype is xp.bfloat16 for y in (x + theirs, theirs * x, x * theirs[0], x / 3, xp.from_dlpack(x)))
    assert x.dtype == THEIRS == x.dtype == ml_dtypes.bfloat16 and np.ones(1).astype(xp.bfloat16).dtype == THEIRS
    assert xp.compile(lambda a: a * 2)(theirs).tolist() == [6, -4]
    assert_same_numbers(fnp.sum(fnp.ones(1000).astype(THEIRS)), np.ones(1000, THEIRS).sum())


def test_its_limits_are_those_of_ml_dtypes():
    ours, theirs = xp.finfo(xp.bfloat16), ml_dtypes.finfo(THEIRS)
    for name in ("bits", "eps", "max", "min", "smallest_normal"):
        assert getattr(ours, name) == float(getattr(theirs, name))
    assert xp.isdtype(xp.bfloat16, "real floating")
    draws = xp.random.uniform(xp.random.key(0), (9000,), dtype=xp.bfloat16)
    assert sorted(set(draws.tolist())) == [i / 256 for i in range(256)]


def test_programs_and_pickles_keep_every_bit():
    x = xp.asarray(EVERY)
    program = xp.Program.parse(str(xp.trace(lambda: x)))
    for again in (program(), pickle.loads(pickle.dumps(x, 2)), pickle.loads(pickle.dumps(x, 5))):
        assert np.asarray(again).tobytes() == EVERY.tobytes()
    assert pickle.loads(pickle.dumps(program.result_specs)) == program.result_specs


def test_it_needs_no_other_package_until_numpy_is_to_hold_it(tmp_path):
    script = f"""
        import pickle, sys
        sys.modules["ml_dtypes"] = None
        x = pickle.loads(pickle.dumps(xp.asarray([1.1, 2], xp.bfloat16)))
        xp.save(r"{tmp_path}/w", {{"x": x}})
        x = xp.load(r"{tmp_path}/w.safetensors")["x"]
        print(repr(x), x.tolist(), f"{{x.sum():.2f}}", np.asarray(x, "f"), xp.ones(1).dtype == x.dtype)
        for call in (lambda: np.asarray(x), lambda: xp.save(r"{tmp_path}/x", x)):
            try:
                call()
            except TypeError as error:
                print(error)
    """
    shown, for_numpy, for_npy = output_of(script).splitlines()
    assert (
        shown == "Array([1.1015625, 2.       ], dtype=bfloat16) [1.1015625, 2.0] 3.09 [1.1015625 2.       ] False"
    )
    assert "install ml_dtypes" in for_numpy and "save a .safetensors file" in for_npy
