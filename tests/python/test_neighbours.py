"""Everyday calls of other libraries give what they give for NumPy's arrays. docs/libraries.md lists the rest."""

import numpy as np
import pytest

import fusible as xp
import fusible.numpy as fnp
from neighbours import assert_equivalent, outcome
from numpy_oracle import each

PANDAS = """
pd.Series(v) | pd.Series(v, index=p) | pd.DataFrame(m) | pd.DataFrame(m.T, columns=p)
pd.DataFrame({"v": v, "b": b}) | pd.DataFrame(bm) | pd.Series(b) | pd.DataFrame([v, w]) | pd.DataFrame(list(m))
pd.DataFrame(zip(v, k)) | pd.Index(k) | pd.array(k) | pd.Categorical(k) | pd.Categorical.from_codes(k, list("xyz"))
pd.MultiIndex.from_arrays([k, p]) | pd.Series([v.mean(), w.sum()]) | pd.Series({"a": v[0], "b": k[0]})
pd.Series(v[0], range(2)) | pd.Series([v, w]).sum() | df[b] | df.loc[b] | df.iloc[b] | df.iloc[p] | df.loc[p]
df.iloc[b, 0] | df.loc[b, "a"] | df.iloc[:, b[1:4]] | s[b] | s[p] | s.iloc[b] | s.loc[b] | s.iloc[~b] | s.iloc[k[0]]
s.iloc[k[1] : k[0]] | df.index[b] | df.columns[b[1:4]] | s.values[b] | s.array[b] | df["t"].array[b] | df.take(p)
df.reindex(p) | df.drop(k[:2]) | df.loc[:, b[1:4]] | df.iloc[p[:2], k[:2]] | df[(v > 0) & (df.c > 1)]
df[(df.c > 1) & (v > 0)] | pd.DataFrame(m)[bm] | pd.DataFrame(m).where(bm, m * 2) | df["n"] = v; df
df["n"] = b; df | df[["x", "y", "z"]] = m; df | df.loc[b, "a"] = 0; df | df.loc[b, "a"] = v[b]; df
df.iloc[b, 0] = -1; df | df.iloc[p, 0] = v; df | s[b] = 0; s | s.iloc[b] = v[:3]; s | df.at[0, "a"] = v.sum(); df
df["n"] = v.mean(); df | df["n"] = np.array(2.5); df | df.assign(n=v * 2) | df.insert(0, "n", k); df
df.index = p; df | df["n"] = v; v[0] = 9; df | t = pd.DataFrame(m); t.iloc[0, 0] = 9; t
t = pd.Series(v, copy=False); v[0] = 9; t | d = pd.DataFrame(m); d.loc[6] = v[:3]; d
d = pd.DataFrame(m); d[bm] = 0; d | d = pd.DataFrame(m); d[:] = m * 2; d | s + v | v + s | v * s | s > v | v < s
v == s | s @ v | v @ s | s.dot(m) | pd.DataFrame(m) + v[:3] | v[:3] - pd.DataFrame(m) | m * pd.DataFrame(m)
m.T @ pd.DataFrame(m) | pd.DataFrame(m).sub(v, axis=0) | s += v; s | v += s; v | v[:] = s; v | v[df.c > 1] | v[df.c]
v[df.c > 1] = 0; v | s * v[0] | v[0] * s | v + df.index | b & (s > 30) | pd.DataFrame(m) == m | s.where(b)
s.mask(b, v) | s.where(b, v.mean()) | s.clip(v * 10, w * 40) | s.where(b).fillna(v.mean()) | s.isin(x * 10)
df.c.isin(k) | df.c.replace(k[:2], p[:2]) | s.between(v[0], w[3] * 9) | s.quantile(w[[0, 2, 5]])
s.searchsorted(x * 9) | df.groupby(k)["a"].sum() | df.groupby(b)["a"].mean() | df.groupby([k, b])["a"].sum()
s.repeat(k) | s.shift(k[0]) | df.groupby("c")["a"].agg(np.mean) | df.groupby("c")["a"].transform(np.std)
s.agg([np.sum, np.max]) | s.apply(np.sqrt) | df.groupby("c")["a"].apply(lambda g: np.mean(np.asarray(g)))
s.map(lambda e: np.log(e)) | s.rolling(2).apply(np.sum, raw=True) | pd.DataFrame(m).apply(np.sum)
pd.DataFrame(m).apply(lambda c: np.asarray(c) * 2) | pd.DataFrame(m).apply(np.cumsum, raw=True)
pd.DataFrame(m).apply(lambda r: np.array([r.sum(), 1]), axis=1, result_type="expand") | s.transform(np.exp)
df.groupby("c")["a"].transform(lambda g: np.asarray(g) - 1) | df.sort_values("a", key=lambda c: -np.asarray(c))
np.log(s) | np.where(s > 30, v, s) | np.sum(df[["a", "c"]], axis=0) | np.maximum(s, v * 30) | np.corrcoef(s, v)
np.round(s / 7, 1) | np.array(df[["a", "c"]]) | np.unique(df["t"]) | np.histogram(s, 3) | np.concatenate([s, v])
np.percentile(s, 30) | np.argsort(-s) | np.select([df.c == 1, df.c == 2], [s, v], 0) | np.dot(m.T, s) | np.isnan(s)
np.clip(s, 20, 40) | np.diff(s) | np.polyfit(s, v, 1) | pd.cut(v, 3).codes | pd.cut(s, x * 12).cat.codes
pd.qcut(v, 2).codes | pd.crosstab(k, b) | pd.get_dummies(k) | pd.isna(v) | pd.notna(m) | pd.to_numeric(v)
pd.to_datetime(k, unit="D").day | pd.to_timedelta(v, "s").total_seconds() | pd.concat([s, pd.Series(v)])
pd.unique(k) | pd.factorize(k) | pd.IntervalIndex.from_breaks(x).mid | df.set_index(p)
df.sample(3, replace=True, weights=w, random_state=1) | df.pivot_table("a", k, aggfunc="sum")
df.query("a > @v.max() * 10", local_dict={"v": v}) | s.corr(pd.Series(v)) | s.ewm(2).mean() * v
pd.DataFrame({"v": v, "k": k}).describe() | pd.DataFrame({"v": [v[0], v[1]]}).to_json() | pd.DataFrame(m).to_csv()
s.isin(b) | pd.DataFrame({"n": [v[:2], w[:2]]}).explode("n") | pd.Series(k, dtype="Int64")
pd.Series(b, dtype="boolean") | df.index.isin(k) | df.iloc[p[:2], k[1:2]] = 0; df
pd.DataFrame(q).where(q > 0, spd[::-1]) | df.pivot_table("a", k) | pd.DataFrame(q).clip(q.T)
df.index.get_indexer(p) | df.index.where(b, -1) | df.index.putmask(b, p) | df.index.delete(b)
pd.DataFrame.from_records(m) | df.set_index(["c", "t"]).loc[b] | df.set_index(["c", "t"]).iloc[b]
pd.Series(k, dtype="category")[b] | s.case_when([(b, v)])
"""

