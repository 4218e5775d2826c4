"""Derivatives and batching, called as in JAX."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from . import _core
from ._containers import Containers
from ._core import Array
from ._creation import zeros, zeros_like
from ._flat import FlatFunction, matching_arrays, to_array, to_arrays
from ._guards.effects import call_without_effects
from ._handover import like
from ._tree import NDARRAYS, Structure, flatten, is_leaf, spread_prefix, tree_map, unflatten, with_leaves

__all__ = [
    "custom_vjp", "grad", "hessian", "jacobian", "jvp", "stop_gradient", "value_and_grad", "vjp", "vmap",
]  # fmt: skip

Function = Callable[..., Any]
Argnums = int | Sequence[int]


def _in_some_arguments(
    function: str, f: Function, argnums: Argnums, has_aux: bool, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[FlatFunction, list[Array], Structure]:
    """`f` as a function of the chosen arguments alone, their leaves, and the structure of a derivative in them."""
    numbers = [argnums] if isinstance(argnums, int) else list(argnums)
    if any(not -len(args) <= number < len(args) for number in numbers):
        raise TypeError(f"{function}: argnums is {argnums}, but there are {len(args)} positional arguments")
    positions = [number % len(args) for number in numbers]
    if len(set(positions)) < len(positions):
        raise ValueError(f"{function}: argnums {argnums} names an argument twice")

    def partial(*chosen: Any) -> Any:
        replaced = dict(zip(positions, chosen, strict=True))
        return f(*(replaced.get(position, arg) for position, arg in enumerate(args)), **kwargs)

    arrays, structure = to_arrays(function, tuple(args[position] for position in positions))
    shown = flatten(args[positions[0]], NDARRAYS)[1] if isinstance(argnums, int) else structure
    return FlatFunction(function, partial, structure, has_aux), arrays, shown


def value_and_grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that gives `(f(...), gradient)`, or `((value, aux), gradient)` with `has_aux`."""

    @functools.wraps(f)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        flat, arrays, structure = _in_some_arguments("grad", f, argnums, has_aux, args, kwargs)
        value, gradients = _core.value_and_grad(flat, arrays)
        value = unflatten(flat.result, [value]) if is_leaf(flat.result) else value
        return (value, flat.aux()) if has_aux else value, unflatten(structure, gradients)

    return wrapped


def grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that gives the gradient of the real scalar `f(...)`, or `(gradient, aux)` with `has_aux`."""
    both = value_and_grad(f, argnums, has_aux)

    @functools.wraps(f)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        value, gradient = both(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return wrapped


def vjp(f: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`(f(*primals), pullback)`, and `aux` with `has_aux`. The pullback maps a cotangent to one for each primal."""
    arrays, structure = to_arrays("vjp", primals)
    flat = FlatFunction("vjp", f, structure, has_aux)
    results, pull = _core.vjp(flat, arrays)
    result_structure = flat.result

    def pullback(cotangent: Any) -> Any:
        return unflatten(structure, pull(matching_arrays("vjp", "the cotangent", result_structure, cotangent)))

    return unflatten(result_structure, results), pullback, *([flat.aux()] if has_aux else [])


def jvp(f: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False) -> tuple[Any, ...]:
    """`(f(*primals), its derivative along tangents)`, and `aux` with `has_aux`."""
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("jvp: primals and tangents must be tuples or lists, with one item for each argument")
    arrays, structure = to_arrays("jvp", tuple(primals))
    flat = FlatFunction("jvp", f, structure, has_aux)
    results, pushed = _core.jvp(flat, arrays, matching_arrays("jvp", "the tangents", structure, tuple(tangents)))
    return unflatten(flat.result, results), unflatten(flat.result, pushed), *([flat.aux()] if has_aux else [])


def jacobian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that gives every derivative of `f`, with the result's axes before the argument's."""

    @functools.wraps(f)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        flat, arrays, structure = _in_some_arguments("jacobian", f, argnums, has_aux, args, kwargs)
        blocks = [unflatten(structure, row) for row in _core.jacobian(flat, arrays)]
        result = unflatten(flat.result, blocks)
        return (result, flat.aux()) if has_aux else result

    return wrapped


def hessian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that gives every second derivative of `f`."""
    return jacobian(jacobian(f, argnums, has_aux), argnums, has_aux)


def stop_gradient(x: Any) -> Any:
    """The same values, as constants to every derivative. `x` may be a tree."""
    return tree_map(lambda leaf: like(leaf, _core.stop_gradient(leaf)) if isinstance(leaf, Array) else leaf, x)


def _with_mapped_axis(batch: Array, item: Any, varies: int, axis: int | None) -> Array:
    if axis is None:
        if varies:
            raise ValueError("vmap: out_axes is None for a result that depends on the mapped arguments")
        single = to_array("vmap", item)
        return _core.astype(single, single.dtype)
    if not -batch.ndim <= axis < batch.ndim:
        raise ValueError(f"vmap: out_axes {axis} is out of bounds for a result of shape {batch.shape}")
    order = list(range(1, batch.ndim))
    order.insert(axis % batch.ndim, 0)
    return batch if order[0] == 0 else _core.permute_dims(batch, order)


