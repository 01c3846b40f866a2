"""Runs per second with many callers on one session, each engine with one and with all threads for a run."""

import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from callers_worker import ENGINES
from catalog import MODELS
from effort import Effort
from report import title_of
from results import PEER_TITLES
from tables import markdown_table
from worker_process import ContestantError, start_worker
from workloads import save_feed, workload_of

_MODELS = ("yolov8n", "resnet50", "mobilenet_v2")
_CALLERS = (2, 8)
_WORKER = (sys.executable, str(Path(__file__).with_name("callers_worker.py")))


def race(model: str, callers: int, rounds: int) -> list[str]:
    workload = workload_of(MODELS[model], "torchscript", 1)
    settings = (1, len(os.sched_getaffinity(0)))
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        feed = save_feed(workload.feed, Path(folder) / "feed")
        workers = [
            stack.enter_context(
                start_worker(name, [*_WORKER, name, str(workload.path), str(feed), str(threads)])
            )
            for name in ENGINES
            for threads in settings
        ]
        for worker in workers:
            worker.load()
        rates = np.array([[worker.rate_of(callers) for worker in workers] for _ in range(rounds)])
        for worker in workers:
            if mismatches := workload.expectation.mismatches(worker.outputs()):
                raise ContestantError(f"{worker.name} is wrong on {model}: {mismatches[0]}")

    medians = np.median(rates, axis=0)
    best_peer = len(settings) + medians[len(settings) :].argmax()
    leads = np.median(rates[:, : len(settings)] / rates[:, [best_peer]], axis=0)
    cells = [" / ".join(f"{rate:.1f}" for rate in own) for own in medians.reshape(len(ENGINES), -1)]
    return [title_of(model), str(callers), *cells, " / ".join(f"{lead:.2f}" for lead in leads)]


def measure(_bin_dir: Path, effort: Effort) -> str:
    """graphopt is called through its Python package here, as the peers are."""
    rows = [race(model, callers, effort.caller_rounds) for model in _MODELS for callers in _CALLERS]
    engines = (PEER_TITLES.get(name, name) for name in ENGINES)
    return markdown_table(["Model", "Callers", *engines, f"Ratio ({effort.caller_rounds} rounds)"], rows)
