"""Runs per second with many callers on one session, each engine with one and with all threads for a run."""

import argparse
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parent.parent / "models"))

from callers_worker import ENGINES
from catalog import MODELS
from tables import markdown_table
from worker_process import ContestantError, start_worker
from workloads import save_feed, workload_of

_WORKER = (sys.executable, str(Path(__file__).with_name("callers_worker.py")))


def race(model: str, callers: int, rounds: int) -> list[str]:
    workload = workload_of(MODELS[model], "torchscript", batch=1)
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
    return [model, str(callers), *cells, " / ".join(f"{lead:.2f}x" for lead in leads)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--models", nargs="+", choices=MODELS, default=["yolov8n", "resnet50", "mobilenet_v2"]
    )
    parser.add_argument("--callers", nargs="+", type=int, default=[2, 8])
    parser.add_argument("--rounds", type=int, default=5, help="default: %(default)s")
    given = parser.parse_args()
    rows = [race(model, callers, given.rounds) for model in given.models for callers in given.callers]
    print(__doc__, end="\n\n")
    print(markdown_table(["Model", "Callers", *ENGINES, "Over the best peer"], rows))


if __name__ == "__main__":
    main()
