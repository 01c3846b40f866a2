"""The paired GEMM and Strassen on trained weights and their real activations, row by row against float64."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import graphopt
from published import PUBLISHED
from test_published import file_of


def lone_product(weights, rows):
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [rows, len(weights)])
    y = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)
    node = helper.make_node("MatMul", ["x", "w"], ["y"])
    graph = helper.make_graph([node], "product", [x], [y], [numpy_helper.from_array(weights, "w")])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]).SerializeToString()


@pytest.mark.parametrize(("name", "size"), [("bert", (1, 64)), ("distilgpt2", (1, 64, 0))])
def test_each_row_of_each_layer(name, size):
    model = PUBLISHED[name]
    graph = onnx.load(file_of(model)).graph
    matrices = {tensor.name: tensor for tensor in graph.initializer if len(tensor.dims) == 2}
    layers = [node for node in graph.node if node.op_type in ("MatMul", "Gemm") and node.input[1] in matrices]
    names = sorted({node.input[0] for node in layers})
    whole = graphopt.Session(file_of(model), extra_outputs=names)
    outputs = whole.run({info.name: x for info, x in zip(whole.inputs, model.feed(*size), strict=True)})
    recorded = {info.name: x for info, x in zip(whole.outputs, outputs, strict=True)}

    errors = {"paired": [], "strassen": [], "lowering": []}
    for node in layers:
        weights = numpy_helper.to_array(matrices[node.input[1]])
        if any(attribute.name == "transB" and attribute.i for attribute in node.attribute):
            weights = weights.T
        x = recorded[node.input[0]].reshape(-1, len(weights))
        expected = x.astype(np.float64) @ weights.astype(np.float64)
        for algorithm, found in errors.items():
            session = graphopt.Session(lone_product(weights, len(x)), forced_algorithm=algorithm)
            if session.inspect().steps[0].kernel == f"vector:{algorithm}":
                difference = session.run({"x": x})[0] - expected
                found.extend(np.linalg.norm(difference, axis=1) / np.linalg.norm(expected, axis=1))

    print({algorithm: (len(found), np.median(found), max(found)) for algorithm, found in errors.items()})
    for algorithm in ("paired", "strassen"):
        assert len(errors[algorithm]) > len(errors["lowering"]) / 2
        assert max(errors[algorithm]) < 1e-5
