"""Generated kernels. Compiling one is costly, so each test computes many results together."""

import numpy as np
import pytest
from gpus import GPUS, IS_IMITATION, KIND, assert_agrees, on_gpu, results_on

import fusible as xp
from helpers import (
    COMPLEX,
    DTYPES,
    FLOATS,
    assert_same,
    counting,
    mixed_values,
    random_values,
    special_values,
    whole_values,
)
from oracles import FROM_CUDAS_LIBRARY, arity

OPS = xp._core.elementwise_names
COMPLEX_FUNCTIONS = ["acos", "acosh", "asin", "asinh", "atan", "atanh", "cos", "cosh", "exp", "log", "sin", "sinh"]
COMPLEX_FUNCTIONS += ["sqrt", "tan", "tanh"]


def every(names):
    def apply(*operands):
        results = []
        for name in names:
            try:
                results.append(getattr(xp, name)(*operands[: arity(name)]))
            except TypeError:
                continue  # the op does not take this dtype
        return results

    return apply


def pairs(rng, dtype):
    x, y = (grid.ravel() for grid in np.meshgrid(special_values(dtype), special_values(dtype)))
    x, y = (np.concatenate([z, mixed_values(rng, dtype, 501)]) for z in (x, y))
    return x, y, x[::-1].copy()


# ---- primitives


@pytest.mark.parametrize("dtype", FLOATS)
def test_real_ops_match_the_cpu_bit_for_bit(dtype, rng):
    assert_agrees(every([name for name in OPS if name not in FROM_CUDAS_LIBRARY]), *pairs(rng, dtype))


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint32", "int64", "uint64"])
def test_integer_ops_match_the_cpu_bit_for_bit(dtype, rng):
    names = ["add", "multiply", "floor_divide", "remainder", "pow", "gcd", "lcm", "bitwise_left_shift", "abs"]
    ops = every([*names, "bitwise_right_shift", "maximum", "less"])
    assert_agrees(ops, *pairs(rng, dtype))


def test_division_by_a_scalar_matches_the_cpu(rng):
    operands = [mixed_values(rng, dtype, 999) for dtype in ("int16", "int32", "uint32", "int64", "uint64")]
    for divisor in (1, 7, 3600):
        assert_agrees(lambda *xs, d=divisor: [x // d for x in xs] + [x % d for x in xs], *operands)


@pytest.mark.parametrize("source", ["bool", "int16", "uint64", "float16", "float64"])
def test_casts_match_the_cpu(source, rng):
    assert_agrees(lambda x: [x.astype(dtype) for dtype in DTYPES[:-2]], mixed_values(rng, source, 1001))


@pytest.mark.parametrize("dtype", FLOATS[1:])
def test_library_functions_are_close_to_the_cpus(dtype, rng):
    # CUDA's manual gives them at most 6 ULP, where they are used.
    x = np.concatenate([special_values(dtype), random_values(rng, dtype, 300)])
    assert_agrees(lambda x: [xp.sin(x), xp.cos(x), xp.tan(x), xp.erfc(x), xp.lgamma(abs(x))], x, ulps=10)
    assert_agrees(xp.digamma, np.array([-7.9, -2, -0.1, -0.0, 0.3, 5, -np.inf], dtype), ulps=10)


@pytest.mark.parametrize("dtype", COMPLEX)
def test_complex_functions_are_close_to_the_cpus_and_have_its_special_cases(dtype, rng):
    wide = np.finfo(dtype).maxexp * np.log(2)
    ends = np.exp(rng.uniform(-wide, wide, (2, 2000))) * rng.choice([-1, 1], (2, 2000))
    near = rng.choice([1, -1, 1j, -1j], 500) + random_values(rng, dtype, 500) * 1e-6
    steep = wide + rng.uniform(-2, 2, 100) + 1j * rng.normal(size=100)
    z = [special_values(dtype), random_values(rng, dtype, 2000), ends[0] + 1j * ends[1], near, steep, -steep]
    z = np.concatenate(z).astype(dtype)
    both = [results_on(device, every(COMPLEX_FUNCTIONS), z) for device in (GPUS[0], "cpu")]
    for name, got, want in zip(COMPLEX_FUNCTIONS, *both, strict=True):
        has_nan = np.isnan(z) | np.isnan(want)  # C leaves some signs open there
        size = np.maximum(*(np.where(np.isfinite(part), abs(part), 0) for part in (want.real, want.imag)))
        bound = 10 * np.finfo(dtype).eps * np.maximum(size, np.finfo(dtype).tiny)
        for a, b in ((got.real, want.real), (got.imag, want.imag)):
            a, b = np.where(has_nan, abs(a), a), np.where(has_nan, abs(b), b)
            is_close = (abs(a - b) <= bound) & (np.signbit(a) == np.signbit(b))
            assert_same(np.where(is_close, b, a), b, name, operands=[z])


def test_complex_arithmetic_and_powers(rng):
    z, w = random_values(rng, "complex128", 300), rng.normal(size=300) + 1j * rng.normal(size=300)
    assert_agrees(lambda z, w: [z * w, z / w, z + w, abs(z)], z, w)
    assert_agrees(lambda z, w: [z**w, z ** xp.round(3 * xp.real(w)), xp.sigmoid(w)], z, w, ulps=40)
    assert (on_gpu([1j, 0j]) ** on_gpu([2 + 0j, 0j])).tolist() == [-1, 1]


def test_random_numbers_match_the_cpus():
    def draw(x):
        return x + xp.random.uniform(xp.random.key(3, device=x.device), x.shape)

    assert_agrees(draw, np.zeros(1001))


# ---- layouts


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64", "complex64"])
def test_every_length_and_alignment_shares_a_kernel(dtype, rng):
    x = random_values(rng, dtype, 2100)
    assert_agrees(lambda x: x[:9] + x[1:10], x)
    before = on_gpu(x)
    with counting() as growth:
        for start, other, length in [(0, 1, 2), (0, 4, 1024), (4, 8, 1027), (1, 4, 2049), (2, 3, 5), (16, 0, 2048)]:
            got = before[start : start + length] + before[other : other + length]
            assert_same(got, x[start : start + length] + x[other : other + length])
    assert growth["kernels_compiled"] == 0


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x[:, 1:, ::-2] * x[::-1, :1, :1],
        lambda x: x[:, :, :-4] - x[0, 0, 4:] + x[:, :, :1],
        lambda x: x[1, :, :36] + x[2, :, :36].T,
        lambda x: x[:, :35, :33].transpose(2, 0, 1) + 1,
        lambda x: xp.permute_dims(x, (2, 1, 0)).astype("float64"),
        lambda x: x[..., :3] * xp.arange(3, device=x.device),
        lambda x: xp.concat([x[:, :2] * 2, x[:, 5:]], axis=1),
        lambda x: xp.concat([x[0, :2], x[1, :3] + 1]),
        lambda x: x[xp.argmax(x[:, 0, 0]), xp.arange(5, device=x.device) * 3] + 1,
    ],
)
def test_strided_broadcast_transposed_and_gathered_operands(f, rng):
    assert_agrees(f, random_values(rng, "float32", (17, 36, 40)), gpus=GPUS)


