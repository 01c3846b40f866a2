"""How each contestant's worker is started."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from catalog import WIDE, Model
from conversions import CONVERSIONS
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
    # The options of an untimed start that fills a cache folder, if it has one.
    rehearsal: tuple[str, ...] | None = None
    # For a peer that reads no ONNX. Such a one may fail on a model without ending the race.
    convert: Callable[[Path, tuple[int, ...], Path], Path] | None = None

    def takes(self, model: Raced) -> bool:
        if self.name in ("float32", "onnxruntime-exact"):
            return isinstance(model, Quantized)
        if model.name in WIDE:  # They are there for their size, and their races are long enough as it is.
            return self.convert is None and self.name not in VARIANTS
        # The others are for image classifiers and detectors of a fixed size.
        return isinstance(model, Model) or (self.convert is None and self.batch == 1 and self.name != "tuned")

    def command(self, model: Path, feed: Path, threads: int, *options: str) -> list[str]:
        return [str(word) for word in (*self.program, model, feed, threads, *self.options, *options)]


def graphopt(bin_dir: Path, disabled_passes: list[str]) -> Contestant:
    return Contestant("graphopt", (bin_dir.absolute() / GRAPHOPT_WORKER,), tuple(disabled_passes))


def variant(name: str, default: Contestant) -> Contestant:
    if name == "batch-8":
        return replace(default, name=name, batch=8)
    if name == "float32":
        return replace(default, name=name)
    return replace(default, name=name, rehearsal=("--tune",) if name == "tuned" else ())


def peer(name: str) -> Contestant:
    program = (sys.executable, Path(__file__).with_name("peer_worker.py"), name)
    return Contestant(name, program, convert=CONVERSIONS.get(name))
