"""Nested tuples, lists and dicts as arguments and results."""

from collections import OrderedDict, defaultdict, namedtuple

import pytest

import fusible as xp
from derivatives import assert_close

Point = namedtuple("Point", ["x", "y"])


def test_tree_map_keeps_containers_and_skips_none():
    got = xp.tree_map(lambda v: v + 1, {"a": [1, (2, None)], 3: Point(4, {}), "b": ()})
    assert got == {"a": [2, (3, None)], 3: Point(5, {}), "b": ()}
    assert type(got[3]) is Point


def test_tree_map_keeps_kinds_of_dict():
    ordered = xp.tree_map(str, OrderedDict(b=1, a=2))
    assert (type(ordered), list(ordered.items())) == (OrderedDict, [("b", "1"), ("a", "2")])
    assert xp.tree_map(str, defaultdict(list, a=1)) == {"a": "1"}


def test_further_trees_are_matched_by_key():
    assert xp.tree_map(pow, {"a": 2, "b": 3}, {"b": 2, "a": 5}) == {"a": 32, "b": 9}
    assert xp.tree_map(pow, {"a": 2, "b": 3}, defaultdict(int, b=2, a=5)) == {"a": 32, "b": 9}


@pytest.mark.parametrize("other", [{"a": 1}, {"a": 1, "c": [2]}, {"a": 1, "b": 2}, {"a": None, "b": [2]}, [1, [2]]])
def test_trees_of_another_structure_are_refused(other):
    with pytest.raises(TypeError, match=r"tree_map.*\{'a': \*, 'b': \[\*\]\}"):
        xp.tree_map(pow, {"a": 1, "b": [2]}, other)


def test_a_gradient_has_the_structure_of_its_argument():
    parameters = {"layers": [Point(2.0, xp.ones(2)), None], "unused": (xp.ones(1),)}
    got = xp.grad(lambda p: xp.sum(p["layers"][0].x * p["layers"][0].y))(parameters)
    assert xp.tree_map(lambda g: g.tolist(), got) == {"layers": [Point(2, [2, 2]), None], "unused": ([0],)}


def test_one_array_in_two_places_gets_a_gradient_for_each():
    x = xp.asarray(3.0)
    assert_close(xp.grad(lambda pair: pair[0] * pair[1] ** 2)((x, x)), (9, 18))


def test_tangents_cotangents_and_jacobians_follow_trees():
    def f(p):
        return {"product": p.x * p.y, "same": [p.x, p.x]}

    point = Point(2.0, 3.0)
    assert_close(xp.jvp(f, (point,), (Point(1.0, 10.0),))[1], {"product": 23, "same": [1, 1]})
    assert_close(xp.vjp(f, point)[1]({"same": [10.0, 100.0], "product": 1.0}), (Point(113, 2),))
    assert_close(xp.jacobian(f)(point), {"product": Point(3, 2), "same": [Point(1, 0)] * 2})
