"""The layers, against NumPy and finite differences. Those that name PyTorch run where it is installed."""

import functools
import math

import numpy as np
import pytest
from scipy import special

import fusible as xp
import layer_oracles as oracle
from derivatives import assert_close, check_first_order, check_second_order
from fusible import nn
from helpers import assert_same, computed, counting, output_of, replayed, same_everywhere, whole_values


def channels_last(x):
    return xp.moveaxis(xp.asarray(np.moveaxis(x, 1, -1).copy()), -1, 1)


def numbers(rng, low, high, rank):
    return tuple(rng.integers(low, high, rank, endpoint=True).tolist())


def random_conv(seed):
    """An image, weights, a bias and the other arguments."""
    rng = np.random.default_rng(seed)
    rank, groups, (batch, channels, filters) = 1 + seed % 3, int(rng.choice([1, 1, 2, 3])), numbers(rng, 1, 3, 3)
    kernel = numbers(rng, 1, 19 if rank == 1 and seed % 2 else 3, rank)
    how = {
        name: numbers(rng, low, low + 2, rank) for name, low in {"stride": 1, "padding": 0, "dilation": 1}.items()
    }
    image = [(k - 1) * d + int(rng.integers(1, 6)) for k, d in zip(kernel, how["dilation"], strict=True)]
    shapes = (batch, groups * channels, *image), (groups * filters, channels, *kernel), (groups * filters,)
    return *(whole_values(rng, "float64", shape) for shape in shapes), how | {"groups": groups}


