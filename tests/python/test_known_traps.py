"""Small inputs on which other array libraries have been reported to go wrong, with the right values.

Values come from Python integers, mpmath, the standard's special cases or derivation. "Convention"
marks one that only Fusible's own semantics force.
"""

import math

import mpmath
import numpy as np
import pytest

import fusible as xp

pytestmark = pytest.mark.usefixtures("backend")

inf, nan = math.inf, math.nan
N = 67  # repeats: with 1 to 64 lanes, an array gets both a vector body and a tail


def rep(values, dtype):
    return xp.asarray(list(values) * N, dtype=dtype)


def same(result, expected, dtype):
    """Exact: dtype, shape, values, NaN positions and the sign of every zero."""
    got, want = np.asarray(result), np.asarray(expected, dtype=dtype)
    np.testing.assert_array_equal(got, want, strict=True)
    if want.dtype.kind == "f":
        np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


def close(result, expected, rtol):
    np.testing.assert_allclose(np.asarray(result), expected, rtol=rtol, atol=0)


def exact(function, values):
    with mpmath.workprec(300):
        return [float(function(mpmath.mpf(float(v)))) for v in values]


# ---- gcd and lcm


def test_gcd_is_positive_for_negative_and_minimum_operands():
    a, b = [-32768, 24, -32768, -45, -9, 0], [24, -32768, 32767, -75, 0, 0]
    same(xp.gcd(rep(a, xp.int16), rep(b, xp.int16)), [8, 8, 1, 15, 9, 0] * N, "int16")


def test_gcd_of_minimum_integer_terminates():
    a, b = [-(2**31), 10, -(2**31)], [10, -(2**31), -1]
    same(xp.gcd(rep(a, xp.int32), rep(b, xp.int32)), [2, 2, 1] * N, "int32")


def test_lcm_of_minimum_integer_wraps_without_trapping():
    # Convention: an odd multiple of 2**63 is 2**63 modulo 2**64.
    a, b = rep([-(2**63)] * 3, xp.int64), rep([3, 7, 11], xp.int64)
    same(xp.lcm(a, b), [-(2**63)] * 3 * N, "int64")


def test_lcm_overflow_wraps_with_no_final_abs():
    # Convention: lcm(199, 211) = 41989, and 41989 - 2**16 = -23547.
    a, b = rep([199, -199], xp.int16), rep([211, 211], xp.int16)
    same(xp.lcm(a, b), [-23547, -23547] * N, "int16")


# ---- floor_divide and remainder


