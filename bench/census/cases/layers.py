"""Recurrent layers and attention."""

from collections.abc import Iterator
from typing import Any

from census.case import Case, Keywords, node
from census.operands import Operand, constant, integers, mask, normal, uniform, weights

_GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}


def _recurrent(op: str, steps: int, batch: int, width: int, *more: Operand, **attributes: Any) -> Case:
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    rows = _GATES[op] * width
    # Small enough that rounding errors die out from step to step.
    matrix = constant(normal(directions, rows, width, scale=0.7 * width**-0.5))
    bias = constant(normal(directions, 2 * rows, scale=0.1))
    return node(op, normal(steps, batch, width), matrix, matrix, bias, *more, hidden_size=width, **attributes)


def _recurrent_layers() -> Iterator[Case]:
    for op in _GATES:
        yield _recurrent(op, 100, 1, 128)
        yield _recurrent(op, 1, 1, 256, outputs=2)
        yield _recurrent(op, 25, 8, 128, direction="bidirectional")
        yield _recurrent(op, 50, 8, 128, integers(10, 51, 8, dtype="int32"), outputs=2)
    keras = {"activation_alpha": [0.2], "activation_beta": [0.5]}
    yield _recurrent("LSTM", 50, 4, 128, activations=["HardSigmoid", "Tanh", "Tanh"], **keras)
    yield _recurrent("LSTM", 50, 4, 128, clip=3.0)
    yield _recurrent("GRU", 50, 4, 128, linear_before_reset=1)
    yield _recurrent("GRU", 50, 4, 128, activations=["HardSigmoid", "Tanh"], **keras)
    yield _recurrent("RNN", 50, 4, 128, activations=["Relu"])


def _attention() -> Iterator[Case]:
    heads, tokens, past = normal(1, 12, 128, 64), normal(1, 197, 384), normal(1, 4, 511, 64)
    yield node("Attention", heads, heads, heads, is_causal=1, since=23)
    yield node("Attention", heads, heads, heads, mask(128, 128, share=0.9), softcap=30.0, since=23)
    yield node("Attention", tokens, tokens, tokens, q_num_heads=6, kv_num_heads=6, since=23)
    step = normal(1, 4, 1, 64)
    yield node("Attention", normal(1, 16, 1, 64), step, step, None, past, past, outputs=3, since=23)
    for x in (heads, normal(1, 4, 256, 32)):
        yield node("ai.onnx.preview.FlexAttention", x, x, x, since=26)
    for length in (1, 64):
        x = normal(1, length, 256, scale=0.1)
        gates = (uniform(-0.2, 0, 1, length, 4), uniform(0, 1, 1, length, 4))
        sizes: Keywords = {"q_num_heads": 4, "kv_num_heads": 4}
        yield node("LinearAttention", x, x, x, normal(1, 4, 64, 64), *gates, outputs=2, since=27, **sizes)
    angles, positions = weights(512, 32), integers(0, 512, 1, 128)
    yield node("RotaryEmbedding", heads, angles, angles, positions, since=23)
    yield node(
        "RotaryEmbedding",
        normal(1, 128, 2048),
        angles,
        angles,
        positions,
        interleaved=1,
        num_heads=32,
        since=23,
    )
    for length, cached in ((128, 0), (1, 1000)):
        packed = normal(1, length, 1024)
        shared = normal(1, length, 256)
        cache = normal(1, 4, cached, 64)
        totals = (
            constant(integers(n, n + 1, 1, dtype="int32")) for n in (cached + length - 1, cached + length)
        )
        yield node(
            "com.microsoft.GroupQueryAttention",
            packed,
            shared,
            shared,
            cache,
            cache,
            *totals,
            num_heads=16,
            kv_num_heads=4,
            outputs=3,
        )
        keys = normal(1, cached + length, 1024)
        yield node("com.microsoft.MultiHeadAttention", packed, keys, keys, num_heads=16)
    for length in (128, 512):
        places = integers(0, 512, 1, length)
        yield node("com.microsoft.RotaryEmbedding", normal(1, length, 1024), places, *[weights(512, 32)] * 2)
    for batch, length in ((1, 128), (4, 32)):
        lengths = integers(length // 2, length, batch, dtype="int32")
        projection = (weights(384, 1152), weights(1152))
        yield node("com.microsoft.Attention", normal(batch, length, 384), *projection, lengths, num_heads=12)
        words, segments = (integers(0, end, batch, 4 * length, dtype="int32") for end in (2000, 2))
        tables = (weights(rows, 384) for rows in (2000, 512, 2))
        yield node(
            "com.microsoft.EmbedLayerNormalization",
            words,
            segments,
            *tables,
            weights(384),
            weights(384),
            outputs=2,
        )


def cases() -> list[Case]:
    return [*_recurrent_layers(), *_attention()]
