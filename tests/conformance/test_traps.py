from pathlib import Path

import pytest

from verdicts import failures_among, graphopt

TRAPS = sorted(path for path in Path(__file__).with_name("traps").iterdir() if path.is_dir())
PASSES = [entry["name"] for entry in graphopt("passes")]


def test_every_trap_is_found():
    assert len(TRAPS) == 58


@pytest.mark.parametrize("passes", ["default", "none"])
def test_all_passes_or_none(backend, passes):
    assert failures_among(TRAPS, "--backend", backend, "--passes", passes, "--verify-passes") == {}


@pytest.mark.parametrize("option", ["--passes", "--disable"])
@pytest.mark.parametrize("name", PASSES)
def test_one_pass_alone_or_left_out(option, name):
    assert failures_among(TRAPS, option, name, "--verify-passes") == {}