def test_integer_floor_divide_rounds_down_for_every_int8_pair():
    a, b = range(-128, 128), [q for q in range(-128, 128) if q not in (0, -1)]
    got = xp.asarray([[p] for p in a], dtype=xp.int8) // xp.asarray(b, dtype=xp.int8)
    same(got, [[p // q for q in b] for p in a], "int8")


def test_integer_remainder_has_the_sign_of_the_divisor():
    x = rep([-23, 23, -14, 0], xp.int64)
    same(x % 7, [5, 2, 0, 0] * N, "int64")
    same(x % -7, [-2, -5, 0, 0] * N, "int64")


def test_minimum_integer_floor_divided_by_minus_one_wraps():
    # Convention: the true quotient does not fit.
    for name, low in (("int32", -(2**31)), ("int64", -(2**63))):
        x = rep([17, low, low + 1], getattr(xp, name))
        for divisor in (-1, xp.full_like(x, -1)):
            same(x // divisor, [-17, low, -(low + 1)] * N, name)


def test_minimum_integer_modulo_minus_one_is_zero():
    for name, low in (("int32", -(2**31)), ("int64", -(2**63))):
        x = rep([17, low, low + 1], getattr(xp, name))
        for divisor in (-1, xp.full_like(x, -1)):
            same(x % divisor, [0, 0, 0] * N, name)


def test_floor_divide_by_infinity_follows_the_standard():
    # For opposite signs the standard prefers -0.0 to Python's -1.0.
    a, b = rep([6.5, -6.5, 6.5, -6.5], xp.float64), rep([inf, inf, -inf, -inf], xp.float64)
    same(a // b, [0.0, -0.0, -0.0, 0.0] * N, "float64")


def test_remainder_by_infinity_follows_the_standard():
    a = rep([2.25, -2.25, 2.25, -2.25, inf], xp.float32)
    b = rep([inf, inf, -inf, -inf, inf], xp.float32)
    same(a % b, [2.25, inf, -inf, -2.25, nan] * N, "float32")


def test_remainder_survives_an_overflowing_quotient():
    # 2**1000 / (3 * 2**-100) is not finite; 2**1100 mod 3 is 1.
    a, b = rep([2.0**1000], xp.float64), rep([3 * 2.0**-100], xp.float64)
    same(a % b, [2.0**-100] * N, "float64")


def test_zero_remainder_has_the_sign_of_the_divisor():
    a, b = rep([-6.0, 6.0, -0.0, 0.0], xp.float64), rep([3.0, -3.0, 3.0, -3.0], xp.float64)
    same(a % b, [0.0, -0.0, 0.0, -0.0] * N, "float64")


# ---- pow and rpow


def test_integer_power_is_exact_beyond_53_bits():
    a, b = [3, -7, 94906267, -1, 0], [39, 21, 2, 2**53 + 1, 0]
    want = [3**39, -(7**21), 94906267**2, -1, 1]
    same(rep(a, xp.int64) ** rep(b, xp.int64), want * N, "int64")


def test_power_one_half_is_not_sqrt_at_negative_zero_and_infinity():
    # The standard's special cases for pow; sqrt gives -0.0 and NaN.
    same(rep([16.0, -0.0, -inf], xp.float64) ** 0.5, [4.0, 0.0, inf] * N, "float64")


def test_zero_to_the_zero_is_one_inside_a_log():
    a, b = rep([0.0, inf, nan, -1.0], xp.float64), rep([0.0, 0.0, 0.0, 2.0], xp.float64)
    same(xp.log(a**b), [0.0] * 4 * N, "float64")


# ---- reciprocal and division


def test_reciprocal_is_correctly_rounded_in_every_lane():
    x = np.arange(1, 1000, dtype="float32")  # rounding twice via float64 is harmless for division
    same(xp.reciprocal(xp.asarray(x)), [1 / int(v) for v in x], "float32")


def test_reciprocal_and_log_do_not_flush_subnormals():
    x = rep([2.0**-127, 2.0**127], xp.float32)
    same(xp.reciprocal(x), [2.0**127, 2.0**-127] * N, "float32")
    close(xp.log(x), [-127 * math.log(2), 127 * math.log(2)] * N, 5e-7)


def test_reciprocal_of_complex_zero_is_infinite_like_division():
    # Convention: C Annex G. The standard asks only that reciprocal behaves as 1.0 / x.
    z = rep([0j], xp.complex64)
    assert np.isinf(np.asarray(1.0 / z)).all()
    assert np.isinf(np.asarray(xp.reciprocal(z))).all()


def test_reciprocal_of_complex_infinity_is_zero():
    # Convention: C Annex G.
    z = rep([complex(-inf, 2), complex(3, inf)], xp.complex128)
    same(xp.reciprocal(z), [0j, 0j] * N, "complex128")


def test_complex_reciprocal_does_not_overflow_in_the_squared_modulus():
    z = rep([(3 + 4j) * 2.0**90, (3 + 4j) * 2.0**-90], xp.complex64)
    for got in (xp.reciprocal(z), xp.ones_like(z) / z):
        close(got, [(0.12 - 0.16j) * 2.0**-90, (0.12 - 0.16j) * 2.0**90] * N, 5e-7)


def test_divide_by_scalar_is_not_multiply_by_reciprocal():
    for name, d in (("float32", 41), ("float64", 49)):
        x = xp.asarray([float(d * k) for k in range(1, 200)], dtype=getattr(xp, name))
        same(x / d, range(1, 200), name)


# ---- Python scalars that do not fit the dtype (all three are conventions: NumPy 2)


def test_comparison_with_out_of_range_scalar_uses_its_true_value():
    x = xp.asarray([0, 44, 255], dtype=xp.uint8)
    same(x < 300, [True] * 3, "bool")
    same(x == 300, [False] * 3, "bool")
    same(x > -1, [True] * 3, "bool")


def test_arithmetic_with_out_of_range_scalar_raises():
    with pytest.raises(OverflowError):
        np.asarray(xp.asarray([90, -90], dtype=xp.int8) // 200)


# ---- exp, log, tanh, sin


def test_tanh_never_leaves_the_unit_interval():
    x = np.linspace(4, 12, 100_001, dtype="float32")
    assert np.abs(np.asarray(xp.tanh(xp.asarray(np.concatenate([x, -x]))))).max() <= 1


def test_tanh_saturates_for_large_input_and_keeps_nan():
    x = rep([60.0, -700.0, 1e30, -inf, nan, -0.0], xp.float32)
    same(xp.tanh(x), [1, -1, 1, -1, nan, -0.0] * N, "float32")


def test_sin_and_cos_reduce_huge_arguments_accurately():
    values = [3.0 * 2**k for k in (15, 24, 33, 64, 125)]
    close(xp.sin(rep(values, xp.float32)), exact(mpmath.sin, values) * N, 5e-7)
    close(xp.cos(rep(values, xp.float32)), exact(mpmath.cos, values) * N, 5e-7)


def test_float64_exp_and_cos_have_float64_accuracy_and_range():
    values = [-650.5, -0.37, 1.5707, 93.25, 705.0]
    close(xp.exp(rep(values, xp.float64)), exact(mpmath.exp, values) * N, 1e-15)
    close(xp.cos(rep(values, xp.float64)), exact(mpmath.cos, values) * N, 1e-15)


# ---- mean, var, sum


def test_long_float32_sum_is_accurate():
    x = xp.asarray(np.full(3_000_000, 0.7, dtype="float32"))
    close(xp.sum(x), 3_000_000 * float(np.float32(0.7)), 1e-5)


def test_float32_mean_along_axis_0_is_accurate():
    x = xp.asarray(np.full((1_000_000, 3), 0.7, dtype="float32"))
    close(xp.mean(x, axis=0), [float(np.float32(0.7))] * 3, 1e-5)


def test_float16_var_does_not_overflow_in_the_sum():
    same(xp.var(xp.asarray([-20.0, 20.0] * 300, dtype=xp.float16)), 400, "float16")


def test_var_survives_a_large_offset():
    close(xp.var(xp.asarray([299_996.0, 300_004.0] * 8000, dtype=xp.float32)), 16, 1e-3)


# ---- NaN and signed zero in min, max, clip, argmax


def test_argmax_and_argmin_point_at_the_first_nan():
    # Convention: NumPy, and the only choice that agrees with max and min.
    x = xp.asarray([inf, -inf] * 20 + [nan] + [2.0] * 25 + [nan], dtype=xp.float32)
    assert (np.asarray(xp.argmax(x)), np.asarray(xp.argmin(x))) == (40, 40)


def test_clip_propagates_nan_from_the_input_and_both_bounds():
    x, low, high = (rep(v, xp.float32) for v in ([nan, 5, 5, 5], [1, nan, 1, 1], [3, 3, nan, 3]))
    same(xp.clip(x, low, high), [nan, nan, nan, 3] * N, "float32")


def test_stable_argsort_treats_both_zeros_as_equal():
    x = xp.asarray([2.0, 0.0, -0.0, -2.0, 0.0, -0.0], dtype=xp.float32)
    assert xp.argsort(x, stable=True).tolist() == [3, 1, 2, 4, 5, 0]


def test_sign_of_tied_zeros_does_not_depend_on_length():
    for f in (xp.minimum, xp.maximum):  # either sign is allowed, but only one
        got = [f(xp.zeros(n, dtype=xp.float32), xp.full(n, -0.0, dtype=xp.float32)) for n in (1, 5, N)]
        assert np.unique(np.signbit(np.concatenate([np.asarray(g) for g in got]))).size == 1


# ---- fused equals unfused


def test_round_trip_through_float16_rounds():
    x = rep([2049.0, 1 + 2.0**-12, 70000.0], xp.float32)
    same(xp.astype(xp.astype(x, xp.float16), xp.float32) - x, [-1, -(2.0**-12), inf] * N, "float32")


def test_float16_intermediates_round_and_overflow():
    a, b = rep([2048.0, 40000.0], xp.float16), rep([1.0, 40000.0], xp.float16)
    same((a + b) - a, [0.0, inf] * N, "float16")


def test_inverse_functions_are_not_cancelled():
    x = rep([2.0**70, -(2.0**70)], xp.float32)
    same(xp.log(xp.exp(x)), [inf, -inf] * N, "float32")
    same(xp.sqrt(x * x), [inf, inf] * N, "float32")


def test_scalar_constants_keep_every_bit_in_a_kernel():
    for name, c in (("float32", 1 + 2.0**-23), ("float64", 1 + 2.0**-52)):
        same(rep([4.0], getattr(xp, name)) * c - 4, [4 * c - 4] * N, name)


# ---- empty, 0-d, negative-stride and broadcast arrays


def test_sum_of_nothing_is_zero():
    x = xp.ones((0, 5), dtype=xp.float32) * 3
    same(xp.sum(x), 0.0, "float32")
    same(xp.sum(x, axis=0), [0.0] * 5, "float32")
    same(xp.sum(x, axis=1), [], "float32")


def test_scalar_to_a_0d_power_stays_0d_and_keeps_its_dtype():
    got = np.asarray(9 ** xp.asarray(1.5, dtype=xp.float32))
    assert (got.shape, got.dtype) == ((), np.float32)
    close(got, 27, 3e-7)


def test_subtracting_own_broadcast_column_in_place_reads_old_values():
    x = xp.reshape(xp.arange(5, 5 + 3 * N, dtype=xp.int32), (3, N))
    x -= x[:, :1]
    same(x, [list(range(N))] * 3, "int32")


# ---- more than 2**31 elements (broadcast views, so the memory stays small)


def test_size_and_indexing_work_beyond_32_bits():
    x = xp.broadcast_to(xp.asarray([4, 5, 6], dtype=xp.int8), (2**31 + 9, 3))
    assert x.size == 3 * (2**31 + 9)
    same(x[2**31 + 8, :], [4, 5, 6], "int8")


# ---- mutation and aliasing (conventions: NumPy)


def test_overlapping_in_place_add_reads_old_values():
    a = xp.arange(5000, dtype=xp.int32)
    a[1:] += a[:-1]
    same(a, [0] + [2 * i - 1 for i in range(1, 5000)], "int32")


def test_adding_own_transpose_in_place_reads_old_values():
    a = xp.reshape(xp.arange(N * N, dtype=xp.int32), (N, N))
    a += a.T
    same(a, [[(N + 1) * (i + j) for j in range(N)] for i in range(N)], "int32")


def test_pending_result_ignores_a_later_write_to_the_numpy_source():
    source = np.full(50_000, 6.0)
    copied, pending = xp.asarray(source, copy=True), xp.asarray(source) / 2
    source[:] = 0
    same(copied, [6] * 50_000, "float64")
    same(pending, [3] * 50_000, "float64")


# ---- deep and wide lazy graphs


def test_deep_chain_can_be_dropped_unevaluated():
    x = start = xp.asarray([2, 3], dtype=xp.int32)
    for _ in range(320_000):
        x = x + start
    del x
    same(start, [2, 3], "int32")


def test_sum_of_many_distinct_buffers_evaluates():
    total = xp.zeros((2, 3), dtype=xp.int32)
    for i in range(1500):
        total = total + xp.asarray([i, 1, -i], dtype=xp.int32)
    same(total, [[1_124_250, 1500, -1_124_250]] * 2, "int32")


# ---- matmul


def test_matmul_with_empty_inner_dimension_is_zeros():
    for _ in range(3):
        np.asarray(xp.full((6, 7), nan, dtype=xp.float32))  # dirty a buffer that may be reused
        got = xp.ones((6, 0), dtype=xp.float32) @ xp.ones((0, 7), dtype=xp.float32)
        same(got, np.zeros((6, 7)), "float32")


# ---- gradients


def test_grad_of_polynomial_with_zero_exponent_at_zero():
    for dtype in (xp.int64, xp.float64):
        k = xp.asarray([0, 1, 2, 3], dtype=dtype)
        close(xp.grad(lambda x, k: xp.sum(x**k))(xp.zeros(4, dtype=xp.float64), k), [0, 1, 0, 0], 1e-14)


def test_grad_in_the_exponent_is_zero_for_base_zero():
    base, y = (xp.asarray(v, dtype=xp.float64) for v in ([0.0, 3.0], [2.5, 2.0]))
    close(xp.grad(lambda y: xp.sum(base**y))(y), [0, 9 * math.log(3)], 1e-14)


def test_grad_of_where_with_guarded_input_is_finite():
    def f(x):
        return xp.sum(xp.where(x > 1, xp.sqrt(xp.where(x > 1, x, xp.ones_like(x))), 5 * x))

    close(xp.grad(f)(xp.asarray([-9.0, 0.0, 16.0], dtype=xp.float64)), [5, 5, 0.125], 1e-14)


def test_grad_of_where_ignores_nan_in_the_branch_not_taken():
    # The true derivative. JAX and PyTorch give NaN.
    x = xp.asarray([-9.0, 0.0, 16.0], dtype=xp.float64)
    close(xp.grad(lambda x: xp.sum(xp.where(x > 1, xp.sqrt(x), 5 * x)))(x), [5, 5, 0.125], 1e-14)


def test_grad_of_norm_at_zero_is_zero():
    x = xp.asarray([[0.0, 0.0], [5.0, 12.0]], dtype=xp.float64)
    close(xp.grad(lambda x: xp.sum(xp.linalg.vector_norm(x, axis=1)))(x), [[0, 0], [5 / 13, 12 / 13]], 1e-14)


def test_grad_of_max_is_shared_between_ties():
    # The shares must add up to 1; making them equal is convention.
    x = xp.asarray([7.0, 2.0, 7.0, 7.0, 7.0], dtype=xp.float64)
    close(xp.grad(lambda x: xp.max(x))(x), [0.25, 0, 0.25, 0.25, 0.25], 1e-14)
