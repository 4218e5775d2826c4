"""Writes to part of an array that stay pending, and the time steps that they make."""

import os

import numpy as np
import pytest

import fusible as xp
import fusible.numpy as fnp
from helpers import BACKENDS, assert_same, computed, counting, output_of, settings
from random_programs.simulations import Simulation

pytestmark = pytest.mark.cpu

SIDE = 600
GRID_BYTES = 8 * SIDE**2


def smoothed(u):
    return 0.2 * (u[1:-1, 1:-1] + u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])


def step(u):
    u[1:-1, 1:-1] = smoothed(u)
    u[:, 0], u[:, -1] = u[:, 1], 0
    u[0], u[-1] = u[-2], u[1]
    u[7, 7] = 1


@pytest.fixture
def grid(rng):
    return rng.random((SIDE, SIDE))


@pytest.mark.parametrize("seed", range(int(os.environ.get("SIMULATIONS", "120"))))
def test_a_random_simulation_has_the_bits_of_numpy(seed):
    simulation = Simulation(seed)
    expected = simulation.run(np)
    with settings(BACKENDS[-1 - (seed % 7 == 0) * (seed % len(BACKENDS))], threads=(2, 1, 3, 5)[seed % 4]):
        results = simulation.run(fnp if seed % 3 == 0 else xp)
        for place in np.random.default_rng(seed).permutation(len(results)):
            assert_same(results[place], expected[place], f"result {place}")


def test_a_step_and_its_boundary_are_one_kernel_with_no_temporary(grid):
    u = computed(grid)
    with counting() as grew:
        step(u)
        xp.eval(u)
    assert (grew["kernels_launched"], grew["bytes_allocated"]) == (1, GRID_BYTES)
    step(grid)
    assert_same(u, grid)


def test_many_steps_are_one_kernel_on_two_buffers(grid):
    u = computed(grid)
    with counting() as grew:
        for _ in range(12):
            step(u)
        xp.eval(u)
    assert (grew["kernels_launched"], grew["bytes_allocated"]) == (1, GRID_BYTES)
    for _ in range(12):
        step(grid)
    assert_same(u, grid)


def test_steps_between_two_arrays_allocate_nothing(grid):
    def run(a, b):
        for _ in range(10):
            b[1:-1, 1:-1] = smoothed(a)
            a[1:-1, 1:-1] = smoothed(b)

    a, b, other = computed(grid), computed(grid), grid.copy()
    with counting() as grew:
        run(a, b)
        xp.eval(a, b)
    assert (grew["kernels_launched"], grew["bytes_allocated"]) == (1, 0)
    run(grid, other)
    assert_same(a, grid)
    assert_same(b, other)


def test_red_and_black_squares_are_written_in_place(grid):
    def run(u):
        for i, j in (1, 1), (2, 2), (1, 2), (2, 1):
            rows, columns = slice(i, -1, 2), slice(j, -1, 2)
            u[rows, columns] = u[i - 1 : -2 : 2, columns] + u[i + 1 :: 2, columns] - u[rows, j - 1 : -2 : 2]

    u = computed(grid)
    with counting() as grew:
        run(u)
        xp.eval(u)
    assert grew["bytes_allocated"] == 0
    run(grid)
    assert_same(u, grid)


def test_a_steady_loop_stops_planning(rng):
    u = computed(rng.random((100, 100)))
    for _ in range(300):
        step(u)
    with counting() as grew:
        for _ in range(600):
            step(u)
    assert grew["plans_made"] == 0


def test_a_window_that_slides_makes_no_plan_for_each_place(rng):
    signal, expected = rng.random(20_000), np.zeros(20_300)
    x, total = computed(signal), computed(expected)
    with counting() as grew:
        for shift in range(300):
            total[shift : shift + 20_000] += x * shift
            expected[shift : shift + 20_000] += signal * shift
        xp.eval(total)
    assert grew["plans_made"] <= 3
    assert_same(total, expected)


def test_pending_probes_do_not_keep_a_grid_for_each_step(grid):
    u, energies, rows = computed(grid), [], []
    with counting() as grew:
        for _ in range(15):
            step(u)
            energies.append(xp.max(u * u))
            rows.append(u[5] * 2)
        xp.eval(u)
    assert grew["bytes_allocated"] < 3 * GRID_BYTES
    for energy, row in zip(energies, rows, strict=True):
        step(grid)
        assert (float(energy), row.tolist()) == ((grid * grid).max(), (grid[5] * 2).tolist())


