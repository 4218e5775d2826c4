"""Whole programs, written the way a scientist would write them and not for speed. bench/whole.py times them.

    python programs.py NAME MODULE RUNS FILE

runs one with that module for `np`, and pickles each run's seconds and the results.
"""

import importlib
import math
import pickle
import sys
import time
from collections.abc import Callable
from typing import Any

Results = tuple[Any, ...]
Program = Callable[[Any], Results]
PROGRAMS: dict[str, tuple[Program, float]] = {}


def program(tolerance: float = 1e-9) -> Callable[[Program], Program]:
    """Registers a program, whose error may be this fraction of each result's largest value."""

    def register(function: Program) -> Program:
        PROGRAMS[function.__name__] = function, tolerance
        return function

    return register


@program()
def lattice_flow(np: Any) -> Results:
    """Nine-speed lattice Boltzmann flow past a square post: rolls, masks and a short last axis."""
    rows, columns = 80, 240
    east = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1])
    north = np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
    share = np.array([16, 4, 4, 4, 4, 1, 1, 1, 1]) / 36
    post = np.zeros((rows, columns), bool)
    post[32:48, 50:66] = True
    f = share * (1 + 0.3 * east) * (1 + 0.01 * np.random.default_rng(0).random((rows, columns, 9)))
    for _ in range(60):
        for k, (e, n) in enumerate(zip(east, north, strict=True)):
            f[..., k] = np.roll(f[..., k], (n, e), axis=(0, 1))
        bounced = f[post][:, [0, 3, 4, 1, 2, 7, 8, 5, 6]]
        density = f.sum(axis=-1)
        u, v = (f * east).sum(axis=-1) / density, (f * north).sum(axis=-1) / density
        calm = np.empty_like(f)
        for k in range(9):
            along = east[k] * u + north[k] * v
            calm[..., k] = share[k] * density * (1 + 3 * along + 4.5 * along**2 - 1.5 * (u**2 + v**2))
        f += (calm - f) / 0.7
        f[post] = bounced
    return u, v


@program()
def pressure_box(np: Any) -> Results:
    """Jacobi sweeps on a small grid, with its edges set one at a time and a test for convergence."""
    n = 48
    y, x = np.mgrid[0 : 1 : n * 1j, 0 : 1 : n * 1j]
    source, p = np.cos(np.pi * x) * np.sin(2 * np.pi * y) / n**2, np.zeros((n, n))
    for sweep in range(7000):
        old = p.copy()
        p[1:-1, 1:-1] = (old[2:, 1:-1] + old[:-2, 1:-1] + old[1:-1, 2:] + old[1:-1, :-2] - source[1:-1, 1:-1]) / 4
        p[:, 0], p[:, -1] = p[:, 1], p[:, -2]
        p[0], p[-1] = p[1], 0
        if sweep % 20 == 0 and np.abs(p - old).max() < 1e-14:
            break
    return (p,)


@program()
def spectral_vortices(np: Any) -> Results:
    """Two-dimensional turbulence in a periodic box: nearly all FFTs."""
    n = 256
    k = np.fft.fftfreq(n, 1 / n)
    kx, ky = np.meshgrid(k, k)
    k2 = kx**2 + ky**2
    kept = (np.abs(kx) < n / 3) & (np.abs(ky) < n / 3)
    spin = np.fft.fft2(np.random.default_rng(2).normal(size=(n, n))) * np.exp(-k2 / 200)
    for _ in range(25):
        stream = spin / np.where(k2 == 0, 1, k2)
        u, v = np.fft.ifft2(1j * ky * stream).real, np.fft.ifft2(-1j * kx * stream).real
        carried = u * np.fft.ifft2(1j * kx * spin).real + v * np.fft.ifft2(1j * ky * spin).real
        spin = (spin - 0.05 * kept * np.fft.fft2(carried)) / (1 + 1e-5 * k2)
    return (np.fft.ifft2(spin).real,)


