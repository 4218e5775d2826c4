"""Adding methods and properties to Array."""

from collections.abc import Callable
from typing import Any, TypeVar

from ._core import Array

Function = TypeVar("Function", bound=Callable[..., Any])


def method(function: Function) -> Function:
    """Adds a function to Array under its own name."""
    function.__qualname__ = f"Array.{function.__name__}"
    setattr(Array, function.__name__, function)
    return function


def attribute(function: Function, setter: Callable[[Array, Any], None] | None = None) -> Function:
    """Adds a property to Array under the name of its getter."""
    setattr(Array, function.__name__, property(function, setter))
    return function


def one_or_several(arguments: tuple[Any, ...]) -> Any:
    return arguments[0] if len(arguments) == 1 else arguments
