"""Text, speech and detection models against the oracle, through the command line."""

from functools import lru_cache

import numpy as np
import pytest

from oracle import ask_oracle_about_published
from published import PUBLISHED, UnavailableError


def file_of(model):
    try:
        return model.obtain()
    except UnavailableError as error:
        pytest.skip(str(error))


def saved(feed, folder):
    """As the command line's arguments."""
    arguments = []
    for index, tensor in enumerate(feed):
        np.save(folder / f"input_{index}.npy", tensor)
        arguments += ["-i", folder / f"input_{index}.npy"]
    return arguments


@lru_cache(maxsize=1)
def expectation_of(model, size):
    file_of(model)  # Skips the test if there is none.
    return ask_oracle_about_published(model, model.feed(*size))


def cases():
    for model in PUBLISHED.values():
        for index, size in enumerate(model.sizes):
            for passes in ("default", "none") if index == 1 else ("default",):
                yield pytest.param(
                    model, size, passes, id=f"{model.name}-{'x'.join(map(str, size))}-{passes}"
                )


@pytest.mark.parametrize(("model", "size", "passes"), list(cases()))
def test_matches_the_oracle(graphopt, tmp_path, model, size, passes):
    expectation = expectation_of(model, size)
    assert all(output.size for output in expectation.outputs)
    inputs = saved(model.feed(*size), tmp_path)

    report = graphopt("run", file_of(model), "--passes", passes, *inputs, "-o", tmp_path)

    assert expectation.mismatches([np.load(output["file"]) for output in report["outputs"]]) == []
