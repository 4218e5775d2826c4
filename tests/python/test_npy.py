"""load and save, against NumPy's own."""

import io
import pickle
import random

import numpy as np
import pytest

import fusible as xp
from helpers import DTYPES, assert_same, counting, mixed_values, output_of

SHAPES = [(), (0,), (3, 0, 2), (7,), (2, 3, 4)]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "x.npy"


def written(values, writer=np.save, **options):
    stream = io.BytesIO()
    writer(stream, values, **options)
    return stream.getvalue()


def with_header(descr="<f8", shape=(1,), elements=bytes(8)):
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    return written(header, np.lib.format.write_array_header_1_0) + elements


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("dtype", DTYPES)
def test_load_reads_what_numpy_writes(dtype, version, rng, file):
    for shape in SHAPES:
        values = mixed_values(rng, dtype, 24)[: np.prod(shape, dtype=int)].reshape(shape)
        for byte_order, order in ["<C", ">C", "<F", ">F"]:
            stored = values.astype(values.dtype.newbyteorder(byte_order), order=order)
            file.write_bytes(written(stored, np.lib.format.write_array, version=(version, 0)))
            assert_same(xp.load(file), values)


@pytest.mark.parametrize("dtype", DTYPES)
def test_numpy_reads_what_save_writes(dtype, rng, file):
    values = mixed_values(rng, dtype, (3, 4, 5))
    for index in [..., 1, (1, 2, 3), (2, 0, 1, ...), np.s_[:0], np.s_[::-1, 1:, ::2], np.s_[2, 1]]:
        for source in (xp.asarray(values)[index], values[index]):
            xp.save(file, source)
            assert_same(np.load(file), values[index])
    xp.save(file, xp.broadcast_to(xp.asarray(values).transpose(), (2, 5, 4, 3)))
    assert_same(np.load(file), np.broadcast_to(values.T, (2, 5, 4, 3)))


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_dtype_may_be_given_by_its_name_or_its_letter(dtype, file):
    values = np.array([0, 1, 200]).astype(dtype)
    letter = {"int64": "q", "uint64": "Q"}.get(dtype, values.dtype.char)
    for descr in (dtype, letter, ">" + letter):
        file.write_bytes(with_header(descr, (3,), values.astype(descr).tobytes()))
        assert_same(xp.load(file), values)


@pytest.mark.parametrize(
    "header",
    [
        '{"descr": "<i2", "fortran_order": False, "shape": (2, 3)}\n',
        "{'descr':'<i2','fortran_order':False,'shape':(2,3,),}",
        "{ 'shape' : ( 2 , 3 ) , 'fortran_order' : False , 'descr' : '=i2' }\r\n",
        "{'descr': 'i2', 'fortran_order': False, 'shape': (2L, 3L), }   \n",
    ],
)
def test_a_header_may_be_spelled_as_other_writers_do(header, file):
    values = np.int16([[1, 2, 3], [4, 5, 6]])
    file.write_bytes(b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode() + values.tobytes())
    assert_same(xp.load(file), values)


def test_save_adds_the_ending_and_takes_pending_arrays_and_numbers(tmp_path):
    for value, expected in [(xp.arange(3) * 2, [0, 2, 4]), (xp.ones((2,)), [1.0, 1.0]), (2.5, 2.5), ([1], [1])]:
        xp.save(str(tmp_path / "größe 1"), value)
        assert_same(np.load(tmp_path / "größe 1.npy"), expected)


@pytest.mark.plans
def test_saved_and_loaded_arrays_are_writable_and_still_fuse(file):
    x = xp.arange(1000.0)
    xp.save(file, x)
    y = xp.load(file)
    y[0] = 5
    with counting() as growth:
        result = np.asarray(x * 2 + y * 3)
    assert (result[:2].tolist(), growth["kernels_launched"], np.load(file)[0]) == ([15, 5], 1, 0)


