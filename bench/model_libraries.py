"""What each library brings to the rows of models.py."""

import math
from typing import Any

import numpy as np


class Plain:
    """What a library must have, and what most do alike."""

    xp: Any
    sigmoid: Any
    relu: Any
    value_and_grad: Any
    jacobian: Any
    layer_norm: Any
    gelu_tanh: Any
    gelu_erf: Any
    attend: Any
    cross_entropy: Any
    conv: Any
    pool: Any

    def jit(self, f: Any, donate: tuple[int, ...] = ()) -> Any:
        return f

    def wait(self, tree: Any) -> None:
        pass

    def array(self, a: Any) -> Any:
        return self.xp.asarray(a)

    def host(self, x: Any) -> Any:
        return np.array(x)

    def put(self, x: Any, index: Any, value: Any) -> Any:
        x[index] = value
        return x

    def own(self, x: Any) -> Any:
        """`x`, such that `put` may be given it."""
        return x.copy()

    def repeat(self, step: Any, state: Any, count: int) -> Any:
        for _ in range(count):
            state = step(state)
        return state

    def recur(self, step: Any, state: Any, rows: Any) -> Any:
        for row in rows:
            state = step(state, row)
        return state


class Fusible(Plain):
    def __init__(self) -> None:
        import fusible as xp

        self.xp, self.nn, self.sigmoid = xp, xp.nn, xp.sigmoid
        self.value_and_grad, self.jacobian = xp.value_and_grad, xp.jacobian
        self.attend, self.cross_entropy, self.gelu_erf = xp.nn.attention, xp.nn.cross_entropy, xp.nn.gelu

    def wait(self, tree: Any) -> None:
        self.xp.eval(*leaves(tree))

    def relu(self, x: Any) -> Any:
        return self.xp.maximum(x, 0)

    def layer_norm(self, x: Any, gain: Any, bias: Any) -> Any:
        return self.nn.layer_norm(x, gain.shape, gain, bias)

    def gelu_tanh(self, x: Any) -> Any:
        return self.nn.gelu(x, "tanh")

    def conv(self, x: Any, w: Any) -> Any:
        return self.nn.conv(x.transpose(0, 3, 1, 2), w.transpose(3, 2, 0, 1), padding=1).transpose(0, 2, 3, 1)

    def pool(self, x: Any) -> Any:
        return self.nn.max_pool(x.transpose(0, 3, 1, 2), 2).transpose(0, 2, 3, 1)


class Compiled(Fusible):
    def jit(self, f: Any, donate: tuple[int, ...] = ()) -> Any:
        def with_copies(*args: Any) -> Any:  # a compiled function may not write to an argument
            return f(*(each(self.own, a) if i in donate else a for i, a in enumerate(args)))

        return self.xp.compile(with_copies)


class Jax(Plain):
    def __init__(self) -> None:
        import jax

        self.jax, self.xp, self.erf, self.softmax = jax, jax.numpy, jax.lax.erf, jax.nn.softmax
        self.logsumexp, self.sigmoid, self.relu = jax.nn.logsumexp, jax.nn.sigmoid, jax.nn.relu
        self.value_and_grad, self.jacobian = jax.value_and_grad, jax.jacfwd

    def wait(self, tree: Any) -> None:
        self.jax.block_until_ready(tree)

    def jit(self, f: Any, donate: tuple[int, ...] = ()) -> Any:
        return self.jax.jit(f, donate_argnums=donate)

    def put(self, x: Any, index: Any, value: Any) -> Any:
        return x.at[index].set(value)

    def own(self, x: Any) -> Any:
        return x

    def layer_norm(self, x: Any, gain: Any, bias: Any) -> Any:
        centred = x - x.mean(axis=-1, keepdims=True)
        return centred / self.xp.sqrt((centred * centred).mean(axis=-1, keepdims=True) + 1e-5) * gain + bias

    def gelu_tanh(self, x: Any) -> Any:
        return 0.5 * x * (1 + self.xp.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))

    def gelu_erf(self, x: Any) -> Any:
        return 0.5 * x * (1 + self.erf(x * 0.70710678))

    def attend(self, q: Any, k: Any, v: Any, visible: Any) -> Any:
        scores = q @ k.mT / math.sqrt(q.shape[-1])
        return self.softmax(scores if visible is None else self.xp.where(visible, scores, -1e30)) @ v

    def cross_entropy(self, logits: Any, labels: Any) -> Any:
        return (
            self.logsumexp(logits, axis=-1) - self.xp.take_along_axis(logits, labels[:, None], axis=1)[:, 0]
        ).mean()

    def pool(self, x: Any) -> Any:
        batch, height, width, channels = x.shape
        return x.reshape(batch, height // 2, 2, width // 2, 2, channels).max(axis=(2, 4))

    def conv(self, x: Any, w: Any) -> Any:
        return self.jax.lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))

    def repeat(self, step: Any, state: Any, count: int) -> Any:
        return self.jax.lax.scan(lambda s, _: (step(s), None), state, length=count)[0]

    def recur(self, step: Any, state: Any, rows: Any) -> Any:
        return self.jax.lax.scan(lambda s, row: (step(s, row), None), state, rows)[0]


class Torch(Plain):
    def __init__(self) -> None:
        import torch

        self.xp, self.f, self.sigmoid, self.relu = torch, torch.nn.functional, torch.sigmoid, torch.relu
        self.cross_entropy, self.gelu_erf = self.f.cross_entropy, self.f.gelu
        self.jacobian, self.attend = torch.func.jacfwd, self.f.scaled_dot_product_attention

    def own(self, x: Any) -> Any:
        return x.clone()

    def array(self, a: Any) -> Any:
        return self.xp.tensor(a)

    def host(self, x: Any) -> Any:
        return x.numpy().copy()

    def layer_norm(self, x: Any, gain: Any, bias: Any) -> Any:
        return self.f.layer_norm(x, gain.shape, gain, bias)

    def gelu_tanh(self, x: Any) -> Any:
        return self.f.gelu(x, approximate="tanh")

    def conv(self, x: Any, w: Any) -> Any:
        return self.f.conv2d(x.permute(0, 3, 1, 2), w.permute(3, 2, 0, 1), padding=1).permute(0, 2, 3, 1)

    def pool(self, x: Any) -> Any:
        return self.f.max_pool2d(x.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)

    def value_and_grad(self, f: Any) -> Any:
        def both(tree: Any, *rest: Any) -> Any:
            tree = each(lambda x: x.detach().requires_grad_(), tree)
            value = f(tree, *rest)
            value.backward()
            return value.detach(), each(lambda x: x.grad, tree)

        return both


LIBRARIES = {"torch": Torch, "jax": Jax, "fusible": Fusible, "compiled": Compiled}


def each(f: Any, tree: Any, *rest: Any) -> Any:
    if isinstance(tree, dict):
        return {key: each(f, tree[key], *(other[key] for other in rest)) for key in sorted(tree)}
    if isinstance(tree, tuple | list):
        return [each(f, *items) for items in zip(tree, *rest, strict=True)]
    return f(tree, *rest)


def leaves(tree: Any) -> Any:
    found: list[Any] = []
    each(found.append, tree)
    return found
