"""Random mixtures of ops, views and writes give the same answers under every transform."""

import copy
import random

import numpy as np
import pytest

import fusible as xp
from derivatives import assert_close, check_first_order, check_second_order
from helpers import replayed

SHAPES = [(3, 4), (4,), (2, 3, 2)]


def random_index(choose, shape):
    index = []
    for extent in shape:
        start = choose.randrange(extent)
        index += [None] * (choose.random() < 0.1)
        index.append(choose.choice([start, slice(None), slice(start, None), slice(start, None, -1), np.s_[::2]]))
    return (*index[: choose.randint(0, len(index))], ...)


def fitted(choose, pool, shape):
    """A member of the pool that broadcasts to `shape`, or else the mean of one."""
    x = choose.choice(pool)
    fits = x.ndim <= len(shape) and all(a in (1, b) for a, b in zip(x.shape[::-1], shape[::-1], strict=False))
    return x if fits else x.mean()


def random_view(choose, lib, x):
    kind = choose.randrange(4)
    if kind == 0:
        return lib.permute_dims(x, choose.sample(range(x.ndim), x.ndim))
    if kind == 1:
        return x.reshape(choose.choice([(-1,), (1, -1), (-1, 2) if x.size % 2 == 0 else (-1, 1)]))
    return x[random_index(choose, x.shape)]


def random_value(choose, lib, pool, x):
    y, kind = fitted(choose, pool, x.shape), choose.randrange(7)
    if kind == 0:
        return lib.where(x > 0.123, lib.sqrt(x + 0.5), y)
    if kind == 1:
        return lib.tanh(x.mT @ x) if x.ndim > 1 else x * y
    if kind == 2:
        return choose.choice([lib.mean, lib.var, lib.max])(x, axis=choose.randrange(x.ndim), keepdims=True)
    if kind == 3:
        return lib.zeros(x.shape) if choose.random() < 0.5 else lib.asarray(np.full(x.shape, 0.3))
    return [lib.sin(x) - y, x / (2 + y * y), lib.tanh(x * y)][kind - 4]


def random_function(seed, lib=xp):
    first_choices = random.Random(seed)

    def f(*arguments):
        choose = copy.copy(first_choices)
        pool = [x.copy() for x in arguments]
        for _ in range(14):
            x, kind = choose.choice(pool), choose.random()
            if kind < 0.3:
                view = random_view(choose, lib, x)
                pool.append(view if view.ndim else view[None])
            elif kind < 0.6:
                pool.append(random_value(choose, lib, pool, x).copy())
            else:
                index = random_index(choose, x.shape)
                value = fitted(choose, pool, x[index].shape)
                if kind < 0.75:
                    x[index] = value.copy() if lib is np else value
                elif kind < 0.8:
                    x[index] = 0.75
                elif kind < 0.9:
                    x[index] *= lib.cos(value)
                else:
                    x -= fitted(choose, pool, x.shape)
        return sum((x * lib.cos(lib.arange(x.size) + i).reshape(x.shape)).mean() for i, x in enumerate(pool))

    return f


@pytest.mark.parametrize("seed", range(80))
def test_transforms_agree_on_a_random_function(seed):
    rng, f = np.random.default_rng(seed), random_function(seed)
    batches = [xp.asarray(rng.uniform(-1, 1, (2, *shape))) for shape in SHAPES]
    arguments = [batch[0] for batch in batches]
    assert_close(f(*arguments), random_function(seed, np)(*map(np.array, arguments)))
    check_first_order(f, arguments, rng)

    both = xp.value_and_grad(f, (0, 1, 2))
    expected = both(*arguments)
    assert_close(replayed(both)(*arguments), expected)
    assert_close(xp.value_and_grad(replayed(f), (0, 1, 2))(*arguments), expected)

    axes = [0 if (seed % 7 + 1) >> i & 1 else None for i in range(3)]
    mapped = [batch if axis == 0 else batch[0] for batch, axis in zip(batches, axes, strict=True)]
    second = both(*(batch[1 if axis == 0 else 0] for batch, axis in zip(batches, axes, strict=True)))
    stacked = xp.tree_map(lambda a, b: np.stack([np.asarray(a), np.asarray(b)]), expected, second)
    assert_close(xp.vmap(f, axes)(*mapped), stacked[0])
    assert_close(xp.vmap(both, axes)(*mapped), stacked)
    assert_close(replayed(xp.vmap(f, axes))(*mapped), stacked[0])
    if seed % 8 == 0:
        check_second_order(f, arguments, rng)
        check_first_order(xp.vmap(f, axes), mapped, rng)
