"""graphopt quantize."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from PIL import Image

import tiny_models
from command import call, failure, first_output, graphopt, graphopt_json
from tiny_models import random, value

SHAPE = (1, 3, 12, 12)


class Network:
    def __init__(self):
        self.nodes = []
        self.constants = []

    def constant(self, array):
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"w{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, op, name, *inputs, **attributes):
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def conv(self, name, x, channels, filters=8, gain=1):
        weights = random(filters, channels, 3, 3, seed=len(self.nodes)) * gain / (9 * channels) ** 0.5
        return self.node(
            "Conv", name, x, self.constant(weights), self.constant(random(filters) / 9), pads=[1] * 4
        )

    def save(self, shape=SHAPE, rank=4):
        return tiny_models.save_model(
            self.nodes, [value("x", shape)], [value("y", [None] * rank)], self.constants
        )


def classifier(shape=SHAPE):
    net = Network()
    stem = net.node("Relu", "relu", net.conv("stem", "x", 3))
    pooled = net.node("MaxPool", "pool", stem, kernel_shape=[2, 2], strides=[2, 2])
    inner = net.conv("inner", pooled, 8)
    silu = net.node("Mul", "silu", inner, net.node("Sigmoid", "gate", inner))
    joined = net.node("Concat", "join", net.node("Add", "sum", silu, pooled), pooled, axis=1)
    mean = net.node("GlobalAveragePool", "mean", net.conv("last", joined, 16))
    net.node("Gemm", "y", net.node("Flatten", "flat", mean), net.constant(random(10, 8)), transB=1)
    return net.save(shape, rank=2)


def detector(ends_in_layer=False):
    """Boxes of hundreds of pixels, beside scores."""
    net = Network()
    stem = net.node("Relu", "relu", net.conv("stem", "x", 3))
    scores = net.node("Sigmoid", "scores", net.conv("logits", stem, 8))
    joined = net.node(
        "Concat", "all" if ends_in_layer else "y", net.conv("boxes", stem, 8, 4, gain=300), scores, axis=1
    )
    if ends_in_layer:
        net.conv("y", joined, 12)
    return net.save()


@pytest.fixture(autouse=True)
def _samples(_work_in_empty_folder):
    Path("samples").mkdir()
    for index in range(6):
        np.save(f"samples/{index}.npy", random(*SHAPE, seed=index))
    np.save("unseen.npy", random(*SHAPE, seed=99) * 0.8)


def command(model, *arguments, folder="samples"):
    return ("quantize", model, "--calibration", folder, "-o", "out.onnx", *arguments)


def quantize(model, *arguments, folder="samples"):
    output, _ = call(*command(model, *arguments, "--json", folder=folder), status=0)
    onnx.checker.check_model("out.onnx", full_check=True)
    return json.loads(output)


def refusal(model, *arguments, folder="samples", status=1):
    output, messages = call(*command(model, *arguments, folder=folder), status=status)
    assert output == ""
    assert not Path("out.onnx").exists()
    return messages.partition("graphopt: ")[2]


def error_on_unseen(model, part=np.s_[:]):
    expected, actual = (first_output(path, "-i", "unseen.npy")[part] for path in (model, "out.onnx"))
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def reasons(report):
    return {entry["node"]: entry["reason"] for entry in report["in_float"]}


@pytest.mark.parametrize(
    "options", [(), ("--ranges", "percentile"), ("--ranges", "entropy"), ("--per-tensor",)], ids=" ".join
)
def test_the_result_is_close_and_runs_in_bytes_throughout(options):
    model = classifier()

    report = quantize(model, *options)

    assert [layer["node"] for layer in report["layers"]] == ["stem", "inner", "last", "y"]
    assert all(layer["quantized"] and 0 < layer["error"] < 0.05 for layer in report["layers"])
    assert 0 < report["outputs"][0]["error"] < 0.05
    assert error_on_unseen(model) < 0.05
    assert report["in_float"] == graphopt_json("inspect", "out.onnx")["in_float"] == []
    scales = [tensor for tensor in onnx.load("out.onnx").graph.initializer if tensor.dims == [10]]
    assert bool(scales) != ("--per-tensor" in options)


def test_linear_layers_with_a_bias_a_factor_and_a_residual():
    net = Network()

    def linear(name, x):
        product = net.node("MatMul", name, x, net.constant(random(12, 12, seed=len(net.nodes))))
        return net.node("Add", f"{name}.sum", product, net.constant(random(12)))

    hidden = net.node("Mul", "scaled", linear("first", "x"), net.constant(np.float32(0.3)))
    net.node("Add", "y", linear("second", net.node("Relu", "relu", hidden)), "x")
    model = net.save()

    assert [layer["quantized"] for layer in quantize(model)["layers"]] == [True, True]
    assert error_on_unseen(model) < 0.05
    assert sum(step["integer"] for step in graphopt_json("inspect", "out.onnx")["plan"]["steps"]) == 2


def test_shows_progress_and_tables():
    output, progress = call(*command(classifier()), status=0)

    assert "ranges [6/6] samples/5.npy" in progress
    assert "4 of 4" in output


def test_a_detectors_scores_survive():
    model = detector()

    assert "no quantized layer reads" in reasons(quantize(model))["y"]
    assert error_on_unseen(model, np.s_[:, 4:]) < 0.02


def test_a_layer_behind_such_a_concat_stays_in_float():
    report = quantize(detector(ends_in_layer=True))

    assert "one would be lost" in reasons(report)["all"]
    assert [layer["node"] for layer in report["layers"] if not layer["quantized"]] == ["y"]


def test_loading_a_model_with_that_flaw_warns():
    net = Network()
    joined = net.node("Concat", "head", "x", net.node("Sigmoid", "scores", "x"), axis=1)
    step = net.constant(np.float32(2.5))
    net.node("DequantizeLinear", "y", net.node("QuantizeLinear", "bytes", joined, step), step)

    output, messages = call("inspect", net.save(), "--json", status=0)

    assert messages.startswith('graphopt: warning: node "head" (Concat)')
    assert len(json.loads(output)["warnings"]) == 1


def test_layers_stay_in_float_by_name_or_by_their_error():
    model = classifier()
    assert reasons(quantize(model, "--keep-in-float", "inner"))["inner"] == "it was asked for"
    assert "In float" in graphopt("inspect", "out.onnx")
    assert error_on_unseen(model) < 0.05

    assert "its error would be" in reasons(quantize(model, "--max-layer-error", "0"))["stem"]
    assert error_on_unseen(model) < 1e-5


def test_images_fill_free_dimensions_which_stay_free():
    Path("photos").mkdir()
    for name in ("a.PNG", "b.jpg"):
        Image.fromarray(np.random.default_rng(1).integers(0, 256, (20, 30, 3), np.uint8)).save(
            f"photos/{name}"
        )
    Path("photos/labels.txt").write_text("not a sample")
    model = classifier(("batch", 3, "height", "width"))

    assert "needs a size" in refusal(model, folder="photos")
    assert quantize(model, "--image-size", "16x24", folder="photos")["samples"] == 2
    assert graphopt_json("inspect", "out.onnx")["inputs"][0]["shape"] == [-1, 3, -1, -1]


def test_several_inputs_come_in_a_folder_for_each_sample():
    net = Network()
    net.conv("y", net.node("Sub", "difference", "x", "z"), 3)
    model = tiny_models.save_model(
        net.nodes, [value("x", SHAPE), value("z", SHAPE)], [value("y", [None] * 4)], net.constants
    )
    Path("pairs/first").mkdir(parents=True)
    np.save("pairs/first/x.npy", random(*SHAPE[1:]))

    assert "must be a folder" in refusal(model)
    assert "pairs/first/z.npy" in refusal(model, folder="pairs")
    np.save("pairs/first/z.npy", random(*SHAPE, seed=1))
    assert quantize(model, folder="pairs")["layers"][0]["quantized"]

    Path("pairs/more/second").mkdir(parents=True)
    for name in ("x.PNG", "z.webp", "mask.png"):
        Image.new("RGB", (9, 9), "teal").save(f"pairs/more/second/{name}")
    np.savez_compressed("pairs/more/third.npz", z=random(*SHAPE), x=random(*SHAPE[1:]), label=[3])
    np.savez("pairs/fourth.npz", random(*SHAPE), random(*SHAPE))
    report = quantize(model, folder="pairs")
    assert report["samples"] == 4
    assert list(skipped(report)) == ["pairs/more/second/mask.png", "pairs/more/third.npz/label.npy"]
    Path("out.onnx").unlink()
    np.savez("pairs/fourth.npz", x=random(*SHAPE), y=random(*SHAPE))
    assert 'no array named after the input "z"' in refusal(model, folder="pairs")


def skipped(report):
    return {entry["path"]: entry["reason"] for entry in report["skipped"]}


def test_every_kind_of_file_in_every_subfolder_is_a_sample():
    for folder in ("cats/young", "dogs", "arrays"):
        Path("photos", folder).mkdir(parents=True)
    photo = Image.new("RGB", (9, 9), "teal")
    for name in ("a.JPEG", "cats/b.webp", "cats/young/c.Bmp", "cats/x.png", "dogs/d.TIFF", "dogs/e.jfif"):
        photo.save(f"photos/{name}")
    photo.save("photos/dogs/no extension", format="PNG")
    for index in range(3):
        np.save(f"photos/arrays/{index}.npy", random(*SHAPE))
    np.savez("photos/arrays/any.npz", anything=np.full(SHAPE, 51, np.float32))
    Path("photos/arrays/any.npz").rename("photos/arrays/ANY.NPZ")
    Path("photos/linked").symlink_to("../samples")

    report = quantize(classifier(), "--max-layer-error", 9, folder="photos")

    assert (report["samples"], report["skipped"]) == (7 + 4 + 6, [])
    graph = onnx.load("out.onnx").graph
    scale = next(node.input[1] for node in graph.node if node.op_type == "QuantizeLinear")
    assert next(numpy_helper.to_array(each) for each in graph.initializer if each.name == scale) > 51 / 255


def test_what_is_passed_over_is_named_in_every_report():
    Image.new("RGB", (9, 9)).save("samples/a.gif")
    Path("samples/.hidden.npy").write_text("")
    Path("samples/circle").symlink_to(".")
    Path("samples/gone.png").symlink_to("nowhere")
    causes = {".hidden.npy": "hidden", "a.gif": "no JPEG", "circle": "same folder", "gone.png": "No such"}
    model = classifier()

    tables, messages = call(*command(model), status=0)
    report = quantize(model)

    assert "gives 6 samples; 4 files passed over" in messages
    assert len(report["skipped"]) == len(causes)
    for name, cause in causes.items():
        assert cause in skipped(report)[f"samples/{name}"]
        assert f"samples/{name}" in tables
        assert f"samples/{name}" in messages


def test_bad_folders_and_samples_are_named():
    model = classifier()
    Path("empty").mkdir()
    assert '"empty" holds no' in refusal(model, folder="empty")
    assert '"nowhere"' in refusal(model, folder="nowhere")

    Path("samples/broken.jpg").write_text("<html>")
    assert "samples/broken.jpg" in refusal(model)
    for wrong, cause in ((np.full(SHAPE, np.nan, np.float32), "NaN"), (np.zeros(SHAPE), "float64")):
        np.save("samples/0.npy", wrong)
        message = refusal(model)
        assert "samples/0.npy" in message
        assert cause in message


def test_bad_requests_are_refused():
    model = classifier()
    assert '"nobody"' in refusal(model, "--keep-in-float", "nobody")
    assert "above 50" in refusal(model, "--ranges", "percentile", "--percentile", "0.99")
    assert "--ranges percentile" in refusal(model, "--percentile", "99", status=2)
    assert "own files" in failure("quantize", model, "--calibration", "samples", "-o", model)
    assert "no float32 Conv" in refusal(tiny_models.identity(SHAPE, path="identity.onnx"))
    quantize(model)
    assert "quantized already" in refusal(Path("out.onnx").rename("bytes.onnx"))
