"""Reductions, scans, normalizations, losses and sorting."""

from collections.abc import Iterator
from dataclasses import replace

from census.case import Case, node
from census.cases.sizes import AUDIO, LOGITS, MAP, SCORES, TOKENS
from census.operands import constant, integers, mask, normal, numbers, uniform, weights

_CLASSES = (1, 21, 128, 128)  # A segmentation's scores.


def _reductions() -> Iterator[Case]:
    for kind in ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"):
        for shape, axes in ((TOKENS, [-1]), (MAP, [1]), (MAP, [2, 3])):
            x = uniform(0.99, 1.01, *shape) if kind in ("LogSum", "Prod") else normal(*shape)
            yield node(f"Reduce{kind}", x, axes)
    for op in ("ReduceMax", "ReduceMean", "ReduceSum"):
        yield node(op, uniform(0, 1, *MAP))
        yield node(op, normal(1, 8400, 4), [-1], keepdims=0)
        yield node(op, normal(8, 128, 384), [1], keepdims=0)
        yield node(op, normal(8, 64, 28, 28), [0, 2, 3])
        yield from (node(op, numbers(dtype, *TOKENS), [-1]) for dtype in ("float16", "float64", "int64"))
    yield node("ReduceSum", numbers("int32", *MAP), [1])
    yield node("ReduceMin", numbers("int32", *TOKENS), [-1])
    yield node("ReduceMax", numbers("uint8", *MAP), [1])
    yield node("ReduceMax", mask(*SCORES, share=0.01), [-1])
    yield node("ReduceProd", integers(1, 9, 50000, 4), [-1])
    for op in ("ArgMax", "ArgMin"):
        yield node(op, normal(*LOGITS), axis=-1)
        yield node(op, normal(*_CLASSES), axis=1)
        yield node(op, normal(1, 8400, 80), axis=-1, select_last_index=1)
        yield node(op, numbers("int32", 64, 2048), axis=-1)


def _scans() -> Iterator[Case]:
    yield node("CumSum", uniform(0, 1, *LOGITS), -1)
    yield node("CumSum", normal(*TOKENS), 1)
    yield node("CumSum", uniform(0, 1, 1, 48000, 9), 1)  # The phases of harmonics.
    yield node("CumSum", normal(*SCORES), -1, exclusive=1, reverse=1)
    yield from (node("CumSum", numbers(dtype, 64, 2048), 1) for dtype in ("float64", "int32", "int64"))
    yield node("CumProd", uniform(0.9, 1, 4096, 64), -1, since=26)  # Transmittance along rays.
    yield node("CumProd", uniform(0.9, 1, *TOKENS), 1, since=26)


def _softmaxes() -> Iterator[Case]:
    for op in ("Softmax", "LogSoftmax", "Hardmax"):
        yield node(op, normal(*SCORES))
        yield node(op, normal(*LOGITS))
        yield node(op, normal(*_CLASSES), axis=1)
    for op in ("Softmax", "LogSoftmax"):
        yield node(op, normal(20000, 2))
        yield node(op, normal(1, 4, 16, 8400), axis=2)  # YOLOv8's distributions.
        yield from (node(op, normal(*SCORES, dtype=dtype)) for dtype in ("float16", "float64"))
    for op in ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"):
        yield node(op, normal(256, 1000), integers(0, 1000, 256), reduction="none")
        labels, by_class = integers(0, 21, 1, 128, 128), constant(uniform(0.5, 2, 21))
        yield node(op, uniform(-9, 0, *_CLASSES), labels, by_class, ignore_index=0)


def _normalizations() -> Iterator[Case]:
    for shape in (MAP, AUDIO, (1, 512, 14, 14)):
        x, each = normal(*shape), weights(shape[1])
        yield node("BatchNormalization", x, each, each, each, constant(uniform(0.5, 2, shape[1])))
        yield node("InstanceNormalization", x, each, each)
        yield node("GroupNormalization", x, each, each, num_groups=8)
    for shape in (TOKENS, (1, 56, 56, 96)):
        x, each = normal(*shape), weights(shape[-1])
        yield node("LayerNormalization", x, each, each)
        yield node("RMSNormalization", x, each, since=23)
    for dtype in ("float16", "float64"):
        each = weights(768, dtype=dtype)
        yield node("LayerNormalization", normal(*TOKENS, dtype=dtype), each, each)
    yield node("LayerNormalization", normal(*MAP), weights(*MAP[1:]), axis=1)
    yield node("LayerNormalization", normal(*TOKENS), weights(768), weights(768), outputs=3)
    for shape in (TOKENS, (1, 512, 1024)):
        x, each = normal(*shape), weights(shape[-1])
        # ONNX Runtime has this one in the default domain.
        yield replace(
            node("SimplifiedLayerNormalization", x, each), op="com.microsoft.SimplifiedLayerNormalization"
        )
        yield node("com.microsoft.SkipLayerNormalization", x, x, each, each, each)
        yield node("com.microsoft.SkipSimplifiedLayerNormalization", x, x, each)
    yield node("LpNormalization", normal(256, 512))
    yield node("LpNormalization", normal(*MAP), axis=1)
    yield node("LpNormalization", normal(*TOKENS), p=1)
    yield node("MeanVarianceNormalization", normal(*MAP))
    yield node("MeanVarianceNormalization", normal(*TOKENS), axes=[2])
    yield node("LRN", normal(1, 96, 55, 55), size=5)
    yield node("LRN", normal(1, 192, 28, 28), size=3, beta=0.5)


def _sorting() -> Iterator[Case]:
    for shape, count in ((LOGITS, 50), ((1, 24000), 300), ((1, 120000), 1000), ((1, 4000), 4000)):
        yield node("TopK", normal(*shape), [count], outputs=2)
    yield node("TopK", normal(2048, 64), [2], outputs=2)  # A router's experts.
    yield node("TopK", normal(256, 1000), [1], outputs=2)
    yield node("TopK", normal(512, 1024), [20], largest=0, outputs=2)  # Nearest neighbours.
    yield node("TopK", normal(1, 80, 2100), [5], axis=1, outputs=2)
    yield node("TopK", numbers("int64", 16, 4096), [100], outputs=2)
    yield node("Unique", integers(0, 1000, 20000), outputs=4)
    yield node("Unique", normal(5000), sorted=0)
    yield node("Unique", integers(0, 10, 2000, 3), axis=0, outputs=3)  # Voxels.


def cases() -> list[Case]:
    return [*_reductions(), *_scans(), *_softmaxes(), *_normalizations(), *_sorting()]
