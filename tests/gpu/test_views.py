"""Views that change the dtype, or that NumPy lays out, are of the GPU's own memory."""

import numpy as np
import pytest
from gpus import GPUS, on_gpu

import fusible as xp
import fusible.numpy as fnp
from helpers import assert_same, counting

VALUES = (np.arange(24.0) + 1j * np.arange(24.0, 48)).reshape(4, 6)


@pytest.mark.parametrize(
    "view",
    [
        lambda z, m: z.real,
        lambda z, m: m.imag(z.T[::-2]),
        lambda z, m: z[1, 2, ...].imag,
        lambda z, m: z[::2, 1:].view("f8"),
        lambda z, m: z[:, :1].view("i8"),
        lambda z, m: z.real.T.view("i8"),
        lambda z, m: z.view("f8")[:, 2:6].view("c16").imag,
        lambda z, m: z[:0].view("f8"),
        lambda z, m: z.getfield("f8", 8),
        lambda z, m: m.lib.stride_tricks.as_strided(z[1:].view("f8"), (3, 2), (96, 24)),
    ],
)
def test_writes_on_either_side_land(view):
    theirs, ours = VALUES.copy(), fnp.array(VALUES).to_device(GPUS[-1])
    pending = ours.copy()
    expected, got = view(theirs, np), view(ours, fnp)
    assert (got.device, type(got), got.base is ours) == (GPUS[-1], fnp.ndarray, True)
    assert_same(got, expected)
    got[...] = expected[...] = 7
    assert_same(ours, theirs)
    ours[1:] = theirs[1:] = 2 - 3j
    assert_same(got, expected)
    assert_same(pending, VALUES)


def test_nothing_is_copied_and_the_array_fuses_again_when_its_view_is_dropped():
    z = on_gpu(VALUES)
    with counting() as growth:
        z.view("i8"), z.real
        xp.eval((z + 1) * 2)
    assert [growth[name] for name in ("device_to_host_copies", "synchronizations", "kernels_launched")] == [0, 0, 1]


def test_a_view_keeps_its_memory_and_is_read_only_if_its_array_is():
    view = on_gpu(VALUES).view("f8")
    on_gpu(-VALUES)
    assert_same(view, VALUES.view("f8"))
    z = on_gpu(VALUES)
    z.setflags(write=False)
    with pytest.raises(ValueError, match="read-only"):
        z.real.view("i8")[0] = 1


@pytest.mark.parametrize(
    ("view", "cause"),
    [
        (lambda x: x.T.view("u2"), "last axis must be contiguous"),
        (lambda x: x[:, :3].view("u2"), "3 bytes of the last axis"),
        (lambda x: x[0, 0, ...].view("u2"), "0-d"),
        (lambda x: x[:, 1:3].view("u2"), "multiples of 2 bytes"),
        (lambda x: fnp.lib.stride_tricks.as_strided(x, (9, 4), (4, 1)), "outside"),
        (lambda x: fnp.lib.stride_tricks.as_strided(x[:, ::2], (2,), (4,)), "must be contiguous"),
    ],
)
def test_a_view_that_cannot_be_made_is_refused(view, cause):
    with pytest.raises(ValueError, match=cause):
        view(on_gpu(np.zeros((4, 4), "u1")))


@pytest.mark.parametrize(
    "view", [lambda x: x.view(">f8"), lambda x: x.view(np.recarray), lambda x: x[:, ::2].getfield("i4", 4)]
)
def test_a_view_that_only_numpy_has_is_a_read_only_copy(view):
    got = view(fnp.asarray(on_gpu(VALUES.real)))
    assert np.array_equal(np.asarray(got), view(VALUES.real.copy()))
    with pytest.raises(ValueError, match="read-only"):
        got[0] = 1


def test_numpy_sees_the_order_and_the_overlap_of_the_gpus_memory():
    x = fnp.asarray(on_gpu(VALUES.real))
    for view in (lambda a: a.T, lambda a: a.T[::2, 1:]):
        assert_same(fnp.ravel(view(x), "K"), np.ravel(view(VALUES.real.copy()), "K"))
    others = x[1:].view("i8"), x[:, 1::2], x.copy(), VALUES
    assert [fnp.shares_memory(x[:, ::2], other) for other in others] == [True, False, False, False]


def test_an_iterator_may_read_but_not_write():
    x = on_gpu([1.0, 2.0])
    assert [float(element) for element in fnp.nditer(x)] == [1, 2]
    with pytest.raises(ValueError, match="cannot write"):
        fnp.nditer(x, op_flags=["readwrite"])
