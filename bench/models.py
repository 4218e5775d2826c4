"""Machine-learning workloads on a CPU: Fusible against eager PyTorch and jax.jit.

The weights are random, and nothing is downloaded. The models are the same array code for every library, but each
library brings its own layer norm, attention, convolution and pooling where it has them. Each runs in its own
process. Results are checked against PyTorch's. A cell is the best of several calls, since a shared machine only
adds time. The ratio is the fastest peer's time over the better of Fusible's two, eager and under `compile`. Run
it on idle cores: PyTorch's spinning threads make it ten or more times slower beside another program.

    python models.py [--rows gpt2_decode,cnn_step] [--libraries fusible,torch] [--memory] [--profile]
"""

import argparse
import math
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from model_libraries import LIBRARIES, Fusible, Plain, each, leaves

# ---- Models


def noise(rng: np.random.Generator, *shape: int, scale: float = 0.02) -> Any:
    return (rng.random(shape, dtype=np.float32) - 0.5) * np.float32(scale * 12**0.5)


def transformer_weights(rng: np.random.Generator, layers: int, width: int, vocabulary: int, positions: Any) -> Any:
    def dense(inputs: int, outputs: int) -> Any:
        return [noise(rng, inputs, outputs), noise(rng, outputs)]

    def norm() -> Any:
        return [1 + noise(rng, width), noise(rng, width)]

    blocks = [
        {"norm1": norm(), "qkv": dense(width, 3 * width), "out": dense(width, width), "norm2": norm(),
         "up": dense(width, 4 * width), "down": dense(4 * width, width)}
        for _ in range(layers)
    ]  # fmt: skip
    tables = {"tokens": noise(rng, vocabulary, width), "positions": noise(rng, positions, width)}
    return {"blocks": blocks, "norm": norm(), **tables}


def dense(x: Any, layer: Any) -> Any:
    return x @ layer[0] + layer[1]


def transformer(
    lib: Plain,
    w: Any,
    tokens: Any,
    positions: Any,
    heads: int,
    visible: Any,
    gelu: Any,
    cache: Any = None,
    at: Any = None,
) -> Any:
    """The last hidden states. With a cache, there is one token, and its keys and values are written at `at`."""
    x = w["tokens"][tokens] + w["positions"][positions]
    batch, length, width = x.shape
    for i, block in enumerate(w["blocks"]):
        qkv = dense(lib.layer_norm(x, *block["norm1"]), block["qkv"])
        q, k, v = (
            qkv[..., j * width : (j + 1) * width].reshape(batch, length, heads, -1).swapaxes(1, 2) for j in range(3)
        )
        if cache is not None:
            k, v = cache[i] = [
                lib.put(old, np.s_[:, :, at], new[:, :, 0]) for old, new in zip(cache[i], (k, v), strict=True)
            ]
        x = x + dense(lib.attend(q, k, v, visible).swapaxes(1, 2).reshape(batch, length, width), block["out"])
        x = x + dense(gelu(dense(lib.layer_norm(x, *block["norm2"]), block["up"])), block["down"])
    return lib.layer_norm(x, *w["norm"])


def training(lib: Plain, loss: Any, weights: Any, *batch: Any) -> Any:
    """A step of Adam, which gives the loss, and the running mean of the gradients for the check."""

    def step(w: Any, m: Any, v: Any, *batch: Any) -> Any:
        value, g = lib.value_and_grad(loss)(w, *batch)
        m = each(lambda m, g: 0.9 * m + 0.1 * g, m, g)
        v = each(lambda v, g: 0.999 * v + 0.001 * g * g, v, g)
        return value, each(lambda w, m, v: w - 1e-4 * m / (lib.xp.sqrt(v) + 1e-8), w, m, v), m, v

    step, batch = lib.jit(step), each(lib.array, batch)
    state = each(lib.array, [weights, each(np.zeros_like, weights), each(np.zeros_like, weights)])

    def run() -> Any:
        value, *state[:] = step(*state, *batch)
        lib.wait([value, state])
        return value, state[1]

    return run


def call(lib: Plain, f: Any, *arguments: Any) -> Any:
    f, arguments = lib.jit(f), each(lib.array, arguments)
    return lambda: f(*arguments)


# ---- Rows. Each gives a function to time, whose first result is checked.


def gpt2_prefill(lib: Plain, rng: np.random.Generator) -> Any:
    """128 tokens through 3 of GPT-2's blocks."""

    def f(w: Any, tokens: Any, positions: Any, visible: Any) -> Any:
        return transformer(lib, w, tokens, positions, 12, visible, lib.gelu_tanh)[:, -1] @ w["tokens"].T

    w = transformer_weights(rng, 3, 768, 8192, 128)
    return call(lib, f, w, rng.integers(8192, size=(1, 128)), np.arange(128), np.tri(128, dtype=bool))


