"""graphopt quantize --weight-bits."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import tiny_models
from command import failure, first_output, graphopt, graphopt_json, row_of
from tiny_models import random, value

DEPTH = 75  # The last block is short, and ends within a byte.


def product(weights, transposed=False):
    """Gives the weights that it runs with, for the identity matrix."""
    np.save("identity.npy", np.eye(len(weights), dtype=np.float32))
    attributes = {"transB": 1} if transposed else {}
    node = helper.make_node("Gemm" if transposed else "MatMul", ["x", "w"], ["y"], "layer", **attributes)
    constant = numpy_helper.from_array(weights.T if transposed else weights, "w")
    return tiny_models.save_model(
        [node], [value("x", [len(weights)] * 2)], [value("y", [None] * 2)], [constant]
    )


def rounded(model, *arguments):
    report = graphopt_json("quantize", model, "-o", "out.onnx", *arguments)
    onnx.checker.check_model("out.onnx", full_check=True)
    return first_output("out.onnx", "-i", "identity.npy"), report


def rounded_to_range(block, bits):
    least, last = np.minimum(block.min(axis=0), 0), 2**bits - 1
    scale = (np.maximum(block.max(axis=0), 0) - least) / last
    zero = np.rint(-least / scale)
    return np.clip(np.rint(block / scale), -zero, last - zero) * scale


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("bits", "size", "filters"), [(4, 32, 7), (8, 16, 7), (4, 128, 7), (4, 32, 900)])
def test_each_block_loses_no_more_than_on_the_grid_of_its_range(bits, size, filters, transposed):
    weights = random(DEPTH, filters) * np.logspace(-6, 6, filters, dtype=np.float32)

    actual, report = rounded(product(weights, transposed), "--weight-bits", bits, "--block-size", size)

    for first in range(0, DEPTH, size):
        block, result = (x[first : first + size].astype(np.float64) for x in (weights, actual))
        importance = np.sqrt(np.mean(block**2, axis=0)) + np.abs(block)
        loss, plain_loss = (
            np.sum(importance * (x - block) ** 2, axis=0) for x in (result, rounded_to_range(block, bits))
        )
        assert np.all(loss <= 1.002 * plain_loss)
    error = np.linalg.norm(actual - weights) / np.linalg.norm(weights)
    assert report["layers"][0]["error"] == pytest.approx(error, rel=1e-3)
    assert Path("out.onnx").stat().st_size < weights.nbytes / 2


def test_zeros_stay_zeros_and_extreme_weights_stay_finite():
    weights = random(DEPTH, 4)
    weights *= np.float32([0, 1e-42, 1, 1e37])
    weights[::3] = 0

    actual, _ = rounded(product(weights), "--weight-bits", 4)

    assert np.all(actual[weights == 0] == 0)
    assert np.all(np.abs(actual - weights) <= np.maximum(np.abs(weights).max(axis=0) / 7, 1e-37))


def test_a_layer_stays_in_float_if_it_is_named_or_has_an_infinite_weight():
    weights = {name: random(16, 16, seed=seed) for seed, name in enumerate("abc")}
    weights["b"][3, 4] = np.inf
    model = tiny_models.save_model(
        [helper.make_node("MatMul", ["x", name], [f"y{name}"], name) for name in weights],
        [value("x", [1, 16])],
        [value(f"y{name}", [1, 16]) for name in weights],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )

    table = graphopt("quantize", model, "-o", "out.onnx", "--weight-bits", 4, "--keep-in-float", "a")

    assert "it was asked for" in table
    assert "its weights are not all finite" in table
    assert row_of(table, "c")[-1] == "int4"
    assert [node.op_type for node in onnx.load("out.onnx").graph.node].count("DequantizeLinear") == 1


@pytest.mark.parametrize(("seed", "bits"), [(0, 8), (1, 4)])
def test_a_head_that_is_tied_to_the_embedding_table_gets_8_bits(seed, bits):
    model = tiny_models.save_model(
        [
            helper.make_node("Gather", ["table", "tokens"], ["embedded"]),
            helper.make_node("Tanh", ["embedded"], ["hidden"]),
            helper.make_node("MatMul", ["hidden", "head"], ["logits"]),
        ],
        [helper.make_tensor_value_info("tokens", onnx.TensorProto.INT64, [3])],
        [value("logits", [3, 50])],
        [
            numpy_helper.from_array(random(50, 32, seed=0), "table"),
            numpy_helper.from_array(random(50, 32, seed=seed).T, "head"),
        ],
    )

    (layer,) = graphopt_json("quantize", model, "-o", "out.onnx", "--weight-bits", 4)["layers"]

    assert layer["bits"] == bits
    assert layer["error"] < 2 ** (1 - bits)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "--calibration or --weight-bits is required"),
        (["--block-size", 32], 2, "it needs --weight-bits"),
        (["--weight-bits", 4, "--per-tensor"], 2, "--per-tensor does not go with --weight-bits"),
        (["--weight-bits", 3], 1, "4 or 8 bits, not 3"),
        (["--weight-bits", 4, "--block-size", 48], 1, "256 weights, not 48"),
        (["--weight-bits", 4, "--keep-in-float", "layer"], 1, "no float32 MatMul or Gemm"),
    ],
)
def test_refusals(arguments, status, message):
    assert message in failure("quantize", product(random(16, 4)), "-o", "out.onnx", *arguments, status=status)
    assert not Path("out.onnx").exists()
