"""Finds the sentences that are nearest in meaning to a query, with a model in the ONNX format."""

import argparse
from pathlib import Path

from tokenizers import Tokenizer

import fusible as xp
from fusible import Array
from model_files import find

SENTENCES = [
    "The bread needs an hour to rise before it goes in the oven.",
    "A cat was asleep on the warm windowsill.",
    "Interest rates rose for the third time this year.",
    "The compiler turns each loop into machine code.",
    "Heavy rain closed the mountain road overnight.",
    "She scored twice in the last ten minutes of the match.",
]
BATCH = 32


class Encoder:
    def __init__(self, model: str) -> None:
        self.program = xp.onnx.load(find(model, "onnx/model.onnx", "model.onnx"))
        self.tokenizer = Tokenizer.from_file(str(find(model, "tokenizer.json")))
        self.tokenizer.enable_padding()
        self.tokenizer.enable_truncation(256)

    def inputs(self, sentences: list[str]) -> dict[str, Array]:
        rows = self.tokenizer.encode_batch(sentences)
        fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
        return {name: xp.asarray([getattr(row, field) for row in rows]) for name, field in fields.items()}

    def embed(self, sentences: list[str]) -> Array:
        """For each, the direction of the sum of its tokens' states."""
        inputs = self.inputs(sentences)
        states = self.program(*(inputs[name] for name in self.program.argument_names))
        sums = xp.sum(xp.where(inputs["attention_mask"][..., None] > 0, states, 0), axis=1)
        return sums / xp.linalg.vector_norm(sums, axis=1, keepdims=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("query", nargs="?", default="How do I bake a loaf?")
    parser.add_argument("file", nargs="?", type=Path, help="UTF-8 text with a sentence on each line")
    parser.add_argument("--model", default="Xenova/all-MiniLM-L6-v2", help="a name on the hub, or a folder")
    options = parser.parse_args()
    try:
        lines = options.file.read_text("utf-8-sig").splitlines() if options.file else SENTENCES
    except (OSError, UnicodeError) as error:
        parser.error(f"cannot read {options.file} as UTF-8 text: {error}")
    if not (sentences := [line.strip() for line in lines if line.strip()]):
        parser.error(f"{options.file} has no sentences")
    encoder = Encoder(options.model)
    table = xp.concat([encoder.embed(sentences[i : i + BATCH]) for i in range(0, len(sentences), BATCH)])
    scores, rows = xp.top_k(table @ encoder.embed([options.query])[0], min(3, len(sentences)))
    for score, row in zip(scores.tolist(), rows.tolist(), strict=True):
        print(f"{score:5.2f}  {sentences[row]}")


if __name__ == "__main__":
    main()
