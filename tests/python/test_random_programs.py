"""Random programs that run in Fusible and in NumPy side by side.

Values stay small whole numbers, so the order of a sum cannot matter and every result must match exactly.
Set FUSIBLE_TEST_SEEDS=first:last to run other seeds than the usual ones.
"""

import math
import operator
import os
import random

import numpy as np
import pytest

import fusible as xp
from helpers import BACKENDS, assert_same, settings, whole_values

DTYPES = ["float32"] * 4 + ["float64"] * 3 + ["int32", "int64"] * 2
DTYPES += ["bool", "int8", "uint8", "int16", "uint32", "float16", "complex64", "complex128"]
UNARY = ["negative", "square", "positive", "conj", "logical_not", "isnan"]
REAL_UNARY = ["abs", "sign", "floor"]
BINARY = ["add", "subtract", "multiply"] * 3 + ["maximum", "minimum", "less", "equal", "remainder", "floor_divide"]
IN_PLACE = [operator.iadd, operator.isub, operator.imul]


def is_exact(values):
    """Whether NumPy's result has lost nothing to rounding, with room left for the partial sums of a product."""
    limit = 2**10 if values.dtype == np.float16 else 2**22
    return values.dtype.kind in "biu" or values.size == 0 or np.abs(values).max() < limit


