"""The ops of com.microsoft against the runtime that defines them."""

import numpy as np
import onnx
import pytest
from onnx import helper

from oracle import ask_oracle_about

RANDOM = np.random.default_rng(1)


def reals(*shape):
    return RANDOM.normal(0, 0.5, shape).astype(np.float32)


def ints(values):
    return np.array(values, dtype=np.int32)


def case(op, inputs, outputs="y", **attributes):
    return pytest.param(
        op, inputs, outputs.split(","), attributes, id=f"{op}-{len(inputs)}-{'-'.join(attributes)}"
    )


def grid(scale, zero_point):
    return [np.array(scale, np.float32), np.array(zero_point, np.uint8)]


def quantized(*shape):
    """Bytes, their scale and their zero point."""
    return [
        RANDOM.integers(0, 256, shape, np.uint8),
        *grid(RANDOM.uniform(0.01, 0.02), RANDOM.integers(90, 160)),
    ]


TOKENS = reals(2, 3, 8)
HEADS = [TOKENS, reals(8, 24), reals(24)]
EMBEDDINGS = [
    ints([[1, 4, 2], [0, 3, 3]]),
    ints([[0, 1, 1], [0, 0, 1]]),
    reals(5, 8),
    reals(6, 8),
    reals(2, 8),
    reals(8),
    reals(8),
]
PADDING = ints([[1, 1, 1], [1, 1, 0]])
IMAGE = [reals(1, 3, 5, 5), reals(4, 3, 3, 3), reals(4)]
RESULT = grid(0.031, 120)

CASES = [
    case("FusedConv", IMAGE, activation="Relu"),
    case("FusedConv", IMAGE, activation="Clip", activation_params=[-0.1, 0.3], pads=[1, 1, 1, 1]),
    case("FusedConv", [*IMAGE, reals(1, 4, 3, 3)], activation="HardSigmoid", activation_params=[0.4, 0.3]),
    case(
        "FusedGemm",
        [reals(2, 3), reals(4, 3), reals(4)],
        activation="LeakyRelu",
        activation_alpha=0.2,
        transB=1,
    ),
    case("FusedMatMul", [reals(2, 4, 3), reals(5, 4)], transA=1, transB=1, alpha=0.5),
    case("FusedMatMul", [reals(3, 2, 4), reals(5, 2, 4)], transBatchA=1, transBatchB=1, transB=1),
    case("Gelu", [TOKENS]),
    case("BiasGelu", [TOKENS, reals(8)]),
    case("FastGelu", [TOKENS]),
    case("FastGelu", [TOKENS, reals(8)]),
    case("QuickGelu", [TOKENS]),
    case("SimplifiedLayerNormalization", [TOKENS, reals(8)]),
    case("SimplifiedLayerNormalization", [TOKENS, reals(3, 8)], axis=1, epsilon=0.1),
    case("SkipLayerNormalization", [TOKENS, reals(3, 8), reals(8)], epsilon=0.1),
    case("SkipLayerNormalization", [TOKENS, reals(2, 3, 8), reals(8), reals(8), reals(8)], "y,,,sum"),
    case("SkipSimplifiedLayerNormalization", [TOKENS, reals(2, 3, 8), reals(8), reals(8)], "y,,,sum"),
    case("EmbedLayerNormalization", EMBEDDINGS, "y,lengths"),
    case("EmbedLayerNormalization", [*EMBEDDINGS, PADDING, ints([[5, 0, 2]])], "y,lengths,sum"),
    case("Attention", HEADS, num_heads=2),
    case("Attention", [TOKENS, reals(8, 20), reals(20)], num_heads=2, qkv_hidden_sizes=[4, 4, 12], scale=0.3),
    case("Attention", [*HEADS, ints([3, 2])], num_heads=2),
    case("Attention", [*HEADS, ints([3, 2, 1, 0])], num_heads=4),
    case("Attention", [*HEADS, PADDING], num_heads=2, mask_filter_value=-1.0),
    case(
        "Attention", [*HEADS, ints(np.tri(3)[np.newaxis].repeat(2, 0)), None, reals(1, 2, 3, 3)], num_heads=2
    ),
    case("Attention", [*HEADS, None, reals(2, 2, 2, 4, 4)], "y,present", num_heads=2, unidirectional=1),
    case("QLinearAdd", [*quantized(2, 5), *quantized(5), *RESULT]),
    case("QLinearMul", [*quantized(2, 5), *quantized(2, 1), *RESULT]),
    case("QLinearConcat", [*RESULT, *quantized(2, 5), *quantized(2, 3)], axis=1),
    case("QLinearSigmoid", [*quantized(2, 5), *RESULT]),
    case("QLinearLeakyRelu", [*quantized(2, 5), *RESULT], alpha=0.2),
    case("QLinearSoftmax", [*quantized(2, 5), *grid(1 / 256, 0)], axis=-1, opset=13),
    case("QLinearWhere", [reals(2, 5) > 0, *quantized(2, 5), *quantized(2, 5), *RESULT]),
    case("QLinearAveragePool", [*quantized(1, 2, 4, 5), *RESULT], kernel_shape=[2, 3], pads=[0, 1, 0, 1]),
    case("QLinearAveragePool", [*quantized(1, 4, 5, 2), *RESULT], kernel_shape=[2, 3], channels_last=1),
    case("QLinearGlobalAveragePool", [*quantized(1, 2, 4, 5), *RESULT]),
    case("QGemm", [*quantized(2, 5), *quantized(3, 5), ints([900, -40, 7]), *RESULT], transB=1, alpha=0.5),
    case("DynamicQuantizeMatMul", [TOKENS, *quantized(8, 3), reals(3)]),
    case(
        "MatMulIntegerToFloat",
        [x for pair in zip(quantized(2, 5), quantized(5, 3), strict=True) for x in pair],
    ),
]


@pytest.mark.parametrize(("op", "inputs", "outputs", "attributes"), CASES)
def test_matches_the_oracle(graphopt, tmp_path, op, inputs, outputs, attributes):
    names = ["" if tensor is None else f"x{index}" for index, tensor in enumerate(inputs)]
    feed = {name: tensor for name, tensor in zip(names, inputs, strict=True) if name}
    domain = "" if op == "SimplifiedLayerNormalization" else "com.microsoft"
    graph = helper.make_graph(
        [helper.make_node(op, names, outputs, domain=domain, **attributes)],
        op,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feed.items()
        ],
        [onnx.ValueInfoProto(name=name) for name in outputs if name],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    path = tmp_path / "model.onnx"
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    for name, tensor in feed.items():
        np.save(tmp_path / name, tensor)

    report = graphopt("run", path, *(f"--input={tmp_path / name}.npy" for name in feed), "-o", tmp_path)

    expectation = ask_oracle_about(path, op, list(feed.values()))
    assert expectation.mismatches([np.load(output["file"]) for output in report["outputs"]]) == []
