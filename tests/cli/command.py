"""Runs the graphopt command, and holds it to its contract on exit status and streams."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

PROGRAM = Path(os.environ["GRAPHOPT_CLI"]).resolve()


def call(*arguments, status):
    done = subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, timeout=120, check=False)
    assert done.returncode == status, (done.stdout, done.stderr)
    # Strict decoding, so that every test also checks for valid UTF-8.
    return done.stdout.decode(), done.stderr.decode()


def graphopt(*arguments, status=0):
    """The results of a command that has nothing to complain about."""
    output, messages = call(*arguments, status=status)
    assert messages == ""
    return output


def graphopt_json(*arguments, status=0):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(graphopt(*arguments, "--json", status=status), parse_constant=refuse)


def failure(*arguments, status=1):
    """The message of a command that gives no results."""
    output, messages = call(*arguments, status=status)
    assert output == ""
    assert messages.startswith("graphopt: ")
    return messages


def first_output(model, *arguments):
    graphopt("run", model, *arguments, "--output-dir", "out")
    return np.load("out/output_0.npy")


def row_of(table, first_cell):
    """The words of the first line that starts with this cell."""
    return next(line.split() for line in table.splitlines() if line.startswith(first_cell + " "))


def viewer(name):
    """The path of another program that shows what graphopt writes. CI must have them all."""
    path = shutil.which(name)
    if path is None:
        give_up = pytest.fail if os.environ.get("GRAPHOPT_REQUIRE_VIEWERS") else pytest.skip
        give_up(f"{name} is not installed")
    return path
