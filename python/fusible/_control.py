"""Control flow that works on traced values, called as in JAX."""

from collections.abc import Callable
from typing import Any

from . import _core
from ._containers import Containers, containers_of, refill, refuse_store
from ._core import Array
from ._flat import IN_RESULTS, matching_arrays, to_array, to_arrays
from ._guards.effects import call_without_effects
from ._tree import Structure, unflatten

__all__ = ["cond", "scan", "while_loop"]


class _Bodies:
    """Calls the functions of one op. They get copies of the containers in `state`, and may be traced.

    One may store into such a copy if it passes that on. The caller's container then gets the last values.
    """

    def __init__(self, function: str, state: Any, are_traced: bool) -> None:
        self._function, self._state, self._are_traced = function, state, are_traced
        self._changed: set[int] = set()  # positions among the containers of the state
        self._dropped: set[int] = set()

    def call(self, f: Callable[..., Any], *arguments: Any) -> Any:
        containers = Containers(arguments)
        result = self._call(f, arguments)
        containers.refuse_changes(self._function)
        return result

    def advance(self, f: Callable[..., Any], *arguments: Any, pick: Callable[[Any], Any] = lambda x: x) -> Any:
        """As `call`, where the first argument is the state, and `pick` finds the next one in the result."""
        containers, others = Containers(arguments[0]), Containers(arguments[1:])
        result = self._call(f, arguments)
        others.refuse_changes(self._function)
        if containers.all:
            passed_on = containers_of(pick(result))
            self._changed.update(containers.changed())
            self._dropped.update(
                i for i, own in enumerate(containers.all) if i >= len(passed_on) or passed_on[i] is not own
            )
            if lost := self._changed & self._dropped:
                refuse_store(self._function, containers.all[min(lost)])
        return result

    def finish(self, state: Any) -> Any:
        if self._changed:
            originals, last = containers_of(self._state), containers_of(state)
            for i in sorted(self._changed, reverse=True):
                refill(originals[i], last[i])
        return state

    def _call(self, f: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        return call_without_effects(self._function, f, arguments, {}) if self._are_traced else f(*arguments)


def cond(predicate: Any, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any) -> Any:
    """`if_true(*operands)` or `if_false(*operands)`. If the predicate is traced, both must give the same specs."""
    arrays, structure = to_arrays("cond", operands)
    chooser = to_array("cond", predicate)
    bodies = _Bodies("cond", operands[:1], _core.peek(chooser) is None)
    results: list[Structure] = []

    def flat(branch: Callable[..., Any]) -> Callable[[list[Array]], list[Array]]:
        def call(inputs: list[Array]) -> list[Array]:
            result = (bodies.advance if operands else bodies.call)(branch, *unflatten(structure, inputs))
            if results:
                return matching_arrays("cond", "the result of the second branch", results[0], result)
            leaves, own = to_arrays("cond", result, IN_RESULTS)
            results.append(own)
            return leaves

        return call

    leaves = _core.cond(chooser, flat(if_true), flat(if_false), arrays)
    return bodies.finish(unflatten(results[0], leaves))


def while_loop(condition: Callable[[Any], Any], body: Callable[[Any], Any], state: Any) -> Any:
    """Replaces `state` by `body(state)` while `condition(state)`. Its shapes and dtypes must not change."""
    arrays, structure = to_arrays("while_loop", state)
    bodies = _Bodies("while_loop", state, _core.is_under_trace() or _core.is_under_batch())

    def test(inputs: list[Array]) -> list[Array]:
        return to_arrays("while_loop", bodies.call(condition, unflatten(structure, inputs)))[0]

    def turn(inputs: list[Array]) -> list[Array]:
        result = bodies.advance(body, unflatten(structure, inputs))
        return matching_arrays("while_loop", "the body's result", structure, result)

    return bodies.finish(unflatten(structure, _core.while_loop(test, turn, arrays)))


def _carry_of(pair: Any) -> Any:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise TypeError("scan: the function must return a pair (carry, y)")
    return pair[0]


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Calls `carry, y = f(carry, x)` for each row `x` of `xs`, and gives the last carry and the stacked `y`s.

    `f` is traced once, so it cannot branch on values. `length` is needed only if there is no `xs`.
    """
    carry, carry_structure = to_arrays("scan", init)
    rows, row_structure = to_arrays("scan", xs)
    bodies = _Bodies("scan", init, True)
    output_structure: Structure = None

    def turn(inputs: list[Array]) -> list[Array]:
        nonlocal output_structure
        given = unflatten(carry_structure, inputs[: len(carry)]), unflatten(row_structure, inputs[len(carry) :])
        pair = bodies.advance(f, *given, pick=_carry_of)
        new_carry = _carry_of(pair)
        outputs, output_structure = to_arrays("scan", pair[1])
        return matching_arrays("scan", "the new carry", carry_structure, new_carry) + outputs

    results = _core.scan(turn, carry, rows, length, bool(reverse))
    last = bodies.finish(unflatten(carry_structure, results[: len(carry)]))
    return last, unflatten(output_structure, results[len(carry) :])