def test_any_byte_but_zero_is_true(file):
    np.save(file, np.uint8([0, 1, 2, 255]).view(bool))
    assert_same(xp.load(file), [False, True, True, True])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (written(np.array([{}, None])), "pickled"),
        (pickle.dumps(np.ones(3)), "pickle"),
        (written(np.ones(3), np.savez), r"\.npz"),
        (written(np.array(["text"])), "U4"),
        (written(np.zeros(2, [("a", "f4")])), "records"),
        (b"1,2,3\n4,5,6\n", r"not a \.npy"),
        (written(np.ones(3)).replace(b"\n", b"\r\n"), "line ends"),
        (b"\x93NUMPY\x04\x00", "version 4.0"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "limit"),
        (with_header(shape=(2**50,)), "truncated"),
        (with_header(shape=(2**62, 4)), "invalid"),
        (with_header(shape=(-1,)), "damaged"),
        (with_header(shape=(1,) * 33), "32 axes"),
        (with_header(descr="<\xe98"), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_not_plain_numbers_is_refused_by_name(content, message, file):
    file.write_bytes(content)
    with pytest.raises(ValueError, match=rf"x\.npy .*{message}"):
        xp.load(file)


def test_a_file_cut_anywhere_is_truncated(file):
    content = written(np.arange(3))
    for length in range(len(content)):
        file.write_bytes(content[:length])
        with pytest.raises(ValueError, match=r"x\.npy is truncated"):
            xp.load(file)


def test_missing_files_and_folders_are_named(file, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"x\.npy"):
        xp.load(file)
    with pytest.raises(IsADirectoryError):
        xp.load(tmp_path)
    with pytest.raises(FileNotFoundError, match=r"absent/x\.npy"):
        xp.save(tmp_path / "absent/x.npy", [1])


def test_a_mutated_header_is_refused_or_read_as_numpy_reads_it(file):
    draw, content, compared = random.Random(1), written(np.arange(24, dtype="int16").reshape(2, 3, 4)), 0
    for _ in range(1500):
        damaged = bytearray(content)
        damaged[draw.randrange(80)] = draw.choice([draw.randrange(256), draw.choice(b"0123 ,<>uif")])
        file.write_bytes(damaged)
        try:
            got = xp.load(file)
        except ValueError as error:
            assert "x.npy" in str(error)
            continue
        want = np.load(file)
        assert_same(got, want.astype(want.dtype.newbyteorder("=")))
        compared += 1
    assert compared > 20


@pytest.mark.parametrize("save", ["xp.save(path, big)", "xp.trace(lambda: big).save(path)"])
def test_a_failed_save_leaves_the_old_file_whole(save, file):
    np.save(file, np.arange(5))
    message = output_of(f"""
        import resource
        path, big = {str(file)!r}, xp.asarray(np.ones(100_000))
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        try:
            {save}
        except OSError as error:
            print(error)
        """)
    assert "x.npy" in message
    assert_same(np.load(file), np.arange(5))
    assert list(file.parent.iterdir()) == [file]


def test_save_keeps_a_link_and_the_files_mode(file, tmp_path):
    np.save(file, [1])
    file.chmod(0o640)
    (tmp_path / "link.npy").symlink_to(file)
    xp.save(tmp_path / "link.npy", [2])
    assert (np.load(file).tolist(), file.stat().st_mode & 0o777) == ([2], 0o640)


def test_save_follows_links_to_a_file_that_is_not_there_yet(file, tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/first.npy").symlink_to("../second.npy")
    (tmp_path / "second.npy").symlink_to(file.name)
    xp.save(tmp_path / "inner/first.npy", [2])
    assert np.load(file).tolist() == [2]
    assert (tmp_path / "inner/first.npy").is_symlink()
    assert (tmp_path / "second.npy").is_symlink()


def test_save_refuses_a_loop_of_links(file):
    file.symlink_to(file.name)
    with pytest.raises(OSError, match="symbolic links"):
        xp.save(file, [2])
    assert file.is_symlink()