class Program:
    """Pairs of a Fusible array and a NumPy array that must stay equal, and the steps that make and change them."""

    def __init__(self, seed, extents, largest):
        self.random = random.Random(seed)
        self.rng = np.random.default_rng(seed)
        self.extents = [self.random.choice(extents) for _ in range(3)]
        self.dtypes = [self.random.choice(DTYPES) for _ in range(self.random.randint(1, 3))]
        self.largest = largest
        self.pairs = []
        self.exports = []
        self.log = []
        steps = [self.create, self.cast, self.select, self.reshape, self.broadcast, self.multiply_matrices]
        steps += [self.unary, self.view, self.transpose, self.assign, self.update, self.evaluate, self.export] * 2
        steps += [self.binary, self.binary, self.drop, self.reduce, self.center] * 3
        steps += [self.write_outside, self.check_one, self.expensive, self.expensive]
        # Leaving out some kinds of step makes the programs differ more than chance alone would.
        absent = self.random.sample(steps, 6)
        if self.random.random() < 0.4:  # with nothing to force evaluation, graphs grow large
            absent += [self.export, self.check_one, self.assign, self.update, self.write_outside]
        self.steps = [step for step in steps if step not in absent]

    def run(self, length):
        for _ in range(length):
            step = self.random.choice(self.steps) if self.pairs else self.create
            self.log.append(step.__name__)
            step()
        if self.random.random() < 0.5:
            xp.eval(*(x for x, _ in self.pairs))
        while self.pairs:
            self.check(*self.pairs.pop(self.random.randrange(len(self.pairs))))
        for pair in self.exports:
            self.check(*pair)

    def check(self, x, expected):
        assert_same(x, expected, " ".join(self.log), zero_signs=False)

    def pick(self, consume=0.3):
        """A recent pair, more often than not. It may be dropped, so that its buffer can be reused."""
        index = max(self.random.randrange(len(self.pairs)) for _ in range(2))
        return self.pairs.pop(index) if self.random.random() < consume else self.pairs[index]

    def keep(self, x, expected):
        # NumPy's results can be in any order, and Fusible's are in C order. That decides what a reshape shares.
        expected = np.array(expected, order="C")
        assert (x.shape, x.dtype) == (expected.shape, expected.dtype), self.log
        if is_exact(expected):
            self.pairs.append((x[...], expected))

    def apply(self, name, *operands, **options):
        try:
            expected = getattr(np, name)(*(e for _, e in operands), **options)
        except TypeError:
            return
        if expected.dtype == np.int8 and name == "conj":
            return  # NumPy makes int8 of bool here
        self.keep(getattr(xp, name)(*(x for x, _ in operands), **options), expected)

    def fresh(self, shape, dtype):
        values = whole_values(self.rng, dtype, shape, 3)
        choice = self.random.random()
        if choice < 0.1:
            return xp.ones(shape, dtype), np.ones(shape, dtype)
        if choice < 0.2 and values.dtype.kind in "if" and values.itemsize > 2:
            return tuple((lib.arange(values.size, dtype=dtype) % 5).reshape(shape) for lib in (xp, np))
        if choice < 0.27:
            lent = values.copy()
            self.exports.append((lent, values))
            return xp.asarray(lent, copy=False), values
        return xp.asarray(values), values

    def window(self, extent, length):
        """A slice of this length, in either direction."""
        step = self.random.choice([1, 1, 2, 3]) if length > 0 else 1
        step = step if (length - 1) * step < extent else 1
        start = self.random.randint(0, extent - max((length - 1) * step + 1, 0))
        last = start + (length - 1) * step
        if length > 0 and self.random.random() < 0.25:
            return slice(last, start - 1 if start else None, -step)
        return slice(start, last + 1, step)

    def partner(self, shape, dtype):
        """An operand that broadcasts to this shape: a piece of an existing array if possible."""
        if self.random.random() < 0.15:
            scalar = self.random.choice([True, 1, 2, 3])
            return scalar, scalar
        for _ in range(6 if self.pairs else 0):
            x, expected = self.pick(0)
            if x.ndim > 1 and self.random.random() < 0.2:
                x, expected = x.T, expected.T
            if x.ndim <= len(shape):
                wanted = shape[len(shape) - x.ndim :]
                if all(have > 0 for have in x.shape) and self.random.random() < 0.8:
                    lengths = [want if have >= want else 1 for have, want in zip(x.shape, wanted, strict=True)]
                    key = (*map(self.window, x.shape, lengths), ...)
                    is_whole = x.shape == wanted and self.random.random() < 0.7
                    return (x, expected) if is_whole else (x[key], expected[key])
        return self.fresh(tuple(n if self.random.random() < 0.8 else 1 for n in shape), dtype)

    def key(self, shape):
        parts = []
        for extent in shape:
            choice = self.random.random()
            if choice < 0.15 and extent > 0:
                parts.append(self.random.randrange(-extent, extent))
            elif choice < 0.5:
                parts.append(slice(None))
            else:
                length = self.random.choice([extent, max(extent - 1, 0), (extent + 1) // 2, min(extent, 1)])
                parts.append(self.window(extent, length))
        return (*parts, ...)

    def axes(self, ndim):
        return tuple(axis for axis in range(ndim) if self.random.random() < 0.5)

    # ---- the steps

    def create(self):
        shape = [self.random.choice(self.extents) for _ in range(self.random.choice([1, 2, 2, 2, 3, 3, 4]))]
        while math.prod(shape) > self.largest or math.prod(filter(None, shape)) > self.largest:
            shape.pop()
        self.pairs.append(self.fresh(tuple(shape), self.random.choice(self.dtypes)))

    def unary(self):
        pair = self.pick()
        self.apply(self.random.choice(UNARY + REAL_UNARY * (pair[1].dtype.kind != "c")), pair)

    def binary(self):
        pair = self.pick()
        operands = [pair, self.partner(pair[1].shape, pair[1].dtype)]
        self.random.shuffle(operands)
        name = self.random.choice(BINARY)
        self.apply(name, *operands)

    def expensive(self):
        """An identity that costs enough for the scheduler to consider storing it."""
        x, expected = self.pick(0.6)
        if expected.dtype in (np.float32, np.float64):
            self.keep(x + xp.floor(xp.sigmoid(xp.tanh(x))), expected)
        elif expected.dtype.kind in "iu":
            self.keep(x * xp.gcd(x, 1), expected)

    def select(self):
        pair = self.pick()
        self.apply("where", self.partner(pair[1].shape, "bool"), pair, self.partner(pair[1].shape, pair[1].dtype))

    def cast(self):
        x, expected = self.pick()
        dtype = self.random.choice(self.dtypes)
        if expected.dtype.kind != "c" or np.dtype(dtype).kind == "c":
            converted = expected.astype(dtype)
            if expected.dtype.kind in "biu" or np.array_equal(converted, expected):
                self.keep(x.astype(dtype), converted)

    def view(self):
        x, expected = self.pick()
        key = list(self.key(x.shape))
        if x.ndim < 4 and self.random.random() < 0.2:
            key.insert(self.random.randrange(len(key)), None)
        self.pairs.append((x[tuple(key)], expected[tuple(key)]))

    def transpose(self):
        x, expected = self.pick()
        order = self.random.sample(range(x.ndim), x.ndim)
        self.pairs.append((xp.permute_dims(x, order), expected.transpose(order)))

    def reshape(self):
        x, expected = self.pick()
        shape, rest = [], x.size
        for _ in range(self.random.randint(0, 3) if rest else 0):
            shape.append(math.gcd(rest, self.random.choice([*self.extents, 2, 6, 1]) or 1))
            rest //= shape[-1]
        shape.insert(self.random.randint(0, len(shape)), rest)
        self.pairs.append((x.reshape(shape), expected.reshape(shape)))

    def broadcast(self):
        x, expected = self.pick()
        key = (*[slice(None)] * self.random.randint(0, x.ndim), None, ...)
        shape = tuple(self.random.choice(self.extents) if n == 1 else n for n in expected[key].shape)
        if x.ndim < 4 and math.prod(filter(None, shape)) <= self.largest:
            self.pairs.append((xp.broadcast_to(x[key], shape), np.broadcast_to(expected[key], shape)))

    def reduction(self, pair, keepdims):
        x, expected = pair
        name = self.random.choice(["sum", "sum", "sum", "max", "min", "argmax", "argmin", "any", "all"])
        axis = self.axes(x.ndim)
        if name.startswith("arg"):
            axis = axis[0] if axis else None
        if (name != "sum" and x.size == 0) or (name == "sum" and not is_exact(np.abs(expected).sum(axis))):
            return None
        return tuple(getattr(array, name)(axis, keepdims=keepdims) for array in pair)

    def reduce(self):
        if pair := self.reduction(self.pick(), self.random.random() < 0.5):
            self.keep(*pair)

    def center(self):
        """Combines an array with a reduction of itself, which makes kernels of several passes."""
        pair = self.pick(0.6)
        if reduced := self.reduction(pair, True):
            self.apply(self.random.choice(["subtract", "add", "maximum"]), pair, reduced)

    def multiply_matrices(self):
        x, expected = self.pick()
        if x.ndim == 0:
            return
        columns = self.random.choice([1, 3, min(self.extents)])
        y, other = self.partner((x.shape[-1], columns), expected.dtype)
        if np.ndim(other) == 0 or other.shape[0] != x.shape[-1] or x.size * columns > 8 * self.largest:
            return
        if math.prod(x.shape[:-1]) * columns <= self.largest and is_exact(np.abs(expected) @ np.abs(other)):
            self.keep(x @ y, expected @ other)

    def target(self):
        x, expected = self.pick(0)
        key = self.key(x.shape) if self.random.random() < 0.7 else (...,)
        return (x, expected, key) if expected.flags.writeable else None

    def assign(self):
        if target := self.target():
            x, expected, key = target
            value, values = self.partner(expected[key].shape, expected.dtype)
            if self.random.random() < 0.5:
                value, values = value * value, values * values
            if np.can_cast(np.result_type(values, expected), expected.dtype) and is_exact(
                np.asarray(values, expected.dtype)
            ):
                x[key] = value
                expected[key] = np.array(values)

    def update(self):
        if target := self.target():
            x, expected, key = target
            value, values = self.partner(expected[key].shape, expected.dtype)
            update = self.random.choice(IN_PLACE)
            try:
                result = update(expected[key].copy(), values)
            except TypeError:
                return
            if is_exact(result):
                if self.random.random() < 0.5:
                    update(x[key], value)
                else:
                    x[key] = update(x[key], value)
                expected[key] = result

    def export(self):
        if self.exports and self.random.random() < 0.6:
            self.check(*self.exports.pop(self.random.randrange(len(self.exports))))
        else:
            x, expected = self.pick()
            self.exports.append((np.asarray(x), expected))

    def write_outside(self):
        if self.exports:
            shared, expected = self.random.choice(self.exports)
            if expected.flags.writeable and shared.flags.writeable:
                key = self.key(shared.shape)
                shared[key] = expected[key] = self.random.randint(0, 3)

    def evaluate(self):
        xp.eval(*(x for x, _ in self.random.sample(self.pairs, min(len(self.pairs), self.random.randint(1, 4)))))

    def check_one(self):
        x, expected = self.pick()
        self.check(x.copy() if self.random.random() < 0.5 else x, expected)

    def drop(self):
        self.pick(1)


SIZES = {
    "small": ([0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 12], 600, 1000),
    "vectors": ([2, 3, 8, 16, 17, 31, 32, 33, 48, 64, 70, 130], 20_000, 400),
    "threads": ([2, 3, 5, 16, 33, 64, 100, 257, 600, 1030, 5000, 40_000], 400_000, 100),
}


@pytest.mark.parametrize("size", SIZES)
def test_random_programs_match_numpy(size):
    extents, largest, programs = SIZES[size]
    first, last = map(int, os.environ.get("FUSIBLE_TEST_SEEDS", f"0:{programs}").split(":"))
    for seed in range(first, last):
        with settings(BACKENDS[-1 if seed % 5 else 0], seed % 7 != 0, [1, 2, 3, 7][seed % 4]):
            program = Program(seed, extents, largest)
            program.log.append(f"seed {seed}:")
            program.run([20, 60, 150][seed % 3])
