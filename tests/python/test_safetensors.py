""".safetensors files, against the format's own package, and programs that keep their constants in them."""

import json
import os
import pickle
import struct
import subprocess

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import fusible as xp
from helpers import DTYPES, assert_same, counting, mixed_values


@pytest.fixture
def file(tmp_path):
    return tmp_path / "w.safetensors"


def raw(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(dtype="U8", shape=(2,), offsets=(0, 2)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


def test_files_go_both_ways_with_the_formats_own_package(file, rng):
    arrays = {dtype: mixed_values(rng, dtype, (3, 5)) for dtype in DTYPES if dtype != "complex128"}
    arrays |= {"": np.array(2.5), 'a."b"\n\0é😀': np.ones((0, 3), "int16"), "b": np.ones(3, ml_dtypes.bfloat16)}
    safetensors.numpy.save_file(arrays, file, {"format": "pt"})
    ours = xp.load(file)
    xp.save(file, ours)
    for loaded in (ours, safetensors.numpy.load_file(file)):
        assert loaded.keys() == arrays.keys()
        for key, x in arrays.items():
            assert_same(loaded[key], x)


def test_views_pending_work_and_numbers_are_saved_in_c_order(tmp_path):
    x = np.arange(6.0).reshape(2, 3)
    xp.save(tmp_path / "w", {"t": xp.asarray(x).T, "pending": xp.asarray(x) + 1, "theirs": x[:, ::-1], "n": 3})
    loaded = safetensors.numpy.load_file(tmp_path / "w.safetensors")
    for key, expected in {"t": x.T, "pending": x + 1, "theirs": x[:, ::-1], "n": np.array(3)}.items():
        assert_same(loaded[key], expected)


@pytest.mark.cpu
@pytest.mark.plans
def test_arrays_are_mapped_and_fuse_and_a_write_leaves_the_file_alone(file):
    xp.save(file, {"w": np.ones(1 << 18, "float32"), "v": np.zeros(9)})
    before = file.read_bytes()
    with counting() as growth:
        weights = xp.load(file)
        assert float((xp.exp(weights["w"] * 0) + 1).sum()) == 2 << 18
    assert growth["bytes_allocated"] < 1 << 16 and growth["kernels_launched"] == 1
    weights["w"][5] = 7
    weights["v"] += 1
    assert float(weights["w"].max()) == 7 and weights["v"].tolist() == [1] * 9 and file.read_bytes() == before


def test_arrays_outlive_their_file_and_may_be_saved_over_it(file):
    xp.save(file, {"w": np.arange(9000)})
    old = xp.load(file)
    xp.save(file, {"w": old["w"] * 2})
    new = xp.load(file)
    file.unlink()
    assert (int(old["w"][-1]), int(new["w"][-1])) == (8999, 17998)


def test_unaligned_arrays_odd_booleans_and_unknown_fields_are_read(file):
    header = {
        "f": entry("F32", [1], [3, 7]) | {"note": [{"shape": None}]},
        "b": entry("BOOL", [3], [0, 3]),
        "__metadata__": None,
    }
    file.write_bytes(raw(header, b"\0\2\1" + struct.pack("<f", 1.5)))
    loaded = xp.load(file)
    assert (loaded["f"].tolist(), int(loaded["b"].sum()), (~loaded["b"]).tolist()) == (
        [1.5],
        2,
        [True, False, False],
    )


def test_a_large_unaligned_array_is_copied_and_its_neighbours_stay(file):
    values, flags = np.arange(9000, dtype="int32"), b"\2" * 5001
    header = {"a": entry("BOOL", [5001], [0, 5001]), "b": entry("I32", [9000], [5001, 41001])}
    file.write_bytes(raw(json.dumps(header).ljust(256).encode(), flags + values.tobytes()))
    loaded = xp.load(file)
    assert_same(loaded["b"], values)
    assert_same(loaded["a"], np.ones(5001, bool))


def test_a_pipe_is_read(file):
    os.mkfifo(file)
    (source := file.with_name("source")).write_bytes(raw({"a": entry()}, b"\1\2"))
    with subprocess.Popen(["cp", source, file]):
        assert xp.load(file)["a"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is truncated inside its header"),
        (raw({"a": entry()})[:-3], "is truncated inside its header"),
        (raw({"a": entry()}, b"1"), "is truncated: its arrays need 2 bytes, and it has 1"),
        (raw({"a": entry()}, b"123"), "has 1 bytes after its last array"),
        (raw({"a": entry(), "b": entry()}, b"12"), "has a gap or an overlap before"),
        (raw({"a": entry(offsets=(1, 3))}, b"123"), 'has a gap or an overlap before the elements of "a"'),
        (raw({"a": entry("F32")}, b"12"), 'gives 2 bytes to "a", which needs 8'),
        (raw({"a": entry("F8_E4M3")}, b"12"), 'holds "a" as "F8_E4M3", which is not one of'),
        (raw({"a": entry(shape=[2**40, 2**40])}), "has an invalid entry"),
        (raw({"a": entry(shape=[1] * 33)}), "limit of 32 axes"),
        *(
            (raw({"a": bad}, b"12"), 'damaged entry for "a"')
            for bad in [entry(shape=[-2]), entry(shape=[[2]]), {}, 3, []]
        ),
        (raw(b'{"a": {}, "a": {}}'), 'has the key "a" twice'),
        (raw(b'{"a": '), "is not JSON"),
        (raw(b'{"\xff": 1}'), "is not JSON"),
        (struct.pack("<Q", 2**60) + b"{}", "the limit is 100000000"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (pickle.dumps({"weights": 1}), "which Fusible never loads"),
        (b"<!DOCTYPE html>", "is not a .safetensors file"),
    ],
)
def test_a_bad_file_is_refused_with_the_reason(file, content, message):
    file.write_bytes(content)
    with pytest.raises(ValueError, match=f"load: .*w.safetensors .*{message}"):
        xp.load(file)


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        (np.ones(2), TypeError, "holds a dict of arrays"),
        ({1: np.ones(2)}, TypeError, "the key 1 is not a string"),
        ({"a": {"b": 1}}, TypeError, "'a' is a dict"),
        ({"a": np.ones(2, complex)}, TypeError, '"a" is complex128'),
        ({"__metadata__": 1}, ValueError, "keeps the key"),
    ],
)
def test_what_cannot_be_saved_leaves_the_old_file(file, value, error, message):
    file.write_bytes(b"old")
    with pytest.raises(error, match=message):
        xp.save(file, value)
    assert file.read_bytes() == b"old"


