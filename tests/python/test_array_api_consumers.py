"""scikit-learn and SciPy compute on Fusible's arrays, and get what they get from NumPy's.

SciPy reads SCIPY_ARRAY_API when it is imported, so the calls run in a process of their own.
"""

import importlib
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import fusible as xp
from numpy_oracle import lines

pytest.importorskip("sklearn")

MODULES = {
    "sklearn": "decomposition discriminant_analysis linear_model metrics mixture preprocessing",
    "scipy": "cluster fft special stats",
}

ARRAYS = lines("""
decomposition.PCA(3, svd_solver="full").fit_transform(x)
decomposition.PCA(3, svd_solver="covariance_eigh").fit(x).explained_variance_
linear_model.Ridge(solver="svd").fit(x, target).predict(x)
discriminant_analysis.LinearDiscriminantAnalysis().fit(x, labels).predict_proba(x)
linear_model.LogisticRegression(tol=1e-10).fit(x, labels).predict_proba(x)
mixture.GaussianMixture(3, init_params="random", random_state=0).fit(x).means_
preprocessing.StandardScaler().fit_transform(x)
preprocessing.MinMaxScaler().fit_transform(x)
preprocessing.MaxAbsScaler().fit_transform(x)
metrics.pairwise.rbf_kernel(x)
metrics.confusion_matrix(labels, labels[::-1])
metrics.mean_squared_error(x, x[::-1], multioutput="raw_values")
stats.zscore(x)
stats.skew(x)
stats.describe(x).kurtosis
stats.ttest_ind(x[:30], x[30:]).pvalue
stats.pearsonr(x[:, 0], target).statistic
stats.entropy(abs(x))
special.logsumexp(x, axis=1)
special.softmax(x, axis=0)
special.erf(x)
special.ndtr(x)
fft.rfft(x)
fft.ifft2(x)
fft.dct(x)
cluster.vq.whiten(x)
cluster.vq.kmeans2(x, x[:3], minit="matrix")[0]
cluster.hierarchy.linkage(x, "ward")
""")
NUMBERS = ["metrics.r2_score(target, x[:, 0])", "metrics.f1_score(labels, labels[::-1], average='macro')"]


def enable_dispatch():
    importlib.import_module("sklearn").set_config(array_api_dispatch=True)


def evaluate(expression, namespace):
    convert = importlib.import_module(namespace).asarray
    names = {name: importlib.import_module(f"{top}.{name}") for top in MODULES for name in MODULES[top].split()}
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 3, 60)
    x = rng.normal(size=(60, 5)) + labels[:, None]
    names |= {"x": convert(x), "labels": convert(labels), "target": convert(x @ np.arange(5.0))}
    return eval(expression, names)


@pytest.fixture(scope="module")
def compute():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), enable_dispatch) as process:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SCIPY_ARRAY_API", "1")
            process.submit(int).result()
        yield lambda *arguments: process.submit(evaluate, *arguments).result()


@pytest.mark.parametrize("expression", ARRAYS + NUMBERS)
def test_a_call_gives_our_array_with_numpys_values(compute, expression):
    ours, theirs = compute(expression, "fusible"), compute(expression, "numpy")
    assert type(ours) is (xp.Array if expression in ARRAYS else float)
    np.testing.assert_allclose(np.asarray(ours), theirs, rtol=1e-7, atol=1e-12, strict=True)
