import re
import subprocess
from pathlib import Path

import pytest

from command import PROGRAM, failure, graphopt, graphopt_json, row_of

COMMANDS = [
    "run",
    "test",
    "inspect",
    "passes",
    "bench",
    "profile",
    "tune",
    "select-passes",
    "optimize",
    "quantize",
    "compile",
    "verify",
]


def test_version():
    assert re.fullmatch(r"graphopt \d+\.\d+\.\d+\n", graphopt("--version"))


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_in_the_help_is_documented(command):
    documentation = "".join(
        (Path(__file__).parents[2] / "docs" / page).read_text() for page in ("cli.md", "options.md")
    )
    options = set(re.findall(r"--[a-z-]+", graphopt(command, "--help")))
    assert command in graphopt("--help")
    assert "--json" in options
    assert options <= set(re.findall(r"--[a-z-]+", documentation))


@pytest.mark.parametrize(
    ("command_line", "cause"),
    [
        ("", "no command"),
        ("walk model.onnx", '"walk"'),
        ("run", "MODEL"),
        ("test", "DIR"),
        ("passes extra", "extra"),
        ("run m.onnx --colour", "--colour"),
        ("run m.onnx --input", "--input"),
        ("run m.onnx --output-format csv", "npy or pb"),
        ("run m.onnx --resize fit", "letterbox"),
        ("run m.onnx --mean 1,2", "--mean"),
        ("run m.onnx --scale 1/0", "--scale"),
        ("run m.onnx --crop-fraction 1.5", "--crop-fraction"),
        ("run m.onnx --antialias --no-antialias", "antialias"),
        ("inspect m.onnx --backend tpu", '"tpu"'),
        ("inspect m.onnx --backend cuda:x", '"cuda:x"'),
        ("inspect m.onnx --threads -1", "--threads"),
        ("inspect m.onnx --threads two", "--threads"),
        ("inspect m.onnx --threads 99999999999", "--threads"),
        ("inspect m.onnx --precision int3", "float32"),
        ("inspect m.onnx --passes ConvBNFusion,Magic", "Magic"),
        ("inspect m.onnx --enable Magic", "Magic"),
        ("inspect m.onnx --disable ConvBnFuson", "ConvBNFusion"),
        ("inspect m.onnx --shape x=1x", "--shape"),
        ("inspect m.onnx --shape x=1,3", "1x3x640x640"),
        ("inspect m.onnx --shape x=-1x3", "--shape"),
        ("inspect m.onnx --dim 4", "--dim"),
        ("inspect m.onnx --backend cpu:1", '"cpu:1"'),
        ("inspect m.onnx --max-cached-plans 0", "--max-cached-plans"),
        ("inspect m.onnx --force-algorithm fft --forbid-algorithm FFT", "both forced and forbidden"),
        ("optimize m.onnx -o out.onnx --tune", "--tune"),
        ("test folder --rtol -1", "--rtol"),
        ("test folder --disable Magic", "Magic"),
        ("bench m.onnx --runs 0", "--runs"),
        ("bench m.onnx --seconds nan", "--seconds"),
        ("bench m.onnx --runs 1 --seconds 1", "--seconds"),
        ("profile m.onnx --runs 0", "--runs"),
        ("select-passes m.onnx --objective speed", "composite"),
        ("select-passes m.onnx --expected-runs 5", "--objective total"),
        ("select-passes m.onnx --objective composite --compile-weight -1", "--compile-weight"),
        ("select-passes m.onnx --frames folder --input x.npy", "--frames"),
    ],
)
def test_wrong_usage_is_found_before_any_file_is_opened(command_line, cause):
    assert cause in failure(*command_line.split(), status=2)


def test_passes_are_listed_alike_in_both_formats():
    passes = graphopt_json("passes")
    table = graphopt("passes")
    assert "ConvBNFusion" in [entry["name"] for entry in passes]
    for entry in passes:
        assert list(entry) == ["name", "aliases", "stage", "default", "description"]
        assert row_of(table, entry["name"])[1:3] == [entry["stage"], "on" if entry["default"] else "off"]
        assert all(alias in table for alias in entry["aliases"])


def test_lost_results_are_a_failure():
    with Path("/dev/full").open("w") as full_disk:
        done = subprocess.run([PROGRAM, "passes"], stdout=full_disk, stderr=subprocess.PIPE, check=False)
    assert done.returncode == 1
    assert b"cannot write" in done.stderr
