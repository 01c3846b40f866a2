"""Quantization, and the ops on quantized tensors."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from census.case import QUANTIZED, Case, Check, Keywords, graph, node
from census.cases.sizes import MAP, SCORES, TOKENS
from census.operands import Shape, constant, mask, normal, numbers, uniform, weights

_MIDDLE = np.uint8(128)
_ACTIVATION = (0.05, _MIDDLE)  # A scale and a zero point.
_WEIGHT = (0.002, np.int8(0))
_bytes = partial(numbers, "uint8")
_rounding = partial(node, check=QUANTIZED)


def _conversions() -> Iterator[Case]:
    for domain in ("", "com.microsoft."):
        for shape, zero in ((MAP, _MIDDLE), (TOKENS, np.int8(0)), (TOKENS, np.int16(0))):
            yield _rounding(f"{domain}QuantizeLinear", normal(*shape), 0.02, zero)
            yield node(f"{domain}DequantizeLinear", numbers(zero.dtype.name, *shape), 0.02, zero)
    by_channel, by_block = constant(uniform(0.01, 0.03, 64)), constant(uniform(0.01, 0.03, 512, 16))
    yield _rounding("QuantizeLinear", normal(*MAP), by_channel, axis=1)
    yield node("DequantizeLinear", numbers("int8", *MAP), by_channel, axis=1)
    yield _rounding("QuantizeLinear", normal(512, 512), by_block, axis=1, block_size=32)
    yield node("DequantizeLinear", numbers("int8", 512, 512), by_block, axis=1, block_size=32)
    yield node("DequantizeLinear", numbers("int32", *TOKENS), 0.02)
    yield from (_rounding("DynamicQuantizeLinear", normal(*shape), outputs=3) for shape in (MAP, TOKENS))
    body = """
        xq = QuantizeLinear(x, step, zero)  a = DequantizeLinear(xq, step, zero)
        b = DequantizeLinear(w, step)  c = MatMul(a, b)
        yq = QuantizeLinear(c, step, zero)  y = DequantizeLinear(yq, step, zero)"""
    for rows, width in ((2048, 64), (128, 384)):
        operands: Keywords = {"x": uniform(-4, 4, rows, width), "w": weights(width, width, dtype="int8")}
        stepped = Check(tolerance=1e-4)  # A tie moves a result by a whole step.
        yield graph(
            "MatMul", "16-bit activations", body, check=stepped, step=2.0**-10, zero=np.int16(0), **operands
        )


def _products() -> Iterator[Case]:
    for rows, depth, columns in ((128, 768, 768), (1, 1024, 1000)):
        x, w = _bytes(rows, depth), weights(depth, columns, dtype="int8")
        yield node("MatMulInteger", x, w, _MIDDLE)
        yield _rounding("QLinearMatMul", x, *_ACTIVATION, w, *_WEIGHT, 0.25, _MIDDLE)
        yield _rounding("com.microsoft.QGemm", x, *_ACTIVATION, w, *_WEIGHT, None, 0.25, _MIDDLE)
        yield node("com.microsoft.MatMulIntegerToFloat", x, w, 0.05, 0.002, _MIDDLE)
        requantized = Check(tolerance=1e-3)  # A tie moves an input by a whole step.
        yield node("com.microsoft.DynamicQuantizeMatMul", normal(rows, depth), w, 0.002, check=requantized)
    queries, keys = _bytes(8, 128, 64), _bytes(8, 64, 128)
    yield node("MatMulInteger", queries, keys, _MIDDLE, _MIDDLE)
    yield node("MatMulInteger", _bytes(128, 384), weights(384, 384, dtype="uint8"), _MIDDLE, np.uint8(120))
    yield _rounding("QLinearMatMul", queries, *_ACTIVATION, keys, *_ACTIVATION, 4.0, _MIDDLE)
    layers: tuple[tuple[Shape, Shape, Keywords], ...] = (
        ((1, 64, 40, 40), (64, 64, 3, 3), {"pads": [1] * 4}),
        ((1, 256, 14, 14), (512, 256, 1, 1), {}),
        ((1, 96, 56, 56), (96, 1, 3, 3), {"pads": [1] * 4, "group": 96}),
        ((1, 80, 1000), (128, 80, 3), {"pads": [1, 1]}),
    )
    for shape, filters, more in layers:
        yield node("ConvInteger", _bytes(*shape), weights(*filters, dtype="uint8"), _MIDDLE, _MIDDLE, **more)
        w = weights(*filters, dtype="int8")
        yield _rounding("QLinearConv", _bytes(*shape), *_ACTIVATION, w, *_WEIGHT, 0.25, _MIDDLE, **more)


def _others() -> Iterator[Case]:
    def qlinear(op: str, *inputs: Any, **attributes: Any) -> Case:
        return _rounding(f"com.microsoft.QLinear{op}", *inputs, **attributes)

    result = (0.0731, _MIDDLE)
    for shape in (MAP, (1, 512, 14, 14)):
        x = (_bytes(*shape), *_ACTIVATION)
        yield qlinear("Add", *x, *x, *result)
        yield qlinear("Mul", *x, *x, 0.317, _MIDDLE)
        yield qlinear("LeakyRelu", *x, *result, alpha=0.1)
        yield qlinear("Sigmoid", *x, 1 / 256, np.uint8(0))
        yield qlinear("AveragePool", *x, *result, kernel_shape=[2, 2], strides=[2, 2])
        yield qlinear("GlobalAveragePool", *x, *result)
        yield qlinear("Concat", *result, *x, *x, axis=1)
        yield qlinear("Where", mask(*shape), *x, *x, *result)
    for scores in (_bytes(*SCORES), _bytes(64, 1000)):
        inputs = (scores, *_ACTIVATION, 1 / 256, np.uint8(0))
        yield qlinear("Softmax", *inputs, axis=-1, opset=13)


def cases() -> list[Case]:
    return [*_conversions(), *_products(), *_others()]
