"""`checkpoint` changes what reverse mode keeps, and no value."""

import sys

import numpy as np
import pytest

import fusible as xp
from derivatives import assert_close, check_first_order, check_second_order
from helpers import output_of


def network(wrap):
    def f(x, w):
        def block(state, *, power):
            return {
                "x": xp.tanh(state["x"] @ w) ** power,
                "sums": [*state["sums"], xp.sum(state["x"])],
                "kind": "tanh",
            }

        state = wrap(lambda state: wrap(block)(block(state, power=1), power=2))({"x": x, "sums": []})
        assert state["kind"] == "tanh"
        return xp.sum(state["x"]) * state["sums"][1]

    return f


TRANSFORMS = {
    "none": lambda f: f,
    "grad": lambda f: xp.value_and_grad(f, (0, 1)),
    "compiled grad": lambda f: xp.compile(xp.grad(f, 1)),
    "grad of compiled": lambda f: xp.grad(xp.compile(f), 1),
    "jvp": lambda f: lambda *x: xp.jvp(f, x, x),
    "hessian": xp.hessian,
    "mapped grad": lambda f: xp.vmap(xp.grad(f, 1), in_axes=(0, None)),
    "grad of mapped": lambda f: xp.grad(lambda x, w: xp.sum(xp.vmap(f, in_axes=(0, None))(x, w)), 1),
    "grad of scan": lambda f: xp.grad(lambda x, w: xp.scan(lambda s, row: (s + f(row, w), None), 0.0, x)[0], 1),
    "text": lambda f: (
        lambda *x: xp.grad(xp.Program.parse(str(xp.trace(f, xp.spec(("n", 3), "float64"), x[1]))))(*x)
    ),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_it_gives_what_the_plain_function_gives(name, rng):
    x, w = xp.asarray(rng.normal(size=(2, 3))), xp.asarray(rng.normal(size=(3, 3)))
    assert_close(TRANSFORMS[name](network(xp.checkpoint))(x, w), TRANSFORMS[name](network(lambda f: f))(x, w))


def test_its_derivatives_match_finite_differences(rng):
    arguments = [xp.asarray(rng.normal(size=shape) / 2) for shape in [(2, 3), (3, 3)]]
    check_first_order(network(xp.checkpoint), arguments, rng)
    check_second_order(network(xp.checkpoint), arguments, rng)


def test_the_function_runs_once_and_later_changes_do_not_reach_the_gradient():
    generator, gain = np.random.default_rng(0), xp.full(3, 2.0)
    _, pullback = xp.vjp(xp.checkpoint(lambda x: x * gain * generator.normal(size=3)), xp.ones(3))
    gain[...] = 5
    assert_close(pullback(xp.ones(3))[0], 2 * np.random.default_rng(0).normal(size=3))


def test_a_python_number_stays_one():
    scaled = xp.compile(lambda x, rate: x * xp.checkpoint(lambda rate: rate * 2)(rate))
    assert scaled(xp.ones(2, dtype="float32"), 0.5).dtype == xp.float32


def test_a_write_through_a_result_is_not_lost():
    def through_a_view(x):
        y = x * 1
        xp.checkpoint(lambda y: y[:1])(y)[...] = 0
        return xp.sum(y)

    def to_one_of_two(x):
        whole, _ = xp.checkpoint(lambda x: (y := x * 2, y[:1]))(x)
        whole[0] = 0

    assert xp.grad(through_a_view)(xp.ones(2)).tolist() == [0, 1]
    with pytest.raises(ValueError, match="read-only"):
        xp.grad(to_one_of_two)(xp.ones(2))


def test_nan_in_what_is_not_used_stays_out():
    x = xp.asarray([-1.0, 4.0])
    assert xp.grad(lambda x: xp.checkpoint(xp.sqrt)(x)[1])(x).tolist() == [0, 0.25]
    assert xp.grad(lambda x: xp.checkpoint(lambda y: y[1] * 1)(xp.sqrt(x)))(x).tolist() == [0, 0.25]


PEAKS = """
import re

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])

def loss(wrap):
    def block(x, w):
        for _ in range(8):
            x = xp.tanh(x @ w)
        return x

    def f(w, x):
        for _ in range(8):
            x = wrap(block)(x, w)
        return xp.sum(x)

    return f

w, x = xp.eye(8), xp.ones((32768, 8))
start = peak()
kept = loss(xp.checkpoint)
for gradient in xp.grad(kept), xp.compile(xp.grad(kept)), xp.grad(xp.compile(kept)), xp.grad(loss(lambda f: f)):
    xp.eval(gradient(w, x))
    print(peak() - start)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
def test_peak_memory_falls():
    *checkpointed, plain = map(int, output_of(PEAKS).split())
    assert max(checkpointed) < plain / 2
