"""What counts as the same output."""

import math
from collections.abc import Iterator

import numpy as np

from catalog import SEEDED, Model
from images import Array

_TRAINED_TOLERANCE = 1e-4
_SEEDED_TOLERANCE = 1e-3  # A deep network with seeded weights amplifies rounding.
_SMALLEST_SCALE = 1e-6  # Values smaller than this are judged by their absolute error.
_NEAR = 0.01  # Boxes that are further apart, relative to their coordinates, are different detections.
_FEWEST_RIGHT = 0.9


def tolerance_for(weights: str) -> float:
    return _SEEDED_TOLERANCE if weights == SEEDED else _TRAINED_TOLERANCE


def relative_error(actual: Array, expected: Array) -> float:
    """The L2 error over the L2 norm of `expected`; infinite where `actual` is not finite."""
    if not np.isfinite(actual).all():
        return math.inf
    exact = expected.astype(np.float64)
    scale = max(float(np.linalg.norm(exact)), _SMALLEST_SCALE * math.sqrt(exact.size))
    return float(np.linalg.norm(actual - exact)) / scale


def parts_of(model: Model, output: Array) -> dict[str, Array]:
    """Boxes are hundreds of pixels and scores are below 1, so one norm over both would not see the scores."""
    if model.is_detector:
        return {"boxes": output[:, :4], "scores": output[:, 4:]}
    return {"logits": output}


def mismatches(model: Model, actual: list[Array], expected: list[Array], tolerance: float) -> list[str]:
    """Describes each way in which `actual` is wrong. Every output, image and part is judged apart."""
    if _signature(actual) != _signature(expected):
        return [f"outputs are {_signature(actual)}, not {_signature(expected)}"]
    return [
        f"{place}: error {error:.1e} > {tolerance:.0e}"
        for place, error in _errors(model, actual, expected)
        if not error <= tolerance
    ]


def whole_mismatches(actual: list[Array], expected: list[Array], tolerance: float) -> list[str]:
    """The same where each output is judged as a whole. Integers must be equal."""
    if _signature(actual) != _signature(expected):
        return [f"outputs are {_signature(actual)}, not {_signature(expected)}"]
    return [
        f"output {index}: error {error:.1e}"
        for index, (got, wanted) in enumerate(zip(actual, expected, strict=True))
        if wanted.size
        and not (error := relative_error(got, wanted)) <= (tolerance if wanted.dtype.kind == "f" else 0)
    ]


def detection_errors(actual: list[Array], expected: list[Array], boxes: int) -> list[float]:
    """For each expected detection, its worst output's error against the unclaimed one that fits it best.

    Output `boxes` has four numbers for each detection, and the others have as many rows.
    """

    def rows_of(outputs: list[Array]) -> list[list[Array]]:
        axes = outputs[boxes].ndim - 1
        return list(map(list, zip(*(x.reshape(-1, *x.shape[axes:]) for x in outputs), strict=True)))

    def error_between(got: list[Array], wanted: list[Array]) -> float:
        pairs = zip(got, wanted, strict=True)
        return max(relative_error(a, b) if b.dtype.kind == "f" else float(np.any(a != b)) for a, b in pairs)

    found, errors = rows_of(actual), []
    is_claimed = np.zeros(len(found), bool)
    for wanted in rows_of(expected):
        distances = np.linalg.norm(actual[boxes].reshape(-1, 4) - wanted[boxes], axis=1)
        near = np.flatnonzero(~is_claimed & (distances <= _NEAR * np.linalg.norm(wanted[boxes])))
        error, best = min(((error_between(found[i], wanted), i) for i in near), default=(math.inf, None))
        if best is not None:
            is_claimed[best] = True
        errors.append(error)
    return errors


def detection_mismatches(
    actual: list[Array], expected: list[Array], boxes: int, tolerance: float
) -> list[str]:
    """Rounding may swap detections with close scores, or tip one over a threshold or a pixel's edge.

    So their order is free, and a few may differ. Each of the others is judged by itself.
    """
    axes = expected[boxes].ndim - 1
    if [(x.dtype, x.shape[axes:]) for x in actual] != [(x.dtype, x.shape[axes:]) for x in expected] or any(
        x.shape[:axes] != actual[boxes].shape[:axes] for x in actual
    ):
        return [f"outputs are {_signature(actual)}, not {_signature(expected)}"]
    if not all(np.isfinite(output).all() for output in actual):
        return ["an output is not finite"]
    right = sum(error <= tolerance for error in detection_errors(actual, expected, boxes))
    count = max(actual[boxes].size, expected[boxes].size) // 4
    return [] if right >= _FEWEST_RIGHT * count else [f"only {right} of {count} detections are right"]


def largest_error(model: Model, actual: list[Array], expected: list[Array]) -> float:
    """Of outputs with the right types and shapes."""
    return max(error for _, error in _errors(model, actual, expected))


def _errors(model: Model, actual: list[Array], expected: list[Array]) -> Iterator[tuple[str, float]]:
    for index, (actual_output, expected_output) in enumerate(zip(actual, expected, strict=True)):
        actual_parts = parts_of(model, actual_output)
        for part, expected_part in parts_of(model, expected_output).items():
            for image, error in enumerate(map(relative_error, actual_parts[part], expected_part)):
                yield f"output {index}, image {image}, {part}", error


def _signature(outputs: list[Array]) -> str:
    return ", ".join(f"{output.dtype}{list(output.shape)}" for output in outputs) or "none"
