"""The comparison that the model tests and the benchmark rely on notices what it must."""

import numpy as np
import pytest

from accuracy import detection_mismatches, mismatches
from catalog import MODELS

TOLERANCE = 1e-3


@pytest.fixture
def detections():
    output = np.random.default_rng(0).random((3, 84, 100), np.float32)
    output[:, :4] *= 640
    return output


def judge(actual, expected):
    return mismatches(MODELS["yolov8n"], actual, expected, TOLERANCE)


def test_rounding_is_accepted(detections):
    assert judge([detections * np.float32(1 + TOLERANCE / 2)], [detections]) == []


@pytest.mark.parametrize("factor", [1 + 1.5 * TOLERANCE, np.nan, np.inf])
def test_one_images_scores_cannot_hide_behind_boxes_or_other_images(detections, factor):
    wrong = detections.copy()
    wrong[2, 4:] *= factor

    (mismatch,) = judge([wrong], [detections])

    assert "image 2, scores" in mismatch


def test_shape_type_and_number_of_outputs_must_be_equal(detections):
    assert judge([detections[:1]], [detections])
    assert judge([detections.astype(np.float64)], [detections])
    assert judge([], [detections])


def test_zeros_are_judged_by_absolute_error(detections):
    zeros = np.zeros_like(detections)

    assert judge([zeros + np.float32(1e-12)], [zeros]) == []
    assert judge([zeros + np.float32(1e-6)], [zeros])


@pytest.fixture
def ranked():
    """Boxes, labels and masks."""
    random = np.random.default_rng(0)
    return [640 * random.random((20, 4), np.float32), np.arange(20), random.random((20, 8, 8), np.float32)]


def test_ranked_detections_may_swap_places_and_one_may_miss_the_cut(ranked):
    assert detection_mismatches([output[:0:-1] for output in ranked], ranked, 0, TOLERANCE) == []


@pytest.mark.parametrize("output", range(3))
def test_each_output_of_a_ranked_detection_counts(ranked, output):
    wrong = [each.copy() for each in ranked]
    wrong[output][:3] += 2

    assert detection_mismatches(wrong, ranked, 0, TOLERANCE) == ["only 17 of 20 detections are right"]


@pytest.mark.parametrize("kept", [[], [0] * 20, [*range(20), *range(5)]], ids=["none", "repeats", "extras"])
def test_ranked_detections_must_match_one_to_one(ranked, kept):
    assert detection_mismatches([output[kept] for output in ranked], ranked, 0, TOLERANCE)
