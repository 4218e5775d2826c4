"""The kinds of step. Each proposes lines for a draft, which keeps those that the model accepts."""

import math

import numpy as np

import fusible as xp
from helpers import DTYPES
from oracles import OPS, arity, result_dtype
from random_programs.draft import Draft
from random_programs.model import OPERATORS

STEPS = {}
BINARY = [name for name in OPS if arity(name) == 2]
ARITHMETIC = ["add", "subtract", "multiply", "maximum"]
REDUCTIONS = ["sum"] * 4 + ["prod", "mean", "var", "std", "min", "max", "argmin", "argmax", "all", "any"]
REDUCTIONS += ["count_nonzero"]
with np.errstate(all="ignore"):
    ACCEPTED = {op: [dtype for dtype in DTYPES if result_dtype(op, *[dtype] * arity(op)) is not None] for op in OPS}


def step(weight, forces=False):
    """`forces` says that the step tends to evaluate pending work."""

    def register(function):
        STEPS[function] = weight, forces
        return function

    return register


def _has_axes(x):
    return x.ndim > 0 and x.size > 0


def _is_writable(x):
    return x.flags.writeable


def _applied(d, text, x, name=None):
    """An elementwise op on `text`, which has the shape and dtype of `x`."""
    name = name or d.choice(ARITHMETIC if d.chance(0.4) else OPS)
    operands = [d.partner(x.shape, "int8" if name == "ldexp" else x.dtype) for _ in range(arity(name) - 1)]
    # A condition or an exponent gives a Python number no dtype to take, so the array is never one of those.
    operands.insert({"where": 1, "ldexp": 0}.get(name, d.random.randint(0, len(operands))), text)
    if name in OPERATORS and d.chance(0.6):
        return f"({operands[0]} {OPERATORS[name]} {operands[1]})"
    return f"xp.{name}({', '.join(operands)})"


def _reduced(d, text, x, keepdims):
    name = d.choice(REDUCTIONS)
    axis = None if d.chance(0.15) else d.axis(x) if x.ndim and (name[:3] == "arg" or d.chance(0.5)) else d.axes(x)
    options = f"axis={None if name[:3] == 'arg' and axis == () else axis}, keepdims={keepdims}"
    if name in ("var", "std"):
        options += f", correction={d.choice([0, 0, 1])}"
    elif name in ("sum", "prod") and d.chance(0.15):
        options += f', dtype="{d.choice(DTYPES[1:])}"'
    return f"xp.{name}({text}, {options})"


# ---- new arrays


@step(4)
def create(d):
    d.bind(d.fresh(d.shape(), d.choice(d.dtypes)))


@step(2)
def generate_values(d):
    dtype, count, other = d.choice(d.dtypes), d.choice(d.extents), d.choice(d.extents)
    choices = [
        f'xp.arange(3, {3 + min(count, 60) * 2}, 2, dtype="{dtype.replace("bool", "int8")}")',
        f'xp.eye({min(count, 600)}, {min(other, 600)}, k={d.random.randint(-1, 1)}, dtype="{dtype}")',
        f'xp.linspace(-1.5, {d.choice([2, 0.1])}, {count}, dtype="{d.choice(["float32", "float64"])}")',
        f"xp.full_like({d.pick()[0]}, 2)",
        f'xp.ones({d.shape()}, dtype="{dtype}")',
    ]
    d.bind(d.choice(choices))


# ---- elementwise ops


@step(40)
def elementwise(d):
    name = d.choice(ARITHMETIC if d.chance(0.3) else OPS)
    for _ in range(3):
        text, x = d.pick()
        if x.dtype.name not in ACCEPTED[name]:
            dtype = d.choice(ACCEPTED[name])
            text, x = f'xp.astype(xp.real({text}), "{dtype}")', np.empty(x.shape, dtype)
        if d.bind(_applied(d, text, x, name)):
            return


