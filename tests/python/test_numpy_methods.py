"""The methods and attributes of Array against those of NumPy's, and pickle."""

import copy
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest

import fusible as xp
from helpers import DTYPES, assert_same, computed, counting, output_of, random_values
from numpy_oracle import check, check_raises, each

CALLS = """
m.sum(0, None, None, True) | m.sum(where=b) | u.sum(dtype="u1") | m.mean(axis=0, out=q[0]) | m.var(ddof=1)
m.std(1, None, None, 1) | m.max(initial=9) | m.min(0, keepdims=True) | m.argmax(1, k[:3]) | b.all(where=b)
b.any(1) | i.prod(0, float) | m.cumsum() | i.cumprod(1) | i.clip(0.5, 1.5) | m.clip(max=0) | m.clip(0, 1, m)
m.round() | m.round(2) | v[0].round(decimals=1) | z.conj() | z.conjugate() | m.dot(q) | m.T | t.transpose(1, 0, 2)
t.transpose([2, 1, 0]) | m.reshape(2, 6) | m.reshape((6, 2), order="F") | m.ravel() | m.T.ravel() | m.flatten()
m.flatten("F") | t[:1].squeeze() | t.swapaxes(0, 1) | m.diagonal(1) | q.trace() | m.take([1, 0], axis=1)
m.repeat(2, 0) | b.nonzero() | m.argsort(axis=0) | np.sort(v).searchsorted(0) | k.choose([v, w, 0])
m.compress([True, False, True], 0) | m.put([0, 5], 9) | m.sort() | m.T.sort(0) | v[::2].sort() | m.fill(3)
i[1].fill(2.7) | m.copy() | m.copy("F").strides | m.T.copy(order="A").strides | m.astype("f4")
m.astype(float, copy=False) | z.astype(float) | z.astype("c8") | m.astype(float, "F").strides
i.astype(float, casting="safe") | z[0, 0].astype("c8") | v[0].astype(int) | m.T.astype(float, order="C", copy=False)
m.item(5) | m.item(1, 2) | m.item((0, -1)) | o.item() | m.itemsize | m.nbytes | m.strides
t[::-1, :, ::2].T.strides | np.broadcast_to(v, (2, 7)).strides | m.tobytes() | m.T.tobytes("F")
m.flags.c_contiguous | m.T.flags["F_CONTIGUOUS"] | m.T.flags["C"] | m[:1].T.flags.contiguous
e.T.flags.c_contiguous | m.diagonal().flags.writeable | m.setflags(write=False); m.flags.writeable | m.view()
m.view("i8") | f.view(np.uint8) | z.view(float) | m.view("i8")[0] = 0; m | x = m.view("u8"); m += 1; x | z.real
z.imag | m.real | m.imag | z[0, 1].real | z[0, 1].imag | v[0].imag | z[1:].real | z.real[0] = 5; z
z.imag[:, 1] *= 2; z | z.real += 1; z | z.imag = m[0]; z | z.real = 0; z | m.real = 2; m | x = z.real; z *= 2; x
z.T.imag[0] = 1; z | x = (z * 2).real; x[x < 0] = 0; x | x = z + 0; y = x[...].real; y[0] = 1; x
x = [z + 0]; x[0].real[0] = 1; x[0] | x = z + 0; x.imag.fill(1); x | m.flat[5] | m.T.flat[-1] | m.T.flat[1:7:2]
m.flat[:] | m.flat[k] | list(i.T.flat) | len(m.flat) | m.flat.copy() | np.asarray(m.T.flat) | m.flat[::5] = 0; m
m.T.flat[[0, 4]] = [1, 2]; m | m.T.flat[1] = 9; m | m.flat = [1, 2, 3, 4, 5]; m | q.flat[::5] += 1; q
m.T.flat[b.ravel()] = -1; m | i.flat == 3 | m.shape = 2, -1; m | x = m[:]; x.shape = 12; x[0] = 1; m.shape
import math; math.trunc(v[0] * 9) | import math; math.floor(v[1]) | (v[0] // 1).is_integer()
f"{v[0]:.3f} {k[0]:3d}" | "%d %g" % (k[0], v[0]) | numpy.arange(9)[k].tolist() | numpy.arange(7)[v > 0].tolist()
[0, 1, 2][k[0]] | list(range(k[0])) | int(v[0] * 9) | float(k[0]) | complex(z[0, 0]) | bool(k[1])
list(reversed(k)) | 2 in k | str(m)
"""

MISTAKES = """
m.sum(2) | m.var(colour=1) | m.astype(int, casting="safe") | m.item() | m.item(12) | m.fill([1, 2]) | m.sort(None)
m.flat[12] | m.imag = 1; m | m.imag[0] = 1; m | m.shape = 5; m | x = m.T; x.shape = 12; x | x = v[0]; x.shape = 1; x
m.T.view("f4") | m.flags["Z"] | m.setflags(write=False); m[0] = 1; m | m.flags.writeable = False; m += 1; m
float(v) | float(z[0]) | int(s[4]) | int(s[2]) | len(o) | bool(v) | [0][v[0]] | iter(o) | np.ndarray(-1)
np.ndarray(2, "nonsense") | m.nonsense
"""


