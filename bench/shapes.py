"""MiniLM on a stream of ever-new shapes: its time beside ONNX Runtime's, and its memory."""

import argparse
import random
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import median

sys.path.append(str(Path(__file__).resolve().parent.parent / "models"))

import contestants
from catalog import BIN_DIR
from contestants import Contestant
from oracle import ask_oracle_about
from published import PUBLISHED, UnavailableError, sentences
from worker_process import ContestantError, WorkerProcess, start_worker
from workloads import save_feed

_MODEL = PUBLISHED["minilm"]
_LONGEST = 256
_SEQUENCES = 200
_SHAPES_PER_READING = 500
_READINGS = 10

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


def compare_times(ours: Contestant, threads: int, rounds: int, folder: Path) -> str:
    """Each round takes new processes, so that no length has been seen before."""
    shapes = [(1, length) for length in random.Random(1).sample(range(1, _LONGEST + 1), _SEQUENCES)]
    stream = _write_stream(shapes, folder)

    def total_ms(contestant: Contestant) -> float:
        with start_worker(
            contestant.name, contestant.command(_MODEL.obtain(), stream / "00000", threads)
        ) as worker:
            worker.load()
            times = worker.stream(stream)
            _check_last(worker, shapes[-1])
            return sum(times)

    pairs = [(total_ms(ours), total_ms(contestants.peer("onnxruntime"))) for _ in range(rounds)]
    our_ms, their_ms = map(median, zip(*pairs, strict=True))
    return (
        f"{_SEQUENCES} lengths, threads {threads}: graphopt {our_ms:.0f} ms, ONNX Runtime {their_ms:.0f} ms, "
        f"ratio {median(theirs / own for own, theirs in pairs):.2f}x"
    )


def watch_memory(ours: Contestant, folder: Path) -> str:
    dice = random.Random(2)
    possible = [(batch, length) for batch in range(1, 17) for length in range(1, _LONGEST // batch + 1)]
    folder.mkdir()
    readings = []
    with start_worker(
        ours.name, ours.command(_MODEL.obtain(), save_feed(sentences(1, 1), folder / "first"), 0)
    ) as worker:
        worker.load()
        for reading in range(_READINGS):
            shapes = dice.choices(possible, k=_SHAPES_PER_READING)
            worker.stream(_write_stream(shapes, folder / str(reading)))
            readings.append(f"{worker.resident_bytes() / 1e6:.1f}")
        _check_last(worker, shapes[-1])
    return f"Resident MB after each {_SHAPES_PER_READING} random shapes: {' '.join(readings)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2], help="default: 1 2")
    parser.add_argument("--rounds", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--bin-dir", type=Path, default=BIN_DIR)
    arguments = parser.parse_args()
    try:
        _MODEL.obtain()
    except UnavailableError as error:
        print(f"No stream of shapes: {error}", file=sys.stderr)
        return
    ours = contestants.graphopt(arguments.bin_dir, [])
    with tempfile.TemporaryDirectory() as folder:
        for index, threads in enumerate(arguments.threads):
            print(compare_times(ours, threads, arguments.rounds, Path(folder) / str(index)), flush=True)
        print(watch_memory(ours, Path(folder) / "memory"))


if __name__ == "__main__":
    main()
