"""A packed bundle runs by itself, and one that is too large is refused."""

import json
import os
import subprocess
import sys

import pytest

from gpu import machine, pack


def test_a_bundle_unpacks_runs_reports_and_cleans_up(tmp_path):
    stage, scratch = tmp_path / "stage", tmp_path / "scratch"
    scratch.mkdir()
    pack.stage_scripts(stage)
    tests = stage / "install" / "bin" / "gpu_tests"
    tests.parent.mkdir(parents=True)
    tests.write_text(
        '#!/bin/sh\ntest -f "$GRAPHOPT_GRAPHS_DIR/resnet18.txt" && echo "[       OK ] A.B (1 ms)"'
    )
    tests.chmod(0o755)
    pack.write_bundle(stage, tmp_path / "bundle.pyz")

    # This bundle lacks its model, which must fail that model alone.
    command = [sys.executable, "bundle.pyz", "--out=out", "--models=yolov8n", "--precisions=fp16", "--jobs=1"]
    done = subprocess.run(
        [*command, "--skip=sanitizer"],
        cwd=tmp_path,
        env={"TMPDIR": str(scratch)},
        capture_output=True,
        text=True,
    )

    assert done.returncode == 1, done.stderr
    assert done.stdout.strip() == (tmp_path / "out" / "report.md").read_text().strip()
    report = json.loads((tmp_path / "out" / "report.json").read_text())
    assert {part["name"]: part["status"] for part in report["parts"]} == {
        "sanitizer": "skipped",
        "yolov8n: the files": "failed",
        "gpu_tests": "passed",
        "cuda_gpu_tests": "skipped",
        "yolov8n: fp16 against the oracle": "skipped",
    }
    assert {entry["status"] for entry in report["heats"][0]["entries"].values()} == {"skipped"}
    assert "A.B" in (tmp_path / "out" / "logs.txt").read_text()
    assert list(scratch.glob("graphopt-gpu-*")) == []


def test_a_bundle_that_is_too_large_leaves_no_file(tmp_path):
    stage, out = tmp_path / "stage", tmp_path / "out"
    stage.mkdir()
    (stage / "noise").write_bytes(os.urandom(1 << 20))
    pack.write_bundle(stage, out / "bundle.pyz")

    with pytest.raises(pack.PackError, match=r"must stay under 1\.0 MiB"):
        pack.write_bundle(stage, out / "bundle.pyz", largest_bytes=1 << 20)
    assert list(out.iterdir()) == []


def test_pips_cudnn_comes_before_the_systems_libraries(tmp_path, monkeypatch):
    for folder in ("nvidia/cudnn/lib", "cuda/lib64"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "cuda"))
    monkeypatch.setenv("LD_LIBRARY_PATH", "/driver")

    assert machine.library_path([tmp_path]).split(":") == [
        str(tmp_path),
        str(tmp_path / "nvidia/cudnn/lib"),
        "/driver",
        str(tmp_path / "cuda/lib64"),
    ]
