"""The expected outputs: ONNX Runtime with its optimizer off."""

from dataclasses import dataclass

from accuracy import mismatches, tolerance_for
from catalog import INPUT_NAME, WEIGHTS_KEY, Export, Model
from images import Array
from telemetry import import_without_telemetry


@dataclass(frozen=True)
class Expectation:
    model: Model
    outputs: list[Array]
    tolerance: float

    def mismatches(self, actual: list[Array]) -> list[str]:
        return mismatches(self.model, actual, self.outputs, self.tolerance)


def ask_oracle(export: Export, images: Array) -> Expectation:
    onnxruntime = import_without_telemetry("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3  # Raw exports draw a warning for each unused initializer.
    session = onnxruntime.InferenceSession(export.path, options, providers=["CPUExecutionProvider"])
    weights = session.get_modelmeta().custom_metadata_map[WEIGHTS_KEY]
    return Expectation(export.model, session.run(None, {INPUT_NAME: images}), tolerance_for(weights))