@program(1e-7)
def early_exercise(np: Any) -> Results:
    """Prices an American put by simulation, with a polynomial regression at each date."""
    dates, paths, strike, decay = 40, 40_000, 105.0, math.exp(-0.04 / 40)
    shocks = np.random.default_rng(3).standard_normal((dates, paths))
    price = 100 * np.exp(np.cumsum(0.00022 + 0.25 / math.sqrt(dates) * shocks, axis=0))
    worth = np.maximum(strike - price[-1], 0)
    for today in price[-2::-1]:
        worth *= decay
        gain = strike - today
        useful = gain > 0
        fit = np.polyfit(today[useful] / strike, worth[useful], 3)
        worth = np.where(useful & (gain > np.polyval(fit, today / strike)), gain, worth)
    return worth.mean() * decay, worth.std()


@program(1e-6)
def photo_filters(np: Any) -> Results:
    """Equalises a uint8 photograph through a table, blurs it, and paints its edges."""
    y, x = np.ogrid[:900, :1200]
    noise = np.random.default_rng(5).integers(0, 40, (900, 1200, 3))
    photo = (((x // 37 * 11 + y // 29 * 17) % 200)[..., None] + noise).astype(np.uint8)
    totals = []
    for level in (60, 90, 120):
        grey = (photo.astype(np.int32) @ np.array([77, 150, 29]) >> 8).astype(np.uint8)
        table = (np.cumsum(np.bincount(grey.ravel(), minlength=256)) * 255 // grey.size).astype(np.uint8)
        smooth = table[grey].astype(np.float32)
        for _ in range(2):
            wide = np.pad(smooth, ((2, 2), (0, 0)), mode="reflect")
            blurred: Any = sum(w / 16 * wide[i : i + len(smooth)] for i, w in enumerate((1, 4, 6, 4, 1)))
            smooth = blurred.T
        down, across = np.gradient(smooth)
        painted = photo.copy()
        painted[down**2 + across**2 > level] = (255, 0, 0)
        totals.append(painted.mean(axis=(0, 1)))
    return painted, np.array(totals)


@program()
def gas_collisions(np: Any) -> Results:
    """A thin gas: 20,000 particles move together, and each cell then collides random pairs one at a time."""
    np.random.seed(8)
    height, speed = np.random.random(20_000), np.random.normal(size=(3, 20_000))
    for _ in range(12):
        height = np.mod(height + 0.01 * speed[2], 1)
        for cell in range(20):
            inside = (height >= cell / 20) & (height < (cell + 1) / 20)
            count = np.sum(inside)
            local = [component[inside] for component in speed]
            for _ in range(count // 16):
                a, b = np.random.randint(count), np.random.randint(count)
                if np.sqrt(sum((v[a] - v[b]) ** 2 for v in local)) > 5 * np.random.random():
                    turn = np.cos(np.pi * np.random.random())
                    for v in local:
                        middle, half = (v[a] + v[b]) / 2, turn * (v[a] - v[b]) / 2
                        v[a], v[b] = middle + half, middle - half
            for component, v in zip(speed, local, strict=True):
                component[inside] = v
    return height, speed


@program()
def bayes_by_hand(np: Any) -> Results:
    """A Gaussian classifier that keeps its statistics as scalars, and loops over samples and features."""
    rng = np.random.default_rng(11)
    kinds = rng.integers(0, 8, 900)
    samples = rng.normal(size=(8, 40))[kinds] + rng.normal(size=(900, 40))
    fitted = [[(column.mean(), column.var()) for column in samples[kinds == kind].T] for kind in np.unique(kinds)]
    guesses = []
    for sample in samples[:500]:
        beliefs = []
        for kind, features in enumerate(fitted):
            belief = np.mean(kinds == kind)
            for value, (centre, spread) in zip(sample, features, strict=True):
                belief *= math.exp(-((value - centre) ** 2) / (2 * spread)) / math.sqrt(2 * math.pi * spread)
            beliefs.append(belief)
        guesses.append(np.argmax(beliefs))
    return (np.array(guesses),)


@program(1e-7)
def table_lookup_flight(np: Any) -> Results:
    """Integrates a falling body, reading the air's density from a fine table at every stage."""
    altitudes = np.linspace(0, 40_000, 20_001)
    densities = 1.2 * np.exp(-altitudes / 8000) * (1 + 0.02 * np.sin(altitudes / 500))

    def rates(s: Any) -> Any:
        drag = 1e-3 * np.interp(s[1], altitudes, densities) * np.linalg.norm(s[2:])
        return np.array([s[2], s[3], -drag * s[2], -9.8 - drag * s[3]])

    state, track = np.array([0, 38_000, 300, 0.0]), []
    for _ in range(7500):
        state = state + 0.02 * rates(state + 0.01 * rates(state))
        track.append(state)
    return (np.array(track),)


@program(1e-7)
def membrane(np: Any) -> Results:
    """Time steps with a dense operator that SciPy made, so that NumPy's arrays meet the module's in each one."""
    from scipy import linalg, special

    x = np.linspace(0, 1, 1000)
    operator = linalg.toeplitz(np.exp(-((x / 0.01) ** 2)) / 18)
    u = np.sin(9 * x)
    for _ in range(600):
        u = 0.9 * u + 0.1 * special.erf(operator @ u) + 0.01 * np.cos(u + x)
    return (u,)


@program()
def two_chemicals(np: Any) -> Results:
    """Reaction and diffusion, with both fields kept in one array of records."""
    cells = np.zeros((200, 200), [("food", float), ("yeast", float)])
    food, yeast = cells["food"], cells["yeast"]
    food[...] = 1
    yeast[80:120, 80:120] = 0.3 * np.random.default_rng(12).random((40, 40))

    def curvature(a: Any) -> Any:
        return a[2:, 1:-1] + a[:-2, 1:-1] + a[1:-1, 2:] + a[1:-1, :-2] - 4 * a[1:-1, 1:-1]

    a, b = food[1:-1, 1:-1], yeast[1:-1, 1:-1]
    for _ in range(250):
        eaten = a * b**2
        a += 0.2 * curvature(food) - eaten + 0.04 * (1 - a)
        b += 0.1 * curvature(yeast) + eaten - 0.1 * b
    return food, yeast


def no_arrays(np: Any) -> Results:
    """Arithmetic, lookups and calls of plain Python, with no types that the syntax gives away."""

    def fibonacci(n: int) -> int:
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    def pull(body: list[float], other: list[float], step: float) -> None:
        dx, dy = other[0] - body[0], other[1] - body[1]
        strength = step / (dx * dx + dy * dy + 0.1) ** 1.5
        body[2] += dx * strength
        body[3] += dy * strength

    bodies, counts = [[math.cos(k), math.sin(2 * k), 0.0, 0.0] for k in range(20)], dict[int, int]()
    for _ in range(500):
        for body in bodies:
            for other in bodies:
                pull(body, other, 0.001)
            body[0], body[1] = body[0] + body[2] * 0.001, body[1] + body[3] * 0.001
    for k in range(300_000):
        key = k * k % 1009
        counts[key] = counts.get(key, 0) + 1
    return fibonacci(27), bodies, sorted(counts.values())


if __name__ == "__main__":
    name, module, runs, file = sys.argv[1:]
    function = no_arrays if name == "no_arrays" else PROGRAMS[name][0]
    np, numpy, times = importlib.import_module(module), importlib.import_module("numpy"), []
    for _ in range(int(runs)):
        start = time.perf_counter()
        results = [numpy.asarray(result) for result in function(np)]
        times.append(time.perf_counter() - start)
    with open(file, "wb") as opened:
        pickle.dump((times, results), opened)
