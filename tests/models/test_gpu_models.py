"""The exported models on each GPU backend that starts here, against the oracle."""

import subprocess

import numpy as np
import onnx
import pytest

from catalog import EXPORTS
from images import seeded_images
from oracle import ask_oracle

pytestmark = pytest.mark.usefixtures("exported")


@pytest.fixture(params=["opencl", "cuda"])
def backend(request, bin_dir, tmp_path):
    probe = '<ir_version: 8, opset_import: ["": 17]> probe (float[4] x) => (float[4] y) { y = Relu(x) }'
    onnx.save(onnx.parser.parse_model(probe), tmp_path / "probe.onnx")
    command = [bin_dir / "graphopt", "inspect", tmp_path / "probe.onnx", "--backend", request.param]
    message = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    if "backend cannot start" in message or f"has no {request.param} backend" in message:
        pytest.skip(message.strip())
    return ["--backend", request.param]


@pytest.mark.parametrize("export", EXPORTS, ids=lambda export: export.name)
def test_runs_wholly_on_the_device_and_matches_the_oracle(graphopt, tmp_path, backend, export):
    shape = export.model.input_shape(2 if export.is_dynamic else 1)
    images = seeded_images(shape, seed=1)
    np.save(tmp_path / "images.npy", images)

    report = graphopt("run", export.path, *backend, "-i", tmp_path / "images.npy", "-o", tmp_path)
    outputs = [np.load(output["file"]) for output in report["outputs"]]
    assert ask_oracle(export, images).mismatches(outputs) == []

    inspection = graphopt("inspect", export.path, *backend, "--shape", "x".join(map(str, shape)))
    assert [step["op"] for step in inspection["plan"]["steps"] if not step["on_device"]] == ["Memcpy"]
    assert [inspection["device"][count] for count in ("uploads", "downloads", "recordings")] == [1, 1, 1]
