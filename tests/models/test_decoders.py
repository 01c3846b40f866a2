"""SmolLM2 in each form against the oracle, at every step of a forced text."""

import numpy as np
import pytest

import decoders
import graphopt
from published import UnavailableError
from telemetry import import_without_telemetry

# Where activations are rounded to int8, a last bit can move one by a whole step.
TOLERANCES = {"int8": 0.15, "genai-int4": 0.03}


@pytest.mark.parametrize("form", decoders.FORMS)
def test_the_logits_match(form):
    try:
        path = decoders.obtain(form)
    except UnavailableError as error:
        pytest.skip(str(error))
    ort = import_without_telemetry("onnxruntime")
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.x64quantprecision", "1")
    oracle = decoders.ByHand(ort.InferenceSession(path, options))
    ours = decoders.ByHand(graphopt.InferenceSession(path))
    stateful = decoders.WithState(graphopt.Session(path))

    text = decoders.encode("The capital of France is Paris, and the capital of Italy is Rome.")
    for tokens in (text[:5], *np.split(text[5:], len(text) - 5)):
        expected = oracle.step(tokens)
        for logits in (ours.step(tokens), stateful.step(tokens)):
            errors = np.linalg.norm(logits - expected, axis=1) / np.linalg.norm(expected, axis=1)
            assert errors.max() < TOLERANCES.get(form, 1e-4)
            assert form in TOLERANCES or logits[-1].argmax() == expected[-1].argmax()
