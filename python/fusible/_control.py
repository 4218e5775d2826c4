"""Control flow that works on traced values, called as in JAX."""

from collections.abc import Callable
from typing import Any

from . import _core
from ._core import Array
from ._flat import IN_RESULTS, matching_arrays, to_array, to_arrays
from ._tree import Structure, unflatten


def cond(predicate: Any, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any) -> Any:
    """`if_true(*operands)` or `if_false(*operands)`. If the predicate is traced, both must give the same specs."""
    arrays, structure = to_arrays("cond", operands)
    results: list[Structure] = []

    def flat(branch: Callable[..., Any]) -> Callable[[list[Array]], list[Array]]:
        def call(inputs: list[Array]) -> list[Array]:
            result = branch(*unflatten(structure, inputs))
            if results:
                return matching_arrays("cond", "the result of the second branch", results[0], result)
            leaves, own = to_arrays("cond", result, IN_RESULTS)
            results.append(own)
            return leaves

        return call

    leaves = _core.cond(to_array("cond", predicate), flat(if_true), flat(if_false), arrays)
    return unflatten(results[0], leaves)


def while_loop(condition: Callable[[Any], Any], body: Callable[[Any], Any], state: Any) -> Any:
    """Replaces `state` by `body(state)` while `condition(state)`. Its shapes and dtypes must not change."""
    arrays, structure = to_arrays("while_loop", state)

    def test(inputs: list[Array]) -> list[Array]:
        return to_arrays("while_loop", condition(unflatten(structure, inputs)))[0]

    def turn(inputs: list[Array]) -> list[Array]:
        return matching_arrays("while_loop", "the body's result", structure, body(unflatten(structure, inputs)))

    return unflatten(structure, _core.while_loop(test, turn, arrays))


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
    output_structure: Structure = None

    def turn(inputs: list[Array]) -> list[Array]:
        nonlocal output_structure
        pair = f(unflatten(carry_structure, inputs[: len(carry)]), unflatten(row_structure, inputs[len(carry) :]))
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise TypeError("scan: the function must return a pair (carry, y)")
        outputs, output_structure = to_arrays("scan", pair[1])
        return matching_arrays("scan", "the new carry", carry_structure, pair[0]) + outputs

    results = _core.scan(turn, carry, rows, length, bool(reverse))
    return unflatten(carry_structure, results[: len(carry)]), unflatten(output_structure, results[len(carry) :])
