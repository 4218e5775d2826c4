"""Times each function of `fusible.numpy` against NumPy's, at three sizes.

A call that leaves work pending is timed with the `eval` that finishes it. The exceptions are `zeros` and `empty`,
whose memory NumPy does not touch either. The libraries take turns, and a ratio is the median of those of the turns.
"""

import argparse
import math
import statistics
import time
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy

import fusible
import fusible.numpy

# `inputs` has the names.
CALLS = """
array(v) | array(items) | asarray(v) | asanyarray(v) | ascontiguousarray(m.T) | asfortranarray(m) | astype(v, "f4")
asarray_chkfinite(v) | require(v, float, "C") | copy(v) | from_dlpack(v) | frombuffer(raw) | fromiter(items, float)
zeros(n) | empty(n) | ones(n) | full(n, 2.5) | zeros_like(v) | empty_like(v) | ones_like(v) | full_like(v, 2.5)
eye(side) | identity(side) | tri(side) | tril(m) | triu(m) | diag(r) | diagflat(r) | vander(r) | arange(n)
linspace(0, 1, n) | logspace(0, 1, n) | geomspace(1, 9, n) | meshgrid(r, r) | indices((side, side)) | ix_(k, k)
fromfunction(np.add, (side, side)) | diag_indices(n) | diag_indices_from(m) | tril_indices(side)
triu_indices(side) | tril_indices_from(m) | triu_indices_from(m) | mask_indices(side, np.triu) | bartlett(n)
blackman(n) | hamming(n) | hanning(n) | kaiser(n, 5)

shape(m) | ndim(m) | size(m) | isscalar(v) | iterable(v) | iscomplexobj(v) | isrealobj(v) | isfortran(m)
result_type(v, k) | can_cast(k, float) | common_type(v, k) | min_scalar_type(v) | shares_memory(v, w)
may_share_memory(v, w) | broadcast_shapes((side, 1), (side,)) | promote_types("f4", "i4")
issubdtype(v.dtype, float) | isdtype(v.dtype, "real floating")

reshape(m, -1) | ravel(m) | transpose(m) | permute_dims(m) | matrix_transpose(m) | swapaxes(m, 0, 1)
moveaxis(t, 0, 2) | rollaxis(t, 2) | expand_dims(v, 0) | squeeze(t) | atleast_1d(v) | atleast_2d(v) | atleast_3d(v)
flip(v) | flipud(m) | fliplr(m) | rot90(m) | diagonal(m) | broadcast_to(v, (2, n)) | broadcast_arrays(m, r)
split(m, 2) | array_split(v, 2) | hsplit(m, 2) | vsplit(m, 2) | dsplit(t, 2) | unstack(t) | real(z) | imag(z)
trim_zeros(v)

concatenate([v, w]) | concat([m, m], axis=1) | stack([v, w]) | vstack([v, w]) | hstack([v, w]) | dstack([v, w])
column_stack([v, w]) | block([[m, m], [m, m]]) | append(v, 1.0) | insert(v, 1, 1.0) | delete(v, 1) | roll(v, 1)
repeat(v, 2) | tile(v, 2) | resize(v, 2 * n) | pad(v, 1)

where(b, v, w) | select([b], [v]) | nonzero(b) | flatnonzero(b) | argwhere(b) | take(v, k)
take_along_axis(v, k, 0) | compress(b, v) | extract(b, v) | choose(bits, [v, w]) | unravel_index(k, m.shape)
ravel_multi_index((bits, k), (2, n)) | copyto(out, v) | put(out, k, v) | put_along_axis(out, k, v, 0)
putmask(out, b, v) | place(out, b, v) | fill_diagonal(sheet, 1.0) | piecewise(v, [b], [0, 1]) | packbits(b)
unpackbits(u)

sort(v) | argsort(v) | sort_complex(z) | lexsort((v, j)) | partition(v, n // 2) | argpartition(v, n // 2)
searchsorted(rising, v) | searchsorted(rising, 0.5) | digitize(v, c) | unique(j) | unique(v) | unique_all(j)
unique_counts(j) | unique_inverse(j) | unique_values(j) | isin(k, j) | union1d(k, j) | intersect1d(k, j)
setdiff1d(k, j) | setxor1d(k, j)

clip(v, 0.2, 0.8) | round(v, 2) | around(v) | fix(v) | nan_to_num(gaps) | sinc(v) | i0(v) | angle(z) | isposinf(v)
isneginf(v) | isreal(z) | iscomplex(z) | real_if_close(z) | isclose(v, w) | allclose(v, v) | array_equal(v, v)
array_equiv(v, v) | diff(v) | ediff1d(v) | gradient(v) | trapezoid(v) | unwrap(v) | interp(v, c, c)
interp(0.5, rising, v) | convolve(v, c) | correlate(v, c) | polyval(c, v) | polyfit(v, w, 1) | polyadd(v, w)
polysub(v, w) | polymul(v, c) | polyder(v) | polyint(v) | polydiv(r, c) | poly(r) | roots(c)

sum(v) | sum(m, axis=0) | prod(near_one) | max(v) | min(m, axis=1) | amax(v) | amin(v) | ptp(v) | all(b) | any(b)
argmax(v) | argmin(m, axis=1) | count_nonzero(b) | mean(v) | var(v) | std(m, axis=0) | cumsum(v) | cumprod(near_one)
cumulative_sum(v) | cumulative_prod(near_one) | nansum(gaps) | nanprod(near_one) | nanmean(gaps) | nanvar(gaps)
nanstd(gaps) | nanmax(gaps) | nanmin(gaps) | nanargmax(gaps) | nanargmin(gaps) | nancumsum(gaps)
nancumprod(near_one) | median(v) | nanmedian(gaps) | quantile(v, 0.3) | percentile(v, 30) | nanquantile(gaps, 0.3)
nanpercentile(gaps, 30) | average(v, weights=w) | cov(v, w) | corrcoef(v, w) | bincount(j) | histogram(v)
histogram_bin_edges(v) | histogram2d(v, w) | histogramdd(points) | apply_along_axis(np.sum, 1, m)
apply_over_axes(np.sum, m, 0) | vectorize(math.erf)(v)

dot(v, w) | dot(m, r) | vdot(v, w) | inner(v, w) | outer(r, r) | matmul(m, m) | vecdot(v, w) | matvec(m, r)
vecmat(r, m) | tensordot(m, m) | einsum("ij,j->i", m, r) | kron(r, r) | cross(points, points) | trace(m)

linalg.cholesky(spd) | linalg.qr(m) | linalg.svd(m) | linalg.svdvals(m) | linalg.eig(m) | linalg.eigvals(m)
linalg.eigh(spd) | linalg.eigvalsh(spd) | linalg.solve(spd, r) | linalg.inv(spd) | linalg.pinv(m)
linalg.lstsq(m, r) | linalg.matrix_power(spd, 3) | linalg.det(spd) | linalg.slogdet(spd) | linalg.matrix_rank(m)
linalg.cond(m) | linalg.norm(v) | linalg.norm(points, axis=1) | linalg.vector_norm(v) | linalg.matrix_norm(m)
linalg.trace(m) | linalg.diagonal(m) | linalg.multi_dot([m, m, r]) | linalg.matmul(m, r) | linalg.outer(r, r)
linalg.vecdot(v, w) | linalg.cross(points, points) | linalg.tensordot(m, m) | linalg.matrix_transpose(m)
linalg.tensorinv(spd, 1) | linalg.tensorsolve(spd, r)

fft.fft(z) | fft.ifft(z) | fft.rfft(v) | fft.irfft(z, n) | fft.hfft(z, n) | fft.ihfft(v) | fft.fft2(m)
fft.ifft2(m) | fft.rfft2(m) | fft.irfft2(m) | fft.fftn(m) | fft.ifftn(m) | fft.rfftn(m) | fft.irfftn(m)
fft.fftfreq(n) | fft.rfftfreq(n) | fft.fftshift(v) | fft.ifftshift(v)

random.rand(n) | random.normal(0, 1, n) | random.randint(0, 9, n) | random.choice(v) | random.shuffle(out)
add.reduce(v) | add.accumulate(v) | add.outer(r, r) | add.at(out, k, v) | maximum.accumulate(v) | add(v, w, out=out)
"""

