"""The k-means demo, run on small inputs through its command line."""

import dataclasses
import importlib
import io
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fusible

EXAMPLES = Path(__file__).parents[2] / "examples"
POINTS = np.random.default_rng(0).integers(0, 10, (60, 2)) + np.repeat([[0, 0], [50, 0], [0, 90]], 20, axis=0)


@pytest.fixture
def kmeans(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    return importlib.import_module("kmeans")


@pytest.fixture
def run(kmeans, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["kmeans.py", *arguments])
        kmeans.main()
        return capsys.readouterr().out

    return run


def saved(array, save=np.save):
    file = io.BytesIO()
    save(file, array)
    return file.getvalue()


def picture():
    with Image.open("kmeans.png") as image:
        return np.asarray(image)


def test_the_photograph_is_quantised_and_credited(tmp_path):
    command = [sys.executable, EXAMPLES / "kmeans.py", "-k", "4", "--iterations", "2"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    for text in ("danielbuechele", "All 2 iterations agree with NumPy", "kernels per iteration"):
        assert text in output
    with Image.open(tmp_path / "kmeans.png") as image:
        assert image.size == (2 * 640, 427)
        assert len(image.crop((640, 0, 1280, 427)).getcolors()) == 4


def test_the_digits_give_one_tile_for_each_centre(run):
    assert "agree with NumPy" in run("digits", "-k", "10", "--iterations", "3")
    assert picture().shape == (80, 800)


@pytest.mark.parametrize(
    "array",
    [
        pytest.param(np.asfortranarray(POINTS, np.float64), id="fortran"),
        *(pytest.param(POINTS.astype(dtype), id=dtype) for dtype in (">f4", ">i8", "i1", "u8", "f2", "longdouble")),
    ],
)
def test_the_way_a_file_is_stored_does_not_change_the_result(run, array):
    np.save("plain.npy", POINTS.astype(np.float64))
    np.save("other.npy", array)
    errors = [
        [float(line.split()[5]) for line in run(name, "-k", "3").splitlines() if "mean squared" in line]
        for name in ("plain.npy", "other.npy")
    ]
    assert errors[0]
    assert errors[1] == pytest.approx(errors[0], rel=1e-4)


@pytest.mark.parametrize(
    "array",
    [
        pytest.param(POINTS[:, 0], id="one-dimensional"),
        pytest.param(POINTS > 5, id="boolean"),
        pytest.param(np.ones((10, 2)), id="all-equal"),
        pytest.param(np.zeros((4, 4, 3)), id="black-image"),
        pytest.param((POINTS * 1e30).astype(np.float32), id="huge"),
        pytest.param((POINTS * 1e-30).astype(np.float32), id="tiny"),
        pytest.param(POINTS[:3], id="one-point-each"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_unusual_data_is_clustered(run, array):
    np.save("data.npy", array)
    output = run("data.npy", "-k", "3")
    assert "agree with NumPy" in output
    assert "nan" not in output


def test_an_image_with_a_cluster_for_each_pixel_is_unchanged(run):
    image = np.random.default_rng(0).integers(0, 256, (2, 4, 3), dtype=np.uint8)
    np.save("image.npy", np.asfortranarray(image))
    run("image.npy", "-k", "8")
    assert np.array_equal(picture(), np.hstack([image, image]))


def test_an_iteration_takes_means_and_leaves_an_empty_cluster_alone(kmeans):
    points = fusible.asarray([[0.0], [2.0], [10.0], [14.0]])
    step = kmeans.iterate(fusible, points, fusible.asarray([[0.0], [10.0], [99.0]]))[0].in_numpy()
    assert step.labels.tolist() == [0, 0, 1, 1]
    assert step.centres.tolist() == [[1.0], [12.0], [99.0]]
    assert step.error == 5.0


def test_the_check_allows_a_tie_to_go_either_way(kmeans):
    points = np.array([[0.0], [1.0], [2.0]])
    step = kmeans.iterate(np, points, np.array([[0.0], [2.0]]))[0]
    other = dataclasses.replace(step, labels=np.array([0, 1, 1]), centres=np.array([[0.0], [1.5]]))
    assert step.labels.tolist() == [0, 0, 1]
    assert kmeans.disagreement(points, other, step) is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": np.array([0, 1, 1])}, "nearest centre"),
        ({"error": 0.34}, "mean squared distance"),
        ({"centres": np.array([[0.51], [9.0]])}, "mean of its points"),
        ({"centres": np.array([[np.nan], [9.0]])}, "mean of its points"),
    ],
)
def test_the_check_exits_on_a_wrong_result(kmeans, change, message):
    points = np.array([[0.0], [1.0], [9.0]])
    step = kmeans.iterate(np, points, np.array([[0.0], [9.0]]))[0]
    with pytest.raises(SystemExit, match=message):
        kmeans.check(points, [dataclasses.replace(step, **change)])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(None, "No such file", id="missing"),
        pytest.param(b"", "not a whole .npy file", id="no-bytes"),
        pytest.param(b"x,y\n1,2\n3,4\n", "not a whole .npy file", id="text"),
        pytest.param(pickle.dumps(POINTS), "not a whole .npy file", id="pickle"),
        pytest.param(saved(POINTS.astype(object)), "not a whole .npy file", id="objects"),
        pytest.param(saved(POINTS, np.savez), "not a whole .npy file", id="archive"),
        pytest.param(saved(POINTS)[:-9], "not a whole .npy file", id="truncated"),
        pytest.param(saved(POINTS)[:30], "not a whole .npy file", id="truncated-header"),
        pytest.param(saved(POINTS).replace(b"), }", b"    "), "not a whole .npy file", id="damaged-header"),
        pytest.param(saved(np.float64(1)), "the shape is ()", id="scalar"),
        pytest.param(saved(np.ones((5, 5, 4))), "the shape is (5, 5, 4)", id="four-channels"),
        pytest.param(saved(np.ones((5, 5, 3, 3))), "the shape is (5, 5, 3, 3)", id="four-axes"),
        pytest.param(saved(np.ones((20, 0))), "is empty", id="empty"),
        pytest.param(saved([[1, 2], [3, np.nan]]), "element [1, 1] is nan", id="nan"),
        pytest.param(saved([1, -np.inf]), "element [1] is -inf", id="infinite"),
        pytest.param(saved(POINTS * 1e200), "overflow", id="overflowing"),
        pytest.param(saved(["a", "b"]), "must be real numbers", id="strings"),
        pytest.param(saved(POINTS * 1j), "must be real numbers", id="complex"),
        pytest.param(saved(POINTS[:5]), "5 points are fewer than 16 clusters", id="few-points"),
    ],
)
def test_a_bad_file_gets_a_one_line_error(run, content, message):
    if content is not None:
        Path("bad.npy").write_bytes(content)
    with pytest.raises(SystemExit) as stop:
        run("bad.npy")
    assert stop.value.code.startswith("kmeans: bad.npy: ")
    assert message in stop.value.code
    assert "\n" not in stop.value.code


@pytest.mark.parametrize("output", ["missing/kmeans.png", "kmeans.unknown"])
def test_a_picture_that_cannot_be_saved_gets_an_error(run, output):
    np.save("data.npy", POINTS)
    with pytest.raises(SystemExit, match="cannot save"):
        run("data.npy", "--output", output)
