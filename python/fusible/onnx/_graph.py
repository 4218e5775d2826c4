"""Traces a model's graph, a node at a time."""

import keyword
import os
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, GraphProto, NodeProto, helper, inliner

from .. import _core
from .. import _standard as xp
from .._core import Array, Program, Spec
from .._programs import key_in_name
from . import _arithmetic, _layers, _resize, _shaping  # noqa: F401  (they add their ops)
from ._model import Model, code_of, dtype_of
from ._sizes import on_sizes
from ._values import OPS, array, known, parameters

# The standard defines these by other ops.
_DEFINED = {
    "Attention",
    "MeanVarianceNormalization",
    "NegativeLogLikelihoodLoss",
    "RotaryEmbedding",
    "SoftmaxCrossEntropyLoss",
}
KNOWN = {*OPS, *_DEFINED, "If"}

# Before this opset, these had another meaning with no attribute to show it.
_CHANGED_IN, _CHANGED = 7, {"BatchNormalization", "Dropout", "PRelu"}
# From which input on these ops take extents as they are.
_TAKE_SIZES = {
    "ConstantOfShape": 0,
    "Expand": 1,
    "Pad": 1,
    "Range": 0,
    "Reshape": 1,
    "Resize": 3,
    "Slice": 1,
    "Split": 1,
    "Tile": 1,
}

Scope = MutableMapping[str, Any]


def _nodes(graph: GraphProto) -> Iterator[NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.type == AttributeProto.GRAPH:
                yield from _nodes(attribute.g)


def _name_of(node: NodeProto) -> str:
    return str(node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}")


class _Interpreter:
    def __init__(self, model: Model, opset: int) -> None:
        self._model, self._opset = model, opset
        self._in_attention = False  # whose softmax has the precision that the node asks for, at each step

    def graph(self, graph: GraphProto, outer: Scope) -> list[Any]:
        scope = ChainMap({x.name: self._model.array(x) for x in graph.initializer if x.name not in outer}, outer)
        return self._body(graph.node, scope, [output.name for output in graph.output], self._opset)

    def _body(self, nodes: Iterable[NodeProto], scope: Scope, outputs: Iterable[str], opset: int) -> list[Any]:
        def value(name: str) -> Any:
            if name not in scope:
                raise ValueError(f"nothing gives the value {name!r}")
            return scope[name]

        for node in nodes:
            try:
                results = self._node(node, [value(name) if name else None for name in node.input], scope, opset)
                results = list(results) if isinstance(results, list | tuple) else [results]
                if any(node.output[len(results) :]):
                    raise ValueError(f"Fusible gives only its first {len(results)} outputs")
            except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError) as error:
                raise ValueError(f"{node.op_type} {node.name or ', '.join(node.output)!r}: {error}") from error
            scope.update(zip(node.output, results, strict=False))
        return list(map(value, outputs))

    def _attribute(self, attribute: AttributeProto) -> Any:
        value = helper.get_attribute_value(attribute)
        if attribute.type == AttributeProto.TENSOR:
            return self._model.array(value)
        return value.decode() if attribute.type == AttributeProto.STRING else value

    def _node(self, node: NodeProto, inputs: list[Any], scope: Scope, opset: int) -> Any:
        name, attributes = node.op_type, {one.name: self._attribute(one) for one in node.attribute}
        if name == "If":
            return self._choose(array(inputs[0]), attributes["then_branch"], attributes["else_branch"], scope)
        if name in _DEFINED or (name == "Softmax" and self._in_attention and inputs[0].dtype is xp.float16):
            return self._by_definition(node, list(map(array, inputs)), opset)
        if (result := on_sizes(name, inputs, attributes)) is not None:
            return result
        first = _TAKE_SIZES.get(name, len(inputs))
        context = {"opset": opset, "outputs": len(node.output)}
        attributes |= {key: x for key, x in context.items() if key in parameters(OPS[name]).parameters}
        parameters(OPS[name]).bind(*inputs, **attributes)  # for a message that names the attribute
        return OPS[name](*map(array, inputs[:first]), *inputs[first:], **attributes)

    def _choose(self, condition: Array, if_true: GraphProto, if_false: GraphProto, scope: Scope) -> Any:
        if _core.peek(condition) is not None:
            return self.graph(if_true if np.all(known(condition, "condition")) else if_false, scope)
        return xp.cond(
            xp.reshape(condition, ()),
            lambda: list(map(array, self.graph(if_true, scope))),
            lambda: list(map(array, self.graph(if_false, scope))),
        )

    def _by_definition(self, node: NodeProto, inputs: list[Any], opset: int) -> list[Any]:
        schema: Any = onnx.defs.get_schema(node.op_type, opset)
        if schema.has_context_dependent_function:
            types = [
                onnx.TypeProto() if x is None else helper.make_tensor_type_proto(code_of(x.dtype), x.shape)
                for x in inputs
            ]
            text = schema.get_context_dependent_function_with_opset_version(
                max(one for one in schema.context_dependent_function_opset_versions if one <= opset),
                node.SerializeToString(),
                [one.SerializeToString() for one in types],
            )
        else:
            text = schema.get_function_with_opset_version(opset)
        body = onnx.FunctionProto.FromString(text)
        if not body.node:
            raise ValueError("the standard does not define it for these attributes")
        given = {name: one.default_value for name, one in schema.attributes.items() if one.default_value.type}
        given |= {one.name: one for one in node.attribute}
        for inner in body.node:
            for one in [one for one in inner.attribute if one.ref_attr_name]:
                inner.attribute.remove(one)
                if one.ref_attr_name in given:
                    inner.attribute.append(given[one.ref_attr_name])
                    inner.attribute[-1].name = one.name
        scope = dict.fromkeys(body.input) | dict(zip(body.input, inputs, strict=False))
        wanted = [inner for inner, outer in zip(body.output, node.output, strict=False) if outer]
        before, self._in_attention = self._in_attention, node.op_type == "Attention"
        results = iter(self._body(body.node, scope, wanted, body.opset_import[0].version))
        self._in_attention = before
        return [next(results) if outer else None for outer in node.output]


