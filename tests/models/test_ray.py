"""The examples in docs/ray lose no item when a worker is killed."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from accuracy import relative_error
from catalog import EXPORTS, INPUT_NAME
from oracle import open_oracle

ITEMS = 400
# Ray asks the clouds' metadata addresses where it runs. Here it reaches nothing, and all ends with it.
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
WITH_A_FREE_BATCH = next(export for export in EXPORTS if export.path.name.startswith("mobilenet_v2.dynamic"))


@pytest.mark.usefixtures("exported")
@pytest.mark.parametrize("export", [WITH_A_FREE_BATCH], ids=["mobilenet_v2"])
@pytest.mark.parametrize("scenario", ["batch", "service"])
def test_no_item_is_lost_with_a_worker(scenario, export, tmp_path):
    if subprocess.run([*ISOLATED, "true"], check=False).returncode != 0:
        pytest.skip("it needs user namespaces")
    inputs = np.random.default_rng(0).standard_normal((ITEMS, 3, 224, 224), np.float32)
    np.save(tmp_path / "inputs.npy", inputs)
    script = Path(__file__).with_name("ray_scenarios.py")
    files = [export.path, tmp_path / "inputs.npy", tmp_path / "outputs.npy"]
    subprocess.run([*ISOLATED, sys.executable, script, scenario, *files], check=True, timeout=600)

    outputs = np.load(tmp_path / "outputs.npy")
    oracle = open_oracle(export.path)
    expected = [oracle.run(None, {INPUT_NAME: item[np.newaxis]})[0][0] for item in inputs]
    assert len(outputs) == ITEMS
    assert max(map(relative_error, outputs, expected)) < 1e-3
    assert relative_error(expected[0], expected[1]) > 1e-2, "a wrong order must show"
