"""The `onnx` package's own tests, for every op that the docs list."""

import functools
import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

import fusible as xp
from helpers import DTYPES

TYPES = {TensorProto.BFLOAT16} | {onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)) for dtype in DTYPES[:-2]}

# A program's shapes cannot depend on its arguments' values, so these inputs are given as constants.
DECIDE_SHAPES = {
    **dict.fromkeys(
        ["Expand", "Reshape", "Split", "Squeeze", "Tile", "TopK", "Unsqueeze", "CumSum", "OneHot"], (1,)
    ),
    "ConstantOfShape": (0,),
    "Dropout": (1, 2),
    "Pad": (1, 3),
    "Range": (0, 1, 2),
    "Resize": (2, 3),
    "Slice": (1, 2, 3, 4),
}


@functools.cache
def cases():
    """Those whose values are all tensors of our dtypes, by the op of their only node."""
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        every = collect_testcases(None)
    found = {}
    for case in every:
        graph = case.model.graph
        is_ours = all(x.type.tensor_type.elem_type in TYPES for x in (*graph.input, *graph.output))
        if is_ours and len(graph.node) == 1 and "_expanded" not in case.name:
            found.setdefault(graph.node[0].op_type, []).append(case)
    return found


def check(case, file):
    graph = case.model.graph
    inputs, outputs = (
        [numpy_helper.to_array(x) if isinstance(x, TensorProto) else np.asarray(x) for x in xs]
        for xs in case.data_sets[0]
    )
    node, given = graph.node[0], dict(zip([x.name for x in graph.input], inputs, strict=True))
    fixed = DECIDE_SHAPES.get(node.op_type, (1,) if node.op_type.startswith("Reduce") else ())
    constants = {name: given.pop(name) for i, name in enumerate(node.input) if i in fixed and name in given}
    onnx.save(case.model, file)
    if case.name.startswith("test_training_dropout") and "zero_ratio" not in case.name:
        with pytest.raises(ValueError, match="would draw random numbers"):
            xp.onnx.load(file, constants=constants)
        return
    results = xp.Program.parse(str(xp.onnx.load(file, constants=constants)))(*given.values())
    for got, want in zip(results if isinstance(results, tuple) else [results], outputs, strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if got.dtype.kind != "f":
            np.testing.assert_array_equal(got, want)
        else:  # the package's runner allows bfloat16 two steps too
            rtol = max(case.rtol, 2**-6) if got.dtype is xp.bfloat16 else case.rtol
            np.testing.assert_allclose(np.asarray(got, float), want.astype(float), rtol, case.atol)


@pytest.mark.parametrize("op", xp.onnx.operators())
def test_an_op_passes_its_node_tests(op, tmp_path):
    failures = []
    for case in cases()[op]:
        try:
            check(case, tmp_path / "model.onnx")
        except (AssertionError, ValueError, TypeError) as error:
            failures.append(f"{case.name}: {error}")
    assert not failures, "\n".join(failures)


def test_the_docs_list_those_ops():
    listed = (Path(__file__).parents[2] / "docs/onnx.md").read_text().partition("## Ops")[2].partition("```\n\n")[0]
    assert re.findall(r"\w+", listed.partition("```text")[2]) == xp.onnx.operators()