@step(4)
def cast(d):
    d.bind(f'xp.astype({d.pick()[0]}, "{d.choice(d.dtypes if d.chance(0.7) else DTYPES)}")')


@step(1)
def clip(d):
    name, x = d.pick()
    d.bind(f"xp.clip({name}, {d.partner(x.shape, x.dtype)}, {d.partner(x.shape, x.dtype)})")


@step(1)
def copy(d):
    d.bind(d.choice(["{}.copy()", "xp.stop_gradient({}) + 0"]).format(d.pick()[0]))


@step(0.5)
def loop(d):
    """Long enough, at times, for the chain to be cut."""
    name, x = d.pick(lambda x: x.dtype.kind != "c")
    count = d.choice([3, 10, 150]) if x.size < 1000 and x.dtype.kind != "c" else 3
    d.add(f"for _ in range({count}): {name} = {d.partner(x.shape, x.dtype)} - {name} * {d.scalar(x.dtype)}")


# ---- views


@step(6)
def view(d):
    name, x = d.pick()
    d.bind(name + d.key(x.shape)[0])


@step(1)
def take_row(d):
    """A 0-d result as the index gives a view, and any other 0-d array a copy."""
    name, _ = d.pick(lambda x: x.ndim > 1)
    index = d.choice(["xp.asarray(0)", "np.array(-1)", f"xp.argmax({name}, axis=None) % 2"])
    d.bind(f"{name}[{index}]", d.new_name())


@step(4)
def rearrange(d):
    name, x = d.pick()
    choices = [f"xp.permute_dims({name}, {tuple(d.random.sample(range(x.ndim), x.ndim))})"] * 3
    choices += [f"xp.flip({name}, axis={d.axis(x)})", f"xp.expand_dims({name}, axis={d.axis(x)})"]
    d.bind(d.choice([*choices, f"xp.moveaxis({name}, {d.axis(x)}, {d.axis(x)})"]))


@step(3)
def reshape(d):
    name, x = d.pick()
    shape, rest = [], x.size
    for _ in range(d.random.randint(0, 3) if rest else 0):
        shape.append(math.gcd(rest, d.choice([*d.extents, 2, 6, 1]) or 1))
        rest //= shape[-1]
    shape.insert(d.random.randint(0, len(shape)), rest)
    d.bind(f"xp.reshape({name}, {tuple(shape)})")


@step(2)
def broadcast(d):
    name, x = d.pick()
    at = d.random.randint(0, x.ndim)
    shape = tuple(d.choice(d.extents) if n == 1 else n for n in (*x.shape[:at], 1, *x.shape[at:]))
    d.bind(f"xp.broadcast_to({name}[{':, ' * at}None], {shape})")


# ---- reductions and products


@step(8)
def reduce(d):
    d.bind(_reduced(d, *d.pick(), keepdims=d.chance(0.5)))


@step(5)
def center(d):
    """Combines an array with a reduction of itself, which makes kernels of several passes."""
    name, x = d.pick()
    d.bind(f"xp.{d.choice([*ARITHMETIC, 'divide'])}({name}, {_reduced(d, name, x, keepdims=True)})")


@step(1.5)
def normalize(d):
    name, x = d.pick(lambda x: _has_axes(x) and x.dtype.kind == "f")
    d.bind(f"xp.{d.choice(['softmax', 'logsumexp'])}({name}, axis={d.axis(x)})")


@step(1.5, forces=True)
def accumulate(d):
    name, x = d.pick(_has_axes)
    d.bind(f"xp.cumulative_{d.choice(['sum', 'prod'])}({name}, axis={d.axis(x)}, include_initial={d.chance(0.3)})")