MATPLOTLIB = """
ax.plot(v) | ax.plot(x, m) | ax.plot(m) | ax.plot(x, v, x, w) | ax.plot(b) | ax.scatter(x, v, w * 20, k)
ax.bar(k, w) | ax.step(x, v) | ax.scatter(x, v, c=np.abs(m) / 4) | ax.barh(p, w, xerr=w / 4) | ax.hist(v)
ax.hist(m) | ax.hist([v, w], x - 2) | ax.hist(v, weights=w) | ax.boxplot(m) | ax.boxplot([v, w]) | ax.boxplot(v)
ax.violinplot(m) | ax.stackplot(x, np.abs(m.T)) | ax.eventplot(m) | ax.pie(w) | ax.errorbar(x, v, w)
ax.errorbar(x, v, np.abs(m.T[:2])) | ax.fill_between(x, v, w, where=b) | ax.fill(x, v) | ax.stem(x, v)
ax.imshow(pic) | ax.imshow(pic.T, extent=x[:4]) | ax.imshow(rgb) | ax.imshow(blobs) | ax.imshow(pic, alpha=pic)
ax.matshow(q) | ax.pcolormesh(pic) | ax.pcolor(x[:3], x, m) | ax.contour(pic, x / 5)
ax.contourf(*np.meshgrid(x[:3], x), m) | ax.spy(blobs) | ax.quiver(m, m * 2)
ax.streamplot(x[:4], x[:4], q, spd, 0.3) | ax.hist2d(v, w) | ax.hexbin(v, w, gridsize=3) | ax.tricontourf(v, w, x)
ax.vlines(x, v, w) | ax.axhline(v.mean()) | ax.set_xlim(v[1:3]) | ax.stairs(v) | ax.ecdf(v) | ax.semilogy(w)
ax.psd(signal, 16) | ax.plot(v, color=w[[0, 2, 5]]) | ax.plot(v, "o", markevery=b) | ax.plot(v, "o", markevery=k)
ax.plot(v)[0].set_data(m.T[:2]) | ax.acorr(v, maxlags=3) | line = ax.plot(v); v[0] = 3; line
ax.add_patch(mpl.patches.Polygon(m[:, :2])) | ax.add_patch(mpl.patches.Circle(w[:2] / 4, w[2]))
ax.add_collection(mpl.collections.LineCollection(data.reshape(10, 6, 2))) | ax.annotate("a", w[:2] / 4)
ax.triplot(v, w) | ax3.plot_surface(*np.meshgrid(x[:3], x), m) | ax3.scatter(*m.T) | ax3.plot(x, v, w)
ax3.voxels(rgb > 128) | mpl.colormaps["viridis"](pic) | mpl.colormaps["viridis"](k) | mpl.colors.Normalize()(v)
mpl.colors.to_rgba_array(np.abs(m) / 4) | mpl.transforms.Affine2D().rotate(1).transform(m[:, :2])
mpl.path.Path(m[:, :2]).contains_points(data[:, :2]) | mpl.colors.rgb_to_hsv(rgb / 255)
"""

