"""Matrix products inside kernels: their values, what they take in, and weights that are packed once."""

import numpy as np
import pytest

import fusible as xp
import fusible.numpy as fnp
from helpers import BACKENDS, assert_same, computed, counting, same_everywhere, whole_values

pytestmark = pytest.mark.cpu
needs_tiles = pytest.mark.skipif(len(BACKENDS) == 1, reason="this CPU leaves products to BLAS")

ROWS = [1, 1, 2, 3, 4, 5, 6, 7, 11, 16, 17, 32, 50, 97, 200]
TERMS = [1, 9, 31, 32, 47, 64, 255, 256, 257, 600, 9000]
COLUMNS = [1, 16, 17, 33, 63, 64, 65, 128, 150, 577, 2200]


def laid_out(rng, values, dtype):
    """The values in a dtype, as a view that may be transposed, may have gaps and may run backwards."""
    turned, gap, step = rng.random() < 0.5, int(rng.integers(3)), -1 if rng.random() < 0.15 else 1
    stored = values.mT if turned else values
    x = xp.asarray(np.pad(stored[..., ::step, :], [(0, 0)] * (values.ndim - 1) + [(gap, gap)])).astype(dtype)
    xp.eval(x)
    x = x[..., ::step, gap : gap + stored.shape[-1]]
    return x.mT if turned else x


def random_product(seed, draw):
    """The product as a function, and in float64."""
    rng = np.random.default_rng(seed)
    m, k, n = (int(rng.choice(sizes)) for sizes in (ROWS, TERMS, COLUMNS))
    k = k if k * n < 6e6 else 300
    items = [(), (), (3,), (2, 2)][rng.integers(4 if m * k * n < 3e6 else 1)]
    a, b = draw(rng, (*items, m, k)), draw(rng, (*items[rng.integers(2) :], k, n))
    x = laid_out(rng, a, rng.choice(["float32", "float32", "float16", "bfloat16"]))
    w = laid_out(rng, b, rng.choice(["float32", "float32", "float16", "bfloat16", "int8", "int8"]))
    scale = [None, 0.5, draw(rng, (n,)), draw(rng, (k, 1))][rng.integers(4)]
    scale = scale if scale is None or isinstance(scale, float) else computed(scale.astype("float32"))

    def product():
        return x.astype("float32") @ (w if scale is None else w.astype("float32") * scale)

    return product, np.array(x, float) @ (np.array(w, float) * (1 if scale is None else np.array(scale, float)))


@pytest.mark.parametrize("seed", range(250))
def test_a_product_of_whole_numbers_is_exact(seed):
    product, expected = random_product(seed, lambda rng, shape: whole_values(rng, "float32", shape))
    for _ in range(4):  # the last two may find the weights packed
        assert_same(product(), expected.astype("float32"), zero_signs=False)


@needs_tiles
@pytest.mark.parametrize("shape", [(1, 300, 2200), (3, 700, 200), (13, 300, 150), (150, 300, 150), (20, 9000, 70)])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int8"])
@pytest.mark.parametrize("turned", [False, True])
def test_a_product_has_the_same_bits_everywhere(shape, dtype, turned, rng):
    m, k, n = shape
    x, scale = computed(rng.standard_normal((m, k), "float32")), computed(rng.random(n, "float32"))
    w = xp.asarray(9 * rng.standard_normal((n, k) if turned else (k, n))).astype(dtype)
    if dtype == "int8":
        same_everywhere(lambda: x @ (w * scale[:, None]).T if turned else x @ (w * scale))
    else:
        same_everywhere(lambda: x @ (w.T if turned else w))


@pytest.mark.parametrize("rows", [1, 3, 9, 40])
@pytest.mark.parametrize("turned", [False, True])
def test_an_infinity_reaches_only_its_own_sums(rows, turned):
    x, w, scale = np.ones((rows, 517), "float32"), np.ones((517, 77), "int8"), np.ones(77, "float32")
    x[-1, -1] = scale[-1] = np.inf
    weights = (
        (xp.asarray(w.T.copy()) * xp.asarray(scale)[:, None]).T if turned else xp.asarray(w) * xp.asarray(scale)
    )
    assert_same(xp.asarray(x) @ weights, (x[:, :, None] * (w * scale)).sum(1))


