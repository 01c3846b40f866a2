"""graphopt tune, and what later commands make of its file."""

import json
import subprocess
from pathlib import Path

import numpy as np
from onnx import helper, numpy_helper

import tiny_models
from command import PROGRAM, call, failure, first_output, graphopt_json, row_of

SHARED = ("--threads", 1, "--cache-dir", "cache")


def twice_a_convolution(side=8, path="model.onnx"):
    nodes = [helper.make_node("Conv", [x, "w"], [y], pads=[1] * 4) for x, y in ("xa", "ay")]
    weights = numpy_helper.from_array(tiny_models.random(16, 16, 3, 3), "w")
    x, y = (tiny_models.value(name, [1, 16, side, side]) for name in "xy")
    return tiny_models.save_model(nodes, [x], [y], [weights], path=path)


def tune(model, *arguments):
    output, messages = call("tune", model, *SHARED, "--json", *arguments, status=0)
    return json.loads(output), messages


def choices(model, *arguments):
    steps = graphopt_json("inspect", model, *arguments)["plan"]["steps"]
    return {(step["algorithm"], step["choice"]) for step in steps if step["algorithm"]}


def tuning_file():
    (path,) = Path("cache").glob("tuning-*.json")
    return path


def edit_timings(edit):
    contents = json.loads(tuning_file().read_text())
    for timings in contents["problems"].values():
        for timing in timings:
            edit(timing)
    tuning_file().write_text(json.dumps(contents))


def test_equal_steps_are_timed_once_with_progress_and_kept():
    model = twice_a_convolution()

    first, progress = tune(model)
    second, silence = tune(model)

    (problem,) = first["problems"]
    assert len(problem["nodes"]) == 2
    assert {"direct", "lowering", "winograd_4x4", "fft"} <= {c["algorithm"] for c in problem["candidates"]}
    assert all(c["microseconds"] > 0 and 0 < c["error"] < 2e-5 for c in problem["candidates"])
    assert sum(c["tuned_steps"] for c in problem["candidates"]) == 2
    assert progress.startswith("[1/1] Conv")
    assert (silence, second["file"], second["problems"]) == ("", "read", [problem | {"from_cache": True}])
    assert not tune(model, "--retune")[0]["problems"][0]["from_cache"]


def test_the_table_names_both_choices_and_warns_if_nothing_is_kept():
    output, messages = call("tune", twice_a_convolution(), status=0)

    assert row_of(output, "Conv")[:5] == ["Conv", "16>16", "3x3", "8x8", "2"]
    assert "will not be kept" in messages


def test_later_sessions_take_the_fastest_on_the_same_threads_only():
    model = twice_a_convolution()
    x = tiny_models.npy("x.npy", tiny_models.random(1, 16, 8, 8))
    expected = first_output(model, "--input", x, "--backend", "reference")
    tune(model)

    edit_timings(lambda timing: timing.update(microseconds=1 if timing["algorithm"] == "fft" else 1e4))

    assert choices(model, *SHARED) == {("fft", "tuned")}
    assert np.linalg.norm(first_output(model, "--input", x, *SHARED) - expected) < 2e-5 * np.linalg.norm(
        expected
    )
    assert {choice for _, choice in choices(model, "--threads", 2, "--cache-dir", "cache")} == {"estimated"}
    assert ("fft", "tuned") not in choices(model, *SHARED, "--forbid-algorithm", "fft")
    assert choices(model, *SHARED, "--force-algorithm", "lowering") == {("lowering", "forced")}

    edit_timings(lambda timing: timing.update(error=1e-3 if timing["algorithm"] == "fft" else 0))

    assert ("fft", "tuned") not in choices(model, *SHARED)


def test_a_candidate_beyond_the_error_bound_is_dropped():
    # The huge taps meet only padding. A transform mixes them into every point, and drowns the middle one.
    weights = np.full((16, 16, 3, 3), 1e6, np.float32)
    weights[:, :, 1, 1] = tiny_models.random(16, 16)
    nodes = [helper.make_node("Conv", ["x", "w"], ["y"], pads=[1] * 4)]
    constants = [numpy_helper.from_array(weights, "w")]
    x, y = (tiny_models.value(name, [1, 16, 1, 1]) for name in "xy")

    (problem,) = tune(tiny_models.save_model(nodes, [x], [y], constants))[0]["problems"]

    dropped = [c for c in problem["candidates"] if c["dropped"]]
    assert "winograd_4x4" in {c["algorithm"] for c in dropped}
    assert all(c["error"] > 2e-5 and c["tuned_steps"] == 0 for c in dropped)


def test_a_damaged_file_is_reported_and_set_aside():
    model = twice_a_convolution()
    tune(model)
    edit_timings(lambda timing: timing.update(block_scale=-1))
    damaged = tuning_file().read_text()

    assert "out of range" in graphopt_json("inspect", model, *SHARED)["tuning"]
    assert "unusable" in tune(model)[1]
    assert Path(f"{tuning_file()}.unusable").read_text() == damaged
    assert graphopt_json("inspect", model, *SHARED)["tuning"] == "read"


def test_processes_that_tune_at_once_lose_nothing():
    models = [twice_a_convolution(side, f"{side}.onnx") for side in (4, 5, 6)]

    processes = [subprocess.Popen([PROGRAM, "tune", model, *map(str, SHARED)]) for model in models]

    assert [process.wait() for process in processes] == [0, 0, 0]
    assert len(json.loads(tuning_file().read_text())["problems"]) == 3


def test_free_dimensions_need_sizes():
    model = twice_a_convolution("side")

    assert "--shape" in failure("tune", model, *SHARED)
    assert len(tune(model, "--shape", "1x16x5x5")[0]["problems"]) == 1
