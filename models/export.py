"""Exports the models to build/models through both of PyTorch's exporters. Existing files are kept."""

import argparse
import io
import logging
import os
import sys
import warnings
from pathlib import Path

import onnx
import torch
from torch import nn

from catalog import EXPORT_DIR, EXPORTS, HELD_OUT, INPUT_NAME, WEIGHTS_KEY, WIDE, Export, exports_of
from images import seeded_images
from networks import Network, build_network

_OUTPUT_NAME = "output"


def free_dimensions(export: Export) -> dict[int, str]:
    if not export.is_dynamic:
        return {}
    return {0: "batch", 2: "height", 3: "width"} if export.model.is_detector else {0: "batch"}


def through_torchscript(module: nn.Module, example: torch.Tensor, free: dict[int, str]) -> onnx.ModelProto:
    file = io.BytesIO()
    torch.onnx.export(
        module,
        (example,),
        file,
        dynamo=False,
        opset_version=17,
        input_names=[INPUT_NAME],
        output_names=[_OUTPUT_NAME],
        dynamic_axes={INPUT_NAME: free},
    )
    return onnx.load_from_string(file.getvalue())


def through_dynamo(module: nn.Module, example: torch.Tensor, free: dict[int, str]) -> onnx.ModelProto:
    program = torch.onnx.export(
        module,
        (example,),
        dynamo=True,
        optimize=False,  # That would run ONNX Script's simplifier.
        input_names=[INPUT_NAME],
        output_names=[_OUTPUT_NAME],
        dynamic_shapes=(free,) if free else None,
        verbose=False,
    )
    proto: onnx.ModelProto = program.model_proto
    return proto


_CONVERTERS = {"torchscript": through_torchscript, "dynamo": through_dynamo}


def write(path: Path, proto: onnx.ModelProto) -> None:
    """Renames the file into place, so that an interrupted export leaves none to be reused."""
    partial = path.with_suffix(f".{os.getpid()}.partial")
    try:
        partial.write_bytes(proto.SerializeToString())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@torch.no_grad()
def export_network(export: Export, network: Network) -> None:
    # An exporter takes a dimension of 1 for a fixed one.
    example = torch.from_numpy(seeded_images(export.model.input_shape(2 if export.is_dynamic else 1), seed=0))
    network.module(example)  # YOLO keeps its anchor grid from a first run, as under `yolo export`.
    proto = _CONVERTERS[export.exporter](network.module, example, free_dimensions(export))
    proto.metadata_props.add(key=WEIGHTS_KEY, value=network.weights)
    write(export.path, proto)
    print(f"exported {export.path.name}: {len(proto.graph.node)} nodes, {network.weights}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help="a model, or one file, as in resnet18.dynamic.dynamo (default: the six main models)",
    )
    names = set(parser.parse_args().names)
    exports = [*EXPORTS, *exports_of((HELD_OUT | WIDE).values())] if names else EXPORTS
    known = {name for export in exports for name in (export.name, export.model.name)}
    if unknown := names - known:
        parser.error(f"unknown: {', '.join(sorted(unknown))}; choose from {', '.join(sorted(known))}")

    # Both exporters warn at length about code that is not ours. The tests judge what they write.
    warnings.simplefilter("ignore")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)

    EXPORT_DIR.mkdir(parents=True, exist_ok=True)
    for export in exports:
        is_wanted = not names or names & {export.name, export.model.name}
        if is_wanted and not export.path.exists():
            export_network(export, build_network(export))


if __name__ == "__main__":
    main()