def softmax(lib, x):
    weights = lib.exp(x - x.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


STEPS = [
    lambda lib, x, new: x @ new(x.shape[-1], 48) / 8,
    lambda lib, x, new: x @ new(80, x.shape[-1]).T / 8 + new(80),
    lambda lib, x, new: x @ new(*x.shape[:-2], x.shape[-1], 32) / 8,
    lambda lib, x, new: x + lib.tanh(x @ new(x.shape[-1], x.shape[-1]) / 8),
    lambda lib, x, new: softmax(lib, x @ x.mT / 64 + new(len(x), 1, 1, x.shape[-2])) @ x,
    lambda lib, x, new: x - x.mean(axis=-1, keepdims=True),
    lambda lib, x, new: x - x.mean(axis=-2, keepdims=True),
    lambda lib, x, new: lib.maximum(x, new(*x.shape[-2:])),
    lambda lib, x, new: x * new(x.shape[1], 1, 1),
    lambda lib, x, new: x[..., ::-1] + x[..., :1],
    lambda lib, x, new: x + x[..., ::-1, :],
    lambda lib, x, new: x.swapaxes(1, 2).reshape(x.shape),
    lambda lib, x, new: x + x.reshape(*x.shape[:2], -1, 2, x.shape[-1]).max(axis=3).repeat(2, axis=2),
    lambda lib, x, new: lib.concat([x[..., 8:], x[..., :8]], axis=-1),
]


@pytest.mark.parametrize("seed", range(60))
def test_products_among_other_ops_give_numpys_values_and_the_same_bits_unfused(seed):
    def model(lib, dtype):
        rng = np.random.default_rng(seed)

        def new(*shape):
            return lib.asarray(rng.standard_normal(shape, "float32").astype(dtype))

        x, kept = new(int(rng.integers(2, 4)), int(rng.integers(1, 4)), int(rng.choice([32, 50, 130, 310])), 64), []
        for step in rng.integers(2 * len(STEPS), size=8):
            x = STEPS[step if step < len(STEPS) else step % 5](lib, x, new)
            kept += [x] * (rng.random() < 0.2)
        return lib.concat([one.reshape(-1) for one in (*kept, x)])

    np.testing.assert_allclose(model(xp, "float32"), model(np, "float64"), rtol=1e-3, atol=1e-3)
    if len(BACKENDS) > 1:
        same_everywhere(lambda: model(xp, "float32"), threads=(1, 3))


def test_a_product_may_be_written_over_its_own_factor(rng):
    a, w = whole_values(rng, "float32", (600, 64)), whole_values(rng, "float32", (64, 64))
    x = computed(a)
    for target in (x, a):
        target[:300] = target[299::-1] @ w + target[:300]
        target[1:] += target[:-1] @ target[:64] % 7
    assert_same(x, a, zero_signs=False)


@needs_tiles
@pytest.mark.plans
@pytest.mark.parametrize("rows", [1, 16, 1024])
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "int8"])
@pytest.mark.parametrize("turned", [False, True])
def test_a_layer_is_one_kernel_that_stores_only_its_result(rows, dtype, turned):
    x, w, b = (
        xp.asarray(np.ones((rows, 512), "float32")),
        xp.asarray(np.ones((512, 512))).astype(dtype),
        xp.arange(512.0).astype("float32"),
    )
    xp.eval(x, w, b)
    with counting() as growth:
        y = x @ ((w * b[:, None] if dtype == "int8" else w).T if turned else w * b if dtype == "int8" else w)
        y = xp.maximum(y + b, 0)
        xp.eval(y)
    assert (growth["kernels_launched"], growth["bytes_allocated"]) == (1, y.nbytes)


@needs_tiles
def test_attention_as_plain_array_code_stores_no_scores():
    q, mask = computed(np.ones((2, 3, 1000, 16), "float32")), computed(np.tri(1000, dtype=bool))
    with counting() as growth:
        y = softmax(xp, xp.where(mask, q @ (q[::-1]).mT, -np.inf)) @ q
        xp.eval(y)
    assert growth["kernels_launched"] == 1 and growth["bytes_allocated"] < 1.1 * y.nbytes
    np.testing.assert_allclose(y, 1, rtol=1e-5)


@needs_tiles
def test_weights_are_packed_once_and_the_copy_goes_with_them():
    x, w = computed(np.ones((16, 256), "float32")), computed(np.ones((256, 512), "float32"))
    copies = []
    for _ in range(6):
        with counting() as growth:
            xp.eval(x @ w)
        copies.append(growth["live_bytes"] // w.nbytes)
    assert copies == [0, 0, 1, 0, 0, 0]
    with counting() as growth:
        del w
    assert growth["live_bytes"] <= -2 * 256 * 512 * 4


@pytest.mark.parametrize(
    "write",
    [
        "w[3, 5] = 9",
        "w[3] = 9",
        "w[3] += w[4]",
        "w[:200] *= 2",
        "w[...] = w + 1",
        "w += 1",
        "w[[1, 7], [2, 2]] = 9",
        "w[w > 3] = 0",
        "w.reshape(-1)[np.array([5, 900])] = 9",
        "w[:16] = x @ w",
        "np.add.at(w, ([1, 1], [2, 2]), 9)",
        "np.asarray(w)[3] = 9",
        "np.from_dlpack(w)[3] = 9",
        "memoryview(w)[3, 5] = 9.0",
        "np.multiply(w[3], 2, out=w[3])",
        "np.fill_diagonal(w, 9)",
        "np.place(w, w > 3, [0])",
        "w[3].sort()",
        "w.flat[77] = 9",
    ],
)
@pytest.mark.parametrize("front", [xp, fnp])
def test_a_write_to_packed_weights_is_seen(write, front, rng):
    a, b = whole_values(rng, "float32", (16, 256)), whole_values(rng, "float32", (256, 512))
    x, w = front.asarray(a, copy=True), front.asarray(b, copy=True)
    for _ in range(4):
        xp.eval(x @ w)
    exec(write, {"np": np, "x": a, "w": b})
    exec(write, {"np": np, "x": x, "w": w})
    for _ in range(4):
        assert_same(xp.asarray(x @ w), a @ b, zero_signs=False)


def test_weights_that_numpy_can_reach_are_never_kept():
    b = np.ones((256, 512), "float32")
    x, w = computed(np.ones((16, 256), "float32")), xp.asarray(b, copy=False)
    for turn in range(1, 6):
        b[:] = turn
        assert_same(x @ w, np.full((16, 512), 256 * turn, "float32"))
