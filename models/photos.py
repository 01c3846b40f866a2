"""Real photos, as scikit-image, Matplotlib and Ultralytics ship them, cut into many views."""

import importlib.util
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from images import Array

# No scene is in both.
FOR_CALIBRATION = (
    "skimage/data/astronaut.png",
    "skimage/data/coffee.png",
    "skimage/data/rocket.jpg",
    "skimage/data/grass.png",
    "ultralytics/assets/bus.jpg",
)
HELD_OUT = (
    "skimage/data/chelsea.png",
    "skimage/data/motorcycle_left.png",
    "skimage/data/camera.png",
    "matplotlib/mpl-data/sample_data/grace_hopper.jpg",
    "ultralytics/assets/zidane.jpg",
)

_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def find(photo: str) -> Path:
    package, _, rest = photo.partition("/")
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"{package} is missing; `make setup-models` installs it")
    return Path(spec.origin).parent / rest


def views_of(photos: Iterable[str], side: int, count: int) -> list[Array]:
    """Seeded square crops of each photo, normalized as for ImageNet, each a batch of one."""
    random = np.random.default_rng(0)
    views: list[Array] = []
    for photo in photos:
        image = Image.open(find(photo)).convert("RGB")
        for _ in range(count):
            size = int(min(image.size) * random.uniform(0.6, 1))
            left, top = (int(random.integers(extent - size + 1)) for extent in image.size)
            crop = image.resize((side, side), Image.Resampling.BILINEAR, (left, top, left + size, top + size))
            pixels = (np.asarray(crop, np.float32) / 255 - _IMAGENET_MEAN) / _IMAGENET_DEVIATION
            views.append(np.ascontiguousarray(pixels.transpose(2, 0, 1)[np.newaxis], np.float32))
    return views
