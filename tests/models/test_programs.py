"""Packages that were written for ONNX Runtime, in an environment that lacks it."""

import numpy as np
import pytest

import programs
from published import UnavailableError


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_it_gives_the_same_results_on_graphopt(name):
    try:
        expected, _ = programs.run(name, on_graphopt=False)
    except UnavailableError as error:
        pytest.skip(str(error))
    results, _ = programs.run(name, on_graphopt=True)

    tolerance = 1e-3 if name == "Ultralytics" else 1e-4  # Its weights are seeded.
    for result, wanted in zip(results, expected, strict=True):
        assert result.shape == wanted.shape
        assert wanted.size > 0
        if wanted.dtype.kind == "f":
            assert np.linalg.norm(result - wanted) < tolerance * np.linalg.norm(wanted)
        else:
            assert np.array_equal(result, wanted)
