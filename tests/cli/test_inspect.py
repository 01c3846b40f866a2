from pathlib import Path

import pytest

from command import failure, graphopt, graphopt_json, row_of
from tiny_models import conv_block, difference_and_sum, identity


def passes_of(*arguments):
    return {entry["name"]: entry for entry in graphopt_json("inspect", *arguments)["passes"]}


def enabled_passes(*options):
    return {name for name, entry in passes_of(conv_block(), *options).items() if entry["enabled"]}


def test_describes_the_model():
    report = graphopt_json("inspect", conv_block())
    assert (report["model"], report["producer"], report["opset"]) == ("model.onnx", "tests", 17)
    assert report["inputs"] == [
        {"name": "x", "type": "float32", "shape": [1, 3, 8, 8], "dimension_names": [""] * 4}
    ]
    assert report["outputs"][0]["shape"] == [1, 16, 8, 8]
    assert report["ops_before"] == {"Conv": 1, "BatchNormalization": 1, "Relu": 1}
    assert "BatchNormalization" not in report["ops_after"]
    assert report["weight_bytes"] > 0
    assert any("conv" in step["nodes"] for step in report["plan"]["steps"])
    assert "graph" not in report


def test_prints_tables():
    tables = graphopt("inspect", conv_block())
    assert row_of(tables, "x") == ["x", "float32[1,3,8,8]"]
    assert row_of(tables, "BatchNormalization") == ["BatchNormalization", "1", "-"]
    assert row_of(tables, "ConvBNFusion")[:3] == ["ConvBNFusion", "fuse", "1"]
    assert "an arena of" in tables
    assert row_of(graphopt("inspect", "model.onnx", "--passes", "none"), "ConvBNFusion")[2] == "off"


def test_says_why_a_near_match_was_declined():
    model = conv_block(also_output_conv=True)
    fusion = passes_of(model)["ConvBNFusion"]
    assert fusion["rewrites"] == 0
    assert fusion["declined"][0]["reason"] in graphopt("inspect", model)


def test_graph_adds_the_text():
    text = graphopt_json("inspect", conv_block(), "--graph")["graph"]
    assert "Conv" in text
    assert text in graphopt("inspect", "model.onnx", "--graph")


def test_pass_options_apply_in_a_fixed_order():
    defaults = {entry["name"] for entry in graphopt_json("passes") if entry["default"]}
    assert enabled_passes() == enabled_passes("--passes", "default") == defaults
    assert enabled_passes("--passes", "none") == set()
    assert enabled_passes("--passes", "convbnfusion,MemoryReuse") == {"ConvBNFusion", "MemoryReuse"}
    assert defaults - enabled_passes("--disable", "ConvBNFusion", "--disable", "MemoryReuse") == {
        "ConvBNFusion",
        "MemoryReuse",
    }
    backwards = ["--disable", "MemoryReuse", "--enable", "MemoryReuse,ConvBNFusion", "--passes", "none"]
    assert enabled_passes(*backwards) == {"ConvBNFusion"}


def test_free_dimensions_leave_no_plan():
    report = graphopt_json("inspect", conv_block(batch="batch"))
    assert report["plan"] is None
    assert report["inputs"][0]["shape"] == [-1, 3, 8, 8]
    tables = graphopt("inspect", "model.onnx")
    assert "float32[batch,3,8,8]" in tables
    assert "--shape" in tables


def test_an_input_may_have_no_rank():
    assert graphopt_json("inspect", identity(None))["inputs"][0]["shape"] is None
    assert graphopt_json("inspect", "model.onnx", "--shape", "x=")["inputs"][0]["shape"] == []


@pytest.mark.parametrize(
    "options", ["--shape x=5x3x8x8", "--shape 5x3x8x8", "--dim batch=5", "--dim batch=5 --passes none"]
)
def test_sizes_bring_the_plan(options):
    plan = graphopt_json("inspect", conv_block(batch="batch"), *options.split())["plan"]
    assert plan["steps"][-1]["output"].startswith("float32[5,16,8,8]")


@pytest.mark.parametrize(
    ("shape", "cause"),
    [("c=1x3", '"a", "b"'), ("1x3", "NAME="), ("a=1x4", "float32[n,3]"), ("a=3", "float32[n,3]")],
)
def test_refuses_a_shape_that_fits_no_input(shape, cause):
    assert cause in failure("inspect", difference_and_sum(["n", 3]), "--shape", shape)


def test_dumps_numbered_graphs():
    graphopt("inspect", conv_block(), "--dump-dir", "dump")
    files = sorted(Path("dump").iterdir())
    assert [int(file.name[:3]) for file in files] == list(range(len(files)))
    [fused] = Path("dump").glob("*_ConvBNFusion.txt")
    assert "BatchNormalization" in files[0].read_text()
    assert "BatchNormalization" not in fused.read_text()