class _Symbols(dict[Any, str]):
    """A name for each extent of the inputs. A model's own may be any text, or none."""

    def __missing__(self, given: Any) -> str:
        name = re.sub(r"\W+", "_", given[:40], flags=re.ASCII).strip("_") if isinstance(given, str) else ""
        name = name if name[:1].isalpha() else f"n{name or len(self)}"
        while name in self.values() or keyword.iskeyword(name) or name == "min":
            name += "_"
        self[given] = name
        return name

    def spec(self, value: onnx.ValueInfoProto) -> Spec:
        if not (tensor := value.type.tensor_type).HasField("shape"):
            raise ValueError(f"the input {value.name!r} is no tensor with a known number of axes")
        shape = [
            dim.dim_value
            if dim.HasField("dim_value") and dim.dim_value >= 0
            else self[dim.dim_param if dim.dim_param not in ("", "?") else (value.name, axis)]
            for axis, dim in enumerate(tensor.shape.dim)
        ]
        return xp.spec(shape, dtype_of(tensor.elem_type))


def _program(model: Model, constants: Mapping[str, Any], weights: dict[str, Array]) -> Program:
    proto = inliner.inline_local_functions(model.proto) if model.proto.functions else model.proto
    graph = proto.graph
    if lacking := sorted((used := set(map(_name_of, _nodes(graph)))) - KNOWN):
        raise ValueError(f"Fusible lacks the ops {', '.join(lacking)}")
    opset = next((one.version for one in proto.opset_import if one.domain in ("", "ai.onnx")), 0)
    if opset < _CHANGED_IN and (opset == 0 or _CHANGED & used):
        raise ValueError(f"its opset is {opset}; convert it to {_CHANGED_IN} or later with onnx.version_converter")
    inputs = {value.name: value for value in graph.input}
    if unknown := constants.keys() - inputs.keys():
        raise ValueError(f"it has no input {min(unknown)!r}, but only {', '.join(inputs)}")
    fixed = {
        name: xp.asarray(x, dtype_of(inputs[name].type.tensor_type.elem_type)) for name, x in constants.items()
    }
    stored = {tensor.name for tensor in graph.initializer}
    keys, free = sorted(weights), [name for name in inputs if name not in stored and name not in fixed]
    symbols = _Symbols()
    specs = [_core.spec_of(weights[key]) for key in keys] + [symbols.spec(inputs[name]) for name in free]
    names = [f"weights__{key_in_name(key)}" for key in keys] + list(map(key_in_name, free))

    def run(arguments: list[Array]) -> list[Array]:
        scope = dict(zip(keys + free, arguments, strict=True)) | fixed
        return list(map(array, _Interpreter(model, opset).graph(graph, scope)))

    return _core.trace(run, specs, names, lambda: False).eliminate_dead_code()


def load(file: str | os.PathLike[str], constants: Mapping[str, Any], trainable: bool) -> Program:
    model = Model(file)
    weights = model.weights() if trainable else {}
    try:
        return _program(model, constants, weights)
    except ValueError as error:
        if str(error).startswith("onnx: "):
            raise
        raise ValueError(f"onnx: {file}: {error}") from error.__cause__
