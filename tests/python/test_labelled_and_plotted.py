"""xarray holds Fusible's arrays, and pandas and Matplotlib take them. Each must do what it does with NumPy's."""

import numpy as np
import pytest

import fusible as xp
from numpy_oracle import each

xr = pytest.importorskip("xarray")
pd = pytest.importorskip("pandas")
figure = pytest.importorskip("matplotlib.figure")

VALUES = np.random.default_rng(0).normal(size=(40, 6))


def both(call, names):
    return [eval(call, {"np": np, "pd": pd, "xr": xr, **names(convert)}) for convert in (xp.asarray, np.array)]


@each("""
np.exp(d) * 2 + d | d.mean("t") | d.std("s") | d.sum() | d.argmax("t") | d.median("t") | d.quantile(0.3, "t")
d - d.mean("t") | d.sel(t=[3, 5]) | d.isel(t=slice(2, 9)) | d.where(d > 0) | d.fillna(0) | d.groupby("g").mean()
d.rolling(t=3).mean() | d.coarsen(t=4).sum() | d.cumsum("t") | d.diff("t") | d.shift(t=1) | d.roll(t=1) | d.T
xr.concat([d, d], "t") | xr.dot(d, d, dim="s") | d.weighted(d.t * 1.0).mean("t") | d * x | x * d
d.stack(z=("t", "s")) | d.reindex(t=[1, 99]) | d.differentiate("t") | d.quantile(0.3, "t", skipna=False)
xr.cross(d[:, :3], d[:, 3:], dim="s") | d.chunk({"t": 10}).mean("t").compute(scheduler="sync")
""")
def test_xarray_keeps_our_arrays(call):
    def names(convert):
        gappy = convert(np.where(VALUES > 2, np.nan, VALUES))
        coordinates = {"t": np.arange(40), "g": ("t", np.arange(40) % 3)}
        return {"x": convert(VALUES), "d": xr.DataArray(gappy, dims=("t", "s"), coords=coordinates)}

    ours, theirs = both(call, names)
    assert isinstance(ours.data, xp.Array)
    xr.testing.assert_allclose(ours.as_numpy(), theirs, rtol=1e-12)


@each("""
pd.DataFrame(x) | pd.Series(x[:, 0]) | pd.DataFrame({"a": x[:, 0], "b": x[:, 1]}, index=x[:, 2]) | pd.Index(x[:, 0])
s * x[:, 1] | x[:, 1] * s | s - x.mean() | pd.cut(x[:, 0], 3).codes | pd.isna(x) | s.to_frame().assign(b=x[:, 1])
pd.Series(x[:, 0]).mask(s > 0, x.min())
""")
def test_pandas_takes_our_arrays(call):
    ours, theirs = both(call, lambda convert: {"x": convert(VALUES), "s": pd.Series(VALUES[:, 0])})
    assert type(ours) is type(theirs)
    pd.testing.assert_frame_equal(pd.DataFrame(ours), pd.DataFrame(theirs))


@pytest.mark.filterwarnings("error")
@each("""
axes.plot(x[:, 0], x[:, 1])[0].get_xydata() | axes.hist(x[:, 0])[0] | axes.imshow(x).get_array()
axes.scatter(x[:, 0], x[:, 1], c=x[:, 2], s=abs(x[:, 3])).get_offsets() | axes.contourf(x).levels
axes.bar(x[:, 0], x[:, 1])[3].get_height() | axes.set_xlim(x.min(), x.max())
""")
def test_matplotlib_draws_our_arrays(call):
    axes = figure.Figure().subplots(2)
    ours, theirs = (
        eval(call, {"axes": one, "x": convert(VALUES)})
        for one, convert in zip(axes, (xp.asarray, np.array), strict=True)
    )
    axes[0].figure.draw_without_rendering()
    np.testing.assert_array_equal(np.asarray(ours), theirs)
