"""Runs a program with stretches of its lines inside `compile`, on inputs that change from one round to the next.

A stretch reads some variables as arguments, and the others as globals or as attributes and items of a global. Each
round binds them all afresh, and the lines between write to them, so a trace that took their values would show.
"""

import ast
import random
import re
from types import SimpleNamespace

import numpy as np

import fusible as xp
from helpers import assert_same
from random_programs import sample

ROUNDS = 3
_VARIABLE = re.compile(r"[ve]\d+")
_SAMPLE = re.compile(r'sample\(\d+, "\w+", "\w+", \([\d, ]*\)\)')
_STAYS_OUTSIDE = re.compile(
    r"^v\d+ = xp.asarray\(sample|print\(|\bdel |^def |^with |^e\d|\bnp\.|copy=False|from_dlpack|;"
)


def _stretches(lines, draw):
    """The lines in groups, each with whether it goes into a function."""
    stretch = []
    for line in lines:
        if stretch and (_STAYS_OUTSIDE.search(line) or draw.random() < 0.2):
            yield stretch, True
            stretch = []
        if _STAYS_OUTSIDE.search(line):
            yield [line], False
        else:
            stretch.append(line)
    if stretch:
        yield stretch, True


def _variables(line):
    """Those that a line reads, and those that it binds."""
    nodes = list(ast.walk(ast.parse(line)))
    names = [node for node in nodes if isinstance(node, ast.Name) and _VARIABLE.fullmatch(node.id)]
    updated = [node.target for node in nodes if isinstance(node, ast.AugAssign)]
    loaded = {name.id for name in names if isinstance(name.ctx, ast.Load) or name in updated}
    return loaded, {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _as_function(name, lines, draw):
    """The source that defines a compiled function of these lines, and the source that calls it."""
    inputs, body, setup, read, bound = {}, [], [], [], []
    for line in lines:
        for text in _SAMPLE.findall(line):  # its values are the same in every round, so that indices stay in range
            inputs.setdefault(text, f"{name}_input{len(inputs)}")
        body.append(_SAMPLE.sub(lambda match: inputs[match[0]], line))
        loaded, stored = _variables(line)
        read += sorted(loaded.difference(read, bound))
        bound += sorted(stored.difference(bound))
    setup += [f"{variable} = {text}" for text, variable in inputs.items()]
    arguments, loads = [], []
    for variable in read:
        way = draw.choice(["argument", "attribute", "item"] + ["global"] * (variable not in bound))
        place = {"attribute": f"{name}_state.{variable}", "item": f'{name}_table["{variable}"]'}.get(way)
        if way == "argument" and variable[0] == "v":
            arguments.append(variable)
        elif place:
            setup.append(f"{place} = {variable}")
            loads.append(f"{variable} = {place}")
    signature, results = ", ".join(arguments), "".join(f"{variable}, " for variable in bound)
    definition = [f"def {name}({signature}):", *(f"    {line}" for line in [*loads, *body, f"return ({results})"])]
    definition += [f"{name} = wrap({name})", f"{name}_state, {name}_table = SimpleNamespace(), {{}}"]
    return "\n".join(definition), "\n".join([*setup, f"({results}) = {name}({signature})"])


def wrapped(lines):
    """The definitions, and the program that calls them."""
    draw = random.Random(len(lines))
    definitions, program = [], []
    for number, (stretch, is_function) in enumerate(_stretches(lines, draw)):
        if is_function:
            definition, call = _as_function(f"stretch{number}", stretch, draw)
            definitions.append(definition)
        program.append(call if is_function else stretch[0])
    return definitions, program


def _rounds(definitions, program, scope, wrap):
    """What each round prints, up to the class of an error that its new inputs cause."""
    printed = []
    scope |= {"wrap": wrap, "SimpleNamespace": SimpleNamespace}
    scope["print"] = lambda value: printed.append(np.array(value))
    for definition in definitions:
        exec(definition, scope)
    steps = [compile(source, source, "exec") for source in program]
    for turn in range(ROUNDS):
        for source, step in zip(program, steps, strict=True):
            shift = 100 * turn if _VARIABLE.match(source) else 0
            scope["sample"] = lambda seed, *rest, shift=shift: sample(seed + shift, *rest)
            try:
                exec(step, scope)
            except (ValueError, IndexError) as error:
                printed.append(type(error))
                break
    return printed


def compare_compiled(lines, scope):
    """Raises if `compile` changes what the program prints. Gives the number of calls that were replays."""
    definitions, program = wrapped(lines)
    functions = []
    expected = _rounds(definitions, program, scope.copy(), lambda f: f)
    got = _rounds(definitions, program, scope, lambda f: functions.append(xp.compile(f)) or functions[-1])
    note = "under compile, as:\n" + "\n".join(definitions + program)
    for result, wanted in zip(got, expected, strict=True):
        if isinstance(result, type) or isinstance(wanted, type):
            assert result is wanted, note
        else:
            assert_same(result, wanted, note)
    return sum(f.compile_info().replays for f in functions)