def test_writes_through_views(rng):
    def write(x):
        x[1:] += x[:-1]
        x.T[::2] = x[:, 1::2].T
        x[3, 4] = 7
        x[0, 0], x[1, 1] = x[1, 1], x[0, 0]
        return x

    assert_agrees(write, random_values(rng, "int32", (40, 64)))


def test_positions_beyond_32_bits(rng):
    def far(x):
        wide = xp.arange(3 * 2**34, device=x.device).reshape(3, -1)[:, 5 :: 2**26]
        return wide + x, xp.sum(wide * x)

    assert_agrees(far, rng.integers(-9, 9, (3, 256)))


def test_more_scalars_than_fit_in_a_kernels_arguments(rng):
    def polynomial(x):
        terms = [x * (i + 0.5) for i in range(520)]
        return [sum(terms[i::4][1:], terms[i]) for i in range(4)]

    with counting() as growth:
        assert_agrees(polynomial, random_values(rng, "float32", 33))
    assert growth["host_to_device_copies"] == (2 if KIND == "cuda" else 1)  # the operand, and CUDA's arguments


def test_more_arrays_than_a_kernel_has_parameters(rng):
    def total(row, *columns):
        wide = xp.broadcast_to(row, (1100, 1))
        return xp.sum(xp.concat([column * 1 for column in columns]) * wide, axis=1), *(x[:1] + 1 for x in columns)

    assert_agrees(total, np.array([2.0]), *rng.normal(size=(130, 3)))


# ---- reductions, whose order is the CPU's


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        *(((n,), 0) for n in (2, 31, 32, 33, 513, 4097, 30_001, 700_003)),
        *((shape, 1) for shape in ((1000, 3), (70, 64), (9, 2049), (3, 70_001))),
        *((shape, 0) for shape in ((1000, 3), (7, 300), (500, 16), (20_011, 17), (3001, 300))),
        ((5, 70, 33), (0, 2)),
    ],
)
def test_reductions_match_the_cpu_bit_for_bit(shape, axis, rng):
    x = random_values(rng, "float32", shape)
    assert_agrees(lambda x: [xp.sum(x, axis=axis), xp.max(x, axis=axis)], x, gpus=GPUS)


def test_a_reduction_whose_chunks_are_too_many_for_one_block_to_combine(rng):
    column, row = random_values(rng, "float32", (32_800, 1)), random_values(rng, "float32", 4100)
    assert_agrees(lambda column, row: xp.sum(column * row, axis=0), column, row, gpus=GPUS[-1:])


