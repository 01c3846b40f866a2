"""Pooling, resizing, sampling and the ops of detectors."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from census.case import Case, Check, Keywords, node
from census.cases.sizes import AUDIO, MAP
from census.operands import Operand, Tensor, drawn, integers, normal, numbers, uniform

_VOLUME = (1, 16, 16, 32, 32)
_PHOTO = (1, 3, 480, 640)
_DEEP = (1, 256, 20, 20)
# A position in float32 is good to about 1e-5 of a pixel, and neighbouring pixels are unrelated here.
_SAMPLED = Check(tolerance=1e-4)


def _boxes(*shape: int, side: int, has_image: bool = False) -> Operand:
    """Their corners, after the image's index if they have one."""

    def draw(random: np.random.Generator) -> Tensor:
        corner = random.uniform(0, 0.7 * side, (*shape, 2))
        image = np.zeros((*shape, int(has_image)))
        return np.concatenate([image, corner, corner + random.uniform(0.03, 0.3, corner.shape) * side], -1)

    return drawn((*shape, 4 + has_image), "float32", draw)


def _pooling() -> Iterator[Case]:
    for op in ("AveragePool", "LpPool", "MaxPool"):
        yield node(op, normal(*MAP), kernel_shape=[2, 2], strides=[2, 2])
        yield node(op, normal(*MAP), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        yield node(op, normal(*AUDIO), kernel_shape=[4], strides=[2], pads=[1, 1])
    for op in ("AveragePool", "MaxPool"):
        yield node(op, normal(*_DEEP), kernel_shape=[5, 5], pads=[2] * 4)
        yield node(op, normal(*_DEEP), kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1)
        yield node(op, normal(*_DEEP), kernel_shape=[3, 3], dilations=[2, 2])
        yield node(op, normal(*_VOLUME), kernel_shape=[2, 2, 2], strides=[2, 2, 2])
    yield node("AveragePool", normal(*MAP), kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1)
    yield node("AveragePool", normal(*MAP), kernel_shape=[20, 20], strides=[20, 20])
    beyond: Keywords = {
        "kernel_shape": [1280, 1280],
        "strides": [1280, 1280],
        "ceil_mode": 1,
    }  # Wider than the image.
    yield node("AveragePool", normal(2, 1280, 7, 7), **beyond, count_include_pad=1, since=19)
    yield node("MaxPool", normal(*MAP), kernel_shape=[2, 2], strides=[2, 2], outputs=2)
    yield node("MaxPool", numbers("uint8", *MAP), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    yield node("MaxPool", normal(1, 1, 480, 640), kernel_shape=[9, 9], pads=[4] * 4)  # Keypoints.
    for op in ("GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool"):
        yield from (node(op, normal(*shape)) for shape in (MAP, (16, 128, 7, 7)))
    for channels, side in ((64, 40), (256, 14)):
        shape = (1, channels, side, side)
        corners = np.arange(4 * channels * side * side).reshape(1, channels, 2 * side, -1)[..., ::2, ::2]
        indices = drawn(shape, "int64", partial(_within_windows, corners))
        yield node("MaxUnpool", normal(*shape), indices, kernel_shape=[2, 2], strides=[2, 2])


def _within_windows(corners: Tensor, random: np.random.Generator) -> Tensor:
    down, right = random.integers(0, 2, (2, *corners.shape))
    return corners + down * 2 * corners.shape[-1] + right


def _resizing() -> Iterator[Case]:
    resize = partial(node, "Resize", check=_SAMPLED)
    doubled, small = [1.0, 1.0, 2.0, 2.0], (1, 64, 40, 40)
    asymmetric: Keywords = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    yield resize(normal(*small), None, doubled, mode="nearest", **asymmetric)
    yield resize(normal(*_DEEP), None, None, [1, 256, 33, 47], mode="nearest", **asymmetric)
    yield resize(
        normal(*small),
        None,
        None,
        [1, 64, 65, 65],
        mode="linear",
        coordinate_transformation_mode="align_corners",
    )
    for mode in ("linear", "cubic"):
        yield resize(normal(*small), None, doubled, mode=mode)
        yield resize(normal(*_PHOTO), None, None, [1, 3, 224, 224], mode=mode)
        yield resize(normal(*_PHOTO), None, None, [1, 3, 224, 224], mode=mode, antialias=1)
    for mode in ("nearest", "linear"):
        yield resize(normal(1, 8, 16, 16, 16), None, [*doubled, 2.0], mode=mode)
        yield resize(normal(1, 32, 2000), None, [1.0, 1.0, 4.0], mode=mode)
        yield node("Upsample", normal(*small), doubled, mode=mode, since=9)
    yield resize(normal(1, 480, 640, 3), None, None, [1, 240, 320, 3], mode="linear")
    yield resize(numbers("uint8", 1, 480, 640, 3), None, None, [1, 240, 320, 3], mode="nearest")
    yield resize(normal(*small, dtype="float16"), None, doubled, mode="linear")
    yield node("Upsample", normal(*_DEEP), doubled, since=9)


def _sampling() -> Iterator[Case]:
    sample = partial(node, "GridSample", check=_SAMPLED)
    yield sample(normal(8, 32, 40, 40), uniform(-1.1, 1.1, 8, 300, 4, 2))  # Deformable attention.
    image, grid = normal(1, 3, 256, 256), uniform(-1.1, 1.1, 1, 256, 256, 2)
    yield sample(image, grid, padding_mode="border", align_corners=1)
    yield sample(image, grid, padding_mode="reflection")
    yield sample(image, grid, mode="nearest")
    yield sample(normal(1, 16, 64, 64), uniform(-1.1, 1.1, 1, 64, 64, 2), mode="cubic")
    yield sample(normal(1, 8, 16, 32, 32), uniform(-1.1, 1.1, 1, 16, 32, 32, 3))
    yield node("AffineGrid", normal(1, 2, 3), [1, 3, 256, 256])
    yield node("AffineGrid", normal(2, 3, 4), [2, 1, 16, 32, 32], align_corners=1)
    yield node("Col2Im", normal(1, 32 * 9, 40 * 40), [40, 40], [3, 3], pads=[1] * 4)
    yield node("Col2Im", normal(1, 3 * 256, 196), [224, 224], [16, 16], strides=[16, 16])
    yield node("Col2Im", normal(1, 1024, 200), [1, 51968], [1, 1024], strides=[1, 256])  # Overlap-add.


def _detection() -> Iterator[Case]:
    features = normal(1, 256, 38, 50)
    largest: Keywords = {"mode": "max", "sampling_ratio": 1}
    for count, side, more in ((100, 7, {"sampling_ratio": 2}), (20, 14, {}), (50, 7, largest)):
        regions = (_boxes(count, side=600), integers(0, 1, count))
        sizes: Keywords = {"output_height": side, "output_width": side, "spatial_scale": 1 / 16}
        yield node("RoiAlign", features, *regions, check=_SAMPLED, **sizes, **more)
    for count in (16, 64):
        boxes = _boxes(count, side=600, has_image=True)
        yield node("MaxRoiPool", features, boxes, pooled_shape=[7, 7], spatial_scale=1 / 16)
    suppress = partial(node, "NonMaxSuppression")
    yield suppress(_boxes(1, 1000, side=640), uniform(0, 1, 1, 1, 1000), [1000], [0.7])  # Proposals.
    yield suppress(_boxes(1, 8400, side=640), uniform(0, 0.251, 1, 80, 8400), [100], [0.45], [0.25])
    centred = uniform(20, 300, 2, 3000, 4)
    yield suppress(centred, uniform(0, 1, 2, 2, 3000), [200], [0.5], [0.05], center_point_box=1)


def cases() -> list[Case]:
    return [*_pooling(), *_resizing(), *_sampling(), *_detection()]
