"""What every command promises of the files that it writes."""

import os
import stat
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import tomllib
from onnx import helper, numpy_helper

from command import PROGRAM, call, failure, first_output, graphopt
from tiny_models import conv_block, conv_block_result, npy, random, save_model, value

X = random(1, 3, 8, 8)
ONE_THREAD = ("--threads", 1)

# Each takes the output's name next.
FLAGS = [
    "inspect --draw",
    "inspect --draw-imported",
    "profile --runs 1 -i x=x.npy --report",
    "profile --runs 1 -i x.npy --trace",
    "tune -o",
    "optimize -o",
    "compile -o",
    "quantize --calibration samples -o",
]
# Each writes this file into the folder "out".
FOLDERS = [
    ("run -i x.npy -o out", "output_0.npy"),
    ("run -i x.npy --output-format pb -o out", "output_0.pb"),
    ("bench -i x.npy --runs 1 --dump-dir out", "000_Import.txt"),
    ("select-passes -i x.npy --passes none -o out", "ranking.csv"),
    ("select-passes -i x.npy --passes none -o out", "options.toml"),
    ("select-passes -i x.npy --passes none -o out", "report.html"),
    ("select-passes -i x.npy --passes none -o out", "journal"),
    ("select-passes -i x.npy --passes none --dump-dir out", "000_Import.txt"),
]


