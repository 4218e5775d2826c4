from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fusible as xp
import fusible.numpy as fnp
from helpers import DTYPES, assert_same, computed, output_of, same_everywhere, whole_values

NORMS = ["backward", "ortho", "forward"]
REAL = ["rfft", "ihfft", "rfftn"]


def assert_near(result, expected, dtype=None):
    got = np.asarray(result)
    assert (got.shape, got.dtype, got.flags.c_contiguous) == (expected.shape, dtype or expected.dtype, True)
    np.testing.assert_allclose(got, expected, rtol=0, atol=1000 * np.finfo(got.dtype).eps, equal_nan=False)


@pytest.mark.parametrize("norm", NORMS)
def test_fft_is_the_sum_that_defines_it(norm, rng):
    x = whole_values(rng, "complex128", (3, 7))
    waves = np.exp(-2j * np.pi * np.outer(range(7), range(7)) / 7)
    scale = 7 ** (-NORMS.index(norm) / 2)
    assert_near(xp.fft.fft(x, norm=norm), x @ waves * scale)
    assert_near(xp.fft.ifft(x, norm=norm), x @ waves.conj() / (7 * scale))


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
def test_transforms_along_one_axis_match_numpy(name, norm, rng):
    x = whole_values(rng, "float64" if name in REAL else "complex128", (4, 2, 5))
    for view in [lambda x: x, lambda x: x.T[::-1], lambda x: x[:, :0]]:
        for n, axis in [(None, -1), (None, 0), (1, 0), (3, 2), (9, -3), (12, -1)]:
            expected = getattr(np.fft, name)(view(x), n, axis, norm)
            assert_near(getattr(xp.fft, name)(view(computed(x)), n=n, axis=axis, norm=norm), expected)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn"])
def test_transforms_along_several_axes_match_numpy(name, norm, rng):
    x = whole_values(rng, "float32" if name in REAL else "complex64", (4, 3, 5))
    for s, axes in [(None, None), (None, (2, 0)), ((6, 3), (0, -1)), ((2, -1), (1, 2)), ((-1, 7), (2, 1))]:
        assert_near(getattr(xp.fft, name)(x, s=s, axes=axes, norm=norm), getattr(np.fft, name)(x, s, axes, norm))


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_is_taken(dtype, rng):
    x = whole_values(rng, dtype, 6)
    kept = np.result_type(dtype if x.dtype.kind in "fc" else "float64", "complex64")
    assert_near(xp.fft.fft(x), np.fft.fft(x.astype("complex128")), kept)
    assert_near(xp.fft.irfft(x), np.fft.irfft(x.astype("complex128")), np.finfo(kept).dtype)


def test_an_empty_axis_can_only_be_padded():
    assert_same(xp.fft.fft(xp.ones((2, 0)), n=3), np.zeros((2, 3), complex), zero_signs=False)
    with pytest.raises(ValueError, match=r"^ifft: .* cannot have length 0"):
        xp.fft.ifft(xp.ones((2, 0)))


@pytest.mark.parametrize(
    ("name", "options", "error"),
    [
        ("fft", {"n": 0}, ValueError),
        ("fft", {"n": 2.5}, TypeError),
        ("hfft", {"axis": 2}, np.exceptions.AxisError),
        ("irfft", {"axis": 0}, ValueError),
        ("ifft", {"norm": "unitary"}, ValueError),
        ("fftn", {"s": (2,), "axes": (0, 1)}, ValueError),
        ("irfftn", {"axes": ()}, ValueError),
        ("ihfft", {}, TypeError),
        ("fftshift", {"axes": 2}, np.exceptions.AxisError),
    ],
)
def test_a_mistake_raises_under_the_name_that_was_called(name, options, error):
    with pytest.raises(error, match=f"^{name}: "):
        getattr(xp.fft, name)(xp.ones((1, 4), dtype="complex64"), **options)


