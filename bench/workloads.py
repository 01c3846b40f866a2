"""What a race is run on: a file, its inputs, and the outputs that they must give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from catalog import HELD_OUT, MODELS, SEEDED, WIDE, Export, Model, export_missing
from images import Array, seeded_images
from oracle import Expectation, WholeExpectation, ask_oracle, ask_oracle_about, ask_oracle_about_published
from published import AT_LENGTHS, PUBLISHED, TEXT_ENCODERS, Published
from quantized import QUANTIZED, Quantized

# Rounding takes another course in each engine, so a quantized model is held to the float32 one: its error may
# be this many times the oracle's.
_QUANTIZED_SLACK = 1.25

Raced = Model | Published | Quantized

ALL_THREADS = 0
# The performance page's rows.
BENCHMARKED: dict[str, Raced] = {
    **MODELS,
    **HELD_OUT,
    **WIDE,
    **AT_LENGTHS,
    **{name: model for name, model in PUBLISHED.items() if name not in TEXT_ENCODERS},
    **QUANTIZED,
}


@dataclass(frozen=True)
class Workload:
    path: Path
    feed: Sequence[Array]
    expectation: Expectation | WholeExpectation


def quantized_workload(source: Workload, path: Path) -> Workload:
    """For the file at `path`, which is the model of `source` in 8 bits."""
    error = source.expectation.error_of(ask_oracle_about(path, SEEDED, source.feed).outputs)
    return Workload(path, source.feed, replace(source.expectation, tolerance=_QUANTIZED_SLACK * error))


@cache
def workload_of(model: Raced, exporter: str, batch: int) -> Workload:
    if isinstance(model, Quantized):
        return quantized_workload(workload_of(model.source, exporter, batch), model.obtain(exporter))
    if isinstance(model, Published):
        path, feed = model.obtain(), model.feed(*model.sizes[0])
        return Workload(path, feed, ask_oracle_about_published(model, feed))
    export = Export(model, exporter, is_dynamic=batch > 1)
    export_missing([export])
    images = seeded_images(model.input_shape(batch), seed=1)
    return Workload(export.path, [images], ask_oracle(export, images))


def save_feed(feed: Sequence[Array], folder: Path) -> Path:
    """As a worker reads it."""
    folder.mkdir()
    for index, tensor in enumerate(feed):
        np.save(folder / f"input_{index}.npy", tensor)
    return folder
