"""What `graphopt optimize` writes of ONNX's own tests passes ONNX's checker, and the tests again."""

import os
from concurrent.futures import ThreadPoolExecutor

import onnx

from test_onnx_suites import KNOWN, MODEL_TESTS, NODE_TESTS
from verdicts import failures_among, graphopt


def interface(model):
    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = [value.name for value in model.graph.input if value.name not in constants]
    return inputs, [value.name for value in model.graph.output]


def can_be_written(case):
    return case.name not in KNOWN and "tree_ensemble" not in case.name


def test_written_models_are_valid_and_right(tmp_path):
    def rewrite(case):
        folder = tmp_path / case.parent.name / case.name
        folder.mkdir(parents=True)
        for entry in case.iterdir():
            if entry.name != "model.onnx":
                (folder / entry.name).symlink_to(entry)
        try:
            graphopt("optimize", case / "model.onnx", "-o", folder / "model.onnx")
            written = onnx.load(folder / "model.onnx")
            onnx.checker.check_model(written, full_check=True)
            assert interface(written) == interface(onnx.load(case / "model.onnx"))
        except (AssertionError, onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
            faults[case.name] = str(error)
        return folder

    faults = {}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        folders = list(pool.map(rewrite, [case for case in NODE_TESTS + MODEL_TESTS if can_be_written(case)]))

    assert faults == {}
    assert {name: test["message"] for name, test in failures_among(folders).items()} == {}
