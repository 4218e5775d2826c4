"""What happens at a floating-point error: nothing, until the program asks. NumPy keeps the settings."""

import contextvars
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

__all__ = ["errstate", "geterr", "seterr"]

_KINDS = "divide", "over", "under", "invalid"

# NumPy warns of all but underflow by default. These are the kinds for which a warning was asked for.
_asked = contextvars.ContextVar("asked", default=frozenset({"under"}))

# The "warn" that nobody asked for, which is known by its identity. Putting old settings back does not ask either.
_DEFAULT = "WARN".lower()


def is_strict() -> bool:
    """Whether some error is to be reported. The extension module asks this when NumPy's settings have changed."""
    return any(action != "ignore" and action is not _DEFAULT for action in geterr().values())


def _asked_after(actions: dict[str, Any]) -> frozenset[str]:
    chosen = {kind: actions.get(kind) or actions.get("all") for kind in _KINDS}
    changed = {kind for kind, action in chosen.items() if action is not None}
    return _asked.get() - changed | {kind for kind in changed if chosen[kind] is not _DEFAULT} | {"under"}


def geterr() -> dict[str, Any]:
    """What is done at each kind of floating-point error."""
    return {
        kind: _DEFAULT if action == "warn" and kind not in _asked.get() else action
        for kind, action in np.geterr().items()
    }


def seterr(all: Any = None, divide: Any = None, over: Any = None, under: Any = None, invalid: Any = None) -> Any:
    """Sets what is done at floating-point errors, and gives the old settings."""
    actions, old = {"all": all, "divide": divide, "over": over, "under": under, "invalid": invalid}, geterr()
    np.seterr(**actions)
    _asked.set(_asked_after(actions))
    return old


class errstate(np.errstate):
    """`seterr` for a block or a function."""

    __module__ = "fusible.numpy"

    def __init__(self, **actions: Any) -> None:
        super().__init__(**actions)
        self._actions = actions

    def __enter__(self) -> None:
        super().__enter__()
        self._before = _asked.set(_asked_after(self._actions))

    def __exit__(self, *exception: Any) -> None:
        _asked.reset(self._before)
        super().__exit__(*exception)

    def __call__(self, function: Callable[..., Any]) -> Any:
        @functools.wraps(function)
        def wrapper(*arguments: Any, **options: Any) -> Any:
            with errstate(**self._actions):
                return function(*arguments, **options)

        return wrapper