@pytest.fixture(autouse=True)
def _files(_work_in_empty_folder):
    model = onnx.load(conv_block())
    onnx.save(model, "model.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    Path("options.toml").write_text("format = 1\n")
    Path("out").mkdir()
    Path("samples/deep").mkdir(parents=True)
    npy("x.npy", X)
    npy("samples/deep/0.npy", X)


def command(words, *rest):
    name, *options = words.split()
    return (name, "model.onnx", *ONE_THREAD, *options, *rest)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refused(*arguments):
    """The message is the first thing that the command prints, so no work came before it."""
    before = contents()
    [message] = failure(*arguments).splitlines()
    assert contents() == before
    return message


@pytest.mark.parametrize("words", FLAGS)
def test_no_output_replaces_the_model_under_any_name(words):
    Path("soft").symlink_to("model.onnx")
    Path("hard").hardlink_to("weights")
    for name in ("model.onnx", "weights", "out/../model.onnx", Path("weights").resolve(), "soft", "hard"):
        assert f'the output "{name}"' in refused(*command(words, name))


@pytest.mark.parametrize(("words", "name"), FOLDERS)
@pytest.mark.parametrize("victim", ["model.onnx", "weights", "x.npy", "options.toml"])
def test_no_file_of_an_output_folder_replaces_an_input(words, name, victim):
    Path("out", name).symlink_to(Path("..", victim))
    before = Path(victim).read_bytes()
    _, messages = call(*command(words, "--options", "options.toml"), status=1)
    assert f'the output "out/{name}"' in messages
    assert Path(victim).read_bytes() == before


@pytest.mark.parametrize(
    "words",
    [
        "profile -i x=x.npy --trace x.npy",
        "inspect --options options.toml --draw options.toml",
        "compile --options options.toml -o options.toml",
        "quantize --calibration samples -o samples/deep/0.npy",
    ],
)
def test_no_output_replaces_another_input(words):
    assert "is the input" in refused(*command(words))


def test_a_run_does_not_replace_the_result_that_it_reads():
    npy("out/output_0.npy", X)
    assert "is the input" in refused(*command("run -i out/output_0.npy -o out"))


def test_external_data_counts_inside_a_branch():
    constant = helper.make_node("Constant", [], ["c"], value=numpy_helper.from_array(random(4)))
    branch = helper.make_graph([constant], "branch", [], [value("c", [4])])
    choice = helper.make_node("If", ["x"], ["y"], then_branch=branch, else_branch=branch)
    model = onnx.load(save_model([choice], [value("x", [], bool)], [value("y", [4])]))
    external = {"save_as_external_data": True, "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, "model.onnx", location="inner", **external)
    assert "own files" in refused(*command("inspect --draw inner"))


def test_two_outputs_may_not_be_one_file():
    Path("link").symlink_to("new.dot")
    for other in ("new.dot", "./out/../new.dot", "link"):
        assert "same file as the output" in refused(*command("inspect --draw new.dot --draw-imported", other))


@pytest.mark.parametrize("words", FLAGS)
def test_an_output_that_cannot_be_written_is_refused_before_the_work(words):
    assert "No such file" in refused(*command(words, "absent/file"))
    assert "Is a directory" in refused(*command(words, "out"))


def test_an_output_may_go_into_a_folder_that_the_command_makes():
    graphopt(*command("inspect --dump-dir dump --draw dump/graph.dot"))
    assert Path("dump/graph.dot").read_text().startswith("digraph")


@pytest.mark.parametrize(("words", "name"), [(f"{words} out/file", "file") for words in FLAGS] + FOLDERS[:-2])
@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_what_is_replaced_keeps_its_mode_and_links(words, name, link):
    kept = Path("kept").resolve()
    kept.touch()
    kept.chmod(0o640)
    link(Path("out", name), kept)
    call(*command(words), status=0)
    assert kept.samefile(Path("out", name))
    assert kept.stat().st_size > 0
    assert stat.S_IMODE(kept.stat().st_mode) == 0o640
    assert not list(Path().rglob("*.part"))


@pytest.mark.parametrize("words", FLAGS)
def test_an_output_may_be_a_device(words):
    call(*command(words, os.devnull), status=0)
    assert Path(os.devnull).is_char_device()


def test_outputs_may_go_to_standard_output():
    drawing = command("inspect --draw /dev/stdout --draw-imported /dev/stdout")
    assert graphopt(*drawing).count("digraph") == 2

    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        subprocess.run([PROGRAM, *map(str, drawing)], stdout=log, check=True)
    assert Path("log").read_text().startswith("earlier\ndigraph")
    assert Path("log").read_text().count("digraph") == 2
    assert "BatchNormalization" in Path("log").read_text().rpartition("}")[2]


def test_the_data_file_is_as_private_as_the_model_that_it_goes_with():
    weights = numpy_helper.from_array(random(32, 32), "w")
    product = helper.make_node("MatMul", ["x", "w"], ["y"])
    save_model([product], [value("x", [1, 32])], [value("y", [1, 32])], [weights])
    Path("private.onnx").touch(0o600)
    Path("out/link.onnx").symlink_to("../private.onnx")

    assert "another folder" in refused(*command("optimize --external-data -o out/link.onnx"))
    assert "no file" in refused(*command("optimize --external-data -o", os.devnull))
    graphopt(*command("optimize --external-data -o private.onnx"))
    assert stat.S_IMODE(Path("private.onnx.data").stat().st_mode) == 0o600


def test_only_our_own_files_are_deleted():
    others = [Path("out", name) for name in ("journal.tuning/notes.txt", "output_7.npy", "999_Mine.txt")]
    Path("out/journal.tuning").mkdir()
    for file in others:
        file.write_text("mine")
    call(*command("select-passes --passes none -o out --dump-dir out"), status=0)
    graphopt(*command("run -i x.npy -o out"))
    assert [file.read_text() for file in others] == ["mine"] * 3
    assert list(Path("out/journal.tuning").iterdir()) == others[:1]


HANDWRITTEN = """\
\ufeff# For the robot.
format = 1
Threads = 1  # The other core steers.
passes = "quick"
disable = [
  "ConvBNFusion",  # see [1
]

[free_dimensions]
'batch # ]' = 3
"""


def tune(*arguments, model="model.onnx"):
    _, messages = call("tune", model, "-o", "options.toml", *arguments, status=0)
    text = Path("options.toml").read_text()
    return text, tomllib.loads(text.lstrip("\ufeff")), messages


def test_tuning_keeps_what_the_options_file_said():
    said = HANDWRITTEN.replace("'batch # ]' = 3\n", "")
    Path("options.toml").write_text(said)
    for arguments in ((), (), ("--options", "options.toml")):
        text, options, _ = tune(*arguments)
        assert text.startswith(said)
        assert options["tuning"]["threads"] == 1
        assert options["tuning"]["kernels"]
    result = first_output("model.onnx", "-i", "x.npy", "--options", "options.toml")
    np.testing.assert_allclose(result, conv_block_result(X), atol=1e-5)


def test_flags_change_only_their_own_options_in_the_file():
    conv_block(batch="batch # ]")
    Path("options.toml").write_text(HANDWRITTEN.rstrip())
    text, options, _ = tune("--enable", "ConvBNFusion", "--forbid-algorithm", "fft")
    assert "# For the robot.\nformat = 1\nThreads = 1  # The other core steers.\n" in text
    assert "[free_dimensions]\n'batch # ]' = 3\n" in text
    assert options["forbidden_algorithms"] == ["fft"]
    assert "disable" not in options
    assert options["passes"] == "quick" or "ConvBNFusion" in options["passes"]


def test_tuning_keeps_the_choices_for_other_problems_while_they_hold():
    def problems(*arguments):
        _, options, messages = tune(*arguments)
        return {kernel["problem"] for kernel in options["tuning"]["kernels"]}, messages

    conv_block(batch="n")
    first, _ = problems("--shape", "1x3x8x8", *ONE_THREAD)
    both, _ = problems("--shape", "2x3x8x8")
    assert first < both
    again, messages = problems("--shape", "1x3x8x8", "--threads", 2)
    assert again == first
    assert "replace those for another" in messages


def test_tuning_leaves_a_file_that_holds_no_options():
    Path("notes.txt").write_text("remember the milk\n")
    assert "left as it is" in refused(*command("tune -o notes.txt"))
