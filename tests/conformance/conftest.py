import os
import subprocess

import pytest

from verdicts import DATA


@pytest.fixture(scope="session", params=["reference", "cpu", "opencl"])
def backend(request):
    """OpenCL runs on whatever device it has, and is skipped without one."""
    if request.param == "opencl":
        model = DATA / "node" / "test_relu" / "model.onnx"
        command = [os.environ["GRAPHOPT_CLI"], "inspect", model, "--backend", "opencl:99"]
        messages = subprocess.run(command, capture_output=True, text=True, check=False).stderr
        if "there is no device 99" not in messages:
            pytest.skip(messages)
    return request.param
