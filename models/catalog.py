"""Which models there are, and where their ONNX files go. Importing this needs no PyTorch."""

import os
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BIN_DIR = Path(os.environ.get("GRAPHOPT_BIN_DIR", ROOT / "build" / "release" / "bin"))
EXPORT_DIR = ROOT / "build" / "models"
EXPORTERS = ("torchscript", "dynamo")

INPUT_NAME = "images"
# Each file's metadata says under this key where its weights came from: a hub name, or SEEDED.
WEIGHTS_KEY = "weights"
SEEDED = "seeded"


@dataclass(frozen=True)
class Model:
    name: str
    side: int = 224
    is_detector: bool = False
    width: int | None = None  # Where it is not square.

    def input_shape(self, batch: int = 1) -> tuple[int, ...]:
        return (batch, 3, self.side, self.width or self.side)


MODELS = {
    model.name: model
    for model in (
        Model("yolov8n", side=640, is_detector=True),
        Model("googlenet"),
        Model("resnet50"),
        Model("resnet18"),
        Model("efficientnet_b0"),
        Model("mobilenet_v2"),
    )
}

# The cost model was not fitted on these, so they show how far its choices carry. Keep it that way.
HELD_OUT = {
    model.name: model
    for model in (Model("yolov8s", side=416, is_detector=True), Model("regnet_y_800mf", side=288))
}

# At the sizes of a vehicle's cameras.
WIDE = {
    model.name: model
    for model in (
        Model("yolov8n-1280x736", side=736, width=1280, is_detector=True),
        Model("lraspp_mobilenet_v3_large", side=512, width=1024),
    )
}


@dataclass(frozen=True)
class Export:
    """One ONNX file. A static one has batch 1; a dynamic one frees the batch, and a detector's size too."""

    model: Model
    exporter: str
    is_dynamic: bool = False

    @property
    def name(self) -> str:
        return f"{self.model.name}{'.dynamic' if self.is_dynamic else ''}.{self.exporter}"

    @property
    def path(self) -> Path:
        return EXPORT_DIR / f"{self.name}.onnx"


def exports_of(models: Iterable[Model]) -> list[Export]:
    return [
        Export(model, exporter, is_dynamic)
        for model in models
        for is_dynamic in (False, True)
        for exporter in EXPORTERS
    ]


EXPORTS = exports_of(MODELS.values())


def export_missing(exports: Iterable[Export]) -> None:
    """Exports in a child process, which takes PyTorch's threads and memory with it when it ends."""
    if missing := [export.name for export in exports if not export.path.exists()]:
        command = [sys.executable, str(ROOT / "models" / "export.py"), *missing]
        subprocess.run(command, stdout=sys.stderr, check=True)  # The caller's output may be JSON.
