import unicodedata
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from command import call, failure, graphopt, graphopt_json
from tiny_models import conv_block, difference_and_sum, identity, npy, random, save_model, value

X = [value("x", [2])]
Y = [value("y", [2])]


@pytest.mark.parametrize("command", ["run", "inspect", "bench", "profile"])
def test_a_missing_model(command):
    assert '"absent.onnx": No such file' in failure(command, "absent.onnx", "--json")


def test_a_folder_for_a_model():
    assert "folder" in failure("inspect", ".")


@pytest.mark.parametrize(("content", "cause"), [(b"", "empty"), (b"Dear reader, this is no model.", "ONNX")])
def test_a_file_that_is_no_model(content, cause):
    Path("odd.onnx").write_bytes(content)
    message = failure("inspect", "odd.onnx")
    assert "odd.onnx" in message
    assert cause in message


def test_a_truncated_model():
    model = Path(conv_block())
    model.write_bytes(model.read_bytes()[:500])
    assert "truncated" in failure("inspect", model)


def test_a_weight_whose_data_does_not_match_its_shape():
    weight = numpy_helper.from_array(random(2), "short_weight")
    weight.raw_data = weight.raw_data[:4]
    model = save_model([helper.make_node("Add", ["x", "short_weight"], ["y"])], X, Y, [weight])
    assert "short_weight" in failure("inspect", model)


def test_a_cycle():
    nodes = [helper.make_node("Add", ["x", "z"], ["y"]), helper.make_node("Relu", ["y"], ["z"])]
    assert "cycle" in failure("inspect", save_model(nodes, X, Y))


def test_all_unsupported_ops_are_listed_at_once():
    nodes = [helper.make_node("Teleport", ["x"], ["z"]), helper.make_node("Levitate", ["z"], ["y"])]
    message = failure("bench", save_model(nodes, X, Y))
    assert "Teleport" in message
    assert "Levitate" in message


def test_a_backend_that_cannot_start_is_no_quiet_cpu_run():
    assert "cuda" in failure("inspect", identity([2]), "--backend", "cuda:99")


@pytest.mark.parametrize(
    ("inputs", "causes"),
    [
        (["good.npy"], ['"b"', "--input b=FILE"]),
        (["good.npy"] * 3, ["3 files", "2 inputs"]),
        (["good.npy", "c=good.npy"], ['no input "c"', '"a", "b"']),
        (["a=good.npy", "a=good.npy"], ['"a" is given twice']),
        (["good.npy", "absent.npy"], ["absent.npy", "No such file"]),
        (["good.npy", "doubles.npy"], ['"b"', "float64", "float32"]),
        (["good.npy", "wide.npy"], ['"b"', "[2,4]", "[2,3]"]),
        (["good.npy", "flat.npy"], ['"b"', "[6]", "[2,3]"]),
    ],
)
def test_inputs_that_do_not_fit(inputs, causes):
    npy("good.npy", random(2, 3))
    npy("doubles.npy", np.zeros([2, 3]))
    npy("wide.npy", random(2, 4))
    npy("flat.npy", random(6))
    message = failure("run", difference_and_sum(), "--input", *inputs, "--output-dir", "out")
    assert [cause for cause in causes if cause not in message] == []
    assert not Path("out").exists()


def test_a_file_that_contradicts_the_shape_option():
    assert "--shape" in failure("run", identity(["n"]), "--input", npy("x.npy", random(2)), "--shape", "x=3")


def write_half(path, write):
    write(path)
    content = Path(path).read_bytes()
    Path(path).write_bytes(content[: len(content) // 2])


def write_short_proto(path):
    Path(path).write_bytes(
        TensorProto(data_type=TensorProto.FLOAT, dims=[2], raw_data=bytes(4)).SerializeToString()
    )


NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, [64, 64, 3], np.uint8))


@pytest.mark.parametrize(
    ("path", "write", "cause"),
    [
        ("x.npz", lambda path: write_half(path, lambda path: np.savez(path, x=random(2))), "truncated"),
        ("x.npy", lambda path: np.save(path, np.array([{}])), "Python objects"),
        ("x.npy", lambda path: np.save(path, np.zeros(2, "f4,i4")), "structured"),
        ("x.npy", lambda path: write_half(path, lambda path: np.save(path, random(99))), "truncated"),
        ("x.jpg", lambda path: write_half(path, NOISE.save), "truncated"),
        ("x.png", lambda path: write_half(path, NOISE.save), "truncated"),
        ("x.gif", NOISE.save, "is no JPEG, PNG, WebP, BMP, TIFF"),
        ("x.pb", write_short_proto, "[2]"),
    ],
)
def test_input_files_that_cannot_be_read(path, write, cause):
    write(path)
    [message] = failure("run", identity([1, 3, 8, 8]), "--input", path).splitlines()
    assert path in message
    assert cause in message


def model_with_hostile_names(op="Relu"):
    """Its names would clear the screen, ring the bell and break the line, and are not UTF-8."""
    placeholder, hostile = "#" * 10, b"\x1b[2J\x07\n\xc2\x9b\xff\xfe"
    x, y = f"in{placeholder}", f"out{placeholder}"
    node = helper.make_node(op, [x], [y], name=f"node{placeholder}")
    model = Path(save_model([node], [value(x, [f"n{placeholder}"])], [value(y, None)]))
    model.write_bytes(model.read_bytes().replace(placeholder.encode(), hostile))
    return model


def assert_escaped(text):
    assert r"\x1b[2J\x07\n" in text
    assert {character for character in text if unicodedata.category(character) == "Cc"} == {"\n"}


@pytest.mark.parametrize(
    "command_line",
    [
        "run -i x.npy",
        "inspect --graph",
        "inspect --graph --shape 2",
        "bench --runs 1 --shape 2",
        "profile --shape 2",
    ],
)
def test_names_reach_neither_terminal_nor_json_raw(command_line):
    npy("x.npy", random(2))
    command, *options = command_line.split()
    arguments = [command, model_with_hostile_names(), *options]
    assert_escaped(graphopt(*arguments))
    result = graphopt_json(*arguments)
    assert result.get("outputs", result.get("inputs"))[0]["name"].endswith("\x1b[2J\x07\n\x9b\ufffd\ufffd")


def test_names_are_escaped_in_messages():
    assert_escaped(failure("tune", model_with_hostile_names()))
    for stream in call("inspect", model_with_hostile_names(op="#" * 10), status=1):
        assert_escaped(stream)


def test_columns_stay_aligned_after_wide_characters():
    lines = graphopt("inspect", difference_and_sum(names=("画像", "é"))).splitlines()
    assert "画像   float32[2,3]" in lines
    assert "é      float32[2,3]" in lines


def test_a_limit_can_be_set():
    assert "max_memory_bytes" in failure("bench", identity([4096]), "--max-memory-bytes", 100)
