"""Classical models from their converters, against the oracle."""

import numpy as np
import pytest

import graphopt
from pipelines import PIPELINES
from telemetry import import_without_telemetry

ort = import_without_telemetry("onnxruntime")


def as_array(output):
    return np.array([list(row.values()) for row in output]) if isinstance(output, list) else output


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", PIPELINES)
def test_it_matches_the_oracle(name):
    converted = PIPELINES[name]()
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = (
        1  # With more, it sums the trees in another order, which breaks ties otherwise.
    )
    oracle, session = (
        ort.InferenceSession(converted.model, options),
        graphopt.InferenceSession(converted.model),
    )
    assert [output.type for output in session.get_outputs()] == [
        output.type for output in oracle.get_outputs()
    ]

    for rows in (converted.rows[:1], converted.rows[:1003]):
        for result, wanted in zip(session.run(None, {"X": rows}), oracle.run(None, {"X": rows}), strict=True):
            if isinstance(wanted, list):
                assert result[0].keys() == wanted[0].keys()
            result, wanted = as_array(result), as_array(wanted)
            assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
            if wanted.dtype.kind == "f":
                assert np.linalg.norm(result - wanted) < 1e-4 * np.linalg.norm(wanted)
            else:
                assert np.array_equal(result, wanted)
