"""graphopt select-passes and the options file. What it selects hangs on time, so no test here asks that."""

import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from onnx import helper, numpy_helper

import tiny_models
from command import call, failure, first_output, graphopt, graphopt_json

FEW = ("--threads", 1, "--passes", "ConvBNFusion,GeluFusion", "--objective", "compile")


def select(model, *arguments):
    output, messages = call("select-passes", model, "--json", *arguments, status=0)
    return json.loads(output), messages


def verdicts(selection):
    return {entry["name"]: entry["alone"]["verdict"] for entry in selection["ranking"]}


def enabled_passes(*arguments):
    passes = graphopt_json("inspect", tiny_models.conv_block(), *arguments)["passes"]
    return {entry["name"] for entry in passes if entry["enabled"]}


def test_writes_a_ranking_and_options_that_give_the_right_result():
    model = tiny_models.conv_block()
    passes = ("--passes", "ConvBNFusion,GeluFusion")
    selection, progress = select(model, "--threads", 1, *passes, "-o", "selected")

    assert selection["complete"]
    assert "left] level 1: " in progress
    assert verdicts(selection)["GeluFusion"] == "idle"
    assert verdicts(selection)["ConvBNFusion"] in ("gain", "none", "loss")
    assert selection["levels"][-1]["passes"] == 2
    assert all(0 < level["compile_ms"]["low"] <= level["compile_ms"]["high"] for level in selection["levels"])

    folder = Path("selected")
    names = {"ranking.json", "ranking.csv", "curves.svg", "options.toml", "report.html"}
    assert {file.name for file in folder.iterdir()} == names
    assert json.loads((folder / "ranking.json").read_text()) == selection
    rows = list(csv.DictReader((folder / "ranking.csv").read_text().splitlines(), restkey="more"))
    assert [row["pass"] for row in rows] == list(verdicts(selection))
    assert not any("more" in row or None in row.values() for row in rows)
    assert "no pass" in ElementTree.parse(folder / "curves.svg").getroot().itertext()

    x = tiny_models.random(1, 3, 8, 8)
    options = ("--options", folder / "options.toml")
    y = first_output(model, "--input", tiny_models.npy("x.npy", x), *options)
    np.testing.assert_allclose(y, tiny_models.conv_block_result(x), rtol=1e-4, atol=1e-5)
    assert enabled_passes(*options) == set(selection["passes"])


def test_goes_on_where_its_time_ran_out():
    model = tiny_models.conv_block()
    for _ in range(4):
        stopped, messages = select(model, *FEW, "-o", "selected", "--seconds", 0)
    assert not stopped["complete"]
    assert "the same command goes on" in messages
    assert stopped["passes"] == ["GeluFusion", "ConvBNFusion"]

    finished, _ = select(model, *FEW, "-o", "selected")
    assert finished["complete"]
    assert finished["resumed"] >= stopped["measurements"] > 0


def test_the_journal_of_another_model_is_not_used():
    select(tiny_models.conv_block(), *FEW, "-o", "selected", "--seconds", 0)
    selection, messages = select(tiny_models.conv_block(batch=2), *FEW, "-o", "selected")
    assert selection["resumed"] == 0
    assert "begun anew" in messages


def test_a_pass_that_changes_the_result_is_wrong_and_its_output_is_named():
    name = tiny_models.AWKWARD_NAMES[2]
    x, y = tiny_models.value("x", [256]), tiny_models.value(name, [256])
    model = tiny_models.save_model([helper.make_node("Gelu", ["x"], [name])], [x], [y], opset=20)
    arguments = ("--passes", "GeluApproximation", "--tolerance", 1e-6, "--no-tune", "-o", "selected")

    selection, _ = select(model, *arguments)

    assert (verdicts(selection), selection["passes"]) == ({"GeluApproximation": "wrong"}, [])
    (row,) = csv.DictReader(Path("selected/ranking.csv").read_text().splitlines())
    assert row["fault"].startswith(f'the output "{name}"')


def test_frames_give_the_shapes_and_must_agree_on_them():
    model = tiny_models.conv_block(batch="N")
    Path("frames").mkdir()
    assert "frames" in failure("select-passes", model, *FEW, "--frames", "frames")
    for seed in range(3):
        tiny_models.npy(f"frames/{seed}.npy", tiny_models.random(2, 3, 8, 8, seed=seed))
    assert select(model, *FEW, "--frames", "frames")[0]["complete"]
    tiny_models.npy("frames/3.npy", tiny_models.random(3, 3, 8, 8))
    assert "frame 4 has other shapes" in failure("select-passes", model, *FEW, "--frames", "frames")


def test_tuned_kernels_travel_in_the_options_file():
    node = helper.make_node("Conv", ["x", "w"], ["y"], pads=[1] * 4)
    x, y = (tiny_models.value(name, [1, 16, 8, 8]) for name in "xy")
    weights = numpy_helper.from_array(tiny_models.random(16, 16, 3, 3), "w")
    model = tiny_models.save_model([node], [x], [y], [weights])
    call("tune", model, "--threads", 1, "--cache-dir", "cache", "-o", "tuned.toml", status=0)

    steps = graphopt_json("inspect", model, "--options", "tuned.toml")["plan"]["steps"]
    assert steps == graphopt_json("inspect", model, "--threads", 1, "--cache-dir", "cache")["plan"]["steps"]
    assert {step["choice"] for step in steps if step["algorithm"]} == {"tuned"}

    output, warning = call("inspect", model, "--options", "tuned.toml", "--threads", 2, "--json", status=0)
    assert "tuned" in warning
    assert {step["choice"] for step in json.loads(output)["plan"]["steps"] if step["algorithm"]} == {
        "estimated"
    }


def test_flags_overrule_the_file_wherever_they_stand():
    Path("mine.toml").write_bytes(
        b"\xef\xbb\xbfFormat = 1\r\npasses = ['convbnfusion', 'MemoryReuse'] # two\r\n"
    )
    assert enabled_passes("--disable", "MemoryReuse", "--options", "mine.toml") == {"ConvBNFusion"}


def test_a_wrong_key_is_named_with_its_file_and_line():
    Path("mine.toml").write_text("format = 1\n\nthreds = 2\n")
    message = failure("inspect", tiny_models.conv_block(), "--options", "mine.toml")
    assert '"mine.toml": line 3: unknown key "threds"' in message


@pytest.mark.parametrize("preset", ["quick", "minimal"])
def test_a_preset_gives_the_right_result(preset):
    x = tiny_models.random(1, 3, 8, 8)
    y = first_output(tiny_models.conv_block(), "--input", tiny_models.npy("x.npy", x), "--passes", preset)
    np.testing.assert_allclose(y, tiny_models.conv_block_result(x), rtol=1e-4, atol=1e-5)
    assert set() < enabled_passes("--passes", preset) < enabled_passes()
    assert preset in graphopt("inspect", "--help")
