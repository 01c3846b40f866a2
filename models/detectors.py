"""Builds the detectors of published.py, with seeded weights under which they find many objects."""

import torch
import torchvision
from torch import nn

from catalog import Model
from seeding import calibrate_batch_norms, draw_weights, scale_heads
from telemetry import import_without_telemetry

_CALIBRATION = Model("calibration", side=256)
_COCO_CLASSES = 80
_MOST_MASKS = 50


def rtdetr(example: torch.Tensor) -> nn.Module:
    """RT-DETR on ResNet-18, the smallest of its paper."""
    transformers = import_without_telemetry("transformers")
    widths = [64, 128, 256, 512]
    backbone = transformers.RTDetrResNetConfig(
        depths=[2, 2, 2, 2], hidden_sizes=widths, layer_type="basic", out_indices=[2, 3, 4]
    )
    config = transformers.RTDetrConfig(
        backbone_config=backbone,
        freeze_backbone_batch_norms=False,
        encoder_in_channels=widths[1:],
        hidden_expansion=0.5,
        decoder_layers=3,
        num_labels=_COCO_CLASSES,
    )
    network = transformers.RTDetrForObjectDetection(config)
    draw_weights(network)
    calibrate_batch_norms(network, _CALIBRATION)
    refinements = (network.model.enc_bbox_head, *network.model.decoder.bbox_embed)
    scale_heads(network, example, {head.layers[-1]: 0.2 for head in refinements})
    return network


def maskrcnn(example: torch.Tensor) -> nn.Module:
    """On ResNet-50 with a feature pyramid. It keeps an image of the example's size as it is."""
    network: nn.Module = torchvision.models.detection.maskrcnn_resnet50_fpn(
        weights=None,
        weights_backbone=None,
        min_size=min(example.shape[1:]),
        box_detections_per_img=_MOST_MASKS,
    )
    draw_weights(network)
    calibrate_batch_norms(network.backbone, _CALIBRATION)
    proposer, regions = network.rpn.head, network.roi_heads
    deviations = {
        proposer.cls_logits: 1.0,
        proposer.bbox_pred: 0.2,
        regions.box_predictor.cls_score: 1.5,
        regions.box_predictor.bbox_pred: 1.0,
        regions.mask_predictor.mask_fcn_logits: 2.0,
    }
    scale_heads(network.eval(), [example], deviations)
    return network
