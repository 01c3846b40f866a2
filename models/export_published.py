"""Exports the models of published.py that the hub lacks as ONNX."""

import argparse
import io
import logging
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import onnx
import torch
import torchvision
from torch import nn

import detectors
from catalog import EXPORT_DIR, MODELS, Export, Model
from export import write
from networks import build_network
from published import PUBLISHED, SMOLLM2, SPELLINGS, Published, Size
from seeding import draw_weights, seed_weights
from telemetry import import_without_telemetry
from volume_unet import VolumeUNet

Tensors = tuple[torch.Tensor, ...]


class Wrapper(nn.Module):
    """A model with flat tensors for its inputs and outputs."""

    def __init__(self, model: nn.Module, call: Callable[..., Tensors]) -> None:
        super().__init__()
        self.model = model.eval()
        self.call = call

    def forward(self, *inputs: torch.Tensor) -> Tensors:
        return self.call(*inputs)


def _pretrained(kind: str, model: Published) -> Any:
    return getattr(import_without_telemetry("transformers"), kind).from_pretrained(model.weights)


def _through_torchscript(
    wrapper: Wrapper, model: Published, size: Size, free: dict[str, Sequence[int]], outputs: list[str]
) -> onnx.ModelProto:
    file = io.BytesIO()
    torch.onnx.export(
        wrapper.eval(),
        tuple(map(torch.from_numpy, model.feed(*size))),
        file,
        dynamo=False,
        opset_version=model.opset,
        input_names=list(free),
        output_names=outputs,
        dynamic_axes={name: {axis: f"axis_{axis}" for axis in axes} for name, axes in free.items()},
    )
    return onnx.load_from_string(file.getvalue())


def _through_dynamo(
    wrapper: Wrapper, model: Published, size: Size, free: dict[str, Sequence[int]], outputs: list[str]
) -> onnx.ModelProto:
    """`free` has each input's name and its free axes. No free size in `size` may be 1."""
    program = torch.onnx.export(
        wrapper.eval(),
        tuple(map(torch.from_numpy, model.feed(*size))),
        dynamo=True,
        opset_version=model.opset,
        input_names=list(free),
        output_names=outputs,
        dynamic_shapes=(tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in free.values()),),
        verbose=False,
    )
    proto: onnx.ModelProto = program.model_proto
    return proto


_THROUGH = {"torchscript": _through_torchscript, "dynamo": _through_dynamo}


def _text_encoder(model: Published, dtype: torch.dtype = torch.float32) -> onnx.ModelProto:
    bert = _pretrained("BertModel", model).to(dtype)
    wrapper = Wrapper(
        bert,
        lambda tokens, mask, types: (
            bert(tokens, attention_mask=mask, token_type_ids=types).last_hidden_state,
        ),
    )
    free: dict[str, Sequence[int]] = dict.fromkeys(("input_ids", "attention_mask", "token_type_ids"), (0, 1))
    return _THROUGH[model.exporter](wrapper, model, (2, 9), free, ["last_hidden_state"])


def _vit(model: Published) -> onnx.ModelProto:
    vit = _pretrained("ViTForImageClassification", model)
    wrapper = Wrapper(vit, lambda pixels: (vit(pixels).logits,))
    return _THROUGH[model.exporter](wrapper, model, (2, 224, 224), {"pixel_values": [0]}, ["logits"])


def _detr(model: Published) -> onnx.ModelProto:
    detr = _pretrained("DetrForObjectDetection", model)
    wrapper = Wrapper(detr, lambda pixels: detr(pixels).to_tuple()[:2])
    return _through_dynamo(wrapper, model, (2, 300, 400), {"pixel_values": [0, 2, 3]}, ["logits", "boxes"])


def _whisper(model: Published) -> onnx.ModelProto:
    whisper = _pretrained("WhisperForConditionalGeneration", model)
    wrapper = Wrapper(
        whisper,
        lambda features, tokens: (whisper(features, decoder_input_ids=tokens, use_cache=False).logits,),
    )
    return _through_dynamo(
        wrapper, model, (2, 5), {"input_features": [0], "decoder_input_ids": [0, 1]}, ["logits"]
    )


def _causal_decoder(model: Published) -> onnx.ModelProto:
    decoder = _pretrained("AutoModelForCausalLM", model).float()
    layers = range(decoder.config.num_hidden_layers)

    def step(tokens: torch.Tensor, mask: torch.Tensor, *past: torch.Tensor) -> Tensors:
        cache = import_without_telemetry("transformers").DynamicCache()
        for layer in layers:
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = decoder(tokens, attention_mask=mask, past_key_values=cache).logits
        return (logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values)))

    parts = [f"{layer}.{part}" for layer in layers for part in ("key", "value")]
    free: dict[str, Sequence[int]] = {"input_ids": [0, 1], "attention_mask": [0, 1]}
    free |= {f"past.{part}": [0, 2] for part in parts}
    return _through_dynamo(
        Wrapper(decoder, step), model, (2, 5, 7), free, ["logits", *(f"present.{part}" for part in parts)]
    )