SCIPY = """
linalg.solve(q, v[:4]) | linalg.lu(q) | linalg.eigh(spd)[0] | linalg.expm(q)
linalg.cho_solve(linalg.cho_factor(spd), q) | linalg.svdvals(m.T) | linalg.lstsq(m, v)[0] | linalg.toeplitz(v)
linalg.block_diag(q, m) | linalg.norm(m, axis=0) | linalg.blas.dgemm(1, q.T, spd) | linalg.inv(q.T)
sparse.csr_array(m) | sparse.csr_matrix(bm) | sparse.coo_array((v, (k, p))) | sparse.diags([v, w[:5]], [0, 1])
sparse.diags(m.T, k[:3], (6, 6)) | sparse.csr_array(m) @ v[:3] | v @ sparse.csr_array(m)
m.T * sparse.csr_matrix(m) | m * sparse.csr_array(m) | m + sparse.csr_matrix(m) | sparse.csr_array(m)[b]
sparse.csr_array(m)[p] | sparse.csr_array(m)[bm] | sparse.csr_array(m)[p, k] | sparse.csr_array(m).multiply(m)
a = sparse.lil_array((6, 3)); a[b] = m[:3]; a | a = sparse.lil_array((6, 3)); a[p, k] = v; a
m += sparse.csr_array(m); m | sparse.eye(2) * v[0] | sparse.linalg.spsolve(sparse.csr_array(q), v[:4])
sparse.linalg.cg(spd, v[:4]) | sparse.linalg.aslinearoperator(q) @ v[:4] | sparse.kron(q, m)
sparse.linalg.cg(sparse.linalg.LinearOperator((4, 4), lambda u: spd @ u), v[:4])
sparse.csgraph.shortest_path(np.abs(q)) | sparse.csr_matrix(m).todense() * v[:3, None]
optimize.minimize(lambda u: np.sum((u - v) ** 2), w).x.round(4)
optimize.minimize(lambda u: (u @ spd @ u, 2 * spd @ u), w[:4], jac=True, method="L-BFGS-B").x
optimize.curve_fit(lambda t, a, c: a * np.exp(c * t), x, w, np.array([1, 0.1]))[0].round(3)
optimize.least_squares(lambda u: m @ u - v, w[:3]).x.round(5) | optimize.root(lambda u: q @ u - v[:4], w[:4]).x
optimize.fsolve(lambda u: np.tanh(u) - w / 9, x / 9) | optimize.brentq(lambda t: np.cos(t) - t, x[0], x[1])
optimize.linprog(w[:3], m, w, bounds=(-1, 1)).x | optimize.nnls(m, v) | optimize.linear_sum_assignment(m)
optimize.newton(lambda u: u * u - w, w + 1)
integrate.solve_ivp(lambda t, u: -spd @ u, x[:2], v[:4], t_eval=x / 5).y
integrate.odeint(lambda u, t: -np.sin(u), v, x) | integrate.quad(np.exp, x[0], x[1])[0]
integrate.simpson(m, x=x, axis=0) | integrate.cumulative_trapezoid(v, x)
integrate.quad_vec(lambda t: np.sin(t * v), 0, 1)[0] | interpolate.interp1d(x, m, axis=0)(w)
interpolate.CubicSpline(x, v)(w) | interpolate.splev(w, interpolate.splrep(x, v))
interpolate.griddata(m[:, :2], v, data[:, :2]) | interpolate.RegularGridInterpolator((x, x[:3]), m)(pic[:, :2])
interpolate.RectBivariateSpline(x[:4], x[:4], q)(x[:2], x[:3]) | interpolate.RBFInterpolator(m, v)(data[:, :3])
ndimage.gaussian_filter(pic, w[:2]) | ndimage.convolve(pic, q) | ndimage.label(blobs)
ndimage.binary_dilation(blobs, bm[:3], mask=~blobs) | ndimage.zoom(pic.T, 2) | ndimage.distance_transform_edt(blobs)
ndimage.median_filter(pic, footprint=bm[:3]) | ndimage.map_coordinates(pic, np.abs(m.T[:2]))
ndimage.center_of_mass(blobs) | ndimage.sum_labels(v, k, p[:3]) | ndimage.binary_fill_holes(blobs)
ndimage.affine_transform(pic, q[:2, :2]) | ndimage.maximum_filter(blobs, 2) | ndimage.binary_erosion(blobs)
o = np.zeros((8, 6)); ndimage.sobel(pic, output=o); o
o = np.zeros((8, 6), bool); ndimage.binary_dilation(blobs, output=o); o
ndimage.find_objects(rgb[0] // 100).__repr__() | sig.lfilter(w, v, signal)
sig.filtfilt(*sig.butter(2, 0.2), signal) | sig.convolve2d(pic, q) | sig.fftconvolve(signal, v)
sig.welch(signal, nperseg=16) | sig.find_peaks(signal)
sig.sosfilt(np.asarray(sig.butter(2, 0.2, output="sos")), signal) | sig.savgol_filter(signal, 5, 2)
sig.resample(m, 4) | sig.medfilt(v) | sig.hilbert(signal) | sig.correlate(b, b) | sig.find_peaks(signal, signal / 2)
sig.convolve2d(pic, bm) | sig.detrend(m, 0) | fft.fft2(pic) | fft.dct(m, axis=0) | fft.irfft(fft.rfft(signal) * 2)
fft.fftshift(m) | special.erf(m) | special.gammaln(w) | special.softmax(m, 1) | special.logsumexp(m, 0, w[:, None])
special.comb(p, k) | special.jv(k, w) | special.expit(v, out=w) | stats.norm.pdf(m, v[:3], w[:3])
stats.norm.fit(v) | stats.ttest_ind(v, w) | stats.pearsonr(v, w) | stats.spearmanr(m) | stats.linregress(x, v)
stats.zscore(m) | stats.describe(m) | stats.rankdata(m, axis=0) | stats.mode(k) | stats.gaussian_kde(data.T)(q)
stats.chi2_contingency(rgb[0]) | stats.entropy(w) | stats.kstest(v, "norm")
stats.multivariate_normal(v[:4], spd).logpdf(data) | stats.binned_statistic(x, v, bins=2) | stats.f_oneway(*m.T)
stats.pointbiserialr(b, v) | stats.mannwhitneyu(v, w) | stats.norm.rvs(v, w, random_state=np.random.default_rng(1))
stats.gamma(2).rvs(3, random_state=np.random.RandomState(1)) | stats.sem(m) | stats.iqr(m, 0)
stats.bootstrap((v,), np.mean, n_resamples=20, rng=np.random.default_rng(1)).standard_error
stats.mstats.winsorize(v, 0.2) | spatial.distance.cdist(m, data[:, :3])
spatial.distance.squareform(spatial.distance.pdist(bm, "jaccard")) | spatial.KDTree(data).query(q, 2)
spatial.ConvexHull(m).volume | spatial.Delaunay(m[:, :2]).simplices
spatial.transform.Rotation.from_rotvec(m).apply(m) | spatial.distance.cosine(v, w) | spatial.distance.hamming(b, ~b)
cluster.hierarchy.fcluster(cluster.hierarchy.linkage(data), 3, "maxclust") | cluster.vq.kmeans2(data, q)
sio.savemat(file, {"m": m, "b": b}); sio.loadmat(file)["m"] | sio.savemat(file, {"b": bm}); sio.loadmat(file)["b"]
sio.wavfile.write(file, 8000, m); sio.wavfile.read(file)
"""

