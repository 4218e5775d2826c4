"""Runs a line that gives arrays to another library, and reduces what comes back to plain values."""

import functools
import importlib
import io
import re
import warnings

import numpy as np

import fusible as xp
from numpy_oracle import compiled


def _inputs():
    rng = np.random.default_rng(12)
    square = rng.standard_normal((4, 4))
    return {
        "v": np.array([0.5, -1.25, 3.0, 2.0, -0.75, 1.5]),
        "w": np.array([1.0, 2.5, 0.25, 4.0, 3.0, 0.5]),
        "x": np.linspace(0, 5, 6),
        "m": rng.standard_normal((6, 3)),
        "q": square,
        "spd": square @ square.T + np.eye(4),
        "k": np.array([2, 0, 1, 2, 2, 0]),
        "p": np.array([3, 0, 5, 1, 4, 2]),
        "b": np.array([False, False, True, True, False, True]),
        "bm": rng.random((6, 3)) > 0.5,
        "pic": rng.random((8, 6)),
        "blobs": rng.random((8, 6)) > 0.6,
        "rgb": rng.integers(0, 256, (4, 5, 3), dtype=np.uint8),
        "data": rng.standard_normal((30, 4)),
        "y": np.arange(30) % 3,
        "signal": np.sin(np.arange(64) / 3),
    }


INPUTS = _inputs()


def _axes(**options):
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    figure = Figure((1.5, 1.5), 40)
    FigureCanvasAgg(figure)
    axes = figure.add_subplot(**options)
    axes.set_axis_off()
    return axes


def _library(name):
    return lambda scope: importlib.import_module(name)


def _table(scope):
    import pandas

    return pandas.DataFrame({"a": [10.0, 20, 30, 40, 50, 60], "c": [1, 1, 2, 2, 3, 3], "t": list("uvwuvw")})


def _labelled(scope):
    import xarray

    return xarray.DataArray(
        scope["np"].asarray(INPUTS["m"].copy()), {"r": np.arange(6) * 10, "c": list("abc")}, ("r", "c")
    )


_MADE = {
    **{
        name: _library(f"scipy.{name}")
        for name in ("fft", "integrate", "interpolate", "linalg", "ndimage", "optimize")
    },
    **{name: _library(f"scipy.{name}") for name in ("sparse", "spatial", "special", "stats", "cluster")},
    **{
        "sig": _library("scipy.signal"),
        "sio": _library("scipy.io"),
        "pd": _library("pandas"),
        "xr": _library("xarray"),
    },
    **{"sk": _library("sklearn"), "Image": _library("PIL.Image"), "ImageDraw": _library("PIL.ImageDraw")},
    **{"mpl": _library("matplotlib"), "da": _library("dask.array")},
    "df": _table,
    "s": lambda scope: _table(scope)["a"],
    "lab": _labelled,
    "ax": lambda scope: _axes(),
    "ax3": lambda scope: _axes(projection="3d"),
    "file": lambda scope: io.BytesIO(),
}


@functools.singledispatch
def plain(value):
    """Nested lists and dicts of arrays and numbers, with what the value is and all that it holds."""
    library = type(value).__module__.partition(".")[0]
    if library == "pandas" and hasattr(value, "axes"):
        columns = [value] if value.ndim == 1 else [column for _, column in value.items()]
        return [
            type(value).__name__,
            [axis.tolist() for axis in value.axes],
            [[str(c.dtype), plain(c.tolist())] for c in columns],
        ]
    if library == "pandas" and hasattr(value, "tolist"):
        return [type(value).__name__, str(value.dtype), plain(value.tolist())]
    if library == "xarray":
        value = value.to_dataarray() if hasattr(value, "data_vars") else value
        return [value.dims, {name: one.values for name, one in value.coords.items()}, value.values]
    if library == "matplotlib" or library == "mpl_toolkits":
        value.figure.canvas.draw()
        return [value.get_xlim(), value.get_ylim(), np.array(value.figure.canvas.buffer_rgba())]
    if library == "PIL":
        return [value.mode, value.size, value.tobytes()]
    if hasattr(value, "toarray"):
        return ["sparse", value.toarray()]
    if isinstance(value, np.ma.MaskedArray):
        return ["masked", value.filled(0), np.ma.getmaskarray(value)]
    return np.asarray(value) if isinstance(value, xp.Array) else value


plain.register(list | tuple, lambda value: [plain(item) for item in value])
plain.register(dict, lambda value: {key: plain(item) for key, item in value.items()})


def outcome(call, module, convert):
    """The value of the line, or its axes if it draws, and what its inputs then hold."""
    code = compiled(call)
    words = set(re.findall(r"(?<![.\w])\w+", call))
    names = [name for name in INPUTS if name in words]
    scope = {"np": module, "numpy": np, **{name: convert(INPUTS[name].copy()) for name in names}}
    scope |= {name: make(scope) for name, make in _MADE.items() if name in words}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exec(code, scope)
        return plain([scope.get("ax") or scope.get("ax3") or scope["result"], *(scope[name] for name in names)])


def assert_equivalent(got, want, path="result"):
    if isinstance(want, list | tuple | dict):
        assert len(got) == len(want), path
        for key in want if isinstance(want, dict) else range(len(want)):
            assert_equivalent(got[key], want[key], f"{path}[{key!r}]")
    elif np.asarray(want).dtype.kind in "fc":
        np.testing.assert_allclose(got, want, rtol=1e-6, atol=1e-9, err_msg=path, strict=True)
    else:
        np.testing.assert_array_equal(got, want, err_msg=path, strict=True)