def test_a_pending_write_does_not_see_later_changes_to_numpys_memory(grid):
    u, source = computed(np.zeros_like(grid)), grid.copy()
    u[1:] = xp.asarray(source, copy=False)[1:]
    u[0] = xp.asarray(source, copy=False)[0]
    source[...] = -1
    assert_same(u, grid)


def test_steps_of_a_grid_that_pins_much_memory_still_run_together():
    script = """
    u = xp.asarray(np.ones((4200, 4200)))
    before = xp.stats()["kernels_launched"]
    for _ in range(6):
        u[1:-1] = u[2:] + u[:-2]
    print(float(u[2000, 9]), xp.stats()["kernels_launched"] - before)
    """
    assert output_of(script) == "64.0 1"


# ---- under transforms

STEPS, WIDTH = 200, 256
HISTORY_BYTES = 8 * STEPS * WIDTH


def filled(rate):
    history = xp.zeros((STEPS, WIDTH))
    for t in range(STEPS):
        history[t] = rate * t
    return history.sum()


def recurring(rate):
    history = xp.zeros((STEPS, WIDTH))
    history[0] = rate
    for t in range(1, STEPS):
        before = history[t - 1]
        history[t] += before * rate
    return history.sum()


def scattered(rate):
    history = xp.zeros((STEPS, WIDTH))
    history[0] = rate
    for t in xp.arange(1, STEPS):
        history[t[None]] = history[t[None] - 1] * rate
    return history.sum()


def scanned(rate):
    def turn(history, t):
        history = history.copy()
        history[t] = rate * t
        return history, None

    return xp.scan(turn, xp.zeros((STEPS, WIDTH)), xp.arange(STEPS))[0].sum()


@pytest.mark.parametrize(
    ("f", "slope"), [(filled, 19_900), (recurring, 20_100), (scattered, 20_100), (scanned, 19_900)]
)
@pytest.mark.parametrize("wrap", [lambda f: f, xp.compile], ids=["direct", "compiled"])
def test_a_gradient_through_a_loop_of_writes_moves_only_what_they_change(f, slope, wrap):
    gradient = wrap(xp.grad(f))
    gradient(xp.ones(WIDTH))
    with counting() as grew:
        result = np.asarray(gradient(xp.ones(WIDTH)))
    assert_same(result, np.full(WIDTH, float(slope)))
    assert grew["bytes_allocated"] <= 40 * HISTORY_BYTES  # a copy at each write would take 200


@pytest.mark.parametrize("f", [filled, scanned])
def test_so_do_the_loop_itself_and_its_tangent(f):
    with counting() as grew:
        value, tangent = xp.jvp(f, (xp.ones(WIDTH),), (xp.full(WIDTH, 2.0),))
        assert (float(f(xp.ones(WIDTH))), float(tangent)) == (float(value), 2 * float(value))
    assert float(value) == WIDTH * sum(range(STEPS))
    assert grew["bytes_allocated"] <= 20 * HISTORY_BYTES


def test_so_does_a_traced_while_loop_which_leaves_its_argument_alone():
    def turn(state):
        t, history = state[0], state[1].copy()
        history[t] = t
        return t + 1, history

    start = computed(np.full((STEPS, WIDTH), -1.0))
    program = xp.trace(lambda history: xp.while_loop(lambda state: state[0] < STEPS, turn, (0, history))[1], start)
    with counting() as grew:
        result = np.asarray(program(start))
    assert_same(result, np.arange(float(STEPS)).repeat(WIDTH).reshape(STEPS, WIDTH))
    assert_same(start, np.full((STEPS, WIDTH), -1.0))
    assert grew["bytes_allocated"] <= 5 * HISTORY_BYTES


def test_a_write_under_grad_does_not_change_what_the_tape_needs():
    def f(x):
        u = x.copy()
        u[0] = u[1] * u[2]
        squares = u * u
        u[1:] = xp.sin(u[:-1])
        earlier = u[3:5]
        product = earlier[0] * earlier[1]
        u[3] = 5.0
        return (squares * u).sum() + product + earlier[0] * x[0]

    x, h = np.linspace(0.5, 2, 40), 1e-6
    slopes = [(float(f(xp.asarray(x + h * e))) - float(f(xp.asarray(x - h * e)))) / (2 * h) for e in np.eye(40)]
    np.testing.assert_allclose(xp.grad(f)(xp.asarray(x)), slopes, atol=1e-7)
    np.testing.assert_allclose(xp.jvp(f, (xp.asarray(x),), (xp.ones(40),))[1], sum(slopes), atol=1e-5)
