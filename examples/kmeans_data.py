"""Reads the k-means demo's data and draws its result."""

from dataclasses import dataclass
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw

Floats = NDArray[np.floating[Any]]
Labels = NDArray[np.intp]

PHOTO_CREDIT = (
    "china.jpg from scikit-learn. Some rights reserved by danielbuechele\n"
    "(https://www.flickr.com/photos/danielbuechele/), under https://creativecommons.org/licenses/by/2.0/"
)
DIGITS_CREDIT = "Handwritten digits by E. Alpaydin and C. Kaynak, from the UCI repository by way of scikit-learn"


class InputError(Exception):
    """Something that the user can put right, in one line."""


@dataclass(frozen=True)
class Data:
    title: str
    points: Floats  # one in each row
    image: tuple[int, ...] | None = None  # the shape of the image whose pixels the points are
    tile: tuple[int, int] | None = None  # the shape of the grey picture that each point is


def load(source: str) -> Data:
    """The data that `source` names: "photo", "digits" or the path of a .npy file."""
    if source == "photo":
        from sklearn.datasets import load_sample_image

        photo = load_sample_image("china.jpg")
        return Data(PHOTO_CREDIT, as_points(source, photo), image=photo.shape)
    if source == "digits":
        from sklearn.datasets import load_digits

        return Data(DIGITS_CREDIT, as_points(source, load_digits().data), tile=(8, 8))
    try:
        with open(source, "rb") as file:
            array = np.lib.format.read_array(file, allow_pickle=False)
    except OSError as error:
        raise InputError(f"{source}: {error.strerror or error}") from error
    except (ValueError, SyntaxError, TokenError) as error:  # the header is parsed as Python
        reason = str(error).splitlines()[0]
        raise InputError(f"{source}: not a whole .npy file of numbers, as numpy.save writes: {reason}") from error
    return Data(source, as_points(source, array), image=array.shape if array.ndim == 3 else None)


def as_points(source: str, array: NDArray[Any]) -> Floats:
    """The rows or pixels of `array`, in float32 where that holds them and their squares, or else in float64."""
    if array.dtype.kind not in "biuf":
        raise InputError(f"{source}: the dtype is {array.dtype}, but points must be real numbers")
    if array.ndim not in (1, 2) and array.shape[2:] != (3,):
        raise InputError(f"{source}: the shape is {array.shape}, but must be (n,), (n, d) or (h, w, 3)")
    if array.size == 0:
        raise InputError(f"{source}: the array of shape {array.shape} is empty")
    if not np.isfinite(array).all():
        first = np.argwhere(~np.isfinite(array))[0]
        raise InputError(f"{source}: element {first.tolist()} is {array[*first]}, but all must be finite")
    largest = max(abs(float(array.min())), abs(float(array.max())))
    if largest > 1e100:
        raise InputError(f"{source}: values as large as {largest:.3g} could overflow when squared; scale them")
    single = np.can_cast(array.dtype, np.float32) and 1e-12 < largest < 1e12
    rows = array.reshape(-1, array.shape[-1] if array.ndim > 1 else 1)
    return np.ascontiguousarray(rows, dtype=np.float32 if single else np.float64)


def draw(data: Data, centres: Floats, labels: Labels) -> Image.Image:
    """An image beside its quantised form, the centres as pictures, or else a scatter plot."""
    if data.image:
        both = np.hstack([data.points.reshape(data.image), centres[labels].reshape(data.image)])
        is_8_bit = both.min() >= 0 and 1 < both.max() <= 255
        return Image.fromarray(np.rint(both if is_8_bit else 255 * unit_range(both)).astype(np.uint8))
    if data.tile:
        tiles = np.pad(centres.reshape(-1, *data.tile), [(0, 0), (1, 1), (1, 1)])
        strip = Image.fromarray(np.rint(255 - 255 * unit_range(np.hstack(list(tiles)))).astype(np.uint8))
        return strip.resize((8 * strip.width, 8 * strip.height), Image.Resampling.NEAREST)
    return scatter(data.points, centres, labels)


def unit_range(values: Floats, axis: int | None = None) -> Floats:
    """`values`, stretched to run from 0 to 1."""
    shifted = values - values.min(axis)
    span = shifted.max(axis)
    return np.asarray(shifted / np.where(span > 0, span, 1))


def scatter(points: Floats, centres: Floats, labels: Labels) -> Image.Image:
    """Up to 20,000 points by their first two coordinates, coloured by cluster, with a ring on each centre."""
    size, margin = 640, 20
    shown = np.random.default_rng(0).permutation(len(points))[:20_000]
    plane = unit_range(np.vstack([centres, points[shown]])[:, :2], axis=0)
    if plane.shape[1] == 1:  # points on a line are spread out at random, so that they can be told apart
        spread = np.random.default_rng(0).random(len(plane))
        spread[: len(centres)] = 0.5
        plane = np.column_stack([plane, spread])
    places = [(margin + x * size, margin + (1 - y) * size) for x, y in plane.tolist()]
    colours = [ImageColor.getrgb(f"hsv({360 * i // len(centres)},80%,85%)") for i in range(len(centres))]
    picture = Image.new("RGB", (size + 2 * margin,) * 2, "white")
    pen = ImageDraw.Draw(picture)
    for place, label in zip(places[len(centres) :], labels[shown], strict=True):
        pen.circle(place, 2, fill=colours[label])
    for place in places[: len(centres)]:
        pen.circle(place, 7, outline="black", width=2)
    return picture
