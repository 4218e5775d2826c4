"""Work that NVRTC would take long over is cut into pieces, which repeat and change no bit."""

import pytest
from gpus import assert_agrees, on_gpu

import fusible as xp
from helpers import counting


def repeated(step, steps):
    def loop(x):
        for _ in range(steps):
            x = step(x)
        return x

    return loop


@pytest.mark.parametrize(
    ("step", "shape"),
    [
        (lambda x: xp.tanh(x * 1.1), (9001,)),
        (lambda x: x - xp.sum(x) / 100, (50,)),
        (lambda x: xp.softmax(x, axis=1), (200, 30)),
    ],
)
def test_a_loop_compiles_a_few_short_kernels(step, shape, rng):
    values = rng.normal(size=shape)
    result = repeated(step, 100)(on_gpu(values))
    with counting() as growth:
        xp.eval(result)
    assert growth["kernels_compiled"] <= 6 < growth["kernels_launched"]
    assert_agrees(repeated(step, 100), values)


def test_pieces_pass_on_values_of_every_kind_and_may_run_in_place(rng):
    def work(x, order):
        is_low, count, start = x < 0, order.astype("int32") * 3, x[order]
        later = repeated(lambda x: xp.tanh(x + start), 40)(x)
        x[::2] = xp.where(is_low, later, count + x)[::2]
        return x, xp.sum(later * count)

    assert_agrees(work, rng.normal(size=9001), rng.permutation(9001))


def test_many_library_calls_are_close_to_the_cpus(rng):
    assert_agrees(repeated(lambda x: 2 + xp.sin(x) / 8, 100), rng.normal(size=99).astype("float32"), ulps=4)
