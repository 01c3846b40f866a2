"""How each contestant's worker is started."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from catalog import WIDE, Model
from conversions import CONVERSIONS
from images import Array
from quantized import Quantized
from workloads import Raced

GRAPHOPT_WORKER = "graphopt_bench_worker"
VARIANTS = ("cached", "tuned", "batch-8", "float32")


@dataclass(frozen=True)
class Contestant:
    name: str
    program: tuple[str | Path, ...]
    options: tuple[str, ...] = ()
    batch: int = 1
    is_peer: bool = False  # A peer that fails on a model is left out; any other failure ends the race.
    takes_turns: bool = True  # Otherwise only its load is timed.
    # The options of an untimed start that fills a cache folder, if it has one.
    fills_cache: tuple[str, ...] | None = None
    convert: Callable[[Path, Sequence[Array]], Path] | None = None  # For a peer that reads no ONNX.

    def takes(self, model: Raced) -> bool:
        if self.name in ("float32", "onnxruntime-exact"):
            return isinstance(model, Quantized)
        if self.name in ("tuned", "batch-8"):
            return isinstance(model, Model) and model.name not in WIDE
        # The converting peers have quantizers of their own, so they would run another model.
        return not (self.convert and isinstance(model, Quantized))

    def command(self, model: Path, feed: Path, threads: int, *options: str) -> list[str]:
        return [str(word) for word in (*self.program, model, feed, threads, *self.options, *options)]


def graphopt(bin_dir: Path, disabled_passes: list[str]) -> Contestant:
    return Contestant("graphopt", (bin_dir.absolute() / GRAPHOPT_WORKER,), tuple(disabled_passes))


def variant(name: str, default: Contestant) -> Contestant:
    renamed = replace(default, name=name)
    return {
        "cached": replace(renamed, fills_cache=(), takes_turns=False),  # It runs the default's kernels.
        "tuned": replace(renamed, fills_cache=("--tune",)),
        "batch-8": replace(renamed, batch=8),
        "float32": renamed,
    }[name]


def peer(name: str) -> Contestant:
    program = (sys.executable, Path(__file__).with_name("peer_worker.py"), name)
    return Contestant(name, program, is_peer=True, convert=CONVERSIONS.get(name))
