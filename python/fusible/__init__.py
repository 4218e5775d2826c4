"""Arrays with NumPy's semantics, whose operations are fused into few kernels of generated machine code."""

import sys as _sys

__version__ = "0.1.0"
__array_api_version__ = "2025.12"


def _load_ipython_extension(shell: object) -> None:
    from ._runner.hosts import adapt_ipython

    adapt_ipython(shell)


def _is_the_command() -> object:
    """Whether `python -m fusible` is starting. NumPy must then wait for the script, which may set its variables."""
    is_starting = getattr(_sys, "argv", [])[:1] == ["-m"] and len(_sys.orig_argv) > len(_sys.argv)
    return (
        is_starting
        and _sys.orig_argv[-len(_sys.argv)] in ("fusible", "-mfusible")
        and "fusible._runner" not in _sys.modules
    )


if not _is_the_command():
    from . import _interop, _methods, _xarray  # the first two add to Array
    from ._devices import __array_namespace_info__ as __array_namespace_info__
    from ._standard import *

    # The names for xarray and IPython are not public.
    # A type checker would take an assignment of the list for an empty one.
    globals().update(
        _xarray.NAMES,
        __all__=[name for name in dir() if not name.startswith("_")],
        load_ipython_extension=_load_ipython_extension,
    )