@step(3)
def multiply_matrices(d):
    """Adding False leaves the dtype alone, and makes every zero positive."""
    name, x = d.pick(lambda x: x.ndim > 0)
    if x.ndim == 0:
        return
    shape = (x.shape[-1], d.choice([1, 3, min(d.extents)]))[: d.choice([1, 2, 2])]
    other = f"xp.broadcast_to({d.partner(shape, x.dtype, scalars=False)}, {shape})"
    if x.ndim == 2 and d.chance(0.25):
        other = f"{name}.T"
    if not d.bind(f"xp.matmul({name}, {other}) + False"):
        d.bind(f"{d.whole(name, x.dtype)} @ {d.whole(other, x.dtype)} + False")


# ---- ops that move elements


@step(3)
def join(d):
    name, x = d.pick(lambda x: x.ndim > 0)
    function, axis = d.choice(["concat", "concat", "stack"]), d.axis(x)
    parts = [name]
    for _ in range(d.random.randint(1, 3)):
        shape = tuple(
            d.shorter(n) if function == "concat" and at == axis % x.ndim else n for at, n in enumerate(x.shape)
        )
        parts.append(f"xp.broadcast_to({d.partner(shape, x.dtype, scalars=False)}, {shape})")
    d.random.shuffle(parts)
    d.bind(f"xp.{function}([{', '.join(parts)}], axis={axis})")


@step(3)
def move(d):
    name, x = d.pick(_has_axes)
    if x.ndim == 0:
        return
    axis, small = d.axis(x), d.random.randint(-2, 2)
    widths = tuple((d.random.randint(0, 2), d.random.randint(0, 1)) for _ in x.shape)
    choices = [
        f"xp.roll({name}, {small}, axis={axis})",
        f'xp.pad({name}, {widths}, mode="{d.choice(["constant", "edge", "wrap"])}")',
        f"xp.repeat({name}, 2, axis={axis})",
        f"xp.tile({name}, (2,))",
        f"xp.diff({name}, axis={axis})",
        f"xp.{d.choice(['tril', 'triu'])}({name}{'[None]' * (x.ndim < 2)}, k={small})",
    ]
    d.bind(d.choice(choices))


def _index_arrays(d, name, x):
    """An index with an array in it, and the shape that it gives, or for a mask one that broadcasts to that."""
    axis = d.random.randrange(x.ndim)
    if d.chance(0.25):
        return f"[xp.greater({name}, {d.partner(x.shape, x.dtype)})]", ()
    count = (d.choice([x.shape[axis], 3, min(d.extents)]),)
    return f"[{':, ' * axis}{d.indices(x.shape[axis], count)}]", (*x.shape[:axis], *count, *x.shape[axis + 1 :])


@step(3)
def gather(d):
    name, x = d.pick(_has_axes)
    if not _has_axes(x):
        return
    axis = d.axis(x)
    along = f"xp.broadcast_to({d.indices(x.shape[axis], x.shape)}, {x.shape})"
    choices = [name + _index_arrays(d, name, x)[0]] * 2 + [f"xp.take_along_axis({name}, {along}, axis={axis})"]
    d.bind(d.choice([*choices, f"xp.take({name}, {d.indices(x.shape[axis], (5,))}, axis={axis})"]))


@step(3, forces=True)
def order(d):
    name, x = d.pick(_has_axes)
    options, flat = f"axis={d.axis(x)}, descending={d.chance(0.3)}", f"xp.reshape({name}, (-1,))"
    side = d.choice(["left", "right"])
    choices = [
        f"xp.sort({name}, {options})",
        f"xp.argsort({name}, {options})",
        f'xp.searchsorted(xp.sort({flat}[::2], axis=0, descending=False), {name}, side="{side}")',
        f"xp.top_k({name}, 1, axis={d.axis(x)}, largest={d.chance(0.5)})[{d.choice([0, 1])}]",
        f"xp.nonzero({name})[{d.axis(x)}]",
        f"xp.isin({name}, {flat}[:3])",
        f"xp.random.permutation(xp.random.key({d.random.randrange(100)}), {name})",
    ]
    d.bind(d.choice(choices))


