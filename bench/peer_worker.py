"""A peer as a contestant of compare.py. worker_process.py describes the requests and the replies."""

import argparse
import os
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol

import numpy as np

sys.path.append(str(Path(__file__).resolve().parent.parent / "models"))

from images import Array
from peers import PEERS, Peer, Run


def read_feed(folder: Path) -> list[Array]:
    return [np.load(folder / f"input_{index}.npy") for index in range(len(list(folder.iterdir())))]


class Worker:
    run: Run
    outputs: list[Array]

    def __init__(self, peer: Peer, model: Path, feed: list[Array], threads: int) -> None:
        self.peer = peer
        self.version = peer.version
        self.model = model
        self.feed = feed
        self.threads = threads

    def answer(self, request: str, argument: str) -> list[float]:
        match request:
            case "load":
                return [self.time_load(), self.threads]
            case "time":
                return [self.time_run() for _ in range(int(argument))]
            case "stream":
                return [self.time_on(folder) for folder in sorted(Path(argument).iterdir())]
            case "save":
                for index, output in enumerate(self.outputs):
                    np.save(Path(argument) / f"output_{index}.npy", output)
                return [len(self.outputs)]
        raise ValueError(f"unknown request {request!r}")

    def time_load(self) -> float:
        start = time.perf_counter()
        self.run = self.peer.load(self.model, self.threads)
        return (time.perf_counter() - start) * 1000

    def time_on(self, folder: Path) -> float:
        self.feed = read_feed(folder)
        return self.time_run()

    def time_run(self) -> float:
        start = time.perf_counter()
        self.outputs = self.run(self.feed)
        return (time.perf_counter() - start) * 1000


class Answerer(Protocol):
    version: str

    def answer(self, request: str, argument: str) -> list[float]: ...


def serve(start: Callable[[], Answerer]) -> None:
    # Whatever an engine prints goes to standard error, and not among the replies.
    with os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1) as replies:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        worker = start()
        print(worker.version, file=replies)
        for line in sys.stdin:
            request, _, argument = line.rstrip("\n").partition(" ")
            print(*worker.answer(request, argument), file=replies)


def main(peers: Mapping[str, Callable[[], Peer]], worker: type[Worker]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=peers)
    parser.add_argument("model", type=Path)
    parser.add_argument("input", type=Path)
    parser.add_argument("threads", type=int)
    arguments = parser.parse_args()
    serve(
        lambda: worker(
            peers[arguments.peer](), arguments.model, read_feed(arguments.input), arguments.threads
        )
    )


if __name__ == "__main__":
    main(PEERS, Worker)
