"""A simulation of 16 threads, from task times and synchronization costs that are measured on two cores."""

import json
import subprocess
import tempfile
from pathlib import Path

from effort import Effort
from report import title_of
from tables import markdown_table
from worker_process import ContestantError
from workloads import BENCHMARKED, save_feed, workload_of

_MODELS = ("yolov8n", "resnet50", "bert-128")
_HEADER = (
    "Model",
    "1 thread (ms)",
    "2 threads, measured (ms)",
    "2 threads, simulated (ms)",
    "Error",
    "16 threads, simulated (ms)",
    "Simulated speed-up",
)


def simulate(program: Path, model: str, rounds: int) -> list[str]:
    workload = workload_of(BENCHMARKED[model], "torchscript", 1)
    with tempfile.TemporaryDirectory() as folder:
        feed = save_feed(workload.feed, Path(folder) / "feed")
        command = [str(program), str(workload.path), str(feed), str(rounds)]
        finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode != 0:
        raise ContestantError(f"the simulation of {model} failed: {finished.stderr.strip()}")
    result = json.loads(finished.stdout)
    measured, predicted = result["measured_two_threads_ms"], result["two_threads"]["predicted_ms"]
    many = result["sixteen_threads"]
    return [
        title_of(model),
        f"{result['one_thread_ms']:.1f}",
        f"{measured:.1f}",
        f"{predicted:.1f}",
        f"{predicted / measured - 1:+.0%}",
        f"{many['predicted_ms']:.1f}",
        f"{many['predicted_speedup']:.1f}x",
    ]


def measure(bin_dir: Path, effort: Effort) -> str:
    program = bin_dir.absolute() / "graphopt_bench_scaling"
    return markdown_table(_HEADER, [simulate(program, model, effort.rounds) for model in _MODELS])
