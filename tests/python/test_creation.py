import array
import itertools

import numpy as np
import pytest

import fusible as xp
from helpers import DTYPES, assert_same, random_values


@pytest.mark.parametrize("dtype", DTYPES)
def test_dtypes_are_numpys(dtype):
    assert isinstance(getattr(xp, dtype), np.dtype)
    assert xp.zeros(1, dtype).dtype == getattr(xp, dtype) == np.dtype(dtype)


@pytest.mark.parametrize(
    "source",
    [True, 3, 2**63, 2.5, 1j, [], [[], []], [1, 2.5], [[True], [False]], (1, 2), range(3), np.float16(2)],
    ids=repr,
)
def test_asarray_infers_numpys_dtype_and_shape(source):
    assert_same(xp.asarray(source), np.asarray(source))


def test_asarray_takes_buffers_and_lists_of_arrays():
    assert_same(xp.asarray(array.array("h", [1, -2])), np.array([1, -2], "int16"))
    assert_same(xp.asarray([xp.ones(2, "int8"), xp.zeros(2, "int8")]), np.array([[1, 1], [0, 0]], "int8"))
    assert_same(xp.asarray([xp.sum(xp.ones(2)), 1]), np.array([2.0, 1.0]))


@pytest.mark.parametrize("dtype", DTYPES)
def test_asarray_copies_any_layout_and_byte_order(dtype, rng):
    values = random_values(rng, dtype, (6, 8))
    packed = np.zeros((6, 8), [("pad", "u1"), ("value", dtype)])
    packed["value"] = values
    swapped = values.astype(values.dtype.newbyteorder())
    for source in (values.T, values[::-1, ::3], np.broadcast_to(values[0], (2, 8)), packed["value"], swapped):
        assert_same(xp.asarray(source), source.astype(dtype))
    assert_same(xp.asarray(swapped[2, 3, ...]), values[2, 3])


def test_asarray_keeps_every_bit_of_large_python_integers():
    assert xp.asarray([2**64 - 1, 1], dtype=xp.uint64).tolist() == [2**64 - 1, 1]
    assert xp.full(2, 2**63 - 1).tolist() == [2**63 - 1] * 2


def test_asarray_and_astype_return_the_array_itself_when_they_may():
    x = xp.ones(3)
    assert xp.asarray(x) is xp.asarray(x, dtype=float, copy=False) is x.astype(float, copy=False) is x
    assert x.astype(float) is not x


@pytest.mark.parametrize("dtype", [None, *DTYPES])
@pytest.mark.parametrize("shape", [(), 0, 3, (2, 3), [2, 0], np.array([1, 2])], ids=str)
def test_filled_arrays_match_numpy(shape, dtype):
    model = np.zeros(shape, "int16")
    for name in ("zeros", "ones"):
        assert_same(getattr(xp, name)(shape, dtype=dtype), getattr(np, name)(shape, dtype=dtype))
        assert_same(
            getattr(xp, f"{name}_like")(xp.asarray(model), dtype), getattr(np, f"{name}_like")(model, dtype)
        )
    for value in (True, 7, 2.5, np.float32(3)):
        assert_same(xp.full(shape, value, dtype=dtype), np.full(shape, value, dtype=dtype))
        assert_same(xp.full_like(model, value, dtype=dtype), np.full_like(model, value, dtype=dtype))
    for got, want in ((xp.empty(shape, dtype), np.empty(shape, dtype)), (xp.empty_like(model), model)):
        assert (got.shape, got.dtype) == (want.shape, want.dtype)


def test_full_broadcasts_an_array():
    assert xp.full((2, 2), [1, 2]).tolist() == [[1, 2], [1, 2]]


def test_equal_filled_arrays_are_separate():
    x, y = xp.zeros(3), xp.zeros(3)
    xp.eval(x, y)
    x[0] = 1
    assert y.tolist() == [0, 0, 0]


RANGES = [(5,), (0,), (-3,), (2, 100, 7), (10, 0, -3), (5, 1), (0.5,), (0, 1, 0.1), (1, 2.3, 0.01), (3, -1, -0.7)]


@pytest.mark.parametrize("dtype", [None, "int8", "int64", "float16", "float32", "float64", "complex128"])
@pytest.mark.parametrize("bounds", RANGES, ids=str)
def test_arange_matches_numpy(bounds, dtype, backend):
    assert_same(xp.arange(*bounds, dtype=dtype), np.arange(*bounds, dtype=dtype))


def test_arange_of_integers_is_exact_beyond_53_bits():
    for bounds in ((2**62 + 1, 2**62 + 6, 2), (-(2**63), 2**63 - 1, 2**62 + 1)):
        assert xp.arange(*bounds).tolist() == list(range(*bounds))
    assert xp.arange(2**64 - 3, 2**64 - 1, dtype=xp.uint64).tolist() == [2**64 - 3, 2**64 - 2]


def test_part_of_a_huge_arange_is_computed_without_the_rest():
    assert (xp.arange(2**40)[2**39 :: 2**37] + 0).tolist() == list(range(2**39, 2**40, 2**37))


@pytest.mark.parametrize("dtype", [None, "float32", "int32"])
@pytest.mark.parametrize("bounds", [(0, 1), (-3.3, 7.1), (5, -5), (2, 2), (0, 5e-324)], ids=str)
def test_linspace_matches_numpy(bounds, dtype, backend):
    for count, endpoint in itertools.product((0, 1, 2, 7, 50, 1001), (True, False)):
        options = {"endpoint": endpoint, "dtype": dtype}
        assert_same(
            xp.linspace(*bounds, count, **options), np.linspace(*bounds, count, **options), (count, endpoint)
        )


def test_linspace_takes_complex_bounds():
    assert xp.linspace(0, 4 - 2j, 3).tolist() == [0, 2 - 1j, 4 - 2j]


@pytest.mark.parametrize("dtype", ["bool", "uint8", "float64", "complex64"])
def test_eye_matches_numpy(dtype, backend):
    for rows, columns, k in itertools.product((0, 1, 3, 70), (None, 0, 1, 45), (0, 1, -2, 100)):
        assert_same(xp.eye(rows, columns, k=k, dtype=dtype), np.eye(rows, columns, k=k, dtype=dtype))


def test_cpu_is_accepted_as_a_device():
    x = xp.ones(2, device="cpu")
    assert x.device == "cpu"
    assert xp.asarray(x, device=x.device).to_device("cpu").tolist() == [1, 1]


def test_array_names_its_namespace():
    assert xp.ones(1).__array_namespace__() is xp.ones(1).__array_namespace__(api_version="2025.12") is xp
