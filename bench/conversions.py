"""Converts an ONNX file for a peer that reads none, with that peer's own converter. Results are reused."""

import hashlib
import importlib.metadata
import importlib.util
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from catalog import EXPORT_DIR
from images import Array
from worker_process import ConversionError

_LINK = "model.onnx"  # To the model, in the folder where the converter runs: pnnx writes beside its input.


def _convert(package: str, model: Path, command: list[str], result_name: str) -> Path:
    """A failure is remembered too, since it can take as long as a success."""
    key = (importlib.metadata.version(package), str(model), model.stat().st_mtime_ns, command)
    folder = EXPORT_DIR / "converted" / f"{package}-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}"
    result, status = folder / result_name, folder / "status"
    if not status.exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _LINK).unlink(missing_ok=True)
        (folder / _LINK).symlink_to(model.resolve())
        done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
        for byproduct in folder.glob("*"):
            if not byproduct.name.startswith(result.stem + ".") or byproduct.suffix == ".onnx":
                byproduct.unlink()
        status.write_text(str(done.returncode))
    if status.read_text() != "0" or not result.exists():
        raise ConversionError(f"{package} cannot convert {model}")
    return result


def _to_ncnn(model: Path, feed: Sequence[Array]) -> Path:
    package = importlib.util.find_spec("pnnx")
    if package is None or package.origin is None:
        raise ConversionError("pnnx is not installed")
    shapes = (f"[{','.join(map(str, x.shape))}]{x.dtype.kind}{8 * x.itemsize}" for x in feed)
    pnnx = str(Path(package.origin).with_name("pnnx"))
    # By default it stores the weights in 16 bits.
    return _convert(
        "pnnx", model, [pnnx, _LINK, f"inputshape={','.join(shapes)}", "fp16=0"], "model.ncnn.param"
    )


def _to_mnn(model: Path, _feed: Sequence[Array]) -> Path:
    """The `mnnconvert` command wraps this module in usage reports."""
    call = "import sys, _tools; _tools.mnnconvert(sys.argv)"
    options = ["-f", "ONNX", "--modelFile", _LINK, "--MNNModel", "model.mnn"]
    options += ["--useGeluApproximation", "0"]  # By default it replaces Erf, and misses the tolerance.
    return _convert("mnn", model, [sys.executable, "-c", call, *options], "model.mnn")


CONVERSIONS = {"ncnn": _to_ncnn, "mnn": _to_mnn}
