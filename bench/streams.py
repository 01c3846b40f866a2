"""Streams of inputs that never repeat a shape: their time and their memory, beside the peers'."""

import random
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import contestants
from catalog import MODELS, Export, export_missing
from contestants import Contestant
from effort import Effort
from images import seeded_images
from ocr import obtain_recognizer, text_line
from oracle import ask_oracle_about
from published import PUBLISHED, Feed
from quantized import QUANTIZED
from tables import markdown_table
from worker_process import ContestantError, start_worker
from workloads import ALL_THREADS, save_feed

_PEERS = ("onnxruntime", "openvino")
_MEGABYTE = 1e6


def _shuffled(sizes: range) -> list[int]:
    return random.Random(1).sample(sizes, len(sizes))


@dataclass(frozen=True)
class Stream:
    title: str
    obtain: Callable[[], Path]
    feed: Callable[[int], Feed]
    sizes: list[int]
    first_size: int  # Run before the stream, and not in it, so that each engine has prepacked its weights.
    # None for dynamic quantization, which rounds otherwise in each engine. The races check that model.
    weights: str | None


_MINILM, _PIPER, _GPT = (PUBLISHED[name] for name in ("minilm", "piper", "distilgpt2"))
_TOKENS = _shuffled(range(4, 65))
STREAMS = {
    "minilm": Stream(
        "MiniLM, 4 to 64 tokens", _MINILM.obtain, lambda n: _MINILM.feed(1, n), _TOKENS, 65, _MINILM.weights
    ),
    "minilm-int8": Stream(
        "MiniLM (int8), 4 to 64 tokens",
        lambda: QUANTIZED["minilm-int8"].obtain("torchscript"),
        lambda n: _MINILM.feed(1, n),
        _TOKENS,
        65,
        weights=None,
    ),
    "ocr": Stream(
        "PP-OCR recognizer, 48 widths",
        obtain_recognizer,
        text_line,
        _shuffled(range(96, 864, 16)),
        328,
        "PaddleOCR",
    ),
    "piper": Stream(
        "Piper, 24 sentences", _PIPER.obtain, _PIPER.feed, _shuffled(range(15, 135, 5)), 62, _PIPER.weights
    ),
    "distilgpt2": Stream(
        "DistilGPT2, 200 tokens",
        _GPT.obtain,
        lambda n: _GPT.feed(1, 1, n),
        list(range(9, 209)),
        8,
        _GPT.weights,
    ),
}


def _write_feeds(feeds: Iterable[Feed], folder: Path) -> Path:
    folder.mkdir()
    for index, feed in enumerate(feeds):
        save_feed(feed, folder / f"{index:05}")
    return folder


def _each_twice(feeds: Path, folder: Path) -> Path:
    folder.mkdir()
    for feed in feeds.iterdir():
        for turn in "ab":
            (folder / f"{feed.name}{turn}").symlink_to(feed)
    return folder


@dataclass(frozen=True)
class _Pass:
    """One process's way through a stream."""

    times: list[float]
    threads: int
    peak_bytes: int
    settled_bytes: int


class _Files:
    def __init__(self, stream: Stream, folder: Path) -> None:
        self.model = stream.obtain()
        self.first = save_feed(stream.feed(stream.first_size), folder / "first")
        self.once = _write_feeds(map(stream.feed, stream.sizes), folder / "once")
        self.twice = _each_twice(self.once, folder / "twice")
        last = stream.feed(stream.sizes[-1])
        self.expectation = ask_oracle_about(self.model, stream.weights, last) if stream.weights else None

    def run(self, contestant: Contestant, feeds: Path, threads: int) -> _Pass:
        """In a new process, so that no shape has been seen before."""
        with start_worker(contestant.name, contestant.command(self.model, self.first, threads)) as worker:
            _, threads = worker.load()
            worker.time(1)
            measured = _Pass(worker.stream(feeds), threads, worker.added_peak_bytes(), worker.added_bytes())
            expectation = None if contestant.is_peer else self.expectation
            if expectation and (mismatches := expectation.mismatches(worker.outputs())):
                raise ContestantError(f"{worker.name} is wrong: {'; '.join(mismatches)}")
            return measured


def _row(title: str, files: _Files, ours: Contestant, threads: int, rounds: int) -> list[str]:
    own: list[_Pass] = []
    peers: dict[str, list[_Pass]] = {name: [] for name in _PEERS}
    new_over_warm = []
    for _ in range(rounds):
        own.append(files.run(ours, files.once, threads))
        for name in list(peers):
            try:
                peers[name].append(files.run(contestants.peer(name), files.once, own[-1].threads))
            except ContestantError:
                if name == _PEERS[0]:
                    raise
                del peers[name]
        pairs = files.run(ours, files.twice, threads).times
        new_over_warm.append(sum(pairs[::2]) / sum(pairs[1::2]))

    def total(passes: list[_Pass]) -> float:
        return median(sum(each.times) for each in passes)

    def memory(passes: list[_Pass]) -> str:
        peak, settled = median(p.peak_bytes for p in passes), median(p.settled_bytes for p in passes)
        return f"{peak / _MEGABYTE:.0f}, {settled / _MEGABYTE:.0f}"

    faster = min(peers.values(), key=total)
    ratios = [sum(theirs.times) / sum(mine.times) for theirs, mine in zip(faster, own, strict=True)]
    return [
        title,
        str(own[0].threads),
        f"{total(own):.0f}",
        f"{median(new_over_warm):.3f}",
        *(f"{total(peers[name]):.0f}" if name in peers else "-" for name in _PEERS),
        f"{median(ratios):.2f}",
        memory(own),
        memory(peers[_PEERS[0]]),
    ]


def rows_for(stream: Stream, ours: Contestant, rounds: int) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        files = _Files(stream, Path(folder))
        for threads in (1, ALL_THREADS):
            yield _row(stream.title, files, ours, threads, rounds)


def after_a_huge_image(ours: Contestant) -> str:
    export = Export(MODELS["yolov8n"], "torchscript", is_dynamic=True)
    export_missing([export])
    sides = range(320, 640, 32)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small = _write_feeds(
            ([seeded_images((1, 3, h, w), seed=1)] for h in sides for w in (480, 544, 640)), folder / "small"
        )
        huge = _write_feeds([[seeded_images((1, 3, 2176, 3840), seed=1)]], folder / "huge")
        with start_worker(ours.name, ours.command(export.path, small / "00000", ALL_THREADS)) as worker:
            worker.load()
            readings = []
            for feeds in (small, huge, small):
                worker.stream(feeds)
                readings.append(f"{worker.added_bytes() / _MEGABYTE:.0f} MB")
    count = 3 * len(sides)
    return (
        f"YOLOv8n holds {readings[0]} after {count} images of up to 640 pixels, {readings[1]} after one of "
        f"3840 x 2176, and {readings[2]} after the same {count} again."
    )


def measure(bin_dir: Path, effort: Effort) -> str:
    ours = contestants.graphopt(bin_dir, [])
    rows = [row for stream in STREAMS.values() for row in rows_for(stream, ours, effort.stream_rounds)]
    header = [
        "Stream",
        "Threads",
        "graphopt, ms",
        "New / warm",
        "ONNX Runtime, ms",
        "OpenVINO, ms",
        f"Ratio ({effort.stream_rounds} rounds)",
        "graphopt, MB",
        "ONNX Runtime, MB",
    ]
    return f"{markdown_table(header, rows)}\n\n{after_a_huge_image(ours)}"
