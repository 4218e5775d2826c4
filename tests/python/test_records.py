"""Arrays of records in `fusible.numpy`."""

import copy
import hashlib
import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.lib import recfunctions

import fusible as xp
import fusible.numpy as fnp
from helpers import assert_same, counting

pytestmark = pytest.mark.cpu

DTYPES = {
    "alike": np.dtype([("a", "f8"), ("b", "f8")]),
    "mixed": np.dtype([("id", "i8"), ("a", "f8"), ("at", "f8", (3,)), ("b", "f8"), ("name", "S8")]),
    "padded": np.dtype([("flag", "?"), ("a", "f4"), ("b", "f4")], align=True),
    "packed": np.dtype([("a", "f8"), ("b", "f4")]),
}


def filled(module, dtype, shape=(3000,)):
    cells = module.zeros(shape, dtype)
    cells["a"] = np.random.default_rng(1).random(shape)
    cells["b"][1:] = cells["a"][:-1] * 2
    if "id" in dtype.names:
        cells["id"], cells["name"] = -1, b"\xff\xff\xff\xff\xff\xff\xf1\x7f"  # as floats, both are NaNs
        cells["at"] += (1, 2, 3)
    return cells


def written_through(view):
    def use(np, cells):
        earlier = cells["a"] * 2
        view(np, cells)["a"] = 7
        return earlier, cells["a"] + 0, cells

    return use


def stepped(np, cells):
    a, b = cells["a"][1:-1], cells["b"]
    for _ in range(5):
        a += b[2:] + b[:-2]
        b[::-1] -= cells["a"]
    return cells


def assigned(np, cells):
    cells[3], cells[5:9], cells[cells["a"] > 0.9] = cells[4], cells[10:14], cells[0]
    cells.sort(order="a")
    return cells


def saved(np, cells):
    file = io.BytesIO()
    np.save(file, cells)
    file.seek(0)
    return np.load(file)


USES = [
    stepped,
    assigned,
    saved,
    written_through(lambda np, cells: cells[10:200:3]),
    written_through(lambda np, cells: cells[17]),
    written_through(lambda np, cells: cells[["a", "b"]]),
    written_through(lambda np, cells: cells.reshape(30, -1).T),
    written_through(lambda np, cells: cells.view(np.recarray)),
    written_through(lambda np, cells: cells.copy()),
    written_through(lambda np, cells: copy.deepcopy(cells)),
    written_through(lambda _, cells: np.asarray(cells)),
    written_through(lambda module, cells: module.asarray(cells)),
    lambda np, cells: (
        cells.shape,
        len(cells),
        cells.size,
        cells.ndim,
        cells.strides,
        cells.nbytes,
        cells["a"].strides,
    ),
    lambda np, cells: (
        repr(cells),
        str(cells),
        cells.dtype.names,
        isinstance(cells, np.ndarray),
        str(cells.tolist()[:3]),
    ),
    lambda np, cells: (
        cells == cells[::-1],
        cells != cells,
        cells[[3, 1]],
        cells[None, ...],
        [r["a"] for r in cells],
    ),
    lambda np, cells: (
        np.concatenate([cells, cells]),
        np.sort(cells, order="b"),
        np.array(cells),
        np.unique(cells),
    ),
    lambda np, cells: (np.zeros_like(cells), np.ones_like(cells[["a"]])["a"], np.roll(cells, 2), np.shape(cells)),
    lambda np, cells: pickle.loads(pickle.dumps(cells)),
    lambda np, cells: hashlib.sha256(cells).hexdigest(),
    lambda np, cells: recfunctions.structured_to_unstructured(
        recfunctions.drop_fields(cells, ["name", "id", "at"])
    ),
]


def assert_alike(got, expected):
    if isinstance(expected, tuple):
        for pair in zip(got, expected, strict=True):
            assert_alike(*pair)
    elif isinstance(expected, np.ndarray) and expected.dtype.names:
        assert got.dtype == expected.dtype
        for name in expected.dtype.names:
            assert_same(got[name], expected[name])
    elif isinstance(expected, np.ndarray):
        assert_same(got, expected)
    else:
        assert got == expected


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("dtype", DTYPES.values(), ids=DTYPES)
def test_records_do_what_numpys_do(dtype, use):
    assert_alike(use(fnp, filled(fnp, dtype)), use(np, filled(np, dtype)))


@pytest.mark.parametrize("kind", ["alike", "mixed", "padded"])
def test_fields_fuse(kind):
    cells, expected = (filled(module, DTYPES[kind], (60, 70)) for module in (fnp, np))
    xp.eval(cells["a"])
    with counting() as grew:
        result = cells["a"][1:] * cells[:-1]["b"] + cells["b"][1:] ** 2
        xp.eval(result)
    assert (type(result), grew["kernels_launched"], grew["numpy_fallbacks"]) == (fnp.ndarray, 1, 0)
    assert_same(result, expected["a"][1:] * expected[:-1]["b"] + expected["b"][1:] ** 2)


@pytest.mark.parametrize("make", [pd.DataFrame, pd.DataFrame.from_records])
@pytest.mark.parametrize("kind", ["alike", "padded"])
def test_pandas_makes_a_column_of_each_field(make, kind):
    pd.testing.assert_frame_equal(make(filled(fnp, DTYPES[kind])), make(filled(np, DTYPES[kind])))


def test_a_compiled_function_sees_and_makes_changes_to_records():
    cells = filled(fnp, DTYPES["alike"])
    captures = xp.compile(lambda x: cells["a"] * x)

    @xp.compile
    def doubles(records):
        records["b"] *= 2

    for turn in range(4):
        cells["a"], cells["b"] = turn, 1
        doubles(cells)
        assert (captures(fnp.ones(3000))[0], cells["b"][0]) == (turn, 2)


def test_many_records_that_cannot_fuse_are_counted_as_a_fallback():
    with counting() as grew:
        assert type(fnp.zeros(3000, DTYPES["packed"])) is type(fnp.zeros(30, DTYPES["alike"])) is np.ndarray
    assert grew["numpy_fallbacks"] == 1


def test_a_missing_field_or_place_raises_as_in_numpy():
    cells = filled(fnp, DTYPES["alike"])
    with pytest.raises(ValueError, match="no field of name c"):
        cells["c"]
    with pytest.raises(IndexError):
        cells[3000]
    with pytest.raises(IndexError):
        cells[:, :]