STATEMENTS = """
v + w | v * 2.5 | m + r | m.T * m | v[1:] - v[:-1] | v**2 | m @ r | out += v | out[1:] += v[1:] | out[:] = 0.5
v[k] | v[b] | m[rows] | m[rows, rows] | m[:, rows] | out[k] = v | out[b] = 0.5 | v[1:] | m[1] | m.T | v.shape
len(v) | v.copy() | v.astype("f4") | m.reshape(-1) | m.ravel() | m.flatten() | m.transpose() | t.squeeze()
out.fill(0.5) | v.sum() | v.mean() | v.std() | v.max() | v.argmax() | b.any() | v.cumsum() | v.argsort() | v.dot(w)
v.clip(0.2, 0.8) | v.round(2) | v.take(k) | v.repeat(2) | b.nonzero() | z.real | z.conj() | v.tolist() | v.item(1)
list(v) | list(m) | list(m.flat) | m.flat[1] | rng.random(n) | rng.normal(v) | rng.integers(9, size=n)
"""

# These take and give no arrays of numbers, or spend their time on text, files or classes that stay NumPy's.
NOT_TIMED = """
array2string array_repr array_str asmatrix base_repr binary_repr bmat busday_count busday_offset datetime_as_string
datetime_data einsum_path format_float_positional format_float_scientific fromfile frompyfunc fromregex fromstring
genfromtxt get_include get_printoptions getbufsize geterr geterrcall info is_busday isnat load loadtxt mintypecode
nested_iters printoptions row_stack save savetxt savez savez_compressed set_printoptions setbufsize seterr
seterrcall show_config show_runtime test typename
"""

