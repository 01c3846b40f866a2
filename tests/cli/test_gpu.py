"""The commands with a GPU backend, which here is OpenCL on whatever device it has."""

import json
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper

from command import call, failure, first_output, graphopt, graphopt_json, row_of
from tiny_models import conv_block, conv_block_result, identity, npy, random, save_model, value

OPENCL = ("--backend", "opencl")


@pytest.fixture(autouse=True)
def _needs_opencl(_work_in_empty_folder):
    _, messages = call("inspect", identity([2]), "--backend", "opencl:99", status=1)
    if "there is no device 99" not in messages:
        pytest.skip(messages)


def host_op_in_the_middle():
    nodes = [
        helper.make_node("Relu", ["x"], ["a"], name="first"),
        helper.make_node("Cast", ["a"], ["b"], name="widen", to=TensorProto.DOUBLE),
        helper.make_node("Sqrt", ["b"], ["r"]),
        helper.make_node("Cast", ["r"], ["c"], name="narrow", to=TensorProto.FLOAT),
        helper.make_node("Softmax", ["c"], ["y"], name="last"),
    ]
    return save_model(nodes, [value("x", [4, 30])], [value("y", [4, 30])])


@pytest.mark.parametrize("replay", ["graph", "out-of-order", "in-order"])
def test_run_in_each_way_of_replaying(replay):
    x = random(1, 3, 8, 8)
    result = first_output(conv_block(), *OPENCL, "--replay", replay, "-i", npy("x.npy", x))
    np.testing.assert_allclose(result, conv_block_result(x), atol=1e-5)
    assert graphopt_json("inspect", "model.onnx", *OPENCL, "--replay", replay)["device"]["replay"] == replay


def test_inspect_gives_the_reason_for_each_host_node_and_copy():
    report = graphopt_json("inspect", host_op_in_the_middle(), *OPENCL)

    assert (report["device"]["uploads"], report["device"]["downloads"]) == (2, 2)
    steps = report["plan"]["steps"]
    assert [step["op"] for step in steps if step["reason"] is None] == ["Relu", "Softmax"]
    assert steps[2]["reason"] == '"widen" (Cast) reads it on the host'
    assert "float64" in steps[3]["reason"]
    assert not steps[3]["on_device"]

    tables = graphopt("inspect", "model.onnx", *OPENCL)
    assert row_of(tables, "Device")[1] == "opencl:0"
    assert all(step["reason"] in tables for step in steps if step["reason"])


def test_inspect_draws_the_launches():
    graphopt("inspect", host_op_in_the_middle(), *OPENCL, "--draw-launches", "launches.dot")
    assert Path("launches.dot").read_text().count("subgraph cluster") == 2
    assert "no GPU" in failure("inspect", "model.onnx", "--draw-launches", "other.dot")


def test_tune_keeps_its_winners():
    call("tune", conv_block(), *OPENCL, "--cache-dir", "cache", status=0)
    steps = graphopt_json("inspect", "model.onnx", *OPENCL, "--cache-dir", "cache")["plan"]["steps"]
    assert [step["choice"] for step in steps if step["choice"]] == ["tuned"]


def test_a_missing_driver_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    assert "install the GPU's OpenCL driver" in failure("inspect", identity([2]), *OPENCL)


def test_passes_are_selected_on_the_device():
    passes = ("--passes", "ConvBNFusion,GeluFusion", "--seconds", 10)
    output, _ = call("select-passes", conv_block(), *OPENCL, *passes, "--json", status=0)
    selection = json.loads(output)
    alone = {entry["name"]: entry["alone"]["verdict"] for entry in selection["ranking"]}
    assert selection["backend"] == "opencl"
    assert alone["GeluFusion"] == "idle"
    assert alone["ConvBNFusion"] not in ("idle", "wrong")


def test_verifies_a_file_that_was_compiled_for_halves():
    graphopt("compile", conv_block(), "-o", "half.graphopt", *OPENCL, "--precision", "float16")
    assert row_of(call("verify", "half.graphopt", status=0)[0], "y")[-1] == "agrees"
