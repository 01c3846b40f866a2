"""Builds each model with its maker's own package, ready for export."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torchvision
from torch import nn

from catalog import EXPORT_DIR, SEEDED, Export
from hub import fetch
from seeding import seed_weights
from telemetry import import_without_telemetry


@dataclass(frozen=True)
class Network:
    module: nn.Module
    weights: str


def _from_torchvision(export: Export, **options: bool | None) -> Network:
    module = torchvision.models.get_model(export.model.name, weights=None, **options)
    seed_weights(module, export.model)
    return Network(module, SEEDED)


def _from_timm(export: Export, repository: str) -> Network:
    module = import_without_telemetry("timm").create_model(export.model.name, pretrained=False)
    if checkpoint := fetch(repository, "model.safetensors"):
        module.load_state_dict(import_without_telemetry("safetensors.torch").load_file(checkpoint))
        return Network(module.eval(), repository)
    seed_weights(module, export.model)
    return Network(module, SEEDED)


def _from_ultralytics(export: Export) -> Network:
    os.environ["YOLO_CONFIG_DIR"] = str(EXPORT_DIR)  # The import writes a settings file.
    tasks = import_without_telemetry("ultralytics.nn.tasks")
    module = tasks.DetectionModel(f"{export.model.name.partition('-')[0]}.yaml", verbose=False)
    seed_weights(module, export.model)

    # What `yolo export` does before it calls PyTorch. That command offers only the TorchScript exporter.
    module.fuse(verbose=False)
    for layer in module.modules():
        if isinstance(layer, tasks.C2f):
            layer.forward = layer.forward_split
        elif isinstance(layer, tasks.Detect):
            layer.export, layer.format, layer.dynamic, layer.shape = True, "onnx", export.is_dynamic, None
    return Network(module.eval(), SEEDED)


_BUILDERS: dict[str, Callable[[Export], Network]] = {
    "yolov8n": _from_ultralytics,
    # The options with which torchvision builds it for its trained weights.
    "googlenet": partial(_from_torchvision, transform_input=True, aux_logits=False, init_weights=False),
    "resnet50": partial(_from_timm, repository="timm/resnet50.a1_in1k"),
    "resnet18": partial(_from_timm, repository="timm/resnet18.a1_in1k"),
    "efficientnet_b0": _from_torchvision,
    "mobilenet_v2": _from_torchvision,
    "yolov8n-1280x736": _from_ultralytics,
    "lraspp_mobilenet_v3_large": partial(_from_torchvision, weights_backbone=None),
    "yolov8s": _from_ultralytics,
    "regnet_y_800mf": _from_torchvision,
}


def build_network(export: Export) -> Network:
    return _BUILDERS[export.model.name](export)


def build_seeded_network(export: Export) -> Network:
    """Needs neither timm nor the hub: torchvision has the same ResNets."""
    return _from_torchvision(export) if export.model.name.startswith("resnet") else build_network(export)
