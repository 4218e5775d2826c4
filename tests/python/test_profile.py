import inspect
import threading

import numpy as np
import pytest

import fusible as xp


def here():
    return f"{__file__}:{inspect.currentframe().f_back.f_lineno}"


def test_each_kernel_has_its_line_bytes_and_time():
    x = xp.asarray(np.ones(100_000))
    with xp.profile() as profile:
        for _ in range(3):
            y, made = xp.exp(x) * 2, here()
            _, forced = np.asarray(y), here()
    (kernel,) = profile.kernels
    assert (kernel.ops, kernel.source, kernel.calls, kernel.bytes) == ("exp multiply", made, 3, 3 * 1_600_000)
    assert kernel.bandwidth == kernel.bytes / kernel.seconds
    (evaluation,) = profile.evaluations
    assert (evaluation.cause, evaluation.source, evaluation.calls) == ("values were needed", forced, 3)
    assert evaluation.seconds >= kernel.seconds > 0
    assert "exp multiply" in str(profile)
    assert "values were needed" in str(profile)


@pytest.mark.cpu
@pytest.mark.plans
def test_evaluations_say_what_forced_them():
    theirs = np.ones(10)
    x, shared = xp.asarray(np.ones(10_000)), xp.asarray(theirs, copy=False)
    with xp.profile() as profile:
        pending = x[:10] * 2
        x[:5] = 0
        shared + pending
        for _ in range(2000):
            x = x + 1
        xp.eval(x)
    assert {evaluation.cause for evaluation in profile.evaluations} == {
        "an operand was overwritten",
        "part of an array was written",
        "an operand is shared memory",
        "many ops were pending",
        "eval",
    }


def test_library_calls_and_other_threads_are_listed():
    x = xp.asarray(np.ones((50, 50)))
    with xp.profile() as profile:
        worker = threading.Thread(target=lambda: xp.sort(x @ x))
        worker.start()
        worker.join()
    assert {kernel.ops for kernel in profile.kernels} == {"matmul", "sort"}
    assert all(kernel.source.startswith(__file__) for kernel in profile.kernels)


def test_profiles_do_not_nest_and_an_error_ends_one():
    with pytest.raises(ValueError, match="already running"), xp.profile(), xp.profile():
        pass
    with xp.profile() as profile:
        pass
    assert (profile.kernels, profile.evaluations) == ([], [])


def test_the_profile_of_a_compiled_function_names_the_lines_inside_it():
    def layers(x):
        y = x @ x
        return xp.scan(lambda c, _: (c @ x, None), y, length=2)[0]

    compiled, x, first = xp.compile(layers), xp.eye(64) * 2, layers.__code__.co_firstlineno
    xp.eval(x, compiled(x))
    with xp.profile() as profile:
        compiled(x), compiled(x)
    products = {row.source: row.calls for row in profile.kernels if "matmul" in row.ops}
    assert products == {f"{__file__}:{first + 1}": 2, f"{__file__}:{first + 2}": 4}
