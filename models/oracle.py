"""The expected outputs: ONNX Runtime with its optimizer off."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from accuracy import (
    detection_errors,
    detection_mismatches,
    largest_error,
    mismatches,
    relative_error,
    tolerance_for,
    whole_mismatches,
)
from catalog import INPUT_NAME, WEIGHTS_KEY, Export, Model
from images import Array
from published import Published
from telemetry import import_without_telemetry


@dataclass(frozen=True)
class Expectation:
    model: Model
    outputs: list[Array]
    tolerance: float

    @property
    def batch(self) -> int:
        return len(self.outputs[0])

    def mismatches(self, actual: list[Array]) -> list[str]:
        return mismatches(self.model, actual, self.outputs, self.tolerance)

    def error_of(self, actual: list[Array]) -> float:
        return largest_error(self.model, actual, self.outputs)


@dataclass(frozen=True)
class WholeExpectation:
    outputs: list[Array]
    tolerance: float
    batch: int = 1  # Times are for a whole run.

    def mismatches(self, actual: list[Array]) -> list[str]:
        return whole_mismatches(actual, self.outputs, self.tolerance)

    def error_of(self, actual: list[Array]) -> float:
        return max(map(relative_error, actual, self.outputs))


@dataclass(frozen=True)
class DetectionExpectation(WholeExpectation):
    boxes: int = 0  # The index of that output.

    def mismatches(self, actual: list[Array]) -> list[str]:
        return detection_mismatches(actual, self.outputs, self.boxes, self.tolerance)

    def error_of(self, actual: list[Array]) -> float:
        return median(detection_errors(actual, self.outputs, self.boxes))


def open_oracle(path: Path) -> Any:
    onnxruntime = import_without_telemetry("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3  # Raw exports draw a warning for each unused initializer.
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def ask_oracle(export: Export, images: Array) -> Expectation:
    session = open_oracle(export.path)
    weights = session.get_modelmeta().custom_metadata_map[WEIGHTS_KEY]
    return Expectation(export.model, session.run(None, {INPUT_NAME: images}), tolerance_for(weights))


def ask_oracle_about(path: Path, weights: str, feed: Sequence[Array]) -> WholeExpectation:
    session = open_oracle(path)
    named = {info.name: tensor for info, tensor in zip(session.get_inputs(), feed, strict=True)}
    return WholeExpectation(session.run(None, named), tolerance_for(weights))


def ask_oracle_about_published(model: Published, feed: Sequence[Array]) -> WholeExpectation:
    whole = ask_oracle_about(model.obtain(), model.weights, feed)
    tolerance = model.tolerance or whole.tolerance
    if model.boxes is None:
        return WholeExpectation(whole.outputs, tolerance)
    return DetectionExpectation(whole.outputs, tolerance, boxes=model.boxes)
