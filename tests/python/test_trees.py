"""Nested tuples, lists, dicts and dataclasses as arguments and results."""

import dataclasses
from collections import OrderedDict, defaultdict, namedtuple

import pytest

import fusible as xp
from derivatives import assert_close
from helpers import counting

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


LAYERS = {"stem": 2.0, "body": 3.0, "head": 5.0}


def chained(layers):
    y = 1.0
    for weight in layers.values():
        y = y * weight + 1
    return y


@pytest.mark.parametrize(
    "call",
    [
        xp.compile(chained),
        lambda p: xp.compile(lambda **p: chained(p))(**p),
        lambda p: xp.value_and_grad(chained)(p)[0],
        lambda p: xp.jvp(chained, (p,), (dict(sorted(p.items())),))[0],
        lambda p: xp.vmap(chained, (dict.fromkeys(sorted(p), 0),))(xp.tree_map(lambda a: xp.full(1, a), p))[0],
        lambda p: xp.scan(lambda c, _: (dict(sorted(c.items())), chained(c)), p, length=1)[1][0],
        lambda p: xp.trace(chained, p)(dict(sorted(p.items()))),
        lambda p: chained(xp.compile(lambda p: p)(p)),
        lambda p: chained(xp.tree_map(float, p)),
    ],
)
def test_a_dict_keeps_its_order(call):
    assert float(call(LAYERS)) == chained(LAYERS) == 51
    assert float(call(dict(reversed(LAYERS.items())))) == chained(dict(reversed(LAYERS.items()))) == 39


def test_keys_need_not_be_comparable():
    table = {int: 2.0, float: 3.0}
    assert xp.tree_map(float, xp.grad(lambda p: p[int] * p[float])(table)) == {int: 3, float: 2}


def test_a_program_lists_a_dict_by_sorted_keys_and_refuses_other_keys():
    one = xp.ones(1)
    program = xp.trace(
        lambda p: {"z": p["shift"], "a": p["layer.0"][0] - p["shift"]}, {"shift": one, "layer.0": [one]}
    )
    assert program.argument_names == ["p__layer_2e0__0", "p__shift"]
    for form in (program, xp.Program.parse(str(program))):
        assert [x.tolist() for x in form({"shift": one, "layer.0": [3 * one]})] == [[2], [1]]
        assert [x.tolist() for x in form(3 * one, one)] == [[2], [1]]
        with pytest.raises(TypeError, match=r"'p__shift' is given the item \['other'\]"):
            form({"other": one, "layer.0": [one]})


@pytest.mark.parametrize("options", [{}, {"frozen": True}, {"slots": True}, {"eq": False}])
def test_a_dataclass_is_a_tree(options):
    @dataclasses.dataclass(**options)
    class Layer:
        weight: object
        bias: object = dataclasses.field(kw_only=True)

    def f(p):
        return Layer(p.weight * p.bias, bias=p.bias + 1)

    layer = Layer(xp.full(2, 2.0), bias=xp.full(2, 3.0))
    compiled = xp.compile(f)
    results = [
        compiled(layer),
        compiled(layer),
        xp.vmap(f)(layer),
        xp.scan(lambda p, _: (f(p), None), layer, length=1)[0],
    ]
    assert [(type(p), p.weight.tolist(), p.bias.tolist()) for p in results] == [(Layer, [6, 6], [4, 4])] * 4
    assert compiled(compiled(layer)).weight.tolist() == [24, 24] and compiled.compile_info()[:2] == (1, 3)
    gradient = xp.grad(lambda p: f(p).weight.sum())(layer)
    assert (gradient.weight.tolist(), gradient.bias.tolist()) == ([3, 3], [2, 2])


def test_eval_takes_trees():
    tree = {"weight": xp.arange(1000.0) * 2, "rest": [Point(xp.arange(1000.0) + 1, 3), None, "name"]}
    xp.eval(tree)
    with counting() as growth:
        assert float(tree["rest"][0].x[5]) + float(tree["weight"][5]) == 16
    assert growth["kernels_launched"] == 0
    with pytest.raises(TypeError, match="eval: expected Fusible arrays or trees of them, but got str"):
        xp.eval("tree")
