"""graphopt under the name onnxruntime. tests/models has real packages."""

import subprocess
import sys

import pytest

from text_models import model

PROGRAM = """
import importlib.metadata, importlib.util, multiprocessing, subprocess, sys
{prologue}
import numpy as np
import onnxruntime as ort
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

def negated(session, number):
    return session.run(None, dict(x=np.full((1, 2), number, np.float32)))[0].tolist()

if __name__ == "__main__":
    assert importlib.util.find_spec("onnxruntime")
    assert importlib.metadata.version("onnxruntime") == ort.__version__
    assert issubclass(InvalidArgument, Exception)
    assert ort.get_available_providers()[-1] == "CPUExecutionProvider"
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply(negated, (ort.InferenceSession(sys.argv[1]), 3)))
"""


@pytest.mark.parametrize(
    ("start", "prologue"),
    [
        (["program.py"], "import graphopt; graphopt.replace_onnxruntime()"),
        (["-m", "graphopt.as_onnxruntime", "program.py"], ""),
        (["-m", "graphopt.as_onnxruntime", "-m", "program"], ""),
    ],
)
@pytest.mark.parametrize("is_installed", [False, True])
def test_a_program_and_its_children_get_graphopt(tmp_path, start, prologue, is_installed):
    (tmp_path / "model.onnx").write_bytes(model())
    (tmp_path / "program.py").write_text(PROGRAM.format(prologue=prologue))
    if is_installed:
        (tmp_path / "onnxruntime").mkdir()
        (tmp_path / "onnxruntime" / "__init__.py").write_text("raise SystemExit('the other one')")

    command = [sys.executable, *start, "model.onnx"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120, check=False)

    assert (result.stdout, result.stderr) == ("[[-3.0, -3.0]]\n", "")


def test_the_launcher_explains_itself():
    result = subprocess.run(
        [sys.executable, "-m", "graphopt.as_onnxruntime"], capture_output=True, text=True, check=False
    )
    assert (result.returncode, "usage:" in result.stderr) == (2, True)
