"""Writes the programs. A capital in braces stands for an expression of a kind.

No product has two factors that may both be large integers of Python's, so no number outgrows the memory.
"""

import random
import re

HEAD = """\
def half(x, by=2):
    return x / by
def pick(x, y, *, limit=3):
    if x > limit:
        return y
    elif x < -limit:
        return -1
    return x
def bump(row, at, amount):
    row[at] += amount
    for step in range(at % 3):
        row[step] -= 1
    return row[at]
def ends(row):
    return row[0], row[-1]
scale = lambda x: x * params.rate + offset
"""

START = "n, m, x, y, v, w, z, row, pair = 1, -3, 0.5, np.float64(2), 0, 1.5, 1j, a[:4], (1, 2.5)"

# Each kind has its leaves, its forms, and its hazards, which are rare and are likely to raise or to overflow.
KINDS = {
    "J": (  # an index
        "i; i; j; 0; 1; 3; -1; -4; i % 3; j - 2; i - 5",
        "{I} % 8; {I} & 7; -({I} % 8); min({J}, 7); k[{J}] % 8",
        "i + 4; {I}; 8; -9; {F}",
    ),
    "R": (  # the number of a row
        "i % 5; j; 0; -1; 4",
        "{I} % 5",
        "i; {J}",
    ),
    "S": (  # a small integer
        "1; 2; 3; 5; 7; 10; i + 1; j + 1",
        "({I} % 5 + 1); -3; -1; 8; (k[{J}] | 1)",
        "0; i; 63; 64; 255; 256; 2**31; 2**40; 2**62; k[{J}]",
    ),
    "I": (  # an integer
        "n; m; n; i; j; {S}; {S}; k[{J}]; q[{J}]; g[{R}, {J}]; len(a); t.shape[1]; pair[0]; params.count",
        "((n * 6364136223846793005 + {I}) & 0xFFFFFFFF); (((m << 60) ^ {I} * 2**61) % 2**48); "
        "((n * 2**62 - {I}) % {S}); ((m * 2**62 + 1) & {I}); sum({K}); max({K}); np.count_nonzero({V}); "
        "table[{R} % 3]; settings['size']; max([{I}, {I}]); min(table); "
        "({I} + {I}); ({I} - {I}); ({I} * {S}); ({I} // {S}); ({I} % {S}); ({I} & {I}); ({I} | {I}); "
        "({I} ^ {I}); ({I} << {I} % 5); ({I} >> {I} % 70); (-{I}); (~{I}); abs({I}); min({I}, {I}); "
        "max({I}, {I}, {S}); int({F} % 1e6); int({U}); int({I}); ({I} if {B} else {I}); ({I} or {I}); "
        "({I} and {I}); (({I} % 9) ** ({I} % 4)); ({B} + {I}); divmod({I}, {S})[1]; math.floor({F} % 99); "
        "math.ceil({I}); round({F} % 50); pick({I}, {I}); (k[{J}] * {I}); {K}.sum(); {K}.max(); "
        "np.argmax({V}); {K}.argmin(); np.dot({K}, {K}); bump(k, {J}, {S}); np.int32({I} % 999); "
        "np.maximum({I}, {I}); np.sign({I}); np.gcd({I}, {S}); math.gcd({I}, {I}); (q[{J}] ** 2); {K}.prod(); "
        "np.fmod({I}, {S})",
        "2**62; -2**63; 9223372036854775807; ({I} << 61); ({I} * 2**40); {U}; int({F}); (({I} % 9) ** 30); "
        "(2 ** ({I} % 3 - 1)); ({I} >> {S} - 3); round({F}); np.int8({I}); math.trunc({N}); (q[{J}] * 2**27); "
        "big; unset; np.int64({F}); ({I} // -1)",
    ),
    "U": (  # an unsigned integer of NumPy's
        "u[{J}]; h[{J}]; np.uint32(7); np.uint8(i)",
        "({U} + {U}); ({U} - {U}); ({U} * {U}); ({U} // 3); ({U} % {U}); ({U} >> 1); ({U} << i); ({U} ^ 21); "
        "(~{U}); (-{U}); ({U} * 31); ({U} // {U}); ({U} ** 3); min({U}, {U}); np.uint16({U}); abs({U}); "
        "u[{J}:].sum(); ({U} & {B})",
        "({U} + {I}); ({U} * 300); ({U} - -1); np.uint64({F})",
    ),
    "F": (  # a float
        "x; y; x; a[{J}]; b[{J}]; f[{J}]; t[{R}, {J}]; t[{R}][{J}]; 0.5; -2.25; 0.1; np.pi; row[{R} % 2]; "
        "params.rate; -0.0",
        "float('inf'); min({V}); sum({V}); round({F}, 1); np.clip({F}, 0, None); np.float_power(0.1, {F}); "
        "np.ldexp({F}, {S}); np.array([[{N}, 1], [2, {F}]]).sum(); "
        "({F} + {N}); ({N} - {F}); ({F} * {N}); ({N} / {S}); ({N} / (abs({F}) + 1)); ({F} // {S}); "
        "({N} % 2.5); (-{F}); abs({F}); ({F} ** 2); (abs({F}) ** 0.3); math.sqrt(abs({N})); math.sin({N}); "
        "math.exp({F} % 3); math.log(abs({N}) + 1); math.atan2({N}, {N}); math.hypot({N}, {N}); "
        "math.tanh({N}); math.copysign({N}, {N}); math.fabs({N}); np.sqrt({F}); np.exp({F}); np.cos({F}); "
        "np.log1p({F}); np.tanh({F}); np.floor({F}); np.rint({F}); np.arctan2({F}, {N}); np.minimum({F}, {N}); "
        "np.abs({F}); np.power({F}, 3); np.clip({F}, -1, 2.5); float({N}); np.float32({N}); np.float64({U}); "
        "max({F}, {F}); min({F}, {F}); ({F} if {B} else {F}); half({N}); half({N}, by={S}); scale({N}); "
        "bump(a, {J}, {N}); {V}.sum(); np.mean({V}); {V}.max(); np.min({V}); ({V} @ {V}); np.dot({V}, {V}); "
        "{V}.std(); np.var({K}); {K}.mean(); np.linalg.norm({V}); {M}.sum(); np.max({M}); {V}[{R} % 4]; "
        "abs({Z}); {Z}.real; {Z}.imag; ({U} / 7); ends({V})[1]; a[{O}:{O}].sum(); np.dot(a[:i], b[:i]); "
        "(t[{R}, :i] @ b[::-1][:i]); a[a > {F}].sum(); math.erf({N}); math.pow(2, {F} % 9); "
        "round(float({F}), 2); a[{J}].item(); np.square({F}); np.prod({V}); t.mean(); (1.5 ** {S}); "
        "np.round({F}); np.around({F}, 2); t[t > {F}].sum()",
        "1e308; math.inf; np.nan; ({N} / {N}); math.sqrt({N}); math.log({N}); math.exp({F} * 400); "
        "({F} ** {F}); ({F} % {F}); ({F} // {F}); (f[{J}] * 1e38); a[{O}:{O}].max(); np.sqrt({U}); 5e-324; "
        "math.gamma({F}); math.acos({F})",
    ),
    "N": (  # any real number
        "v; w; {I}; {F}; {F}",
        "{I}; {F}; max({N}, {N}); min({N}, 0); ({N} + {N}); pick({N}, {N}); ({N} if {B} else {N}); (+{N})",
        "{U}; {B}; {Z}; None",
    ),
    "Z": (  # a complex number
        "z; c[{J}]; 2j; (1 - 0.5j)",
        "({Z} + {Z}); ({Z} - {N}); ({Z} * {Z}); ({F} * {Z}); ({Z} * {F}); ({Z} / (2 + 1j)); (-{Z}); "
        "{Z}.conjugate(); complex({N}, {N}); np.exp({Z}); ({Z} ** 2); cmath.sqrt({Z}); np.complex64({Z}); "
        "{C}.sum(); ({C} @ {C}); ({Z} / {S})",
        "({Z} / {Z}); ({Z} * 1e308); ({Z} ** {F})",
    ),
    "B": (  # a truth value
        "(i > 2); (i % 2 == 0); p[{J}]; True; ({N} < {N}); ({I} == {I})",
        "({I} in (2, -1, 3)); ({N} not in [0.5]); (settings['mode'] == 'fast'); np.logical_and({F}, 1e-60); "
        "({N} <= {N}); ({N} > {N}); ({N} != {N}); ({N} < {N} <= {N}); ({B} and {B}); ({B} or {B}); (not {N}); "
        "({B} & {B}); ({B} ^ {B}); ({U} >= {I}); ({U} < {F}); math.isnan({N}); np.isfinite({F}); {P}.any(); "
        "np.all({P}); bool({Z}); (v is None); ({Z} == {Z}); np.logical_or({N}, {B}); np.isclose({F}, {F})",
        "(2**53 + 1 > {F}); ({Z} < {Z}); {P}",
    ),
    "O": (  # a bound of a slice
        "i; j; 0; 2; -2; 7; 20; -20; i - 3; None",
        "{J}; k[{J}]",
        "{I}; {F}",
    ),
    "V": (  # four floats
        "a[:4]; a[4:]; b[j:j + 4]; a[::2]; b[::-2]; f[2:6]; t[{R}, 1:5]; t[1:, {J}]; t.T[{J}, :4]; row; "
        "np.flip(a[1:5]); a[k[:4] % 8]",
        "np.roll({V}, {I}); np.diff(a[2:7]); np.asarray({V}); np.clip({V}, None, {F}); "
        "({V} + {V}); ({V} - {N}); ({F} * {V}); ({V} * {K}); ({V} / {S}); ({K} / 4); (-{V}); abs({V}); "
        "({V} ** 2); np.sqrt({V}); np.sin({V}); np.exp({V}); np.maximum({V}, {N}); np.where({P}, {V}, {N}); "
        "({V} % 3); (abs({V}) ** 1.5); {V}.copy(); {V}[::-1]; {M}.sum(axis=0); np.max({M}, 0); {M}.mean(0); "
        "({M}[0] * {V}[:1]); ({V}[:3] @ {M}); np.zeros(4); np.full(4, {F}); np.ones_like({V}); "
        "np.array([{N}, {F}, {I}, 1]); {K}.astype(np.float32); {V}.clip(0, 1); abs({C}); ({P} * {F}); "
        "np.sum({M}.T, axis=1); np.dot({M}.T, {V}[1:]); np.std({M}, axis=0); np.floor({V}); ({V} // 2); "
        "np.sign({V}); ({V} ** 0.5); {V}.round(1)",
        "a[{O}:{O}]; a[{O}:{O}:{S}]; a[k]; a[p]; ({V} / {V}); a[3:4]; {K}; ({V} ** {N}); ({V} ** -1); frozen[:4]",
    ),
    "K": (  # four integers
        "k[:4]; k[3:7]; q[::2]; g[{R}, 4:]; g[:4, {J}]",
        "np.arange(4); np.arange({S}, {S} * 3 % 5, -1)[:1] + k[:4]; np.arange(j, j + 8, 2); "
        "({K} + {K}); ({K} * {S}); ({K} // {S}); ({K} % {S}); ({K} & {I}); ({K} >> 1); (~{K}); "
        "np.minimum({K}, {K}); ({K} - u[:4]); ({K} ** 2); ({K} ** 3); ({V} % 9).astype(int); g[1:, :4].sum(1); "
        "np.where({P}, {K}, 0); ({K} + {P}); ({K} // {K})",
        "({K} * {I}); u[4:]; {V}.astype('i4'); ({K} ** {S}); ({K} << {K}); h[:4]",
    ),
    "P": (  # four booleans
        "p[:4]; p[::-2]; ({V} > {N})",
        "({K} != {K}); ({P} & {P}); (~{P}); np.isnan({V}); ({K} < {F}); np.logical_and({V}, {P}); ({P} + {P})",
        "({K} > 2**40); ({P} - {P})",
    ),
    "C": (  # four complex numbers
        "c[:4]; c[::-2]",
        "({C} + {V}); ({C} * {C}); ({C} * {Z}); ({V} * 1j); {C}.conj(); ({C} / 2); np.exp({C})",
        "({C} ** 2)",
    ),
    "M": (  # a matrix of 3 by 4
        "t[:3, :4]; t[2:, 4:]; t[::2, ::2]; t[j % 3:j % 3 + 3, 1:5]",
        "np.roll({M}, {S}, {S} % 2); np.roll({M}, 1, axis=-1); np.exp({M}); (abs({M}) ** 1.5); "
        "({M} + {M}); ({M} * {V}); ({M} - {N}); ({M} * {V}[:3, None]); np.outer({V}[:3], {V}); "
        "np.add.outer({V}[1:], {K}); ({M} @ t[:4, :4]); np.tanh({M}); {M}.copy(); np.zeros((3, 4), 'f4'); "
        "({M} - {M}.max(axis=1, keepdims=True)); {M}[..., ::-1]",
        "t[:4, :3].T; t[{O}:{O}, :4]",
    ),
}

