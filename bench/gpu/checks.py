"""Makes each model, and compares the installed program's outputs with the oracle's."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from accuracy import largest_error
from catalog import Model
from gpu import contents
from gpu.outcomes import NotPassedError, Status
from gpu.processes import Job
from gpu.setting import Setting
from images import Array, seeded_images
from oracle import Expectation, ask_oracle

_REDUCED_TOLERANCE = 1e-2  # For fp16 and TF32, which both keep 11 bits of each operand.


def make(name: str, setting: Setting, threads: int, deadline: float) -> str:
    if name == contents.CARRIED_MODEL.name:
        return "in the bundle"
    command = [sys.executable, "-m", "gpu.make_model", name]
    setting.launcher.run(Job(f"make {name}", command, {"OMP_NUM_THREADS": str(threads)}), deadline)
    return "made"


def prepare(model: Model, setting: Setting, threads: int, deadline: float) -> Expectation:
    make(model.name, setting, threads, deadline)
    images = seeded_images(model.input_shape(), seed=1)
    np.save(setting.images_file(model), images)
    return ask_oracle(contents.export_of(model), images)


def in_precision(expectation: Expectation, precision: str) -> Expectation:
    return expectation if precision == "fp32" else replace(expectation, tolerance=_REDUCED_TOLERANCE)


def judge(outputs: list[Array], expectation: Expectation) -> float:
    """The error of outputs that are right."""
    if mismatches := expectation.mismatches(outputs):
        raise NotPassedError(Status.FAILED, "; ".join(mismatches))
    return largest_error(expectation.model, outputs, expectation.outputs)


def check_outputs(expectation: Expectation, precision: str, setting: Setting, deadline: float) -> str:
    """From the host's memory and back to it. This also fills the cache that the benchmark loads from."""
    model = expectation.model
    folder = setting.work_dir / f"{model.name}-{precision}"
    command: list[str | Path] = [
        *(contents.program("graphopt"), "run", contents.export_of(model).path),
        *("--input", setting.images_file(model), "--output-dir", folder),
        *setting.graphopt_options(precision),
    ]
    setting.launcher.run(Job(f"run {model.name} {precision}", command, setting.environment), deadline)
    expectation = in_precision(expectation, precision)
    error = judge([np.load(file) for file in sorted(folder.glob("output_*.npy"))], expectation)
    return f"error {error:.1e}, at most {expectation.tolerance:.0e}"
