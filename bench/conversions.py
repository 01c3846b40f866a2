"""Turns an ONNX file into the format of a peer that reads none, with that peer's own converter."""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

from worker_process import ContestantError


def _convert(command: list[str | Path], result: Path) -> Path:
    done = subprocess.run(command, cwd=result.parent, capture_output=True, check=False)
    if done.returncode != 0 or not result.exists():
        raise ContestantError(f"its converter fails, with status {done.returncode}")
    return result


def _to_ncnn(model: Path, shape: tuple[int, ...], folder: Path) -> Path:
    """pnnx writes beside its input, and would store the weights in 16 bits."""
    package = importlib.util.find_spec("pnnx")
    if package is None or package.origin is None:
        raise ContestantError("pnnx is not installed")
    shutil.copy(model, folder / "model.onnx")
    options = [f"inputshape=[{','.join(map(str, shape))}]", "fp16=0"]
    return _convert(
        [Path(package.origin).with_name("pnnx"), "model.onnx", *options], folder / "model.ncnn.param"
    )


def _to_mnn(model: Path, _shape: tuple[int, ...], folder: Path) -> Path:
    """The `mnnconvert` command wraps this module in usage reports."""
    call = "import sys, _tools; _tools.mnnconvert(sys.argv)"
    options = ["-f", "ONNX", "--modelFile", str(model), "--MNNModel", "model.mnn"]
    return _convert([sys.executable, "-c", call, *options], folder / "model.mnn")


CONVERSIONS = {"ncnn": _to_ncnn, "mnn": _to_mnn}