def gpt2_decode(lib: Plain, rng: np.random.Generator, batch: int = 1) -> Any:
    """One token, with a cache of 1,024 positions."""

    def f(w: Any, cache: Any, token: Any, at: Any, places: Any) -> Any:
        hidden = transformer(lib, w, token, at[None], 12, (places <= at)[None], lib.gelu_tanh, cache, at)
        return hidden[:, -1] @ w["tokens"].T, cache

    f, w = lib.jit(f, donate=(1,)), each(lib.array, transformer_weights(rng, 3, 768, 8192, 1024))
    cache = [[lib.array(noise(rng, batch, 12, 1024, 64, scale=0.5)) for _ in "kv"] for _ in range(3)]
    rest = each(lib.array, [rng.integers(8192, size=(batch, 1)), np.array(900), np.arange(1024)])

    def run() -> Any:
        logits, cache[:] = f(w, cache, *rest)
        lib.wait([logits, cache])
        return logits

    return run


def gpt2_decode_4(lib: Plain, rng: np.random.Generator) -> Any:
    return gpt2_decode(lib, rng, batch=4)


def bert_encoder(lib: Plain, rng: np.random.Generator, batch: int = 8, length: int = 128) -> Any:
    """Padded sentences through 3 of MiniLM's blocks."""

    def f(w: Any, tokens: Any, positions: Any, visible: Any) -> Any:
        return transformer(lib, w, tokens, positions, 12, visible, lib.gelu_erf).mean(axis=1)

    visible = np.arange(length) < rng.integers(length // 2, length, size=(batch, 1, 1, 1))
    w = transformer_weights(rng, 3, 384, 4096, 128)
    return call(lib, f, w, rng.integers(4096, size=(batch, length)), np.arange(length), visible)


def bert_query(lib: Plain, rng: np.random.Generator) -> Any:
    return bert_encoder(lib, rng, batch=1, length=16)


def transformer_step(
    lib: Plain, rng: np.random.Generator, batch: int = 32, length: int = 32, layers: int = 2, width: int = 256
) -> Any:
    """Learning the next token, in a vocabulary of 4,096."""

    def loss(w: Any, tokens: Any, labels: Any, positions: Any, visible: Any) -> Any:
        logits = transformer(lib, w, tokens, positions, width // 64, visible, lib.gelu_tanh) @ w["tokens"].T
        return lib.cross_entropy(logits.reshape(-1, 4096), labels.reshape(-1))

    w = transformer_weights(rng, layers, width, 4096, length)
    tokens, labels = rng.integers(4096, size=(2, batch, length))
    return training(lib, loss, w, tokens, labels, np.arange(length), np.tri(length, dtype=bool))


def finetune_step(lib: Plain, rng: np.random.Generator) -> Any:
    """One of GPT-2's blocks, on short sentences."""
    return transformer_step(lib, rng, batch=16, length=16, layers=1, width=768)


def cnn_step(lib: Plain, rng: np.random.Generator) -> Any:
    """32 images of 32 x 32 through three convolutions, each with ReLU and pooling."""

    def loss(w: Any, x: Any, labels: Any) -> Any:
        for filters, bias in w[:-1]:
            x = lib.pool(lib.relu(lib.conv(x, filters) + bias))
        return lib.cross_entropy(dense(x.reshape(32, -1), w[-1]), labels)

    w = [[noise(rng, 3, 3, a, b, scale=(9 * a) ** -0.5), noise(rng, b)] for a, b in ((3, 32), (32, 64), (64, 128))]
    w.append([noise(rng, 2048, 10), noise(rng, 10)])
    return training(lib, loss, w, noise(rng, 32, 32, 32, 3, scale=1), rng.integers(10, size=32))


def lstm_step(lib: Plain, rng: np.random.Generator) -> Any:
    """An LSTM of width 128 over 64 steps, for a batch of 32."""

    def loss(w: Any, x: Any, labels: Any, start: Any) -> Any:
        def cell(state: Any, driven: Any) -> Any:
            gates = driven + state[0] @ w["hidden"]
            i, f, o, g = (gates[:, j * 128 : (j + 1) * 128] for j in range(4))
            c = lib.sigmoid(f) * state[1] + lib.sigmoid(i) * lib.xp.tanh(g)
            return lib.sigmoid(o) * lib.xp.tanh(c), c

        return lib.cross_entropy(dense(lib.recur(cell, (start, start), dense(x, w["in"]))[0], w["out"]), labels)

    w = {"in": [noise(rng, 64, 512, scale=0.1), noise(rng, 512)], "hidden": noise(rng, 128, 512, scale=0.1),
         "out": [noise(rng, 128, 10), noise(rng, 10)]}  # fmt: skip
    return training(
        lib, loss, w, noise(rng, 64, 32, 64, scale=1), rng.integers(10, size=32), np.zeros((32, 128), "f")
    )


def wave_gradient(lib: Plain, rng: np.random.Generator) -> Any:
    """The gradient in the wave speed of 100 steps on a 256 x 256 grid, each written to the interior."""

    def loss(speed: Any, start: Any) -> Any:
        def step(state: Any) -> Any:
            old, u = state
            bend = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
            new = 2 * u[1:-1, 1:-1] - old[1:-1, 1:-1] + speed * speed * bend
            return u, lib.put(lib.xp.zeros_like(u), np.s_[1:-1, 1:-1], new)

        return (lib.repeat(step, (start, start), 100)[1] ** 2).sum()

    bump = np.exp(-(np.linspace(-8, 8, 256, dtype="f") ** 2) / 2)
    start = np.outer(bump, bump) + noise(rng, 256, 256)
    return call(lib, lib.value_and_grad(loss), 0.5 + noise(rng, 254, 254), start)


def fit_jacobian(lib: Plain, rng: np.random.Generator) -> Any:
    """The Jacobian of 4,000 residuals in 4 parameters, as Gauss-Newton needs. The peers use forward mode."""

    def residuals(p: Any, t: Any, y: Any) -> Any:
        return p[0] * lib.xp.exp(-p[1] * t) * lib.xp.cos(p[2] * t + p[3]) - y

    t = np.linspace(0, 5, 4000, dtype="f")
    return call(lib, lib.jacobian(residuals), np.array([1, 0.3, 2, 0.1], "f"), t, noise(rng, 4000))


ROWS = {f.__name__: f for f in (gpt2_prefill, gpt2_decode, gpt2_decode_4, bert_encoder, bert_query,
                                transformer_step, finetune_step, cnn_step, lstm_step, wave_gradient,
                                fit_jacobian)}  # fmt: skip

# ---- Measuring


def peak_mib() -> float:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def measure(lib: Plain, row: Any, options: argparse.Namespace) -> Any:
    before = peak_mib()
    run = ROWS[row](lib, np.random.default_rng(0))
    first = run()
    lib.wait(first)
    first = [lib.host(x) for x in leaves(first)]
    times: list[float] = []
    end = time.perf_counter() + options.seconds
    while len(times) < 2 or time.perf_counter() < end:
        start = time.perf_counter()
        lib.wait(run())
        times.append(time.perf_counter() - start)
    if options.profile and isinstance(lib, Fusible):
        with lib.xp.profile() as profile:
            lib.wait(run())
        print(f"\n{row}, {type(lib).__name__}\n{profile}")
    return {"ms": min(times) * 1e3, "mib": peak_mib() - before, "result": first}


def in_a_process(library: str, rows: Any, options: argparse.Namespace) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "rows")
        flags = [
            "--libraries",
            library,
            "--rows",
            ",".join(rows),
            "--seconds",
            str(options.seconds),
            "--to",
            str(file),
        ]
        subprocess.run([sys.executable, __file__, *flags, *["--profile"] * options.profile], check=True)
        return pickle.loads(file.read_bytes())


def agrees(results: Any, expected: Any) -> bool:
    return all(
        a.shape == b.shape and np.linalg.norm(a - b) <= 2e-3 * np.linalg.norm(b)
        for a, b in zip(results, expected, strict=True)
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", default=",".join(ROWS))
    parser.add_argument("--libraries", default=",".join(LIBRARIES))
    parser.add_argument("--seconds", type=float, default=0.5, help="to spend timing each cell")
    parser.add_argument(
        "--memory", action="store_true", help="a process for each cell, and its growth in peak memory"
    )
    parser.add_argument("--profile", action="store_true", help="print Fusible's profile of each row")
    parser.add_argument("--to", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    rows, libraries = options.rows.split(","), options.libraries.split(",")
    if options.to:
        lib = LIBRARIES[libraries[0]]()
        options.to.write_bytes(pickle.dumps({row: measure(lib, row, options) for row in rows}))
        return 0

    table: dict[str, Any] = {library: {} for library in libraries}
    for library in libraries:
        for group in [[row] for row in rows] if options.memory else [rows]:
            table[library] |= in_a_process(library, group, options)
    ratios, wrong = {}, []
    print(f"{'milliseconds':18}" + "".join(f"{library:>11}" for library in libraries) + "      ratio")
    for row in rows:
        cells = {library: table[library][row] for library in libraries}
        expected = cells.get("torch", cells[libraries[0]])["result"]
        wrong += [f"{row} ({library})" for library, cell in cells.items() if not agrees(cell["result"], expected)]
        peers = [cells[library]["ms"] for library in ("torch", "jax") if library in cells]
        ours = [cells[library]["ms"] for library in ("fusible", "compiled") if library in cells]
        ratios[row] = min(peers) / min(ours) if peers and ours else math.nan
        print(f"{row:18}" + "".join(f"{cell['ms']:11.3f}" for cell in cells.values()) + f"{ratios[row]:10.3g}x")
        if options.memory:
            print(f"{'  peak MiB':18}" + "".join(f"{cell['mib']:11.0f}" for cell in cells.values()))
    worst, mean = min(ratios, key=ratios.__getitem__), math.exp(statistics.fmean(map(math.log, ratios.values())))
    verdict = f"WRONG: {', '.join(wrong)}" if wrong else "all results agree"
    print(f"geometric mean {mean:.3g}x, worst {ratios[worst]:.3g}x ({worst}); {verdict}")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
