"""Data movement, gathers and scatters, and generators."""

from collections.abc import Iterator

import numpy as np
from onnx import TensorProto, numpy_helper

from census.case import BY_ONNX, Case, node
from census.cases.sizes import AUDIO, LOGITS, MAP, SCORES, TOKENS
from census.operands import distinct, drawn, fed, integers, mask, normal, numbers, weights

_IMAGE = (1, 3, 384, 384)


def _views() -> Iterator[Case]:
    for shape in (MAP, TOKENS):
        x = normal(*shape)
        yield from (node(op, x) for op in ("Flatten", "Identity", "Shape", "Size"))
        yield node("Reshape", x, [0, -1, 64])
        yield from (node(op, x, [0]) for op in ("Squeeze", "Unsqueeze"))


def _copies() -> Iterator[Case]:
    yield node("Transpose", normal(*MAP), perm=[0, 2, 3, 1])
    yield node("Transpose", normal(1, 128, 12, 64), perm=[0, 2, 1, 3])
    yield node("Transpose", normal(1, 84, 8400), perm=[0, 2, 1])
    yield node("Transpose", normal(1, 8, 7, 8, 7, 96), perm=[0, 1, 3, 2, 4, 5])
    yield node("Transpose", normal(*_IMAGE), perm=[0, 2, 3, 1])
    yield from (
        node("Transpose", numbers(t, 1, 384, 384, 3), perm=[0, 3, 1, 2]) for t in ("float32", "uint8")
    )
    yield from (node("Transpose", numbers(dtype, 512, 384)) for dtype in ("float16", "int64"))
    yield node("Concat", normal(*MAP), normal(*MAP), axis=1)
    yield node("Concat", normal(1, 12, 511, 64), normal(1, 12, 1, 64), axis=2)
    yield node("Concat", *[normal(1, 8400, 1)] * 4, axis=-1)
    yield node("Split", normal(*MAP), axis=1, num_outputs=2, outputs=2)
    yield node("Split", normal(1, 128, 2304), axis=-1, num_outputs=3, outputs=3)
    yield node("Split", normal(1, 8400, 4), axis=-1, num_outputs=4, outputs=4)
    yield node("Slice", normal(*MAP), [32], [64], [1])
    yield node("Slice", normal(1, 12, 512, 64), [32], [64], [3])
    yield node("Slice", normal(*_IMAGE), [0, 1], [384, 384], [2, 3], [2, 2])
    yield node("Slice", normal(*AUDIO), [-1], [-9000], [2], [-1])
    yield node("Slice", normal(*AUDIO), fed([100]), fed([7000]), [2])
    for mode in ("constant", "reflect", "edge", "wrap"):
        yield node("Pad", normal(*MAP), [0, 0, 1, 1, 0, 0, 1, 1], mode=mode)
    yield node("Pad", normal(*AUDIO), [0, 0, 200, 0, 0, 200], mode="reflect")
    yield node("Pad", numbers("uint8", 1, 480, 640, 3), [0, 80, 0, 0, 0, 80, 0, 0], np.uint8(114))
    yield node("Expand", normal(1, 4, 1, 256, 64), [1, 4, 4, 256, 64])
    yield node("Expand", numbers("int64", 1, 300, 1), [1, 300, 256])
    yield node("Expand", mask(4, 1, 1, 512), [4, 1, 512, 512])
    yield node("Tile", normal(1, 300, 256), [4, 1, 1])
    yield node("Tile", normal(1, 8400, 1), [1, 1, 16])
    yield from (node("DepthToSpace", normal(*MAP), blocksize=2, mode=mode) for mode in ("DCR", "CRD"))
    yield node("DepthToSpace", normal(1, 48, 96, 96), blocksize=4, mode="CRD")
    yield from (node("SpaceToDepth", normal(*shape), blocksize=2) for shape in (MAP, _IMAGE))
    yield node("CenterCropPad", normal(256, 341, 3), [224, 224], axes=[0, 1])
    yield node("CenterCropPad", normal(*MAP), [96, 64], axes=[2, 3])
    yield node("Trilu", normal(512, 512), 1)
    yield node("Trilu", normal(*SCORES), upper=0)
    yield from (node("Trilu", numbers(dtype, 512, 512), upper=0) for dtype in ("bool", "int64"))
    yield node("ReverseSequence", normal(100, 8, 256), integers(1, 101, 8))
    yield node("ReverseSequence", normal(32, 200, 16), integers(1, 201, 32), batch_axis=0, time_axis=1)