SCIKIT_LEARN = """
sk.linear_model.LinearRegression().fit(m, v, w).predict(m)
sk.linear_model.LogisticRegression().fit(data, y).predict_proba(q) | sk.svm.SVC().fit(data, y > 0).predict(q)
sk.linear_model.RidgeCV(w).fit(data, y).coef_ | sk.linear_model.Lasso(0.1).fit(data, y).coef_
sk.tree.DecisionTreeClassifier(random_state=0).fit(data, y).predict(q)
sk.ensemble.RandomForestRegressor(3, random_state=0).fit(data, y).predict(q)
sk.neighbors.KNeighborsClassifier(3).fit(data, y).predict(q) | sk.naive_bayes.GaussianNB().fit(data, y).theta_
sk.cluster.KMeans(4, init=q, n_init=1).fit(data).labels_ | sk.cluster.DBSCAN(1.5).fit_predict(data)
sk.decomposition.PCA(2).fit_transform(data) | sk.mixture.GaussianMixture(2, random_state=0).fit(data).means_
sk.preprocessing.StandardScaler().fit_transform(m) | sk.preprocessing.scale(m, copy=False)
sk.preprocessing.OneHotEncoder().fit_transform(k[:, None]) | sk.preprocessing.LabelEncoder().fit_transform(k)
sk.preprocessing.PolynomialFeatures().fit_transform(m)
sk.preprocessing.FunctionTransformer(np.log1p).fit_transform(pic)
sk.impute.SimpleImputer().fit_transform(np.where(bm, m, np.nan))
sk.model_selection.train_test_split(data, y, random_state=0, stratify=y)
sk.model_selection.cross_val_score(sk.linear_model.Ridge(), data, y, cv=3) | sk.utils.shuffle(m, b, random_state=0)
list(sk.model_selection.StratifiedKFold(2).split(data, y))
sk.model_selection.GridSearchCV(sk.linear_model.Ridge(), {"alpha": w}, cv=2).fit(data, y).best_params_
sk.utils.resample(m, random_state=np.random.RandomState(0)) | sk.metrics.accuracy_score(k, k[::-1])
sk.metrics.confusion_matrix(b, v > 0) | sk.metrics.roc_curve(b, v) | sk.metrics.r2_score(v, w)
sk.metrics.classification_report(k, k[::-1]) | sk.metrics.f1_score(bm, ~bm[::-1], average="macro")
sk.metrics.pairwise_distances(m) | sk.metrics.silhouette_score(data, y)
sk.feature_selection.SelectKBest(k=2).fit_transform(data, y) | sk.utils._safe_indexing(df, b)
sk.utils._safe_indexing(list("abcdef"), b)
sk.compose.ColumnTransformer([("a", "passthrough", b[1:4])]).fit_transform(m)
sk.pipeline.make_pipeline(sk.preprocessing.MinMaxScaler(), sk.linear_model.Ridge()).fit(data, y).score(data, y)
"""

