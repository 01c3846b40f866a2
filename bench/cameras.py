"""Three paced models beside a busy neighbour, against ONNX Runtime; and the other figures of the road.

graphopt_bench_cameras takes one of these, and prints numbers:

    paced PERIOD_MS FRAMES MODEL...  for each model a line with each frame's latency
    in-turn MODEL...                 their time in turn, over the sum of their separate times
    asleep MODEL                     the share of runs 1 ms after which no worker is awake
    first MODEL                      the first strict run's time over a later one's
    bgr|nv12 MODEL                   the time from a 1280x720 frame, over the network's alone
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np

sys.path.append(str(Path(__file__).resolve().parent.parent / "models"))

import contestants
from catalog import BIN_DIR, MODELS, Export, export_missing
from tables import markdown_table
from worker_process import start_worker
from workloads import save_feed

_CAMERAS = ("yolov8n", "resnet18", "mobilenet_v2")
_LOAD = 0.7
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


def paced_table(program: Path, rounds: int, frames: int) -> str:
    with busy_neighbour():
        held_ms = min(number(*_PEER, spinning, 0, 30, *_CAMERAS) for spinning in ("on", "off"))
        period = held_ms / _LOAD
        commands = {
            "graphopt": (program, "paced", period, frames, *map(path_of, _CAMERAS)),
            "ONNX Runtime, spinning": (*_PEER, "on", period, frames, *_CAMERAS),
            "ONNX Runtime, not spinning": (*_PEER, "off", period, frames, *_CAMERAS),
        }
        turns = [[numbers(*command) for command in commands.values()] for _ in range(rounds)]

    rows = []
    for name, own in zip(commands, np.concatenate(turns, axis=-1), strict=True):
        for model, latencies in (("all", own), *zip(_CAMERAS, own, strict=True)):
            figures = (f"{ms:.1f}" for ms in np.percentile(latencies, [50, 99, 100], method="higher"))
            rows.append([name, model, *figures, f"{(latencies > period).sum()} of {latencies.size}"])
    heading = f"ONNX Runtime just holds a frame every {held_ms:.0f} ms; they come every {period:.0f} ms."
    return f"{heading}\n\n{markdown_table(['Contestant', 'Model', 'p50', 'p99', 'Maximum', 'Missed'], rows)}"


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


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--rounds", type=int, default=3, help="turns for each contestant (default: %(default)s)"
    )
    parser.add_argument("--frames", type=int, default=70, help="in a turn (default: %(default)s)")
    parser.add_argument("--bin-dir", type=Path, default=BIN_DIR)
    arguments = parser.parse_args()
    export_missing(Export(MODELS[name], "torchscript") for name in (*_CAMERAS, "resnet50"))
    program = arguments.bin_dir / "graphopt_bench_cameras"
    detector = path_of("yolov8n")

    print(paced_table(program, arguments.rounds, arguments.frames), end="\n\n", flush=True)
    figures = {
        "The three in turn, over their separate times": number(program, "in-turn", *map(path_of, _CAMERAS)),
        "Runs 1 ms after which the workers are asleep": number(program, "asleep", path_of("mobilenet_v2")),
        **{
            f"YOLOv8n from a {kind} frame, over the network": number(program, kind, detector)
            for kind in ("bgr", "nv12")
        },
        **{
            f"The first strict run of {name}, over a later one": median(
                number(program, "first", path_of(name)) for _ in range(_STARTS)
            )
            for name in _CAMERAS
        },
    }
    rows = [[name, f"{figure:.3f}"] for name, figure in figures.items()]
    rows.append(
        ["A compiled ResNet-50's load, over ONNX Runtime's", compiled_load(arguments.bin_dir, "resnet50")]
    )
    print(markdown_table(["Figure", "Measured"], rows))


if __name__ == "__main__":
    main()
