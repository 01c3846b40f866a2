"""Writes one network with seeded weights, as ONNX and as TorchScript, or quantizes one that is there."""

import argparse
import warnings

import torch

from catalog import EXPORT_DIR, MODELS, Model
from export import export_network
from gpu.contents import export_of, script_of
from networks import build_seeded_network
from quantized import QUANTIZED


@torch.no_grad()
def make_model(model: Model) -> None:
    export = export_of(model)
    network = build_seeded_network(export)
    EXPORT_DIR.mkdir(parents=True, exist_ok=True)
    export_network(export, network)
    example = torch.zeros(model.input_shape())
    torch.jit.trace(network.module, example, check_trace=False).save(script_of(model))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=[*MODELS, *QUANTIZED])
    warnings.simplefilter("ignore")  # About code that is not ours. The oracle judges both files.
    name = parser.parse_args().model
    if name in QUANTIZED:
        QUANTIZED[name].obtain("torchscript")
    else:
        make_model(MODELS[name])


if __name__ == "__main__":
    main()
