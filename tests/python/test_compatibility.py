"""Files that a release wrote still load, and give NumPy's values. Those in data/ are never edited or made again."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import fusible as xp
import layer_oracles as layers
from helpers import DTYPES, assert_same, struct_ops
from oracles import IN_NUMPY

DATA = Path(__file__).parent / "data"
ROOT = Path(__file__).parents[2]
RELEASE = DATA / "0.1.0"
X = np.array([[1.5, -2, 0.25, 3], [4, 0.5, -1, 2], [-0.75, 2.5, 3.5, 1], [2, 1.25, 0.75, -3], [1, 3, 2, 0.125]])
GRID = np.arange(12.0).reshape(3, 4)


def forms(file):
    """The program as it is saved, as this release would save it, and after the passes."""
    loaded = xp.Program.load(file)
    return loaded, xp.Program.parse(str(loaded)), loaded.optimize()


def assert_close(got, want, note):
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape), note
    if want.dtype.kind in "fc":
        limit = 256 * np.finfo(want.dtype).eps
        scale = np.abs(want[np.isfinite(want)]).max(initial=0)
        np.testing.assert_allclose(got, want, rtol=limit, atol=limit * scale, err_msg=note)
    else:
        assert_same(got, want, note)


# ---- what each program computes, in NumPy


def reductions(x):
    row = np.sort(x[0])
    yield from (x.sum(), x.sum((1, 0), "float32", keepdims=True), x, x.prod(0), x.prod(-1, complex, keepdims=True))
    yield from (x.mean(1), x.var(0, ddof=1), x.std(1, ddof=0.5, keepdims=True), x.min(0), x.max(keepdims=True))
    yield from (x.argmin(), x.argmax(1, keepdims=True), (x > 0).all(0), (x > 0).any(1), x.cumsum(0), x.cumprod(1))
    yield from (np.sort(x, 0), -np.sort(-x), x.argsort(), (-x).argsort(0))
    yield from (row.searchsorted(x), row.searchsorted(x, "right"))


def indexing(x):
    rows, updated, scattered, added = [2, 0, -1], x.copy(), x.copy(), x.copy()
    updated[1:, ::-2], updated[0, 0] = x[:-1, :2], 7
    scattered[rows] = x[:3]
    added[rows, 1] += 0.5
    yield from (x[-1, 2], x[4:0:-2, None, 1:], x[..., 0], x[:0], x.T.reshape(2, -1), x.reshape(-1, 2, 2), x.ravel())
    yield from (x[None].transpose(2, 0, 1), np.broadcast_to(x[0], x.shape), updated)
    yield from (np.vstack([x, x[1:]]), np.hstack([x, x > 0]), x[rows], x[rows, rows], x[[0, -1]], np.sort(x))
    yield from (scattered, added, x.clip(-1, 1), x.clip(0), x.clip(None, x[0]), x, x.astype("int8"), x, x @ x.T)


def creation(x):
    yield from (np.full(x.shape, 7, "int8"), x[[0, 0]], 1j, np.ones_like(x[1:], bool), np.arange(5))
    yield from (np.arange(1, -2, -0.25, "float32"), np.linspace(0, 1, 5))
    yield from (np.linspace(1j, 2, 4, endpoint=False, dtype="complex64"), np.eye(2, 4, -1, "uint8"))


def linalg(x):
    """Factors whose signs are free are multiplied out again in the program."""
    la, a, gram = np.linalg, x[:4], x.T @ x
    yield from (la.cholesky(gram), la.cholesky(gram).T, la.det(a), *la.slogdet(a), la.inv(a))
    yield from (la.pinv(x), la.pinv(x, 0.5), la.solve(a, x.T))
    yield from (la.solve(np.tril(a), x.T), la.solve(np.triu(a, 1) + np.eye(4), x.T))
    yield from (la.eigvalsh(gram) + 0j, a + 0j, la.eigvalsh(gram), gram)
    yield from (x, abs(la.qr(x).R), np.eye(5), x, la.svdvals(x), x, np.eye(5))


def fourier(x):
    fft, z = np.fft, x + 1j * x[::-1]
    yield from (fft.fft(z), fft.fft(z, axis=0, norm="ortho"), fft.ifft(z), fft.ifft(z, norm="forward"))
    yield from (fft.rfft(x, axis=0), fft.rfft(x, norm="forward"), fft.irfft(z), fft.irfft(z, 7, norm="ortho"))


def gradients(x):
    """Only derivatives make `adjugate`, `quiet`, reversed running totals and a clamped scatter."""
    a, inverse = x[:4], np.linalg.inv(x.T @ x)
    yield from (
        np.linalg.det(a) * np.linalg.inv(a).T,
        np.linalg.inv(a).T,
        np.tril(inverse) - np.eye(4) * inverse / 2,
    )
    yield np.broadcast_to([[5.0], [4], [3], [2], [1]], x.shape)
    yield from (x.cumprod(1)[:, ::-1].cumsum(1)[:, ::-1] / x, x.prod(1, keepdims=True) / x)
    yield np.broadcast_to([[1.0], [0], [0], [0], [2]], x.shape)


def control(x):
    yield from (4 * x, np.sin(3 * x), 3, x**4, x.sum(0), x[::-1].cumsum(0)[::-1] - x)
    yield from (8 * x, [(x * k).max() if (x * k).sum() > 9 else (x * k).min() for k in (1, 2, 4)])


def scalars(x, rate, count, turn):
    single = x.astype("float32")
    yield from (single * rate, single * (rate / 3 + count), single * turn, rate**2, count // 2, rate > 1)
    yield from (x * 1e-320, x - np.inf, x * np.nan, -abs(x), x * (1 - 2j), x + 1e30)
    yield from (np.full(x.shape, 2**64 - 1, "uint64"), x <= 0)


@pytest.mark.parametrize("model", [reductions, indexing, creation, linalg, fourier, gradients, control, scalars])
def test_saved_program_gives_numpys_values(model):
    arguments = (X, 1.5, 7, 2j) if model is scalars else (X,)
    for program in forms(RELEASE / f"{model.__name__}.fus"):
        for position, (got, want) in enumerate(zip(program(*arguments), model(*arguments), strict=True)):
            assert_close(got, want, f"result {position}")


def test_saved_elementwise_ops_give_numpys_values():
    arguments = {
        "unit": np.array([0.125, 0.25, 0.5, 0.875]),
        "wide": np.array([-2.5, -0.75, 0.5, 3.25]),
        "large": np.array([1.5, 2.0, 7.25, 3.0]),
        "odd": np.array([np.nan, np.inf, -np.inf, 1]),
        "i": np.int32([12, 0, -7, 3]),
        "j": np.int32([8, 2, 0, 3]),
        "z": np.array([1 + 2j, -3j, 0.5, -1 - 1j]),
    }
    file = RELEASE / "elementwise.fus"
    calls = re.findall(r"= (\w+)\((.*)\)", file.read_text())
    for program in forms(file):
        for got, (op, operands) in zip(program(*arguments.values()), calls, strict=True):
            assert_close(got, IN_NUMPY[op](*(arguments[name] for name in operands.split(", "))), op)


def test_saved_custom_rule_and_stop_gradient_decide_the_gradient():
    for program in forms(RELEASE / "custom_vjp.fus"):
        value, gradient = xp.value_and_grad(program)(X)
        assert_close(value, np.sum(2 * X * X), "value")
        assert_close(gradient, X * np.cos(X), "gradient")


def test_typed_program_with_every_construct_gives_its_values():
    expected = [
        np.float32([-13, 1, -9, 1]),
        np.float64([[9], [12]]),
        np.int8([[7, -1], [7, -1], [7, 5]]),
        np.uint8([9, 9]),
        np.float64([0, 0.25, 0.5, 0.75]),
        np.eye(2, k=1, dtype=bool),
        np.ones(3, bool),
        np.complex64(2 + 1j),
        np.float32([5, 5]),
        np.float32(27),
        np.float32(22),
        np.float32([19, 12, 1]),
        np.int16(1),
        1.0,
        np.float16([np.nan, np.nan, -np.inf, -0.0]),
    ]
    for program in forms(DATA / "every_construct.fus"):
        results = program(np.float32([[1, 2], [3, 4], [5, 6]]), 2.0, 5, 1j, np.uint8([1, 2]))
        for got, want in zip(results, expected, strict=True):
            assert_same(got, want)
        assert np.asarray(results[-1]).view("uint16").tolist() == [0x7E00, 0xFE01, 0xFC00, 0x8000]


def test_saved_top_k_gives_numpys_values():
    expected = -np.sort(-X)[:, :2], np.argsort(-X)[:, :2], np.sort(X, 0)[:3], np.argsort(X, 0)[:3]
    expected += (np.median(X, 0),)
    for program in forms(DATA / "top_k.fus"):
        for got, want in zip(program(X), expected, strict=True):
            assert_same(got, want)


def test_saved_layers_give_numpys_values():
    image, w = X.reshape(1, 2, 10), X[:2].reshape(2, 2, 2)
    y, pooled = layers.conv(image, w, 2, 1, 3), layers.max_pool(image, (3,), 2, 1)
    expected = [y, layers.conv(image, w[:, :1], groups=2), layers.conv_transpose(image, w, 2, 1, 1)]
    expected += [layers.conv_input(y, w, (10,), 2, 1, 3), layers.conv_weight(image, layers.conv(image, w), (2,))]
    expected += [layers.max_pool(image, (3,), ceil_mode=True), layers.max_unpool(pooled, image, (3,), 2, 1)]
    expected += [layers.avg_pool(image, (3,), 2, 1, False, False), layers.avg_pool(image, (2,), divisor_override=3)]
    expected += [layers.avg_unpool(pooled, image, (2,)), np.lib.stride_tricks.sliding_window_view(X, 2, 0)]
    expected += [X * [[1], [2], [2], [2], [1]]]
    for name in ["multiply", "maximum", "minimum", "fmax", "fmin", "bitwise_and", "bitwise_or", "bitwise_xor"]:
        expected.append(target := X.astype(int if "_" in name else float))
        getattr(np, name).at(target, [4, 0, 4], target[:3].copy())
    for program in forms(DATA / "layers.fus"):
        for position, (got, want) in enumerate(zip(program(X), expected, strict=True)):
            assert_close(got, want, f"result {position}")


def test_a_program_of_format_2_opens_with_its_weights():
    table = np.arange(100.0).reshape(10, 10)
    pickled = pickle.loads((DATA / "program_v2.pickle").read_bytes())
    for program in (*forms(DATA / "format2.fus"), pickled):
        plain, turned, narrow, longer = program(np.ones(3))
        assert_same(plain, table)
        assert_same(turned, table.T)
        assert (narrow.dtype, narrow.tolist(), longer.shape) == (xp.bfloat16, [1.5, -np.inf], (7,))


def test_every_op_and_keyword_is_in_a_saved_program():
    saved = "\n".join(file.read_text() for file in DATA.rglob("*.fus"))
    ops = {*xp._core.elementwise_names, *struct_ops()}
    assert ops - set(re.findall(r"= (\w+)\(", saved)) == {"recip"}  # it is never written
    rows = re.findall(
        r"^\| (`.*`) \|.*\| ?(.*)\|$",
        (ROOT / "docs/programs.md").read_text().partition("### Ops")[2].partition("### Bodies")[0]
        + re.sub(r"(?m)[^|]*\|$", "", (ROOT / "docs/linalg.md").read_text().partition("## In programs")[2]),
        re.MULTILINE,
    )
    documented = {keyword for _, keywords in rows for keyword in re.findall(r"`(\w+)", keywords)}
    assert {"keepdims", "unit_diagonal"} <= documented <= set(re.findall(r"(\w+)=", saved))


# ---- arrays, as constants, .npy files and pickles


def extremes(dtype):
    if dtype == "bool":
        return np.array([True, False])
    if np.dtype(dtype).kind in "iu":
        return np.array([np.iinfo(dtype).min, 1, np.iinfo(dtype).max], dtype)
    info = np.finfo(dtype)
    finite = [info.min, -0.0, info.smallest_subnormal, 0.1, 1 + info.eps, info.max]
    return np.array([*finite, np.inf, -np.inf, np.nan, -np.nan], info.dtype).view(dtype)


ARRAYS = {dtype: extremes(dtype) for dtype in DTYPES} | {
    "scalar": np.array(2.5, "float32"),
    "empty": np.ones((0, 3), "int16"),
    "transposed": GRID.T,
}


def assert_same_bytes(got, want):
    got = np.asarray(got)
    assert (got.dtype, got.shape, got.tobytes()) == (want.dtype, want.shape, want.tobytes())


def test_saved_constants_keep_every_bit():
    expected = [*ARRAYS.values(), GRID[::-1, ::2], np.broadcast_to(GRID[1], (2, 4))]
    for program in forms(RELEASE / "constants.fus"):
        for got, want in zip(program(), expected, strict=True):
            assert_same_bytes(got, want)


@pytest.mark.parametrize("name", ARRAYS)
def test_saved_npy_file_loads_here_and_in_numpy(name):
    for load in (xp.load, np.load):
        assert_same_bytes(load(RELEASE / f"{name}.npy"), ARRAYS[name])


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_saved_pickle_loads(protocol):
    loaded = pickle.loads((RELEASE / f"protocol{protocol}.pickle").read_bytes())
    for name, want in ARRAYS.items():
        assert isinstance(loaded[name], xp.Array)
        assert_same_bytes(loaded[name], want)
    assert xp._core.is_scalar(loaded["scalar"])


def test_a_pickled_program_opens():
    text = "fusible 1 program(x: float64[n]) { y = multiply(x, 2) return y }"
    stored = b"\x80\x02cfusible\nProgram\n)\x81V" + text.encode() + b"\nb."
    assert pickle.loads(stored)(np.ones(2)).tolist() == [2, 2]
