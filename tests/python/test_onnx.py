"""Whole models in ONNX, against that package's reference evaluator, and the files that they come in."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser
from onnx.reference import ReferenceEvaluator

import fusible as xp
from derivatives import assert_close, check_first_order
from helpers import output_of

# As exporters write it, with each shape computed from others.
DECODER = """
decoder (int64[batch, "sequence length"] ids, float[batch, 2, past, 4] keys)
=> (float[?, ?, 8] y, float[?, 2, ?, 4] all)
<int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64[1] first = {0}, int64[1] rest = {-1},
 int64[1] eight = {8}, int64[4] heads = {0, 0, 2, 4}, float hidden = {-1e9}> {
  shape = Shape(ids)
  length = Gather(shape, one)
  key_shape = Shape(keys)
  before = Gather(key_shape, two)
  total = Add(before, length)
  positions = Range(before, total, one)
  words = Gather(tokens, ids)
  places = Gather(table, positions)
  x = Add(words, places)
  flat_shape = Concat<axis = 0>(rest, eight)
  flat = Reshape(x, flat_shape)
  product = Gemm<transB = 1>(flat, w)
  whole_shape = Concat<axis = 0>(shape, eight)
  whole = Reshape(product, whole_shape)
  split = Reshape(whole, heads)
  q = Transpose<perm = [0, 2, 1, 3]>(split)
  all = Concat<axis = 2>(keys, q)
  turned = Transpose<perm = [0, 1, 3, 2]>(all)
  scores = MatMul(q, turned)
  all_shape = Shape(all)
  seen = Gather(all_shape, two)
  start = Sub(seen, length)
  starts = Unsqueeze(start, first)
  ends = Unsqueeze(seen, first)
  rows = Slice(triangle, starts, ends, first)
  mask = Slice(rows, first, ends, rest)
  masked = Where(mask, scores, hidden)
  chances = Softmax(masked)
  mixed = MatMul(chances, all)
  back = Transpose<perm = [0, 2, 1, 3]>(mixed)
  joined = Reshape(back, whole_shape)
  y = LayerNormalization(joined, gain)
}
"""

CONVOLUTIONAL = """
net (float[n, 3, h, w] image) => (float[n, ?] flat, float[n, 7, ?, ?] both, float size)
<float[4] scales = {1, 1, 2, 2}, int64[1] start = {1}, int64[1] end = {9223372036854775807}, int64[1] axis = {3}> {
  a = Conv<pads = [1, 1, 1, 1]>(image, filters)
  b = Relu(a)
  c = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(b)
  d = Resize<mode = "linear">(c, , scales)
  both = Concat<axis = 1>(d, image)
  cut = Slice(c, start, end, axis)
  flat = Flatten(cut)
  count = Size(flat)
  size = Cast<to = 1>(count)
}
"""


def saved(file, text, opset=17, **arrays):
    model = parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}, "other" : 1]>' + text)
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in arrays.items())
    onnx.save(model, file)
    return file


def reference(file, *inputs):
    evaluator = ReferenceEvaluator(str(file))
    return tuple(evaluator.run(None, dict(zip(evaluator.input_names, inputs, strict=False))))


@pytest.fixture
def decoder(tmp_path, rng):
    shapes = {"tokens": (10, 8), "table": (16, 8), "w": (8, 8), "gain": (8,)}
    weights = {name: rng.standard_normal(shape, "float32") for name, shape in shapes.items()}
    return saved(tmp_path / "model.onnx", DECODER, **weights, triangle=np.tri(16, dtype=bool))


def test_a_decoder_takes_any_batch_length_and_past(decoder, rng):
    program = xp.onnx.load(decoder)
    assert program.argument_names == ["ids", "keys"]
    assert list(map(str, program.result_specs)) == [
        "float32[batch, sequence_length, 8]",
        "float32[batch, 2, (sequence_length + past), 4]",
    ]
    for batch, length, past in [(1, 1, 0), (2, 5, 0), (3, 1, 7), (1, 4, 1)]:
        inputs = rng.integers(10, size=(batch, length)), rng.standard_normal((batch, 2, past, 4), "float32")
        for form in (program, xp.Program.parse(str(program))):
            assert_close(form(*inputs), reference(decoder, *inputs), 1e-4)


def test_a_model_has_gradients_in_its_inputs_and_its_weights(decoder, rng):
    program, weights = xp.onnx.load(decoder, trainable=True), xp.onnx.weights(decoder)
    assert sorted(weights) == ["gain", "table", "tokens", "w"]
    ids, keys = rng.integers(10, size=(2, 3)), rng.standard_normal((2, 2, 1, 4), "float32")
    assert_close(program(weights, ids, keys), reference(decoder, ids, keys), 1e-4)

    def loss(weights, keys):
        return xp.sum(xp.sin(program(weights, ids, keys)[0]))

    gradients = xp.grad(loss, (0, 1))(weights, keys)
    direction = xp.tree_map(lambda x: 1e-3 * rng.standard_normal(x.shape, "float32"), gradients)
    ends = [loss(*xp.tree_map(lambda x, d, s=s: x + s * d, (weights, keys), direction)) for s in (1, -1)]
    slopes = xp.tree_map(lambda g, d: float(xp.sum(g * d)), gradients, direction)
    assert sum(slopes[0].values()) + slopes[1] == pytest.approx(float(ends[0] - ends[1]) / 2, rel=0.02)


@pytest.mark.parametrize("size", [(1, 3, 4, 6), (2, 3, 8, 4)])
def test_a_convolutional_network_takes_any_size_of_image(size, tmp_path, rng):
    file = saved(
        tmp_path / "model.onnx",
        CONVOLUTIONAL.replace("float[n", "double[n"),
        filters=rng.standard_normal((4, 3, 3, 3)),
    )
    program, image = xp.onnx.load(file), rng.standard_normal(size)
    assert_close(program(image), reference(file, image), 1e-6)
    check_first_order(lambda x: program(x)[1], [xp.asarray(image)], rng)


def test_every_op_that_is_lacking_is_named_at_once(tmp_path):
    text = """g (float[2] x, bool c) => (float[2] z) {
        a = Det(x)  b = other.Relu(a)
        z = If(c) <then_branch = t () => (float[2] u) { u = NonZero(b) },
                   else_branch = e () => (float[2] v) { v = Det(b) }>
    }"""
    with pytest.raises(ValueError, match=r"onnx: .*model.onnx: Fusible lacks the ops Det, NonZero, other.Relu$"):
        xp.onnx.load(saved(tmp_path / "model.onnx", text))


def test_an_input_that_decides_a_shape_must_be_fixed(tmp_path):
    file = saved(tmp_path / "model.onnx", "g (float[6] x, int64[2] s) => (float[?, ?] y) { y = Reshape(x, s) }")
    with pytest.raises(ValueError, match="Reshape 'y': its shape must not depend on the values of the inputs"):
        xp.onnx.load(file)
    assert xp.onnx.load(file, constants={"s": [-1, 2]})(np.ones(6, "float32")).shape == (3, 2)
    with pytest.raises(ValueError, match="it has no input 't', but only x, s"):
        xp.onnx.load(file, constants={"t": 1})


@pytest.mark.parametrize(
    ("body", "opset", "message"),
    [
        ("y = Relu(nothing)", 17, "Relu 'y': nothing gives the value 'nothing'"),
        ("y = Flatten<style = 2>(x)", 17, "Flatten 'y': .*'style'"),
        ("y = Cast<to = 8>(x)", 17, "cannot compute with the type STRING"),
        ("y = PRelu(x, x)", 6, "its opset is 6"),
    ],
)
def test_what_is_not_understood_is_refused(body, opset, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        xp.onnx.load(saved(tmp_path / "model.onnx", f"g (float[2] x) => (float[2] y) {{ {body} }}", opset))


def test_softmax_before_opset_13_takes_the_later_axes_as_one(tmp_path):
    file = saved(tmp_path / "model.onnx", "g (float[n, 2, 4] x) => (float[n, 2, 4] y) { y = Softmax(x) }", 11)
    assert_close(xp.onnx.load(file)(np.zeros((3, 2, 4), "float32")), np.full((3, 2, 4), 1 / 8))


@pytest.mark.parametrize("content", [b"", b"<html>", b"version https://git-lfs.github.com/spec/v1"])
def test_another_kind_of_file_is_refused(content, tmp_path):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(ValueError, match=r"is not an ONNX model|git lfs pull"):
        xp.onnx.load(tmp_path / "model.onnx")


def with_external_data(file, **entries):
    model = parser.parse_model('<ir_version: 8, opset_import: ["" : 17]> g () => (uint8[2] y) { y = Identity(w) }')
    tensor = model.graph.initializer.add(
        name="w", data_type=onnx.TensorProto.UINT8, dims=[2], data_location="EXTERNAL"
    )
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    file.write_bytes(model.SerializeToString())
    return file


def test_external_data_comes_only_from_the_models_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    (folder / "data").write_bytes(b"\1\2\3")
    (tmp_path / "private").write_bytes(b"\7\7")
    (folder / "link").symlink_to(tmp_path / "private")
    (folder / "up").symlink_to(tmp_path)
    file = folder / "model.onnx"
    assert xp.onnx.load(with_external_data(file, location="data", offset=1))().tolist() == [2, 3]
    for location in ("../private", tmp_path / "private", "link", "up/private"):
        with pytest.raises(ValueError, match="from outside the model's folder"):
            xp.onnx.load(with_external_data(file, location=location))
    for entries in ({"offset": 2}, {"offset": -1}, {"length": 3}):
        with pytest.raises(ValueError, match="does not have its 2 bytes"):
            xp.onnx.load(with_external_data(file, location="data", **entries))
    with pytest.raises(FileNotFoundError, match="keeps the tensor 'w' in"):
        xp.onnx.load(with_external_data(file, location="missing"))


def test_a_model_and_its_data_may_both_be_links_as_in_a_hubs_cache(tmp_path):
    for name in ("blobs", "snapshot"):
        (tmp_path / name).mkdir()
    (tmp_path / "blobs/2").write_bytes(b"\4\5")
    (tmp_path / "snapshot/model.onnx").symlink_to(with_external_data(tmp_path / "blobs/1", location="data"))
    (tmp_path / "snapshot/data").symlink_to("../blobs/2")
    assert xp.onnx.load(tmp_path / "snapshot/model.onnx")().tolist() == [4, 5]


def test_the_onnx_package_is_needed_only_to_load():
    script = """
        import sys
        assert "onnx" not in sys.modules
        sys.modules["onnx"] = None
        try:
            xp.onnx.load("model.onnx")
        except ImportError as error:
            print(error)
    """
    assert output_of(script) == "fusible.onnx needs onnx; run `pip install fusible[onnx]`"
