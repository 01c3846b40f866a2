"""Inputs that have an initializer as their default."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import tiny_models
from command import call, failure, first_output, graphopt, graphopt_json
from tiny_models import npy, random, value

X, GAIN, BIAS, FED = (random(3, seed=seed) for seed in range(4))


def affine(path="model.onnx", ir_version=10):
    nodes = [helper.make_node("Mul", ["x", "gain"], ["p"]), helper.make_node("Add", ["p", "bias"], ["y"])]
    defaults = [numpy_helper.from_array(GAIN, "gain"), numpy_helper.from_array(BIAS, "bias")]
    inputs = [value(name, [3]) for name in ("gain", "x", "bias")]
    model = onnx.load(tiny_models.save_model(nodes, inputs, [value("y", [3])], defaults, path))
    model.ir_version = ir_version
    onnx.save(model, path)
    return path


def check_feeding(model, *arguments):
    x, fed = npy("x.npy", X), npy("fed.npy", FED)
    np.testing.assert_allclose(first_output(model, "-i", x, *arguments), X * GAIN + BIAS, rtol=1e-5)
    np.testing.assert_allclose(
        first_output(model, "-i", f"bias={fed}", x, *arguments), X * GAIN + FED, rtol=1e-5
    )


def test_run_feeds_one_by_its_name():
    check_feeding(affine(), "--cache-dir", "cache")
    assert "needs NAME=" in failure("run", "model.onnx", "-i", "x.npy", "fed.npy")
    graphopt("compile", "model.onnx", "-o", "model.graphopt")
    check_feeding("model.graphopt", "--no-recompile")


@pytest.mark.parametrize(
    "command",
    [
        ("bench", "--runs", 1),
        ("profile", "--runs", 1, "--report", "report.html"),
        ("verify",),
        ("select-passes", "--passes", "MemoryReuse", "--objective", "compile"),
    ],
    ids=lambda command: command[0],
)
def test_every_command_with_inputs_feeds_one(command):
    call(command[0], affine(), *command[1:], "-i", "gain=" + npy("fed.npy", FED), status=0)


def test_input_files_may_outnumber_the_required_inputs():
    data_sets = [
        ([("", X)], X * GAIN + BIAS),
        ([("", FED), ("", X)], X * FED + BIAS),
        ([("", FED), ("", X), ("", GAIN)], X * FED + GAIN),
        ([("x", X), ("bias", FED)], X * GAIN + FED),
    ]
    for number, (inputs, expected) in enumerate(data_sets):
        folder = Path(f"case/test_data_set_{number}")
        folder.mkdir(parents=True)
        for place, (name, array) in enumerate(inputs):
            onnx.save_tensor(numpy_helper.from_array(array, name), str(folder / f"input_{place}.pb"))
        tiny_models.pb(folder / "output_0.pb", expected)
    affine("case/model.onnx")
    assert "1 passed" in graphopt("test", "case")


def test_optimize_keeps_them_unless_it_is_told_or_says_otherwise():
    assert graphopt_json("optimize", affine(), "-o", "kept.onnx")["overridable_inputs"] == ["bias", "gain"]
    onnx.checker.check_model("kept.onnx")
    check_feeding("kept.onnx")

    graphopt("optimize", "model.onnx", "-o", "folded.onnx", "--fold-defaults")
    _, warning = call("optimize", affine(ir_version=3), "-o", "old.onnx", status=0)
    assert '"gain" and 1 more, which can no longer be fed' in warning
    for path in ("folded.onnx", "old.onnx"):
        assert [each.name for each in onnx.load(path).graph.input] == ["x"]


def test_listing_every_weight_costs_no_memory():
    layers, side = 12, 1024
    nodes, weights = [], []
    for layer in range(layers):
        nodes.append(helper.make_node("Conv", [f"x{layer}", f"w{layer}"], [f"c{layer}"]))
        nodes.append(helper.make_node("Mul", [f"c{layer}", "half"], [f"x{layer + 1}"]))
        weights.append(numpy_helper.from_array(random(side, side, 1, 1, seed=layer), f"w{layer}"))
    weights.append(numpy_helper.from_array(np.float32(0.5), "half"))

    def peak(listed):
        inputs = [value("x0", [1, side, 1, 1]), *(value(each.name, each.dims) for each in listed)]
        model = tiny_models.save_model(nodes, inputs, [value(f"x{layers}", [1, side, 1, 1])], weights)
        return graphopt_json("bench", model, "--runs", 1, "--threads", 1)["peak_memory_bytes"]

    assert peak(weights) - peak([]) < layers * side * side  # A quarter of the weights.