@pytest.mark.parametrize("n", [1, 2, 7, 8])
def test_frequencies_and_shifts_match_numpy(n, rng):
    x = whole_values(rng, "int16", (n, 3))
    for name in ["fftfreq", "rfftfreq"]:
        assert_near(getattr(xp.fft, name)(n, d=0.3), getattr(np.fft, name)(n, 0.3))
        assert getattr(xp.fft, name)(n, dtype=xp.float32).dtype == xp.float32
    for name in ["fftshift", "ifftshift"]:
        for axes in [None, 0, (-1, 0)]:
            assert_same(getattr(xp.fft, name)(x, axes=axes), getattr(np.fft, name)(x, axes))


def test_numpy_fft_is_imported_on_first_use_and_never_warns():
    source = """
        import sys
        print("numpy.fft" in sys.modules, xp.any(xp.isnan(xp.fft.fft([np.inf, -np.inf, 1e308, 1e308]))).item())
    """
    assert output_of(source) == "False True"


def test_threads_may_transform_while_others_compute():
    x = xp.ones(4096)
    with ThreadPoolExecutor(4) as pool:
        totals = pool.map(lambda k: xp.fft.rfft(x * k)[0].item(), range(100))
    assert list(totals) == [4096 * k for k in range(100)]


# Each radix; the limits of one sweep, for complex and real signals; two sweeps; and lengths with a large prime.
LENGTHS = [
    *range(1, 34),
    49,
    121,
    251,
    257,
    360,
    502,
    1024,
    2048,
    2050,
    2187,
    4096,
    4100,
    5000,
    8194,
    10_007,
    16_384,
]


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("length", LENGTHS)
def test_every_kind_of_length_is_as_accurate_as_numpy_in_long_double(length, precision, rng):
    for shape, axis in [((length,), 0), ((19, length), 1), ((2, length, 19), 1), ((length, 3), 0)]:
        signal = rng.standard_normal(shape).astype(precision)
        spectrum = signal + 1j * rng.standard_normal(shape).astype(precision)
        for name, x in [("fft", spectrum), ("ifft", spectrum), ("rfft", signal), ("irfft", spectrum)]:
            expected = getattr(np.fft, name)(x.astype(np.result_type(x, np.longdouble)), length, axis)
            got = np.asarray(getattr(xp.fft, name)(x, n=length, axis=axis))
            error = np.linalg.norm(got - expected) / np.linalg.norm(expected)
            assert (got.shape, got.real.dtype) == (expected.shape, precision)
            assert error < 5 * np.finfo(precision).eps, (name, shape)


@pytest.mark.cpu
@pytest.mark.parametrize("length", [60, 257, 1000, 6000])
def test_no_bit_depends_on_the_back_end_the_threads_or_the_other_rows(length, rng):
    a = rng.standard_normal((21, length)).astype("float32")
    spectra, columns = same_everywhere(lambda: (xp.fft.rfft(a), xp.fft.ifft(a.T.astype(complex), axis=0)))
    assert_same(xp.fft.rfft(a[20]), spectra[20])
    np.testing.assert_allclose(columns, np.fft.ifft(a.T.astype(complex), axis=0), atol=1e-14)


def test_a_nan_stays_in_its_own_row(rng):
    a = rng.random((9, 48))
    a[4, 7] = np.nan
    assert np.isnan(xp.fft.rfft(a)).any(axis=1).tolist() == [row == 4 for row in range(9)]


@pytest.mark.parametrize("name", ["fft", "rfft", "irfft", "hfft", "fft2", "rfftn", "irfftn"])
@pytest.mark.parametrize("rows", [20, 600])
def test_out_changes_no_bit(name, rows, rng):
    transform, x = getattr(fnp.fft, name), fnp.array(rng.random((rows, 10)))
    expected = transform(x)
    out = fnp.zeros_like(expected)
    assert transform(x, out=out) is out
    assert_same(out, expected)
