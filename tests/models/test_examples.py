"""The examples with real weights, against PyTorch and ONNX Runtime. They download about 500 MB."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import timm
import torch
import transformers
from PIL import Image
from sklearn.datasets import load_sample_image

EXAMPLES = Path(__file__).parents[2] / "examples"
sys.path.append(str(EXAMPLES))

import classify_image  # noqa: E402
import generate_text  # noqa: E402
import search_sentences  # noqa: E402
from model_files import find  # noqa: E402


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_gpt2_gives_pytorchs_logits_and_text(dtype):
    ours = generate_text.Gpt2("distilbert/distilgpt2", dtype)
    theirs = transformers.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2").requires_grad_(False)
    for weight in theirs.parameters():
        weight.copy_(weight.to(getattr(torch, dtype)) if weight.ndim == 2 else weight)
    prompt = ours.tokenizer.encode("The history of computing began with").ids
    expected = theirs(torch.tensor([prompt])).logits[0, -1]
    np.testing.assert_allclose(ours.logits(prompt, 0, ours.new_cache(len(prompt))), expected, atol=1e-3)
    text = theirs.generate(torch.tensor([prompt]), max_new_tokens=20, do_sample=False)[0].tolist()
    assert prompt + list(ours.generate(prompt, 20)) == text


@pytest.mark.parametrize("sentences", [search_sentences.SENTENCES, ["word " * 126], [""]])
def test_minilm_gives_onnx_runtimes_states(sentences):
    ours = search_sentences.Encoder("Xenova/all-MiniLM-L6-v2")
    inputs = {name: np.array(x) for name, x in ours.inputs(sentences).items()}
    (expected,) = onnxruntime.InferenceSession(find("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")).run(None, inputs)
    np.testing.assert_allclose(ours.program(*inputs.values()), expected, rtol=0, atol=1e-4)


def test_resnet_gives_pytorchs_logits():
    ours = classify_image.ResNet("timm/resnet18.a1_in1k")
    theirs = timm.create_model("resnet18.a1_in1k", pretrained=True).eval().requires_grad_(False)
    x = ours.prepare(Image.fromarray(load_sample_image("flower.jpg")))
    np.testing.assert_allclose(ours.logits(x), theirs(torch.tensor(np.array(x))), atol=1e-4)


@pytest.mark.parametrize(
    ("example", "words"),
    [("generate_text", "computing began with the"), ("search_sentences", "bread"), ("classify_image", "%")],
)
def test_an_example_runs_with_no_arguments(example, words):
    output = subprocess.run(
        [sys.executable, EXAMPLES / f"{example}.py"], capture_output=True, text=True, check=True
    )
    assert words in output.stdout.splitlines()[0]
