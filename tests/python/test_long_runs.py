"""Long loops, deep graphs and huge arrays. Each runs in a process of its own, whose resident memory shows leaks
that `stats` would not."""

import pytest

from helpers import output_of

# Runs `step` in four equal rounds, and prints how the last two differ from the two that warmed the caches up.
ROUNDS = """
    import resource

    def measure():
        resident = int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize()
        return np.array([resident, xp.stats()["kernels_compiled"]])

    def repeat(step, steps):
        for i in range(steps):
            if i == steps // 2:
                warm = measure()
            step(i)
        grown, compiled = measure() - warm
        print("flat" if grown < 4 << 20 else f"grew {grown} bytes", compiled)
"""

LOOPS = {
    "a million steps with no eval": """
    x, a, b = xp.zeros(100, dtype=xp.int64), xp.arange(100) * 2 + 1, 7
    def step(i):
        global x
        x = x * a + b
    repeat(step, 1_000_000)
    power = lambda a: pow(a, 1_000_000, 2**64 * (a - 1))
    print(x.astype(xp.uint64).tolist()[1:] == [b * (power(a) - 1) // (a - 1) % 2**64 for a in range(3, 200, 2)])
    """,
    "training": """
    rng = np.random.default_rng(0)
    x, best = xp.asarray(rng.normal(size=(32, 4))), xp.asarray(rng.normal(size=4))
    y, w, speed = xp.tanh(x @ best), xp.zeros(4), xp.zeros(4)
    slope = xp.grad(lambda w, rows: xp.mean((xp.tanh(x[rows] @ w) - y[rows]) ** 2))
    def step(i):
        global w, speed
        speed = 0.9 * speed + slope(w, slice(i % 16, i % 16 + 16))
        w = w - 0.1 / (1 + i / 1e5) * speed
    repeat(step, 20_000)
    print(np.allclose(w, best))
    """,
    "element writes": """
    x = xp.zeros(1000) + 0
    def step(i):
        x[i % 1000] = x[(i - 1) % 1000] + 1
    repeat(step, 1_000_000)
    print(x.tolist() == list(range(999_001, 1_000_001)))
    """,
    "ever new shapes and scalars": """
    import random
    random.seed(0)
    wrong = 0
    def step(i):
        global wrong
        rows, columns = random.randint(1, 300), random.randint(1, 300)
        x = xp.reshape(xp.arange(rows * columns), (rows, columns))
        got = xp.sum(xp.max(x * (i + 1) - xp.arange(columns), axis=0) + i // 3)
        wrong += int(got) != columns * ((rows - 1) * columns * (i + 1) + i // 3) + i * columns * (columns - 1) // 2
    repeat(step, 16_000)
    print(wrong == 0)
    """,
}


@pytest.mark.parametrize("loop", LOOPS)
def test_long_loop_keeps_flat_memory_stops_compiling_and_is_right(loop):
    assert output_of(ROUNDS + LOOPS[loop]) == "flat 0\nTrue"


# A stack this small overflows long before a million frames.
ON_A_SMALL_STACK = """
    import threading
    threading.stack_size(512 << 10)
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    print(xp.stats()["live_bytes"])
"""

CHAINS = {
    "ops": """
    def work():
        x = xp.arange(3)
        for _ in range(1_000_000):
            x = x + 1
        print(x.tolist() == [1_000_000, 1_000_001, 1_000_002])
    """,
    "views": """
    def work():
        x = base = xp.arange(1_000_003) * 1
        for _ in range(1_000_000):
            x = x[1:]
        x[0] = -1
        print(x.tolist() == [-1, 1_000_001, 1_000_002] and int(base[-3]) == -1)
    """,
    "a tape": """
    def chain(x):
        for _ in range(1_000_000):
            x = -x
        return xp.sum(x)
    def work():
        print(xp.grad(chain)(xp.ones(2)).tolist() == [1, 1])
    """,
    "views on a tape": """
    def chain(x):
        for _ in range(200_000):
            x = x[::-1]
        return x[0]
    def work():
        print(xp.grad(chain)(xp.ones(2)).tolist() == [1, 0])
    """,
    "a program": """
    def chain(x):
        for _ in range(200_000):
            x = x + 1
        return x
    def work():
        print(xp.compile(chain)(xp.arange(2)).tolist() == [200_000, 200_001])
    """,
}


@pytest.mark.parametrize("chain", CHAINS)
def test_deep_chain_evaluates_and_is_freed(chain):
    assert output_of(CHAINS[chain] + ON_A_SMALL_STACK) == "True\n0"


def test_generated_values_past_32_bit_indices_reduce_exactly():
    script = """
    n = 2**32 + 77
    print(int(xp.sum(xp.arange(n))) == n * (n - 1) // 2 - 2**64, int(xp.count_nonzero(xp.arange(n) > 5)) == n - 6)
    """
    assert output_of(script) == "True True"


def test_stored_array_past_32_bit_indices_is_indexed_written_and_reduced():
    script = """
    n = 2**32 + 2**20
    x = xp.asarray(np.zeros(n, "uint8"), copy=False)  # pages that are never written take no memory
    places = [5, 2**31 + 1, 2**32 - 1, 2**32 + 5, n - 1]
    x[xp.asarray(places)] = xp.asarray([1, 2, 3, 4, 5], dtype=xp.uint8)
    x[2**32 + 6] = 9
    x[2**32 + 7 : 2**32 + 10] += 1
    assert xp.take(x, xp.asarray(places)).tolist() == [int(x[i]) for i in places] == [1, 2, 3, 4, 5]
    assert x[5 :: 2**32].tolist() == [1, 4] and x[::-1][:: 2**20].tolist()[:3] == [5, 3, 0]
    assert int(xp.sum(x)) == 27 and int(xp.argmax(x)) == 2**32 + 6
    rows = x.reshape(-1, 2**20)
    assert xp.max(rows, axis=1)[-2:].tolist() == [3, 9] and rows[:, 5].tolist() == [1] + [0] * 4095 + [4]
    assert xp.max(rows, axis=0)[:8].tolist() == [0, 2, 0, 0, 0, 4, 9, 1]
    print(xp.nonzero(x)[0].tolist() == sorted(places + list(range(2**32 + 6, 2**32 + 10))))
    """
    assert output_of(script) == "True"
