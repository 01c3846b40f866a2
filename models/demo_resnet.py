"""Writes ResNet-50 as an ONNX graph without PyTorch, node for node, so that the passes have all the work."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from catalog import INPUT_NAME
from images import Array

# Gives a parameter, from its name in Transformers' ResNetForImageClassification and its shape.
Weights = Callable[[str, tuple[int, ...]], Array]

CLASSES = 1000
_STEM_CHANNELS = 64
_STAGES = ((3, 256), (4, 512), (6, 1024), (3, 2048))  # Blocks and channels.


def seeded_weights() -> Weights:
    random = np.random.default_rng(0)

    def draw(name: str, shape: tuple[int, ...]) -> Array:
        if len(shape) > 1:  # He's scale keeps the variance near 1, which the statistics below assume.
            values = random.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape)
        elif name.endswith(("bias", "running_mean")):
            values = random.normal(0, 0.1, shape)
        elif name.endswith("layer.2.normalization.weight"):  # Or else each residual sum doubles the variance.
            values = random.uniform(0.1, 0.3, shape)
        else:
            values = random.uniform(0.8, 1.2, shape)
        return values.astype(np.float32)

    return draw


class _Builder:
    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []

    def parameter(self, name: str, *shape: int) -> str:
        self.initializers.append(numpy_helper.from_array(self.weights(name, shape), name))
        return name

    def node(self, op: str, name: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def conv_norm(self, name: str, x: str, inputs: int, outputs: int, kernel: int, stride: int = 1) -> str:
        filters = self.parameter(f"{name}.convolution.weight", outputs, inputs, kernel, kernel)
        x = self.node("Conv", f"{name}.convolution", x, filters, strides=[stride] * 2, pads=[kernel // 2] * 4)
        statistics = [
            self.parameter(f"{name}.normalization.{field}", outputs)
            for field in ("weight", "bias", "running_mean", "running_var")
        ]
        return self.node("BatchNormalization", f"{name}.normalization", x, *statistics)

    def relu(self, x: str) -> str:
        return self.node("Relu", f"{x}.relu", x)

    def bottleneck(self, name: str, x: str, inputs: int, outputs: int, stride: int) -> str:
        narrow = outputs // 4
        y = self.relu(self.conv_norm(f"{name}.layer.0", x, inputs, narrow, 1))
        y = self.relu(self.conv_norm(f"{name}.layer.1", y, narrow, narrow, 3, stride))
        y = self.conv_norm(f"{name}.layer.2", y, narrow, outputs, 1)
        if inputs != outputs:
            x = self.conv_norm(f"{name}.shortcut", x, inputs, outputs, 1, stride)
        return self.relu(self.node("Add", f"{name}.add", y, x))


def build_resnet50(weights: Weights) -> onnx.ModelProto:
    """The model takes one normalized 224x224 image and gives a probability for each class."""
    net = _Builder(weights)
    channels = _STEM_CHANNELS
    x = net.relu(net.conv_norm("resnet.embedder.embedder", INPUT_NAME, 3, channels, 7, stride=2))
    x = net.node("MaxPool", "resnet.embedder.pooler", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, (blocks, outputs) in enumerate(_STAGES):
        for block in range(blocks):
            stride = 2 if stage > 0 and block == 0 else 1
            x = net.bottleneck(f"resnet.encoder.stages.{stage}.layers.{block}", x, channels, outputs, stride)
            channels = outputs

    x = net.node("Flatten", "classifier.0", net.node("GlobalAveragePool", "resnet.pooler", x))
    matrix = net.parameter("classifier.1.weight", CLASSES, channels)
    x = net.node("Gemm", "classifier.1", x, matrix, net.parameter("classifier.1.bias", CLASSES), transB=1)
    x = net.node("Softmax", "probabilities", x)

    graph = helper.make_graph(
        net.nodes,
        "resnet50",
        [helper.make_tensor_value_info(INPUT_NAME, onnx.TensorProto.FLOAT, [1, 3, 224, 224])],
        [helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, [1, CLASSES])],
        net.initializers,
    )
    return helper.make_model_gen_version(
        graph, producer_name="graphopt demo", opset_imports=[helper.make_opsetid("", 17)]
    )
