"""An ordinary program, which must run and pass `mypy --strict`. So must the ignored lines fail it."""

from typing import TYPE_CHECKING, Any, assert_type

import numpy as np

import fusible as xp


def softmax(x: xp.Array, axis: int = -1) -> xp.Array:
    powers = xp.exp(x - xp.max(x, axis=axis, keepdims=True))
    return powers / powers.sum(axis=axis, keepdims=True)


def loss(w: xp.Array, x: xp.Array) -> xp.Array:
    return xp.mean((xp.tanh(x @ w) - 1) ** 2)


x = xp.asarray(np.arange(12.0).reshape(4, 3), dtype=xp.float32)
w = xp.ones(3, dtype="float32")
w -= 0.1 * xp.grad(loss)(w, x)
x[0, 1:] = 2
x[x > 10] = 0

assert_type(2 * x - np.float32(1) / (abs(-x) + [1, 2, 3]), xp.Array)  # noqa: RUF005
assert_type(~(x == 0) & (x < 5) | (1 <= x), xp.Array)  # noqa: SIM300
assert_type(xp.where(x > 1, x, 0).T.reshape(2, -1)[..., None].astype(xp.int32), xp.Array)
assert_type(x.mean(axis=0).sqrt(), xp.Array)
assert_type(xp.concat([x, softmax(x)], axis=0), xp.Array)
assert_type(xp.linalg.svd(x).S, xp.Array)
assert_type(xp.nonzero(x), tuple[xp.Array, ...])
assert_type(divmod(x, 2), tuple[xp.Array, xp.Array])
assert_type([float(row[0]) for row in x], list[float])
assert_type(x.shape, tuple[int, ...])
assert_type(x.dtype, np.dtype[Any])
assert_type(xp.explain(x + 1), str)
assert_type(xp.trace(softmax, xp.spec(("n", 3), xp.float32)).optimize(), xp.Program)
assert np.asarray(x).shape == (len(x), 3)
assert np.allclose(softmax(x).sum(axis=1), 1)
assert xp.stats()["kernels_launched"] > 0

if TYPE_CHECKING:
    xp.exp(x, x)  # type: ignore[call-arg]
    xp.sum(x, axes=0)  # type: ignore[call-arg]
    xp.sin({})  # type: ignore[arg-type]
    xp.no_such_function(x)  # type: ignore[attr-defined]
    x.no_such_method()  # type: ignore[attr-defined]
    x + None  # type: ignore[operator]
