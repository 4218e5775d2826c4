"""No back end, fusion setting, length or layout changes a bit of an elementwise result."""

import itertools

import numpy as np
import pytest

import fusible as xp
from helpers import (
    BACKENDS,
    DTYPES,
    SIGNED,
    assert_same,
    computed,
    mixed_values,
    same_everywhere,
    settings,
    special_values,
)
from oracles import OPS, arity, result_dtype

LONGEST = 70
VIEWS = {
    "strided": lambda x: x[1::3],
    "reversed": lambda x: x[::-1],
    "transposed": lambda x: x.reshape(12, 18).T,
    "rows": lambda x: x.reshape(6, 36)[::-2, 1:34],
    "one": lambda x: x[17, ...],
}


def in_chain(function, operands):
    """The op between others that keep every bit, so that its operands and its result are in registers."""
    true = xp.ones((), bool)
    result = function(*(xp.where(true, x, x) if isinstance(x, xp.Array) else x for x in operands))
    return xp.where(true, result, result)


def check_lengths_and_layouts(function, values):
    arrays = [computed(v) for v in values]
    with settings("portable", fusion=False):
        whole = np.asarray(function(*arrays))
    # Each length starts at its own offset, so every element meets many lanes and alignments.
    pieces = [slice(length, 2 * length) for length in range(LONGEST + 1)]
    for backend in BACKENDS:
        with settings(backend, fusion=False):
            assert_same(in_chain(function, arrays), whole, f"{backend}, unfused", operands=values)
        with settings(backend):
            assert_same(in_chain(function, arrays), whole, f"{backend}, fused", operands=values)
            for piece in pieces:
                assert_same(function(*(x[piece] for x in arrays)), whole[piece], f"{backend}, {piece}")
            for name, view in VIEWS.items():
                assert_same(in_chain(function, map(view, arrays)), view(whole), f"{backend}, {name}")


def check_broadcasts(function, values):
    for position in range(len(values)):
        pieces = [v[:5, None] if i == position else v[:37] for i, v in enumerate(values)]
        spread = [np.broadcast_to(piece, (5, 37)) for piece in pieces]
        got = same_everywhere(
            lambda pieces=pieces: in_chain(function, [xp.broadcast_to(piece, (5, 37)) for piece in pieces]), [1]
        )
        assert_same(got, function(*(computed(x.copy()) for x in spread)), operands=spread)


def accepted(name):
    return [dtype for dtype in DTYPES if result_dtype(name, *[dtype] * arity(name)) is not None]


@pytest.mark.parametrize("name", OPS)
def test_op_gives_the_same_bits_at_every_length_and_in_every_layout(name, rng):
    for dtype in accepted(name):
        values = [mixed_values(rng, dtype, 216) for _ in range(arity(name))]
        check_lengths_and_layouts(getattr(xp, name), values)
        check_broadcasts(getattr(xp, name), values)


@pytest.mark.parametrize("name", OPS)
def test_op_gives_the_same_bits_for_every_combination_of_special_values(name):
    for dtype in accepted(name):
        values = special_values(dtype)
        grids = np.meshgrid(*[values[:: 4 if arity(name) == 3 and len(values) > 50 else 1]] * arity(name))
        same_everywhere(lambda grids=grids: in_chain(getattr(xp, name), map(xp.asarray, grids)), [1, 3])


@pytest.mark.parametrize("name", [name for name in OPS if arity(name) > 1])
def test_scalar_operand_gives_the_same_bits_as_an_array_of_it(name, rng):
    function = getattr(xp, name)
    for dtype, position in itertools.product(accepted(name), range(arity(name))):
        if (name, position) == ("pow", 1):
            continue  # some scalar exponents become other ops, and have their own tests
        if (name, position) == ("ldexp", 0) or (name == "threefry" and dtype in SIGNED):
            continue  # here the scalar does not take the other operand's dtype
        operands = [computed(mixed_values(rng, dtype, 45)) for _ in range(arity(name))]
        for scalar in special_values(dtype).tolist()[:: 5 if "complex" in dtype else 1]:
            operands[position] = computed(np.full(45, scalar, dtype))
            expected = np.asarray(function(*operands))
            operands[position] = scalar
            for backend in BACKENDS:
                with settings(backend):
                    assert_same(function(*operands), expected, f"{backend}, {dtype}, {scalar} at {position}")


@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_scalar_exponent_gives_the_same_bits_everywhere(dtype, rng):
    x = computed(mixed_values(rng, dtype, 300))
    for exponent in [0, 1, 2, 3, 4, 5, 63] + ([-1, -2, 0.5, -0.5, 2.5] if x.dtype.kind in "fc" else []):
        same_everywhere(lambda exponent=exponent: in_chain(xp.pow, [x, exponent]), [1])


@pytest.mark.parametrize("source", DTYPES)
def test_cast_gives_the_same_bits_at_every_length_and_in_every_layout(source, rng):
    for target in DTYPES:
        if "complex" not in source or target in ("bool", "complex64", "complex128"):
            values = [mixed_values(rng, source, 216)]
            check_lengths_and_layouts(lambda x, target=target: x.astype(target), values)
            check_broadcasts(lambda x, target=target: x.astype(target), values)


@pytest.mark.parametrize("dtype", DTYPES[:-2])
def test_clip_gives_the_same_bits_at_every_length_and_in_every_layout(dtype, rng):
    values = [mixed_values(rng, dtype, 216) for _ in range(3)]
    check_lengths_and_layouts(xp.clip, values)
    check_broadcasts(xp.clip, values)


@pytest.mark.parametrize("seed", range(150))
def test_random_chain_of_mixed_dtypes_gives_the_same_bits_everywhere(seed):
    def compute():
        rng = np.random.default_rng(seed)
        pool = [computed(mixed_values(rng, str(dtype), 77)) for dtype in rng.choice(DTYPES, 5)]
        while len(pool) < 45:
            name = str(rng.choice(OPS))
            operands = [pool[i] for i in rng.integers(len(pool), size=arity(name))]
            if rng.random() < 0.25 and operands[0].dtype.kind != "c":
                pool.append(operands[0].astype(str(rng.choice(DTYPES))))
            elif result_dtype(name, *(x.dtype for x in operands)) is not None:
                pool.append(getattr(xp, name)(*operands))
        return tuple(pool[25:])

    same_everywhere(compute, [1])
