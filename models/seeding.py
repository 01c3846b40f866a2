"""Gives a network seeded weights under which it behaves like a trained one."""

from collections.abc import Mapping

import torch
from torch import nn

from catalog import Model
from images import seeded_images

_CALIBRATION_BATCH = 8
_CALIBRATION_SEED = 1000  # No test draws its input from this one.


def seed_weights(network: nn.Module, model: Model) -> None:
    draw_weights(network)
    calibrate_batch_norms(network, model)


@torch.no_grad()
def draw_weights(network: nn.Module) -> None:
    torch.manual_seed(0)
    for module in network.modules():
        _draw_parameters(module)


def _draw_parameters(module: nn.Module) -> None:
    """Leaves no scale at 1 and no bias at 0, where a pass that dropped one would go unnoticed."""
    if isinstance(module, nn.BatchNorm2d):
        module.weight.uniform_(0.5, 1.0)
        # With half of its units off, a deep random network is chaotic and blows up rounding errors.
        module.bias.normal_(0.5, 0.25)
    # A frozen convolution is arithmetic, not a weight: YOLO takes an expected value with one.
    elif isinstance(module, nn.Conv2d | nn.ConvTranspose2d | nn.Linear) and module.weight.requires_grad:
        nn.init.kaiming_normal_(module.weight)
        if module.bias is not None:
            module.bias.normal_(0.0, 0.25)


@torch.no_grad()
def calibrate_batch_norms(network: nn.Module, model: Model) -> None:
    """Under the initial statistics, activations vanish or explode, and the output forgets the input."""
    network.eval()
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
            module.train()
    network(torch.from_numpy(seeded_images(model.input_shape(_CALIBRATION_BATCH), _CALIBRATION_SEED)))
    network.eval()


@torch.no_grad()
def scale_heads(network: nn.Module, example: object, deviations: Mapping[nn.Module, float]) -> None:
    """Sets the deviations of these layers, lest scores saturate and tie, and boxes leave the image."""
    pending = dict(deviations)

    def rescale(head: nn.Module, _inputs: object, output: torch.Tensor) -> torch.Tensor:
        if head not in pending:  # It serves several levels of a pyramid.
            return output
        factor = pending.pop(head) / output.std()
        for parameter in head.parameters():
            parameter.mul_(factor)
        return output * factor

    hooks = [head.register_forward_hook(rescale) for head in deviations]
    network(example)
    for hook in hooks:
        hook.remove()
