"""Random simulations: loops of stencils, boundary conditions and probes over a few fields.

Only sums and products occur, each rounded once, so NumPy gives the same bits.
"""

import numpy as np

SHAPES = [(40_000,), (90, 700), (400, 130), (150, 2100), (60, 20, 50), (2, 120, 300)]
DTYPES = ["float64", "float32", "int32", "uint8", "int16"]


def window(shape, margins, shifts, steps):
    return tuple(
        slice(margin + shift, extent - margin + shift, step)
        for extent, margin, shift, step in zip(shape, margins, shifts, steps, strict=True)
    )


class Simulation:
    """`run(xp)` gives the last fields, and all that was kept on the way."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.shape = SHAPES[rng.integers(len(SHAPES))]
        self.dtype = np.dtype(rng.choice([*DTYPES, "complex128"]))
        values = rng.random((rng.integers(1, 4), *self.shape))
        self.fields = (values * (100 if self.dtype.kind in "iu" else 1)).astype(self.dtype)
        self.is_turned = len(self.shape) == 2 and rng.random() < 0.3
        self.turns = rng.integers(3, 25)
        kinds = [self.stencil] * 6 + [self.edge] * 4 + [self.point, self.rolled, self.swap, self.fresh]
        kinds += [self.probe, self.keep, self.shift, self.mirror]
        self.statements = [self.stencil()] + [rng.choice(kinds)() for _ in range(rng.integers(0, 7))]

    def run(self, xp):
        fields = [xp.asarray(u.T.copy()).T if self.is_turned else xp.asarray(u.copy()) for u in self.fields]
        kept = []
        for turn in range(self.turns):
            for statement in self.statements:
                statement(xp, fields, kept, turn)
        return fields + kept

    def field(self):
        return self.rng.integers(len(self.fields))

    def scaled(self, total, terms):
        return total * (3 if self.dtype.kind in "iu" else 1 / (terms + 1))

    def stencil(self):
        rng, target = self.rng, self.field()
        margins = [int(rng.integers(0, 3)) if extent > 8 else 0 for extent in self.shape]
        steps = [2 if rng.random() < 0.12 else 1 for _ in self.shape]
        part = window(self.shape, margins, [0] * len(margins), steps)
        reads = [
            (self.field(), window(self.shape, margins, [int(rng.integers(-m, m + 1)) for m in margins], steps))
            for _ in range(rng.integers(2, 6))
        ]
        adds = rng.random() < 0.3

        def statement(xp, fields, kept, turn):
            value = self.scaled(sum(fields[field][at] for field, at in reads), len(reads))
            if adds:
                fields[target][part] -= value
            else:
                fields[target][part] = value

        return statement

    def along(self, axis, index):
        return (slice(None),) * axis + (index,)

    def edge(self):
        target, source, axis = self.field(), self.field(), self.rng.integers(len(self.shape))
        to, start = (self.along(axis, int(self.rng.choice(ends))) for ends in ([0, -1], [1, -2, 0]))
        is_fixed = self.rng.random() < 0.3

        def statement(xp, fields, kept, turn):
            fields[target][to] = turn if is_fixed else fields[source][start]

        return statement

    def point(self):
        target, at = self.field(), tuple(int(self.rng.integers(extent)) for extent in self.shape)

        def statement(xp, fields, kept, turn):
            fields[target][at] = turn

        return statement

    def shift(self):
        """A thin write that reads what it overwrites."""
        target, axis = self.field(), int(np.argmax(self.shape))

        def statement(xp, fields, kept, turn):
            fields[target][self.along(axis, slice(1, 4))] = fields[target][self.along(axis, slice(0, 3))] + 1

        return statement

    def mirror(self):
        target, source, axis = self.field(), self.field(), int(np.argmax(self.shape))

        def statement(xp, fields, kept, turn):
            fields[target][self.along(axis, slice(-2, 0, -1))] = (
                fields[source][self.along(axis, slice(2, None))] + 1
            )

        return statement

    def rolled(self):
        target, source, axis = self.field(), self.field(), int(self.rng.integers(len(self.shape)))

        def statement(xp, fields, kept, turn):
            u = fields[source]
            fields[target] = self.scaled(xp.roll(u, 1, axis=axis) + xp.roll(u, -1, axis=0) + fields[target], 3)

        return statement

    def swap(self):
        def statement(xp, fields, kept, turn):
            fields.append(fields.pop(0))

        return statement

    def fresh(self):
        target, source, is_blank = self.field(), self.field(), self.rng.random() < 0.3

        def statement(xp, fields, kept, turn):
            fields[target] = xp.zeros_like(fields[source]) + 1 if is_blank else fields[source].copy()

        return statement

    def probe(self):
        source, at = self.field(), int(self.rng.integers(self.shape[0]))

        def statement(xp, fields, kept, turn):
            kept.append(fields[source][at : at + 1] + 1)

        return statement

    def keep(self):
        source, period = self.field(), self.rng.integers(4, 9)

        def statement(xp, fields, kept, turn):
            if turn % period == 0:
                kept.append(fields[source].copy())

        return statement
