"""einsum, tensordot and vecdot. Operands are small whole numbers, so results are exact in any order."""

import numpy as np
import pytest

import fusible as xp
from helpers import DTYPES, assert_same, computed, counting, whole_values

EXTENTS = {"i": 3, "j": 5, "k": 6, "l": 2, "A": 4, "z": 0, "u": 1}
EQUATIONS = [
    "ij,jk",
    "ij,jk->ki",
    "i,i",
    "i,j",
    "ii",
    "ii->i",
    "iji->ji",
    "iii->i",
    "ij->",
    "ji",
    "Aij,Ajk->Aik",
    "ij,ij->i",
    "ij,j",
    ",ij",
    ",",
    "ijk,jil->kl",
    "ij,jk,kl->li",
    "i,ij,j",
    "ij,kl->ik",
    "iz,zj",
    "zi,ij",
    "iu,uj",
    "jiA",
    "Akj,lAj,ik->il",
    "ij,ij,ij->j",
    "iij,jkk->ik",
]


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float64", "complex64"])
def test_einsum_matches_numpy(dtype, rng):
    for equation in EQUATIONS:
        shapes = [[EXTENTS[label] for label in part] for part in equation.split("->")[0].split(",")]
        operands = [whole_values(rng, dtype, shape, 2) for shape in shapes]
        assert_same(xp.einsum(equation, *operands), np.einsum(equation, *operands), equation, zero_signs=False)


def test_random_equations_with_ellipses_and_broadcasting_match_numpy(rng):
    for _ in range(150):
        parts, operands = [], []
        for _ in range(rng.integers(1, 5)):
            extents = {label: 1 if rng.random() < 0.15 else EXTENTS[label] for label in "ijklA"}
            labels = rng.choice(list(extents), rng.integers(0, 4)).tolist()
            unnamed = [rng.choice([1, n]) for n in (2, 3)][rng.integers(0, 3) :]
            at = rng.integers(0, len(labels) + 1)
            shape = [extents[label] for label in labels]
            parts.append("".join([*labels[:at], "..." if unnamed else "", *labels[at:]]))
            operands.append(whole_values(rng, rng.choice(["int32", "float64"]), shape[:at] + unnamed + shape[at:]))
        equation = ",".join(parts)
        if rng.random() < 0.7:
            output = [label for label in "ijklA" if label in equation and rng.random() < 0.5]
            equation += " -> " + "".join(rng.permutation([*output, "..."]))
        assert_same(xp.einsum(equation, *operands), np.einsum(equation, *operands), equation, zero_signs=False)


def test_einsum_orders_a_chain_to_keep_intermediates_small(rng):
    a, b, v = (computed(whole_values(rng, "float64", shape)) for shape in [(200, 200), (200, 200), (200,)])
    with counting() as growth:
        result = xp.einsum("ij,jk,k->i", a, b, v)
        xp.eval(result)
    assert growth["kernels_launched"] == 2
    assert growth["bytes_allocated"] < 8 * 1000
    assert_same(result, np.asarray(a) @ np.asarray(b) @ np.asarray(v), zero_signs=False)


@pytest.mark.plans
def test_einsum_uses_blas_with_no_copy_or_else_fuses(rng):
    a = computed(whole_values(rng, "float32", (40, 40)))
    assert "matmul" in xp.explain(xp.einsum("ji,jk->ki", a, a))
    for product in [
        lambda: xp.einsum("ji,jk->ki", a, a),
        lambda: xp.einsum("ij,ij->i", a + 1, a),
        lambda: xp.vecdot(a + 1, a),
    ]:
        with counting() as growth:
            xp.eval(product())
        assert (growth["kernels_launched"], growth["allocations"]) == (1, 1)


def test_einsum_gives_a_view_only_when_it_just_moves_axes():
    x = xp.zeros((2, 2))
    xp.einsum("ij->ji", x)[0, 1] = 5
    xp.einsum("ij,->ij", x, 1.0)[0, 0] = 7
    assert x.tolist() == [[0, 0], [5, 0]]
    assert np.asarray(xp.einsum("ij,kl->likj", x, x)).flags.c_contiguous


@pytest.mark.parametrize(
    "equation",
    ["i", "ijk", "ij,jk", "ii", "ij->k", "ij->ii", "i...->i", "i.j", "i1", "......", "ij->i->", "ij-i", "é"],
)
def test_einsum_refuses_bad_subscripts(equation):
    with pytest.raises(ValueError, match=r"^einsum: "):
        xp.einsum(equation, xp.ones((2, 3)))


@pytest.mark.parametrize("dtype", DTYPES)
def test_tensordot_and_vecdot_match_numpy(dtype, rng):
    a, b = whole_values(rng, dtype, (4, 3, 5)), whole_values(rng, dtype, (3, 5, 4))
    for axes in [0, 2, ((0,), (-1,)), ([2, 1], [1, 0]), ((0, 1, 2), (2, 0, 1)), (1, 0), ((), ())]:
        assert_same(xp.tensordot(a, b, axes=axes), np.tensordot(a, b, axes), str(axes), zero_signs=False)
    for other, axis in [(a[0, 0], -1), (a[:, :, :1], -2), (a[:, 0], 0)]:
        assert_same(xp.vecdot(a, other, axis=axis), np.vecdot(a, other, axis=axis), zero_signs=False)


def test_summed_axes_do_not_broadcast():
    with pytest.raises(ValueError, match=r"^vecdot: .* 3 != 1"):
        xp.vecdot(xp.ones(3), xp.ones(1))
    with pytest.raises(ValueError, match=r"^tensordot: .* 3 != 1"):
        xp.tensordot(xp.ones(3), xp.ones(1), axes=1)
    with pytest.raises(ValueError, match=r"^einsum: extents 3 and 2 of 'i'"):
        xp.einsum("i,i", xp.ones(3), xp.ones(2))


def test_float16_products_do_not_overflow_on_the_way():
    a, b = xp.asarray([300, 300, 1], dtype="float16"), xp.asarray([300, -300, 2], dtype="float16")
    assert [xp.vecdot(a, b).item(), xp.tensordot(a, b, axes=1).item(), xp.einsum("i,i", a, b).item()] == [2] * 3
