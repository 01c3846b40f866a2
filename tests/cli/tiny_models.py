"""Small models and tensors, written into the current folder."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper


def value(name, shape, dtype=np.float32):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def save_model(nodes, inputs, outputs, initializers=(), path="model.onnx", opset=17):
    graph = helper.make_graph(nodes, "tiny", inputs, outputs, initializers)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], producer_name="tests")
    Path(path).write_bytes(model.SerializeToString())
    return path


def identity(shape, dtype=np.float32, path="model.onnx"):
    node = helper.make_node("Identity", ["x"], ["y"])
    return save_model([node], [value("x", shape, dtype)], [value("y", shape, dtype)], path=path, opset=25)


def difference_and_sum(shape=(2, 3), names=("a", "b")):
    nodes = [helper.make_node("Sub", names, ["difference"]), helper.make_node("Add", names, ["sum"])]
    inputs = [value(name, shape) for name in names]
    return save_model(nodes, inputs, [value("difference", shape), value("sum", shape)])


def random(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def conv_block(batch=1, also_output_conv=False):
    """A 1x1 Conv, BatchNormalization and Relu. conv_block_result() is the same in NumPy."""
    nodes = [
        helper.make_node("Conv", ["x", "weight"], ["c"], name="conv", kernel_shape=[1, 1]),
        helper.make_node("BatchNormalization", ["c", "gain", "bias", "mean", "variance"], ["n"], name="norm"),
        helper.make_node("Relu", ["n"], ["y"], name="relu"),
    ]
    initializers = [numpy_helper.from_array(array, name) for name, array in _CONV_BLOCK.items()]
    outputs = [value(name, [batch, 16, 8, 8]) for name in (["y", "c"] if also_output_conv else ["y"])]
    return save_model(nodes, [value("x", [batch, 3, 8, 8])], outputs, initializers)


def conv_block_result(x):
    weight, gain, bias, mean, variance = _CONV_BLOCK.values()
    channels_last = np.einsum("nchw,oc->nhwo", x.astype(np.float64), weight[:, :, 0, 0])
    normalized = (channels_last - mean) / np.sqrt(variance + 1e-5) * gain + bias
    return np.maximum(normalized, 0).transpose(0, 3, 1, 2)


_CONV_BLOCK = {
    "weight": random(16, 3, 1, 1, seed=1),
    "gain": random(16, seed=2),
    "bias": random(16, seed=3),
    "mean": random(16, seed=4),
    "variance": np.abs(random(16, seed=5)) + 1,
}


def npy(path, array):
    np.save(path, array)
    return path


def pb(path, array):
    onnx.save_tensor(numpy_helper.from_array(array), str(path))
    return path


# Each would end a string, start markup or run as a formula somewhere.
AWKWARD_NAMES = [
    '</title></svg><script>document.title="run"</script><img src=x>',
    'a"];evil[label="\\N &lt; {|}\\',
    "=SUM(1,2);'\u00e9",
]


def awkwardly_named():
    """conv_block(), with AWKWARD_NAMES for its nodes, its input and its output."""
    model = onnx.load(conv_block())
    graph = model.graph
    for node, name in zip(graph.node, AWKWARD_NAMES, strict=True):
        node.name = name
    graph.input[0].name = graph.node[0].input[0] = AWKWARD_NAMES[1]
    graph.output[0].name = graph.node[-1].output[0] = AWKWARD_NAMES[0]
    onnx.save(model, "<b>&amp;.onnx")
    return "<b>&amp;.onnx"
