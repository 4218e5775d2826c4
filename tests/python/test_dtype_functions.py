"""can_cast, finfo, iinfo and isdtype."""

import itertools

import numpy as np
import pytest

import fusible as xp
from helpers import DTYPES, INTEGERS

KINDS = ["bool", "signed integer", "unsigned integer", "integral", "real floating", "complex floating", "numeric"]


def test_can_cast_is_numpys_safe_cast():
    for source, target in itertools.product(DTYPES, repeat=2):
        assert (
            xp.can_cast(source, target) is xp.can_cast(xp.ones((), source), target) is np.can_cast(source, target)
        )


def test_isdtype_agrees_with_numpy():
    for dtype, kind in itertools.product(map(np.dtype, DTYPES), [*KINDS, xp.int8, ("bool", xp.float32), ()]):
        assert xp.isdtype(dtype, kind) is np.isdtype(dtype, kind)


@pytest.mark.parametrize(
    ("dtype", "part", "fraction", "top"),
    [
        ("float16", "float16", 10, 15),
        ("float32", "float32", 23, 127),
        ("float64", "float64", 52, 1023),
        ("complex64", "float32", 23, 127),
        ("complex128", "float64", 52, 1023),
    ],
)
def test_finfo_gives_the_ieee_limits_as_python_floats(dtype, part, fraction, top):
    info, greatest = xp.finfo(xp.ones(2, dtype)), (2 - 2.0**-fraction) * 2.0**top
    limits = (info.eps, info.max, info.min, info.smallest_normal)
    assert limits == (2.0**-fraction, greatest, -greatest, 2.0 ** (1 - top))
    assert {type(limit) for limit in limits} == {float}
    assert (info.dtype, info.bits) == (part, int(part[5:]))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_iinfo_gives_the_range(dtype):
    info, bits = xp.iinfo(dtype), 8 * np.dtype(dtype).itemsize
    least = 0 if dtype.startswith("u") else -(2 ** (bits - 1))
    assert (info.bits, info.min, info.max, info.dtype) == (bits, least, least + 2**bits - 1, dtype)


@pytest.mark.parametrize(
    ("name", "error", "arguments"),
    [
        ("finfo", ValueError, [xp.int8]),
        ("finfo", TypeError, [None]),
        ("iinfo", ValueError, [xp.bool]),
        ("can_cast", TypeError, [1, xp.int8]),
        ("can_cast", TypeError, [xp.int8, "U3"]),
        ("isdtype", ValueError, [xp.int8, ("integral", "integer")]),
        ("isdtype", TypeError, [np.ones(2), "numeric"]),
    ],
)
def test_a_mistake_names_the_function(name, error, arguments):
    with pytest.raises(error, match=f"^{name}: "):
        getattr(xp, name)(*arguments)
