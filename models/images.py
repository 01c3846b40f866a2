"""Seeded stand-ins for normalized photos."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]

_PATCH_SIDES = (1, 4, 16, 64, 256)


def seeded_images(shape: tuple[int, ...], seed: int) -> Array:
    """Returns NCHW noise of both signs and unit variance, with structure at every scale.

    White noise would not do: pooling averages it away, and every image then gives much the same output.
    """
    batch, channels, height, width = shape
    random = np.random.default_rng(seed)
    images = np.zeros(shape, np.float32)
    for side in _PATCH_SIDES:
        patches = random.standard_normal((batch, channels, height // side + 1, width // side + 1), np.float32)
        images += patches.repeat(side, axis=2).repeat(side, axis=3)[:, :, :height, :width]
    images /= len(_PATCH_SIDES) ** 0.5
    return images
