"""`graphopt optimize` on the benchmark's models, beside onnxslim and under ONNX Runtime."""

import onnx
import onnxslim
import pytest

from catalog import EXPORTS
from images import seeded_images
from oracle import ask_oracle, ask_oracle_about, ask_oracle_about_published
from published import PUBLISHED
from test_published import file_of


def count_nodes(graph):
    bodies = (attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g"))
    return len(graph.node) + sum(map(count_nodes, bodies))


def optimized(graphopt, path, folder):
    output = folder / "optimized.onnx"
    report = graphopt("optimize", path, "-o", output)
    onnx.checker.check_model(output, full_check=True)
    assert report["nodes_after"] == count_nodes(onnx.load(output).graph)
    assert report["nodes_after"] <= count_nodes(onnxslim.slim(str(path)).graph)
    return output


@pytest.mark.usefixtures("exported")
@pytest.mark.parametrize(
    "export", [export for export in EXPORTS if not export.is_dynamic], ids=lambda export: export.name
)
def test_vision_model(graphopt, tmp_path, export):
    images = seeded_images(export.model.input_shape(), seed=1)
    actual = ask_oracle_about(optimized(graphopt, export.path, tmp_path), "", [images]).outputs
    assert ask_oracle(export, images).mismatches(actual) == []


@pytest.mark.parametrize("model", PUBLISHED.values(), ids=PUBLISHED)
def test_published_model(graphopt, tmp_path, model):
    output = optimized(graphopt, file_of(model), tmp_path)
    for feed in (model.feed(*size) for size in model.sizes[:2]):
        actual = ask_oracle_about(output, model.weights, feed).outputs
        assert ask_oracle_about_published(model, feed).mismatches(actual) == []
