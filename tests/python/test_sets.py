"""The unique functions and isin."""

import itertools

import numpy as np
import pytest

import fusible as xp
from helpers import DTYPES, assert_same, computed, counting, mixed_values, special_values

UNIQUE = ["unique_all", "unique_counts", "unique_inverse", "unique_values"]


@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (1,), (40, 23)], ids=str)
@pytest.mark.parametrize("dtype", DTYPES)
def test_unique_functions_match_numpy(dtype, shape, rng):
    values = np.asarray(rng.choice(mixed_values(rng, dtype, 300), shape))
    x, expected = computed(values).T, np.unique_all(values.T)
    assert_same(xp.unique_values(x), expected.values)
    for name in UNIQUE[:-1]:
        result = getattr(xp, name)(x)
        assert result._fields == getattr(np, name)(values)._fields
        for field, got in result._asdict().items():
            assert_same(got, getattr(expected, field), f"{name} {field}")


def test_each_nan_is_distinct_and_the_first_zero_stands_for_both():
    result = xp.unique_all([np.nan, -0.0, 0.0, np.nan])
    assert_same(result.values, np.array([-0.0, np.nan, np.nan]))
    assert [part.tolist() for part in result[1:]] == [[1, 0, 3], [1, 0, 0, 2], [2, 1, 1]]


@pytest.mark.parametrize("name", UNIQUE)
def test_unique_says_why_it_cannot_be_traced_or_mapped(name):
    f = getattr(xp, name)
    for attempt in (xp.vmap(f), lambda x: xp.trace(f, xp.spec(("n",), x.dtype))):
        with pytest.raises(TypeError, match=f"{name}: the shape of the result depends on the values"):
            attempt(xp.ones((2, 3)))


@pytest.mark.parametrize("find", [xp.unique_values, lambda x: xp.unique_all(x).values])
def test_the_gradient_of_unique_values_reaches_first_occurrences(find):
    gradient = xp.grad(lambda x: xp.sum(find(x) * xp.asarray([1.0, 10.0])))(xp.asarray([5.0, 2.0, 5.0, 2.0]))
    assert gradient.tolist() == [10, 1, 0, 0]


@pytest.mark.parametrize("dtype", DTYPES)
def test_isin_agrees_with_equal_for_any_dtypes(dtype, rng):
    values = special_values(dtype)[:, None]
    for other, shape in itertools.product({dtype, "int64", "uint64", "float32", "complex128"}, [0, 3, (4, 9)]):
        members = rng.choice(special_values(other), shape)
        expected = (values == members.ravel()).any(1, keepdims=True)
        assert_same(xp.isin(values, members), expected, (other, shape))
        assert_same(xp.isin(values, members, invert=True), ~expected, (other, shape))


def test_isin_takes_a_scalar_on_either_side():
    x = np.array([[1, 44]], "int8")
    assert xp.isin(x, 44).tolist() == [[False, True]]
    assert xp.isin(x, 300, invert=True).tolist() == [[True, True]]
    assert_same(xp.isin(44, x), np.True_)
    assert_same(xp.isin(300, x), np.False_)


def test_isin_with_few_members_fuses():
    x, members = computed(np.arange(10_000)), computed(np.array([4, 8, 7]))
    with counting() as growth:
        assert int(xp.sum(xp.isin(x * 2, members))) == 2
    assert growth["bytes_allocated"] < 1000
