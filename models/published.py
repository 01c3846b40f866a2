"""Text, speech and detection models, with inputs of several sizes. Importing this needs no PyTorch."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from catalog import EXPORT_DIR, EXPORTERS, ROOT, SEEDED
from hub import fetch
from images import seeded_images

Size = tuple[int, ...]
Feed = list[NDArray[Any]]  # In the model's order.

_MINILM_IN_PYTORCH = "sentence-transformers/all-MiniLM-L6-v2"


def _tokens(size: Size, vocabulary: int) -> NDArray[np.int64]:
    return np.random.default_rng(size).integers(3, vocabulary, size, dtype=np.int64)


def sentences(batch: int, length: int) -> Feed:
    """All but the first are padded at their ends."""
    lengths = length - np.arange(batch) * length // (batch + 1)
    mask = (np.arange(length) < lengths[:, np.newaxis]).astype(np.int64)
    return [_tokens((batch, length), 30000) * mask, mask, np.zeros_like(mask)]


def _phonemes(length: int) -> Feed:
    """The scales are those of the noise, of the durations, and of the noise in the durations."""
    return [_tokens((1, length), 130), np.array([length]), np.array([0, 1, 0], dtype=np.float32)]


def _photos(batch: int, height: int, width: int) -> Feed:
    return [seeded_images((batch, 3, height, width), seed=1)]


def _raw_photo(height: int, width: int) -> Feed:
    """For a model that normalizes its input itself."""
    return [0.45 + 0.225 * seeded_images((1, 3, height, width), seed=1)[0]]


def _speech(batch: int, length: int) -> Feed:
    features = np.random.default_rng(1).normal(0, 0.5, (batch, 80, 3000)).astype(np.float32)
    return [features, _tokens((batch, length), 50000)]


def _noise(*shape: int) -> Feed:
    return [np.random.default_rng(1).standard_normal(shape, dtype=np.float32)]


def _continuation(
    batch: int, length: int, past: int, layers: int = 6, heads: int = 12, vocabulary: int = 50000
) -> Feed:
    random = np.random.default_rng(1)
    cache = [random.normal(0, 0.5, (batch, heads, past, 64)).astype(np.float32) for _ in range(2 * layers)]
    return [_tokens((batch, length), vocabulary), np.ones((batch, past + length), dtype=np.int64), *cache]


class UnavailableError(Exception):
    """The hub cannot be reached, or lacks the model."""


@dataclass(frozen=True)
class Published:
    name: str
    weights: str  # A hub name, or SEEDED.
    feed: Callable[..., Feed]
    sizes: tuple[Size, ...]  # The arguments of `feed`. The benchmark takes the first.
    onnx_file: str | None = None  # For a model that the hub has as ONNX.
    exporter: str = "dynamo"
    opset: int | None = None  # None leaves it to the exporter.
    suffix: str = ""  # After its name, in a report.
    tolerance: float | None = None  # None leaves it to the kind of weights.
    boxes: int | None = None  # The output with the boxes, for a model that ranks its detections.

    @property
    def file_name(self) -> str:
        return f"{self.name}.{self.exporter}.{self.opset}" if self.opset else self.name

    @property
    def export_path(self) -> Path:
        return EXPORT_DIR / f"{self.file_name}.onnx"

    def obtain(self) -> Path:
        """Fetches the file, or exports it in a child process."""
        if self.onnx_file:
            if path := fetch(self.weights, self.onnx_file):
                return path
        elif self.export_path.exists():
            return self.export_path
        elif self.weights == SEEDED or fetch(self.weights, "config.json"):
            command = [sys.executable, str(ROOT / "models" / "export_published.py"), self.file_name]
            subprocess.run(command, stdout=sys.stderr, check=True)
            return self.export_path
        raise UnavailableError(f"{self.weights} cannot be fetched")


PUBLISHED = {
    model.name: model
    for model in (
        Published(
            "minilm", "Xenova/all-MiniLM-L6-v2", sentences, ((1, 128), (1, 1), (3, 41)), "onnx/model.onnx"
        ),
        Published("bert", "google-bert/bert-base-uncased", sentences, ((1, 128), (2, 19))),
        Published(
            "piper",
            "rhasspy/piper-voices",
            _phonemes,
            ((60,), (9,), (121,)),
            "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
        ),
        Published("vit", "google/vit-base-patch16-224", _photos, ((1, 224, 224), (3, 224, 224))),
        Published("detr", "facebook/detr-resnet-50", _photos, ((1, 480, 640), (2, 225, 333))),
        Published("whisper", "openai/whisper-tiny", _speech, ((1, 16), (2, 3))),
        Published("distilgpt2", "distilbert/distilgpt2", _continuation, ((1, 1, 63), (1, 9, 0), (2, 3, 17))),
        Published("yolov8n_nms", SEEDED, _photos, ((1, 640, 640), (1, 352, 608))),
        Published("rtdetr", SEEDED, _photos, ((1, 640, 640),), exporter="torchscript", opset=17, boxes=1),
        Published("maskrcnn", SEEDED, _raw_photo, ((480, 640),), exporter="torchscript", opset=17, boxes=0),
        Published(
            "cspdarknet53", SEEDED, _photos, ((1, 416, 416), (2, 160, 224)), exporter="torchscript", opset=17
        ),
        Published("convnext", SEEDED, _photos, ((1, 224, 224),), exporter="torchscript", opset=17),
        Published(
            "wav2vec2_features", SEEDED, _noise, ((1, 32000), (2, 4321)), exporter="torchscript", opset=17
        ),
        Published("unet3d", SEEDED, _noise, ((1, 1, 32, 64, 64),), exporter="torchscript", opset=17),
        Published("minilm-float16", _MINILM_IN_PYTORCH, sentences, ((1, 128), (3, 41)), tolerance=1e-2),
    )
}

# decoders.py makes its other forms.
SMOLLM2 = Published(
    "smollm2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    partial(_continuation, layers=30, heads=3, vocabulary=49000),
    ((1, 1, 63),),
)

# The benchmark takes these at several lengths.
TEXT_ENCODERS = ("minilm", "bert")
AT_LENGTHS = {
    f"{name}-{length}": replace(PUBLISHED[name], sizes=((1, length),), suffix=f"-{length}")
    for name in TEXT_ENCODERS
    for length in (16, 128, 384)
}

# One network, as each exporter spells it before and after ONNX had LayerNormalization and Gelu.
SPELLINGS = [
    replace(model, exporter=exporter, opset=opset)
    for model in (
        replace(PUBLISHED["minilm"], weights=_MINILM_IN_PYTORCH, onnx_file=None),
        PUBLISHED["bert"],
        PUBLISHED["vit"],
    )
    for exporter in EXPORTERS
    for opset in (14, 20)
]
