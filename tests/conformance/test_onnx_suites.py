"""ONNX's own tests, from its pinned package."""

from pathlib import Path

import pytest
import tomllib

from verdicts import DATA, failures_among

NODE_TESTS = sorted((DATA / "node").iterdir())
MODEL_TESTS = sorted(
    case for suite in ("simple", "pytorch-converted", "pytorch-operator") for case in (DATA / suite).iterdir()
)
GROUPS = tomllib.loads(Path(__file__).with_name("failures.toml").read_text())["failures"]
KNOWN = {case: group["code"] for group in GROUPS for case in group["cases"]}
MOST_FAILURES = 20


def test_every_case_is_found():
    assert (len(NODE_TESTS), len(MODEL_TESTS)) == (1765, 140)


def test_the_list_has_not_grown():
    assert len(KNOWN) <= MOST_FAILURES


@pytest.mark.parametrize("passes", ["default", "none"])
@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_exactly_the_listed_cases_fail(backend, passes):
    failures = failures_among(
        NODE_TESTS + MODEL_TESTS, "--backend", backend, "--passes", passes, "--verify-passes"
    )

    assert {name: test["message"] for name, test in failures.items() if name not in KNOWN} == {}
    assert {name: test["code"] for name, test in failures.items()} == KNOWN
