"""graphopt in ONNX Runtime's place: under existing packages, as its provider, and on classical models."""

import importlib
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import programs
from catalog import EXPORTS, export_missing
from effort import Effort
from images import seeded_images
from published import PUBLISHED
from tables import markdown_table
from telemetry import import_without_telemetry

_TURN_SECONDS = 0.05


def _in_turns(calls: Sequence[Callable[[], Any]], rounds: int) -> list[float]:
    """The median seconds of each call."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, own in zip(calls, times, strict=True):
            time.sleep(_TURN_SECONDS)  # The last one's threads spin.
            call()
            count, start = 0, time.perf_counter()
            while time.perf_counter() - start < _TURN_SECONDS:
                call()
                count += 1
            own.append((time.perf_counter() - start) / count)
    return [float(np.median(own)) for own in times]


def measure_programs(_bin_dir: Path, effort: Effort) -> str:
    rows = []
    for name in programs.PROGRAMS:
        turns = [
            [programs.run(name, ours, 5)[1] for ours in (False, True)] for _ in range(effort.camera_rounds)
        ]
        theirs, ours = np.median(turns, axis=0)
        rows.append([name, f"{1000 * theirs:.1f}", f"{1000 * ours:.1f}", f"{theirs / ours:.2f}"])
    return markdown_table(["Package", "ONNX Runtime, ms", "graphopt, ms", "Ratio"], rows)


def measure_provider(_bin_dir: Path, effort: Effort) -> str:
    ort, graphopt = import_without_telemetry("onnxruntime"), importlib.import_module("graphopt")
    yolo = next(each for each in EXPORTS if each.model.name == "yolov8n" and not each.is_dynamic)
    export_missing([yolo])
    bert = PUBLISHED["bert"]
    rows = []
    for name, path, arrays in (
        ("YOLOv8n", yolo.path, [seeded_images(yolo.model.input_shape(), seed=1)]),
        ("BERT-base at 128", bert.obtain(), bert.feed(1, 128)),
    ):
        options = ort.SessionOptions()
        importlib.import_module("graphopt.ort_provider").add_to(options)
        sessions = [
            ort.InferenceSession(path),
            graphopt.InferenceSession(path),
            ort.InferenceSession(path, options),
        ]
        feed = {info.name: array for info, array in zip(sessions[0].get_inputs(), arrays, strict=True)}
        times = _in_turns([partial(session.run, None, feed) for session in sessions], 2 * effort.rounds)
        rows.append([name, *(f"{1000 * each:.1f}" for each in times), f"{times[2] / times[1]:.2f}"])
    return markdown_table(
        ["Model", "ONNX Runtime, ms", "graphopt, ms", "As its provider, ms", "Of graphopt's time"], rows
    )


def measure_pipelines(_bin_dir: Path, effort: Effort) -> str:
    runtimes = (import_without_telemetry("onnxruntime"), importlib.import_module("graphopt"))
    rows = []
    for name, convert in importlib.import_module("pipelines").PIPELINES.items():
        converted = convert()
        sessions = [runtime.InferenceSession(converted.model) for runtime in runtimes]
        rows.append([name])
        for batch, unit in ((converted.rows[:1], 1e6), (converted.rows, 1e3)):
            calls = [partial(session.run, None, {"X": batch}) for session in sessions]
            theirs, ours = _in_turns(calls, effort.stream_rounds + 1)
            rows[-1] += [f"{unit * ours:.1f}", f"{theirs / ours:.2f}"]
    return markdown_table(["Model", "One row, µs", "Ratio", "10,000 rows, ms", "Ratio"], rows)