@step(1, forces=True)
def combine_at(d):
    name, x = d.pick(_has_axes)
    if not _has_axes(x) or not (target := d.bind(f"{name}.copy()", d.new_name())):
        return
    ufuncs = ["maximum", "minimum", "fmax", "fmin", "multiply", "bitwise_and", "bitwise_or", "bitwise_xor"]
    value = f'xp.astype({d.partner(x.shape[1:], x.dtype, scalars=False)}, "{x.dtype}")'
    d.add(f'xp._core.numpy_at("{d.choice(ufuncs)}.at", {target}, {d.indices(len(x), (4,))}, {value})')


@step(2)
def slide(d):
    name, x = d.pick(lambda x: 0 < x.size < 5000)
    if not _has_axes(x):
        return
    axis, dtype = d.axis(x), d.choice(["float32", "float64"])
    windows = (
        f"xp.lib.stride_tricks.sliding_window_view({name}, {d.random.randint(1, min(x.shape[axis], 4))}, {axis})"
    )
    image = f"xp.reshape({d.whole(name, dtype)}, (1, {math.prod(x.shape[:-1])}, {x.shape[-1]}))"
    channels, step = math.prod(x.shape[:-1]), d.random.randint(1, 3)
    choices = [
        f"xp.nn.conv({image}, {d.whole(d.fresh((3, channels, 2), dtype), dtype)}, stride={step}, padding=1)",
        f"xp.nn.conv_transpose({image}, {d.whole(d.fresh((channels, 2, 3), dtype), dtype)}, stride={step})",
        *(f"xp.nn.{function}_pool({image}, (2,), {step}, 1)" for function in ("max", "avg")),
    ]
    d.bind(windows if d.chance(0.5) else f"{d.choice(choices)}.copy()")


# ---- libraries


@step(3, forces=True)
def factorize(d):
    """Makes a positive definite matrix of whatever is at hand."""
    size, dtype = d.choice([2, 3, 5]), d.choice(["float32", "float64", "complex64", "complex128"])
    part = f"xp.broadcast_to({d.partner((size, size), dtype, scalars=False)}, {(size, size)})"
    if not (name := d.bind(d.whole(part, dtype), d.new_name())):
        return
    diagonal = f'xp.eye({size}, dtype="{dtype}") * xp.arange({6 * size}, {9 * size}, 3, dtype="{dtype}")'
    d.bind(f"{name} + {name}.T + {diagonal}", name)
    right = f"xp.asarray({d.sample((size, 2), dtype, 'whole')})"
    choices = [f"xp.linalg.{function}({name})" for function in ("cholesky", "det", "inv", "pinv")]
    choices += [f"xp.linalg.{f}({name})[{d.choice([0, 1])}]" for f in ("slogdet", "eig", "eigh", "qr", "svd")]
    choices += [
        f"xp.linalg.solve({name}, {right})",
        f"xp.linalg.solve_triangular({name}, {right}, upper={d.chance(0.5)})",
    ]
    d.bind(d.choice(choices + [f"xp.grad(xp.linalg.det)({name})"] * 2 * ("float" in dtype)))


@step(1.5, forces=True)
def transform(d):
    name, x = d.pick(_has_axes)
    function = d.choice(["fft", "ifft", "rfft", "irfft"])
    dtype = d.choice(["float32", "float64"] if function == "rfft" else ["complex64", "complex128"])
    length = max(min(d.choice(d.extents), 2 * min(x.shape, default=1)), 2)
    d.bind(f'xp.fft.{function}(xp.astype({name}, "{dtype}"), n={length}, axis={d.axis(x)})')


# ---- traced functions


