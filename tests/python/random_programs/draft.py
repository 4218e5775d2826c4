"""A program while it is written: its live arrays, and the text of operands that suit them."""

import math
import random

import numpy as np

from helpers import DTYPES
from random_programs.model import Array
from random_programs.running import Reference
from random_programs.shrinking import NAME

LONGEST = 200  # steps

# The extents of axes and the most elements in an input, and how often each class is drawn.
SIZES = {
    "small": ([0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 12], 600, 10),
    "vectors": ([1, 2, 3, 7, 8, 15, 16, 17, 31, 32, 33, 48, 64, 70, 130], 6000, 12),
    "threads": ([2, 3, 5, 16, 33, 64, 100, 257, 600, 1030, 5000, 40_000, 70_001], 300_000, 2),
}


def _is_dull(values):
    """NaNs and constants spread, and hide whatever goes wrong before them."""
    values = np.asarray(values)
    return values.size > 3 and (np.isfinite(values).mean() < 0.6 or (values == values.flat[0]).all())


class Draft:
    """Arrays are named v1, v2 and so on, and NumPy's arrays that share their memory e1, e2."""

    def __init__(self, seed, announce):
        self.random = random.Random(seed)
        self.choice = self.random.choice
        self.reference = Reference(announce=announce)
        ((extents, self.largest, _),) = self.random.choices([*SIZES.values()], [row[2] for row in SIZES.values()])
        self.extents = self.random.choices(extents, k=3)
        self.dtypes = self.random.choices(DTYPES + ["float32", "float64"] * 3, k=self.random.randint(1, 4))
        self.kinds = self.choice([["whole"], ["random"], ["whole", "random"], ["whole", "random", "mixed"]])
        self.length = self.choice([30, 80, LONGEST] if self.largest < 100_000 else [30, 50])
        self.count = 0

    def chance(self, probability):
        return self.random.random() < probability

    # ---- lines and names

    def add(self, line):
        return self.reference.add(line)

    def new_name(self, letter="v"):
        self.count += 1
        return f"{letter}{self.count}"

    def bind(self, expression, name=None):
        """Names a result, unless it is refused, too large or dull. It may take the name of an operand."""
        operands = [operand for operand in NAME.findall(expression) if operand[0] == "v"]
        name = name or (self.choice(operands) if operands and self.chance(0.35) else self.new_name())
        may_be_dull = not operands or self.chance(0.15)

        def is_wanted():
            value = self.reference.scope[name]
            fits = value.ndim <= 5 and math.prod(filter(None, value.shape)) <= 2 * self.largest
            return fits and (may_be_dull or not _is_dull(value))

        return name if self.reference.add(f"{name} = {expression}", is_wanted) else None

    def names(self, letter="v"):
        return [name for name in self.reference.scope if name[0] == letter and NAME.fullmatch(name)]

    def value(self, name) -> Array:
        return self.reference.scope[name]

    def pick(self, suits=lambda value: True):
        """The name and value of an array, more often a recent or large one. It may not suit, if none does."""
        names = [name for name in self.names() if suits(self.value(name))] or self.names()
        # Reductions and slices would otherwise leave little but tiny arrays.
        drawn = [
            names[max(self.random.randrange(len(names)) for _ in range(2))] for _ in range(self.choice([1, 3]))
        ]
        name = max(drawn, key=lambda name: self.value(name).size)
        return name, self.value(name)

    # ---- shapes and indices

    def shape(self):
        shape = self.random.choices(self.extents, k=self.choice([1, 1, 2, 2, 2, 3, 3, 4]))
        while math.prod(filter(None, shape)) > self.largest:
            shape.pop()
        return tuple(shape)

    def axis(self, x):
        return self.random.randrange(-x.ndim, x.ndim) if x.ndim else 0

    def axes(self, x):
        return tuple(axis for axis in range(x.ndim) if self.chance(0.5))

    def shorter(self, extent):
        return self.choice([extent, extent, max(extent - 1, min(extent, 1)), (extent + 1) // 2, min(extent, 1)])

    def window(self, extent, length):
        """A slice of this length, in either direction."""
        if length == 0:
            return ":0"
        step = self.choice([1, 1, 2, 3])
        step = step if (length - 1) * step < extent else 1
        start = self.random.randint(0, extent - (length - 1) * step - 1)
        last = start + (length - 1) * step
        if self.chance(0.2):
            return f"{last}:{start - 1 if start else ''}:{-step}"
        return ":" if length == extent else f"{start}:{last + 1}" + (f":{step}" if step > 1 else "")

    def windows(self, shape, lengths):
        return f"[{', '.join(map(self.window, shape, lengths)) or '...'}]"

    def key(self, shape):
        """An index of slices and integers, and the shape that it gives."""
        parts, lengths = [], []
        for extent in shape:
            if extent > 0 and self.chance(0.15):
                parts.append(str(self.random.randrange(-extent, extent)))
            else:
                lengths.append(0 if self.chance(0.01) else self.shorter(extent))
                parts.append(self.window(extent, lengths[-1]))
        if not parts or (not lengths and self.chance(0.5)):
            parts.append("...")
        return f"[{', '.join(parts)}]", tuple(lengths)

    def indices(self, extent, shape):
        """Positions along an axis, with repeats. Some come from pending work, whose range may be provable."""
        source = self.partner(shape, "int64", scalars=False)
        if self.chance(0.5):
            return f'xp.astype({source}, "{self.choice(["int64", "int32"])}") % {max(extent, 1)}'
        if self.chance(0.5):
            return f'xp.clip(xp.astype({source}, "int64"), {-extent}, {extent - 1})'
        return f'xp.asarray(sample({self.random.randrange(100)}, "random", "int64", {shape}) % {max(extent, 1)})'

    # ---- operands

    def scalar(self, dtype):
        kind = np.dtype(dtype).kind
        choices = ["True", "0", "1", "2", "2", "3", "4", "7"] + ["-1", "-3"] * (kind in "ifc")
        if self.kinds != ["whole"] and (kind in "fc" or self.chance(0.2)):
            choices += ["0.5", "0.1", "-2.5", "1e-3", "-0.0", "2.0"] + ["1.5j"] * (kind == "c")
        scalar = self.choice(choices)
        return f"np.{np.dtype(dtype)}({scalar})" if self.chance(0.1) and "j" not in scalar else f"({scalar})"

    def sample(self, shape, dtype, kind=None):
        return f'sample({self.random.randrange(100)}, "{kind or self.choice(self.kinds)}", "{dtype}", {shape})'

    def fresh(self, shape, dtype):
        if self.chance(0.08):
            return f'xp.full({shape}, {self.choice([1, 2, 3])}, dtype="{dtype}")'
        if self.chance(0.08):
            return f'xp.astype(xp.reshape(xp.arange({math.prod(shape)}) % 5, {shape}), "{dtype}")'
        return f"xp.asarray({self.sample(shape, dtype)})"

    def partner(self, shape, dtype, scalars=True, prefer=None):
        """An operand that broadcasts to this shape: a piece of a live array if possible."""
        if scalars and self.chance(0.2):
            return self.scalar(dtype)
        for attempt in range(6):
            text = prefer if prefer and attempt == 0 else self.pick()[0]
            if self.names("e") and self.chance(0.1):
                text = self.choice(self.names("e"))
            have = self.value(text).shape
            if self.value(text).dtype.kind != np.dtype(dtype).kind and self.chance(0.5):
                continue
            if len(have) > 1 and self.chance(0.2):
                text, have = f"xp.permute_dims({text}, {tuple(range(len(have)))[::-1]})", have[::-1]
            wanted = shape[max(len(shape) - len(have), 0) :]
            if have == wanted and self.chance(0.6):
                return text
            if len(have) <= len(shape) and all(have) and self.chance(0.8):
                lengths = [want if extent >= want else 1 for extent, want in zip(have, wanted, strict=True)]
                return text + self.windows(have, lengths)
        return self.fresh(tuple(extent if self.chance(0.8) else 1 for extent in shape), dtype)

    def whole(self, text, dtype):
        """Whole numbers from -2 to 2, whose sums are exact in any order."""
        return f'xp.astype(xp.fmod(xp.astype(xp.real({text}), "int32"), 3), "{dtype}")'
