"""The names that a function's code uses, with those of the functions that it defines."""

import dis
import functools
from types import CodeType
from typing import Any, NamedTuple

from . import kinds

_GLOBAL_STORES = frozenset({"STORE_GLOBAL", "DELETE_GLOBAL"})
_GLOBALS = _GLOBAL_STORES | {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}
_REBINDS = _GLOBAL_STORES | {"STORE_ATTR", "DELETE_ATTR"}
_ITEM_STORES = frozenset({"STORE_SUBSCR", "DELETE_SUBSCR", "STORE_SLICE"})
_PADDING = frozenset({"PRECALL", "PUSH_NULL", "EXTENDED_ARG"})


class Uses(NamedTuple):
    globals: tuple[str, ...]
    tested: tuple[str, ...]  # further globals, which only `isinstance` is given, so no constructor of theirs runs
    attributes: frozenset[str]  # with the strings that could name one, and the methods that built-in functions call
    imports: tuple[tuple[str, int], ...]  # each module, and how many packages up a relative import starts
    bare_calls: frozenset[str]  # the names that it calls with no argument
    rebinds: bool  # whether it sets a global, an attribute or a variable of an outer function
    stores_items: bool  # whether it has `x[i] = y` or `x += y`
    asks_for_floats: bool  # whether it may tell a traced float from Python's


def _strings(constant: object) -> list[str]:
    items = constant if isinstance(constant, tuple | frozenset) else (constant,)
    return [item for item in items if isinstance(item, str) and item.isidentifier()]


def _classes_tested(steps: list[dis.Instruction]) -> dict[int, str]:
    """By offset, the globals that end a call of `isinstance`. A call begins where the name of its function does."""

    def start(step: dis.Instruction) -> Any:
        return step.positions and step.positions.col_offset is not None and step.positions[::2]

    starts = {start(step) for step in steps if step.opname == "LOAD_GLOBAL" and step.argval == "isinstance"}
    tested: dict[int, str] = {}
    for i, call in enumerate(steps):
        if call.opname == "CALL" and call.arg == 2 and start(call) and start(call) in starts:
            is_tuple = steps[i - 1].opname == "BUILD_TUPLE"
            last = steps[i - 1 - steps[i - 1].argval : i - 1] if is_tuple else steps[i - 1 : i]
            if all(step.opname == "LOAD_GLOBAL" for step in last):
                tested |= {step.offset: step.argval for step in last}
    return tested


@functools.lru_cache(4096)
def uses_of(code: CodeType) -> Uses:
    steps = [step for step in dis.get_instructions(code) if step.opname not in _PADDING]
    named = [step for step in steps if step.opcode in dis.hasname and step.opname != "IMPORT_NAME"]
    inner = [uses_of(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    tested = _classes_tested(steps)
    names = [step.argval for step in named if step.opname in _GLOBALS and step.offset not in tested]
    attributes = {step.argval for step in named if step.opname not in _GLOBALS}
    attributes.update(*map(_strings, code.co_consts))
    attributes.update(kinds.REFLECTION.intersection(names))
    attributes.update(*(kinds.IMPLIED.get(name, ()) for name in (*names, *attributes)))
    imports = [(step.argval, steps[i - 2].argval) for i, step in enumerate(steps) if step.opname == "IMPORT_NAME"]
    bare_calls = {
        str(steps[i - 1].argval) for i, step in enumerate(steps) if step.opname == "CALL" and step.arg == 0
    }
    rebinds = any(
        step.opname in _REBINDS
        or (step.opname in ("STORE_DEREF", "DELETE_DEREF") and step.argval in code.co_freevars)
        for step in steps
    )
    stores_items = any(
        step.opname in _ITEM_STORES or (step.opname == "BINARY_OP" and step.argrepr.endswith("=")) for step in steps
    )
    return Uses(
        tuple(dict.fromkeys([*names, *(name for uses in inner for name in uses.globals)])),
        (*tested.values(), *(name for uses in inner for name in uses.tested)),
        frozenset(attributes.union(*(uses.attributes for uses in inner))),
        (*imports, *(module for uses in inner for module in uses.imports)),
        frozenset(bare_calls.union(*(uses.bare_calls for uses in inner))),
        rebinds or any(uses.rebinds for uses in inner),
        stores_items or any(uses.stores_items for uses in inner),
        kinds.asks_for_floats(attributes.union(names, tested.values()))
        or any(uses.asks_for_floats for uses in inner),
    )
