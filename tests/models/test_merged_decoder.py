"""Whisper-tiny's decoder as it is published, with an If on its first step, against the oracle."""

import numpy as np
import pytest

import graphopt
from hub import fetch
from oracle import open_oracle

START = [50258, 50259, 50359, 50363]  # A transcript, in English, without timestamps.
STEPS = [START, *([token] for token in (440, 1702, 6292, 21026, 16704, 670, 264, 14847, 3000, 13))]
AUDIO = np.random.default_rng(1).normal(size=(1, 1500, 384)).astype(np.float32)


def feed(tokens):
    return {
        "input_ids": np.array([tokens]),
        "encoder_hidden_states": AUDIO,
        "use_cache_branch": np.array([tokens is not START]),
    }


def by_hand(session):
    pasts = [info.name for info in session.get_inputs() if info.name.startswith("past")]
    cache = {name: np.zeros((1, 6, 0, 64), np.float32) for name in pasts}
    for tokens in STEPS:
        outputs = ["logits", *(name.replace("past_key_values", "present") for name in pasts)]
        logits, *presents = session.run(outputs, feed(tokens) | cache)
        cache |= {name: present for name, present in zip(pasts, presents, strict=True) if present.size > 0}
        yield logits[0]


def with_state(session):
    state = session.make_state()
    for tokens in STEPS:
        yield session.run(feed(tokens), state=state)[0][0]


@pytest.mark.parametrize(
    ("drive", "load"), [(by_hand, graphopt.InferenceSession), (with_state, graphopt.Session)]
)
def test_the_logits_match(drive, load):
    path = fetch("Xenova/whisper-tiny", "onnx/decoder_model_merged.onnx")
    if path is None:
        pytest.skip("Xenova/whisper-tiny cannot be fetched")

    logits = np.concatenate(list(drive(load(path))))

    expected = np.concatenate(list(by_hand(open_oracle(path))))
    assert (np.linalg.norm(logits - expected, axis=1) / np.linalg.norm(expected, axis=1)).max() < 1e-4
    assert np.array_equal(logits.argmax(axis=1), expected.argmax(axis=1))
