"""ONNX's own runner takes graphopt.backend through its node tests."""

import unittest
import warnings
from pathlib import Path

import numpy as np
import onnx.backend.test
import tomllib
from onnx import helper

import graphopt.backend

GROUPS = tomllib.loads((Path(__file__).parents[1] / "conformance" / "failures.toml").read_text())["failures"]


def test_only_the_known_cases_fail():
    with warnings.catch_warnings(action="ignore"):  # The cases overflow on purpose as they are made.
        cases = onnx.backend.test.BackendTest(graphopt.backend).test_cases["OnnxBackendNodeModelTest"]
    result = unittest.TestResult()
    unittest.TestSuite(cases(name) for name in dir(cases) if name.endswith("_cpu")).run(result)
    failed = {
        case.id().rpartition(".")[2].removesuffix("_cpu"): why
        for case, why in result.errors + result.failures
    }
    known = {case for group in GROUPS for case in group["cases"]}
    known.add("test_loop16_seq_none")  # The runner cannot compare the scalar in its sequence.
    assert {name: why[-300:] for name, why in failed.items() if name not in known} == {}
    assert result.testsRun - len(result.skipped) - len(failed) > 1700


def test_a_single_node_runs():
    node = helper.make_node("Clip", ["x", "", "most"], ["y"])
    outputs = graphopt.backend.run_node(node, [np.array([1, 5]), np.array(3)], opset_version=13)
    assert outputs["y"].tolist() == outputs[0].tolist() == [1, 3]
    assert graphopt.backend.supports_device("CPU")
    assert not graphopt.backend.supports_device("CUDA:999")
