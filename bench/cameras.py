"""Three paced models beside a busy neighbour, against ONNX Runtime, and other figures of real-time use.

graphopt_bench_cameras takes one of these, and prints numbers:

    paced PERIOD_MS FRAMES MODEL...  for each model a line with each frame's latency
    in-turn MODEL...                 their time in turn, over the sum of their separate times
    asleep MODEL                     the share of runs 1 ms after which no worker is awake
    first MODEL                      the first strict run's time over a later one's
    bgr|nv12 MODEL                   the time from a 1280x720 frame, over the network's alone
"""

import contextlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np

import contestants
from catalog import MODELS, Export, export_missing
from effort import Effort
from report import title_of
from tables import markdown_table
from worker_process import start_worker
from workloads import save_feed

_CAMERAS = ("yolov8n", "resnet18", "mobilenet_v2")
_LOAD = 0.7
_FRAMES = 70
_STARTS = 7
_PEER = (sys.executable, Path(__file__).with_name("cameras_peer.py"))


def path_of(name: str) -> Path:
    return Export(MODELS[name], "torchscript").path


def numbers(*command: object) -> list[list[float]]:
    output = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True).stdout
    return [[float(word) for word in line.split()] for line in output.splitlines()]


def number(*command: object) -> float:
    return numbers(*command)[0][0]


@contextlib.contextmanager
def busy_neighbour() -> Iterator[None]:
    """One thread that never rests. It has a process of its own, to be the same for all contestants."""
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def paced_table(program: Path, rounds: int) -> str:
    with busy_neighbour():
        held_ms = min(number(*_PEER, spinning, 0, 30, *_CAMERAS) for spinning in ("on", "off"))
        period = held_ms / _LOAD
        commands = {
            "graphopt": (program, "paced", period, _FRAMES, *map(path_of, _CAMERAS)),
            "ONNX Runtime, spinning": (*_PEER, "on", period, _FRAMES, *_CAMERAS),
            "ONNX Runtime, not spinning": (*_PEER, "off", period, _FRAMES, *_CAMERAS),
        }
        turns = [[numbers(*command) for command in commands.values()] for _ in range(rounds)]

    rows = []
    for name, own in zip(commands, np.concatenate(turns, axis=-1), strict=True):
        figures = (f"{ms:.0f}" for ms in np.percentile(own, [50, 99, 100], method="higher"))
        tails = (f"{ms:.0f}" for ms in np.percentile(own, 99, axis=-1, method="higher"))
        rows.append([name, *figures, f"{(own > period).sum()} of {own.size}", *tails])
    heading = (
        f"ONNX Runtime needs {held_ms:.0f} ms for a frame of each, so frames come every {period:.0f} ms."
    )
    header = [
        "Latency, ms",
        "p50",
        "p99",
        "Maximum",
        "Missed",
        *(f"p99 of {title_of(name)}" for name in _CAMERAS),
    ]
    return f"{heading}\n\n{markdown_table(header, rows)}"


def compiled_load(bin_dir: Path, model: str) -> str:
    """Each in a new process, from the page cache."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command: list[str | Path] = [
            bin_dir / "graphopt",
            "compile",
            path_of(model),
            "-o",
            folder / "compiled",
        ]
        subprocess.run(command, stdout=sys.stderr, check=True)
        feed = save_feed([np.zeros(MODELS[model].input_shape(), np.float32)], folder / "feed")
        rounds = []
        for _ in range(_STARTS):
            with start_worker(
                "ours", contestants.graphopt(bin_dir, []).command(folder / "compiled", feed, 0)
            ) as ours:
                our_ms, threads = ours.load()
            with start_worker(
                "peer", contestants.peer("onnxruntime").command(path_of(model), feed, threads)
            ) as peer:
                rounds.append((our_ms, peer.load()[0]))
    our_ms, their_ms = np.median(rounds, axis=0)
    return f"{median(ours / theirs for ours, theirs in rounds):.2f} ({our_ms:.0f} and {their_ms:.0f} ms)"


def measure(bin_dir: Path, effort: Effort) -> str:
    export_missing(Export(MODELS[name], "torchscript") for name in (*_CAMERAS, "resnet50"))
    program = bin_dir / "graphopt_bench_cameras"
    detector = path_of("yolov8n")

    paced = paced_table(program, effort.camera_rounds)
    figures = {
        "The three in turn, over their separate times": number(program, "in-turn", *map(path_of, _CAMERAS)),
        "Share of runs after which every worker sleeps within 1 ms": number(
            program, "asleep", path_of("mobilenet_v2")
        ),
        **{
            f"YOLOv8n from a 1280x720 {kind.upper()} frame, over the network alone": number(
                program, kind, detector
            )
            for kind in ("bgr", "nv12")
        },
        **{
            f"The first strict run of {title_of(name)}, over a later one": median(
                number(program, "first", path_of(name)) for _ in range(_STARTS)
            )
            for name in _CAMERAS
        },
    }
    rows = [[name, f"{figure:.3f}"] for name, figure in figures.items()]
    rows.append(["A compiled ResNet-50's load, over ONNX Runtime's", compiled_load(bin_dir, "resnet50")])
    return f"{paced}\n\n{markdown_table(['Without the busy process', 'Measured'], rows)}"
