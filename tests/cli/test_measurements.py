import time

import numpy as np
import pytest
from onnx import helper

from command import call, graphopt, graphopt_json, row_of
from tiny_models import conv_block, difference_and_sum, identity, npy, random, save_model, value

both_commands = pytest.mark.parametrize("command", ["bench", "profile"])


def test_bench_reports_consistent_figures():
    result = graphopt_json("bench", conv_block(), "--runs", 7, "--threads", 2)
    assert (result["backend"], result["threads"], result["runs"]) == ("cpu", 2, 7)
    assert 0 < result["min_ms"] <= result["median_ms"] <= result["p99_ms"] == result["max_ms"]
    assert result["min_ms"] <= result["mean_ms"] <= result["max_ms"]
    assert result["load_ms"] > 0
    assert result["first_run_ms"] > 0


def test_bench_runs_for_the_time_asked_and_at_least_ten_times():
    assert graphopt_json("bench", conv_block(), "--seconds", 0)["runs"] == 10
    start = time.monotonic()
    graphopt("bench", "model.onnx", "--seconds", 0.5)
    assert time.monotonic() - start >= 0.5


def test_peak_memory_grows_with_the_tensors():
    def peak(floats):
        return graphopt_json("bench", identity([floats]), "--runs", 1, "--warmup", 0)["peak_memory_bytes"]

    assert peak(4 << 20) - peak(1) > 16 << 20


def test_bench_prints_a_table():
    table = graphopt("bench", conv_block(), "--runs", 3)
    assert row_of(table, "Runs") == ["Runs", "3"]
    assert [row_of(table, label)[-1] for label in ("Load", "First run", "Median", "p99")] == ["ms"] * 4
    assert row_of(table, "Peak memory")[-1] == "MiB"


def test_profile_adds_up():
    result = graphopt_json("profile", conv_block(), "--passes", "none", "--runs", 3)
    times_by_op = [op["milliseconds"] for op in result["ops"]]
    assert {node for step in result["steps"] for node in step["nodes"]} == {"conv", "norm", "relu"}
    assert sum(step["milliseconds"] for step in result["steps"]) == pytest.approx(result["milliseconds"])
    assert sum(times_by_op) == pytest.approx(result["milliseconds"])
    assert times_by_op == sorted(times_by_op, reverse=True)
    assert sum(op["steps"] for op in result["ops"]) == len(result["steps"])


def test_profile_tells_the_share_of_reference_kernels():
    assert graphopt_json("profile", conv_block())["reference_share"] < 1
    assert "100.0% in reference kernels" in graphopt("profile", "model.onnx", "--backend", "reference")


@both_commands
def test_a_free_batch_is_taken_as_one(command):
    table, messages = call(command, conv_block(batch="batch"), "--runs", 1, status=0)
    assert "float32[1,3,8,8]" in table
    assert "batch dimension is taken as 1" in messages


@both_commands
def test_inputs_without_a_file_are_made_up(command):
    model = difference_and_sum(["n", 3])
    result = graphopt_json(
        command, model, "--runs", 1, "--input", npy("a.npy", random(4, 3)), "--shape", "b=4x3"
    )
    assert result["inputs"] == [{"name": name, "type": "float32", "shape": [4, 3]} for name in "ab"]


@both_commands
def test_made_up_integers_are_valid_indices(command):
    inputs = [value("table", [1]), value("indices", [100], np.int64)]
    model = save_model([helper.make_node("Gather", ["table", "indices"], ["y"])], inputs, [value("y", [100])])
    assert graphopt_json(command, model, "--runs", 1, "--seed", 5)["runs"] == 1
