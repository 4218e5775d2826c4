"""Workloads with the awkward shapes that real programs have. Run them with `measure.py --workloads shapes`."""

from typing import Any

import numpy as np

from workloads import N, Results, Workload, collector, put, repeat, uniform

WORKLOADS: dict[str, Workload] = {}
workload = collector(WORKLOADS)


@workload(lambda rng, s: [uniform(rng, (N * s // 4, 3), np.float32)])
def unit_vectors(xp: Any, p: Any) -> Results:
    """A short, odd inner axis."""
    return (p / xp.sqrt(xp.sum(p * p, axis=-1, keepdims=True)),)


@workload(lambda rng, s: [rng.integers(0, 256, (2048 * s, 2048, 3), dtype=np.uint8)])
def grayscale(xp: Any, image: Any) -> Results:
    """Interleaved channels of narrow integers."""
    red, green, blue = (xp.astype(image[..., channel], xp.int32) for channel in range(3))
    return (xp.astype((77 * red + 150 * green + 29 * blue) >> 8, xp.uint8),)


@workload(lambda rng, s: [uniform(rng, (64 * s, 48, 55, 55), np.float32)], 1e-4)
def batch_norm(xp: Any, x: Any) -> Results:
    """A reduction over several axes, around one that is kept."""
    centred = x - xp.mean(x, axis=(0, 2, 3), keepdims=True)
    return (centred / xp.sqrt(xp.mean(centred * centred, axis=(0, 2, 3), keepdims=True) + 1e-5),)


@workload(lambda rng, s: [uniform(rng, (512 * s, 125, 129), np.float32, -1, 1)])
def middle_range(xp: Any, x: Any) -> Results:
    """Two reductions over a middle axis, with an odd inner one."""
    return (xp.max(x, axis=1) - xp.min(x, axis=1),)


@workload(lambda rng, s: [uniform(rng, N * s // 2, np.float32).view(np.complex64) for _ in range(2)])
def wiener_filter(xp: Any, signal: Any, response: Any) -> Results:
    """Complex numbers."""
    return (signal * xp.conj(response) * (1 / (xp.real(response) ** 2 + xp.imag(response) ** 2 + 0.1)),)


@workload(lambda rng, s: [uniform(rng, (50_000, 64), np.float32), *rng.integers(0, 50_000, (2, 65536 * s))])
def embedding_scores(xp: Any, table: Any, users: Any, items: Any) -> Results:
    """Gathers of rows, into a reduction."""
    return (xp.sum(table[users] * table[items], axis=-1),)


@workload(lambda rng, s: [uniform(rng, (2048 * s, 2047), np.float64)])
def biharmonic(xp: Any, u: Any) -> Results:
    """A stencil of a stencil."""

    def laplacian(v: Any) -> Any:
        return v[2:, 1:-1] + v[:-2, 1:-1] + v[1:-1, 2:] + v[1:-1, :-2] - 4 * v[1:-1, 1:-1]

    return (u[2:-2, 2:-2] - 0.01 * laplacian(laplacian(u)),)


@workload(lambda rng, s: [uniform(rng, (1024 * s, 2048), np.float32, 0, 1) for _ in range(2)])
def gray_scott(xp: Any, u: Any, v: Any) -> Results:
    """Periodic stencils, written with roll."""

    def laplacian(z: Any) -> Any:
        return (
            xp.roll(z, 1, axis=0) + xp.roll(z, -1, axis=0) + xp.roll(z, 1, axis=1) + xp.roll(z, -1, axis=1) - 4 * z
        )

    reaction = u * v * v
    return u + 0.16 * laplacian(u) - reaction + 0.035 * (1 - u), v + 0.08 * laplacian(v) + reaction - 0.1 * v


@workload(lambda rng, s: [uniform(rng, N * s // 16, np.float64, -1, 1)], 1e-10)
def many_live_values(xp: Any, x: Any) -> Results:
    """Forty Chebyshev polynomials, all needed until the end: more than there are registers."""
    basis = [x, 2 * x * x - 1]
    while len(basis) < 40:
        basis.append(2 * x * basis[-1] - basis[-2])
    total = x + 50
    for low, high in zip(basis[:20], basis[:19:-1], strict=True):
        total = total + low * high
    return (total,)


@workload(lambda rng, s: [uniform(rng, N * s // 32, np.float32) for _ in range(2)], 1e-4)
def damped_spring(xp: Any, x: Any, v: Any) -> Results:
    """A loop of 560 ops."""
    for _ in range(80):
        v = v - 0.01 * (x * 0.5 + 0.2 * v)
        x = x + 0.01 * v
    return x, v


def picture(rng: np.random.Generator, *shape: int) -> list[Any]:
    return [rng.integers(0, 256, shape, dtype=np.uint8)]


@workload(lambda rng, s: picture(rng, 3000 * s, 4000))
def sharpen(xp: Any, grey: Any) -> Results:
    """A stencil on bytes, in 16 bits."""
    g = xp.astype(grey, xp.int16)
    sharp = 5 * g[1:-1, 1:-1] - g[2:, 1:-1] - g[:-2, 1:-1] - g[1:-1, 2:] - g[1:-1, :-2]
    return (xp.astype(xp.clip(sharp, 0, 255), xp.uint8),)


@workload(lambda rng, s: picture(rng, 2048 * s, 2048, 3))
def luma_chroma(xp: Any, image: Any) -> Results:
    """Channels that are split, mixed and joined again."""
    r, g, b = (xp.astype(image[..., channel], xp.int32) for channel in range(3))
    planes = 77 * r + 150 * g + 29 * b, 128 * b - 43 * r - 85 * g + 32768, 128 * r - 107 * g - 21 * b + 32768
    return (xp.stack([xp.astype(plane >> 8, xp.uint8) for plane in planes], axis=-1),)


@workload(lambda rng, s: picture(rng, 4096 * s, 4096))
def thumbnail(xp: Any, grey: Any) -> Results:
    """Subsampling, and a quarter turn."""
    g = xp.astype(grey, xp.int16)
    half = (g[::2, ::2] + g[::2, 1::2] + g[1::2, ::2] + g[1::2, 1::2] + 2) >> 2
    return (xp.asarray(xp.flip(xp.astype(half, xp.uint8).T, axis=0), copy=True),)


@workload(lambda rng, s: [uniform(rng, (2048 * s, 2048), np.float32) for _ in range(2)], 1e-4)
def wave_steps(xp: Any, before: Any, now: Any) -> Results:
    """Twelve time steps that each write the inside of a grid, and then its edge."""

    def step(state: Results) -> Results:
        before, now = state
        bend = now[2:, 1:-1] + now[:-2, 1:-1] + now[1:-1, 2:] + now[1:-1, :-2] - 4 * now[1:-1, 1:-1]
        after = put(xp.zeros_like(now), np.s_[1:-1, 1:-1], 2 * now[1:-1, 1:-1] - before[1:-1, 1:-1] + 0.2 * bend)
        return now, put(after, np.s_[:, 0], now[:, 1])

    return tuple(repeat(step, (before, now), 12))


@workload(lambda rng, s: [rng.integers(0, 2, (4096 * s, 4096), dtype=np.uint8)])
def game_of_life(xp: Any, cells: Any) -> Results:
    """Eight periodic time steps on bytes."""

    def step(cells: Any) -> Any:
        rows = cells + xp.roll(cells, 1, axis=0) + xp.roll(cells, -1, axis=0)
        around = rows + xp.roll(rows, 1, axis=1) + xp.roll(rows, -1, axis=1) - cells
        return xp.astype((around == 3) | ((around == 2) & (cells == 1)), xp.uint8)

    return (repeat(step, cells, 8),)
