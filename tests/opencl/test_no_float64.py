"""A device with no float64 refuses such arrays at the call, and runs float32 work with the CPU's bits."""

import pickle

import numpy as np
import pytest
from gpus import assert_agrees, results_on

import fusible as xp
import fusible.numpy as fnp
from helpers import assert_same, mixed_values, output_of, random_values, special_values

NARROW = "opencl:1"


def there(values, dtype="float32"):
    return xp.asarray(values, dtype=dtype, device=NARROW)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("placing an array", lambda: xp.zeros(3, device=NARROW)),
        ("placing an array", lambda: xp.asarray([1j], device=NARROW)),
        ("placing an array", lambda: xp.ones(3).to_device(NARROW)),
        ("placing an array", lambda: xp.ones_like(there([1]), dtype="float64")),
        ("placing an array", lambda: fnp.linspace(0, 1, device=NARROW)),
        ("astype", lambda: there([1]).astype("float64")),
        ("add", lambda: there([1]) + np.ones(1)),
        ("divide", lambda: there([1], "int32") / 2),
        ("mean", lambda: xp.mean(there([1], "int8"))),
        ("sum", lambda: xp.sum(there([1]), dtype="float64")),
        ("view", lambda: there([1, 2]).view("float64")),
    ],
)
def test_float64_is_refused_at_the_call_with_the_remedy(name, call):
    with pytest.raises(TypeError, match=rf"{name}: opencl:1 has no float64.*ask for (float32|complex64).*'cpu'"):
        call()


def test_a_pickle_from_a_device_that_had_float64_opens_on_the_cpu():
    stored = pickle.dumps(xp.asarray([0.1], device="opencl:0")).replace(b"opencl:0", b"opencl:1")
    with pytest.warns(UserWarning, match="loaded on the CPU"):
        loaded = pickle.loads(stored)
    assert (loaded.device, loaded.tolist()) == ("cpu", [0.1])


def test_it_does_not_list_what_it_lacks():
    info = xp.__array_namespace_info__()
    assert set(info.dtypes(device="opencl:0")) - set(info.dtypes(device=NARROW)) == {"float64", "complex128"}


def test_a_pending_float64_operand_is_never_narrowed():
    values = xp.abs(np.linspace(0.001, 1, 3000))  # it floats, and so does all that is computed from it
    excess = (xp.exp(values) - 1 - values).astype("float32")
    assert_same(there(np.zeros(3000)) + excess, np.asarray(xp.exp(values) - 1 - values).astype("float32"))
    with pytest.raises(TypeError, match="computed in float64, which this device lacks"):
        xp.eval(there(np.zeros(3000)) + (xp.sin(values) - values).astype("float32"))


def test_float64_arithmetic_is_imitated_exactly(rng):
    def results(m, x, y, whole):
        yield from (
            x + y,
            x - y,
            x * y,
            x / y,
            m.sqrt(x),
            m.floor(x),
            m.ceil(x),
            m.trunc(x),
            m.round(x),
            x < y,
            x <= y,
        )
        yield from (x.astype("float32"), x.astype("float32").astype("float64"), whole.astype("float64"))
        yield from (
            whole.astype("uint64").astype("float64"),
            m.clip(m.where(x == x, x, 0), -9e18, 9e18).astype("int64"),
        )

    x, y = (grid.ravel() for grid in np.meshgrid(special_values("float64"), special_values("float64")))
    patterns = rng.integers(0, 2**64, (2, 30_000), "uint64").view("float64")
    near = random_values(rng, "float64", 30_000) * 2.0 ** rng.choice([0, -1040, -1000, -130, 50, 1010], 30_000)
    x = np.concatenate([x, patterns[0], near, near])
    y = np.concatenate([y, patterns[1], near * (1 + rng.normal(size=30_000) * 1e-15), rng.normal(size=30_000)])
    z, whole = np.where(rng.random(x.size) < 0.5, -x * y, rng.permutation(x)), mixed_values(rng, "int64", x.size)
    floating = [xp.positive(values) for values in (x, y, whole, z)]
    fused = xp.fma(*floating[:2], floating[3]), np.asarray(xp.fma(x, y, z))
    anchor = there(np.ones(x.size), "bool")
    verdicts = []
    for got, expected in [fused, *zip(results(xp, *floating[:3]), results(np, x, y, whole), strict=True)]:
        want = xp.where(True, expected, expected)
        verdicts.append(
            anchor & (((got == want) & (xp.signbit(got) == xp.signbit(want))) | ((got != got) & (want != want)))
        )
    xp.eval(*verdicts)
    assert [np.count_nonzero(~np.asarray(verdict)) for verdict in verdicts] == [0] * len(verdicts)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_ops_that_work_in_float64_on_the_way_keep_their_bits(dtype, rng):
    def ops(x, y, n):
        return x**y, x / y, x / 3.0, xp.sqrt(x), xp.ldexp(x, n), xp.fma(x, y, x), xp.digamma(abs(x))

    x, y = (grid.ravel() for grid in np.meshgrid(special_values(dtype), special_values(dtype)))
    x, y = (np.concatenate([z, mixed_values(rng, dtype, 2000)]) for z in (x, y))
    assert_agrees(ops, x, y, rng.integers(-300, 300, x.size, "int32"), gpus=[NARROW])


def test_statistics_creation_and_comparisons_keep_their_bits(rng):
    def work(x, signed, unsigned):
        line = xp.linspace(-1, 2.7, 999, dtype="float32", device=x.device)
        return xp.mean(x), xp.std(x), line, signed < unsigned

    operands = random_values(rng, "float32", 999), mixed_values(rng, "int64", 999), mixed_values(rng, "uint64", 999)
    assert_agrees(work, *operands, gpus=[NARROW])


@pytest.mark.parametrize("scale", [1e-42, 1e-25, 1, 1e25, 1e37])
def test_a_norm_neither_overflows_nor_underflows(scale, rng):
    x = (rng.normal(size=99) * scale).astype("float32")
    expected = [np.linalg.norm(x.astype("float64"), order) for order in (2, 3)]
    got = results_on(NARROW, lambda x: [xp.linalg.vector_norm(x, ord=order) for order in (2, 3)], x)
    np.testing.assert_allclose(got, expected, rtol=1e-6, atol=2e-45)


def test_complex64_functions_and_derivatives_are_close(rng):
    def work(z, x):
        slope = xp.grad(lambda x: xp.sum(xp.digamma(x)))(x)
        return xp.exp(z), xp.log(z), xp.sqrt(z), xp.tanh(z), xp.asin(z), z**z, slope

    operands = (
        (rng.normal(size=300) + 1j * rng.normal(size=300)).astype("c8"),
        rng.uniform(0.1, 9, 300).astype("f4"),
    )
    for got, expected in zip(results_on(NARROW, work, *operands), results_on("cpu", work, *operands), strict=True):
        np.testing.assert_allclose(got, expected, rtol=3e-6)


def test_it_may_be_the_default_device():
    source = """
        x = xp.asarray(np.arange(4.0), dtype="float32")
        scaled = xp.compile(lambda x, rate: x * rate / 3.0)(x, 1.5)
        print(x.device, scaled.tolist(), float(xp.ones(2, device="cpu").sum()))
    """
    assert output_of(source, FUSIBLE_DEVICE=NARROW, FUSIBLE_CACHE_DIR=str(xp.get_cache_dir())) == (
        "opencl:1 [0.0, 0.5, 1.0, 1.5] 2.0"
    )
