import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from command import graphopt, graphopt_json
from tiny_models import identity, pb, random, save_model, value


def add_data_set(folder, number, actual, expected):
    data_set = Path(folder, f"test_data_set_{number}")
    data_set.mkdir(parents=True)
    pb(data_set / "input_0.pb", actual)
    pb(data_set / "output_0.pb", expected)


def make_case(folder, actual, expected):
    """A test whose model returns `actual`."""
    add_data_set(folder, 0, actual, expected)
    identity(actual.shape, actual.dtype, path=Path(folder, "model.onnx"))
    return folder


def failed_test(*arguments):
    [test] = graphopt_json("test", *arguments, status=1)["tests"]
    assert not test["passed"]
    return test


def test_passes_onnxs_own_tests():
    node_tests = Path(onnx.__file__).parent / "backend/test/data/node"
    folders = [node_tests / name for name in ("test_relu", "test_add_bcast", "test_basic_conv_with_padding")]
    assert graphopt("test", *folders).splitlines()[-1] == "3 passed, 0 failed"


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (np.float32([1000.9, 5e-8]), np.float32([1000, 0])),
        (np.float32([np.nan, np.inf, -np.inf, -0.0]), np.float32([np.nan, np.inf, -np.inf, 0])),
        (np.float16([2001]), np.float16([2000])),
        (np.complex64([1000.5j]), np.complex64([1000j])),
        (np.array(["é"], object), np.array(["é"], object)),
        (np.float32([]), np.float32([])),
    ],
)
def test_accepts(actual, expected):
    assert graphopt("test", make_case("case", actual, expected)) == "ok    case\n\n1 passed, 0 failed\n"


@pytest.mark.parametrize(
    ("actual", "expected", "reason"),
    [
        (
            np.float32([[1, 1], [1001.1, 7]]),
            np.float32([[1, 1], [1000, 8]]),
            "at [1,0] got 1001.1, expected 1000",
        ),
        (np.float32([2e-7, 1]), np.float32([0, 1]), "1 of 2 values differ"),
        (np.float32([np.nan]), np.float32([1]), "got nan"),
        (np.float32([1]), np.float32([np.nan]), "expected nan"),
        (np.float32([1]), np.float32([np.inf]), "expected inf"),
        (np.float32([-np.inf]), np.float32([np.inf]), "got -inf"),
        (np.float32([1]), np.float32([[1]]), "got float32[1], expected float32[1,1]"),
        (np.float32([1]), np.float64([1]), "expected float64[1]"),
        (np.int32([100001]), np.int32([100000]), "got 100001"),
        (np.int64([2**60 + 1]), np.int64([2**60]), str(2**60 + 1)),
        (np.array([True]), np.array([False]), "got true, expected false"),
        (np.complex64([1, 1 + 2j]), np.complex64([1, 1 + 3j]), "at [1] got 2"),
        (np.array(["a"], object), np.array(["b"], object), 'got "a", expected "b"'),
    ],
)
def test_rejects(actual, expected, reason):
    test = failed_test(make_case("case", actual, expected))
    assert test["code"] == "mismatch"
    assert reason in test["message"]


def test_flags_override_data_json_which_overrides_the_defaults():
    case = make_case("case", np.float32([105]), np.float32([100]))
    graphopt("test", case, status=1)
    graphopt("test", case, "--atol", "5")
    Path(case, "data.json").write_text('{"model_name": "case", "rtol": 0.1}')
    graphopt("test", case)
    assert "rtol 0.01 and atol 1e-07" in failed_test(case, "--rtol", "1e-2")["message"]


@pytest.mark.parametrize("content", ["{", '{"rtol": "loose"}', "[]"])
def test_a_damaged_data_json_fails(content):
    case = make_case("case", random(2), random(2))
    Path(case, "data.json").write_text(content)
    assert "data.json" in failed_test(case)["message"]


def test_runs_every_data_set_in_numerical_order():
    case = make_case("case", random(2), random(2))
    for number in (10, 2):
        add_data_set(case, number, random(2), -random(2))
    assert failed_test(case)["message"].startswith('test_data_set_2: output "y"')


def test_files_must_match_the_models_inputs_and_outputs():
    case = make_case("case", random(2), random(2))
    expected = Path(case, "test_data_set_0/output_0.pb")
    surplus = Path(shutil.copy(expected, expected.with_name("output_1.pb")))
    assert "output_1.pb" in failed_test(case)["message"]
    surplus.unlink()
    expected.unlink()
    assert "output_0.pb" in failed_test(case)["message"]


def test_goes_on_after_failures_and_tells_them_apart():
    x = random(2)
    for folder in ("unsupported", "damaged", "no_data", "good"):
        make_case(folder, x, x)
    make_case("wrong", x, -x)
    node = helper.make_node("Teleport", ["x"], ["y"])
    save_model([node], [value("x", [2])], [value("y", [2])], path="unsupported/model.onnx")
    Path("damaged/model.onnx").write_text("not a model")
    shutil.rmtree("no_data/test_data_set_0")
    codes = {
        "wrong": "mismatch",
        "unsupported": "unsupported",
        "damaged": "invalid model",
        "no_data": "file error",
        "absent": "file error",
        "good": None,
    }

    result = graphopt_json("test", *codes, status=1)
    assert (result["passed"], result["failed"]) == (1, 5)
    assert {test["path"]: test["code"] for test in result["tests"]} == codes

    report = graphopt("test", *codes, status=1)
    assert "Teleport" in report
    assert "no test_data_set_N" in report
    assert report.splitlines()[-1] == "1 passed, 5 failed"


def test_each_folder_dumps_into_its_own():
    x = random(2)
    graphopt("test", make_case("one/", x, x), make_case("two", x, x), "./two", "--dump-dir", "dump")
    assert sorted(file.parent.name for file in Path("dump").glob("*/000_*.txt")) == ["one", "two", "two.2"]