UNTOUCHED = "np.zeros", "np.empty"
CALL_BLAS = "linalg", "dot", "inner", "matmul", "matvec", "vecmat", "@", "cov", "corrcoef", "polyfit"


def _split(table: str) -> list[str]:
    return [call for line in table.splitlines() for call in line.split(" | ") if call]


def _ufunc_calls() -> list[str]:
    ufuncs = {value for value in vars(numpy).values() if isinstance(value, numpy.ufunc) and not value.signature}
    calls = []
    for ufunc in ufuncs - {numpy.isnat}:
        takes_floats = any(types.startswith("d") for types in ufunc.types)
        operands = ("v", "j" if ufunc is numpy.ldexp else "w") if takes_floats else ("k", "j")
        calls.append(f"{ufunc.__name__}({', '.join(operands[: ufunc.nin])})")
    return sorted(calls)


ROWS = [*(f"np.{call}" for call in _ufunc_calls() + _split(CALLS)), *_split(STATEMENTS)]


def inputs(np: ModuleType, n: int) -> dict[str, Any]:
    """What the rows name. A matrix has about `n` elements, and an even side."""
    rng = numpy.random.default_rng(0)
    side = 2 * round(math.sqrt(n) / 2)
    v, w = rng.uniform(0.1, 0.9, (2, n))
    m = rng.uniform(0.1, 0.9, (side, side))
    arrays = {
        **{"v": v, "w": w, "z": v + 1j * w, "rising": numpy.sort(v), "near_one": 1 + (v - 0.5) / n, "out": v},
        **{"gaps": numpy.where(numpy.arange(n) % 3 == 1, numpy.nan, v), "c": numpy.array([0.2, 0.5, 0.8])},
        **{"k": rng.permutation(n), "j": rng.integers(1, 9, n), "b": v > 0.5, "bits": (v > 0.5).astype(int)},
        **{"m": m, "t": m[None], "sheet": m, "spd": m @ m.T / side**2 + numpy.eye(side), "r": m[0]},
        **{"rows": rng.permutation(side), "points": rng.random((n // 3, 3)), "u": (v * 255).astype("uint8")},
    }
    arrays = {name: np.array(values) for name, values in arrays.items()}
    fusible.eval([x for x in arrays.values() if isinstance(x, fusible.Array)])
    others = {"n": n, "side": side, "items": v.tolist(), "raw": v.tobytes(), "rng": np.random.default_rng(0)}
    return {**arrays, **others, "np": np, "math": math}


def _is_pending(result: Any) -> bool:
    before = fusible.stats()["kernels_launched"]
    fusible.eval([x for x in (result if isinstance(result, tuple) else [result]) if isinstance(x, fusible.Array)])
    return bool(fusible.stats()["kernels_launched"] > before)


def timer(row: str, names: dict[str, Any]) -> Callable[[int], float]:
    """A function that runs the row so many times, and gives the seconds for one."""
    statement = row if "= " in row else f"result = {row}"
    scope = dict(names)
    exec(statement, scope)
    if names["np"] is not numpy and not row.startswith(UNTOUCHED):
        pending = [name for name in ("result", "out", "sheet") if _is_pending(scope.get(name))]
        statement += "".join(f"; finish({name})" for name in pending)
    source = f"def run(count, out=out):\n for _ in range(count): {statement}"
    exec(source, scope := {**names, "finish": fusible.eval})

    def seconds(count: int) -> float:
        start = time.perf_counter()
        scope["run"](count)
        return (time.perf_counter() - start) / count

    return seconds


def _best_alone(run: Callable[[int], float], count: int, turns: int) -> float:
    time.sleep(0.15)  # until the threads of the other library's OpenBLAS have stopped spinning
    return min(run(count) for _ in range(turns))


def compare(row: str, both: list[dict[str, Any]], seconds: float) -> tuple[float, float]:
    """NumPy's time, and its ratio to ours."""
    timers = [timer(row, names) for names in both]
    slowest = max(min(run(1) for _ in range(2)) for run in timers)
    count = max(1, int(seconds / slowest))
    turns = 1 if slowest > 0.1 else 3 if slowest > 0.01 else 9
    if slowest > 5e-5 and any(text in row for text in CALL_BLAS):
        rounds = [[_best_alone(run, count, turns) for run in timers] for _ in range(1 if turns == 1 else 3)]
    else:
        rounds = [[run(count) for run in timers] for _ in range(turns)]
    return min(theirs for theirs, _ in rounds), statistics.median(theirs / ours for theirs, ours in rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[3, 1000, 1_000_000])
    parser.add_argument("--only", nargs="+", default=[""], help="the rows that hold one of these texts")
    parser.add_argument("--seconds", type=float, default=0.002, help="of one round")
    parser.add_argument("--under", type=float, default=math.inf, help="print only the rows with a ratio under this")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    names = {n: [inputs(np, n) for np in (numpy, fusible.numpy)] for n in options.sizes}
    ratios: dict[int, dict[str, float]] = {n: {} for n in options.sizes}
    print(f"{'NumPy in microseconds, and our speed':44}", *(f"{n:>18,}" for n in options.sizes))
    for row in (row for row in ROWS if any(text in row for text in options.only)):
        cells = []
        for n in options.sizes:
            theirs, ratios[n][row] = compare(row, names[n], options.seconds)
            cells.append(f"{theirs * 1e6:10.2f} {ratios[n][row]:6.2f}x")
        if any(ratios[n][row] < options.under for n in options.sizes):
            print(f"{row:44}", *cells, flush=True)
    for n, by_row in ratios.items():
        under = [sum(ratio < limit for ratio in by_row.values()) for limit in (1, 0.7)]
        print(
            f"{n:,} elements: geometric mean {statistics.geometric_mean(by_row.values()):.2f}x;",
            f"of {len(by_row)} rows, {under[0]} are under 1x and {under[1]} under 0.7x",
        )


if __name__ == "__main__":
    main()
