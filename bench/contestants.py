"""How each contestant's worker is started."""

import sys
from dataclasses import dataclass
from pathlib import Path

GRAPHOPT_WORKER = "graphopt_bench_worker"


@dataclass(frozen=True)
class Contestant:
    name: str
    program: tuple[str | Path, ...]
    options: tuple[str, ...] = ()

    def command(self, model: Path, images: Path, threads: int) -> list[str]:
        return [str(word) for word in (*self.program, model, images, threads, *self.options)]


def graphopt(bin_dir: Path, disabled_passes: list[str]) -> Contestant:
    return Contestant("graphopt", (bin_dir.absolute() / GRAPHOPT_WORKER,), tuple(disabled_passes))


def peer(name: str) -> Contestant:
    return Contestant(name, (sys.executable, Path(__file__).with_name("peer_worker.py"), name))