def _gathers() -> Iterator[Case]:
    yield node("Gather", weights(4000, 384), integers(0, 4000, 1, 512))
    yield node("Gather", normal(*MAP), integers(0, 64, 64), axis=1)
    yield node("Gather", normal(*AUDIO), integers(0, 8000, 4000), axis=2)
    yield node("Gather", normal(1, 25200, 6), 4, axis=2)
    yield node("Gather", numbers("int64", 50000), integers(0, 50000, 50000))
    yield node("GatherElements", normal(1, 2100, 256), integers(0, 2100, 1, 300, 256), axis=1)
    yield node("GatherElements", normal(12, 128, 512), integers(0, 512, 12, 128, 128), axis=-1)
    yield node(
        "GatherElements", numbers("int64", 64, 2048), integers(0, 2048, 64, 2048, dtype="int32"), axis=1
    )
    yield node("GatherND", normal(64, 64, 128), integers(0, 64, 2000, 2))
    yield node("GatherND", normal(512, 512), integers(0, 512, 50000, 2))
    yield node("GatherND", normal(8, 512, 128), integers(0, 512, 8, 128, 1), batch_dims=1)
    yield node("Compress", normal(8400, 84), mask(8400, share=0.1), axis=0)
    yield node("Compress", normal(*AUDIO), mask(8000), axis=2)
    yield node("Compress", normal(200000), mask(200000))
    yield node("NonZero", mask(8400, 80, share=0.01))
    yield node("NonZero", mask(100000))
    yield node("NonZero", drawn(_IMAGE, "float32", lambda random: random.random(_IMAGE) < 0.1, "10% ones"))


def _scatters() -> Iterator[Case]:
    rows = (normal(*LOGITS), distinct(32000, 8, 2000), normal(8, 2000))
    columns = (normal(1024, 128), distinct(1024, 512, 128, axis=0), normal(512, 128))
    for op, opset in (("Scatter", 10), ("ScatterElements", 18)):
        yield node(op, *rows, axis=1, since=opset)
        yield node(op, *columns, axis=0, since=opset)
    for reduction in ("add", "max"):  # A graph network's messages.
        edges = normal(4000, 64)
        yield node(
            "ScatterElements", normal(1000, 64), integers(0, 1000, 4000, 64), edges, reduction=reduction
        )
        # On several threads, ONNX Runtime loses some updates to a repeated index.
        targets = integers(0, 1000, 4000, 1)
        yield node("ScatterND", normal(1000, 64), targets, edges, reduction=reduction, check=BY_ONNX)
    yield node("ScatterND", normal(1000, 256), distinct(1000, 300, 1, axis=0), normal(300, 256))
    yield node("ScatterND", normal(200000), distinct(200000, 50000, 1, axis=0), normal(50000))
    yield node("TensorScatter", normal(1, 8, 1024, 64), normal(1, 8, 1, 64), fed([700]), since=24)
    cache, update = normal(4, 8, 256, 64), normal(4, 8, 32, 64)
    yield node("TensorScatter", cache, update, integers(0, 256, 4), mode="circular", since=24)


def _generators() -> Iterator[Case]:
    yield node("OneHot", integers(0, 1000, 256), 1000, [0.0, 1.0])
    yield node("OneHot", integers(0, 21, 1, 128, 128), 21, [0.0, 1.0], axis=1)
    yield node("OneHot", integers(0, 8, 4096, 2), 8, [0, 1])
    yield node("ConstantOfShape", fed(MAP))
    yield node("ConstantOfShape", fed([512, 512]), value=numpy_helper.from_array(np.array([1])))
    yield node("EyeLike", normal(512, 512))
    yield node("EyeLike", normal(128, 128), k=1, dtype=TensorProto.INT64)
    yield node("Range", 0, fed(4096), 1)
    yield node("Range", 0.0, fed(160000.0), 1.0)


def cases() -> list[Case]:
    return [*_views(), *_copies(), *_gathers(), *_scatters(), *_generators()]
