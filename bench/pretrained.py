"""Times the examples' models on their real weights: MiniLM against ONNX Runtime, and GPT-2 in two dtypes.

    python pretrained.py

The contenders take turns, and a figure is the best of their calls.
"""

import math
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

import fusible as xp

sys.path.insert(0, str(Path(__file__).parent.parent / "examples"))
from generate_text import Gpt2
from model_files import find
from search_sentences import Encoder

MINILM = "Xenova/all-MiniLM-L6-v2"
TOKENS = 32


def best_milliseconds(calls: Sequence[Callable[[], Any]]) -> list[float]:
    best = [math.inf] * len(calls)
    for _ in range(5):
        for i, call in enumerate(calls):
            time.sleep(0.3)  # until the other's workers have stopped spinning
            end = time.perf_counter() + 0.5
            while (start := time.perf_counter()) < end:
                call()
                best[i] = min(best[i], (time.perf_counter() - start) * 1e3)
    return best


def time_minilm() -> None:
    encoder, options = Encoder(MINILM), onnxruntime.SessionOptions()
    options.intra_op_num_threads = xp.get_num_threads()
    session = onnxruntime.InferenceSession(find(MINILM, "onnx/model.onnx"), options)

    def encode(inputs: dict[str, Any]) -> Any:
        return np.asarray(encoder.program(*inputs.values()))

    for length in (16, 128):
        inputs = {name: np.array(x) for name, x in encoder.inputs(["word " * (length - 2)]).items()}
        error = np.abs(encode(inputs) - session.run(None, inputs)[0]).max()
        theirs, ours = best_milliseconds([partial(session.run, None, inputs), partial(encode, inputs)])
        print(
            f"MiniLM, {length} tokens: ONNX Runtime {theirs:.2f} ms, Fusible {ours:.2f} ms, {theirs / ours:.2f}x,",
            f"within {error:.0e}",
        )


def time_decoding() -> None:
    def decode(model: Gpt2) -> list[int]:
        return list(model.generate([model.config["bos_token_id"]], TOKENS))

    calls = [partial(decode, Gpt2("distilbert/distilgpt2", dtype)) for dtype in ("float32", "bfloat16")]
    wide, narrow = (total / TOKENS for total in best_milliseconds(calls))
    print(f"distilgpt2, each token: float32 {wide:.2f} ms, bfloat16 {narrow:.2f} ms, {wide / narrow:.2f}x")


if __name__ == "__main__":
    time_minilm()
    time_decoding()