@pytest.mark.skipif(IS_IMITATION, reason="it would take minutes")
def test_more_than_2_to_the_32_elements(rng):
    x = on_gpu(rng.integers(0, 100, 70_001, "uint8"))
    large = x[:, None] ^ x
    xp.eval(large)
    assert int(xp.sum(large[-1])) == int(xp.sum(x[-1] ^ x))
    assert (
        int(xp.sum(large)) == int(xp.sum(xp.sum(large, axis=0))) == int(xp.sum((x[:, None] ^ x).to_device("cpu")))
    )


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "int64", "float16", "float64"])
def test_each_kind_of_reduction(dtype, rng):
    names = ["sum", "prod", "min", "max", "any", "argmax"]
    x = np.concatenate([random_values(rng, dtype, (3, 600)), mixed_values(rng, dtype, (3, 600))])
    assert_agrees(lambda x: [getattr(xp, name)(x, axis=1) for name in names], x)


def test_reductions_of_complex_and_strided_operands(rng):
    z = random_values(rng, "complex64", (40, 30, 50))
    assert_agrees(lambda z: [xp.sum(z[::-1, 1:, ::2].T), xp.mean(z.T, axis=1)], z, gpus=GPUS)


def softmax(x, axis=-1):
    e = xp.exp(x - xp.max(x, axis=axis, keepdims=True))
    return e / xp.sum(e, axis=axis, keepdims=True)


@pytest.mark.parametrize("shape", [(1, 5), (1001, 10), (33, 100), (5, 2048), (3, 4099), (3, 20_000)])
def test_softmax_matches_the_cpu(shape, rng):
    assert_agrees(softmax, random_values(rng, "float32", shape), gpus=GPUS)


def test_softmax_and_normalisation_are_one_kernel(rng):
    x = on_gpu(random_values(rng, "float32", (300, 256)))
    with counting() as growth:
        xp.eval(softmax(x))
    assert (growth["kernels_launched"], growth["allocations"]) == (1, 1)
    with counting() as growth:
        xp.eval((x - xp.mean(x, axis=1, keepdims=True)) / xp.std(x, axis=1, keepdims=True))
    assert (growth["kernels_launched"], growth["allocations"]) == (1, 1)


def test_chains_along_columns_and_through_two_reductions(rng):
    def nearest(points, centres):
        distance = xp.sum((points[:, None] - centres) ** 2, axis=-1)
        return distance == xp.min(distance, axis=1, keepdims=True)

    x = random_values(rng, "float32", (700, 16))
    assert_agrees(lambda x: (x - xp.mean(x, axis=0)) / xp.std(x, axis=0), x)
    assert_agrees(nearest, x, x[:5])


# ---- matrix products


@pytest.mark.parametrize("dtype", ["float32", "float64", *COMPLEX])
def test_matrix_products_in_every_layout(dtype, rng):
    def products(x):
        m, batch = x[0, 0], x[:, :, :4, :5]
        yield from (m[:3] @ m[:, :4], m.T[:2] @ m, m[1:4] @ m[:5].T, m.T[:3] @ m.T[:, :2], m[:1] @ m[:, 2:3])
        yield from (m[0] @ m, m @ m[1], m[:, 0] @ m, m[:, :1] @ m[:1], m[0] @ m[1])
        yield from (batch @ m[:5], m[:2, :4] @ batch, batch @ batch.mT, x @ m, x[:, :, :1] @ m, x[::-1, ::-1] @ x)
        yield x[:, :1] @ x[:1]

    whole = rng.integers(-4, 5, (2, 3, 2, 6, 6))
    x = (whole[0] + 1j * whole[1] if dtype in COMPLEX else whole[0]).astype(dtype)
    for gpu in GPUS:
        for got, expected in zip(products(xp.asarray(x, device=gpu)), products(x), strict=True):
            assert np.array_equal(np.asarray(got), expected)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_products_of_several_tiles_and_of_many_terms(dtype, rng):
    def products(x):
        yield from (x[0] @ x[1].T, x[0].T @ x[1, :, :33], x[::-1, None, :65, :37] @ x[:, :37])
        yield from (x.reshape(-1, 5).T @ x.reshape(-1, 5), x.reshape(35, -1) @ x.reshape(-1, 35))

    x = whole_values(rng, dtype, (2, 70, 150))
    for got, expected in zip(results_on(GPUS[0], lambda x: list(products(x)), x), products(x), strict=True):
        assert_same(got, expected, zero_signs=False)


@pytest.mark.skipif(KIND != "cuda", reason="only cuBLAS has TF32")
def test_products_keep_full_precision_unless_tf32_is_allowed():
    x = on_gpu(np.full((256, 256), 1 + 2**-20, "float32"))
    identity = on_gpu(np.eye(256, dtype="float32"))
    assert np.all(np.asarray(x @ identity) == 1 + 2**-20)
    xp.set_tf32(True)
    try:
        assert np.all(np.asarray(x @ identity) == 1)
    finally:
        xp.set_tf32(False)