# ---- programs


def model(rng, rows):
    w = xp.asarray(rng.standard_normal((rows, 256), "float32"))
    views = w, w.T, w[::-2, 3:], xp.broadcast_to(w[1], (9, 256)), w[5:9], w[0, :4], w.astype(xp.bfloat16)
    return xp.trace(
        lambda x: [xp.cond(x > 0, lambda: w * x, lambda: w + x), *((v * x).sum(0) for v in views)], float
    )


def assert_same_program(a, b):
    assert a == b and hash(a) == hash(b)
    for got, want in zip(a(0.3), b(0.3), strict=True):
        assert_same(got, want)


def test_large_constants_are_saved_beside_the_text_and_mapped(tmp_path, rng):
    program, file = model(rng, 300), tmp_path / "model.fus"
    (tmp_path / "model.safetensors").write_bytes(b"the user's own")
    program.save(file)
    assert file.read_text().startswith("fusible 2\n") and file.stat().st_size < 4000
    assert (tmp_path / "model.safetensors").read_bytes() == b"the user's own"
    with counting() as growth:
        loaded = xp.Program.load(file)
    assert growth["bytes_allocated"] < 1000
    assert_same_program(loaded, program)
    assert_same_program(xp.Program.parse(str(program)), program)
    assert program.weights == {} and program != model(rng, 300)


def test_a_program_refuses_missing_weights_and_those_of_another(tmp_path, rng):
    for name in "ab":
        model(rng, 300).save(tmp_path / name)
    (tmp_path / "b.safetensors").replace(tmp_path / "a.safetensors")
    with pytest.raises(xp.ParseError, match="must be those that were saved with this text"):
        xp.Program.load(tmp_path / "a")
    with pytest.raises(OSError, match=r"cannot read .*b\.safetensors"):
        xp.Program.load(tmp_path / "b")


def test_the_text_of_a_huge_program_names_its_weights(rng):
    program = model(rng, 5000)
    text, weights = str(program), program.weights
    assert len(text) < 4000
    assert_same_program(xp.Program.parse(text, weights), program)
    assert_same_program(pickle.loads(pickle.dumps(program)), program)
    with pytest.raises(xp.ParseError, match="no weights were given"):
        xp.Program.parse(text)
    with pytest.raises(xp.ParseError, match=r"the weights have float32\[2\] in place of"):
        xp.Program.parse(text, dict.fromkeys(weights, np.ones(2, "float32")))


@pytest.mark.parametrize("front", [np, xp])
def test_a_write_to_the_weights_does_not_reach_a_program(front):
    w = front.ones(100)
    program = xp.Program.parse(
        "fusible 2 program() { w = constant(float64[100], k) s = sum(w) return s }", {"k": w}
    )
    w[:3] = 5
    assert float(program()) == 100
