"""Classifies a photo with ResNet-50, and shows what the passes do to the graph and to its latency."""

import argparse
import importlib.resources
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from catalog import ROOT
from demo_resnet import CLASSES, Weights, build_resnet50, seeded_weights
from hub import fetch

REPOSITORY = "microsoft/resnet-50"
DEMO_DIR = Path(os.path.relpath(ROOT / "build" / "demo"))
MODEL = DEMO_DIR / "resnet50.onnx"


def weights_and_labels() -> tuple[Weights, list[str]]:
    print(f"Model: ResNet-50, with weights from {REPOSITORY} (100 MB, fetched once)", flush=True)
    config = fetch(REPOSITORY, "config.json")
    checkpoint = config and fetch(REPOSITORY, "model.safetensors")
    if not config or not checkpoint:
        print("Going on with seeded weights: the labels mean nothing, but passes and times are as real.")
        return seeded_weights(), [f"class {index}" for index in range(CLASSES)]

    tensors = safetensors.numpy.load_file(checkpoint)
    labels = json.loads(config.read_text(encoding="utf-8"))["id2label"]
    return lambda name, _shape: tensors[name], [labels[str(index)] for index in range(CLASSES)]


def ask(graphopt: Path, command: str, *options: str | Path) -> Any:
    """Shows a command that the reader can repeat, runs it, and returns its report."""
    arguments = [str(word) for word in (graphopt, command, MODEL, *options)]
    print(f"$ {shlex.join(arguments)}", flush=True)
    result = subprocess.run([*arguments, "--json"], stdout=subprocess.PIPE, check=False)
    if result.returncode != 0:
        sys.exit(f"graphopt {command} failed with status {result.returncode}.")
    return json.loads(result.stdout)


def show_labels(graphopt: Path, photo: Path, labels: list[str]) -> None:
    print(f"\nTop five labels for {photo.name}")
    report = ask(graphopt, "run", "--input", photo, "--imagenet", "--output-dir", DEMO_DIR)
    probabilities = np.load(report["outputs"][0]["file"])[0]
    for index in np.argsort(-probabilities)[:5]:
        print(f"  {probabilities[index]:6.1%}  {labels[index]}")


def show_passes(graphopt: Path) -> None:
    print("\nWhat each pass did")
    report = ask(graphopt, "inspect")
    enabled = [entry for entry in report["passes"] if entry["enabled"]]
    passes = [entry for entry in enabled if entry["rewrites"]]
    width = max(len(entry["name"]) for entry in passes)
    print(f"  {'pass':{width}}  rewrites       ms")
    for entry in passes:
        print(f"  {entry['name']:{width}}  {entry['rewrites']:8}  {entry['milliseconds']:7.1f}")
    print(f"  {len(enabled) - len(passes)} more passes found nothing to do.")
    for when in ("before", "after"):
        ops = sorted(report[f"ops_{when}"].items(), key=lambda item: -item[1])
        listing = ", ".join(f"{count} {op}" for op, count in ops)
        print(f"  {sum(count for _, count in ops)} nodes {when}: {listing}")


def show_latency(graphopt: Path) -> None:
    print("\nLatency")
    off = ask(graphopt, "bench", "--passes", "none")
    on = ask(graphopt, "bench")
    print(f"  passes off  {off['median_ms']:7.1f} ms")
    print(f"  passes on   {on['median_ms']:7.1f} ms")
    print(f"  {off['median_ms'] / on['median_ms']:.2f}x as fast (medians; threads: {on['threads']})")


def main() -> None:
    cat = os.path.relpath(str(importlib.resources.files("skimage") / "data" / "chelsea.png"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphopt", type=Path, required=True, help="the graphopt program")
    parser.add_argument("--photo", type=Path, default=cat, help="a JPEG or PNG (default: scikit-image's cat)")
    arguments = parser.parse_args()
    for path in (arguments.graphopt, arguments.photo):
        if not path.is_file():
            parser.error(f"{path} is not a file")

    weights, labels = weights_and_labels()
    DEMO_DIR.mkdir(parents=True, exist_ok=True)
    MODEL.write_bytes(build_resnet50(weights).SerializeToString())

    # A Path drops a leading "./", and the bare name would then be looked up on PATH.
    graphopt = arguments.graphopt if len(arguments.graphopt.parts) > 1 else arguments.graphopt.absolute()
    show_labels(graphopt, arguments.photo, labels)
    show_passes(graphopt)
    show_latency(graphopt)


if __name__ == "__main__":
    main()
