"""A 3-D U-Net for segmenting scans, with instance norms and strided convolutions between its levels."""

from itertools import pairwise

import torch
from torch import nn

_WIDTHS = (16, 32, 64, 128)
_CLASSES = 4


def _block(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    layers: list[nn.Module] = []
    for channels, step in ((inputs, stride), (outputs, 1)):
        conv = nn.Conv3d(channels, outputs, 3, stride=step, padding=1)
        layers += [conv, nn.InstanceNorm3d(outputs, affine=True), nn.LeakyReLU()]
    return nn.Sequential(*layers)


class VolumeUNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        levels = list(pairwise(_WIDTHS))
        self.stem = _block(1, _WIDTHS[0])
        self.downs = nn.ModuleList(_block(narrow, wide, stride=2) for narrow, wide in levels)
        self.ups = nn.ModuleList(nn.ConvTranspose3d(wide, narrow, 2, 2) for narrow, wide in reversed(levels))
        self.merges = nn.ModuleList(_block(2 * narrow, narrow) for narrow, _ in reversed(levels))
        self.head = nn.Conv3d(_WIDTHS[0], _CLASSES, 1)

    def forward(self, volume: torch.Tensor) -> torch.Tensor:
        skips = [self.stem(volume)]
        for down in self.downs:
            skips.append(down(skips[-1]))
        x = skips.pop()
        for up, merge in zip(self.ups, self.merges, strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], dim=1))
        logits: torch.Tensor = self.head(x)
        return logits
