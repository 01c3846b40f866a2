import json
import os
import subprocess
from pathlib import Path

import onnx

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"


def graphopt(*arguments):
    done = subprocess.run(
        [os.environ["GRAPHOPT_CLI"], *arguments, "--json"], capture_output=True, text=True, check=False
    )
    assert done.returncode in (0, 1)
    assert all(line.startswith("graphopt: warning: ") for line in done.stderr.splitlines()), done.stderr
    return json.loads(done.stdout)


def failures_among(folders, *options):
    """What `graphopt test` says of each folder that fails, by its name."""
    tests = graphopt("test", *options, *folders)["tests"]
    assert len(tests) == len(folders)
    return {Path(test["path"]).name: test for test in tests if not test["passed"]}
