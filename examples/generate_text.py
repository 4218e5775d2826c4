"""Continues a text with GPT-2, always taking the likeliest token."""

import argparse
import json
import sys
import time
from collections.abc import Iterator

from tokenizers import Tokenizer

import fusible as xp
from fusible import Array, nn
from model_files import find


class Gpt2:
    def __init__(self, model: str, dtype: str = "float32") -> None:
        self.config = json.loads(find(model, "config.json").read_bytes())
        if self.config.get("model_type") != "gpt2":
            sys.exit(f"{model} is no GPT-2 model")
        self.tokenizer = Tokenizer.from_file(str(find(model, "tokenizer.json")))
        self.weights = {
            key.removeprefix("transformer."): xp.asarray(x, dtype if x.ndim == 2 else xp.float32)
            for key, x in xp.load(find(model, "model.safetensors")).items()
            if x.ndim <= 2
        }
        xp.eval(*self.weights.values())

    def dense(self, x: Array, name: str) -> Array:
        return x @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def norm(self, x: Array, name: str) -> Array:
        w = self.weights
        return nn.layer_norm(
            x, x.shape[-1], w[f"{name}.weight"], w[f"{name}.bias"], self.config["layer_norm_epsilon"]
        )

    def new_cache(self, length: int) -> list[Array]:
        """For each layer, the keys and the values of each head at each position."""
        heads = self.config["n_head"]
        shape = 2, heads, length, self.config["n_embd"] // heads
        return [xp.zeros(shape, xp.float32) for _ in range(self.config["n_layer"])]

    def logits(self, tokens: list[int], start: int, cache: list[Array]) -> Array:
        """Those of the token after these, which follow `start` others."""
        w, end = self.weights, start + len(tokens)
        x = w["wte.weight"][tokens].astype(xp.float32) + w["wpe.weight"][start:end]
        visible = xp.arange(end) <= xp.arange(start, end)[:, None] if len(tokens) > 1 else None
        for i, seen in enumerate(cache):
            parts = self.dense(self.norm(x, f"h.{i}.ln_1"), f"h.{i}.attn.c_attn")
            parts = parts.reshape(len(tokens), 3, self.config["n_head"], -1).transpose(1, 2, 0, 3)
            seen[:, :, start:end] = parts[1:]
            mixed = nn.attention(parts[0], seen[0, :, :end], seen[1, :, :end], visible)
            x = x + self.dense(mixed.transpose(1, 0, 2).reshape(x.shape), f"h.{i}.attn.c_proj")
            wide = nn.gelu(self.dense(self.norm(x, f"h.{i}.ln_2"), f"h.{i}.mlp.c_fc"), "tanh")
            x = x + self.dense(wide, f"h.{i}.mlp.c_proj")
        return self.norm(x[-1], "ln_f") @ w["wte.weight"].T

    def generate(self, prompt: list[int], count: int) -> Iterator[int]:
        cache, start, tokens = self.new_cache(len(prompt) + count), 0, prompt
        for _ in range(count):
            start, tokens = start + len(tokens), [int(xp.argmax(self.logits(tokens, start, cache)))]
            yield tokens[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The history of computing began with")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name on the hub, or a folder")
    parser.add_argument("--tokens", type=int, default=40, help="how many to add")
    parser.add_argument(
        "--dtype", choices=["float32", "bfloat16", "float16"], default="float32", help="of the weights"
    )
    options = parser.parse_args()
    model = Gpt2(options.model, options.dtype)
    prompt = model.tokenizer.encode(options.prompt).ids or [model.config["bos_token_id"]]
    if not 0 < options.tokens <= (room := model.config["n_positions"] - len(prompt)):
        parser.error(f"this prompt leaves room for {max(room, 0)} tokens")
    began = time.perf_counter()
    added = list(model.generate(prompt, options.tokens))
    print(model.tokenizer.decode(prompt + added))
    print(f"{len(added) / (time.perf_counter() - began):.0f} tokens a second", file=sys.stderr)


if __name__ == "__main__":
    main()