STATEMENTS = (
    "params.field -= {V}; "
    "n = {I}; m = {I}; n += {I}; m ^= {I}; n *= {S}; m //= {S}; x = {F}; y = {F}; x += {N}; y *= {F}; "
    "y /= {S}; v = {N}; w = {N}; v += {N}; w -= {I}; z = {Z}; n, m = m, n + {S}; v, w = {N}, v; "
    "x, y = ends({V}); a[{J}] = {N}; b[{J}] += {N}; f[{J}] = {N}; k[{J}] = {I}; q[{J}] += {S}; "
    "k[{J}] = {F} % 99; u[{J}] = {U} % 200; u[{J}] += u[{J}]; h[{J}] ^= h[{J}] * 77; p[{J}] = {N}; "
    "c[{J}] = {Z}; t[{R}, {J}] -= {F}; g[{R}][{J}] = {I} % 1000; a[{J}], a[{J}] = b[{J}], {F}; "
    "v = a[{J}] = {N}; row = {V}; row = t[{R}, :4]; row[{R} % 4] = {F}; row += {V}; a[:4] = {V}; "
    "a[j:j + 4] += {V}; b[::2] *= {N}; t[:4, {J}] = {V}; f[4:] -= {V}; k[2:6] = {K}; q[:4] += {K}; "
    "t[1:4, 2:6] = {M}; t[:3, 4:] += {M}; t[{R}] = {N}; a[{O}:{O}] = {N}; p[4:] = {P}; c[2:6] += {C}; "
    "a[1:] = b[:-1]; a[:-1] += b[1:]; a[a > {F}] = {N}; b[k[4:] % 8] = {V}; a, b = b, a; pair = ({I}, {F}); "
    "n, x = pair; fresh = {N}; view = {M}; view = a[{O}:{O}]; bump(b, {J}, {F}); t[[0, 1][0]] = a; "
    "b[:3] = np.cross({V}[:3], {V}[1:]); f.fill({F}); a[p] += 1; t[k[:2] % 5] = a; assert i < 20, 'never'; "
    "k[:4] = {V} % 50; row = row[::-1]; kept = row; t[{R}, :2] = {N}, {I}; k[:3] = [{I}, {F} % 9, {B}]"
)
HAZARDS = (
    "k[{J}] = {N}; u[{J}] = {I}; a[{J}] = {Z}; k[:4] += {V}; a[{J}] = {V}; frozen[{J}] = 1; raise KeyError(i); "
    "assert {B}; log.append({N}); n, m = {V}; x = str({N}) and 1.5; a[::2] = a[:4]; h[{J}] = {N}; q[:4] = {V}; "
    "a[{J}] **= {V}; del fresh; u[:4] += {I}"
)
WALKS = {
    "i": (
        "range(8); range(8); range(1, 8); range(7, -1, -1); range(0, 8, 3); range(n + 6); reversed(range(8)); "
        "range(0)"
    ),
    "i, v": (
        "enumerate(a); enumerate(k); enumerate(f[2:], 1); zip(range(8), b); enumerate(reversed(q)); "
        "zip(range(7), a, strict=True)"
    ),
    "i, (v, w)": ("enumerate(zip(a, k)); enumerate(t[:, :2]); enumerate(zip(b, a[::-1], strict=True), start=0)"),
    "i, row": ("enumerate(t[:, 2:6]); zip(range(1, 8), t.T[:, 1:])"),
}
INNER_WALKS = {
    "j": (
        "range(4); range(i % 4); range(3, 0, -1); range({I} % 3, 5); range(0, 5, {I} % 3 + 1); "
        "reversed(range(i % 5)); (0, 2, 3)"
    ),
    "w": ("{V}; {K}; a[{O}:{O}]; reversed({V})"),
    "j, w": ("enumerate({V}); zip(range(3), {K}); enumerate(b[:{R} % 4], 1)"),
}