XARRAY = """
lab | lab * 2 + lab.T | lab.mean("r") | lab.std() | lab.sum().item() | lab[0, 1] | lab[b] | lab.isel(r=p)
lab.isel(r=b) | lab.sel(r=p * 10) | lab.sel(r=b) | lab.loc[10:30, "b"] | lab + m | m * lab | np.exp(lab)
np.maximum(m.T[0, :3], lab) | lab.where(bm) | lab.where(lab > 0, m) | xr.where(lab > 0, m, 0) | lab.cumsum("r")
lab.diff("r") | lab.shift(r=1) | lab.roll(r=1) | lab.rolling(r=2).mean() | lab.coarsen(r=2).max()
lab.interp(r=[5, 15]) | lab.quantile(w[[0, 2]], "r") | lab.median("c") | lab.argmax("r") | lab.idxmin("r")
lab.sortby(lab[:, 0]) | lab.round(1) | lab.assign_coords(g=("r", k)).groupby("g").mean()
lab.groupby_bins("r", x * 12).sum().values | lab.weighted(xr.DataArray(w, dims="r")).mean("r") | lab.dot(lab, "c")
lab.stack(z=("r", "c")).values | lab[b] = 0; lab | lab[0] = v[:3]; lab | lab += m; lab | lab.values[0, 0] = 7; lab
lab.loc[{"c": "a"}] = v; lab | a = xr.DataArray(m); a[0] = 5; a | m += lab; m | lab.data = m * 2; lab
xr.concat([lab, lab], "r") | xr.Dataset({"u": ("r", v), "f": ("r", b)}, {"r": x})
xr.DataArray(v, [("t", x)]).sel(t=1.2, method="nearest") | xr.DataArray(b).sum() | lab.to_pandas() | lab.to_series()
lab.where(bm).fillna(v.mean()) | lab.where(bm).dropna("r", how="all") | lab.where(bm).count("r") | lab.isin(m[0])
lab.differentiate("r") | lab.integrate("r") | lab.pad(r=1).values | xr.apply_ufunc(np.sort, lab)
lab.reduce(np.ptp, "r") | xr.zeros_like(lab) | lab.clip(v[1], v[0]) | lab.astype(int) | lab.reindex(r=p * 20)
lab.to_dict()["data"] | xr.corr(lab, lab**2, "r") | lab.equals(lab.copy())
"""