def vmap(f: Function, in_axes: Any = 0, out_axes: Any = 0) -> Function:
    """A function that maps `f` over an axis of its arguments.

    `in_axes` and `out_axes` are an axis, None, or a tree of those that matches the top of the arguments or result.
    Keyword arguments are mapped over their first axis.
    """

    @functools.wraps(f)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        leaves = flatten((args, kwargs))[0]
        axes = spread_prefix("vmap", "in_axes", in_axes, args) + [0] * len(flatten(kwargs)[0])
        mapped = [i for i, axis in enumerate(axes) if axis is not None]
        result: Any = None

        def one_item(items: list[Array]) -> Any:
            nonlocal result
            replaced = dict(zip(mapped, items, strict=True))
            given = with_leaves((args, kwargs), (replaced.get(i, leaf) for i, leaf in enumerate(leaves)))
            others = [leaf for i, leaf in enumerate(leaves) if i not in replaced]
            containers = Containers(given)
            result = call_without_effects("vmap", f, given[0], given[1], others)
            containers.refuse_changes("vmap")
            return result

        batches, batch_structure = to_arrays("vmap", ([leaves[i] for i in mapped],))
        flat = FlatFunction("vmap", one_item, batch_structure)
        results, varies = _core.vmap(flat, batches, [axes[i] for i in mapped])
        wanted = spread_prefix("vmap", "out_axes", out_axes, result)
        return unflatten(flat.result, map(_with_mapped_axis, results, flatten(result)[0], varies, wanted))

    return wrapped


class custom_vjp:
    """A function with a derivative of its own, which `defvjp` gives it.

    Arguments at `nondiff_argnums` may be any objects, and are passed to the backward rule first.
    """

    def __init__(self, f: Function, nondiff_argnums: Sequence[int] = ()) -> None:
        functools.update_wrapper(self, f)
        self._f, self._fixed = f, sorted(nondiff_argnums)
        self._rules: tuple[Function, Function] | None = None

    def defvjp(self, forward: Function, backward: Function) -> None:
        """`forward(*args)` gives `(result, residuals)`, and `backward(residuals, cotangent)` gives a tuple with a
        cotangent, or None, for each argument."""
        self._rules = forward, backward

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._rules is None:
            raise TypeError(f"custom_vjp: {self._f.__name__} has no rule yet; call defvjp")
        bound = inspect.signature(self._f).bind(*args, **kwargs)
        bound.apply_defaults()
        if bound.kwargs:
            raise TypeError(f"custom_vjp: {self._f.__name__} cannot have keyword-only arguments")
        call = _CustomCall(self._f, *self._rules, self._fixed, bound.args)
        results = _core.custom_vjp(call.primal, call.forward, call.backward, call.arrays)
        return unflatten(call.result, results)


def _no_cotangent(x: Array) -> Array:
    """Zeros that do not depend on `x` if its shape is known, since a rule may run after its trace has ended."""
    return zeros(x.shape, dtype=x.dtype) if all(type(n) is int for n in x.shape) else zeros_like(x)


class _CustomCall:
    """The three parts of one call of a custom_vjp function, over flat lists."""

    def __init__(
        self, f: Function, forward: Function, backward: Function, fixed: list[int], args: tuple[Any, ...]
    ) -> None:
        self._f, self._forward, self._backward = f, forward, backward
        self._fixed = {position: args[position] for position in fixed}
        self.arrays, self._structure = to_arrays(
            "custom_vjp", [a for i, a in enumerate(args) if i not in self._fixed]
        )
        self.result: Structure = None
        self._residuals: tuple[list[Any], Structure] = [], None

    def _arguments(self, arrays: list[Array]) -> list[Any]:
        args: list[Any] = unflatten(self._structure, arrays)
        for position, value in self._fixed.items():
            args.insert(position, value)
        return args

    def primal(self, arrays: list[Array]) -> list[Array]:
        results, self.result = to_arrays("custom_vjp", self._f(*self._arguments(arrays)))
        return results

    def forward(self, arrays: list[Array]) -> tuple[list[Array], list[Array]]:
        pair = self._forward(*self._arguments(arrays))
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise TypeError("custom_vjp: the forward rule must return a pair (result, residuals)")
        results, self.result = to_arrays("custom_vjp", pair[0])
        leaves, structure = flatten(pair[1], NDARRAYS)
        self._residuals = [Array if isinstance(leaf, Array) else leaf for leaf in leaves], structure
        return results, [leaf for leaf in leaves if isinstance(leaf, Array)]

    def backward(self, saved: list[Array], cotangents: list[Array]) -> list[Array]:
        arrays = iter(saved)
        residuals = unflatten(self._residuals[1], [next(arrays) if x is Array else x for x in self._residuals[0]])
        given = self._backward(*self._fixed.values(), residuals, unflatten(self.result, cotangents))
        arguments = unflatten(self._structure, self.arrays)
        if not isinstance(given, tuple | list) or len(given) != len(arguments):
            raise TypeError(f"custom_vjp: the backward rule must return a tuple of {len(arguments)} cotangents")
        leaves = spread_prefix("custom_vjp", "the backward rule's result", list(given), arguments)
        return [
            _no_cotangent(x) if g is None else to_array("custom_vjp", g)
            for x, g in zip(self.arrays, leaves, strict=True)
        ]