@step(4)
def trace(d):
    name, x = d.pick()

    def body(text, like=x):
        return f'xp.astype({_applied(d, text, like)}, "{x.dtype}")'

    key, shape = d.key(x.shape)
    kind = d.choice(["compile", "update", "cond", "while_loop", "scan", "custom_vjp"])
    if kind == "compile":
        d.bind(f"xp.compile(lambda u: {body('u')} - {_reduced(d, 'u', x, keepdims=True)})({name})")
    elif kind == "update" and x.ndim > 0:
        write = f"def written(u): u = u.copy(); u{key} = {d.partner(shape, x.dtype)}; return u"
        d.add(f"{write}\n{d.new_name()} = xp.compile(written)({name})")
    elif kind == "cond":
        d.bind(f"xp.cond(xp.all({d.pick()[0]}), lambda u: {body('u')}, lambda u: {body('u')}, {name})")
    elif kind == "while_loop":
        count = d.choice([0, 1, 3])
        d.bind(f"xp.while_loop(lambda s: s[0] < {count}, lambda s: (s[0] + 1, {body('s[1]')}), (0, {name}))[1]")
    elif kind == "scan" and _has_axes(x):
        function = f"lambda c, u: ({body('(c + u)', x[0, ...])}, {body('c', x[0, ...])})"
        d.bind(f"xp.scan({function}, {name}[0, ...], {name}[:6], reverse={d.chance(0.3)})[{d.choice([0, 1])}]")
    elif kind == "custom_vjp":
        function = f"f = xp.custom_vjp(lambda u: {body('u')}); f.defvjp(lambda u: (f(u), None), lambda _, g: (g,))"
        d.add(f"{function}\n{d.new_name()} = f({name})")


# ---- writes


def _written(d, name, x, shape):
    """A value for part of an array, which often reads that array."""
    value = d.partner(shape, x.dtype, prefer=name if d.chance(0.5) else None)
    if d.chance(0.4):
        other = d.partner(shape, x.dtype, scalars=False, prefer=name if d.chance(0.5) else None)
        return f"xp.{d.choice(ARITHMETIC)}({value}, {other})"
    return value


@step(10, forces=True)
def write(d):
    name, x = d.pick(_is_writable)
    key, shape = d.key(x.shape) if d.chance(0.7) else ("[...]", x.shape)
    operator = d.choice(["", "", "", "+", "-", "*", *d.random.sample([*OPERATORS.values()], 2)])
    d.add(f"{name}{'' if key == '[...]' and operator else key} {operator}= {_written(d, name, x, shape)}")


@step(2, forces=True)
def write_element(d):
    name, x = d.pick(lambda x: _is_writable(x) and _has_axes(x))
    if _has_axes(x):
        first, second = (name + str([d.random.randrange(extent) for extent in x.shape]) for _ in range(2))
        choices = [
            f"{first} = {d.scalar(x.dtype)}",
            f"{first} += {second}",
            f"{first}, {second} = {second}, {first}",
        ]
        d.add(d.choice(choices))


@step(3, forces=True)
def scatter(d):
    name, x = d.pick(lambda x: _is_writable(x) and _has_axes(x))
    if not _has_axes(x):
        return
    if d.chance(0.35):
        values = d.whole(d.partner((5, *x.shape[1:]), x.dtype, scalars=False), x.dtype)
        d.add(f"xp.add_at({name}, xp.broadcast_to({d.indices(len(x), (5,))}, (5,)), {values})")
    else:
        key, shape = _index_arrays(d, name, x)
        d.add(f"{name}{key} {d.choice(['', '', '+'])}= {_written(d, name, x, shape)}")


@step(0.5, forces=True)
def fail_to_write(d):
    name, x = d.pick(lambda x: _is_writable(x) and _has_axes(x))
    if _has_axes(x):
        d.add(f"with suppress(IndexError): {name}[xp.arange(2) * {len(x)}] = 1")


# ---- sharing with NumPy


@step(3, forces=True)
def export(d):
    name, x = d.pick()
    d.add(f"{d.new_name('e')} = np.{'from_dlpack' if _is_writable(x) and d.chance(0.3) else 'asarray'}({name})")


@step(1.5, forces=True)
def borrow(d):
    if not d.names("e") or d.chance(0.5):
        d.add(f"{d.new_name('e')} = {d.sample(d.shape(), d.choice(d.dtypes))}")
    name = d.choice(d.names("e"))
    forms = ["xp.asarray({}, copy=False)", "xp.asarray({})"] + ["xp.from_dlpack({})"] * _is_writable(d.value(name))
    d.bind(d.choice(forms).format(name))