def _yolo_with_nms(model: Published) -> onnx.ModelProto:
    yolo = build_network(Export(MODELS["yolov8n"], "torchscript", is_dynamic=True)).module
    example = torch.from_numpy(model.feed(*model.sizes[0])[0])
    # Seeded weights have no meaningful threshold. This one passes as many boxes as a busy photo would.
    threshold = float(yolo(example)[0, 4:].amax(0).quantile(0.95))

    def detect(images: torch.Tensor) -> Tensors:
        rows = yolo(images)[0].T
        scores, classes = rows[:, 4:].max(1)
        passed = scores > threshold
        rows, scores, classes = rows[passed], scores[passed], classes[passed]
        boxes = torch.cat([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2], 1)
        kept = torchvision.ops.nms(boxes + 4096 * classes.unsqueeze(1), scores, 0.45)[:300]
        return boxes[kept], scores[kept], classes[kept]

    file = io.BytesIO()
    torch.onnx.export(
        Wrapper(yolo, detect).eval(),
        (example,),
        file,
        dynamo=False,
        opset_version=17,
        input_names=["images"],
        output_names=["boxes", "scores", "classes"],
        dynamic_axes={"images": {2: "height", 3: "width"}},
    )
    return onnx.load_from_string(file.getvalue())


def _rtdetr(model: Published) -> onnx.ModelProto:
    detector = detectors.rtdetr(torch.from_numpy(model.feed(*model.sizes[0])[0]))

    def detect(pixels: torch.Tensor) -> Tensors:
        result = detector(pixels)
        return result.logits, result.pred_boxes

    wrapper = Wrapper(detector, detect)
    return _through_torchscript(wrapper, model, model.sizes[0], {"pixel_values": []}, ["logits", "boxes"])


def _maskrcnn(model: Published) -> onnx.ModelProto:
    detector = detectors.maskrcnn(torch.from_numpy(model.feed(*model.sizes[0])[0]))
    outputs = ["boxes", "labels", "scores", "masks"]
    wrapper = Wrapper(detector, lambda image: itemgetter(*outputs)(detector([image])[0]))
    return _through_torchscript(wrapper, model, model.sizes[0], {"image": []}, outputs)


def _cspdarknet(model: Published) -> onnx.ModelProto:
    """YOLOv4's backbone. This exporter spells Mish as Softplus, Tanh and Mul."""
    network = import_without_telemetry("timm").create_model(model.name, pretrained=False, act_layer="mish")
    seed_weights(network, Model(model.name))
    wrapper = Wrapper(network, lambda images: (network(images),))
    return _through_torchscript(wrapper, model, (2, 224, 224), {"images": [0, 2, 3]}, ["logits"])


def _convnext(model: Published) -> onnx.ModelProto:
    network = torchvision.models.convnext_tiny(layer_scale=0.2)
    draw_weights(network)
    wrapper = Wrapper(network.eval(), lambda images: (network(images),))
    return _through_torchscript(wrapper, model, model.sizes[0], {"images": []}, ["logits"])


def _wav2vec2_features(model: Published) -> onnx.ModelProto:
    """The strided convolutions that turn samples into frames."""
    torch.manual_seed(0)
    transformers = import_without_telemetry("transformers")
    network = transformers.Wav2Vec2Model(transformers.Wav2Vec2Config(num_hidden_layers=1)).feature_extractor
    wrapper = Wrapper(network.eval(), lambda samples: (network(samples),))
    return _through_torchscript(wrapper, model, model.sizes[0], {"samples": [0, 1]}, ["features"])


def _unet3d(model: Published) -> onnx.ModelProto:
    torch.manual_seed(0)
    network = VolumeUNet().eval()
    wrapper = Wrapper(network, lambda volume: (network(volume),))
    return _through_torchscript(wrapper, model, model.sizes[0], {"volume": []}, ["logits"])


_EXPORTERS: dict[str, Callable[[Published], onnx.ModelProto]] = {
    "minilm": _text_encoder,
    "bert": _text_encoder,
    "vit": _vit,
    "detr": _detr,
    "whisper": _whisper,
    "distilgpt2": _causal_decoder,
    "smollm2": _causal_decoder,
    "yolov8n_nms": _yolo_with_nms,
    "rtdetr": _rtdetr,
    "maskrcnn": _maskrcnn,
    "cspdarknet53": _cspdarknet,
    "convnext": _convnext,
    "wav2vec2_features": _wav2vec2_features,
    "unet3d": _unet3d,
    "minilm-float16": partial(_text_encoder, dtype=torch.float16),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    models = (*PUBLISHED.values(), *SPELLINGS, SMOLLM2)
    files = {model.file_name: model for model in models if not model.onnx_file}
    parser.add_argument("names", nargs="+", choices=files)
    names = parser.parse_args().names
    warnings.simplefilter("ignore")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    EXPORT_DIR.mkdir(parents=True, exist_ok=True)
    for model in map(files.__getitem__, names):
        with torch.no_grad():
            write(model.export_path, _EXPORTERS[model.name](model))


if __name__ == "__main__":
    main()
