"""The ops of com.microsoft against the runtime that defines them."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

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
TABLES = [reals(12, 8), reals(12, 8)]
SPLIT = [reals(2, 3, 8), reals(2, 4, 8), reals(2, 4, 8)]
CACHES = "y,keys,values"


def codes(*shape):
    return RANDOM.integers(0, 256, shape, np.uint8)


def grouped(count, past, lasts, total, *more, is_packed=False, **attributes):
    """Four heads of queries, and two of keys."""
    batch = len(lasts)
    parts = [reals(batch, count, width) for width in (64, 32, 32)]
    parts = [np.concatenate(parts, 2), None, None] if is_packed else parts
    caches = [reals(batch, 2, past, 16) if past else None for _ in range(2)]
    inputs = [*parts, *caches, ints(lasts), ints(total), *more]
    return case("GroupQueryAttention", inputs, CACHES, num_heads=4, kv_num_heads=2, **attributes)


def quantized_lstm(ways, *optional, **attributes):
    """Of one sequence: the oracle quantizes each thread's part of a batch to a range of its own."""
    grids = [x for _ in range(2) for x in (np.full(ways, 0.004, np.float32), np.full(ways, 60, np.uint8))]
    operands = [reals(4, 1, 5), codes(ways, 5, 12) // 2, codes(ways, 3, 12) // 2, reals(ways, 24), *optional]
    inputs = [*operands, *[None] * (8 - len(operands)), *grids]
    return case("DynamicQuantizeLSTM", inputs, "y,h,c", hidden_size=3, **attributes)


CASES = [
    grouped(3, 0, [2, 2], 3),
    grouped(1, 5, [5, 3], 6, *TABLES, is_packed=True, do_rotary=1),
    grouped(3, 4, [6], 7, *TABLES, do_rotary=1, rotary_interleaved=1, scale=0.3),
    grouped(1, 5, [5], 6, *TABLES, np.array([[9]]), do_rotary=1),
    grouped(6, 0, [5], 6, local_window_size=2, softcap=0.5),
    grouped(1, 6, [6], 7, local_window_size=3, smooth_softmax=1),
    grouped(2, 3, [4], 5, None, None, None, reals(1, 4, 2, 5), reals(4), softcap=1.0),
    case("MultiHeadAttention", [*SPLIT, reals(24), ints([[1, 1, 1, 0], [1, 1, 0, 0]])], num_heads=2),
    case("MultiHeadAttention", [*SPLIT, None, ints([4, 2]), reals(1, 2, 3, 4)], num_heads=2, scale=0.7),
    case("MultiHeadAttention", [TOKENS, reals(2, 2, 5, 4), reals(2, 2, 5, 4), reals(24)], num_heads=2),
    case(
        "MultiHeadAttention",
        [TOKENS, TOKENS, -TOKENS, None, None, None, reals(2, 2, 4, 4), reals(2, 2, 4, 4)],
        CACHES,
        num_heads=2,
        unidirectional=1,
    ),
    case("RotaryEmbedding", [reals(2, 3, 32), np.array([4]), *TABLES]),
    case("RotaryEmbedding", [reals(1, 2, 3, 16), np.array([[4, 0, 11]]), *TABLES], interleaved=1),
    case(
        "RotaryEmbedding",
        [reals(1, 2, 48), np.array([[4, 1]]), *TABLES],
        num_heads=2,
        rotary_embedding_dim=16,
    ),
    case(
        "MatMulNBits", [reals(2, 40), codes(5, 3, 8), reals(15), codes(10)], K=40, N=5, bits=4, block_size=16
    ),
    case("MatMulNBits", [reals(2, 64), codes(5, 2, 8), reals(5, 2)], K=64, N=5, bits=2, block_size=32),
    case(
        "MatMulNBits",
        [reals(1, 2, 32), codes(5, 1, 32), reals(5), codes(5), None, reals(5)],
        K=32,
        N=5,
        bits=8,
        block_size=32,
    ),
    case(
        "MatMulNBits", [reals(2, 32), codes(5, 2, 8), reals(10), reals(10)], K=32, N=5, bits=4, block_size=16
    ),
    case("GatherBlockQuantized", [codes(6, 16), ints([[5, 0], [-1, 2]]), reals(6, 2)], block_size=16),
    case("GatherBlockQuantized", [codes(6, 40), ints([5]), reals(6, 3), codes(6, 3)], block_size=16, bits=8),
    case("MatMulBnb4", [reals(2, 24), codes(60), reals(8)], K=24, N=5, block_size=16, quant_type=0),
    case("MatMulBnb4", [reals(2, 32), codes(80), reals(5)], K=32, N=5, block_size=32, quant_type=1),
    case(
        "QAttention",
        [
            codes(2, 3, 8),
            codes(8, 24),
            reals(24),
            *(grid(0.01, 0)[:1] * 2),
            ints([3, 2]),
            *(grid(0, 120)[1:] * 2),
        ],
        num_heads=2,
    ),
    quantized_lstm(1, direction="reverse"),
    quantized_lstm(2, None, reals(2, 1, 3), reals(2, 1, 3), reals(2, 9), direction="bidirectional"),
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
@pytest.mark.parametrize("feeds_all", [True, False])
def test_matches_the_oracle(graphopt, tmp_path, op, inputs, outputs, attributes, feeds_all):
    names = ["" if tensor is None else f"x{index}" for index, tensor in enumerate(inputs)]
    feed = {name: tensor for name, tensor in zip(names, inputs, strict=True) if name}
    is_fed = feeds_all and op != "DynamicQuantizeLSTM"
    constants = [numpy_helper.from_array(feed.pop(name), name) for name in list(feed)[1:] if not is_fed]
    domain = "" if op == "SimplifiedLayerNormalization" else "com.microsoft"
    graph = helper.make_graph(
        [helper.make_node(op, names, outputs, domain=domain, **attributes)],
        op,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feed.items()
        ],
        [onnx.ValueInfoProto(name=name) for name in outputs if name],
        constants,
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    path = tmp_path / "model.onnx"
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    for name, tensor in feed.items():
        np.save(tmp_path / name, tensor)

    report = graphopt("run", path, *(f"--input={tmp_path / name}.npy" for name in feed), "-o", tmp_path)

    expectation = ask_oracle_about(path, op, list(feed.values()))
    assert expectation.mismatches([np.load(output["file"]) for output in report["outputs"]]) == []