@step(4)
def use_outside(d):
    if d.names("e"):
        name = d.choice(d.names("e"))
        writing = f"{name}{d.key(d.value(name).shape)[0]} = {d.random.randint(0, 3)}"
        d.add(d.choice([writing, writing, f"print({name})", f"del {name}"]))


# ---- handles and evaluation


@step(10)
def drop(d):
    d.add(f"del {d.choice(d.names())}")


@step(4, forces=True)
def evaluate(d):
    d.add(f"xp.eval({', '.join(dict.fromkeys(d.pick()[0] for _ in range(d.random.randint(1, 4))))})")


@step(4, forces=True)
def look(d):
    name, x = d.pick()
    forms = [f"np.array({name})", f"np.array({name}.copy())"]
    if x.size > 0:
        forms.append(f"{name}[{', '.join(str(d.random.randrange(n)) for n in x.shape) or '...'}].item()")
    d.add(f"print({d.choice(forms)})")


@step(3, forces=True)
def near_twins(d):
    """Evaluates graphs that differ in one respect, so a plan whose key leaves that out is used for both."""
    name, x = d.pick(_has_axes)
    shape = tuple(map(d.shorter, x.shape))
    inner = tuple(map(d.shorter, shape))
    draws = {
        "window": lambda: d.windows(x.shape, shape),
        "partner": lambda: d.partner(shape, x.dtype, prefer=name),
        "op": lambda: d.choice(ARITHMETIC if d.chance(0.7) else BINARY),
        "dtype": lambda: d.choice([x.dtype, *d.dtypes]),
        "piece": lambda: d.windows(shape, inner),
        "finish": lambda: d.choice(["({} * 2)", _reduced(d, "{}", x, keepdims=False)]),
        "is_held": lambda: d.chance(0.5),
    }
    parts = {part: draw() for part, draw in draws.items()}
    d.add(f"xp.eval({name})")
    for _ in range(3):
        value = f'xp.astype(xp.{parts["op"]}({name}{parts["window"]}, {parts["partner"]}), "{parts["dtype"]}")'
        if parts["is_held"]:
            value = d.bind(value, d.new_name()) or value
        d.add(f"print(np.array({parts['finish'].format(value + parts['piece'])}))")
        for part in d.random.sample([*draws], len(draws)):
            before, parts[part] = parts[part], draws[part]()
            if parts[part] != before:
                break


MOST_LINES_OF_A_STEP = 7


def generate(seed, announce=lambda line: None):
    """A program and what it must print. At its end it prints every array that is left."""
    d = Draft(seed, announce)
    # Leaving out some kinds of step makes the programs differ more than chance alone would.
    # With nothing to force evaluation, graphs grow large.
    is_lazy = d.chance(0.3)
    weights = [
        0 if (forces and is_lazy) or (kind is not elementwise and d.chance(0.2)) else weight
        for kind, (weight, forces) in STEPS.items()
    ]
    if xp.get_default_device() != "cpu":  # NumPy shares no memory with a GPU
        weights = [weight * (kind not in (export, borrow)) for kind, weight in zip(STEPS, weights, strict=True)]
    for _ in range(5 * d.length):
        # A new array takes one line to make and one to print.
        if len(d.reference.lines) + len(d.names() + d.names("e")) + 2 * MOST_LINES_OF_A_STEP > d.length:
            break
        (d.random.choices([*STEPS], weights)[0] if d.names() else create)(d)
    if d.names() and d.chance(0.5):
        d.add(f"xp.eval({', '.join(d.names())})")
    for name in d.random.sample(d.names(), len(d.names())) + d.names("e"):
        d.add(f"print(np.array({name}))" + f"; del {name}" * d.chance(0.5))
    return d.reference
