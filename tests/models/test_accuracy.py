"""The comparison that the model tests and the benchmark rely on notices what it must."""

import numpy as np
import pytest

from accuracy import mismatches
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
