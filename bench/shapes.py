"""MiniLM on a stream of ever-new shapes: its time beside ONNX Runtime's, and its memory."""

import random
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import contestants
from contestants import Contestant
from effort import Effort
from oracle import ask_oracle_about
from published import PUBLISHED, sentences
from tables import markdown_table
from worker_process import ContestantError, WorkerProcess, start_worker
from workloads import ALL_THREADS, save_feed

_MODEL = PUBLISHED["minilm"]
_LONGEST = 256
_SEQUENCES = 200
_SHAPES_PER_READING = 500

Shape = tuple[int, int]


def _write_stream(shapes: Sequence[Shape], folder: Path) -> Path:
    folder.mkdir()
    for index, shape in enumerate(shapes):
        save_feed(sentences(*shape), folder / f"{index:05}")
    return folder


def _check_last(worker: WorkerProcess, shape: Shape) -> None:
    expectation = ask_oracle_about(_MODEL.obtain(), _MODEL.weights, sentences(*shape))
    if mismatches := expectation.mismatches(worker.outputs()):
        raise ContestantError(f"{worker.name} is wrong: {'; '.join(mismatches)}")


def compare_times(ours: Contestant, threads: int, rounds: int, folder: Path) -> list[str]:
    """Each round takes new processes, so that no length has been seen before."""
    shapes = [(1, length) for length in random.Random(1).sample(range(1, _LONGEST + 1), _SEQUENCES)]
    stream = _write_stream(shapes, folder)

    def total_ms(contestant: Contestant) -> float:
        nonlocal threads
        command = contestant.command(_MODEL.obtain(), stream / "00000", threads)
        with start_worker(contestant.name, command) as worker:
            _, threads = worker.load()  # graphopt goes first, and resolves ALL_THREADS.
            times = worker.stream(stream)
            _check_last(worker, shapes[-1])
            return sum(times)

    pairs = [(total_ms(ours), total_ms(contestants.peer("onnxruntime"))) for _ in range(rounds)]
    our_ms, their_ms = map(median, zip(*pairs, strict=True))
    ratio = median(theirs / own for own, theirs in pairs)
    return [str(threads), f"{our_ms:.0f}", f"{their_ms:.0f}", f"{ratio:.2f}"]


def watch_memory(ours: Contestant, count: int, folder: Path) -> str:
    dice = random.Random(2)
    possible = [(batch, length) for batch in range(1, 17) for length in range(1, _LONGEST // batch + 1)]
    folder.mkdir()
    readings = []
    with start_worker(
        ours.name, ours.command(_MODEL.obtain(), save_feed(sentences(1, 1), folder / "first"), ALL_THREADS)
    ) as worker:
        worker.load()
        for reading in range(count // _SHAPES_PER_READING):
            shapes = dice.choices(possible, k=_SHAPES_PER_READING)
            worker.stream(_write_stream(shapes, folder / str(reading)))
            readings.append(f"{worker.resident_bytes() / 1e6:.1f}")
        _check_last(worker, shapes[-1])
    return (
        f"Its resident size is {readings[0]} MB after {_SHAPES_PER_READING} random shapes, "
        f"and {readings[-1]} MB after {count:,}."
    )


def measure(bin_dir: Path, effort: Effort) -> str:
    ours = contestants.graphopt(bin_dir, [])
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            compare_times(ours, threads, effort.stream_rounds, Path(folder) / str(threads))
            for threads in (1, ALL_THREADS)
        ]
        memory = watch_memory(ours, effort.random_shapes, Path(folder) / "memory")
    header = [
        "Threads",
        "graphopt, ms",
        "ONNX Runtime, ms",
        f"Ratio ({effort.stream_rounds} rounds)",
    ]
    return f"{markdown_table(header, rows)}\n\n{memory}"
