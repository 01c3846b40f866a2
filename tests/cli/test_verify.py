"""graphopt verify, and --extra-output."""

import json

import numpy as np
from onnx import helper

import tiny_models
from command import call, failure, graphopt_json, row_of


def gelu_then_softmax():
    nodes = [helper.make_node("Gelu", ["x"], ["g"], name="act"), helper.make_node("Softmax", ["g"], ["y"])]
    return tiny_models.save_model(
        nodes, [tiny_models.value("x", ["N", 50])], [tiny_models.value("y", ["N", 50])], opset=20
    )


def test_a_right_model_agrees():
    np.save("x.npy", tiny_models.random(2, 3, 8, 8))
    output, messages = call("verify", tiny_models.conv_block(batch="N"), "-i", "x.npy", status=0)
    assert row_of(output, "y")[-1] == "agrees"
    assert messages.startswith("running reference with 0 passes")


def test_names_the_pass_that_changes_a_result():
    arguments = (
        "verify",
        gelu_then_softmax(),
        "--dim",
        "N=4",
        "--enable",
        "GeluApproximation",
        "--tolerance",
        "1e-5",
    )
    report = json.loads(call(*arguments, "--json", status=1)[0])
    assert (report["agrees"], report["culprit"], report["passes"]) == (False, "pass", ["GeluApproximation"])
    assert (report["first"]["name"], report["node"], report["op"]) == ("g", "act", "Gelu")
    assert "--disable GeluApproximation" in call(*arguments, "--baseline", "cpu", status=1)[0]


def test_takes_a_free_batch_as_one():
    assert "batch dimension is taken as 1" in call("verify", gelu_then_softmax(), status=0)[1]


def test_extra_outputs_survive_the_passes():
    np.save("x.npy", x := tiny_models.random(1, 3, 8, 8))
    model = tiny_models.conv_block()
    for names in (["c"], ["n", "x", "weight", "y", "n"]):
        extra = [word for name in names for word in ("--extra-output", name)]
        report = graphopt_json("run", model, "-i", "x.npy", "-o", "out", "--cache-dir", "cache", *extra)
        tensors = {output["name"]: np.load(output["file"]) for output in report["outputs"]}
        assert list(tensors) == list(dict.fromkeys(["y", *names]))
    np.testing.assert_array_equal(tensors["x"], x)
    np.testing.assert_array_equal(np.maximum(tensors["n"], 0), tensors["y"])
    assert tensors["n"].min() < 0
    assert 'did you mean "weight"' in failure("run", model, "-i", "x.npy", "--extra-output", "weihgt")


def test_probes_the_inputs_that_it_makes_up():
    output, messages = call("verify", tiny_models.conv_block(batch=1), "--json", status=0)
    assert json.loads(output)["probe"] is None
    assert all(f'the probe "{name}"' in messages for name in ["mask", "zeros", "outlier", "nan"])