OTHERS = """
Image.fromarray(rgb) | Image.fromarray(rgb[::-1, :, ::-1]) | Image.fromarray(rgb[..., 0].T) | Image.fromarray(blobs)
Image.fromarray(pic) | Image.fromarray(rgb[0].astype("u2")) | np.asarray(Image.fromarray(rgb))
a = np.array(Image.fromarray(rgb)); a[0] = 0; a | Image.frombuffer("RGB", (5, 4), rgb)
Image.frombytes("L", (3, 5), rgb[0].tobytes()) | np.mean(Image.fromarray(rgb))
Image.fromarray(rgb).resize(k[[0, 3]]) | Image.fromarray(rgb).crop(tuple(p[[1, 3, 0, 4]]))
Image.fromarray(rgb[0]).point(np.arange(256)[::-1]) | i = Image.new("L", (3, 2)); i.putdata(p); i
rgb - Image.fromarray(rgb[::-1])
i = Image.new("L", (6, 6)); ImageDraw.Draw(i).line([tuple(r) for r in p.reshape(3, 2)], 9); i
i = Image.new("L", (6, 6)); ImageDraw.Draw(i).polygon(p.astype("f4"), 9); i | da.from_array(m, 2).sum(0).compute()
(da.ones(6, chunks=2) * v).compute() | (v * da.ones(6, chunks=2)).compute() | da.arange(6, chunks=2)[b].compute()
da.arange(6, chunks=2)[p].compute() | da.from_array(m, 2).map_blocks(np.asarray).std().compute()
np.where(b, da.ones(6, chunks=2), v).compute() | (da.from_array(m, 2).map_blocks(np.asarray).T @ m).compute()
da.store(da.ones(6, chunks=2), v) | np.ma.array(v, mask=b).mean() | np.ma.masked_where(b, v)
numpy.ma.array(m, mask=bm) * m | m - numpy.ma.array(m, mask=bm) | a = np.ma.array(v); a[b] = np.ma.masked; a
a = np.ma.array(v); a[0] = 9; a | np.matrix(q) * spd | spd * np.matrix(q) | np.asmatrix(q)[0, 0]
a = np.asmatrix(q); a[0] = 0; a | np.poly1d(v)(w) | np.polynomial.Polynomial.fit(x, v, 2).coef
np.rec.fromarrays([v, k]).tolist() | numpy.random.default_rng(1).shuffle(m) | numpy.random.RandomState(1).shuffle(m)
numpy.random.default_rng(1).shuffle(bm) | numpy.random.default_rng(1).shuffle(v)
numpy.random.default_rng(1).shuffle(rgb.T) | numpy.random.default_rng(1).permutation(m)
numpy.random.RandomState(1).permutation(m) | numpy.random.default_rng(1).choice(m, 2, p=w / w.sum())
numpy.random.default_rng(1).normal(v, w) | import random; random.Random(1).shuffle(v)
import random; random.Random(1).shuffle(m) | import random; random.Random(1).choices(v, w, k=3)
import statistics; statistics.stdev(v) | import json; json.dumps([v.mean(), v[0], m.tolist()])
import hashlib; hashlib.md5(m).hexdigest() | import struct; struct.unpack("6d", v)
import array; array.array("d", v).tolist() | file.write(m); file.getvalue()
numpy.testing.assert_equal(m, m.copy()) | numpy.testing.assert_almost_equal(v, v + 1e-9)
import heapq; heapq.nsmallest(2, v) | import bisect; bisect.bisect(x, 2.5)
import collections; collections.Counter(k).most_common() | import itertools; list(itertools.compress("abcdef", b))
{k[0]: 1}[2] | import math; math.fsum(v), math.dist(v, w) | import fractions; k * fractions.Fraction(1, 3)
import datetime; k * datetime.timedelta(1) | numpy.save(file, m.T); file.seek(0); numpy.load(file) | bytes(rgb)
sorted(v)
"""


