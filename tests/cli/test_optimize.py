"""graphopt optimize."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import helper, numpy_helper

import tiny_models
from command import failure, first_output, graphopt, graphopt_json, row_of


def parsed(graph, opset=17):
    onnx.save(
        onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> g {graph}'), "model.onnx"
    )
    return "model.onnx"


def optimized(model, *arguments):
    graphopt("optimize", model, "-o", "out.onnx", *arguments)
    onnx.checker.check_model("out.onnx", full_check=True)
    return onnx.load("out.onnx")


def ops(model):
    return [node.op_type for node in model.graph.node]


def wide_product():
    weights = numpy_helper.from_array(tiny_models.random(40, 30), "w")
    nodes = [helper.make_node("MatMul", ["x", "w"], ["y"])]
    return tiny_models.save_model(
        nodes, [tiny_models.value("x", [2, 40])], [tiny_models.value("y", [2, 30])], [weights]
    )


def test_folds_and_keeps_names_and_metadata():
    model = onnx.load(tiny_models.conv_block(batch="N"))
    helper.set_model_props(model, {"names": "{0: 'cat'}"})
    model.doc_string, model.model_version = "words", 7
    onnx.save(model, "model.onnx")
    before = Path("model.onnx").read_bytes()
    np.save("x.npy", x := tiny_models.random(3, 3, 8, 8))

    written = optimized("model.onnx")

    assert [(node.op_type, node.name) for node in written.graph.node] == [("Conv", "conv"), ("Relu", "relu")]
    for field in ("producer_name", "doc_string", "model_version", "metadata_props"):
        assert getattr(written, field) == getattr(model, field)
    assert (written.graph.input, written.graph.output) == (model.graph.input, model.graph.output)
    np.testing.assert_allclose(
        first_output("out.onnx", "-i", "x.npy"), tiny_models.conv_block_result(x), atol=1e-5
    )
    assert Path("model.onnx").read_bytes() == before


def test_reports_what_it_did():
    model = tiny_models.conv_block()
    report = graphopt_json("optimize", model, "-o", "out.onnx")
    assert (report["nodes_before"], report["nodes_after"], report["opset"], report["data_file"]) == (
        3,
        2,
        17,
        None,
    )
    assert row_of(graphopt("optimize", model, "-o", "out.onnx"), "ConvBNFusion") == ["ConvBNFusion", "1"]
    assert len(ops(optimized(model, "--disable", "ConvBNFusion"))) == 3
    assert graphopt_json("optimize", tiny_models.difference_and_sum(("N", 3)), "-o", "out.onnx")[
        "assumed_equal"
    ] == ["N"]


def test_fixes_shapes_on_request():
    model = tiny_models.conv_block(batch="N")
    for arguments in (("--dim", "N=5"), ("--shape", "5x3x8x8"), ("--shape", "x=5x3x8x8")):
        assert optimized(model, *arguments).graph.output[0].type.tensor_type.shape.dim[0].dim_value == 5


def test_outputs_that_are_inputs_constants_or_each_other_keep_their_names():
    written = optimized(
        parsed("""(float[2] x) => (float[2] a, float[2] b, float[2] c, float d, float[2] x) {
        a = Identity(x)  b = Neg(x)  c = Neg(x)  d = Constant<value_float=1.5>() }""")
    )
    assert [value.name for value in written.graph.output] == list("abcdx")
    assert sorted(ops(written)) == ["Identity", "Identity", "Neg"]


def test_takes_the_ops_of_a_later_opset_only_on_request():
    model = parsed("""(float[4] x) => (float[4] y)
        <float r = {1.4142135}, float one = {1}, float half = {0.5}> {
        a = Div(x, r)  e = Erf(a)  s = Add(e, one)  m = Mul(x, s)  y = Mul(m, half) }""")
    assert len(ops(optimized(model))) == 5
    assert ops(optimized(model, "--opset", 20)) == ["Gelu"]
    assert "older 14" in failure("optimize", model, "-o", "out.onnx", "--opset", 14)
    assert "13 to 27" in failure("optimize", model, "-o", "out.onnx", "--opset", 99)


def test_an_old_resize_keeps_its_rounding():
    model = parsed(
        "(float[1,1,5,3] x) => (float[1,1,3,5] y) <float[4] s = {1, 1, 0.6, 1.7}> { y = Resize(x, s) }", 10
    )
    np.save("x.npy", tiny_models.random(1, 1, 5, 3))
    assert optimized(model).opset_import[0].version == 13
    np.testing.assert_array_equal(first_output("out.onnx", "-i", "x.npy"), first_output(model, "-i", "x.npy"))


def test_external_data_never_replaces_a_file():
    model = wide_product()
    np.save("x.npy", tiny_models.random(2, 40))
    for data_file in ("out.onnx.data", "out.onnx.1.data"):
        assert graphopt_json("optimize", model, "-o", "out.onnx", "--external-data")["data_file"] == data_file
        onnx.checker.check_model("out.onnx")
        assert Path("out.onnx").stat().st_size < 1000
        np.testing.assert_array_equal(
            first_output("out.onnx", "-i", "x.npy"), first_output(model, "-i", "x.npy")
        )


@pytest.mark.parametrize("output", ["own.onnx", "./own.onnx", "link.onnx", "own.onnx.data"])
def test_refuses_to_write_over_its_input(output):
    graphopt("optimize", wide_product(), "-o", "own.onnx", "--external-data")
    Path("link.onnx").symlink_to("own.onnx")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "one of the model's own files" in failure("optimize", "own.onnx", "-o", output)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_failure_leaves_nothing_behind():
    model = wide_product()
    Path("folder").mkdir()
    assert "folder" in failure("optimize", model, "-o", "folder", "--external-data")
    assert "absent" in failure("optimize", model, "-o", "absent/out.onnx")
    assert "--output" in failure("optimize", model, status=2)
    assert sorted(path.name for path in Path().iterdir()) == ["folder", "model.onnx"]
