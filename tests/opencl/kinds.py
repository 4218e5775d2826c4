"""Runs one small kernel of each kind on opencl:0, and compares it with the CPU."""

import numpy as np

import fusible as xp


def scattered(x, rows, adds):
    x = x.copy()
    xp.add_at(x, rows, x[:1]) if adds else x.__setitem__((slice(None), rows), 2)
    return x


def many_arrays(x):
    parts = [x[i % 37, :2].copy() for i in range(110)]
    xp.eval(*parts)
    return xp.sum(xp.concat(parts))


KINDS = {
    "vectors": lambda x, rows: xp.exp(x[:, :64]) / 3,
    "strides": lambda x, rows: x[::-2, 1:] + x[0, :-1],
    "tiles": lambda x, rows: x[:, :37] + x[:, :37].T,
    "gather": lambda x, rows: x[rows],
    "in place": lambda x, rows: (y := x.copy(), y[1::2].__iadd__(1))[0],
    "library functions": lambda x, rows: xp.sin(x[0]) + xp.gcd(rows[0], 6).astype("float32") + abs(x[1]) ** x[2],
    "complex functions": lambda x, rows: xp.tanh(x[0].astype("complex64") * 1j),
    "float16": lambda x, rows: x.astype("float16") * 3,
    "sum of short rows": lambda x, rows: xp.sum(x[:, :5], axis=1),
    "maximum of columns": lambda x, rows: xp.max(x, axis=0),
    "sum in two launches": lambda x, rows: xp.sum(x[:, :, None] * x[0, :17]),
    "softmax": lambda x, rows: xp.softmax(x, axis=1),
    "indirect arguments": lambda x, rows: sum(x[0] * (i + 0.5) for i in range(125)),
    "crowded parameters": lambda x, rows: many_arrays(x),
    "product in tiles": lambda x, rows: x @ x.T,
    "narrow product": lambda x, rows: x @ x[0],
    "sort of rows": lambda x, rows: xp.argsort(x[:, :9]),
    "sort with merges": lambda x, rows: xp.sort(x.reshape(-1)),
    "mask": lambda x, rows: xp.nonzero(xp.concat([x, x]) > 0)[1],
    "scatter": lambda x, rows: scattered(x, rows, adds=False),
    "add_at": lambda x, rows: scattered(x, rows, adds=True),
}

if __name__ == "__main__":
    rng = np.random.default_rng(1)
    operands = rng.normal(size=(37, 68)).astype("float32"), rng.integers(0, 37, 50)
    for name, kind in KINDS.items():
        got, expected = (
            np.asarray(kind(*(xp.asarray(x, device=device) for x in operands))) for device in ("opencl", "cpu")
        )
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-4, err_msg=name)
        print(name, flush=True)
    assert xp.stats()["host_fallbacks"] == 0