@each(CALLS)
def test_method_gives_what_numpys_gives(call):
    check(call)


@each("k.byteswap(True) | k.astype(str) | m.astype(object) | z.sort()")
def test_method_that_is_left_to_numpy_gives_its_answer(call):
    with counting() as growth:
        check(call, mode="silent")
    assert growth["numpy_fallbacks"] == 1


@each(MISTAKES)
def test_mistake_raises_what_numpy_raises(call):
    check_raises(call)


def test_part_of_a_variable_stays_a_view_however_often_the_line_runs():
    z = xp.zeros(2, dtype=xp.complex128)
    for _ in range(200):  # Python specialises a line once it is hot
        z.real[0] += 1
    assert z.tolist() == [200, 0]


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="a temporary cannot be told from a variable")
def test_part_of_a_temporary_fuses():
    z = computed(np.full(5000, 1 + 2j))
    with counting() as growth:
        xp.eval((z * z).real + 1)
    assert growth["kernels_launched"] == 1


def test_parts_are_differentiated_through_a_write():
    def energy(x):
        z = x * (1 + 2j)
        z.real = z.real + x
        z.imag[0] = 0
        return (z.real**2 + z.imag**2).sum()

    assert xp.grad(energy)(xp.asarray([1.0, 2.0])).tolist() == [8, 32]


def test_size_counts_pending_elements_and_not_repeated_ones():
    with counting() as growth:
        pending, repeated = (
            sys.getsizeof(xp.ones(10**6) * 2),
            sys.getsizeof(xp.broadcast_to(xp.ones(10), (10**5, 10))),
        )
    assert (pending // 1000, repeated // 1000, growth["kernels_launched"]) == (8000, 0, 0)


def test_common_methods_do_not_import_fusible_numpy():
    source = """
        import pickle, sys
        x = xp.ones((2, 2))
        pickle.loads(pickle.dumps(np.float64(2) * x.T.reshape(4).copy().astype("f4").sum(0, keepdims=True)))
        print("fusible.numpy" in sys.modules, x.cumsum().tolist(), "fusible.numpy" in sys.modules)
    """
    assert output_of(source) == "False [1.0, 2.0, 3.0, 4.0] True"


# ---- pickle


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize("dtype", DTYPES)
def test_pickle_gives_a_new_writable_array_with_the_same_bits(dtype, protocol, rng):
    values = random_values(rng, dtype, (3, 4))
    x = xp.asarray(values)
    for view in (x, x.T, x[::-1, ::2], x[:0], x[0, 0, ...], xp.broadcast_to(x, (2, 3, 4))):
        loaded = pickle.loads(pickle.dumps(view, protocol))
        assert isinstance(loaded, xp.Array)
        assert_same(loaded, view)
        loaded[...] = 0
    assert_same(x, values)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_scalar_stays_a_scalar(duplicate):
    first = second = duplicate(xp.ones(3).sum())
    first += 1
    assert (first, second) == (4, 3)


@pytest.mark.cpu
@pytest.mark.plans
def test_protocol_5_passes_the_elements_out_of_band_with_no_copy():
    x, buffers = computed(np.arange(1000.0)), []
    with counting() as growth:
        data = pickle.dumps(x, 5, buffer_callback=buffers.append)
    assert (len(data) < 200, len(buffers), growth["allocations"]) == (True, 1, 0)
    assert np.shares_memory(np.frombuffer(buffers[0]), np.asarray(x))
    unaligned = memoryview(b"\0" + bytes(buffers[0]))[1:]
    for buffer in (buffers[0], unaligned):
        loaded = pickle.loads(data, buffers=[buffer])
        with counting() as growth:
            xp.eval((loaded + 1) * 2)
        assert growth["kernels_launched"] == 1
        assert_same(loaded, np.arange(1000.0))


@pytest.mark.parametrize("protocol", [2, 5])
def test_pickles_of_format_1_load(protocol):
    loaded = pickle.loads((Path(__file__).parent / f"data/arrays_v1_protocol{protocol}.pickle").read_bytes())
    assert list(loaded) == [*DTYPES, "scalar", "empty"]
    for dtype in DTYPES:
        assert_same(loaded[dtype], np.arange(6).reshape(2, 3).T.astype(dtype))
    assert (loaded["scalar"], hash(loaded["scalar"]), loaded["empty"].shape) == (2.5, hash(2.5), (0, 3))


def test_pickle_from_another_byte_order_or_a_missing_device_loads_and_a_later_format_is_refused():
    restore, (version, *_) = xp.ones(1).__reduce__()
    with pytest.warns(UserWarning, match="cuda:99"):
        assert restore(version, ">i2", (2,), False, "cuda:99", b"\0\1\1\0").tolist() == [1, 256]
    with pytest.raises(pickle.UnpicklingError, match="newer"):
        restore(3)


def test_pickle_refuses_to_lose_a_gradient():
    with pytest.raises(TypeError, match="gradient"):
        xp.grad(lambda x: pickle.loads(pickle.dumps(x)).sum())(xp.ones(2))