@pytest.mark.cpu
@each("".join(table.lstrip() for table in (PANDAS, MATPLOTLIB, SCIPY, SCIKIT_LEARN, XARRAY, OTHERS)))
def test_library_gives_what_it_gives_for_numpys_arrays(call):
    assert_equivalent(outcome(call, fnp, fnp.array), outcome(call, np, np.asarray))


@pytest.mark.cpu
@each("""
df.iloc[b] | df[b] | df.iloc[p, 0] = v; df | df.groupby(k)["a"].sum() | ax.boxplot(m) | ax.hist(m) | v += s; v
Image.fromarray(rgb) | o = b.copy(); ndimage.binary_dilation(b, output=o); o | m.T * sparse.csr_matrix(m)
""")
def test_library_reads_the_standards_arrays_rightly_too(call):
    assert_equivalent(outcome(call, np, xp.asarray), outcome(call, np, np.asarray))


@each("""
s.iloc[np.array(1)] | lab.interp(r=w * 10) | lab.polyfit("r", 1) | np.any(lab > 0)
numpy.random.default_rng(k).random() | spatial.distance.cdist(q, q, out=spd) | ndimage.label(b, output=k)
numpy.ma.cumsum(v, out=w) | np.matrix(q).view(np.ndarray)
""")
def test_library_that_insists_on_numpys_array_raises(call):
    outcome(call, np, np.asarray)
    with pytest.raises(TypeError):
        outcome(call, fnp, fnp.array)
