"""The Python package beside other libraries, and in the place of ONNX Runtime."""

import subprocess
import sys

import numpy as np
import onnx.parser
import pytest

import graphopt
from accuracy import relative_error
from catalog import EXPORTS, INPUT_NAME
from oracle import open_oracle
from telemetry import import_without_telemetry

RESNET = next(export for export in EXPORTS if export.path.name == "resnet18.torchscript.onnx")
USES = {
    "graphopt": "import graphopt; results.append(graphopt.InferenceSession(model).run(None, feed)[0])",
    "onnxruntime": "import onnxruntime as ort; results += ort.InferenceSession(model).run(None, feed)",
    "openvino": "import openvino; openvino.compile_model(model, 'CPU')(feed)",
    "onnx": "import onnx; onnx.checker.check_model(onnx.load(model))",
    "torch": "import torch; assert torch.conv2d(*2 * [torch.ones(8, 8, 32, 32)]).mean() == 8192",
    "cv2": "import cv2; net = cv2.dnn.readNetFromONNX(model); net.setInput(x); results.append(net.forward())",
}
START = f"""
import sys, numpy as np
sys.modules["openvino_telemetry"] = None
model, results = sys.argv[1], []
x = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
feed = {{{INPUT_NAME!r}: x}}
"""
END = "assert all(np.allclose(each, results[0], atol=1e-3) for each in results)"

onnxruntime = import_without_telemetry("onnxruntime")
with_resnet = pytest.mark.parametrize("export", [RESNET], ids=["resnet18"])
pytestmark = pytest.mark.usefixtures("exported")


@with_resnet
@pytest.mark.parametrize("other", [name for name in USES if name != "graphopt"])
@pytest.mark.parametrize("is_first", [True, False], ids=["first", "second"])
def test_both_work_in_either_order(export, other, is_first):
    order = ["graphopt", other] if is_first else [other, "graphopt"]
    script = "\n".join([START, *(USES[name] for name in 2 * order), END])
    subprocess.run([sys.executable, "-c", script, export.path], check=True, timeout=300)


@with_resnet
def test_pytorch_s_tensors_go_in_and_out_without_a_copy(export):
    torch = import_without_telemetry("torch")
    image, scores = torch.randn(1, 3, 224, 224), torch.zeros(1, 1000)
    session = graphopt.Session(export.path)
    assert session.run({INPUT_NAME: image}, [scores])[0] is scores
    assert (
        relative_error(scores.numpy(), open_oracle(export.path).run(None, {INPUT_NAME: image.numpy()})[0])
        < 1e-4
    )
    (strided,) = session.run({INPUT_NAME: image.to(memory_format=torch.channels_last)})
    assert torch.from_dlpack(strided).data_ptr() == strided.ctypes.data
    assert np.array_equal(strided, scores)


def test_the_inference_session_answers_as_onnx_runtime_s_does():
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 20], producer_name: "us", metadata_props: ["a": "b"]>
        all (float[N,3] x, double[] d, int64[?] i, string[2] s, seq(float[2]) q)
            => (float[N,3] y, bool[] b, int64[?] j, string[2] t, seq(float[2]) r) {
            y = Relu(x)  b = IsNaN(d)  j = Neg(i)  t = Identity(s)
            r = SequenceErase(q) }""").SerializeToString()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    feed = {
        "x": [[1, -2, 3.5]],
        "d": np.array(1.0),
        "i": np.arange(4),
        "s": np.array(["ä", ""]),
        "q": [np.ones(2, np.float32), np.zeros(2, np.float32)],
    }

    def answers(engine):
        session = engine.InferenceSession(
            model, options, providers=["CPUExecutionProvider"], disabled_optimizers=["ConstantFolding"]
        )
        arguments = [
            (each.name, each.type, each.shape) for each in session.get_inputs() + session.get_outputs()
        ]
        stated = session.get_modelmeta()
        results = repr([session.run(None, feed), session.run(["j", "y"], feed)])
        results = results.replace(", dtype=int64", "")  # NumPy spells it out for C's `long long` alone.
        return arguments, session.get_providers(), stated.producer_name, stated.custom_metadata_map, results

    assert answers(graphopt) == answers(onnxruntime)
