"""SmolLM2's perplexity on a text, in 4 bits from our quantizer and from ONNX Runtime's."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

sys.path.append(str(Path(__file__).resolve().parent.parent / "models"))

import decoders
from catalog import BIN_DIR
from telemetry import import_without_telemetry

WINDOW = 512
BLOCK_SIZE = 32


def perplexity(model: Path, tokens: decoders.Tokens) -> float:
    """By ONNX Runtime, with float32 activations."""
    ort = import_without_telemetry("onnxruntime")
    options = ort.SessionOptions()
    options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "0")
    decoder = decoders.ByHand(ort.InferenceSession(model, options))
    losses = []
    for window in tokens.reshape(-1, WINDOW):
        decoder.reset()
        logits = decoder.step(window)[:-1].astype(np.float64)
        losses.append(np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(WINDOW - 1), window[1:]])
    return float(np.exp(np.mean(losses)))


def quantize_with_peer(source: Path, path: Path, is_symmetric: bool) -> None:
    blocks = import_without_telemetry("onnxruntime.quantization.matmul_nbits_quantizer")
    quantizer = blocks.MatMulNBitsQuantizer(
        onnx.load(source), block_size=BLOCK_SIZE, is_symmetric=is_symmetric
    )
    quantizer.process()
    onnx.save(quantizer.model.model, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("--windows", type=int, default=8, help=f"of {WINDOW} tokens each")
    arguments = parser.parse_args()
    tokens = decoders.encode(" ".join(arguments.text.read_text(encoding="utf-8").split()))
    tokens = tokens[: WINDOW * min(arguments.windows, len(tokens) // WINDOW)]
    plain = decoders.obtain("plain")

    print("| Weights | Perplexity |\n|---|---|")
    print(f"| float32 | {perplexity(plain, tokens):.2f} |")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        for name, is_symmetric in (("symmetric", True), ("with zero points", False)):
            quantize_with_peer(plain, path, is_symmetric)
            print(f"| ONNX Runtime's 4 bits, {name} | {perplexity(path, tokens):.2f} |")
        flags = ["--weight-bits", "4", "--block-size", str(BLOCK_SIZE), "-o", str(path)]
        subprocess.run(
            [BIN_DIR / "graphopt", "quantize", plain, *flags], stdout=subprocess.DEVNULL, check=True
        )
        print(f"| graphopt's 4 bits | {perplexity(path, tokens):.2f} |")


if __name__ == "__main__":
    main()
