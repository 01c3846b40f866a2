"""graphopt compile, --frame, and a compiled file in the place of a model."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

import tiny_models
from command import call, failure, first_output, graphopt, graphopt_json

# conv_block(batch="N") with its weights outside, by the first release: compile --threads 1 --shape 2x3x8x8
# --disable ConvBNFusion --extra-output c. Every later release must open it.
FORMAT_ONE = Path(__file__).with_name("format-1.graphopt")

X = tiny_models.random(2, 3, 8, 8)


def compiled(*arguments, batch=2):
    graphopt("compile", tiny_models.conv_block(batch), "-o", "model.graphopt", "--threads", 1, *arguments)
    return "model.graphopt"


def run_with_warning(model, *arguments):
    _, warning = call("run", model, "-i", tiny_models.npy("x.npy", X), "-o", "out", *arguments, status=0)
    np.testing.assert_allclose(
        np.load("out/output_0.npy"), tiny_models.conv_block_result(X), rtol=1e-4, atol=1e-5
    )
    return warning


def test_gives_the_models_bits_without_the_model():
    model = compiled("--disable", "ConvBNFusion")
    x = ("--input", tiny_models.npy("x.npy", X))
    expected = first_output("model.onnx", *x, "--threads", 1, "--disable", "ConvBNFusion")
    Path("model.onnx").unlink()
    Path(model).chmod(0o444)

    np.testing.assert_array_equal(first_output(model, *x, "--no-recompile"), expected)
    assert graphopt_json("inspect", model)["cache"] == "compiled file"


def test_holds_tuned_choices_and_shapes():
    model = compiled("--tune", "--shape", "2x3x8x8", batch="N")
    steps = graphopt_json("inspect", model, "--shape", "2x3x8x8", "--no-recompile")["plan"]["steps"]
    assert {step["choice"] for step in steps if step["algorithm"]} == {"tuned"}
    assert run_with_warning(model) == ""


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [(("--threads", 2), "threads = 1, not 2"), (("--backend", "reference"), "other options")],
)
def test_is_recompiled_or_refused_where_it_does_not_fit(arguments, reason):
    model = compiled()
    assert reason in run_with_warning(model, *arguments)
    assert reason in failure("inspect", model, "--no-recompile", *arguments)


def test_is_recompiled_for_other_vectors(monkeypatch):
    model = compiled()
    machine = graphopt_json("compile", model, "-o", "again.graphopt")["machine"]
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    if graphopt_json("compile", model, "-o", "again.graphopt")["machine"] == machine:
        pytest.skip("it needs AVX-512")
    assert f'is compiled for "{machine}"' in run_with_warning(model)


def test_format_one_opens_whole():
    assert "another build of graphopt" in run_with_warning(FORMAT_ONE)
    assert np.load("out/output_1.npy").shape == (2, 16, 8, 8)
    passes = json.loads(call("inspect", FORMAT_ONE, "--json", status=0)[0])["passes"]
    assert not next(entry for entry in passes if entry["name"] == "ConvBNFusion")["enabled"]
    assert "another build" in failure("inspect", FORMAT_ONE, "--no-recompile")


def test_holds_external_data():
    Path("source").mkdir()
    model = onnx.load(tiny_models.conv_block(2))
    onnx.save(model, "source/model.onnx", save_as_external_data=True, location="data", size_threshold=0)
    assert "own files" in failure("compile", "source/model.onnx", "-o", "source/data")
    graphopt("compile", "source/model.onnx", "-o", "model.graphopt", "--threads", 1)
    shutil.rmtree("source")
    assert "recompiled" in run_with_warning("model.graphopt", "--threads", 2)


@pytest.mark.parametrize(
    "command",
    [
        ("bench", "--runs", 1),
        ("profile", "--runs", 1, "--report", "report.html"),
        ("verify",),
        ("tune",),
        ("optimize", "-o", "again.onnx"),
        ("select-passes", "--passes", "MemoryReuse", "--objective", "compile"),
    ],
    ids=lambda command: command[0],
)
def test_any_command_takes_it(command):
    output, _ = call(command[0], compiled(), *command[1:], "--json", status=0)
    assert json.loads(output)


@pytest.mark.parametrize("arguments", [(), ("--threads", 2)], ids=["mapped", "recompiled"])
def test_damage_anywhere_is_an_error(arguments):
    whole = Path(compiled()).read_bytes()
    for place in [33, 41, 50, *range(64, len(whole), len(whole) // 25), len(whole) - 1]:
        Path("damaged").write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        message = failure("inspect", "damaged", *arguments)
        assert "is damaged" in message or "is cut short" in message
    for length in (35, 64, len(whole) - 1):
        Path("short").write_bytes(whole[:length])
        assert "cut short" in failure("inspect", "short", *arguments)


def test_a_later_format_is_named():
    Path("later").write_bytes(Path(compiled()).read_bytes().replace(b"format 1", b"format 2", 1))
    assert "later release" in failure("inspect", "later")


def test_frames_travel_in_it():
    model = compiled("--frame", "bgr:8x8:30", "--mean", "1,2,3", "--scale", "0.01", batch=1)
    rows = np.random.default_rng(0).integers(0, 256, (8, 30), np.uint8)
    rgb = rows[:, :24].reshape(1, 8, 8, 3)[..., ::-1]
    expected = tiny_models.conv_block_result(((rgb - np.array([1, 2, 3])) * 0.01).transpose(0, 3, 1, 2))
    frame = tiny_models.npy("frame.npy", rows.ravel()[:-6])
    for threads in (1, 2):
        call("run", model, "--input", frame, "-o", "out", "--threads", threads, status=0)
        np.testing.assert_allclose(np.load("out/output_0.npy"), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [("bgr", "bgr:720x1280"), ("yuyv:4x4", "nv12"), ("nv12:5x4", "even"), ("rgb:4x4:5", "pitch")],
)
def test_a_wrong_frame_is_wrong_usage(frame, cause):
    assert cause in failure("run", "model.onnx", "--frame", frame, status=2)


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        (("--backend", "reference", "--precision", "bfloat16"), ("--precision", "float32")),
        (("--backend", "reference"), ("--backend", "cpu")),
        (("--passes", "none"), ("--passes", "default")),
        (("--disable", "ConvBNFusion"), ("--enable", "ConvBNFusion")),
        (("--enable", "GeluApproximation"), ("--disable", "GeluApproximation")),
    ],
    ids=lambda flags: flags[-1],
)
def test_a_flag_that_names_the_default_overrules_it(stored, asked):
    model = compiled(*stored)
    assert graphopt_json("inspect", model)["cache"] == "compiled file"
    assert "other options" in run_with_warning(model, *asked)
    assert "other options" in failure("inspect", model, "--no-recompile", *asked)


def test_its_backend_is_the_one_reported():
    model = compiled("--backend", "reference")
    assert graphopt_json("bench", model, "--runs", 1, "--map-weights")["backend"] == "reference"


def test_no_flag_is_dropped_in_silence():
    model, x = tiny_models.conv_block(2), tiny_models.npy("x.npy", X)
    assert "check_finite is not part" in call("compile", model, "-o", "out", "--check-finite", status=0)[1]
    assert "--mean is for an image" in failure("compile", model, "-o", "out", "--mean", 1)
    assert "--bgr is for an image" in failure("run", model, "-i", x, "--bgr")
    assert "--output-dir" in failure("run", model, "-i", x, "--output-format", "pb", status=2)
    assert "keeps the model's types" in failure("optimize", model, "-o", "out", "--precision", "fp16")
