"""SmolLM2 in each form against the oracle, at every step of a forced text."""

import numpy as np
import onnx
import pytest

import decoders
import graphopt
from published import UnavailableError
from telemetry import import_without_telemetry

ROUND_ACTIVATIONS = ("int8", "genai-int4")


def obtain(form):
    try:
        return decoders.obtain(form)
    except UnavailableError as error:
        pytest.skip(str(error))


def logits_of(decoder):
    text = decoders.encode("The capital of France is Paris, and the capital of Italy is Rome.")
    steps = (text[:5], *np.split(text[5:], len(text) - 5))
    return np.concatenate([decoder.step(tokens) for tokens in steps])


def oracles_logits(path):
    ort = import_without_telemetry("onnxruntime")
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.x64quantprecision", "1")
    return logits_of(decoders.ByHand(ort.InferenceSession(path, options)))


def our_logits(path):
    yield logits_of(decoders.ByHand(graphopt.InferenceSession(path)))
    yield logits_of(decoders.WithState(graphopt.Session(path)))


def assert_close(logits, expected):
    assert (np.linalg.norm(logits - expected, axis=1) / np.linalg.norm(expected, axis=1)).max() < 1e-4
    assert np.array_equal(logits.argmax(axis=1), expected.argmax(axis=1))


def assert_matches(path):
    expected = oracles_logits(path)
    for logits in our_logits(path):
        assert_close(logits, expected)


@pytest.fixture(scope="module")
def unrounded_int4(tmp_path_factory):
    model = onnx.load(obtain("genai-int4"))
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 0
    path = tmp_path_factory.mktemp("int4") / "model.onnx"
    onnx.save(model, path)
    return path


@pytest.mark.parametrize("form", [form for form in decoders.FORMS if form not in ROUND_ACTIVATIONS])
def test_the_logits_match(form):
    assert_matches(obtain(form))


def test_the_logits_match_in_int4_with_float_activations(unrounded_int4):
    assert_matches(unrounded_int4)


@pytest.mark.parametrize("form", ["qdq4", "genai-int4"])
def test_narrow_weights_on_opencl(form, unrounded_int4):
    expected = oracles_logits(unrounded_int4 if form in ROUND_ACTIVATIONS else obtain(form))
    assert_close(logits_of(decoders.WithState(graphopt.Session(obtain(form), backend="opencl"))), expected)


@pytest.mark.parametrize("form", ROUND_ACTIVATIONS)
def test_rounded_activations_stray_as_far_as_the_oracles(form, unrounded_int4):
    # A last bit can move an activation by a whole step, so the oracle disagrees even with itself.
    exact = oracles_logits(obtain("plain") if form == "int8" else unrounded_int4)
    oracles_error = np.linalg.norm(oracles_logits(obtain(form)) - exact)
    for logits in our_logits(obtain(form)):
        assert np.linalg.norm(logits - exact) < 1.5 * oracles_error