class _Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.risk = self.rng.choice([0, 0, 0.01, 0.03, 0.1])

    def one_of(self, choices):
        return self.rng.choice(choices.split("; "))

    def filled(self, text, depth):
        return re.sub(r"\{(\w)\}", lambda match: self.expression(match[1], self.rng.randint(0, depth)), text)

    def expression(self, kind, depth):
        leaves, forms, hazards = KINDS[kind]
        form = self.one_of(hazards if self.rng.random() < self.risk else forms if depth > 0 else leaves)
        text = self.filled(form, max(depth - 1, 0))
        return text if re.fullmatch(r"[a-z]\w*(\[[^][]*\])?|\(.*\)", form) and "{" not in form[:1] else f"({text})"

    def block(self, depth, loops):
        """`loops` says how many more may be nested."""
        lines = [line for _ in range(self.rng.randint(1, 1 + depth)) for line in self.statement(depth, loops)]
        return ["    " + line for line in lines]

    def loop(self, walks, depth, loops):
        if self.rng.random() < 0.15:
            counter = "i" if walks is WALKS else f"turn{loops}"
            test = f"{counter} < {7 if walks is WALKS else 3}" + self.filled(self.one_of("; ;  and {B}"), 1)
            lines = [f"{counter} = -1", f"while {test}:", f"    {counter} += 1"]
        else:
            targets = self.rng.choice([*walks, *[next(iter(walks))] * 3])
            lines = [f"for {targets} in {self.filled(self.one_of(walks[targets]), 1)}:"]
        lines += self.block(depth, loops)
        return lines + (["else:", "    m += 1"] if self.rng.random() < 0.1 else [])

    def statement(self, depth, loops):
        chance = self.rng.random()
        if depth > 0 and chance < 0.12 and loops > 0:
            return self.loop(INNER_WALKS, depth - 1, loops - 1)
        if depth > 0 and chance < 0.27:
            lines = [self.filled("if {B}:", 2), *self.block(depth - 1, loops)]
            return lines + (["else:", *self.block(depth - 1, loops)] if self.rng.random() < 0.4 else [])
        if chance > 0.95:
            return [self.filled("if {B} and i > 2:", 1), "    " + self.one_of("break; continue")]
        if self.rng.random() < 2 * self.risk:
            return [f"if i == {self.rng.randrange(8)}:", "    " + self.filled(self.one_of(HAZARDS), 1)]
        return [self.filled(self.one_of(STATEMENTS), 3)]


def program_for(seed):
    """The loop is in a module, in a function, or in one whose variables are cells."""
    writer = _Writer(seed)
    lines = [START, "i = j = 1", *writer.loop(WALKS, writer.rng.randint(1, 3), 2)]
    place = writer.rng.randrange(3)
    if place > 0:
        closure = ["peek = lambda: (n, x, row, i)"] if place == 2 else []
        body = [*closure, "try:", *("    " + line for line in lines), "finally:", "    keep()"]
        lines = ["def main(a, b, k, t):", *("    " + line for line in body), "main(a, b, k, t)"]
    return HEAD + "\n".join(lines) + "\n"
