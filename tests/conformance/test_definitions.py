"""What ONNX's node tests leave out: each case with fixed sizes, with free ones, and within a body."""

import onnx
import pytest

import attention_cases
import index_cases
import layer_cases
from cases import FORMS
from verdicts import failures_among, graphopt

CASES = {
    family.__name__: list(family())
    for module in (attention_cases, layer_cases, index_cases)
    for family in module.FAMILIES
}


def faults_in(folders, *options):
    return {name: test["message"] for name, test in failures_among(folders, *options).items()}


@pytest.mark.parametrize("family", CASES)
@pytest.mark.parametrize("passes", ["default", "none"])
def test_the_result_is_the_specifications(tmp_path, backend, passes, family):
    cases, forms = CASES[family], FORMS
    if backend == "opencl":  # It compiles a kernel for each node.
        cases, forms = cases[:: 5 if family == "nearest_resize" else 1], ["fixed"]
    folders = [case.write(tmp_path, form) for case in cases for form in forms]

    assert faults_in(folders, "--backend", backend, "--passes", passes, "--verify-passes") == {}


@pytest.mark.parametrize("family", CASES)
def test_optimize_writes_the_same(tmp_path, family):
    folders = [case.write(tmp_path, "fixed") for case in CASES[family]]
    for folder in folders:
        given = (folder / "model.onnx").rename(folder / "given.onnx")
        graphopt("optimize", given, "-o", folder / "model.onnx")
        onnx.checker.check_model(folder / "model.onnx", full_check=True)

    assert faults_in(folders) == {}