def random_pool(seed):
    rng = np.random.default_rng(seed)
    rank = 1 + seed % 3
    kernel = numbers(rng, 1, 6 if rank == 2 else 3, rank)
    x = whole_values(rng, "float64", (2, 3, *(k + int(rng.integers(0, 5)) for k in kernel)))
    padding = tuple(int(rng.integers(k // 2 + 1)) for k in kernel)
    return x, kernel, {"stride": numbers(rng, 1, 3, rank), "padding": padding, "ceil_mode": seed % 2 == 1}


def with_bias(y, b):
    return y + b.reshape(-1, *[1] * (y.ndim - 2))


# ---- convolution


@pytest.mark.parametrize("seed", range(48))
def test_a_convolution_and_its_transpose_give_the_sums_of_their_windows(seed):
    x, w, b, how = random_conv(seed)
    y = oracle.conv(x, w, **how)
    more = tuple(seed % max(s, d) for s, d in zip(how["stride"], how["dilation"], strict=True))
    for layout in (xp.asarray, channels_last):
        assert_same(nn.conv(layout(x), layout(w), b, **how), with_bias(y, b), zero_signs=False)
        back = nn.conv_transpose(
            layout(y), layout(w), x[0].reshape(len(x[0]), -1)[:, 0], output_padding=more, **how
        )
        expected = with_bias(
            oracle.conv_transpose(y, w, output_padding=more, **how), x[0].reshape(len(x[0]), -1)[:, 0]
        )
        assert_same(back, expected, zero_signs=False)
    assert_same(nn.conv(x[0], w, **how), y[0], zero_signs=False)


@pytest.mark.parametrize("seed", range(9))
def test_convolutions_have_derivatives_of_two_orders(seed, rng):
    x, w, b, how = random_conv(seed)
    y = oracle.conv(x, w, **how | {"stride": 1})
    cases = [
        (lambda x, w, b: nn.conv(x, w, b, **how), (x, w, b)),
        (lambda y, w, b: nn.conv_transpose(y, w, b, **how), (y / 8, w, np.ones(x.shape[1]))),
    ]
    for f, values in cases:
        arguments = [(channels_last if v.ndim > 1 and seed % 2 else xp.asarray)(v / 8) for v in values]
        check_first_order(f, arguments, rng)
        check_second_order(f, arguments, rng)


@pytest.mark.parametrize(("groups", "stride"), [(1, 1), (1, 2), (2, 1), (32, 1), (32, 2)])
@pytest.mark.parametrize("layout", [xp.asarray, channels_last])
def test_a_large_convolution_and_its_gradients_are_exact(groups, stride, layout, rng):
    x, w = whole_values(rng, "float32", (3, 32, 21, 18)), whole_values(rng, "float32", (32, 32 // groups, 3, 2))
    how = {"stride": stride, "padding": (2, 1), "dilation": (1, 2), "groups": groups}
    y, pull = xp.vjp(lambda x, w: nn.conv(x, w, **how), layout(x), layout(w))
    assert_same(y, oracle.conv(x, w, **how), zero_signs=False)
    g, u, v = (whole_values(rng, "float64", a.shape) for a in (y, x, w))
    dx, dw = pull(layout(g.astype("float32")))
    assert (np.array(dx) * u).sum() == (oracle.conv(u, w.astype(float), **how) * g).sum()
    assert (np.array(dw) * v).sum() == (oracle.conv(x.astype(float), v, **how) * g).sum()


@pytest.mark.cpu
def test_a_convolution_and_its_gradients_store_no_windows(rng):
    x, w = channels_last(np.ones((8, 32, 32, 32), "float32")), computed(np.ones((32, 32, 5, 5), "float32"))
    xp.eval(x)
    with counting() as growth:
        xp.eval(*xp.grad(lambda x, w: (nn.conv(x, w, padding=2) ** 2).sum(), (0, 1))(x, w))
    assert growth["bytes_allocated"] < 8 * x.nbytes  # the windows are 25 times that


def test_same_padding_keeps_the_size_with_the_odd_pixel_at_the_end(rng):
    x, w = whole_values(rng, "float32", (1, 2, 5, 6)), whole_values(rng, "float32", (3, 2, 2, 3))
    expected = oracle.conv(np.pad(x, [(0, 0), (0, 0), (0, 1), (2, 2)]), w, dilation=(1, 2))
    assert_same(nn.conv(x, w, padding="same", dilation=(1, 2)), expected, zero_signs=False)
    assert_same(nn.conv(x, w, padding=[(0, 1), 2], dilation=(1, 2)), expected, zero_signs=False)
    assert_same(nn.conv(x, w, padding="valid"), oracle.conv(x, w), zero_signs=False)


@pytest.mark.parametrize("shape", [(0, 2, 5), (2, 0, 5)])
def test_a_convolution_may_have_no_items_or_no_channels(shape):
    x, w = np.ones(shape), np.ones((3, shape[1], 2))
    assert_same(nn.conv(x, w, np.ones(3)), np.ones((shape[0], 3, 4)))
    assert [g.shape for g in xp.grad(lambda x, w: nn.conv(x, w).sum(), (0, 1))(x, w)] == [x.shape, w.shape]


def test_a_nan_that_only_unused_features_read_stays_out_of_the_gradient():
    x, w = np.array([[[1.0, 4, 9, -1]]]), np.array([[[1.0, 2]], [[np.nan, 1]]])
    dx, dw = xp.grad(lambda x, w: nn.conv(xp.sqrt(x), w)[0, 0, :2].sum(), (0, 1))(x, w)
    assert_close(dx, [[[1 / 2, 3 / 4, 2 / 6, 0]]])
    assert_close(dw, [[[3, 5]], [[0, 0]]])


# ---- pooling


@pytest.mark.parametrize("seed", range(48))
def test_pooling_gives_the_extreme_or_the_mean_of_each_window(seed):
    x, kernel, how = random_pool(seed)
    options = {"count_include_pad": seed % 4 < 2, "divisor_override": 3 if seed % 5 == 0 else None}
    for layout in (xp.asarray, channels_last):
        assert_same(nn.max_pool(layout(x), kernel, **how), oracle.max_pool(x, kernel, **how))
        assert_close(nn.avg_pool(layout(x), kernel, **how, **options), oracle.avg_pool(x, kernel, **how, **options))
    assert_same(nn.max_pool(x.astype("int8"), kernel, **how), oracle.max_pool(x.astype("int8"), kernel, **how))


@pytest.mark.parametrize("seed", range(9))
def test_pooling_has_derivatives_of_two_orders(seed, rng):
    x, kernel, how = random_pool(seed)
    x = (channels_last if seed % 2 else xp.asarray)(rng.permutation(x.size).reshape(x.shape) / x.size)
    for pool in (nn.max_pool, nn.avg_pool):
        check_first_order(lambda x, pool=pool: pool(x, kernel, **how), [x], rng)
        check_second_order(lambda x, pool=pool: pool(x, kernel, **how) ** 2, [x], rng)


@pytest.mark.parametrize("kernel", [(2, 2), (3, 3), (6, 6)])
def test_the_first_of_equal_greatest_elements_gets_the_gradient(kernel, rng):
    x = whole_values(rng, "float32", (2, 2, 9, 8), 1)
    y, pull = xp.vjp(lambda x: nn.max_pool(x, kernel, 2, 1), x)
    g = whole_values(rng, "float32", y.shape)
    assert_same(pull(g)[0], oracle.max_unpool(g, x, kernel, 2, 1), zero_signs=False)


def test_max_pool_passes_a_nan_on_and_dilates():
    x = np.array([[[1, np.nan, 3, 4, 2, 0]]])
    assert_same(nn.max_pool(x, 2), [[[np.nan, 4, 2]]])
    assert_same(nn.max_pool(x, 2, 1, dilation=2), [[[3, np.nan, 3, 4]]])


@pytest.mark.plans
@pytest.mark.cpu
def test_channels_that_are_last_in_memory_stay_there_with_no_copy(rng):
    x, w = computed(rng.random((2, 8, 8, 16), "float32")), computed(rng.random((1, 1, 16, 16), "float32"))
    with counting() as growth:
        y = xp.moveaxis(nn.conv(xp.moveaxis(x, -1, 1), xp.permute_dims(w, (3, 2, 0, 1))), 1, -1)
        xp.eval(y)
    assert y.flags.c_contiguous and growth["bytes_allocated"] == y.nbytes
    assert xp.moveaxis(nn.max_pool(xp.moveaxis(x, -1, 1), 2), 1, -1).flags.c_contiguous
    assert nn.conv(x, xp.ones((3, 8, 2, 2))).flags.c_contiguous


# ---- the others


def test_layer_norm_standardises_its_last_axes(rng):
    x, w, b = 1e4 + rng.standard_normal((3, 4, 5)), *rng.standard_normal((2, 4, 5))
    plain = (x - x.mean((1, 2), keepdims=True)) / np.sqrt(x.var((1, 2), keepdims=True) + 0.1)
    assert_close(nn.layer_norm(x, (4, 5), w, b, 0.1), plain * w + b, 1e-10)
    assert_close(nn.layer_norm(x[0, 0], 5), (x[0, 0] - x[0, 0].mean()) / np.sqrt(x[0, 0].var() + 1e-5), 1e-10)


def test_gelu_follows_its_two_formulas():
    x = np.linspace(-9, 9, 181)
    assert_close(nn.gelu(x), x * special.ndtr(x))
    assert_close(nn.gelu(x, "tanh"), x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))))


def plain_attention(q, k, v, added=0.0, scale=None):
    return special.softmax(q @ k.mT * (scale or q.shape[-1] ** -0.5) + added, -1) @ v


def test_attention_weighs_the_values_that_a_query_sees(rng):
    q, k, v = (rng.standard_normal(shape) for shape in [(2, 4, 5, 8), (2, 4, 7, 8), (2, 4, 7, 3)])
    added, seen = rng.standard_normal((5, 7)), (rng.random((2, 1, 1, 7)) < 0.5) | (np.arange(7) == 2)
    assert_close(nn.attention(q, k, v, added, scale=0.3), plain_attention(q, k, v, added, 0.3))
    assert_close(nn.attention(q, k, v, seen), plain_attention(q, k, v, np.where(seen, 0, -np.inf)))
    assert_close(
        nn.attention(q, k, v, is_causal=True), plain_attention(q, k, v, np.where(np.tri(5, 7), 0, -np.inf))
    )
    shared = nn.attention(q, k[:, :2], v[:, :2], enable_gqa=True)
    assert_close(shared, plain_attention(q, k[:, :2].repeat(2, 1), v[:, :2].repeat(2, 1)))


@pytest.mark.parametrize(
    ("mask", "is_causal"), [(None, True), ((1100,), False), ((1000, 1), True), ((4, 1000, 1100), True)]
)
def test_long_attention_and_its_gradient_are_those_of_the_whole_matrix(mask, is_causal, rng):
    q, k, v, u = (rng.standard_normal((4, length, 4)) for length in (1000, 1100, 1100, 1100))
    added = None if mask is None else rng.standard_normal(mask)
    whole = np.where(np.tri(1000, 1100) + (not is_causal), 0 if mask is None else added, -np.inf)
    f = functools.partial(nn.attention, q, value=v, attn_mask=mask and xp.asarray(added), is_causal=is_causal)
    assert_close(f(k), plain_attention(q, k, v, whole))
    slope = (plain_attention(q, k + 1e-6 * u, v, whole) - plain_attention(q, k - 1e-6 * u, v, whole)).sum() / 2e-6
    assert np.vdot(replayed(xp.grad(lambda k: f(k).sum()))(k), u) == pytest.approx(slope, rel=1e-5)


@pytest.mark.cpu
@pytest.mark.parametrize("call", ["attend(x.astype(float))", "xp.grad(attend)(x)"])
def test_long_attention_never_holds_all_its_scores(call):
    source = f"""
        x, attend = xp.asarray(np.ones((8192, 8), "float32")), lambda x: xp.nn.attention(x, x, x).sum()
        peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
        before = peak()
        xp.eval({call})
        print(peak() - before)
    """
    assert int(output_of(source)) < 8192**2 * 4 / 2


def test_a_query_that_sees_no_key_gives_zeros_and_has_no_gradient(rng):
    q, k, v = rng.standard_normal((3, 2, 4))
    y, pull = xp.vjp(lambda *x: nn.attention(*x, np.array([[True, True], [False, False]])), q, k, v)
    gradients = pull(np.ones((2, 4)))
    assert y[1].tolist() == gradients[0][1].tolist() == [0] * 4 and np.isfinite(gradients).all()


@pytest.mark.parametrize("smoothing", [0, 0.2])
@pytest.mark.parametrize("shape", [(5,), (6, 5), (3, 5, 2, 4)])
def test_cross_entropy_is_the_weighted_surprise_at_the_target(shape, smoothing, rng):
    x, weight, axis = 3 * rng.standard_normal(shape), rng.random(5), min(len(shape) - 1, 1)
    surprise = np.moveaxis(-special.log_softmax(x, axis), axis, -1) * weight
    classes = rng.integers(5, size=surprise.shape[:-1])
    counts = (classes != 3) | (len(shape) == 1)
    chances = np.eye(5)[classes]
    losses = (surprise * (chances * (1 - smoothing) + smoothing / 5)).sum(-1)
    target, options = np.where(counts, classes, -100), {"weight": weight, "label_smoothing": smoothing}
    assert_close(nn.cross_entropy(x, target, **options, reduction="none"), losses * counts)
    assert_close(nn.cross_entropy(x, target, **options, reduction="sum"), (losses * counts).sum())
    assert_close(nn.cross_entropy(x, target, **options), (losses * counts).sum() / (weight[classes] * counts).sum())
    assert_close(nn.cross_entropy(x, np.moveaxis(chances, -1, axis), **options), losses.mean())


def test_a_small_loss_survives_large_logits():
    loss = nn.cross_entropy(np.float32([[10_000, 9_995, -np.inf]]), [0])
    assert float(loss) == pytest.approx(math.log1p(math.exp(-5)), rel=1e-4)


# ---- all of them

LAYERS = {
    "conv": (lambda x, w, b: nn.conv(x, w, b, 2, 1, groups=2), [(2, 4, 5, 4), (6, 2, 3, 2), (6,)]),
    "conv_transpose": (lambda x, w, b: nn.conv_transpose(x, w, b, 2, 1, 1), [(2, 3, 4), (3, 2, 3), (2,)]),
    "max_pool": (lambda x: nn.max_pool(x, 3, 2, 1, ceil_mode=True), [(2, 2, 6, 5)]),
    "avg_pool": (lambda x: nn.avg_pool(x, 3, 2, 1, True, False), [(2, 2, 6, 5)]),
    "layer_norm": (lambda x, w, b: nn.layer_norm(x, 4, w, b), [(2, 3, 4), (4,), (4,)]),
    "gelu": (lambda x: nn.gelu(nn.gelu(x), "tanh"), [(2, 3, 4)]),
    "attention": (lambda q, k, v, m: nn.attention(q, k, v, m, is_causal=True), [(2, 3, 4), (5, 4), (5, 2), (5,)]),
    "cross_entropy": (
        lambda x, p: nn.cross_entropy(x, xp.argmax(x[::-1], 1)) + nn.cross_entropy(x, x * p),
        [(2, 4, 3), (3,)],
    ),
}


def layer(name, rng, dtype="float64", batch=()):
    f, shapes = LAYERS[name]
    return f, [xp.asarray(rng.standard_normal((*batch, *shape)), dtype) for shape in shapes]


def gradients_of(f, count):
    return xp.grad(lambda *x: (f(*x) ** 2).sum(), tuple(range(count)))


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_has_derivatives(name, rng):
    check_first_order(*layer(name, rng), rng)
    check_second_order(*layer(name, rng), rng)


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_and_its_gradient_map_over_each_argument(name, rng):
    f, batches = layer(name, rng, batch=(3,))
    for chosen in [*({i} for i in range(len(batches))), set(range(len(batches)))]:
        axes = tuple(0 if i in chosen else None for i in range(len(batches)))
        for g in (lambda *x: (f(*x),), gradients_of(f, len(batches))):
            mapped = xp.vmap(g, axes)(*(x if i in chosen else x[0] for i, x in enumerate(batches)))
            items = [g(*(x[item if i in chosen else 0] for i, x in enumerate(batches))) for item in range(3)]
            assert_close(tuple(mapped), tuple(map(xp.stack, zip(*items, strict=True))))


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_and_its_gradient_are_programs_with_symbolic_extents(name, rng):
    f, arguments = layer(name, rng, "float32")
    free = {0, 2} if name in ("conv", "conv_transpose", "max_pool", "avg_pool") else {0}
    first = xp.spec([f"n{i}" if i in free else n for i, n in enumerate(arguments[0].shape)], "float32")
    for g in (lambda *x: (f(*x),), gradients_of(f, len(arguments))):
        program = xp.Program.parse(str(xp.trace(g, first, *arguments[1:])))
        assert_close(program(*arguments), tuple(g(*arguments)), 1e-5)
        for got, want in zip(replayed(g)(*arguments), g(*arguments), strict=True):
            assert_same(got, want)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", [name for name in LAYERS if name not in ("gelu", "cross_entropy")])
def test_a_layer_rounds_narrow_floats_once(name, dtype, rng):
    f, arguments = layer(name, rng, dtype)
    assert f(*arguments).dtype == dtype
    assert f(*arguments).tolist() == f(*(x.astype("float32") for x in arguments)).astype(dtype).tolist()


@pytest.mark.cpu
@pytest.mark.parametrize("name", LAYERS)
def test_no_setting_changes_a_bit_of_a_layer(name, rng):
    f, arguments = layer(name, rng, "float32")
    same_everywhere(lambda: (f(*arguments), *gradients_of(f, len(arguments))(*arguments)), threads=(1, 2))


X, W = np.ones((1, 4, 5)), np.ones((2, 4, 3))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.conv(X, W[:, :3]), ValueError, "conv: .* has 4 channels, but .* need 3"),
        (lambda: nn.conv(X, W, groups=4), ValueError, "conv: .* do not divide into 4 groups"),
        (lambda: nn.conv(X, W, np.ones(3)), ValueError, "conv: a bias .* 2 out channels"),
        (lambda: nn.conv(X, W, dilation=3), ValueError, "conv: a kernel .* does not fit"),
        (lambda: nn.conv(X, W, stride=0), ValueError, "conv: the stride is"),
        (lambda: nn.conv(X, W, padding=-1), ValueError, "conv: the padding is"),
        (lambda: nn.conv(X, W, stride=(1, 1)), ValueError, "conv: stride has 2 entries"),
        (lambda: nn.conv(X, W, stride=2, padding="same"), ValueError, "needs a stride of 1"),
        (lambda: nn.conv(X, W, padding="full"), ValueError, "conv: the padding cannot be 'full'"),
        (lambda: nn.conv(X[0, 0], W), ValueError, "conv: an input of shape"),
        (lambda: nn.conv(X.astype(int), W.astype(int)), TypeError, "conv: it needs real floats"),
        (lambda: nn.conv_transpose(X[:, :2], W, output_padding=1), ValueError, "output padding of 1"),
        (lambda: nn.conv_transpose(X[:, :2], W, padding=4), ValueError, "would give an extent of -1"),
        (lambda: nn.max_pool(X, 6), ValueError, "max_pool: a kernel .* does not fit"),
        (lambda: nn.max_pool(X, 2, padding=2), ValueError, "max_pool: the padding must be shorter"),
        (lambda: nn.avg_pool(X, 2, divisor_override=0), ValueError, "avg_pool: the divisor"),
        (lambda: nn.layer_norm(X, 4), ValueError, "layer_norm: .* does not end with"),
        (lambda: nn.layer_norm(X, 5, np.ones(1)), ValueError, "layer_norm: a weight or bias"),
        (lambda: nn.gelu(X, "fast"), ValueError, "gelu: approximate must be"),
        (lambda: nn.attention(X, W, W), ValueError, "attention: shapes"),
        (lambda: nn.attention(X, X, X, np.ones((4, 4), int)), TypeError, "attention: a mask must be"),
        (lambda: nn.attention(X, X, X, dropout_p=0.1), ValueError, "dropout_p must be 0"),
        (lambda: nn.cross_entropy(X[0], [0, 1, 2, 5]), IndexError, "cross_entropy: .* one of the 5 classes"),
        (lambda: nn.cross_entropy(X[0], [0, 1, 2, -1]), IndexError, "cross_entropy: .* one of the 5 classes"),
        (lambda: nn.cross_entropy(X[0], [0, 1]), ValueError, "cross_entropy: a target of"),
    ],
)
def test_a_mistake_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("seed", range(24))
def test_values_and_gradients_are_pytorchs(seed):
    torch = pytest.importorskip("torch")
    (x, w, b, how), (image, kernel, where), f = random_conv(seed), random_pool(seed), torch.nn.functional
    rank, classes = f"{1 + seed % 3}d", np.random.default_rng(seed).integers(3, size=image[:, 0].shape)
    smoothed = {"ignore_index": 1, "label_smoothing": 0.1}
    more = {"output_padding": tuple(stride - 1 for stride in how["stride"])}  # or no pixel may be left
    for ours, theirs, values, rest, options in [
        (nn.conv, getattr(f, f"conv{rank}"), (x, w, b), (), how),
        (nn.conv_transpose, getattr(f, f"conv_transpose{rank}"), (oracle.conv(x, w, **how), w), (), how | more),
        (nn.max_pool, getattr(f, f"max_pool{rank}"), (image,), (kernel,), where),
        (
            nn.avg_pool,
            getattr(f, f"avg_pool{rank}"),
            (image,),
            (kernel,),
            where | {"count_include_pad": seed % 4 < 2},
        ),
        (nn.layer_norm, f.layer_norm, (x,), (x.shape[1:],), {}),
        (nn.gelu, f.gelu, (x,), (), {"approximate": ["none", "tanh"][seed % 2]}),
        (nn.attention, f.scaled_dot_product_attention, (x, x / 2, -x), (), {"is_causal": seed % 2 == 1}),
        (
            nn.cross_entropy,
            lambda x, t, **o: f.cross_entropy(x, torch.tensor(t), **o),
            (image,),
            (classes,),
            smoothed,
        ),
    ]:
        tensors = [torch.tensor(v, requires_grad=True) for v in values]
        (expected := theirs(*tensors, *rest, **options)).square().sum().backward()
        call = functools.partial(lambda f, rest, options, *x: f(*x, *rest, **options), ours, rest, options)
        assert_close(call(*values), expected.detach().numpy(), 1e-9, ours.__name__)
        assert_close(
            gradients_of(call, len(values))(*values), tuple(t.grad.numpy() for t in tensors), 1e-9, ours.__name__
        )
